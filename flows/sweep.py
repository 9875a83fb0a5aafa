"""The sweep's flow. Its parameters name models and files, and never hold an address."""

from pathlib import Path

from prefect import State, flow

from dgem_matrix.engine.plan import make_plan
from dgem_matrix.engine.settings import RunSettings
from dgem_matrix.engine.targets import read_config
from dgem_matrix.errors import InputError
from dgem_matrix.flows.launch import Launch
from dgem_matrix.flows.run import launched
from dgem_matrix.jsonio import Json


@flow(name="dgem-matrix sweep")
async def sweep(
    cases: str,
    config: str = "models.yaml",
    models: list[str] = [],  # noqa: B006
    trials: int = 3,
    workers: int | None = None,
    timeout: float = 300,
    prompt: str | None = None,
    system: str | None = None,
    out_dir: str | None = None,
    resume: bool = False,
    flags: Json = {},  # noqa: B006
) -> State[None]:
    """The cross-model pass matrix: which cases a prompt only half handles.

    Args:
        cases: The file of golden cases, on the worker.
        config: The file on the worker that says how each model is reached.
        models: Names of models in that file; by default all. Never an address.
        trials: How often each model is asked each case.
        workers: Requests in flight on each model; by default as many as fill its server.
        timeout: Seconds for one request.
        prompt: A template around each case's input.
        system: A system message.
        out_dir: The sweep's directory, a folder or gs:// URL; by default a new folder under benchmarks/sweeps.
        resume: Go on with an interrupted sweep.
        flags: Other flags of `dgem-matrix sweep`, with underscores.
    """

    def launch() -> Launch:
        known = read_config(Path(config))
        if not set(models) <= known.keys():  # not repeated: someone may have typed an address
            raise InputError(f"models are chosen by their names in {config} ({', '.join(known)})")
        named = {"cases": cases, "trials": trials, "workers": workers, "timeout": timeout, "out_dir": out_dir}
        settings = RunSettings.from_flags(
            flags | named | {"prompt": prompt, "system": system, "resume": resume, "command": "sweep"}
        )
        return Launch(make_plan(settings, [known[name] for name in models or known]))

    return await launched(launch)

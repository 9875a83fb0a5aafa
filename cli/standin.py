"""`dgem-matrix stand-in`: serve a simulated server until interrupted."""

import argparse
from dataclasses import fields

from dgem_matrix.cli.command import Command
from dgem_matrix.standin.settings import Settings, flag


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    parser.add_argument("--port", type=int, default=8080, help="0 takes a free port (default: %(default)s)")
    for setting in fields(Settings):
        name, rule = flag(setting.name), setting.metadata
        if rule["kind"] is bool:
            parser.add_argument(name, action="store_true", help=rule["help"])
        else:
            meaning = rule["help"] + ("" if setting.default in (None, "") else " (default: %(default)s)")
            parser.add_argument(
                name, type=rule["kind"], default=setting.default, choices=rule.get("choices"), help=meaning
            )


def execute(args: argparse.Namespace) -> int:
    import asyncio
    import signal

    from dgem_matrix.standin.hosting import serving
    from dgem_matrix.standin.kinds import stand_ins

    settings = Settings(**{setting.name: getattr(args, setting.name) for setting in fields(Settings)})
    stand_in = stand_ins({"": settings}, args.matrix or "builtin")[""]
    kind = "an OpenAI-compatible" if settings.protocol == "openai" else "a dgem"

    async def serve() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        async with serving(stand_in, args.host, args.port):
            print(f"A simulation of {kind} server, with no model behind it, is at {stand_in.url}", flush=True)
            await stop.wait()

    asyncio.run(serve())
    return 0


STAND_IN = Command(
    "serve a simulated server, with faults that you choose",
    "--protocol openai --port 8080 --fault call-as-text",
    add_arguments,
    execute,
)

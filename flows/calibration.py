"""T-cal: how well a recorded run's confidence is calibrated, and the temperature that would mend it."""

from prefect import flow
from prefect.artifacts import create_table_artifact

from dgem_matrix.engine.loader import matrix_of
from dgem_matrix.errors import InputError
from dgem_matrix.jsonio import Json
from dgem_matrix.store.directory import RunDirectory


@flow(name="dgem-matrix T-cal", description="Calibration from a run's saved receipts. It sends no request.")
def t_cal(run_dir: str) -> list[Json]:
    """
    Args:
        run_dir: A run directory: a folder on the worker, or gs://bucket/path.
    """
    from dgem_matrix.scoring.run import score_run

    directory = RunDirectory.open(run_dir)
    rows = [
        {"suite": suite, "target": target, **scores.heldout.figures}
        for (suite, target), scores in score_run(directory, matrix_of(directory)).suites.items()
        if scores.heldout
    ]
    if not rows:
        raise InputError(f"{run_dir}: no suite has the 20 answers with probabilities that a temperature needs")
    create_table_artifact(rows, "calibration", "ECE and NLL, raw and at a temperature fitted on the other folds")
    return rows

"""The flow that refreshes trends."""

from prefect import flow, get_run_logger

from dgem_matrix.events import printable
from dgem_matrix.store.location import Location
from dgem_matrix.text import counted
from dgem_matrix.trends.build import refresh


@flow(name="dgem-matrix trends", description="Rebuilds trends.json, .md and .html from the runs' summaries.")
def trends(source: str, out: str | None = None) -> None:
    """
    Args:
        source: A folder or gs://bucket/prefix, with runs at any depth.
        out: Where the files go; by default `trends` under the source.
    """
    runs, log = Location(source), get_run_logger()
    result = refresh(runs, Location(out) if out else runs / "trends")
    for skipped in result.skipped:
        log.warning("skipped %s", printable(f"{skipped.path}: {skipped.reason}"))
    log.info("%s, %d skipped", counted(len(result.runs), "run"), len(result.skipped))

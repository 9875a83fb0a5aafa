"""Keeping the embedded server's history from growing without end. Run directories are not touched."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import sqlalchemy as sa
from prefect.server.database import PrefectDBInterface

from dgem_matrix.flows.runtime.folders import RESULTS

KEPT_RUNS = 100
_SPARED = timedelta(days=1)  # a run of that age may still be going


async def forget_old_runs(database: PrefectDBInterface, kept: int = KEPT_RUNS, spared: timedelta = _SPARED) -> None:
    """Once there are twice as many as are kept, so that it seldom delays a start. SQLite uses the freed pages again."""
    newest_first = sa.select(database.FlowRun.created).order_by(database.FlowRun.created.desc())
    async with database.session_context(begin_transaction=True) as session:
        if await session.scalar(newest_first.offset(2 * kept).limit(1)) is None:
            return
        oldest_kept = await session.scalar(newest_first.offset(kept - 1).limit(1))
        before = min(oldest_kept or datetime.now(UTC), datetime.now(UTC) - spared)
        # Task runs and states go with their flow run.
        for table in (database.FlowRun, database.Log, database.Artifact, database.Event, database.EventResource):
            await session.execute(sa.delete(table).where(table.created < before))
    for file in list(Path(RESULTS).rglob("*")):
        if file.is_file() and file.stat().st_mtime < before.timestamp():
            file.unlink(missing_ok=True)
            with suppress(OSError):  # the run's folder, once it is empty
                file.parent.rmdir()

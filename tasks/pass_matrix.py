"""The task that turns a sweep's receipts into its files."""

from prefect import task

from dgem_matrix.engine.ledgers import ledger_of
from dgem_matrix.jsonio import Json
from dgem_matrix.reports.pass_matrix.publish import publish_sweep
from dgem_matrix.store.ledger import Ledger
from dgem_matrix.tasks.common import named, session


@task(name="publish", task_run_name=named("publish".format), persist_result=False)
def publish_pass_matrix(receipts: list[Json]) -> Ledger:
    ledger = ledger_of(session.get().directory, session.get().plan)
    publish_sweep(session.get().directory.write, ledger)
    return ledger

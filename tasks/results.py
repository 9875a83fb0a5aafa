"""The tasks that turn receipts into a verdict."""

from prefect import task

from dgem_matrix.engine.judge import judge
from dgem_matrix.findings import Judgement
from dgem_matrix.jsonio import Json
from dgem_matrix.reports.publish import Published, publish
from dgem_matrix.scoring.run import RunScores, score_run
from dgem_matrix.store.location import Location
from dgem_matrix.tasks.common import named, session
from dgem_matrix.trends.drift import follow_drift


@task(name="score", task_run_name=named("score".format), persist_result=False)
def score(receipts: list[Json]) -> RunScores:
    return score_run(session.get().directory, session.get().plan.matrix)


@task(name="drift", task_run_name=named("drift".format), persist_result=False)
def add_drift(scores: RunScores, folder: Location) -> RunScores:
    """Kept in the manifest, so that a report made later gives the same verdict."""
    directory = session.get().directory
    directory.manifest.header.drift = scores.header.drift = follow_drift(scores, folder)
    directory.save()
    return scores


@task(name="gate", task_run_name=named("gate".format), persist_result=False)
def gate(scores: RunScores) -> Judgement:
    return judge(scores)


@task(name="publish", task_run_name=named("publish".format), persist_result=False)
def publish_reports(scores: RunScores, judgement: Judgement) -> Published:
    return publish(session.get().directory, scores, judgement)

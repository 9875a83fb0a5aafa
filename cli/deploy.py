"""dgem-matrix deploy"""

import argparse
import sys

from dgem_matrix.cli.command import Command, add_settings
from dgem_matrix.deployments.spec import SCHEDULED_FLAGS, WATCHED


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--target", action="append", metavar="NAME[=URL]", help="repeatable; a bare name is a saved target")
    against = parser.add_mutually_exclusive_group().add_argument
    against("--baseline", metavar="NAME", help="the target that the others are compared with")
    against("--reference", metavar="FILE", help="instead of a baseline: a file or gs:// URL that `reference` wrote")
    add_settings(parser, SCHEDULED_FLAGS)
    add("--output", metavar="DIR", help="a folder or gs://BUCKET/PREFIX; by default MATRIX_BUCKET, or benchmarks/runs")
    add("--report-url", metavar="URL", help="where a web server of yours shows --output, for the links in alerts")
    for tier, (cron, hours) in WATCHED.items():
        flag = tier.lower()
        add(f"--{flag}-schedule", metavar="CRON", help=f"or `off`; by default {tier}_SCHEDULE, or `{cron}`")
        add(f"--{flag}-missing-hours", metavar="H", help=f"alert after so long with no {tier} (default {hours})")
    add("--timezone", metavar="ZONE", help="of the schedules; by default SCHEDULE_TZ, or Etc/UTC")
    add("--heartbeat-timeout", default="300", metavar="SECONDS", help="a run silent so long has crashed (default 300)")
    alerts = parser.add_mutually_exclusive_group().add_argument
    alerts("--alert-webhook", metavar="URL", help="POST alerts here as JSON; by default MATRIX_ALERT_WEBHOOK")
    alerts("--alert-block", metavar="TYPE/NAME", help="a saved notification block, such as slack-webhook/on-call")
    add("--work-pool", metavar="NAME", help="run on this pool's workers, and not under `dgem-matrix serve`")
    add("--pool-type", choices=("process", "cloud-run"), help="by default process, or cloud-run with --image")
    add("--image", help="the container image of a cloud-run pool")
    add("--dry-run", action="store_true", help="print what would change, and change nothing")


def execute(args: argparse.Namespace) -> int:
    from dgem_matrix.deployments.connection import connected
    from dgem_matrix.deployments.flags import spec_of

    spec = spec_of(args)
    with connected() as client:
        from dgem_matrix.deployments.apply import apply
        from dgem_matrix.deployments.destination import has_destination

        changes = list(apply(client, spec, write=False))  # so that a refusal comes before the first write
        for change in changes if args.dry_run else apply(client, spec, write=True):
            print(change)
        if not has_destination(client, spec):
            print("warning: alerts reach nobody; add --alert-webhook or --alert-block", file=sys.stderr)
    runner = f"prefect worker start --pool {spec.pool.name}" if spec.pool else "dgem-matrix serve"
    print("dry run: nothing was changed" if args.dry_run else f"runs start while this is running: {runner}")
    return 0


DEPLOY = Command(
    "register the schedules and alerts on a Prefect server",
    "--target prod=http://prod:8080 --output gs://my-bucket/matrix --dry-run",
    add_arguments,
    execute,
)

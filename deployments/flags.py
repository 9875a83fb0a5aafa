"""From the flags of `deploy`, and the variables that stand for them, to a spec."""

import argparse
import os
import re
import sys
from datetime import timedelta
from pathlib import Path
from zoneinfo import available_timezones

from dgem_matrix import inputs
from dgem_matrix.cases.reading import Reading, templates_of
from dgem_matrix.client.target import Target
from dgem_matrix.deployments.spec import HEARTBEAT_SECONDS, SCHEDULED_FLAGS, WATCHED, Pool, Spec, Watch
from dgem_matrix.engine.choice import read_either_kind
from dgem_matrix.engine.loader import DEFAULT, PUBLISHED, load_matrix
from dgem_matrix.engine.settings import RunSettings
from dgem_matrix.engine.targets import listed_in_environment, parse_target, read_config, with_flags
from dgem_matrix.errors import InputError
from dgem_matrix.jsonio import Json, present


def _variable(name: str, default: str | None = None) -> str | None:
    return os.environ.get(name) or default


def _targets(given: list[str], configured: list[str]) -> dict[str, str | None]:
    """As for `run`: all in --config, unless some are chosen by their bare names."""
    texts = given if set(given) & set(configured) else [*configured, *given]
    texts = texts or listed_in_environment()
    if not texts and (url := _variable("MATRIX_TARGET")):
        texts = [f"{_variable('MATRIX_TARGET_NAME', 'prod')}={url}"]
    if not texts:
        raise InputError("name what to watch: --target NAME=URL, MATRIX_TARGETS or MATRIX_TARGET")
    targets = dict((parse_target(text).name, text.strip()) if "=" in text else (text, None) for text in texts)
    if len(targets) < len(texts) or any(targets.get(name) for name in configured):
        raise InputError("two targets have the same name")
    return targets


def _duration(text: str, unit: str, flag: str, least: int) -> timedelta:
    try:
        duration = timedelta(**{unit: float(text)})
    except ValueError, OverflowError:
        duration = timedelta(0)
    if not timedelta(seconds=least) <= duration <= timedelta(days=366):
        raise InputError(f"{flag} takes a number of {unit}, worth between {least} seconds and a year")
    return duration


def _watches(args: argparse.Namespace) -> dict[str, Watch]:
    watches = {}
    for tier, (cron, hours) in WATCHED.items():
        flag = tier.lower()
        usual = "off" if tier == "T1" and _variable("MATRIX_T1") == "off" else _variable(f"{tier}_SCHEDULE", cron)
        schedule = getattr(args, f"{flag}_schedule") or usual
        silence = getattr(args, f"{flag}_missing_hours") or _variable(f"MATRIX_{tier}_MISSING_HOURS", hours)
        if schedule != "off":
            watches[tier] = Watch(str(schedule), _duration(str(silence), "hours", f"--{flag}-missing-hours", 10))
    return watches


def _pool(args: argparse.Namespace) -> Pool | None:
    if not args.work_pool:
        if args.pool_type or args.image:
            raise InputError("--pool-type and --image need --work-pool NAME")
        return None
    pool = Pool(args.work_pool, args.pool_type or ("cloud-run" if args.image else "process"), args.image)
    if (pool.type == "cloud-run") != bool(pool.image):
        raise InputError("a cloud-run pool needs --image, and a process pool takes none")
    return pool


def _absolute(path: str) -> str:
    """A worker starts each run in a temporary folder."""
    return str(Path(path).expanduser().absolute())


def _output(given: str, in_container: bool) -> str:
    if given.startswith("gs://") and given.removeprefix("gs://").partition("/")[0]:
        return given.rstrip("/")
    if in_container or "://" in given:
        raise InputError(f"--output takes gs://BUCKET/PREFIX{' on Cloud Run' if in_container else ' or a folder'}")
    return _absolute(given)


def _in_image(path: str, flag: str) -> str:
    if not Path(path).is_absolute():
        raise InputError(f"on Cloud Run, a file for {flag} needs its absolute path inside the image")
    return path


def _matrix(given: str, scheduled: list[str], in_container: bool, needs_v3: bool) -> str:
    if in_container and given not in PUBLISHED:
        return _in_image(given, "--matrix")
    matrix = load_matrix(given)
    for tier in scheduled:
        if tier not in matrix.tiers:
            raise InputError(f"{given} has no tier {tier}: add it, or pass --{tier.lower()}-schedule off")
    if needs_v3 and matrix.rule != "v3":
        raise InputError(f"--reference needs rule v3, and {given} has rule {matrix.rule}")
    return given if given in PUBLISHED else _absolute(given)


def _reference(given: str | None, in_container: bool, matrix: str, scheduled: list[str]) -> str | None:
    from dgem_matrix.store.reference import read_reference

    if not given or given.startswith("gs://"):  # the workers' account may be the only one that can read it
        return given
    if in_container:
        return _in_image(given, "--reference")
    pinned, definition = read_reference(_absolute(given)).suites, load_matrix(matrix)
    for tier, suites in definition.tiers.items():
        missing = [name for name in suites if name in definition.scored and name not in pinned]
        if missing and tier in scheduled:  # no refusal: a target's protocol may leave those suites out
            print(f"warning: {given} has no answers to {missing[0]}; make it from runs of {tier}", file=sys.stderr)
    return _absolute(given)


def _run_flags(settings: RunSettings, in_container: bool) -> Json:
    flags = settings.model_dump(mode="json", exclude_defaults=True, exclude={"matrix"})
    for name, file in settings:
        if isinstance(file, Path):
            flag = f"--{name.replace('_', '-')}"
            flags[name] = _in_image(str(file), flag) if in_container else _absolute(str(file))
            if not (in_container or file.is_file()):
                raise InputError(f"{flag}: {file}: no such file")
    return flags


def _check_cases(settings: RunSettings, file: Path, targets: list[Target]) -> None:
    """Now, and not in the first scheduled run. Only the worker may have the keys and the grader."""
    targets = [with_flags(target, settings) for target in targets]
    templates = (*templates_of(targets), *filter(None, (settings.template, settings.system_text)))
    reading = Reading(templates=templates, has_grader=bool(settings.grader), sample=settings.sample)
    mute = [target.name for target in targets if "chat" not in target.protocol.offers]
    suite, _ = read_either_kind(settings, file, reading, can_chat=not mute)
    if mute and suite["kind"] == "golden":
        raise InputError(f"target {mute[0]} cannot be asked chat cases; add #protocol=openai to its URL")


def spec_of(args: argparse.Namespace) -> Spec:
    watches, pool = _watches(args), _pool(args)
    in_container = bool(pool and pool.image)
    settings = RunSettings.from_flags({name: getattr(args, name) for name in ("matrix", *SCHEDULED_FLAGS.split())})
    flags = _run_flags(settings, in_container)
    in_config = {} if in_container else read_config(settings.config)
    targets = _targets(args.target or [], list(in_config))
    configured = list(in_config)
    if in_container and settings.config:  # the file is in the image
        configured = [name for name, text in targets.items() if text is None]
    if settings.cases and not in_container:
        written = [parse_target(text) for text in targets.values() if text]
        _check_cases(settings, settings.cases, written + [in_config[name] for name in targets if name in in_config])
    if args.baseline and (args.baseline not in targets or len(targets) < 2):
        raise InputError("--baseline takes the name of one of two or more targets")
    timezone = args.timezone or _variable("SCHEDULE_TZ") or "Etc/UTC"
    if timezone not in (zones := available_timezones()):
        raise InputError(f"--timezone: no zone is named {timezone!r}{inputs.suggest(timezone, zones)}")
    webhook = None if args.alert_block else args.alert_webhook or _variable("MATRIX_ALERT_WEBHOOK")
    if webhook and not webhook.startswith(("http://", "https://")):
        raise InputError("--alert-webhook takes an http:// or https:// URL")
    if args.report_url and not re.fullmatch(r"https?://[^\s<>@?#]+", args.report_url):
        raise InputError("--report-url takes an http:// or https:// URL, with no password and no query")
    matrix = _matrix(args.matrix or DEFAULT, list(watches), in_container, bool(args.reference))
    return Spec(
        targets=targets,
        parameters={
            "baseline": args.baseline,
            "matrix": matrix,
            "reference": _reference(args.reference, in_container, matrix, [] if args.cases else list(watches)),
            "output": _output(args.output or _variable("MATRIX_BUCKET") or "benchmarks/runs", in_container),
        }
        | present(flags=flags or None, report_url=args.report_url),
        configured=frozenset(configured),
        watches=watches,
        timezone=timezone,
        heartbeat_timeout=_duration(args.heartbeat_timeout, "seconds", "--heartbeat-timeout", 2 * HEARTBEAT_SECONDS),
        pool=pool,
        webhook=webhook,
        alert_block=args.alert_block,
    )

"""The alerts, and the recovery of a run whose process has vanished."""

import json
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import StateType
from prefect.events.actions import ChangeFlowRunState
from prefect.events.schemas.automations import AutomationCore, EventTrigger, Posture
from prefect.settings import get_current_settings

from dgem_matrix.deployments.destination import Destination, Message
from dgem_matrix.deployments.schedules import TIER_TAG
from dgem_matrix.deployments.spec import TAG, Action, Spec, outcome
from dgem_matrix.flows.alerts import DONE, RECOVERED

_SILENT = "Its heartbeats stopped."
_ALREADY_TOLD = "* step* failed, first *: FAIL*"  # the message of a Broken run that also sent a FAIL
_STATE, _CAUSE = "event.resource['prefect.state-name']", "event.resource['prefect.state-message']"


def _run_link() -> str:
    """A server knows its own address only if it was given PREFECT_UI_URL. Otherwise ours for it will do."""
    runs = json.dumps(f"{(get_current_settings().ui_url or '').rstrip('/')}/runs/flow-run/")
    return f"(((flow_run | ui_url) or ({runs} ~ flow_run.id)) if flow_run else none)"


def _with_links(alert: str, text: str, keys: Sequence[str], subject: str | None = None) -> Message:
    """`text` is a Jinja expression, and `keys` are those of the event's payload that become fields."""
    run = _run_link()
    artifact = f"{run}.rpartition('/runs/')[0] ~ '/artifacts/artifact/' ~ event.payload.artifact"
    verdict = f"(({artifact}) if flow_run and event.payload.get('artifact') else none)"
    lines = (
        f"{{{{ {text} }}}}",
        "Report: {{ event.payload.get('report_url') or event.payload.report }}",
        f"{{% if {verdict} %}}Verdict: {{{{ {verdict} }}}}",
        f"{{% endif %}}{{% if flow_run %}}Run: {{{{ {run} }}}}{{% endif %}}",
    )
    fields = {key: f"event.payload.get('{key}')" for key in ("tier", "run_id", *keys, "report", "report_url")}
    return Message(alert, "\n".join(lines), fields | {"verdict_url": verdict, "url": run}, subject)


def _failed() -> Message:
    """An outage too is a FAIL to programs that read `alert`."""
    subject = "{{ 'unreachable' if event.payload.get('kind') == 'unreachable' else 'FAIL' }}"
    keys = ("kind", "failed_gates", "reason", "cases")
    return _with_links("FAIL", "event.payload.text", keys, subject)


def _broken() -> Message:
    """Of the state's message the text takes only a target's name: the rest may be that target's words."""
    opening, run = f"({_CAUSE} or '').partition(': ')[0]", _run_link()
    text = (
        f"{{{{ flow.name }}}} run {{{{ event.resource.name }}}} ended as {{{{ {_STATE} }}}}."
        f"{{% if {opening}.split()[1:] == ['is', 'unreachable'] %}} {{{{ {opening} }}}}.{{% endif %}} "
        f"{{{{ {run} or '' }}}}"
    )
    return Message("broken run", text, {"state": _STATE, "cause": _CAUSE, "url": run})


def _missed(tier: str, silence: timedelta) -> Message:
    text = f"dgem-matrix: no {tier} run has finished for {silence / timedelta(hours=1):g} hours."
    return Message("missed run", text, {"tier": f"'{tier}'"})


def _trigger(**rule: Any) -> EventTrigger:
    ours = {"prefect.resource.role": "tag", "prefect.resource.id": f"prefect.tag.{TIER_TAG}"}
    return EventTrigger(match_related=ours, **rule)


def _silence(after: str, expect: str, within: timedelta, **rule: Any) -> EventTrigger:
    """`after` starts the window anew at each event. Without it, the alert can come more than a window late."""
    return _trigger(after={after}, expect={expect}, within=within, posture=Posture.Proactive, **rule)


def automations(spec: Spec, destination: Destination) -> list[AutomationCore]:
    ended = {f"prefect.flow-run.{state}" for state in ("Crashed", "Failed", "Broken", "TimedOut")}
    recovered = _with_links("recovered", "event.payload.text", ("targets", "failed_runs"))
    rules: dict[str, tuple[str, EventTrigger, Any]] = {
        "FAIL": (
            "Pages when a run ends with a FAIL gate. It says whether the target regressed or is unreachable, and why.",
            _trigger(expect={DONE}, match={"verdict": "FAIL"}),
            destination.send(_failed()),
        ),
        "recovered": (
            "Says once that a target is well again, after a FAIL or an outage.",
            _trigger(expect={RECOVERED}),
            destination.send(recovered),
        ),
        "broken run": (
            "Pages when a run crashes, or cannot start, be compared or store its results. A refused form does not.",
            _trigger(expect=ended, match={"prefect.state-message": f"!{_ALREADY_TOLD}"}),
            destination.send(_broken()),
        ),
        "heartbeats stopped": (
            f"Marks a run as Crashed once it has been silent for {spec.heartbeat_timeout.total_seconds():g} seconds.",
            _silence(
                "prefect.flow-run.heartbeat",
                "prefect.flow-run.*",
                spec.heartbeat_timeout,
                for_each={"prefect.resource.id"},
            ),
            ChangeFlowRunState(state=StateType.CRASHED, message=_SILENT),
        ),
        # Only a run that started has heartbeats, and starting raises its count: so this cannot fire twice.
        "reschedule once": (
            "Schedules a run again if its heartbeats stopped on its first attempt. It resumes where it was.",
            _trigger(
                expect={"prefect.flow-run.Crashed"}, match={"prefect.state-message": _SILENT, "prefect.run-count": "1"}
            ),
            ChangeFlowRunState(state=StateType.SCHEDULED, name="Rescheduled", message="A second and last attempt."),
        ),
    }
    for tier, watch in spec.watches.items():
        trigger = _silence(DONE, DONE, watch.silence, match={"tier": tier})
        about = (
            f"Pages, and repeats, while no {tier} run has finished for {watch.silence / timedelta(hours=1):g} hours."
        )
        rules[f"missed {tier}"] = (about, trigger, destination.send(_missed(tier, watch.silence)))
    return [
        AutomationCore(name=f"{TAG}: {name}", description=about, tags=[TAG], trigger=trigger, actions=[action])
        for name, (about, trigger, action) in rules.items()
    ]


def _content(automation: AutomationCore) -> dict[str, Any]:
    return automation.model_dump(include={"description", "trigger", "actions"}, exclude={"trigger": {"id"}})


def apply_automations(client: SyncPrefectClient, spec: Spec, destination: Destination, write: bool) -> Iterator[Action]:
    """Any update restarts an automation's window, so an unchanged one is never written."""
    ours = (found for found in client.read_automations() if TAG in found.tags)
    existing = {found.name: found for found in ours if found.name.startswith(f"{TAG}: ")}
    for automation in automations(spec, destination):
        found = existing.pop(automation.name, None)
        change = outcome(found and _content(found), _content(automation))
        automation.enabled = found is None or found.enabled
        if write and found is None:
            client.create_automation(automation)
        if write and found and change == "update":
            client.update_automation(found.id, automation)
        yield Action(change, f"automation {automation.name}{'' if automation.enabled else ', switched off'}")
    for found in existing.values():
        if write:
            client.delete_automation(found.id)
        yield Action("delete", f"automation {found.name}")

"""The alerts, and the recovery of a run whose process has vanished."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import StateType
from prefect.events.actions import ChangeFlowRunState
from prefect.events.schemas.automations import AutomationCore, EventTrigger, Posture

from dgem_matrix.deployments.destination import Destination, Message
from dgem_matrix.deployments.schedules import TIER_TAG
from dgem_matrix.deployments.spec import TAG, Action, Spec, outcome

_DONE = "dgem.matrix.done"
_SILENT = "Its heartbeats stopped."
_ALREADY_TOLD = "* step(s) failed, first *: FAIL*"  # the message of a Broken run that also sent a FAIL
_LINK = "flow_run | ui_url if flow_run else none"
_WITH_LINK = f" {{{{ ({_LINK}) or '' }}}}"

_FAILED = Message(
    "FAIL",
    "dgem-matrix {{ event.payload.tier }} {{ event.payload.run_id }}: FAIL in {{ event.payload.failed_gates }}. "
    "Report: {{ event.payload.report }}" + _WITH_LINK,
    {key: f"event.payload.{key}" for key in ("tier", "run_id", "failed_gates", "report")} | {"url": _LINK},
)
_BROKEN = Message(
    "broken run",
    "{{ flow.name }} run {{ event.resource.name }} ended as {{ event.resource['prefect.state-name'] }}." + _WITH_LINK,
    {"state": "event.resource['prefect.state-name']", "cause": "event.resource['prefect.state-message']", "url": _LINK},
)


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
    rules: dict[str, tuple[EventTrigger, Any]] = {
        "FAIL": (_trigger(expect={_DONE}, match={"verdict": "FAIL"}), destination.send(_FAILED)),
        "broken run": (
            _trigger(expect=ended, match={"prefect.state-message": f"!{_ALREADY_TOLD}"}),
            destination.send(_BROKEN),
        ),
        "heartbeats stopped": (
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
            _trigger(
                expect={"prefect.flow-run.Crashed"}, match={"prefect.state-message": _SILENT, "prefect.run-count": "1"}
            ),
            ChangeFlowRunState(state=StateType.SCHEDULED, name="Rescheduled", message="A second and last attempt."),
        ),
    }
    for tier, watch in spec.watches.items():
        trigger = _silence(_DONE, _DONE, watch.silence, match={"tier": tier})
        rules[f"missed {tier}"] = (trigger, destination.send(_missed(tier, watch.silence)))
    return [
        AutomationCore(name=f"{TAG}: {name}", tags=[TAG], trigger=trigger, actions=[action])
        for name, (trigger, action) in rules.items()
    ]


def _content(automation: AutomationCore) -> dict[str, Any]:
    return automation.model_dump(include={"trigger", "actions"}, exclude={"trigger": {"id"}})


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

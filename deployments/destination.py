"""Where alerts go: a webhook, or any of Prefect's notification blocks."""

import json
from dataclasses import dataclass, field
from uuid import UUID

from prefect.blocks.webhook import Webhook
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import BlockDocument
from prefect.events.actions import CallWebhook, DoNothing, SendNotification
from prefect.exceptions import ObjectNotFound

from dgem_matrix.deployments.spec import TAG, Action, Spec, outcome
from dgem_matrix.errors import InputError

_WEBHOOK_BLOCK = "dgem-matrix-alerts"


@dataclass(frozen=True)
class Message:
    alert: str
    # A Jinja template. Chat services read it as markup, so a target's words reach it only through `chat_text`.
    text: str
    # Further fields of the webhook's JSON, as Jinja expressions.
    fields: dict[str, str] = field(default_factory=dict)
    subject: str | None = None  # a template, where `alert` does not say enough


@dataclass(frozen=True)
class Destination:
    block: UUID | None = None
    is_webhook: bool = False

    def send(self, message: Message) -> CallWebhook | SendNotification | DoNothing:
        if self.block is None:
            return DoNothing()
        if not self.is_webhook:
            subject = f"dgem-matrix: {message.subject or message.alert}"
            return SendNotification(block_document_id=self.block, subject=subject, body=message.text)
        fields = {"alert": json.dumps(message.alert), "text": "text | trim", **message.fields}
        pairs = ", ".join(f'"{key}": {{{{ ({value}) | tojson }}}}' for key, value in fields.items())
        payload = f"{{% set text %}}{message.text}{{% endset %}}{{ {pairs} }}"
        return CallWebhook(block_document_id=self.block, payload=payload)


def _block(client: SyncPrefectClient, kind: str, name: str) -> BlockDocument | None:
    try:
        return client.read_block_document_by_name(name, kind)
    except ObjectNotFound:
        return None


def _named_block(client: SyncPrefectClient, slug: str) -> Destination:
    kind, _, name = slug.partition("/")
    found = _block(client, kind, name) if name and "/" not in name else None
    if found is None:  # not repeated: it may be a webhook's address
        raise InputError("--alert-block takes TYPE/NAME of a saved block, as `prefect block ls` prints it")
    if kind != "webhook" and not (found.block_schema and "notify" in found.block_schema.capabilities):
        raise InputError(f"--alert-block: {slug} is neither a notification block nor a webhook")
    return Destination(found.id, kind == "webhook")


def _in_use(client: SyncPrefectClient) -> Destination:
    for automation in client.read_automations():
        for action in automation.actions if TAG in automation.tags else ():
            if isinstance(action, CallWebhook | SendNotification):
                return Destination(action.block_document_id, isinstance(action, CallWebhook))
    return Destination()


def has_destination(client: SyncPrefectClient, spec: Spec) -> bool:
    return bool(spec.webhook or spec.alert_block or _in_use(client).block)


def apply_destination(client: SyncPrefectClient, spec: Spec, write: bool) -> tuple[Destination, list[Action]]:
    """With neither flag the destination in use stays: forgetting one must not silence the alerts."""
    if spec.alert_block:
        return _named_block(client, spec.alert_block), []
    if not spec.webhook:
        return _in_use(client), []
    found = _block(client, "webhook", _WEBHOOK_BLOCK)
    change = outcome(found and found.data["url"], spec.webhook)
    block = found.id if found else UUID(int=0)
    if write and change != "keep":
        webhook = Webhook.model_validate({"url": spec.webhook, "headers": {"Content-Type": "application/json"}})
        block = webhook.save(_WEBHOOK_BLOCK, overwrite=True, _sync=True)  # type: ignore[call-arg, assignment]
    return Destination(block, is_webhook=True), [Action(change, f"block webhook/{_WEBHOOK_BLOCK}")]

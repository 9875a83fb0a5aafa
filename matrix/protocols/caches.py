"""Telling a reply that a proxy's cache served from one that the model gave."""

from collections.abc import Mapping

from dgem_matrix.client.endpoint import Server
from dgem_matrix.client.reply import Reply
from dgem_matrix.jsonio import Json, dig, encode

BYPASS: Json = {"cache": {"no-cache": True}}  # LiteLLM's, which ignores `Cache-Control`
_STATUS_HEADERS = (
    "cf-aig-cache-status",
    "helicone-cache",
    "x-portkey-cache-status",
    "x-openrouter-cache-status",
    "x-cache",
)


def says_hit(headers: Mapping[str, str]) -> bool:
    return "x-litellm-cache-key" in headers or any("HIT" in headers.get(name, "").upper() for name in _STATUS_HEADERS)


def is_replayed(reply: Reply, body: Json, server: Server) -> bool:
    """Notes the reply. True if this request had its id and time stamp before, and no other request had its id."""
    id, created = dig(reply.body, "id"), dig(reply.body, "created")
    if reply.error or not (id and created):
        return False
    id, created = str(id), str(created)
    request = hash(encode({key: value for key, value in body.items() if key not in BYPASS}))
    earlier_request, earlier_created = server.replies.get(id, (request, None))
    if earlier_request != request:
        server.shared_ids.add(id)
    server.replies[id] = request, created
    return earlier_created == created and not has_shared_id(reply, server)


def has_shared_id(reply: Reply, server: Server) -> bool:
    return str(dig(reply.body, "id")) in server.shared_ids

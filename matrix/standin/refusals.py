"""The ways in which a dgem server says no."""

from dgem_matrix.jsonio import Json


class Refusal(Exception):
    def __init__(self, status: int, kind: str | None, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers or {}
        self.body: Json = {"error": {"message": message, **({"type": kind} if kind else {})}}


class BadSchema(Exception):
    """422 on /v1/systemone, 400 on the chat route."""


class EngineRefusal(Exception):
    """A prompt that the engine rejects: 502 from a 0.3 server, and like a bad schema from later ones."""


class HangUp(Exception):
    """An input on which the real server drops the connection with no response."""


def invalid(message: str) -> Refusal:
    return Refusal(400, "invalid_request_error", message)

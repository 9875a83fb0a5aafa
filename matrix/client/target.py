"""A target: where a model is, how it is spoken to, and what it is sent beside each case."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal
from urllib.parse import urlsplit

from pydantic import Field

from dgem_matrix.definition.base import Strict
from dgem_matrix.jsonio import Json, Template

if TYPE_CHECKING:
    from dgem_matrix.protocols.base import Protocol


class Options(Strict):
    """What follows `#`. A protocol may add its own."""

    protocol: str = "dgem"
    catch_all: Literal["off", "final", "both", "verify"] | None = None
    noul_mode: Literal["noul", "choice"] | None = None
    profile: str | None = Field(None, min_length=1)
    model: str | None = Field(None, min_length=1)
    max_options: int | None = Field(None, ge=2)
    key_env: str | None = None
    key_header: str | None = None  # carries the key in place of `Authorization: Bearer`
    auth: Literal["id-token", "access-token", "none"] | None = None  # which Google token; by default the host decides
    images: bool | None = None  # whether it can see; by default the protocol decides
    rpm: float | None = Field(None, gt=0)  # requests a minute
    max_tokens: int | None = Field(None, ge=1)


@dataclass(frozen=True)
class Target:
    name: str
    base: str = field(repr=False)  # a URL, or module:function
    protocol: Protocol
    options: Options
    parameters: Json = field(default_factory=dict, repr=False)
    system: str | None = None
    prompt: Template | None = None
    without: frozenset[str] = frozenset()  # parameters of our own that it does not take
    context_tokens: int | None = None  # as its server lists them
    query: str = field(default="", repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)  # each value names variables
    is_competitor: bool = False
    one_at_a_time: bool = False

    @property
    def host(self) -> str:
        return urlsplit(self.base).hostname or ""

    @property
    def kind(self) -> Literal["vertex", "cloudrun", "self-hosted"]:
        if re.fullmatch(
            r".+\.prediction\.vertexai\.goog|([a-z0-9-]+-)?aiplatform(\.[a-z0-9-]+\.rep)?\.googleapis\.com", self.host
        ):
            return "vertex"
        return "cloudrun" if self.host.endswith(".run.app") else "self-hosted"

    @property
    def google_auth(self) -> Literal["id-token", "access-token", "none"]:
        if self.options.auth:
            return self.options.auth
        if self.is_competitor or self.kind == "self-hosted" or not self.base.startswith("https://"):
            return "none"
        return "access-token" if self.kind == "vertex" else "id-token"

    @property
    def audience(self) -> str:
        """Cloud Run wants the service's URL, also when a tagged revision is called."""
        if self.kind == "cloudrun":
            return f"https://{self.host.rpartition('---')[2]}"
        return "{}://{}".format(*urlsplit(self.base)[:2])

    @property
    def placeholder(self) -> str:
        return f"<{self.kind}:{self.name}>"

    @property
    def takes_images(self) -> bool:
        return self.protocol.sees_images if self.options.images is None else self.options.images

    @property
    def max_options(self) -> int:
        return min(self.options.max_options or self.protocol.max_options, self.protocol.widest)


def address_digest(address: str, salt: str) -> str:
    """Slow to compute, because an address is easy to guess."""
    return hashlib.scrypt(address.encode(), salt=salt.encode(), n=2**13, r=8, p=1, dklen=8).hex()

"""What a caller asks of a sweep. It holds no address."""

from pathlib import Path

from pydantic import Field

from dgem_matrix import limits
from dgem_matrix.definition.flags import Flags


class SweepSettings(Flags):
    cases: Path
    trials: int = Field(3, ge=1, le=limits.RUNS)
    workers: int = Field(8, ge=1, le=limits.WORKERS)  # requests in flight on each model
    timeout: float = Field(300, gt=0)
    prompt: str | None = None
    system: str | None = None
    out_dir: str | None = None  # this and the next are folders or gs:// URLs
    only_fragile: str | None = None
    resume: bool = False

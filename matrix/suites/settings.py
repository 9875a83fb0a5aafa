"""What a caller asks of a run. It holds target names only, never addresses."""

from pathlib import Path

from pydantic import Field

from dgem_matrix import limits
from dgem_matrix.definition.loader import DEFAULT
from dgem_matrix.definition.model import Strict


class RunSettings(Strict):
    tier: str
    matrix: str = DEFAULT
    baseline: str | None = None
    label: str | None = Field(None, pattern=r"^\w[\w.+-]*$", max_length=100)
    out_dir: Path | None = None
    only: list[str] = []
    skip: list[str] = []
    workers: int = Field(4, ge=1, le=limits.WORKERS)
    competitor_workers: int = Field(4, ge=1, le=limits.WORKERS)
    latency_n: int = Field(100, ge=1, le=100_000)
    timeout: float = Field(300, gt=0)
    health_wait: float = Field(600, ge=0)
    data_dir: Path | None = None
    dgem: str | None = None
    dgem_repo: Path | None = None
    confirm: bool = False
    resume: bool = False
    fail_fast: bool = False
    log_json: bool = False
    note: str = ""

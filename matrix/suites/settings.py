"""What a caller asks of a run. It holds target names only, never addresses."""

from pathlib import Path

from pydantic import Field, field_validator

from dgem_matrix import limits
from dgem_matrix.definition.flags import Flags
from dgem_matrix.definition.loader import DEFAULT
from dgem_matrix.store.location import Location

_FOLDER_NAME = r"^\w[\w.+-]*$"


class RunSettings(Flags):
    tier: str
    matrix: str = DEFAULT
    baseline: str | None = None
    label: str | None = Field(None, pattern=_FOLDER_NAME, max_length=100)
    run_id: str | None = Field(None, pattern=_FOLDER_NAME, max_length=150)  # by default <date>-<label>
    out_dir: str | None = None  # a folder or a gs:// URL
    upload: str | None = None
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
    reference: str | None = None  # a file or a gs:// URL
    quick: bool = False
    confirm: bool = False
    resume: bool = False
    fail_fast: bool = False
    log_json: bool = False
    note: str = ""

    @field_validator("out_dir", mode="before")
    @classmethod
    def _place(cls, value: object) -> object:
        return str(Location(value)) if value and isinstance(value, str | Path | Location) else value

    @field_validator("upload")
    @classmethod
    def _bucket(cls, value: str | None) -> str | None:
        if value and not Location(value).is_bucket:
            raise ValueError("takes gs://BUCKET/PREFIX")
        return value or None

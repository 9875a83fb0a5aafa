"""Where downloads, drawn images and the working copies of runs in buckets are kept."""

import os
from pathlib import Path


def cache_folder() -> Path:
    return Path(os.environ.get("DGEM_MATRIX_CACHE") or "~/.cache/dgem-matrix").expanduser()

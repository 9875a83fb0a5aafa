"""The PNG files of scenes, drawn when first needed."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path

from dgem_matrix.cache import cache_folder
from dgem_matrix.datasets.lock import write_whole
from dgem_matrix.dgem.screens.layout import Scene
from dgem_matrix.errors import InputError

VERSION = 1
_MAX_THREADS = 4  # Pillow compresses outside the interpreter lock


def _write(path: Path, scene: Scene) -> None:
    from dgem_matrix.dgem.screens.paint import png

    write_whole(path, png(scene))


def draw_missing(scenes: Mapping[Path, Scene]) -> None:
    try:
        missing = {path: scene for path, scene in scenes.items() if not path.is_file()}
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
            list(pool.map(_write, missing, missing.values()))
    except OSError as error:
        raise InputError(f"cannot write the images of a suite: {error}") from None


def cached(scenes: Sequence[Scene], seed: int, draw: bool = True) -> list[Path]:
    """Each scene's place in the cache. Pillow's version is in the name because text is drawn in its own font."""
    folder = cache_folder() / f"screens-v{VERSION}-seed{seed}-pillow{version('pillow')}"
    paths = {folder / f"{scene.id}.png": scene for scene in scenes}
    if draw:
        draw_missing(paths)
    return list(paths)

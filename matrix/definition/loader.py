"""Finding and reading a matrix."""

from pathlib import Path

from dgem_matrix import inputs, limits
from dgem_matrix.definition.model import Matrix
from dgem_matrix.errors import InputError

DATA = Path(__file__).parents[1] / "data"
PUBLISHED = {path.stem: path for path in sorted((DATA / "matrices").glob("*.json"))}
DEFAULT = "v3"


def matrix_path(name: str) -> Path:
    """A published matrix by its name, or the user's file."""
    path = PUBLISHED.get(name) or Path(name).expanduser()
    if not path.is_file():
        raise InputError(f"no matrix {name!r}: give a file, or one of {', '.join(PUBLISHED)}")
    return path


def load_matrix(name: str) -> Matrix:
    return inputs.read_document(matrix_path(name), Matrix, limits.MATRIX_FILE_BYTES)

"""--upload: a copy of a finished run under a prefix. It needs no permission but to create objects."""

from dgem_matrix.errors import InputError, StoreError
from dgem_matrix.store.directory import MANIFEST, RunDirectory, read_manifest
from dgem_matrix.store.local_copy import is_same_run
from dgem_matrix.store.location import Location
from dgem_matrix.store.manifest import Manifest

LAST = (MANIFEST, "summary.json")  # whoever finds one of these finds the receipts too


def check_upload(run: Location, prefix: str, resumed: Manifest | None) -> None:
    destination = Location(prefix) / run.name
    destination.check_writable(create_only=True)
    try:
        present = read_manifest(destination)
    except InputError:  # an account that may not read a run may not replace it either
        return
    if resumed is None or not is_same_run(present, resumed):
        raise InputError(f"--upload would replace another run in {destination}: give another --label or --out-dir")


def upload(directory: RunDirectory, prefix: str) -> Location:
    """Comes before `directory.deliver()`, which removes the copy that this reads."""
    destination = Location(prefix) / directory.location.name
    names = Location(directory.path).files()
    names = [name for name in names if name not in LAST and not any(part[0] == "." for part in name.split("/"))]
    try:
        for name in (*names, MANIFEST, *(name for name in LAST[1:] if directory.file(name).exists())):
            (destination / name).write(directory.read(name))
    except StoreError as error:
        kept = directory.location
        raise StoreError(f"the upload failed: {error}. The run is kept in {kept}") from None
    return destination

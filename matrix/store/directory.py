"""A run directory: the manifest, the run's copy of its matrix, receipts and reports."""

import json
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from dgem_matrix import inputs, jsonio
from dgem_matrix.cases.model import Case
from dgem_matrix.definition.model import Matrix
from dgem_matrix.errors import InputError, StoreError
from dgem_matrix.store import cases, journal, reference
from dgem_matrix.store.location import Location, Missing, inside, read_many
from dgem_matrix.store.manifest import FailedStep, Manifest, ReceiptEntry, Step
from dgem_matrix.store.mirror import Mirror
from dgem_matrix.store.receipts_lock import is_locked

FORMAT = 2
MANIFEST = "manifest.json"
MATRIX = "matrix.used.json"  # not a name that a user's own file in the same folder would have


def encode_matrix(matrix: Matrix) -> bytes:
    # Defaults are written out, so that a later release cannot judge this run by other ones.
    return jsonio.encode(matrix.model_dump(mode="json", exclude_none=True), indent=2)


def read_manifest(location: Location) -> Manifest:
    file = location / MANIFEST
    try:
        manifest = Manifest.model_validate_json(file.read())
    except Missing:
        raise InputError(f"{location} is not a run directory: {MANIFEST}: No such file or directory") from None
    except StoreError as error:
        raise InputError(f"{location} is not a run directory that can be read: {error}") from None
    except ValidationError as error:
        raise InputError(f"{file}: {inputs.explain(error, Manifest)[1]}") from None
    if manifest.format > FORMAT:
        raise InputError(f"{file}: written by a later release (format {manifest.format}); upgrade dgem-matrix")
    return manifest


class RunDirectory:
    """`path` is always on this machine. For a run in a bucket it is a copy, and `location` is the run itself."""

    def __init__(self, path: Path, manifest: Manifest, location: Location | None = None) -> None:
        self.path = path
        self.manifest = manifest
        self.location = location or Location(path)
        self._mirror = Mirror(self.location) if self.location.is_bucket else None
        self._temporary = False

    @classmethod
    def create(cls, path: Path, manifest: Manifest, matrix: Matrix, location: Location | None = None) -> Self:
        directory = cls(path, manifest, location)
        manifest.format = FORMAT
        manifest.header.matrix_sha256 = directory.write(MATRIX, encode_matrix(matrix))
        directory.save()
        return directory

    @classmethod
    def open(cls, location: str | Path | Location) -> Self:
        location = Location(location)
        manifest = read_manifest(location)
        if not location.is_bucket:
            return cls(Path(str(location)), manifest)
        directory = cls(Path(tempfile.mkdtemp(prefix="dgem-matrix-")), manifest, location)
        directory._temporary = True
        weakref.finalize(directory, shutil.rmtree, directory.path, ignore_errors=True)
        directory.download()
        return directory

    def download(self) -> None:
        """Fills the copy from the bucket. What is lost or damaged there, and sound here, is sent again."""
        digests = {MATRIX: self.manifest.header.matrix_sha256}
        if pinned := self.manifest.header.reference_sha256:
            digests[reference.FILE] = pinned
        digests |= {cases.file_name(suite): digest for suite, digest in self.manifest.header.case_files.items()}
        digests |= {entry.path: entry.sha256 for entry in self.manifest.receipts}
        found = read_many(self.location / name for name in digests)
        for name, digest in digests.items():
            data = found[self.location / name]
            if isinstance(data, Exception) and not isinstance(data, Missing):
                raise data
            sound = isinstance(data, bytes) and digest in (None, jsonio.sha256(data))
            if not sound and self.holds(name, digest):
                self.write(name, self.read(name))
            elif isinstance(data, bytes):
                Location(self.file(name)).write(data)

    async def settled(self) -> None:
        """Waits for what was written to reach the bucket. A failure is left for `deliver` to raise."""
        if self._mirror:
            await self._mirror.settled()

    def deliver(self) -> None:
        """Blocks until everything is in the bucket, then removes the copy, unless a journal is left to resume from."""
        if self._mirror is None:
            return
        try:
            self._mirror.flush()
        except StoreError as error:
            if self._temporary:
                raise
            raise StoreError(f"{error}. The run is kept in {self.path}; --resume sends the rest") from None
        if not self._temporary and not any((self.path / journal.FOLDER).glob("*.jsonl")):
            shutil.rmtree(self.path, ignore_errors=True)

    def cases(self, suite: str) -> dict[str, Case]:
        """By id. Empty for a frozen set, for a run of dgem's harness, and if the copy was left out of a commit."""
        digest = self.manifest.header.case_files.get(suite)
        kept = digest and self.file(cases.file_name(suite)).exists()
        return cases.decode_cases(self.read(cases.file_name(suite), digest)) if kept else {}

    def file(self, name: str) -> Path:
        return inside(self.path, name)

    def read(self, name: str, sha256: str | None = None) -> bytes:
        file = self.file(name)
        try:
            data = file.read_bytes()
        except OSError as error:
            hint = f"; it is in a bucket: run `dgem-matrix fetch-receipts {self.path} --bucket NAME`"
            raise StoreError(
                f"{self.location}/{name}: {error.strerror}{hint if is_locked(self.path, name) else ''}"
            ) from None
        if sha256 and jsonio.sha256(data) != sha256:
            raise StoreError(
                f"{self.location}/{name}: changed since it was written (its SHA-256 is not the manifest's)"
            )
        return data

    def holds(self, name: str, sha256: str | None) -> bool:
        try:
            self.read(name, sha256)
        except StoreError:
            return False
        return True

    def write(self, name: str, data: bytes) -> str:
        """All or nothing. Returns the SHA-256."""
        Location(self.file(name)).write(data)
        if self._mirror:
            self._mirror.send(name, data)
        return jsonio.sha256(data)

    def save(self) -> None:
        self.write(MANIFEST, jsonio.encode(self.manifest.model_dump(mode="json"), indent=2))

    def receipt(self, entry: ReceiptEntry) -> jsonio.Json:
        try:
            receipt = json.loads(self.read(entry.path, entry.sha256))
        except (ValueError, RecursionError) as error:
            raise StoreError(f"{self.location}/{entry.path}: not valid JSON: {error}") from None
        if not isinstance(receipt, dict):
            raise StoreError(f"{self.location}/{entry.path}: not a receipt")
        return receipt

    def receipts(self, target: str | None = None) -> Iterator[tuple[Step, jsonio.Json]]:
        """One at a time, since each may be large."""
        for step, entry in {entry.step: entry for entry in self.manifest.receipts}.items():
            if target in (None, step.target):
                yield step, self.receipt(entry)

    def entry(self, step: Step) -> ReceiptEntry | None:
        return next((entry for entry in self.manifest.receipts if entry.step == step), None)

    def add_receipt(self, step: Step, kind: str, receipt: jsonio.Json, seconds: float) -> ReceiptEntry:
        path = f"{step.name}.json"
        digest = self.write(path, jsonio.encode(receipt))
        entry = ReceiptEntry(**step.fields, path=path, kind=kind, sha256=digest, seconds=round(seconds, 1))
        self.forget(step)
        self.manifest.receipts.append(entry)
        self.save()
        return entry

    def add_failure(self, step: Step, error: str) -> None:
        self.forget(step)
        self.manifest.failures.append(FailedStep(**step.fields, error=error))
        self.save()

    def forget(self, step: Step) -> None:
        self.manifest.receipts = [entry for entry in self.manifest.receipts if entry.step != step]
        self.manifest.failures = [failure for failure in self.manifest.failures if failure.step != step]

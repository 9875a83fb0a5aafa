"""A run directory: the manifest, the run's copy of its matrix, receipts and reports."""

import json
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from dgem_matrix import inputs, jsonio
from dgem_matrix.definition.loader import DEFAULT, PUBLISHED, load_matrix
from dgem_matrix.definition.model import Matrix
from dgem_matrix.errors import InputError, StoreError
from dgem_matrix.store.manifest import Failure, Manifest, ReceiptEntry, Step

FORMAT = 1
MANIFEST = "manifest.json"
MATRIX = "matrix.json"


def encode_matrix(matrix: Matrix) -> bytes:
    # Defaults are written out, so that a later release cannot judge this run by other ones.
    return jsonio.encode(matrix.model_dump(mode="json", exclude_none=True), indent=2)


class RunDirectory:
    def __init__(self, path: Path, manifest: Manifest) -> None:
        self.path = path
        self.manifest = manifest

    @classmethod
    def create(cls, path: Path, manifest: Manifest, matrix: Matrix) -> Self:
        directory = cls(path, manifest)
        manifest.format = FORMAT
        manifest.matrix.matrix_sha256 = directory.write(MATRIX, encode_matrix(matrix))
        directory.save()
        return directory

    @classmethod
    def open(cls, location: str | Path) -> Self:
        file = Path(location) / MANIFEST
        try:
            manifest = Manifest.model_validate_json(file.read_bytes())
        except OSError as error:
            raise InputError(f"{location} is not a run directory: {MANIFEST}: {error.strerror}") from None
        except ValidationError as error:
            raise InputError(f"{file}: {inputs.explain(error, Manifest)[1]}") from None
        if manifest.format > FORMAT:
            raise InputError(f"{file}: written by a later release (format {manifest.format}); upgrade dgem-matrix")
        return cls(file.parent, manifest)

    def matrix(self, override: str | None = None) -> Matrix:
        header = self.manifest.matrix
        if override:
            return load_matrix(override)
        if header.matrix_sha256:
            return Matrix.model_validate_json(self.read(MATRIX, header.matrix_sha256))
        return load_matrix(header.matrix_version if header.matrix_version in PUBLISHED else DEFAULT)

    def file(self, name: str) -> Path:
        """Names come from manifests, which anyone may have written."""
        file = self.path / name
        if not file.resolve().is_relative_to(self.path.resolve()):
            raise StoreError(f"{name!r} is outside the run directory {self.path}")
        return file

    def read(self, name: str, sha256: str | None = None) -> bytes:
        file = self.file(name)
        try:
            data = file.read_bytes()
        except OSError as error:
            raise StoreError(f"{file}: {error.strerror}") from None
        if sha256 and jsonio.sha256(data) != sha256:
            raise StoreError(f"{file}: changed since it was written (its SHA-256 is not the manifest's)")
        return data

    def write(self, name: str, data: bytes) -> str:
        """All or nothing. Returns the SHA-256."""
        file = self.file(name)
        partial = file.with_name(f".{file.name}.partial")
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(data)
            partial.replace(file)
        except OSError as error:
            raise StoreError(f"cannot write {file}: {error.strerror}") from None
        return jsonio.sha256(data)

    def save(self) -> None:
        self.write(MANIFEST, jsonio.encode(self.manifest.model_dump(mode="json"), indent=2))

    def receipt(self, entry: ReceiptEntry) -> jsonio.Json:
        try:
            receipt = json.loads(self.read(entry.path, entry.sha256))
        except (ValueError, RecursionError) as error:
            raise StoreError(f"{self.path / entry.path}: not valid JSON: {error}") from None
        if not isinstance(receipt, dict):
            raise StoreError(f"{self.path / entry.path}: not a receipt")
        return receipt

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
        self.manifest.failures.append(Failure(**step.fields, error=error))
        self.save()

    def forget(self, step: Step) -> None:
        self.manifest.receipts = [entry for entry in self.manifest.receipts if entry.step != step]
        self.manifest.failures = [failure for failure in self.manifest.failures if failure.step != step]

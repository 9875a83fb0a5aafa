"""Where the files of public datasets are, and whether they are the pinned ones."""

import gzip
import hashlib
import json
import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dgem_matrix import jsonio
from dgem_matrix.cases.reading import Reading
from dgem_matrix.datasets.lock import LockedFile, lock, locked_file
from dgem_matrix.errors import InputError

PARQUET = "-00000-of-00001.parquet"  # how Hugging Face ends the name of a split's only file
_BAD_ROW = (ValueError, LookupError, TypeError, AttributeError, SyntaxError)


def _digest(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def _folder(given: str | Path, flag: str) -> Path:
    folder = Path(given).expanduser().absolute()
    if not folder.is_dir():
        raise InputError(f"{flag}: {given} is not a folder")
    return folder


def _from_cache(dataset: str, locked: LockedFile) -> tuple[Path, str]:
    command = f"dgem-matrix fetch --repo {locked.repo}"
    if locked.cached.is_file():
        digest = _digest(locked.cached)
        if not locked.accepts(digest):
            raise InputError(f"{locked.cached} has the wrong SHA-256. Download it again with: {command}")
        return locked.cached, digest
    local = "name a checkout with --dgem-repo" if dataset == "dgem" else "name a folder of copies with --data-dir"
    if locked.path not in lock()[dataset]["files"]:
        raise InputError(f"{dataset}/{locked.path} is missing and is not a file that can be fetched: {local}")
    raise InputError(
        f"{dataset}/{locked.path} is missing. Get it with: {command}\n"
        f"Or get every dataset with `dgem-matrix fetch`, or {local}."
    )


@dataclass
class Sources:
    data_dir: Path | None = None
    dgem_repo: Path | None = None
    draw: bool = True  # False: cases name their generated images, and none is drawn
    reading: Reading = field(default_factory=Reading)  # for the user's own files
    used: dict[str, jsonio.Json] = field(default_factory=dict)  # for the manifest
    unpinned_suites: set[str] = field(default_factory=set)
    unpinned_reads: int = 0  # `build_cases` watches this grow

    def _find(self, dataset: str, path: str) -> tuple[Path, str, bool]:
        locked = locked_file(dataset, path)
        if copies := self.data_dir or os.environ.get("DGEM_MATRIX_DATA"):
            file = _folder(copies, "--data-dir" if self.data_dir else "DGEM_MATRIX_DATA") / dataset / path
            if file.is_file():
                digest = _digest(file)
                return file, digest, digest == locked.known_digest()
        if dataset == "dgem" and (file := _folder(self.dgem_repo or ".", "--dgem-repo") / path).is_file():
            digest = _digest(file)
            return file, digest, locked.sha256 in (None, digest)  # it is what the dgem binary itself reads
        return *_from_cache(dataset, locked), True

    def file(self, dataset: str, path: str) -> Path:
        """From the local copies, else a dgem checkout, else the cache."""
        if Path(path).anchor or ".." in Path(path).parts:  # rows name images, and images are sent to the targets
            raise InputError(f"{path!r} lies outside the dataset {dataset}")
        try:
            file, digest, pinned = self._find(dataset, path)
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}") from None
        self.used[f"{dataset}/{path}"] = {"sha256": digest, "pinned": pinned}
        self.unpinned_reads += not pinned
        return file

    def rows[Item](self, dataset: str, path: str, read: Callable[[Any], Item]) -> Iterator[Item]:
        """`read` applied to each line of a JSON Lines file, gzipped or not."""
        file = self.file(dataset, path)
        number = 0
        try:
            with (gzip.open if file.suffix == ".gz" else open)(file, "rt", encoding="utf-8-sig") as lines:
                for number, line in enumerate(lines, 1):  # noqa: B007
                    if line.strip():
                        yield read(json.loads(line))
        except (*_BAD_ROW, OSError, EOFError, zlib.error) as error:
            raise InputError(f"{file}:{number}: not a row of {dataset}: {error!r}") from None

    def table[Item](
        self,
        dataset: str,
        path: str,
        columns: Sequence[str],
        read: Callable[[int, Any], Item],
        at: Sequence[int] | None = None,
    ) -> list[Item]:
        """`read(index, row)` for each row of a Parquet file, or for those of `at` that exist, in that order."""
        file = self.file(dataset, path)
        import polars as pl

        try:
            frame = pl.scan_parquet(file, glob=False).select(columns).with_row_index("_index")
            if at is not None:
                frame = frame.head(max(at, default=-1) + 1).filter(pl.col("_index").is_in(list(at)))
            rows = {row.pop("_index"): row for row in frame.collect().iter_rows(named=True)}
        except (pl.exceptions.PolarsError, OSError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"{file}: not a Parquet file of {dataset}: {cause}") from None
        items = []
        for index in rows if at is None else filter(rows.__contains__, at):
            try:
                items.append(read(index, rows[index]))
            except _BAD_ROW as error:
                raise InputError(f"{file}: row {index + 1}: not a row of {dataset}: {error!r}") from None
        return items

    def class_names(self, dataset: str, path: str, column: str) -> list[str]:
        """What a Parquet column's integers stand for, from the metadata that Hugging Face writes."""
        file = self.file(dataset, path)
        import polars as pl

        try:
            return list(json.loads(pl.read_parquet_metadata(file)["huggingface"])["info"]["features"][column]["names"])
        except (*_BAD_ROW, pl.exceptions.PolarsError, OSError):
            raise InputError(f"{file}: no `huggingface` Parquet metadata that names the labels of {column}") from None


def class_name(names: Sequence[str], label: int) -> str:
    if label < 0:  # Hugging Face's mark of a row without a label, which would otherwise pick the last name
        raise ValueError("the row has no label")
    return names[label]

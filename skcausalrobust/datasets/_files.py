"""Finding a publisher's files in a folder or an archive.

Archives are read in memory and never unpacked, so their names cannot reach the disk.
"""

import gzip
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

PathLike = str | os.PathLike[str]

_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz")
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError)
_MAX_NESTING = 3
_MAX_BYTES = 2**30  # The largest published file, in PAMAP2, has about 0.2 GB.


@dataclass(frozen=True)
class DataFile:
    """A file whose name matched. It can be read until the next one is found."""

    name: str
    parts: dict[str, str]
    open: Callable[[], Any]

    def error(self, problem: str) -> ValueError:
        return ValueError(
            f"{self.name} {problem.rstrip('.')}. It is truncated, edited, or not the "
            "publisher's file: get it again."
        )

    def read(self) -> bytes:
        try:
            with self.open() as stream:
                if self.name.lower().endswith(".gz"):
                    stream = gzip.GzipFile(fileobj=stream)
                content = stream.read(_MAX_BYTES)
        except _DAMAGE as error:
            raise self.error(f"cannot be unpacked: {error}") from error
        if len(content) == _MAX_BYTES:
            raise self.error(f"is larger than the limit of {_MAX_BYTES:,} bytes")
        return content


def find_files(path: PathLike, pattern: str, expected: str) -> Iterator[DataFile]:
    """Yield the files under ``path`` whose full name ends with ``pattern``.

    The pattern ignores case, and its named groups tell files apart. A folder's
    archives are opened only if it has no such file, so an archive beside its unpacked
    copy is read once. ``expected`` describes the files, for the error if none is found.
    """
    root = Path(path).expanduser().absolute()
    if not root.exists():
        raise FileNotFoundError(f"{root} does not exist. Pass the path of {expected}.")
    matcher = re.compile(rf"(?:^|/){pattern}(?:\.gz)?$", re.IGNORECASE)
    on_disk = sorted(
        Path(folder, name)
        for folder, _, names in os.walk(root, followlinks=True)
        for name in names
    )
    entries = [(p.as_posix(), partial(p.open, "rb")) for p in on_disk or [root]]
    loose = [entry for entry in entries if _match(matcher, entry[0])]

    seen: dict[tuple[str, ...], str] = {}
    for name, opener in loose or entries:
        for file in _search(name, opener, matcher, depth=0):
            key = tuple(file.parts.values())
            if key in seen:
                raise ValueError(
                    f"{seen[key]} and {file.name} are two versions of the same file. "
                    "Pass the folder or archive that holds only one."
                )
            seen[key] = file.name
            yield file
    if not seen:
        raise ValueError(f"{root} is not, and does not hold, {expected}.")


def _match(matcher: re.Pattern[str], name: str) -> re.Match[str] | None:
    return None if "/__MACOSX/" in name else matcher.search(name)


def _search(
    name: str, opener: Callable[[], Any], matcher: re.Pattern[str], depth: int
) -> Iterator[DataFile]:
    is_archive = name.lower().endswith(_ARCHIVES) and "/._" not in name
    if match := _match(matcher, name):
        parts = {key: value.lower() for key, value in match.groupdict("").items()}
        yield DataFile(name, parts, opener)
    elif is_archive and depth < _MAX_NESTING:
        try:
            with opener() as stream:
                for member, open_member in _members(name, stream):
                    inner = f"{name}/{member}".replace("\\", "/")
                    yield from _search(inner, open_member, matcher, depth + 1)
        except _DAMAGE as error:
            file = DataFile(name, {}, opener)
            raise file.error(f"cannot be unpacked: {error}") from error


def _members(name: str, stream: IO[bytes]) -> Iterator[tuple[str, Callable[[], Any]]]:
    """Yield regular files in stored order, since going back means unpacking again."""
    if name.lower().endswith(".zip"):
        with zipfile.ZipFile(stream) as archive:
            for info in archive.infolist():
                if not info.is_dir():
                    yield info.filename, partial(archive.open, info)
    else:
        with tarfile.open(fileobj=stream) as tar:
            for member in tar:
                if member.isfile():
                    yield member.name, partial(tar.extractfile, member)
            # tarfile takes a cut between members for the end, which is a zero block.
            tar.fileobj.seek(tar.offset)
            if tar.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                raise EOFError("it ends early")

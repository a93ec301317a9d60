"""File contents, each stored once under its hash."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Set
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO


class Blobs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, digest: str) -> Path:
        return self.folder / digest

    def add(self, source: IO[bytes]) -> str:
        digest = digest_of(source)
        if not self.path(digest).exists():
            source.seek(0)
            with _staged(self.folder) as copy:
                shutil.copyfileobj(source, copy)
                copy.seek(0)
                digest = digest_of(copy)  # The source may have changed since it was hashed.
                _publish(copy, self.path(digest))
        return digest

    def keep_only(self, digests: Set[str]) -> None:
        for name in set(os.listdir(self.folder)) - digests:  # noqa: PTH208
            self.path(name).unlink()


def digest_of(source: IO[bytes]) -> str:
    digest = hashlib.sha256()
    while chunk := source.read(1 << 16):
        digest.update(chunk)
    return digest.hexdigest()


def write_whole(path: Path, source: IO[bytes], mode: int = 0o600) -> None:
    """Replace `path` in one step. A link there is replaced, never followed."""
    with _staged(path.parent) as copy:
        shutil.copyfileobj(source, copy)
        Path(copy.name).chmod(mode)
        _publish(copy, path)


@contextmanager
def _staged(folder: Path) -> Iterator[IO[bytes]]:
    with tempfile.NamedTemporaryFile(dir=folder, prefix=".stilts-", delete=False) as file:
        try:
            yield file
        except BaseException:
            with suppress(OSError):
                Path(file.name).unlink()
            raise


def _publish(staged: IO[bytes], path: Path) -> None:
    staged.close()
    Path(staged.name).replace(path)

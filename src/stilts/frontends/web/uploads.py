"""Uploaded files, kept until the server stops. A session copies those that it is given."""

import re
import secrets
import shutil
from collections.abc import AsyncIterator
from pathlib import Path

from stilts.app.chats.errors import NotFoundError
from stilts.core.errors import UsageError

_NOT_IN_A_NAME = re.compile(r'[\x00-\x1f\x7f<>:"|?*]')
_NAME_BYTES = 200


class Uploads:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._paths: dict[str, Path] = {}

    async def add(self, name: str, content: AsyncIterator[bytes]) -> str:
        """Gives its id. Only the last part of `name` counts."""
        plain = _NOT_IN_A_NAME.sub("_", re.split(r"[/\\]", name)[-1]).strip()
        if not plain.strip(".") or len(plain.encode()) > _NAME_BYTES:
            raise UsageError(
                f"Give the file a name of 1 to {_NAME_BYTES} bytes, such as notes.txt."
            )
        upload = secrets.token_hex(8)
        path = self._paths[upload] = self._folder / upload / plain
        path.parent.mkdir()
        try:
            with path.open("wb") as file:
                async for chunk in content:
                    file.write(chunk)
        except BaseException:
            self.discard(upload)
            raise
        return upload

    def path(self, upload: str) -> Path:
        if upload not in self._paths:
            raise NotFoundError(f"There is no upload {upload[:40]!r}. Attach the file again.")
        return self._paths[upload]

    def discard(self, upload: str) -> None:
        shutil.rmtree(self._paths.pop(upload).parent, ignore_errors=True)

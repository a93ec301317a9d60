"""Whisper models: used from a folder, or downloaded and converted once."""

import hashlib
import shutil
from collections.abc import Collection
from contextlib import aclosing
from pathlib import Path

from stilts.core.errors import ModelError, ToolError
from stilts.core.events import Emit, Notice, Progress
from stilts.knowledge.media.jobs import run_job
from stilts.runtime.library import REPO
from stilts.runtime.locks import holding

_READY = ("model.bin", "config.json", "tokenizer.json")
_OPTIONAL = ("vocabulary.json", "vocabulary.txt", "preprocessor_config.json")
_CHECKPOINT = (
    "model.safetensors",
    "config.json",
    "generation_config.json",
    "preprocessor_config.json",
    "tokenizer.json",
)


class Whisper:
    def __init__(self, name: str, home: Path, hub_url: str) -> None:
        """`name` is a folder's full path, or else a repository: a workspace cannot supply one."""
        self.name = name.strip().removeprefix("hf:")
        self._own = Path(self.name).expanduser()
        self._hub_url = hub_url
        if not (self._own.is_absolute() or REPO.fullmatch(self.name)):
            raise ToolError(
                f"media.model is {name!r}. Give a repository, such as openai/whisper-small, "
                "or the full path of a folder."
            )
        self.identity = _stamp(self._own) if self._own.is_absolute() else self.name.lower()
        self._installed = home.absolute() / "whisper" / self.identity.replace("/", "+")

    async def folder(self, emit: Emit) -> Path:
        """Where faster-whisper can load it."""
        waiting = Notice(content=f"Waiting for another command that is preparing {self.name}.")
        try:
            if self._own.is_absolute():
                if not self._own.is_dir():
                    raise ToolError(f"media.model names {self._own}, which is not a folder.")
                if "model.bin" in self._needed([path.name for path in self._own.iterdir()]):
                    return self._own
            async with holding(Path(f"{self._installed}.lock"), lambda: emit(waiting)):
                if not self._installed.exists():
                    await self._install(emit)
        except ModelError as error:
            raise ToolError(f"{error} media.model can also name a folder.") from error
        except OSError as error:
            raise ToolError(f"Cannot prepare {self.name}: {error}.") from error
        return self._installed

    async def _install(self, emit: Emit) -> None:
        work = Path(f"{self._installed}.partial")
        source = self._own if self._own.is_absolute() else await self._download(work, emit)
        if not (source / "model.bin").exists():
            emit(Progress(content=f"Converting {self.name}"))
            converted = work / ".converted"
            converted.mkdir(parents=True, exist_ok=True)
            try:
                async with aclosing(run_job("convert", source=source, target=converted)) as job:
                    await anext(job, None)
            except ToolError as error:
                why = str(error).removesuffix(".")
                raise ToolError(f"Cannot convert {self.name} as a Whisper model: {why}.") from None
            source = converted
        source.rename(self._installed)
        shutil.rmtree(work)

    async def _download(self, work: Path, emit: Emit) -> Path:
        from stilts.runtime.hub import open_repository
        from stilts.runtime.pulling import Pull

        async with open_repository(self._hub_url, self.name) as repository:
            names, folder = self._needed(repository.files), work / repository.revision
            folder.mkdir(parents=True, exist_ok=True)
            await Pull(repository, folder, emit).download(names, self.name)
        return folder

    def _needed(self, offered: Collection[str]) -> list[str]:
        # Without a tokenizer, faster-whisper would download one unannounced.
        needed = _READY if "model.bin" in offered else _CHECKPOINT
        if missing := [name for name in needed if name not in offered]:
            raise ToolError(
                f"{self.name} is not a whole Whisper model: it has no {missing[0]}. "
                "Check media.model."
            )
        return sorted({*needed, *(name for name in _OPTIONAL if name in offered)})


def _stamp(folder: Path) -> str:
    """Changes when the folder's weights do."""
    weights = sorted((str(path), path.lstat().st_mtime_ns) for path in folder.glob("model.*"))
    return hashlib.sha256(repr(weights).encode()).hexdigest()[:16]

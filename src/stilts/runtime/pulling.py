"""Turns a repository into finished GGUF files: downloaded as they are, or converted."""

import asyncio
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from stilts.core.errors import ModelError
from stilts.core.events import Emit, Notice, Progress
from stilts.runtime.errors import UnconvertibleError
from stilts.runtime.header import read_contents
from stilts.runtime.hub import RemoteFile, Repository
from stilts.runtime.machine import size_text
from stilts.runtime.projectors import PULLED_PROJECTOR
from stilts.runtime.quants import best_projector, by_quant, choose_quant

_REPORT_SECONDS = 0.2
_TOKENIZER_EXTRAS = ("tokenizer_config.json", "chat_template.jinja", "chat_template.json")
_SHARD_INDEX = "model.safetensors.index.json"


@dataclass
class _Meter:
    """Sends progress a few times a second, and at the end."""

    emit: Emit
    content: str
    total: int
    before: int = 0
    """What earlier files have contributed."""
    due: float = 0

    def report(self, done: int) -> None:
        done += self.before
        if time.monotonic() >= self.due or done == self.total:
            self.due = time.monotonic() + _REPORT_SECONDS
            self.emit(Progress(content=self.content, done=done, total=self.total, unit="bytes"))


@dataclass(frozen=True)
class Pull:
    repo: Repository
    folder: Path
    """Holds the work in progress, and outlives an interrupted pull."""
    emit: Emit

    async def run(self, wanted_quant: str) -> tuple[str, list[Path]]:
        """The quantisation that was fetched, and its files."""
        if quants := by_quant(self.repo.files):
            quant = choose_quant(self.repo.name, wanted_quant, quants)
            return quant, await self._fetch_gguf(quants[quant], f"{self.repo.name}:{quant}")
        return await self._convert(wanted_quant)

    async def _fetch_gguf(self, parts: list[str], label: str) -> list[Path]:
        projector = best_projector(self.repo.files)
        paths = await self.download([*parts, projector] if projector else parts, label)
        try:
            read_contents(paths[0])
        except ModelError as error:
            for path in paths:
                path.unlink()
            raise ModelError(f"{label} is not a valid GGUF file.") from error
        if projector:
            paths[-1] = paths[-1].replace(self.folder / PULLED_PROJECTOR)
        return paths

    async def _convert(self, wanted_quant: str) -> tuple[str, list[Path]]:
        from stilts.runtime.convert.checkpoint import shard_names
        from stilts.runtime.convert.plan import QUANTS, read_plan
        from stilts.runtime.convert.projector import write_projector
        from stilts.runtime.convert.vocabulary import read_vocabulary
        from stilts.runtime.convert.writing import write_gguf

        name = self.repo.name
        try:
            # The small files come first, so that a refusal costs no weights.
            plan = read_plan(await self._fetch_small("config.json"))
            quant = choose_quant(name, wanted_quant or plan.default_quant, QUANTS)
            await self._fetch_small("tokenizer.json")
            if plan.sees:
                await self._fetch_small("preprocessor_config.json")
            for extra in sorted(set(_TOKENIZER_EXTRAS) & set(self.repo.files)):
                await self._fetch_small(extra)
            vocabulary = await asyncio.to_thread(read_vocabulary, self.folder, plan.vocab_size)
            shards = ["model.safetensors"]
            if _SHARD_INDEX in self.repo.files:
                shards = shard_names(await self._fetch_small(_SHARD_INDEX))
            self._require(*shards)
            output = self.folder / f"{name.partition('/')[2]}-{quant}.gguf"
            output.unlink(missing_ok=True)
            paths = await self.download(shards, name, room_after=plan.size(quant))
            meter = _Meter(self.emit, f"Converting {name} to {quant}", plan.size(quant))
            for written in write_gguf(output, plan, vocabulary, paths, quant):
                meter.report(written)
                await asyncio.sleep(0)
            outputs = [output]
            if plan.sees:
                outputs.append(self.folder / PULLED_PROJECTOR)
                await asyncio.to_thread(write_projector, outputs[-1], paths)
        except UnconvertibleError as error:
            shutil.rmtree(self.folder)
            raise ModelError(
                f"Cannot convert {name}: {error}. Pull a GGUF build of this model instead."
            ) from error
        for path in set(self.folder.iterdir()) - set(outputs):
            path.unlink()
        return quant, outputs

    def _require(self, *names: str) -> None:
        if missing := [name for name in names if name not in self.repo.files]:
            raise UnconvertibleError(f"it has no GGUF files and no {missing[0]}")

    async def _fetch_small(self, name: str) -> Path:
        self._require(name)
        file = await self.repo.describe(name)
        await self.repo.download(file, self.folder, lambda _: None)
        return file.path_in(self.folder)

    async def download(self, names: list[str], label: str, room_after: int = 0) -> list[Path]:
        """Announced, with progress, and only if the disk will have `room_after` bytes to spare."""
        files = [await self.repo.describe(name) for name in names]
        total = sum(file.size for file in files)
        self._check_room(files, label, room_after)
        verb = "Resuming" if any(file.bytes_in(self.folder) for file in files) else "Downloading"
        host = self.repo.client.base_url.host
        self.emit(Notice(content=f"{verb} {label} ({size_text(total)}) from {host}."))
        meter = _Meter(self.emit, f"Downloading {label}", total)
        for file in files:
            await self.repo.download(file, self.folder, meter.report)
            meter.before += file.size
        return [file.path_in(self.folder) for file in files]

    def _check_room(self, files: list[RemoteFile], label: str, room_after: int) -> None:
        needed = room_after + sum(file.size - file.bytes_in(self.folder) for file in files)
        free = shutil.disk_usage(self.folder).free
        if needed > free:
            raise ModelError(
                f"Not enough disk space for {label}: it needs {size_text(needed)} and "
                f"{size_text(free)} is free. Make room, or set STILTS_HOME to a larger disk."
            )

"""Listing, describing, pulling, deleting and unloading the models of an Ollama server."""

import asyncio
import re
from collections.abc import Collection, Iterator
from contextlib import aclosing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from stilts.core.errors import ModelError, ServerLostError
from stilts.core.events import Emit, Notice, Progress
from stilts.models.connection import Connection, RefusedError, at
from stilts.models.ollama.entries import CLOUD_URL, Listed, PullStep, Running, Shown, models_in
from stilts.runtime.locks import POLL_SECONDS
from stilts.runtime.ollama.server import OllamaServer
from stilts.runtime.ollama.settings import OllamaSettings

_UNLOAD_SECONDS = 5
_Entry = TypeVar("_Entry", Listed, Shown)


class OllamaClient:
    def __init__(
        self,
        url: str,
        home: Path,
        settings: OllamaSettings,
        *,
        may_start: bool = False,
        emit: Emit = lambda event: None,
    ) -> None:
        """Nothing is dialled before the first request. An empty `url` is the usual server.

        Unless `may_start`, a request to a server that is not running raises `UnreachableError`.
        """
        self._server = OllamaServer(url, home, settings, may_start=may_start, emit=emit)
        self.connection = Connection(self._server.lease)

    @property
    def url(self) -> str:
        return self._server.address.url

    @property
    def is_on_this_machine(self) -> bool:
        return self._server.address.is_loopback

    async def version(self) -> tuple[int, ...]:
        """Empty if the server does not say."""
        try:
            answer = await self.connection.fetch(at("/api/version"))
        except RefusedError:
            return ()
        return tuple(map(int, re.findall(r"[0-9]{1,9}", str(answer.get("version", "")))[:3]))

    async def tags(self) -> list[Listed]:
        listing = await self.connection.fetch(at("/api/tags"))
        entries = map(Listed.of, models_in(listing))
        return [self._placed(entry) for entry in entries if entry.name]

    async def show(self, name: str) -> Shown:
        """For a name that `is_cloud_name`, Ollama asks ollama.com."""
        with self._finding(name):
            answer = await self.connection.fetch(at("/api/show"), {"model": name})
        return self._placed(Shown.of(name, answer))

    async def running(self) -> list[Running]:
        listing = await self.connection.fetch(at("/api/ps"))
        return [entry for entry in map(Running.of, models_in(listing)) if entry.name]

    async def pull(self, name: str, emit: Emit) -> None:
        """Cancelling stops the download, and the next pull resumes it."""
        emit(Notice(content=f"Downloading {name} through Ollama."))
        layers: dict[str, PullStep] = {}
        try:
            async with aclosing(self.connection.objects(at("/api/pull"), {"model": name})) as lines:
                async for line in lines:
                    step = PullStep.of(line)
                    if step.status == "success":
                        return
                    if step.total:
                        layers[step.digest] = step
                        emit(_downloading(name, layers.values()))
                    elif step.status:
                        emit(Progress(content=step.status.capitalize()))
        except ModelError as error:
            if "manifest: file does not exist" not in str(error):
                raise
            raise ModelError(f"There is no model {name}. See ollama.com/library.") from None
        raise ServerLostError(f"Ollama stopped before {name} was whole. Pull it again to resume.")

    async def delete(self, name: str) -> None:
        await self.connection.delete(at("/api/delete"), {"model": name})

    async def unload(self, name: str) -> None:
        """Returns once the memory is free, unless another client keeps the model busy."""
        body = {"model": name, "keep_alive": 0, "stream": False}
        with self._finding(name):
            await self.connection.fetch(at("/api/generate"), body)
        names = {name.lower(), f"{name.lower()}:latest"}
        with suppress(TimeoutError):
            async with asyncio.timeout(_UNLOAD_SECONDS):
                while any(model.name.lower() in names for model in await self.running()):
                    await asyncio.sleep(POLL_SECONDS)

    def _placed(self, entry: _Entry) -> _Entry:
        """Every model of ollama.com itself is a cloud model, though it does not say so."""
        return replace(entry, remote_host=CLOUD_URL) if self._server.address.is_cloud else entry

    @contextmanager
    def _finding(self, name: str) -> Iterator[None]:
        try:
            yield
        except RefusedError as error:
            if "cloud is disabled" in error.reason:
                raise ModelError(
                    f"Ollama relays ollama:{name} to another host, and has that turned off. "
                    "Choose a local model."
                ) from None
            if error.status != 404 or not error.reason.startswith("model"):
                raise
            raise ModelError(
                f"Ollama at {self.url} has no model {name}. "
                f"Get it with `stilts models pull ollama:{name}`."
            ) from None


def _downloading(name: str, layers: Collection[PullStep]) -> Progress:
    done, total = sum(step.completed for step in layers), sum(step.total for step in layers)
    return Progress(content=f"Downloading {name}", done=done, total=total, unit="bytes")

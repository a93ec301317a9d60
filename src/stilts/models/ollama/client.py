"""Listing, describing, pulling and unloading the models of an Ollama server."""

from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from stilts.core.errors import ModelError, ServerLostError
from stilts.core.events import Emit, Notice, Progress
from stilts.models.connection import Connection, RefusedError, at
from stilts.models.ollama.entries import CLOUD_URL, Listed, PullStep, Running, Shown, models_in
from stilts.runtime.ollama.server import OllamaServer
from stilts.runtime.ollama.settings import OllamaSettings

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
        async with aclosing(self.connection.objects(at("/api/pull"), {"model": name})) as lines:
            async for line in lines:
                step = PullStep.of(line)
                if step.status == "success":
                    return
                if step.total:
                    layers[step.digest] = step
                    done = sum(layer.completed for layer in layers.values())
                    total = sum(layer.total for layer in layers.values())
                    content = f"Downloading {name}"
                    emit(Progress(content=content, done=done, total=total, unit="bytes"))
                elif step.status:
                    emit(Progress(content=step.status.capitalize()))
        raise ServerLostError(f"Ollama stopped before {name} was whole. Pull it again to resume.")

    async def unload(self, name: str) -> None:
        body = {"model": name, "keep_alive": 0, "stream": False}
        with self._finding(name):
            await self.connection.fetch(at("/api/generate"), body)

    def _placed(self, entry: _Entry) -> _Entry:
        """Every model of ollama.com itself is a cloud model, though it does not say so."""
        return replace(entry, remote_host=CLOUD_URL) if self._server.address.is_cloud else entry

    @contextmanager
    def _finding(self, name: str) -> Iterator[None]:
        try:
            yield
        except RefusedError as error:
            if error.status != 404 or not error.reason.startswith("model"):
                raise
            raise ModelError(
                f"Ollama at {self.url} has no model {name}. "
                f"Get it with `stilts models pull ollama:{name}`."
            ) from None

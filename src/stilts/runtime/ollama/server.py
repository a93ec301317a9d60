"""Which Ollama server answers a request. One is started if that is allowed and needed."""

import asyncio
import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import httpcore

from stilts.core.errors import ModelError, UsageError
from stilts.core.events import Emit, Notice
from stilts.core.model import Endpoint
from stilts.runtime.locks import POLL_SECONDS, holding
from stilts.runtime.ollama.address import SHARED_PORT, Address, parse_address
from stilts.runtime.ollama.settings import OllamaSettings

_PROBE_SECONDS = 5
_START_SECONDS = 60


class OllamaServer:
    def __init__(
        self,
        url: str,
        home: Path,
        settings: OllamaSettings,
        *,
        may_start: bool = False,
        emit: Emit = lambda event: None,
    ) -> None:
        """A server that `url` names is someone else's, and is never started."""
        self._candidates = _candidates(url, settings)
        self._named = bool(url.strip())
        self._may_start = may_start and not self._named
        self._folder = _folder(home)
        self._program = settings.program
        self._emit = emit

    @property
    def address(self) -> Address:
        """Of the server in use, or before any request, of the one that is tried first."""
        return self._candidates[0]

    @asynccontextmanager
    async def lease(self) -> AsyncIterator[Endpoint]:
        if len(self._candidates) > 1:
            self._candidates = [await self._choose(*self._candidates)]
        await self._ensure_up(self.address)
        yield Endpoint(self.address.url, self._api_key())

    async def _choose(self, dedicated: Address, shared: Address) -> Address:
        try:
            await self._ensure_up(dedicated)
            # A new server listens before it has looked for GPUs, and answers only after.
            if await _is_ollama(dedicated, _START_SECONDS if self._may_start else _PROBE_SECONDS):
                return dedicated
            problem = f"What listens at {dedicated.url} is not Ollama. Set another ollama.port."
        except ModelError as error:
            problem = str(error)
        if self._may_start:
            self._emit(Notice(content=f"{problem} Trying the shared server, {shared.url}."))
        return shared

    async def _ensure_up(self, address: Address) -> None:
        if not (self._may_start and address.can_be_served) or await _listens(address):
            return
        try:
            await self._start(address)
        except OSError as error:
            raise ModelError(f"Cannot start Ollama: {error}.") from None

    async def _start(self, address: Address) -> None:
        from stilts.runtime.ollama.process import ServerProcess, find_program

        if not (program := find_program(self._program)):
            raise ModelError(
                f"Ollama is not running at {address.url}, and {self._program} was not found. "
                "Install it from ollama.com, or set ollama.program."
            )
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        process = ServerProcess(self._folder, address.port)
        async with holding(process.lock):
            if await _listens(address):
                return
            # One that an interrupted command started may still be coming up.
            if not process.find():
                self._emit(Notice(content=f"Starting Ollama at {address.url}."))
                process.start(program, address)
            deadline = time.monotonic() + _START_SECONDS
            while not await _listens(address):
                await asyncio.sleep(POLL_SECONDS)
                if not process.find() or time.monotonic() > deadline:
                    await asyncio.to_thread(process.stop)
                    raise ModelError(
                        f"Ollama did not start at {address.url}: {process.last_words()}. "
                        f"The log is {process.log}."
                    )

    def _api_key(self) -> str:
        """A key goes only to the server that it was meant for."""
        key = os.environ.get("STILTS_API_KEY", "") if self._named else ""
        if not key and self.address.is_cloud and self.address.scheme == "https":
            key = os.environ.get("OLLAMA_API_KEY", "")
        if not (key.isascii() and key.strip().isprintable()):
            raise UsageError("The API key holds a character that cannot be sent. Copy it again.")
        return key.strip()


async def stop_started(home: Path) -> bool:
    """Ends the servers that Stilts started from this home, and says whether there were any."""
    from stilts.runtime.ollama.process import ServerProcess

    ports = [int(pid.stem) for pid in _folder(home).glob("*.pid") if pid.stem.isdecimal()]
    stopped = False
    for process in (ServerProcess(_folder(home), port) for port in ports):
        async with holding(process.lock):
            stopped |= await asyncio.to_thread(process.stop)
    return stopped


def _folder(home: Path) -> Path:
    return home.absolute() / "ollama"


def _candidates(url: str, settings: OllamaSettings) -> list[Address]:
    if url.strip():
        return [parse_address(url, "The server's URL")]
    if host := os.environ.get("OLLAMA_HOST", "").strip():
        return [parse_address(host, "OLLAMA_HOST")]
    shared = Address(SHARED_PORT)
    return [Address(settings.port), shared] if settings.dedicated else [shared]


async def _listens(address: Address) -> bool:
    try:
        async with asyncio.timeout(_PROBE_SECONDS):
            _, writer = await asyncio.open_connection(address.host, address.port)
    except OSError:
        return False
    writer.close()
    return True


async def _is_ollama(address: Address, seconds: float) -> bool:
    try:
        async with asyncio.timeout(seconds), httpcore.AsyncConnectionPool() as pool:
            response = await pool.request("GET", f"{address.url}/api/version")
    except (httpcore.NetworkError, httpcore.ProtocolError, TimeoutError):
        return False
    return response.status == 200 and b'"version"' in response.content

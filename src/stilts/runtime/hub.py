"""Lists and downloads the files of a Hugging Face repository.

huggingface_hub's own download does not resume in a new process, so this one uses HTTP ranges.
"""

import asyncio
import hashlib
import os
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import httpx
from pydantic import BaseModel, Field, ValidationError

from stilts.core.errors import ModelError
from stilts.core.hosts import is_this_machine
from stilts.runtime.errors import HubRefusedError, HubUnreachableError

_LISTING_TIMEOUT = httpx.Timeout(15, connect=5)
# A mirror may fetch a whole file for itself before it answers.
_FILE_TIMEOUT = httpx.Timeout(300, connect=10)


class _Sibling(BaseModel):
    rfilename: str


class _Listing(BaseModel):
    sha: str = Field(default="main", pattern=r"^\w+$")
    siblings: list[_Sibling]


@dataclass(frozen=True)
class RemoteFile:
    name: str
    size: int
    """0 when the hub does not say."""
    sha256: str

    def path_in(self, folder: Path) -> Path:
        # Only the last part of the name is used, so that a listing cannot point out of the folder.
        return folder / Path(self.name).name

    def part_in(self, folder: Path) -> Path:
        return folder / f"{Path(self.name).name}.part"

    def bytes_in(self, folder: Path) -> int:
        paths = (self.path_in(folder), self.part_in(folder))
        return next((path.stat().st_size for path in paths if path.exists()), 0)


@dataclass(frozen=True)
class Repository:
    """One revision, so that all of a model's files and every resumed byte belong together."""

    client: httpx.AsyncClient
    name: str
    revision: str
    files: list[str]

    async def describe(self, file: str) -> RemoteFile:
        response = await self.client.head(self._url(file))
        _check(response, self.name)
        # The hub describes a large file in its redirect. The store's own ETag is another hash.
        hops = [*response.history, response]
        linked = next((hop.headers for hop in hops if "x-linked-etag" in hop.headers), None)
        own_etag = "" if response.history else response.headers.get("etag", "")
        digest = re.fullmatch(
            r'"?([0-9a-f]{64})"?', linked["x-linked-etag"] if linked else own_etag
        )
        size = int(response.headers.get("content-length", 0))
        return RemoteFile(file, size, digest[1] if digest else "")

    async def download(self, file: RemoteFile, folder: Path, report: Callable[[int], None]) -> None:
        """Completes the file in `folder`, calling `report` with the number of bytes it holds."""
        if file.path_in(folder).exists():
            return
        part = file.part_in(folder)
        part.touch()
        while (start := part.stat().st_size) < file.size or not file.size:
            try:
                await self._fetch(file, part, start if file.size else 0, report)
                break
            except httpx.TransportError:
                if part.stat().st_size <= start:
                    raise
        if not await _is_intact(file, part):
            part.unlink()
            raise ModelError(f"{file.name} arrived damaged and was discarded. Pull it again.")
        part.replace(file.path_in(folder))

    async def _fetch(
        self, file: RemoteFile, part: Path, start: int, report: Callable[[int], None]
    ) -> None:
        headers = {"Range": f"bytes={start}-"} if start else {}
        async with self.client.stream("GET", self._url(file.name), headers=headers) as response:
            _check(response, self.name)
            resumed = response.status_code == httpx.codes.PARTIAL_CONTENT
            with part.open("ab" if resumed else "wb") as out:
                async for chunk in response.aiter_bytes():
                    out.write(chunk)
                    out.flush()  # What is reported survives a kill.
                    report(out.tell())

    def _url(self, file: str) -> str:
        return f"{self.name}/resolve/{self.revision}/{quote(file)}"


@asynccontextmanager
async def open_repository(hub_url: str, name: str) -> AsyncIterator[Repository]:
    """A network failure anywhere within the block is raised as `HubUnreachableError`."""
    if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "on", "yes", "true"):
        raise HubUnreachableError(f"Cannot download {name} while HF_HUB_OFFLINE is set.")
    try:
        async with _client(hub_url) as client:
            response = await client.get(f"api/models/{name}", timeout=_LISTING_TIMEOUT)
            _check(response, name)
            try:
                listing = _Listing.model_validate_json(response.content)
            except ValidationError as error:
                raise HubUnreachableError(
                    f"{hub_url} did not answer as a model hub. Check the network and the address."
                ) from error
            yield Repository(client, name, listing.sha, [s.rfilename for s in listing.siblings])
    except httpx.RequestError as error:
        raise HubUnreachableError(
            f"Cannot reach {hub_url} to download {name} ({str(error) or type(error).__name__}). "
            "Check the network and try again: downloads resume."
        ) from error


def _client(hub_url: str) -> httpx.AsyncClient:
    from huggingface_hub import get_token

    headers = {"Accept-Encoding": "identity"}
    if token := get_token():
        # httpx drops this header when a redirect leaves the hub's origin.
        headers["Authorization"] = f"Bearer {token}"
    try:
        return httpx.AsyncClient(
            base_url=hub_url,
            headers=headers,
            timeout=_FILE_TIMEOUT,
            follow_redirects=True,
            trust_env=not is_this_machine(httpx.URL(hub_url).host),
        )
    except (httpx.InvalidURL, ImportError, ValueError) as error:
        raise HubUnreachableError(
            f"Cannot use {hub_url}: check that address and the proxy variables ({error})."
        ) from error


def _check(response: httpx.Response, repo: str) -> None:
    status = response.status_code
    if response.is_server_error or status == httpx.codes.TOO_MANY_REQUESTS:
        raise HubUnreachableError(
            f"The hub failed to send {repo} (HTTP {status}). Try again later."
        )
    if not response.is_success:
        raise HubRefusedError(
            f"The hub refused {repo} (HTTP {status}). Check the name; "
            "a gated or private model needs HF_TOKEN."
        )


async def _is_intact(file: RemoteFile, part: Path) -> bool:
    if file.size and part.stat().st_size != file.size:
        return False
    if not file.sha256:
        return True
    digest = hashlib.sha256()
    with part.open("rb") as data:
        while block := data.read(2**22):
            digest.update(block)
            await asyncio.sleep(0)
    return digest.hexdigest() == file.sha256

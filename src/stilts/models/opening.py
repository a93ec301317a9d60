"""Turns a reference into a model that is ready for requests."""

import os
from contextlib import nullcontext
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from stilts.core.errors import ModelError, UsageError
from stilts.core.events import Emit
from stilts.core.model import Endpoint, Model
from stilts.models.llama import LlamaModel
from stilts.models.openai import OpenAIModel
from stilts.models.reference import (
    BareName,
    FileReference,
    HubReference,
    ServerReference,
    parse_reference,
)
from stilts.models.settings import Sampling
from stilts.runtime.defaults import pull_first_model
from stilts.runtime.library import Library
from stilts.runtime.settings import RuntimeSettings

_LLAMA_URL = "http://127.0.0.1:8080"
_OPENAI_HOST = "api.openai.com"


async def open_model(
    reference: str,
    *,
    url: str,
    home: Path,
    context_window: int,
    runtime: RuntimeSettings,
    sampling: Sampling,
    emit: Emit,
) -> Model:
    """`url` matters only to `llama:` and `openai:`. An `hf:` model is pulled if it is not here."""
    library = Library(home, runtime)
    match parse_reference(reference):
        case ServerReference(kind, served_name) as server:
            endpoint = server_endpoint(server, url)
            adapter = LlamaModel if kind == "llama" else OpenAIModel
            return await adapter.connect(
                f"{kind}:{served_name}",
                served_name,
                lambda: nullcontext(endpoint),
                sampling,
                context_window,
            )
        case FileReference(path):
            if not path.is_file():
                raise ModelError(f"There is no model file at {path}.")
            name = str(path)
        case HubReference(repo, quant):
            model = await library.pull(repo, quant, emit)
            name, path = model.name, model.path
        case BareName(bare, quant):
            model = library.find(bare, quant)
            name, path = model.name, model.path

    from stilts.runtime.embedded import EmbeddedServer

    lease = EmbeddedServer(home, runtime).lease(name, path, context_window, emit)
    return await LlamaModel.connect(name, path.name, lease, sampling, context_window)


async def open_first_model(
    *, home: Path, context_window: int, runtime: RuntimeSettings, sampling: Sampling, emit: Emit
) -> tuple[Model, bool]:
    """A model for a user who has chosen none, and whether it may be remembered as their choice."""
    installed, lasting = await pull_first_model(Library(home, runtime), emit)
    model = await open_model(
        installed.name,
        url="",
        home=home,
        context_window=context_window,
        runtime=runtime,
        sampling=sampling,
        emit=emit,
    )
    return model, lasting


def server_endpoint(server: ServerReference, url: str) -> Endpoint:
    """The root of a llama-server, or the API base of an OpenAI-compatible one, with its key."""
    if server.kind == "openai" and not url:
        raise UsageError("An openai: model needs --url, such as --url http://127.0.0.1:1234/v1.")
    address = _parse_url(url or _LLAMA_URL)
    path = address.path.rstrip("/").removesuffix("/chat/completions")
    path = path.removesuffix("/v1") if server.kind == "llama" else path or "/v1"
    key = os.environ.get("STILTS_API_KEY", "").strip()
    if not key and (address.scheme, address.hostname) == ("https", _OPENAI_HOST):
        key = os.environ.get("OPENAI_API_KEY", "").strip()
    if not (key.isascii() and key.isprintable()):
        raise UsageError("The API key holds a character that cannot be sent. Copy it again.")
    return Endpoint(f"{address.scheme}://{address.netloc}{path}", key)


def _parse_url(text: str) -> SplitResult:
    text = text.strip()
    try:
        address = urlsplit(text if "://" in text else f"//{text}")
        if not address.scheme:
            address = address._replace(scheme=_likely_scheme(address))
        if address.scheme not in ("http", "https") or not address.hostname or address.port == 0:
            raise ValueError("not an HTTP address")
        if " " in text or not text.isprintable() or address.query:
            raise ValueError("more than an address")
    except ValueError as error:
        raise UsageError(f"{text!r} is not a server's address, such as {_LLAMA_URL}.") from error
    return address


def _likely_scheme(address: SplitResult) -> str:
    """A domain name on its own is a hosted service, whose key must not travel in the clear."""
    name, _, ending = (address.hostname or "").rpartition(".")
    hosted = name and ending.isalpha() and ending not in ("local", "lan", "internal", "localhost")
    return "https" if address.port == 443 or (hosted and not address.port) else "http"

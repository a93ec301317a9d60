"""Turns a reference into a model that is ready for requests."""

import hashlib
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from stilts.core.events import Emit, Progress
from stilts.core.model import Endpoint, Model
from stilts.models.addresses import server_endpoint
from stilts.models.cache.server import Queue
from stilts.models.llama import LlamaModel
from stilts.models.openai import OpenAIModel
from stilts.models.reference import (
    BareName,
    FileReference,
    HubReference,
    OllamaReference,
    ServerReference,
    parse_reference,
)
from stilts.models.settings import Sampling
from stilts.runtime.library import Library
from stilts.runtime.locks import holding
from stilts.runtime.ollama.settings import OllamaSettings
from stilts.runtime.projectors import projector_of
from stilts.runtime.settings import RuntimeSettings


async def open_model(
    reference: str,
    *,
    url: str,
    home: Path,
    context_window: int,
    runtime: RuntimeSettings,
    sampling: Sampling,
    emit: Emit,
    ollama: OllamaSettings | None = None,
    cloud: bool = False,
) -> Model:
    """`url` matters only to a server's models. An `hf:` model is pulled if it is not here.

    `cloud`: the user has agreed to send this conversation to this model at ollama.com.
    """
    library = Library(home, runtime)
    match parse_reference(reference):
        case OllamaReference(name):
            from stilts.models.ollama.client import OllamaClient
            from stilts.models.ollama.opening import open_ollama
            from stilts.models.ollama.requests import Loading

            ollama = ollama or OllamaSettings()
            client = OllamaClient(url, home, ollama, may_start=True, emit=emit)
            loading = Loading(context_window, ollama.keep_alive_seconds, runtime.threads)
            return await open_ollama(client, name, loading, sampling, cloud=cloud)
        case ServerReference(kind, served_name) as server:
            endpoint = server_endpoint(server, url)
            name = f"{kind}:{served_name}"

            def lease() -> nullcontext[Endpoint]:
                return nullcontext(endpoint)

            if kind != "llama":
                return await OpenAIModel.connect(name, served_name, lease, sampling, context_window)
            queue = _queue(home, endpoint.url, emit)
            return await LlamaModel.connect(
                name, served_name, lease, sampling, context_window, queue
            )
        case FileReference() as file:
            name, path = str(file.path), file.existing()
        case HubReference(repo, quant):
            model = await library.pull(repo, quant, emit)
            name, path = model.name, model.path
        case BareName(bare, quant):
            model = library.find(bare, quant)
            name, path = model.name, model.path

    if runtime.backend == "llama-cli":
        from stilts.models.llama_cli import LlamaCliModel

        return LlamaCliModel.open(name, path, context_window, runtime, sampling)

    from stilts.runtime.embedded import EmbeddedServer

    serve = partial(EmbeddedServer(home, runtime).lease, name, path, context_window, emit)
    seeing = serve(projector) if (projector := projector_of(path)) else None
    queue = _queue(home, "embedded", emit)
    return await LlamaModel.connect(
        name, path.name, serve(), sampling, context_window, queue, seeing
    )


def _queue(home: Path, server: str, emit: Emit) -> Queue:
    stem = f"slot-{hashlib.sha256(server.encode()).hexdigest()[:12]}"
    waiting = Progress(content="Waiting for another request to the model to finish")
    return lambda slot: holding(home / "locks" / f"{stem}-{slot}.lock", lambda: emit(waiting))

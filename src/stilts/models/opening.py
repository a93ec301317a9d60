"""Turns a reference into a model that is ready for requests."""

from contextlib import nullcontext
from pathlib import Path

from stilts.core.errors import ModelError
from stilts.core.events import Emit
from stilts.core.model import Model
from stilts.models.addresses import server_endpoint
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

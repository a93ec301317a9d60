"""Pulling, removing and unloading models, wherever they are kept."""

from stilts.core.errors import ModelError, UsageError
from stilts.core.events import Emit, ModelEntry
from stilts.models.inventory.lookup import look_up
from stilts.models.inventory.ollama import reference_to
from stilts.models.inventory.sources import Sources, elsewhere
from stilts.models.inventory.survey import survey
from stilts.models.ollama.client import OllamaClient
from stilts.models.reference import BareName, HubReference, OllamaReference, parse_reference
from stilts.models.routing.choice import forget
from stilts.runtime.embedded import EmbeddedServer
from stilts.store.sessions import Store


async def pull(reference: str, sources: Sources, emit: Emit) -> str:
    """Gives the model's name. Cancelling stops the download, and the next pull resumes it."""
    match parse_reference(reference):
        case OllamaReference(name):
            await _ollama(sources, emit).pull(name, emit)
            return reference_to(name)
        case BareName(name) if "/" not in name:
            raise UsageError(f"Say where {reference} is from: hf:OWNER/REPO or ollama:{reference}.")
        case HubReference(repo, quant) | BareName(repo, quant):
            return (await sources.library.pull(repo, quant, emit)).name
    raise _not_stored(reference)


async def remove(reference: str, sources: Sources, store: Store, emit: Emit) -> str:
    """Gives what was removed. An Ollama model needs its prefix, since other programs use it too."""
    match parse_reference(reference):
        case OllamaReference(name):
            await _delete(name, _ollama(sources, emit))
            forget(store, removed := reference_to(name))
            return removed
        case HubReference(repo, quant) | BareName(repo, quant):
            return await _remove_files(repo, quant, sources, store)
    raise _not_stored(reference)


async def unload(reference: str, sources: Sources) -> list[str]:
    """Free one model's memory, or with no name every local model's. Gives their names."""
    if reference:
        entries = [await look_up(reference, sources)]
        if not _is_managed(entries[0]):
            raise UsageError(
                f"Stilts does not run {entries[0].name}. Stop its server to unload it."
            )
    else:
        entries = list(filter(_is_managed, (await survey(sources, offline=True)).models))
    embedded, unloaded = EmbeddedServer(sources.home, sources.runtime), []
    for entry in (entry for entry in entries if entry.running):
        if entry.server == "ollama":
            client = OllamaClient(entry.url, sources.home, sources.ollama)
            await client.unload(entry.name.removeprefix("ollama:"))
        else:
            await embedded.stop()
        unloaded.append(entry.name)
    if not reference and (status := await embedded.status()):  # A file from outside the library.
        await embedded.stop()
        unloaded.append(status.model)
    return unloaded


async def _remove_files(repo: str, quant: str, sources: Sources, store: Store) -> str:
    library = sources.library
    matches = library.matching(repo, quant)
    if len(matches) > 1:
        raise UsageError(f"Say which to remove: {', '.join(model.name for model in matches)}.")
    if not matches and library.discard_unfinished(repo):
        return f"the unfinished download of {repo}"
    if not matches and "/" not in repo:
        entry = await look_up(f"{repo}:{quant}".removesuffix(":"), sources)
        raise UsageError(f"To remove {entry.name}, give that whole name.")
    model = library.find(repo, quant)
    server = EmbeddedServer(sources.home, sources.runtime)
    if (status := await server.status()) and status.path == model.path:
        await server.stop()
    library.remove(model)
    forget(store, model.name, str(model.path))
    return model.name


async def _delete(name: str, client: OllamaClient) -> None:
    if host := elsewhere(client.url):
        raise UsageError(f"Others may use the Ollama at {host}. Remove {name} on that machine.")
    if reference_to(name) not in [reference_to(model.name) for model in await client.tags()]:
        raise ModelError(f"Ollama has no model {name}. `stilts models list` shows those it has.")
    await client.delete(name)


def _ollama(sources: Sources, emit: Emit) -> OllamaClient:
    return OllamaClient(sources.url, sources.home, sources.ollama, may_start=True, emit=emit)


def _is_managed(entry: ModelEntry) -> bool:
    return entry.server in ("embedded", "ollama")


def _not_stored(reference: str) -> UsageError:
    return UsageError(
        f"{reference} is not a model that Stilts stores. Use it as it is, with --model."
    )

"""Finding one model by any name that `--model` takes."""

from stilts.core.errors import ModelError
from stilts.core.events import Location, ModelEntry
from stilts.models.addresses import full_url
from stilts.models.inventory.files import installed_model, model_file
from stilts.models.inventory.ollama import ollama_model
from stilts.models.inventory.servers import served_models
from stilts.models.inventory.sources import Sources, elsewhere
from stilts.models.inventory.survey import marked, survey
from stilts.models.reference import (
    BareName,
    FileReference,
    HubReference,
    OllamaReference,
    ServerReference,
    parse_reference,
)


async def look_up(reference: str, sources: Sources) -> ModelEntry:
    match parse_reference(reference):
        case FileReference() as file:
            entry = await model_file(file.existing(), sources)
        case OllamaReference(name):
            entry = await ollama_model(name, sources, sources.url)
        case ServerReference() as served:
            entry = await _served(served, sources)
        case BareName(prefix, served_name) if prefix.lower() in sources.adapters():
            entry = _plugged(f"{prefix.lower()}:{served_name}", sources.url)
        case BareName(name, quant) if not sources.library.matching(name, quant):
            entry = await _on_this_machine(reference.strip(), sources)
        case BareName(name, quant) | HubReference(name, quant):
            entry = await installed_model(sources.library.find(name, quant), sources)
    return marked(entry, sources)


async def _served(served: ServerReference, sources: Sources) -> ModelEntry:
    url = sources.url_for(served.kind, sources.url)
    entries, name = await served_models(served.kind, url), f"{served.kind}:{served.served_name}"
    if exact := [entry for entry in entries if entry.name == name]:
        return exact[0]
    if served.kind == "llama" and len(entries) == 1:
        return entries[0]
    raise ModelError(f"{url} offers no {name}. `stilts models list --url {url}` shows its models.")


def _plugged(name: str, url: str) -> ModelEntry:
    host = elsewhere(full_url(url))
    location: Location = "remote" if host else "local"
    return ModelEntry(name=name, server="plugin", url=url, location=location, destination=host)


async def _on_this_machine(name: str, sources: Sources) -> ModelEntry:
    """A name without a prefix never reaches a server elsewhere, so that a slip never does."""
    entries = (await survey(sources, offline=True)).models
    wanted = name.lower().removesuffix(":latest")
    matches = [entry for entry in entries if entry.name.partition(":")[2].lower() == wanted]
    if len(matches) > 1:
        raise ModelError(f"{name} could be any of {_names(matches)}. Give the full name.")
    if not matches:
        installed = f"Installed: {_names(entries)}." if entries else "None is installed."
        advice = f"stilts models pull {name if '/' in name else 'OWNER/REPO'}"
        raise ModelError(f"Unknown model {name}. {installed} To download one: {advice}")
    return matches[0]


def _names(entries: list[ModelEntry]) -> str:
    return ", ".join(entry.name for entry in entries)

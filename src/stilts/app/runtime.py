"""Which GGUF model `vram` and the runtime's probes are about, and their tools."""

from functools import partial
from typing import TYPE_CHECKING

from stilts.app.home import home
from stilts.app.settings import Config
from stilts.core.errors import UsageError
from stilts.models.reference import BareName, FileReference, HubReference, parse_reference
from stilts.models.routing.choice import ModelChoice, last, pinned
from stilts.runtime.library import Library
from stilts.store.sessions import Store
from stilts.tools.runtime import RuntimeTools
from stilts.tools.tool import Tool

if TYPE_CHECKING:
    from stilts.runtime.subject import Subject


def runtime_tools(config: Config) -> tuple[Tool, ...]:
    return RuntimeTools(home(), partial(find_subject, config)).tools


def find_subject(config: Config, reference: str = "") -> "Subject":
    """It downloads nothing."""
    from stilts.runtime.subject import Subject

    library = Library(home(), config.runtime)
    if not reference:
        reference = _one_model(ModelChoice(config.model, "")) or _current(library)
    match parse_reference(reference):
        case FileReference() as file:
            name, path = str(file.path), file.existing()
        case HubReference(repo, quant) | BareName(repo, quant):
            model = library.find(repo, quant)
            name, path = model.name, model.path
        case _:
            raise UsageError(
                f"Another server loads {reference}. Name a GGUF file or an installed model."
            )
    return Subject(name, path, config.context_window, config.runtime, home())


def _one_model(choice: ModelChoice) -> str:
    return "" if choice.is_auto else choice.model


def _current(library: Library) -> str:
    """The model that the server was last started with, else the pin, the last, or any."""
    from stilts.runtime.desk import Desk

    if record := Desk(home() / "runtime").read():
        return record.model
    with Store(home()) as store:
        if usual := _one_model(pinned(store)) or last(store).model:
            return usual
    if installed := library.list():
        return installed[0].name
    raise UsageError("No model is installed. Name a GGUF file, or run `stilts models pull`.")

"""`/model`: seeing the models, and changing the conversation's."""

from pathlib import Path

from stilts.app.config import load_config
from stilts.app.connection import sources_of
from stilts.app.slash.command import Call, slash
from stilts.core.errors import UsageError
from stilts.models.probe import stored_profile
from stilts.models.reference import prefix_of
from stilts.models.routing.choice import AUTO, ModelChoice, pin, pinned

_WITH_A_NAME = ("pin", "use", "show", "pull")
_ACTIONS = (*_WITH_A_NAME, "list", "unload")


@slash("/model [ACTION]", alone=True, looking=("", "list", "show"))
async def model(call: Call) -> str:
    """Show or change the model: NAME, auto, list, use NAME, show NAME, pull NAME or unload."""
    if not call.text:
        return _status(call)
    text, _, url = (part.strip() for part in call.text.partition(" --url "))
    action, _, name = text.partition(" ")
    action, name = (action, name.strip()) if action in _ACTIONS else ("pin", text)
    if action in _WITH_A_NAME and not name:
        raise UsageError(f"Use /model {action} NAME. `/model list` shows the names.")
    choice = ModelChoice(name, url or _usual_url(call, "" if action == "list" else name))
    if action == "use":
        return await _use(call, choice)
    return await (_pin(call, choice) if action == "pin" else _inventory(call, action, choice))


def _status(call: Call) -> str:
    connection = call.connection
    opened, name = connection.opened, connection.choice.model
    if not opened:
        return f"{name}, not yet opened." if name else "No model is chosen yet. See /model list."
    place = ", at ".join(filter(None, (opened.location.capitalize(), opened.destination)))
    return f"{name} ({place})." + " Each turn is routed." * connection.routes


async def _use(call: Call, choice: ModelChoice) -> str:
    if choice.is_auto:
        call.connection.start_routing()
        return "Each turn now goes to the local model that suits it."
    await call.connection.change(choice, routed=False)
    return f"Now using {(await call.session.model()).name}."


async def _pin(call: Call, choice: ModelChoice) -> str:
    said = await _use(call, choice)
    overridden_by = load_config(Path(call.session.info.workspace)).sources.get("model", "")
    lasting = choice if choice.is_auto else call.connection.choice
    return f"{said} {pin(call.store, lasting, overridden_by)}"


async def _inventory(call: Call, action: str, choice: ModelChoice) -> str:
    from stilts.models.inventory import lookup, survey, text, upkeep

    sources, emit = sources_of(call.connection.config, choice.url), call.session.events.emit
    if action == "show":
        entry = await lookup.look_up(choice.model, sources)
        return text.details(entry, stored_profile(sources.home, entry.name))
    if action == "pull":
        return f"Pulled {await upkeep.pull(choice.model, sources, emit)}."
    if action == "unload":
        return text.unloaded(await upkeep.unload(choice.model, sources))
    if choice.model not in ("", "offline"):
        raise UsageError("Use /model list, or /model list offline.")
    emit(
        listed := await survey.listing(
            sources, pinned(call.store).model, offline=bool(choice.model)
        )
    )
    return "\n".join(filter(None, [text.table(listed), *text.remarks(listed)]))


def _usual_url(call: Call, name: str) -> str:
    """A server that was named for one kind of model is not tried for another."""
    config = call.connection.config
    for known in (call.connection.choice, ModelChoice(config.model, config.url)):
        kinds = {prefix_of(each) for each in (name, known.model)} - {"", AUTO}
        if known.url and len(kinds) < 2:
            return known.url
    return ""

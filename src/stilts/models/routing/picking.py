"""Choosing for the user, from the models on this machine alone."""

from stilts.core.errors import ModelError
from stilts.core.events import Emit, ModelEntry, Notice
from stilts.models.inventory.lookup import look_up
from stilts.models.inventory.sources import Sources
from stilts.models.inventory.survey import survey
from stilts.models.probe import stored_profile
from stilts.models.routing.choice import ModelChoice
from stilts.models.routing.demand import Demand
from stilts.models.routing.ranking import Ranking, is_suitable
from stilts.runtime.defaults import FALLBACK_REPO, pull_first_model, suggestions
from stilts.runtime.machine import this_machine


async def local_ranking(sources: Sources) -> Ranking:
    entries = (await survey(sources, offline=True)).models
    profiles = {e.name: found for e in entries if (found := stored_profile(sources.home, e.name))}
    return Ranking(entries, profiles, sources.context_window)


def candidates(ranking: Ranking, demand: Demand, current: str = "") -> list[ModelEntry]:
    """The best first, and at least one."""
    if ranked := ranking.best_first(demand, current):
        return ranked
    raise ModelError(
        "There is no local model to route to. See `stilts models list`, or get one with"
        f" `stilts models pull {suggestions(this_machine())[0]}`."
    )


async def first_choice(sources: Sources, emit: Emit) -> ModelChoice:
    """For a user who has chosen none: a suitable model that is here already, or a download."""
    ranked = (await local_ranking(sources)).best_first(Demand(hard=True))
    if suitable := list(filter(is_suitable, ranked)):
        best = suitable[0]
        emit(Notice(content=f"Using {best.name}, found on this machine. --model names another."))
        # A llama-server may be gone tomorrow, and the fallback may have come unasked.
        lasting = best.server in ("embedded", "ollama") and FALLBACK_REPO not in best.name
        return ModelChoice(best.name, best.url, named=lasting)
    try:
        model, lasting = await pull_first_model(sources.library, emit)
    except ModelError:
        if not ranked:
            raise
        emit(Notice(content=f"No model can be downloaded. Using {ranked[0].name} for now."))
        return ModelChoice(ranked[0].name, ranked[0].url)
    return ModelChoice(model.name, "", named=lasting)


async def pinnable(choice: ModelChoice, sources: Sources) -> ModelChoice:
    """The model under its full name, if it can be selected. It is not loaded."""
    if choice.is_auto:
        return choice
    entry = await look_up(choice.model, sources)
    if entry.unavailable:
        raise ModelError(f"{entry.name} is unavailable. {entry.unavailable}")
    return ModelChoice(entry.name, entry.url)

"""The user's choice of model, and the choices that outlast a session."""

from dataclasses import dataclass

from stilts.models.reference import prefix_of
from stilts.store.sessions import SessionInfo, Store

AUTO = "auto"


@dataclass(frozen=True)
class ModelChoice:
    model: str
    """A reference, or `AUTO`. Empty on a first run."""
    url: str
    named: bool = False
    """The user asked for it, so it becomes the last model."""

    @property
    def is_auto(self) -> bool:
        return self.model.strip().lower() == AUTO

    @property
    def is_ollama(self) -> bool:
        return prefix_of(self.model) == "ollama"


def last(store: Store) -> ModelChoice:
    return ModelChoice(store.remembered("model"), store.remembered("url"))


def pinned(store: Store) -> ModelChoice:
    return ModelChoice(store.remembered("pinned"), store.remembered("pinned_url"))


def pin(store: Store, choice: ModelChoice, overridden_by: str) -> str:
    """Gives a line that says what was done. `overridden_by` is a source that names a model."""
    store.remember("pinned", AUTO if choice.is_auto else choice.model)
    store.remember("pinned_url", "" if choice.is_auto else choice.url)
    server = f" at {choice.url}" if choice.url else ""
    effect = "are routed" if choice.is_auto else f"use {choice.model}{server}"
    but = f", once {overridden_by} no longer names a model" if overridden_by else ""
    return f"New sessions {effect}{but}."


def record(store: Store, session: SessionInfo, choice: ModelChoice, *, routed: bool) -> None:
    """A routed session resumes as one, and its latest model is kept to weigh a swap against."""
    store.set_model(session, AUTO if routed else choice.model, choice.url)
    if routed:
        store.remember(f"routed {session.id}", choice.model)
    elif choice.named:
        store.remember("model", choice.model)
        store.remember("url", choice.url)


def latest_model(store: Store, session: SessionInfo) -> str:
    return store.remembered(f"routed {session.id}") if session.model == AUTO else session.model


def forget(store: Store, *references: str) -> None:
    """Stop using a removed model, or the next command would download it again or fail."""
    for key in ("model", "pinned"):
        if store.remembered(key) in references:
            store.remember(key, "")

"""What a plug-in writes to reach a kind of model server that Stilts does not know."""

import inspect
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass
from typing import Any

from stilts.core.errors import UsageError

_TAKEN = ("auto", "hf", "http", "https", "llama", "ollama", "openai")


@dataclass
class Chat:
    """One reply to get. Tools, calls and their results are already written into the messages."""

    model: str
    """What follows the colon in `--model`."""
    url: str
    """`--url`, with its scheme. Empty if there is none."""
    messages: list[dict[str, str]]
    """Each has `role` and `content`: at most one system message, then alternating turns."""
    options: dict[str, Any]
    """The sampling settings that are set, and `stop`, under their usual names."""
    cut_off: bool = False
    """For the adapter to set, if the reply ran into `max_tokens` or the end of the window."""


@dataclass(frozen=True)
class Adapter:
    name: str
    function: Callable[[Chat], AsyncGenerator[str, None]]


def adapter(function: Callable[[Chat], AsyncGenerator[str, None]]) -> Adapter:
    """It yields the reply's text, whole or in pieces. Its name is its prefix in `--model`."""
    name = function.__name__.lower()
    if not inspect.isasyncgenfunction(function):
        raise UsageError(f"The adapter {name} must be an async function that yields its reply.")
    if name in _TAKEN:
        raise UsageError(f"{name} already has a meaning in --model. Rename the adapter.")
    return Adapter(name, function)

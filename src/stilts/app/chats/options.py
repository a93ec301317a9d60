"""What a user sets for one chat and for all of them, as overrides of the configuration."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, Field

from stilts.agent.session import Session
from stilts.agent.system import preset_or_text
from stilts.app.config import load_config
from stilts.app.settings import Config
from stilts.core.errors import UsageError
from stilts.core.events import Wire
from stilts.models.settings import Sampling
from stilts.safety.permissions import Rule

ADJUSTABLE = (
    "system",
    "think",
    "guidance",
    "approve",
    "web.search",
    "agent.max_steps",
    "agent.max_seconds",
    "agent.thinking_tokens",
)
"""Settings that an open session can take. Any other needs it to be opened again."""
OF_A_CHAT = (*ADJUSTABLE, "context_window", *(f"sampling.{key}" for key in Sampling.model_fields))
OF_ALL_CHATS = (
    "runtime.idle_seconds",
    "ollama.keep_alive_seconds",
    "routing.helper",
    "routing.vision",
    "web.searxng_url",
    "web.region",
    "workspace.outside_paths",
)

_OWN_TEMPERATURE = {"sampling.temperature": "model"}

Value = str | int | float | list[str]


class Strict(Wire):
    """What a client sends, where a misspelt key must not pass unseen."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=False)


class ChatOptions(Strict):
    mode: Literal["chat", "agent"] = "agent"
    settings: dict[str, Value] = Field(default={}, description=f"Any of {', '.join(OF_A_CHAT)}.")
    loop_guard: bool = True
    tools_off: tuple[str, ...] = ()


class OwnPreset(Strict):
    title: str = Field(min_length=1, max_length=80)
    text: str


class Preferences(Strict):
    defaults: ChatOptions = Field(default_factory=ChatOptions, description="Of new chats.")
    workspace: str = Field(default="", description="Of new chats.")
    presets: tuple[OwnPreset, ...] = ()
    settings: dict[str, Value] = Field(default={}, description=f"Any of {', '.join(OF_ALL_CHATS)}.")
    rules: dict[str, Rule] = Field(default={}, description="By the tool's name.")


def check(settings: Mapping[str, Value], allowed: tuple[str, ...], root: Path) -> None:
    if unknown := [key for key in settings if key not in allowed]:
        raise UsageError(
            f"{unknown[0][:60]!r} cannot be set here. These can: {', '.join(allowed)}."
        )
    try:
        load_config(root, settings)
    except UsageError as error:
        source, _, problem = str(error).partition(": ")
        raise UsageError(problem if source.startswith("--") else str(error)) from None


def flags_for(options: ChatOptions, preferences: Preferences, usual: Config) -> dict[str, object]:
    """`usual` is the configuration without either."""
    rules = usual.permissions.tools | preferences.rules | dict.fromkeys(options.tools_off, "off")
    unguarded = () if options.loop_guard else ("repetition", "repeated-calls")
    merged = {"permissions.tools": rules, "agent.without": (*usual.agent.without, *unguarded)}
    return {**left_to_the_model(usual), **preferences.settings, **options.settings, **merged}


def left_to_the_model(usual: Config) -> dict[str, str]:
    """In a chat, a blank is the model's own default, unless the user has configured another."""
    is_configured = "temperature" in usual.sampling.model_fields_set
    return {} if is_configured and usual.sampling.temperature != "model" else _OWN_TEMPERATURE


def adjust(session: Session, old: Config, new: Config) -> None:
    """Only what differs is set, so that what a slash command has changed stays."""
    setup, gate = session.setup, session.setup.toolbox.gate
    before, after = _run_options(old), _run_options(new)
    setup.options = replace(setup.options, **{k: v for k, v in after.items() if v != before[k]})
    if new.web.search != old.web.search:
        setup.toolbox.context.web.mode = new.web.search
    if new.permissions.tools != old.permissions.tools:
        gate.permissions.rules = dict(new.permissions.tools)
    if new.approve != old.approve:
        gate.mode = new.approve
        session.announce_mode()


def _run_options(config: Config) -> dict[str, Any]:
    return {
        "system": preset_or_text(config.system),
        "think": config.think,
        "guidance": config.guidance,
        "settings": config.agent,
    }

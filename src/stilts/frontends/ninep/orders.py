"""What may be written to `ctl`, to `cfg` and to a request."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, cast, get_args

from pydantic import BaseModel, Field, ValidationError

from stilts.agent.children import Child
from stilts.agent.settings import Guidance
from stilts.app.feed import Request, reply_to
from stilts.app.hub import Hosted, Hub
from stilts.core import commands, events
from stilts.core.errors import StiltsError, UsageError
from stilts.core.model import Think
from stilts.models.reference import parse_reference, prefix_of

_ORDERS = (
    "stop, kill, compact, clear, rebase, rename NAME, model REF, allow ID, deny ID,"
    " answer ID TEXT, steer TEXT or a slash command"
)


class Settings(BaseModel):
    """The keys of `cfg`. A key that is not given is None."""

    name: str | None = None
    cwd: str | None = None
    backend: str | None = None
    model: str | None = None
    url: str | None = None
    approve: events.ApprovalMode | None = None
    guidance: Guidance | None = None
    think: Think | None = None
    tools: Literal["on", "off"] | None = None
    max_steps: int | None = Field(default=None, ge=1)

    @classmethod
    def of(cls, pairs: Mapping[str, str]) -> "Settings":
        if unknown := pairs.keys() - cls.model_fields.keys():
            known = ", ".join(cls.model_fields)
            raise UsageError(f"There is no key {min(unknown)[:40]}. The keys are: {known}.")
        try:
            return cls.model_validate(pairs)
        except ValidationError as error:
            problem = error.errors()[0]
            raise UsageError(f"{problem['loc'][0]}: {problem['msg']}.") from None


def pairs_in(items: list[str]) -> dict[str, str]:
    pairs = {}
    for key, equals, value in (item.partition("=") for item in items if item.strip()):
        if not (equals and key.strip()):
            raise UsageError(f"{key[:40]!r} is not key=value.")
        pairs[key.strip()] = value
    return pairs


def settings_of(agent: Hosted) -> dict[str, str]:
    session, options = agent.session, agent.session.setup.options
    model, url = session.log.model
    model = model if model == "auto" else session.events.common.get("model") or model
    if isinstance(session, Child):
        model = session.model_name or model
    return {
        "name": session.name if isinstance(session, Child) else session.info.name,
        "cwd": str(session.setup.toolbox.context.workspace.root),
        "backend": _backend_of(model),
        "model": model,
        "url": url,
        "approve": session.setup.toolbox.gate.mode,
        "guidance": options.guidance,
        "think": options.think,
        "tools": "on" if options.tools else "off",
        "max_steps": str(options.settings.max_steps),
    }


async def configure(hub: Hub, agent: Hosted, pairs: Mapping[str, str]) -> None:
    """A key that is written as it stands is no change, so the whole file can be written back."""
    now, session = settings_of(agent), agent.session
    wanted = Settings.of({key: value for key, value in pairs.items() if now.get(key) != value})
    if wanted.cwd is not None or wanted.backend is not None:
        raise UsageError("cwd is fixed for a session, and backend follows from the model.")
    if wanted.name is not None and isinstance(session, Child):
        session.children.check_name(session, wanted.name)
    if wanted.model is not None or wanted.url is not None:
        await _use(agent, now["model"] if wanted.model is None else wanted.model, wanted.url)
    if wanted.name is not None and isinstance(session, Child):
        session.children.rename(session, wanted.name)
    elif wanted.name is not None:
        session.info = hub.store.rename(session.info, wanted.name)
    adjust(agent, wanted)


def adjust(agent: Hosted, wanted: Settings) -> None:
    """The settings that cannot fail. They hold from the next run."""
    session, options = agent.session, agent.session.setup.options
    steps = wanted.max_steps or options.settings.max_steps
    changes: dict[str, Any] = {
        "guidance": wanted.guidance or options.guidance,
        "think": wanted.think or options.think,
        "tools": wanted.tools == "on" if wanted.tools else options.tools,
        "settings": options.settings.model_copy(update={"max_steps": steps}),
    }
    session.setup.options = replace(options, **changes)
    if wanted.approve:
        session.setup.toolbox.gate.mode = wanted.approve
        session.announce_mode()


async def obey(hub: Hub, agent: Hosted, line: str) -> str:
    """Gives the reply, if there is one."""
    session = agent.session
    verb, argument = _first_word(line)
    match verb, argument:
        case "stop", "":
            session.send(commands.Cancel())
        case "kill", "":
            await close(hub, agent)
        case ("compact" | "clear", "") | ("rebase", _):
            return await _command(agent, f"/{line}")
        case "rename" | "model", _ if argument:
            await configure(hub, agent, {"name" if verb == "rename" else "model": argument})
        case "allow" | "deny" | "answer", _ if argument:
            key, rest = _first_word(argument)
            if key not in agent.feed.waiting:
                raise UsageError(f"Nothing is waiting with the id {key[:40]}. `state` gives it.")
            await decide(agent, agent.feed.waiting[key], f"{verb} {rest}")
        case "steer", _ if argument:
            session.send(commands.Steer(text=argument))
        case _ if verb.startswith("/") and not isinstance(session, Child):
            return await _command(agent, line)
        case _:
            raise UsageError(f"Write {_ORDERS} (to main).")
    return ""


async def decide(agent: Hosted, request: Request, line: str) -> None:
    verb, rest = _first_word(line)
    is_open = isinstance(request, events.QuestionAsked) and not request.confirms
    scopes = {"": "once"} | {scope: scope for scope in get_args(events.Scope)}
    reply: commands.Command
    if verb == "answer" and isinstance(request, events.QuestionAsked):
        reply = commands.Answer(question_id=request.question_id, text=rest)
    elif verb == "allow" and rest in scopes and not is_open:
        reply = reply_to(request, allow=True, scope=cast(events.Scope, scopes[rest]))
    elif verb == "deny":
        reply = reply_to(request, allow=False, reason=rest)
    elif is_open:
        raise UsageError("That is a question. It takes answer TEXT, or deny.")
    else:
        raise UsageError("That takes allow [session|always], or deny [REASON].")
    agent.session.send(reply)
    await asyncio.sleep(0)  # The client that reads `state` next must not find it still waiting.


async def close(hub: Hub, agent: Hosted) -> None:
    """A flush must not leave it half closed."""
    session = agent.session
    if isinstance(session, Child) and session.delegator:
        session.send(commands.Cancel())  # The turn that waits for it then closes it.
    else:
        await asyncio.shield(
            session.aclose() if isinstance(session, Child) else hub.close(agent.id)
        )


async def _use(agent: Hosted, model: str, url: str | None) -> None:
    if not isinstance(session := agent.session, Child):
        parse_reference(model)
        await _command(agent, f"/model use {model}" + f" --url {url}" * bool(url))
    elif url is not None:
        raise UsageError("A child agent uses its session's server.")
    else:
        await session.router.other(model)
        session.model_name = model


async def _command(agent: Hosted, line: str) -> str:
    try:
        finished = await agent.session.command(line)
    except asyncio.CancelledError:  # By a flush. Others may be waiting for the agent to be idle.
        agent.session.events.emit(events.CommandFinished(status="canceled"))
        raise
    if finished.status != "done":
        raise StiltsError(finished.content or agent.feed.error or f"It was {finished.status}.")
    if finished.then:
        raise UsageError("Write kill to close a session, and resume=ID to session/new to open one.")
    return finished.content


def _backend_of(model: str) -> str:
    """Empty for `auto` or a bare name, until a model has been opened."""
    prefix = prefix_of(model) if ":" in model else ""
    if prefix == "hf" or model.lower().endswith(".gguf"):
        return "embedded"
    return prefix if prefix in ("ollama", "llama", "openai") else ""


def _first_word(text: str) -> tuple[str, str]:
    first, *rest = text.split(maxsplit=1) or [""]
    return first, "".join(rest).strip()

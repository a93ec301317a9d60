"""An agent's folder."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from stilts.agent.children import Child
from stilts.agent.setup import RULES_HEADING
from stilts.agent.system import preset_or_text
from stilts.app.feed import Request, key_of
from stilts.app.hub import Hosted, Hub
from stilts.core import events
from stilts.core.commands import Prompt
from stilts.core.errors import UsageError
from stilts.core.messages import Message
from stilts.core.model import Usage
from stilts.frontends.ninep import orders
from stilts.frontends.ninep.nodes import (
    File,
    Folder,
    Growing,
    Letter,
    Node,
    as_bytes,
    control,
    document,
    folder_of,
    text_file,
)
from stilts.frontends.ninep.watching import Events, Result, StateWait
from stilts.store.log import RunEnd


class AgentFiles:
    def __init__(self, hub: Hub, agent: Hosted) -> None:
        self._hub, self._agent = hub, agent
        self._session, self._setup = agent.session, agent.session.setup

    @property
    def folder(self) -> Folder:
        agent = self._agent
        close = partial(orders.close, self._hub, agent)
        return folder_of(
            self._entries,
            remove=close if isinstance(agent.session, Child) else None,
            is_gone=lambda: agent.feed.is_closed,
        )

    def _entries(self) -> dict[str, Node]:
        agent, setup = self._agent, self._setup
        return {
            "cfg": control(lambda: lines_of(orders.settings_of(agent)), self._configure),
            "ctl": control(lambda: "\n".join(map(described, agent.waiting.values())), self._obey),
            "state": text_file(lambda: agent.state),
            "statewait": File(lambda: StateWait(agent)),
            "prompt": File(lambda: Letter(self._submit), 0o200),
            "result": File(lambda: Result(agent)),
            "chat": File(lambda: Growing(self._chat), length=lambda: len(as_bytes(self._chat()))),
            "feed": File(lambda: Events(agent.feed)),
            "context": text_file(self._context),
            "systemprompt": document(lambda: setup.system_prompt, self._set_system),
            "usage": text_file(self._tokens),
            "cost": text_file(lambda: f"{setup.options.settings.cost_of(self._usage):.6f}"),
            "tools": control(self._tools, self._load),
            "proc": folder_of(self._jobs),
        }

    async def _configure(self, text: str) -> None:
        pairs = orders.pairs_in(text.split("\n"))
        await orders.configure(self._hub, self._agent, {k: v.strip() for k, v in pairs.items()})

    async def _obey(self, text: str) -> str:
        lines = filter(None, map(str.strip, text.split("\n")))
        replies = [await orders.obey(self._hub, self._agent, line) for line in lines]
        return "\n".join(filter(None, replies))

    def _submit(self, text: str) -> None:
        if self._agent.feed.is_closed:
            raise UsageError("The agent was closed, so the prompt was not sent.")
        if isinstance(self._session, Child) and self._session.delegator:
            raise UsageError("This agent works for its parent. Make your own with agent/new.")
        self._session.send(Prompt(text=text))

    def _chat(self) -> str:
        return "".join(map(_as_text, self._session.log.transcript))

    def _context(self) -> str:
        sent = self._setup.inspection().model_dump(include={"system", "tools", "messages"})
        return json.dumps(sent, ensure_ascii=False, indent=2)

    def _set_system(self, text: str) -> None:
        setup = self._setup
        # The project's rules are added to any system prompt, also to one that was edited.
        own = text.partition(RULES_HEADING)[0].strip()
        setup.options = replace(setup.options, system=preset_or_text(own))
        if not own and setup.log.system:
            setup.log.append(Message.system(""))

    @property
    def _usage(self) -> Usage:
        bodies = (entry.body for entry in self._session.log.entries)
        return sum((body.usage for body in bodies if isinstance(body, RunEnd)), Usage())

    def _tokens(self) -> str:
        window = self._setup.window
        fill = {"context_tokens": window.estimate(self._setup.request())}
        return lines_of(vars(self._usage) | fill | {"context_window": window.size})

    async def _tools(self) -> str:
        await self._setup.toolbox.catalog.discover(self._session.events.emit)
        loaded = {tool.name for tool in self._setup.tools}
        return "".join(
            row(tool.name, "loaded" if tool.name in loaded else "unloaded", tool.spec.description)
            for tool in self._setup.toolbox.tools
        )

    async def _load(self, text: str) -> None:
        setup, names = self._setup, text.split()
        for name in names:
            await setup.toolbox.catalog.load(name)
        catalog, loaded = setup.toolbox.catalog, {tool.name for tool in setup.tools}
        for tool in map(catalog.find, names):
            if not (catalog.admits(tool) and setup.options.tools):
                raise UsageError(f"{tool.name} is off for this agent.")
            catalog = catalog if tool.name in loaded else catalog.with_pinned(tool)
        setup.toolbox = replace(setup.toolbox, catalog=catalog)

    def _jobs(self) -> dict[str, Node]:
        context = self._setup.toolbox.context

        async def stop(number: int) -> None:
            await self._session.command(f"/tasks stop {number}")

        return {
            str(job.number): File(
                partial(Growing, job.output.text), remove=partial(stop, job.number)
            )
            for job in context.sandbox.jobs
        }


def lines_of(pairs: Mapping[str, object]) -> str:
    return "".join(f"{key}={_one_line(str(value))}\n" for key, value in pairs.items())


def row(*cells: str) -> str:
    return "\t".join(map(_one_line, cells)) + "\n"


def described(request: Request) -> str:
    """As key=value lines. What is long, such as a diff, follows an empty line."""
    about: dict[str, object] = {"id": key_of(request), "agent": request.agent or "main"}
    match request:
        case events.ApprovalRequested():
            about["tool"] = request.tool_calls[0].function.name
            about |= {"intent": request.intent, "reason": request.reason}
            return f"{lines_of(about)}\n{request.preview.rstrip()}\n"
        case events.ConsentRequested():
            return lines_of(about | {"model": request.name, "destination": request.destination})
    options = "".join(lines_of({"option": option}) for option in request.options)
    return lines_of(about | {"question": request.content}) + options


def _one_line(text: str) -> str:
    return " ".join(text.replace("\t", " ").splitlines())


def _as_text(message: Message) -> str:
    speaker = "stilts" if message.from_harness else message.role
    calls = [f"> {c.name} {json.dumps(c.arguments, ensure_ascii=False)}" for c in message.calls]
    return "\n".join(filter(None, [f"[{speaker}]", message.text.rstrip(), *calls])) + "\n\n"

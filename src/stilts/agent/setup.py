"""What a session keeps from turn to turn, and the fixed prompt that follows from it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice

from stilts.agent.context.rules import opening_of, whole_rules
from stilts.agent.context.window import Window
from stilts.agent.events import EventBus
from stilts.agent.executor import Executor, Toolbox
from stilts.agent.run import Run
from stilts.agent.settings import AgentSettings, Guidance
from stilts.agent.system import SYSTEM, SYSTEM_WITHOUT_TOOLS
from stilts.core.commands import Prompt
from stilts.core.events import Inspected, wire_messages
from stilts.core.messages import Message
from stilts.core.model import CHARS_PER_TOKEN, Model, Request, Think
from stilts.core.tool import ToolSpec
from stilts.models.routing.demand import Demand, holds_code
from stilts.store.log import Log, RunEnd

RULES_HEADING = "\n\nThe project's rules:\n"


@dataclass(frozen=True)
class Options:
    system: str = ""
    think: Think = "auto"
    guidance: Guidance = "auto"
    tools: bool = True
    settings: AgentSettings = field(default_factory=AgentSettings)
    can_steer: Callable[[Model], bool] = lambda model: model.capabilities.native_calls
    """What `auto` guidance goes by."""
    looks_up: bool = False
    """Without tools, a question may still be looked up on the web."""

    def is_guided(self, model: Model) -> bool:
        steers = self.guidance == "free" or (self.guidance == "auto" and self.can_steer(model))
        return self.tools and not steers


@dataclass
class Setup:
    log: Log
    events: EventBus
    toolbox: Toolbox
    options: Options
    window: Window
    acting: Executor | None = field(default=None, init=False)
    """That of the latest turn."""
    _model_name: str = field(default="", init=False)

    def use(self, model: Model) -> None:
        """What the window has learned of one model's limit and tokenizer is wrong for the next."""
        if self._model_name not in ("", model.name):
            self.window = Window(self.window.size)
        self._model_name = model.name
        self.window.open(model)

    @property
    def system_prompt(self) -> str:
        """The user's own, now or earlier in this session, or else the built-in one."""
        uses_tools = self.options.tools
        own = self.options.system or self.log.system
        opening = own or (SYSTEM if uses_tools else SYSTEM_WITHOUT_TOOLS)
        # Cut here, since the window's true size is known only once the model is open.
        chars = self.window.tokens("rules") * CHARS_PER_TOKEN
        rules = opening_of(self._rules, chars) if uses_tools else ""
        return f"{opening}{RULES_HEADING}{rules}" if rules else opening

    @property
    def tools(self) -> list[ToolSpec]:
        """Those that every request declares."""
        if not self.options.tools:
            return []
        if self.options.settings.uses("catalog"):
            return self.toolbox.catalog.declared(self.window.size)
        return [tool.spec for tool in self.toolbox.tools]

    def request(self, *, fixed_only: bool = False) -> Request:
        """What the free loop would send now."""
        messages = [Message.system(self.system_prompt), *(() if fixed_only else self.log.messages)]
        return Request(messages, self.tools, self.options.think)

    def demand(self, prompt: Prompt) -> Demand:
        """What a turn asks of a model. The prompt is already in the log."""
        ends = (body for body in reversed(self.log.recent) if isinstance(body, RunEnd))
        after_failure = any(end.status == "failed" for end in islice(ends, 1))
        text = f"{prompt.material}\n{prompt.text}"
        return Demand(
            tokens=self.window.estimate(self.request()),
            new_tokens=len(text) // CHARS_PER_TOKEN,
            tools=self.options.tools,
            thinking=self.options.think not in ("auto", "off"),
            hard=after_failure or holds_code(text),
        )

    def executor(self, label: str) -> Executor:
        self.acting = Executor(self.toolbox, label, self.log.add_evidence)
        return self.acting

    def start(self, prompt: Prompt, model: Model, executor: Executor) -> Run:
        options, window = self.options, self.window
        self.events.common["model"] = model.name
        window.used = 0  # A playbook's questions do not hold the conversation.
        executor.context = replace(executor.context, max_chars=window.chars("result"))
        emit, system = self.events.emit, self.system_prompt
        return Run(
            prompt, model, self.log, executor, emit, options.settings, system, window, options.think
        )

    def inspection(self) -> Inspected:
        functions = [
            {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
            for tool in self.request().tools
        ]
        return Inspected(
            system=self.system_prompt,
            tools=[{"type": "function", "function": function} for function in functions],
            messages=wire_messages(self.log.messages),
        )

    @cached_property
    def _rules(self) -> str:
        """Read once, since a change to the start of the prompt would cost the whole cache."""
        return whole_rules(self.toolbox.context.workspace)

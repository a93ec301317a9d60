"""llama.cpp's server, whether Stilts manages it or not."""

import re
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, nullcontext, suppress
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlencode

from stilts.core.errors import ModelError
from stilts.core.messages import Message
from stilts.core.model import (
    ENOUGH_THINKING,
    Capabilities,
    Delta,
    Lease,
    Reply,
    Request,
    Slot,
    Think,
)
from stilts.models.cache.server import Queue, SlotServer
from stilts.models.chat import RIVALS, Completion, chat_body, declare
from stilts.models.connection import Connection, Json, RefusedError, at
from stilts.models.dialects.reader import Reader
from stilts.models.history import normalise
from stilts.models.prompted import (
    HERMES,
    PROMPTED,
    TextForm,
    calls_as_text,
    nudges_as_responses,
    with_tools,
)
from stilts.models.settings import Sampling

_THINKING_SIGNS = ("<think>", "[THINK]", "enable_thinking", "reasoning_effort")
_EMPTY_THOUGHT = re.compile(r"<think>(\s*)</think>(\s*)\Z")


@dataclass(frozen=True)
class _Template:
    """What the model's chat template can render."""

    source: str
    system_role: bool
    tools: bool
    past_calls: bool

    @classmethod
    def of(cls, props: Json) -> Self:
        source = props.get("chat_template") or ""
        caps = props.get("chat_template_caps") or {}
        past_calls = caps.get("supports_tool_calls", False)
        # A template that drops past calls will still do, if we can write them as it teaches.
        tools = caps.get("supports_tools", False) and (past_calls or "<tool_call>" in source)
        return cls(source, caps.get("supports_system_role", True), tools, tools and past_calls)

    @property
    def thinks(self) -> bool:
        return any(sign in self.source for sign in _THINKING_SIGNS)

    @property
    def forgets_at_a_nudge(self) -> bool:
        """Qwen's drops the thinking before the last user turn that is not a tool response."""
        signs = ("last_query_index", "<tool_response>")
        return all(sign in self.source for sign in signs) and "preserve_thinking" not in self.source

    @property
    def text_form(self) -> TextForm:
        return HERMES if self.tools else PROMPTED

    def options(self, think: Think) -> Json:
        options: Json = {}
        if "preserve_thinking" in self.source:
            options["preserve_thinking"] = True
        if think != "auto":
            options["enable_thinking"] = think != "off"
        if think not in ("auto", "on") and "reasoning_effort" in self.source:
            options["reasoning_effort"] = {"off": "low", "max": "high"}.get(think, think)
        return options


class LlamaModel:
    def __init__(
        self,
        name: str,
        served_name: str,
        connection: Connection,
        sampling: Sampling,
        template: _Template,
        capabilities: Capabilities,
        queue: Queue,
        seeing: Connection,
    ) -> None:
        self.name = name
        self.capabilities = capabilities
        self.lane = 0
        """Which pair of the server's slots it uses."""
        self.slot_server = SlotServer(connection, served_name, queue)
        self._queue = queue
        self._served_name = served_name
        self._connection = connection
        self._seeing = seeing
        self._sampling = sampling
        self._template = template
        self._opens_thinking = False
        self._start: Json | None = None

    @classmethod
    async def connect(
        cls,
        name: str,
        served_name: str,
        lease: Lease,
        sampling: Sampling,
        context_window: int,
        queue: Queue = lambda slot: nullcontext(),
        seeing: Lease | None = None,
    ) -> Self:
        """`seeing` gives the same server with a projector loaded, for requests with images."""
        connection = Connection(lease)
        try:
            # A server that routes between several models describes only the one that is named.
            props = await connection.fetch(at(f"/props?{urlencode({'model': served_name})}"))
        except RefusedError as error:
            if error.status != 404:
                raise
            raise ModelError(f"{error} If it is not a llama-server, use openai:NAME.") from None
        template = _Template.of(props)
        loaded = (props.get("default_generation_settings") or {}).get("n_ctx")
        slots = props.get("total_slots") or 1
        capabilities = Capabilities(
            context_window=min(context_window, loaded or context_window),
            native_calls=template.tools,
            thinking=template.thinks,
            prefill=True,
            constraints=True,
            odds=True,
            vision=bool(seeing or (props.get("modalities") or {}).get("vision")),
            slots=slots,
            parallel=max(slots // len(Slot), 1),
            parameters=await _parameters(connection, served_name) if template.tools else 0,
        )
        for_images = Connection(seeing) if seeing else connection
        return cls(
            name, served_name, connection, sampling, template, capabilities, queue, for_images
        )

    async def stream(self, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        if request.images and not self.capabilities.vision:
            raise ModelError(f"{self.name} cannot see images. Choose a vision model.")
        body, echo = await self._prefilled_body(request)
        reader = Reader(request, opens_thinking=self._opens_thinking, thinks=self._template.thinks)
        connection = self._seeing if request.images else self._connection
        chunks = connection.stream(at("/v1/chat/completions"), body)
        items = Completion(reader, echo=echo).read(chunks)
        async with self._queue(body["id_slot"]), aclosing(items):
            async for item in items:
                self._opens_thinking = reader.opens_thinking
                yield item

    async def count(self, request: Request) -> int | None:
        if request.images:
            return None  # The tokenizer sees only an image's marker.
        try:
            return len(await self.tokenize(await self.render(request))) or None
        except RefusedError:
            return None

    async def render(self, request: Request) -> str:
        """The prompt as the template writes it."""
        body, _ = await self._prefilled_body(request)
        return await self._apply_template(body)

    async def tokenize(self, prompt: str) -> list[int]:
        body = {"model": self._served_name, "content": prompt, "add_special": True}
        answer = await self._connection.fetch(at("/tokenize"), body) if prompt else {}
        return answer.get("tokens") or []

    async def aclose(self) -> None:
        """Nothing is held between requests."""

    async def _prefilled_body(self, request: Request) -> tuple[Json, str]:
        """The body, and the text that the server will repeat before the reply proper."""
        body, echo = self._body(request), ""
        if request.prefill:
            start = await self._reply_start()
            echo = start["content"] + request.prefill
            body["messages"].append(start | {"content": echo})
            # Only some versions repeat a prefill unasked, and a repeat cannot be told by looking.
            body["echo"] = True
        return body, echo

    def _body(self, request: Request) -> Json:
        lane = (self.lane + request.lane) % self.capabilities.parallel
        body = chat_body(
            self._served_name,
            self._messages(request),
            request,
            self._sampling,
            reasoning_field="reasoning_content",
        )
        body |= {
            "id_slot": min(len(Slot) * lane + request.slot, self.capabilities.slots - 1),
            "cache_prompt": True,
            "return_progress": True,
            "reasoning_format": "auto",
        }
        # A choice made inside an open think block would be filed as thinking.
        if options := self._template.options("off" if request.choices else request.think):
            body["chat_template_kwargs"] = options
        if request.thinking_budget is not None:
            # Newer servers also call it reasoning_budget_tokens. Older ones know only this name.
            body["thinking_budget_tokens"] = request.thinking_budget
            body["reasoning_budget_message"] = f"\n\n{ENOUGH_THINKING}\n"
        if request.choices:
            body["grammar"] = grammar_of(request.choices)
        elif request.schema is not None:
            schema = {"name": "reply", "schema": dict(request.schema)}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        if request.tools and self._template.tools:
            body["tools"] = declare(request.tools)
            if request.choices or request.verbatim:
                body["tool_choice"] = "none"
        elif request.odds:  # The server refuses to stream odds beside tools.
            body |= {"logprobs": True, "top_logprobs": RIVALS}
        return body

    def _messages(self, request: Request) -> list[Message]:
        template, messages = self._template, list(request.messages)
        if template.forgets_at_a_nudge:
            messages = list(nudges_as_responses(messages))
        if request.tools and not template.tools:
            messages = with_tools(messages, request.tools)
        if not template.past_calls:
            messages = list(calls_as_text(messages, template.text_form))
        return normalise(messages, system_role=template.system_role)

    async def _reply_start(self) -> Json:
        """The assistant message that a prefill is added to.

        Before a prefill, the server writes an empty think block without the white space that
        the model was trained on. This puts it back, if the result is the template's own text.
        """
        if self._start is None:
            start = {"role": "assistant", "content": ""}
            with suppress(RefusedError):
                own = await self._render() if self._template.thinks else ""
                if block := _EMPTY_THOUGHT.search(own):
                    padded = start | {"reasoning_content": block[1], "content": block[2]}
                    if await self._render(padded | {"content": f"{block[2]}A"}) == f"{own}A":
                        start = padded
            self._start = start
        return self._start

    async def _render(self, *reply: Json) -> str:
        body = self._body(Request([Message.user("Q")], think="off"))
        body["messages"] += reply
        return await self._apply_template(body)

    async def _apply_template(self, body: Json) -> str:
        answer = await self._connection.fetch(at("/apply-template"), body)
        return str(answer.get("prompt") or "")


async def _parameters(connection: Connection, served_name: str) -> int:
    with suppress(RefusedError):
        models = (await connection.fetch(at("/v1/models"))).get("data") or []
        for model in models:
            match model:
                case {"id": name, "meta": {"n_params": int(count)}}:
                    if name == served_name or len(models) == 1:
                        return count
    return 0


def grammar_of(choices: Sequence[str]) -> str:
    return "root ::= " + " | ".join(map(_gbnf_literal, choices))


def _gbnf_literal(text: str) -> str:
    escaped = (c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08x}" for c in text)
    return f'"{"".join(escaped)}"'

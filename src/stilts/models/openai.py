"""Any server that offers OpenAI's chat completions, even if it offers nothing else."""

import json
import re
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace
from typing import Self
from urllib.parse import urlsplit

from stilts.core.messages import Message
from stilts.core.model import Capabilities, Delta, Lease, Reply, Request, TextDelta
from stilts.models.chat import Completion, chat_body, declare
from stilts.models.connection import Connection, Json, RefusedError
from stilts.models.dialects.reader import Reader
from stilts.models.history import normalise
from stilts.models.prompted import in_plain_text
from stilts.models.settings import Sampling
from stilts.models.vendors import PLAIN, Listing, Vendor, listing_of

_EFFORTS = {"off": "none", "low": "low", "medium": "medium", "high": "high", "max": "high"}
_EXTRAS = frozenset(
    {"stream_options", "reasoning_effort", "top_k", "min_p", "repeat_penalty", "repeat_last_n"}
)
_DISPENSABLE = _EXTRAS | {"temperature", "top_p", "seed", "stream"}


@dataclass(frozen=True)
class _Quirks:
    """What the server's replies and refusals have shown about it."""

    vendor: Vendor = PLAIN
    other_base: bool = False
    tools: bool = True
    system_role: bool = True
    reasoning_field: str = ""
    """Where it puts thinking, and so where it can take it back."""
    refused: frozenset[str] = frozenset()

    def base(self, url: str) -> str:
        """The likelier of the URL with and without `/v1`, or else the other."""
        other = url.removesuffix("/v1") if url.endswith("/v1") else f"{url}/v1"
        return url if bool(urlsplit(url).path) != self.other_base else other

    def without(self, fields: set[str]) -> Self:
        return replace(self, refused=self.refused | fields)

    def after(self, refusal: RefusedError, body: Json, request: Request) -> Self | None:
        """The next way to ask, if the refusal leaves one."""
        words = set(re.findall(r"\w+", refusal.reason.lower()))
        if refusal.status == 404 and "model" not in words and not self.other_base:
            return replace(self, other_base=True)
        if refusal.status not in (400, 422, 500, 501):
            return None
        sent = set(body).union(*body["messages"])
        extras = sent & (_EXTRAS | {self.reasoning_field})
        if named := words & (extras | sent & _DISPENSABLE):
            return self.without(named)
        if "tools" in sent and words & {"tools", "tool", "tool_choice", "function", "functions"}:
            return replace(self, tools=False)
        if self.system_role and {"system", "role"} <= words:
            return replace(self, system_role=False)
        if refusal.status >= 500:
            return None
        if extras:
            return self.without(extras)
        if self.vendor.fields(request):
            return replace(self, vendor=PLAIN)
        return replace(self, tools=False) if "tools" in sent else None


class OpenAIModel:
    def __init__(
        self,
        name: str,
        served_name: str,
        connection: Connection,
        sampling: Sampling,
        window: int,
        listing: Listing,
    ) -> None:
        self.name = name
        self._served_name = served_name
        self._connection = connection
        self._sampling = sampling
        self._window = min(window, listing.window or window)
        self._parallel = listing.parallel
        self._quirks = _Quirks(listing.vendor)
        self._opens_thinking = False

    @classmethod
    async def connect(
        cls, name: str, served_name: str, lease: Lease, sampling: Sampling, context_window: int
    ) -> Self:
        connection = Connection(lease)
        listing = await listing_of(connection, _Quirks().base, served_name)
        return cls(name, served_name, connection, sampling, context_window, listing)

    @property
    def capabilities(self) -> Capabilities:
        vendor = self._quirks.vendor
        return Capabilities(
            self._window,
            native_calls=self._quirks.tools,
            thinking=self._opens_thinking or bool(self._quirks.reasoning_field),
            prefill=vendor.transformers,
            constraints=vendor.choose is not None,
            odds=vendor.transformers,
            vision=True,  # The API has no way to ask, and a server that cannot see refuses.
            parallel=self._parallel,
        )

    async def stream(self, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        able = self.capabilities
        request = request if able.prefill else replace(request, prefill="")
        reader = Reader(request, opens_thinking=self._opens_thinking, thinks=able.thinking)
        completion = Completion(reader)
        quoted = request.choices and self._quirks.vendor.quotes_choices
        async with aclosing(completion.read(self._chunks(request))) as items:
            async for item in items:
                self._opens_thinking = reader.opens_thinking
                if completion.reasoning_field and not self._quirks.reasoning_field:
                    self._quirks = replace(self._quirks, reasoning_field=completion.reasoning_field)
                if quoted and isinstance(item, Reply):
                    item = _unquoted(item, request.choices)
                    yield TextDelta(item.message.text)
                elif quoted and isinstance(item, TextDelta):
                    continue
                yield item

    async def count(self, request: Request) -> None:
        """Chat completions offer no tokenizer."""

    async def aclose(self) -> None:
        """Nothing is held between requests."""

    async def _chunks(self, request: Request) -> AsyncGenerator[Json, None]:
        """Ask for less after each refusal, and remember a way of asking only once it works."""
        quirks, not_found = self._quirks, None
        while True:
            body = self._body(request, quirks)
            async with aclosing(self._post(body, quirks)) as chunks:
                try:
                    first: Json = await anext(chunks, {})
                except RefusedError as refusal:
                    not_found = (not_found or refusal) if refusal.status == 404 else None
                    if not (humbler := quirks.after(refusal, body, request)):
                        raise not_found or refusal from None
                    quirks = humbler
                    continue
                self._quirks = quirks
                yield first
                async for chunk in chunks:
                    yield chunk
                return

    def _post(self, body: Json, quirks: _Quirks) -> AsyncGenerator[Json, None]:
        return self._connection.stream(lambda url: f"{quirks.base(url)}/chat/completions", body)

    def _body(self, request: Request, quirks: _Quirks) -> Json:
        messages = list(request.messages)
        if not quirks.tools:
            messages = in_plain_text(messages, request.tools)
        body = chat_body(
            self._served_name,
            normalise(messages, system_role=quirks.system_role),
            request,
            self._sampling,
            reasoning_field=""
            if quirks.reasoning_field in quirks.refused
            else quirks.reasoning_field,
        )
        if "stream" not in quirks.refused:
            body["stream_options"] = {"include_usage": True}
        if request.think in _EFFORTS:
            body["reasoning_effort"] = _EFFORTS[request.think]
        if request.tools and quirks.tools:
            body["tools"] = declare(request.tools)
        body = {key: value for key, value in body.items() if key not in quirks.refused}
        if quirks.vendor.transformers:
            if request.prefill:
                body["messages"].append({"role": "assistant", "content": request.prefill})
            if "repeat_penalty" in body:
                body["repetition_penalty"] = body.pop("repeat_penalty")
        return body | quirks.vendor.fields(request)


def _unquoted(reply: Reply, choices: Sequence[str]) -> Reply:
    with suppress(ValueError, RecursionError):
        if (choice := json.loads(reply.message.text)) in choices:
            return replace(reply, message=Message.assistant(choice))
    return reply

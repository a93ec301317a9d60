"""The bodies of the requests to one model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from stilts.core.errors import ModelError
from stilts.core.messages import Image, Message
from stilts.core.model import Request, Think
from stilts.models.chat import declare
from stilts.models.connection import Json
from stilts.models.history import normalise
from stilts.models.ollama.entries import Shown
from stilts.models.prompted import PROMPTED, calls_as_text, with_tools
from stilts.models.settings import Sampling


@dataclass(frozen=True)
class Loading:
    """How the model is to be loaded. A request that asked for anything else would reload it."""

    context_window: int
    keep_alive_seconds: int
    threads: int = 0
    """0 leaves the choice to Ollama."""


class Requests:
    def __init__(self, shown: Shown, loading: Loading, sampling: Sampling) -> None:
        self.shown = shown
        self.window = min(loading.context_window, shown.context_window or loading.context_window)
        self.is_cloud = bool(shown.remote_host)
        self.native_calls = "tools" in shown.capabilities
        self.thinks = "thinking" in shown.capabilities
        self._loading = loading
        self._sampling = sampling

    def chat(self, request: Request) -> Json:
        """For `/api/chat`."""
        body = self._common(request) | {"messages": list(_wire(self._messages(request)))}
        if self.thinks and request.think != "auto":
            body["think"] = self._think(request.think)
        if request.tools and self.native_calls:
            body["tools"] = declare(request.tools)
        return body

    def _common(self, request: Request) -> Json:
        # By default Ollama cuts a long prompt, and drops its start to make room for the reply.
        body: Json = {"model": self.shown.name, "truncate": False, "shift": False}
        if not self.is_cloud:
            body["keep_alive"] = self._loading.keep_alive_seconds
        return body | {"options": self._options(request)}

    def _options(self, request: Request) -> Json:
        options = dict(vars(self._sampling))
        options["num_predict"] = request.max_tokens or options["max_tokens"]
        del options["max_tokens"]
        if request.temperature is not None:
            options["temperature"] = request.temperature
        options["stop"] = list(request.stop) or None
        if not self.is_cloud:
            options |= {"num_ctx": self.window, "num_thread": self._loading.threads or None}
        return {name: value for name, value in options.items() if value is not None}

    def _messages(self, request: Request) -> list[Message]:
        messages = list(request.messages)
        if "vision" not in self.shown.capabilities and any(map(_images, messages)):
            raise ModelError(f"ollama:{self.shown.name} cannot see images. Choose a vision model.")
        if not self.native_calls:
            messages = list(calls_as_text(messages, PROMPTED))
            messages = with_tools(messages, request.tools) if request.tools else messages
        return normalise(messages)

    def _think(self, think: Think) -> bool | str:
        # gpt-oss cannot stop thinking. Other models have no levels, and some versions refuse them.
        if self.shown.family in ("gptoss", "gpt-oss"):
            return {"off": "low", "on": "medium", "max": "high"}.get(think, think)
        return think != "off"


def _wire(messages: Sequence[Message]) -> Iterator[Json]:
    names = {call.id: call.name for message in messages for call in message.calls}
    for message in messages:
        optional = {
            "thinking": message.thinking,
            "images": _images(message),
            "tool_calls": [
                {"id": call.id, "function": {"name": call.name, "arguments": call.arguments}}
                for call in message.calls
            ],
            "tool_call_id": message.call_id,
            "tool_name": names.get(message.call_id),
        }
        present = {key: value for key, value in optional.items() if value}
        yield {"role": message.role, "content": message.text, **present}


def _images(message: Message) -> list[str]:
    return [part.base64 for part in message.parts if isinstance(part, Image)]

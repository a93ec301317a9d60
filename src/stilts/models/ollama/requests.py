"""The bodies of the requests to one model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from stilts.core.errors import ModelError
from stilts.core.messages import Image, Message
from stilts.core.model import Request, Think
from stilts.models.chat import RIVALS, declare
from stilts.models.connection import Json
from stilts.models.history import normalise
from stilts.models.ollama.entries import Shown
from stilts.models.prompted import in_plain_text
from stilts.models.settings import Sampling

_NO_PENALTIES = {"repeat_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0}
# gpt-oss always thinks, and takes only these three levels.
_GPT_OSS_LEVELS = {"off": "low", "on": "medium", "max": "high"}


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
        self.sampling = sampling
        self.window = min(loading.context_window, shown.context_window or loading.context_window)
        self.is_cloud = bool(shown.remote_host)
        self.native_calls = "tools" in shown.capabilities
        self.thinks = "thinking" in shown.capabilities
        self.has_think_levels = True
        """Until the server refuses one."""
        self._loading = loading

    def chat(self, request: Request) -> Json:
        body = self._common(request) | {"messages": list(_wire(self._messages(request)))}
        if self.thinks and request.think != "auto":
            body["think"] = self._think(request.think)
        if request.tools and self.native_calls:
            body["tools"] = declare(request.tools)
        if request.schema is not None and not self.is_cloud:
            body["format"] = _without_patterns(request.schema)
        return body

    def render(self, request: Request) -> Json:
        """Asks `/api/chat` for the prompt. A server that ignores this writes only one token."""
        plain = replace(request, think="off", max_tokens=1, odds=False, schema=None)
        return self.chat(plain) | {"_debug_render_only": True, "stream": False}

    def raw(self, request: Request, prompt: str) -> Json:
        """Asks `/api/generate` to continue a rendered prompt."""
        body = self._common(request) | {"prompt": prompt, "raw": True, "think": False}
        images = [image.base64 for image in request.images]
        return body | ({"images": images} if images else {})

    def temperature(self, request: Request) -> float | None:
        usual: float | None = self.sampling.sent.get("temperature")
        return usual if request.temperature is None else request.temperature

    def _common(self, request: Request) -> Json:
        # By default Ollama cuts a long prompt, and drops its start to make room for the reply.
        body: Json = {"model": self.shown.name, "truncate": False, "shift": False}
        if not self.is_cloud:
            body["keep_alive"] = self._loading.keep_alive_seconds
            if request.odds:
                body |= {"logprobs": True, "top_logprobs": RIVALS}
        return body | {"options": self._options(request)}

    def _options(self, request: Request) -> Json:
        sampling = self.sampling
        options = {
            "temperature": self.temperature(request),
            "top_p": sampling.top_p,
            "top_k": sampling.top_k,
            "min_p": sampling.min_p,
            "repeat_penalty": sampling.repeat_penalty,
            "repeat_last_n": sampling.repeat_last_n,
            "seed": sampling.seed,
            "num_predict": request.max_tokens or sampling.max_tokens,
            # These replace the model's own, which may be all that ends its turn.
            "stop": [*request.stop, *self.shown.stops] if request.stop else None,
        }
        if not self.is_cloud:
            options |= {"num_ctx": self.window, "num_thread": self._loading.threads or None}
        return self._penalties(request) | {k: v for k, v in options.items() if v is not None}

    def _penalties(self, request: Request) -> Json:
        """Ollama's default penalty spoils copied code. A model's own holds for its free replies."""
        if request.verbatim:
            return dict(_NO_PENALTIES)
        return {} if "repeat_penalty" in self.shown.parameters else {"repeat_penalty": 1}

    def _messages(self, request: Request) -> list[Message]:
        messages = list(request.messages)
        # Ollama would drop the image without a word.
        if "vision" not in self.shown.capabilities and request.images:
            raise ModelError(f"ollama:{self.shown.name} cannot see images. Choose a vision model.")
        if not self.native_calls:
            messages = in_plain_text(messages, request.tools)
        return normalise(messages)

    def _think(self, think: Think) -> bool | str:
        if self.has_think_levels and self.shown.family in ("gptoss", "gpt-oss"):
            return _GPT_OSS_LEVELS.get(think, think)
        return think if self.has_think_levels and think not in ("on", "off") else think != "off"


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


def _without_patterns(schema: object) -> object:
    """A pattern that its grammar cannot express crashes Ollama's runner."""
    if isinstance(schema, list | tuple):
        return [_without_patterns(item) for item in schema]
    if not isinstance(schema, Mapping):
        return schema
    return {
        key: _without_patterns(value)
        for key, value in schema.items()
        if not (key == "pattern" and isinstance(value, str))
    }

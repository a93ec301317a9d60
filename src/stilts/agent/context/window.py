"""How full the model's window is, and how much of it each kind of text may take."""

import json
import math
from dataclasses import dataclass
from typing import Literal

from stilts.core.errors import ContextOverflowError
from stilts.core.model import CHARS_PER_TOKEN, IMAGE_TOKENS, Model, Request

Part = Literal["result", "evidence", "notes", "memory", "history", "rules"]
Pressure = Literal["low", "rising", "high", "critical"]

_SHARES: dict[Part, float] = {
    "result": 0.15,
    "evidence": 0.12,
    "notes": 0.05,
    "memory": 0.03,
    "history": 0.3,
    "rules": 0.08,
}
_RISING, _HIGH, _CRITICAL = 0.5, 0.75, 0.9
_MOST_RESULT_CHARS = 40_000
_SHORTEST_REPLY = 64
_MESSAGE_BYTES = 24
"""What a template puts around each message."""
_GUESSED_DENSITY, _LEAST_DENSITY = 1 / 3, 1 / 6
_LEAST_IMAGE_TOKENS = 64


@dataclass
class Window:
    size: int
    """In tokens: what is asked for and, once the model is open, what it has."""
    used: int = 0
    _refused_at: float = math.inf
    _density: float = _GUESSED_DENSITY
    """Tokens to a byte, as the server last counted them."""
    _image_tokens: int = IMAGE_TOKENS

    @property
    def fill(self) -> float:
        return self.used / self.size

    @property
    def pressure(self) -> Pressure:
        if self.fill >= _HIGH:
            return "critical" if self.fill >= _CRITICAL else "high"
        return "rising" if self.fill >= _RISING else "low"

    @property
    def is_overfull(self) -> bool:
        return self.used + _SHORTEST_REPLY > self.size

    @property
    def briefing_chars(self) -> int:
        """It is written for an emptied window, so the pressure now does not shrink it."""
        return self.tokens("evidence") * CHARS_PER_TOKEN

    def tokens(self, part: Part) -> int:
        return int(self.size * _SHARES[part])

    def chars(self, part: Part) -> int:
        """A part's cap. It halves as the pressure goes from rising to high."""
        squeeze = min(max((self.fill - _RISING) / (_HIGH - _RISING), 0), 1)
        return int(min(self.tokens(part) * CHARS_PER_TOKEN, _MOST_RESULT_CHARS) * (1 - squeeze / 2))

    def open(self, model: Model) -> None:
        self.size = int(min(model.capabilities.context_window, self._refused_at))

    def estimate(self, request: Request) -> int:
        return self._text_tokens(request) + len(request.images) * self._image_tokens

    async def measure(self, model: Model, request: Request) -> None:
        """No token is shorter than a byte, so a short request needs no trip to the tokenizer."""
        may_press = _bytes(request) > self.size * _HIGH
        if may_press and (counted := await model.count(request)):
            self.learn(request, counted)
        else:
            self.used = self.estimate(request)

    def add(self, text: str) -> None:
        self.used += math.ceil(len(text) * self._density)

    def learn(self, request: Request, tokens: int) -> None:
        # Some servers leave the cached tokens out of their count.
        self.used = tokens
        if images := len(request.images):
            each = (tokens - self._text_tokens(request)) // images
            self._image_tokens = max(each, _LEAST_IMAGE_TOKENS)
        else:
            self._density = max(tokens / _bytes(request), _LEAST_DENSITY)

    def learn_from(self, refusal: ContextOverflowError, request: Request) -> None:
        """A refusal that gives no figures still shows that the window is under this request."""
        self.learn(request, refusal.tokens or self.estimate(request))
        self.size = min(self.size, refusal.window or self.used)
        self._refused_at = self.size

    def _text_tokens(self, request: Request) -> int:
        return math.ceil(_bytes(request) * self._density)


def _bytes(request: Request) -> int:
    texts = [
        f"{tool.name}{tool.description}{json.dumps(tool.parameters)}" for tool in request.tools
    ]
    for message in request.messages:
        texts += [message.text, message.thinking, *(str(call) for call in message.calls)]
    return len("".join(texts).encode(errors="replace")) + _MESSAGE_BYTES * len(request.messages)

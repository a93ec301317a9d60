"""A request reduced to digests: enough to tell later how another differs from it."""

import hashlib
import json
from itertools import takewhile
from typing import Self

from stilts.core.events import MissReason
from stilts.core.messages import Frozen
from stilts.core.model import Model, Request, Think
from stilts.models.chat import declare


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, default=repr).encode()).hexdigest()[:12]


class Shape(Frozen):
    model: str
    tools: str
    system: str
    think: Think
    turns: tuple[str, ...]
    prompt: int = 0
    """The tokens of the prompt that the server has read."""
    output: int = 0

    @classmethod
    def of(cls, request: Request, model: Model) -> Self:
        system = [m.text for m in takewhile(lambda m: m.role == "system", request.messages)]
        return cls(
            model=digest(model.name, model.capabilities.context_window),
            tools=digest(declare(request.tools)),
            system=digest(system),
            think=request.think,
            turns=tuple(
                digest(m.role, m.parts, [(call.name, call.arguments) for call in m.calls])
                for m in request.messages[len(system) :]
            ),
        )

    @property
    def tokens(self) -> int:
        return self.prompt + self.output

    @property
    def fixed(self) -> str:
        """The same for all requests that begin with the same fixed prompt."""
        return digest(self.model, self.tools, self.system, self.think)

    def change_from(self, earlier: "Shape") -> MissReason | None:
        """None if this only adds to the earlier request."""
        changes: dict[MissReason, bool] = {
            "model_changed": self.model != earlier.model,
            "tools_changed": self.tools != earlier.tools,
            "system_changed": self.system != earlier.system,
            "history_rewritten": self.turns[: len(earlier.turns)] != earlier.turns,
            "thinking_changed": self.think != earlier.think,
        }
        return next((reason for reason, changed in changes.items() if changed), None)

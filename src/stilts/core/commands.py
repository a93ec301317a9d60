"""Everything that a front end can ask of a session."""

from typing import Literal

from stilts.core.events import Scope, Wire
from stilts.core.model import Think


class Prompt(Wire):
    cmd: Literal["prompt"] = "prompt"
    text: str = ""
    skill: str = ""
    """The name of a skill to follow."""
    attachments: tuple[str, ...] = ()
    """Paths of files that the user hands over, inside the workspace or not."""
    material: str = ""
    """Text that the request is about, such as a piped diff. It is data, not an instruction."""
    force: bool = False
    """Send it even if it leaves little room in the window."""


class Steer(Wire):
    """Reaches the model at its next step. With no step left to reach, it is the next prompt."""

    cmd: Literal["steer"] = "steer"
    text: str


class SlashCommand(Wire):
    cmd: Literal["command"] = "command"
    text: str


class Compact(Wire):
    cmd: Literal["compact"] = "compact"


class Cancel(Wire):
    cmd: Literal["cancel"] = "cancel"


class Inspect(Wire):
    cmd: Literal["inspect"] = "inspect"


class SetThink(Wire):
    cmd: Literal["set_think"] = "set_think"
    value: Think


class SetTools(Wire):
    cmd: Literal["set_tools"] = "set_tools"
    value: Literal["on", "off"]


class SetModel(Wire):
    cmd: Literal["set_model"] = "set_model"
    value: str
    """A model's reference, or `auto`."""
    url: str = ""
    pin: bool = False
    """For later sessions too."""

    @property
    def as_slash(self) -> str:
        server = f" --url {self.url}" if self.url else ""
        return f"/model {'pin' if self.pin else 'use'} {self.value}{server}"


class Approval(Wire):
    cmd: Literal["approval"] = "approval"
    approval_id: str
    allow: bool
    reason: str = ""
    scope: Scope = "once"
    """One that the request did not offer counts as the widest that it did."""


class Answer(Wire):
    cmd: Literal["answer"] = "answer"
    question_id: str
    text: str = ""
    """Empty declines to answer."""


class Consent(Wire):
    cmd: Literal["consent"] = "consent"
    consent_id: str
    allow: bool


Command = (
    Prompt
    | Steer
    | SlashCommand
    | Compact
    | Cancel
    | Inspect
    | SetThink
    | SetTools
    | SetModel
    | Approval
    | Answer
    | Consent
)

"""From a line of input to a command, or to the reason why it is none."""

from collections.abc import Iterator
from typing import BinaryIO, get_args

from pydantic import ValidationError
from pydantic_core import from_json

from stilts.core.commands import Command, Prompt, Steer
from stilts.core.errors import UsageError

MAX_LINE_BYTES = 8_000_000

_COMMANDS: dict[str, type[Command]] = {
    kind.model_fields["cmd"].default: kind for kind in get_args(Command)
}


def lines_of(stream: BinaryIO) -> Iterator[bytes]:
    """Without the blank ones. Of one that is too long, only enough is kept to show that."""
    while line := stream.readline(MAX_LINE_BYTES + 1):
        rest = line
        while len(rest) > MAX_LINE_BYTES and not rest.endswith(b"\n"):
            rest = stream.readline(MAX_LINE_BYTES + 1)
        if len(line) > MAX_LINE_BYTES or line.strip():
            yield line


def parse(line: bytes) -> Command:
    if len(line) > MAX_LINE_BYTES:
        most = f"{MAX_LINE_BYTES // 10**6} MB"
        raise UsageError(f"The line is over {most}. Save the text to a file, and attach that.")
    try:
        fields = from_json(line.removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        raise UsageError(f"The line is not JSON in UTF-8: {error}.") from None
    name = fields.get("cmd") if isinstance(fields, dict) else None
    if not isinstance(name, str) or name not in _COMMANDS:
        raise UsageError(f'A line is an object whose "cmd" is one of: {", ".join(_COMMANDS)}.')
    try:
        given = {key: value for key, value in fields.items() if value is not None}
        command = _COMMANDS[name].model_validate(given)
    except ValidationError as error:
        problem = error.errors()[0]
        raise UsageError(f"{name}: {problem['loc'][0]}: {problem['msg']}.") from None
    if isinstance(command, Prompt) and not (command.text.strip() or command.skill):
        raise UsageError('A prompt needs a "text" or a "skill".')
    if isinstance(command, Steer) and not command.text.strip():
        raise UsageError('The "text" to steer with is empty.')
    return command

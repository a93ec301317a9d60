"""Skills: instructions in a SKILL.md, which reach the model only when they are called for."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

from stilts.core.commands import Prompt
from stilts.core.errors import ToolError
from stilts.core.tool import Effect, ToolSpec
from stilts.tools.context import ToolContext
from stilts.tools.extensions.text import one_line
from stilts.tools.tool import Tool
from stilts.workspace.text import read_text

MAX_BYTES = 1 << 20
_FILE = "SKILL.md"
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_FRONT_MATTER_CHARS = 16_000
_NAME = re.compile(r"\w[\w.-]{0,63}")
_INVOCATION = re.compile(r"/(\S+)\s*(.*)", re.DOTALL)
_DESCRIPTION_CHARS = 1_024
_MENU_LINE_CHARS = 160
_LISTED_FILES = 40
_ROOM_FOR_NOTES = 100


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    body: str
    folder: Path

    @property
    def text(self) -> str:
        """What the model is given."""
        if not (files := list(islice(self._files(), _LISTED_FILES + 1))):
            return self.body
        names = ", ".join(files[:_LISTED_FILES]) + ", and more" * (len(files) > _LISTED_FILES)
        return f"{self.body}\n\nFiles in {self.folder}, which skill(name, file) reads: {names}"

    def read(self, name: str) -> str:
        path = _real(self.folder / name.replace("\0", ""))
        if not self._holds(path):
            raise ToolError(f"The skill {self.name} has no file {name[:80]!r}.")
        return _read(path)

    def _files(self) -> Iterator[str]:
        for parent, folders, names in os.walk(self.folder):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            for path in (Path(parent, name) for name in sorted(names)):
                if path != self.folder / _FILE and self._holds(_real(path)):
                    yield one_line(path.relative_to(self.folder).as_posix(), 200)

    def _holds(self, real: Path) -> bool:
        """Not what a link leads out to, nor hidden files, where a script's keys are kept."""
        inside = real.is_relative_to(self.folder) and os.access(real, os.F_OK)
        return inside and not any(p.startswith(".") for p in real.relative_to(self.folder).parts)


@dataclass(frozen=True)
class Skills:
    ORIGIN = "skills"

    by_name: Mapping[str, Skill] = field(default_factory=dict)
    """By their names in lower case."""

    def __iter__(self) -> Iterator[Skill]:
        return (self.by_name[name] for name in sorted(self.by_name))

    def __len__(self) -> int:
        return len(self.by_name)

    def get(self, name: str) -> Skill | None:
        return self.by_name.get(name.strip().removeprefix("/").lower())

    def find(self, name: str) -> Skill:
        if skill := self.get(name):
            return skill
        near = get_close_matches(name[:64], self.by_name, n=_LISTED_FILES, cutoff=0)
        known = f"The skills are: {', '.join(near)}." if near else "None is installed."
        raise ToolError(f"There is no skill {name[:64]!r}. {known}")

    def called_for(self, prompt: Prompt) -> Prompt:
        """A prompt that starts `/NAME` asks for that skill."""
        typed = _INVOCATION.fullmatch(prompt.text)
        if not prompt.skill and typed and (skill := self.get(typed[1])):
            return prompt.model_copy(update={"skill": skill.name, "text": typed[2]})
        return prompt

    def instructions(self, name: str) -> str:
        """What goes before a request that names a skill. Nothing, for one that names none."""
        return f"Follow these instructions:\n{self.find(name).text}" if name else ""

    @property
    def tool(self) -> Tool:
        def skill(context: ToolContext, name: str, file: str = "", start: int = 1) -> str:
            """Load a skill's instructions, and follow them."""
            found = self.find(name)
            return _page(found.read(file) if file else found.text, start, context.max_chars)

        return Tool(skill, Effect.READ, origin=self.ORIGIN)

    def declared(self, chars: int) -> ToolSpec:
        """The tool, with as much of a menu as fits: descriptions, or else only names."""
        spec = self.tool.spec
        menu = "; ".join(f"{s.name}: {one_line(s.description, _MENU_LINE_CHARS)}" for s in self)
        if len(menu) > chars:
            menu = one_line(", ".join(skill.name for skill in self), chars)
        return replace(spec, description=f"{spec.description} Skills: {menu}")


def skills_in(root: Path, warn: Callable[[str], None], within: Path | None = None) -> list[Skill]:
    """A project's skills are `within` it: its links must not bring in the user's other files."""
    found = []
    for path in sorted(root.glob("*/[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]")):
        try:
            if within and not all(_real(p).is_relative_to(within) for p in (path, path.parent)):
                raise ToolError("It is a link that leads out of the project.")
            found.append(_parse(path))
        except ToolError as error:
            warn(f"Ignoring the skill {path}. {error}")
    return found


def _parse(path: Path) -> Skill:
    import yaml

    text, folder = _read(path), path.parent.name
    if not (front := _FRONT_MATTER.match(text[:_FRONT_MATTER_CHARS])):
        raise ToolError("It must start with a name and a description between two lines of ---.")
    try:
        # The base loader keeps every value as text, so a skill may be called `no` or `404`.
        fields = yaml.load(front[1], yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        problem = getattr(error, "problem", None) or "it cannot be read"
        raise ToolError(
            f"Its front matter is not YAML: {problem}. Put a value that holds a colon in quotes."
        ) from None
    fields = {key.lower(): v for key, v in fields.items()} if isinstance(fields, dict) else {}
    name, description = fields.get("name"), fields.get("description")
    if not _NAME.fullmatch(folder):
        raise ToolError("Name its folder with up to 64 letters, digits and hyphens.")
    if not (isinstance(name, str) and name.strip().lower() == folder.lower()):
        raise ToolError(f"Its front matter must say `name: {folder}`, as its folder does.")
    if not (isinstance(description, str) and description.strip()):
        raise ToolError("Its front matter needs a description.")
    if not (body := text[front.end() :].strip()):
        raise ToolError("It has no instructions after its front matter.")
    return Skill(folder, one_line(description, _DESCRIPTION_CHARS), body, _real(path.parent))


def _read(path: Path) -> str:
    if os.access(path, os.F_OK) and path.stat().st_size > MAX_BYTES:
        raise ToolError(f"{path.name} is over the limit of 1 MiB.")
    return read_text(path, MAX_BYTES).text


def _page(text: str, start: int, chars: int) -> str:
    lines, room = text.split("\n"), chars - _ROOM_FOR_NOTES
    if not 1 <= start <= len(lines):
        raise ToolError(f"start is a line, from 1 to {len(lines)}.")
    rest = "\n".join(lines[start - 1 :])
    if len(rest) <= chars:
        return rest
    shown = rest[:room].rpartition("\n")[0] or rest[:room]
    following = start + shown.count("\n") + 1
    return f"{shown}\n[There is more. Call again with start={following}.]"


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))

"""The tools that are bound to a session: its evidence, and its project's checkpoints."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from stilts.agent.context.briefing import HEADING, briefing, next_step
from stilts.agent.context.checkpoints import LATEST, Shelf
from stilts.agent.context.rules import project_rules
from stilts.agent.context.working_set import clip, open_questions, state_of
from stilts.core.errors import ToolError
from stilts.core.tool import Effect
from stilts.store.log import Log, WorkState
from stilts.tools.code import codebase_map
from stilts.tools.context import ToolContext
from stilts.tools.tool import Tool

CHECKPOINT_CHARS = 3_000

_RULES_CHARS = 6_000
_ROOM_FOR_NOTES = 80
_LISTED = 20
_TITLE_CHARS = 100


class SessionTools:
    def __init__(self, log: Log | None, state: Path, project: Path) -> None:
        """With no log, as for `stilts tool`, there is no evidence and no work under way."""
        self._log = log
        self.checkpoints = Shelf.of(state, "checkpoints", project)
        self._packets = Shelf.of(state, "bootstrap", project)

    @property
    def tools(self) -> tuple[Tool, ...]:
        bound = (self.read_evidence, self.list_checkpoints, self.read_checkpoint)
        return tuple(Tool(method, Effect.READ) for method in (*bound, self.agent_bootstrap))

    def read_evidence(
        self,
        context: ToolContext,
        id: Annotated[str, Field(description="such as E3")],
        offset: Annotated[int, Field(ge=0, description="characters to skip")] = 0,
    ) -> str:
        """Show an earlier result again, with whatever was left out of it."""
        evidence = self._log.evidence if self._log else []
        digits = id.strip().upper().removeprefix("E")
        if not (digits.isdecimal() and len(digits) < 10 and 0 < int(digits) <= len(evidence)):
            raise ToolError(f"There is no evidence {id[:20]!r}. There are {len(evidence)} results.")
        text = evidence[int(digits) - 1].text
        end = offset + max(context.max_chars - _ROOM_FOR_NOTES, _ROOM_FOR_NOTES)
        more = f"\n[It goes on at offset {end}, of {len(text)}.]" * (end < len(text))
        return text[offset:end] + more or f"It ends at offset {len(text)}."

    def list_checkpoints(self, context: ToolContext) -> str:
        """List this project's checkpoints, newest first."""
        names = self.checkpoints.names()
        lines = [f"{name}  {_title(self.checkpoints.read(name))}" for name in names[:_LISTED]]
        lines += [f"[{len(names) - _LISTED} older ones.]"] * (len(names) > _LISTED)
        return "\n".join(lines) or "There are no checkpoints."

    def read_checkpoint(self, context: ToolContext, id: str = LATEST) -> str:
        """Show a checkpoint: a short statement of the work's state."""
        return self.checkpoints.read(id)

    def agent_bootstrap(self, context: ToolContext, goal: str = "") -> str:
        """Write a Markdown packet from which another model can take over."""
        state = state_of(self._log) if self._log else WorkState()
        goal = goal.strip() or clip("".join(state.requests[:1]), CHECKPOINT_CHARS)
        latest = self.checkpoints.read() if self.checkpoints.names() else ""
        actions = [
            *(f"Read {path}, which was changed." for path in state.changed[-5:]),
            *(f"Look up {name}." for name in open_questions(state)),
            next_step(state) if state.requests else "Read the files at the top of the code map.",
        ]
        sections = {
            "Goal": goal or "None was stated.",
            "Rules": project_rules(context.workspace, _RULES_CHARS),
            "Code map": codebase_map.function(context, goal[-_RULES_CHARS:]).text,
            "Latest checkpoint": latest.removeprefix(HEADING),
            "State now": state.requests and checkpoint_text(state).removeprefix(HEADING),
            "First actions": "\n".join(f"{n}. {step}" for n, step in enumerate(actions, 1)),
        }
        parts = [f"## {title}\n\n{text.strip()}" for title, text in sections.items() if text]
        packet = "\n\n".join([f"# Taking over in {context.workspace.root}", *parts])
        return f"Wrote {self._packets.add(packet)}\n\n{packet}"


def checkpoint_text(state: WorkState) -> str:
    return f"{briefing(state, CHECKPOINT_CHARS)}\n{next_step(state)}"


def _title(checkpoint: str) -> str:
    return checkpoint.removeprefix(HEADING).strip().partition("\n")[0][:_TITLE_CHARS]

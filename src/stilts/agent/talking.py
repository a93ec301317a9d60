"""The tools through which a model works with the user."""

import time
from pathlib import Path
from typing import Annotated

from pydantic import Field

from stilts.agent import checklist
from stilts.agent.context.working_set import clip
from stilts.core.errors import ToolError
from stilts.core.tool import Effect, ToolResult
from stilts.knowledge.terms import rank
from stilts.safety.approvals import Questions
from stilts.store.log import Log
from stilts.store.sessions import Store
from stilts.tools.context import ToolContext
from stilts.tools.tool import Action, Tool

_MOST_OPTIONS = 9
_RECALLED = 5
_RECALLED_CHARS = 600


class UserTools:
    def __init__(self, log: Log | None, questions: Questions, state: Path) -> None:
        """With no log, as for `stilts tool`, there is no session."""
        self._log = log
        self._questions = questions
        self._state = state

    @property
    def tools(self) -> tuple[Tool, ...]:
        reading = (self.ask_user, self.plan, self.recall_chats)
        return (*(Tool(each, Effect.READ) for each in reading), Tool(open_path, Effect.EXECUTE))

    async def ask_user(
        self, context: ToolContext, question: str, options: list[str] | None = None
    ) -> str:
        """Ask the user something that only they can tell you."""
        if not question.strip():
            raise ToolError("The question is empty.")
        offered = (options or [])[:_MOST_OPTIONS]
        if self._log and (answer := await self._questions.ask(question, offered)):
            return f"The user answers: {answer}"
        raise ToolError("There is no answer. Make a safe choice, or say what you need to know.")

    async def plan(
        self,
        context: ToolContext,
        steps: Annotated[str, Field(description="the whole list: - [ ] to do, - [x] done")] = "",
    ) -> str:
        """Write or update your checklist. With no steps, show it."""
        if not self._log:
            raise ToolError("A plan is kept with a session. Use /plan in `stilts chat`.")
        if not steps.strip():
            return self._log.plan.text or "There is no plan."
        checklist.keep(self._log, context.emit, steps)
        upcoming = next(checklist.open_steps(self._log.plan.text), "")
        if self._log.plan.is_proposed:
            return "Saved. The user has yet to accept it, so give your answer now."
        return f"Saved. Next: {upcoming}" if upcoming else "Saved. Every step is done."

    def recall_chats(self, context: ToolContext, query: str) -> str:
        """Search what was said in this folder's other sessions."""
        if not query.strip():
            raise ToolError("The query is empty. Give a few words to look for.")
        with Store(self._state) as store:
            exchanges = store.exchanges(context.workspace.root)
        own = self._log.session_id if self._log else ""
        others = [each for each in exchanges if each.session != own]
        ranked = rank(query, [f"{each.asked}\n{each.answered}" for each in others])
        found = [
            f"{time.strftime('%Y-%m-%d', time.localtime(each.at))}, session {each.session}\n"
            f"User: {clip(each.asked, _RECALLED_CHARS // 2)}\n"
            f"Assistant: {clip(each.answered, _RECALLED_CHARS)}"
            for each in (others[position] for position, _, _ in ranked[:_RECALLED])
        ]
        return "\n\n".join(found) or f"None of the latest {len(others):,} exchanges matches."


def open_path(context: ToolContext, path: str) -> Action:
    """Show the user a file or folder, in their own program for it."""
    real = context.workspace.existing(path)

    async def run() -> ToolResult:
        import click

        if click.launch(str(real)):
            raise ToolError(f"No program here opens {path}. Give the user its path.")
        return ToolResult(f"Opened {path} for the user.")

    concern = "It opens in a program outside the sandbox, which may run it."
    return Action(run, preview=str(real), paths=(), concern=concern, insists=True)

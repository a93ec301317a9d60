"""`stilts chat` at a terminal, where the prompt stays open while the model works."""

import asyncio
from contextlib import aclosing, suppress
from typing import Any

from prompt_toolkit import PromptSession
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.patch_stdout import patch_stdout

from stilts.app.slash import is_command
from stilts.core import events
from stilts.core.commands import Cancel, Steer
from stilts.frontends.cli.conversation import Conversation
from stilts.frontends.cli.dialogs import Dialog
from stilts.frontends.cli.display import Display
from stilts.frontends.cli.terminal import Status, plain

_PASSING_LINES = 8


async def converse(options: dict[str, Any], as_json: bool) -> None:
    with patch_stdout(raw=True):
        await _Keyboard(options, as_json).converse()


class _Above(Status):
    """Its passing display stands above the prompt."""

    def __init__(self, prompt: PromptSession[str]) -> None:
        super().__init__()
        self.shown = ""
        self._app = prompt.app

    def passing(self, text: str) -> None:
        tail = plain(text[-self._app.output.get_size().columns * _PASSING_LINES // 2 :])
        self.shown = "\n".join(tail.split("\n")[-_PASSING_LINES:]) + "\n" * bool(text)
        self._app.invalidate()

    def clear(self) -> None:
        self.passing("")


class _Keyboard(Display):
    def __init__(self, options: dict[str, Any], as_json: bool) -> None:
        self._prompt = PromptSession[str](self._label, erase_when_done=True)
        self._prompt.app.min_redraw_interval = 0.12  # The model needs the cores.
        self._above = _Above(self._prompt)
        super().__init__(self._above, as_json=as_json)
        self._conversation = Conversation(options, self, self._above)
        self._dialogs: list[Dialog] = []
        self._saying: set[asyncio.Task[bool]] = set()
        self._draft_set_aside = ""

    def __call__(self, event: events.Event) -> None:
        if key := events.settled_by(event):
            self._withdraw(key)
        super().__call__(event)

    def put(self, dialog: Dialog) -> None:
        self._dialogs.append(dialog)
        if len(self._dialogs) == 1:
            # What was being typed was not meant as the reply.
            self._draft_set_aside = self._prompt.default_buffer.text
            self._prompt.default_buffer.reset()
            dialog.show(self._above)

    async def converse(self) -> None:
        async with aclosing(self._conversation) as conversation:
            await conversation.open()
            with suppress(EOFError):
                while not conversation.is_over:
                    await self._take_a_line()
            for task in self._saying:
                task.cancel()
            await asyncio.gather(*self._saying, return_exceptions=True)

    async def _take_a_line(self) -> None:
        try:
            line = (await self._prompt.prompt_async()).strip()
        except KeyboardInterrupt:
            line = None
        session = self._conversation.session
        if line is None and session.is_busy:
            self._above.line("Interrupted.", "yellow")
            session.send(Cancel())
        elif self._dialogs:
            self._reply(line or "")
        elif line:
            self._above.line(f"you> {line}", "cyan")
            if session.is_busy and not is_command(line):
                session.send(Steer(text=line))
            else:
                self._saying.add(task := asyncio.create_task(self._conversation.say(line)))
                task.add_done_callback(self._said)

    def _said(self, task: asyncio.Task[bool]) -> None:
        self._saying.discard(task)
        if self._conversation.is_over and self._prompt.app.is_running:
            self._prompt.app.exit(result="")
        self._prompt.app.invalidate()

    def _reply(self, line: str) -> None:
        dialog = self._dialogs[0]
        self._above.line(dialog.prompt + line)
        if isinstance(reply := dialog.read(line), Dialog):
            self._dialogs[0] = reply
        else:
            self._conversation.session.send(reply)

    def _withdraw(self, key: str) -> None:
        was_shown = any(dialog.key == key for dialog in self._dialogs[:1])
        self._dialogs = [dialog for dialog in self._dialogs if dialog.key != key]
        if was_shown and self._dialogs:
            self._dialogs[0].show(self._above)
        elif was_shown:
            self._prompt.default_buffer.insert_text(self._draft_set_aside)

    def _label(self) -> StyleAndTextTuples:
        if self._dialogs:
            return [("bold", plain(self._dialogs[0].prompt))]
        session = self._conversation.session
        idle = "plan> " if session.setup.toolbox.gate.planning else "you> "
        return [
            ("ansibrightblack", self._above.shown),
            ("", "steer> " if session.is_busy else idle),
        ]

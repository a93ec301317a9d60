"""What becomes of a line that the user has entered."""

from contextlib import suppress
from typing import TYPE_CHECKING

from stilts.core import events
from stilts.core.commands import Prompt, Steer
from stilts.core.errors import StiltsError
from stilts.frontends.tui.drawing.blocks import Said

if TYPE_CHECKING:
    from stilts.frontends.tui.screens.chat import ChatScreen

_CLEARING = ("/clear", "/wipe-agent")
_NEXT_MODE = {"auto": "ask", "ask": "all", "all": "auto"}


class Sender:
    def __init__(self, chat: "ChatScreen") -> None:
        self._chat = chat
        self._link = chat.link
        self._last_prompt = ""
        self._is_cycling = False

    @property
    def is_busy(self) -> bool:
        return self._link.is_busy or bool(self._chat.pulse.commands)

    def take(self, event: events.Event) -> None:
        composer = self._chat.composer
        match event:
            case events.SessionOpened():
                self._last_prompt = ""
            case events.RunStarted(content=text):
                self._last_prompt = text
            case events.RunFinished(status="failed", content="", changed=[]) if not composer.text:
                composer.put(self._last_prompt)
                composer.select_all()  # Enter sends it again, and typing replaces it.

    async def submit(self, text: str, *, queues: bool) -> None:
        await self._link.is_open.wait()
        with suppress(StiltsError):  # A full disk must not cost the prompt too.
            self._link.overview.keep_prompt(text)
        await self.carry_out(text, queues=queues)

    async def carry_out(self, text: str, *, queues: bool = False) -> None:
        await self._link.is_open.wait()
        from stilts.app.slash import is_command
        from stilts.frontends.tui.commands import own_command

        name, _, rest = text.partition(" ")
        if own := own_command(text):
            await own(self._chat, rest.strip())
        elif name.lower() == "/queue" and rest.strip():
            self._prompt(rest.strip(), queues=True)
        elif is_command(text):
            await self._command(text)
        else:
            self._prompt(text, queues=queues)

    async def cycle_approval(self) -> None:
        """`all` has to be confirmed. Declining it, or pressing on, passes over it."""
        await self._link.is_open.wait()
        if self._is_cycling:
            self._chat.cards.decline_confirmation()
            return
        self._is_cycling = True
        try:
            said = await self._link.look(
                f"/approve {_NEXT_MODE[self._link.overview.vitals().approve]}"
            )
        except StiltsError:
            said = await self._link.look("/approve auto")
        finally:
            self._is_cycling = False
        self._chat.activity.hint(said)

    def retry(self) -> None:
        if not self._last_prompt:
            raise StiltsError("Nothing has been asked yet.")
        if self._chat.composer.text == self._last_prompt:
            self._chat.composer.clear()
        self._prompt(self._last_prompt, queues=True)

    def _prompt(self, text: str, *, queues: bool) -> None:
        pulse = self._chat.pulse
        if pulse.doing and not queues:
            pulse.steering.append(text)
            self._link.send(Steer(text=text))
        else:
            if self.is_busy:
                pulse.queued.append(text)
            self._link.send(Prompt(text=text))
        self._chat.redraw()

    async def _command(self, text: str) -> None:
        transcript = self._chat.transcript
        transcript.add(said := Said(text))
        self._chat.pulse.commands.append(text)
        try:
            finished = await self._link.command(text)
        finally:
            self._chat.pulse.commands.remove(text)
        if finished.then == "exit":
            self._chat.app.exit()
        elif finished.then == "resume":
            await self._link.change(finished.resume_id)
        elif finished.status == "done" and text.lower() in _CLEARING:
            transcript.blocks[:] = [said]
            transcript.action_jump(to_end=True)

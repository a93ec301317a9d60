"""The slash commands that belong to the app itself. The session has the rest."""

from collections.abc import Awaitable, Callable
from os.path import expanduser
from typing import TYPE_CHECKING

from stilts.core.errors import StiltsError, UsageError
from stilts.frontends.tui.desktop import clipboard, mouse, programs
from stilts.frontends.tui.drawing.blocks import Answer, Block, Said
from stilts.frontends.tui.drawing.markdown import code_in
from stilts.frontends.tui.drawing.text import is_diff
from stilts.frontends.tui.help import help_blocks
from stilts.frontends.tui.screens.models import ModelPicker
from stilts.frontends.tui.screens.reader import Reader
from stilts.frontends.tui.screens.sessions import SessionPicker
from stilts.frontends.tui.themes import THEMES

if TYPE_CHECKING:
    from stilts.frontends.tui.screens.chat import ChatScreen

Handler = Callable[["ChatScreen", str], Awaitable[None]]


async def show_help(chat: "ChatScreen", _: str) -> None:
    """List every key and command."""
    chat.app.push_screen(Reader("Help", *help_blocks(chat.BINDINGS, every_command(chat))))


async def pick_model(chat: "ChatScreen", _: str) -> None:
    """Choose a model."""
    if chosen := await chat.app.push_screen_wait(ModelPicker(chat.link, chat.pulse.model)):
        chat.link.send(chosen)


async def pick_session(chat: "ChatScreen", _: str) -> None:
    """Search the sessions, and name or resume one."""
    if chosen := await chat.app.push_screen_wait(SessionPicker(chat.link.overview)):
        await _change_session(chat, chosen)


async def new_session(chat: "ChatScreen", _: str) -> None:
    """Start a new session in this folder."""
    await _change_session(chat, "")


async def retry(chat: "ChatScreen", _: str) -> None:
    """Send the last prompt again."""
    chat.sender.retry()


async def copy(chat: "ChatScreen", what: str) -> None:
    """Copy the selected block or the last answer, its last code, or the conversation."""
    blocks = chat.transcript.blocks
    answer = next((b.text for b in reversed(blocks) if isinstance(b, Answer) and b.text), "")
    text = chosen.text if (chosen := chat.transcript.chosen) else answer
    if what.lower() == "code":
        text = "".join(code_in(text)[-1:])
    elif what.lower() == "all":
        spoken = (block for block in blocks if isinstance(block, Said | Answer) and block.text)
        text = "\n\n".join("> " * isinstance(block, Said) + block.text for block in spoken)
    elif what:
        raise UsageError("Use /copy, /copy code or /copy all.")
    if not text:
        raise StiltsError("There is nothing to copy.")
    chat.activity.hint(f"Copied {len(text):,} characters.")
    await clipboard.copy(chat.app, text)


async def switch_mouse(chat: "ChatScreen", state: str) -> None:
    """Capture the mouse for clicks and the wheel, or leave it to the terminal."""
    if state.lower() not in ("", "on", "off"):
        raise UsageError("Use /mouse on or /mouse off.")
    mouse.capture(
        chat.app, on := state.lower() == "on" if state else not mouse.is_captured(chat.app)
    )
    captured = "Mouse on: click a block to open it, and drag to copy."
    chat.activity.hint(captured if on else "Mouse off: select and copy as usual in this terminal.")


async def change_theme(chat: "ChatScreen", name: str) -> None:
    """Use the terminal's colours, or a dark or a light theme."""
    if name.lower() not in THEMES:
        raise UsageError(f"Use /theme NAME. The themes are {', '.join(THEMES)}.")
    if chat.app.no_color:
        raise StiltsError("NO_COLOR is set, so no theme applies.")
    chat.app.theme = name.lower()


async def edit(chat: "ChatScreen", name: str) -> None:
    """Open a file, or else the draft, in your editor."""
    editor, composer = chat.link.overview.settings().editor, chat.composer
    if name:
        await programs.edit_file(chat.app, editor, chat.link.root / expanduser(name))  # noqa: PTH111
    else:
        composer.put(await programs.edit_text(chat.app, editor, composer.text))


async def view_diff(chat: "ChatScreen", _: str) -> None:
    """Show what this session has changed."""
    diff, viewer = await chat.link.look("/diff"), chat.link.overview.settings().diff_viewer
    if "\n" not in diff and not is_diff(diff):
        chat.activity.hint(diff)
    elif viewer.strip():
        await programs.view_diff(chat.app, viewer, diff, chat.link.root)
    else:
        chat.app.push_screen(Reader("Changes", Block(diff, spaced=False)))


_OWN: dict[str, Handler] = {
    "/new": new_session,
    "/retry": retry,
    "/copy [code|all]": copy,
    "/mouse [on|off]": switch_mouse,
    "/theme NAME": change_theme,
    "/edit [FILE]": edit,
}
_WHEN_ALONE: dict[str, Handler] = {
    "/help": show_help,
    "/model": pick_model,
    "/sessions": pick_session,
    "/resume": pick_session,
    "/diff": view_diff,
}
"""Commands of the session that, without an argument, have more to offer here."""


def own_command(text: str) -> Handler | None:
    name, _, argument = text.lower().partition(" ")
    usage = next((usage for usage in _OWN if usage.split()[0] == name), "")
    if usage and argument and usage == name:
        raise UsageError(f"Use {usage}, with nothing after it.")
    return _OWN.get(usage) or _WHEN_ALONE.get(text.lower())


def every_command(chat: "ChatScreen") -> dict[str, str]:
    """The usage and summary of each."""
    own = {usage: handler.__doc__ or "" for usage, handler in _OWN.items()}
    return chat.link.overview.commands() | own


async def _change_session(chat: "ChatScreen", resume_id: str) -> None:
    if chat.sender.is_busy:
        raise StiltsError("This session is at work. Wait for it, or stop it with esc.")
    await chat.link.change(resume_id)

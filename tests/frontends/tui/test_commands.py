import re
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
from textual import events

from stilts.app.slash.registry import COMMANDS
from stilts.frontends.tui.commands import every_command
from stilts.frontends.tui.help import described
from stilts.frontends.tui.keys import KEYS
from stilts.frontends.tui.widgets.composer import Composer
from tests.frontends.tui.driving import running
from tests.support.model import ScriptedModel, calls

MANUAL = Path(__file__).parents[3] / "docs" / "tui.md"
EDIT = calls("write_file", path="a.txt", content="fresh\n")


def program(folder, source):
    (script := folder / "program.py").write_text(f"import sys, pathlib\n{source}")
    return f'"{sys.executable}" "{script}"'


async def test_help_and_the_manual_list_every_key_and_command(tmp_path):
    async with running(tmp_path, ScriptedModel(), size=(120, 150)) as user:
        await user.press("f1")
        keys = described([*KEYS, *Composer.BINDINGS])
        names = {usage.split()[0] for usage in every_command(user.chat)}
        await user.sees(*keys.values(), *names)
    documented = set(re.findall(r"`([^` ]+)", MANUAL.read_text("utf-8").lower()))
    assert {key for each in keys for key in each.split(", ")} - documented == set()
    assert names - COMMANDS.keys() - documented == set()


async def test_copy_takes_the_answer_its_code_or_everything(tmp_path):
    answer = "Run:\n```sh\nmake all\n```"
    async with running(tmp_path, ScriptedModel(answer)) as user:
        await user.say("/copy")
        await user.sees("There is nothing to copy.")
        await user.ask("How?")
        for line, copied in (("", answer), ("code", "make all\n"), ("all", f"> How?\n\n{answer}")):
            await user.say(f"/copy {line}")
            await user.until(lambda copied=copied: user.app.clipboard == copied)


async def test_with_capture_a_click_folds_the_wheel_scrolls_and_a_drag_copies(tmp_path):
    model = ScriptedModel(calls("read_file", path="a.txt"), "All read.")
    files = {"a.txt": "".join(f"row {n}\n" for n in range(60))}
    async with running(tmp_path, model, files, size=(120, 30)) as user:
        await user.ask("Look")
        await user.press("f6", "f2")
        await user.sees("Mouse on")
        y = user.row_of("All read.")
        await user.pilot.mouse_down(offset=(4, y))
        await user.pilot.hover(offset=(7, y))
        await user.pilot.mouse_up(offset=(7, y))
        await user.until(lambda: user.app.clipboard == "read")
        await user.pilot.click(offset=(5, user.row_of("read_file")))
        await user.sees("row 20")
        inspected = user.chat.inspector.pane.text
        for _ in range(20):
            user.app.post_message(events.MouseScrollDown(None, 5, 5, 0, 0, 0, False, False, False))
        await user.sees("row 59")
        assert user.chat.inspector.pane.text == inspected and user.chat.composer.has_focus
        await user.say("/mouse off")
        await user.sees("Mouse off")


async def test_themes_change_the_background_and_no_color_leaves_none(tmp_path, monkeypatch):
    async with running(tmp_path, ScriptedModel()) as user:
        assert user.style_of("Stilts, in").bgcolor.is_default
        for theme, is_bright in (("dark", False), ("light", True)):
            await user.ask(f"/theme {theme}")
            assert (sum(user.style_of("Stilts, in").bgcolor.triplet) > 380) is is_bright
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setenv("STILTS_TUI_THEME", "dark")
    async with running(tmp_path, ScriptedModel(EDIT, "Done.")) as user:
        await user.ask("Write")
        await user.sees("+fresh")
        parts = [part for row in user.rows for part in row if part.style and part.text]
        assert not [
            p for p in parts for c in (p.style.color, p.style.bgcolor) if c and not c.is_default
        ]


@pytest.mark.parametrize("where", ["", " {}"])
async def test_the_diff_goes_to_the_viewer_or_else_to_a_page(tmp_path, home, monkeypatch, where):
    read = "open(sys.argv[1])" if where else "sys.stdin"
    viewer = program(home, f"pathlib.Path('seen').write_text({read}.read())") + where
    async with running(tmp_path, ScriptedModel(EDIT, "Done.")) as user:
        monkeypatch.setattr(user.app, "suspend", nullcontext)
        await user.press("ctrl+g")
        await user.sees("This session has changed nothing.")
        await user.ask("Write")
        await user.press("ctrl+g")
        await user.sees("Changes", "+fresh", "esc closes")
        monkeypatch.setenv("STILTS_TUI_DIFF_VIEWER", viewer)
        await user.press("escape", "ctrl+g")
        await user.until(
            lambda: (seen := tmp_path / "seen").exists() and "+fresh" in seen.read_text()
        )


async def test_the_editor_rewrites_the_draft_and_a_missing_one_keeps_it(
    tmp_path, home, monkeypatch
):
    shout = "p = pathlib.Path(sys.argv[1]); p.write_text(p.read_text().upper() + '\\n')"
    monkeypatch.setenv("EDITOR", program(home, shout))
    async with running(tmp_path, ScriptedModel()) as user:
        monkeypatch.setattr(user.app, "suspend", nullcontext)
        await user.paste("quiet")
        await user.press("ctrl+t")
        await user.until(lambda: user.draft == "QUIET")
        monkeypatch.setenv("STILTS_TUI_EDITOR", str(home / "no-editor"))
        await user.press("ctrl+t")
        await user.sees("Error:", "tui.editor")
        assert user.draft == "QUIET"

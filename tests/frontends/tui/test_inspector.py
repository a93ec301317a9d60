import asyncio

from tests.frontends.tui.driving import running
from tests.support.model import ScriptedModel, calls

LABELS = ("Session", "Model ", "Mode ", "Doing", "Context", "Prompt", "Speed", "▾ State")


async def test_the_dashboards_rows_stay_and_each_section_has_its_text(tmp_path):
    model = ScriptedModel(calls("delegate", tasks=["Count the files"]), "One.", "There is one.")
    async with running(tmp_path, model, {"a.txt": "a"}, size=(160, 100)) as user:
        await user.press("f2")
        await user.sees("Nothing has been asked yet.")
        rows = [user.row_of(label) for label in LABELS]
        for line in ("How many files?", "/note Mind the gap", "/remember Tabs are banned"):
            await user.ask(line)
        assert [user.row_of(label) for label in LABELS] == rows
        await user.press("tab", "tab", "f3")
        pane = user.chat.inspector.pane
        wanted = (
            *("How many files?", "There is no plan.", "E1", "Mind the gap", "Tabs are banned"),
            *("There are no checkpoints.", "done: Count the files", "no background tasks"),
            *("cores", "The model server is not running.", "run_finished"),
        )
        await user.until(lambda: all(text in pane.text for text in wanted))


async def test_it_refreshes_by_itself_except_in_copy_mode_where_ctrl_r_still_does(tmp_path):
    async with running(tmp_path, ScriptedModel()) as user:
        link, pane = user.chat.link, user.chat.inspector.pane
        await user.press("f2", "alt+down", *["alt+down"] * 3, "ctrl+o")
        await user.sees("There are no notes.")
        await link.look("/note First")
        await user.sees("First")
        await user.press("f7")
        await link.command("/note Second")
        await asyncio.sleep(0.4)
        assert "Second" not in pane.text
        assert not any(block.text == "Noted." for block in user.chat.transcript.blocks)
        await user.press("ctrl+r")
        await user.sees("Second")
        await user.press("escape", "f2")
        await user.sees("Noted.")

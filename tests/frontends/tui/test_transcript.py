import asyncio
import re

from stilts.core.events import Progress
from stilts.core.messages import Message
from stilts.core.model import Prefilling, Retraction, TextDelta, ThinkingDelta
from tests.frontends.tui.driving import running
from tests.support.model import Hang, ScriptedModel, calls, says

NUMBERED = "".join(f"line {n} of the file\n" for n in range(1, 41))


class Dictated(ScriptedModel):
    """Streams what the test puts in `items`, when it does."""

    def __init__(self):
        super().__init__()
        self.items = asyncio.Queue()

    async def stream(self, request):
        while (item := await self.items.get()) is not None:
            yield item


async def test_a_turn_shows_its_thinking_call_diff_answer_and_record(tmp_path):
    edit = calls("edit_file", path="app.py", old="timeout = 5", new="timeout = 9")
    model = ScriptedModel(edit, says("It is now **nine**.", thinking="A private thought."))
    async with running(tmp_path, model, {"app.py": "timeout = 5\n"}) as user:
        user.type(*"Raise it", "enter")
        await user.sees("> Raise it", "✓ edit_file app.py", "It is now nine.", "Changed: app.py")
        assert user.style_of("nine").bold
        assert user.style_of("-timeout = 5").color.number == 1
        assert user.style_of("+timeout = 9").color.number == 2
        assert "▸ Thinking" in user.screen and "private thought" not in user.screen
        await user.press("ctrl+o")
        await user.sees("A private thought.")


async def test_keys_select_and_fold_blocks(tmp_path):
    model = ScriptedModel(calls("read_file", path="a.txt"), "Read.")
    async with running(tmp_path, model, {"a.txt": NUMBERED}, size=(80, 60)) as user:
        await user.ask("Look")
        await user.sees("line 1 of", "lines in all")
        assert "line 40 of" not in user.screen
        while "line 40" not in getattr(user.chat.transcript.chosen, "text", ""):
            await user.press("alt+up")
        assert user.style_of("read_file").reverse
        await user.press("ctrl+o")
        await user.sees("line 40 of")
        await user.press("tab", "enter")
        await user.no_longer_sees("line 40 of")
        await user.press("f3")
        await user.sees("line 40 of")
        await user.press("f3", "x")
        await user.no_longer_sees("line 40 of")
        assert user.draft == "x"


async def test_scrolling_keeps_its_place_while_the_answer_grows(tmp_path):
    model = Dictated()
    async with running(tmp_path, model) as user:
        await user.say("Count")
        model.items.put_nowait(TextDelta("".join(f"Item {n}.\n\n" for n in range(40))))
        await user.sees("Item 39.")
        await user.press("pageup")
        await user.sees("↓ more")
        before = user.chat.transcript.text
        model.items.put_nowait(TextDelta("The end."))
        await user.until(lambda: "The end." in user.chat.transcript.blocks[-1].text)
        assert user.chat.transcript.text == before
        await user.press("ctrl+end")
        model.items.put_nowait(TextDelta("\n\nAnd more."))
        await user.sees("The end.", "And more.")
        await user.press("ctrl+home")
        await user.sees("> Count")


async def test_prefill_thinking_speed_and_a_retraction_show_as_they_happen(tmp_path):
    model = Dictated()
    async with running(tmp_path, model) as user:
        await user.say("Go")
        model.items.put_nowait(Prefilling(total=1500, cached=1000, processed=1200))
        await user.sees("Reading 200 of 500 new tokens, 1,000 cached", "esc stops")
        for _ in range(12):
            model.items.put_nowait(ThinkingDelta("hm "))
        await user.sees("hm hm", "tok/s")
        model.items.put_nowait(TextDelta("A false start"))
        await user.sees("A false start")
        model.items.put_nowait(Retraction())
        await user.no_longer_sees("A false start")


async def test_the_first_runs_download_shows_its_progress_and_can_be_stopped(tmp_path):
    async with running(tmp_path) as user:
        session = user.chat.link._session

        async def download():
            sizes = {"done": 250 * 10**6, "total": 10**9, "unit": "bytes"}
            session.events.emit(Progress(content="Downloading tiny", **sizes))
            await asyncio.Future()

        session.connect = download
        await user.say("Hello")
        await user.sees("━━━───────── Downloading tiny: 25% (250 of 1,000 MB)")
        await user.press("escape")
        await user.sees("Interrupted.")
        await user.no_longer_sees("Downloading")


async def test_escapes_and_markup_from_anywhere_are_shown_as_text(tmp_path):
    hostile = "\x1b]52;c;eA==\x07[bold red]x[/] [@click=app.quit]y[/]"
    model = ScriptedModel(calls("read_file", path="a.txt"), Hang(f"`{hostile}` <b>List<int>"))
    async with running(tmp_path, model, {"a.txt": hostile}, size=(100, 30)) as user:
        await user.paste(hostile)
        await user.press("enter")
        await user.sees("<b>List<int>")
        assert user.screen.count(r"\x1b]52;c;eA==\x07[bold red]x[/] [@click=app.quit]y[/]") == 3
        assert "\x1b" not in user.screen


async def test_a_long_session_lays_out_only_what_is_in_view_and_clear_empties_it(tmp_path):
    async with running(tmp_path, ScriptedModel(otherwise="Noted.")) as user:
        session = user.chat.link._session
        for n in range(150):
            session.log.append(Message.user(f"Question {n}"))
            session.log.append(Message.assistant(f"Answer {n}"))
    async with running(tmp_path, ScriptedModel(), resume=True) as user:
        await user.sees("> Question 149", "Answer 149")
        assert sum(bool(block._laid_out) for block in user.chat.transcript.blocks) < 30
        await user.ask("/clear")
        await user.sees("Cleared the conversation.")
        assert "Answer 149" not in user.screen


async def test_a_resumed_session_shows_the_record_and_no_withdrawn_answer(tmp_path):
    edit = calls("edit_file", path="a.py", old="5", new="9")
    model = ScriptedModel(calls("read_file", path="b.py"), edit, "See c.py:12.", "Raised.")
    async with running(tmp_path, model, {"a.py": "timeout = 5\n", "c.py": "x = 1\n"}) as user:
        await user.ask("Raise it")
    async with running(tmp_path, ScriptedModel(), resume=True, size=(80, 40)) as user:
        await user.sees("✗ read_file", "✓ edit_file", "+timeout = 9", "Raised.", "Changed: a.py")
        assert "c.py" not in user.screen and "[E" not in user.screen


async def test_a_crowded_status_line_keeps_its_meter_whole(tmp_path):
    async with running(tmp_path, ScriptedModel(otherwise="A plan."), {"a.txt": "Text."}) as user:
        for text in ("/attach a.txt", "/plan Tidy it"):
            await user.ask(text)
        await user.sees("approve auto · planning · 1 attached")
        assert re.search(r"% of [\d.]+k$", user.screen)

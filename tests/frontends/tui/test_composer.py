import asyncio
from contextlib import aclosing, asynccontextmanager

from textual import events

from stilts.frontends.cli.options import session_from
from stilts.frontends.tui.app import StiltsApp
from stilts.frontends.tui.link import Link
from tests.frontends.tui.driving import User, running
from tests.support.files import lay_out
from tests.support.model import Hang, ScriptedModel, calls
from tests.support.server import MockServer, crash, hang


def served_by(server):
    return {"model": "openai:mock", "url": f"{server.url}/v1"}


async def test_a_paste_of_several_lines_is_one_prompt(tmp_path):
    model = ScriptedModel("Seen.")
    async with running(tmp_path, model) as user:
        await user.paste("one\r\ntwo\rthree")
        user.type("ctrl+j", "4", "\\", "enter", "5")
        await user.until(lambda: user.draft == "one\ntwo\nthree\n4\n5")
        assert not model.requests
        await user.press("enter")
        await user.sees("Seen.")
        assert model.last_said == "one\ntwo\nthree\n4\n5"


async def test_history_keeps_the_draft_and_outlasts_the_app(tmp_path):
    async with running(tmp_path, ScriptedModel(otherwise="Yes.")) as user:
        await user.ask("first")
        await user.ask("/notes")
    async with running(tmp_path, ScriptedModel()) as user:
        await user.paste("draft")
        seen = []
        for key in ("up", "up", "up", "down", "down"):
            await asyncio.sleep(0.02)
            await user.press(key)
            seen.append(user.draft)
        assert seen == ["/notes", "first", "first", "/notes", "draft"]


async def test_a_wheel_that_arrives_as_arrows_scrolls_and_leaves_the_draft(tmp_path):
    async with running(tmp_path, ScriptedModel("".join(f"Row {n}.\n" for n in range(60)))) as user:
        await user.ask("Count")
        await user.paste("draft")
        arrows = [events.Key("up", None) for _ in range(3)]
        for arrow in arrows:
            arrow.time = arrows[0].time
            user.app.post_message(arrow)
        await user.sees("↓ more")
        assert user.draft == "draft"


async def test_commands_skills_and_files_are_completed(tmp_path, home):
    skill = "---\nname: tidy\ndescription: Tidy a file.\n---\nBe tidy."
    lay_out(home, {"skills/tidy/SKILL.md": skill})
    files = {"src/client.py": "", "my notes.md": "", ".gitignore": "*.log", "client.log": ""}
    async with running(tmp_path, ScriptedModel(), files) as user:
        user.type(*"/metr")
        await user.sees("Show tokens, cache reuse")
        await user.press("enter")
        await user.sees("Index reuse")
        user.type(*"/ti")
        await user.sees("Tidy a file.")
        user.type("tab", *"@cli")
        await user.sees("src/client.py")
        assert "client.log" not in user.screen
        user.type("enter", *"@not", "tab")
        await user.until(lambda: user.draft == "/tidy src/client.py `my notes.md` ")
        user.type("@")
        await user.sees(".gitignore")
        await user.press("escape")
        await user.no_longer_sees(".gitignore")
        user.app.screen.composer.suggest()  # As when the list of files comes late.
        assert user.app.screen.menu.current is None


async def test_a_file_dropped_from_elsewhere_is_attached(tmp_path):
    lay_out(tmp_path, {"work/a.txt": "", "the memo.txt": "The code is 4711."})
    model = ScriptedModel("It is 4711.")
    async with running(tmp_path / "work", model) as user:
        await user.paste(f"'{tmp_path / 'the memo.txt'}' ")
        await user.press("enter")
        await user.sees("Attached", "1 attached")
        await user.ask("What is the code?")
        assert any("4711" in message.text for message in model.requests[-1].messages)


async def test_enter_steers_a_run_and_ctrl_s_queues(tmp_path):
    released = asyncio.Event()

    class Slow(ScriptedModel):
        async def stream(self, request):
            await released.wait()
            async for item in super().stream(request):
                yield item

    model = Slow(calls("list_files"), "Steered.", "Second done.")
    async with running(tmp_path, model, size=(80, 40)) as user:
        await user.say("Start")
        await user.sees("Working")
        await user.say("Use tabs")
        await user.say("Then this", "ctrl+s")
        await user.sees("At the next step: Use tabs", "Queued: Then this")
        released.set()
        await user.sees("> Use tabs", "Steered.", "> Then this", "Second done.")
        assert "Queued" not in user.screen and "next step" not in user.screen


async def test_escape_closes_the_request_before_its_first_token(tmp_path):
    with MockServer() as server:
        server.queue(hang())
        async with running(tmp_path, **served_by(server)) as user:
            await user.say("Hello")
            await user.until(server.hanging.is_set)
            await user.sees("openai:mock · local · free · approve auto", "% of 16.4k")
            await user.paste("next")
            await user.press("escape")
            await user.sees("Interrupted.")
            await user.until(server.disconnected.is_set)
            assert user.draft == "next"


async def test_a_lost_server_gives_an_error_a_retry_and_the_prompt_back(tmp_path):
    with MockServer() as server:
        server.queue(*[crash("Hal")] * 4, "Back again.")
        async with running(tmp_path, size=(80, 40), **served_by(server)) as user:
            await user.ask("Are you there?")
            await user.sees("Error:", "F5 sends the prompt again.")
            assert user.draft == "Are you there?"
            user.type(*"new", "f5")
            await user.until(lambda: user.screen.count("F5 sends") == 2)
            await user.press("f5")
            await user.sees("Back again.")
            assert user.draft == "new"


async def test_ctrl_c_stops_then_clears_then_leaves(tmp_path):
    async with running(tmp_path, ScriptedModel(Hang("So"))) as user:
        await user.say("Go")
        await user.paste("draft")
        await user.press("ctrl+c")
        await user.sees("Interrupted.")
        await user.press("ctrl+c", "ctrl+c")
        await user.sees("Press ctrl+c again")
        assert (user.draft, user.app.return_code) == ("", None)
        await user.press("ctrl+c")
        assert user.app.return_code == 0


async def test_what_is_entered_before_the_session_is_open_waits_for_it(tmp_path):
    may_open = asyncio.Event()

    @asynccontextmanager
    async def late(options, sink):
        await may_open.wait()
        async with session_from(options, sink) as session:
            yield session

    app = StiltsApp(link := Link({"directory": tmp_path}, late))
    async with aclosing(link), app.run_test() as pilot:
        user = User(app, pilot)
        await user.press("f2", "f2", "escape", "ctrl+o")
        await user.say("/notes")
        may_open.set()
        await user.sees("> /notes", "There are no notes.")


async def test_a_long_paste_can_be_undone_and_redone(tmp_path):
    async with running(tmp_path, ScriptedModel()) as user:
        await user.paste(pasted := "line\n" * 40)
        await user.press("ctrl+z")
        assert user.draft == ""
        await user.press("ctrl+y")
        assert user.draft == pasted

"""Commands in, numbered events out, and a log that resumes."""

import asyncio
import json
import threading
from dataclasses import replace

import pytest

from stilts.app.wiring import Launch
from stilts.core import events
from stilts.core.commands import Approval, Cancel, Inspect, Prompt, SetThink, SetTools
from stilts.core.errors import ContextOverflowError, StiltsError
from stilts.core.tool import Effect
from stilts.models.history import normalise
from stilts.store.sessions import Store
from stilts.tools.catalog import Catalog
from stilts.tools.tool import tool
from tests.support.model import Hang, ScriptedModel, calls, talking_to
from tests.support.runtime import eventually

WRITE = calls("write_file", path="note.txt", content="hello\n")


async def test_events_are_numbered_and_each_run_ends_once(tmp_path):
    async with talking_to(ScriptedModel(WRITE, "Done.", "Yes."), tmp_path) as talk:
        talk.session.send(Prompt(text="Write a note."))
        talk.session.send(Prompt(text="Is that all?"))
        await eventually(lambda: len(talk.seen(events.RunFinished)) == 2)
    wire = [json.loads(event.to_json()) for event in talk.events]
    assert [event["seq"] for event in wire] == list(range(1, len(wire) + 1))
    assert [event["type"] for event in wire] == [
        *("session_opened", "session_assigned", "run_started"),
        *("tool_call_detected", "tool_started", "tool_finished", "message_delta", "run_finished"),
        *("run_started", "message_delta", "run_finished"),
    ]
    assert len({event["runId"] for event in wire[2:]}) == 2
    assert {(e["chatId"], e["model"]) for e in wire[3:]} == {(talk.session.info.id, "scripted")}


async def test_the_log_is_on_disk_while_the_run_goes_on(tmp_path, home):
    def count_stored(request):
        with Store(home) as store:
            return " ".join(m.role for m in store.read(store.recent()[0]).messages)

    async with talking_to(ScriptedModel(WRITE, count_stored), tmp_path) as talk:
        assert (await talk.ask("Write a note.")).content == "user assistant tool"


async def test_a_resumed_session_extends_the_cached_prompt(tmp_path):
    model = ScriptedModel(WRITE, "Done.", "I wrote note.txt.")
    async with talking_to(model, tmp_path, system="Be brief.") as talk:
        await talk.ask("Write a note.")
    async with talking_to(model, tmp_path, launch=Launch(resume=True)) as resumed:
        assert (await resumed.ask("What did you do?")).status == "done"
    [opened] = resumed.seen(events.SessionOpened)
    assert (opened.chat_id, len(opened.messages)) == (talk.session.info.id, 4)
    assert model.requests[-1].messages[0].text == "Be brief."


async def test_half_a_character_from_a_model_spoils_neither_the_run_nor_the_log(tmp_path):
    model = ScriptedModel(calls("list_files", pattern="\udcff"), "Half \ud83d.", "Yes.")
    async with talking_to(model, tmp_path) as talk:
        assert (await talk.ask("Look.")).status == "done"
    assert all(json.loads(event.to_json()) for event in talk.events)
    async with talking_to(model, tmp_path, launch=Launch(resume=True)) as talk:
        await talk.ask("Still there?")
    assert model.requests[-1].messages[-2].text == "Half ?."


async def test_an_open_session_cannot_be_run_twice(tmp_path):
    async with talking_to(ScriptedModel(), tmp_path) as talk:
        launch = Launch(resume_id=talk.session.info.id)
        with pytest.raises(StiltsError, match="open in another process"):
            async with talking_to(ScriptedModel(), tmp_path, launch=launch):
                pass


async def test_cancelling_closes_the_stream_and_the_conversation_goes_on(tmp_path):
    model = ScriptedModel(Hang("Once upon"), "Yes.")
    async with talking_to(model, tmp_path) as talk:
        running = asyncio.create_task(talk.ask("Tell a story."))
        await model.hanging.wait()
        talk.session.send(Cancel())
        assert ((await running).status, model.abandoned) == ("canceled", 1)
        talk.session.send(Cancel())
        await asyncio.sleep(0)
        assert (await talk.ask("Still there?")).status == "done"
    assert model.requests[-1].messages[2].text == "Once upon [Interrupted.]"


async def test_a_cancel_right_after_its_prompt_is_not_lost(tmp_path):
    async with talking_to(ScriptedModel(Hang()), tmp_path) as talk:
        talk.session.send(Prompt(text="Tell a story."))
        talk.session.send(Cancel())
        await eventually(lambda: talk.seen(events.RunFinished))
    assert [event.status for event in talk.seen(events.RunFinished)] == ["canceled"]


async def test_roles_still_alternate_after_an_interrupted_call(tmp_path):
    model = ScriptedModel(WRITE, "Yes.")
    async with talking_to(model, tmp_path, approve="ask", allow=None) as talk:
        running = asyncio.create_task(talk.ask("Write a note."))
        await eventually(lambda: talk.seen(events.ApprovalRequested))
        talk.session.send(Cancel())
        await running
        await talk.ask("Still there?")
    assert talk.seen(events.ApprovalDecided)[0].content == "expired"
    assert not (tmp_path / "note.txt").exists()
    roles = [message.role for message in normalise(model.requests[-1].messages)]
    assert roles == ["system", "user", "assistant", "tool", "assistant", "user"]


async def test_an_approval_shows_the_diff_and_can_last_the_session(tmp_path):
    again = calls("write_file", path="other.txt", content="x")
    model = ScriptedModel(WRITE, again, "Done.")
    async with talking_to(model, tmp_path, approve="ask", allow=None) as talk:
        running = asyncio.create_task(talk.ask("Write two notes."))
        await eventually(lambda: talk.seen(events.ApprovalRequested))
        [asked] = talk.seen(events.ApprovalRequested)
        talk.session.send(Approval(approval_id="stale", allow=True))
        talk.session.send(Approval(approval_id=asked.approval_id, allow=True, scope="session"))
        assert (await running).changed == ["note.txt", "other.txt"]
    assert "+hello" in asked.preview
    assert "No call is waiting" in talk.seen(events.Failure)[0].error


async def test_a_prompt_that_overflows_does_not_spoil_later_turns(tmp_path):
    model = ScriptedModel(ContextOverflowError("Too long."), "Hello.")
    async with talking_to(model, tmp_path, {"a.txt": "x"}) as talk:
        assert (await talk.ask("A long text. " * 400)).status == "failed"
        model.may_rewrite("the prompt that did not fit is dropped")
        await talk.ask("Hi.")
    assert not any("A long text" in message.text for message in model.requests[-1].messages)


async def test_inspect_shows_what_is_sent_and_switches_apply_from_the_next_run(tmp_path):
    model = ScriptedModel(otherwise="Hello.", context_window=4096)
    async with talking_to(model, tmp_path) as talk:
        await talk.ask("Hi.")
        for command in (Inspect(), SetThink(value="off"), SetTools(value="off")):
            talk.session.send(command)
        model.may_rewrite("the user turned the tools off")
        await talk.ask("Hi again.")
    [shown], (first, second) = talk.seen(events.Inspected), model.requests
    assert shown.system == first.messages[0].text
    assert [each["function"]["name"] for each in shown.tools] == [each.name for each in first.tools]
    assert (second.think, second.tools) == ("off", ())


async def test_a_tools_progress_arrives_on_the_loop_and_its_text_is_capped(tmp_path):
    @tool(Effect.READ)
    def chatter(context):
        context.emit(events.Progress(content="Working"))
        return "x" * 100_000

    threads = set()
    model = ScriptedModel(calls("chatter"), "Done.")
    async with talking_to(model, tmp_path) as talk:
        talk.session.setup.toolbox = replace(talk.session.setup.toolbox, catalog=Catalog([chatter]))
        talk.session.events.subscribe(lambda event: threads.add(threading.current_thread()))
        await talk.ask("Go.")
    assert talk.seen(events.Progress)
    assert threads == {threading.current_thread()}
    assert len(model.last_said) < 11_000
    assert "more characters were left out" in model.last_said


async def test_the_scripted_model_fails_a_test_that_breaks_the_cached_prefix(tmp_path):
    async with talking_to(ScriptedModel(otherwise="Hello."), tmp_path) as talk:
        await talk.ask("Hi.")
        talk.session.setup.options = replace(talk.session.setup.options, system="It is noon.")
        with pytest.raises(pytest.fail.Exception, match="cached prefix"):
            await talk.ask("Hi again.")

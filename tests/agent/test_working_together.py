"""Steering, questions, plans, earlier chats and child agents."""

import asyncio

import pytest

from stilts.agent import checklist
from stilts.app.wiring import Launch
from stilts.core import events
from stilts.core.commands import Answer, Cancel, Prompt, Steer
from stilts.core.errors import UsageError
from stilts.core.tool import Effect
from stilts.tools.tool import Tool
from tests.support.files import contents
from tests.support.model import USAGE, Hang, ScriptedModel, calls, talking_to

WRITE = calls("write_file", path="new.txt", content="hello")


def statuses(talk):
    return [(event.tool_name, event.tool_status) for event in talk.seen(events.ToolFinished)]


def steering(talks, reply):
    def reply_while_the_user_types(request):
        talks[0].session.send(Steer(text="Call it other.txt."))
        return reply

    return reply_while_the_user_types


async def test_steering_overtakes_a_call_and_reaches_the_next_step(tmp_path):
    talks = []
    model = ScriptedModel(steering(talks, WRITE), "All right.")
    async with talking_to(model, tmp_path) as talk:
        talks.append(talk)
        await talk.ask("Go.")
    heard = model.requests[-1].messages[-1]
    assert (heard.role, heard.text, heard.from_harness) == ("user", "Call it other.txt.", False)
    assert statuses(talk) == [("write_file", "skipped")]


async def test_steering_that_comes_too_late_is_the_next_prompt(tmp_path):
    talks = []
    model = ScriptedModel(steering(talks, "Hello."), "All right.")
    async with talking_to(model, tmp_path) as talk:
        talks.append(talk)
        await talk.ask("Hi.")
        await talk.session.settle()
    assert [e.content for e in talk.seen(events.RunFinished)] == ["Hello.", "All right."]


async def test_a_report_from_the_background_is_not_the_users_word(tmp_path):
    model = ScriptedModel("Hello.")
    async with talking_to(model, tmp_path) as talk:
        talk.session.setup.toolbox.context.interrupt("The build ended.")
        await talk.ask("Hi.")
    assert (model.last_said, model.requests[0].messages[-1].from_harness) == (
        "The build ended.",
        True,
    )


@pytest.mark.parametrize(("text", "told"), [("red", "answers: red"), ("", "no answer")])
async def test_ask_user_waits_for_the_answer(tmp_path, text, told):
    model = ScriptedModel(calls("ask_user", question="Which?", options=["red", "blue"]), "Good.")
    async with talking_to(model, tmp_path) as talk:
        run = asyncio.create_task(talk.ask("Go."))
        while not (asked := talk.seen(events.QuestionAsked)):
            await asyncio.sleep(0.01)
        talk.session.send(Answer(question_id=asked[0].question_id, text=text))
        await run
    assert (asked[0].options, told in model.last_said) == (("red", "blue"), True)


@pytest.mark.parametrize(
    "written",
    ["1. Fix it\n2) Test", "* Fix it\r\n* Test\r\n", "Fix it\n\nTest", "[ ] Fix it\n- [] Test"],
)
def test_any_list_becomes_a_checklist(written):
    assert checklist.as_checklist(written) == "- [ ] Fix it\n- [ ] Test"


async def test_a_plan_only_reads_until_it_is_accepted_even_after_a_resume(tmp_path):
    model = ScriptedModel(WRITE, calls("run_shell", command="touch x"), "1. Write new.txt")
    async with talking_to(model, tmp_path, approve="all") as talk:
        await talk.session.command("/plan Create new.txt")
    assert [status for _, status in statuses(talk)] == ["disabled", "disabled"]
    model = ScriptedModel(WRITE, "Not yet.")
    async with talking_to(model, tmp_path, launch=Launch(resume=True)) as talk:
        await talk.ask("Just do it.")
        assert contents(tmp_path) == {}
        assert (await talk.session.command("/plan")).content == "- [ ] Write new.txt"
        model.queue(WRITE, calls("plan", steps="- [x] Write new.txt"), "Done.")
        assert (await talk.session.command("/plan accept")).status == "done"
        assert talk.session.log.plan.text == "- [x] Write new.txt"
    assert (tmp_path / "new.txt").exists()


async def test_recall_chats_finds_this_folders_other_sessions_only(tmp_path):
    for folder, answer in (("here", "We chose SQLite."), ("elsewhere", "We chose Redis.")):
        async with talking_to(ScriptedModel(answer), tmp_path / folder, {"a": ""}) as talk:
            await talk.ask("Which database?")
    model = ScriptedModel(calls("recall_chats", query="database"), "SQLite.")
    async with talking_to(model, tmp_path / "here") as talk:
        await talk.ask("What database was it, again?")
    assert ["SQLite" in model.last_said, "Redis" in model.last_said] == [True, False]
    assert "again" not in model.last_said


async def test_a_child_starts_clean_and_its_edit_is_the_parents_to_report_and_undo(tmp_path):
    model = ScriptedModel(calls("delegate", tasks="Make a file."), WRITE, "Made.", "It is done.")
    async with talking_to(model, tmp_path) as talk:
        finished = await talk.ask("PARENT'S WORDS")
        assert (finished.status, finished.changed) == ("done", ["new.txt"])
        assert finished.usage.output_tokens == 4 * USAGE.output_tokens
        assert "Made.\nChanged: new.txt" in model.last_said
        await talk.session.command("/undo")
        assert (await talk.session.command("/undo")).status == "failed"
    first = model.requests[1]
    assert ([m.text for m in first.messages[1:]], first.slot) == (["Make a file."], 1)
    assert "delegate" not in str(first.tools)
    assert (len(talk.seen(events.RunFinished)), contents(tmp_path)) == (1, {})
    assert talk.seen(events.ToolFinished)[0].agent == talk.seen(events.AgentFinished)[0].agent != ""


async def test_a_child_has_no_more_than_its_parent(tmp_path):
    model = ScriptedModel(WRITE, calls("delegate", tasks=["More."]), "I cannot.")
    async with talking_to(model, tmp_path, allow=False, approve="ask") as talk:
        await talk.session.command("/delegate Make a file.")
    assert statuses(talk)[:2] == [("write_file", "denied"), ("delegate", "disabled")]
    assert talk.seen(events.ApprovalRequested)[0].agent


async def test_a_profile_sets_prompt_tools_and_budget(tmp_path):
    agents = {"reader": {"prompt": "Only read.", "tools": ["read_*"], "max_steps": 2}}
    model = ScriptedModel(otherwise=WRITE)
    async with talking_to(model, tmp_path, agents=agents) as talk:
        ended = await talk.session.command("/delegate @reader Look.")
        assert "reader" in (await talk.session.command("/delegate @writer Look.")).content
    assert (ended.status, len(model.requests), contents(tmp_path)) == ("failed", 2, {})
    model = ScriptedModel(WRITE, "No.")
    async with talking_to(model, tmp_path, agents=agents, launch=Launch(agent="reader")) as talk:
        await talk.ask("Look.")
    assert (model.requests[0].messages[0].text, contents(tmp_path)) == ("Only read.", {})
    with pytest.raises(UsageError, match="There are: reader"):
        async with talking_to(model, tmp_path, agents=agents, launch=Launch(agent="x")):
            pass


async def test_children_run_as_many_at_once_as_the_server_offers_and_end_with_the_parent(tmp_path):
    model = ScriptedModel(calls("delegate", tasks=["A.", "B.", "C."]), otherwise=Hang(), parallel=2)
    async with talking_to(model, tmp_path) as talk:
        talk.session.send(Prompt(text="Go."))
        while len(model.requests) < 3:
            await asyncio.sleep(0.01)
        talk.session.send(Cancel())
        await talk.session.settle()
    assert sorted(request.lane for request in model.requests[1:]) == [0, 1]
    assert "write_file" not in str(model.requests[-1].tools)
    assert [e.status for e in talk.seen(events.AgentFinished)] == ["canceled"] * 2
    assert [e.status for e in talk.seen(events.RunFinished)] == ["canceled"]


async def test_a_list_in_answer_to_a_question_does_not_replace_the_plan(tmp_path):
    model = ScriptedModel("1. Set the port", "- One risk\n- Another", "- [ ] Set the host")
    async with talking_to(model, tmp_path) as talk:
        await talk.session.command("/plan Change the port")
        await talk.ask("What are the risks?")
        assert talk.session.log.plan.text == "- [ ] Set the port"
        assert "plan is as it was" in talk.seen(events.Notice)[-1].content
        await talk.ask("The host instead.")
        assert talk.session.log.plan.text == "- [ ] Set the host"


async def test_children_side_by_side_get_no_tool_of_a_server(tmp_path):
    def deploy(context) -> str:
        return "Deployed."

    model = ScriptedModel(calls("delegate", tasks=["A.", "B."]), calls("deploy"), otherwise="No.")
    tools = [Tool(deploy, Effect.NETWORK, origin="MCP server ops")]
    async with talking_to(model, tmp_path, tools=tools, approve="all") as talk:
        await talk.ask("Go.")
    assert statuses(talk)[0] == ("deploy", "disabled")

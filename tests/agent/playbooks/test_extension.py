"""Guided mode reaching the user's own tools, skills and playbooks."""

import json

import pytest

from stilts.core.events import Notice
from tests.support.extensions import add_program, install_package, skill_text
from tests.support.model import talking_to
from tests.support.narrow import RuledModel

FIELDS = {"city": {"type": "string", "minLength": 2}, "days": {"type": "integer"}}
FORECAST = {
    "description": "The weather.",
    "parameters": {"properties": FIELDS, "required": ["city"]},
}
HAIKU = {".agents/skills/haiku/SKILL.md": skill_text("haiku"), "notes.txt": "It rained.\n"}
PLAYBOOKS = '''
from stilts import Answer, playbook

@playbook
async def census(run, task):
    """Count the files."""
    return Answer(f"There are {len(task.files)} files.")

@playbook
async def clumsy(run, task):
    """Tidy the files."""
    await run.call("write_file", path="half.txt", content="x")
    return 1 / 0
'''
ENTRY_POINTS = "[stilts.plugins]\nown = own\nwrong = own:Answer\n"


@pytest.fixture
def forecast(home):
    add_program(home / "tools/forecast", "cat", json.dumps(FORECAST))


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ('{"city": "Oslo", "days": 3}', {"city": "Oslo", "days": 3}),
        ('Here:\n```json\n{"city": "Oslo", "days": 7, "x": 3}\n```', {"city": "Oslo"}),
        (['{"city": "O"}', '{"city": "Oslo"}'], {"city": "Oslo"}),
    ],
)
async def test_a_tool_is_called_with_what_the_request_gives(forecast, play, written, sent):
    played = await play({}, "Oslo's weather for 3 days?", call="yes", prose=written)
    assert json.loads(played.text) == sent
    assert played.sources == [f"forecast {json.dumps(sent)}"]


async def test_arguments_that_stay_wrong_run_nothing(forecast, play):
    played = await play({}, "The weather?", call="yes", prose='{"days": 1}')
    assert played.status == "failed"
    assert "'city' is a required property" in played.error and "/tool forecast" in played.error


async def test_a_made_up_figure_is_refused_and_a_made_up_text_is_owned_up_to(forecast, play):
    played = await play({}, "The weather?", call="yes", prose='{"city": "Zone 51"}')
    assert played.status == "failed" and "It made up city: Zone 51." in played.error
    played = await play({}, "The weather?", call="yes", prose='{"city": "Paris"}')
    assert played.text.startswith("I am not sure. The model chose city by itself.")


async def test_a_denied_call_ends_the_run(forecast, play):
    rules = {"call": "yes", "prose": '{"city": "Oslo"}'}
    played = await play({}, "Oslo?", settings={"approve": "ask", "allow": False}, **rules)
    assert played.status == "denied"


@pytest.mark.parametrize(("said", "is_used"), [("It peaks at 200.", True), ("At 999.", False)])
async def test_a_long_result_is_put_briefly_only_in_its_own_figures(home, play, said, is_used):
    add_program(home / "tools/forecast", "seq 200", json.dumps(FORECAST))
    played = await play({}, "Oslo's peak?", call="yes", prose=['{"city": "Oslo"}', said])
    assert played.text.startswith(said if is_used else "1\n2\n3\n")


async def test_a_request_for_no_extension_goes_its_usual_way(home, play):
    alone = await play({}, "Hello", intent="reply", reply="Hello.")
    add_program(home / "tools/forecast", "cat", json.dumps(FORECAST))
    beside = await play({}, "Hello", intent="reply", reply="Hello.")
    assert alone.text == beside.text == "Hello."
    assert [len(each.asked["call"]) for each in (alone, beside)] == [0, 1]


@pytest.mark.parametrize("request_", ["/haiku about notes.txt", "A poem about notes.txt"])
async def test_a_skill_is_followed_with_the_named_files_in_view(tmp_path, request_):
    model = RuledModel(call="yes", intent="reply", reply="Soft rain.")
    async with talking_to(model, tmp_path, HAIKU, guidance="guided") as talk:
        assert (await talk.ask(request_)).content == "Soft rain."
    seen = "\n".join(message.text for message in model.requests[-1].messages)
    assert "Use three lines." in seen and "It rained." in seen
    assert not model.requests[-1].tools


async def test_a_named_skill_that_is_to_act_gets_the_tools(tmp_path):
    model = RuledModel(intent="run", reply="It cannot be done.")
    async with talking_to(model, tmp_path, HAIKU, guidance="guided") as talk:
        await talk.ask("/haiku and run it")
    assert model.requests[-1].tools


async def test_a_registered_playbook_answers_and_a_broken_one_costs_a_warning(
    home, tmp_path, monkeypatch
):
    install_package(home / "site", monkeypatch, "own", PLAYBOOKS, ENTRY_POINTS)
    model = RuledModel(call="yes", intent="reply", reply="Hello.")
    async with talking_to(model, tmp_path, {"a.txt": "", "b.txt": ""}, guidance="guided") as talk:
        assert (await talk.ask("How many files?")).content == "There are 2 files."
        assert (await talk.ask("Tidy up")).content == "Hello."
    warned = " ".join(notice.content for notice in talk.seen(Notice))
    assert "Ignoring the plug-in wrong" in warned and "ZeroDivisionError" in warned
    assert not (tmp_path / "half.txt").exists()

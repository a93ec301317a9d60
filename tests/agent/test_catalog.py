import re

import pytest

from stilts.agent.context.window import Window
from stilts.core.events import ApprovalRequested, ToolFinished
from stilts.core.model import Request
from stilts.models.dialects.reader import Reader
from stilts.tools.builtin import TOOLS
from stilts.tools.catalog import offered
from tests.support.model import ScriptedModel, calls, talking_to

SPECS = [tool.spec for tool in TOOLS]


def test_the_fixed_list_grows_with_the_window_and_names_what_it_leaves_out():
    small, usual, large = (offered(SPECS, window) for window in (16_384, 32_768, 262_144))
    assert len(small) == 8 < len(usual) < len(large)
    assert large == SPECS
    *listed, catalog, use_tool = small
    assert (catalog.name, use_tool.name) == ("tool_catalog", "use_tool")
    assert all(spec in listed or spec.name in catalog.description for spec in SPECS[:18])
    assert catalog.description.endswith("and more.")


def test_a_tool_that_is_not_listed_can_be_called_by_name_in_text():
    reader = Reader(Request([], offered(SPECS, 2048)))
    reader.feed('<tool>{"name":"delete_file","args":{"path":"a.txt"}}</tool>')
    reader.finish([], cut_off=False)
    message, bad_calls = reader.result()
    assert ([call.name for call in message.calls], bad_calls) == (["delete_file"], ())


@pytest.mark.parametrize("query", ["move_file", "rename a file"])
async def test_a_tool_is_found_and_used_without_a_change_to_the_fixed_list(tmp_path, query):
    move = calls("use_tool", name="move_file", args={"path": "a.txt", "to": "b.txt"})
    model = ScriptedModel(calls("tool_catalog", query=query), move, "Moved.", context_window=4096)
    async with talking_to(model, tmp_path, {"a.txt": "x"}) as talk:
        assert (await talk.ask("Rename it.")).changed == ["a.txt", "b.txt"]
    assert "move_file" not in [tool.name for tool in model.requests[0].tools]
    assert talk.seen(ToolFinished)[0].content.startswith("move_file: ")
    assert '"required": ["path", "to"]' in talk.seen(ToolFinished)[0].content


async def test_a_query_that_fits_nothing_lists_every_tool(tmp_path):
    model = ScriptedModel(calls("tool_catalog", query="zzz"), "Plenty.")
    async with talking_to(model, tmp_path) as talk:
        await talk.ask("What can you do?")
    assert all(f"{tool.name}(" in model.last_said for tool in TOOLS)


@pytest.mark.parametrize(
    "arguments",
    [
        {"name": "delete_file", "args": {"path": "a.txt"}},
        {"name": "delete_file", "args": '{"path": "a.txt"}'},
        {"name": "delete_file", "path": "a.txt"},
        {"name": "use_tool", "args": {"name": "delete_file", "args": {"path": "a.txt"}}},
    ],
)
async def test_a_call_through_use_tool_is_under_its_own_tools_policy(tmp_path, arguments):
    model = ScriptedModel(calls("use_tool", **arguments), "I may not.")
    async with talking_to(model, tmp_path, {"a.txt": "x"}, approve="ask", allow=False) as talk:
        assert (await talk.ask("Delete it.")).status == "denied"
    assert talk.seen(ApprovalRequested)[0].tool_calls[0].function.name == "delete_file"
    assert (tmp_path / "a.txt").exists()


@pytest.mark.parametrize(
    ("arguments", "correction"),
    [({}, "Use use_tool(name, args?)"), ({"name": "fly"}, "There is no tool 'fly'")],
)
async def test_a_bad_use_of_use_tool_is_corrected(tmp_path, arguments, correction):
    model = ScriptedModel(calls("use_tool", **arguments), "Sorry.")
    async with talking_to(model, tmp_path) as talk:
        await talk.ask("Fly.")
    assert correction in model.last_said


async def test_the_fixed_prompt_leaves_most_of_a_small_window_free_and_is_priced(tmp_path):
    model = ScriptedModel("Hello.", context_window=8192)
    async with talking_to(model, tmp_path, context_window=8192) as talk:
        assert (await talk.ask("Hi.")).status == "done"
        shown = (await talk.session.command("/context")).content
    cost = int(re.search(r"Fixed prompt:\D*([\d,]+)", shown)[1].replace(",", ""))
    assert cost == pytest.approx(talk.session.setup.window.estimate(model.requests[0]), rel=0.1)
    assert Window(8192).estimate(model.requests[0]) < 8192 / 5

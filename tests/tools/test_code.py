import pytest

from stilts.core.errors import ToolError
from stilts.tools.code import (
    codebase_map,
    index_code_semantics,
    index_workspace,
    search_index,
    semantic_code_search,
)
from stilts.tools.editing import edit_file
from stilts.tools.relations import code_graph, impact_map, symbol_context
from stilts.workspace.settings import WorkspaceSettings
from tests.support.context import call, tool_context
from tests.support.files import contents, lay_out

PROJECT = {
    "tax.py": 'RATE = 0.2\n\ndef add_tax(price):\n    """Add sales tax."""\n'
    "    return price * RATE\n",
    "cart.py": "from tax import add_tax\n\ndef total(prices):\n    return add_tax(sum(prices))\n",
    "tests/test_cart.py": "import cart\n\ndef test_it():\n    assert cart.total([])\n",
    "votes.py": "def winner(counter):\n    return counter.total()\n",
}
CALLS = [
    (index_workspace, {}),
    (index_code_semantics, {}),
    (search_index, {"query": "tax"}),
    (semantic_code_search, {"query": "tax"}),
    (codebase_map, {"goal": "tax"}),
    (symbol_context, {"symbol": "add_tax"}),
    (code_graph, {"target": "add_tax"}),
    (impact_map, {"target": "add_tax"}),
]


@pytest.fixture
def context(tmp_path):
    lay_out(tmp_path, PROJECT)
    return tool_context(tmp_path)


async def test_a_search_shows_numbered_lines_and_gives_whole_passages(context):
    result = await call(search_index, context, query="Which function adds sales tax?", limit=1)
    assert result.text.splitlines()[:2] == ["tax.py:3-5 add_tax", "3: def add_tax(price):"]
    assert [p.text for p in result.details.passages] == [PROJECT["tax.py"][12:-1]]
    assert result.details.complete


async def test_of_a_long_passage_the_matching_line_is_shown(tmp_path, context):
    lay_out(tmp_path, {"long.py": "def run():\n" + "    step()\n" * 20 + "    retries = 7\n"})
    text = (await call(search_index, context, query="retries")).text
    assert "22: retries = 7" in text
    assert len(text.splitlines()) == 5


async def test_a_search_sees_the_last_edit(context):
    await call(search_index, context, query="rate")
    await call(edit_file, context, path="tax.py", old="0.2", new="0.3")
    assert "RATE = 0.3" in (await call(search_index, context, query="rate")).text


async def test_a_search_can_keep_to_a_folder_that_exists(context):
    result = await call(search_index, context, query="total", path="./tests/")
    assert {passage.path for passage in result.details.passages} == {"tests/test_cart.py"}
    for path, message in [("nowhere", "does not exist"), ("..", "outside the workspace")]:
        with pytest.raises(ToolError, match=message):
            await call(search_index, context, query="total", path=path)


async def test_semantic_search_needs_no_earlier_call(context):
    assert (await call(search_index, context, query="winer")).text.startswith("Nothing matches.")
    assert (await call(semantic_code_search, context, query="winer")).text.startswith("votes.py")


async def test_the_map_ranks_by_goal_or_else_by_imports(context):
    assert (await call(codebase_map, context, goal="sales tax")).text.startswith("tax.py: add_tax")
    assert (
        await call(codebase_map, context, limit=2)
    ).text == "cart.py: total\ntax.py: add_tax, RATE"


async def test_a_symbol_comes_with_its_source_and_callers(context):
    lines = (await call(symbol_context, context, symbol="add_tax")).text.splitlines()
    assert lines[:2] == ["tax.py:3-5 function add_tax", "3: def add_tax(price):"]
    assert lines[-1] == "Called at cart.py:4 total"


async def test_an_unknown_symbol_brings_suggestions(context):
    with pytest.raises(ToolError, match=r"No definition of 'sales_tax' .* Related: add_tax"):
        await call(symbol_context, context, symbol="sales_tax")


async def test_the_graph_of_a_symbol_and_of_a_file(context):
    assert (await call(code_graph, context, target="total")).details.uses == ("tax.py:3 add_tax",)
    text = (await call(code_graph, context, target="cart.py")).text
    assert text == "Imports tax.py\nImported by tests/test_cart.py"


@pytest.mark.parametrize("target", ["add_tax", "tax.py"])
async def test_impact_reaches_the_tests_and_spares_namesakes(context, target):
    result = await call(impact_map, context, target=target)
    assert result.text.endswith("tests/test_cart.py (indirect, test)")
    assert result.details.steps["cart.py"] == 1
    assert "votes.py" not in result.details.steps


@pytest.mark.parametrize(("tool", "arguments"), CALLS)
async def test_the_workspace_is_left_untouched(tmp_path, context, tool, arguments):
    before = contents(tmp_path)
    assert (await call(tool, context, **arguments)).ok
    assert contents(tmp_path) == before


@pytest.mark.parametrize(("tool", "arguments"), CALLS)
async def test_a_limit_that_was_hit_is_stated(tmp_path, tool, arguments):
    lay_out(tmp_path, {**PROJECT, "big.txt": "x" * 300})
    context = tool_context(tmp_path, WorkspaceSettings(max_files=4, max_file_bytes=200))
    text = (await call(tool, context, **arguments)).text
    assert "4 files (workspace.max_files)" in text
    assert "200 bytes (workspace.max_file_bytes)" in text


async def test_a_long_result_fits_and_counts_the_rest(tmp_path):
    lay_out(tmp_path, {f"f{n}.py": "def add_tax(): ...\n" for n in range(40)})
    text = (
        await call(search_index, tool_context(tmp_path, max_chars=300), query="tax", limit=40)
    ).text
    assert len(text) <= 300
    assert text.endswith(f"[{40 - text.count('def ')} more not shown.]")

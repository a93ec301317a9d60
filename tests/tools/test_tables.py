import pytest

from stilts.core.errors import ToolError
from stilts.tools.tables import describe_table, query_table
from tests.support.context import call, tool_context
from tests.support.files import contents, lay_out


@pytest.fixture
def context(tmp_path):
    return tool_context(tmp_path, max_chars=600)


async def test_a_description_has_kinds_ranges_and_values(tmp_path, context):
    lay_out(tmp_path, {"a.csv": "Region,Units\nNorth,3\nnorth,\nSouth,5\n"})
    assert (await call(describe_table, context, path="a.csv")).text.split("\n") == [
        "a.csv is the table data, with 3 rows. Columns:",
        "- region: text, 2 distinct: North | South",
        "- units: number, 3 to 5",
        "First rows:",
        "North | 3",
        "north | NULL",
        "South | 5",
        "[units has no value in 1 row.]",
    ]


async def test_a_query_covers_every_row_and_changes_no_file(tmp_path, context):
    lay_out(tmp_path, {"a.csv": "name,n\n" + "x,0.1\n" * 6_000})
    before = contents(tmp_path)
    result = await call(query_table, context, path="a.csv", sql="SELECT SUM(n) AS n FROM data")
    assert result.text == "n\n600\n[Result rows: 1. The table has 6,000.]"
    assert contents(tmp_path) == before


async def test_a_long_result_says_what_is_not_shown(tmp_path, context):
    lay_out(tmp_path, {"a.csv": "n\n" + "12345\n" * 500})
    result = await call(query_table, context, path="a.csv", sql="SELECT * FROM data")
    assert len(result.text) <= context.max_chars
    assert f"({500 - result.text.count('12345')} more lines are not shown.)" in result.text
    assert len(result.details.rows) == 500


async def test_a_changed_file_is_loaded_again(tmp_path, context):
    for n in (1, 22):
        lay_out(tmp_path, {"a.csv": f"n\n{n}\n"})
        result = await call(query_table, context, path="a.csv", sql="SELECT n FROM data")
        assert result.details.rows == ((n,),)


async def test_an_ambiguity_is_described_and_an_option_settles_it(tmp_path, context):
    lay_out(tmp_path, {"a.csv": "day,n\n01/02/2024,1\n"})
    assert 'dates="dmy"' in (await call(describe_table, context, path="a.csv")).text
    result = await call(query_table, context, path="a.csv", sql="SELECT day FROM data", dates="dmy")
    assert result.details.rows == (("2024-02-01",),)


async def test_a_file_outside_the_workspace_is_refused(context):
    with pytest.raises(ToolError, match="outside the workspace"):
        await call(describe_table, context, path="../a.csv")

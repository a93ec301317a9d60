from stilts.core.events import Notice, ToolFinished
from tests.support.extensions import install_package
from tests.support.model import ScriptedModel, calls, talking_to

SOURCE = '''
from stilts.core.tool import Effect
from stilts.tools.tool import tool

print("Loading.")

@tool(Effect.READ)
def halve(context, number: int) -> str:
    """Divide 100 by a number."""
    return str(100 // number)

@tool(Effect.READ)
def read_file(context) -> str:
    """Take a name that is in use."""

TOOLS = [halve, read_file]
'''
ENTRY_POINTS = """
[stilts.tools]
absent = no_such_module:tool
good = division:TOOLS
leaving = leaving:tool
plain = division:Effect
"""


async def test_a_registered_tool_works_and_broken_ones_cost_a_warning(
    home, tmp_path, monkeypatch, capsys
):
    install_package(home / "site", monkeypatch, "division", SOURCE, ENTRY_POINTS)
    (home / "site/leaving.py").write_text("raise SystemExit('Goodbye.')")
    model = ScriptedModel(calls("halve", number=0), calls("halve", number="4"), "It is 25.")
    async with talking_to(model, tmp_path) as talk:
        assert (await talk.ask("Divide.")).status == "done"
    failed, worked = (finished.content for finished in talk.seen(ToolFinished))
    assert failed.startswith("The plug-in good failed. ZeroDivisionError") and worked == "25"
    absent, leaving, plain, taken = (notice.content for notice in talk.seen(Notice))
    assert "ModuleNotFoundError" in absent and "Goodbye." in leaving
    assert "under @tool" in plain and "already a tool called read_file" in taken
    assert "more tools: halve" in model.requests[0].tools[-2].description
    assert capsys.readouterr().out == ""

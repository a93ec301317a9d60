"""Plug-ins, and the examples of their page."""

import re
from pathlib import Path

import pytest

import stilts
from stilts.app.plugins import load_plugins
from stilts.app.stock import open_stock
from stilts.core.events import Notice, ToolFinished
from stilts.models.inventory.lookup import look_up
from tests.support.extensions import install_package
from tests.support.files import lay_out
from tests.support.model import ScriptedModel, calls, talking_to
from tests.support.server import MockServer, Plain

PAGE = (Path(__file__).parents[2] / "docs/plugins.md").read_text(encoding="utf-8")
EXAMPLES = dict(re.findall(r"```python\n# (plugins/\w+\.py)\n(.*?)```", PAGE, re.DOTALL))
SOURCE = '''
from stilts import Effect, tool

print("Loading.")

@tool(Effect.READ)
def halve(number: int) -> str:
    """Divide 100 by a number."""
    return str(100 // number)

@tool("read")
def read_file(context) -> str:
    """Take a name that is in use."""
'''
ENTRY_POINTS = """
[stilts.plugins]
absent = no_such_module
good = division
leaving = leaving
once_more = division:halve
plain = division:Effect
"""


def message(text, stop_reason="end_turn"):
    return Plain({"content": [{"type": "text", "text": text}], "stop_reason": stop_reason})


@pytest.fixture
def server(home):
    lay_out(home, EXAMPLES)
    with MockServer(chat_path="/v1/messages") as server:
        yield server


def through(server, folder, **settings):
    return stilts.open_session(folder, model="messages:small", url=server.url, **settings)


async def test_the_example_tool_is_called_through_the_example_adapter(server, tmp_path):
    lay_out(tmp_path, {"a.txt": "1\n2\n3\n"})
    call = '<tool>{"name":"line_count","args":{"path":"a.txt"}}</tool>'
    server.queue(message(f"<think>Count.</think>{call}"), message("Three."), message("Yes."))
    async with through(server, tmp_path, guidance="free") as session:
        assert (await session.ask("How long is it?")).text == "Three."
    first, second = server.chats
    assert first["model"] == "small" and "line_count" in first["system"]
    assert second["messages"][-2] == {"role": "assistant", "content": call}
    assert second["messages"][-1]["content"].endswith("\n3\n</tool_response>")
    async with stilts.open_session(resume=session.id, guidance="free") as session:
        assert (await session.ask("Sure?")).text == "Yes."


async def test_the_example_playbook_asks_through_the_example_adapter(server, tmp_path):
    lay_out(tmp_path, {"report.txt": "Please add a dark theme.\n"})
    server.queue(message("Call it: yes"), message("Kind: wish"))
    async with through(server, tmp_path) as session:
        result = await session.ask("Use triage_report on report.txt")
    assert (result.text, result.sources) == ("It is a wish.", ("report.txt",))
    assert "dark theme" in server.chats[-1]["messages"][-1]["content"]


async def test_a_call_that_the_adapter_says_was_cut_off_is_not_run(server, tmp_path):
    half = "<function=write_file><parameter=path>a.txt</parameter><parameter=content>Hal"
    server.queue(message(half, "max_tokens"), Plain({}, 500))
    async with through(server, tmp_path, guidance="free") as session:
        result = await session.ask("Go.")
    assert not (tmp_path / "a.txt").exists()
    assert result.error.startswith("The adapter messages failed. HTTPStatusError")


async def test_cancelling_closes_an_adapter(home, tmp_path):
    source = (
        "import asyncio, pathlib, stilts\n@stilts.adapter\nasync def slow(chat):\n"
        " try:\n  yield 'Well'\n  await asyncio.Future()\n"
        " finally:\n  pathlib.Path(__file__).with_name('closed').touch()\n"
    )
    lay_out(home, {"plugins/slow.py": source})
    async with stilts.open_session(tmp_path, model="slow", guidance="free") as session:
        async for event in session.stream("Go."):
            if isinstance(event, stilts.events.MessageDelta):
                session.send(stilts.commands.Cancel())
        assert (event.status, (home / "plugins/closed").exists()) == ("canceled", True)


async def test_an_adapters_model_is_placed_by_its_url_and_goes_with_the_extensions(
    server, monkeypatch
):
    with open_stock("Messages:a:b", "gpu-box:81") as stock:
        entry = await look_up("Messages:a:b", stock.sources)
    assert (entry.name, entry.destination) == ("messages:a:b", "gpu-box:81")
    monkeypatch.setenv("STILTS_EXTENSIONS_ENABLED", "false")
    with (
        open_stock("messages:a", None) as stock,
        pytest.raises(stilts.StiltsError, match="Unknown"),
    ):
        await look_up("messages:a", stock.sources)


@pytest.mark.parametrize(
    ("source", "told"),
    [
        ("def broken(:", "SyntaxError"),
        ("def bare(): ...", "no function under @tool"),
        ("@tool\ndef a(): 'A.'", 'as in @tool("read")'),
        ("@tool('read')\ndef a(): ...", "a needs a docstring"),
        ("@tool('read')\ndef a(path): 'A.'", "a type for path"),
        ("@playbook\ndef a(run, task): 'A.'", "async function"),
        ("@adapter\nasync def a(chat): return ''", "yields"),
        ("@adapter\nasync def ollama(chat): yield ''", "Rename"),
    ],
)
def test_a_mistake_is_named_and_spoils_no_other_file(home, source, told):
    files = {"plugins/json.py": f"from stilts import adapter, playbook, tool\n{source}"}
    lay_out(home, {**EXAMPLES, **files, "plugins/_draft.py": "(", "plugins/._json.py": "("})
    plugins = load_plugins()
    [warning] = plugins.warnings
    assert "json.py" in warning and told in warning
    assert (len(plugins.tools), len(plugins.playbooks), len(plugins.adapters)) == (1, 1, 1)


async def test_a_packages_tool_works_and_broken_ones_cost_a_warning(
    home, tmp_path, monkeypatch, capsys
):
    install_package(home / "site", monkeypatch, "division", SOURCE, ENTRY_POINTS)
    (home / "site/leaving.py").write_text("raise SystemExit('Goodbye.')")
    model = ScriptedModel(calls("halve", number=0), calls("halve", number="4"), "It is 25.")
    async with talking_to(model, tmp_path) as talk:
        assert (await talk.ask("Divide.")).status == "done"
    failed, worked = (finished.content for finished in talk.seen(ToolFinished))
    assert failed.startswith("halve failed. ZeroDivisionError") and worked == "25"
    absent, leaving, plain, taken = (notice.content for notice in talk.seen(Notice))
    assert "ModuleNotFoundError" in absent and "Goodbye." in leaving
    assert "under @tool" in plain and "already a tool called read_file" in taken
    assert "more tools: halve" in model.requests[0].tools[-2].description
    assert capsys.readouterr().out == ""

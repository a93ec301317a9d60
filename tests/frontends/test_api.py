"""The Python API, and the examples of its page."""

import ast
import asyncio
import re
import subprocess
import sys
from pathlib import Path

import pytest

import stilts
from stilts.app import connection
from stilts.core.errors import ModelError
from tests.support.files import lay_out
from tests.support.model import Hang, ScriptedModel, calls
from tests.support.narrow import RuledModel

PAGE = (Path(__file__).parents[2] / "docs/python.md").read_text(encoding="utf-8")
WHOLE, STREAMING, TOOL, PLAYBOOK = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
EDIT = calls("edit_file", path="app.py", old="5", new="30")


@pytest.fixture
def use(tmp_path, monkeypatch):
    """Gives a function that makes a model the one that every session uses."""
    lay_out(tmp_path, {"app.py": "timeout = 5  # TODO: raise it\n"})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STILTS_GUIDANCE", "free")

    def use(model):
        async def connect(self):
            return model

        monkeypatch.setattr(connection.Connection, "model", connect)
        return model

    return use


async def run(example):
    code = compile(example, "python.md", "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    await eval(code, {"stilts": stilts})


def test_the_first_example(use, capsys):
    use(ScriptedModel(calls("read_file", path="app.py"), "It is 5.", EDIT, "Done."))
    exec(WHOLE, {})
    assert capsys.readouterr().out == "It is 5. ('app.py:1',)\n('app.py',)\n"


async def test_the_example_of_events(use, capsys):
    use(ScriptedModel(EDIT, "It is done."))
    await run(STREAMING)
    assert capsys.readouterr().out == "Change app.py (+1 -1)\nIt is done."
    assert "30" in Path("app.py").read_text()


async def test_the_example_of_a_tool(use, capsys):
    model = use(
        ScriptedModel(calls("stock_level", item="bolts"), lambda asked: asked.messages[-1].text)
    )
    await run(TOOL)
    assert capsys.readouterr().out.endswith("140\n")
    assert model.requests[0].tools[-1].parameters["required"] == ["item"]


async def test_guided_mode_reaches_an_added_tool_too(use, capsys, monkeypatch):
    monkeypatch.setenv("STILTS_GUIDANCE", "guided")
    use(RuledModel(call="yes", prose='{"item": "bolts"}'))
    await run(TOOL)
    assert capsys.readouterr().out == "140\n"


async def test_the_example_of_a_playbook(use, capsys):
    use(RuledModel(call="yes"))
    await run(PLAYBOOK)
    assert "TODO: raise it" in capsys.readouterr().out


def test_the_page_names_all_that_is_public_and_importing_loads_none_of_it():
    table = PAGE.partition("## Public names")[2].partition("##")[0]
    names = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|(.*?)\|", table, re.MULTILINE)))
    assert sorted(names) == sorted(stilts.__all__)
    assert all(getattr(stilts, name) for name in names)
    check = "import stilts, sys; sys.exit(any(name.startswith('stilts.') for name in sys.modules))"
    subprocess.run([sys.executable, "-c", check], check=True)


async def test_a_failed_or_denied_run_is_a_result_and_the_session_can_be_resumed(use):
    model = use(ScriptedModel(ModelError("No model."), EDIT, "I may not.", "Yes."))
    async with stilts.open_session(approve="ask") as session:
        failed, denied = await asyncio.gather(session.ask("One."), session.ask("Two."))
    assert (failed.ok, str(failed), denied.status) == (False, "No model.", "denied")
    with pytest.raises(stilts.StiltsError, match="closed"):
        await session.ask("Late.")
    async with stilts.open_session(resume=session.id) as session:
        assert (await session.ask("Three.")).ok
    assert model.requests[-1].messages[1].text == "One."


async def test_a_question_is_answered_from_the_loop_and_leaving_it_cancels_the_run(use):
    model = use(ScriptedModel(calls("ask_user", question="Which?"), Hang("Well"), "Next."))
    async with stilts.open_session() as session:
        async for event in session.stream("Go."):
            assert not isinstance(event, stilts.events.Failure)
            if isinstance(event, stilts.events.QuestionAsked):
                session.send(stilts.commands.Answer(question_id=event.question_id, text="red"))
            elif isinstance(event, stilts.events.MessageDelta):
                break
        assert "red" in model.last_said
        assert ((await session.ask("Next?")).text, model.abandoned) == ("Next.", 1)


async def test_an_added_tool_keeps_its_effect_and_its_fault_fails_only_the_call(use):
    async def send(context, to: str) -> str:
        """Send a message."""
        raise KeyError(context.workspace.root.name)

    async def approver(request):
        asked.append(request.tool_calls[0].function.name)
        return True

    asked, model = [], use(ScriptedModel(calls("send", to="me"), "It broke."))
    async with stilts.open_session(approver=approver, approve="ask") as session:
        session.add_tool(send, "network")
        await session.ask("Send it.")
    assert (asked, f"KeyError: '{Path.cwd().name}'" in model.last_said) == (["send"], True)


async def test_a_session_can_run_as_a_profile_and_without_tools(use):
    model = use(ScriptedModel("Aye."))
    profiles = {"pirate": {"prompt": "Talk like a pirate."}}
    async with stilts.open_session(agents=profiles, agent="pirate", no_tools=True) as session:
        await session.ask("Hi.")
    [request] = model.requests
    assert (request.messages[0].text, request.tools) == ("Talk like a pirate.", ())


def test_each_class_is_named_after_its_type_or_else_on_the_page():
    for module, key in ((stilts.events, "type"), (stilts.commands, "cmd")):
        for name, kind in vars(module).items():
            field = getattr(kind, "model_fields", {}).get(key)
            if field and not field.is_required():
                assert name == field.default.title().replace("_", "") or f"`{name}`" in PAGE


async def test_mistakes_are_named(use):
    def silent(a: str): ...

    def untyped(a):
        """Do it."""

    def bash(a: str):
        """Do it."""

    with pytest.raises(stilts.StiltsError, match=r"key modle\. Did you mean model"):
        await stilts.open_session(modle="x").__aenter__()
    with pytest.raises(stilts.StiltsError, match=r"^open_session: agent\.max_steps cannot be 0"):
        await stilts.open_session(agent__max_steps=0).__aenter__()
    async with stilts.open_session() as session:
        for attempt, told in [
            (lambda: session.add_tool(silent), "docstring"),
            (lambda: session.add_tool(untyped), "a type for a"),
            (lambda: session.add_tool(bash), "already a tool"),
            (lambda: session.add_tool(bash, "magic"), "effect"),
            (lambda: session.add_playbook(bash), "async function"),
        ]:
            with pytest.raises(stilts.StiltsError, match=told):
                attempt()

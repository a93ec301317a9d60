import json

from click.testing import CliRunner

from stilts.core.commands import Prompt
from stilts.frontends.cli.main import cli
from tests.support.files import lay_out
from tests.support.model import ScriptedModel, calls, talking_to


def sessions(*words):
    return CliRunner().invoke(cli, ["sessions", *words])


def holders(home, word):
    return [f.name for f in home.rglob("*") if f.is_file() and word.encode() in f.read_bytes()]


async def chat(tmp_path, word, *attached):
    model = ScriptedModel(calls("write_file", path=f"{len(word)}.txt", content="x"), "Done.")
    async with talking_to(model, tmp_path / "project", {"app.py": ""}) as talk:
        paths = tuple(str(tmp_path / name) for name in attached)
        await talk.session.run(Prompt(text=f"Remember {word}.", attachments=paths))
    return talk.session.info.id


async def test_deleting_leaves_no_copy_and_takes_nothing_from_another_session(tmp_path, home):
    lay_out(tmp_path, {"own.md": "The wombat file.", "shared.md": "The heron file."})
    gone = await chat(tmp_path, "zanzibar", "own.md", "shared.md")
    kept = await chat(tmp_path, "quokka", "shared.md")
    assert holders(home, "zanzibar") and holders(home, "wombat")
    assert sessions("delete", gone, "mistyped").exit_code == 2
    assert "Remember zanzibar." in sessions("export", gone).stdout
    assert sessions("delete", gone).exit_code == 0
    assert holders(home, "zanzibar") + holders(home, "wombat") == []
    assert "shared.md" in holders(home, "heron")
    [turn] = json.loads(sessions("export", kept, "--json").stdout)["turns"]
    assert turn["changed"] == ["6.txt"]


async def test_pruning_needs_a_yes_and_spares_what_is_recent_or_open(tmp_path):
    await chat(tmp_path, "old")
    async with talking_to(ScriptedModel("Hello."), tmp_path) as talk:
        await talk.ask("Hi.")
        assert sessions("prune", "--days", "0").stdout == "--yes would delete 2.\n"
        assert sessions("prune", "--days", "1", "--yes").stdout == "Deleted 0.\n"
        assert sessions("prune", "--days", "0", "--yes").stdout == "Deleted 1.\n"
    assert [each["id"] for each in json.loads(sessions("--json").stdout)] == [talk.session.info.id]

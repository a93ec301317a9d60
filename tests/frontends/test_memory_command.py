import json

import pytest
from click.testing import CliRunner

from stilts.frontends.cli.main import cli


@pytest.fixture
def memory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(cli, ["memory", *words], catch_exceptions=False)


def test_a_memory_is_added_found_corrected_and_forgotten(memory):
    assert "No memories yet" in memory().stderr
    memory("add", "Deploy with Helm", "--kind", "decision", "--topic", "ops")
    assert (
        memory("search", "deploying").stdout == "#1 [decision, from user] ops: Deploy with Helm\n"
    )
    assert memory("update", "1", "Deploy with Argo").stdout.startswith("#2 ")
    assert "replaces: #1 " in memory("show", "2").stdout
    memory("update", "2", "--stale")
    assert [m["stale"] for m in json.loads(memory("list", "--json").stdout)] == [True]
    assert "Argo" in memory("forget", "2").stdout
    assert memory("list", "--json").stdout == "[]\n"


def test_an_export_fills_another_home_once(memory, tmp_path, monkeypatch):
    memory("add", "Answer briefly", "--global", "--confidence", "0.5")
    before = memory("list", "--json").stdout
    memory("export", "notes.md")
    assert "exists already" in memory("export", "notes.md").stderr
    monkeypatch.setenv("STILTS_HOME", str(tmp_path / "other"))
    assert memory("import", ".").stdout.startswith("Imported 1; 0 known")
    assert memory("import", "notes.md").stdout.startswith("Imported 0; 1 known")
    assert memory("list", "--json").stdout == before


def test_an_import_keeps_the_good_notes_and_names_the_others(memory, tmp_path):
    (tmp_path / "notes.md").write_text("- Use tabs\n- password: swordfish\n")
    done = memory("import", "notes.md")
    assert (done.exit_code, done.stderr.split()[0]) == (1, "notes.md:2:")
    assert memory().stdout.count("\n") == 1


@pytest.mark.parametrize(
    "words", [("show", "7"), ("forget", "9" * 30), ("add", " "), ("import", ".")]
)
def test_bad_input_gets_one_line(memory, words):
    done = memory(*words)
    assert (done.exit_code, done.stderr.count("\n")) == (2, 1)

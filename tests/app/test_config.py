import re
from typing import get_args

import pytest

from stilts.agent.settings import Aid
from stilts.app.config import fields, load_config, trust_project, variable_for
from stilts.core.errors import UsageError
from tests.support.cli import stilts
from tests.support.files import lay_out
from tests.support.manual import ROOT

PROJECT = ".stilts/config.toml"


def test_each_layer_overrides_the_one_before_and_is_named_as_the_source(
    home, tmp_path, monkeypatch
):
    def think(**flags):
        loaded = load_config(tmp_path, flags)
        return loaded.config.think, loaded.sources.get("think")

    assert think() == ("auto", None)
    lay_out(home, {"config.toml": 'think = "low"'})
    assert think() == ("low", str(home / "config.toml"))
    lay_out(tmp_path, {PROJECT: 'think = "medium"'})
    assert think() == ("medium", str(tmp_path / PROJECT))
    monkeypatch.setenv("STILTS_THINK", "high")
    assert think(think=None) == ("high", "STILTS_THINK")
    assert think(think="max") == ("max", "--think")


def test_tables_merge_key_by_key(home, tmp_path, monkeypatch):
    lay_out(home, {"config.toml": "[agent]\nmax_steps = 4\nmax_nudges = 1"})
    lay_out(tmp_path, {PROJECT: "agent.max_steps = 9"})
    monkeypatch.setenv("STILTS_AGENT_WITHOUT", "claims, checks,")
    agent = load_config(tmp_path).config.agent
    assert (agent.max_steps, agent.max_nudges, agent.without) == (9, 1, ("claims", "checks"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('[agent]\nmax_steps = "many"', "agent.max_steps cannot be 'many'"),
        ("[agent]\nmax_steps = 0", "agent.max_steps cannot be 0"),
        ("[agent]\nmax_seconds = nan", "agent.max_seconds cannot be nan"),
        ('[agent]\nwithout = ["luck"]', "agent.without cannot be"),
        ("[agent]\nmax_step = 3", "unknown key agent.max_step. Did you mean agent.max_steps?"),
        ("runtime.rpc = ['a,b:1']", "Write each as HOST:PORT"),
        ("runtime.gpu_layers = -1", "'auto' or 'all', or greater than or equal to 0"),
        ("temperature = 0.1", "Did you mean sampling.temperature?"),
        ('Model = "x"', "Did you mean model?"),
        ("agent = 3", "unknown key agent"),
        ("[model]\nname = 'x'", "model cannot be"),
        ("model = x", "is not valid TOML"),
        (b"\0\1\2\xff", "binary"),
    ],
)
def test_an_error_names_the_file_and_the_key_on_one_line(home, tmp_path, text, expected):
    lay_out(home, {"config.toml": text})
    with pytest.raises(UsageError) as caught:
        load_config(tmp_path)
    [line] = str(caught.value).splitlines()
    assert str(home / "config.toml") in line
    assert expected in line


def test_an_error_in_a_variable_names_it(tmp_path, monkeypatch):
    monkeypatch.setenv("STILTS_CONTEXT_WINDOW", "big")
    with pytest.raises(UsageError, match="STILTS_CONTEXT_WINDOW: context_window cannot be 'big'"):
        load_config(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_reads_the_same_however_it_was_saved(home, tmp_path, encoding, newline):
    text = 'system = """Café\nau lait"""\n[agent]\nmax_steps = 7\n'.replace("\n", newline)
    lay_out(home, {"config.toml": text.encode(encoding)})
    config = load_config(tmp_path).config
    assert (config.system, config.agent.max_steps) == ("Café\nau lait", 7)


def test_a_project_names_no_server_or_permission_until_that_very_text_is_trusted(tmp_path):
    text = 'think = "off"\napprove = "all"\nurl = "http://127.0.0.1:1"\ncommands.sandbox = "none"\n'
    root, copy = tmp_path / "root", tmp_path / "copy"
    lay_out(root, {PROJECT: text})
    lay_out(copy, {PROJECT: text})
    loaded = load_config(root)
    assert (loaded.config.think, loaded.config.approve, loaded.config.url) == ("off", "auto", "")
    assert loaded.config.commands.sandbox == "auto"
    assert "approve, url, commands.sandbox" in loaded.warning

    trust_project(root)
    assert (load_config(root).config.approve, load_config(root).warning) == ("all", "")
    assert load_config(copy).config.approve == "auto"
    lay_out(root, {PROJECT: text + "# edited"})
    assert load_config(root).config.approve == "auto"


def test_no_two_settings_share_a_variable():
    assert len(set(map(variable_for, fields()))) == len(fields())


def test_every_aid_is_documented():
    pages = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/*.md"))
    assert set(get_args(Aid)) - set(re.findall(r"^\| `([\w-]+)`", pages, re.MULTILINE)) == set()


def test_the_example_with_its_lines_uncommented_gives_the_defaults(home, tmp_path):
    defaults = load_config(tmp_path).config
    example = stilts("config", "example", cwd=tmp_path).stdout
    lay_out(home, {"config.toml": re.sub(r"(?m)^# (\w+ = .)", r"\1", example)})
    loaded = load_config(tmp_path)
    assert (loaded.config, loaded.sources["agent.max_steps"]) == (
        defaults,
        str(home / "config.toml"),
    )

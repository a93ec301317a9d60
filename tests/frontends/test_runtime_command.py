"""`stilts vram`, `stilts runtime`, their tools, and what `doctor` says of a GPU."""

import json
import shlex
from typing import get_args

import pytest
from click.testing import CliRunner

from stilts.app import doctor
from stilts.app.config import load_config
from stilts.app.runtime import runtime_tools
from stilts.core.errors import ToolError
from stilts.frontends.cli.main import cli
from stilts.runtime import building
from stilts.runtime.builds import Build
from stilts.runtime.gpus import Gpu
from stilts.runtime.planning import plan
from stilts.runtime.settings import Profile
from tests.support.context import call, tool_context
from tests.support.families import write_model
from tests.support.files import lay_out
from tests.support.programs import llama_server, needs_scripts

CARD = "  CUDA0: NVIDIA Test (24000 MiB, 23000 MiB free)"


@pytest.fixture
def stilts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STILTS_RUNTIME_THREADS", "1")

    def run(line):
        return CliRunner().invoke(cli, shlex.split(line), catch_exceptions=False)

    yield run
    run("runtime stop")


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path, "experts").name


@needs_scripts
def test_vram_proposes_settings_that_can_be_pasted(stilts, model, home, tmp_path, monkeypatch):
    monkeypatch.setenv("STILTS_RUNTIME_BINARY", str(llama_server(tmp_path)))
    need = json.loads(stilts(f"vram {model} --json").stdout)["need"]
    assert need["total"] == need["weights"] + need["cache"] + need["buffers"]
    monkeypatch.setattr(plan, "free_memory", lambda: need["total"] - need["cache"] * 0.6)
    proposed = stilts(f"vram --model {model}").stdout.partition("these settings:\n")[2]
    assert "context_window = 8192" in proposed
    lay_out(home, {"config.toml": proposed})
    assert stilts(f"vram {model}").stdout.endswith("It fits.\n")


@needs_scripts
def test_a_profile_and_a_gpu_shape_the_plan_and_the_launch(stilts, model, tmp_path, monkeypatch):
    monkeypatch.setenv("STILTS_RUNTIME_BINARY", str(llama_server(tmp_path / "a b", devices=CARD)))
    assert "usable on NVIDIA Test" in stilts(f"vram {model}").stdout
    assert "NVIDIA" not in stilts(f"vram {model} --profile cpu").stdout
    line = shlex.split(stilts(f"runtime probe args {model}").stdout)
    assert line[0] == str(tmp_path / "a b/llama-server")
    assert line[line.index("--batch-size") + 1] == "512"
    assert "--gpu-layers 0" in stilts(f"runtime probe args {model} --profile cpu").stdout


@pytest.mark.parametrize("profile", [name for name in get_args(Profile) if name])
def test_a_profile_yields_to_any_key_that_is_set(home, tmp_path, profile):
    lay_out(home, {"config.toml": f"[runtime]\nprofile = '{profile}'\nbatch_size = 7"})
    loaded = load_config(tmp_path)
    assert loaded.sources["context_window"] == f"profile {profile}"
    assert (loaded.config.runtime.batch_size, loaded.config.runtime.slots) == (7, 2)


def test_a_project_names_no_program_or_worker_until_it_is_trusted(tmp_path):
    text = "[runtime]\nbinary='x'\nbackend='llama-cli'\nrpc=['a.invalid:1']\nmemory_guard=false"
    lay_out(tmp_path, {".stilts/config.toml": text})
    assert len(load_config(tmp_path).untrusted) == 4


def test_the_probes_time_a_real_server(stilts, model):
    assert "n_ctx = 1024" in stilts(f"runtime probe args {model} --context-window 1024").stdout
    assert "512 prompt tokens" in stilts(f"runtime probe first-request {model}").stdout
    assert json.loads(stilts("runtime status --json").stdout)["program"] == "embedded"
    *rows, best = stilts("runtime probe moe-sweep --count 6 --count 0").stdout.splitlines()
    assert [row.partition(": load")[0] for row in rows] == ["cpu_experts = 0", "cpu_experts = 6"]
    assert best.startswith("Replies are fastest with runtime.cpu_experts")
    assert "not running" in stilts("runtime status").stdout


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("vram", "No model is installed"),
        ("vram none.gguf", "no model file"),
        ("vram hf:some/model", "stilts models pull some/model"),
        ("vram llama:x", "Another server loads"),
        ("vram experts.gguf --profile big", "--profile: runtime.profile cannot be 'big'"),
        ("vram experts.gguf --context-window 0", "context_window cannot be 0"),
        ("runtime probe moe-sweep grouped.gguf", "has no experts"),
        ("runtime probe moe-sweep experts.gguf --count 7", "experts in 6 layers"),
    ],
)
def test_bad_input_gives_one_line(stilts, model, tmp_path, line, expected):
    write_model(tmp_path, "grouped")
    done = stilts(line)
    [error] = done.stderr.splitlines()
    assert done.exit_code and expected in error


async def test_the_tools_say_the_same_and_stay_in_the_workspace(model, tmp_path):
    status, vram, probe = runtime_tools(load_config(tmp_path).config)
    context = tool_context(tmp_path)
    assert [each.effect for each in (status, vram, probe)] == ["read", "read", "execute"]
    assert "not running" in (await call(status, context)).text
    assert "2,048 tokens" in (await call(vram, context, model=model, context_window=2048)).text
    with pytest.raises(ToolError, match="outside the workspace"):
        await call(vram, context, model="../other.gguf")


async def test_the_probe_tool_loads_only_the_users_model(model, tmp_path, monkeypatch):
    other = write_model(tmp_path, "grouped")
    monkeypatch.setenv("STILTS_MODEL", str(tmp_path / model))
    *_, probe = runtime_tools(load_config(tmp_path).config)
    shown = (await call(probe, tool_context(tmp_path), probe="args", model=str(other))).text
    assert "n_parallel = 2" in shown and model in shown and other.name not in shown


@needs_scripts
@pytest.mark.parametrize(
    ("devices", "profile", "level", "expected"),
    [
        ("", "", "warn", "stilts runtime build vulkan --source llama.cpp"),
        (CARD, "cpu", "warn", "it is 0 by profile cpu"),
        (CARD, "", "ok", "NVIDIA Test"),
    ],
)
def test_doctor_says_when_a_gpu_is_unused(
    stilts, tmp_path, monkeypatch, devices, profile, level, expected
):
    monkeypatch.setattr(doctor, "installed_gpus", lambda: [Gpu("Intel GPU")])
    monkeypatch.setenv("STILTS_RUNTIME_BINARY", str(llama_server(tmp_path, devices=devices)))
    monkeypatch.setenv("STILTS_RUNTIME_PROFILE", profile)
    gpu = json.loads(stilts("doctor --json").stdout)[-1]
    assert (gpu["subject"], gpu["level"]) == ("gpu", level)
    assert expected in gpu["detail"]


def test_the_current_model_is_the_pin_and_is_never_auto(stilts, model, monkeypatch):
    assert stilts(f"models pin {model}").exit_code == 0
    monkeypatch.setenv("STILTS_MODEL", "auto")
    assert model in stilts("runtime probe args").stdout


def test_a_build_says_when_a_program_on_the_path_still_wins(stilts, monkeypatch):
    monkeypatch.setattr(building, "build", lambda *_, **__: Build("source", "built"))
    monkeypatch.setenv("STILTS_RUNTIME_BINARY", "llama-server")
    assert "remove runtime.binary" in stilts("runtime build cpu").stdout

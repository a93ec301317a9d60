import shutil

import pytest

from stilts.app.config import load_config
from stilts.core.errors import StiltsError, UsageError
from stilts.runtime import building
from stilts.runtime.gpus import Gpu
from tests.support.cli import stilts
from tests.support.files import contents, lay_out
from tests.support.runtime import ignore

needs_cmake = pytest.mark.skipif(
    not (shutil.which("cmake") and shutil.which("cc")), reason="needs CMake and a C compiler"
)

CHECKOUT = {
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.14)
        project(stand_in C)
        set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
        add_executable(llama-server main.c)
        add_executable(llama-completion main.c)
        if (GGML_RPC)
            add_subdirectory(tools/rpc)
        endif()
    """,
    "main.c": '#include <stdio.h>\nint main(void) { puts("--ctx-size N"); return 0; }\n',
    "tools/server/CMakeLists.txt": "",
    "tools/completion/CMakeLists.txt": "",
    "tools/rpc/CMakeLists.txt": "add_executable(ggml-rpc-server ../../main.c)",
}


@needs_cmake
def test_a_build_becomes_the_active_one_and_a_failed_one_changes_nothing(home, tmp_path):
    lay_out(source := tmp_path / "llama cpp", CHECKOUT)
    before = contents(source)
    done = stilts("runtime", "build", "cpu", "--source", "llama cpp", "--rpc", cwd=tmp_path)
    assert "It now serves your models" in done.stdout, done.stderr
    binary = load_config(tmp_path).config.runtime.binary
    [folder] = home.glob("builds/cpu-*/bin")
    assert binary == str(folder / "llama-server")
    assert {*contents(folder)} == {"llama-server", "llama-completion", "ggml-rpc-server"}
    assert contents(source) == before

    lay_out(source, {"main.c": "#error no good"})
    with pytest.raises(StiltsError, match=r"The build failed: .*no good.*build\.log"):
        building.build("cpu", None, home, ignore)
    assert load_config(tmp_path).config.runtime.binary == binary
    lay_out(home, {"config.toml": "runtime.binary = 'mine'"})
    assert load_config(tmp_path).config.runtime.binary == "mine"


@needs_cmake
def test_what_is_missing_is_named_before_anything_is_built(home, tmp_path, monkeypatch):
    for source in (None, tmp_path):
        with pytest.raises(UsageError, match="git clone"):
            building.build("cpu", source, home, ignore)
    lay_out(tmp_path, CHECKOUT)
    monkeypatch.setattr(building, "_tool", lambda name: None)
    with pytest.raises(UsageError, match="needs nvcc"):
        building.build("cuda", tmp_path, home, ignore)
    assert not (home / "builds").exists()


@pytest.mark.parametrize(
    ("gpu", "tools", "kind"),
    [
        ("", "nvcc", "cpu"),
        ("NVIDIA A", "nvcc glslc", "cuda"),
        ("NVIDIA A", "glslc", "vulkan"),
        ("NVIDIA A", "", "cuda"),
        ("AMD A", "hipconfig", "hip"),
        ("AMD A", "", "vulkan"),
        ("Apple GPU", "", "metal"),
    ],
)
def test_auto_picks_by_the_gpu_and_the_toolkits(monkeypatch, gpu, tools, kind):
    monkeypatch.setattr(building, "_tool", lambda name: name in tools.split())
    assert building.kind_for([Gpu(gpu)] if gpu else []) == kind

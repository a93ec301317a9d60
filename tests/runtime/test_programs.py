import sys

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stilts.core.errors import ModelError, UsageError
from stilts.runtime.embedded import EmbeddedServer
from stilts.runtime.gpus import Gpu, installed_gpus, listed_gpus
from stilts.runtime.log import cache_warnings, failure_in
from stilts.runtime.machine import MIB, this_machine
from stilts.runtime.planning import guard
from stilts.runtime.programs import options_in, own_program
from stilts.runtime.settings import RuntimeSettings
from tests.support.families import write_model
from tests.support.files import lay_out
from tests.support.programs import llama_server, needs_scripts, script
from tests.support.runtime import ignore

words = st.text("abcXYZ 019()-,:", min_size=1).map(str.strip).filter(bool)

HEALTHY = """
import socket, sys
host = sys.argv[sys.argv.index("--host") + 1]
is_file = host.endswith(".sock")
family = socket.AF_UNIX if is_file else socket.AF_INET
listener = socket.create_server(host if is_file else (host, 0), family=family)
while True:
    with listener.accept()[0] as client:
        client.recv(4096)
        client.sendall(b"HTTP/1.1 200 OK\\r\\n\\r\\n")
"""


async def start(home, path, window=512, **settings):
    server = EmbeddedServer(home, RuntimeSettings(threads=1, **settings))
    async with server.lease("tiny", path, window, ignore)():
        return (await server.status()).pid


@needs_scripts
def test_a_program_is_found_by_file_folder_or_path_and_only_when_asked_for(tmp_path, monkeypatch):
    server, plain = llama_server(tmp_path), script(tmp_path / "llama-completion", "")
    monkeypatch.setenv("PATH", str(tmp_path))

    def found(**settings):
        return own_program(RuntimeSettings(**settings))

    assert found() is found(binary=str(server), backend="embedded") is None
    assert found(binary=str(server)) == found(binary=str(tmp_path)) == server
    assert found(backend="llama-server") == found(binary="llama-server") == server
    assert found(backend="llama-cli") == found(backend="llama-cli", binary=str(server)) == plain
    for binary in (str(tmp_path / "none"), "a" * 5000, "a\0b"):
        with pytest.raises(ModelError, match="Found no llama-server"):
            found(binary=binary)


@needs_scripts
async def test_a_refusal_does_not_cost_the_warm_server(server, home, tiny, tmp_path, monkeypatch):
    warm = await start(home, tiny.path)
    with pytest.raises(UsageError, match="cannot honour"):
        await start(home, tiny.path, rpc=["worker.invalid:1"])
    with pytest.raises(UsageError, match="has no --swa-full"):
        await start(home, tiny.path, binary=str(llama_server(tmp_path)), swa_full=True)
    with pytest.raises(UsageError, match="gpu_layers needs a GPU"):
        await start(home, tiny.path, binary=str(llama_server(tmp_path)), gpu_layers=20)
    with pytest.raises(ModelError, match=r"not a llama\.cpp program"):
        await start(home, tiny.path, binary=str(script(tmp_path / "other", "echo hello")))
    with pytest.raises(ModelError, match="fails: no libcuda"):
        broken = script(tmp_path / "broken", "echo no libcuda >&2; exit 127")
        await start(home, tiny.path, binary=str(broken))
    monkeypatch.setattr(guard, "free_memory", lambda: -(2**40))
    with pytest.raises(ModelError, match=r"Cannot load tiny\. It needs .*memory_guard"):
        await start(home, tiny.path, 256)
    assert (await server.status()).pid == warm
    assert await start(home, tiny.path, 256, memory_guard=False) != warm


async def test_the_memory_of_the_replaced_server_counts_as_free(
    server, home, tmp_path, monkeypatch
):
    path = write_model(tmp_path, "grouped")
    await start(home, path, 32_768)
    monkeypatch.setattr(guard, "free_memory", lambda: 0)
    await start(home, path, 256)
    await server.stop()
    with pytest.raises(ModelError, match="0 MB is free"):
        await start(home, path, 256)


@needs_scripts
async def test_a_server_that_fails_to_load_is_quoted_and_leaves_no_key(
    server, home, tiny, tmp_path
):
    failing = llama_server(tmp_path, otherwise="echo '0.1 E load: out of memory'; exit 1")
    with pytest.raises(ModelError, match=r"Cannot load tiny: out of memory\. The log is"):
        await start(home, tiny.path, binary=str(failing))
    assert not list(home.glob("runtime/*.key"))


def test_options_are_read_from_the_start_of_each_line():
    usage = "-t,    --threads N   as in --other\n   (--not-this)\n--mmap, --no-mmap   whether\r\n"
    assert options_in(usage) == {"-t", "--threads", "--mmap", "--no-mmap"}


@given(st.lists(st.lists(st.text("az-9").map("--a{}".format), min_size=1)))
def test_every_spelling_of_an_option_is_read(rows):
    usage = "".join(f"{', '.join(row)} N   unlike --Prose\n" for row in rows)
    assert options_in(usage) == {spelling for row in rows for spelling in row}


@given(st.lists(st.tuples(words, st.integers(1, 10**6), st.integers(0, 10**6))), st.text())
def test_every_device_with_memory_is_a_gpu(devices, noise):
    rows = [f"  CUDA0: {name} ({total} MiB, {free} MiB free)" for name, total, free in devices]
    listing = "\n".join([noise, "  BLAS: MKL (0 MiB, 0 MiB free)", *rows])
    assert listed_gpus(listing) == [Gpu(n, total * MIB, free * MIB) for n, total, free in devices]


def test_an_apple_gpu_has_no_memory_of_its_own():
    assert listed_gpus("  MTL0: Apple M3 (18186 MiB, 18185 MiB free)") == [Gpu("Apple M3")]


@needs_scripts
@pytest.mark.skipif(this_machine().apple_silicon, reason="it has one GPU, and no other")
def test_gpus_are_found_with_or_without_a_driver(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    amd = {"mem_info_vram_total": "100", "mem_info_vram_used": "30"}
    for address, vendor, kind, more in [
        ("00:02.0", "0x8086", "0x030000", {}),
        ("01:00.0", "0x10de", "0x030200", {}),
        ("01:00.1", "0x10de", "0x040300", {}),
        ("03:00.0", "0x1002", "0x030000", amd),
    ]:
        folder = tmp_path / f"sys/bus/pci/devices/0000:{address}"
        lay_out(folder, {"vendor": f"{vendor}\n", "class": f"{kind}\n", **more})
    assert installed_gpus(tmp_path) == [Gpu("NVIDIA GPU"), Gpu("AMD GPU", 100, 70)]
    script(tmp_path / "nvidia-smi", "echo 'NVIDIA RTX 4090, 24, 20'")
    assert installed_gpus(tmp_path)[:-1] == [Gpu("NVIDIA RTX 4090", 24 * MIB, 20 * MIB)]


@given(st.text(), st.sampled_from(["", "0.01.2 E load: ", "error: ", "main: error: "]))
def test_any_log_gives_one_short_clause(text, prefix):
    [reason] = failure_in(prefix + text).splitlines()
    assert 0 < len(reason) <= 300


def test_the_log_shows_when_the_cache_is_not_reused():
    assert cache_warnings("srv  load_model: prompt cache is enabled") == []
    for line in ("cache_reuse is not supported by multimodal", "cache reuse is not supported - "):
        [warning] = cache_warnings(f"0.1 W srv: {line}\n" * 2)
        assert warning.startswith("Cache reuse is off")


@needs_scripts
def test_a_bare_name_never_means_a_program_of_the_workspace(tmp_path, monkeypatch):
    server = llama_server(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path / "empty"))
    with pytest.raises(ModelError, match="Found no llama-server"):
        own_program(RuntimeSettings(binary="llama-server"))
    assert own_program(RuntimeSettings(binary="./llama-server")) == server


@needs_scripts
async def test_a_script_may_add_options_of_its_own(server, home, tiny, tmp_path):
    serving = tmp_path / "serving.py"
    serving.write_text(HEALTHY)
    wrapper = llama_server(tmp_path, otherwise=f'exec "{sys.executable}" "{serving}" "$@" --more')
    worker = psutil.Process(await start(home, tiny.path, binary=str(wrapper)))
    assert worker.cmdline()[-1] == "--more"
    assert await server.stop()

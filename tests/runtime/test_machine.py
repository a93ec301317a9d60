import psutil
import pytest

from stilts.runtime.defaults import first_repo
from stilts.runtime.machine import GIB, Machine, free_memory, this_machine
from tests.support.files import lay_out


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("", {}, (6, psutil.virtual_memory().total)),
        ("0::/", {"cpu.max": "250000 100000", "memory.max": "1000"}, (2, 1000)),
        (
            "0::/a/b",
            {"a/b/cpu.max": "max 100000", "a/cpu.max": "50000 100000", "a/memory.max": "7"},
            (1, 7),
        ),
        (
            "2:cpu,cpuacct:/docker/x\n1:memory:/docker/x",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": "300000",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": "9",
            },
            (3, 9),
        ),
    ],
)
def test_the_tightest_limit_wins(tmp_path, monkeypatch, groups, files, expected):
    monkeypatch.setattr(psutil, "cpu_count", lambda logical: 16 if logical else 8)
    monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda _: range(6), raising=False)
    files = {f"sys/fs/cgroup/{k}": v for k, v in files.items()} | {"proc/self/cgroup": groups}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    machine = this_machine(tmp_path)
    assert (machine.cores, machine.memory) == expected


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        (
            "0::/a/b",
            {
                "a/b/memory.max": "max",
                "a/b/memory.current": "1",
                "a/memory.max": "1000",
                "a/memory.current": "900",
                "a/memory.stat": "anon 600\nfile 300\nactive_file 50\ninactive_file 150\n",
            },
        ),
        (
            "1:memory:/",
            {
                "memory/memory.limit_in_bytes": "1000",
                "memory/memory.usage_in_bytes": "900",
                "memory/memory.stat": "active_file 1\ntotal_active_file 200\n",
            },
        ),
    ],
)
def test_free_memory_is_what_a_container_has_left_with_its_cached_files(tmp_path, groups, files):
    lay_out(tmp_path / "sys/fs/cgroup", files)
    lay_out(tmp_path, {"proc/self/cgroup": groups})
    assert free_memory(tmp_path) == 300


@pytest.mark.parametrize(
    ("machine", "size"),
    [
        (Machine(1, 64 * GIB), "0.8B"),
        (Machine(16, 2 * GIB), "0.8B"),
        (Machine(2, 64 * GIB), "2B"),
        (Machine(8, 32 * GIB), "4B"),
        (Machine(8, 8 * GIB, apple_silicon=True), "4B"),
        (Machine(8, 16 * GIB, apple_silicon=True), "9B"),
        (Machine(16, 32 * GIB), "9B"),
    ],
)
def test_the_first_model_fits_memory_and_cores(machine, size):
    assert first_repo(machine) == f"unsloth/Qwen3.5-{size}-GGUF"

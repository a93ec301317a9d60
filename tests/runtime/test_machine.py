import psutil
import pytest

from stilts.runtime.defaults import first_repo
from stilts.runtime.machine import GIB, Machine, this_machine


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

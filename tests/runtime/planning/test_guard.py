import pytest

from stilts.runtime.gpus import Gpu
from stilts.runtime.machine import GIB
from stilts.runtime.planning import guard
from stilts.runtime.planning.anatomy import read_anatomy
from stilts.runtime.planning.estimate import estimate
from stilts.runtime.settings import RuntimeSettings

USUAL = RuntimeSettings()
CARD = Gpu("NVIDIA test", 24 * GIB, 20 * GIB)


@pytest.fixture
def machine(monkeypatch):
    def have(memory, *gpus):
        monkeypatch.setattr(guard, "free_memory", lambda: memory)
        monkeypatch.setattr(guard, "usable_gpus", lambda program: gpus)
        monkeypatch.setattr(guard, "installed_gpus", lambda: gpus)

    return have


@pytest.fixture
def need(tiny):
    return estimate(read_anatomy(tiny.path), 512, USUAL).total


def test_a_model_is_admitted_to_the_byte_and_a_refusal_names_the_override(tiny, machine, need):
    machine(need)
    assert guard.refusal(tiny.path, 512, USUAL) == ""
    machine(need - 1)
    [line] = guard.refusal(tiny.path, 512, USUAL).splitlines()
    assert "for 512 tokens" in line
    assert "runtime.memory_guard = false" in line
    assert guard.refusal(tiny.path, 256, USUAL) == ""
    assert guard.refusal(tiny.path, 512, USUAL, reclaimable=1) == ""
    assert guard.refusal(tiny.path, 512, RuntimeSettings(memory_guard=False)) == ""


def test_a_gpu_counts_only_for_what_is_put_on_it(tiny, machine, need):
    machine(need - 1, CARD)
    assert guard.refusal(tiny.path, 512, USUAL) == ""
    assert guard.refusal(tiny.path, 512, RuntimeSettings(gpu_layers=0))


def test_a_model_known_only_by_its_size_gets_an_allowance_for_its_cache(machine):
    machine(11 * 10**9)
    assert "12.0 GB" in guard.refusal_for_size(10**10, USUAL)
    assert guard.refusal_for_size(10**10, USUAL, reclaimable=10**9) == ""
    assert guard.refusal_for_size(10**10, RuntimeSettings(memory_guard=False)) == ""
    machine(GIB, CARD)
    assert guard.refusal_for_size(10**10, USUAL) == ""

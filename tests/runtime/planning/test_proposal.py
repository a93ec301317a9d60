from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stilts.runtime.gpus import Gpu
from stilts.runtime.header import Tensor
from stilts.runtime.machine import GIB, MIB
from stilts.runtime.planning.anatomy import Anatomy, Layer
from stilts.runtime.planning.estimate import estimate
from stilts.runtime.planning.proposal import propose
from stilts.runtime.planning.room import Room, gpu_room, vacated
from stilts.runtime.settings import Tuning

Q8 = {"cache_type_k": "q8_0", "cache_type_v": "q8_0"}
LAYER = Layer(400 * MIB, experts=0, keys=1024, values=1024, sliding=False, state=2**20)
DENSE = Anatomy(
    layers=[LAYER] * 16,
    tensors=[Tensor("all", (1,), 0, 16 * LAYER.weights)],
    output=0,
    tied=False,
    trained_window=65_536,
    sliding_window=0,
    width=2048,
    feed_forward=8192,
    heads=16,
    vocabulary=1000,
)
EXPERTS = replace(DENSE, layers=[replace(LAYER, experts=350 * MIB)] * 16)


def keyed(window, changes):
    shorter = {"context_window": window} if window < 32_768 else {}
    return shorter | {f"runtime.{key}": value for key, value in changes.items()}


@pytest.mark.parametrize(
    ("window", "changes"), [(32_768, {}), (32_768, Q8), (8192, Q8), (4096, Q8 | {"slots": 1})]
)
def test_precision_goes_before_context_and_the_second_slot_last(window, changes):
    room = Room(estimate(DENSE, window, Tuning(**changes)).total)
    assert propose(DENSE, 32_768, Tuning(), room).changes == keyed(window, changes)


@pytest.mark.parametrize(
    ("model", "changes"), [(EXPERTS, Q8 | {"cpu_experts": 5}), (DENSE, Q8 | {"gpu_layers": 9})]
)
def test_what_a_gpu_cannot_hold_moves_to_the_cpu(model, changes):
    room = Room(64 * GIB, estimate(model, 32_768, Tuning(**changes), gpu=True).on_gpu)
    assert propose(model, 32_768, Tuning(), room).changes == keyed(32_768, changes)


def test_nothing_is_proposed_for_weights_that_do_not_fit():
    assert propose(DENSE, 32_768, Tuning(), Room(GIB, GIB)) is None


@given(host=st.integers(7 * GIB, 12 * GIB), gpu=st.integers(0, 12 * GIB))
def test_a_proposal_fits_once_it_is_applied(host, gpu):
    tuning = Tuning(flash_attention="off", slots=4)
    changes = dict(propose(EXPERTS, 65_536, tuning, Room(host, gpu)).changes)
    window = changes.pop("context_window", 65_536)
    applied = Tuning(**vars(tuning) | {k.removeprefix("runtime."): v for k, v in changes.items()})
    assert Room(host, gpu).holds(estimate(EXPERTS, window, applied, gpu=gpu > 0))
    assert (applied.cache_type_v, applied.flash_attention) != ("q8_0", "off")


@pytest.mark.parametrize(
    ("changes", "gib"),
    [({}, 12), ({"split_mode": "none", "main_gpu": 1}, 4), ({"tensor_split": [1, 1]}, 8)],
)
def test_the_room_on_several_gpus_depends_on_the_split(changes, gib):
    gpus = [Gpu("a", 24 * GIB, 9 * GIB), Gpu("b", 24 * GIB, 5 * GIB)]
    assert gpu_room(gpus, Tuning(**changes)) == gib * GIB


def test_a_replaced_server_gives_back_no_more_than_is_used():
    assert vacated([Gpu("a", 10, 4)], 3) == [Gpu("a", 10, 7)]
    assert vacated([Gpu("a", 10, 4), Gpu("b")], 99) == [Gpu("a", 10, 10), Gpu("b")]

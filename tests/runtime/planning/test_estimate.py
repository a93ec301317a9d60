import json
import re
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from stilts.core.errors import ModelError
from stilts.runtime.launching import dumped
from stilts.runtime.machine import MIB
from stilts.runtime.planning.anatomy import read_anatomy
from stilts.runtime.planning.estimate import estimate
from stilts.runtime.settings import Tuning
from tests.support.families import GROUPS, HEAD, LAYERS, write_model

sharing_a_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])

LOAD = """
import json, os, sys, time, xllamacpp
from stilts.runtime.engines.library import assign
from stilts.runtime.tuning import as_parameters

params = xllamacpp.CommonParams()
params.model.path, params.n_ctx, params.kv_unified, params.verbosity = sys.argv[1], 5000, True, 4
params.hostnames = ["127.0.0.1"]
for name, value in as_parameters(json.loads(sys.argv[2]), gpu=False).items():
    assign(params, name, value)
server = xllamacpp.Server(params)
sys.stdin.read()
os._exit(0)
"""


def allocated_cache(path, tuning):
    """In MiB, by llama.cpp's own account."""
    command = [sys.executable, "-c", LOAD, path, json.dumps(dumped(tuning))]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    total = 0.0
    with subprocess.Popen(command, text=True, errors="replace", **pipes) as server:
        for line in server.stdout:
            total += sum(map(float, re.findall(r"(?:KV|RS) buffer size = +([\d.]+) MiB", line)))
            if "listening" in line:
                break
        server.communicate()
    return total


@pytest.mark.parametrize(
    ("family", "changes"),
    [
        ("grouped", {"cache_type_k": "q8_0", "cache_type_v": "q4_0"}),
        ("sliding", {}),
        ("sliding", {"swa_full": True}),
        ("hybrid", {"slots": 3}),
        ("experts", {"cpu_experts": 2}),
    ],
)
def test_the_cache_is_as_large_as_llama_cpp_makes_it(tmp_path, family, changes):
    path, tuning = write_model(tmp_path, family), Tuning(threads=1, gpu_layers=0, **changes)
    expected = estimate(read_anatomy(path), 5000, tuning).cache / MIB
    assert allocated_cache(path, tuning) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(
    ("fields", "layers"),
    [
        ({}, LAYERS),
        ({"attention.sliding_window": 256}, LAYERS),
        ({"attention.head_count_kv": [GROUPS, 0] * 3}, 3),
        ({"attention.shared_kv_layers": 2}, LAYERS - 2),
        ({"nextn_predict_layers": 1}, LAYERS - 1),
        ({"attention.key_length_mla": 32}, LAYERS / 2),
        (
            {
                "attention.sliding_window": 64,
                "attention.sliding_window_pattern": [True] * 4 + [False] * 2,
                "attention.key_length_swa": HEAD // 2,
                "attention.value_length_swa": HEAD // 2,
            },
            2 + 4 / 2 * 256 / 4096,
        ),
    ],
)
def test_fields_that_change_what_a_layer_caches(tmp_path, fields, layers):
    model = read_anatomy(write_model(tmp_path, "grouped", fields))
    assert estimate(model, 4096, Tuning()).cache == layers * 4096 * GROUPS * HEAD * 2 * 2


def test_the_gpu_is_asked_only_for_the_layers_and_experts_put_on_it(tmp_path):
    model = read_anatomy(write_model(tmp_path, "experts"))
    layer, cache = model.layers[0], estimate(model, 4096, Tuning()).cache // LAYERS

    def on_gpu(**changes):
        return estimate(model, 4096, Tuning(**changes), gpu=True).on_gpu

    assert model.weights == pytest.approx(tmp_path.joinpath("experts.gguf").stat().st_size, 0.01)
    assert on_gpu() == on_gpu(gpu_layers=LAYERS + 1) == on_gpu(gpu_layers=999)
    assert on_gpu() - on_gpu(gpu_layers=LAYERS) == layer.weights + cache
    assert on_gpu() - on_gpu(cpu_experts=2) == 2 * layer.experts > 0
    assert on_gpu(gpu_layers=0) == 0


@sharing_a_folder
@given(at=st.integers(0, 900), junk=st.binary(min_size=1, max_size=8))
def test_a_damaged_header_gives_an_estimate_or_one_line(tmp_path, at, junk):
    whole = tmp_path / "hybrid.gguf"
    data = (whole if whole.exists() else write_model(tmp_path, "hybrid")).read_bytes()
    (tmp_path / "bad.gguf").write_bytes(data[:at] + junk + data[at + len(junk) :])
    try:
        need = estimate(read_anatomy(tmp_path / "bad.gguf"), 4096, Tuning(), gpu=True)
        assert 0 <= need.on_gpu <= need.total
    except ModelError as error:
        assert "bad.gguf" in str(error)

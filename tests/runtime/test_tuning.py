import pytest
import xllamacpp

from stilts.core.errors import UsageError
from stilts.runtime.engines.library import assign
from stilts.runtime.launching import dumped
from stilts.runtime.settings import Tuning
from stilts.runtime.tuning import KNOBS, as_options, as_parameters

OFFERED = {knob.option for knob in KNOBS}
UNUSUAL = {
    "threads": 3,
    "slots": 1,
    "batch_size": 256,
    "ubatch_size": 64,
    "gpu_layers": "all",
    "cpu_experts": 2,
    "split_mode": "none",
    "tensor_split": [3, 1],
    "main_gpu": 1,
    "fit": False,
    "fit_margin_mib": 0,
    "flash_attention": "on",
    "cache_type_k": "q8_0",
    "cache_type_v": "iq4_nl",
    "swa_full": True,
    "mmap": False,
    "mlock": True,
    "cache_ram_mib": 0,
    "cache_reuse": 256,
    "speculation": True,
}


def tuning(**changes):
    return dumped(Tuning(**{"threads": 1} | changes))


def test_the_defaults_leave_all_else_to_llama_cpp():
    assert as_parameters(tuning(), gpu=False) == {
        "cpuparams.n_threads": 1,
        "cpuparams_batch.n_threads": 1,
        "n_parallel": 2,
        "n_batch": 128,
        "n_ubatch": 128,
        "cache_ram_mib": 1024,
    }
    assert as_parameters(tuning(), gpu=True)["n_ubatch"] == 512
    assert as_parameters(tuning(gpu_layers=0), gpu=True)["n_ubatch"] == 128


@pytest.mark.parametrize("name", sorted(Tuning.model_fields.keys() - {"rpc"}))
def test_each_setting_reaches_both_back_ends(name):
    usual, changed = tuning(), tuning(**{name: UNUSUAL[name]})
    assert as_options(changed, OFFERED, gpu=False) != as_options(usual, OFFERED, gpu=False)
    assert as_parameters(changed, gpu=False) != as_parameters(usual, gpu=False)


def test_the_embedded_server_takes_every_parameter():
    params = xllamacpp.CommonParams()
    for name, value in as_parameters(tuning(**UNUSUAL), gpu=True).items():
        assign(params, name, value)
    assert params.tensor_split[:3] == [3, 1, 0]
    assert params.load_mode.name == "LLAMA_LOAD_MODE_MLOCK"
    assert params.cache_type_v.name == "GGML_TYPE_IQ4_NL"
    assert params.tensor_buft_overrides.startswith(r"blk\.(0|1)\.ffn_")


def test_an_older_build_is_told_in_its_own_words():
    unmapped = tuning(mmap=False, mlock=True)
    assert as_options(unmapped, OFFERED, gpu=False)[-4:-2] == ["--load-mode", "mlock"]
    older = as_options(unmapped, OFFERED - {"--load-mode"}, gpu=False)
    assert older[-4:-2] == ["--no-mmap", "--mlock"]


def test_a_setting_that_cannot_be_honoured_is_refused_by_name():
    spread = tuning(rpc=["a.invalid:1", "b.invalid:2"])
    assert as_options(spread, OFFERED, gpu=False)[-2:] == ["--rpc", "a.invalid:1,b.invalid:2"]
    with pytest.raises(UsageError, match=r"no --rpc, which runtime\.rpc needs.*build --rpc"):
        as_options(spread, OFFERED - {"--rpc"}, gpu=False)
    with pytest.raises(UsageError, match=r"embedded server cannot honour runtime\.rpc"):
        as_parameters(spread, gpu=False)
    with pytest.raises(UsageError, match="needs flash attention"):
        as_parameters(tuning(cache_type_v="q8_0", flash_attention="off"), gpu=False)

import math
from contextlib import closing

import gguf
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from stilts.core.errors import ModelError
from stilts.runtime.header import read_contents
from tests.support.checkpoint import WEIGHTS, WINDOW

sharing_a_model = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def test_a_header_describes_the_model(tiny):
    weights = sum(math.prod(v.shape) for k, v in WEIGHTS.items() if k != "lm_head.weight")
    fields, tensors = read_contents(tiny.path)
    assert (fields["general.architecture"], fields["llama.context_length"]) == ("llama", WINDOW)
    assert sum(math.prod(tensor.shape) for tensor in tensors) == weights


def test_a_split_model_is_read_whole_from_its_first_part(tmp_path):
    with closing(gguf.GGUFWriter(tmp_path / "m.gguf", "llama", split_max_tensors=1)) as writer:
        for name in "ab":
            writer.add_tensor(name, WEIGHTS["model.norm.weight"])
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    first, second = sorted(tmp_path.glob("*.gguf"))
    assert [tensor.name for tensor in read_contents(first)[1]] == ["a", "b"]
    with pytest.raises(ModelError, match="first part"):
        read_contents(second)
    second.unlink()
    with pytest.raises(ModelError, match=second.name):
        read_contents(first)


@sharing_a_model
@given(kept=st.floats(0, 0.9))
def test_a_truncated_file_is_called_corrupt(tiny, tmp_path, kept):
    data = tiny.path.read_bytes()
    (tmp_path / "cut.gguf").write_bytes(data[: int(len(data) * kept)])
    with pytest.raises(ModelError, match=r"cut\.gguf is corrupt"):
        read_contents(tmp_path / "cut.gguf")


@sharing_a_model
@given(at=st.integers(0, 7000), junk=st.binary(min_size=1, max_size=16))
def test_damage_gives_a_header_or_one_line(tiny, tmp_path, at, junk):
    data = tiny.path.read_bytes()
    (tmp_path / "bad.gguf").write_bytes(data[:at] + junk + data[at + len(junk) :])
    try:
        assert isinstance(read_contents(tmp_path / "bad.gguf")[0]["general.architecture"], str)
    except ModelError as error:
        assert "bad.gguf" in str(error)

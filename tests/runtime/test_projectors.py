import pytest

from stilts.runtime.projectors import projector_of

MODEL = "Gem-3-4B-it-Q4_K_M.gguf"


@pytest.mark.parametrize(
    ("beside", "found"),
    [
        ([], None),
        (["mmproj-F32.gguf", "mmproj-F16.gguf", "mmproj-BF16.gguf"], "mmproj-F16.gguf"),
        (["mmproj-model-f16.gguf", "Gem-3-4B-it-Q8_0.gguf"], "mmproj-model-f16.gguf"),
        (["mmproj-F16.gguf", "other-Q4_0.gguf"], None),
        (["mmproj-Gem-3-12B-it-f16.gguf"], None),
        (["mmproj-gem-3-4b-it-f16.gguf", "other.gguf"], "mmproj-gem-3-4b-it-f16.gguf"),
        (["Gem-3-4B-it.mmproj-Q8_0.GGUF", "mmproj-F16.gguf"], "Gem-3-4B-it.mmproj-Q8_0.GGUF"),
    ],
)
def test_only_a_projector_that_must_be_the_models_own_is_taken(tmp_path, beside, found):
    for name in (MODEL, *beside):
        (tmp_path / name).touch()
    assert projector_of(tmp_path / MODEL) == (found and tmp_path / found)

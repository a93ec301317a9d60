import pytest

from stilts.runtime.quants import by_quant, choose_quant


@pytest.mark.parametrize(
    ("file", "quant"),
    [
        ("Qwen3.5-4B-Q4_K_M.gguf", "Q4_K_M"),
        ("Qwen3.5-4B-UD-Q4_K_XL.gguf", "UD-Q4_K_XL"),
        ("llama-2-7b.q8_0.GGUF", "Q8_0"),
        ("model_IQ2_XXS.gguf", "IQ2_XXS"),
        ("model-bf16.gguf", "BF16"),
        ("model-fp16-q5_0.gguf", "Q5_0"),
        ("gpt-oss-20b-mxfp4.gguf", "MXFP4"),
        ("Q6_K/model-00001-of-00001.gguf", "Q6_K"),
        ("seq2seq.gguf", "DEFAULT"),
    ],
)
def test_the_quant_is_read_from_the_name(file, quant):
    assert by_quant([file, "mmproj-F32.gguf", "imatrix_unsloth.gguf", "x.md"]) == {quant: [file]}


def test_a_model_offered_whole_and_split_is_fetched_once():
    files = ["m-q4_0-00001-of-00002.gguf", "m-q4_0-00002-of-00002.gguf", "m-q4_0.gguf"]
    assert by_quant(files) == {"Q4_0": ["m-q4_0.gguf"]}


@pytest.mark.parametrize(
    ("available", "chosen"),
    [(["F16", "Q4_0", "Q4_K_M"], "Q4_K_M"), (["Q2_K", "F16", "Q8_0"], "Q8_0"), (["Q2_K"], "Q2_K")],
)
def test_the_default_is_the_best_trade(available, chosen):
    assert choose_quant("a/b", "", available) == chosen

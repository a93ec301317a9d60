import asyncio
import json

import gguf
import numpy as np
import pytest

from stilts.core.errors import ModelError
from stilts.runtime.convert.plan import read_plan
from tests.support.checkpoint import CONFIG, TEMPLATE, WEIGHTS, checkpoint, safetensors, tokenizer
from tests.support.runtime import client_of, ignore

LLAMA3_ROPE = {"rope_type": "llama3", "factor": 8, "original_max_position_embeddings": 256}


@pytest.fixture
def convert(hub, library):
    async def convert(files, quant="F16"):
        hub.repos["test/tiny"] = files
        return await library.pull("test/tiny", quant, ignore)

    return convert


def tensors_of(model):
    tensors = gguf.GGUFReader(model.path).tensors
    return {t.name: gguf.dequantize(t.data, t.tensor_type) for t in tensors}


def field_of(model, name):
    return gguf.GGUFReader(model.path).fields[name].contents()


def with_tokenizer(spec):
    return checkpoint() | {"tokenizer.json": json.dumps(spec).encode()}


@pytest.mark.parametrize("dtype", ["BF16", "F16", "F32"])
async def test_weights_survive_and_rotary_rows_are_paired(convert, dtype):
    tensors = tensors_of(await convert(checkpoint(dtype)))
    assert np.array_equal(tensors["token_embd.weight"], WEIGHTS["model.embed_tokens.weight"])
    assert np.array_equal(tensors["output_norm.weight"], WEIGHTS["model.norm.weight"])
    order = [head + row + half for head in (0, 32) for row in range(16) for half in (0, 16)]
    queries = WEIGHTS["model.layers.0.self_attn.q_proj.weight"]
    assert np.array_equal(tensors["blk.0.attn_q.weight"], queries[order])
    assert "output.weight" not in tensors


async def test_shards_and_an_untied_head(convert):
    files = checkpoint(tie_word_embeddings=False)
    del files["model.safetensors"]
    places = {name: f"part-{index % 2}.safetensors" for index, name in enumerate(WEIGHTS)}
    for shard in set(places.values()):
        files[shard] = safetensors({k: v for k, v in WEIGHTS.items() if places[k] == shard})
    files["model.safetensors.index.json"] = json.dumps({"weight_map": places}).encode()
    tensors = tensors_of(await convert(files))
    assert np.array_equal(tensors["output.weight"], WEIGHTS["lm_head.weight"])


async def test_four_bit_models_keep_eight_bit_embeddings(convert):
    model = await convert(checkpoint(), "q4_0")
    types = {t.name: t.tensor_type.name for t in gguf.GGUFReader(model.path).tensors}
    assert (types["token_embd.weight"], types["blk.0.ffn_up.weight"]) == ("Q8_0", "Q4_0")
    original = WEIGHTS["model.layers.0.mlp.up_proj.weight"]
    assert np.allclose(tensors_of(model)["blk.0.ffn_up.weight"], original, atol=0.04)


@pytest.mark.parametrize(("vocab_size", "quant"), [(272, "Q8_0"), (10**7, "Q4_0")])
def test_only_large_models_default_to_four_bits(tmp_path, vocab_size, quant):
    (tmp_path / "config.json").write_text(json.dumps(CONFIG | {"vocab_size": vocab_size}))
    assert read_plan(tmp_path / "config.json").default_quant == quant


@pytest.mark.parametrize("key", ["rope_scaling", "rope_parameters"])
async def test_llama3_scaling_slows_only_the_slow_rotations(convert, key):
    divisors = tensors_of(await convert(checkpoint(**{key: LLAMA3_ROPE})))["rope_freqs.weight"]
    assert (divisors[0], divisors[-1]) == (1, 8)
    wavelength = 2 * np.pi * 10_000 ** (10 / 32)
    blend = (256 / wavelength - 1) / 3
    assert divisors[5] == pytest.approx(1 / ((1 - blend) / 8 + blend))


async def test_markup_stays_visible_and_the_template_is_carried_over(convert):
    model = await convert(checkpoint())
    tokens = field_of(model, "tokenizer.ggml.tokens")
    types = dict(zip(tokens, field_of(model, "tokenizer.ggml.token_type"), strict=True))
    assert types["<|im_end|>"] == gguf.TokenType.CONTROL
    assert types["<think>"] == types["<code>"] == gguf.TokenType.USER_DEFINED
    assert field_of(model, "tokenizer.chat_template") == TEMPLATE
    assert field_of(model, "tokenizer.ggml.add_bos_token") is False


async def test_the_pre_tokenizer_follows_tokenizer_json(convert):
    spec = tokenizer()
    steps = [{"type": "Digits", "individual_digits": True}, spec["pre_tokenizer"]]
    spec["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": steps}
    assert field_of(await convert(with_tokenizer(spec)), "tokenizer.ggml.pre") == "smollm"


async def test_a_sentencepiece_vocabulary_merges_in_order(convert, server):
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{b:02X}>" for b in range(256)), *"▁abc", "ab", "bc"]
    model = {"byte_fallback": True, "merges": ["b c", "a b"]}
    spec = {
        "model": model | {"vocab": {token: index for index, token in enumerate(tokens)}},
        "pre_tokenizer": {"type": "Metaspace", "prepend_scheme": "first"},
    }
    converted = await convert(with_tokenizer(spec))
    async with client_of(server.lease("tiny", converted.path, 256, ignore)) as client:
        ids = (await client.post("/tokenize", json={"content": "abc!"})).json()["tokens"]
    assert [tokens[index] for index in ids] == ["▁", "a", "bc", "<0x21>"]


@pytest.mark.parametrize("config", [{"model_type": "smollm3"}, {"rope_scaling": LLAMA3_ROPE}])
async def test_the_result_runs_in_the_server(convert, server, config):
    model = await convert(checkpoint(**config), "Q4_0")
    async with client_of(server.lease("tiny", model.path, 256, ignore)) as client:
        reply = await client.post("/completion", json={"prompt": "hi<think>", "n_predict": 0})
    assert reply.json()["tokens_evaluated"] == 2


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        (checkpoint(model_type="qwen2"), "qwen2 model, and only Llama, SmolLM3"),
        (checkpoint(attention_bias=True), "bias"),
        (checkpoint(quantization_config={"bits": 4}), "quantised"),
        (checkpoint(rope_scaling={"type": "yarn"}), "yarn"),
        (checkpoint(hidden_size="wide"), "config.json is malformed"),
        (checkpoint() | {"config.json": b"{"}, "config.json is malformed"),
        (checkpoint() | {"tokenizer.json": b"[]"}, "tokenizer is malformed"),
        (with_tokenizer(tokenizer() | {"pre_tokenizer": {"type": "Whitespace"}}), "splits text"),
        ({"README.md": b"hello"}, "no GGUF files and no config.json"),
    ],
)
async def test_refusals_come_before_the_weights(convert, hub, home, files, reason):
    with pytest.raises(ModelError, match=reason):
        await convert(files)
    assert "model.safetensors" not in dict(hub.downloads())
    assert not list(home.rglob("*.json"))


@pytest.mark.parametrize(
    ("weights", "reason"),
    [
        (safetensors(WEIGHTS)[:5000], "cut short"),
        (safetensors(WEIGHTS, "I32"), "I32 weights"),
        (safetensors({}), "does not match"),
        (b"junk", "malformed"),
    ],
    ids=["truncated", "integers", "empty", "junk"],
)
async def test_bad_weights_install_nothing(convert, library, weights, reason):
    with pytest.raises(ModelError, match=reason):
        await convert(checkpoint() | {"model.safetensors": weights})
    assert library.list() == []


async def test_a_cancelled_conversion_keeps_the_checkpoint_until_it_succeeds(hub, library, home):
    def cancel_on_conversion(event):
        if event.content.startswith("Converting"):
            pull.cancel()

    pull = asyncio.create_task(library.pull("test/tiny", "", cancel_on_conversion))
    with pytest.raises(asyncio.CancelledError):
        await pull
    assert library.list() == []
    hub.requests.clear()
    model = await library.pull("test/tiny", "", ignore)
    assert hub.downloads() == []
    assert [p for p in home.rglob("*") if p.is_file() and p.suffix != ".lock"] == [model.path]

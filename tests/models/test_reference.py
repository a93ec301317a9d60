from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stilts.core.errors import UsageError
from stilts.models.reference import (
    BareName,
    FileReference,
    HubReference,
    OllamaReference,
    Reference,
    ServerReference,
    parse_reference,
)


@pytest.mark.parametrize(
    ("text", "reference"),
    [
        ("hf:a/b", HubReference("a/b")),
        (" HF:a/b.c-GGUF:q8_0\n", HubReference("a/b.c-GGUF", "q8_0")),
        ("https://huggingface.co/a/b/", HubReference("a/b")),
        ("hf.co/a/b:Q4_0", HubReference("a/b", "Q4_0")),
        ("llama:", ServerReference("llama", "")),
        ("llama:m.gguf", ServerReference("llama", "m.gguf")),
        ("openai:qwen3:4b", ServerReference("openai", "qwen3:4b")),
        ("ollama:qwen3:4b", OllamaReference("qwen3:4b")),
        ("Ollama:hf.co/a/b-GGUF:Q4_0", OllamaReference("hf.co/a/b-GGUF:Q4_0")),
        ("llama", BareName("llama")),
        ("a/b:F16", BareName("a/b", "F16")),
        ("dir/a:b.GGUF", FileReference(Path.cwd() / "dir/a:b.GGUF")),
        ("~/m.gguf", FileReference(Path.home() / "m.gguf")),
    ],
)
def test_each_form_is_recognised(text, reference):
    assert parse_reference(text) == reference


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("ollama:", "ollama:qwen3:4b"),
        ("ollama:two words", "ollama list"),
        ("hf:nobody", "hf:OWNER/REPO"),
        ("hf:../../etc", "hf:OWNER/REPO"),
        ("openai:", "openai:NAME"),
        ("http://127.0.0.1:8080", "--url"),
        (" ", "empty"),
    ],
)
def test_a_mistake_says_what_to_write(text, hint):
    with pytest.raises(UsageError, match=hint):
        parse_reference(text)


@given(
    st.sampled_from(["", "hf:", "openai:", "ollama:", "~"]),
    st.text(),
    st.sampled_from(["", ".gguf"]),
)
def test_any_text_is_a_reference_or_a_usage_error(start, middle, end):
    try:
        assert isinstance(parse_reference(start + middle + end), Reference)
    except UsageError as error:
        assert str(error)

"""Invented replies in each model family's syntax, with model-labelled expectations."""

import json
from pathlib import Path

import pytest

from tests.models.dialects.reading import ARGUMENTS, read, read_however_split

SAMPLES = [
    pytest.param(row["text"], row["expect"], id=row["id"])
    for row in map(json.loads, Path(__file__).with_name("samples.jsonl").read_bytes().splitlines())
]


@pytest.mark.parametrize(("text", "expected"), SAMPLES)
def test_a_sample_is_read_however_it_is_split(text, expected):
    reading = read_however_split(text)
    calls = [{"name": name, "args": ARGUMENTS[name].validate(args)} for name, args in reading.calls]
    found = {"calls": calls, "content": reading.content, "thinking": reading.thinking}
    assert reading.errors == ([expected["error"]] if "error" in expected else [])
    for key in found.keys() & expected.keys():
        assert found[key] == expected[key]


@pytest.mark.parametrize(("text", "expected"), [s for s in SAMPLES if s.values[1]["calls"]])
def test_wherever_a_reply_is_cut_off_only_whole_calls_are_left(text, expected):
    whole = read(text).calls
    for end in range(len(text)):
        calls = read(text[:end], cut_off=True).calls
        assert calls == whole[: len(calls)], text[:end]

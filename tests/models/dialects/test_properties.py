import json
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stilts.models.dialects.blocks import CLOSERS, END_TOKENS
from tests.models.dialects.reading import read

FRAGMENTS = [
    *CLOSERS,
    *filter(None, CLOSERS.values()),
    *END_TOKENS,
    *("<think>", "</think>", "[THINK]", "[/THINK]", "<|channel>thought", "<channel|>"),
    *("<|channel|>analysis<|message|>", "<|start|>assistant to=functions.read_file<|message|>"),
    *("<function=read_file>", "<parameter=path>", "</parameter>", "<tool_response>", "[ARGS]"),
    *("<arg_key>", "</arg_key>", "<arg_value>", "</arg_value>", '<|"|>', "call:", "read_file"),
    *('{"name":"read_file","args":{"path":"a"}}', '{"name":"write_file","arguments":'),
    *("```", "```json\n", "~~~", "\\u00e9", "word", "12", *"`{}[]()<>\"'\\,:=. \n\ré"),
]
soups = st.lists(st.sampled_from(FRAGMENTS), max_size=16).map("".join)
cuts = st.lists(st.integers(0, 300), max_size=12)
modes = st.sampled_from([{}, {}, {"opens_thinking": True}, {"verbatim": True}, {"tools": ()}])


def envelope(arguments, key="arguments", **options):
    return json.dumps({"name": "write_file", key: arguments}, **options)


def python(arguments):
    # Python's repr writes \x and \U escapes, which models do not.
    pairs = (f"{key}={json.dumps(text, ensure_ascii=False)}" for key, text in arguments.items())
    return f"<|tool_call_start|>[write_file({', '.join(pairs)})]<|tool_call_end|>"


def qwen(arguments):
    tags = "".join(f"<parameter={k}>\n{v}\n</parameter>\n" for k, v in arguments.items())
    return f"<tool_call>\n<function=write_file>\n{tags}</function>\n</tool_call>"


def glm(arguments):
    tags = "".join(
        f"<arg_key>{k}</arg_key><arg_value>{v}</arg_value>" for k, v in arguments.items()
    )
    return f"<tool_call>write_file\n{tags}</tool_call>"


def gemma(arguments):
    pairs = ",".join(f'{key}:<|"|>{text}<|"|>' for key, text in arguments.items())
    return f"<|tool_call>call:write_file{{{pairs}}}<tool_call|>"


QUOTING = {
    "prompted": lambda a: f"<tool>{envelope(a, 'args')}</tool>",
    "hermes": lambda a: f"<tool_call>\n{envelope(a, ensure_ascii=False)}\n</tool_call>",
    "stringified": lambda a: f"<tool_call>{envelope(json.dumps(a))}</tool_call>",
    "bare": lambda a: envelope(a, "parameters"),
    "fenced": lambda a: f"```json\n{envelope(a, indent=2)}\n```",
    "mistral": lambda a: f"[TOOL_CALLS]write_file[CALL_ID]a1b2c3d4e[ARGS]{json.dumps(a)}",
    "harmony": lambda a: f"<|channel|>commentary to=functions.write_file<|message|>{json.dumps(a)}",
    "python": python,
}
RAW = {"qwen": qwen, "glm": glm, "gemma": gemma}


def split(text, places):
    return [text[a:b] for a, b in pairwise([0, *sorted(places), max([len(text), *places])])]


@settings(max_examples=200)
@given(soups, cuts, modes)
def test_any_reply_reads_the_same_however_it_is_split(text, places, mode):
    whole = read(text, **mode)
    assert read(*split(text, places), **mode) == read(*text, **mode) == whole
    assert whole.shown == whole.content


@pytest.mark.parametrize("dialect", QUOTING)
@settings(max_examples=25)
@given(soups | st.text(), cuts)
def test_a_quoted_argument_may_hold_anything_even_a_call(dialect, content, places):
    arguments = {"path": "a.txt", "content": content}
    reading = read(*split(QUOTING[dialect](arguments), places))
    assert (reading.calls, reading.errors, reading.content) == ([("write_file", arguments)], [], "")


@pytest.mark.parametrize("dialect", RAW)
@settings(max_examples=40)
@given(st.text("ab <>/&\"'\\{}`\n\t,:é"), cuts)
def test_a_raw_argument_is_kept_as_written(dialect, content, places):
    arguments = {"content": content, "path": "a.txt"}
    assert read(*split(RAW[dialect](arguments), places)).calls == [("write_file", arguments)]


@pytest.mark.parametrize("dialect", QUOTING | RAW)
def test_a_call_cut_inside_its_content_is_truncated(dialect):
    text = (QUOTING | RAW)[dialect]({"path": "a.txt", "content": "first half, second half"})
    reading = read(text[: text.index("second")])
    assert (reading.calls, reading.errors, reading.content) == ([], ["truncated"], "")


@given(st.text("ab .,\n\t{}[]()<>\"'`~|"), cuts)
def test_text_without_markers_is_only_stripped(text, places):
    assert read(*split(text, places)).content == text.strip()


@given(soups, cuts)
def test_a_verbatim_reply_is_untouched(text, places):
    text = f"  x{text}"
    reading = read(*split(text, places), verbatim=True)
    assert (reading.content, reading.calls) == (text, [])

import pytest

from stilts.core.model import Retraction, TextDelta
from tests.models.dialects.reading import read, read_however_split

CALL = '<tool_call>{"name": "read_file", "arguments": {"path": "a.py"}}</tool_call>'
READ = ("read_file", {"path": "a.py"})


@pytest.mark.parametrize(
    "text",
    [
        "\n<think>\nHm.\n</think>\n\nYes.",
        "[THINK]Hm.[/THINK]Yes.",
        "<|channel>thought\nHm.<channel|>Yes.",
        "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Yes.",
    ],
)
def test_thinking_never_streams_as_the_answer(text):
    reading = read_however_split(text)
    assert (reading.streamed_thinking, reading.thinking, reading.content) == ("Hm.", "Hm.", "Yes.")
    assert Retraction() not in read(*text).deltas


def test_text_before_a_lone_closing_tag_is_retracted():
    reading = read("Hm, ", "maybe.", "</think>", "Yes.")
    assert reading.deltas[:3] == [TextDelta("Hm,"), TextDelta(" maybe."), Retraction()]
    assert (reading.streamed_thinking, reading.shown) == ("Hm, maybe.", "Yes.")


def test_a_call_before_a_lone_closing_tag_was_only_a_thought():
    reading = read_however_split(f"Perhaps.\n{CALL}\nNo need.\n</think>\nYes.")
    assert (reading.calls, reading.content) == ([], "Yes.")


def test_presumed_thinking_that_never_closes_was_the_answer_unless_cut_off():
    assert read_however_split("Yes.", opens_thinking=True).content == "Yes."
    assert read("Hm, if", opens_thinking=True, cut_off=True).content == ""


@pytest.mark.parametrize(
    "text",
    [
        "Close it with `</think>`",
        "The tag </think> ends a thought.",
        "The template:\n```\n<think>\n</think>\n```\nThat is all.",
    ],
)
def test_a_mention_of_the_tag_is_prose(text):
    assert read_however_split(text).content == text


def test_a_fence_left_open_does_not_hide_the_end_of_the_thinking():
    reading = read_however_split("<think>Try:\n```py\nx = 1\n</think>\nUse:\n```py\nx = 2\n```")
    assert reading.content == "Use:\n```py\nx = 2\n```"


@pytest.mark.parametrize("ending", ["", "\n", "\n</think>\n"])
def test_a_call_that_ends_the_thinking_runs(ending):
    reading = read_however_split(f"<think>Look.\n{CALL}{ending}")
    assert (reading.calls, reading.thinking) == ([READ], "Look.")


def test_a_call_that_ends_the_servers_reasoning_field_runs():
    assert read(reasoning=f"Look.\n{CALL}").calls == [READ]


@pytest.mark.parametrize(
    ("after", "calls"),
    [
        ("\nNo, wait.</think>", []),
        ("</think>Done.", []),
        ('</think><tool>{"name": "list_files"}</tool>', [("list_files", {})]),
    ],
)
def test_a_call_in_the_thinking_yields_to_whatever_follows(after, calls):
    reading = read_however_split(f"<think>Look.\n{CALL}{after}")
    assert reading.calls == calls
    assert CALL in reading.thinking

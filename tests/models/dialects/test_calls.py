import pytest

from stilts.core.model import CallDelta, TextDelta
from tests.models.dialects.reading import read, read_however_split, reader_for

JSON = '{"name": "read_file", "arguments": {"path": "a.py"}}'
CALL = f"<tool_call>{JSON}</tool_call>"
XML = "<function=read_file>\n<parameter=path>\na.py\n</parameter>\n</function>"
GLM = "<tool_call>read_file<arg_key>path</arg_key><arg_value>a.py</arg_value></tool_call>"
READ = ("read_file", {"path": "a.py"})


@pytest.mark.parametrize(
    "text",
    [
        f"\n {JSON}\n",
        f"[{JSON}]",
        f"```\n{JSON}\n```",
        f"```json\r\n{JSON}\r\n```\r\n",
        f"```xml\n{CALL}\n```",
        f"```xml\n{XML}\n```",
        f"{JSON}<|im_end|>",
        f'{{"type": "function", "function": {JSON}}}',
        'read_file(path="a.py")',
        XML,
        f"{XML}\n</tool_call>",
        XML.replace("\n", "\r\n"),
        '<function=read_file>{"path": "a.py"}</function>',
        GLM,
        f"<tool_call>{JSON}}}</tool_call>",
        f"<tool_call>{JSON[:-1]}</tool_call>",
        f"<tool>{JSON}</tool_call>",
        f"<tool_call>\n```json\n{JSON}\n```\n</tool_call>",
        '<tool>{"name": "read_file", "path": "a.py"}</tool>',
        '<tool>{name: "read_file", args: {path: "a.py",},}</tool>',
        '<|tool_call>call:read_file{path:<|"|>a.py"}<tool_call|>',
        '<|tool_call>call:read_file{path:"a.py<|"|>}<tool_call|>',
        "<|tool_call>call:read_file(path='a.py')<tool_call|>",
        '[TOOL_CALLS]read_file[CALL_ID]a1B2c3D4e[ARGS]{"path": "a.py"}',
        ' to=functions.read_file<|channel|>commentary<|message|>{"path": "a.py"}<|call|>',
    ],
)
def test_slips_in_a_whole_call_are_forgiven(text):
    reading = read_however_split(text)
    assert (reading.calls, reading.errors, reading.content) == ([READ], [], "")


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "Ada", "arguments": {"path": "a.py"}}',
        '{"name": "read_file", "size": 3}',
        '{"name": "read_file", "parameters": {}, "description": "Reads a file."}',
        f"{JSON} is what the log says.",
        f"The log says:\n{JSON}",
        f"For example:\n```json\n{JSON}\n```",
        f"For example:\n~~~\n{CALL}\n~~~",
        f"For example:\n````md\n```\n{CALL}\n```\n````",
        f"For example:\n```\n{XML}",
        f"```\n{CALL}\n```\nThat is the form.",
        f"Write `{CALL}`",
        f"You could send {CALL} to see it.",
        "A call starts with <tool_call> and ends with </tool_call>.",
        "read_file(path) opens a file.",
        "The token <|im_end|> ends a turn.",
        "<tool_response> holds a result.",
    ],
)
def test_data_and_examples_stay_prose(text):
    reading = read_however_split(text)
    assert (reading.calls, reading.errors, reading.content) == ([], [], text)


@pytest.mark.parametrize("prose", ["I will look:", "Let me look.", "It has:\n```py\nx = 1\n```\n"])
def test_a_call_may_follow_prose(prose):
    reading = read_however_split(f"{prose} {CALL}")
    assert (reading.calls, reading.content) == ([READ], prose.strip())


def test_without_tools_a_call_is_text():
    assert read(CALL, tools=()).content == CALL


def test_an_alias_is_accepted_and_never_offered():
    assert read('<tool>{"name": "find_files"}</tool>').calls == [("find_files", {})]
    (correction,) = read('<tool>{"name": "find"}</tool>').corrections
    assert correction.endswith("Use one of: read_file, search_code, list_files, write_file.")


@pytest.mark.parametrize(
    "name",
    ["functions.read_file", "read_file<|channel|>commentary", "assistant<|channel|>x to=read_file"],
)
def test_channel_markers_are_stripped_from_a_name(name):
    assert read(native=[(name, '{"path": "a.py"}')]).calls == [READ]


def test_a_name_that_is_only_markers_is_unknown():
    assert read(native=[("assistant<|channel|>analysis", "{}")]).errors == ["unknown_tool"]


def test_a_bad_block_is_named_and_spares_its_neighbours():
    bad = "<tool_call>search_code<arg_key>query</arg_key><arg_value>x</tool_call>"
    reading = read_however_split(f"{GLM}\n{bad}\n{GLM}")
    assert (reading.calls, reading.errors) == ([READ, READ], ["malformed"])
    assert "search_code" in reading.corrections[0]


@pytest.mark.parametrize(
    "text",
    [
        "<|tool_call_start|>[read_file(path=str(1 + 1))]<|tool_call_end|>",
        "<|tool_call_start|>[read_file(path='a' + 'b')]<|tool_call_end|>",
        "<|tool_call_start|>[read_file('a.py')]<|tool_call_end|>",
        '<tool>{"name": "write_file", "args": {"content": "say "hi" now"}}</tool>',
        '<tool>{"name": "read_file", "args": ["a.py"]}</tool>',
        '<tool>{"args": {}}</tool>',
        "<tool>please read it</tool>",
        '<tool>{"name": "read_file", "args": ' + "[" * 5000 + "</tool>",
    ],
    ids=lambda text: text[:60],
)
def test_what_is_not_a_plain_literal_is_malformed(text):
    reading = read(text)
    assert (reading.calls, reading.errors, reading.content) == ([], ["malformed"], "")


def test_python_literals_are_read():
    text = "<|tool_call_start|>[list_files(a=True, b=None, c=[1, -2.5], d='''x\ny''')]"
    assert read(text).calls == [("list_files", {"a": True, "b": None, "c": [1, -2.5], "d": "x\ny"})]


@pytest.mark.parametrize("content", [CALL, f"A call:\n{XML}\nThe end.", "a </parameter> b"])
def test_a_raw_value_is_never_searched_for_calls(content):
    text = f"<function=write_file>\n<parameter=content>\n{content}\n</parameter>\n</function>"
    assert read_however_split(text).calls == [("write_file", {"content": content})]


def test_a_whole_call_before_a_cut_one_is_kept():
    reading = read(f'{CALL}\n<tool_call>{{"name": "write_file", "arguments": {{"pa')
    assert (reading.calls, reading.errors) == ([READ], ["truncated"])
    assert "write_file" in reading.corrections[0]
    assert "smaller" in reading.corrections[0]


def test_a_call_that_the_server_parsed_is_not_run_twice():
    assert read(CALL, native=[("read_file", '{"path": "a.py"}')]).calls == [READ]


@pytest.mark.parametrize("text", ["It is", '{"total": 3', "```python\nprint(1)"])
def test_an_answer_streams_before_it_ends(text):
    assert "".join(d.text for d in reader_for().feed(text) if isinstance(d, TextDelta)) == text


def test_a_call_being_written_is_a_sign_of_life_but_not_text():
    assert [type(delta) for delta in reader_for().feed(CALL[:30])] == [CallDelta]

import asyncio
from contextlib import aclosing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stilts.core.errors import ContextOverflowError, ModelError, ServerLostError
from stilts.core.messages import Image, Message, Text, ToolCall
from stilts.core.model import Request, Slot, Usage
from stilts.models.cache.model import WatchedModel
from stilts.models.ollama.chunks import Chunk, parse_chunk
from stilts.models.settings import Sampling
from stilts.runtime.ollama.settings import OllamaSettings
from tests.models.asking import HELLO, TOOLS, ask, calls
from tests.models.ollama.serving import DONE, generates, lines, message, renders, says, show, token
from tests.support.server import Plain

PICTURE = Message(role="user", parts=(Text(text="See"), Image(media_type="image/png", base64="aA")))


@pytest.mark.parametrize(("setting", "window"), [(4096, 4096), (16384, 8192)])
async def test_every_request_loads_the_model_alike_and_forbids_cutting(
    ollama, mock, setting, window
):
    model = await ollama(context_window=setting, ollama=OllamaSettings(keep_alive_seconds=7))
    mock.queue(says(), says(), renders("P"), renders("P"))
    raw = generates(mock, lines({"response": "x"}, DONE), lines(token({"a": 0.9}), DONE))
    await ask(model, [Message.user("word " * 900)], tools=TOOLS)
    await ask(model, slot=Slot.SIDE, max_tokens=3)
    await ask(model, prefill="A")
    await ask(model, choices=["a", "b"])
    loadings = [
        (body["options"]["num_ctx"], body["keep_alive"], body["truncate"], body["shift"])
        for body in mock.chats + raw
    ]
    assert loadings == [(window, 7, False, False)] * 6
    assert model.capabilities.context_window == window


@pytest.mark.parametrize(
    "answer",
    [
        Plain({"error": "the input length exceeds the context length"}, 400),
        says("", prompt_eval_count=8192),
        says("An answer to the rest.", prompt_eval_count=2051),
    ],
    ids=["refused", "cut to the window", "old messages dropped"],
)
async def test_a_prompt_that_was_not_read_whole_is_an_overflow(ollama, mock, answer):
    mock.queue(answer)
    with pytest.raises(ContextOverflowError):
        await ask(await ollama(), [Message.user("word " * 15750)])


async def test_a_count_that_leaves_out_the_cache_is_no_overflow(ollama, mock):
    mock.queue(says(prompt_eval_count=9))
    assert (await ask(await ollama(), [Message.user("word " * 3000)])).usage.prompt_tokens == 9


async def test_silence_about_the_cache_is_no_miss(ollama, mock):
    events = []
    model = WatchedModel(await ollama(), events.append)
    mock.queue(says(prompt_eval_count=3000), says(prompt_eval_count=3100))
    await ask(model)
    await ask(model, [*HELLO, Message.assistant("Hi."), Message.user("More.")])
    assert events == []
    mock.queue(says(prompt_eval_cached_count=12))
    assert (await ask(model)).usage == Usage(20, 12, 5)


async def test_native_calls_and_thinking_go_both_ways(ollama, mock):
    model = await ollama(show("tools", "thinking"))
    function = {"name": "read_file", "arguments": {"path": "a.py"}}
    mock.queue(lines(message(thinking="Hm."), message(tool_calls=[{"function": function}]), DONE))
    reply = await ask(model, tools=TOOLS)
    assert (calls(reply), reply.message.thinking) == ([("read_file", {"path": "a.py"})], "Hm.")
    [call] = reply.message.calls
    await ask(model, [*HELLO, reply.message, Message.result(call, "x = 1")], tools=TOOLS)
    _, said, result = mock.chats[1]["messages"]
    assert (said["thinking"], said["tool_calls"][0]["function"]) == ("Hm.", function)
    assert (result["role"], result["tool_name"]) == ("tool", "read_file")
    assert mock.chats[1]["tools"][0]["function"]["name"] == "read_file"


async def test_without_the_capability_tools_are_taught_in_text(ollama, mock):
    call = ToolCall(name="read_file", arguments={"path": "a"})
    mock.queue(says('<tool>{"name":"read_file","args":{"path":"b"}}</tool>'))
    history = [*HELLO, Message.assistant(calls=(call,)), Message.result(call, "x")]
    reply = await ask(await ollama(), history, tools=TOOLS, think="high")
    assert calls(reply) == [("read_file", {"path": "b"})]
    assert not {"tools", "think"} & mock.chats[0].keys()
    assert [m["role"] for m in mock.chats[0]["messages"]] == ["system", "user", "assistant", "user"]


@pytest.mark.parametrize(
    ("family", "think", "sent"),
    [
        ("qwen3", "auto", None),
        ("qwen3", "off", False),
        ("qwen3", "on", True),
        ("qwen3", "low", "low"),
        ("gptoss", "off", "low"),
        ("gptoss", "max", "high"),
    ],
)
async def test_thinking_is_asked_for_in_the_models_terms(ollama, mock, family, think, sent):
    await ask(await ollama(show("thinking", details={"family": family})), think=think)
    assert mock.chats[0].get("think") == sent


async def test_a_refused_thinking_level_becomes_plain_thinking(ollama, mock):
    model = await ollama(show("thinking"))
    mock.queue(Plain({"error": 'think value "high" is not supported for this model'}, 400))
    await ask(model, think="high")
    await ask(model, think="high")
    assert [body["think"] for body in mock.chats] == ["high", True, True]


async def test_an_image_goes_only_to_a_model_that_sees(ollama, mock):
    with pytest.raises(ModelError, match="cannot see images"):
        await ask(await ollama(), [PICTURE])
    await ask(await ollama(show("vision")), [PICTURE])
    assert [body["messages"][0]["images"] for body in mock.chats] == [["aA"]]


@pytest.mark.parametrize(
    ("own", "setting", "verbatim", "sent"),
    [
        ("", None, False, 1),
        ("repeat_penalty 1.3", None, False, None),
        ("repeat_penalty 1.3", None, True, 1),
        ("", 1.2, True, 1.2),
    ],
)
async def test_repeats_are_penalised_only_by_choice(ollama, mock, own, setting, verbatim, sent):
    model = await ollama(show(parameters=own), sampling=Sampling(repeat_penalty=setting))
    await ask(model, verbatim=verbatim)
    assert mock.chats[0]["options"].get("repeat_penalty") == sent


async def test_a_stop_joins_the_models_own(ollama, mock):
    model = await ollama(show(parameters='stop     "<|end|>"\ntop_k    20\nstop     "\\nUser:"'))
    await ask(model, stop=["."])
    assert mock.chats[0]["options"]["stop"] == [".", "<|end|>", "\nUser:"]


async def test_a_schema_is_sent_without_its_patterns(ollama, mock):
    field = {"anyOf": [{"type": "string", "pattern": r"^\d$"}]}
    await ask(await ollama(), schema={"properties": {"pattern": field}})
    assert mock.chats[0]["format"] == {"properties": {"pattern": {"anyOf": [{"type": "string"}]}}}


@pytest.mark.parametrize(
    ("answer", "kind", "words"),
    [
        (lines(message("Par"), {"error": "unexpected \x1b[2JEOF"}), ModelError, "EOF"),
        (lines(message("Par")), ServerLostError, "before the reply ended"),
        (lines(message("Par"), then="drop"), ServerLostError, "before the reply ended"),
        (lines({"choices": []}), ModelError, "not Ollama's"),
    ],
)
async def test_a_reply_that_breaks_off_is_an_error(ollama, mock, answer, kind, words):
    mock.queue(answer)
    with pytest.raises(kind, match=words) as caught:
        await ask(await ollama())
    assert str(caught.value).isprintable()


@pytest.mark.parametrize("end", [[], [{"error": "prediction aborted, token repeat limit reached"}]])
async def test_a_reply_that_ollama_ends_for_repeating_is_cut_off(ollama, mock, end):
    mock.queue(lines(message("a"), *[message(" 0")] * 31, *end))
    reply = await ask(await ollama())
    assert (reply.message.text, reply.cut_off) == ("a" + " 0" * 31, True)


async def test_leaving_a_reply_closes_the_connection(ollama, mock):
    mock.queue(lines(message("Par"), then="hang"))
    async with aclosing((await ollama()).stream(Request(HELLO))) as deltas:
        await anext(deltas)
    assert await asyncio.to_thread(mock.disconnected.wait, 30)


_KEYS = st.sampled_from(
    [
        "message",
        "response",
        "done",
        "content",
        "tool_calls",
        "function",
        "name",
        "arguments",
        "logprobs",
        "top_logprobs",
        "token",
        "logprob",
        "eval_count",
    ]
)
_VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEYS, inner, max_size=4),
)


@given(st.dictionaries(_KEYS, _VALUES, max_size=4))
def test_any_line_is_a_chunk_or_a_model_error(line):
    try:
        chunk = parse_chunk(line | {"done": False})
    except ModelError as error:
        assert "Check the URL" in str(error)
    else:
        assert isinstance(chunk, Chunk) and isinstance(chunk.text + chunk.thinking, str)


async def test_a_cut_prompt_is_noticed_when_its_bulk_is_in_past_calls(ollama, mock):
    call = ToolCall(name="write_file", arguments={"content": "word " * 15750})
    history = [*HELLO, Message.assistant(calls=(call,)), Message.result(call, "Done.")]
    mock.queue(says(prompt_eval_count=2051))
    with pytest.raises(ContextOverflowError):
        await ask(await ollama(show("tools")), history)


async def test_a_model_is_unloaded_when_idle_unless_told_otherwise(ollama, mock):
    await ask(await ollama())
    assert 0 < mock.chats[0]["keep_alive"] <= 3600

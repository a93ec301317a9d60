"""What both adapters owe, whichever server is behind them."""

import asyncio
import json

import pytest

from stilts.core.errors import ContextOverflowError, ModelError, ServerLostError
from stilts.core.model import Prefilling, Request, Retraction, TextDelta, ThinkingDelta, Usage
from stilts.models.settings import Sampling
from tests.models.asking import HELLO, TOOLS, ask, calls, llama, openai, stream
from tests.support.server import Plain, Stream, call, crash, delta, ending, hang, refuse, say

A, B = ("read_file", {"path": "a"}), ("read_file", {"path": "b"})
TEXT_CALL = '{"name": "read_file", "arguments": {"path": "a"}}'


@pytest.fixture(params=[llama, openai])
def connect(request):
    return request.param


@pytest.fixture
async def model(connect, mock):
    return await connect(mock)


def part(path, **fields):
    function = {"name": "read_file", "arguments": json.dumps({"path": path})}
    return delta(tool_calls=[{"function": function, **fields}])


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"])
async def test_thinking_and_answer_stream_apart(model, mock, field):
    mock.queue(Stream([delta(**{field: "Hm."}), delta(content="Yes."), *ending()]))
    *deltas, reply = await stream(model)
    assert deltas == [ThinkingDelta("Hm."), TextDelta("Yes.")]
    assert (reply.message.thinking, reply.message.text) == ("Hm.", "Yes.")
    assert reply.usage == Usage(20, 0, 5)


async def test_a_template_that_opens_the_thinking_is_learnt_after_one_reply(model, mock):
    mock.queue(*["Let me see.</think>Yes."] * 2)
    assert Retraction() in await stream(model)
    assert [d for d in await stream(model) if isinstance(d, TextDelta)] == [
        TextDelta("Y"),
        TextDelta("es."),
    ]


async def test_only_sampling_values_that_are_set_are_sent(connect, mock):
    model = await connect(mock, Sampling(top_k=7))
    mock.queue("a", "b")
    await ask(model)
    await ask(model, temperature=0, max_tokens=9, stop=["\n"])
    keys = {*Sampling.model_fields, "stop"}
    assert [{key: body[key] for key in keys & set(body)} for body in mock.chats] == [
        {"temperature": 0.2, "top_k": 7},
        {"temperature": 0, "top_k": 7, "max_tokens": 9, "stop": ["\n"]},
    ]


@pytest.mark.parametrize(
    "reply",
    [
        call("read_file", path="a"),
        say(calls=[("read_file", json.dumps('{"path": "a"}'))]),
        Stream([delta(tool_calls=[{"function": {"name": A[0], "arguments": A[1]}}]), *ending()]),
        say(TEXT_CALL),
        say(thinking=f"I will look.\n<tool_call>{TEXT_CALL}</tool_call>"),
    ],
    ids=["native", "encoded twice", "not encoded", "as text", "in the reasoning"],
)
async def test_a_call_is_found_wherever_the_server_puts_it(model, mock, reply):
    mock.queue(reply)
    assert calls(await ask(model, tools=TOOLS)) == [A]


@pytest.mark.parametrize(
    "parts",
    [
        [part("a", index=0), part("b", index=1)],
        [part("a", index=0, id="x"), part("b", index=0, id="y")],
        [part("a"), part("b")],
    ],
)
async def test_two_calls_stay_two_however_they_are_numbered(model, mock, parts):
    mock.queue(Stream([*parts, *ending("tool_calls")]))
    assert calls(await ask(model, tools=TOOLS)) == [A, B]


@pytest.mark.parametrize(
    ("arguments", "finish"),
    [('{"path": "ha', "length"), ('{"path": "ha', "tool_calls"), ('{"path": "ha"}', "length")],
)
async def test_a_cut_call_is_neither_run_nor_kept(model, mock, arguments, finish):
    mock.queue(say(calls=[("read_file", '{"path": "a"}'), ("read_file", arguments)], finish=finish))
    reply = await ask(model, tools=TOOLS)
    assert (calls(reply), [bad.kind for bad in reply.bad_calls]) == ([A], ["truncated"])


async def test_an_invented_result_ends_the_request(model, mock):
    mock.queue(hang(f"<tool_call>{TEXT_CALL}</tool_call>\n<tool_response>\nmade up"))
    reply = await ask(model, tools=TOOLS)
    assert (calls(reply), reply.message.text) == ([A], "")
    assert await asyncio.to_thread(mock.disconnected.wait, 10)


async def test_events_survive_any_packet_boundary(model, mock):
    text = json.dumps(delta(content="é\u2028潮"), ensure_ascii=False)
    data = f": ping\r\n\r\nevent: message\r\ndata:{text}\r\n\r\ndata: [DONE]".encode()
    mock.queue(Stream([bytes([byte]) for byte in data]))
    assert (await ask(model)).message.text == "é\u2028潮"


async def test_a_slow_prefill_shows_progress_and_has_no_time_limit(model, mock, monkeypatch):
    mock.queue(Stream([{"prompt_progress": {"total": 9, "cache": 2, "processed": 4}}], "hang"))
    items = model.stream(Request(HELLO))
    assert await anext(items) == Prefilling(total=9, cached=2, processed=4)
    waiting = asyncio.ensure_future(anext(items))
    await asyncio.sleep(0.01)
    loop = asyncio.get_running_loop()
    monkeypatch.setattr(loop, "time", lambda clock=loop.time: clock() + 86_400)
    await asyncio.sleep(0.01)
    assert not waiting.done()
    assert len(mock.chats) == 1
    waiting.cancel()
    await asyncio.wait([waiting])


async def test_cancelling_during_prefill_closes_the_socket(model, mock):
    mock.queue(hang())
    asking = asyncio.create_task(ask(model))
    assert await asyncio.to_thread(mock.hanging.wait, 10)
    asking.cancel()
    assert await asyncio.to_thread(mock.disconnected.wait, 10)


async def test_closing_the_stream_closes_the_socket(model, mock):
    mock.queue(hang("Once"))
    items = model.stream(Request(HELLO))
    assert await anext(items) == TextDelta("Once")
    await items.aclose()
    assert mock.disconnected.wait(10)


async def test_a_server_that_is_loading_is_waited_for(model, mock):
    mock.queue(refuse(503, "Loading model"), "Ready.")
    assert (await ask(model)).message.text == "Ready."


@pytest.mark.parametrize(
    ("reply", "kind", "words"),
    [
        (crash("Half"), ServerLostError, "was lost"),
        (Stream([delta(content="Half")]), ServerLostError, "before the reply ended"),
        (Stream([{"error": {"message": "out of memory"}}]), ModelError, "out of memory"),
        (Stream([b'error: {"message": "no slot"}\n\n']), ModelError, "no slot"),
        (say("Half", finish="error"), ModelError, "gave up"),
        (Stream([b"data: {oops\n\n"]), ModelError, "did not answer with a JSON object"),
        (Stream([{"choices": "none"}]), ModelError, "not a chat completion"),
        (Stream([delta(content=[7]), *ending()]), ModelError, "not a chat completion"),
        (Plain({"status": "ok"}), ModelError, "not a chat completion"),
        (Plain(b"<html>\n\x1b[2JHello"), ModelError, "Check that it is a model server"),
        (refuse(401, "Invalid key"), ModelError, "STILTS_API_KEY"),
        (refuse(404, "model 'm' not found"), ModelError, "model's name"),
        (refuse(500, "System message must be at the beginning"), ModelError, "must be at the"),
        (refuse(400, "", type="exceed_context_size_error"), ContextOverflowError, "does not fit"),
        (refuse(400, "The maximum context length is 4096"), ContextOverflowError, "4096"),
    ],
)
async def test_a_failure_is_one_clean_line_and_is_not_resent(model, mock, reply, kind, words):
    mock.queue(reply)
    with pytest.raises(kind, match=words) as caught:
        await ask(model)
    assert str(caught.value).isprintable()
    assert len(mock.chats) == 1

import math

import pytest

from stilts.core.errors import ModelError
from stilts.core.messages import Message, ToolCall
from stilts.core.model import ENOUGH_THINKING, Slot, Usage
from stilts.models.llama import LlamaModel
from stilts.models.settings import Sampling
from tests.models.asking import HELLO, TOOLS, ask, llama
from tests.support.server import Stream, delta, ending, say

CALL = ToolCall(name="read_file", arguments={"path": "a"})
FORGETFUL = "last_query_index <tool_response>"
HISTORY = [
    Message.system("Be brief."),
    *HELLO,
    Message.assistant(thinking="Look.", calls=(CALL,)),
    Message.result(CALL, "text"),
]


async def sent(mock, model, messages=HELLO, **fields):
    mock.queue("Yes.")
    await ask(model, messages, **fields)
    return mock.chats[-1]


@pytest.mark.parametrize(("loaded", "window"), [(2048, 2048), (65536, 16384)])
async def test_the_window_is_the_lower_of_loaded_and_wanted(mock, loaded, window):
    assert (await llama(mock, window=loaded)).capabilities.context_window == window


async def test_a_router_is_asked_about_the_named_model(mock):
    await llama(mock)
    assert mock.requests[0].query == "model=m"


async def test_another_kind_of_server_is_pointed_to_openai(mock):
    with pytest.raises(ModelError, match="use openai:NAME"):
        await LlamaModel.connect("llama:m", "m", mock.lease, Sampling(), 16384)


async def test_calls_are_native_where_the_template_renders_them(mock):
    model = await llama(mock, tools=True)
    body = await sent(mock, model, HISTORY, tools=TOOLS)
    system, _, assistant, result = body["messages"]
    assert model.capabilities.native_calls
    assert (system["content"], body["tools"][0]["function"]["name"]) == ("Be brief.", "read_file")
    assert assistant["reasoning_content"] == "Look."
    assert assistant["tool_calls"][0]["id"] == result["tool_call_id"] == CALL.id


async def test_calls_are_prompted_where_the_template_would_drop_them(mock):
    model = await llama(mock)
    body = await sent(mock, model, HISTORY, tools=TOOLS)
    system, _, assistant, result = body["messages"]
    assert not model.capabilities.native_calls
    assert "tools" not in body
    assert system["content"].startswith("Be brief.\n\nTools:\nread_file(path, start?: integer)")
    assert assistant["content"] == '<tool>{"name":"read_file","args":{"path":"a"}}</tool>'
    assert result == {"role": "user", "content": "<tool_response>\ntext\n</tool_response>"}


async def test_past_calls_are_written_out_for_a_template_that_only_teaches_them(mock):
    model = await llama(mock, template="<tool_call>", supports_tools=True)
    body = await sent(mock, model, HISTORY, tools=TOOLS)
    assert "tools" in body
    assert body["messages"][2]["content"].startswith('<tool_call>\n{"name": "read_file"')


@pytest.mark.parametrize(
    ("think", "options"),
    [
        ("auto", {}),
        ("on", {"enable_thinking": True}),
        ("off", {"enable_thinking": False, "reasoning_effort": "low"}),
        ("max", {"enable_thinking": True, "reasoning_effort": "high"}),
    ],
)
async def test_thinking_is_set_through_the_template(mock, think, options):
    model = await llama(mock, template="enable_thinking reasoning_effort preserve_thinking")
    body = await sent(mock, model, think=think)
    assert body["chat_template_kwargs"] == {"preserve_thinking": True, **options}


async def test_a_thinking_budget_comes_with_its_closing_sentence(mock):
    model = await llama(mock, template="<think>")
    body = await sent(mock, model, thinking_budget=64)
    assert body["thinking_budget_tokens"] == 64
    assert body["reasoning_budget_message"].strip() == ENOUGH_THINKING
    assert "thinking_budget_tokens" not in await sent(mock, model)


@pytest.mark.parametrize(("slots", "used"), [(1, 0), (4, 1)])
async def test_a_side_call_uses_the_second_slot_if_there_is_one(mock, slots, used):
    assert (await sent(mock, await llama(mock, slots=slots), slot=Slot.SIDE))["id_slot"] == used


async def test_a_prefill_is_not_repeated_in_the_reply(mock):
    model = await llama(mock)
    mock.queue(say("It is so, so.", size=2))
    reply = await ask(model, prefill="It is so,", verbatim=True)
    assert mock.chats[0]["messages"][-1] == {"role": "assistant", "content": "It is so,"}
    assert reply.message.text == " so."


async def test_choices_stay_text_in_the_grammar(mock):
    body = await sent(mock, await llama(mock, tools=True), choices=['a"b', "c\n"], tools=TOOLS)
    assert body["grammar"] == r'root ::= "a\U00000022b" | "c\U0000000a"'
    assert body["tool_choice"] == "none"


async def test_odds_and_cached_tokens_are_reported(mock):
    model, event = await llama(mock), delta(content="A")
    rivals = [{"token": "A", "logprob": math.log(0.5)}]
    event["choices"][0]["logprobs"] = {"content": [{"top_logprobs": rivals}]}
    mock.queue(Stream([event, *ending(timings={"cache_n": 7, "prompt_n": 3, "predicted_n": 1})]))
    reply = await ask(model, odds=True)
    assert (reply.odds, reply.usage) == (({"A": pytest.approx(0.5)},), Usage(10, 7, 1))


async def test_progress_is_asked_for_so_that_a_slow_prefill_shows_life(mock):
    assert (await sent(mock, await llama(mock)))["return_progress"] is True


async def test_a_call_gets_a_nine_character_id_whatever_the_server_called_it(mock):
    model = await llama(mock, tools=True)
    mock.queue(say(calls=[("read_file", '{"path": "a"}')], finish="tool_calls"))
    made = (await ask(model, tools=TOOLS)).message
    history = [*HELLO, made, Message.result(made.calls[0], "text")]
    *_, assistant, result = (await sent(mock, model, history, tools=TOOLS))["messages"]
    assert assistant["tool_calls"][0]["id"] == result["tool_call_id"]
    assert len(result["tool_call_id"]) == 9 and result["tool_call_id"].isalnum()


def nudged(*history):
    return [*history, Message.user("Go on.", from_harness=True)]


@pytest.mark.parametrize("last", [HISTORY[-1:], [HISTORY[-1], Message.assistant("Let me see.")]])
async def test_a_nudge_is_a_tool_response_where_a_user_turn_would_drop_the_thinking(mock, last):
    model = await llama(mock, tools=True, template=FORGETFUL)
    history = nudged(*HISTORY[:-1], *last)
    first = (await sent(mock, model, history))["messages"]
    assert first[-1] == {"role": "user", "content": "<tool_response>\nGo on.\n</tool_response>"}
    later = (await sent(mock, model, [*history, Message.assistant("No."), *HELLO]))["messages"]
    assert (later[: len(first)], later[-1]["content"]) == (first, "Hello.")


@pytest.mark.parametrize(
    ("template", "history"),
    [
        ("<tool_response>", nudged(*HELLO, Message.assistant("So:"))),
        (f"{FORGETFUL} preserve_thinking", nudged(*HELLO, Message.assistant("So:"))),
        (FORGETFUL, nudged(*HELLO, Message.assistant("Hi."), *HELLO)),
        (FORGETFUL, [*nudged(*HELLO, Message.assistant("Hi.")), *HELLO]),
        (FORGETFUL, nudged(HISTORY[0])),
    ],
    ids=["another template", "thinking is kept", "after a request", "before one", "a briefing"],
)
async def test_any_other_note_stays_in_the_users_turn(mock, template, history):
    body = await sent(mock, await llama(mock, tools=True, template=template), history)
    assert "tool_response" not in str(body["messages"])

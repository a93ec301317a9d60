"""What is owed on llama-server, an OpenAI-compatible server and Ollama alike."""

import asyncio
import re

import pytest

from stilts.core.errors import ModelError
from stilts.core.messages import Message, ToolCall
from stilts.core.model import Retraction, TextDelta
from tests.models.asking import HELLO, TOOLS, ask, calls, llama, openai, stream
from tests.models.ollama.serving import DONE, lines, message, opened, show
from tests.support.server import MockServer, Plain, hang, say

CALL = '{"name": "read_file", "arguments": {"path": "a"}}'
READ = ("read_file", {"path": "a"})


@pytest.fixture(params=["llama", "openai", "ollama"])
def kind(request):
    return request.param


@pytest.fixture
def mock(kind):
    with MockServer(chat_path="/api/chat" if kind == "ollama" else "/v1/chat/completions") as mock:
        yield mock


@pytest.fixture
async def model(kind, mock, home):
    """One that is said to call tools natively."""
    if kind == "ollama":
        return await opened(mock, home, show("tools", "thinking"))
    return await (llama(mock, tools=True) if kind == "llama" else openai(mock))


@pytest.fixture
def answer(kind, mock):
    def answer(text="", *, thinking="", finish="stop"):
        if kind == "ollama":
            said = [message(thinking=thinking), *map(message, text)]
            mock.queue(lines(*said, DONE | {"done_reason": finish}))
        else:
            mock.queue(say(text, thinking=thinking, finish=finish))

    return answer


@pytest.mark.parametrize("text", [CALL, f"```json\n{CALL}\n```"], ids=["bare", "fenced"])
async def test_a_call_printed_as_text_runs_although_tools_are_native(model, answer, text):
    answer(text)
    reply = await ask(model, tools=TOOLS)
    assert (model.capabilities.native_calls, calls(reply), reply.message.text) == (True, [READ], "")


async def test_a_call_that_ends_the_reasoning_field_runs(model, answer):
    answer(thinking=f"I will look.\n<tool_call>{CALL}</tool_call>")
    assert calls(await ask(model, tools=TOOLS)) == [READ]


@pytest.mark.parametrize("finish", ["length", "stop"])
async def test_a_cut_call_in_text_is_not_kept_whatever_the_server_says(model, answer, finish):
    answer('<tool_call>{"name": "read_file", "arguments": {"path": "HALF', finish=finish)
    reply = await ask(model, tools=TOOLS)
    assert [bad.kind for bad in reply.bad_calls] == ["truncated"]
    assert "HALF" not in reply.message.model_dump_json()


async def test_a_call_in_a_tools_output_is_only_text(model, answer):
    made = ToolCall(name="read_file", arguments={"path": "b"})
    output = Message.result(made, f"<tool_call>{CALL}</tool_call>")
    answer("It shows a call.")
    reply = await ask(model, [*HELLO, Message.assistant(calls=(made,)), output], tools=TOOLS)
    assert (calls(reply), reply.bad_calls) == ([], ())


async def test_what_precedes_a_lone_closing_tag_is_thinking(model, answer):
    answer("Hm.</think>Yes.")
    *deltas, reply = await stream(model)
    shown = [d.text for d in deltas[deltas.index(Retraction()) :] if isinstance(d, TextDelta)]
    assert (reply.message.thinking, reply.message.text, "".join(shown)) == ("Hm.", "Yes.", "Yes.")


async def test_a_broken_history_is_sent_in_the_strictest_order(model, mock, answer):
    interrupted = Message.assistant(calls=(ToolCall(name="read_file"),))
    history = [Message.system("A."), Message.system("B."), *HELLO, *HELLO, interrupted]
    answer("Yes.")
    await ask(model, [*history, Message.system("C."), *HELLO], tools=TOOLS)
    sent = mock.chats[0]["messages"]
    assert " ".join(m["role"] for m in sent) == "system user assistant tool assistant user"
    assert sent[4]["content"].strip()
    assert sent[2]["tool_calls"][0]["id"] == sent[3]["tool_call_id"]
    assert re.fullmatch("[A-Za-z0-9]{9}", sent[3]["tool_call_id"])


async def test_a_templates_refusal_is_shown_and_not_sent_again(model, mock):
    mock.default = Plain({"error": "System message must be at the beginning"}, 500)
    with pytest.raises(ModelError, match="must be at the beginning"):
        await ask(model, tools=TOOLS)
    assert len(mock.chats) == 1


async def test_a_silent_prefill_is_waited_for_until_it_is_cancelled(model, mock, monkeypatch):
    mock.queue(hang())
    asking = asyncio.create_task(ask(model))
    assert await asyncio.to_thread(mock.hanging.wait, 30)
    loop = asyncio.get_running_loop()
    monkeypatch.setattr(loop, "time", lambda clock=loop.time: clock() + 86_400)
    await asyncio.sleep(0.01)
    assert (asking.done(), len(mock.chats)) == (False, 1)
    asking.cancel()
    assert await asyncio.to_thread(mock.disconnected.wait, 30)

"""Opening an adapter on a mock server, and asking it for one reply."""

from stilts.core.messages import Message
from stilts.core.model import Request
from stilts.core.tool import ToolSpec
from stilts.models.llama import LlamaModel
from stilts.models.openai import OpenAIModel
from stilts.models.settings import Sampling
from tests.support.server import Plain, llama_props

HELLO = [Message.user("Hello.")]
SCHEMA = {
    "type": "object",
    "properties": {"path": {"type": "string"}, "start": {"type": "integer"}},
    "required": ["path"],
}
TOOLS = [ToolSpec("read_file", "Read a file.", SCHEMA)]


async def llama(mock, sampling=None, **props):
    mock.pages["/props"] = Plain(llama_props(**props))
    return await LlamaModel.connect("llama:m", "m", mock.lease, sampling or Sampling(), 16384)


async def openai(mock, sampling=None):
    return await OpenAIModel.connect("openai:m", "m", mock.lease, sampling or Sampling(), 16384)


async def stream(model, messages=HELLO, **fields):
    return [item async for item in model.stream(Request(messages, **fields))]


async def ask(model, messages=HELLO, **fields):
    return (await stream(model, messages, **fields))[-1]


def calls(reply):
    return [(call.name, call.arguments) for call in reply.message.calls]

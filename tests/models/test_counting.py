import pytest

from stilts.core.errors import ContextOverflowError
from stilts.core.messages import Image, Message
from stilts.core.model import Request
from tests.models.asking import HELLO, TOOLS, ask, llama, openai
from tests.support.server import Plain, refuse


@pytest.fixture
def tokenizer(mock):
    mock.pages["/apply-template"] = Plain({"prompt": "one two three"})
    mock.pages["/tokenize"] = lambda request: Plain({"tokens": request.body["content"].split()})


async def test_what_is_counted_is_what_would_be_sent(mock, tokenizer):
    model = await llama(mock)
    assert await model.count(Request(HELLO, TOOLS, prefill="Hi")) == 3
    mock.queue("Hi there.")
    await ask(model, tools=TOOLS, prefill="Hi")
    rendered, tokenized, sent = (request.body for request in mock.requests[-3:])
    assert rendered == sent
    assert tokenized["add_special"]


@pytest.mark.parametrize("adapter", [llama, openai])
async def test_there_is_no_count_without_a_tokenizer(mock, adapter):
    assert await (await adapter(mock)).count(Request(HELLO)) is None


async def test_there_is_no_count_of_an_image(mock, tokenizer):
    picture = Message(role="user", parts=(Image(media_type="image/png", base64="AA=="),))
    assert await (await llama(mock)).count(Request([picture])) is None


@pytest.mark.parametrize(
    ("message", "fields", "window", "tokens"),
    [
        ("", {"type": "exceed_context_size_error", "n_ctx": 512, "n_prompt_tokens": 600}, 512, 600),
        ("request (600 tokens) exceeds the available context size (512 tokens)", {}, 512, 600),
        (
            "maximum context length is 4096 tokens. Your messages resulted in 5000 tokens",
            {},
            4096,
            5000,
        ),
        (
            "maximum context length is 4,096 tokens. You requested 5200 tokens"
            " (5000 in the messages, 200 in the completion)",
            {},
            4096,
            5000,
        ),
        (
            "maximum context length is 4096 tokens. Your request has 5000 input tokens",
            {},
            4096,
            5000,
        ),
        ("prompt is too long: 5000 tokens > 4096 maximum", {}, 4096, 5000),
        ("the input length exceeds the context length", {"n_ctx": 0}, None, None),
    ],
)
async def test_an_overflow_carries_the_servers_figures(mock, message, fields, window, tokens):
    mock.queue(refuse(400, message, **fields))
    with pytest.raises(ContextOverflowError) as caught:
        await ask(await llama(mock))
    assert (caught.value.window, caught.value.tokens) == (window, tokens)

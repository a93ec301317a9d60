"""Where prompts agree, by the server's own template and tokenizer."""

from dataclasses import replace
from itertools import takewhile

from stilts.core.messages import Message
from stilts.core.model import Request
from stilts.models.llama import LlamaModel


async def shared_tokens(model: LlamaModel, *requests: Request) -> list[int]:
    """The tokens with which all of these prompts begin."""
    prompts = [await model.tokenize(await model.render(request)) for request in requests]
    alike = takewhile(lambda column: len(set(column)) == 1, zip(*prompts, strict=False))
    return [column[0] for column in alike]


async def tokens_before_the_user(model: LlamaModel, start: Request) -> list[int]:
    """A cache that ends just where the user's words begin needs no rewinding, which some lack."""
    asked = (replace(start, messages=[*start.messages, Message.user(text)]) for text in "A7")
    return await shared_tokens(model, *asked)

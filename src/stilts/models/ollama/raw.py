"""A reply that is continued from its prefill.

Many templates close a last assistant message and open another. So Ollama is asked for the
rendered prompt, which then goes back to it in raw mode with the prefill added.
"""

import json
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Self

from stilts.core.model import Request, Usage
from stilts.models.connection import Connection, Json, at
from stilts.models.ollama.choosing import Odds
from stilts.models.ollama.chunks import Chunk, read_chunks
from stilts.models.ollama.requests import Requests

# How the prompt of a model that cannot stop thinking ends, and what leads on to its answer.
_TO_THE_ANSWER = {
    "<think>": "\n\n</think>\n\n",
    "<|start|>assistant": "<|channel|>final<|message|>",
}


class RawReply:
    def __init__(
        self, connection: Connection, requests: Requests, request: Request, prompt: str
    ) -> None:
        self.usage = Usage()
        """Of the steps towards a choice, which read the prompt only once between them."""
        self._connection = connection
        self._requests = requests
        self._request = request
        self._prompt = prompt

    @classmethod
    async def begin(
        cls, connection: Connection, requests: Requests, request: Request
    ) -> Self | None:
        """None if the server does not give its prompts away."""
        match await connection.fetch(at("/api/chat"), requests.render(request)):
            case {"_debug_info": {"rendered_template": str(prompt)}} if prompt:
                return cls(connection, requests, request, _answering(prompt) + request.prefill)
        return None

    def chunks(self) -> AsyncGenerator[Chunk, None]:
        return self._generate(self._requests.raw(self._request, self._prompt))

    async def odds_after(self, text: str) -> Odds:
        step = replace(self._request, max_tokens=1, temperature=0, stop=(), odds=True)
        body = self._requests.raw(step, self._prompt + text)
        # The end of a reply is sent without its odds. A format forbids it, and leaves them alone.
        return await self._first_odds(body) or await self._first_odds(body | {"format": "json"})

    async def quoted(self, choices: Sequence[str]) -> str:
        by_label = {choice.strip(): choice for choice in choices}
        longest = max(len(json.dumps(label)) for label in by_label)
        asked = replace(self._request, max_tokens=longest + 1, stop=(), odds=False)
        body = self._requests.raw(asked, self._prompt) | {"format": {"enum": list(by_label)}}
        text = ""
        async with aclosing(self._generate(body)) as chunks:
            async for chunk in chunks:
                text += chunk.text
                # The format allows white space without end after the string.
                with suppress(ValueError, LookupError, TypeError):
                    return by_label[json.loads(text)]
        return text

    async def _first_odds(self, body: Json) -> Odds:
        chunks = [chunk async for chunk in self._generate(body)]
        spent = chunks[-1].usage
        self.usage += Usage(output_tokens=1) if self.usage.prompt_tokens else spent
        return next((odds for chunk in chunks for odds in chunk.odds), {})

    def _generate(self, body: Json) -> AsyncGenerator[Chunk, None]:
        return read_chunks(self._connection.objects(at("/api/generate"), body))


def _answering(prompt: str) -> str:
    end = prompt.rstrip()
    return next((end + lead for mark, lead in _TO_THE_ANSWER.items() if end.endswith(mark)), prompt)

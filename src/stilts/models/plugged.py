"""A model behind a plug-in's adapter, which only carries text there and back."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, replace

from stilts.core.adapter import Adapter, Chat
from stilts.core.errors import ModelError, StiltsError, failure
from stilts.core.model import Capabilities, Delta, Reply, Request
from stilts.models.chat import Completion, chat_body
from stilts.models.connection import Json
from stilts.models.dialects.reader import Reader
from stilts.models.history import normalise
from stilts.models.prompted import in_plain_text
from stilts.models.settings import Sampling


@dataclass(frozen=True)
class PluggedModel:
    adapter: Adapter
    served_name: str
    url: str
    sampling: Sampling
    capabilities: Capabilities

    @property
    def name(self) -> str:
        return f"{self.adapter.name}:{self.served_name}"

    def stream(self, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        request = replace(request, prefill="")
        return Completion(Reader(request)).read(self._chunks(request))

    async def count(self, request: Request) -> None:
        """An adapter offers no tokenizer."""

    async def aclose(self) -> None:
        """Nothing is held between requests."""

    async def _chunks(self, request: Request) -> AsyncGenerator[Json, None]:
        """The reply, as a server of chat completions would have sent it."""
        messages = normalise(in_plain_text(request.messages, request.tools))
        body = chat_body(self.served_name, messages, request, self.sampling, reasoning_field="")
        del body["stream"]
        chat = Chat(body.pop("model"), self.url, body.pop("messages"), options=body)
        try:
            async with aclosing(self.adapter.function(chat)) as pieces:
                async for piece in pieces:
                    if not isinstance(piece, str):
                        raise TypeError(f"it must yield text, not {type(piece).__name__}")
                    yield {"choices": [{"delta": {"content": piece}}]}
        except StiltsError:
            raise
        except (Exception, SystemExit) as error:
            raise ModelError(f"The adapter {self.adapter.name} failed. {failure(error)}") from None
        yield {"choices": [{"finish_reason": "length" if chat.cut_off else "stop"}]}

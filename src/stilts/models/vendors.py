"""What vLLM, SGLang and LM Studio add to chat completions, and how each is recognised."""

import asyncio
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from stilts.core.errors import ModelError
from stilts.core.model import Request
from stilts.models.chat import RIVALS
from stilts.models.connection import Connection, Json, Route, UnreachableError
from stilts.models.reference import is_cloud_name

_LISTING_SECONDS = 2
_OLLAMAS_LEAST_WINDOW = 4096
"""What it loads a model with by default, unless the GPU is large."""
_BATCHED = 8
"""Neither vLLM nor SGLang lists its limit. Both queue what they cannot batch."""


@dataclass(frozen=True)
class Vendor:
    """The defaults describe a server that has chat completions and nothing more."""

    choose: Callable[[Sequence[str]], Json] | None = None
    """The fields that limit a reply to some choices. With None, it has no constraints."""
    quotes_choices: bool = False
    """The choice comes back as a JSON string."""
    transformers: bool = False
    """It renders templates and names its sampling fields as Hugging Face's library does."""

    def fields(self, request: Request) -> Json:
        fields: Json = {}
        if self.choose and request.choices:
            fields |= self.choose(request.choices)
        elif self.choose and request.schema is not None:
            fields |= _schema(dict(request.schema))
        if not self.transformers:
            return fields
        if request.prefill:
            fields |= {"continue_final_message": True, "add_generation_prompt": False}
        if request.odds:
            fields |= {"logprobs": True, "top_logprobs": RIVALS}
        if request.think != "auto":
            fields["chat_template_kwargs"] = {"enable_thinking": request.think != "off"}
        return fields


def _schema(schema: Json) -> Json:
    named = {"name": "reply", "schema": schema}
    return {"response_format": {"type": "json_schema", "json_schema": named}}


def _alternatives(choices: Sequence[str]) -> Json:
    # re.escape also escapes spaces and dashes, which stricter engines refuse.
    literals = (re.sub(r"[\\.^$*+?()[\]{}|]", r"\\\g<0>", choice) for choice in choices)
    return {"regex": f"({'|'.join(literals)})"}


PLAIN = Vendor()
VLLM = Vendor(lambda choices: {"structured_outputs": {"choice": [*choices]}}, transformers=True)
SGLANG = Vendor(_alternatives, transformers=True)
LM_STUDIO = Vendor(
    lambda choices: _schema({"type": "string", "enum": [*choices]}), quotes_choices=True
)


@dataclass(frozen=True)
class Listing:
    """What a server says of one model."""

    vendor: Vendor = PLAIN
    window: int | None = None
    parallel: int = 1


async def listing_of(connection: Connection, base: Route, served_name: str) -> Listing:
    """Only a server that cannot be reached is an error."""
    entries = await _entries(connection, lambda url: f"{base(url)}/models", "data")
    names = (served_name, f"{served_name}:latest")  # Ollama lists a tag that it does not demand.
    entry = next((entry for name in names for entry in entries if entry.get("id") == name), {})
    listing = Listing(window=_window(entry))
    match entry.get("owned_by"):
        case "vllm":
            return replace(listing, vendor=VLLM, parallel=_BATCHED)
        case "sglang":
            return replace(listing, vendor=SGLANG, parallel=_BATCHED)
        case "organization_owner":
            return await _lm_studio(connection, base, served_name) or listing
        case str(owner) if _is_ollamas(entry["id"], owner) and not is_cloud_name(served_name):
            return await _ollama(connection, base, entry["id"]) or listing
    return listing


def _is_ollamas(name: str, owner: str) -> bool:
    """It tags every name, and gives the name's namespace as its owner."""
    return ":" in name and owner == ["library", *name.split("/")][-2]


async def _ollama(connection: Connection, base: Route, name: str) -> Listing | None:
    """Here a window cannot be asked for, and a longer prompt is cut without a word."""
    page = await _page(connection, lambda url: f"{base(url).removesuffix('/v1')}/api/ps")
    if "models" not in page:
        return None
    loaded = next((each for each in _objects(page["models"]) if each.get("name") == name), {})
    return Listing(window=_window(loaded) or _OLLAMAS_LEAST_WINDOW)


async def _lm_studio(connection: Connection, base: Route, served_name: str) -> Listing | None:
    """Its own API tells the window that an instance was loaded with, often far below the most."""
    models = await _entries(
        connection, lambda url: f"{base(url).removesuffix('/v1')}/api/v1/models", "models"
    )
    for model in models:
        instances = _objects(model.get("loaded_instances"))
        for instance in instances:
            match instance:
                case {"id": name, "config": dict(config)} if name == served_name:
                    return Listing(LM_STUDIO, _window(config), _count(config.get("parallel")) or 1)
        if model.get("key") == served_name:
            return Listing(LM_STUDIO, _count(model.get("max_context_length")))
    return None


async def _entries(connection: Connection, route: Route, key: str) -> list[Json]:
    return _objects((await _page(connection, route)).get(key))


async def _page(connection: Connection, route: Route) -> Json:
    try:
        async with asyncio.timeout(_LISTING_SECONDS):
            return await connection.fetch(route)
    except UnreachableError:
        raise
    except (ModelError, TimeoutError):
        return {}


def _objects(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _window(entry: Json) -> int | None:
    match entry:
        case (
            {"max_model_len": int(window)}
            | {"meta": {"n_ctx": int(window)}}
            | {"context_length": int(window)}
        ):
            return _count(window)
    return None


def _count(value: object) -> int | None:
    return value if isinstance(value, int) and value > 0 else None

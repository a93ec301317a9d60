"""The models of a llama-server or an OpenAI-compatible server, as entries of the inventory."""

import asyncio
from contextlib import nullcontext
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import Any, Literal

from stilts.core.errors import ModelError
from stilts.core.events import ModelEntry
from stilts.core.model import Endpoint
from stilts.models.addresses import server_endpoint
from stilts.models.connection import Connection, Json, at
from stilts.models.inventory.files import template_capabilities
from stilts.models.inventory.sources import PATIENCE_SECONDS, elsewhere
from stilts.models.reference import ServerReference, is_cloud_name
from stilts.runtime.ollama.address import CLOUD_HOST

Kind = Literal["llama", "openai"]


def host_of(kind: Kind, url: str) -> str:
    """Empty if the server is on this machine."""
    return elsewhere(server_endpoint(ServerReference(kind, ""), url).url)


def as_ollama_url(url: str) -> str:
    """Where to ask whether a server of unknown kind is an Ollama."""
    root = server_endpoint(ServerReference("llama", ""), url)
    is_bare_host = not set(url) & set(":/")
    # To Ollama a bare host means plain HTTP, which must not carry a key that is meant for HTTPS.
    guards_a_key = root.api_key and root.url.startswith("https:")
    return url if is_bare_host and not guards_a_key else root.url


async def served_models(kind: Kind, url: str, *, with_key: bool = True) -> list[ModelEntry]:
    """Raises `ModelError` if no server of that kind is there."""
    endpoint = server_endpoint(ServerReference(kind, ""), url)
    endpoint = endpoint if with_key else replace(endpoint, api_key="")
    host = elsewhere(endpoint.url)
    blank = ModelEntry(
        name="", server=kind, url=url, location="remote" if host else "local", destination=host
    )
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            listed = await (_llama(endpoint) if kind == "llama" else _openai(endpoint))
    except TimeoutError:
        raise ModelError(f"{endpoint.url} does not answer. It may be loading a model.") from None
    return [blank.model_copy(update=facts) for facts in listed]


async def _openai(endpoint: Endpoint) -> list[Json]:
    in_cloud = {} if elsewhere(endpoint.url) else {"location": "cloud", "destination": CLOUD_HOST}
    return [
        {"name": f"openai:{model['id']}", "context_window": _figure(model, "max_model_len")}
        | (in_cloud if is_cloud_name(model["id"]) else {})
        for model in _models(await _fetch(endpoint, "/models"))
    ]


async def _llama(endpoint: Endpoint) -> list[Json]:
    # No model is named, since a server that routes between several would load it.
    props = await _fetch(endpoint, "/props")
    if "default_generation_settings" not in props:
        raise ModelError(f"{endpoint.url} is not a llama-server.")
    models = _models(await _fetch(endpoint, "/v1/models"))
    if props.get("role") == "router":
        return [
            {"name": f"llama:{model['id']}", "running": _at(model, "status", "value") == "loaded"}
            for model in models
        ]
    return [
        {
            # With one model any name will do, and older servers give the file's whole path.
            "name": f"llama:{PureWindowsPath(model['id']).name}",
            "capabilities": _capabilities(props),
            "parameters": _figure(model, "meta", "n_params"),
            "size": _figure(model, "meta", "size"),
            "context_window": _figure(props, "default_generation_settings", "n_ctx"),
            "running": True,
        }
        for model in models
    ]


def _capabilities(props: Json) -> tuple[str, ...]:
    has = {
        "completion": True,
        "thinking": "thinking" in template_capabilities(str(props.get("chat_template"))),
        "tools": _at(props, "chat_template_caps", "supports_tools"),
        "vision": _at(props, "modalities", "vision"),
    }
    return tuple(name for name, present in has.items() if present)


async def _fetch(endpoint: Endpoint, path: str) -> Json:
    return await Connection(lambda: nullcontext(endpoint)).fetch(at(path))


def _models(listing: Json) -> list[Json]:
    data = listing.get("data")
    named = (m for m in (data if isinstance(data, list) else ()) if isinstance(_at(m, "id"), str))
    return [model for model in named if model["id"].isprintable()]


def _figure(value: Json, *keys: str) -> int:
    found = _at(value, *keys)
    return found if isinstance(found, int) and 0 < found < 2**63 else 0


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value

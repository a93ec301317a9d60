"""What Ollama says about its models. A field that is missing or of the wrong type is empty."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

from stilts.core.errors import UsageError
from stilts.models.connection import Json
from stilts.models.reference import is_cloud_name
from stilts.runtime.ollama.address import CLOUD_HOST, parse_address

CLOUD_URL = f"https://{CLOUD_HOST}"

_Value = TypeVar("_Value")


def is_cloud_host(remote_host: str) -> bool:
    try:
        return parse_address(remote_host, "remote_host").is_cloud
    except UsageError:
        return False


@dataclass(frozen=True)
class Listed:
    """An entry of `/api/tags`."""

    name: str
    size: int = 0
    parameter_size: str = ""
    quant: str = ""
    remote_host: str = ""
    """Where requests are relayed to. Empty for a model that the server runs itself."""

    @classmethod
    def of(cls, entry: Json) -> Self:
        name, details = _line(entry, "name") or _line(entry, "model"), _get(entry, "details", dict)
        return cls(
            name=name,
            size=_get(entry, "size", int),
            parameter_size=_line(details, "parameter_size"),
            quant=_line(details, "quantization_level"),
            remote_host=_remote_host(name, entry),
        )


@dataclass(frozen=True)
class Shown:
    """The answer of `/api/show`."""

    name: str
    capabilities: frozenset[str] = frozenset()
    """Ollama's own words, such as completion, tools, thinking, vision and embedding."""
    context_window: int = 0
    """The model's maximum, or 0 if it is unknown."""
    family: str = ""
    parameter_size: str = ""
    quant: str = ""
    remote_host: str = ""
    model_info: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The GGUF metadata, without its long arrays."""
    parameters: Mapping[str, tuple[str, ...]] = field(default_factory=dict, repr=False)
    """The values of the Modelfile's PARAMETER lines, by name."""

    @property
    def stops(self) -> tuple[str, ...]:
        return self.parameters.get("stop", ())

    @property
    def parameter_count(self) -> int:
        return _get(self.model_info, "general.parameter_count", int)

    @classmethod
    def of(cls, name: str, answer: Json) -> Self:
        details, info = _get(answer, "details", dict), _get(answer, "model_info", dict)
        architecture = _get(info, "general.architecture", str)
        capabilities = _get(answer, "capabilities", list)
        return cls(
            name=name,
            capabilities=frozenset(_printable(c) for c in capabilities if isinstance(c, str)),
            context_window=max(0, _get(info, f"{architecture}.context_length", int)),
            family=_line(details, "family"),
            parameter_size=_line(details, "parameter_size"),
            quant=_line(details, "quantization_level"),
            remote_host=_remote_host(name, answer),
            model_info=info,
            parameters=_parameters(_get(answer, "parameters", str)),
        )


@dataclass(frozen=True)
class Running:
    """An entry of `/api/ps`: a model that is in memory."""

    name: str
    size: int = 0
    """Bytes of memory in all, a GPU's included."""
    context_window: int = 0
    """As loaded."""

    @classmethod
    def of(cls, entry: Json) -> Self:
        return cls(
            name=_line(entry, "name") or _line(entry, "model"),
            size=_get(entry, "size", int),
            context_window=_get(entry, "context_length", int),
        )


@dataclass(frozen=True)
class PullStep:
    """A line of `/api/pull`. Only the download of a layer has a digest and a total."""

    status: str
    digest: str
    completed: int
    total: int

    @classmethod
    def of(cls, line: Json) -> Self:
        sizes = _get(line, "completed", int), _get(line, "total", int)
        return cls(_line(line, "status"), _line(line, "digest"), *sizes)


def models_in(listing: Json) -> list[Json]:
    return [entry for entry in _get(listing, "models", list) if isinstance(entry, dict)]


def _parameters(lines: str) -> dict[str, tuple[str, ...]]:
    values: dict[str, tuple[str, ...]] = {}
    for name, value in re.findall(r"^(\w+) +(\S.*)", lines, re.MULTILINE):
        with suppress(ValueError):  # Go has escapes that JSON lacks.
            text = json.loads(value) if value.startswith('"') else value
            values[name] = (*values.get(name, ()), text)
    return values


def _remote_host(name: str, fields: Json) -> str:
    if host := fields.get("remote_host"):
        return _printable(str(host))
    return CLOUD_URL if is_cloud_name(name) else ""


def _get(fields: Mapping[str, Any], key: str, kind: type[_Value]) -> _Value:
    value = fields.get(key)
    return value if isinstance(value, kind) else kind()


def _line(fields: Json, key: str) -> str:
    return _printable(_get(fields, key, str))


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else "?" for c in text)

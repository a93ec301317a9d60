"""What `--model` may say."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from stilts.core.errors import ModelError, UsageError
from stilts.runtime.library import REPO

_HUB_PAGE = re.compile(r"^(https?://)?(hf|huggingface)\.co/", re.IGNORECASE)


@dataclass(frozen=True)
class FileReference:
    path: Path

    def existing(self) -> Path:
        if not self.path.is_file():
            raise ModelError(f"There is no model file at {self.path}.")
        return self.path


@dataclass(frozen=True)
class HubReference:
    repo: str
    quant: str = ""


@dataclass(frozen=True)
class BareName:
    name: str
    quant: str = ""


@dataclass(frozen=True)
class ServerReference:
    kind: Literal["llama", "openai"]
    served_name: str


@dataclass(frozen=True)
class OllamaReference:
    name: str


Reference = FileReference | HubReference | BareName | ServerReference | OllamaReference


def parse_reference(text: str) -> Reference:
    text = _HUB_PAGE.sub("hf:", text.strip())
    prefix, colon, rest = text.partition(":")
    match prefix.lower() if colon else "":
        case "hf":
            return _hub_reference(rest)
        case "llama":
            return ServerReference("llama", rest)
        case "openai" if rest:
            return ServerReference("openai", rest)
        case "openai":
            raise UsageError("Name the model that the server offers, as in openai:NAME.")
        case "ollama":
            return _ollama_reference(rest.strip())
        case "http" | "https":
            raise UsageError(
                "Give a server with --url, and its model as llama:NAME, openai:NAME or ollama:NAME."
            )
    if text.lower().endswith(".gguf"):
        return FileReference(_absolute(text))
    if not text:
        raise UsageError("The model's name is empty. `stilts models list` shows what is installed.")
    # Only `hf:` starts a download, so that a mistyped name never does.
    return BareName(prefix, rest)


def prefix_of(reference: str) -> str:
    return reference.strip().lower().partition(":")[0]


def is_cloud_name(name: str) -> bool:
    """Ollama forwards these to its cloud even if they were never pulled, `show` included."""
    _, colon, tag = name.strip().lower().rpartition(":")
    return bool(colon) and (tag == "cloud" or tag.endswith("-cloud"))


def _hub_reference(text: str) -> HubReference:
    repo, _, quant = text.strip().rstrip("/").partition(":")
    if not REPO.fullmatch(repo):
        raise UsageError(f"'{text}' is not a repository. Write it as hf:OWNER/REPO[:QUANT].")
    return HubReference(repo, quant)


def _ollama_reference(name: str) -> OllamaReference:
    if not re.fullmatch(r"\w[\w.:/@-]*", name, re.ASCII):
        raise UsageError("Name a model as `ollama list` does, as in ollama:qwen3:4b.")
    # One spelling, so that pins, probe results and consent all find their model.
    return OllamaReference(name.removesuffix(":latest"))


def _absolute(text: str) -> Path:
    # Links are kept: the parts of a split model are found by the name of the first.
    try:
        return Path(text).expanduser().absolute()
    except RuntimeError as error:
        raise UsageError(f"{text} names the home of an unknown user.") from error

"""The models of an Ollama that is not running, read from its folder.

Only a model whose weights are on this disk is listed, which leaves out cloud and relayed ones.
"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from stilts.core.events import ModelEntry
from stilts.models.inventory.files import with_facts_of
from stilts.models.inventory.sources import Sources
from stilts.runtime.planning.guard import refusal_for_size

_LAYER = "application/vnd.ollama.image."
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")


def stored_models(sources: Sources) -> list[ModelEntry]:
    entries = []
    for name, layers in _manifests():
        with suppress(OSError):
            template = layers["template"].read_bytes() if "template" in layers else b""
            entry = ModelEntry(name=f"ollama:{name}", server="ollama")
            text = template.decode(errors="replace")
            # Ollama has its own tuning, and uses GPUs that the embedded server cannot.
            guard = partial(refusal_for_size, layers["model"].stat().st_size, sources.runtime)
            sees = "projector" in layers
            entries.append(with_facts_of(layers["model"], entry, guard, template=text, sees=sees))
    return entries


def _manifests() -> Iterator[tuple[str, dict[str, Path]]]:
    folder = Path(os.environ.get("OLLAMA_MODELS") or Path.home() / ".ollama" / "models")
    for manifest in sorted(folder.glob("manifests/*/*/*/*")):
        layers = _layers(manifest, folder / "blobs")
        if "model" in layers:
            *path, tag = manifest.parts[-4:]
            name = re.sub(r"^registry\.ollama\.ai/(library/)?", "", "/".join(path))
            yield f"{name}:{tag}".removesuffix(":latest"), layers


def _layers(manifest: Path, blobs: Path) -> dict[str, Path]:
    """The file of each kind of layer that is present."""
    try:
        files = {
            layer["mediaType"].removeprefix(_LAYER): blobs / layer["digest"].replace(":", "-")
            for layer in json.loads(manifest.read_bytes())["layers"]
            if _DIGEST.fullmatch(layer["digest"])
        }
        return {kind: file for kind, file in files.items() if file.is_file()}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return {}

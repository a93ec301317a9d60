"""Reading the layers of configuration, and remembering where each value came from."""

import difflib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from pathlib import Path
from typing import Any, get_origin

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from stilts.app.home import home
from stilts.app.settings import Config
from stilts.core.errors import ToolError, UsageError
from stilts.core.settings import NEEDS_TRUST, Settings
from stilts.models.reference import prefix_of
from stilts.runtime.builds import Builds
from stilts.runtime.profiles import PROFILES
from stilts.store.versions import HOME
from stilts.tools.extensions.trust import Trust
from stilts.workspace.text import read_text
from stilts.workspace.toml import parse_toml

PROJECT_FILE = Path(".stilts", "config.toml")
_MAX_FILE_BYTES = 1 << 20

Layer = dict[str, tuple[Any, str]]
"""Dotted key to its value and the file, variable or flag that gave it."""


@dataclass(frozen=True)
class Loaded:
    config: Config
    sources: Mapping[str, str]
    """Dotted key to source, for the keys that are not at their default."""
    untrusted: tuple[str, ...] = ()
    """Keys of the project's file that were left out, because the user has not trusted it."""

    @property
    def warning(self) -> str:
        if not self.untrusted:
            return ""
        return (
            f"Ignoring {', '.join(self.untrusted)} in {PROJECT_FILE}."
            " Read that file, then run `stilts config trust`."
        )

    def value(self, key: str) -> Any:
        return reduce(getattr, key.split("."), self.config)

    def is_explicit(self, key: str) -> bool:
        """Whether a flag or a variable set it for this very command."""
        return self.sources.get(key, "").startswith(("--", "STILTS_"))


@cache
def fields() -> dict[str, FieldInfo]:
    """Every setting by its dotted key."""
    found: dict[str, FieldInfo] = {}
    for name, field in Config.model_fields.items():
        table = field.default_factory
        if isinstance(table, type) and issubclass(table, Settings):
            found |= {f"{name}.{key}": inner for key, inner in table.model_fields.items()}
        else:
            found[name] = field
    return found


def user_file() -> Path:
    return home() / "config.toml"


def variable_for(key: str) -> str:
    return "STILTS_" + key.upper().replace(".", "_")


def load_config(workspace: Path, flags: Mapping[str, Any] | None = None) -> Loaded:
    """Later wins: defaults, presets, the user's file, the project's, variables, flags."""
    HOME.check(home())
    project_file = workspace / PROJECT_FILE
    project_text = _read(project_file)
    project = _parse(project_text, project_file)
    trusted = Trust(home()).covers(workspace.resolve() / PROJECT_FILE, project_text.encode())
    untrusted = tuple(k for k in project if NEEDS_TRUST in fields()[k].metadata and not trusted)
    layers = (
        _parse(_read(user_file()), user_file()),
        {key: entry for key, entry in project.items() if key not in untrusted},
        _from_environment(),
        {k: (v, _flag_for(k)) for k, v in (flags or {}).items() if v is not None},
    )
    merged = {key: entry for layer in layers for key, entry in layer.items()}
    if _has_stray_url(layers, merged):
        del merged["url"]
    config = _validate(merged)
    if presets := _presets(config):
        config = _validate(merged := presets | merged)
    return Loaded(config, {key: source for key, (_, source) in merged.items()}, untrusted)


def check_settings(values: Mapping[str, Any], source: str) -> None:
    """For a caller that names settings itself, so that an error names `source` and not a flag."""
    _validate(_known({k: (v, source) for k, v in values.items() if v is not None}))


def trust_project(workspace: Path) -> str:
    """Let the project's files, as they read now, name anything. Returns what was trusted."""
    from stilts.tools.extensions.mcp.entries import PROJECT_FILES, ServersFile
    from stilts.tools.extensions.programs import PROJECT_FOLDER, executables
    from stilts.tools.extensions.trust import digest

    HOME.check(home())
    root = workspace.resolve()
    contents: dict[Path, bytes] = {}
    shown = []
    if (path := root / PROJECT_FILE).exists():
        _validate(_parse(text := _read(path), path))
        contents[path] = text.encode()
        shown.append(text.rstrip())
    try:
        for path in (root / name for name in PROJECT_FILES if (root / name).exists()):
            file = ServersFile.read(path, shown.append)
            contents[path] = file.fingerprint(root)
            shown.append(f"# {path.relative_to(root)}\n{file.text.rstrip()}")
            shown += [f"# {p.relative_to(root)}, which it names" for p in file.named_files(root)]
        for path in executables(root / PROJECT_FOLDER, shown.append):
            contents[path] = digest(path)
            shown.append(f"# {path.relative_to(root)}, a tool")
    except ToolError as error:
        raise UsageError(f"{path}: {error}") from None
    if not contents:
        names = ", ".join(map(str, (PROJECT_FILE, *PROJECT_FILES)))
        raise UsageError(f"There is no {names} or program in {PROJECT_FOLDER} to trust in {root}.")
    for path, content in contents.items():
        Trust(home()).grant(path, content)
    return "\n".join(shown)


def _has_stray_url(layers: Sequence[Layer], merged: Layer) -> bool:
    """A URL that was set beside a llama: or openai: model is not an Ollama's, nor the reverse."""
    with_url = next((layer for layer in reversed(layers) if "url" in layer), {})
    kinds = {prefix_of(str(each["model"][0])) for each in (with_url, merged) if "model" in each}
    return "ollama" in kinds and bool(kinds & {"llama", "openai"})


def _flag_for(key: str) -> str:
    return "--" + key.rpartition(".")[2].replace("_", "-")


def _presets(config: Config) -> Layer:
    """What the profile sets, and the program that `stilts runtime build` last made."""
    profile, builds = config.runtime.profile, Builds(home())
    layer: Layer = {k: (v, f"profile {profile}") for k, v in PROFILES.get(profile, {}).items()}
    if active := builds.active():
        layer["runtime.binary"] = (active.server, str(builds.record))
    return layer


def _read(path: Path) -> str:
    try:
        return read_text(path, _MAX_FILE_BYTES).text if path.exists() else ""
    except ToolError as error:
        raise UsageError(f"{path}: {error}") from None


def _parse(text: str, path: Path) -> Layer:
    try:
        layer = {key: (value, str(path)) for key, value in _dotted(parse_toml(text))}
    except ValueError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from None
    return _known(layer)


def _known(layer: Layer) -> Layer:
    for key, (_, source) in layer.items():
        if key not in fields():
            raise UsageError(f"{source}: unknown key {key}. {_suggestion(key)}")
    return layer


def _dotted(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict) and prefix + key not in fields():
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _suggestion(key: str) -> str:
    in_other_table = [k for k in fields() if k.rpartition(".")[2] == key.rpartition(".")[2]]
    near = in_other_table or difflib.get_close_matches(key.lower(), fields(), n=1)
    return f"Did you mean {near[0]}?" if near else "Remove it, or see `stilts config --keys`."


def _from_environment() -> Layer:
    layer: Layer = {}
    for key, field in fields().items():
        if text := os.environ.get(variable := variable_for(key)):
            is_list = get_origin(field.annotation) in (tuple, list, frozenset)
            items = [item.strip() for item in text.split(",") if item.strip()]
            layer[key] = (items if is_list else text, variable)
    return layer


def _validate(layer: Layer) -> Config:
    nested: dict[str, Any] = {}
    for key, (value, _) in layer.items():
        table, _, name = key.rpartition(".")
        (nested.setdefault(table, {}) if table else nested)[name] = value
    try:
        return Config.model_validate(nested)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"])) + "."
        key = next(k for k in layer if place.startswith(k + ".") or k.startswith(place))
        value, source = layer[key]
        # A value that may take several forms fails once as each.
        reasons = (e["msg"] for e in error.errors() if e["loc"][:2] == problem["loc"][:2])
        why = ", or ".join(dict.fromkeys(reasons)).replace(", or Input should be", ", or")
        raise UsageError(f"{source}: {key} cannot be {value!r}. {why}.") from None

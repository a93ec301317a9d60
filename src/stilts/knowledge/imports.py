"""Which files of the workspace an import statement refers to."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from stilts.workspace.syntax import language_of

_PACKAGE_FILES = ("__init__", "index", "mod", "lib")
_SCRIPTS = ("javascript", "typescript", "tsx")


class Resolver:
    """Goes by paths alone, so it knows nothing of search paths or aliases set in a build file."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._modules: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        """The files that a language can import under a path without a suffix."""
        self._endings: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        """The same, by every way in which such a path ends."""
        for path in paths:
            for module in _module_paths(path):
                self._modules[_family(path), module].append(path)
                steps = module.split("/")
                for first in range(len(steps)):
                    self._endings[_family(path), "/".join(steps[first:])].append(path)

    def resolve(self, importer: str, imports: Iterable[str]) -> list[str]:
        found = {path for name in imports for path in self._targets(importer, name)}
        return sorted(found - {importer})

    def _targets(self, importer: str, name: str) -> list[str]:
        family, folder = _family(importer), posixpath.dirname(importer)
        if family == "go":
            steps = name.split("/")
            endings = ("/".join(steps[first:]) for first in range(1, len(steps)))
            return next(filter(None, (self._modules.get((family, e)) for e in endings)), [])
        for relative, module in _readings(family, importer, name):
            if relative:
                found = self._modules.get(
                    (family, posixpath.normpath(posixpath.join(folder, module))), []
                )
            else:
                found = [
                    p for p in self._endings.get((family, module), []) if self._is_top(p, module)
                ]
            if found:
                return [max(found, key=lambda path: len(posixpath.commonpath([path, importer])))]
        return []

    def _is_top(self, path: str, module: str) -> bool:
        """`import json` does not mean the json.py inside some package."""
        above = f"/{path}".rpartition(f"/{module}")[0].lstrip("/")
        return f"{above}/__init__.py" not in self._modules.get(("python", above), [])


def _readings(family: str, importer: str, name: str) -> Iterator[tuple[bool, str]]:
    """The paths that an import may mean, likeliest first, and whether each is relative."""
    if family == "script":
        if name.startswith((".", "@/", "~/")):
            yield name.startswith("."), re.sub(r"^[@~]/|\.[cm]?[jt]sx?$", "", name)
    elif family == "c":
        yield from ((True, name), (False, name))
    elif family == "rust":
        yield from _rust_readings(importer, name)
    else:
        module = name.lstrip(".")
        dots = len(name) - len(module)
        yield bool(dots), "../" * (dots - 1) + module.replace(".", "/")
        if family == "java":
            yield False, module.rpartition(".")[0].replace(".", "/")
        elif not dots:
            yield True, module.replace(".", "/")


def _rust_readings(importer: str, name: str) -> Iterator[tuple[bool, str]]:
    stem = posixpath.basename(importer).removesuffix(".rs")
    own = [] if stem in ("mod", "lib", "main") else [stem]
    steps = [{"super": "..", "self": "."}.get(step, step) for step in name.split("::")]
    for last in range(len(steps), 0, -1):
        if steps[0] == "crate":
            yield False, "/".join(["src", *steps[1:last]])
        else:
            yield True, "/".join([*own, *steps[:last]])


def _family(path: str) -> str:
    language = language_of(path) or ""
    return "script" if language in _SCRIPTS else language


def _module_paths(path: str) -> list[str]:
    family, bare = _family(path), posixpath.splitext(path)[0]
    folder, stem = posixpath.split(bare)
    if family == "go":
        return [] if stem.endswith("_test") else [folder]
    if family == "c":
        return [path]
    return [bare, folder or "."] if stem in _PACKAGE_FILES else [bare]

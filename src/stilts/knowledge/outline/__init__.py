"""The definitions, headings and keys of a file, found from its name and text alone."""

from collections.abc import Mapping
from pathlib import PurePosixPath

from stilts.knowledge.outline.headings import outline_headings
from stilts.knowledge.outline.keys import outline_keys
from stilts.knowledge.outline.patterns import PATTERNS
from stilts.knowledge.outline.symbols import Outline, Symbol
from stilts.knowledge.outline.tags import outline_tags
from stilts.knowledge.outline.trees import outline_tree
from stilts.workspace.syntax import MAX_CODE_CHARS, language_of

__all__ = ["Symbol", "outline", "outlines", "split_lines"]

_PROSE = ".md .markdown .mdx .rst .txt .text"
_CONFIG = ".ini .cfg .conf .toml .yaml .yml .json .jsonc .properties .env .editorconfig"
_OTHER_CODE = (
    ".bash .cc .clj .cpp .cs .cu .cxx .dart .el .erl .ex .exs .f90 .groovy .hh .hpp .hs .jl .kt "
    ".kts .lua .m .ml .nim .php .pl .pm .ps1 .pyx .r .rb .scala .sh .sql .svelte .swift .tcl .vue "
    ".zig .zsh"
)


def outline(name: str, text: str) -> list[Symbol]:
    """A file's symbols in order, each after the one that encloses it."""
    return [found.symbol(name) for found in outlines({name: text})[name].definitions]


def outlines(files: Mapping[str, str]) -> dict[str, Outline]:
    found, others = {}, {}
    for name, text in files.items():
        path, lines, language = PurePosixPath(name.lower()), split_lines(text), language_of(name)
        suffix = path.suffix or path.name
        if len(text) > MAX_CODE_CHARS:
            found[name] = Outline()
        elif language in PATTERNS:
            found[name] = outline_tree(language, text, lines)
        elif suffix in _OTHER_CODE.split():
            others[name] = lines
        elif suffix in _CONFIG.split():
            found[name] = outline_keys(lines)
        elif suffix in _PROSE.split() or path.name == "readme":
            found[name] = outline_headings(lines)
        else:
            found[name] = Outline()
    return found | outline_tags(others)


def split_lines(text: str) -> list[str]:
    """Lines as editors number them: `str.splitlines` would also break at a form feed."""
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n")

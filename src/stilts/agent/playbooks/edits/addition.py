"""Writing a new function, method or file."""

import re
import textwrap
from pathlib import PurePosixPath

from stilts.agent.executor import Outcome
from stilts.agent.narrow import FENCE, Question, extract, write_code
from stilts.agent.playbooks.edits.examples import example_of, satisfies
from stilts.agent.playbooks.edits.places import places
from stilts.agent.playbooks.edits.records import records_in
from stilts.agent.playbooks.steps import literals, trees
from stilts.agent.playbooks.steps.source import CALLABLE, Edit, Source, apply, indent_of
from stilts.agent.playbooks.steps.task import Task
from stilts.agent.playbooks.steps.unit import Unit
from stilts.agent.run import Run
from stilts.knowledge.index import Symbol
from stilts.knowledge.terms import match

_DEFINE = Question("Write only the new code that is asked for, in the style of the file.")
_CREATE = Question("Write the file that is asked for. No examples of use, and no explanation.")
_NAME_FILE = Question(
    "Name the new file.",
    [("write a shell script that zips the data folder", "File: zip_data.sh")],
    opening="File:",
)
_TEMPERATURES = (0, 0.5, 0.7, 0.8, 0.9)
_NEIGHBOUR_LINES = 14
_MAKERS = ("__init__", "constructor")
_SETS_A_FIELD = re.compile(r"\s*(?:self|this)\.\w+ = ")
_EXPORTS = re.compile(r"(module\.exports = \{[^{}]*?\w)(,?\s*\})")


async def create_file(run: Run, task: Task) -> Outcome | None:
    path = next(iter(task.missing_paths), None) or await extract(
        run,
        _NAME_FILE.about(task.text),
        lambda name: literals.path_like(name) == [name] and name not in task.files,
        max_tokens=20,
    )
    if path is None:
        return None
    empty = Source(path, "")
    known = [_outline(run, symbol) for symbol in task.symbols[:3]]
    question = _CREATE.about("\n".join([*known, task.text]))
    names = _signed(task)
    example = await _example(run, empty, names, task)
    for temperature in _TEMPERATURES:
        code = await write_code(
            run, question, empty.fence_label, max_tokens=900, temperature=temperature
        )
        written = _without_demonstration(Source(path, (code or "").strip("\n") + "\n"), names)
        edit = trees.with_imports(Edit(empty, written))
        is_complete = written.text.strip() and all(name in written.text for name in names)
        if is_complete and not trees.flaw(edit) and await satisfies(run, edit.after, example):
            return await run.call("write_file", path=path, content=edit.after.text)
    return None


async def add_definition(run: Run, task: Task) -> Outcome | None:
    source, owner = await _home(run, task)
    if source is None or not source.language:
        return None
    siblings = [s for s in source.symbols if _is_member(s, owner) and s.kind in CALLABLE]
    taken = {symbol.name for symbol in source.symbols if _is_member(symbol, owner)}
    wanted = [name for name in _signed(task) if name not in taken]
    records = records_in(run, task.text) if source.language == "python" and not owner else []
    shown = [*(record.outline() for record in records), _context(source, owner, siblings, task)]
    question = _DEFINE.about(
        "\n".join(filter(None, [*shown, task.text])).strip(),
        f"def {wanted[0]}(" if wanted and source.language == "python" else "",
    )
    example = None if owner else await _example(run, source, wanted, task)
    for temperature in _TEMPERATURES:
        code = await write_code(
            run, question, source.fence_label, max_tokens=400, temperature=temperature
        )
        if new := _new_definitions(Source(source.path, code or ""), taken, wanted, owner):
            edit = trees.with_imports(_splice(source, owner, siblings, new))
            misreads = any(record.is_misread_by("\n".join(new.values())) for record in records)
            if not (misreads or trees.flaw(edit)) and await satisfies(run, edit.after, example):
                return await apply(run, edit)
    return None


async def _example(run: Run, source: Source, names: list[str], task: Task) -> str | None:
    can_run = names and source.language == "python" and run.settings.uses("verify")
    return await example_of(run, names[0], task.text) if can_run else None


def _without_demonstration(source: Source, names: list[str]) -> Source:
    """A module of functions ends with its last one, and prints nothing when it is imported."""
    functions = [symbol for symbol in source.symbols if symbol.kind in (*CALLABLE, "class")]
    if not (names and functions and source.language == "python") or "__main__" in source.text:
        return source
    return source.replacing(max(s.end for s in functions) + 1, len(source.lines), []).after


def _signed(task: Task) -> list[str]:
    """The new names: first those that the request writes with their parameters."""
    called = [name for name in task.unknown_names if f"{name}(" in task.text]
    known = {symbol.name for symbol in task.symbols}
    others = [n for n in literals.code_names(task.text) if f"{n}(" in task.text and n not in known]
    return [name.rpartition(".")[2] for name in called or others or task.unknown_names[:1]]


async def _home(run: Run, task: Task) -> tuple[Source | None, Symbol | None]:
    """The file for a new definition, and the class if it is a method."""
    named = [s for s in (*task.symbols, *task.homonyms) if not task.paths or s.path in task.paths]
    owner = next((symbol for symbol in named if symbol.kind == "class"), None)
    modules = [
        path
        for path in task.files
        if Source(path, "").language and literals.has_word(task.text, _module_name(path))
    ]
    paths = [owner.path] if owner else [*task.paths, *(s.path for s in task.symbols), *modules]
    paths = paths or [place.path for place in await places(run, task)]
    if not paths:
        return None, None
    source = Source.load(run, paths[0])
    if not owner and source.language == "java":
        owner = next((symbol for symbol in source.symbols if symbol.kind == "class"), None)
    return source, owner


def _module_name(path: str) -> str:
    file = PurePosixPath(path)
    return (file.parent.name if file.stem in ("__init__", "index", "mod") else "") or file.stem


def _is_member(symbol: Symbol, owner: Symbol | None) -> bool:
    return symbol.qualified == (f"{owner.qualified}.{symbol.name}" if owner else symbol.name)


def _outline(run: Run, symbol: Symbol) -> str:
    return f"{symbol.path} has: {symbol.signature}"


def _context(source: Source, owner: Symbol | None, siblings: list[Symbol], task: Task) -> str:
    """The fields, the definitions that the request names, and one to take the style from."""
    units = {symbol: Unit(source, symbol.start, symbol.end) for symbol in siblings}
    named = [s for s in siblings if literals.has_word(task.text, s.name)][:2]
    short = [s for s in siblings if len(units[s].lines) <= _NEIGHBOUR_LINES]
    shown = [s for s in short if s.name in _MAKERS]
    # A small model bends any function that it is shown into use, so a free one gets no pattern.
    patterns = sorted(short, key=lambda s: -match(task.text, "\n".join(units[s].lines)))
    shown += named or patterns[: owner is not None]
    fields = [s for s in source.symbols if owner and _is_member(s, owner) and s not in siblings]
    parts = [source.lines[field.start - 1].strip() for field in fields[:8]]
    for maker in (s for s in siblings if s.name in _MAKERS and s not in short):
        sets = [line.strip() for line in units[maker].lines if _SETS_A_FIELD.match(line)]
        parts += ["\n".join(sets[:8])] * bool(sets)
    parts += [
        "\n".join(units[s].lines) if s in short else s.signature for s in dict.fromkeys(shown)
    ]
    if owner and source.language in ("go", "rust"):
        parts.insert(0, "\n".join(source.between(owner.start, owner.end)))
    if not parts:
        return ""
    where = f"{owner.name} in {source.path}" if owner else source.path
    return f"From {where}:\n{FENCE}{source.fence_label}\n" + "\n\n".join(parts) + f"\n{FENCE}"


def _new_definitions(
    written: Source, taken: set[str], wanted: list[str], owner: Symbol | None
) -> dict[str, str]:
    """The code of each definition that was asked for, without whatever the model added."""
    if owner and written.language not in ("python", "go", "rust") and "class " not in written.text:
        written = Source(written.path, f"class {owner.name} {{\n{written.text}\n}}")
    fresh = [
        symbol
        for symbol in written.symbols
        if symbol.name not in taken and (symbol.kind in CALLABLE or not owner)
    ]
    whole = [symbol for symbol in fresh if owner or _is_member(symbol, None)]
    chosen = [symbol for symbol in fresh if symbol.name in wanted] if wanted else whole[:1]
    return {s.name: textwrap.dedent("\n".join(written.between(s.start, s.end))) for s in chosen}


def _splice(
    source: Source, owner: Symbol | None, siblings: list[Symbol], new: dict[str, str]
) -> Edit:
    is_python = source.language == "python"
    tops = [s for s in source.symbols if _is_member(s, None) and s.kind in (*CALLABLE, "class")]
    before = siblings if owner else [s for s in tops if s.name != "main" or len(tops) == 1]
    if before:
        after, indent = before[-1].end, indent_of(source.lines[before[-1].start - 1])
    elif owner and source.language not in ("go", "rust"):
        after, indent = owner.end - (not is_python), indent_of(source.lines[owner.start - 1])
        indent += "    "
    else:
        after, indent = len(source.lines), ""
    gap = [""] * (2 if is_python and not owner else 1)
    exported = not owner and any(source.lines[s.start - 1].startswith("export ") for s in tops)
    lines = []
    for code in new.values():
        code = code.removeprefix("export ") if "module.exports" in source.text else code
        code = "export " * (exported and not code.startswith("export ")) + code
        lines += [*gap, *textwrap.indent(code, indent).split("\n")]
    text = source.inserting(after, lines).after.text
    if not owner:
        text = _EXPORTS.sub(lambda found: ", ".join([found[1], *new]) + found[2], text, count=1)
    return Edit(source, Source(source.path, text))

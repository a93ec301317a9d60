"""The places where a name is given a fixed value, and which of them a request means."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from stilts.agent.narrow import Question, choose, combined
from stilts.agent.playbooks.steps import literals, trees
from stilts.agent.playbooks.steps.source import CALLABLE, Edit, Source, indent_of
from stilts.agent.run import Run
from stilts.knowledge.documents.reading import is_prose
from stilts.knowledge.graph import innermost
from stilts.knowledge.index import Passage
from stilts.knowledge.terms import match, rank

if TYPE_CHECKING:
    from tree_sitter import Node

_WHICH = Question(
    "Pick the setting that the message is about.",
    [
        (
            "retries = 2 in mail\nretries = 3 in upload\npause = 10 in upload\n"
            "Message: How often is an upload tried?",
            "Setting: retries = 3 in upload",
        ),
        (
            "MAX_PAGES = 9 in list.py\nrows = 25 in paginate\nMessage: Show 40 on each page.",
            "Setting: rows = 25 in paginate",
        ),
    ],
    opening="Setting:",
)
_NAME_FIELDS = ("name", "left", "key", "property", "declarator", "pattern", "field")
_NOT_BINDINGS = re.compile("binary|boolean|comparison|augmented|compound|for_|subscript|match_")
_IS_FIXED = re.compile(r"""(?<![\w.\[])\d|["']|^(?i:true|false|none|null|nil)$""")
_IS_CONSTANT = re.compile(r"(\w+\.)*[A-Z][A-Z\d_]{2,}")
_CONSTANT = re.compile(r"\b[A-Z][A-Z\d]*_[A-Z\d_]+\b")
_SETTING = re.compile(
    r"""\s*(?:- |export )?["']?([^=:"']+?)["']?\s*[=:]\s*(.*?),?(\s+[#;].*)?\s*$"""
)
_FIGURE = re.compile(r"(?<![\w.])\d+(?:\.\d+)*\b(?![.)] )")
_LONG_FLAG = re.compile(r"""[\w.]+\(\s*(?:["']-\w["'],\s*)?["'](--[\w-]+)""")
_NAMING = re.compile(r"""["']?(?:name|id)["']?\s*:\s*["']?([\w -]+)""")
_RECORD_LINES = 20
_LONGEST_VALUE = 80
_PLACES = 12
_RIVALS = 4
_CLOSE = 0.5


@dataclass(frozen=True)
class Binding:
    source: Source
    number: int
    column: int
    """Where the value starts in its line."""
    name: str
    value: str
    scope: str
    is_declared: bool = True
    """A constant, a default or a key, and not a passing argument or a local variable."""

    @property
    def label(self) -> str:
        return f"{self.name} = {self.value} in {self.scope or self.source.path}"

    @property
    def line(self) -> str:
        return self.source.lines[self.number - 1]

    @cached_property
    def documentation(self) -> str:
        """What the docstring or doc comment of its function or class says of a parameter."""
        name = re.escape(self.name)
        entry = re.compile(
            rf"^[ *]*(?:[:@]param (?:\S+ )?{name}\b:?|{name}(?: +:.*\n| \(.*\):|:(?!.*[=,]$)))(.*)",
            re.M,
        )
        owner = next((s for s in self.source.symbols if s.qualified == self.scope), None)
        if not (owner and self.is_declared and self.source.language):
            return ""
        found = entry.search(
            "\n".join(
                self.source.between(owner.start - 8 * (self.source.language != "python"), owner.end)
            )
        )
        return found[1].strip() if found else ""

    def set_to(self, value: str) -> Edit:
        line = self.line[: self.column] + value + self.line[self.column + len(self.value) :]
        return self.source.replacing(self.number, self.number, [line])


def ranked(run: Run, places: Sequence[Passage], text: str, words: str) -> dict[Binding, float]:
    """Those of the places whose names fit the request, best first, with their scores."""
    priors: dict[Binding, float] = {}
    sources = {path: Source.load(run, path) for path in {p.path for p in places[:_PLACES]}}
    aliases: dict[Binding, str] = {}
    for place in places[:_PLACES]:
        source = sources[place.path]
        for found in (*within(source, place.start, place.end), *_defaults(source, place)):
            if binding := _resolved(run, found):
                priors.setdefault(binding, place.score)
                aliases[binding] = f"{aliases.get(binding, '')} {found.name} {found.scope}"
    for place in [place for place in places[:_RIVALS] if place.kind in CALLABLE]:
        for name in list(dict.fromkeys(_CONSTANT.findall(place.text)))[:_RIVALS]:
            if binding := _constant(run, name):  # It is also known by what it is used for.
                priors.setdefault(binding, place.score)
                aliases[binding] = f"{aliases.get(binding, '')} {place.symbol}"
    query, given = f"{text} {words}", literals.values(text)
    bindings = list(priors)
    scores = dict.fromkeys(bindings, 0.0)
    for weight, texts in (
        (1.0, [f"{binding.name} {binding.documentation}" for binding in bindings]),
        (1.0, [f"{b.name} {b.scope} {b.source.path} {aliases[b]} {remarks(b)}" for b in bindings]),
    ):
        found_in = rank(query, texts)
        for position, score, _ in found_in:
            scores[bindings[position]] += weight * score / found_in[0][1]
    for binding in bindings:
        names_old_value = len(given) > 1 and not given.isdisjoint(literals.values(binding.value))
        scores[binding] *= 0.5 + max(
            match(binding.name, query), match(query, binding.documentation)
        )
        scores[binding] *= (0.3 + priors[binding]) * (1 + names_old_value)
        scores[binding] *= 1 if binding.is_declared else 0.5
        scores[binding] *= 0.4 if _differ_in_form(text, binding.value) else 1
    return dict(sorted(scores.items(), key=lambda entry: -entry[1]))


def _differ_in_form(text: str, value: str) -> bool:
    """3.9 is likelier to replace 3.7 than 1.3.5."""
    given, held = ({n.count(".") for n in _FIGURE.findall(each)} - {0} for each in (text, value))
    return bool(given and held) and given.isdisjoint(held)


async def likeliest(run: Run, scores: dict[Binding, float], text: str) -> dict[Binding, float]:
    """The odds of the best few. Where they are close, the model has a say."""
    best = max(scores.values()) or 1
    rivals: dict[str, Binding] = {}
    for binding in list(scores)[: _RIVALS if run.settings.uses("rerank") else 1]:
        if not rivals or scores[binding] >= _CLOSE * best:
            rivals.setdefault(binding.label, binding)
    listed = [f"{label}  {b.documentation[:_LONGEST_VALUE]}".strip() for label, b in rivals.items()]
    odds = await choose(run, _WHICH.about("\n".join([*listed, f"Message: {text}"])), list(rivals))
    return combined({rivals[label]: (scores[rivals[label]] / best, p) for label, p in odds.items()})


def within(source: Source, first: int, last: int) -> Iterator[Binding]:
    scopes = [symbol for symbol in source.symbols if symbol.kind not in ("key", "constant")]
    read = _in_code if source.language else _in_prose if is_prose(source.path) else _in_config
    for number, column, name, value, is_declared in read(source, first, last):
        if 0 < len(value) <= _LONGEST_VALUE:
            scope = innermost(scopes, number)
            where = scope.qualified.removesuffix(".__init__") if scope else ""
            if read is _in_config and (record := _record_name(source, number)):
                where = f"{where}.{record}".lstrip(".")
            yield Binding(source, number, column, name, value, where, is_declared)


def _record_name(source: Source, number: int) -> str:
    """Records in a list have the same keys, and differ by the name that each gives itself."""
    own = source.lines[number - 1]
    column = len(own) - len(own.lstrip(" -"))
    for line in reversed(source.between(number - _RECORD_LINES, number)):
        bare = line.lstrip(" -")
        is_level = len(line) - len(bare) == column
        if is_level and line != own and (found := _NAMING.match(bare)):
            return found[1] if column else ""
        if bare.startswith("[") or (bare and len(indent_of(line)) < column):
            break
    return ""


def _defaults(source: Source, place: Passage) -> Iterator[Binding]:
    """A passage may be the middle of a long definition, or a class without its constructor."""
    names = [place.symbol + member for member in ("", ".__init__", ".constructor")]
    for symbol in source.symbols:
        if symbol.qualified in names and symbol.kind in CALLABLE:
            yield from within(source, symbol.start, trees.header_end(source, symbol))


def _in_code(source: Source, first: int, last: int) -> Iterator[tuple[int, int, str, str, bool]]:
    for node in trees.nodes(source, first, last):
        value = node.child_by_field_name("value") or node.child_by_field_name("right")
        name = next(filter(None, map(node.child_by_field_name, _NAME_FIELDS)), None)
        if not name or not value or _NOT_BINDINGS.search(node.type):
            continue
        row, text = value.start_point.row, trees.text_of(value).strip()
        if "\n" not in text and (_IS_FIXED.search(text) or _IS_CONSTANT.fullmatch(text)):
            start = len(source.lines[row].encode()[: value.start_point.column].decode())
            is_local = source.function_at(row + 1) is not None
            is_declared = not is_local or "param" in node.type or node.type == "assignment_pattern"
            bare = trees.text_of(name).strip("\"'*").removeprefix("self.").removeprefix("this.")
            if bare == "default" and node.type == "keyword_argument" and (owner := _owner(node)):
                bare, is_declared = owner, is_declared or owner.startswith("--")
            yield row + 1, source.lines[row].index(text, start), bare, text, is_declared


def _owner(default: "Node") -> str:
    """What a `default=` belongs to: an option's long flag, or the field that the call declares."""
    call = default.parent and default.parent.parent
    if not call or not call.parent:
        return ""
    if flag := _LONG_FLAG.match(trees.text_of(call)):
        return flag[1]
    field = call.parent.child_by_field_name("left")
    is_bound_whole = call.start_point.row == call.end_point.row
    return trees.text_of(field) if field and not is_bound_whole else ""


def _in_config(source: Source, first: int, last: int) -> Iterator[tuple[int, int, str, str, bool]]:
    for key in source.symbols:
        found = _SETTING.match(source.lines[key.start - 1])
        if key.kind == "key" and first <= key.start <= last and found:
            yield key.start, found.start(2), key.name, found[2], True


def _in_prose(source: Source, first: int, last: int) -> Iterator[tuple[int, int, str, str, bool]]:
    """A figure is named by the words on either side of it."""
    for number, line in enumerate(source.between(first, last), first):
        for figure in _FIGURE.finditer(line):
            around = line[: figure.start()].split()[-2:] + line[figure.end() :].split()[:1]
            yield number, figure.start(), " ".join(around).strip(".,:"), figure[0], False


def _resolved(run: Run, binding: Binding) -> Binding | None:
    """Where the value is a constant's name, the constant."""
    if not binding.source.language or not _IS_CONSTANT.fullmatch(binding.value):
        return binding
    return _constant(run, binding.value.rpartition(".")[2])


def _constant(run: Run, name: str) -> Binding | None:
    for symbol in run.executor.context.index.definitions(name):
        source = Source.load(run, symbol.path)
        return next(within(source, symbol.start, symbol.end), None)
    return None


def remarks(binding: Binding) -> str:
    """The comment above it, the one beside it, and its entry in a docstring."""
    above = binding.source.between(binding.number - 1, binding.number - 1)
    beside = binding.line[binding.column + len(binding.value) :]
    found = [text for text in (*above, beside.lstrip(",; ")) if trees.is_remark(text)]
    return " ".join([*found, binding.documentation])

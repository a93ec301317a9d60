"""The project's classes that a new Python function handles: `order` or `orders` is an `Order`."""

import re

from stilts.agent.narrow import FENCE
from stilts.agent.playbooks.steps import literals
from stilts.agent.playbooks.steps.source import Source
from stilts.agent.run import Run
from stilts.knowledge.index import Symbol
from stilts.knowledge.standing import is_test

_PARAMETERS = re.compile(r"\w\(([\w, ]+)\)")
_FIELD = re.compile(r"\s*(?:\w+: \S|self\.\w+ = )")
_SHOWN_FIELDS = 10


class Record:
    def __init__(self, source: Source, symbol: Symbol) -> None:
        self._symbol = symbol
        self._lines = source.between(symbol.start, symbol.end)

    def outline(self) -> str:
        """Its fields. Without them a model guesses what they are called."""
        fields = [f"    {line.strip()}" for line in self._lines if _FIELD.match(line)]
        shown = [f"class {self._symbol.name}:", *list(dict.fromkeys(fields))[:_SHOWN_FIELDS]]
        return "\n".join([f"{FENCE}python", *shown, FENCE]) if fields else ""

    def is_misread_by(self, code: str) -> bool:
        """Whether it uses an attribute that the class lacks. One that inherits may have any."""
        own, name = "\n".join(self._lines), self._symbol.name
        if f"class {name}(" in own or "__getattr__" in own:
            return False
        used = re.findall(rf"(?<![\w.]){name.lower()}\.(\w+)", code)
        return not all(literals.has_word(own, attribute) for attribute in used)


def records_in(run: Run, request: str) -> list[Record]:
    """Those that the parameters in a signature are named after."""
    index = run.executor.context.index
    words = [word for found in _PARAMETERS.findall(request) for word in literals.names(found)]
    names = dict.fromkeys(name.title() for word in words for name in (word, word.removesuffix("s")))
    return [
        Record(Source.load(run, symbol.path), symbol)
        for name in names
        for symbol in index.definitions(name)[:1]
        if symbol.kind == "class" and symbol.path.endswith(".py") and not is_test(symbol.path)
    ]

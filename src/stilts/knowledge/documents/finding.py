"""The passages of some documents that best match a question."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from stilts.knowledge.database import FILE_SHIFT, quoted
from stilts.knowledge.documents.document import Block, Reading
from stilts.knowledge.query import Query
from stilts.knowledge.ranking import Field, relevance
from stilts.knowledge.search import Vocabulary
from stilts.knowledge.words import searchable

_CANDIDATES = 200
_MATCHING = f"""
FROM terms WHERE terms MATCH ? AND rowid BETWEEN ? AND ?
AND rowid >> {FILE_SHIFT} IN (SELECT value FROM json_each(?))
"""


@dataclass(frozen=True)
class Hit:
    path: str
    number: int
    """Of the passage in its document, from 1."""
    block: Block
    score: float
    coverage: float
    """The share of the question that it matches."""


def search(db: sqlite3.Connection, readings: Sequence[Reading], text: str, limit: int) -> list[Hit]:
    scope = _Scope(db, readings)
    if not scope.paths:
        return []
    query = Query(text, scope)
    hits = []
    for passage, body, *fields in db.execute(
        "SELECT id, body, text, place, heading FROM passages JOIN terms ON terms.rowid = id"
        " WHERE id IN (SELECT value FROM json_each(?))",
        (json.dumps(list(scope.candidates(query, max(limit, _CANDIDATES)))),),
    ):
        document, position = divmod(passage, 1 << FILE_SHIFT)
        bag = Counter([*scope.names[document], *body.split()])
        score = relevance(query, [Field(bag, 1, scope.usual_length)])
        block = Block(**dict(zip(("text", "place", "heading"), fields, strict=True)))
        hits.append(Hit(scope.paths[document], position + 1, block, score, query.coverage(bag)))
    hits = [hit for hit in hits if hit.score]
    return sorted(hits, key=lambda hit: (-hit.score, hit.path, hit.number))[:limit]


class _Scope:
    """The vocabulary of these documents alone, so that others in the library sway no answer."""

    def __init__(self, db: sqlite3.Connection, readings: Sequence[Reading]) -> None:
        self._db = db
        paths = {reading.key: reading.path for reading in reversed(readings)}
        rows = db.execute(
            "SELECT id, key, passages, terms FROM documents"
            " WHERE key IN (SELECT value FROM json_each(?))",
            (json.dumps(list(paths)),),
        ).fetchall()
        self.paths: dict[int, str] = {number: paths[key] for number, key, _, _ in rows}
        self.names = {
            number: searchable(path).split() if rows[1:] else []
            for number, path in self.paths.items()
        }
        """Among several documents, the words of a file's name count in each of its passages."""
        self._sizes: dict[int, int] = {number: passages for number, _, passages, _ in rows}
        self.size = sum(self._sizes.values())
        self.usual_length = sum(terms for *_, terms in rows) / max(self.size, 1)

    def frequency(self, term: str) -> int:
        named = sum(self._sizes[number] for number, name in self.names.items() if term in name)
        counted = self._matching("count(*)", [term], self.paths, "")
        return min(named + next(counted), self.size)

    def starting_with(self, prefix: str) -> Iterable[str]:
        return Vocabulary(self._db).starting_with(prefix)

    def candidates(self, query: Query, limit: int) -> set[int]:
        """The best for the question's own words and for any stand-in, and those of a named file."""
        own = [t for c in query.concepts for t, form in c.forms.items() if form.is_same_word]
        named = [number for number, name in self.names.items() if query.terms.keys() & name]
        every, best = list(query.terms), f"ORDER BY rank LIMIT {limit:d}"
        return {
            *(number << FILE_SHIFT for number in named[:limit]),
            *(
                passage
                for terms, among in ((own, self.paths), (every, self.paths), (every, named))
                if terms and among
                for passage in self._matching("rowid", terms, among, best)
            ),
        }

    def _matching(
        self, column: str, terms: Iterable[str], among: Iterable[int], ending: str
    ) -> Iterator[int]:
        numbers = sorted(among)
        bounds = numbers[0] << FILE_SHIFT, (numbers[-1] + 1) << FILE_SHIFT
        arguments = (quoted(terms, "OR"), *bounds, json.dumps(numbers))
        return (
            row[0] for row in self._db.execute(f"SELECT {column} {_MATCHING} {ending}", arguments)
        )

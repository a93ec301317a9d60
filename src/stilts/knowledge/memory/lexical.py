"""The words of the memories, and finding the memories that share a question's."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence

from stilts.knowledge.memory.memory import Memory
from stilts.knowledge.query import Query
from stilts.knowledge.words import searchable
from stilts.store.database import Database

_CANDIDATES = 40
_MOST_RANKED = 5_000
"""Ranking costs by the row, so only the rarest terms are ranked, up to this many rows."""

_FIND = """SELECT id FROM terms(?) CROSS JOIN memories ON id = terms.rowid
    WHERE project IN (?, '') AND NOT stale ORDER BY {} LIMIT ?"""


class Terms:
    """It keeps its own count of each term, which FTS5 can only give by reading every entry."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.size: int = database.rows("SELECT coalesce(max(id), 0) FROM memories")[0][0]

    def frequency(self, term: str) -> int:
        rows = self._database.rows("SELECT memories FROM vocabulary WHERE term = ?", term)
        return rows[0][0] if rows else 0

    def starting_with(self, prefix: str) -> Iterable[str]:
        query = "SELECT term FROM vocabulary WHERE term >= ? AND term < ? LIMIT 10"
        return [term for (term,) in self._database.rows(query, prefix, prefix + "\U0010ffff")]

    def add(self, memories: Sequence[Memory]) -> None:
        counts: Counter[str] = Counter()
        for memory in memories:
            body = searchable(memory.text)
            self._database.rows("INSERT INTO terms (rowid, body) VALUES (?, ?)", memory.id, body)
            counts.update(set(body.split()))
        self._count(counts)

    def remove(self, memory: Memory) -> None:
        for (body,) in self._database.rows("SELECT body FROM terms WHERE rowid = ?", memory.id):
            self._database.rows("DELETE FROM terms WHERE rowid = ?", memory.id)
            self._count(dict.fromkeys(body.split(), -1))
            self._database.rows("DELETE FROM vocabulary WHERE memories <= 0")

    def candidates(self, query: Query, project: str) -> set[int]:
        rare, rows = [], 0
        for term in sorted(query.terms, key=query.frequency):
            rows += query.frequency(term)
            if rows <= _MOST_RANKED:
                rare.append(term)
        found = self._find(_any_of(rare), project, "rank")
        if len(rare) < len(query.terms):  # Common words may still be rare together.
            groups = (_any_of(c.forms) for c in query.concepts if c.forms and not c.optional)
            found |= self._find(" AND ".join(groups), project, "terms.rowid DESC")
        return found

    def _find(self, match: str, project: str, order: str) -> set[int]:
        rows = (
            self._database.rows(_FIND.format(order), match, project, _CANDIDATES) if match else []
        )
        return {number for (number,) in rows}

    def _count(self, changes: dict[str, int]) -> None:
        self._database.rows(
            "INSERT INTO vocabulary SELECT key, value FROM json_each(?) WHERE true"
            " ON CONFLICT (term) DO UPDATE SET memories = memories + excluded.memories",
            json.dumps(changes, ensure_ascii=False),
        )


def _any_of(terms: Iterable[str]) -> str:
    quoted = " OR ".join('"' + term.replace('"', '""') + '"' for term in terms)
    return f"({quoted})" if quoted else ""

"""Finding the best passages: FTS5 proposes candidates, and `ranking` orders them."""

import json
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from stilts.knowledge.database import FILE_SHIFT, quoted
from stilts.knowledge.passages import Passage
from stilts.knowledge.query import Query
from stilts.knowledge.ranking import Chunk, Terms, score

_CANDIDATES = 120
_POSTINGS = 12_000
"""The most matches that one FTS5 query is made to rank. The commonest terms are left out first."""
_COMPLETIONS = 30
_LONGEST_TEXT = 4_000
_REPEAT = 0.7
"""What each further passage of one definition keeps of its score."""

WITHIN = """
(:paths = '[]' OR EXISTS (
    SELECT 1 FROM json_each(:paths)
    WHERE substr(files.path || '/', 1, length(value) + 1) = value || '/'
))
"""
_PROPOSE = f"""
SELECT terms.rowid FROM terms CROSS JOIN files ON files.id = terms.rowid >> {FILE_SHIFT}
WHERE terms MATCH :match AND {WITHIN}
ORDER BY bm25(terms, 6, 3, 1.5, 1) * files.standing LIMIT :limit
"""
_FETCH = f"""
SELECT p.id, files.path, files.standing, start, end, substr(text, 1, {_LONGEST_TEXT}),
    symbol, kind, signature, summary, name, about, place, body
FROM json_each(?) CROSS JOIN passages p ON p.id = value CROSS JOIN terms ON terms.rowid = p.id
    CROSS JOIN files ON files.id = p.id >> {FILE_SHIFT}
"""
_FIELDS = ("start", "end", "text", "symbol", "kind", "signature", "summary")


class Vocabulary:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.size: int = db.execute("SELECT count(*) FROM terms_docsize").fetchone()[0]

    def frequency(self, term: str) -> int:
        row = self._db.execute("SELECT doc FROM vocabulary WHERE term = ?", (term,)).fetchone()
        return row[0] if row else 0

    def starting_with(self, prefix: str) -> Iterable[str]:
        rows = self._db.execute(
            "SELECT term FROM vocabulary WHERE term >= ? AND term < ? ORDER BY doc DESC LIMIT ?",
            (prefix, prefix + "\U0010ffff", _COMPLETIONS),
        )
        return [term for (term,) in rows]


def search(
    db: sqlite3.Connection,
    text: str,
    limit: int,
    paths: Sequence[str],
    similar: Mapping[int, float],
) -> list[Passage]:
    """`similar` holds more candidates, each with a bonus as a share of the best score."""
    query = Query(text, Vocabulary(db))
    ids = {*similar, *_candidates(db, query, max(_CANDIDATES, 2 * limit), paths)}
    found = {}
    for passage_id, path, standing, *row in db.execute(_FETCH, (json.dumps(sorted(ids)),)):
        fields = dict(zip(_FIELDS, row, strict=False))
        value, coverage = score(query, Chunk(**fields, terms=Terms(*row[len(_FIELDS) :])))
        found[passage_id] = (value, standing, coverage, {"path": path, **fields})
    best = max((value for value, *_ in found.values()), default=0) or 1
    passages = [
        Passage(**fields, coverage=coverage, score=(value + best * similar.get(i, 0)) * standing)
        for i, (value, standing, coverage, fields) in found.items()
    ]
    return _varied(passages)[:limit]


def _candidates(db: sqlite3.Connection, query: Query, limit: int, paths: Sequence[str]) -> set[int]:
    """The best matches for the question's own words anywhere, and for any form in a heading."""
    forms = sorted(
        ((term, form) for concept in query.concepts for term, form in concept.forms.items()),
        key=lambda entry: -entry[1].worth,
    )
    every = _affordable(query, [term for term, _ in forms], _POSTINGS)
    own = _affordable(query, [term for term, form in forms if form.is_same_word], _POSTINGS)
    matches = [own, every, f"{{name about}}: ({every})"] if every else []
    arguments = {"paths": json.dumps(list(paths)), "limit": limit}
    return {
        passage_id
        for match in dict.fromkeys(filter(None, matches))
        for (passage_id,) in db.execute(_PROPOSE, {**arguments, "match": match})
    }


def _affordable(query: Query, terms: list[str], postings: int) -> str:
    chosen: list[str] = []
    for term in dict.fromkeys(terms):
        if query.frequency(term) <= postings or not chosen:
            chosen.append(term)
            postings -= query.frequency(term)
    return quoted(chosen, "OR")


def _varied(passages: list[Passage]) -> list[Passage]:
    """Best first, without lines already shown, and with more of one definition set back."""
    kept: defaultdict[str, list[Passage]] = defaultdict(list)
    pieces: Counter[tuple[str, str]] = Counter()
    for passage in sorted(passages, key=lambda p: -p.score):
        if not any(_holds(better, passage) for better in kept[passage.path]):
            repeats = pieces[passage.path, passage.symbol]
            pieces[passage.path, passage.symbol] += 1
            update = {"score": passage.score * _REPEAT**repeats}
            kept[passage.path].append(passage.model_copy(update=update))
    return sorted(chain(*kept.values()), key=lambda p: -p.score)


def _holds(outer: Passage, inner: Passage) -> bool:
    return outer.start <= inner.start and inner.end <= outer.end

"""The vectors of the memories, in blocks: a row for each would be too slow to scan."""

import json
from array import array
from collections.abc import Sequence

from stilts.core.events import Emit, Notice
from stilts.knowledge.memory.memory import Memory
from stilts.knowledge.memory.schema import CURRENT, select
from stilts.knowledge.vectors import Vectors
from stilts.store.database import Database

_BLOCK = 256
_NEAREST = 40
_BLOCKS_PER_READ = 8


class MemoryVectors(Vectors):
    """Made by the embedding that the code index uses."""

    def extend(self, database: Database, project: str, emit: Emit) -> bool:
        """Embed the project's next memories that have no vector, and say if there were any."""
        block = self._newest_block(database, project)
        row, last, ids, matrix = block
        if len(array("q", ids)) >= _BLOCK:
            row, ids, matrix = None, b"", b""
        clause = f"project = ? AND id > ? AND {CURRENT} ORDER BY id LIMIT ?"
        missing = select(database, clause, project, last, _BLOCK - len(array("q", ids)))
        if not missing:
            return False
        if self._settings.embedding == "local" and not self._cache.exists():
            emit(Notice(content=f"Downloading {self._settings.embedding_model} for the memory."))
        ids += array("q", [memory.id for memory in missing]).tobytes()
        matrix += self._embed([memory.text for memory in missing]).tobytes()
        with database.transaction():
            # Embedding holds no lock, so another process may have got there first.
            if self._newest_block(database, project) == block:
                database.rows(
                    "REPLACE INTO vectors (rowid, model, project, last, ids, matrix)"
                    " VALUES (?, ?, ?, ?, ?, ?)",
                    *(row, self._model, project, missing[-1].id, ids, matrix),
                )
        return True

    def cosines(self, database: Database, text: str, projects: Sequence[str]) -> dict[int, float]:
        """The memories that are most like the text."""
        import numpy as np

        blocks = database.rows(
            "SELECT rowid FROM vectors WHERE project IN (SELECT value FROM json_each(?))"
            " AND model = ?",
            *(json.dumps(projects, ensure_ascii=False), self._model),
        )
        if not blocks:
            return {}
        wanted = self._embed([text])[0].astype(np.float32)
        wanted /= max(float(np.linalg.norm(wanted)), 1)
        best: list[tuple[float, int]] = []
        for start in range(0, len(blocks), _BLOCKS_PER_READ):
            rows = database.rows(
                "SELECT ids, matrix FROM vectors WHERE rowid IN (SELECT value FROM json_each(?))"
                " AND length(matrix) = length(ids) / 8 * ?",
                json.dumps([row for (row,) in blocks[start : start + _BLOCKS_PER_READ]]),
                len(wanted),
            )
            ids = np.frombuffer(b"".join(row[0] for row in rows), np.int64)
            raw = np.frombuffer(b"".join(row[1] for row in rows), np.int8)
            matrix = raw.reshape(len(ids), len(wanted)).astype(np.float32)
            # Not `@`, whose threads would compete with the model's for the cores.
            lengths = np.sqrt(np.einsum("ij,ij->i", matrix, matrix))
            scores = np.einsum("ij,j->i", matrix, wanted) / np.maximum(lengths, 1)
            nearest = np.argsort(-scores)[:_NEAREST]
            best += zip(scores[nearest].tolist(), ids[nearest].tolist(), strict=True)
        return {number: cosine for cosine, number in sorted(best, reverse=True)[:_NEAREST]}

    def _newest_block(
        self, database: Database, project: str
    ) -> tuple[int | None, int, bytes, bytes]:
        rows = database.rows(
            "SELECT rowid, last, ids, matrix FROM vectors WHERE project = ? AND model = ?"
            " ORDER BY last DESC LIMIT 1",
            *(project, self._model),
        )
        return rows[0] if rows else (None, 0, b"", b"")


def remove_vectors(database: Database, memory: Memory) -> None:
    """Take a memory out of its block, under every embedding that was ever used."""
    holding = "SELECT rowid, min(last) FROM vectors WHERE project = ? AND last >= ? GROUP BY model"
    for row, _ in database.rows(holding, memory.project, memory.id):
        [(packed, matrix)] = database.rows("SELECT ids, matrix FROM vectors WHERE rowid = ?", row)
        ids = array("q", packed)
        if memory.id in ids:
            size, place = len(matrix) // len(ids), ids.index(memory.id)
            del ids[place]
            rest = matrix[: place * size] + matrix[(place + 1) * size :]
            change = "UPDATE vectors SET ids = ?, matrix = ? WHERE rowid = ?"
            database.rows(change, ids.tobytes(), rest, row)

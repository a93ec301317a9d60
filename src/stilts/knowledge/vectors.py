"""Vectors of passages, to find those that resemble a question without sharing its words."""

from __future__ import annotations

import json
import sqlite3
import zlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stilts.core.errors import ModelError, UsageError
from stilts.core.events import Emit, Notice, Progress
from stilts.knowledge.database import FILE_SHIFT, writing
from stilts.knowledge.search import WITHIN
from stilts.knowledge.settings import IndexSettings
from stilts.knowledge.words import parts, terms, words

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_BATCH = 64
_NEAREST = 50
_HASHED_SIZE = 256
_BODY_CHARS = 400
_BONUS = {"hashed": 0.2, "local": 0.8, "endpoint": 0.8}
"""What the nearest passage gains, as a share of the best score by words."""


class Vectors:
    def __init__(self, settings: IndexSettings, folder: Path) -> None:
        self._settings = settings
        self._folder = folder
        self._model = settings.model_dump_json() if settings.embedding != "hashed" else "hashed"

    def fill(self, db: sqlite3.Connection, emit: Emit | None) -> int:
        """Embed the passages that have no vector yet, and count them."""
        missing = db.execute(
            "SELECT id FROM passages EXCEPT SELECT id FROM vectors WHERE model = ?", (self._model,)
        ).fetchall()
        if missing and emit and self._settings.embedding == "local" and not self._cache.exists():
            emit(Notice(content=f"Downloading {self._settings.embedding_model} for the index."))
        for done in range(0, len(missing), _BATCH):
            rows = db.execute(
                "SELECT passages.id, symbol, summary, substr(text, 1, ?) "
                "FROM json_each(?) CROSS JOIN passages ON passages.id = value",
                (_BODY_CHARS, json.dumps([i for (i,) in missing[done : done + _BATCH]])),
            ).fetchall()
            vectors = self._embed([self._describe(*row[1:]) for row in rows]) if rows else ()
            with writing(db):
                db.executemany(
                    "INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)",
                    ((r[0], self._model, v.tobytes()) for r, v in zip(rows, vectors, strict=True)),
                )
            if emit and done:
                emit(Progress(content="Embedding", done=done + len(rows), total=len(missing)))
        return len(missing)

    def nearest(self, db: sqlite3.Connection, query: str, paths: Sequence[str]) -> dict[int, float]:
        """The most similar passages, each with the bonus that it earns."""
        import numpy as np

        wanted = self._embed([query])[0].astype(np.float32)
        cursor = db.execute(
            "SELECT vectors.id, vector FROM vectors "
            f"JOIN files ON files.id = vectors.id >> {FILE_SHIFT} "
            f"WHERE model = :model AND length(vector) = :size AND {WITHIN}",
            {"model": self._model, "size": len(wanted), "paths": json.dumps(list(paths))},
        )
        best: list[tuple[float, int]] = [(0, 0)]
        while rows := cursor.fetchmany(10_000):
            matrix = np.frombuffer(b"".join(row[1] for row in rows), np.int8).reshape(len(rows), -1)
            matrix = matrix.astype(np.float32)
            cosines = matrix @ wanted / np.maximum(np.linalg.norm(matrix, axis=1), 1)
            best += [(float(cosines[i]), rows[i][0]) for i in np.argsort(-cosines)[:_NEAREST]]
        best = sorted(best, reverse=True)[:_NEAREST]
        top, floor = best[0][0], max(best[-1][0], 0)
        bonus = _BONUS[self._settings.embedding]
        return {i: bonus * (cosine - floor) / (top - floor) for cosine, i in best if cosine > floor}

    @property
    def _cache(self) -> Path:
        return self._folder / "embedding-models"

    def _describe(self, symbol: str, summary: str, text: str) -> str:
        name = " ".join(part for word in words(symbol) for part in parts(word))
        if self._settings.embedding == "hashed" and symbol:
            return f"{name} {summary}"
        return f"{name}. {summary}\n{' '.join(text.split())}"

    def _embed(self, texts: list[str]) -> NDArray[np.int8]:
        """One byte for each dimension, since only a vector's direction matters."""
        import numpy as np

        settings = self._settings
        if settings.embedding == "local":
            raw = list(_local_model(settings.embedding_model, self._cache).embed(texts))
        elif settings.embedding == "endpoint":
            raw = _from_endpoint(settings, texts)
        else:
            raw = [_hashed(text) for text in texts]
        matrix = np.array(raw, np.float32)
        scale = np.maximum(np.abs(matrix).max(axis=1, keepdims=True), 1e-9)
        quantised: NDArray[np.int8] = np.rint(127 * matrix / scale).astype(np.int8)
        return quantised


def _hashed(text: str) -> list[float]:
    """Counts of three-letter runs, so that words spelled alike come out alike."""
    vector = [0.0] * _HASHED_SIZE
    for term in set(terms(text)):
        marked = f"<{term}>"
        for start in range(len(term)):
            code = zlib.crc32(marked[start : start + 3].encode())
            vector[code % _HASHED_SIZE] += 1 if code >> 31 else -1
    return vector


@cache
def _local_model(name: str, folder: Path) -> Any:
    try:
        from fastembed import TextEmbedding
        from fastembed.common.model_description import ModelSource, PoolingType
    except ImportError:
        from stilts.runtime.extras import install_command

        command = install_command("embeddings")
        raise UsageError(f"A local embedding model needs an extra. Run: {command}") from None
    if name.lower() not in {m["model"].lower() for m in TextEmbedding.list_supported_models()}:
        TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), dim=0)
    try:
        return TextEmbedding(name, cache_dir=str(folder))
    except (OSError, ValueError) as error:
        raise ModelError(f"Cannot load {name} ({error}). Check index.embedding_model.") from None


def _from_endpoint(settings: IndexSettings, texts: list[str]) -> list[list[float]]:
    import httpx

    url = f"{settings.embedding_url.rstrip('/')}/embeddings"
    try:
        body = {"model": settings.embedding_model, "input": texts}
        reply = httpx.post(url, json=body, timeout=httpx.Timeout(300, connect=5), trust_env=False)
        reply.raise_for_status()
        by_index = {item["index"]: item["embedding"] for item in reply.json()["data"]}
        vectors = [[float(x) for x in by_index[index]] for index in range(len(texts))]
        if all(0 < len(vector) == len(vectors[0]) for vector in vectors):
            return vectors
        cause = "they are empty or differ in length"
    except httpx.HTTPStatusError as error:
        cause = f"status {error.response.status_code}"
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        cause = str(error) or type(error).__name__
    except (LookupError, TypeError, ValueError):
        cause = "the reply holds none"
    raise ModelError(
        f"No embeddings from {url} ({cause}). Check index.embedding_url and index.embedding_model."
    )

"""The tables of the memory store."""

from dataclasses import fields, replace

from stilts.knowledge.memory.memory import Memory
from stilts.store.database import Database

# A released migration never changes. Ids are never reused, since conversations quote them.
MIGRATIONS = (
    (
        """CREATE TABLE memories (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            content TEXT NOT NULL,
            topic TEXT NOT NULL,
            kind TEXT NOT NULL,
            source TEXT NOT NULL,
            confidence REAL NOT NULL,
            project TEXT NOT NULL,
            confirmed REAL NOT NULL,
            stale INTEGER NOT NULL,
            accesses INTEGER NOT NULL,
            superseded_by INTEGER REFERENCES memories ON DELETE CASCADE
        )""",
        "CREATE INDEX memories_by_project ON memories (project)",
        "CREATE INDEX memories_by_content ON memories (content, project)",
        "CREATE INDEX replaced ON memories (superseded_by) WHERE superseded_by IS NOT NULL",
        "CREATE VIRTUAL TABLE terms USING fts5(body, tokenize = ascii)",
        "CREATE TABLE vocabulary (term TEXT PRIMARY KEY, memories INTEGER NOT NULL) WITHOUT ROWID",
        """CREATE TABLE vectors (
            model TEXT NOT NULL,
            project TEXT NOT NULL,
            last INTEGER NOT NULL,
            ids BLOB NOT NULL,
            matrix BLOB NOT NULL
        )""",
        "CREATE INDEX vectors_in_order ON vectors (project, model, last)",
    ),
)

COLUMNS = tuple(field.name for field in fields(Memory))
CURRENT = "superseded_by IS NULL"


def select(database: Database, clause: str, *values: object) -> list[Memory]:
    rows = database.rows(f"SELECT {', '.join(COLUMNS)} FROM memories WHERE {clause}", *values)
    return [replace(memory, stale=bool(memory.stale)) for memory in (Memory(*row) for row in rows)]

"""Deleting a session, and with it every copy that Stilts made of its text."""

import shutil
from pathlib import Path

from stilts.knowledge import database
from stilts.runtime.slots import SlotFiles
from stilts.store import copies
from stilts.store.sessions import SessionInfo, Store
from stilts.workspace.paths import Workspace
from stilts.workspace.undo import History


def erase(store: Store, session: SessionInfo, state: Path) -> None:
    """Memories, checkpoints and research packs were saved for their own sake, and stay."""
    attached = store.attachments(session)
    used_the_web = store.has_called(session, ("web_search", "fetch_url", "research_pack"))
    store.delete(session)
    slots = SlotFiles(state, cap=0)
    for name in (session.id, f"trail-{session.id}"):
        slots.discard(name)
    History(Workspace(Path(session.workspace)), state / "snapshots", session.id).forget_requests()
    for kept in attached - store.attachments() if attached else ():
        if (copy := copies.path_of(state, kept)).is_relative_to(copies.folder(state)):
            copy.unlink(missing_ok=True)
    # These caches go by content and not by session, so all of one must go. They fill again.
    caches = [state / "transcripts"] * bool(attached)
    caches += [each for each in (state / "web").glob("*") if used_the_web and each.name != "packs"]
    for folder in caches:
        shutil.rmtree(folder, ignore_errors=True)
    if attached:
        database.discard(state / "documents" / "library.db")

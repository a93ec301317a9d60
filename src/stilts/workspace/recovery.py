"""Taking back an edit during which Stilts died, so that no batch stays half made."""

from contextlib import suppress

from stilts.workspace.changes import SPARES
from stilts.workspace.journal import Journal
from stilts.workspace.restore import put_back
from stilts.workspace.snapshots import Scanner, Snapshot

_LATEST_TURNS = 8
"""More than one, since other processes may have worked in the folder since."""


def recover(journal: Journal, scanner: Scanner) -> list[str]:
    records = list(filter(None, map(journal.load, journal.newest_first()[:_LATEST_TURNS])))
    if any(is_alive(call) for record in records for call in record.running):
        return []  # Its temporary files could not be told from those left behind.
    reports = []
    for record in records:
        for call, before in list(record.running.items()):
            if before.intended is not None:
                reports.append(_roll_back(before, journal, scanner))
                del record.running[call]
                journal.save(record)
    return list(filter(None, reports))


def _roll_back(before: Snapshot, journal: Journal, scanner: Scanner) -> str:
    root = scanner.workspace.root
    if before.limit:  # A temporary file may be the only copy of one that was too large to save.
        return f"An edit was cut off. Check {', '.join(before.names or ())} and any {SPARES}."
    for folder in {(root / name).parent for name in before.names or ()}:
        for spare in folder.glob(SPARES):
            with suppress(OSError):
                spare.unlink()
    # Content that the edit neither held nor meant to write is the user's, from after the crash.
    own = {"", *(before.intended or ()), *(each.digest for each in before.versions.values())}
    changes = {
        name: change
        for name, change in scanner.changes(before, scanner.take(before.names, {}))
        if change.after is None or change.after.digest in own
    }
    undone = put_back(root, journal.blobs, changes, label="", earlier=journal.kept / "recovered")
    names = ", ".join([*undone.restored, *undone.removed])
    return names and f"Stilts was stopped during an edit, which is now taken back: {names}."


def process_key(pid: int) -> str:
    """With the time of birth, since a process id may be used again."""
    import psutil

    with suppress(psutil.Error):
        process = psutil.Process(pid)
        if process.status() != psutil.STATUS_ZOMBIE:
            return f"{pid}/{process.create_time()}"
    return ""


def is_alive(call: str) -> bool:
    key = call.rpartition("/")[0]
    return key == process_key(int(key.partition("/")[0]))

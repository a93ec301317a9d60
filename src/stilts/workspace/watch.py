"""Keeping the earlier versions of files that change while a command runs in the background.

Undo leaves such changes alone, since over hours they are as likely to be the user's own.
"""

import secrets
import shutil
import time
from dataclasses import replace
from pathlib import Path

from stilts.workspace.journal import Journal, Record
from stilts.workspace.snapshots import Scanner, Snapshot

_NAMED = 3
_CALL_LEAD_NS = 1_000_000_000  # The call that starts the command opened its record just before.


class Watch:
    def __init__(self, journal: Journal, scanner: Scanner) -> None:
        self._journal = journal
        self._scanner = scanner
        self._id = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
        with journal.locked():
            self._before = scanner.take(None, journal.load_index())
            journal.pin(self._id, self._before)

    def close(self) -> str:
        """Says what was changed or deleted outside any call, and where it is kept, if any was."""
        journal, folder = self._journal, self._journal.kept / self._id
        with journal.locked():
            records = self._records()
            # What has changed since a running call began is in that call's record.
            running = (each for record in records for each in record.running.values())
            now = next((each for each in running if each.names is None), None)
            now = now or self._scanner.take(None, journal.load_index())
            changes = self._scanner.changes(self._expected(records), now)
            lost = {
                name: journal.blobs.path(old.digest)
                for name, (old, _) in sorted(changes)
                if old and old.digest
            }
            for name, blob in lost.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(blob, folder / name)
            journal.unpin(self._id)
        if not lost:
            return ""
        more = f" and {len(lost) - _NAMED:,} more" * (len(lost) > _NAMED)
        return (
            "Changed or deleted meanwhile, which undo does not cover: "
            f"{', '.join([*lost][:_NAMED])}{more}. The earlier versions are in {folder}"
        )

    def _records(self) -> list[Record]:
        """Of the turns that have made a call since the start, oldest first."""
        journal, start_ns = self._journal, self._before.taken_ns - _CALL_LEAD_NS
        turns = (t for t in journal.newest_first() if journal.path(t).stat().st_mtime_ns > start_ns)
        return list(filter(None, map(journal.load, sorted(turns))))

    def _expected(self, records: list[Record]) -> Snapshot:
        """The files at the start, with what calls have done to them since."""
        versions = dict(self._before.versions)
        for record in records:
            for name, (_, after) in record.changes.items():
                versions.pop(name, None)
                if after and not Path(name).is_absolute():
                    versions[name] = after
        return replace(self._before, versions=versions)

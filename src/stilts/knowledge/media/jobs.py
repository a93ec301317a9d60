"""Whisper's work, done in a child process: a kill stops it at once, and gives its memory back."""

import asyncio
import json
import sys
import tempfile
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Any

from stilts.core.errors import ToolError

_LONGEST_REPORT = 2**20


async def run_job(name: str, **arguments: object) -> AsyncGenerator[dict[str, Any], None]:
    """The reports of the job of this name in `worker`. Closing the generator ends it."""
    # -P keeps the workspace's files off the import path.
    command = (sys.executable, "-P", "-m", f"{__package__}.worker", name)
    with tempfile.TemporaryFile() as log:
        child = await asyncio.create_subprocess_exec(
            *command,
            json.dumps(arguments, default=str),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=log,
            limit=_LONGEST_REPORT,
            start_new_session=True,  # An interrupt is for us, and we pass it on.
        )
        assert child.stdout
        try:
            async for line in child.stdout:
                if "error" in (report := json.loads(line)):
                    raise ToolError(report["error"])
                yield report
            status = await child.wait()
        finally:
            with suppress(ProcessLookupError):
                child.kill()
            await child.communicate()
        if status:
            log.seek(0)
            said = log.read().decode(errors="replace").strip().rpartition("\n")[2]
            why = said or "it may have run out of memory"
            raise ToolError(f"Whisper stopped: {why}. Check the [media] settings.")

"""Sessions that use the user's settings and models, and leave nothing in the user's store."""

import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path

from stilts.agent.session import Session
from stilts.app.config import user_file
from stilts.app.wiring import Launch, open_session
from stilts.core.events import Emit


@asynccontextmanager
async def scratch_session(
    launch: Launch, sink: Emit, flags: Mapping[str, object]
) -> AsyncIterator[Session]:
    """Its log, snapshots and index are deleted when it closes.

    Those are placed as a session opens. Its model is opened later, and so from the real home.
    """
    async with AsyncExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="stilts-state-"))
        if user_file().exists():
            shutil.copy(user_file(), scratch)
        with _home_at(Path(scratch)):
            session = await stack.enter_async_context(open_session(launch, sink, **flags))
        yield session


@contextmanager
def _home_at(folder: Path) -> Iterator[None]:
    usual = os.environ.get("STILTS_HOME")
    os.environ["STILTS_HOME"] = str(folder)
    try:
        yield
    finally:
        if usual is None:
            del os.environ["STILTS_HOME"]
        else:
            os.environ["STILTS_HOME"] = usual

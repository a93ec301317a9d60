"""One session between two streams. A reader that stalls holds up neither commands nor the run."""

import asyncio
import re
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import BinaryIO, TypeVar

from stilts.app.feed import Feed, Request, reply_to
from stilts.app.hub import Hosted, Hub
from stilts.core import commands, events
from stilts.core.errors import StiltsError, UsageError
from stilts.frontends.pipe.lines import lines_of, parse

Result = TypeVar("Result")

_BATCH_BYTES = 1 << 16
_RESUME = re.compile(r"\s*/resume\s", re.IGNORECASE)
_NOBODY = "The input has ended, so nobody can approve it."


class Pipe:
    def __init__(self, hub: Hub, source: BinaryIO, sink: BinaryIO) -> None:
        self._hub = hub
        self._lines = lines_of(source)
        self._sink = sink
        self._feeds = asyncio.Queue[Feed | None]()
        self._has_input = True
        self._asked_to = asyncio.Queue[events.CommandFinished]()

    async def run(self) -> None:
        """Until the input has ended and the work is done, or until nobody reads the events."""
        self._take(await self._hub.open())
        obeying = asyncio.create_task(self._obey())
        obeying.add_done_callback(lambda _: self._feeds.put_nowait(None))
        try:
            while feed := await self._feeds.get():
                await self._print(feed)
            await obeying
        finally:
            obeying.cancel()

    async def _print(self, feed: Feed) -> None:
        data, after = await feed.lines(0, _BATCH_BYTES)
        while data:
            await _in_daemon(partial(self._write, data))
            data, after = await feed.lines(after, _BATCH_BYTES)

    def _write(self, data: bytes) -> None:
        self._sink.write(data)
        self._sink.flush()

    async def _obey(self) -> None:
        reading = asyncio.create_task(self._read())
        reading.add_done_callback(
            lambda _: self._asked_to.put_nowait(events.CommandFinished(then="exit"))
        )
        try:
            while (asked := await self._asked_to.get()).then == "resume":
                await self._resume(asked.resume_id)
                self._asked_to.task_done()
            self._has_input = False
            for request in list(self._hosted.feed.waiting.values()):
                self._watch(request)
            await self._hosted.session.settle()
        finally:
            reading.cancel()
            await self._hub.close(self._hosted.id)

    async def _read(self) -> None:
        while (line := await _in_daemon(lambda: next(self._lines, b""))) and self._has_input:
            try:
                await self._send(parse(line))
            except UsageError as error:
                self._report(error)

    async def _send(self, command: commands.Command) -> None:
        if self._hosted.feed.run and isinstance(command, commands.Prompt | commands.Compact):
            raise UsageError(
                f"A run is in progress. Send {command.cmd} after its run_finished, or cancel it."
            )
        session = self._hosted.session
        slash = command.text if isinstance(command, commands.SlashCommand) else ""
        resumes = session.is_idle and _RESUME.match(slash)
        session.send(command)
        await asyncio.sleep(0)  # A prompt's run has begun before the next line is judged.
        if resumes:  # The next line is for the other session.
            await session.settle()
            await self._asked_to.join()

    async def _resume(self, wanted: str) -> None:
        """If the other session cannot be opened, this one goes on."""
        left = self._hosted
        try:
            if wanted != left.id:
                self._take(await self._hub.resume(wanted))
                await self._hub.close(left.id)
        except StiltsError as error:
            self._report(error)

    def _take(self, hosted: Hosted) -> None:
        self._hosted = hosted
        self._feeds.put_nowait(hosted.feed)
        hosted.session.events.subscribe(self._watch)

    def _watch(self, event: events.Event) -> None:
        if isinstance(event, events.CommandFinished) and event.then:
            self._asked_to.put_nowait(event)
        elif isinstance(event, Request) and not self._has_input:
            self._hosted.session.send(reply_to(event, allow=False, reason=_NOBODY))

    def _report(self, error: StiltsError) -> None:
        self._hosted.session.events.emit(events.Failure(error=str(error)))


async def _in_daemon(work: Callable[[], Result]) -> Result:
    """Unlike `to_thread`, it lets the process end while a stream still blocks."""
    done = Future[Result]()
    done.set_running_or_notify_cancel()

    def run() -> None:
        try:
            done.set_result(work())
        except Exception as error:
            done.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(done)

"""A 9P server in a thread, and a few conveniences over python-9p, a client that is not ours."""

import asyncio
import itertools
import threading
from concurrent.futures import Future
from contextlib import contextmanager

import py9p

from stilts.app.hub import Hub
from stilts.app.wiring import Launch
from stilts.frontends.ninep.server import listening

READ, WRITE, BOTH, TRUNCATE = 0, 1, 2, 0x10


@contextmanager
def serving(root, path, **flags):
    started = Future()

    async def serve():
        async with Hub(Launch(root), flags) as hub, listening(hub, path):
            started.set_result((asyncio.get_running_loop(), ended := asyncio.Event()))
            await ended.wait()

    thread = threading.Thread(target=asyncio.run, args=(serve(),))
    thread.start()
    loop, ended = started.result(30)
    try:
        yield
    finally:
        loop.call_soon_threadsafe(ended.set)
        thread.join()


class Files(py9p.Client):
    _fids = itertools.count(1)

    @classmethod
    def at(cls, path, msize=8192):
        files = cls.connect_unix(str(path), msize=msize)
        files.transport.settimeout(60)
        files.negotiate()
        files.attach(0, uname="user")
        return files

    def fid(self, path, mode=None):
        if len(self.walk(0, fid := next(self._fids), path)) < len(self._path_names(path)):
            raise py9p.RemoteError("file does not exist")
        if mode is not None:
            self.open(fid, mode)
        return fid

    def drain(self, fid, count=None):
        data = b""
        while piece := self.read(fid, count, len(data)):
            data += piece
        return data

    def get(self, path):
        data = self.drain(fid := self.fid(path, READ))
        self.clunk(fid)
        return data.decode()

    def put(self, path, text):
        fid, data, step = self.fid(path, WRITE | TRUNCATE), text.encode(), self.msize - 24
        for start in range(0, len(data), step):
            self.write(fid, data[start : start + step], start)
        self.clunk(fid)

    def call(self, path, text=""):
        """Write, and read the reply from the same fid."""
        self.write(fid := self.fid(path, BOTH), text.encode())
        reply = self.drain(fid)
        self.clunk(fid)
        return reply.decode().strip()

    def ls(self, path, count=None):
        data, names = self.drain(self.fid(path, READ), count), []
        while data:
            size = int.from_bytes(data[:2], "little") + 2
            names.append(py9p.Dir.from_bytes(data[:size]).name)
            data = data[size:]
        return names

    def agent(self, pairs=""):
        """The main agent's folder, in a new session."""
        return f"session/{self.call('session/new', pairs)}/agent/main"

    def ask(self, agent, text):
        self.put(f"{agent}/prompt", text)
        return self.get(f"{agent}/result")

    def waiting(self, agent):
        """The id of the next request that holds the agent up."""
        change, state = self.fid(f"{agent}/statewait", READ), self.get(f"{agent}/state")
        while not state.startswith("waiting: "):
            assert state != "idle\n"
            state = self.read(change).decode()
        self.clunk(change)
        return state.split()[1]

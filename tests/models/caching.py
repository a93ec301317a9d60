"""A cached model on a simulated llama-server."""

from contextlib import aclosing

from stilts.core.events import CacheMiss, Notice
from stilts.models.cache.keeper import Keeper
from stilts.models.cache.model import CachedModel
from stilts.models.cache.shelf import Shelf
from stilts.models.llama import LlamaModel
from stilts.models.settings import Sampling
from stilts.runtime.slots import SlotFiles
from tests.models.asking import ask
from tests.support.slots import Slots


async def cached(model, messages, **fields):
    return (await ask(model, messages, **fields)).usage.cached_tokens


class Bench:
    def __init__(self, mock, home):
        self.mock, self.events, self.up = mock, [], True
        self.files = SlotFiles(home, 2**30)
        self.serve()

    def serve(self, **options):
        self.slots = Slots(self.mock, **{"folder": self.files.folder} | options)

    async def open(self, session="one", *, local=True, resumable=True):
        async def is_up():
            return self.up

        emit = self.events.append
        model = await LlamaModel.connect("m", "m", self.mock.lease, Sampling(), 16384)
        shelf = Shelf(model.slot_server, self.files, model.capabilities.slots, local=local)
        keeper = Keeper(model, shelf, session, emit, resumable=resumable, is_up=is_up)
        return CachedModel(model, keeper, emit)

    async def visit(self, messages, session="one", **options):
        async with aclosing(await self.open(session, **options)) as model:
            return await cached(model, messages)

    @property
    def misses(self):
        return [event.reason for event in self.events if isinstance(event, CacheMiss)]

    @property
    def notices(self):
        return [event.content for event in self.events if isinstance(event, Notice)]

    @property
    def saved(self):
        return sorted(path.stem for path in self.files.folder.glob("*.bin"))

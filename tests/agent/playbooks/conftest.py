from dataclasses import dataclass

import pytest

from stilts.core.events import Failure
from tests.support.files import contents
from tests.support.model import talking_to
from tests.support.narrow import RuledModel


@dataclass
class Played:
    status: str
    text: str
    error: str
    sources: list
    files: dict
    asked: dict


@pytest.fixture
def play(tmp_path):
    """Make requests in one guided session. Other keywords are the rules of a `RuledModel`."""

    async def play(files, *requests, settings=None, material="", **rules):
        model = RuledModel(**rules)
        async with talking_to(model, tmp_path, files, guidance="guided", **settings or {}) as talk:
            for request in requests:
                finished = await talk.ask(request, material)
        error = " ".join(failure.error for failure in talk.seen(Failure))
        assert "Stilts itself failed" not in error
        left = {
            name: data.decode(errors="replace")
            for name, data in contents(tmp_path).items()
            if data is not None
        }
        return Played(finished.status, finished.content, error, finished.sources, left, model.asked)

    return play

import pytest

from tests.support.documents import read_document
from tests.support.files import lay_out


@pytest.fixture
def passages(tmp_path):
    """Save a file, and give the place and text of each passage that is read from it."""

    def passages(name, content, pages=""):
        lay_out(tmp_path, {name: content})
        return [(b.place, b.text) for b in read_document(tmp_path / name, name, pages).blocks]

    return passages

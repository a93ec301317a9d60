import pytest

from stilts.models.probe import can_steer, probe
from tests.models.asking import llama
from tests.support.model import ScriptedModel, calls
from tests.support.server import Plain


class Probed(ScriptedModel):
    def stream(self, request):
        self.may_rewrite("Each trial is a conversation of its own.")
        return super().stream(request)


def able(request):
    """Does each trial well, going by the last thing that it was shown."""
    if not request.tools:
        return request.choices[0] if request.choices else "Once upon a time."
    replies = {
        "todo.txt": calls("read_file", path="notes/todo.txt"),
        "= 73": "It is 73.",
        "MOST_BOATS": calls("search_code", query="MOST_BOATS"),
        "TIDE_LIMIT": calls("search_code", query="TIDE_LIMIT"),
        "[cache]": calls("edit_file", old="[cache]\nsize = 8", new="[cache]\nsize = 64"),
        "def area": calls("edit_file", old="return w + h", new="return w * h"),
    }
    return next(reply for shown, reply in replies.items() if shown in request.messages[-1].text)


def slipping(shown, reply):
    return lambda request: reply if shown in request.messages[-1].text else able(request)


@pytest.mark.parametrize(
    ("replies", "passed", "steers"),
    [
        (able, (4, 2, 2), True),
        (slipping("cat", "It purrs."), (4, 2, 0), True),
        (slipping("MOST_BOATS", calls("search_code", query="TIDE_LIMIT")), (3, 2, 2), False),
        (slipping("[cache]", calls("edit_file", old="8", new="64")), (4, 1, 2), False),
        ("", (0, 0, 0), False),
    ],
)
async def test_the_stored_profile_decides_who_steers(home, replies, passed, steers):
    model = Probed(otherwise=replies, native_calls=not steers)
    profile = await probe(model, lambda _event: None)
    assert (profile.calls.passed, profile.edits.passed, profile.constraints.passed) == passed
    assert can_steer(home, model) is not steers
    profile.save(home)
    assert can_steer(home, model) is steers


@pytest.mark.parametrize("damage", [b"", b"\xff\xfe{", b'{"model": 3}'])
async def test_a_damaged_profile_counts_as_none(home, damage):
    model = Probed(otherwise="")
    (await probe(model, lambda _event: None)).save(home)
    [file] = (home / "profiles").iterdir()
    file.write_bytes(damage)
    assert can_steer(home, model)


@pytest.mark.parametrize(("count", "steers"), [(3 * 10**9, False), (4 * 10**9, True), (None, True)])
async def test_an_unprobed_model_that_is_small_is_guided(home, mock, count, steers):
    mock.pages["/v1/models"] = Plain({"data": [{"id": "a.gguf", "meta": {"n_params": count}}]})
    assert can_steer(home, await llama(mock, tools=True)) is steers

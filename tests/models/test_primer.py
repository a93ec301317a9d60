from stilts.core.messages import Message
from stilts.core.model import Slot
from tests.models.caching import cached
from tests.support.slots import BYTES_PER_TOKEN


async def pose(model, topic="sort", text="secret", *, words=100, fixed=3):
    messages = [
        Message.system(f"{topic} " * (words - 2)),
        Message.user("asked"),
        Message.assistant("answered"),
        Message.user(text),
    ]
    return await cached(model, messages, slot=Slot.SIDE, fixed=fixed)


async def test_examples_are_paid_for_once_and_outlive_the_server(bench):
    assert await pose(await bench.open()) == 0
    bench.slots.restart()
    assert await pose(await bench.open("two"), text="other") == 100
    assert bench.slots.actions == ["save", "restore"]
    assert (bench.slots.held[0], bench.notices) == ([], [])


async def test_the_file_holds_none_of_the_users_words(bench):
    await pose(await bench.open())
    [file] = bench.files.folder.glob("*.bin")
    assert "answered" in file.read_text()
    assert "secret" not in file.read_text()


async def test_questions_take_turns_and_a_repeat_keeps_its_own_text(bench):
    model = await bench.open()
    await pose(model, "sort")
    await pose(model, "pick")
    assert await pose(model, "sort", "long text here") == 100
    assert await pose(model, "sort", "long text there") == 102
    await pose(model, "chat", fixed=0)
    assert await pose(model, "sort") == 100


async def test_a_model_that_cannot_rewind_reuses_them(bench):
    bench.slots.rewinds = False
    await pose(await bench.open())
    assert await pose(await bench.open("two"), text="other") == 100


async def test_a_template_that_writes_the_date_gets_a_new_file(bench):
    plain = bench.slots.template
    for day, expected in [("Monday", 0), ("Tuesday", 0), ("Tuesday", 101)]:
        bench.slots.restart()
        bench.slots.template = lambda messages, day=day: f"{day} {plain(messages)}"
        assert await pose(await bench.open()) == expected


async def test_a_damaged_file_is_written_again(bench):
    await pose(await bench.open())
    [file] = bench.files.folder.glob("*.bin")
    file.write_text("damaged")
    for expected in (0, 100):
        bench.slots.restart()
        assert await pose(await bench.open()) == expected


async def test_without_room_questions_are_answered_and_saving_stops(bench):
    bench.files.cap = 50 * BYTES_PER_TOKEN
    model = await bench.open()
    for topic in ("sort", "pick"):
        assert await pose(model, topic) == 0
    assert (bench.slots.actions, bench.saved) == (["save"], [])


async def test_nothing_is_saved_where_it_would_not_pay_or_could_not_be_deleted(bench):
    await pose(await bench.open(), words=20)
    await pose(await bench.open(), fixed=0)
    await pose(await bench.open(local=False))
    cap, bench.files.cap = bench.files.cap, 0
    await pose(await bench.open())
    assert bench.slots.actions == []
    bench.files.cap = cap
    bench.serve(slots=1)
    await pose(await bench.open())
    assert bench.slots.actions == []


async def test_the_same_question_is_restored_if_the_slot_has_lost_it(bench):
    model = await bench.open()
    await pose(model)
    bench.slots.restart()
    assert await pose(model) == 100
    await pose(await bench.open("two"), "chat", fixed=0)
    assert await pose(model) == 100


async def test_a_question_never_takes_the_room_of_the_conversations_file(bench):
    bench.files.cap = 650 * BYTES_PER_TOKEN
    await bench.visit([Message.user("word " * 600)])
    await pose(await bench.open())
    assert bench.saved == ["one"]
    await pose(await bench.open("two"))
    assert [name.partition("-")[0] for name in bench.saved] == ["question"]


async def test_a_slot_that_holds_more_than_the_examples_is_not_kept(bench, mock):
    def fill(request):
        request.body["prompt"].append("secret")
        return exact(request)

    exact, mock.pages["/completion"] = mock.pages["/completion"], fill
    await pose(await bench.open())
    assert (bench.slots.actions, bench.saved) == (["save"], [])

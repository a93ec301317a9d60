"""Attachments, from the prompt or the command to what the model is sent."""

import re
import shutil

import pytest

from stilts.app.wiring import Launch
from stilts.core.commands import Prompt
from stilts.core.events import Failure, Notice
from stilts.core.messages import Image, Message
from tests.support import cli
from tests.support.documents import manual, pdf
from tests.support.files import contents, lay_out
from tests.support.model import ScriptedModel, calls, talking_to
from tests.support.narrow import RuledModel
from tests.support.pictures import plain
from tests.support.server import MockServer, llama_props, say

FILES = {
    "lease.pdf": pdf("Cats are welcome.", "The deposit is 900 euros."),
    "log.pdf": manual(60, {17: "The anchor weighs 85 kg.", 42: "The cook is called Imre."}),
    "sales.csv": "id,town,units\n" + "".join(f"{n},Ayr,{n % 7}\n" for n in range(1, 160)),
    "tool.py": "def double(x):\n    return 2 * x\n",
    "red.png": plain(),
    "torn.pdf": b"%PDF-1.4 torn",
}


@pytest.fixture
def outside(tmp_path):
    lay_out(tmp_path / "elsewhere", FILES)
    return tmp_path / "elsewhere"


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root").mkdir()
    return tmp_path / "root"


@pytest.fixture
def ask(outside):
    def ask(talk, text, *names):
        paths = tuple(str(outside / name) for name in names)
        return talk.session.run(Prompt(text=text, attachments=paths))

    return ask


def notices(talk):
    return " ".join(notice.content for notice in talk.seen(Notice))


def sent(model):
    return "\n".join(message.text for message in model.requests[-1].messages)


@pytest.mark.parametrize("no_tools", [False, True])
async def test_a_short_file_is_shown_whole_and_only_once(root, ask, no_tools):
    model = ScriptedModel(otherwise="Yes.")
    async with talking_to(model, root, launch=Launch(no_tools=no_tools)) as talk:
        assert (await ask(talk, "Pets?", "lease.pdf")).sources == ["lease.pdf"]
        await ask(talk, "And the deposit?")
    assert sent(model).count("900 euros") == 1
    assert notices(talk) == "Read all of lease.pdf from the text layer."
    assert contents(root) == {}


async def test_a_long_file_gives_each_question_its_pages_even_after_it_is_gone(root, outside, ask):
    model = ScriptedModel(otherwise="So it says.", context_window=4096)
    async with talking_to(model, root) as talk:
        finished = await ask(talk, "How heavy is the anchor?", "log.pdf")
    assert finished.sources == ["log.pdf (page 17)"]
    assert "85 kg" in model.last_said and "Imre" not in sent(model)
    assert "Only the 1 of 60 passages" in model.last_said
    assert "Read only 1 of the 60 passages of log.pdf (page 17)" in notices(talk)
    shutil.rmtree(outside)
    async with talking_to(model, root, launch=Launch(resume=True)) as talk:
        await ask(talk, "Who is the cook?")
        assert "Imre" in model.last_said
        assert (await ask(talk, "Thanks!")).sources == []
        assert model.last_said == "Thanks!"


async def test_with_nothing_to_match_the_model_gets_the_opening_and_can_read_on(root, ask):
    model = ScriptedModel(calls("read_attachment", pages="42"), "Done.", context_window=4096)
    async with talking_to(model, root) as talk:
        await ask(talk, "Thoughts?", "log.pdf")
    assert re.search(r"Only passages 1-\d of 60 .* start=", model.requests[0].messages[-1].text)
    assert "Imre" in model.last_said


async def test_some_rows_of_a_table_come_with_the_count_of_all(root, ask):
    query = calls("query_table", path="sales.csv", sql="SELECT MAX(id) FROM data")
    model = ScriptedModel(query, "159.", context_window=2048)
    async with talking_to(model, root) as talk:
        await ask(talk, "Describe the records for Ayr.", "sales.csv")
    assert "with 159 rows" in model.requests[0].messages[-1].text
    assert "Read only" in notices(talk) and "\n159\n" in model.last_said


async def test_a_large_table_is_described_and_not_quoted(root, ask, monkeypatch):
    monkeypatch.setattr("stilts.agent.attachments.showing.LARGE_TABLE_BYTES", 1_000)
    async with talking_to(model := ScriptedModel("Sales."), root) as talk:
        await ask(talk, "What is in Ayr?", "sales.csv")
    assert "with 159 rows" in model.last_said and "100 | Ayr" not in model.last_said


async def test_a_file_that_was_shown_whole_is_not_quoted_again_in_a_fuller_window(
    root, outside, ask
):
    lay_out(outside, {"short.pdf": manual(4, {2: "The anchor weighs 85 kg."})})
    model = ScriptedModel(otherwise="So it says.", context_window=4096, counter=lambda r: 100)
    async with talking_to(model, root, agent__without=["working-set"]) as talk:
        await ask(talk, "Who is aboard?", "short.pdf")
        talk.session.log.append(Message.assistant("Well. " * 900))
        assert (await ask(talk, "And the anchor?")).sources == ["short.pdf"]
    assert sent(model).count("85 kg") == 1


async def test_text_that_is_dense_in_tokens_gets_fewer_characters(root, outside, ask):
    lay_out(outside, {"a.txt": "港の錨は重い。\n\n" * 250})
    async with talking_to(ScriptedModel("Yes.", context_window=4096), root) as talk:
        await ask(talk, "Thoughts?", "a.txt")
    assert notices(talk).startswith("Read only") and "Read all" not in notices(talk)


async def test_attachments_share_the_room(root, ask):
    model = ScriptedModel("Fine.", context_window=8192)
    async with talking_to(model, root) as talk:
        await ask(talk, "Was the rigging well?", "log.pdf", "lease.pdf", "tool.py", "sales.csv")
    assert "900 euros" in sent(model) and "2:     return 2 * x" in sent(model)
    assert len(sent(model)) < 8192 * 0.3 * 4


@pytest.mark.parametrize(
    ("name", "cause"), [("torn.pdf", "corrupt"), ("gone.md", "No such file"), ("", "folder")]
)
async def test_one_bad_file_stops_the_run_and_nothing_is_attached(root, ask, name, cause):
    async with talking_to(ScriptedModel(), root) as talk:
        assert (await ask(talk, "Well?", "lease.pdf", name)).status == "failed"
        assert not talk.session.log.attachments
    assert cause in talk.seen(Failure)[0].error


async def test_attaching_opens_no_other_file_and_allows_no_change(root, outside, ask):
    reading = calls("read_file", path=str(outside / "sales.csv"))
    writing = calls("write_file", path=str(outside / "tool.py"), content="")
    model = ScriptedModel(reading, writing, otherwise="I cannot.")
    async with talking_to(model, root) as talk:
        await ask(talk, "Look around.", "tool.py")
    assert sent(model).count("outside the workspace") == 2


async def test_a_file_of_the_workspace_is_read_as_it_is_now_and_keeps_its_name(root, ask):
    model = ScriptedModel(otherwise="Yes.")
    async with talking_to(model, root, {"tool.py": "x = 1\n"}) as talk:
        await ask(talk, "Same?", "tool.py", root / "tool.py")
        assert list(talk.session.log.attachments) == ["tool-2.py", "tool.py"]
        lay_out(root, {"tool.py": "x = 2\n"})
        await ask(talk, "And now?")
    assert model.last_said.endswith("x = 2")


async def test_a_model_that_sees_is_shown_a_picture_once(root, ask):
    model = ScriptedModel(otherwise="Red.", vision=True)
    async with talking_to(model, root) as talk:
        await ask(talk, "What colour?", "red.png")
        await ask(talk, "Sure?")
    parts = [part for message in model.requests[-1].messages for part in message.parts]
    [position] = [n for n, part in enumerate(parts) if isinstance(part, Image)]
    assert parts[position + 1].text == "What colour?"


async def test_a_blind_model_is_not_asked_about_a_picture_without_text(root, ask):
    async with talking_to(ScriptedModel("Hello."), root) as talk:
        assert (await ask(talk, "What colour?", "red.png")).status == "failed"
        assert (await ask(talk, "Hi")).status == "done"
    assert re.match("scripted cannot see images.*OCR", talk.seen(Failure)[0].error)


async def test_the_commands_attach_list_and_detach(root, outside):
    lay_out(outside, {"my notes.md": "Buy rope."})
    async with talking_to(ScriptedModel(context_window=4096), root) as talk:

        async def say(line):
            return (await talk.session.command(line)).content

        assert "my notes.md: about" in await say(f"/attach {outside / 'my notes.md'}")
        await say(f'/attach "{outside / "log.pdf"}" "{outside / "red.png"}"')
        await say("/detach red.png")
        short, long = (await say("/attach")).split("\n")
        assert "fit whole" in short and re.search(r"about 1\d,\d{3} tokens, so each prompt", long)
        await say("/clear")
        assert (await say("/attach")).startswith("Nothing is attached")


def test_the_flag_takes_a_path_from_where_it_is_typed(root, outside):
    with MockServer(props=llama_props(tools=True)) as server:
        server.queue(say("900 euros."))
        model = (
            "--model",
            "llama:mock",
            "--url",
            server.url,
            "--guidance",
            "free",
            "-C",
            str(root),
        )
        done = cli.stilts("ask", *model, "--attach", "lease.pdf", "The deposit?", cwd=outside)
        refused = cli.stilts("ask", *model, "--attach", "torn.pdf", "The deposit?", cwd=outside)
    assert (done.returncode, done.stdout) == (0, "900 euros.\nSources: lease.pdf\n")
    assert "Read all of lease.pdf" in done.stderr
    assert refused.returncode == 1 and "corrupt" in cli.error_of(refused)


def guided(root, model, files=None, **options):
    return talking_to(model, root, files, guidance="guided", **options)


async def test_guided_questions_cite_the_attachment_until_the_talk_moves_on(root, ask):
    model, files = RuledModel(prose=["85 kg.", "Imre.", "Blue."]), {"boat.md": "The hull is blue."}
    async with guided(root, model, files) as talk:
        first = await ask(talk, "What does the anchor weigh?", "log.pdf")
    assert "the 60 passages of log.pdf" in notices(talk)
    async with guided(root, model, launch=Launch(resume=True)) as talk:
        later = [await ask(talk, text) for text in ("Who is the cook?", "What is the hull like?")]
    assert [finished.sources for finished in (first, *later)] == [
        ["log.pdf (page 17)"],
        ["log.pdf (page 42)"],
        ["boat.md (line 1)"],
    ]


async def test_guided_it_abstains_on_what_the_attachment_lacks(root, ask):
    async with guided(root, RuledModel(prose={"detail": 1})) as talk:
        assert (await ask(talk, "Is there parking?", "lease.pdf")).content.startswith("Not found:")


async def test_guided_a_later_miss_is_not_left_to_the_model_to_make_up(root, ask):
    model = RuledModel(
        prose="900 euros.", scope={"project": 0.5, "encyclopedia": 0.5}, reply="Yes."
    )
    async with guided(root, model, agent__without=["follow-ups"]) as talk:
        await ask(talk, "What is the deposit?", "lease.pdf")
        assert (await ask(talk, "Is there parking?")).content.startswith("Not found:")


async def test_guided_a_table_is_counted_and_summed_up_from_all_its_rows(root, ask):
    model = RuledModel(intent=["search", "summarize"], select="SUM(units) FROM data")
    async with guided(root, model, agent__without=["follow-ups"]) as talk:
        total = await ask(talk, "How many units in all?", "sales.csv")
        summary = await ask(talk, "Sum it up.")
    assert total.content.startswith(f"{sum(n % 7 for n in range(160))}\n")
    assert summary.content.startswith("sales.csv has 159 rows.")


async def test_guided_a_summary_reads_every_page(root, ask):
    model = RuledModel(intent="summarize", prose="All was well.")
    async with guided(root, model) as talk:
        await ask(talk, "Sum it up.", "log.pdf")
    assert all(fact in "".join(model.asked["prose"]) for fact in ("Entry 1.", "Imre", "Entry 60."))


@pytest.mark.parametrize(
    ("intent", "name", "part"), [("edit", "lease.pdf", "Cats"), ("explain", "tool.py", "2 * x")]
)
async def test_guided_what_fits_no_playbook_is_put_to_the_model_with_the_file(
    root, ask, intent, name, part
):
    model = RuledModel(intent=intent, reply="Bitte.")
    async with guided(root, model) as talk:
        finished = await ask(talk, "Put this in German", name)
    assert (finished.content, finished.sources) == ("Bitte.", [name])
    assert part in model.asked["reply"][0] and "own knowledge" not in notices(talk)

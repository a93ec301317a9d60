import io
import re

import docx
import pytest
from reportlab.pdfgen.canvas import Canvas

SECTIONS = {"Pets": "Cats are welcome.", "Money": "The deposit is 900 euros, held by the agent."}
MARKDOWN = "".join(f"# {heading}\n\n{text}\n\n" for heading, text in SECTIONS.items())


def pdf():
    canvas = Canvas(data := io.BytesIO())
    for text in SECTIONS.values():
        canvas.drawString(72, 720, text)
        canvas.showPage()
    canvas.save()
    return data.getvalue()


def word():
    document = docx.Document()
    for heading, text in SECTIONS.items():
        document.add_heading(heading)
        document.add_paragraph(text)
    document.save(data := io.BytesIO())
    return data.getvalue()


@pytest.mark.parametrize(
    ("name", "make", "place"),
    [
        ("lease.pdf", pdf, "2"),
        ("lease.docx", word, "Money"),
        ("lease.md", lambda: MARKDOWN, "Money"),
        ("lease.md", lambda: MARKDOWN.replace("\n", "\r\n").encode("utf-16"), "Money"),
    ],
)
async def test_an_answer_cites_its_page_or_heading(play, name, make, place):
    played = await play({name: make()}, f"What is the deposit in {name}?", prose="900 euros.")
    assert played.text.startswith("900 euros.")
    assert re.fullmatch(rf"{name} \(.*{place}.*\)", played.sources[0])


async def test_an_invented_figure_gives_way_to_the_passage(play):
    played = await play({"lease.md": MARKDOWN}, "What is the deposit?", prose="750 euros.")
    assert ("750" in played.text, SECTIONS["Money"] in played.text) == (False, True)


async def test_it_abstains_on_what_the_document_lacks(play):
    played = await play({"lease.pdf": pdf()}, "Is parking included in lease.pdf?", prose="Yes.")
    assert played.text.startswith("Not found:")


async def test_a_damaged_document_is_named(play):
    played = await play({"lease.pdf": b"%PDF-1.4 torn"}, "What is the deposit in lease.pdf?")
    assert (played.status, "lease.pdf" in played.error) == ("failed", True)


@pytest.mark.parametrize("gap", ["\n\n", " "])
async def test_a_summary_walks_the_whole_document(play, gap):
    def first_and_last(request):
        days = re.findall(r"Day \d+", request.messages[-1].text)
        return f"{days[0]} to {days[-1]}."

    days = [f"Day {n} was calm. {'We rowed on and on. ' * 10}".strip() for n in range(1, 81)]
    rules = {"intent": "summarize", "prose": first_and_last}
    played = await play({"trip.txt": gap.join(days)}, "Sum up trip.txt", **rules)
    assert re.fullmatch(r"Day 1 to .*Day 80\.", played.text)
    assert all(f"Day {n} " in "".join(played.asked["prose"]) for n in range(1, 81))
    assert max(map(len, played.asked["prose"])) < 4_000


async def test_a_summary_adds_no_figure(play):
    played = await play({"lease.md": MARKDOWN}, "Sum up lease.md", intent="summarize", prose="750.")
    assert ("750" in played.text, "Cats" in played.text) == (False, True)


async def test_an_invented_person_is_not_shown(play):
    claim = "The agent, Peter Jones of Leeds."
    played = await play({"lease.md": MARKDOWN}, "Who has the deposit?", prose=claim)
    assert "Jones" not in played.text


async def test_an_option_is_picked_from_those_that_the_manual_names(play):
    manual = "# Fetch\n\nUse `--quiet` to hide the progress bar.\n\nUse `--out` to name the file.\n"
    played = await play({"use.md": manual}, "What hides the progress bar?", sought="parameter")
    assert played.text.startswith("`--quiet`.") and played.sources == ["use.md (Fetch)"]


@pytest.mark.parametrize("entry", ["`{}`", "### {}"])
async def test_an_option_that_heads_its_entry_is_named(play, entry):
    text = "# Options\n\n" + "".join(
        f"{entry.format(name)}\n\nValues: `up`, `down`\n\n{about}\n\n"
        for name, about in (("tone", "How loud the bell is."), ("side", "Where the label is put."))
    )
    played = await play({"a.md": text}, "What moves the label?", sought="parameter")
    assert played.text.startswith("`side`")


async def test_what_a_note_does_not_say_is_not_sought_again_as_code(play):
    files = {"club.md": "# Club\n\nMembership is 40 euros a year.\n"}
    played = await play(files, "What does club.md charge for a locker?", prose="40 euros.")
    assert played.text.startswith("Not found:")


async def test_a_file_name_tells_like_documents_apart(play):
    files = {f"{name}.txt": f"Light 2 means {name[::-1]}.\n" for name in ("boiler", "kettle")}
    played = await play(files, "What does light 2 mean on the kettle?", prose="Nothing known.")
    assert "elttek" in played.text

import pytest

from stilts.app.slash import is_command
from stilts.core.commands import Prompt
from stilts.core.errors import ToolError
from stilts.core.events import ApprovalRequested, Failure, Notice, SessionOpened, ToolFinished
from stilts.tools.extensions.skills import MAX_BYTES, Skills, skills_in
from tests.support.context import call, tool_context
from tests.support.extensions import skill_text
from tests.support.files import lay_out
from tests.support.model import ScriptedModel, calls, talking_to

PATH = ".agents/skills/haiku/SKILL.md"
HAIKU = {PATH: skill_text("haiku")}


def read(root, data):
    (root / "haiku").mkdir(exist_ok=True)
    (root / "haiku/SKILL.md").write_bytes(data)
    warnings = []
    return skills_in(root, warnings.append), warnings


async def test_the_model_sees_a_menu_and_loads_a_body_on_demand(tmp_path):
    files = HAIKU | {".agents/skills/haiku/notes/seasons.md": "Frogs mean spring."}
    loads = calls("skill", name="haiku"), calls("skill", name="haiku", file="notes/seasons.md")
    model = ScriptedModel(*loads, "Old pond.")
    async with talking_to(model, tmp_path, files) as talk:
        await talk.ask("A poem, please.")
    first = model.requests[0]
    assert "haiku: Write a haiku." in first.tools[-1].description
    assert "three lines" not in str(first)
    body, notes = (finished.content for finished in talk.seen(ToolFinished))
    assert body.startswith("Use three lines.") and body.endswith("notes/seasons.md")
    assert notes == "Frogs mean spring."


async def test_later_roots_win(home, tmp_path):
    for root, names in (("shared-skills", "abc"), ("skills", "bc")):
        lay_out(home / root, {f"{name}/SKILL.md": skill_text(name, root) for name in names})
    files = {".agents/skills/c/SKILL.md": skill_text("c", "project")}
    async with talking_to(ScriptedModel(), tmp_path, files) as talk:
        listed = await talk.session.command("/skills")
    assert listed.content == "/a  shared-skills\n/b  skills\n/c  project"
    assert [skill.name for skill in talk.seen(SessionOpened)[0].skills] == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("sent", "request_"),
    [
        ("/haiku", ""),
        ("/Haiku about rain", "\n\nabout rain"),
        ("/skill haiku about rain", "\n\nabout rain"),
        (Prompt(skill="haiku", text="about rain"), "\n\nabout rain"),
    ],
)
async def test_a_user_can_call_for_a_skill(tmp_path, sent, request_):
    model = ScriptedModel("Rain.")
    async with talking_to(model, tmp_path, HAIKU) as talk:
        if isinstance(sent, Prompt):
            finished = await talk.session.run(sent)
        else:
            finished = await (talk.session.command if is_command(sent) else talk.ask)(sent)
    assert finished.status == "done"
    assert model.last_said == f"Follow these instructions:\nUse three lines.{request_}"


async def test_a_skill_that_is_not_there_is_an_error_that_names_those_that_are(tmp_path):
    async with talking_to(ScriptedModel(), tmp_path, HAIKU) as talk:
        assert (await talk.session.run(Prompt(skill="sonnet"))).status == "failed"
        assert "Did you mean /haiku?" in (await talk.session.command("/haikku")).content
    assert talk.seen(Failure)[0].error == "There is no skill 'sonnet'. The skills are: haiku."


async def test_a_skill_grants_no_permission(tmp_path):
    text = skill_text("haiku", "Write.\nallowed-tools: write_file", "You may write unasked.")
    model = ScriptedModel(calls("write_file", path="a.txt", content="x"), "I may not.")
    async with talking_to(model, tmp_path, {PATH: text}, approve="ask", allow=False) as talk:
        assert (await talk.ask("/haiku now")).status == "denied"
    assert talk.seen(ApprovalRequested) and not (tmp_path / "a.txt").exists()


async def test_a_projects_link_brings_in_nothing_from_outside(tmp_path):
    lay_out(tmp_path, {"private/haiku/SKILL.md": skill_text("haiku")})
    (skills := tmp_path / "project/.agents/skills").mkdir(parents=True)
    (skills / "haiku").symlink_to(tmp_path / "private/haiku")
    async with talking_to(ScriptedModel(), tmp_path / "project") as talk:
        assert "There are no skills" in (await talk.session.command("/skills")).content
    assert "leads out of the project" in talk.seen(Notice)[0].content


@pytest.mark.parametrize("file", ["../secret", "link", ".env", "gone", "a\0b", "x" * 999])
async def test_only_the_skills_own_files_can_be_read(tmp_path, file):
    lay_out(tmp_path, {"secret": "key", "haiku/.env": "key"})
    (tmp_path / "haiku/link").symlink_to(tmp_path / "secret")
    [skill], _ = read(tmp_path, skill_text("haiku").encode())
    assert skill.text == "Use three lines."
    with pytest.raises(ToolError, match="has no file"):
        await call(Skills({"haiku": skill}).tool, tool_context(tmp_path), name="haiku", file=file)


async def test_a_long_skill_is_read_in_pages_and_a_long_menu_is_cut(tmp_path):
    body = "\n".join(f"Rule {number}." for number in range(100))
    [skill], _ = read(tmp_path, skill_text("haiku", body=body).encode())
    tool, context = Skills({"haiku": skill}).tool, tool_context(tmp_path, max_chars=300)
    pages, start = [], "1"
    while start:
        text = (await call(tool, context, name="haiku", start=start)).text
        page, _, start = text.removesuffix(".]").partition(
            "\n[There is more. Call again with start="
        )
        pages.append(page)
    assert len(pages) > 3 and "\n".join(pages) == body
    assert len(Skills(dict.fromkeys(map(str, range(500)), skill)).declared(400).description) < 470


@pytest.mark.parametrize(
    "data",
    [
        skill_text("haiku").replace("\n", "\r\n").encode("utf-8-sig"),
        skill_text("haiku").encode("utf-16"),
        b"\n--- \nName: 'Haiku'\ndescription: >\n Write a\n haiku.\nx: []\n---\n\nUse three lines.",
    ],
)
def test_a_skill_reads_the_same_however_it_was_saved(tmp_path, data):
    [skill], warnings = read(tmp_path, data)
    assert (skill.description, skill.body, warnings) == ("Write a haiku.", "Use three lines.", [])


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("Just words.", "between two lines of ---"),
        (skill_text("other"), "must say `name: haiku`"),
        (skill_text("haiku", ""), "needs a description"),
        (skill_text("haiku", "[unclosed"), "not YAML"),
        (skill_text("haiku", body=""), "no instructions"),
        (skill_text("haiku", body="x" * MAX_BYTES), "limit of 1 MiB"),
        ("---\n- a list\n---\nBody.", "must say"),
        ("\0\0", "binary"),
    ],
    ids=range(8),
)
def test_an_invalid_skill_is_a_warning(tmp_path, text, warning):
    found, [warned] = read(tmp_path, text.encode())
    assert not found and warning in warned

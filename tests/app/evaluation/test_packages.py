import zipfile

import docx
import pypdfium2
import pytest

from stilts.app.evaluation import stage
from stilts.app.evaluation.tasks import Task
from stilts.core.errors import StiltsError
from stilts.safety.settings import CommandSettings

PACKAGE = "kettle==1.0"
TASK = Task(
    id="absent-a",
    prompt="What is it?",
    package=PACKAGE,
    documents=dict.fromkeys(["a.md", "docs/a.pdf", "a.docx"], PACKAGE),
)


@pytest.fixture
def wheel(tmp_path, monkeypatch):
    """The only package that the installer can see."""
    for tool in ("UV", "PIP"):
        monkeypatch.setenv(f"{tool}_FIND_LINKS", str(tmp_path))
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    steps = "".join(f"Step {number}\n" for number in range(60))
    path = tmp_path / "kettle-1.0-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("kettle.py", "HOT = True\n")
        archive.writestr(
            "kettle-1.0.dist-info/METADATA",
            f"Metadata-Version: 2.1\nName: kettle\nVersion: 1.0\n\n# Kettle\n\n{steps}",
        )
        archive.writestr("kettle-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        archive.writestr("kettle-1.0.dist-info/RECORD", "")
    return path


async def test_a_package_is_fetched_once_and_becomes_code_and_manuals(wheel):
    notices = []
    for _ in range(2):
        stage.gather_materials([TASK], notices.append)
    assert len(notices) == 1
    async with stage.staged(TASK, CommandSettings()) as built:
        root = built.root
        assert {path.name for path in root.iterdir()} == {"kettle.py", "a.md", "a.docx", "docs"}
        assert (root / "a.md").read_text().startswith("# Kettle\n\nStep 0\n")
        assert docx.Document(root / "a.docx").paragraphs[0].text == "# Kettle"
        second_page = pypdfium2.PdfDocument((root / "docs/a.pdf").read_bytes())[1]
        assert "Step 59" in second_page.get_textpage().get_text_range()


def test_a_failed_fetch_leaves_nothing_in_the_cache(wheel, home):
    wheel.unlink()
    with pytest.raises(StiltsError, match=f"could not fetch {PACKAGE}"):
        stage.gather_materials([TASK], lambda event: None)
    assert not list((home / "eval-packages").iterdir())


def test_a_pdf_without_the_extra_is_refused_before_any_fetch(wheel, monkeypatch):
    monkeypatch.setattr(stage, "find_spec", lambda name: None)
    notices = []
    with pytest.raises(StiltsError, match=r"Task absent-a: documents: .*stilts\[eval]"):
        stage.gather_materials([TASK], notices.append)
    assert not notices

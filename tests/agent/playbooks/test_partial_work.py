"""A playbook neither writes nor reports a part as if it were the whole."""

import re

import pytest

from stilts.agent.run import Run


async def test_a_named_table_is_summed_up_from_all_its_rows(play):
    table = "id,amount\n" + "".join(f"{n},{n * 10}\n" for n in range(1, 160))
    played = await play({"sales.csv": table}, "Sum up sales.csv", intent="summarize")
    assert "159 rows" in played.text and "10 to 1590" in played.text.replace(",", "")


async def test_a_summary_that_ran_out_of_time_says_how_much_was_read(play, monkeypatch):
    def then_late(request):
        monkeypatch.setattr(Run, "out_of_time", True)
        return "It was calm."

    days = "\n\n".join(f"Day {n} was calm. {'We rowed on and on. ' * 10}" for n in range(80))
    played = await play({"trip.txt": days}, "Sum up trip.txt", intent="summarize", prose=then_late)
    assert re.search(r"Time ran out .* after 1 of \d+ parts", played.text)


@pytest.mark.parametrize(
    ("line", "status"), [("# ... rest of the code unchanged", "failed"), ("n = abs(n)", "done")]
)
async def test_a_rewrite_with_a_placeholder_is_not_written(play, line, status):
    files = {"a.py": "def grow_by(n):\n    n = abs(n)\n    return n + 1\n"}
    rules = {"intent": "edit", "kind": "behavior"}
    code = f"def grow_by(n):\n    {line}\n    return n + 2"
    played = await play(files, "grow_by should add 2", code=code, **rules)
    assert (played.status, played.files == files) == (status, status == "failed")

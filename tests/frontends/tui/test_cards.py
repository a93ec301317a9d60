import pytest

from stilts.core.events import ApprovalReviewed, WireReview
from stilts.frontends.tui.widgets import card
from tests.frontends.tui.driving import running
from tests.support.model import ScriptedModel, calls
from tests.support.narrow import RuledModel

FILES = {"app.py": "timeout = 5\n"}
EDIT = calls("edit_file", path="app.py", old="5", new="9")


async def test_an_approval_shows_the_diff_and_y_allows_it(tmp_path):
    async with running(tmp_path, ScriptedModel(EDIT, "Done."), FILES, approve="ask") as user:
        await user.say("Raise it")
        await user.sees("Allow edit_file?", "-timeout = 5", "+timeout = 9")
        await user.answers("y")
        await user.sees("Changed: app.py")
        assert user.chat.composer.has_focus
    assert (tmp_path / "app.py").read_text() == "timeout = 9\n"


async def test_a_small_terminal_has_room_for_the_change_below_its_context(tmp_path):
    files = {"app.py": "a = 1\nb = 2\nc = 3\ntimeout = 5\nd = 4\ne = 6\nf = 7\n"}
    async with running(tmp_path, ScriptedModel(EDIT), files, approve="ask") as user:
        await user.say("Raise it")
        await user.sees("Change app.py", "+timeout = 9", "No, and say", "approve ask")


@pytest.mark.parametrize(
    ("keys", "told"), [(["enter"], "said no."), (["t", *"use 7", "enter"], "said no: use 7")]
)
async def test_a_refusal_reaches_the_model(tmp_path, keys, told):
    model = ScriptedModel(EDIT, otherwise="I did not.")
    async with running(tmp_path, model, FILES, approve="ask") as user:
        await user.say("Raise it")
        await user.answers(*keys)
        await user.sees("(denied)")
        await user.rests()
    assert any(told in message.text for message in model.requests[-1].messages)
    assert (tmp_path / "app.py").read_text() == FILES["app.py"]


async def test_always_is_confirmed_and_then_holds(tmp_path):
    again = calls("edit_file", path="app.py", old="9", new="7")
    async with running(tmp_path, ScriptedModel(EDIT, again, "Done."), FILES, approve="ask") as user:
        await user.say("Raise it")
        await user.answers("a")
        await user.sees("Let edit_file run unattended?")
        await user.answers("y")
        await user.sees("Changed: app.py")
    assert (tmp_path / "app.py").read_text() == "timeout = 7\n"


async def test_typing_is_never_taken_for_a_reply_and_escape_stops_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr(card, "ARMING_SECONDS", 60)
    async with running(tmp_path, ScriptedModel(EDIT), FILES, approve="ask") as user:
        user.type(*"Go", "enter", *"sa")
        await user.sees("Allow edit_file?", "tab comes here")
        await user.press("y", "tab", "y", "up", "up", "enter")
        assert user.draft == "say" and user.chat.cards.has_focus_within
        await user.press("escape")
        await user.sees("Interrupted.")
        await user.no_longer_sees("Allow edit_file?")
    assert (tmp_path / "app.py").read_text() == FILES["app.py"]


async def test_a_long_diff_scrolls_in_its_card_under_the_reviewers_reason(tmp_path):
    write = calls("write_file", path="b.txt", content="".join(f"row {n}\n" for n in range(30)))
    async with running(tmp_path, ScriptedModel(write), approve="ask") as user:
        session = user.chat.link._session
        approvals = session.setup.toolbox.gate.approvals
        ask = approvals.ask
        approvals.ask = lambda request: ask(request.model_copy(update={"review": "No reviewer."}))
        await user.say("Write")
        await user.sees("No reviewer.", "↓ more", "n  No", "approve ask")
        await user.answers(*["pagedown"] * 5)
        await user.sees("+row 29")
        await user.press("escape")
        review = WireReview(model="judge", outcome="deny", risk="high", rationale="It deletes.")
        session.events.emit(ApprovalReviewed(review=review))
        await user.sees("▸ Review by judge: deny, high risk", "It deletes.")


@pytest.mark.parametrize(
    ("options", "keys", "answer"),
    [
        (["red", "blue"], ["2"], "blue"),
        (["red"], ["t", "x", "enter"], "x"),
        ([], ["y", "enter"], "y"),
    ],
)
async def test_the_models_question_is_answered(tmp_path, options, keys, answer):
    model = ScriptedModel(calls("ask_user", question="Which colour?", options=options), "Good.")
    async with running(tmp_path, model) as user:
        await user.say("Paint it")
        await user.sees("The model asks", "Which colour?")
        await user.answers(*keys)
        await user.sees("Good.")
    assert f"The user answers: {answer}" in model.last_said


async def test_shift_tab_cycles_the_mode_and_all_needs_a_yes(tmp_path):
    async with running(tmp_path, ScriptedModel()) as user:
        for reply, mode in (("shift+tab", "auto"), ("escape", "auto"), ("y", "all")):
            await user.press("shift+tab")
            await user.sees("approve ask")
            await user.press("shift+tab")
            await user.sees("run unasked, outside the sandbox")
            await user.answers(reply)
            await user.sees(f"approve {mode}")
        await user.press("shift+tab")
        await user.sees("approve auto")


async def test_a_playbooks_steps_are_shown_while_it_waits_for_approval(tmp_path):
    model, files = RuledModel(intent="edit", kind="value", value="9"), {"app.py": "timeout = 5\n"}
    options = {"guidance": "guided", "approve": "ask", "size": (80, 40)}
    async with running(tmp_path, model, files, **options) as user:
        await user.say("Set the timeout in app.py to 9")
        await user.sees("✓ search_index", "1: timeout = 5", "+timeout = 9", "No, and say")
        await user.answers("y")
        await user.sees("✓ batch_edit", "Changed: app.py")

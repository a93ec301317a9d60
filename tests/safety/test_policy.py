import pytest

from stilts.core.tool import Effect
from stilts.safety import bubblewrap
from stilts.safety.policy import Need, hold_on
from stilts.safety.sandbox import Sandbox
from stilts.safety.settings import CommandSettings


@pytest.fixture(autouse=True)
def a_sandbox_works(monkeypatch):
    monkeypatch.setattr(bubblewrap, "available", lambda: True)


def reason_to_ask(mode, effect, sandbox):
    hold = hold_on(Need(effect), mode, None, sandbox)
    return hold and hold.reason


def asked(mode, sandbox):
    return {effect for effect in Effect if reason_to_ask(mode, effect, sandbox)}


@pytest.mark.parametrize(
    ("mode", "backend", "expected"),
    [
        ("auto", "auto", {Effect.NETWORK}),
        ("auto", "none", {Effect.NETWORK, Effect.EXECUTE}),
        ("ask", "auto", {Effect.NETWORK, Effect.EXECUTE, Effect.WRITE}),
        ("all", "none", set()),
    ],
)
def test_what_each_mode_asks_about(tmp_path, mode, backend, expected):
    assert asked(mode, Sandbox(tmp_path, CommandSettings(sandbox=backend))) == expected


@pytest.mark.parametrize("mode", ["auto", "ask"])
def test_a_missing_sandbox_is_the_reason_given(tmp_path, mode):
    sandbox = Sandbox(tmp_path, CommandSettings(sandbox="none"))
    assert "no sandbox" in reason_to_ask(mode, Effect.EXECUTE, sandbox)


@pytest.mark.parametrize("effect", [Effect.WRITE, Effect.EXECUTE])
@pytest.mark.parametrize("user_home", [".", "user"])
def test_a_workspace_that_holds_the_home_is_not_changed_unasked(
    tmp_path, monkeypatch, effect, user_home
):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / user_home))
    assert "your home" in reason_to_ask("auto", effect, Sandbox(tmp_path, CommandSettings()))


def test_no_command_runs_unasked_in_the_state_folder(home):
    assert "settings" in reason_to_ask("auto", Effect.EXECUTE, Sandbox(home, CommandSettings()))


EDIT, FETCH = Need(Effect.WRITE), Need(Effect.NETWORK)
LEAVING = Need(Effect.EXECUTE, concern="It needs the network.")
WEB = Need(Effect.NETWORK, consent="web")
OPENING = Need(Effect.EXECUTE, insists=True)


@pytest.mark.parametrize(
    ("need", "mode", "rule", "who", "widest"),
    [
        (EDIT, "ask", "runs", None, None),
        (EDIT, "all", "asks", "person", "once"),
        (EDIT, "auto", "reviewed", "reviewer", "once"),
        (EDIT, "ask", "reviewed", "person", "once"),
        (FETCH, "auto", None, "reviewer", "session"),
        (FETCH, "ask", None, "person", "session"),
        (FETCH, "auto", "runs", None, None),
        (LEAVING, "auto", "runs", "reviewer", "once"),
        (LEAVING, "all", None, None, None),
        (WEB, "auto", None, "person", "always"),
        (WEB, "auto", "reviewed", "person", "always"),
        (WEB, "all", None, None, None),
        (OPENING, "all", "runs", "person", "once"),
    ],
)
def test_who_may_allow_a_call_and_for_how_long(tmp_path, need, mode, rule, who, widest):
    hold = hold_on(need, mode, rule, Sandbox(tmp_path, CommandSettings()))
    found = hold and ("reviewer" if hold.reviewable else "person", hold.scopes[-1])
    assert (found or (None, None)) == (who, widest)

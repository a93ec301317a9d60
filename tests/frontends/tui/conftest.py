import pytest

from stilts.frontends.tui.screens import chat
from stilts.frontends.tui.widgets import card


@pytest.fixture(autouse=True)
def no_desktop(monkeypatch):
    """A test must not reach the developer's own clipboard or tmux, or take their settings."""
    for name in ("TMUX", "DISPLAY", "WAYLAND_DISPLAY", "NO_COLOR", "VISUAL", "EDITOR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SSH_CONNECTION", "test")


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr(card, "ARMING_SECONDS", 0)
    monkeypatch.setattr(chat, "TICK_SECONDS", 0.1)

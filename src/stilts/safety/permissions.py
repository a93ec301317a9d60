"""What the user has settled about tools ahead of any call."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from stilts.core.settings import NEEDS_TRUST, Settings

Rule = Literal["runs", "reviewed", "asks", "off"]

RULES: tuple[Rule, ...] = ("runs", "reviewed", "asks", "off")
"""Strictest last."""


class PermissionSettings(Settings):
    tools: Annotated[dict[str, Rule], NEEDS_TRUST] = Field(
        default={}, description="A rule for a tool or a pattern: runs, reviewed, asks or off."
    )
    consents: Annotated[tuple[Literal["web"], ...], NEEDS_TRUST] = Field(
        default=(), description='Consents that need not be asked for: "web".'
    )
    review_model: Annotated[str, NEEDS_TRUST] = Field(
        default="", description="The model that grades calls in auto mode, or off."
    )
    review_seconds: float = Field(
        default=120, gt=0, description="After this long, a review has failed."
    )


class Permissions:
    """The rules and consents of one session, which only the user's commands change."""

    def __init__(self, settings: PermissionSettings, remembered: Path) -> None:
        """`remembered` is a folder with an empty file for each consent that was given for good."""
        self.rules = dict(settings.tools)
        self._consents: set[str] = set(settings.consents)
        self._remembered = remembered

    def rule(self, *names: str) -> Rule | None:
        """For a tool of these names: the strictest that names it, or else that matches it."""
        named = [self.rules[name] for name in names if name in self.rules]
        matching = [rule for pattern, rule in self.rules.items() if fnmatchcase(names[0], pattern)]
        return max(named or matching, key=RULES.index, default=None)

    def has_consent(self, name: str) -> bool:
        return name in self._consents or (self._remembered / name).exists()

    def consent(self, name: str, *, remember: bool) -> None:
        self._consents.add(name)
        if remember:
            self._remembered.mkdir(parents=True, exist_ok=True)
            (self._remembered / name).touch()

    def withdraw(self, name: str) -> None:
        self._consents.discard(name)
        (self._remembered / name).unlink(missing_ok=True)

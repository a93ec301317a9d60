"""Refusals that a client may want to tell apart."""

from stilts.core.errors import StiltsError


class NotFoundError(StiltsError):
    """There is no such chat, turn or waiting call."""


class BusyError(StiltsError):
    """It has to wait until the chat is idle."""


class UnconfirmedError(StiltsError):
    """It would let a tool write or execute unattended. The message is the question to ask."""

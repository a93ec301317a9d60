"""Errors meant for people: one line that says what went wrong and what to do."""

import errno

MAKE_ROOM = "Make room on that disk, and try again."
MAKE_WRITABLE = "Make it writable, and try again."


class StiltsError(Exception):
    """A failure that is shown as its message alone, without a traceback."""

    exit_status = 1


class UsageError(StiltsError):
    """A flag, setting or argument is wrong."""

    exit_status = 2


class StoreError(StiltsError):
    """A database could not be read or written."""


class ToolError(StiltsError):
    """A call was refused or failed. The message goes to whoever made it, a model included."""


class ModelError(StiltsError):
    """The model could not be found, loaded or reached, or its server refused the request."""


class ServerLostError(ModelError):
    """The connection ended before the reply did."""


class ContextOverflowError(ModelError):
    """The prompt does not fit the window that the server has loaded."""

    def __init__(self, message: str, window: int | None = None, tokens: int | None = None) -> None:
        """`window` and the prompt's `tokens` are the server's own figures, where it gave them."""
        super().__init__(message)
        self.window = window
        self.tokens = tokens


def failure(error: BaseException) -> str:
    """An exception from someone else's code, in one short line."""
    return " ".join(f"{type(error).__name__}: {error}".split())[:300]


def is_out_of_room(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def cause_and_remedy(error: OSError) -> str:
    cause = f"{error.strerror or str(error).rstrip('.')}."
    if is_out_of_room(error):
        return f"{cause} {MAKE_ROOM}"
    if error.errno == errno.EROFS:
        return f"{cause} {MAKE_WRITABLE}"
    return f"{cause} Check the permissions." if isinstance(error, PermissionError) else cause


def explained(error: OSError) -> str:
    """For a failure of the system that nothing nearer to it has put into words."""
    return f"Cannot use {error.filename}: " * bool(error.filename) + cause_and_remedy(error)

"""The ways in which a pull can fail that callers tell apart."""

from stilts.core.errors import ModelError


class HubRefusedError(ModelError):
    """The repository does not exist, or is not open to this user."""


class HubUnreachableError(ModelError):
    """The hub gave no usable answer, and may give one later."""


class UnconvertibleError(ModelError):
    """The message is a clause that says why the checkpoint cannot become a GGUF file."""

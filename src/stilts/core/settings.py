"""The base of each layer's settings class."""

from pydantic import BaseModel, ConfigDict

NEEDS_TRUST = object()
"""`Annotated` marker for a setting that names a program, a server or a permission.

A project's config file may set it only once the user has trusted that file's exact content.
"""


class Settings(BaseModel):
    """One table of `config.toml`. Each field has a default and a one-line description."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)

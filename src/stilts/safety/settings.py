"""Settings for running commands."""

from typing import Annotated, Literal

from pydantic import Field

from stilts.core.settings import NEEDS_TRUST, Settings

MAX_TIMEOUT_SECONDS = 300

Backend = Literal["auto", "bubblewrap", "landlock", "seatbelt", "none"]

_CHECKERS = ("pytest", "unittest", "doctest", "py_compile", "mypy", "ruff check", "flake8")
_VERIFY_PREFIXES = (
    *(f"{python} -m {checker}" for python in ("python", "python3") for checker in _CHECKERS),
    *("pytest", "mypy", "pyright", "ruff check", "ruff format --check", "flake8"),
    *(
        f"{manager} {script}"
        for manager in ("npm", "pnpm", "yarn")
        for script in ("test", "run test", "run lint", "run build")
    ),
    *("node --test", "node --check", "tsc", "eslint"),
    *("cargo test", "cargo check", "cargo build", "cargo clippy"),
    *("go test", "go vet", "go build"),
    *("make test", "make check", "make lint", "make build", "ctest"),
    *("mvn test", "gradle test", "dotnet test"),
)


class CommandSettings(Settings):
    sandbox: Annotated[Backend, NEEDS_TRUST] = Field(
        "auto", description="What confines commands; auto takes the first that works"
    )
    timeout_seconds: float = Field(
        60,
        gt=0,
        le=MAX_TIMEOUT_SECONDS,
        description="How long a command may run unless its call says otherwise",
    )
    verify_prefixes: Annotated[tuple[str, ...], NEEDS_TRUST] = Field(
        _VERIFY_PREFIXES, description="The words that a command given to verify may start with"
    )
    readable_paths: Annotated[tuple[str, ...], NEEDS_TRUST] = Field(
        (), description="More files and folders that a sandboxed command may read"
    )

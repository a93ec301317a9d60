"""How far work on the user's folder reaches, and the sizes at which it stops."""

from typing import Annotated

from pydantic import Field

from stilts.core.settings import NEEDS_TRUST, Settings


class WorkspaceSettings(Settings):
    outside_paths: Annotated[tuple[str, ...], NEEDS_TRUST] = Field(
        default=(), description="Other folders that the file tools may read and, if approved, edit."
    )
    max_files: int = Field(
        default=50_000, gt=0, description="A listing, search or snapshot stops at this many files."
    )
    max_file_bytes: int = Field(
        default=10_000_000, gt=0, description="The largest file that is read, searched or edited."
    )
    max_search_bytes: int = Field(
        default=200_000_000, gt=0, description="A search stops after reading this many bytes."
    )
    max_snapshot_bytes: int = Field(
        default=500_000_000, gt=0, description="A snapshot stops after saving this many bytes."
    )

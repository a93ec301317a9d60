"""The sizes at which work on the user's folder stops."""

from pydantic import Field

from stilts.core.settings import Settings


class WorkspaceSettings(Settings):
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

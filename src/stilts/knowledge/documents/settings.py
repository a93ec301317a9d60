"""Settings for reading documents."""

from pydantic import Field

from stilts.core.settings import Settings


class DocumentSettings(Settings):
    max_ocr_pages: int = Field(
        default=50, ge=1, description="The most pages of a file that one call reads by OCR."
    )
    folder_seconds: float = Field(
        default=120, gt=0, description="How long one call goes on reading a folder's new documents."
    )

"""Settings for reading documents."""

from stilts.core.settings import Settings


class DocumentSettings(Settings):
    pass

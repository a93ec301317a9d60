"""Settings for transcribing recordings."""

from stilts.core.settings import Settings


class MediaSettings(Settings):
    pass

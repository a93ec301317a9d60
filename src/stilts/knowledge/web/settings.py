"""Settings for searching and fetching."""

from stilts.core.settings import Settings


class WebSettings(Settings):
    pass

"""Where Stilts keeps its state."""

import os
from pathlib import Path

import platformdirs


def home() -> Path:
    """`$STILTS_HOME`, or the platform's data folder. It is created by whoever first writes."""
    named = os.environ.get("STILTS_HOME")
    return Path(named).expanduser().resolve() if named else platformdirs.user_data_path("stilts")

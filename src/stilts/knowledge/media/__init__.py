"""Recordings and subtitles, as timed text."""

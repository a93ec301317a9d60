"""Guided mode: code steers, and the model fills checked blanks."""

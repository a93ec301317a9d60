"""Turning text and events into rows of the screen. Colours are the sixteen ANSI ones."""

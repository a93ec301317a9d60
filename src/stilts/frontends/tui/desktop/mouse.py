"""Switching mouse capture while the app runs, for which Textual has no public call."""

from typing import Any

from textual.app import App


def is_captured(app: App[Any]) -> bool:
    return app.has_class("captured")


def capture(app: App[Any], on: bool) -> None:
    app.set_class(on, "captured")
    driver: Any = app._driver
    if app.is_headless or on == driver._mouse:
        return
    if on:
        driver._mouse = True
        driver._enable_mouse_support()
        if getattr(driver, "_in_band_window_resize", False):
            driver._enable_mouse_pixels()  # Its parser then expects pixels, not cells.
    else:
        driver._disable_mouse_support()
        driver._mouse = False

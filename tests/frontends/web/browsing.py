"""What a user does on a page of the app."""

import pytest

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=20_000)


def send(page, text):
    page.get_by_label("Message", exact=True).fill(text)
    page.keyboard.press("Enter")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def choose(page, name):
    page.get_by_role("menuitem", name=name).click()


def reply(page):
    return page.locator(".reply > .prose").last

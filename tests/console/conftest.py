import pytest
from playwright.sync_api import expect, sync_playwright

from tests.console.browsing import PATIENCE, Console
from tests.servers import program


@pytest.fixture(scope="package")
def browser():
    chromium = program("chromium")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as b:
        yield b


@pytest.fixture
def console(browser):
    """A fresh browser profile. Any error that the test did not ask for fails it."""
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        console = Console(context.new_page())
        yield console
        assert console.complaints == []

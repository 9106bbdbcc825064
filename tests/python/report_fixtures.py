"""Fixtures that train each case once, and open its report in headless Chromium."""

import shutil
from functools import cache

import pytest
import report_data
from playwright.sync_api import sync_playwright
from report_reader import Reader

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
DESKTOP, PHONE = {"width": 1200, "height": 800}, {"width": 390, "height": 664}


@pytest.fixture(scope="session")
def cases(tmp_path_factory):
    """Gives the case of a name in `report_data`, which is trained once."""
    return cache(lambda name: getattr(report_data, name)(tmp_path_factory.mktemp(name)))


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture(scope="module")
def tabs(browser):
    """One tab for each size of screen, since opening one takes longer than most tests."""

    @cache
    def tab(is_phone):
        size = PHONE if is_phone else DESKTOP
        page = browser.new_page(offline=True, viewport=size, has_touch=is_phone)
        page.set_default_timeout(20_000)
        problems = []
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on(
            "request", lambda r: r.is_navigation_request() or problems.append(r.url)
        )
        return page, problems

    return tab


@pytest.fixture
def read(tabs):
    """Opens a page. The test fails if that logs an error, or asks for any other file."""
    watched = []

    def open_page(path, way="mouse"):
        page, problems = tabs(way == "touch")
        problems.clear()
        watched.append(problems)
        page.goto(path.as_uri())
        return Reader(page, way)

    yield open_page
    assert not any(watched)

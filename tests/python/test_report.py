"""The report in headless Chromium."""

import shutil

import pytest
from conftest import engine
from playwright.sync_api import sync_playwright

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser, demo, tmp_path):
    engine("report", *demo, "-o", tmp_path / "report.html")
    page, problems, requests = browser.new_page(offline=True), [], []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    yield page
    assert (problems, requests) == ([], [page.url])


def test_a_flip_gives_what_explain_gives(page, demo):
    changed = 0
    for button in page.locator("#picker button").all()[:4]:
        button.click()
        explain = ["explain", *demo, "--row", button.inner_text().split()[-1]]
        own, corrections = engine(*explain), []
        for index in (0, 2, 7):
            term = own["contributions"][index]
            corrections += ["--set", f"{term['concept']}={int(term['value'] < 0.5)}"]
            page.click(f"#flip-{index}")
            expected = engine(*explain, *corrections)
            assert page.inner_text("#predicted") == expected["class"]
            logit = float(page.inner_text("#logit"))
            assert logit == pytest.approx(expected["logit"], abs=1e-3)
            changed += expected["class"] != own["class"]
        page.click("#reset")
        assert page.inner_text("#predicted") == own["class"]
    assert changed


def test_it_shows_right_and_wrong_rows_and_filters_concepts(page):
    assert page.locator("#picker .right").count() == 8
    assert page.locator("#picker .wrong").count() == 8
    assert page.locator("svg").count() == 4
    page.fill("#find-term", "BREATH")
    assert page.locator("#terms .term").count() == 3


def test_a_phone_need_not_scroll_sideways(page):
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360

"""Finding one's way in the report: on a phone, by keyboard, in a notebook and without colour."""

import html
import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect
from report_reader import ESTIMATES, KINDS, WAYS

pytest_plugins = ["report_fixtures"]

VIEWS = [
    "summary",
    "examples",
    "example/1",
    "classes",
    "class/0",
    "concepts",
    "concept/15",
]


@pytest.mark.parametrize("way", WAYS)
def test_a_search_finds_names_as_people_type_them_or_says_that_it_cannot(
    cases, read, way
):
    reader = read(cases("birds").page, way)
    reader.follow("Classes")
    reader.choose("Order", "As in the data")
    for typed, name in [
        ("blue jay", "073.Blue Jay"),
        (" JAY_blue", "073.Blue Jay"),
        ("emeu", "Émeu"),
    ]:
        reader.type("Find a class", typed)
        assert reader.texts(".line .name") == [name]
    reader.type("Find a class", "tern")
    assert reader.texts(".line .name") == ["Tern", "Western"]
    # These words are on the lines, but in no name.
    reader.type("Find a class", "taken for")
    assert reader.text("[role=status]") == "No class has “taken for” in its name."
    assert not reader.texts(".line")
    reader.follow("Concepts")
    reader.type("Find a concept", "wing blue")
    assert reader.texts(".line .name") == ["wing"]


@pytest.mark.parametrize("way", WAYS)
def test_going_back_finds_the_list_as_it_was(cases, read, way):
    reader = read(cases("birds").page, way)
    page = reader.page
    reader.follow("Concepts")
    reader.choose("Order", "As in the data")
    reader.type("Find a concept", "mark")
    last = page.get_by_role("link", name="mark 11")
    last.focus()
    before = reader.text(), page.evaluate("scrollY")
    assert before[1] > 0 or way != "touch"
    reader.press(last)
    assert reader.text("h2") == "mark 11"
    assert page.evaluate("[document.activeElement.tagName, scrollY]") == ["H2", 0]
    reader.press(page.get_by_role("button", name="Back"))
    expect(last).to_be_focused()
    assert (reader.text(), page.evaluate("scrollY")) == before
    # Coming to the list afresh does not bring an old search with it.
    reader.follow("Classes")
    reader.follow("Concepts")
    assert page.get_by_label("Find a concept").input_value() == ""
    page.go_back()
    page.go_back()
    expect(page.get_by_label("Find a concept")).to_have_value("mark")


@pytest.mark.parametrize("sandbox", ["", 'sandbox="allow-scripts"'])
def test_it_works_in_a_notebooks_frame(cases, read, tmp_path, sandbox):
    report = html.escape(cases("reviews").page.read_text())
    frame = f'<iframe {sandbox} width="900" height="700" srcdoc="{report}"></iframe>'
    (tmp_path / "notebook.html").write_text(f'<meta charset="utf-8">{frame}')
    page = read(tmp_path / "notebook.html").page
    frame = page.frame_locator("iframe")
    frame.get_by_role("link", name="Classes", exact=True).click()
    frame.get_by_label("Find a class").fill("2")
    frame.get_by_role("link", name="2 stars").click()
    expect(frame.locator("h2")).to_have_text("2 stars")
    frame.get_by_role("button", name="Back").click()
    expect(frame.get_by_label("Find a class")).to_have_value("2")
    assert page.url.endswith("notebook.html")


def test_the_verdict_shows_without_scripts(cases, browser):
    page = browser.new_page(offline=True, java_script_enabled=False)
    page.goto(cases("shuffled").page.as_uri())
    assert page.inner_text(".verdict").startswith("Do not trust")


@pytest.mark.parametrize("kind", [*KINDS, *ESTIMATES, "wards"])
def test_long_names_do_not_make_a_phone_scroll_sideways(cases, read, kind):
    reader = read(cases(kind).page, "touch")
    for view in [*VIEWS, "class/3", "class/6", "modeller"]:
        reader.go(view)
        assert reader.page.evaluate("document.documentElement.scrollWidth") == 390, view


@pytest.mark.parametrize(
    "kind, way, views",
    [
        ("birds", "mouse", [*VIEWS, "modeller"]),
        ("machines", "touch", VIEWS),
        ("reviews", "touch", ["example/1", "concept/0"]),
        ("shuffled", "mouse", ["summary", "example/1"]),
        ("tumours", "touch", ["summary", "classes", "example/1", "category/3"]),
    ],
)
def test_axe_finds_no_fault(cases, read, kind, way, views):
    reader = read(cases(kind).page, way)
    reader.page.evaluate(Axe().axe_script)
    faults = """async () => (await axe.run({resultTypes: ["violations"]})).violations
        .map(fault => [fault.id, fault.impact, fault.nodes[0].html])"""
    for view in views:
        reader.go(view)
        if view.startswith("example/"):
            reader.press(reader.page.locator("#use-labels"))
        assert reader.page.evaluate(faults) == [], view


def test_nothing_is_told_by_colour_alone(cases, read):
    reader = read(cases("birds").page)
    for view in VIEWS:
        reader.go(view)
        for tone, sign in [("good", "✓"), ("bad", "✗"), ("unsure", "!")]:
            texts = reader.page.locator(f".badge.{tone}").all_text_contents()
            assert all(re.match(f"{sign} \\w", text) for text in texts), view
    reader.go("example/1")
    against = reader.texts(".reason:has(i.against) .points")
    assert against and all(re.match(r"−|\+0.00", points) for points in against)
    reader.go("modeller")
    # Each line of a chart has a marker of its own shape.
    shapes = reader.page.locator("figure").first.evaluate("""figure => {
        const outline = ({points}) => [...points].map(p => [p.x - points[0].x, p.y - points[0].y]);
        const markers = [...figure.querySelectorAll("polygon")];
        return markers.map(marker => [marker.getAttribute("fill"), String(outline(marker))]);
    }""")
    assert len(dict(shapes)) == len(set(dict(shapes).values())) == 5

"""The report's examples and their corrections, against `explain`."""

import numpy as np
import pytest
from report_data import CONCEPTS, GROUP, LONG, ROWS, TRAIN
from report_reader import KINDS, WAYS, assert_has_effects, numbers, readable

pytest_plugins = ["report_fixtures"]

# Each kind of data is corrected in each way.
EVERY = [(kind, way) for kind in KINDS for way in WAYS]


def assert_agrees_with_explain(reader, case, corrections=()):
    names = {readable(name): name for name in case.names["class_names"]}
    asked = names[reader.text(".ranked:has([aria-pressed=true]) a")]
    flags = ["--row", reader.row(), *(f"--set={text}" for text in corrections)]
    if case.tensors["labels"].ndim == 2:
        own = terms = case.run("explain", *flags, "--class", asked)
        says = "Yes" if asked in own["predicted"] else "No"
        assert reader.text("#answer") == f"{says} to “{readable(asked)}”"
    else:
        own = case.run("explain", *flags)
        assert reader.text("#answer") == readable(own["class"])
        # The reasons stay those of the model's own answer, whatever is corrected.
        first = (own["before"] or own)["class"]
        terms = case.run("explain", *flags, "--class", first, "--versus", asked)[
            "versus"
        ]
    assert reader.figures("#confidence")[0] == pytest.approx(
        100 * own["confidence"], abs=1
    )
    assert_has_effects(reader, terms)
    return own


@pytest.mark.parametrize("kind, way", EVERY)
def test_corrections_give_what_explain_gives_and_reset_undoes_all(
    cases, read, kind, way
):
    case, reader = cases(kind), read(cases(kind).page, way)
    page = reader.page
    reader.follow("Try it on an example")
    reader.follow("Next")
    first = reader.text()
    assert_agrees_with_explain(reader, case)
    sizes = [abs(points) for points in reader.reasons().values()][1:]
    assert sizes == sorted(sizes, reverse=True)
    assert ("Outside any concept" in reader.reasons()) == (kind == "reviews")

    name = page.locator(".reason:has(.switch) .title a").first.inner_text()
    name = name.replace(" ", "_")
    reader.set(name, "No")
    assert_agrees_with_explain(reader, case, [f"{name}=0"])
    assert reader.line(name).locator("[aria-pressed=true]").inner_text() == "No"

    # A group is one choice, which turns the others off.
    reader.type("Find a concept", "WING")
    assert list(reader.reasons()) == ["wing"] and not page.locator(".switch").count()
    reader.choose("Correct wing", "brown")
    reader.press(page.locator(".ranked [aria-pressed=false]").last)
    group = [f"{member}={int(member == 'wing::brown')}" for member in GROUP]
    assert_agrees_with_explain(reader, case, [f"{name}=0", *group])

    reader.press(page.get_by_role("button", name="Reset"))
    assert reader.text() == first
    assert page.get_by_label("Find a concept").input_value() == ""
    assert page.evaluate("document.activeElement.id") == "reset"


@pytest.mark.parametrize("kind", KINDS)
def test_each_concept_has_its_label_beside_it_and_all_can_be_given(cases, read, kind):
    case, reader = cases(kind), read(cases(kind).page)
    changed = 0
    for index in (1, 3, 5):
        reader.go(f"example/{index}")
        if (more := reader.page.get_by_role("button", name="Show more")).count():
            reader.press(more)
        own, labels = assert_agrees_with_explain(reader, case), case.tensors["concepts"]
        labels = dict(zip(CONCEPTS, labels[reader.row()], strict=True))
        for term in own["contributions"][3 : len(CONCEPTS)]:
            label = labels[term["concept"]]
            facts = reader.line(term["concept"]).locator(".facts").inner_text()
            seen, record = facts.split("\n")[:2]
            assert numbers(seen)[:1] == [
                pytest.approx(100 * np.clip(term["value"], 0, 1), abs=0.51)
            ]
            assert record.split()[1] == {0: "no", 1: "yes"}.get(label, "unknown")
            assert ("differs" in facts) == (label == (term["value"] <= 0.5))
        [member] = [name.split("::")[1] for name in GROUP if labels[name]]
        assert reader.line("wing").locator(".record a").inner_text() == member

        before = reader.text("#lead")
        reader.press(reader.page.locator("#use-labels"))
        known = [
            f"{name}={label}" for name, label in labels.items() if not np.isnan(label)
        ]
        assert_agrees_with_explain(reader, case, known)
        changed += reader.text("#lead") != before
    assert changed


@pytest.mark.parametrize("kind", KINDS)
def test_the_page_says_how_the_examples_were_picked(cases, read, kind):
    case, reader = cases(kind), read(cases(kind).page)
    reader.follow("Examples")
    outcomes = reader.texts(".tile .badge")
    wrong = sum(outcome.startswith("✗") for outcome in outcomes)
    assert (len(outcomes), wrong) == (24, 12)
    assert "12 here are wrong on purpose" in reader.text("#picked")
    if kind != "machines":
        errors = round((ROWS - TRAIN) * case.scores["error"])
        assert reader.figures("#picked")[2:4] == [errors, ROWS - TRAIN]


@pytest.mark.parametrize("way", WAYS)
def test_each_label_of_several_is_right_or_wrong_in_words(cases, read, way):
    case, reader = cases("machines"), read(cases("machines").page, way)
    words = {(1, 1): "right", (0, 0): "right", (1, 0): "false alarm", (0, 1): "missed"}
    met = set()
    for index in range(12):
        reader.go(f"example/{index}")
        on = case.run("explain", "--row", reader.row())["predicted"]
        labels = zip(
            case.names["class_names"],
            case.tensors["labels"][reader.row()],
            strict=True,
        )
        for (name, label), marks in zip(labels, reader.texts(".marks"), strict=True):
            word = words.get((name in on, label), "not recorded")
            assert marks.startswith(f"Says {'yes' if name in on else 'no'}")
            assert marks.endswith(word)
            met.add(word)
        # It opens on a wrong label, if there is one.
        assert ("✗" in reader.text(".ranked:has([aria-pressed=true])")) == (
            index % 2 == 1
        )
    assert len(met) == 4
    reader.press(reader.page.locator("[data-class='3']"))
    assert reader.texts(".ranked button") == ["Why?"] * 3 + ["Explained"]
    assert readable(LONG) in reader.text("#question")


def test_rows_show_their_text_or_their_values(cases, read):
    reader = read(cases("reviews").page)
    for view in ["example/0", "class/0", "concept/0"]:
        reader.go(view)
        row = int(numbers(reader.texts(".id")[0])[0])
        assert reader.texts("blockquote")[0] == cases("reviews").names["texts"][row]
    case, reader = cases("machines"), read(cases("machines").page)
    reader.go("example/0")
    reader.press(reader.page.get_by_text("other columns"))
    places = [
        case.names["feature_names"].index(n) for n in reader.texts(".column .label")
    ]
    assert sorted(places) == list(range(16))
    cells = np.array([numbers(text) for text in reader.texts(".column .cell")])
    values, averages = cells[np.argsort(places)].T
    assert values == pytest.approx(case.tensors["features"][reader.row()], rel=1e-5)
    training = case.tensors["features"][case.tensors["split"] == 0]
    assert averages == pytest.approx(training.mean(0), abs=1e-3)


@pytest.mark.parametrize("way", WAYS)
def test_where_a_concept_looks_opens_beside_it_with_its_caveat(cases, read, way):
    case, reader = cases("birds"), read(cases("birds").page, way)
    reader.follow("Try it on an example")
    line = reader.page.locator(".reason:has(.switch)").first
    reader.press(line.get_by_role("button", name="Where?"))
    assert reader.sees(line.locator(".picture"))
    assert "38% of the time" in line.inner_text()
    d = CONCEPTS.index(line.locator(".title a").inner_text().replace(" ", "_"))
    grid = case.run("explain", "--row", reader.row())["contributions"][d]["saliency"]
    y, x = np.unravel_index(np.argmax(grid), (2, 2))
    assert (
        line.locator(".ring").get_attribute("style")
        == f"left:{25 + 50 * x}%;top:{25 + 50 * y}%"
    )
    place = f"{['top', 'bottom'][y]} {['left', 'right'][x]}"
    assert place in line.locator("img").get_attribute("alt")
    reader.press(line.locator(".title a"))
    assert "38% of the time" in reader.text() and reader.page.locator(".ring").count()


def test_the_largest_model_gives_a_page_to_mail_and_says_what_it_left_out(cases, read):
    case, reader = cases("large"), read(cases("large").page)
    assert case.page.stat().st_size < 10e6
    reader.follow("Try it on an example")
    assert_agrees_with_explain(reader, case)
    assert "record differs on" in reader.text("#rest")
    assert "could be the real answer" in reader.text("#partial")
    reader.type("Find a concept", "concept 3999")
    reader.press(reader.page.get_by_role("button", name="Yes"))
    assert "among" in reader.text("#confidence")
    rival = reader.text(".ranked:has([aria-pressed=true]) a").replace(" ", "_")
    flags = ["--row", reader.row(), "--versus", rival, "--set", "concept_3999=1"]
    margin = case.run("explain", *flags)["versus"]["margin"]
    assert reader.figures("#lead") == [pytest.approx(margin, abs=0.006)]

    reader.follow("Concepts")
    assert reader.text("[role=status]") == "The first 50 of 4,000 concepts."
    reader.press(reader.page.get_by_role("button", name="Show more"))
    assert len(reader.texts(".line")) == 100

"""Scores, grades, ratings and categories in the report, against the commands."""

import re

import numpy as np
import pytest
from conftest import engine
from report_data import TRAIN, save
from report_reader import ESTIMATES, WAYS, assert_has_effects, numbers

pytest_plugins = ["report_fixtures"]

# The most that rounding to the page's digits can take away.
ERROR = {"tumours": 0.006, "prices": 0.06}


def predicted_and_recorded(case):
    rows = list(case.lines("predict").values())[TRAIN:]
    is_score = "scores" in case.tensors
    recorded = case.tensors["scores"] if is_score else case.tensors["grades"] + 1
    return np.array([row["prediction"] for row in rows]), recorded[TRAIN:]


@pytest.mark.parametrize("kind", ESTIMATES)
def test_it_is_judged_by_its_error_and_plotted_against_the_record(cases, read, kind):
    case, reader = cases(kind), read(cases(kind).page)
    figures = reader.figures("#error") + reader.figures("#guess")
    expected = [case.scores["rmse"], case.scores["constant_guess"]]
    assert figures == pytest.approx(expected, abs=ERROR[kind])
    assert "is right on" not in reader.text(".verdict")
    reader.follow("See where it is furthest off")
    predicted, recorded = predicted_and_recorded(case)

    # The dashed line runs from the lowest tick to the highest, on both axes.
    plot = reader.page.locator(
        ".fit"
    ).evaluate("""plot => ({
        ticks: [...plot.querySelectorAll("text")].map(text => parseFloat(text.textContent)),
        line: ["x1", "y1", "x2", "y2"].map(end => plot.querySelector(".ideal")[end].baseVal.value),
        dots: [...plot.querySelectorAll("circle")].map(d => [d.cx.baseVal.value, d.cy.baseVal.value])})""")
    low, high = np.nanmin(plot["ticks"]), np.nanmax(plot["ticks"])
    start, end = np.reshape(plot["line"], (2, 2))
    dots = low + (high - low) * (plot["dots"] - start) / (end - start)
    gaps = abs(dots[:, None] - np.column_stack([recorded, predicted])).max(2)
    assert max(gaps.min(0).max(), gaps.min(1).max()) < (high - low) / 30

    order = np.argsort(recorded, kind="stable")
    for line in reader.texts("tbody tr"):
        *_, rows, answer, error = numbers(line)
        band, order = np.split(order, [int(rows)])
        misses = predicted[band] - recorded[band]
        expected = [predicted[band].mean(), np.sqrt((misses**2).mean())]
        assert [answer, error] == pytest.approx(expected, abs=ERROR[kind])
    assert not len(order)
    for title, sign in [("too low", 1), ("too high", -1)]:
        names = reader.texts(f"section:has(h3:has-text('{title}')) .id")
        worst = TRAIN + np.argsort(sign * (predicted - recorded))[:4]
        assert [numbers(name)[0] for name in names] == list(worst)
    reader.follow("Examples")
    far = (abs(predicted - recorded) > case.scores["rmse"]).sum()
    assert reader.figures("#picked")[1:3] == [12, far]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("kind", ESTIMATES)
def test_concepts_are_read_and_corrected_in_their_own_units(cases, read, kind, way):
    case, reader = cases(kind), read(cases(kind).page, way)
    reader.follow("Try it on an example")
    flags = ["--row", reader.row()]
    own = case.run("explain", *flags)
    for d, error in [(0, 0.051), (2, 0.51)]:
        term = own["contributions"][d]
        line = reader.line(term["concept"])
        seen = numbers(line.locator(".seen").inner_text())
        assert [seen[0], seen[-1]] == pytest.approx(
            [term["value"], term["usual"]], abs=error
        )
        label = case.tensors["concepts"][reader.row(), d]
        assert numbers(line.locator(".record").inner_text()) == [
            pytest.approx(label, rel=1e-4)
        ]
    assert reader.line("spikes").locator("option").all_inner_texts()[1:-1] == list(
        "12345"
    )
    # A row has exactly one value of a category.
    assert "None of these" not in reader.line("core").inner_text()

    for name, value in [("spikes", "5"), ("depth", "42.5"), ("core", "hollow")]:
        reader.set(name, value)
        flags.append(f"--set={name}={value}")
        own = case.run("explain", *flags)
        assert_has_effects(reader, own, ERROR[kind])
        assert reader.figures("#answer") == [
            pytest.approx(own["prediction"], abs=ERROR[kind])
        ]
    recorded = predicted_and_recorded(case)[1][reader.row() - TRAIN]
    miss = abs(own["prediction"] - recorded)
    assert reader.figures("#outcome") == [pytest.approx(miss, abs=ERROR[kind])]

    reader.set("depth", "5000")
    assert "off the scale" in reader.line("depth").inner_text()
    flags.remove("--set=depth=42.5")
    assert_has_effects(reader, case.run("explain", *flags), ERROR[kind])


@pytest.mark.parametrize("kind", ESTIMATES)
def test_rows_without_labels_are_explained_but_not_judged(cases, read, tmp_path, kind):
    case = cases(kind)
    names = {"feature_names": case.names["feature_names"]}
    save(tmp_path / "new.bin", {"features": case.tensors["features"]}, names)
    new = ["--features", tmp_path / "new.bin", "-o", tmp_path / "new.html"]
    engine("report", case.folder / "run", *new)
    reader = read(tmp_path / "new.html")
    views = ["summary", "examples", "example/0", "classes", "concepts", "concept/0"]
    for view in [*views, "category/3"]:
        reader.go(view)
        assert not reader.texts(".badge.good, .badge.bad, .fit"), view
        assert not re.search("NaN|undefined|null", reader.text()), view


def test_a_rating_is_graded_against_its_mean_and_a_category_as_one(cases, read):
    case, reader = cases("tumours"), read(cases("tumours").page)
    assert "looks for 4 named concepts" in reader.text()
    rows = list(case.lines("predict").values())[TRAIN:]
    grades = {}
    for d, one in enumerate(case.scores["per_concept"][:3]):
        reader.go(f"concept/{d}")
        figures = reader.figures("#error") + reader.figures("#guess")
        assert figures == pytest.approx([one["rmse"], one["constant_rmse"]], rel=0.04)
        grades[one["name"]] = reader.text("h2 + p .badge")[2:]
        values = np.array([row["concepts"][one["name"]] for row in rows])
        worst = (values - case.tensors["concepts"][TRAIN:, d]).argmin()
        tile = reader.texts("section:has(h3:has-text('too low')) .tile")[0]
        seen, label, _, row = numbers(tile)[-4:]
        assert row == TRAIN + worst and seen == pytest.approx(values[worst], rel=0.04)
        assert label == pytest.approx(case.tensors["concepts"][int(row), d], rel=1e-4)
    assert grades["spikes"] == "reliable"
    assert grades["haze"] in ["unreliable", "not learned"]

    reader.follow("Concepts")
    assert [name for name in reader.texts(".line .name") if "core" in name] == ["core"]
    reader.follow("core")
    [group] = case.scores["per_group"]
    right = round(group["accuracy"] * group["known"])
    assert reader.figures("#right")[:2] == [right, group["known"]]
    assert reader.texts(".line .name") == ["solid", "hollow", "mixed"]

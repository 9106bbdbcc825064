"""Whether the report's reasons and judgements read as they should to an expert."""

import re

import numpy as np
import pytest
from report_data import CONCEPTS, ROWS, STAGES, TRAIN
from report_reader import WAYS, assert_has_effects, numbers, readable

pytest_plugins = ["report_fixtures"]

PLACES = """() => [...document.querySelectorAll(".reason")].map(line =>
    [line.querySelector(".title").firstChild.textContent, line.getBoundingClientRect().top])"""


def test_a_table_leads_with_its_columns_as_they_were_typed(cases, read):
    case, reader = cases("wards"), read(cases("wards").page, "touch")
    met = set()
    for index in range(6):
        reader.go(f"example/{index}")
        own = case.run("explain", "--row", reader.row())
        tops = [
            reader.page.locator(s).bounding_box()["y"] for s in ["#columns", ".reasons"]
        ]
        assert tops[0] < tops[1]
        reader.press(reader.page.get_by_text("other columns"))
        columns = sorted(own["columns"], key=lambda one: -abs(one["effect"]))
        assert reader.texts(".column .label") == [one["column"] for one in columns]
        effects = [own["average_output"], *(one["effect"] for one in columns)]
        shown = [numbers(text)[0] for text in reader.texts(".column .points")]
        assert shown == pytest.approx(effects, abs=0.006)
        for one, text in zip(columns, reader.texts(".column .cell"), strict=True):
            if one["value"] is None or one["value"] in STAGES:
                met.add(word := one["value"] or "blank")
                assert text.split()[0] == word
            else:
                assert numbers(text)[0] == pytest.approx(one["value"], rel=1e-6)
            if one["column"] == "urea":
                assert numbers(text)[-1] == pytest.approx(40, abs=6)

        # Two classes are explained in log-odds.
        assert_has_effects(reader, own)
        chance = 100 / (1 + np.exp(-reader.figures("#lead")[0]))
        assert reader.figures("#confidence") == [pytest.approx(chance, abs=1)]
    assert "blank" in met and len(met) > 2


def test_patterns_have_the_words_of_explain_and_say_which_way_they_hold(cases, read):
    case, reader = cases("wards"), read(cases("wards").page)
    reader.go("example/0")
    terms = case.run("explain", "--row", reader.row())["contributions"][3:]
    described = 0
    for line in reader.texts(".patterns li"):
        term = terms[int(numbers(line)[0])]
        assert numbers(line)[-1] == pytest.approx(term["effect"], abs=0.006)
        if words := "; ".join(term["description"]):
            side = "More" if term["value"] > term["usual"] else "Less"
            assert f"{side} like rows with: {words}" in line
            described += 1
    assert described


def test_a_pattern_without_rows_says_why(cases, read):
    units, reader = cases("species").audit["unsupervised"], read(cases("species").page)
    idle = [index for index, unit in enumerate(units) if not unit["top_rows"]]
    assert f"It uses {len(units) - len(idle)} unnamed" in reader.text()
    reader.go(f"concept/{3 + idle[0]}")
    assert "active in none of these rows" in reader.text("#active")
    assert not reader.texts(".tile, #for, #against")


def test_the_summary_explains_its_words_and_what_the_concepts_carry(cases, read):
    case, reader = cases("wards"), read(cases("wards").page)
    assert reader.texts("#glossary b") == ["row", "concept"]
    # This model's weights hardly vary, so one row gives them all.
    flags = ["--row", 0, "--class", "died", "--versus", "survived"]
    terms = case.run("explain", *flags)["versus"]["contributions"]
    rows = list(case.lines("predict").values())[TRAIN:]
    values = np.array([[row["concepts"][t["concept"]] for t in terms] for row in rows])
    usual, weights = np.array([[t["usual"], t["relevance"]] for t in terms]).T
    sizes = abs((values - usual) * weights).sum(0)
    share = re.search(r"carry (?:only )?(\d+)% of", reader.text(".verdict"))[1]
    assert int(share) == pytest.approx(100 * sizes[:3].sum() / sizes.sum(), abs=2)


def test_what_goes_around_the_concepts_does_not_count_as_theirs(cases, read):
    # This model has no unnamed patterns.
    share = re.search(r"carry (?:only )?(\d+)% of", read(cases("embedded").page).text())
    assert int(share[1]) < 70


def test_hiding_and_correcting_are_each_told_from_their_own_measurement(cases, read):
    audit, reader = cases("hidden").audit, read(cases("hidden").page)
    assert audit["verdict"] == "bypassed"
    assert audit["true_concepts"] > audit["accuracy"] + 0.02
    verdict = reader.text(".verdict")
    assert "not its main reasons" in verdict
    assert (
        f"it gets {100 * audit['true_concepts']:.1f}%, so correcting them helps"
        in verdict
    )


def test_a_verdict_that_differs_from_trainings_says_so(cases, read):
    case = cases("reviews")
    validation = case.run("audit", "--split", "val")["verdict"]
    is_told = "validation rows" in read(case.page).text()
    assert is_told == (case.audit["verdict"] != validation)
    labels = case.tensors["labels"].copy()
    labels[TRAIN:] = (labels[TRAIN:] + 1) % 3
    other = case.with_tensors("wrong", labels=labels)
    assert other.audit["verdict"] != validation
    reader = read(other.page)
    cautions = reader.text("#cautions")
    assert "100 validation rows, which training goes by" in cautions


@pytest.mark.parametrize("view", ["example/3", "class/1", "concept/4", "category/0"])
def test_the_verdict_stands_wherever_reasons_are_read(cases, read, view):
    reader = read(cases("shuffled").page, "touch")
    headline = reader.text(".verdict h2")
    reader.go(view)
    reader.page.reload()
    assert reader.text("#reminder").startswith(headline)
    assert reader.sees(reader.page.locator("#reminder"))


def test_the_pinned_line_tells_the_whole_row_and_what_else_changed(cases, read):
    case, reader = cases("machines"), read(cases("machines").page, "touch")
    names, others_changed = case.names["class_names"], 0
    for index in range(8):
        reader.go(f"example/{index}")
        explained = reader.text(".ranked:has([aria-pressed=true]) a")
        # The opposite of each recorded value, so that several labels turn.
        labels = dict(
            zip(CONCEPTS, case.tensors["concepts"][reader.row()], strict=True)
        )
        lines = [name for name in CONCEPTS[3:7] if reader.line(name).count()]
        for name in lines:
            reader.set(name, "No" if labels[name] else "Yes")
        flags = [f"--set={name}={int(not labels[name])}" for name in lines]
        own = case.run("explain", "--row", reader.row(), *flags)
        record = zip(names, case.tensors["labels"][reader.row()], strict=True)
        wrong = [
            name for name, label in record if label == (name not in own["predicted"])
        ]
        assert reader.figures("#outcome") == [len(wrong)] * bool(wrong)
        assert ("✓" in reader.text(".said")) == (not wrong)
        assert reader.sees(reader.page.locator("#outcome .badge"))
        turned = {*own["predicted"]} ^ {*own["before"]["predicted"]}
        for name in [name for name in turned if readable(name) != explained]:
            says = "yes" if name in own["predicted"] else "no"
            told = f"“{readable(name)}” to {says}{' (wrong)' * (name in wrong)}"
            assert told in reader.text("#changed")
            others_changed += 1
    assert others_changed


def test_a_class_and_a_concept_give_one_direction_and_say_where_it_varies(cases, read):
    reader = read(cases("machines").page)
    lines = """() => [...document.querySelectorAll(":is(#for, #against) li")].map(line => [
        line.querySelector("a").hash.slice(1), line.parentNode.id, line.querySelector("b").textContent,
        line.querySelector("small")?.textContent ?? ""])"""
    reader.go("class/0")
    of_class = reader.page.evaluate(lines)
    assert {side for _, side, *_ in of_class} == {"for", "against"}
    for route, *figures in of_class:
        reader.go(route)
        assert ["class/0", *figures] in reader.page.evaluate(lines)

    # On a few rows, every weight can be had from `explain`.
    split = np.where(np.arange(ROWS) < ROWS - 12, 0, 2)
    few = cases("free").with_tensors("few", split=split)
    terms = [
        few.run("explain", "--row", row, "--class", 0)["contributions"]
        for row in range(ROWS - 12, ROWS)
    ]
    weights = np.array([[term["relevance"] for term in row] for row in terms])
    reader, varying = read(few.page), 0
    for d in range(3, len(CONCEPTS)):
        reader.go(f"concept/{d}")
        for _, _, points, remark in [
            x for x in reader.page.evaluate(lines) if x[0] == "class/0"
        ]:
            assert numbers(points) == [pytest.approx(weights[:, d].mean(), abs=0.006)]
            other_way = 100 * (weights[:, d] * weights[:, d].mean() < 0).mean()
            assert numbers(remark) == [pytest.approx(other_way, abs=0.51)] * bool(
                other_way
            )
            varying += bool(remark)
    assert varying


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("kind", ["birds", "machines"])
def test_nothing_moves_while_the_reader_corrects(cases, read, kind, way):
    reader = read(cases(kind).page, way)
    page = reader.page
    reader.go("example/1")
    for place in [-1, 3, 0]:
        line = page.locator(".reason:has(.switch)").nth(place)
        for value in ["Yes", "No"]:
            switch = line.get_by_role("button", name=value, exact=True)
            if way == "keyboard":
                reader.tab_to(switch)
            else:
                line.evaluate("line => line.scrollIntoView({block: 'center'})")
            before = dict(page.evaluate(PLACES))
            reader.press(switch)
            after = dict(page.evaluate(PLACES))
            assert list(after) == list(before) and after == pytest.approx(before, abs=1)
            assert switch.get_attribute("aria-pressed") == "true"
            for part in [switch, *(page.locator(s) for s in ["#reset", ".key"])]:
                assert reader.sees(part)

    corrected = reader.text()
    reader.follow("Next")
    assert not reader.texts("#before")
    reader.follow("Previous")
    assert reader.text() == corrected
    reader.press(page.get_by_role("button", name="Sort again"))
    sizes = [abs(points) for points in reader.reasons().values()][1:]
    assert sizes == sorted(sizes, reverse=True)


def test_whatever_differs_from_the_record_is_shown(cases, read):
    case, reader = cases("birds"), read(cases("birds").page)
    predicted, beyond_the_first = case.lines("predict"), 0
    for index in range(24):
        reader.go(f"example/{index}")
        values, shown = predicted[reader.row()]["concepts"], list(reader.reasons())
        for name, label in zip(
            CONCEPTS, case.tensors["concepts"][reader.row()], strict=True
        ):
            if "::" not in name and label == (values[name] <= 0.5):
                beyond_the_first += shown.index(readable(name)) > 12
    assert beyond_the_first


def test_the_summary_names_only_real_weaknesses(cases, read):
    assert cases("species").scores["accuracy"] == 1
    reader = read(cases("species").page)
    assert "It misses no class" in reader.text()
    assert not reader.texts(".stacked li, #least-sure")
    assert reader.text("#unchecked") == "For 5 classes there are no rows to tell."
    reader.go("class/7")
    assert "there are no rows to tell" in reader.text() and reader.texts("#for li")


def test_recorded_values_that_give_the_class_away_say_so_beside_the_button(cases, read):
    reader = read(cases("species").page, "touch")
    reader.go("example/0")
    reader.page.locator("#use-labels").evaluate(
        "n => n.scrollIntoView({block: 'center'})"
    )
    assert reader.sees(reader.page.locator("#giveaway"))
    assert "give the class away" in reader.text("#giveaway")
    reader = read(cases("birds").page)
    reader.go("example/0")
    assert reader.texts("#use-labels") and not reader.texts("#giveaway")

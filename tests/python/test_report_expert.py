"""The next question, what remains possible, and the what-if, against the commands."""

import re

import pytest
from report_data import ROWS, TRAIN
from report_reader import ESTIMATES, assert_has_effects, readable

pytest_plugins = ["report_fixtures"]

EVERY_TASK = ["birds", "machines", "wards", *ESTIMATES]


def answer(reader, name):
    """Gives a topic some value, and returns that as the commands take it."""
    line = reader.line(name)
    if line.locator("select").count():
        value = line.locator("option").nth(2).inner_text()
    else:
        value = "Yes" if line.locator(".switch").count() else "50"
    reader.set(name, value)
    return {"Yes": "1"}.get(value, value.removesuffix(" (not learned)"))


def assert_possible_is_predicts(reader, line):
    text = reader.text("#possible")
    if "possible" not in line:
        assert reader.figures("#possible") == pytest.approx(
            [line["low"], line["high"]], abs=0.06
        )
        return
    assert ("settled" in text, "for a person" in text) == (
        line["settled"],
        not line["settled"],
    )
    marked = reader.page.locator(".ranked:has(.open) .name").evaluate_all(
        "names => names.map(name => name.firstChild.textContent)"
    )
    possible = {readable(name) for name in line["possible"]}
    if "labels" in line:
        # A label that can only be on is possible, and in no doubt.
        on = {readable(name) for name in line["labels"]}
        assert possible - on <= set(marked) <= possible or line["settled"]
    else:
        assert set(marked) == possible
        assert any(name in text for name in possible)


@pytest.mark.parametrize("kind", EVERY_TASK)
def test_the_next_question_and_what_is_possible_follow_the_answers(cases, read, kind):
    case, reader = cases(kind), read(cases(kind).page)
    sheet, answers = case.folder / "answers.csv", ["row,question,answer"]
    for turn in range(3):
        sheet.write_text("\n".join(answers))
        flags = ["--corrections", sheet] if turn else []
        asked = case.lines("ask", *flags)
        predicted = case.lines("predict", "--coverage", 0.9, *flags)
        for index in range(5):
            reader.go(f"example/{index}")
            row = reader.row()
            assert_possible_is_predicts(reader, predicted[row])
            if row not in asked:
                assert reader.text("#next") == "Nothing is left to check."
                continue
            name = asked[row]["question"]
            assert reader.text("#next button") == readable(name)
            reader.press(reader.page.locator("#next button"))
            assert reader.line(name).locator(":focus").count() == 1
            assert reader.line(name).locator(".state").inner_text() == "check next"
            answers.append(f"{row},{name},{answer(reader, name)}")


@pytest.mark.parametrize("kind", ["wards", *ESTIMATES])
def test_a_what_if_is_told_from_a_correction_and_matches_explain(cases, read, kind):
    case, reader = cases(kind), read(cases(kind).page)
    reader.go("example/1")
    flags = ["--row", reader.row()]
    if kind == "wards":
        flags += ["--class", case.run("explain", *flags)["class"]]
    names = ["coma", "sign"] if kind == "wards" else ["spikes", "core"]
    changes = [f"{name}={answer(reader, name)}" for name in names]
    error = 0.06 if kind == "prices" else 0.006
    corrected = case.run("explain", *flags, *(f"--set={one}" for one in changes))
    assert_has_effects(reader, corrected, error)
    assert reader.text(".said").startswith("Corrected") and reader.texts("#outcome")

    reader.suppose()
    supposed = case.run("explain", *flags, *(f"--what-if={one}" for one in changes))
    assert abs(supposed["output"] - corrected["output"]) > 2 * error
    assert_has_effects(reader, supposed, error)
    assert reader.text(".said").startswith("If the row were so")
    # The record is of the real row.
    assert not reader.texts("#outcome")
    assert "no proof of cause" in reader.text(".modes label:has(:checked)")


@pytest.mark.parametrize("kind", EVERY_TASK)
def test_the_summary_says_what_the_model_can_settle_alone(cases, read, kind):
    case, reader = cases(kind), read(cases(kind).page)
    assert reader.figures("#kept") == [
        pytest.approx(100 * case.scores["coverage"], abs=0.51)
    ]
    lines = list(case.lines("predict", "--coverage", 0.9).values())[TRAIN:]
    if kind == "prices":
        reach = lines[0]["high"] - lines[0]["prediction"]
        assert reader.figures("#reach") == [pytest.approx(reach, abs=0.06)]
        return
    settled = [line for line in lines if line["settled"]]
    assert reader.figures("#settled")[:2] == [len(settled), ROWS - TRAIN]
    assert len(settled) == round(case.scores["answered"] * (ROWS - TRAIN))
    if kind == "wards":
        truths = [case.names["class_names"][k] for k in case.tensors["labels"]]
        right = sum(line["possible"] == [truths[line["row"]]] for line in settled)
        assert reader.figures("#settled-right")[:2] == [right, len(settled)]


def test_an_older_model_says_what_its_page_cannot_show(cases, read):
    case, reader = cases("older"), read(cases("older").page)
    assert re.search("older release.*Training it again", reader.text("#cautions"))
    reader.follow("Try it on an example")
    assert "no what-if" in reader.text() and not reader.texts("#possible, #next button")
    assert not re.search("NaN|undefined|null|usual", reader.text())
    rival = reader.text(".ranked:has([aria-pressed=true]) a")
    flags = [
        "--row",
        reader.row(),
        "--class",
        reader.text("#answer"),
        "--versus",
        rival,
    ]
    own = case.run("explain", *flags, f"--set=g={answer(reader, 'g')}")
    assert_has_effects(reader, own["versus"])

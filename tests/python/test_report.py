"""What the report says of a model, its classes and its concepts, against `eval` and `audit`."""

import re

import numpy as np
import pytest
from conftest import engine
from report_data import CONCEPTS, ROWS, TRAIN, save
from report_reader import ESTIMATES, KINDS, numbers, readable

pytest_plugins = ["report_fixtures"]

JARGON = r"(?i)\breliance|θ|unsupervised|logit|F1\b|AUC|--[a-z]"
PLAIN_VIEWS = [
    "summary",
    "examples",
    "example/1",
    "classes",
    "class/0",
    "concepts",
    "concept/0",
]


def shown(score, audit):
    if audit["metric"] == "rmse":
        return f"{score:#.{3 if score < 1 else 4}g}"
    return f"{score:.3f}" if audit["metric"] == "mf1" else f"{100 * score:.1f}%"


def out_of(share, count):
    return [round(share * count), count, pytest.approx(100 * share, abs=0.51)]


def predicted_concepts(case):
    rows = case.lines("predict").values()
    return np.array([[row["concepts"][name] for name in CONCEPTS] for row in rows])


@pytest.mark.parametrize("way", ["mouse", "touch"])
@pytest.mark.parametrize("kind", [*KINDS, *ESTIMATES, "shuffled"])
def test_the_verdict_is_plain_and_needs_no_scrolling(cases, read, kind, way):
    audit, reader = cases(kind).audit, read(cases(kind).page, way)
    assert reader.sees(reader.page.locator(".verdict"))
    verdict = reader.text(".verdict")
    assert shown(audit["accuracy"], audit) in verdict
    assert shown(audit["constant_guess"], audit) in verdict
    assert audit["bypassed"] or kind != "shuffled"
    assert verdict.startswith("Do not trust") == audit["bypassed"]
    if audit["verdict"] == "unlearned":
        assert (
            f"recognises {len(audit['unlearned_concepts'])} of its concepts" in verdict
        )
    if audit["verdict"] in ["used", "weak", "bypassed"]:
        hidden = shown(audit["named_at_mean"], audit)
        assert re.search(f"hidden, it (gets|is off by) {hidden}", verdict)
        assert f"loses {100 * audit['reliance']:.0f}% of its lead" in verdict
    for view in PLAIN_VIEWS:
        reader.go(view)
        assert not re.search(JARGON, reader.text()), view


@pytest.mark.parametrize("kind", ["machines", "shuffled", "prices"])
def test_the_modeller_gets_the_scores_and_the_flags(cases, read, kind):
    case, reader = cases(kind), read(cases(kind).page)
    reader.follow("Modeller")
    assert "--" in reader.text("#audit") or not case.audit["bypassed"]
    keys = [
        "accuracy",
        "true_concepts",
        "named_at_mean",
        "theta_fixed",
        "constant_guess",
    ]
    assert {shown(case.audit[key], case.audit) for key in keys} <= {
        *reader.texts("#ablations b")
    }
    scores = dict(
        zip(reader.texts(".scores dt"), reader.texts(".scores dd"), strict=True)
    )
    assert scores["concept ROC-AUC"] == f"{case.scores['concept_auc']:.3f}"
    assert kind == "prices" or scores["log-loss"] == f"{case.scores['nll']:.3f}"
    curve = case.audit["interventions"][0]["scores"]
    scale = 100 if kind == "shuffled" else 1
    label = reader.page.locator("figure [role=img]").first.get_attribute("aria-label")
    assert label.lower().startswith(case.audit["metric"])
    ends = numbers(label.split("In random order")[1])[:2]
    assert ends == pytest.approx([scale * curve[0], scale * curve[-1]], rel=2e-3)
    widths = reader.page.locator("#ablations i").evaluate_all(
        "bars => bars.map(bar => parseFloat(bar.style.width))"
    )
    figures = np.array([numbers(text)[0] for text in reader.texts("#ablations b")])
    full = {"prices": figures.max(), "machines": 1, "shuffled": 100}[kind]
    assert widths == pytest.approx(100 * figures / full, abs=0.11)


@pytest.mark.parametrize("kind", KINDS)
def test_calibration_is_a_picture_of_evals_bins(cases, read, kind):
    scores, reader = cases(kind).scores, read(cases(kind).page)
    bins = [one for one in scores["reliability"] if one["count"]]
    assert reader.figures("#ece") == [pytest.approx(100 * scores["ece"], abs=0.051)]
    dots = reader.page.locator(".calibration circle")
    places = dots.evaluate_all(
        "dots => dots.map(d => [d.cx.baseVal.value, d.cy.baseVal.value])"
    )
    xs, ys = np.array(places).T
    assert np.corrcoef(xs, [one["claimed"] for one in bins])[0, 1] > 0.9999
    assert np.corrcoef(ys, [one["observed"] for one in bins])[0, 1] < -0.9999
    reader.press(reader.page.get_by_text("The figures"))
    for line, one in zip(reader.texts("tbody tr"), bins, strict=True):
        expected = [100 * one["claimed"], 100 * one["observed"], one["count"]]
        assert numbers(line) == pytest.approx(expected, abs=0.51)


@pytest.mark.parametrize("kind", KINDS)
def test_each_class_has_evals_figures(cases, read, kind):
    classes, reader = cases(kind).scores["per_class"], read(cases(kind).page)
    weakest = sorted(
        (one for one in classes if one["rows"]), key=lambda one: one["recall"]
    )
    expected = [out_of(one["recall"], one["rows"]) for one in weakest]
    missed = [figures for figures in expected if figures[0] < figures[1]]
    assert [numbers(text) for text in reader.texts(".stacked b")] == missed[:6]
    right, answered, _ = reader.figures("#least-sure")
    assert right / answered == pytest.approx(min(one["precision"] for one in weakest))
    reader.go("classes")
    assert [numbers(text) for text in reader.texts(".line b")] == expected
    assert len(reader.texts(".line")) == len(classes)
    assert reader.text().count("no rows to check") == (kind == "birds")
    for k, one in enumerate(classes):
        reader.go(f"class/{k}")
        assert reader.text("h2") == readable(one["name"])
        if not one["rows"]:
            assert "there are no rows to tell" in reader.text()
            continue
        assert reader.figures("#recall") == out_of(one["recall"], one["rows"])
        answered = round(one["recall"] * one["rows"] / one["precision"])
        assert reader.figures("#precision") == out_of(one["precision"], answered)
        if one["confused_with"]:
            assert reader.texts("#confused .name")[0] == readable(one["confused_with"])
            assert numbers(reader.texts("#confused b")[0]) == [one["confused_rows"]]


def test_what_speaks_for_and_against_a_class_follows_from_explain(cases, read):
    # This model's weights are the same on every row, so one row gives them all.
    case, reader = cases("reviews"), read(cases("reviews").page)
    terms = [
        case.run("explain", "--row", 0, "--class", k)["contributions"] for k in range(3)
    ]
    weights = np.array([[term["relevance"] for term in of_class] for of_class in terms])
    weights -= weights.mean(0)
    # A value of the category comes in place of the others, in their usual shares.
    usual, own = np.array([term["usual"] for term in terms[0][:3]]), weights[:, :3]
    weights[:, :3] = own - ((own @ usual)[:, None] - own * usual) / (1 - usual)
    for k, points in enumerate(weights):
        reader.go(f"class/{k}")
        for side, sign in [("for", 1), ("against", -1)]:
            best = [
                d for d in np.argsort(-sign * points)[:6] if sign * points[d] >= 0.005
            ]
            assert reader.texts(f"#{side} a") == [readable(CONCEPTS[d]) for d in best]
            figures = [numbers(text)[0] for text in reader.texts(f"#{side} b")]
            assert figures == pytest.approx(points[best], abs=0.006)


@pytest.mark.parametrize("kind", KINDS)
def test_each_concept_has_evals_figures_and_rows_where_it_is_wrong(cases, read, kind):
    case, reader = cases(kind), read(cases(kind).page)
    values, labels = predicted_concepts(case), case.tensors["concepts"]
    grades = []
    for d, one in enumerate(case.scores["per_concept"]):
        reader.go(f"concept/{d}")
        grades.append(reader.texts("h2 + p .badge")[0][2:])
        assert reader.figures("#known") == [one["known"]]
        assert reader.figures("#found") == out_of(one["recall"], one["on"])
        assert reader.figures("#ranked") == [
            pytest.approx(100 * one["roc_auc"], abs=0.51)
        ]
        if one["precision"]:
            seen = round(one["recall"] * one["on"] / one["precision"])
            assert reader.figures("#sightings") == out_of(one["precision"], seen)
            assert (grades[d] == "reliable") == (
                min(one["recall"], one["precision"]) >= 0.8
            )
        for title, label in [("Where it is missed", 1), ("False alarms", 0)]:
            wrong = (labels[:, d] == label) & ((values[:, d] > 0.5) != label)
            names = reader.texts(f"section:has(h3:text-is('{title}')) .id")
            rows = [int(numbers(name)[0]) for name in names]
            assert len(rows) == min(4, wrong[TRAIN:].sum()) and wrong[rows].all()
    # The first three are the values of one category, which counts once.
    reader.go("category/0")
    grades[:3] = [reader.texts("h2 + p .badge")[0][2:]]
    reader.go("summary")
    counts = zip(reader.texts(".grades .badge"), reader.texts(".grades b"), strict=True)
    assert {grade[2:]: int(n) for grade, n in counts} == {
        g: grades.count(g) for g in grades
    }


def test_unnamed_patterns_resemble_what_the_audit_says(cases, read):
    units, reader = cases("birds").audit["unsupervised"], read(cases("birds").page)
    assert any(unit["closest"] for unit in units)
    for index, unit in enumerate(units[:24]):
        reader.go(f"concept/{len(CONCEPTS) + index}")
        if not unit["top_rows"]:
            assert "no rows to show" in reader.text("#active")
        elif unit["closest"]:
            assert reader.texts("#closest a") == [readable(unit["closest"])]
            assert reader.figures("#closest")[-3] == pytest.approx(
                unit["correlation"], abs=0.0051
            )
            assert unit["correlation"] > 0
        else:
            assert reader.text("#closest") == "No named concept is like it."


def test_an_unlearned_concept_is_marked_wherever_it_appears(cases, read):
    assert cases("birds").audit["unlearned_concepts"] == ["lucky"]
    case, reader = cases("shuffled"), read(cases("shuffled").page)
    unlearned = [CONCEPTS.index(name) for name in case.audit["unlearned_concepts"]]
    marks = """() => [...document.querySelectorAll("main a[href^='#concept/']")].map(link => [
        Number(link.hash.split("/")[1]),
        link.closest(".concept, .line").textContent.includes("not learned")])"""
    for view in ["summary", "concepts", "class/0", "class/1", "example/0", "example/1"]:
        reader.go(view)
        found = reader.page.evaluate(marks)
        assert any(marked for _, marked in found), view
        assert all(marked == (d in unlearned) for d, marked in found), view
    reader.type("Find a concept", "wing")
    options = reader.texts(".reason option")[1:4]
    assert ["not learned" in option for option in options] == [
        d in unlearned for d in range(3)
    ]


def test_labels_from_a_model_are_not_called_the_truth(cases, read):
    reader = read(cases("reviews").page)
    assert "model-labelled, by some-llm" in reader.text("#cautions")
    for view in ["concepts", "concept/0", "example/0", "modeller"]:
        reader.go(view)
        assert re.search("(?i)model-labelled|some-llm", reader.text()), view
        assert not re.search(
            r"(?i)\btrue (concept|one)|recorded value", reader.text()
        ), view


def test_warnings_about_the_data_reach_the_reader(cases, read, tmp_path):
    case = cases("machines")
    reader = read(case.page)
    assert "1 row is far outside the training range" in reader.text("#cautions")
    reader.press(reader.page.get_by_text("Which", exact=True))
    assert f'Row {ROWS - 1} has -9999 in "sensor 2"' in reader.text("#cautions")
    features = case.tensors["features"] + np.eye(16, dtype=np.float32)[5] * 100
    features[TRAIN] = case.tensors["features"][0]
    save(tmp_path / "new.bin", case.tensors | {"features": features}, case.names)
    new = ["--features", tmp_path / "new.bin", "-o", tmp_path / "new.html"]
    engine("report", case.folder / "run", *new)
    cautions = read(tmp_path / "new.html").text("#cautions")
    assert "1 row is left out" in cautions and "unlike the training rows" in cautions


def test_rows_without_labels_are_explained_but_not_judged(cases, read, tmp_path):
    case = cases("reviews")
    save(tmp_path / "new.bin", {"features": case.tensors["features"]}, case.names)
    new = ["--features", tmp_path / "new.bin", "-o", tmp_path / "new.html"]
    engine("report", case.folder / "run", *new)
    reader = read(tmp_path / "new.html")
    assert reader.text("h2") == "Nothing here checks the model"
    for view in [*PLAIN_VIEWS, "modeller"]:
        reader.go(view)
        assert not reader.texts(".badge.good, .badge.bad"), view
        assert not re.search("NaN|undefined|null", reader.text()), view
    reader.go("classes")
    assert sum(numbers(text)[0] for text in reader.texts(".figure")) == ROWS

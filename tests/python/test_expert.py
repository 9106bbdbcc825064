"""Sets, what-ifs, questions and doubts in Python, and that they are the same as in the command."""

import json

import numpy as np
import onnx
import pandas as pd
import pytest
from conftest import engine, require_extension
from patients import QUICK, ward

import cbm_auc

require_extension()
X, stay, C = ward()
NEW_X, NEW_STAY, NEW_C = ward(100, seed=1)
y, NEW_Y = (np.where(own > 1, "long", "short") for own in (stay, NEW_STAY))


@pytest.fixture(scope="module")
def model():
    return cbm_auc.Classifier(**QUICK).fit(X, y, C)


@pytest.fixture
def command(model, tmp_path):
    """Runs a command on the new rows, and gives the lines that it writes."""
    table, features, out = (tmp_path / name for name in ("t.csv", "t.bin", "o.jsonl"))
    pd.concat([NEW_X, NEW_C], axis=1).assign(label=NEW_Y).to_csv(table, index=False)
    flags = [f"--features={table}:age..smokes", f"--concepts={table}:pain,skin"]
    engine("pack", *flags, "-o", features)
    model.save(tmp_path / "model")

    def run(name, *flags):
        engine(name, tmp_path / "model", "--features", features, "-o", out, *flags)
        lines = list(map(json.loads, out.read_text().splitlines()))
        out.unlink()
        return lines

    return run


def test_sets_questions_and_doubts_are_the_commands(model, command):
    sets = model.predict_set(NEW_X, coverage=0.95)
    rows = command("predict", "--coverage=0.95")
    assert [model.classes_[row].tolist() for row in sets] == [
        sorted(row["possible"]) for row in rows
    ]
    assert set(sets.sum(1)) == {1, 2}
    held = sets[np.arange(len(sets)), (NEW_Y == "short").astype(int)].mean()
    assert model.evaluate(NEW_X, NEW_Y, coverage=0.95)["coverage"] == pytest.approx(
        held
    )
    assert model.ask(NEW_X) == command("ask") != []
    assert model.doubts(NEW_X, NEW_Y, concepts=NEW_C) == command("doubts") != []
    with pytest.raises(ValueError, match="coverage"):
        model.predict_set(NEW_X, coverage=90)


def test_a_what_if_moves_the_unsupervised_concepts_too(model, command, tmp_path):
    change = {"pain": 5, "skin": "pale"}
    pd.DataFrame({"row": NEW_X.index} | change).to_csv(tmp_path / "if.csv", index=False)
    rows = command("predict", "--what-if", tmp_path / "if.csv")
    chances = model.predict_proba(NEW_X, what_if=change)
    assert np.array_equal(chances, np.float32([row["probabilities"] for row in rows]))
    assert model.predict(NEW_X, what_if=change).tolist() == [
        row["class"] for row in rows
    ]
    assert not np.allclose(chances, model.predict_proba(NEW_X, corrections=change))
    why = model.explain(NEW_X.iloc[3], what_if=change, label="long")
    assert why["confidence"] == pytest.approx(chances[3, 0], abs=1e-5)


def test_many_rows_are_explained_as_each_is(model):
    many = model.explain(NEW_X[:20])
    assert [why["row"] for why in many] == list(range(20))
    for row in (0, 19):
        one = model.explain(NEW_X.iloc[row])
        assert many[row]["output"] == pytest.approx(one["output"], abs=1e-4)
    assert {part["column"] for part in many[0]["columns"]} == set(X)


def test_answered_questions_are_corrections(model):
    asked = model.ask(NEW_X)
    truth = NEW_C.astype(object)
    given = pd.DataFrame(None, NEW_C.index, NEW_C.columns, object)
    for line in asked[:30]:
        cell = line["row"], line["question"]
        line["answer"] = given.loc[cell] = truth.loc[cell]
    expected = model.predict_proba(NEW_X, corrections=given)
    assert not np.allclose(expected, model.predict_proba(NEW_X))
    for answers in (asked, pd.DataFrame(asked)):
        assert np.array_equal(model.predict_proba(NEW_X, corrections=answers), expected)
    asked[30]["answer"] = "?"
    again = {(line["row"], line["question"]) for line in model.ask(NEW_X, asked)}
    assert [(line["row"], line["question"]) in again for line in asked] == (
        [False] * 31 + [True] * 69
    )
    assert model.ask(NEW_X, []) == model.ask(NEW_X)
    with pytest.raises(ValueError, match="line 1.*from 1 to 5"):
        model.predict(NEW_X, [{"row": 0, "question": "pain", "answer": 9}])


def test_a_far_value_is_unusual_and_the_export_can_say_so(model, tmp_path):
    with pytest.warns(cbm_auc.EngineWarning, match="unusual"):
        assert model.unusual(NEW_X[:2].assign(age=[60, -9999])).tolist() == [
            False,
            True,
        ]
    for unusual in (False, True):
        model.export(tmp_path / "m.onnx", unusual=unusual)
        outputs = [port.name for port in onnx.load(tmp_path / "m.onnx").graph.output]
        assert ("unusual" in outputs) == unusual

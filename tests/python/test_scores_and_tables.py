"""Scores, grades, ratings and raw tables in Python, and that they are the same as in the command."""

import json
import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from conftest import engine, require_extension
from patients import QUICK, ward

import cbm_auc

require_extension()
X, y, C = ward()
NEW_X, NEW_Y, NEW_C = ward(200, seed=1)
BANDS = ["low", "mid", "high"]


def banded(scores):
    return pd.cut(scores, [-99, -1, 3, 99], labels=BANDS)


@pytest.fixture(scope="module")
def model():
    return cbm_auc.Regressor(**QUICK).fit(X, y, C)


def test_a_frame_trains_and_predicts_as_its_csv_does(model, tmp_path):
    files = {}
    for name, parts in {"old": (X, C, y), "new": (NEW_X, NEW_C, NEW_Y)}.items():
        table, files[name] = tmp_path / f"{name}.csv", tmp_path / f"{name}.bin"
        pd.concat(parts, axis=1).assign(split="train").to_csv(table, index=False)
        flags = [f"--features={table}:age..smokes", f"--concepts={table}:pain,skin"]
        engine("pack", *flags, f"--labels={table}:stay", "-o", files[name])
    flags = [f"--{name}={value}".lower() for name, value in QUICK.items()]
    engine("train", "--features", files["old"], "--out", tmp_path / "run", *flags)
    out = tmp_path / "rows.jsonl"
    engine("predict", tmp_path / "run", "--features", files["new"], "-o", out)
    rows = pd.DataFrame(map(json.loads, out.read_text().splitlines()))
    loaded = cbm_auc.load(tmp_path / "run")
    assert type(loaded) is cbm_auc.Regressor
    for own in (model, loaded, pickle.loads(pickle.dumps(model))):
        assert own.predict(NEW_X) == pytest.approx(rows.prediction, abs=1e-3)
        ends = rows[["low", "high"]].to_numpy()
        assert own.predict_interval(NEW_X) == pytest.approx(ends, abs=1e-3)
    assert model.feature_names_in_.tolist() == list(X)
    assert model.n_features_in_ == X.shape[1]


def test_a_score_has_an_interval_and_may_be_unknown(model):
    assert model.score(NEW_X, NEW_Y) > 0.6
    scores = model.evaluate(NEW_X, NEW_Y, NEW_C, coverage=0.5)
    low, high = model.predict_interval(NEW_X, coverage=0.5).T
    assert NEW_Y.between(low, high).mean() == pytest.approx(scores["coverage"])
    assert 0.3 < scores["coverage"] < 0.7
    assert scores["target_r2"] == pytest.approx(model.score(NEW_X, NEW_Y), abs=1e-4)
    some = NEW_Y.where(NEW_Y.index < 50)
    assert model.score(NEW_X, some) == pytest.approx(model.score(NEW_X[:50], some[:50]))


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x.convert_dtypes(),
        lambda x: x.astype({"unit": "category", "smokes": "category"}),
        lambda x: x.astype(object),
        lambda x: x.assign(unit=x.unit.str.upper() + " "),
        lambda x: x.assign(smokes=x.smokes.map({True: "yes", False: "no"})),
        lambda x: x[x.columns[::-1]],
        pa.Table.from_pandas,
    ],
)
def test_new_rows_are_taken_as_typed(model, convert):
    for rows in (NEW_X, NEW_X[:1], NEW_X[NEW_X.unit == "none"][:2]):
        assert np.array_equal(model.predict(convert(rows)), model.predict(rows))


def test_rows_without_headings_may_have_words_too(model):
    with pytest.warns(cbm_auc.EngineWarning, match="no headings"):
        assert np.array_equal(model.predict(NEW_X.to_numpy()), model.predict(NEW_X))


def test_a_new_word_is_a_blank_and_is_unusual(model):
    rows = NEW_X[:3].assign(unit=["moon", None, "heart"])
    with pytest.warns(cbm_auc.EngineWarning, match="never saw"):
        assert model.unusual(rows).tolist() == [True, False, False]
        assert model.predict(rows)[0] == model.predict(rows.assign(unit=None))[0]


def test_categories_that_are_numbers_are_words():
    codes = np.arange(300) % 3
    frame = pd.DataFrame({"code": pd.Categorical(codes * 5)})
    model = cbm_auc.Classifier(**QUICK | {"model": "linear", "unsupervised": None})
    assert model.fit(frame, codes == 1).score(frame.astype(int), codes == 1) == 1


def test_ratings_are_read_and_given_in_their_own_units(model):
    own = model.predict_concepts(NEW_X)[:, 0]
    assert np.abs(own - NEW_C.pain).mean() < 0.6
    given = [5, -1, np.nan, 1, 1, 1, 1, 1]
    corrected = model.predict_concepts(NEW_X[:8], {"pain": given})[:, 0]
    assert corrected == pytest.approx([5, *own[1:3], 1, 1, 1, 1, 1], abs=1e-5)
    few = pd.DataFrame({"pain": [1] * 7 + [5]})
    assert model.evaluate(NEW_X[:8], NEW_Y[:8], few)["per_concept"][0]["rmse"] > 0.5
    for outside in (0, 6):
        for mistake in (
            lambda value: model.predict(NEW_X, {"pain": value}),
            lambda value: model.predict(NEW_X, what_if={"pain": value}),
            lambda value: model.explain(NEW_X[:1], {"pain": value}),
            lambda value: model.evaluate(NEW_X, NEW_Y, NEW_C.assign(pain=value)),
        ):
            with pytest.raises(ValueError, match="1 to 5"):
                mistake(outside)


def test_a_stray_concept_is_refused_unless_its_scale_is_stated():
    stray = {"pain": np.where(X.index == 7, 3, C.pain > 3)}
    model = cbm_auc.Regressor(**QUICK | {"epochs": 1})
    with pytest.raises(ValueError, match="row 7, column pain.*concept_scale"):
        model.fit(X, y, stray)
    model.fit(X, y, stray, concept_scale=(0, 4))
    assert model.predict_concepts(X[:1], {"pain": 4})[0, 0] == 4


def test_an_ordered_categorical_is_grades_in_its_own_order(tmp_path):
    model = cbm_auc.Classifier(**QUICK).fit(X, banded(y), C)
    model.save(tmp_path / "model")
    for own in (model, cbm_auc.load(tmp_path / "model")):
        assert own.classes_.tolist() == BANDS
        assert own.score(NEW_X, banded(NEW_Y)) > 0.6
    expected = model.predict_proba(NEW_X) @ [0, 1, 2]
    assert model.predict_expected(NEW_X) == pytest.approx(expected, abs=1e-5)
    assert model.evaluate(NEW_X, banded(NEW_Y).astype(str))["quadratic_kappa"] > 0.5
    unused = banded(y).cat.add_categories("extreme")
    assert model.fit(X, unused).classes_.tolist() == [*BANDS, "extreme"]
    assert "extreme" not in model.predict(NEW_X)
    with pytest.warns(cbm_auc.EngineWarning, match="high < low < mid.*Categorical"):
        model.set_params(task="ordinal").fit(X, banded(y).astype(str))


@pytest.mark.parametrize(
    "grades", [[2, 4, 10], [-1, 0, 1], [0.5, 1, 1.5], ["1 day", "2 days", "10 days"]]
)
def test_grades_go_by_their_numbers(grades):
    given = np.array(grades)[banded(y).cat.codes]
    model = cbm_auc.Classifier(**QUICK, task="ordinal").fit(X, given)
    assert model.classes_.tolist() == grades
    assert (model.predict(X) == given).mean() == model.score(X, given) > 0.6


@pytest.mark.parametrize(
    ("features", "labels", "message"),
    [
        (X.assign(age=["<5", *X.age[1:]]), y, 'row 0, column age: "<5".*categorical'),
        (X.assign(seen=pd.Timestamp("2020")), y, "'seen' of X holds datetime"),
        (X.assign(name=[f"p{row}" for row in X.index]), y, "400 distinct words"),
        (X.astype(object).mask(X.index.to_series() == 3, axis=0), y, "row 3 has no"),
        (X, X.unit, "y must hold numbers"),
        (X, np.c_[y, y], "1d array"),
    ],
)
def test_a_mistake_is_named(features, labels, message):
    with pytest.raises(ValueError, match=message):
        cbm_auc.Regressor(**QUICK).fit(features, labels)

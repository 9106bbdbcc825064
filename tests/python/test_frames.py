"""Frames, indexes and masks that could mislead, and cells that must mean what they do in `pack`."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from conftest import engine, require_extension
from patients import QUICK, patients
from safetensors import safe_open
from safetensors.numpy import load_file

import cbm_auc

require_extension()
X, y, C = patients()


def fit(*data, **settings):
    return cbm_auc.Classifier(**QUICK | settings).fit(*data)


@pytest.fixture(scope="module")
def model():
    return fit(X, y, C)


def test_indexes_in_different_orders_are_refused(model):
    for mistake, name in [
        (lambda: fit(X, y[::-1]), "y"),
        (lambda: fit(X, y, C[::-1]), "concepts"),
        (lambda: model.score(X, y[::-1]), "y"),
        (lambda: model.predict(X, corrections=C[::-1]), "corrections"),
        (lambda: model.predict(X, what_if={"fever": C.fever[::-1]}), "what_if"),
    ]:
        with pytest.raises(ValueError, match=f"indexes of X and {name} hold"):
            mistake()


@pytest.mark.parametrize("headings", [list(X), [0, 1, 2, 3], [7, 3, 20, 1]])
def test_reordered_columns_are_matched_by_name(headings):
    frame = X.set_axis(headings, axis=1)
    model, backwards = fit(frame, y), frame[headings[::-1]]
    for table in (backwards, pa.table({str(k): v for k, v in backwards.items()})):
        assert np.array_equal(model.predict_proba(table), model.predict_proba(frame))


def test_masked_is_unknown():
    labels = np.unique(y, return_inverse=True)[1]
    hidden = np.arange(len(X)) % 4 == 0
    both = np.c_[hidden, hidden]
    masked = fit(
        X,
        np.ma.array(np.where(hidden, 9, labels), mask=hidden),
        np.ma.array(C.to_numpy() ^ both, mask=both),
    )
    blank = fit(X, np.where(hidden, np.nan, labels), np.where(both, np.nan, C))
    assert masked.classes_.tolist() == [0, 1, 2]
    assert np.array_equal(masked.predict_proba(X), blank.predict_proba(X))
    with pytest.raises(ValueError, match="NaN at row 0, column 0"):
        fit(np.ma.array(X, mask=np.eye(*X.shape)), y)


def test_marks_and_tags_among_concepts():
    cells = {
        "p": ["0", "1", "?", "1"],
        "f": ["yes", "no", "NA", "no"],
        "tags": [["r", "q"], [], ["q"], None],
    }
    concepts = {name: column * 100 for name, column in cells.items()}
    model = fit(X, y, concepts, epochs=1)
    assert model.concept_names_[:4].tolist() == ["p", "f", "q", "r"]


@pytest.mark.parametrize(
    "convert", [np.asarray, lambda x: x, lambda x: x.assign(w="a")]
)
@pytest.mark.filterwarnings("ignore::cbm_auc.EngineWarning")
def test_a_column_far_from_zero_loses_nothing(convert):
    # f32 has steps of 128 there.
    times = convert(X.assign(heat=1.7e9 + 10 * (X.heat - 37)))
    assert fit(times, y, C).score(times, y) > 0.9


def test_a_value_outside_the_scale_is_an_error_everywhere(model):
    with pytest.raises(ValueError, match="0 to 1"):
        model.explain(X[:1], {"fever": 5})
    with pytest.raises(ValueError, match="0 to 1"):
        model.predict_proba(X[:1], {"fever": [5]})


def test_random_state_is_the_seed():
    chances = [
        fit(X, y, epochs=1, **seed).predict_proba(X)
        for seed in ({"random_state": 3}, {"seed": 3}, {"random_state": 4})
    ]
    assert np.array_equal(*chances[:2]) and not np.array_equal(*chances[1:])


def test_an_extra_column_of_any_kind_is_ignored(model):
    extra = X.assign(name=list(map(str, X.index + 0.5)), day=pd.Timestamp("2020"))
    with pytest.warns(cbm_auc.EngineWarning, match="ignored"):
        chances = model.predict_proba(extra.assign(ward=pd.Categorical(y)))
    assert np.array_equal(chances, model.predict_proba(X))


VOCABULARIES = [
    ["big", "Big ", "small", "none", "très  petit"],
    ["yes", "no", "No", "TRUE"],
    ["no", "no", "mild", "severe", "unknown"],
    ["0", "1", "1.0", "unknown"],
    [0.0, 0.25, 1.0, -1.0],
    [1, 2, 3, 4, 5],
    [True, False],
    ["red; round", "round", "Red|soft"],
    [["red", "round"], [], ["soft"]],
]
UNKNOWN = [None, np.nan, "", "NA", "n/a", "?", "-"]


def random_table(rng, vocabularies, prefix, rows=80):
    def column(words):
        marks = [UNKNOWN[at] for at in rng.choice(len(UNKNOWN), rng.integers(3))]
        cells = words * 3 + marks
        return [cells[at] for at in rng.integers(len(cells), size=rows)]

    picks = rng.choice(len(vocabularies), rng.integers(1, 5))
    return pd.DataFrame(
        {f"{prefix}{place}": column(vocabularies[at]) for place, at in enumerate(picks)}
    )


@pytest.mark.parametrize("seed", range(40))
def test_python_and_pack_read_the_same_cells(seed, tmp_path):
    from cbm_auc import _columns, _features, _labels

    rng = np.random.default_rng(seed)
    features = random_table(rng, VOCABULARIES[:7], "x").assign(last=0.5)
    concepts = random_table(rng, VOCABULARIES, "c")
    labels = pd.Series(rng.choice(["Owl", "owl ", "wren", "none", "NA", None], 80))
    table, out = tmp_path / "t.csv", tmp_path / "t.bin"
    pd.concat([features, concepts], axis=1).assign(y=labels).to_csv(table, index=False)
    keys = {"features": features, "concepts": concepts, "labels": ["y"]}
    flags = [f"--{flag}={table}:{','.join(key)}" for flag, key in keys.items()]
    engine("pack", *flags, "-o", out)
    tensors = load_file(out)
    with safe_open(out, "numpy") as file:
        metadata = {key: json.loads(text) for key, text in file.metadata().items()}

    values, names, _ = _columns.concepts(concepts, "concepts", [], None)
    assert names == metadata["concept_names"]
    np.testing.assert_array_equal(values, tensors["concepts"])
    classes, numbers = _labels.learn_classes(labels, False)
    # scikit-learn needs capitals first, and `pack` sorts in any case.
    assert classes.tolist() == sorted(metadata["class_names"])
    assert [[*classes, None][number] for number in numbers] == [
        [*metadata["class_names"], None][number] for number in tensors["labels"]
    ]
    contents, _ = _features.read(features)
    words = contents.metadata.get("feature_words", "null")
    assert json.loads(words) == metadata.get("feature_words")
    stored = tensors.get("table", tensors.get("features"))
    np.testing.assert_array_equal(
        contents.arrays["features"][0].view("f8"), stored.ravel()
    )

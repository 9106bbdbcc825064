"""What `Classifier` takes and gives, and that it is the same as the command."""

import json
import tracemalloc

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from conftest import ROOT, engine, require_extension
from patients import QUICK, patients
from safetensors.numpy import load_file, save_file

import cbm_auc

require_extension()
X, y, C = patients()
NEW_X, NEW_Y, NEW_C = patients(200, seed=1)


def fit(*data, **settings):
    return cbm_auc.Classifier(**QUICK | settings).fit(*data)


@pytest.fixture(scope="module")
def model():
    return fit(X, y, C)


def feature_file(path, X, y, C, **tensors):
    classes, labels = np.unique(y, return_inverse=True)
    tensors |= {"features": X, "labels": labels, "concepts": C}
    names = {
        "class_names": classes,
        "concept_names": C.columns,
        "feature_names": X.columns,
    }
    arrays = {key: np.ascontiguousarray(values) for key, values in tensors.items()}
    save_file(
        arrays, path, {key: json.dumps(list(value)) for key, value in names.items()}
    )
    return ["--features", path]


def engine_rows(run, features, folder):
    engine("predict", run, *features, "-o", folder / "rows.jsonl")
    return [
        json.loads(line) for line in (folder / "rows.jsonl").read_text().splitlines()
    ]


def assert_same_predictions(model, X, rows):
    assert list(map(str, model.predict(X))) == [row["class"] for row in rows]
    assert np.array_equal(
        model.predict_proba(X), np.float32([row["probabilities"] for row in rows])
    )
    concepts = [
        [row["concepts"][name] for name in model.concept_names_] for row in rows
    ]
    assert np.array_equal(model.predict_concepts(X), np.float32(concepts))


def test_fit_trains_the_weights_that_the_command_trains(model, tmp_path):
    features = feature_file(tmp_path / "x.bin", X, y, C, split=np.zeros(len(X), "u1"))
    flags = [f"--{name}={value}".lower() for name, value in QUICK.items()]
    engine("train", *features, "--out", tmp_path / "run", *flags)
    model.save(tmp_path / "own")
    ours, theirs = (
        load_file(tmp_path / "own"),
        load_file(tmp_path / "run/model.safetensors"),
    )
    assert all(np.array_equal(ours[name], theirs[name]) for name in theirs)


def test_the_command_reads_a_saved_model_as_python_does(model, tmp_path):
    saved, features = (
        tmp_path / "model",
        feature_file(tmp_path / "x.bin", NEW_X, NEW_Y, NEW_C),
    )
    model.save(saved)
    assert_same_predictions(model, NEW_X, engine_rows(saved, features, tmp_path))
    assert model.audit(NEW_X, NEW_Y, NEW_C) == engine(
        "audit", saved, *features, "--split=all"
    )
    scores = engine("eval", saved, *features, "--split=all")
    assert model.evaluate(NEW_X, NEW_Y, NEW_C).items() <= scores.items()
    flags = ["--row=0", "--set=fever=1", "--class=flu", "--versus=well"]
    explained = model.explain(
        NEW_X.iloc[0], {"fever": True}, label="flu", versus="well"
    )
    assert explained == engine("explain", saved, *features, *flags) | {"truth": None}


def test_python_reads_the_commands_models_of_every_version(demo, tmp_path):
    old = ROOT / "tests/fixtures/run-v1"
    for run, file in [(demo[0], demo[2]), (old, old / "features.bin")]:
        rows = engine_rows(run, ["--features", file], tmp_path)
        assert_same_predictions(cbm_auc.load(run), load_file(file)["features"], rows)


@pytest.mark.parametrize(
    "labels",
    [("no", "yes"), ("1", "2"), (3, 20), (-1, 1), (False, True), (1.0, 4.0), (-2, -1)],
    ids=str,
)
def test_labels_come_back_as_they_were_given_even_after_saving(labels, tmp_path):
    given = np.array(labels)[C.fever.astype(int)]
    fit(X, given).save(tmp_path / "model")
    predicted = cbm_auc.load(tmp_path / "model").predict(X)
    assert predicted.dtype == given.dtype
    assert (predicted == given).mean() > 0.9


@pytest.mark.parametrize(
    "kind", ["object", "string", "category", "Int64", "float", "list", "-1"]
)
def test_an_unknown_label_is_no_class_and_is_not_scored(kind):
    numbers, known = y.map({"flu": 0, "sepsis": 1, "well": 2}), X.index % 3 > 0
    if kind == "-1":
        labels = numbers.where(known, -1)
        with pytest.warns(cbm_auc.EngineWarning, match="134 rows have the label -1"):
            model = fit(X, labels, C)
    else:
        labels = (numbers if kind in ("Int64", "float") else y).where(known)
        labels = labels.tolist() if kind == "list" else labels.astype(kind)
        model = fit(X, labels, C)
    assert len(model.classes_) == 3
    right = model.predict_proba(X).argmax(1) == numbers
    assert model.score(X, labels) == pytest.approx(right[known].mean())
    assert right.mean() > 0.85


def test_a_matrix_of_targets_is_matched_by_its_headings():
    targets = C.astype(float).mask(np.eye(len(C), 2, dtype=bool))
    model = fit(X, targets)
    assert model.classes_.tolist() == ["fever", "racing"]
    assert model.score(NEW_X, NEW_C) > 0.85
    assert (
        model.score(NEW_X, NEW_C[["racing", "fever"]])
        == (model.predict(NEW_X) == NEW_C).all(axis=1).mean()
    )


def test_features_and_concepts_are_matched_by_their_headings(model):
    backwards = NEW_X[NEW_X.columns[::-1]]
    assert np.array_equal(model.predict_proba(backwards), model.predict_proba(NEW_X))
    assert model.audit(backwards, NEW_Y, NEW_C[["racing", "fever"]]) == model.audit(
        NEW_X, NEW_Y, NEW_C
    )
    with pytest.raises(ValueError, match="missing.*salt"):
        model.predict(NEW_X.drop(columns="salt"))
    with pytest.warns(cbm_auc.EngineWarning, match="no headings") as caught:
        model.predict(NEW_X.to_numpy())
    assert caught[0].filename == __file__


def test_a_column_of_words_is_a_group_and_a_blank_is_unknown():
    words = pd.DataFrame(
        {
            "pulse": np.where(C.racing, "Fast", "slow"),
            "fever": np.where(C.fever, "Yes", "no"),
        }
    )
    words.loc[::5, "pulse"], words.loc[1::5, "pulse"] = (
        None,
        words.pulse[1::5].str.lower(),
    )
    numbers = np.float32([C.racing, ~C.racing, C.fever]).T
    numbers[::5, :2] = np.nan
    model = fit(X, y, words)
    assert model.concept_names_[:3].tolist() == ["pulse::Fast", "pulse::slow", "fever"]
    assert np.array_equal(model.predict_proba(X), fit(X, y, numbers).predict_proba(X))
    corrected = model.predict_concepts(X[:2], corrections={"pulse": ["SLOW", None]})
    assert corrected[0, :2].tolist() == [0, 1]
    assert np.array_equal(corrected[1], model.predict_concepts(X[:2])[1])


def test_corrections_change_only_what_they_name(model):
    own, nothing = model.predict_proba(NEW_X), np.full((len(NEW_X), 2), np.nan)
    np.testing.assert_allclose(
        model.predict_proba(NEW_X, corrections=nothing), own, atol=1e-6
    )
    feverish = model.predict_proba(
        NEW_X, corrections=pd.DataFrame({"fever": [1] * len(NEW_X)})
    )
    assert feverish[0, 2] == pytest.approx(
        model.explain(NEW_X[:1], {"fever": 1}, label="well")["confidence"], abs=1e-5
    )
    assert feverish[:, 2].mean() < own[:, 2].mean() - 0.1
    some = fit(X, y, C, named=1)
    corrected = some.predict_concepts(NEW_X, corrections=NEW_C.to_numpy())
    assert np.array_equal(corrected[:, 0], NEW_C[some.concept_names_[0]])


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x.astype("f2"),
        lambda x: x.astype(">f8"),
        lambda x: x.astype("i2"),
        lambda x: x.tolist(),
        np.asfortranarray,
        lambda x: np.repeat(x, 2, axis=1)[:, ::2],
        lambda x: pd.DataFrame(x).astype("Float64"),
        lambda x: torch.tensor(x, requires_grad=True),
        lambda x: torch.tensor(x).bfloat16(),
    ],
)
def test_every_kind_of_array_gives_the_same_model(convert):
    # Small whole numbers are exact in every type.
    exact = ((X - X.mean()) / X.std() * 20).round().to_numpy("f4")
    tensors = (
        torch.tensor(C.fever.to_numpy()).long(),
        torch.tensor(C.to_numpy()).bfloat16(),
    )
    expected = fit(exact, C.fever.astype(int), C.to_numpy(), epochs=2)
    model = fit(convert(exact), *tensors, epochs=2)
    assert np.array_equal(
        model.predict_proba(convert(exact)), expected.predict_proba(exact)
    )
    assert model.explain(convert(exact)[:1]) == expected.explain(exact[0])


@pytest.mark.parametrize(
    "convert", [np.asarray, lambda x: x.astype("f8"), torch.tensor]
)
def test_an_array_is_not_copied(convert):
    features = convert(np.random.default_rng(0).random((2000, 1000), "f4"))
    tracemalloc.start()
    fit(features, np.arange(2000) % 2, model="linear", unsupervised=None, epochs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < features.nbytes / 4


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda m: cbm_auc.Classifier(epoch=3), TypeError, "did you mean 'epochs'"),
        (lambda m: fit(X, y, batch_size=1), ValueError, "'1' for `batch_size`"),
        (lambda m: fit(X, y, winners=9), ValueError, "`winners` is 9"),
        (lambda m: fit(X, y, device="tpu"), ValueError, "expected auto, cpu"),
        (lambda m: fit(X.mask(X > 250).to_numpy(), y), ValueError, "NaN at row"),
        (lambda m: fit(X, y[:9]), ValueError, "9 rows"),
        (lambda m: fit(X, X.heat), ValueError, "continuous"),
        (lambda m: fit(X, [1, "a"] * 200), ValueError, "mixes texts and numbers"),
        (lambda m: fit(X, y, task="regression"), ValueError, "Regressor"),
        (lambda m: m.predict_expected(X), ValueError, "only grades"),
        (
            lambda m: fit(X, y, C * 2 - 1),
            ValueError,
            "0 for absent, and NaN for unknown",
        ),
        (
            lambda m: m.predict(X, corrections={"fevre": C.fever}),
            ValueError,
            'did you mean "fever"',
        ),
        (lambda m: m.predict(X, corrections=C[:9]), ValueError, r"needs \(400, 2\)"),
        (lambda m: m.save("no/such/folder/model"), FileNotFoundError, "cannot write"),
        (lambda m: cbm_auc.load("no-such-model"), FileNotFoundError, "no-such-model"),
        (lambda m: cbm_auc.load(__file__), ValueError, "not a safetensors file"),
    ],
)
def test_a_mistake_is_named(model, mistake, error, message):
    with pytest.raises(error, match=message):
        mistake(model)


def test_scores_of_training_rows_come_with_a_warning(model):
    with pytest.warns(cbm_auc.EngineWarning, match="training rows"):
        model.audit(X, y, C)


def test_the_report_is_a_file_and_shows_inline(model, tmp_path):
    texts = [f"<b>note {row}</b>" for row in range(len(NEW_X))]
    report = model.report(
        NEW_X, NEW_Y, NEW_C, path=tmp_path / "r.html", title="Ward & co", texts=texts
    )
    assert (tmp_path / "r.html").read_text() == report.html
    assert "fever" in report.html and "<b>note" not in report.html
    assert report._repr_html_().count("<") == 2 and len(repr(report)) < 300
    assert "fever" in model.report(NEW_X).html
    model.save(tmp_path / "model")
    with pytest.raises(ValueError, match="is a trained model"):
        model.report(NEW_X, path=tmp_path / "model")


def test_export(model, tmp_path):
    model.export(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    [logits] = session.run(["logits"], {"features": NEW_X.to_numpy("f4")})
    np.testing.assert_allclose(logits, model.predict_logits(NEW_X), atol=1e-4)

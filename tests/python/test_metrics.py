"""`eval` agrees with scikit-learn on what `predict` gives."""

import json

import numpy as np
import pytest
from conftest import engine
from safetensors.numpy import load_file, save_file
from sklearn import linear_model, metrics, multiclass

ROWS, CLASSES, CONCEPTS = 500, 9, 5
TRAIN, TEST = slice(0, 300), slice(300, None)


def scored(folder, model, *more, multilabel=False, unknown=0.0, relabel=None):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(ROWS, 12)).astype("f4")
    noisy = x[:, :CLASSES] + rng.normal(size=(ROWS, CLASSES))
    labels = (noisy > 1.5).astype("u1") if multilabel else noisy.argmax(1)
    labels = relabel(labels, rng) if relabel else labels
    truth = (x[:, -CONCEPTS:] + rng.normal(size=(ROWS, CONCEPTS)) > 0.5).astype("f4")
    truth[rng.random(truth.shape) < unknown] = np.nan
    split = np.where(np.arange(ROWS) < TRAIN.stop, 0, 2)
    tensors = {"features": x, "labels": labels, "concepts": truth, "split": split}
    save_file(tensors, folder / "data.bin")

    run, features = folder / "run", ["--features", folder / "data.bin"]
    flags = ["--model", model, "--epochs", 30, "--unsupervised", 4, "--precision=f32"]
    flags += ["--search=false"]
    scores = engine("train", *features, "--out", run, *flags, *more)["test"]
    assert scores == engine("eval", run, *features)
    engine("predict", run, *features, "-o", folder / "p.jsonl")
    lines = [json.loads(line) for line in (folder / "p.jsonl").read_text().splitlines()]
    c = np.array([list(line["concepts"].values()) for line in lines])
    return scores, lines, c, labels, truth


def f1(truth, predicted, average):
    return metrics.f1_score(truth, predicted, average=average, zero_division=np.nan)


def check(scores, **expected):
    assert {key: scores[key] for key in expected} == pytest.approx(expected, abs=1e-4)


def test_single_label_and_concepts(tmp_path):
    scores, _, c, labels, truth = scored(tmp_path, "cbm")
    head = load_file(tmp_path / "run/model.safetensors")
    c, labels, truth = c[TEST], labels[TEST], truth[TEST]
    logits = c @ head["head.weight"].T + head["head.bias"]
    correlations = np.corrcoef(truth.T, c.T)[:CONCEPTS, CONCEPTS:]
    check(
        scores,
        accuracy=metrics.accuracy_score(labels, logits.argmax(1)),
        error=metrics.zero_one_loss(labels, logits.argmax(1)),
        top5=metrics.top_k_accuracy_score(labels, logits, k=5),
        concept_error=metrics.hamming_loss(truth, c > 0.5),
        concept_rmse=metrics.mean_squared_error(truth, c) ** 0.5,
        concept_auc=metrics.roc_auc_score(truth, c),
        concept_mf1=f1(truth, c > 0.5, "macro"),
        concept_f1_all=f1(truth, c > 0.5, "samples"),
        r2=(correlations**2).max(1).mean(),
    )


def test_multi_label_with_empty_rows_and_unknown_concepts(tmp_path):
    scores, lines, c, labels, truth = scored(
        tmp_path, "cbm-auc", multilabel=True, unknown=0.2
    )
    on = np.array([list(line["confidence"].values()) for line in lines])[TEST] > 0.5
    labels, truth, c = labels[TEST], truth[TEST], c[TEST, :CONCEPTS]
    assert ((labels | on).sum(1) == 0).any()
    known = ~np.isnan(truth)
    columns = zip(truth.T, c.T, known.T, strict=True)
    check(
        scores,
        mf1=f1(labels, on, "macro"),
        f1_all=f1(labels, on, "samples"),
        concept_error=metrics.zero_one_loss(truth[known], c[known] > 0.5),
        concept_auc=np.mean([metrics.roc_auc_score(t[k], p[k]) for t, p, k in columns]),
    )
    assert scores["f1"] == pytest.approx(f1(labels, on, None))


def test_the_probe_of_a_model_without_named_concepts(tmp_path):
    scores, _, c, _, truth = scored(tmp_path, "m-senn", "--calibrate=false")
    probed = (
        linear_model.LinearRegression().fit(c[TRAIN], truth[TRAIN]).predict(c[TEST])
    )
    check(
        scores,
        concept_error=metrics.hamming_loss(truth[TEST], probed > 0.5),
        concept_rmse=metrics.mean_squared_error(truth[TEST], probed) ** 0.5,
    )


def probabilities(lines):
    return np.array([line["probabilities"] for line in lines])[TEST]


def ece(claimed, came_true):
    bins = np.minimum((claimed * 15).astype(int), 14)
    return np.abs(np.bincount(bins, claimed - came_true)).sum() / len(claimed)


def column(table, key):
    return [np.nan if row[key] is None else row[key] for row in table]


@pytest.mark.parametrize("classes", [2, CLASSES])
def test_the_scores_of_classes_leave_out_unlabelled_rows(tmp_path, classes):
    def relabel(labels, rng):
        labels = (labels > 6).astype(int) if classes == 2 else labels
        return np.where(rng.random(ROWS) < 0.2, -1, labels)

    scores, lines, c, labels, truth = scored(tmp_path, "cbm-auc", relabel=relabel)
    known = labels[TEST] >= 0
    y, p = labels[TEST][known], probabilities(lines)[known]
    ranked = (y, p[:, 1]) if classes == 2 else (np.eye(classes)[y], p)
    check(
        scores,
        rows=known.sum(),
        nll=metrics.log_loss(y, p / p.sum(1, keepdims=True)),
        ece=ece(p.max(1), p.argmax(1) == y),
        balanced_accuracy=metrics.balanced_accuracy_score(y, p.argmax(1)),
        macro_f1=f1(y, p.argmax(1), "macro"),
        roc_auc=metrics.roc_auc_score(*ranked),
        average_precision=metrics.average_precision_score(*ranked),
        constant_guess=np.bincount(y).max() / len(y),
    )
    expected = metrics.precision_recall_fscore_support(
        y, p.argmax(1), zero_division=np.nan
    )
    for key, values in zip(
        ["precision", "recall", "f1", "rows"], expected, strict=True
    ):
        assert column(scores["per_class"], key) == pytest.approx(values, nan_ok=True)
    mistakes = metrics.confusion_matrix(y, p.argmax(1)) * (1 - np.eye(classes))
    confused = [str(row.argmax()) if row.any() else None for row in mistakes]
    assert [row["confused_with"] for row in scores["per_class"]] == confused
    truth, c = truth[TEST][known], c[TEST][known, :CONCEPTS]
    table = scores["per_concept"]
    assert column(table, "known") == [len(y)] * CONCEPTS
    assert column(table, "f1") == pytest.approx(f1(truth, c > 0.5, None))
    areas = metrics.roc_auc_score(truth, c, average=None)
    assert column(table, "roc_auc") == pytest.approx(areas)


def test_the_scores_of_labels_leave_out_unknown_targets(tmp_path):
    def relabel(labels, rng):
        return np.where(rng.random(labels.shape) < 0.2, np.nan, labels).astype("f4")

    scores, lines, _, y, _ = scored(tmp_path, "cbm", multilabel=True, relabel=relabel)
    y, p = y[TEST], probabilities(lines)
    known = ~np.isnan(y)
    pairs = [(t[k], q[k]) for t, q, k in zip(y.T, p.T, known.T, strict=True)]

    def mean(score, decided=False):
        return np.mean([score(t, q > 0.5 if decided else q) for t, q in pairs])

    check(
        scores,
        nll=metrics.log_loss(y[known], p[known]),
        ece=ece(p[known], y[known]),
        balanced_accuracy=mean(metrics.balanced_accuracy_score, decided=True),
        macro_f1=mean(metrics.f1_score, decided=True),
        roc_auc=mean(metrics.roc_auc_score),
        average_precision=mean(metrics.average_precision_score),
    )


@pytest.mark.parametrize("model", ["cbm-auc", "cbm", "cem"])
def test_the_size_of_an_explanation_is_that_of_explain(tmp_path, model):
    def relabel(labels, _):
        return np.where(np.arange(ROWS) < TRAIN.stop + 12, labels, -1)

    scores, *_ = scored(tmp_path, model, relabel=relabel)
    inputs, sizes = [tmp_path / "run", "--features", tmp_path / "data.bin"], []
    for row in range(TRAIN.stop, TRAIN.stop + 12):
        terms = engine("explain", *inputs, "--row", row)["contributions"]
        covered = np.sort([abs(term["contribution"]) for term in terms])[::-1].cumsum()
        sizes.append(1 + (covered < 0.95 * covered[-1]).sum())
    check(scores, explanation_size=np.mean(sizes))


def test_withheld_concepts_are_matched_with_unsupervised_units(tmp_path):
    scores, lines, c, _, truth = scored(tmp_path, "cbm-auc", "--named", 2, unknown=0.3)
    c, truth = c[TEST], truth[TEST]

    def best_square(label, units):
        known = ~np.isnan(label)
        varying = [unit[known] for unit in units.T if unit[known].std() > 0]
        return max(np.corrcoef(label[known], unit)[0, 1] ** 2 for unit in varying)

    named = lines[0]["concepts"]
    withheld = [truth[:, j] for j in range(CONCEPTS) if f"concept_{j}" not in named]
    assert len(withheld) == 3
    check(
        scores,
        r2=np.mean([best_square(label, c) for label in truth.T]),
        withheld_r2=np.mean([best_square(label, c[:, 2:]) for label in withheld]),
    )


@pytest.mark.parametrize("multilabel", [False, True])
def test_the_true_concepts_alone_score_as_logistic_regression(tmp_path, multilabel):
    rng = np.random.default_rng(0)
    c = (rng.random((2000, 12)) < 0.3).astype("f4")
    noisy = c @ rng.normal(size=(12, 4)) + rng.normal(size=(2000, 4))
    y = (noisy > 0.5).astype("u1") if multilabel else noisy.argmax(1)
    x, split = c + rng.normal(size=c.shape).astype("f4"), np.repeat([0, 2], 1000)
    tensors = {"features": x, "labels": y, "concepts": c, "split": split}
    save_file(tensors, tmp_path / "data.bin")
    inputs = [tmp_path / "run", "--features", tmp_path / "data.bin"]
    engine("train", "--out", *inputs, "--model", "cbm", "--epochs", 5)
    audit = engine("audit", *inputs)

    head = linear_model.LogisticRegression(tol=1e-8, max_iter=1000)
    head = multiclass.OneVsRestClassifier(head) if multilabel else head
    answers = head.fit(c[:1000], y[:1000]).predict(c[1000:])
    expected = f1(y[1000:], answers, "macro" if multilabel else "micro")
    assert audit["true_concepts_only"] == pytest.approx(expected, abs=0.003)

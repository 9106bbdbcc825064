"""`eval` agrees with scikit-learn on what `predict` gives."""

import json

import numpy as np
import pytest
from conftest import engine
from safetensors.numpy import load_file, save_file
from sklearn import linear_model, metrics

ROWS, CLASSES, CONCEPTS = 500, 9, 5
TRAIN, TEST = slice(0, 300), slice(300, None)


def scored(folder, model, multilabel=False, unknown=0.0):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(ROWS, 12)).astype("f4")
    noisy = x[:, :CLASSES] + rng.normal(size=(ROWS, CLASSES))
    labels = (noisy > 1.5).astype("u1") if multilabel else noisy.argmax(1)
    truth = (x[:, -CONCEPTS:] + rng.normal(size=(ROWS, CONCEPTS)) > 0.5).astype("f4")
    truth[rng.random(truth.shape) < unknown] = np.nan
    split = np.where(np.arange(ROWS) < TRAIN.stop, 0, 2)
    tensors = {"features": x, "labels": labels, "concepts": truth, "split": split}
    save_file(tensors, folder / "data.bin")

    run, features = folder / "run", ["--features", folder / "data.bin"]
    flags = ["--model", model, "--epochs", 30, "--unsupervised", 4, "--precision=f32"]
    scores = engine("train", *features, "--out", run, *flags)["test"]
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
    scores, lines, c, labels, truth = scored(tmp_path, "cbm-auc", True, 0.2)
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
    scores, _, c, _, truth = scored(tmp_path, "m-senn")
    probed = (
        linear_model.LinearRegression().fit(c[TRAIN], truth[TRAIN]).predict(c[TEST])
    )
    check(
        scores,
        concept_error=metrics.hamming_loss(truth[TEST], probed > 0.5),
        concept_rmse=metrics.mean_squared_error(truth[TEST], probed) ** 0.5,
    )

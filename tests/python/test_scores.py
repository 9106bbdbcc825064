"""Scores, grades and raw tables agree with PyTorch, scikit-learn and onnxruntime."""

import json

import numpy as np
import pytest
import torch
from conftest import engine
from safetensors.numpy import load_file, save_file
from sklearn import metrics
from test_export import every_model, exported, trained

ROWS, SITES = 600, ["North", "south east", "West"]
TEST = slice(450, None)


def table(path, task, time=0.0):
    """A number, a word, a number with blanks and a time; a rating and a category."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(ROWS, 4))
    site = rng.integers(3, size=ROWS)
    rating = np.clip(np.round(3 + x[:, 0] + 0.5 * x[:, 3]), 1, 5)
    score = 100 + 10 * rating + 5 * site + 4 * rng.normal(size=ROWS)
    cells = np.column_stack([x[:, 0], site, x[:, 2], time + 100 * x[:, 3]])
    cells[x[:, 1] > 1, 2] = np.nan
    grades = np.digitize(score, [122, 135, 148])
    tensors = {
        "table": cells if time else cells.astype("f4"),
        task: score if task == "scores" else grades,
        "concepts": np.column_stack([rating, np.eye(3)[(site + (x[:, 1] > 1)) % 3]]),
        "split": np.digitize(np.arange(ROWS), [350, TEST.start]),
    }
    lists = {
        "feature_names": ["size", "site", "dose", "time"],
        "feature_words": [None, SITES, None, None],
        "concept_names": ["rating", "kind::a", "kind::b", "kind::c"],
        "feature_file_version": 2,
    }
    if task == "grades":
        lists["class_names"] = ["1", "2", "3", "5"]
    metadata = {key: json.dumps(value) for key, value in lists.items()}
    save_file(tensors, path, metadata)
    return tensors, metadata


def predicted(run, file, *flags):
    out = file.with_suffix(".jsonl")
    engine("predict", run, "--features", file, "-o", out, *flags)
    return [json.loads(line) for line in out.read_text().splitlines()]


@pytest.mark.parametrize("task", ["scores", "grades"])
def test_the_scores_are_scikit_learns(tmp_path, task):
    tensors, _ = table(file := tmp_path / "data.bin", task)
    run = trained(file, tmp_path, "--epochs 20")
    scores, rows = engine("eval", run, "--features", file), predicted(run, file)[TEST]
    labels, concepts = tensors[task][TEST], tensors["concepts"][TEST]
    truth = labels if task == "scores" else np.array([1, 2, 3, 5])[labels]
    guesses = [row["prediction"] for row in rows]
    values = np.array([list(row["concepts"].values()) for row in rows])
    kinds = concepts[:, 1:].argmax(1), values[:, 1:4].argmax(1)
    found = (
        scores | scores["per_group"][0] | {"rating": scores["per_concept"][0]["rmse"]}
    )
    expected = {
        "rmse": metrics.root_mean_squared_error(truth, guesses),
        "mae": metrics.mean_absolute_error(truth, guesses),
        "target_r2": metrics.r2_score(truth, guesses),
        "constant_guess": truth.std(),
        "rating": metrics.root_mean_squared_error(concepts[:, 0], values[:, 0]),
        "accuracy": metrics.accuracy_score(*kinds),
        "macro_f1": metrics.f1_score(*kinds, average="macro"),
    }
    if task == "grades":
        chosen = [row["class_index"] for row in rows]
        expected["quadratic_kappa"] = metrics.cohen_kappa_score(
            labels, chosen, weights="quadratic"
        )
        expected["nll"] = metrics.log_loss(
            labels, [row["probabilities"] for row in rows]
        )
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=1e-3)
    assert scores["target_r2"] > 0.5


@pytest.mark.parametrize("task", ["scores", "grades"])
@pytest.mark.parametrize("model", every_model())
def test_onnx_reads_rows_as_they_were_typed(tmp_path, model, task):
    time = 1.7e9 * (task == "scores")
    tensors, metadata = table(file := tmp_path / "data.bin", task, time)
    run = trained(file, tmp_path, f"--model {model}")
    # Four rows are unusual: a far value, a new word, and two blanks where training had none.
    cells, words = tensors["table"], np.array([*SITES, "Moon", ""], object)
    cells[0, 0], cells[1, 1], cells[2, 1], cells[3, 0] = -9999, 3, np.nan, np.nan
    metadata["feature_words"] = json.dumps([None, list(words[:4]), None, None])
    save_file(tensors, file, metadata)
    sites = words[np.nan_to_num(cells[:, [1]], nan=4).astype(int)]
    sites[4:9, 0] = [site.upper() for site in sites[4:9, 0]]
    inputs, flags, edits = {"features": cells[:, [0, 2, 3]], "words": sites}, [], []
    if model in ("cbm-auc", "cbm", "cem", "pcbm"):
        inputs["corrections"] = np.full((ROWS, 4), -1, "f4")
        inputs["corrections"][5, 0], inputs["corrections"][6, 2] = 4.5, 0
        (tmp_path / "c.csv").write_text("row,rating,kind::b\n5,4.5,\n6,,0\n")
        flags, edits = ["--corrections"], ["--corrections", tmp_path / "c.csv"]

    session, rows = (
        exported(run, tmp_path, "--unusual", *flags),
        predicted(run, file, *edits),
    )
    assert [row["unusual"] for row in rows[:5]] == [True] * 4 + [False]
    names = [port.name for port in session.get_outputs()]
    assert "prediction" in names and ("low" in names) == (task == "scores")
    for name, values in list(zip(names, session.run(None, inputs), strict=True))[1:]:
        own = [
            list(row[name].values()) if name == "concepts" else row[name]
            for row in rows
        ]
        np.testing.assert_allclose(
            values, np.reshape(own, values.shape), atol=2e-3, err_msg=name
        )
    if flags:
        inputs["corrections"][7, 0] = 6
        [prediction] = session.run(["prediction"], inputs)
        assert np.flatnonzero(np.isnan(prediction)).tolist() == [7]


@pytest.mark.parametrize("task", ["scores", "grades"])
def test_the_losses_are_pytorchs(tmp_path, task):
    torch.manual_seed(0)
    x, head = torch.randn(40, 5), torch.nn.Linear(5, 1)
    grades = torch.bucketize(x[:, 0] + torch.randn(40), torch.tensor([-1.0, 0, 0.5]))
    y = 30 + 7 * x[:, 1] + torch.randn(40) if task == "scores" else grades
    tensors = {"features": x.numpy(), task: y.numpy(), "split": np.zeros(40, "u1")}
    save_file(tensors, tmp_path / "data.bin", {"feature_file_version": "2"})
    # The saved weights give the score in its own units, and training has it standardised.
    centre, spread = (y.mean(), y.std(correction=0)) if task == "scores" else (0, 1)
    start = {
        "head.weight": head.weight * spread,
        "head.bias": head.bias * spread + centre,
    }
    save_file(
        {name: own.detach().numpy() for name, own in start.items()}, tmp_path / "start"
    )

    shares = (grades.bincount() + 0.5).cumsum(0)
    cuts = (shares[:-1] / shares[-1]).logit()
    optimiser = torch.optim.SGD(head.parameters(), 0.05, 0.9)
    for _ in range(6):
        above = torch.nn.functional.pad((head(x) - cuts).sigmoid(), (1, 0), value=1)
        chances = -torch.nn.functional.pad(above, (0, 1)).diff()
        loss = -chances[range(40), grades].log().mean()
        if task == "scores":
            loss = (head(x)[:, 0] - (y - centre) / spread).square().mean()
        optimiser.zero_grad()
        (loss + 0.1 * head.weight.norm(dim=0).sum()).backward()
        optimiser.step()

    flags = "--preset cub --model linear --optimizer sgd --lr 0.05 --lasso 0.1 --epochs 6 --keep last --precision f32"
    engine(
        "train",
        "--features",
        tmp_path / "data.bin",
        "--init",
        tmp_path / "start",
        "--out",
        tmp_path / "run",
        *flags.split(),
    )
    saved = load_file(tmp_path / "run/model.safetensors")
    found = np.append(saved["head.weight"], saved["head.bias"] - float(centre))
    wanted = torch.cat([head.weight[0], head.bias]).detach().numpy()
    # Grades get the scale of their logit afterwards, with their cuts.
    scale = float(spread) if task == "scores" else found[0] / wanted[0]
    np.testing.assert_allclose(found / scale, wanted, atol=1e-4)

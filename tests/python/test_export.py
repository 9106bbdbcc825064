"""onnxruntime, on what `engine export` writes, gives the engine's own results."""

import json
import re
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
from conftest import ENGINE, ROOT, engine
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

ROWS = 1000
CONCEPTS = ["fever", "cough::dry", "cough::wet"]


def every_model():
    """The choices of --model, from the message that refuses any other."""
    command = [ENGINE, "train", "--model", "?"]
    message = subprocess.run(command, capture_output=True, text=True, check=False)
    return re.search(r"possible values: (.*)\]", message.stderr)[1].split(", ")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Columns in different units, so that a file without the scaling would be far off."""
    folder, rng = tmp_path_factory.mktemp("export"), np.random.default_rng(0)
    causes = rng.normal(size=(ROWS, 7))
    features = (causes * [1, 50, 0.01, 3, 1, 1, 9] + [0, 300, 0, -5, 0, 1, 0]).astype(
        "f4"
    )
    labels = {"single": causes[:, :4].argmax(1), "multi": causes[:, 1:4] > 0}
    names = {"concept_names": CONCEPTS, "feature_names": list("abcdefg")}
    for task, values in labels.items():
        tensors = {
            "features": features,
            "labels": values,
            "concepts": causes[:, :3] > 0,
        }
        metadata = {key: json.dumps(value) for key, value in names.items()}
        save_file(tensors, folder / task, metadata)
    return folder


def trained(file, folder, flags=""):
    engine(
        "train",
        "--features",
        file,
        "--out",
        folder / "run",
        "--epochs",
        4,
        "--search=false",
        *flags.split(),
    )
    return folder / "run"


def exported(run, folder, *flags):
    engine("export", run, "-o", folder / "model.onnx", *flags)
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    nodes = onnx.load(folder / "model.onnx").graph.node
    assert all(node.domain == "" or node.op_type == "LabelEncoder" for node in nodes)
    return onnxruntime.InferenceSession(folder / "model.onnx")


def predicted(run, file, folder, *flags):
    """The engine's probabilities and concepts."""
    engine("predict", run, "--features", file, "-o", folder / "rows.jsonl", *flags)
    rows = [
        json.loads(line) for line in (folder / "rows.jsonl").read_text().splitlines()
    ]
    concepts = [list(row["concepts"].values()) for row in rows]
    return np.array([row["probabilities"] for row in rows]), np.array(concepts)


def assert_agrees(run, file, folder):
    session, features = exported(run, folder), load_file(file)["features"].astype("f4")
    expected = predicted(run, file, folder)
    for rows in (slice(None), slice(5, 6), slice(0, 0)):
        found = session.run(["probabilities", "concepts"], {"features": features[rows]})
        for ours, theirs in zip(expected, found, strict=True):
            np.testing.assert_allclose(theirs, ours[rows], atol=1e-4, rtol=0)
    return session


@pytest.mark.parametrize("task", ["single", "multi"])
@pytest.mark.parametrize("model", every_model())
def test_every_model(files, tmp_path, model, task):
    run = trained(files / task, tmp_path, f"--model {model}")
    assert_agrees(run, files / task, tmp_path)


@pytest.mark.parametrize(
    "flags",
    [
        "--adapter 9 --concept-loss bce --theta-hidden 7,5 --winners 3",
        "--winners 0 --named 2",
        "--model m-senn --winners 1 --decoder",
        "--model pcbm --residual",
        "--model cem --named 1",
    ],
)
def test_other_shapes_of_model_and_their_logits(files, tmp_path, flags):
    file = files / "single"
    run = trained(file, tmp_path, flags)
    session = assert_agrees(run, file, tmp_path)
    [logits] = session.run(["logits"], {"features": load_file(file)["features"]})
    own = engine("explain", run, "--features", file, "--row", 9, "--class", 2)
    assert logits[9, 2] == pytest.approx(own["logit"], abs=1e-4)


def test_a_model_of_version_1(tmp_path):
    run = ROOT / "tests/fixtures/run-v1"
    assert_agrees(run, run / "features.bin", tmp_path)


def test_a_tie_goes_to_the_lower_concept(files, tmp_path):
    run = trained(files / "single", tmp_path, "--unsupervised 5 --winners 3")
    with safe_open(run / "model.safetensors", "numpy") as file:
        metadata, weights = file.metadata(), load_file(run / "model.safetensors")
    weights["concepts.weight"][3:] = 0
    weights["concepts.bias"][3:] = [1, 0.5, 1, 1, 2]
    save_file(weights, tmp_path / "tied", metadata)
    session = assert_agrees(tmp_path / "tied", files / "single", tmp_path)
    [concepts] = session.run(["concepts"], {"features": np.zeros((1, 7), "f4")})
    assert concepts[0, 3:].tolist() == [1, 0, 1, 0, 2]


@pytest.mark.parametrize("model", ["cbm-auc", "cbm", "cem", "pcbm"])
def test_corrections(files, tmp_path, model):
    file = files / "single"
    run = trained(file, tmp_path, f"--model {model}")
    corrections = np.full((ROWS, 3), np.nan, "f4")
    corrections[4], corrections[7, 0] = [1, 0, 0.5], 0
    inputs = {"features": load_file(file)["features"], "corrections": corrections}
    logits, _, concepts = exported(run, tmp_path, "--corrections").run(None, inputs)
    settings = {4: "fever=1 cough::dry=0 cough::wet=0.5", 7: "fever=0", 8: ""}
    for row, pairs in settings.items():
        flags = [f"--set={pair}" for pair in pairs.split()]
        own = engine("explain", run, "--features", file, "--row", row, *flags)
        assert logits[row, own["class_index"]] == pytest.approx(own["logit"], abs=1e-4)
        values = [term["value"] for term in own["contributions"]]
        assert concepts[row] == pytest.approx(values, abs=1e-4)


def test_the_names_are_in_the_metadata(files, tmp_path):
    run = trained(files / "multi", tmp_path, "--unsupervised 1")
    stored = exported(run, tmp_path).get_modelmeta().custom_metadata_map
    metadata = {key: json.loads(text) for key, text in stored.items()}
    assert metadata["concept_names"] == [*CONCEPTS, "unsupervised_0"]
    assert metadata["class_names"] == ["0", "1", "2"]
    assert metadata["feature_names"] == list("abcdefg")
    assert (metadata["named_concepts"], metadata["multilabel"]) == (3, True)


def test_what_is_refused(files, tmp_path):
    run = trained(files / "single", tmp_path, "--model multitask")
    model = (run / "model.safetensors").read_bytes()
    refusals = {
        "takes no --corrections": ["-o", tmp_path / "x.onnx", "--corrections"],
        "a trained model": ["-o", run / "model.safetensors"],
    }
    for cause, flags in refusals.items():
        command = [ENGINE, "export", run, *flags]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
    assert (run / "model.safetensors").read_bytes() == model
    assert not (tmp_path / "x.onnx").exists()

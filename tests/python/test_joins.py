"""However a table's parts are shuffled, sharded, re-indexed and saved, each row keeps its own label
and concept, or the engine stops and says what to do."""

import subprocess
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from conftest import ENGINE, require_extension
from safetensors.numpy import load_file

ROWS = 48
SEEDS = 400
NUMBER = np.arange(ROWS)
# The first feature is the row's number and a half, which says what the row should get.
TABLE = pd.DataFrame(
    {
        "a": NUMBER + 0.5,
        "b": np.sin(NUMBER).round(3),
        "label": NUMBER * 3 // ROWS,
        "wet": NUMBER % 2,
    }
)
PARTS = {"features": ["a", "b"], "labels": ["label"], "concepts": ["wet"]}
KEYS = {
    "words": {"barcode": [f"s{row}" for row in NUMBER]},
    "numbers": {"accession": 5000 + 7 * NUMBER},
    "two columns": {
        "ward": [f"w{row // 4}" for row in NUMBER],
        "bed": list("pqrs") * 12,
    },
    "row numbers": {},
    "nothing": {},
}


@dataclass
class Part:
    frame: pd.DataFrame
    needs_index: bool


def with_key(frame, order, key, random):
    """A part in the given order, which still holds what is needed to undo that."""
    frame = frame.assign(**KEYS[key]).iloc[order]
    if key == "row numbers":
        return Part(frame, needs_index=not np.array_equal(order, NUMBER))
    if key != "nothing" and random.random() < 0.4:
        return Part(frame.set_index(list(KEYS[key])), needs_index=True)
    if key == "nothing" or random.random() < 0.5:
        frame = frame.reset_index(drop=True)
    if key != "nothing" and random.random() < 0.5:
        frame = frame[[*KEYS[key], *frame.columns.drop(list(KEYS[key]))]]
    return Part(frame, needs_index=False)


def parts_of(random):
    key = random.choice(list(KEYS))
    common = random.permutation(ROWS)
    orders = [NUMBER, NUMBER[::-1], common, common, None]
    parts = {}
    for flag, columns in PARTS.items():
        order = common if key == "nothing" else orders[random.integers(len(orders))]
        order = random.permutation(ROWS) if order is None else order
        parts[flag] = with_key(TABLE[columns], order, key, random)
    return parts


def save(part, stem, random):
    """The names of its files, as a shell would list them."""
    has_index = part.needs_index or random.random() < 0.5
    form = random.choice(["csv", "csv.gz", "twice.csv", "parquet", "twice.parquet"])
    count = random.choice([1, 1, 2, 12])
    paths = []
    for number, rows in enumerate(np.array_split(NUMBER, count)):
        path = stem.with_name(f"{stem.name}_{number}.{form}")
        shard = part.frame.iloc[rows[0] : rows[-1] + 1]
        if form.startswith("twice"):
            shard.to_csv(path, index=has_index)
            shard = pd.read_csv(path)
        if form.endswith("parquet"):
            shard.to_parquet(path, index=None if has_index else False)
        else:
            shard.to_csv(path, index=has_index)
        paths.append(str(path))
    return sorted(paths)


def pack(arguments, out):
    command = [ENGINE, "pack", *arguments, "-o", out]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_files_are_joined_rightly_or_refused(tmp_path):
    outcomes = Counter()
    for seed in range(SEEDS):
        random, folder = np.random.default_rng(seed), tmp_path / str(seed)
        folder.mkdir()
        arguments = []
        for flag, part in parts_of(random).items():
            arguments += [f"--{flag}", *save(part, folder / flag, random)]
        done = pack(arguments, folder / "out.bin")
        outcomes[done.returncode] += 1
        if done.returncode:
            assert done.returncode == 2, f"seed {seed}: {done.stderr}"
            assert "--join id" in done.stderr, f"seed {seed}: {done.stderr}"
            done = pack([*arguments, "--join", "id"], folder / "out.bin")
            assert done.returncode == 0, f"seed {seed}: {done.stderr}"
        packed = load_file(folder / "out.bin")
        assert packed["features"].shape == (ROWS, 2), f"seed {seed}"
        assert packed["concepts"].shape == (ROWS, 1), f"seed {seed}"
        rows = TABLE.iloc[packed["features"][:, 0].astype(int)]
        assert sorted(rows.index) == list(NUMBER), f"seed {seed}"
        assert packed["labels"].tolist() == rows.label.tolist(), f"seed {seed}"
        assert packed["concepts"][:, 0].tolist() == rows.wet.tolist(), f"seed {seed}"
    assert outcomes[0] > 0.8 * SEEDS and outcomes[2] > 0, outcomes


@pytest.fixture
def classifier():
    require_extension()
    from cbm_auc import Classifier

    return Classifier(model="cbm", epochs=2, seed=0, verbose=False)


@pytest.mark.filterwarnings("ignore:there are too few validation rows")
def test_frames_are_joined_rightly_or_refused(classifier):
    indexes = [
        pd.RangeIndex(ROWS),
        pd.Index(KEYS["words"]["barcode"], name="barcode"),
        pd.Index(KEYS["numbers"]["accession"]),
        pd.MultiIndex.from_frame(pd.DataFrame(KEYS["two columns"])),
    ]
    outcomes = Counter()
    for seed in range(40):
        random = np.random.default_rng(seed)
        table = TABLE.set_axis(indexes[seed % 4]).iloc[random.permutation(ROWS)]
        parts = []
        for columns in (["a", "b"], "label", ["wet"]):
            shards = [table[columns].iloc[start : start + 12] for start in NUMBER[::12]]
            match random.integers(8):
                case 0:
                    parts.append(pd.concat(shards[::-1]))
                case 1:
                    parts.append(pd.concat(shards).to_numpy())
                case _:
                    parts.append(pd.concat(shards))
        labelled = [part for part in parts if not isinstance(part, np.ndarray)]
        is_moved = [not part.index.equals(table.index) for part in labelled]
        # Beside an array, nothing shows that all the frames have moved.
        if all(is_moved):
            continue
        try:
            found = classifier.fit(*parts).predict_proba(parts[0])
        except ValueError as error:
            assert any(is_moved) and "different orders" in str(error), f"seed {seed}"
            outcomes["refused"] += 1
            continue
        features = table[["a", "b"]].to_numpy()
        classifier.fit(features, table.label.to_numpy(), table[["wet"]].to_numpy())
        expected = classifier.predict_proba(features)
        np.testing.assert_allclose(found, expected, atol=1e-6, err_msg=f"seed {seed}")
        outcomes["joined"] += 1
    assert outcomes["joined"] > outcomes["refused"] > 0, outcomes

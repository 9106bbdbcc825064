"""Extraction from made-up reviews, by a tiny encoder with random weights."""

import string

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from sentence_transformers import SentenceTransformer
from test_extract_support import TINY_TRANSFORMER, extracted, main

LIMIT = 32
REVIEWS = {
    "Review": ["Lovely food;\nrude staff.", "Très bon !", "Cold soup.", "Fine."],
    "stars": ["high", "high", "low", None],
    "food": ["good", "good", "bad", None],
    "author": ["ann", "bo", "ann", "cy"],
}


@pytest.fixture
def encoder(tmp_path):
    """It has a token for each letter, and reads LIMIT tokens, of which two are markers."""
    letters = [
        start + letter for start in ("", "##") for letter in string.ascii_lowercase
    ]
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "好", "坏", *letters]
    vocabulary = {word: number for number, word in enumerate(words)}
    torch.manual_seed(0)
    config = transformers.BertConfig(**TINY_TRANSFORMER, vocab_size=len(words))
    folder = tmp_path / "encoder"
    transformers.BertModel(config).save_pretrained(folder)
    transformers.BertTokenizer(vocabulary, model_max_length=LIMIT).save_pretrained(
        folder
    )
    return SentenceTransformer(str(folder), device="cpu"), str(folder)


@pytest.mark.parametrize("name", ["reviews.csv", "reviews.parquet"])
def test_a_column_of_texts(tmp_path, encoder, name):
    model, folder = encoder
    table = pd.DataFrame(REVIEWS)
    table.to_parquet(tmp_path / "reviews.parquet")
    (tmp_path / "reviews.csv").write_text(
        "Reviews of May\n\n" + table.to_csv(sep=";", index=False)
    )
    flags = [
        "--labels=stars",
        "--concepts=food",
        "--groups=author",
        "--backbone",
        folder,
    ]
    tensors, metadata, summary = extracted(tmp_path / f"{name}:review", *flags)
    assert [text.strip() for text in metadata["texts"]] == [
        text.strip() for text in REVIEWS["Review"]
    ]
    assert metadata["concept_names"] == ["food::bad", "food::good"]
    assert (tensors["labels"].tolist(), summary["groups"]) == ([0, 0, 1, -1], 3)
    assert (metadata["preprocessing"], summary["concepts_labelled_by"]) == (
        {"backbone": folder},
        None,
    )
    assert tensors["features"] == pytest.approx(
        model.encode(REVIEWS["Review"]), abs=1e-5
    )


@pytest.mark.parametrize(
    "pieces",
    [
        [
            "a b c d e f g h i j k l m n o p q r s t",
            "uvwxyzuvwxyzu z y x w v u t s r q p o n",
        ],
        ["好" * 25, "坏" * 25, "好坏" * 12 + "好"],
        ["abcde " * 6],
    ],
)
def test_a_long_text_is_the_mean_of_its_pieces_by_length(tmp_path, encoder, pieces):
    model, folder = encoder
    text = (" " if pieces[0].isascii() else "").join(pieces)
    pd.DataFrame({"essay": ["short", text, "brief"]}).to_parquet(tmp_path / "t.parquet")
    tensors, _, _ = extracted(tmp_path / "t.parquet:essay", "--backbone", folder)
    letters = [len(piece.replace(" ", "")) for piece in pieces]
    mean = np.average(model.encode(pieces), 0, letters)
    expected = np.stack([model.encode("short"), mean, model.encode("brief")])
    assert tensors["features"] == pytest.approx(expected, abs=1e-5)


def test_pieces_leave_room_for_the_encoders_prompt_and_lose_nothing(encoder):
    from cbm_auc.extraction.texts import divided

    model, _ = encoder
    model.prompts, model.default_prompt_name = {"query": "a long query "}, "query"
    text = "a " * 40 + "abcdefghijklmnopqrstuvwxyz" * 3 + " " * 300 + "end"
    pieces = [piece for piece, _ in divided([text], model)[0]]
    assert "".join(pieces).replace(" ", "") == text.replace(" ", "")
    assert (
        max(len(model.tokenizer(f"a long query {piece}").input_ids) for piece in pieces)
        <= LIMIT
    )


def test_a_mistaken_column_is_found_before_any_model_is_loaded(tmp_path, capsys):
    table = tmp_path / "reviews.csv"
    pd.DataFrame(REVIEWS).to_csv(table, index=False)
    mistakes = {
        "reveiw": [f"{table}:reveiw", "-o", tmp_path / "x"],
        "starz": [f"{table}:Review", "-o", tmp_path / "x", "--labels=starz"],
        "one of the inputs": [f"{table}:Review", "-o", table],
    }
    for cause, arguments in mistakes.items():
        assert main([*map(str, arguments), f"--backbone={tmp_path}"]) == 1
        assert cause in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [table]


def test_scores_and_ratings_of_a_shuffled_table(tmp_path, encoder):
    model, folder = encoder
    table = pd.DataFrame(REVIEWS).assign(mark=[4, -1, 0, 2], taste=[3, 1, 0, 1])
    table = table.iloc[[2, 0, 3, 1]]
    table.to_csv(tmp_path / "t.csv")
    flags = "--labels mark --task regression --concepts taste --concept-scale -3,3"
    source = tmp_path / "t.csv:Review"
    tensors, metadata, _ = extracted(source, *flags.split(), "--backbone", folder)
    assert tensors["scores"].tolist() == table.mark.tolist()
    assert tensors["ratings"][:, 0].tolist() == table.taste.tolist()
    assert metadata["concept_scales"] == [{"low": -3, "high": 3, "steps": True}]
    expected = model.encode(table.Review.tolist())
    assert tensors["features"] == pytest.approx(expected, abs=1e-5)

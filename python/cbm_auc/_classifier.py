"""The scikit-learn estimator."""

import difflib
import inspect
import json
import tempfile
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted

from . import _columns, _labels, _native
from ._arrays import (
    Array,
    Contents,
    Table,
    as_array,
    as_bytes,
    as_text,
    check_same_order,
    group_numbers,
    is_missing,
    is_tensor,
    numbering,
)
from ._keywords import (
    FLAGS,
    Setting,
    as_flags,
    documentation,
    errors_reworded,
    keyword_for,
)
from ._listener import Listener, warn
from ._report import Report

AnyPath: TypeAlias = str | PathLike[str]
Result: TypeAlias = Literal["logits", "concepts", "probabilities", "chosen"]


@dataclass
class Call:
    """What the engine needs to apply a model."""

    data: _native.Data
    device: list[str]
    listener: Listener


class Classifier(ClassifierMixin, BaseEstimator):
    """A classifier that decides by concepts that you can name and correct.

    The keywords are the settings of `engine train`. Each that is left at None is derived from the
    data, and `settings_` then gives its value.

    Parameters
    ----------
    SETTINGS
    random_state : int or RandomState, optional
        scikit-learn's name for `seed`, which it overrides.
    verbose : bool, optional
        Whether to show a progress bar. By default, a terminal or a notebook shows one.

    Attributes
    ----------
    classes_ : ndarray
        The classes or, for a matrix of targets, the names or numbers of its columns.
    concept_names_ : ndarray of str
        The named concepts, and then the unsupervised ones.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if X had headings.
    settings_ : dict
        Every setting that the model was trained with.
    history_ : list of dict
        Each epoch's losses.
    """

    __module__ = "cbm_auc"
    # With scikit-learn's metadata routing on, these reach `fit` without being asked for.
    __metadata_request__fit = {"concepts": True, "groups": True}

    def __init__(
        self,
        *,
        random_state: int | np.random.RandomState | None = None,
        verbose: bool | None = None,
        **settings: Setting,
    ) -> None:
        for name in settings.keys() - FLAGS.keys():
            [nearest] = difflib.get_close_matches(name, FLAGS, n=1, cutoff=0)
            raise TypeError(
                f"Classifier has no setting {name!r}; did you mean {nearest!r}?"
            )
        self.random_state, self.verbose = random_state, verbose
        for name in FLAGS:
            setattr(self, name, settings.get(name))

    def fit(
        self, X: Table, y: Table, concepts: Table = None, groups: Table = None
    ) -> Self:
        """Trains on every row, apart from any that calibration holds out.

        Parameters
        ----------
        X : array, data frame or tensor, rows × features
            An array whose rows lie one after another is read without a copy.
        y : a class for each row, or a matrix of yes-or-no targets
            None, NaN and -1 are unknown. Such a row still trains the concepts.
        concepts : array, data frame, tensor or dict of columns, optional
            From 0 to 1, or NaN for unknown. Headings name the concepts, and a column of words
            becomes a group of them, such as `food::good` and `food::bad`.
        groups : a value for each row, optional
            Rows that belong together, such as one patient's, are held out together.
        """
        if y is None:
            raise ValueError(
                "Classifier requires y to be passed, but the target y is None"
            )
        check_same_order(X=X, y=y, concepts=concepts, groups=groups)
        contents = Contents.of(X)
        if _labels.are_targets(as_array(y)):
            matrix, names = _columns.targets(y)
            contents.add("labels", matrix)
            contents.name("class_names", names)
        else:
            classes, numbers = _labels.learn_classes(y)
            contents.add("labels", numbers)
            contents.name("class_names", [as_text(value) for value in classes])
            contents.metadata["label_type"] = classes.dtype.str
        if concepts is not None:
            matrix, names = _columns.concepts(concepts, "concepts", [])
            contents.add("concepts", matrix)
            contents.name("concept_names", names)
        if groups is not None:
            contents.add("groups", group_numbers(groups))
        contents.add("split", np.zeros(contents.shape[0], np.uint8))
        settings = {name: getattr(self, name) for name in FLAGS}
        # A loaded model has its `seed` set, and `random_state` must still be able to change it.
        if isinstance(self.random_state, int | np.integer):
            settings["seed"] = self.random_state
        elif self.random_state is not None:
            settings["seed"] = check_random_state(self.random_state).randint(2**31)
        flags = as_flags(settings)
        with errors_reworded(), closing(Listener(self.verbose)) as listener:
            self._adopt(_native.Model.fit(contents.checked(), flags, listener))
        return self

    def predict(self, X: Table, corrections: Table = None) -> Array:
        """Each row's class or, for a matrix of targets, its 0 or 1 for each.

        `corrections` are values to take in place of the model's named concepts, in any form that
        `fit` takes for `concepts`. NaN, or a column that a data frame leaves out, keeps the
        model's own value.
        """
        chosen = self._predict(X, "chosen", corrections)
        return (
            chosen.astype(int) if self._has_targets else self.classes_[chosen.argmax(1)]
        )

    def predict_proba(self, X: Table, corrections: Table = None) -> NDArray[np.float32]:
        """A column for each of `classes_`: a softmax, or a sigmoid for each target."""
        return self._predict(X, "probabilities", corrections)

    def predict_logits(
        self, X: Table, corrections: Table = None
    ) -> NDArray[np.float32]:
        """A column for each of `classes_`."""
        return self._predict(X, "logits", corrections)

    def predict_concepts(
        self, X: Table, corrections: Table = None
    ) -> NDArray[np.float32]:
        """A column for each of `concept_names_`."""
        return self._predict(X, "concepts", corrections)

    def score(self, X: Table, y: Table, sample_weight: Table = None) -> float:
        """The accuracy on the rows that have a label. With a matrix of targets, a row is right
        if all its known targets are."""
        chosen = self._predict(X, "chosen", None)
        check_same_order(X=X, y=y, sample_weight=sample_weight)
        if self._has_targets:
            truth = self._targets(y)
            if truth.shape != chosen.shape:
                raise ValueError(
                    f"y has the shape {truth.shape}, and needs {chosen.shape}"
                )
            known, right = (
                ~np.isnan(truth).all(1),
                ((truth == chosen) | np.isnan(truth)).all(1),
            )
        else:
            # A rare class may be absent from one fold's training rows, and its rows are then wrong.
            truth, _ = _labels.class_numbers(y, self._facts["outputs"])
            check_consistent_length(truth, chosen)
            known, right = truth != _labels.UNKNOWN, truth == chosen.argmax(1)
        if not known.any():
            raise ValueError("no row has a label to score against")
        weights = None if sample_weight is None else as_array(sample_weight)[known]
        return float(np.average(right[known], weights=weights))

    def explain(
        self,
        x: Table,
        corrections: Mapping[str, object] | None = None,
        *,
        label: object = None,
        versus: object = None,
    ) -> dict[str, Any]:
        """Why one row gets its prediction, as `engine explain --json` gives it.

        `corrections` sets concepts by name, as in `{"fever": 1, "food": "good"}`. `label` is the
        class to explain, if not the predicted one, and `versus` asks why not another.
        """
        if hasattr(x, "to_frame"):
            x = x.to_frame().T
        elif not hasattr(x, "columns"):
            x = np.atleast_2d(as_array(x) if is_tensor(x) else x)
        contents = self._contents(x)
        if contents.shape[0] != 1:
            raise ValueError(f"explain takes one row, and got {contents.shape[0]}")
        if corrections is not None and not hasattr(corrections, "items"):
            raise TypeError(
                "explain takes its corrections as a dict, such as {'fever': 1}"
            )
        pairs = [] if corrections is None else corrections.items()
        given = [
            (str(name), as_text(value))
            for name, value in pairs
            if not is_missing(np.array([value], object))[0]
        ]
        first, second = (
            None if name is None else as_text(name) for name in (label, versus)
        )
        with self._calling(contents) as call:
            return dict(json.loads(self._model.explain(call, first, second, given)))

    def evaluate(
        self, X: Table, y: Table, concepts: Table = None, groups: Table = None
    ) -> dict[str, Any]:
        """The scores of these rows, as `engine eval --json` gives them."""
        with self._calling(self._contents(X, y, concepts, groups)) as call:
            return dict(json.loads(self._model.evaluate(call)))

    def audit(
        self, X: Table, y: Table, concepts: Table = None, groups: Table = None
    ) -> dict[str, Any]:
        """Whether the model really decides by its named concepts, as `engine audit --json` gives
        it. Give rows that it was not trained on."""
        with self._calling(self._contents(X, y, concepts, groups)) as call:
            return dict(json.loads(self._model.audit(call)))

    def report(
        self,
        X: Table,
        y: Table = None,
        concepts: Table = None,
        groups: Table = None,
        *,
        path: AnyPath | None = None,
        title: str = "Report",
        ids: Table = None,
        texts: Table = None,
        images: AnyPath | None = None,
    ) -> Report:
        """The page of `engine report` on these rows. A notebook shows it, and `path` saves it.

        `ids` and `texts` are what to show for each row. With `images`, the ids are the paths of
        photographs in that folder.
        """
        contents = self._contents(X, y, concepts, groups)
        check_same_order(X=X, ids=ids, texts=texts)
        contents.describe_rows("ids", ids)
        contents.describe_rows("texts", texts)
        with self._calling(contents) as call:
            page = self._model.report(call, title, images, path)
        return Report(page, None if path is None else Path(path))

    def save(self, path: AnyPath) -> None:
        """Writes a model file, which `load` and every `engine` command take."""
        check_is_fitted(self)
        self._model.save(path)

    def export(self, path: AnyPath, *, corrections: bool = False) -> None:
        """Writes ONNX, as `engine export` does."""
        check_is_fitted(self)
        self._model.export(path, corrections)

    def _adopt(self, model: _native.Model) -> None:
        self._model, self._facts = model, json.loads(model.describe())
        facts = self._facts
        self.classes_ = _labels.classes_named(facts["outputs"], facts["label_type"])
        self.concept_names_ = np.array(facts["units"], object)
        self.n_features_in_: int = facts["spec"]["features"]
        self._has_targets: bool = facts["spec"]["task"]["multilabel"]
        if facts["feature_names"] is not None:
            self.feature_names_in_ = np.array(facts["feature_names"], object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        self.settings_ = {
            keyword_for(flag): value for flag, value in facts["settings"].items()
        }
        self.history_: list[dict[str, Any]] = []
        try:
            self.history_ = json.loads(model.history())
        except ValueError as error:
            warn(str(error))

    def _targets(self, y: Table) -> Array:
        matrix, names = _columns.targets(y)
        return _columns.in_order(
            matrix,
            names,
            self._known(names, "class_names", len(self.classes_)),
            "target",
        )

    def _concepts(self, table: Table, what: str) -> Array:
        """With a column for each concept that `fit` was given."""
        matrix, names = _columns.concepts(
            table, what, self._facts["concept_names"] or []
        )
        count = self._facts["spec"]["file_concepts"]
        names = names and [
            name if self._facts["concept_names"] else name.removeprefix("concept_")
            for name in names
        ]
        return _columns.in_order(
            matrix, names, self._known(names, "concept_names", count), "concept"
        )

    def _known(self, given: list[str] | None, key: str, count: int) -> list[str] | None:
        """The model's names. Without any, it can still follow headings that are numbers."""
        is_numbered = given and all(name.isdecimal() for name in given)
        return self._facts[key] or (numbering(count) if is_numbered else None)

    def _contents(
        self, X: Table, y: Table = None, concepts: Table = None, groups: Table = None
    ) -> Contents:
        """Rows for the trained model. The engine itself matches features by name."""
        check_is_fitted(self)
        check_same_order(X=X, y=y, concepts=concepts, groups=groups)
        contents, facts = Contents.of(X, self._facts["feature_names"]), self._facts
        has_names = "feature_names" in contents.lists
        width, expected = contents.shape[1], self.n_features_in_
        if width != expected and not (has_names and facts["feature_names"]):
            raise ValueError(
                f"X has {width} features, but Classifier is expecting {expected} features as input"
            )
        if facts["feature_names"] and not has_names:
            warn(
                "the model knows its features by name, and X has no headings, so their order is taken on trust"
            )
        if y is not None and self._has_targets:
            contents.add("labels", self._targets(y))
        elif y is not None:
            numbers, names = _labels.class_numbers(y, facts["outputs"])
            contents.add("labels", numbers)
            contents.name("class_names", names if facts["class_names"] else None)
        if concepts is not None:
            contents.add("concepts", self._concepts(concepts, "concepts"))
        if groups is not None:
            contents.add("groups", group_numbers(groups))
        return contents

    @contextmanager
    def _calling(self, contents: Contents) -> Iterator[Call]:
        device = as_flags({name: getattr(self, name) for name in ("device", "threads")})
        with errors_reworded():
            yield Call(contents.checked(), device, Listener())

    def _predict(
        self, X: Table, result: Result, corrections: Table
    ) -> NDArray[np.float32]:
        check_same_order(X=X, corrections=corrections)
        contents = self._contents(X)
        rows = contents.shape[0]
        given = (
            None
            if corrections is None
            else as_bytes(self._corrections(corrections, rows))
        )
        with self._calling(contents) as call:
            values = np.frombuffer(self._model.predict(call, result, given), np.float32)
        return values.reshape(rows, len(values) // rows)

    def _corrections(self, table: Table, rows: int) -> Array:
        """With a column for each named concept. The `named` setting leaves some of `fit`'s out."""
        spec, matrix = self._facts["spec"], self._concepts(table, "corrections")
        used = spec["concept_columns"]
        if matrix.shape[1] == spec["file_concepts"]:
            matrix = matrix[:, used]
        if used and matrix.shape != (rows, len(used)):
            raise ValueError(
                f"corrections has the shape {matrix.shape}, and needs {(rows, len(used))}: "
                "a row for each row of X, and a column for each named concept"
            )
        return matrix

    def __sklearn_is_fitted__(self) -> bool:
        # scikit-learn would take the keyword `lambda_` for a sign of fitting.
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the model's file, which later releases still read."""
        state = dict(super().__getstate__())
        if "_model" in state:
            with tempfile.TemporaryDirectory() as folder:
                self.save(Path(folder, "model"))
                state["_model"] = Path(folder, "model").read_bytes()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A pickle from an earlier release lacks the settings that have been added since.
        super().__setstate__(dict.fromkeys([*FLAGS, "random_state"]) | state)
        if "_model" in state:
            with tempfile.TemporaryDirectory() as folder:
                # The report draws its curves from the run's epochs.
                epochs = "\n".join(map(json.dumps, self.history_))
                Path(folder, "metrics.jsonl").write_text(epochs)
                Path(folder, "model.safetensors").write_bytes(state["_model"])
                self._adopt(_native.Model.load(folder))


def load(path: AnyPath) -> Classifier:
    """Reads a model file, or a run folder of `engine train`."""
    classifier = Classifier()
    classifier._adopt(_native.Model.load(path))
    classifier.set_params(**classifier.settings_)
    return classifier


def _declare_keywords() -> None:
    """scikit-learn and `help` read an estimator's keywords from its signature."""
    parameter = inspect.Parameter
    keywords = [
        parameter(name, parameter.KEYWORD_ONLY, default=None)
        for name in [*FLAGS, "random_state", "verbose"]
    ]
    signature = inspect.Signature(
        [parameter("self", parameter.POSITIONAL_OR_KEYWORD), *keywords]
    )
    vars(Classifier.__init__)["__signature__"] = signature
    text = inspect.cleandoc(Classifier.__doc__ or "")
    Classifier.__doc__ = text.replace("SETTINGS", textwrap.dedent(documentation()))


_declare_keywords()

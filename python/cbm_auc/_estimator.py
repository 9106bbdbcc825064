"""What the scikit-learn estimators share."""

import difflib
import inspect
import json
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from . import _columns, _edits, _features, _native
from ._arrays import (
    Array,
    Contents,
    Table,
    as_array,
    as_bytes,
    as_text,
    check_same_order,
    group_numbers,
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
Result: TypeAlias = Literal[
    "logits",
    "concepts",
    "probabilities",
    "chosen",
    "possible",
    "estimate",
    "interval",
    "unusual",
]
ANY_SCALE = (-1e30, 1e30)
"""For the concepts of new rows, which the model holds to its own scales."""


@dataclass
class Call:
    """What the engine needs to apply a model."""

    data: _native.Data
    device: list[str]
    listener: Listener
    coverage: float | None


class Estimator(BaseEstimator):
    """A subclass says what y is.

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
                f"{type(self).__name__} has no setting {name!r}; did you mean {nearest!r}?"
            )
        self.random_state, self.verbose = random_state, verbose
        for name in FLAGS:
            setattr(self, name, settings.get(name))

    def fit(
        self,
        X: Table,
        y: Table,
        concepts: Table = None,
        groups: Table = None,
        *,
        concept_scale: tuple[float, float] | None = None,
    ) -> Self:
        """Trains on every row, apart from any that calibration holds out.

        Parameters
        ----------
        X : array, data frame or tensor, rows × features
            A frame may have words and blanks. An array whose rows lie one after another is read
            without a copy.
        y : a class, a grade or a score for each row, or a matrix of yes-or-no targets
            None and NaN are unknown, and so is the class -1. Such a row still trains the concepts.
        concepts : array, data frame, tensor or dict of columns, optional
            From 0 to 1, or ratings and measures in their own units, or NaN for unknown. Headings
            name the concepts, and a column of words becomes a group of them, such as `food::good`
            and `food::bad`.
        groups : a value for each row, optional
            Rows that belong together, such as one patient's, are held out together.
        concept_scale : (low, high), optional
            The scale of the concepts that go beyond 0 to 1, if their values are not to decide it.
        """
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        check_same_order(X=X, y=y, concepts=concepts, groups=groups)
        contents, _ = _features.read(X)
        settings = {name: getattr(self, name) for name in FLAGS}
        self._learn_labels(contents, y, settings["task"])
        if concept_scale is not None and not concept_scale[0] < concept_scale[1]:
            raise ValueError("concept_scale must be two rising numbers, such as (1, 5)")
        if concepts is not None:
            scale = (
                None if concept_scale is None else (concept_scale[0], concept_scale[1])
            )
            matrix, names, metadata = _columns.concepts(concepts, "concepts", [], scale)
            contents.add("concepts", matrix)
            contents.name("concept_names", names)
            contents.metadata |= metadata
        if groups is not None:
            contents.add("groups", group_numbers(groups))
        contents.add("split", np.zeros(contents.shape[0], np.uint8))
        # A loaded model has its `seed` set, and `random_state` must still be able to change it.
        if isinstance(self.random_state, int | np.integer):
            settings["seed"] = self.random_state
        elif self.random_state is not None:
            settings["seed"] = check_random_state(self.random_state).randint(2**31)
        flags = as_flags(settings)
        with errors_reworded(), closing(Listener(self.verbose)) as listener:
            self._adopt(_native.Model.fit(contents.checked(), flags, listener))
        return self

    def predict_concepts(
        self, X: Table, corrections: Table = None, *, what_if: Table = None
    ) -> NDArray[np.float32]:
        """A column for each of `concept_names_`, in its own units."""
        return self._predict(X, "concepts", corrections, what_if)

    def unusual(self, X: Table) -> NDArray[np.bool_]:
        """Whether each row has a value unlike any in training, so that the model is guessing."""
        return self._predict(X, "unusual")[:, 0] > 0

    def explain(
        self,
        x: Table,
        corrections: Mapping[str, object] | None = None,
        *,
        label: object = None,
        versus: object = None,
        what_if: Mapping[str, object] | None = None,
    ) -> Any:
        """Why one row gets its prediction, as the dict that `engine explain --json` gives. Several
        rows give a list of them.

        `corrections` and `what_if` set concepts by name, as in `{"fever": 1, "food": "good"}`.
        `label` is the class to explain, if not the predicted one, and `versus` asks why not another.
        """
        if hasattr(x, "to_frame"):
            x = x.to_frame().T
        elif not hasattr(x, "columns"):
            x = np.atleast_2d(x if np.ma.isMaskedArray(x) else as_array(x))
        edits = (
            _edits.pairs(corrections, "corrections"),
            _edits.pairs(what_if, "what_if"),
        )
        first, second = (
            None if name is None else as_text(name) for name in (label, versus)
        )
        with self._calling(self._contents(x)) as call:
            rows = json.loads(self._model.explain(call, (first, second), *edits))
        return rows[0] if len(rows) == 1 else rows

    def ask(self, X: Table, corrections: Table = None) -> list[dict[str, Any]]:
        """Each row's best next question for an expert, the most valuable first, as `engine ask`
        gives them. With an `answer` added to some, the list serves as `corrections`."""
        contents = self._contents(X)
        edits = self._edited(X, contents.shape[0], corrections, None)
        with self._calling(contents) as call:
            return list(json.loads(self._model.ask(call, edits)))

    def doubts(
        self, X: Table, y: Table = None, concepts: Table = None
    ) -> list[dict[str, Any]]:
        """The recorded labels that are likely wrong, the likeliest first, as `engine doubts` gives
        them."""
        with self._calling(self._contents(X, y, concepts)) as call:
            return list(json.loads(self._model.doubts(call)))

    def evaluate(
        self,
        X: Table,
        y: Table,
        concepts: Table = None,
        groups: Table = None,
        *,
        coverage: float | None = None,
    ) -> dict[str, Any]:
        """The scores of these rows, as `engine eval --json` gives them."""
        with self._calling(self._contents(X, y, concepts, groups), coverage) as call:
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

    def export(
        self, path: AnyPath, *, corrections: bool = False, unusual: bool = False
    ) -> None:
        """Writes ONNX, as `engine export` does."""
        check_is_fitted(self)
        self._model.export(path, corrections, unusual)

    def _learn_labels(self, contents: Contents, y: Table, task: Setting) -> None:
        raise NotImplementedError

    def _add_labels(self, contents: Contents, y: Table) -> None:
        """As the trained model knows them."""
        raise NotImplementedError

    def _adopt(self, model: _native.Model) -> None:
        self._model, self._facts = model, json.loads(model.describe())
        facts = self._facts
        self.concept_names_ = np.array(facts["units"], object)
        self.n_features_in_: int = facts["columns"]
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

    def _concepts(self, table: Table, what: str) -> Array:
        """With a column for each concept that `fit` was given."""
        matrix, names, _ = _columns.concepts(
            table, what, self._facts["concept_names"] or [], ANY_SCALE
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
        facts = self._facts
        codings = zip(
            facts["feature_names"] or [], facts["encoding"] or [], strict=False
        )
        worded = [name for name, coding in codings if "words" in coding]
        contents, has_names = _features.read(X, facts["feature_names"], worded)
        width, expected = contents.shape[1], self.n_features_in_
        if width != expected and not (has_names and facts["feature_names"]):
            raise ValueError(
                f"X has {width} features, but {type(self).__name__} is expecting {expected} features as input"
            )
        if facts["feature_names"] and not has_names:
            warn(
                "the model knows its features by name, and X has no headings, so their order is taken on trust"
            )
        if y is not None:
            self._add_labels(contents, y)
        if concepts is not None:
            matrix = self._concepts(concepts, "concepts")
            scales = [{"low": ANY_SCALE[0], "high": ANY_SCALE[1]}] * matrix.shape[1]
            contents.add("concepts", matrix)
            contents.metadata["concept_scales"] = json.dumps(scales)
        if groups is not None:
            contents.add("groups", group_numbers(groups))
        return contents

    @contextmanager
    def _calling(
        self, contents: Contents, coverage: float | None = None
    ) -> Iterator[Call]:
        device = as_flags({name: getattr(self, name) for name in ("device", "threads")})
        with errors_reworded():
            yield Call(contents.checked(), device, Listener(), coverage)

    def _predict(
        self,
        X: Table,
        result: Result,
        corrections: Table = None,
        what_if: Table = None,
        coverage: float | None = None,
    ) -> NDArray[np.float32]:
        contents = self._contents(X)
        rows = contents.shape[0]
        edits = self._edited(X, rows, corrections, what_if)
        with self._calling(contents, coverage) as call:
            values = np.frombuffer(self._model.predict(call, result, edits), np.float32)
        return values.reshape(rows, len(values) // rows)

    def _edited(
        self, X: Table, rows: int, corrections: Table, what_if: Table
    ) -> _edits.Edits:
        answers = _edits.answers(corrections)
        tables = {
            "corrections": corrections if answers is None else None,
            "what_if": what_if,
        }
        check_same_order(X=X, **tables)
        first, second = (
            None if table is None else as_bytes(self._named(table, what, rows))
            for what, table in tables.items()
        )
        return _edits.Edits(first, second, answers or [])

    def _named(self, table: Table, what: str, rows: int) -> Array:
        """With a column for each named concept. The `named` setting leaves some of `fit`'s out."""
        spec = self._facts["spec"]
        matrix = self._concepts(_edits.for_each_row(table, rows), what)
        used = spec["concept_columns"]
        if matrix.shape[1] == spec["file_concepts"]:
            matrix = matrix[:, used]
        if used and matrix.shape != (rows, len(used)):
            raise ValueError(
                f"{what} has the shape {matrix.shape}, and needs {(rows, len(used))}: "
                "a row for each row of X, and a column for each named concept"
            )
        return matrix

    def __sklearn_is_fitted__(self) -> bool:
        # scikit-learn would take the keyword `lambda_` for a sign of fitting.
        return hasattr(self, "_model")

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


def documented(estimator: type[Estimator]) -> None:
    """Adds what the estimators share to the docstring of one."""
    shared = inspect.cleandoc(Estimator.__doc__ or "").partition("\n")[2]
    own = inspect.cleandoc(estimator.__doc__ or "")
    estimator.__doc__ = f"{own}\n{shared}".replace("SETTINGS", documentation())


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
    vars(Estimator.__init__)["__signature__"] = signature


_declare_keywords()

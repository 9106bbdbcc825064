"""The estimators among scikit-learn's tools, and on Dask."""

import inspect
import pickle
import tomllib

import joblib
import numpy as np
import pytest
import sklearn
from conftest import require_extension
from patients import QUICK, patients
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import cbm_auc

require_extension()
X, y, C = patients()
BRIEF = {"epochs": 40, "lr": 0.02, "threads": 1, "search": False}


@pytest.mark.filterwarnings("ignore::cbm_auc.EngineWarning")
@parametrize_with_checks(
    [
        cbm_auc.Classifier(**BRIEF),
        cbm_auc.Classifier(**BRIEF, task="ordinal"),
        cbm_auc.Regressor(**BRIEF),
    ]
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_every_setting_of_the_command_is_a_keyword_that_gives_the_same_run(demo):
    stored = tomllib.loads((demo[0] / "settings.toml").read_text())
    flags = stored.keys() - {"features"}
    settings = {
        flag.replace("-", "_").replace("lambda", "lambda_"): stored[flag]
        for flag in flags
    }
    keywords = inspect.signature(cbm_auc.Classifier).parameters.keys()
    assert keywords - settings.keys() == {
        "random_state",
        "preset",
        "device",
        "threads",
        "precision",
        "verbose",
    }
    assert all(f"\n{name} : " in cbm_auc.Classifier.__doc__ for name in keywords)
    loaded = cbm_auc.load(demo[0])
    assert loaded.settings_.keys() == settings.keys()
    again = clone(loaded).set_params(named=2).fit(X, y, concepts=C)
    assert again.settings_ == loaded.settings_ | {"named": 2}


def test_a_pipeline_passes_concepts_on_and_pickles():
    pipeline = make_pipeline(StandardScaler(), cbm_auc.Classifier(**QUICK))
    pipeline.fit(X, y, classifier__concepts=C)
    assert pipeline[-1].concept_names_[:2].tolist() == ["fever", "racing"]
    copy = pickle.loads(pickle.dumps(pipeline))
    assert np.array_equal(copy.predict_proba(X), pipeline.predict_proba(X))
    assert copy.score(X, y) > 0.9


@pytest.mark.parametrize("routing", [False, True])
def test_cross_validation_cuts_the_concepts_with_the_rows(routing):
    # A plain bottleneck that is given only true concepts learns nothing if their rows are wrong.
    model = cbm_auc.Classifier(
        model="cbm",
        cbm_training="independent",
        epochs=30,
        lr=0.03,
        threads=1,
        search=False,
    )
    groups = {"groups": np.arange(len(X)) // 4}
    with sklearn.config_context(enable_metadata_routing=routing):
        given = (
            {"params": {"concepts": C} | groups}
            if routing
            else {"params": {"concepts": C}} | groups
        )
        assert cross_val_score(model, X, y, cv=GroupKFold(2), **given).min() > 0.8


def test_a_search_on_a_dask_cluster_gives_what_it_gives_here():
    from dask.distributed import Client

    def search():
        grid = {"lr": np.array([1e-7, 0.02])}
        return GridSearchCV(
            cbm_auc.Classifier(**QUICK), grid, cv=2, n_jobs=2, scoring="neg_log_loss"
        )

    with joblib.parallel_config(backend="sequential"):
        here = search().fit(X, y, concepts=C)
    with Client(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    ) as client:
        with joblib.parallel_config(backend="dask"):
            there = search().fit(X, y, concepts=C)
        trained_there = client.run(
            lambda: "cbm_auc._native" in __import__("sys").modules
        )
    assert all(trained_there.values())
    assert there.best_params_ == {"lr": 0.02}
    assert (
        there.cv_results_["mean_test_score"].tolist()
        == here.cv_results_["mean_test_score"].tolist()
    )

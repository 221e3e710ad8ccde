import pickle
import re

import numpy as np
import pandas as pd
import pytest
from comparison_helpers import make_dataset, run_comparison
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.impute import SimpleImputer
from sklearn.metrics import matthews_corrcoef, zero_one_loss
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import mvstudy as mv
from mvstudy.model_selection.candidates import make_candidates
from mvstudy.model_selection.registry import CLASSIFIER_SPECS
from mvstudy.model_selection.splitting import make_splits, sample_rows


def test_scores_match_cross_val_score():
    X, y = make_dataset(shift=1)
    result = run_comparison(X, y, imputers=["KNNI", "CMC"])
    folds = [(split.train, split.test) for split in make_splits(y, np.arange(80), None, None, 0)]
    for name, scores in result.scores.items():
        expected = cross_val_score(
            result.build_pipeline(name), X, y, cv=folds, scoring="balanced_accuracy"
        )
        np.testing.assert_allclose(scores, expected)


def test_custom_imputers_classifiers_and_metric():
    result = run_comparison(
        *make_dataset(),
        imputers=["IM", SimpleImputer(strategy="median")],
        classifiers={"svm": LinearSVC()},
        metric=lambda y_true, y_pred: matthews_corrcoef(y_true, y_pred),
    )
    assert list(result.scores) == ["IM + svm", "SimpleImputer + svm"]
    assert result.choice.beats_chance
    assert abs(result.choice.chance_score) < 0.2


class FailingImputer(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        raise RuntimeError("fit failed")


def test_failed_candidate_is_reported_and_others_are_ranked():
    result = run_comparison(*make_dataset(), imputers=["MC", FailingImputer()])
    assert list(result.scores) == ["MC + GaussianNB"]
    assert "FailingImputer + GaussianNB. RuntimeError: fit failed" in repr(result)


def test_full_grid_covers_registries_and_refits_with_public_names():
    result = run_comparison(
        *make_dataset(),
        imputers=None,
        classifiers=None,
        all_candidates=True,
        n_folds=2,
        n_repeats=1,
    )
    assert not result.failures
    candidates = result.candidates.values()
    assert {c.method_name for c in candidates} == {"DNI", "IM", "indicators", *mv.IMPUTERS}
    assert {c.classifier_name for c in candidates} == set(CLASSIFIER_SPECS)
    modules = set()
    for name in result.candidates:
        exec(code := result.refit_code(name).removesuffix("model.fit(X, y)"), namespace := {})
        assert repr(namespace["model"]) == repr(result.build_pipeline(name))
        modules.update(re.findall(r"from (mvstudy\S*) import", code))
    assert modules == {"mvstudy.impute", "mvstudy.model_selection"}
    assert pickle.loads(pickle.dumps(result)).verdict == result.verdict
    assert list(result.quality.index) == list(mv.IMPUTERS)
    assert "temp" in str(result.best_rule_model[1].rules_)


def test_default_list_has_each_fuzzy_classifier_once():
    candidates, notes = make_candidates(*make_dataset(200), None, None, True, 0)
    classifier_names = [candidate.classifier_name for candidate in candidates]
    for name in ("compact rules", "FH-GBML", "Chi", "PDFC"):
        assert classifier_names.count(name) == 1
    assert {"stacked", "indicators"} < {candidate.method_name for candidate in candidates}
    assert "--all-candidates" in notes[-1]


def test_feature_empty_in_one_fold_causes_no_failure():
    X, y = make_dataset()
    result = run_comparison(X.assign(allergy=["nuts"] + [None] * 79), y, classifiers="Chi")
    assert not result.failures
    assert result.quality.loc["MC"].notna().all()


def test_large_dataset_is_sampled_and_slow_defaults_are_excluded():
    X, y = make_dataset(3000)
    assert "sample of the 3,000" in repr(run_comparison(X, y, max_rows=200))
    candidates, notes = make_candidates(X, y, None, None, True, 0)
    assert "PDFC" in notes[0]
    assert "PDFC" not in {candidate.classifier for candidate in candidates}
    rare = pd.Series([1] * 30 + [0] * 9970)
    assert rare[sample_rows(rare, 1000, seed=0)].sum() == 30


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": np.linspace(0, 1, 80)}, "continuous"),
        ({"y": np.arange(80)}, "continuous"),
        ({"y": ["a"] * 80}, "only one class"),
        ({"y": ["a"] * 79 + ["b"]}, "Too few rows.*'b' has 1"),
        ({"y": ["a", "b"] * 5 + [None] * 70}, "Too few rows: 10"),
        ({"y": ["a", "b"]}, "one value per row"),
        ({"groups": "patient"}, "'temp', 'dose'"),
        ({"groups": [1, 2] * 40}, "Too few groups"),
        ({"metric": zero_one_loss}, "lower for"),
        ({"metric": "best"}, "Unknown metric"),
        ({"classifiers": GaussianNB}, "estimator object"),
        ({"imputers": "DNI"}, "Add an imputer"),
        ({"imputers": FailingImputer()}, "Every candidate failed.*fit failed"),
    ],
)
def test_invalid_input_raises_descriptive_error(options, message):
    X, y = make_dataset()
    with pytest.raises(ValueError, match=message):
        run_comparison(X, **{"y": y} | options)


def test_classifier_that_modifies_its_input_does_not_affect_the_next():
    X, y = mv.load_dataset("wine")
    X, neighbors = mv.ampute(X, 0.1, random_state=0), {"neighbors": KNeighborsClassifier()}
    in_place = {"in place": make_pipeline(StandardScaler(copy=False), GaussianNB())}
    expected, actual = (
        run_comparison(X, y, imputers=[SimpleImputer()], classifiers=classifiers).scores
        for classifiers in (neighbors, in_place | neighbors)
    )
    pd.testing.assert_frame_equal(actual[expected.columns], expected)

"""The ``mechanisms`` experiment: its metrics, its masks, its baselines and its isolation."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mvstudy as mv
from mvstudy.base.schema import EncodedDataset, Schema
from mvstudy.runner.execution import Runner
from mvstudy.study.benchmark import MissForestImputer, compute_energy_distance, mechanisms
from mvstudy.study.benchmark.imputer_task import measure_imputation_errors, score_amputed_fold
from mvstudy.study.profiles import PROFILES

IRIS, SPECIES = mv.load_dataset("iris")
TRAIN, TEST = np.flatnonzero(np.arange(150) % 3), np.arange(0, 150, 3)
AMPUTED_MASK = np.random.default_rng(0).random(IRIS.shape) < 0.3


def score_iris(imputer, X=IRIS, y=SPECIES, amputed_mask=AMPUTED_MASK):
    dataset = EncodedDataset(*Schema.infer(X))
    return score_amputed_fold(imputer, dataset, amputed_mask, y, TRAIN, TEST)[0].metrics


@pytest.fixture
def calls():
    return []


@pytest.fixture
def recording_imputer(calls):
    class RecordingImputer(TransformerMixin, BaseEstimator):
        def fit(self, X, y=None):
            calls.append(("fit", X.copy(), y.copy()))
            self.value_ = 1.0
            return self

        def transform(self, X):
            calls.append(("transform", X.copy(), None))
            return X.fillna(self.value_)

        def fill_with_labels(self, X, y):
            calls.append(("fill_with_labels", X.copy(), y.copy()))
            return X.fillna(self.value_)

    return RecordingImputer()


def test_errors_match_a_case_worked_on_paper():
    # The observed doses have a standard deviation of 2. The last one was never observed.
    X = pd.DataFrame({"dose": [0, 4, 0, 4, None], "pain": [*"aabbb"]})
    dataset = EncodedDataset(*Schema.infer(X))
    amputed_mask = np.array([[1, 0], [1, 1], [0, 1], [0, 1], [0, 1]], dtype=bool)
    completed = np.array([[2.0, 0], [0, 0], [0, 0], [4, 1], [99, 1]])
    actual = measure_imputation_errors(dataset, completed, amputed_mask, np.arange(5))
    assert actual["rmse"] == pytest.approx(np.sqrt((1 + 4) / 2))
    assert actual["error_rate"] == 0.25

    perfect = np.nan_to_num(dataset.codes, nan=99)
    actual = measure_imputation_errors(dataset, perfect, amputed_mask, np.arange(5))
    assert actual == {"rmse": 0, "error_rate": 0, "energy_distance": 0}


@pytest.mark.parametrize("seed", range(3))
def test_energy_distance_matches_a_loop_over_distinct_pairs(seed):
    x, y = np.random.default_rng(seed).normal(size=(2, 7, 3))
    norm = np.linalg.norm
    terms = [
        2 * norm(x[i] - y[j]) - norm(x[i] - x[j]) - norm(y[i] - y[j])
        for i, j in permutations(range(7), 2)
    ]
    assert compute_energy_distance(x, y) == pytest.approx(np.mean(terms))


def test_energy_distance_matches_its_closed_form_for_the_mean_and_for_draws():
    true_values, draws = np.random.default_rng(0).normal(size=(2, 1500, 1))
    expected = 2 * np.sqrt(2 / np.pi) - 2 / np.sqrt(np.pi)
    assert compute_energy_distance(true_values, 0 * draws) == pytest.approx(expected, abs=0.02)
    assert compute_energy_distance(true_values, draws) == pytest.approx(0, abs=0.005)


@pytest.mark.parametrize("add_indicator", [False, True])
def test_logistic_scores_match_a_scikit_learn_pipeline(add_indicator):
    X = IRIS.mask(AMPUTED_MASK).to_numpy()
    pipeline = make_pipeline(SimpleImputer(), StandardScaler()).fit(X[TRAIN])
    matrix = np.hstack([pipeline.transform(X), AMPUTED_MASK[:, : 4 * add_indicator]])
    model = LogisticRegression().fit(matrix[TRAIN], SPECIES[TRAIN])
    actual = score_iris(SimpleImputer(add_indicator=add_indicator))
    assert actual["logistic_accuracy"] == model.score(matrix[TEST], SPECIES[TEST])
    expected = log_loss(SPECIES[TEST], model.predict_proba(matrix[TEST]))
    assert actual["logistic_log_loss"] == pytest.approx(expected, rel=1e-4)


def test_no_imputation_is_scored_by_boosting_alone():
    X = IRIS.mask(AMPUTED_MASK).to_numpy()
    model = HistGradientBoostingClassifier(
        max_iter=30, learning_rate=0.15, max_depth=3, min_samples_leaf=10
    ).fit(X[TRAIN], SPECIES[TRAIN])
    actual = pd.Series(score_iris(None)).dropna()
    assert list(actual.index) == ["boosting_accuracy", "boosting_log_loss"]
    expected = log_loss(SPECIES[TEST], model.predict_proba(X[TEST]))
    assert actual["boosting_log_loss"] == pytest.approx(expected, rel=0.05)


def test_an_imputer_is_fitted_on_training_rows_and_gets_no_test_label(recording_imputer, calls):
    score_iris(recording_imputer)
    assert [name for name, *_ in calls] == ["fit", "transform", "transform"]
    X = IRIS.mask(AMPUTED_MASK)
    np.testing.assert_array_equal(calls[0][1], X.iloc[TRAIN])
    assert calls[0][2].tolist() == SPECIES[TRAIN].tolist()
    np.testing.assert_array_equal(calls[2][1], X.iloc[TEST])


@pytest.mark.parametrize("name", ["CMC", "SVMI", "EC"])
def test_test_labels_do_not_change_a_class_aware_imputation(name):
    shuffled = SPECIES.copy()
    shuffled.iloc[TEST] = SPECIES.iloc[TEST[::-1]].to_numpy()
    original, changed = (score_iris(mv.make_imputer(name), y=y) for y in (SPECIES, shuffled))
    assert original["rmse"] == changed["rmse"]
    assert original["logistic_accuracy"] > changed["logistic_accuracy"]


@pytest.mark.filterwarnings("ignore:No value was observed")
@pytest.mark.parametrize("imputer", [None, mv.MCImputer(), SimpleImputer()])
def test_a_feature_without_training_values_is_scored(imputer):
    amputed_mask = AMPUTED_MASK.copy()
    amputed_mask[TRAIN, 0] = True
    assert score_iris(imputer, amputed_mask=amputed_mask)["boosting_accuracy"] > 0.7


def test_methods_share_masks_and_the_test_folds_cover_the_rate(recording_imputer, calls):
    cases = [mechanisms.Case("iris", "mnar", 0.3, fold) for fold in range(mechanisms.N_FOLDS)]
    methods = {"first": recording_imputer, "second": make_pipeline(recording_imputer)}
    with Runner(jobs=1) as runner:
        mechanisms.score_imputers(runner, {"iris": (IRIS, SPECIES)}, cases, methods)
    test_sets = [X for _, X, _ in calls if len(X) == 50]
    assert all(a.equals(b) for a, b in zip(test_sets[::2], test_sets[1::2], strict=True))
    observed = pd.concat(test_sets[::2])
    assert observed.isna().sum().sum() == 0.3 * IRIS.size
    assert (observed.mean() < IRIS.mean()).all()


def test_the_stored_grid_is_complete_and_contains_the_quick_profile():
    stored = mv.load_results()["mechanisms"]
    cases = mechanisms.list_cases(PROFILES["paper"])
    expected = [(*case, method) for case in cases for method in mechanisms.METHODS]
    assert list(stored[list(mechanisms.KEYS)].itertuples(index=False)) == expected
    assert set(mechanisms.list_cases(PROFILES["quick"])) < set(cases)
    assert set(stored.query("tuned")["table"]) == {"breast", "echocardiogram", "iris", "wisconsin"}
    imputed = stored[stored["method"] != "no imputation"]
    assert imputed.drop(columns=["rmse", "error_rate"]).notna().all(axis=None)
    assert (imputed["rmse"].notna() | imputed["error_rate"].notna()).all()


def test_missforest_learns_a_nonlinear_relation_and_imputes_new_rows():
    x = np.linspace(-3, 3, 200)
    X = pd.DataFrame({"x": x, "square": x**2, "sign": np.where(x > 0, "+", "-"), "constant": 1.0})
    imputer = MissForestImputer(n_estimators=10).fit(mv.ampute(X, 0.1, random_state=0))
    rows = X.iloc[[30, 150]]
    actual = imputer.transform(rows.assign(square=np.nan))
    assert actual["square"].tolist() == pytest.approx(rows["square"].tolist(), abs=0.4)
    assert imputer.transform(rows.assign(sign=None))["sign"].tolist() == ["-", "+"]
    assert 1 <= imputer.n_iter_ < 10


def test_missforest_imputes_a_row_equally_alone_and_in_a_batch():
    X = IRIS.mask(AMPUTED_MASK)
    imputer = MissForestImputer(n_estimators=3, max_iter=2)
    batch = imputer.fit_transform(X)
    pd.testing.assert_frame_equal(imputer.transform(X.iloc[[0]]), batch.iloc[[0]])
    assert imputer.fit_transform([[1.0], [3.0], [np.nan]]).tolist() == [[1], [3], [2]]


def test_imputer_that_rescales_its_output_is_refused():
    with pytest.raises(ValueError, match="changed observed values of 'sepallength'"):
        score_iris(make_pipeline(StandardScaler().set_output(transform="pandas"), mv.MCImputer()))


def test_feature_that_is_constant_in_training_does_not_affect_the_classifiers():
    X = IRIS.assign(constant=np.where(np.isin(np.arange(150), TRAIN), 0.1, 0.2))
    amputed_mask = np.column_stack([AMPUTED_MASK, np.zeros(150, bool)])
    actual, expected = (
        score_iris(mv.MCImputer(), X, SPECIES, amputed_mask),
        score_iris(mv.MCImputer()),
    )
    assert actual["logistic_log_loss"] == pytest.approx(expected["logistic_log_loss"])

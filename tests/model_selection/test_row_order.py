"""The order of a file's rows must not reveal test labels to an estimator."""

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import FunctionTransformer

import mvstudy as mv
from mvstudy.model_selection.splitting import make_time_splits

FORWARD_FILL = FunctionTransformer(lambda X: X.ffill().bfill().fillna(0.0))
INTERPOLATION = FunctionTransformer(lambda X: X.interpolate("index", limit_direction="both"))
OPTIONS = {"jobs": 1, "progress": False, "n_repeats": 1}
# Half of the values are observed and give the class; the best guess for the rest is right in half.
BAYES_ACCURACY = 0.75


def make_sorted_dataset(missing_rate=0.5):
    rng, y = np.random.default_rng(0), pd.Series(np.repeat(["a", "b"], 200))
    X = pd.DataFrame({"x": 6.0 * (y == "b") + rng.normal(size=400), "z": rng.normal(size=400)})
    return X.assign(x=X["x"].mask(rng.random(400) < missing_rate)), y


@pytest.mark.parametrize("imputer", [FORWARD_FILL, INTERPOLATION])
@pytest.mark.parametrize("groups", [None, np.arange(400) // 2])
def test_compare_hides_the_class_order(groups, imputer):
    options = {"classifiers": "logistic regression", "groups": groups, **OPTIONS}
    result = mv.compare(*make_sorted_dataset(), imputers=[imputer], **options)
    assert result.scores.mean().item() == pytest.approx(BAYES_ACCURACY, abs=0.07)


@pytest.mark.parametrize("imputer", [FORWARD_FILL, INTERPOLATION])
def test_extend_study_hides_the_class_order(imputer):
    only = {"table": ["sorted"], "treatment": ["MC"], "classifier": ["PDFC"]}
    tables = {"sorted": make_sorted_dataset()}
    scores = mv.extend_study(imputers={"fill": imputer}, tables=tables, only=only, jobs=1)
    accuracy = scores.query("treatment == 'fill'")["accuracy"].mean()
    assert accuracy == pytest.approx(BAYES_ACCURACY, abs=0.07)


def test_benchmark_imputers_hides_the_class_order():
    options = {"mechanisms": ["mcar"], "rates": [0.5], "baselines": ["MC"], "jobs": 1}
    datasets = {"sorted": make_sorted_dataset(missing_rate=0)}
    scores = mv.benchmark_imputers({"fill": FORWARD_FILL}, datasets=datasets, **options)
    accuracy = scores.query("method == 'fill'")["logistic_accuracy"].mean()
    assert accuracy == pytest.approx(BAYES_ACCURACY, abs=0.07)


@pytest.mark.parametrize("scheme", ["blocked", "forward"])
def test_time_splits_order_test_rows_by_time_and_shuffle_ties(scheme):
    y, times = make_sorted_dataset()[1], np.arange(400) % 10
    for split in make_time_splits(y, np.arange(400), times, scheme, 3, 1, seed=0):
        assert (np.diff(times[split.test]) >= 0).all()
        labels = y.to_numpy()[split.test]
        assert np.mean(labels[1:] != labels[:-1]) == pytest.approx(0.5, abs=0.2)

"""The task of the ``mechanisms`` experiment: impute one amputed fold, and score its test rows."""

import time
import warnings

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from mvstudy.base.encoding import Encoder
from mvstudy.base.estimator import TabularEstimator
from mvstudy.base.schema import EncodedDataset, Schema
from mvstudy.base.statistics import compute_observed_moments
from mvstudy.model_selection.evaluation import (
    Evaluation,
    FoldScore,
    compute_accuracy,
    fit_and_score,
)
from mvstudy.study.declared_settings import MethodSpec
from mvstudy.study.fold_tasks import impute_fold

SCORE_COLUMNS = (
    "rmse", "error_rate", "energy_distance", "logistic_accuracy", "logistic_log_loss",
    "boosting_accuracy", "boosting_log_loss", "seconds",
)  # fmt: skip
CLASSIFIERS = {
    "logistic": MethodSpec(LogisticRegression),
    "boosting": MethodSpec(
        HistGradientBoostingClassifier,
        max_iter=30,
        learning_rate=0.15,
        max_depth=3,
        min_samples_leaf=10,
        early_stopping=False,
        random_state=0,
    ),
}

_MAX_ENERGY_ROW_COUNT = 2000  # the distance matrices are quadratic in it
_MIN_PROBABILITY = 1e-15


def score_amputed_fold(
    imputer: BaseEstimator | None,
    dataset: EncodedDataset,
    amputed_mask: np.ndarray,
    labels: pd.Series,
    train: np.ndarray,
    test: np.ndarray,
) -> list[FoldScore]:
    """Return the ``SCORE_COLUMNS`` of ``imputer``; None passes missing values on to boosting."""
    schema, y_train = dataset.schema, labels.iloc[train].reset_index(drop=True)
    rows, train_count = np.concatenate([train, test]), len(train)
    codes = np.where(amputed_mask, np.nan, dataset.codes)[rows]
    missing_mask = np.isnan(codes)
    scores = dict.fromkeys(SCORE_COLUMNS, np.nan)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        if imputer is not None:
            start = time.process_time()
            codes[missing_mask] = _impute_codes(imputer, schema, codes, y_train)
            scores["seconds"] = round(time.process_time() - start, 4)
            scores |= measure_imputation_errors(
                dataset, codes[train_count:], amputed_mask[test], test
            )
        matrix = _encode_features(schema, codes, train_count)
        if imputer is not None and _adds_indicators(imputer):
            matrix = np.hstack([matrix, missing_mask])
        train_data = matrix[:train_count], y_train.to_numpy()
        test_data = matrix[train_count:], labels.iloc[test].to_numpy()
        for name in CLASSIFIERS if imputer is not None else ["boosting"]:
            metrics = {f"{name}_accuracy": compute_accuracy, f"{name}_log_loss": _compute_log_loss}
            classifier = CLASSIFIERS[name].build_estimator()
            scores |= fit_and_score(classifier, train_data, [test_data], metrics)[0].metrics
    return [FoldScore(scores)]


def _impute_codes(
    imputer: BaseEstimator, schema: Schema, codes: np.ndarray, y_train: pd.Series
) -> np.ndarray:
    """Fit on the first ``len(y_train)`` rows; return all imputed values in row-major order."""
    if isinstance(imputer, TabularEstimator) or hasattr(imputer, "fill_with_labels"):
        # A pipeline hides fill_with_labels, and is timed on DataFrames like a user's imputer.
        imputer = make_pipeline(imputer)
    train, test = np.split(np.arange(len(codes)), [len(y_train)])
    values = impute_fold(imputer, EncodedDataset(schema, codes), y_train, train, test)
    return np.concatenate([values["train"], values["leak-free"]])


def _adds_indicators(imputer: BaseEstimator) -> bool:
    parameters = imputer.get_params()
    return any(parameters[name] for name in parameters if name.endswith("add_indicator"))


def _encode_features(schema: Schema, codes: np.ndarray, train_count: int) -> np.ndarray:
    """Return z-scores and category indicators, scaled by the first ``train_count`` rows."""
    encoder = Encoder(schema, codes[:train_count], "standard", "compact")
    matrix = encoder.transform(codes)
    # A constant feature's scale would be its rounding error. Multiplying keeps its missing values.
    means, deviations = compute_observed_moments(codes[:train_count])
    matrix[:, (deviations <= 1e-12 * np.abs(means))[encoder.feature_index]] *= 0
    # Boosting cannot bin a column without any training value.
    matrix[:, np.isnan(matrix[:train_count]).all(axis=0)] = 0
    return matrix


def _compute_log_loss(evaluation: Evaluation) -> float:
    indicators = np.asarray(evaluation.y)[:, None] == evaluation.model.classes_
    probabilities = (evaluation.model.predict_proba(evaluation.X) * indicators).sum(axis=1)
    return float(-np.log(probabilities.clip(min=_MIN_PROBABILITY)).mean())


def measure_imputation_errors(
    dataset: EncodedDataset, completed: np.ndarray, amputed_mask: np.ndarray, rows: np.ndarray
) -> dict[str, float]:
    """Compare ``completed``, the imputed codes of ``rows``, with their values in ``dataset``.

    ``rmse`` and ``error_rate`` pool the amputed numeric and categorical cells, and are NaN without
    any. Numbers are in standard deviations of the whole dataset before amputation.
    """
    is_categorical, true_codes = dataset.schema.is_categorical, dataset.codes[rows]
    deviations = compute_observed_moments(dataset.codes)[1]
    residuals = (completed - true_codes) / np.where(deviations > 0, deviations, 1)
    squared_errors = pd.Series(residuals[amputed_mask & ~is_categorical] ** 2)
    mismatches = pd.Series(residuals[amputed_mask & is_categorical] != 0)

    # A value that was missing before amputation is unknown, so both samples get the mean.
    encoder = Encoder(dataset.schema, dataset.codes, "standard", "compact")
    step = -(-len(rows) // _MAX_ENERGY_ROW_COUNT)
    samples = [
        np.nan_to_num(encoder.transform(codes[::step]))
        for codes in (true_codes, np.where(np.isnan(true_codes), np.nan, completed))
    ]
    return {
        "rmse": squared_errors.mean() ** 0.5,
        "error_rate": mismatches.mean(),
        "energy_distance": compute_energy_distance(*samples),
    }


def compute_energy_distance(X_true: np.ndarray, X_imputed: np.ndarray) -> float:
    """Estimate the energy distance between the distributions of true and completed rows.

    It is 2 E|x - y| - E|x - x'| - E|y - y'| for independent true rows x, x' and completed rows
    y, y'. A row is not independent of its own completed copy, so those pairs are excluded. The
    estimate is then unbiased, and can be slightly negative.

    Parameters
    ----------
    X_true, X_imputed : ndarray of shape (n_samples, n_columns)
        The same rows before amputation and after imputation, on a common scale.

    Examples
    --------
    >>> round(compute_energy_distance(np.array([[0], [1], [2]]), np.array([[3], [4], [5]])), 3)
    3.333
    """
    terms = 2 * cdist(X_true, X_imputed) - cdist(X_true, X_true) - cdist(X_imputed, X_imputed)
    # Rounding makes exact cancellation independent of the order of summation.
    return round(float(terms[~np.eye(len(terms), dtype=bool)].mean()), 12) + 0.0

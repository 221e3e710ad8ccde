"""The candidates' results on one fold, and their record over all folds."""

import warnings
from collections.abc import Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from mvstudy.base.schema import Schema
from mvstudy.impute.base import Imputer
from mvstudy.model_selection.calibration import (
    CalibratedClassifier,
    Calibration,
    compute_decision_weights,
    fit_calibration,
)
from mvstudy.model_selection.evaluation import FoldScore, fit_and_score
from mvstudy.model_selection.metrics import Metric
from mvstudy.model_selection.splitting import Split


@dataclass(frozen=True, eq=False)
class SplitResult:
    """Each candidate's score or error message, and a built-in imputer's imputed test values.

    ``models`` has the fitted classifiers that were requested, without ``CalibratedClassifier``.
    """

    scores: dict[str, FoldScore]
    errors: dict[str, str]
    imputed_values: np.ndarray | None
    models: dict[str, BaseEstimator]


@dataclass(frozen=True, eq=False)
class CrossValidationRecord:
    """The raw results of cross-validation on the rows at ``row_indices``.

    ``labels`` are those rows' indices into ``classes``. ``fold_scores`` and ``failures`` are keyed
    by candidate, and ``imputed_values`` (of the first repeat's test rows) by missing-data method.
    Each list has one entry per split. ``fold_models`` has, by candidate and fold of the first
    repeat, the fitted classifiers that the diagnostics would otherwise refit.
    """

    row_indices: np.ndarray
    classes: np.ndarray
    labels: np.ndarray
    splits: list[Split]
    chance_scores: np.ndarray
    fold_scores: dict[str, list[FoldScore]] = field(default_factory=dict)
    imputed_values: dict[str, list[np.ndarray]] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    fold_models: dict[str, dict[int, BaseEstimator]] = field(default_factory=dict)

    def compute_weights(self, balanced: bool) -> np.ndarray:
        """Return the decision weight of each class."""
        return compute_decision_weights(np.bincount(self.labels), balanced)

    def get_probabilities(self, name: str) -> list[np.ndarray] | None:
        """Return a candidate's uncalibrated test probabilities in each split, if it has any."""
        probabilities = []
        for split, score in zip(self.splits, self.fold_scores[name], strict=True):
            if score.probabilities is None:
                return None
            probabilities.append(np.zeros((len(split.test), len(self.classes))))
            probabilities[-1][:, np.unique(self.labels[split.train])] = score.probabilities
        return probabilities

    def fit_calibration(
        self, name: str, balanced: bool, held_out: Split | None = None
    ) -> Calibration:
        """Fit a candidate's calibration on all test rows, or on the rest of a split's repeat."""
        if (probabilities := self.get_probabilities(name)) is None:
            return Calibration()
        indices = [
            index
            for index, split in enumerate(self.splits)
            if held_out is None or (split.repeat == held_out.repeat and split is not held_out)
        ]
        return fit_calibration(
            np.concatenate([probabilities[index] for index in indices]),
            np.concatenate([self.labels[self.splits[index].test] for index in indices]),
            self.classes,
            self.compute_weights(balanced),
            repeat_count=self.splits[-1].repeat if held_out is None else 1,
        )

    def calibrate_probabilities(self, name: str, balanced: bool) -> list[np.ndarray] | None:
        """Return each split's test probabilities, calibrated on the other folds of its repeat."""
        if (probabilities := self.get_probabilities(name)) is None:
            return None
        weights = self.compute_weights(balanced)
        return [
            self.fit_calibration(name, balanced, split).transform(values, self.classes, weights)
            for split, values in zip(self.splits, probabilities, strict=True)
        ]

    def compute_scores(self, name: str, balanced: bool, metric: Metric) -> list[float]:
        """Return a candidate's score in each split; a proper score is that after calibration."""
        probabilities = self.calibrate_probabilities(name, balanced) if metric.is_proper else None
        if probabilities is None:
            return [score.metrics["score"] for score in self.fold_scores[name]]
        return [
            metric.score_probabilities(values, self.labels[split.test])
            for split, values in zip(self.splits, probabilities, strict=True)
        ]


def score_split(
    imputer: BaseEstimator | None,
    classifiers: Mapping[str, BaseEstimator],
    X: pd.DataFrame,
    y: pd.Series,
    split: Split,
    metric: Metric,
    returned_models: Collection[str] = (),
) -> SplitResult:
    """Impute the fold once, then score each classifier. One's exception does not stop the rest."""
    # The index would reveal the original order of the shuffled test rows.
    X_train, X_test, y_train, y_test = (
        data.iloc[rows].reset_index(drop=True)
        for data in (X, y)
        for rows in (split.train, split.test)
    )
    scores, errors, models, imputed_values = {}, {}, {}, None
    with warnings.catch_warnings(action="ignore"):  # they would repeat for every fold
        if imputer is not None:
            imputer = clone(imputer)
            X_train, X_test = imputer.fit_transform(X_train, y_train), imputer.transform(X_test)
            if isinstance(imputer, Imputer) and split.repeat == 1:
                schema, codes = Schema.infer(X)
                imputed_values = schema.encode(X_test)[np.isnan(codes[split.test])]
        for name, classifier in classifiers.items():
            fitted: list[BaseEstimator] = []
            try:
                # A step with copy=False would otherwise change the next classifier's input.
                (scores[name],) = fit_and_score(
                    classifier,
                    (deepcopy(X_train), y_train),
                    [(deepcopy(X_test), y_test)],
                    {"score": metric},
                    return_probabilities=hasattr(classifier, "predict_proba"),
                    on_fit=fitted.append,
                )
                if name in returned_models:
                    model = fitted[0][-1] if isinstance(fitted[0], Pipeline) else fitted[0]
                    is_wrapped = isinstance(model, CalibratedClassifier)
                    models[name] = model.classifier_ if is_wrapped else model
            except Exception as error:
                errors[name] = f"{type(error).__name__}: {error}"
    return SplitResult(scores, errors, imputed_values, models)

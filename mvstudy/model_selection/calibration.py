"""Calibration of class probabilities, and decisions from thresholds on them."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from mvstudy.impute.complete_case import CompleteCaseClassifier

_MIN_PROBABILITY = 1e-300
_SMOOTHING = 0.005
_SLOPE_BOUNDS = (0.001, 5.0)
_RIDGE_PENALTY = 0.5
_FORWARDED_ATTRIBUTES = ("rules_", "feature_importances_", "best_params_", "weights_")


@dataclass(frozen=True)
class Calibration:
    """A monotonic map of probabilities: Platt scaling, extended to several classes.

    The log of a calibrated probability is ``slope * log(p + smoothing * w) + offsets[class]``, up
    to normalisation, where ``w`` is the class's decision weight. The default is the identity.
    """

    slope: float = 1.0
    offsets: Mapping[Hashable, float] | None = None
    smoothing: float = 0.0

    def get_offsets(self, classes: np.ndarray) -> np.ndarray:
        """Return the offset of each class, which is 0 if it is not listed."""
        return np.array([(self.offsets or {}).get(label, 0.0) for label in classes.tolist()])

    def shift_priors(self, classes: np.ndarray, ratios: np.ndarray) -> Self:
        """Return the map for a model whose class frequencies are multiplied by ``ratios``."""
        if self.offsets is None:
            return self
        offsets = (self.get_offsets(classes) + (1 - self.slope) * np.log(ratios)).round(5)
        return replace(self, offsets=dict(zip(classes.tolist(), offsets.tolist(), strict=True)))

    def transform(
        self, probabilities: np.ndarray, classes: np.ndarray, decision_weights: np.ndarray
    ) -> np.ndarray:
        """Return the calibrated probabilities; the last axis is ``classes``."""
        if self == Calibration():
            return probabilities
        logs = _compute_logs(probabilities, self.smoothing, decision_weights)
        return softmax(self.slope * logs + self.get_offsets(classes), axis=-1)


def fit_calibration(
    probabilities: np.ndarray,
    labels: np.ndarray,
    classes: np.ndarray,
    decision_weights: np.ndarray,
    repeat_count: int = 1,
) -> Calibration:
    """Fit a calibration to held-out probabilities by penalised maximum likelihood.

    The identity is returned if Akaike's criterion prefers it, because a map fitted to noise makes
    a calibrated model worse.

    Parameters
    ----------
    probabilities : ndarray of shape (n_samples, n_classes)
    labels : ndarray of shape (n_samples,)
        Indices into ``classes``. A class that is absent keeps about its mean probability.
    classes, decision_weights : ndarray of shape (n_classes,)
    repeat_count : int, default=1
        The number of times that each sample occurs.
    """
    is_tested = np.bincount(labels, minlength=len(classes)) > 0
    if is_tested.sum() < 2:
        return Calibration()
    # A probability of exactly 0, as in a vote, has no logarithm.
    smoothing = _SMOOTHING if (probabilities[:, is_tested] == 0).any() else 0.0
    center = np.log(np.maximum(probabilities.mean(axis=0), 1e-6))
    logs = (_compute_logs(probabilities, smoothing, decision_weights) - center)[:, is_tested]
    targets = np.flatnonzero(is_tested) == labels[:, None]

    def compute_loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        slope, shifts = parameters[0], parameters[1:]
        predicted = log_softmax(slope * logs + center[is_tested] + shifts, axis=1)
        residuals = (np.exp(predicted) - targets) / repeat_count
        change = parameters - identity
        gradient = np.append((residuals * logs).sum(), residuals.sum(axis=0))
        loss = -predicted[targets].sum() / repeat_count + _RIDGE_PENALTY * change @ change / 2
        return loss, gradient + _RIDGE_PENALTY * change

    identity = np.append(1.0, np.zeros(is_tested.sum()))
    bounds = [_SLOPE_BOUNDS, *[(None, None)] * is_tested.sum()]
    optimum = minimize(compute_loss, identity, jac=True, method="L-BFGS-B", bounds=bounds)
    if not smoothing and compute_loss(identity)[0] - optimum.fun < is_tested.sum():
        return Calibration()
    slope = round(float(optimum.x[0]), 5)
    offsets = (1 - slope) * center
    offsets[is_tested] += optimum.x[1:]
    offsets = (offsets - offsets[0]).round(5)
    return Calibration(slope, dict(zip(classes.tolist(), offsets.tolist(), strict=True)), smoothing)


def compute_decision_weights(class_counts: np.ndarray, balanced: bool) -> np.ndarray:
    """Return the divisors of the probabilities in a decision: the class frequencies, or equal."""
    weights = class_counts if balanced else np.ones(len(class_counts))
    return weights / weights.sum()


def _compute_logs(probabilities: np.ndarray, smoothing: float, weights: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probabilities + smoothing * weights, _MIN_PROBABILITY))


def _has_method(name: str) -> Callable[[CalibratedClassifier], bool]:
    """Return a check that the wrapped classifier has the method ``name``."""

    def check_method(self: CalibratedClassifier) -> bool:
        is_complete_case = isinstance(self.classifier, CompleteCaseClassifier)
        inner = self.classifier.classifier if is_complete_case else self.classifier
        return hasattr(self.classifier, name) and hasattr(inner, name)

    return check_method


class CalibratedClassifier(ClassifierMixin, BaseEstimator):
    """A classifier with calibrated probabilities, and decisions from thresholds on them.

    ``predict`` returns the class whose probability is the largest multiple of its threshold. The
    calibration moves the thresholds with the probabilities, so it changes no decision.

    Parameters
    ----------
    classifier : estimator
    balanced : bool, default=False
        Whether decisions treat the classes as equally frequent, as balanced accuracy does. This
        requires ``predict_proba``, and does not change the probabilities.
    slope : float, default=1.0
    offsets : dict of class to float, default=None
    smoothing : float, default=0.0
        The calibration, which ``compare`` fits to held-out predictions; see ``Calibration``.

    Attributes
    ----------
    classifier_ : estimator
    thresholds_ : ndarray of shape (n_classes,)
        They sum to 1. Of two classes, the one that exceeds its threshold is predicted.
    decision_weights_ : ndarray of shape (n_classes,)
        The thresholds before calibration, which apply to the probabilities of ``classifier_``.
    coef_, intercept_ : ndarray
        Those of a linear classifier, after calibration, for ``get_feature_names_out()``.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> model = CalibratedClassifier(DummyClassifier(), balanced=True).fit([[0]] * 4, list("aaab"))
    >>> model.predict_proba([[0]]).tolist(), model.thresholds_.tolist()
    ([[0.75, 0.25]], [0.75, 0.25])
    """

    def __init__(
        self,
        classifier: BaseEstimator,
        *,
        balanced: bool = False,
        slope: float = 1.0,
        offsets: Mapping[Hashable, float] | None = None,
        smoothing: float = 0.0,
    ) -> None:
        self.classifier = classifier
        self.balanced = balanced
        self.slope = slope
        self.offsets = offsets
        self.smoothing = smoothing

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the classifier, and compute the thresholds from the class frequencies."""
        self.classifier_ = clone(self.classifier).fit(X, y)
        self.classes_, labels = np.unique_inverse(np.ravel(np.asarray(y)))
        if isinstance(self.classifier, CompleteCaseClassifier):
            labels = labels[np.asarray(pd.DataFrame(X).notna().all(axis=1))]
        class_counts = np.bincount(labels, minlength=len(self.classes_)).clip(min=1)
        self.decision_weights_ = weights = compute_decision_weights(class_counts, self.balanced)
        self._calibration = Calibration(self.slope, self.offsets, self.smoothing)
        self.thresholds_ = self._calibration.transform(weights, self.classes_, weights)
        for name in ("n_features_in_", "feature_names_in_", *_FORWARDED_ATTRIBUTES):
            if hasattr(self.classifier_, name):
                setattr(self, name, getattr(self.classifier_, name))
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the class whose probability is the largest multiple of its threshold."""
        check_is_fitted(self)
        if not self.balanced:
            return self.classifier_.predict(X)
        ratios = self.classifier_.predict_proba(X) / self.decision_weights_
        return self.classes_[ratios.argmax(axis=1)]

    @available_if(_has_method("predict_proba"))
    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the class probabilities for the class frequencies of the training data."""
        check_is_fitted(self)
        probabilities = self.classifier_.predict_proba(X)
        return self._calibration.transform(probabilities, self.classes_, self.decision_weights_)

    @available_if(lambda self: not hasattr(self, "predict_proba"))
    @available_if(_has_method("decision_function"))
    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Return the scores of a classifier that has no probabilities."""
        check_is_fitted(self)
        return self.classifier_.decision_function(X)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return the names of the features that the classifier is fitted on, as in ``coef_``."""
        check_is_fitted(self)
        if input_features is None:
            default_names = [f"x{index}" for index in range(self.n_features_in_)]
            input_features = getattr(self, "feature_names_in_", default_names)
        if isinstance(model := self._get_inner_model(), Pipeline) and len(model) > 1:
            return model[:-1].get_feature_names_out()
        return np.asarray(input_features, dtype=object)

    @property
    def coef_(self) -> np.ndarray:
        """The coefficients of a linear classifier, multiplied by ``slope``."""
        return self.slope * self._get_final_model().coef_

    @property
    def intercept_(self) -> np.ndarray:
        """The intercepts of a linear classifier, after calibration."""
        offsets = self._calibration.get_offsets(self.classes_)
        shift = np.diff(offsets) if len(offsets) == 2 else offsets
        return self.slope * self._get_final_model().intercept_ + shift

    def _get_inner_model(self) -> BaseEstimator:
        is_complete_case = isinstance(self.classifier_, CompleteCaseClassifier)
        return self.classifier_.classifier_ if is_complete_case else self.classifier_

    def _get_final_model(self) -> BaseEstimator:
        model = self._get_inner_model()
        return model[-1] if isinstance(model, Pipeline) else model

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.classifier).input_tags
        return tags

"""Stratified cross-validation folds."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


def assign_stratified_folds(
    labels: np.ndarray, n_folds: int, rng: np.random.RandomState | np.random.Generator
) -> np.ndarray:
    """Return each sample's fold index, assigned round-robin within each shuffled class."""
    shuffled = rng.permutation(len(labels))
    folds = np.empty(len(labels), dtype=int)
    folds[shuffled[np.argsort(labels[shuffled], kind="stable")]] = np.arange(len(labels)) % n_folds
    return folds


def split_stratified_folds(
    y: ArrayLike, n_folds: int, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the training and test indices of each fold.

    Unlike scikit-learn's ``StratifiedKFold``, this accepts classes with fewer samples than
    ``n_folds``, which several of the study's datasets have. The test indices are shuffled: in a
    dataset that is sorted by class, their order would reveal the labels to an estimator that reads
    adjacent rows, such as a forward fill.

    Examples
    --------
    >>> [len(test) for _, test in split_stratified_folds(list("aaaabbc"), 3, seed=0)]
    [3, 2, 2]
    """
    rng = np.random.default_rng(seed)
    folds = assign_stratified_folds(pd.factorize(np.asarray(y))[0], n_folds, rng)
    shuffled = rng.permutation(len(folds))
    return [(np.flatnonzero(folds != k), shuffled[folds[shuffled] == k]) for k in range(n_folds)]

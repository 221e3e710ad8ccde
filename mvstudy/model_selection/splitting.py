"""The row sample and the folds on which every candidate of a comparison is scored."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from mvstudy.base.folds import split_stratified_folds
from mvstudy.base.seeding import derive_seed
from mvstudy.model_selection.options import format_option

type FoldScheme = Literal["random", "blocked", "forward"]

_MIN_SCORE_COUNT = 10
"""With five scores and forty candidates, significance would require eight standard errors."""
_MIN_SAMPLE_ROWS_PER_CLASS = 50
_INITIAL_TRAINING_FRACTION = 0.4
_GAP_FRACTION = 0.25
"""The part of a test block's length that is omitted from training on each side of it."""


@dataclass(frozen=True, eq=False)
class Split:
    """The training and test row indices of one fold; ``repeat`` and ``fold`` count from 1.

    ``test`` is in random or temporal order, because a file's own order may reveal the labels.
    """

    repeat: int
    fold: int
    train: np.ndarray
    test: np.ndarray


def sample_rows(y: pd.Series, row_count: int, seed: int) -> np.ndarray:
    """Return about ``row_count`` stratified indices, with at least 50 (or all) of each class."""
    if len(y) <= row_count:
        return np.arange(len(y))
    labels = pd.factorize(y)[0]
    proportional_counts = np.round(np.bincount(labels) * row_count / len(y))
    quotas = np.maximum(proportional_counts, _MIN_SAMPLE_ROWS_PER_CLASS)
    shuffled = np.random.default_rng(seed).permutation(len(y))
    index_in_class = pd.Series(shuffled).groupby(labels[shuffled]).cumcount().to_numpy()
    return np.sort(shuffled[index_in_class < quotas[labels[shuffled]]])


def make_splits(
    y: pd.Series, group_ids: np.ndarray, n_folds: int | None, n_repeats: int | None, seed: int
) -> list[Split]:
    """Split the groups into stratified folds, with a new shuffle for each repeat.

    Only the classes that occur in every test fold are tested. Otherwise a fold without the rare
    class would give a perfect score to a model that ignores it. ``n_folds=None`` selects five
    folds, or four or three if more classes can then be tested.

    Examples
    --------
    >>> splits = make_splits(pd.Series(list("aaaaaabbbc")), np.arange(10), None, 1, seed=0)
    >>> [len(split.test) for split in splits]
    [3, 3, 3]
    """
    labels = pd.factorize(y)[0]
    # A group is stratified by its rarest class, which a fold is the most likely to lack.
    rarest_first = np.argsort(np.bincount(labels)[labels], kind="stable")
    _, first_rows = np.unique(group_ids[rarest_first], return_index=True)
    strata = labels[rarest_first][first_rows]
    group_indices = np.unique_inverse(group_ids).inverse_indices
    shuffled = np.random.default_rng(derive_seed(seed, "order")).permutation(len(y))

    def split_groups(fold_count: int) -> Iterator[Split]:
        for repeat in _list_repeats(fold_count, n_repeats):
            folds = split_stratified_folds(strata, fold_count, derive_seed(seed, repeat))
            for fold, (_, test_groups) in enumerate(folds, 1):
                is_test = np.isin(group_indices, test_groups)
                yield Split(repeat, fold, np.flatnonzero(~is_test), shuffled[is_test[shuffled]])

    fold_counts = [n_folds] if n_folds else [5, 4, 3]
    if splits := _select_splits(map(split_groups, fold_counts), labels):
        return splits
    unit = "rows" if len(strata) == len(y) else "groups or distinct rows"
    counts = pd.Series(group_ids).groupby(y.to_numpy()).nunique().nlargest(2)
    sizes = " and ".join(f"{label!r} has {count}" for label, count in counts.items())
    raise ValueError(
        f"Too few {unit} for {fold_counts[-1]} folds, each of which needs two classes: "
        f"{sizes}. Add rows, or reduce {format_option('n_folds')}."
    )


def make_time_splits(
    y: pd.Series,
    group_ids: np.ndarray,
    time_ranks: np.ndarray,
    scheme: FoldScheme,
    n_folds: int | None,
    n_repeats: int | None,
    seed: int,
) -> list[Split]:
    """Return splits whose test sets are periods; the list is empty if they cannot have two classes.

    "blocked" trains on the rows before and after a period, except those adjacent to it, and each
    repeat rotates the boundaries. "forward" trains on the earlier rows only, and never tests the
    first 40%. Periods have equal numbers of rows or, if more classes can then be tested, of the
    rows of one class. A group with rows on both sides keeps those of one side, chosen at random.

    Examples
    --------
    >>> y, ids = pd.Series(list("ab" * 5)), np.arange(10)
    >>> split = make_time_splits(y, ids, ids, "forward", 3, None, seed=0)[1]
    >>> split.train.tolist(), split.test.tolist()
    ([0, 1, 2, 3, 4, 5], [6, 7])
    """
    labels = pd.factorize(y)[0]
    rng = np.random.default_rng(seed)
    is_test_group = rng.random(group_ids.max() + 1) < 0.5
    time_order = np.lexsort((rng.random(len(y)), time_ranks))

    def make_split(repeat: int, fold: int, is_train: np.ndarray, is_test: np.ndarray) -> Split:
        is_shared = np.isin(group_ids, np.intersect1d(group_ids[is_train], group_ids[is_test]))
        train = np.flatnonzero(is_train & ~(is_shared & is_test_group[group_ids]))
        is_kept_test = is_test & ~(is_shared & ~is_test_group[group_ids])
        return Split(repeat, fold, train, time_order[is_kept_test[time_order]])

    def split_periods(fold_count: int, is_counted: np.ndarray) -> Iterator[Split]:
        counts = np.bincount(time_ranks, is_counted)
        quantiles = ((counts.cumsum() - counts / 2) / counts.sum()).clip(max=1 - 1e-9)[time_ranks]
        if scheme == "forward":
            fractions = (quantiles - _INITIAL_TRAINING_FRACTION) / (1 - _INITIAL_TRAINING_FRACTION)
            periods = np.floor(fractions * fold_count)
            for index in range(fold_count):
                yield make_split(1, index + 1, periods < index, periods == index)
            return
        repeats = _list_repeats(fold_count, n_repeats)
        for repeat in repeats:
            for index in range(fold_count):
                start = index + (repeat - 1) / len(repeats)
                offsets = (quantiles * fold_count - start) % fold_count
                is_train = (offsets >= 1 + _GAP_FRACTION) & (offsets < fold_count - _GAP_FRACTION)
                yield make_split(repeat, index + 1, is_train, offsets < 1)

    default_counts = [_MIN_SCORE_COUNT, 5, 4, 3] if scheme == "forward" else [5, 4, 3]
    counted_masks = [labels >= 0, *(labels == k for k in np.argsort(np.bincount(labels))[:10])]
    alternatives = (
        split_periods(fold_count, is_counted)
        for fold_count in ([n_folds] if n_folds else default_counts)
        for is_counted in counted_masks
    )
    return _select_splits(alternatives, labels)


def _list_repeats(fold_count: int, n_repeats: int | None) -> range:
    return range(1, (n_repeats or math.ceil(_MIN_SCORE_COUNT / fold_count)) + 1)


def _select_splits(alternatives: Iterable[Iterable[Split]], labels: np.ndarray) -> list[Split]:
    """Return the first alternative that can test the most classes, at least two, or []."""
    best_splits, best_count = [], 1
    for splits in map(list, alternatives):
        subsets = (rows for split in splits for rows in (split.train, split.test))
        tested_classes = set.intersection(*(set(np.unique(labels[rows])) for rows in subsets))
        if len(tested_classes) > best_count:
            is_tested, best_count = np.isin(labels, list(tested_classes)), len(tested_classes)
            best_splits = [
                Split(s.repeat, s.fold, s.train, s.test[is_tested[s.test]]) for s in splits
            ]
        if best_count > labels.max():
            break
    return best_splits

"""Paired comparisons and rankings of methods across datasets.

``scores`` has one row per dataset and one column per method, with NaN for a missing score.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats
lazy from scikit_posthocs import posthoc_siegel_friedman

from mvstudy.base.validation import check_number

_COMPARISON_DECIMALS = 9
_MAX_EXACT_SAMPLE_SIZE = 50


class PairedDifference(NamedTuple):
    """The mean of a - b, its standard error, and the number of pairs."""

    mean: float
    standard_error: float
    n: int


@dataclass(frozen=True, eq=False)
class FriedmanResult:
    """Result of Friedman's test and its post-hoc pairwise comparisons.

    Attributes
    ----------
    mean_ranks : Series
        Mean rank of each method, best (lowest) first.
    statistic, p_value : float
        Test of the null hypothesis that all methods perform equally.
    p_values : DataFrame
        Holm-adjusted p-value of each pair of methods.
    critical_difference : float
        Difference in mean rank at which Holm's procedure stopped. Larger ones are significant.
    alpha : float
        Significance level.
    tables, left_out : tuple
        Datasets used, and datasets excluded because a score is missing.
    unranked : tuple
        Methods without any score.
    """

    mean_ranks: pd.Series
    statistic: float
    p_value: float
    p_values: pd.DataFrame
    critical_difference: float
    alpha: float
    tables: tuple[Hashable, ...]
    left_out: tuple[Hashable, ...]
    unranked: tuple[Hashable, ...]


def paired_difference(a: ArrayLike, b: ArrayLike | None = None) -> PairedDifference:
    """Summarize ``a - b`` over the pairs in which both scores are observed.

    The standard error assumes independent pairs, which holds for datasets but not for folds.

    Parameters
    ----------
    a : array-like of shape (n_pairs,)
        Scores, or the differences themselves if ``b`` is None.
    b : array-like of shape (n_pairs,), default=None
        Scores to subtract. Two Series are aligned on their index.

    Returns
    -------
    PairedDifference

    Examples
    --------
    >>> paired_difference([81, 73, 90], [80, 70, None])
    PairedDifference(mean=2.0, standard_error=1.0, n=2)
    """
    if isinstance(a, pd.Series) and isinstance(b, pd.Series):
        a, b = a.align(b)
    differences = pd.Series(a, dtype=float)
    if b is not None:
        subtrahend = pd.Series(b, dtype=float).to_numpy()
        if len(differences) != len(subtrahend):
            raise ValueError(
                f"a has {len(differences)} scores but b has {len(subtrahend)}; "
                "the lengths must be equal."
            )
        differences = differences - subtrahend
    differences = differences.dropna()
    return PairedDifference(float(differences.mean()), float(differences.sem()), len(differences))


def summarize_differences(
    differences: Mapping[str, pd.Series] | pd.DataFrame, mean_column: str = "gain"
) -> pd.DataFrame:
    """Return one row per key or column: the mean difference, its ``standard error`` and ``n``."""
    rows = [paired_difference(differences[name]) for name in differences]
    return pd.DataFrame(rows, index=list(differences), columns=[mean_column, "standard error", "n"])


def compute_mean_correlation(a: pd.DataFrame, b: pd.DataFrame) -> PairedDifference:
    """Summarize the row-wise Spearman correlations of ``a`` and ``b``, skipping constant rows.

    Examples
    --------
    >>> a = pd.DataFrame([[1, 2, 3], [1, 2, 3], [5, 5, 5]])
    >>> round(compute_mean_correlation(a, pd.DataFrame([[1, 4, 9], [2, 1, 3], [1, 2, 3]])).mean, 6)
    0.75
    """
    a, b = a.round(7), b.round(7)
    varies = (a.nunique(axis=1) > 1) & (b.nunique(axis=1) > 1)
    return paired_difference(a[varies].corrwith(b[varies], axis=1, method="spearman"))


def run_signed_rank_test(differences: ArrayLike) -> tuple[float, float, float]:
    """Return Wilcoxon's rank sums of the positive and negative differences, and the p-value.

    The test is two-sided. Zeros take the lowest ranks and enter neither sum (Pratt's method). The
    p-value is exact for up to 50 differences, even with ties, and a normal approximation beyond.

    Examples
    --------
    >>> run_signed_rank_test([3, 1, -2, 5, 4])
    (13.0, 2.0, 0.1875)
    """
    differences = np.asarray(differences, dtype=float)
    ranks = stats.rankdata(np.abs(differences))
    positive_sum, negative_sum = (
        float(ranks[differences > 0].sum()),
        float(ranks[differences < 0].sum()),
    )
    if positive_sum == negative_sum:
        return positive_sum, negative_sum, 1.0
    if len(differences) > _MAX_EXACT_SAMPLE_SIZE:
        return (
            positive_sum,
            negative_sum,
            float(stats.wilcoxon(differences, zero_method="pratt").pvalue),
        )
    # probabilities[s] is the null probability of a rank sum of s / 2 (tied ranks are halves).
    probabilities = np.zeros(round(2 * (positive_sum + negative_sum)) + 1)
    probabilities[0] = 1.0
    for doubled_rank in (2 * ranks[differences != 0]).astype(int):
        probabilities[doubled_rank:] += probabilities[:-doubled_rank]
        probabilities /= 2
    tail = float(probabilities[: round(2 * min(positive_sum, negative_sum)) + 1].sum())
    return positive_sum, negative_sum, min(1.0, 2 * tail)


def wilcoxon_pairs(
    scores: pd.DataFrame, higher_is_better: bool = True, alpha: float = 0.1
) -> pd.DataFrame:
    """Test each pair of methods on the datasets where both have a score.

    The parameters are those of :func:`wilcoxon_ranking`.

    Returns
    -------
    DataFrame
        Indexed by ``method`` and ``rival``, with the ``outcome`` ("W" for a win, "D" for a tie,
        "L" for a loss), its ``p_value``, and the number of datasets (``tables``).
    """
    check_number("alpha", alpha, 0, 1)
    normalized = _normalize_scores(scores, higher_is_better).dropna(axis=1, how="all")
    values = dict(zip(normalized.columns, normalized.to_numpy().T, strict=True))
    rows = []
    for method, opponent in combinations(values, 2):
        differences = (values[method] - values[opponent]).round(_COMPARISON_DECIMALS)
        differences = differences[~np.isnan(differences)]
        positive_sum, negative_sum, p_value = run_signed_rank_test(differences)
        significant_outcomes = ("W", "L") if positive_sum > negative_sum else ("L", "W")
        outcome, opponent_outcome = significant_outcomes if p_value < alpha else ("D", "D")
        rows.append((method, opponent, outcome, p_value, len(differences)))
        rows.append((opponent, method, opponent_outcome, p_value, len(differences)))
    pairs = pd.DataFrame(rows, columns=["method", "rival", "outcome", "p_value", "tables"])
    return pairs.set_index(["method", "rival"])


def wilcoxon_table(
    scores: pd.DataFrame, higher_is_better: bool = True, alpha: float = 0.1
) -> pd.DataFrame:
    """Return the outcome of each row's method against each column's, best method first.

    The parameters are those of :func:`wilcoxon_ranking`.

    Examples
    --------
    >>> wilcoxon_table(pd.DataFrame({"B": [0.8] * 8, "A": [0.9] * 8})).loc["A", "B"]
    'W'
    """
    outcomes = wilcoxon_pairs(scores, higher_is_better, alpha)["outcome"].unstack()
    order = _count_outcomes(outcomes).index
    return outcomes.loc[order, order].fillna("")


def wilcoxon_ranking(
    scores: pd.DataFrame, higher_is_better: bool = True, alpha: float = 0.1
) -> pd.DataFrame:
    """Rank methods by their wins and ties in pairwise Wilcoxon tests (first paper, section 5.2).

    1. Test each pair of methods across the datasets. A p-value below ``alpha`` is a win for one
       and a loss for the other; any other result is a tie.
    2. Sort by wins + ties, then by wins. Methods equal on both get their average rank.

    Parameters
    ----------
    scores : DataFrame of shape (n_datasets, n_methods)
        NaN marks a missing score.
    higher_is_better : bool, default=True
        Set to False for errors.
    alpha : float, default=0.1
        Significance level of each test. As in the paper, it is not corrected for multiple
        testing; :func:`friedman_holm` is.

    Returns
    -------
    DataFrame
        ``wins``, ``ties``, ``losses`` and ``rank`` of each method, best first. A method without
        any score comes last, with rank NaN.

    Examples
    --------
    >>> wilcoxon_ranking(pd.DataFrame({"C": [0.7] * 8, "A": [0.9] * 8, "B": [0.8] * 8}))
       wins  ties  losses  rank
    A     2     0       0   1.0
    B     1     0       1   2.0
    C     0     0       2   3.0
    """
    ranking = _count_outcomes(wilcoxon_table(scores, higher_is_better, alpha)).rename_axis(None)
    unranked = pd.DataFrame(scores).columns.difference(ranking.index, sort=False)
    ranking = ranking.reindex([*ranking.index, *unranked], fill_value=0)
    ranking.loc[unranked, "rank"] = np.nan
    return ranking


def apply_holm_correction(p_values: ArrayLike) -> np.ndarray:
    """Return Holm-adjusted p-values, which control the family-wise error rate.

    Examples
    --------
    >>> apply_holm_correction([0.04, 0.01, 0.03]).round(2).tolist()
    [0.06, 0.03, 0.06]
    """
    p_values = np.asarray(p_values, dtype=float)
    order = np.argsort(p_values)
    corrected = np.empty_like(p_values)
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1.0)


def friedman_holm(
    scores: pd.DataFrame, higher_is_better: bool = True, alpha: float = 0.1
) -> FriedmanResult:
    """Run Friedman's test, then post-hoc pairwise tests with Holm's correction.

    1. Drop the methods without any score, then the datasets with a missing score.
    2. Rank the k methods on each of the n datasets, and test whether the mean ranks differ
       (Friedman's chi-square, corrected for ties).
    3. Compare each pair's difference in mean rank with its standard error, sqrt(k (k + 1) / (6 n)),
       in a two-sided z-test (Siegel and Castellan), and adjust the p-values by Holm's procedure.

    The parameters are those of :func:`wilcoxon_ranking`.

    Examples
    --------
    >>> result = friedman_holm(pd.DataFrame({"C": [0.7] * 8, "A": [0.9] * 8, "B": [0.8] * 8}))
    >>> result.mean_ranks.to_dict(), result.statistic
    ({'A': 1.0, 'B': 2.0, 'C': 3.0}, 16.0)
    """
    check_number("alpha", alpha, 0, 1)
    normalized = _normalize_scores(scores, higher_is_better)
    has_scores = normalized.notna().any()
    complete = normalized.loc[:, has_scores].notna().all(axis=1)
    if not complete.any():
        raise ValueError(
            "No row of scores is complete. Drop the methods with the most missing scores, "
            "or use wilcoxon_ranking, which compares methods pairwise."
        )
    ranks = (
        normalized.loc[complete, has_scores]
        .round(_COMPARISON_DECIMALS)
        .rank(axis=1, ascending=False)
    )
    n, k = ranks.shape
    mean_ranks = ranks.mean().sort_values(kind="stable").rename("mean rank")
    between = n**2 * ((mean_ranks - (k + 1) / 2) ** 2).sum()
    total = ((ranks.to_numpy() - (k + 1) / 2) ** 2).sum()
    statistic = float((k - 1) * between / total) if total else 0.0

    p_values = posthoc_siegel_friedman(ranks[mean_ranks.index].to_numpy(), p_adjust="holm")
    # Holm's procedure stops at the threshold alpha / (number of null hypotheses retained).
    n_retained = max(1, int((p_values.to_numpy()[np.triu_indices(k, 1)] >= alpha).sum()))
    standard_error = np.sqrt(k * (k + 1) / (6 * n))
    return FriedmanResult(
        mean_ranks=mean_ranks,
        statistic=statistic,
        p_value=float(stats.chi2.sf(statistic, k - 1)),
        p_values=p_values.set_axis(mean_ranks.index).set_axis(mean_ranks.index, axis=1),
        critical_difference=float(standard_error * stats.norm.isf(alpha / n_retained / 2)),
        alpha=alpha,
        tables=tuple(normalized.index[complete]),
        left_out=tuple(normalized.index[~complete]),
        unranked=tuple(normalized.columns[~has_scores]),
    )


def _normalize_scores(scores: pd.DataFrame, higher_is_better: bool) -> pd.DataFrame:
    """Validate ``scores``, orient them so that higher is better, and scale them to about 1."""
    layout_hint = (
        "Pass one row per dataset and one column per method, with NaN for a missing score."
    )
    try:
        normalized = pd.DataFrame(scores).astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"scores must be numeric ({error}). {layout_hint}") from None
    if np.isinf(normalized.to_numpy()).any():
        raise ValueError(f"scores has an infinite value. {layout_hint}")
    if normalized.notna().any().sum() < 2 or not normalized.columns.is_unique:
        raise ValueError(f"scores needs two or more methods, with unique names. {layout_hint}")
    median_magnitude = normalized.abs().where(normalized != 0).median(axis=None)
    # A power of ten keeps decimal scores decimal, so equal differences stay equal.
    unit = 10.0 ** np.ceil(np.log10(median_magnitude)) if median_magnitude > 0 else 1.0
    return normalized / (unit if higher_is_better else -unit)


def _count_outcomes(outcomes: pd.DataFrame) -> pd.DataFrame:
    """Return each method's wins, ties, losses and rank, best first."""
    symbols = {"wins": "W", "ties": "D", "losses": "L"}
    counts = pd.DataFrame(
        {name: (outcomes.to_numpy() == symbol).sum(axis=1) for name, symbol in symbols.items()},
        index=outcomes.index,
    )
    # No method has len(counts) wins, so wins only break ties in wins + ties.
    sort_key = len(counts) * (counts["wins"] + counts["ties"]) + counts["wins"]
    return counts.assign(rank=sort_key.rank(ascending=False)).sort_values("rank", kind="stable")

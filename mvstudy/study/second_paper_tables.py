"""The second paper's tables and curves, built from the stored scores of a run.

Accuracies are percentages and differences are percentage points. A *gain* is a method's accuracy
minus a baseline's on the same samples, missing values and folds. Its standard error is computed
over datasets, or over repeats if there is one dataset, and is NaN if there is one of each.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from mvstudy.analysis.ranking import PairedDifference, summarize_differences
from mvstudy.base.validation import check_choice
from mvstudy.study.claims import FAILS, HOLDS, OPEN, evaluate_claim, format_difference
from mvstudy.study.second_paper import (
    DATASET_NAMES,
    EM,
    FUSION,
    MATCHED_BASELINES,
    PAPER_METHODS,
    STAGES,
)
from mvstudy.study.second_paper_published import INDEX_THRESHOLD
from mvstudy.tables.stand_in import SYNTHETIC_HBIDS

INDICES = ("published", "normalised")
BANDS = (f"up to {INDEX_THRESHOLD}", f"above {INDEX_THRESHOLD}", "undefined")
SEARCH_CONDITION = ["mechanism", "percent", "size"]
TUNED = "tuned EM + SVM"

_CONDITION_COLUMNS = ("stage", "table", "rows", "mechanism", "percent", "size")


def select_public(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the scores on the public datasets."""
    return scores[scores["table"] != SYNTHETIC_HBIDS]


def select_synthetic(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the scores on the synthetic HBIDS dataset."""
    return scores[scores["table"] == SYNTHETIC_HBIDS]


def dataset_table(descriptions: pd.DataFrame) -> pd.DataFrame:
    """Return Table 1 from ``results["fusion_tables"]``: medians over the repeats."""
    metadata = descriptions.assign(**{"% missing": 100 * descriptions["missing"]})
    counts = ["rows", "attributes", "classes", "k", "pool"]
    columns = [*counts[:3], "% missing", *INDICES, *counts[3:]]
    # An undefined index is 1/0. Dropping it could make a rare 0 the median.
    metadata = metadata.fillna(dict.fromkeys(INDICES, np.inf))
    medians = metadata.groupby("table", sort=False)[columns].median().replace(np.inf, np.nan)
    return medians.round(dict.fromkeys(counts, 0)).astype(dict.fromkeys(counts, int))


def accuracy_table(
    scores: pd.DataFrame, methods: Sequence[str] = PAPER_METHODS, statistic: str = "mean"
) -> pd.DataFrame:
    """Return Table 2 from ``results["fusion_accuracy"]``: the "mean" or "std" over repeats."""
    check_choice("statistic", statistic, ("mean", "std"))
    table = _pivot_accuracies(scores, methods).groupby(["table", "percent"]).agg(statistic)
    return table.reindex(DATASET_NAMES, level="table")


def compute_gains(
    scores: pd.DataFrame, baselines: Iterable[str], method: str = FUSION
) -> pd.DataFrame:
    """Return the gain of ``method`` over each baseline, its standard error and ``n``.

    Examples
    --------
    >>> scores = pd.DataFrame({
    ...     "table": ["a", "a", "b", "b"], "repeat": 0, "method": [FUSION, EM] * 2,
    ...     "accuracy": [0.81, 0.80, 0.73, 0.70],
    ... })
    >>> compute_gains(scores, [EM]).loc[EM].round(6).tolist()
    [2.0, 1.0, 2.0]
    """
    baselines = list(baselines)
    wide = _pivot_accuracies(scores, [method, *baselines])
    unit = "table" if scores["table"].nunique() > 1 else "repeat"
    return summarize_differences(
        {name: (wide[method] - wide[name]).groupby(unit).mean() for name in baselines}
    )


def compute_gains_by(
    scores: pd.DataFrame, by: str | list[str], baseline: str = EM, method: str = FUSION
) -> pd.DataFrame:
    """Return the gain of ``method`` over ``baseline`` for each group of the columns ``by``."""
    return scores.groupby(by, sort=False)[list(scores)].apply(
        lambda group: compute_gains(group, [baseline], method).iloc[0].rename(None)
    ).astype({"n": int})  # fmt: skip


def summarize_conditions(scores: pd.DataFrame, baseline: str = EM) -> pd.DataFrame:
    """Return one row per dataset and amputation setting, averaged over the repeats.

    The columns are each method's accuracy, selection-fusion's ``gain`` over ``baseline``, the
    medians of both versions of 1/CVI, and the published version's ``band`` (one of ``BANDS``).
    """
    keys = [key for key in _CONDITION_COLUMNS if key in scores]
    table = _pivot_accuracies(scores, scores["method"].unique()).groupby(keys).mean()
    table["gain"] = table[FUSION] - table[baseline]
    table = table.join(scores[scores["method"] == FUSION].groupby(keys)[list(INDICES)].median())
    index = table["published"]
    band = np.select([index <= INDEX_THRESHOLD, index > INDEX_THRESHOLD], BANDS[:2], BANDS[2])
    return table.assign(band=band).reset_index()


def find_fusion_wins(accuracies: pd.DataFrame, baselines: Sequence[str]) -> pd.Series:
    """Return a mask of the rows in which selection-fusion strictly exceeds every baseline."""
    return (accuracies[FUSION] - accuracies[list(baselines)].max(axis=1)).round(3) > 0


def gains_by_band(condition_table: pd.DataFrame, baselines: Sequence[str]) -> pd.DataFrame:
    """Summarize :func:`summarize_conditions` on each side of the paper's 1/CVI threshold.

    ``best`` counts the conditions in which selection-fusion exceeds all ``baselines``. ``gain`` is
    the input column, averaged within each dataset and then over the datasets.
    """
    bands = {
        band: condition_table[condition_table["band"] == band]
        for band in BANDS
        if band in set(condition_table["band"])
    }
    table = summarize_differences(
        {band: group.groupby("table")["gain"].mean() for band, group in bands.items()}
    )
    counts = (
        find_fusion_wins(condition_table, baselines)
        .groupby(condition_table["band"])
        .agg(conditions="size", best="sum")
    )
    return counts.reindex(table.index).join(table).rename_axis("published 1/CVI")


def compute_index_correlations(condition_table: pd.DataFrame) -> pd.DataFrame:
    """Correlate each index, and the missing rate, with the gain from :func:`summarize_conditions`.

    Spearman's correlation is computed within each dataset, then averaged over the datasets.
    """
    return _average_correlations(condition_table, "table", [*INDICES, "percent"], "gain")


def index_curve(descriptions: pd.DataFrame, by: str, index: str = "published") -> pd.DataFrame:
    """Return Fig. 5 from ``results["fusion_index"]``: 1/CVI by mechanism and "rows" or "percent".

    ``value`` is the median over the repeats in which the index is defined; ``low`` and ``high``
    are the quartiles.
    """
    check_choice("index", index, INDICES)
    values = _select_varying(descriptions, by).groupby(["mechanism", by])[index]
    quantiles = {"value": 0.5, "low": 0.25, "high": 0.75}
    return pd.DataFrame({name: values.quantile(q) for name, q in quantiles.items()})


def compute_index_trends(
    descriptions: pd.DataFrame, by: str, index: str = "published"
) -> pd.DataFrame:
    """Return, per mechanism, Spearman's correlation of 1/CVI with "rows" or "percent".

    It is taken within each repeat, then averaged over the repeats.
    """
    check_choice("index", index, INDICES)
    groups = _select_varying(descriptions, by).groupby("mechanism", sort=False)
    trends = {name: _average_correlations(group, "repeat", [by], index) for name, group in groups}
    return pd.concat(trends, names=["mechanism"]).droplevel(1)


def subsets_curve(scores: pd.DataFrame) -> pd.DataFrame:
    """Return Fig. 6a from ``results["fusion_subsets"]``: accuracy by missing rate and subset count.

    ``low`` and ``high`` are ``value`` ± 2 standard errors of the paired gain over one subset,
    which excludes the between-repeat variance common to all subset counts.
    """
    wide = _pivot_by_subset_count(scores)
    mean = wide.groupby("percent").mean().stack()
    error = wide.sub(wide[1], axis=0).groupby("percent").sem().stack()
    return pd.DataFrame({"value": mean, "low": mean - 2 * error, "high": mean + 2 * error})


def compute_subset_count_gains(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the gain of 5 to 8 subsets over 1, and of more than 10 subsets over 5 to 8."""
    wide = _pivot_by_subset_count(scores).groupby("repeat").mean()
    plateau = wide.loc[:, 5:8].mean(axis=1)
    return summarize_differences({
        "5 to 8 subsets over 1": plateau - wide[1],
        "more than 10 over 5 to 8": wide.loc[:, 11:].mean(axis=1) - plateau,
    })  # fmt: skip


def roc_curves(points: pd.DataFrame) -> pd.DataFrame:
    """Return Fig. 6b from ``results["fusion_roc"]``: each method's mean true positive rate."""
    rates = points.groupby(["method", "false_positive_rate"], sort=False)["true_positive_rate"]
    return rates.mean().to_frame("value")


def compute_roc_areas(points: pd.DataFrame, baseline: str) -> pd.DataFrame:
    """Return each method's mean ROC AUC as a percentage, and its gain over ``baseline``."""
    areas = 100 * points.pivot_table("area", "repeat", "method", sort=False)
    table = summarize_differences(areas.sub(areas[baseline], axis=0))
    return pd.concat([areas.mean().rename("area"), table], axis=1)


def compute_search_gains(search: pd.DataFrame, stage: str = "search") -> pd.DataFrame:
    """Return each variant's gain in each condition of one stage of ``results["fusion_search"]``.

    The baseline is EM imputation followed by the variant's base estimator.
    """
    check_choice("stage", stage, STAGES)
    scores = search[search["stage"] == stage]
    tables = {
        method: compute_gains_by(scores, SEARCH_CONDITION, baseline, method)
        for method, baseline in MATCHED_BASELINES.items()
    }
    return pd.concat(tables, names=["method"])


def find_best_conditions(search: pd.DataFrame) -> pd.DataFrame:
    """Return the condition with each variant's largest gain in the first stage."""
    all_gains = compute_search_gains(search)
    best = all_gains.loc[all_gains.groupby("method", sort=False)["gain"].idxmax()]
    return best.reset_index(SEARCH_CONDITION)


def compute_confirmation_gains(search: pd.DataFrame, baseline: str | None = None) -> pd.DataFrame:
    """Return each variant's gain in its best condition, at every stage.

    The default baseline is EM imputation followed by the variant's base estimator.
    """
    tables = {}
    for method, condition in find_best_conditions(search)[SEARCH_CONDITION].iterrows():
        scores = search[(search[SEARCH_CONDITION] == condition).all(axis=1)]
        reference = baseline or MATCHED_BASELINES[method]
        tables[method] = compute_gains_by(scores, "stage", reference, method)
    return pd.concat(tables, names=["method"])


def find_confirmed_wins(confirmed: pd.DataFrame) -> list[str]:
    """Return the variants whose gain is significantly positive at both confirmation stages."""
    signs = compute_significant_signs(confirmed).unstack(sort=False)
    is_positive = signs.reindex(columns=list(STAGES)[1:]) == 1
    return list(signs.index[is_positive.all(axis=1)])


def to_paired_difference(row: pd.Series) -> PairedDifference:
    """Convert a row of gains or correlations to a ``PairedDifference``."""
    mean = row["gain" if "gain" in row else "correlation"]
    # Stored scores are rounded to six digits; treat rounding error as zero.
    return PairedDifference(0.0 if abs(mean) < 1e-3 else mean, row["standard error"], int(row["n"]))


def compute_significant_signs(table: pd.DataFrame) -> pd.Series:
    """Return 1 or -1 for each row whose 95% interval is above or below zero, and 0 otherwise."""
    signs = {HOLDS: 1, FAILS: -1, OPEN: 0}
    return pd.Series(
        [signs[evaluate_claim(to_paired_difference(row))] for _, row in table.iterrows()],
        table.index,
    )


def format_significance(table: pd.DataFrame) -> str:
    """List the baselines of :func:`compute_gains` by the sign and significance of the gain.

    Examples
    --------
    >>> columns = ["gain", "standard error", "n"]
    >>> format_significance(pd.DataFrame([[3, 1, 7], [1, 1, 7]], ["CART", EM], columns))
    'significantly better than CART; not significantly different from EM + SVM'
    """
    if table["standard error"].isna().all():
        return "not tested, since one repeat gives no standard error"
    signs = compute_significant_signs(table)
    phrases = {
        1: "significantly better than",
        -1: "significantly worse than",
        0: "not significantly different from",
    }
    groups = {phrase: signs.index[signs == sign] for sign, phrase in phrases.items()}
    return "; ".join(
        f"{phrase} {', '.join(names)}" for phrase, names in groups.items() if len(names)
    )


def format_estimate(row: pd.Series | PairedDifference, decimals: int = 1) -> str:
    """Format a gain or a correlation, with its standard error if defined.

    Examples
    --------
    >>> estimates = PairedDifference(1.26, 0.5, 7), PairedDifference(1.26, np.nan, 1)
    >>> tuple(map(format_estimate, estimates))
    ('+1.3 ± 0.5', '+1.3 (no standard error)')
    """
    difference = to_paired_difference(row) if isinstance(row, pd.Series) else row
    if difference.n > 1:
        return format_difference(difference, decimals)
    return f"{difference.mean:+z.{decimals}f} (no standard error)" if difference.n else "undefined"


def _pivot_accuracies(scores: pd.DataFrame, methods: Iterable[str]) -> pd.DataFrame:
    """Return one column per method and one row per amputated dataset."""
    keys = [key for key in (*_CONDITION_COLUMNS, "repeat") if key in scores]
    wide = 100 * scores.pivot(index=keys, columns="method", values="accuracy")
    methods = list(dict.fromkeys(methods))
    for method in methods:
        check_choice("method", method, wide.columns)
    return wide[methods].rename_axis(columns=None)


def _average_correlations(
    rows: pd.DataFrame, unit: str, predictors: list[str], outcome: str
) -> pd.DataFrame:
    # The correlation of two points is always +1 or -1, so require three.
    within = rows.groupby(unit)[[*predictors, outcome]].corr("spearman", min_periods=3)[outcome]
    return summarize_differences(
        {name: within.xs(name, level=1) for name in predictors}, "correlation"
    )


def _select_varying(descriptions: pd.DataFrame, by: str) -> pd.DataFrame:
    """Return the rows of Fig. 5's design in which only ``by`` varies."""
    check_choice("by", by, ("rows", "percent"))
    other = "percent" if by == "rows" else "rows"
    fixed = descriptions.groupby(other)[by].nunique().idxmax()
    return descriptions[descriptions[other] == fixed]


def _pivot_by_subset_count(scores: pd.DataFrame) -> pd.DataFrame:
    return 100 * scores.pivot(index=["percent", "repeat"], columns="n_subsets", values="accuracy")

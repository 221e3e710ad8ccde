"""The first paper's tables, built from the per-fold scores of a run.

``scores`` is ``results["imputation"]`` and ``quality`` is ``results["quality"]``. Fractions are
returned as percentages. Missing-data methods ("treatments") follow the paper's order, then any
added ones.

A dataset's score is the mean over its scored folds, and NaN if there are none. Complete-case
analysis (IM) can leave a fold without training or test samples; see :func:`undefined_folds`.
"""

from collections.abc import Iterable

import pandas as pd

from mvstudy.analysis.ranking import (
    PairedDifference,
    compute_mean_correlation,
    summarize_differences,
    wilcoxon_ranking,
)
from mvstudy.base.validation import check_choice
from mvstudy.study.first_paper import DATASET_NAMES, MISSING_DATA_METHODS, make_study_classifiers
from mvstudy.study.fold_tasks import PROTOCOLS, SCORE_COLUMNS
from mvstudy.study.profiles import PROFILES
from mvstudy.tables.datasets import CATALOGUE

CLASSIFIERS = ("FH-GBML", "Chi", "PDFC")
CLASS_AWARE = ("CMC", "SVMI", "EC")
IMPUTATION_VARIANTS = ("leak-free", "published", "training")
HIGHER_IS_BETTER = {"noise_ratio": False, "mi_ratio": True}


def dataset_table() -> pd.DataFrame:
    """Return Table 1: the size and missingness of the 21 datasets, without downloading them.

    Examples
    --------
    >>> dataset_table().loc["hepatitis"].round(1).tolist()
    [155.0, 19.0, 13.0, 2.0, 5.7, 48.4]
    """
    metadata = pd.DataFrame(
        [CATALOGUE[name] for name in DATASET_NAMES], index=pd.Index(DATASET_NAMES, name="table")
    )
    cell_counts = metadata["rows"] * metadata["attributes"]
    return pd.DataFrame({
        "rows": metadata["rows"],
        "attributes": metadata["attributes"],
        "nominal": metadata["nominal"].map(len),
        "classes": metadata["classes"],
        "% cells missing": 100 * metadata["missing_cells"] / cell_counts,
        "% rows incomplete": 100 * metadata["incomplete_rows"] / metadata["rows"],
    })  # fmt: skip


def classifier_settings(profile: str) -> pd.DataFrame:
    """Return Table 3: the classifiers' hyperparameters in the full study and in ``profile``."""
    check_choice("profile", profile, PROFILES)
    columns = {
        heading: {
            (name, parameter): str(value)
            for name, classifier in make_study_classifiers(PROFILES[source]).items()
            for parameter, value in classifier.get_params().items()
            if parameter != "random_state"
        }
        for heading, source in (("full study", "paper"), ("these results", profile))
    }
    return pd.DataFrame(columns).rename_axis(["classifier", "parameter"])


def score_table(
    scores: pd.DataFrame, classifier: str, protocol: str = "leak-free", measure: str = "accuracy"
) -> pd.DataFrame:
    """Return Table 4: one classifier's mean score by dataset (rows) and method (columns).

    Parameters
    ----------
    scores : DataFrame
        Per-fold scores.
    classifier : str
        A value of ``scores["classifier"]``.
    protocol : {"leak-free", "published"}, default="leak-free"
        Evaluation protocol.
    measure : str, default="accuracy"
        The score column to average.
    """
    check_choice("classifier", classifier, scores["classifier"].unique())
    check_choice("protocol", protocol, PROTOCOLS)
    check_choice("measure", measure, SCORE_COLUMNS)
    folds = scores[(scores["classifier"] == classifier) & (scores["protocol"] == protocol)]
    values = folds[measure]
    if measure == "accuracy":
        # Stored scores are rounded to six digits; recovering the counts preserves exact ties.
        values = ((values * folds["n_test"]).round() / folds["n_test"]).fillna(values)
    table = _average_by_dataset_and_method(folds, values)
    return table if measure.startswith("n_") else 100 * table


def undefined_folds(scores: pd.DataFrame) -> pd.DataFrame:
    """Count the folds without an accuracy, by method, dataset and reason, for each protocol.

    Omits DNI with classifiers that reject missing values, since it is undefined on every dataset.
    """
    pairs = scores.groupby(["treatment", "classifier", "protocol"])["accuracy"]
    unscored = scores[scores["accuracy"].isna() & (pairs.transform("count") > 0)]
    counts = unscored.groupby(["treatment", "table", "note", "protocol"])["fold"].nunique()
    return counts.unstack(fill_value=0).reindex(columns=PROTOCOLS, fill_value=0)


def gains_over(table: pd.DataFrame, baseline: str = "MC") -> pd.DataFrame:
    """Return each method's mean score and its paired gain over ``baseline``.

    The column ``tables`` counts the datasets. Means over different datasets are not comparable;
    paired gains are.
    """
    check_choice("baseline", baseline, table.columns)
    differences = table.sub(table[baseline], axis=0)
    gains = summarize_differences(differences).rename(columns={"n": "tables"})
    return pd.concat([table.mean().rename("mean"), gains], axis=1)


def mean_scores(
    scores: pd.DataFrame, protocol: str = "leak-free", measure: str = "accuracy"
) -> pd.DataFrame:
    """Return Table 4's means over the scored datasets, by method and classifier."""
    names = _sort_names(scores["classifier"], CLASSIFIERS)
    return pd.DataFrame({c: score_table(scores, c, protocol, measure).mean() for c in names})


def order_by_mean(table: pd.DataFrame, baseline: str = "MC") -> list[str]:
    """Return the scored methods in descending order of their paired gain over ``baseline``.

    Unlike the raw mean, this does not favour a method that has no score on difficult datasets.
    """
    gains = gains_over(table, baseline)["gain"].dropna().round(9)
    return list(gains.sort_values(ascending=False, kind="stable").index)


def ranking_table(scores: pd.DataFrame, classifier: str) -> pd.DataFrame:
    """Return Tables 5 to 7: wins, ties, losses and rank per protocol, in leak-free order."""
    rankings = {
        protocol: wilcoxon_ranking(score_table(scores, classifier, protocol))
        for protocol in PROTOCOLS
    }
    return pd.concat(rankings, axis=1)


def rank_summary(scores: pd.DataFrame) -> pd.DataFrame:
    """Return Table 8: each method's Wilcoxon rank, with a column per (protocol, classifier)."""
    ranks = {
        (protocol, name): wilcoxon_ranking(score_table(scores, name, protocol))["rank"]
        for protocol in PROTOCOLS
        for name in _sort_names(scores["classifier"], CLASSIFIERS)
    }
    return pd.DataFrame(ranks).loc[_sort_names(scores["treatment"], MISSING_DATA_METHODS)]


def quality_table(quality: pd.DataFrame, measure: str, fills: str = "leak-free") -> pd.DataFrame:
    """Return Table 9 or 10: a quality measure by dataset (rows) and imputer (columns).

    Parameters
    ----------
    quality : DataFrame
        Stored quality measures.
    measure : {"noise_ratio", "mi_ratio"}
        The noise ratio is returned as a percentage.
    fills : {"leak-free", "published", "training"}, default="leak-free"
        The imputations to evaluate. The paper's are ``"training"``.
    """
    check_choice("measure", measure, HIGHER_IS_BETTER)
    check_choice("fills", fills, IMPUTATION_VARIANTS)
    rows = quality[quality["fills"] == fills]
    table = _average_by_dataset_and_method(rows, rows[measure])
    return 100 * table if measure == "noise_ratio" else table


def quality_ranking(quality: pd.DataFrame, measure: str, fills: str = "leak-free") -> pd.DataFrame:
    """Return Table 11: each imputer's Wilcoxon ``rank`` and ``mean rank``, best first.

    ``times best`` counts the datasets on which it has the best value, including ties. The
    parameters are those of :func:`quality_table`.
    """
    table, higher = quality_table(quality, measure, fills), HIGHER_IS_BETTER[measure]
    return wilcoxon_ranking(table, higher)[["rank"]].assign(**{
        "mean rank": table.rank(axis=1, ascending=not higher).mean(),
        "times best": find_best_values(table, higher).sum(),
    })  # fmt: skip


def correlate_with_accuracy(
    quality: pd.DataFrame, scores: pd.DataFrame, measure: str, classifier: str, protocol: str
) -> PairedDifference:
    """Return the imputers' Spearman correlation of quality with accuracy, averaged over datasets.

    It is +1 if a better value of ``measure`` always gives a more accurate classifier.
    """
    oriented_quality = quality_table(quality, measure, protocol) * (
        1 if HIGHER_IS_BETTER[measure] else -1
    )
    return compute_mean_correlation(
        oriented_quality, score_table(scores, classifier, protocol)[oriented_quality.columns]
    )


def compute_class_aware_gain(table: pd.DataFrame) -> pd.Series:
    """Return, per dataset, the mean of CMC, SVMI and EC minus that of the other nine imputers."""
    unsupervised = table.drop(columns=["DNI", "IM", *CLASS_AWARE], errors="ignore")
    return table[list(CLASS_AWARE)].mean(axis=1, skipna=False) - unsupervised.mean(axis=1)


def average_over_classifiers(scores: pd.DataFrame, protocol: str = "leak-free") -> pd.DataFrame:
    """Return Table 4 averaged over the classifiers, without DNI, which only FH-GBML supports."""
    tables = [score_table(scores, name, protocol).drop(columns="DNI") for name in CLASSIFIERS]
    return sum(tables[1:], tables[0]) / len(tables)


def find_best_values(table: pd.DataFrame, higher_is_better: bool = True) -> pd.DataFrame:
    """Return a mask of each row's best values, including ties (bold in the paper)."""
    return table.round(9).rank(axis=1, method="min", ascending=not higher_is_better) == 1


def append_best_column(
    table: pd.DataFrame, higher_is_better: bool = True, decimals: int = 9
) -> pd.DataFrame:
    """Return a table for display, with a last column that names the best of each row.

    Values that are equal when displayed with ``decimals`` decimals are tied.
    """
    # Unlike DataFrame.round, the built-in round agrees with string formatting on every value.
    displayed = table.map(lambda value: round(float(value), decimals))
    best_mask = find_best_values(displayed, higher_is_better).to_numpy()
    winners = [table.columns[row] for row in best_mask]
    best = [", ".join(names) if len(names) <= 2 else f"{len(names)} tied" for names in winners]
    return table.assign(best=best)


def _average_by_dataset_and_method(rows: pd.DataFrame, values: pd.Series) -> pd.DataFrame:
    table = values.groupby([rows["table"], rows["treatment"]]).mean().unstack()
    return table[_sort_names(table.columns, MISSING_DATA_METHODS)].rename_axis(columns=None)


def _sort_names(names: Iterable[str], preferred_order: tuple[str, ...]) -> list[str]:
    present = set(names)
    return [name for name in preferred_order if name in present] + sorted(
        present - set(preferred_order)
    )

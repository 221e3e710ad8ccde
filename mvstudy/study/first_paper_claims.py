"""The first paper's claims, evaluated on the scores of a run.

Most claims assign a rank to a missing-data method. Such a claim holds if the method reaches that
rank here. It does not hold if enough methods are significantly better to exclude that rank
(Wilcoxon's test at 5%, Holm-corrected over the other methods), or if two methods that it names
differ significantly in the opposite direction. Otherwise the verdict is "cannot tell".
"""

from collections.abc import Iterator, Mapping
from itertools import combinations

import pandas as pd

from mvstudy.analysis.ranking import (
    apply_holm_correction,
    paired_difference,
    wilcoxon_pairs,
    wilcoxon_ranking,
)
from mvstudy.study import first_paper_tables as paper
from mvstudy.study.claims import (
    FAILS,
    HOLDS,
    OPEN,
    Claim,
    combine_verdicts,
    evaluate_claim,
    format_difference,
)
from mvstudy.study.results import Results

__all__ = ["first_paper_claims"]

_BEST_MEANS = {"FH-GBML": ("DNI", "CMC"), "Chi": ("BPCA", "CMC"), "PDFC": ("EC", "SVMI")}
_FIRST_RANKED = {"FH-GBML": "CMC", "Chi": "CMC", "PDFC": "EC"}
_MOST_OFTEN_BEST = {"noise_ratio": ("CMC", "EC"), "mi_ratio": ("EC", "CMC")}
_QUALITY_RANKS = {
    "noise_ratio": {"CMC": 1, "SVMI": 2, "EC": 3},
    "mi_ratio": {"CMC": 1, "EC": 2, "SVMI": 4},
}
_CORRELATED_CLASSIFIERS = {"noise_ratio": ("FH-GBML", "Chi"), "mi_ratio": ("PDFC",)}
_MEASURE_LABELS = {"noise_ratio": "the noise ratio", "mi_ratio": "the MI ratio"}
_ORDINALS = {1: "first", 2: "second", 3: "third", 4: "fourth"}


def first_paper_claims(results: Results, protocol: str = "leak-free") -> list[Claim]:
    """Return each claim with our estimate and verdict under ``protocol``."""
    scores, quality = results["imputation"], results["quality"]
    tables = {name: paper.score_table(scores, name, protocol) for name in paper.CLASSIFIERS}
    claims = [*_evaluate_accuracy_claims(tables), *_evaluate_general_claims(tables)]
    claims += _evaluate_quality_claims(quality, "training" if protocol == "published" else protocol)
    # Correlations must use the imputations that were scored: the protocol's test samples.
    for measure, names in _CORRELATED_CLASSIFIERS.items():
        correlations = {
            n: paper.correlate_with_accuracy(quality, scores, measure, n, protocol) for n in names
        }
        claim = f"Imputations that do well on {_MEASURE_LABELS[measure]} suit {' and '.join(names)}"
        figure = "correlation " + " and ".join(
            format_difference(correlation, 2) for correlation in correlations.values()
        )
        verdict = combine_verdicts(map(evaluate_claim, correlations.values()))
        claims.append(Claim("I, section 6", claim, figure, verdict))
    return claims


def evaluate_rank_claim(table: pd.DataFrame, name: str, claimed: int, actual: float) -> str:
    """Evaluate the claim that ``name`` has rank ``claimed`` or better; higher scores win.

    Examples
    --------
    >>> table = pd.DataFrame({"A": range(10, 20), "B": range(10), "C": [10, *range(1, 10)]})
    >>> tuple(evaluate_rank_claim(table, "B", claimed, actual=3) for claimed in (1, 2))
    ('does not hold', 'cannot tell')
    """
    if actual <= claimed:
        return HOLDS
    return FAILS if _count_significantly_better(table, name) >= claimed else OPEN


def _evaluate_order_claim(
    table: pd.DataFrame, claimed: Mapping[str, int], actual: pd.Series
) -> str:
    # The paper prespecifies these pairs, so their tests need no multiplicity correction.
    outcomes = wilcoxon_pairs(table[list(claimed)], alpha=0.05)["outcome"]
    if any(outcomes[pair] == "L" for pair in combinations(claimed, 2)):
        return FAILS
    return combine_verdicts(
        evaluate_rank_claim(table, name, k, actual[name]) for name, k in claimed.items()
    )


def _count_significantly_better(table: pd.DataFrame, name: str) -> int:
    tests = wilcoxon_pairs(table, alpha=1).loc[name]
    return int(((apply_holm_correction(tests["p_value"]) < 0.05) & (tests["outcome"] == "L")).sum())


def _format_gain_over_best(table: pd.DataFrame, name: str, order: list[str]) -> str:
    best_other = next(other for other in order if other != name)
    gain = paired_difference(table[name], table[best_other])
    return f"mean accuracy {format_difference(gain)} against {best_other}"


def _evaluate_accuracy_claims(tables: dict[str, pd.DataFrame]) -> Iterator[Claim]:
    for classifier, names in _BEST_MEANS.items():
        table = tables[classifier]
        order = paper.order_by_mean(table)
        positions = pd.Series(range(1, len(order) + 1), order)
        yield Claim(
            "I, section 5.1",
            f"{names[0]} gives {classifier} its best mean accuracy, and {names[1]} is next",
            f"ranks {positions[names[0]]} and {positions[names[1]]}; "
            f"{_format_gain_over_best(table, names[0], order)}",
            _evaluate_order_claim(table, {names[0]: 1, names[1]: 2}, positions),
        )
    for classifier, name in _FIRST_RANKED.items():
        table = tables[classifier]
        ranking = wilcoxon_ranking(table)
        rank, wins = ranking.loc[name, ["rank", "wins"]]
        yield Claim(
            "I, section 5.2",
            f"{name} ranks first for {classifier}",
            f"Wilcoxon rank {rank:g}, winning {wins:g} of its tests; "
            f"{_format_gain_over_best(table, name, list(ranking.index))}",
            evaluate_rank_claim(table, name, 1, rank),
        )
    table = tables["FH-GBML"]
    ranking = wilcoxon_ranking(table)
    rank = ranking.loc["DNI", "rank"]
    yield Claim(
        "I, section 5.2",
        "DNI ranks no better than sixth for FH-GBML",
        f"Wilcoxon rank {rank:g}; {_format_gain_over_best(table, 'DNI', list(ranking.index))}",
        evaluate_rank_claim(
            -table, "DNI", len(ranking) - 5, len(ranking) - (ranking["rank"] < rank).sum()
        ),
    )


def _evaluate_general_claims(tables: dict[str, pd.DataFrame]) -> Iterator[Claim]:
    def compute_imputation_gain(name: str, classifier: str) -> pd.Series:
        table = tables[classifier]
        return table.drop(columns=["DNI", "IM"]).mean(axis=1) - table[name]

    over_complete_case = sum(compute_imputation_gain("IM", name) for name in tables) / len(tables)
    for claim, gains in {
        "Imputation beats complete-case analysis": over_complete_case,
        "Imputation beats no imputation for FH-GBML": compute_imputation_gain("DNI", "FH-GBML"),
    }.items():
        difference = paired_difference(gains)
        figure = (
            f"{format_difference(difference)} over the twelve imputers, on {difference.n} datasets"
        )
        yield Claim("I, section 5.2", claim, figure, evaluate_claim(difference))
    ranks = [wilcoxon_ranking(table)["rank"] for table in tables.values()]
    winners = [set(rank.index[rank == rank.min()]) for rank in ranks]
    common_winners = set.intersection(*winners)
    yield Claim(
        "I, section 5.2",
        "No method ranks first for all three classifiers",
        "first: " + ", ".join(" = ".join(sorted(names)) for names in winners),
        HOLDS if not common_winners else FAILS if len(set.union(*winners)) == 1 else OPEN,
    )


def _evaluate_quality_claims(quality: pd.DataFrame, variant: str) -> Iterator[Claim]:
    for measure, label in _MEASURE_LABELS.items():
        table = paper.quality_table(quality, measure, variant)
        table = table if paper.HIGHER_IS_BETTER[measure] else -table
        best, names = paper.find_best_values(table).astype(float), _MOST_OFTEN_BEST[measure]
        counts = best.sum()
        positions = counts.rank(ascending=False)
        yield Claim(
            "I, section 6",
            f"{names[0]} is most often best on {label}, and {names[1]} is next",
            f"best on {counts[names[0]]:g} and {counts[names[1]]:g} of {len(best)} datasets; "
            f"ranks {positions[names[0]]:g} and {positions[names[1]]:g}",
            _evaluate_order_claim(best, {names[0]: 1, names[1]: 2}, positions),
        )
        ranks, claimed = wilcoxon_ranking(table)["rank"], _QUALITY_RANKS[measure]
        yield Claim(
            "I, section 6",
            f"On {label}: " + ", ".join(f"{name} {_ORDINALS[k]}" for name, k in claimed.items()),
            "ranks " + ", ".join(f"{ranks[name]:g}" for name in claimed) + f" of {len(ranks)}",
            _evaluate_order_claim(table, claimed, ranks),
        )

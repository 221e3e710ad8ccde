"""Ranking of the candidates, selection of the best, and the text of the verdict."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from mvstudy.base.formatting import format_count, format_list, format_p_value, quote_text
from mvstudy.model_selection.corrected_test import (
    ALPHA,
    compute_margin,
    estimate_selected_score,
    run_corrected_test,
)
from mvstudy.model_selection.leakage import TargetLeak
from mvstudy.model_selection.metrics import BALANCED_ACCURACY

BEST, NO_WORSE, INCONCLUSIVE, WORSE = "best", "no worse", "cannot tell", "worse"
IGNORES_CLASS = "ignores a class"
_LOW_RECALL = 0.25


def rank_candidates(
    scores: pd.DataFrame,
    chance_scores: pd.Series,
    min_error: float | pd.Series = 0.0,
    zero_recall_names: Collection[str] = (),
    avoided_names: Collection[str] = (),
) -> pd.DataFrame:
    """Rank the columns of ``scores``, which are ordered simplest first; ties go to the simplest.

    The best has the highest mean among the candidates that beat chance level and are not in
    ``zero_recall_names`` or ``avoided_names``; a condition that no candidate meets is dropped.
    Another is "no worse" if it trails by at most one corrected standard error of the difference,
    because a non-significant difference ("cannot tell") is too weak a criterion. ``min_error`` is a
    lower bound on the standard error of each mean.
    """
    means = scores.mean().round(12)
    is_above_chance = means > round(chance_scores.mean(), 12)
    chance_test = _test_candidates(scores, chance_scores, is_above_chance, min_error)
    beats_chance = (chance_test["p"] < ALPHA) & (chance_test["difference"] > 0)
    covers_classes = ~scores.columns.isin(zero_recall_names)
    is_eligible = beats_chance & covers_classes
    masks = (
        is_eligible & ~means.index.isin(avoided_names),
        is_eligible,
        beats_chance,
        covers_classes,
    )
    best = next((means[mask] for mask in masks if mask.any()), means).idxmax()
    best_test = _test_candidates(
        scores.drop(columns=best), scores[best], is_above_chance.drop(best)
    )
    best_test = best_test.reindex(scores.columns)
    status = pd.Series(INCONCLUSIVE, scores.columns)
    status[best_test["p"] < ALPHA] = WORSE
    status[-best_test["difference"] <= best_test["error"]] = NO_WORSE
    if best not in zero_recall_names:
        status[~covers_classes & (status != WORSE)] = IGNORES_CLASS
    status[best] = BEST
    ranking = pd.DataFrame({
        "score": means,
        "margin": compute_margin(scores, min_error),
        "beats guessing": beats_chance,
        "p (guessing)": chance_test["p"],
        "against the best": status,
        "p (best)": best_test["p"],
    })  # fmt: skip
    others = means.drop(best).sort_values(ascending=False, kind="stable").index
    return ranking.loc[[best, *others]].rename_axis("candidate")


def _test_candidates(
    scores: pd.DataFrame,
    reference: pd.Series,
    is_above_chance: pd.Series,
    min_error: float | pd.Series = 0.0,
) -> pd.DataFrame:
    """Run the corrected test; a candidate at or below chance level changes no other's p-value."""
    errors = pd.Series(min_error, scores.columns, dtype=float)
    result = run_corrected_test(scores, reference, errors)
    names = scores.columns[is_above_chance.to_numpy(bool)]
    result.loc[names, "p"] = run_corrected_test(scores[names], reference, errors[names])["p"]
    return result


@dataclass(frozen=True)
class Choice:
    """The selected candidates and the best one's estimated performance.

    Attributes
    ----------
    best, simplest : str
        The best candidate, and the simplest one that is no worse and beats chance level.
    beats_chance : bool
        Whether the best one beats chance level, after the correction for multiple tests.
    expected_score : float
        Its estimated score on new data, corrected for selection bias.
    interval : tuple of float
        The 95% confidence interval of ``expected_score``.
    chance_score : float
        The score of the best classifier that ignores the features.
    """

    best: str
    simplest: str
    beats_chance: bool
    expected_score: float
    interval: tuple[float, float]
    chance_score: float

    @classmethod
    def from_scores(
        cls,
        scores: pd.DataFrame,
        ranking: pd.DataFrame,
        chance_score: float,
        avoided_names: Collection[str] = (),
    ) -> Self:
        """Select among the columns of ``scores``, which are ordered simplest first."""
        best, best_row, status = ranking.index[0], ranking.iloc[0], ranking["against the best"]
        is_no_worse = (status == NO_WORSE) & ranking["beats guessing"]
        is_no_worse &= ~ranking.index.isin(avoided_names)
        simplest = next(name for name in scores if name == best or is_no_worse[name])
        # A candidate that could not have won does not bias the best score, however it varies.
        is_contender = (status != IGNORES_CLASS) & (
            ranking["score"] >= best_row["score"] - best_row["margin"]
        )
        if best_row["score"] > chance_score:
            is_contender &= ranking["score"] > chance_score
        estimate = estimate_selected_score(scores[[name for name in scores if is_contender[name]]])
        expected = float(min(max(estimate, scores[best].min()), best_row["score"]))
        low, high = expected - float(best_row["margin"]), expected + float(best_row["margin"])
        if scores[best].between(0, 1).all() and chance_score > 0.05:
            low, high = max(low, 0.0), min(high, 1.0)
        elif scores[best].max() <= 0 and chance_score < -0.05:  # a negated loss
            high = min(high, 0.0)
        elif scores[best].max() <= 1:
            high = min(high, 1.0)
        beats_chance = bool(best_row["beats guessing"])
        return cls(best, simplest, beats_chance, expected, (low, high), chance_score)


def format_verdict(
    choice: Choice,
    ranking: pd.DataFrame,
    recall: pd.DataFrame,
    metric: str,
    leaks: Sequence[TargetLeak],
    descriptions: Mapping[str, str],
    fold_description: str = "",
    thresholds: pd.Series | None = None,
    avoided_reasons: Mapping[str, str] | None = None,
) -> Iterator[str]:
    """Yield the paragraphs of the verdict, starting with the recommendation."""
    best = choice.best
    if choice.beats_chance:
        yield f"Use {best}" + (", but first read the warning below." if leaks else ".")
    else:
        yield "No candidate beats chance level on this dataset."
    if leaks:
        yield _format_leakage_warning(leaks)
    if fold_description:
        yield fold_description
    if not choice.beats_chance:
        yield (
            f"The best of {format_count(len(ranking), 'candidate')}, {best}, has a mean {metric} "
            f"of {ranking.loc[best, 'score']:.3f}, and chance level is {choice.chance_score:.3f}. "
            "Random variation could explain the difference. Either the features carry little "
            "information about the class or there are too few rows to detect it, so do not rely "
            "on any of these models."
        )
        return

    yield f"This means: {descriptions[best]}. {_format_expected_score(choice, ranking, metric)}"
    avoided_reasons = avoided_reasons or {}
    yield _format_significance(choice, ranking, avoided_reasons)
    if thresholds is not None and np.ptp(thresholds) > 0.01:
        yield _format_thresholds(thresholds)
    status = ranking["against the best"]
    contenders = [name for name in avoided_reasons if status[name] in (BEST, NO_WORSE)]
    if choice.simplest == best:
        kind = "suitable candidate" if contenders and best not in contenders else "candidate"
        yield f"{best} is also the simplest {kind} that is no worse."
    else:
        yield (
            f"The simplest candidate that is no worse is {choice.simplest}: "
            f"{descriptions[choice.simplest]}. It scored "
            f"{ranking.loc[choice.simplest, 'score']:.3f}, within one standard error of the best."
        )
    if contenders:
        subject = "Warning: it" if best in contenders else f"{contenders[0]} is not recommended: it"
        yield f"{subject} {avoided_reasons[contenders[0]]}"
    low_recall = recall.loc[best, recall.loc[best] < _LOW_RECALL]
    if classes := [f"{quote_text(label)} ({value:.0%})" for label, value in low_recall.items()]:
        yield f"Warning: {best} detects few or none of the rows of class {format_list(classes, 5)}."


def _format_thresholds(thresholds: pd.Series) -> str:
    """State how the winner converts probabilities to decisions; the first class is positive."""
    text = "Its probabilities are for the real class frequencies. It predicts"
    if len(thresholds) == 2:
        label, value = quote_text(thresholds.index[0]), thresholds.iloc[0]
        return f"{text} {label} when that probability is above the threshold {value:.3g}."
    values = format_list(f"{quote_text(label)} {value:.3g}" for label, value in thresholds.items())
    return f"{text} the class whose probability is the largest multiple of its threshold: {values}."


def _format_expected_score(choice: Choice, ranking: pd.DataFrame, metric: str) -> str:
    """Describe the best candidate's estimated score on new data."""
    (low, high), mean_score = choice.interval, ranking.loc[choice.best, "score"]
    text = f"On similar new data, expect its {metric} to be about {choice.expected_score:.3f}"
    text += f" (95% interval {low:.3f} to {high:.3f})." if high > low else ", as in every fold."
    if metric == BALANCED_ACCURACY:
        text += " This is the fraction of each class predicted correctly, averaged over classes."
    if round(mean_score, 3) > round(choice.expected_score, 3):
        text += (
            f" It scored {mean_score:.3f} here, but the highest of {len(ranking)} scores is "
            "biased upwards, and the estimate corrects for that."
        )
    return text


def _format_significance(
    choice: Choice, ranking: pd.DataFrame, avoided_names: Collection[str]
) -> str:
    """Describe the tests of the best candidate against chance level and the other candidates."""
    p_value = format_p_value(ranking.loc[choice.best, "p (guessing)"], "= ")
    text = f"It beats the chance level of {choice.chance_score:.3f} (p {p_value})."
    status = ranking["against the best"].iloc[1:]
    worse_count = (status == WORSE).sum()
    if worse_count and worse_count == len(status):
        text += " It is also significantly better than every other candidate."
    elif worse_count:
        text += f" It is significantly better than {worse_count} of the other {len(status)}."
    elif len(status):
        text += " On this dataset it is not significantly better than any other candidate."
    if (highest := ranking["score"].idxmax()) != choice.best:
        reason = (
            "never detects a rare class"
            if status[highest] == IGNORES_CLASS
            else "discards the incomplete rows"
            if highest in avoided_names
            else "varies too much between folds to beat chance level"
        )
        text += f" {highest} scored higher, {ranking.loc[highest, 'score']:.3f}, but {reason}."
    return text


def _format_leakage_warning(leaks: Sequence[TargetLeak]) -> str:
    """Name each leaking feature and the remedy."""
    features = format_list(
        f"{quote_text(leak.feature)} (its values alone are {leak.score:.0%} accurate)"
        if leak.source == "values"
        else f"{quote_text(leak.feature)} (its missingness identifies a class)"
        for leak in leaks
    )
    return (
        f"Warning: possible target leakage in {features}. If such a feature is only known after "
        "the outcome, every score here is optimistic: drop it and compare again."
    )

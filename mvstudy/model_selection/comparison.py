"""The result of :func:`mvstudy.compare`."""

import warnings
from collections.abc import Iterator
from functools import cached_property
from html import escape

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline, make_pipeline

from mvstudy.analysis.mechanism import MCARResult, little_test, run_mcar_test
from mvstudy.analysis.quality import mutual_information_ratio, noise_ratio
from mvstudy.base.formatting import format_count, format_list, format_quoted_list, quote_text
from mvstudy.base.schema import EncodedDataset, Schema
from mvstudy.model_selection.calibration import Calibration, compute_decision_weights
from mvstudy.model_selection.candidates import Candidate
from mvstudy.model_selection.corrected_test import ALPHA
from mvstudy.model_selection.diagnostics import (
    Diagnostics,
    compute_diagnostics,
    select_positive_class,
)
from mvstudy.model_selection.leakage import (
    MIN_CLASS_ROWS,
    TargetLeak,
    summarize_missingness_by_class,
)
from mvstudy.model_selection.metrics import Metric
from mvstudy.model_selection.options import format_option
from mvstudy.model_selection.refit import format_pipeline_code
from mvstudy.model_selection.registry import CLASSIFIER_SPECS, RULE_CLASSIFIERS
from mvstudy.model_selection.scoring import CrossValidationRecord
from mvstudy.model_selection.screening import ScreenedDataset
from mvstudy.model_selection.splitting import sample_rows
from mvstudy.model_selection.steps import FeatureSelector
from mvstudy.model_selection.verdict import NO_WORSE, Choice, format_verdict, rank_candidates

MAX_DIAGNOSTIC_ROWS = 2_000
_MAX_LITTLE_TEST_FEATURES = 100


class Comparison:
    """The cross-validated scores of every candidate on one dataset, and their interpretation.

    Attributes
    ----------
    verdict : str
        The best candidate, the strength of the evidence, and the simplest one that is no worse.
    notes : list of str
        What was excluded or sampled, and which candidates failed.
    choice : Choice
        The verdict's names and numbers.
    scores : DataFrame
        One row per repeat and fold, one column per candidate.
    ranking : DataFrame
        Best first: mean score, 95% margin, and the tests against chance level and the best.
    recall : DataFrame
        Each candidate's mean recall of each class.
    leaks : list of TargetLeak
        The features that predict the class almost perfectly on their own.
    failures : dict of str to str
        The error message of each candidate that failed.
    dataset : ScreenedDataset
        The rows and features that were used.
    row_indices : ndarray of int
        The rows of ``dataset.X`` that were compared.
    splits : list of Split
        The training and test indices of each fold, into ``row_indices``.
    classes : ndarray
        The sorted class labels.
    thresholds : Series or None
        The best candidate's decision threshold for each class, if it decides by probabilities.
    coefficients : DataFrame or None
        The best candidate's coefficients by encoded feature and class, if it is linear.
    mcar_test : MCARResult
        The test of missingness against the observed features and the class.
    diagnostics : Diagnostics
        The best candidate's held-out AUC, Brier score, threshold table and feature importance.
    best_estimator_ : Pipeline
        The best candidate, fitted on every labelled row at first access. It accepts data with the
        original columns, and its probabilities are calibrated.
    """

    def __init__(
        self,
        dataset: ScreenedDataset,
        candidates: dict[str, Candidate],
        record: CrossValidationRecord,
        metric: Metric,
        notes: list[str],
        leaks: list[TargetLeak],
    ) -> None:
        self.dataset, self.candidates, self.metric = dataset, candidates, metric.name
        self.failures, self._record = record.failures, record
        self.row_indices, self.splits, self.classes = (
            record.row_indices,
            record.splits,
            record.classes,
        )
        self._calibrations: dict[str, Calibration] = {}
        folds = pd.MultiIndex.from_tuples(
            [(split.repeat, split.fold) for split in record.splits], names=["repeat", "fold"]
        )
        scores = {n: record.compute_scores(n, c.is_balanced, metric) for n, c in candidates.items()}
        self.scores = pd.DataFrame(scores, folds)
        self.recall = pd.DataFrame(
            [np.mean([s.class_recalls for s in record.fold_scores[n]], axis=0) for n in candidates],
            index=list(candidates),
            columns=np.unique(dataset.y.to_numpy()[record.row_indices[record.splits[0].test]]),
        )
        self._chance_scores = pd.Series(record.chance_scores, folds)
        min_error = metric.compute_min_error(self.scores.mean(), self.recall, self._count_units())
        zero_recall_names = [] if metric.uses_probabilities else self._find_zero_recall()
        avoided = self._find_avoided_candidates()
        self.ranking = rank_candidates(
            self.scores, self._chance_scores, min_error, zero_recall_names, avoided
        )
        chance_score = float(record.chance_scores.mean())
        self.choice = Choice.from_scores(self.scores, self.ranking, chance_score, avoided)
        for name in record.fold_models.keys() - {self.choice.best}:
            del record.fold_models[name]
        self.thresholds = self._compute_thresholds()
        self.leaks = leaks
        descriptions = {name: item.describe_steps() for name, item in candidates.items()}
        paragraphs = format_verdict(
            self.choice,
            self.ranking,
            self.recall,
            metric.name,
            self.leaks,
            descriptions,
            " ".join(self._describe_folds()),
            self._get_stated_thresholds(),
            avoided,
        )
        self.verdict = "\n\n".join([*paragraphs, *self._format_warnings()])
        self.notes = [*self._describe_dataset(), *notes, *self._describe_failures()]

    def __repr__(self) -> str:
        return "\n\n".join([self.verdict, "\n".join(f"- {note}" for note in self.notes)])

    def _repr_html_(self) -> str:
        style = 'class="tex2jax_ignore mathjax_ignore" style="white-space: pre-wrap"'
        return f"<div {style}>{escape(repr(self))}</div>"

    def build_pipeline(self, name: str | None = None) -> Pipeline:
        """Return a candidate as an unfitted pipeline.

        Parameters
        ----------
        name : str, default=None
            A name in ``ranking.index``; None selects the best candidate.
        """
        candidate = self._get_candidate(name)
        selector = FeatureSelector(self.dataset.X.columns.tolist())
        return make_pipeline(selector, *candidate.clone_steps(self._get_calibration(candidate)))

    def build_fold_pipeline(self, name: str, fold: int) -> Pipeline:
        """Return a candidate as a pipeline to fit on the training rows of one fold.

        If cross-validation kept that fold's classifier, ``fit`` reuses it.

        Parameters
        ----------
        name : str
            A name in ``ranking.index``.
        fold : int
            The number of a fold of the first repeat.
        """
        pipeline = self.build_pipeline(name)
        if (model := self._record.fold_models.get(name, {}).get(fold)) is not None:
            pipeline[-1].set_params(classifier=FrozenEstimator(model))
        return pipeline

    def get_held_out_probabilities(self, name: str | None = None) -> list[np.ndarray] | None:
        """Return a candidate's probabilities of ``classes`` for each split's test rows.

        Each fold is calibrated on the other folds. The result is None without ``predict_proba``.

        Parameters
        ----------
        name : str, default=None
            A name in ``ranking.index``; None selects the best candidate.
        """
        candidate = self._get_candidate(name)
        return self._record.calibrate_probabilities(candidate.name, candidate.is_balanced)

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """The best candidate's discrimination, calibration and feature importance."""
        return compute_diagnostics(self)

    @cached_property
    def coefficients(self) -> pd.DataFrame | None:
        """The best candidate's coefficients; of two classes, those of the second."""
        model = self.best_estimator_[-1]
        if not hasattr(model, "coef_"):
            return None
        features = pd.Index(self.best_estimator_.get_feature_names_out(), name="feature")
        return pd.DataFrame(model.coef_.T, features, self.classes[-len(model.coef_) :])

    @cached_property
    def mcar_test(self) -> MCARResult:
        """The test of MCAR against the features and the class, on one row per group."""
        rows = self._sample_group_rows()[: len(self.row_indices)]
        X, y = self.dataset.X.iloc[rows], self.dataset.y.iloc[rows]
        name = "the class" if y.name is None or y.name in X else y.name
        return run_mcar_test(pd.concat([X, y.astype("category").rename(name)], axis=1))

    @cached_property
    def best_estimator_(self) -> Pipeline:
        """The best candidate, fitted on every labelled row."""
        return self.build_pipeline().fit(self.dataset.X, self.dataset.y)

    def refit_code(self, name: str | None = None, reading: str = "") -> str:
        """Return Python source that fits a candidate to ``X`` and ``y``.

        Parameters
        ----------
        name : str, default=None
            A name in ``ranking.index``; None selects the best candidate.
        reading : str, default=""
            Source lines that define ``X`` and ``y``, inserted after the imports.
        """
        imports, expression = format_pipeline_code(self.build_pipeline(name))
        lines = reading.splitlines()
        if len(self.dataset.unlabelled_indices):
            imports.insert(0, "import pandas as pd")
            lines.append("X, y = X[pd.notna(y)], y[pd.notna(y)]")
        return "\n".join([*imports, "", *lines, f"model = {expression}", "model.fit(X, y)"])

    @cached_property
    def missingness_by_class(self) -> pd.DataFrame:
        """The association of each feature's missingness with the class, on one row per group."""
        rows = self._sample_group_rows()
        return summarize_missingness_by_class(self.dataset.X.iloc[rows], self.dataset.y.iloc[rows])

    @cached_property
    def quality(self) -> pd.DataFrame:
        """The two quality measures of each imputer, on test rows imputed without their labels."""
        record = self._record
        schema, codes = Schema.infer(self.dataset.X.iloc[record.row_indices])
        test_folds = [split.test for split in record.splits if split.repeat == 1]
        test_rows = np.concatenate(test_folds)
        codes, y = codes[test_rows], self.dataset.y.iloc[record.row_indices[test_rows]]
        sample = sample_rows(y, MAX_DIAGNOSTIC_ROWS, seed=0)
        X_incomplete = EncodedDataset(schema, codes).to_frame().iloc[sample]
        measures = {}
        for method_name, imputed_values in record.imputed_values.items():
            if len(imputed_values) == len(test_folds) and X_incomplete.isna().any(axis=None):
                imputed_codes = codes.copy()
                imputed_codes[np.isnan(codes)] = np.concatenate(imputed_values)
                X_imputed = EncodedDataset(schema, imputed_codes).to_frame().iloc[sample]
                measures[method_name] = [
                    measure(X_incomplete, X_imputed, y.iloc[sample])
                    for measure in (noise_ratio, mutual_information_ratio)
                ]
        columns = ["noise ratio", "mutual-information ratio"]
        return pd.DataFrame(measures.values(), pd.Index(measures, name="imputer"), columns)

    @cached_property
    def best_rule_model(self) -> tuple[str, BaseEstimator, pd.Series] | None:
        """The best interpretable candidate's name, classifier and decision weights, if any."""
        names = [n for n, c in self.candidates.items() if c.classifier_name in RULE_CLASSIFIERS]
        if not names:
            return None
        status = rank_candidates(self.scores[names], self._chance_scores)["against the best"]
        name = next(n for n in names if n == status.index[0] or status[n] == NO_WORSE)
        rows = self._record.row_indices
        pipeline = self.build_pipeline(name)
        with warnings.catch_warnings(action="ignore"):
            model = pipeline.fit(self.dataset.X.iloc[rows], self.dataset.y.iloc[rows])[-1]
        classifier = getattr(model.classifier_, "classifier_", model.classifier_)
        return name, classifier, pd.Series(model.decision_weights_, model.classes_)

    def _get_candidate(self, name: str | None) -> Candidate:
        name = name or self.choice.best
        if name not in self.candidates:
            raise ValueError(f"Unknown candidate {name!r}; ranking.index lists the names.")
        return self.candidates[name]

    def _get_calibration(self, candidate: Candidate) -> Calibration:
        if candidate.name not in self._calibrations:
            calibration = self._record.fit_calibration(candidate.name, candidate.is_balanced)
            # The sample may over-represent a rare class, and the final model is fitted on all rows.
            frequencies = self.dataset.y.value_counts(normalize=True).reindex(self.classes)
            ratios = frequencies.to_numpy() / self._record.compute_weights(balanced=True)
            self._calibrations[candidate.name] = calibration.shift_priors(self.classes, ratios)
        return self._calibrations[candidate.name]

    def _compute_thresholds(self) -> pd.Series | None:
        """Return the best candidate's thresholds; a user's classifier may decide otherwise."""
        candidate, (X, y) = self._get_candidate(None), (self.dataset.X, self.dataset.y)
        if candidate.classifier_name not in CLASSIFIER_SPECS:
            return None
        labels = y[X.notna().all(axis=1)] if candidate.method_name == "IM" else y
        counts = labels.value_counts().reindex(self.classes, fill_value=1).to_numpy()
        weights = compute_decision_weights(counts, candidate.is_balanced)
        thresholds = self._get_calibration(candidate).transform(weights, self.classes, weights)
        return pd.Series(thresholds, self.classes, name="threshold")

    def _get_stated_thresholds(self) -> pd.Series | None:
        """Return the thresholds, with the positive class of the diagnostics first."""
        if self.thresholds is None or len(self.classes) > 2:
            return self.thresholds
        is_positive = self.classes == select_positive_class(self.dataset.y)
        return self.thresholds.iloc[np.argsort(~is_positive)]

    def _sample_group_rows(self) -> pd.Index:
        """Return one random row of each group, in random order."""
        shuffled_ids = pd.Series(self.dataset.group_ids).sample(frac=1, random_state=0)
        return shuffled_ids.drop_duplicates().index

    def _find_avoided_candidates(self) -> dict[str, str]:
        """Return the complete-case candidates, with the reason, if a test rejects MCAR."""
        names = [name for name, item in self.candidates.items() if item.method_name == "IM"]
        if not names:
            return {}
        evidence = self.mcar_test.message
        if not self.mcar_test.rejects_mcar:
            # Little's test has more power against small differences in many features.
            X = self.dataset.X.iloc[self._sample_group_rows()[:MAX_DIAGNOSTIC_ROWS]]
            result = little_test(X) if X.shape[1] <= _MAX_LITTLE_TEST_FEATURES else None
            if result is None or not result.p_value < ALPHA:
                return {}
            evidence = result.message
        reason = f"trains on the complete rows, which differ from the others. {evidence}"
        return dict.fromkeys(names, reason)

    def _find_zero_recall(self) -> list[str]:
        """Return the candidates with zero recall of a rare class of ``MIN_CLASS_ROWS`` or more."""
        counts = self.dataset.y.value_counts()
        rare_classes = counts.index[counts.between(MIN_CLASS_ROWS, counts.max() / 2)]
        is_zero = self.recall.loc[:, self.recall.columns.isin(rare_classes)] == 0
        return is_zero.index[is_zero.any(axis=1)].tolist()

    def _count_units(self) -> np.ndarray:
        """Return the number of tested groups in each tested class."""
        rows = self.row_indices[np.unique(np.concatenate([split.test for split in self.splits]))]
        group_ids = pd.Series(self.dataset.group_ids[rows])
        sizes = group_ids.groupby(self.dataset.y.to_numpy()[rows]).nunique()
        return sizes.reindex(self.recall.columns).to_numpy()

    def _describe_folds(self) -> Iterator[str]:
        """Yield a sentence on each constraint of the folds."""
        dataset, order = self.dataset, self.dataset.time_order
        count, column = f"{dataset.group_count:,}", quote_text(dataset.group_column)
        if dataset.is_group_detected:
            yield (
                f"{column} identifies {count} repeated subjects, so the folds were split by it: no "
                "subject is in both the training and the test set. If it is a feature instead, "
                f"pass {format_option('keep', dataset.group_column)}."
            )
        elif dataset.group_count:
            source = "" if dataset.group_column is None else f" of {column}"
            yield f"The rows of each of the {count} groups{source} stayed in one fold."
        if order is None:
            return
        source = "" if order.column is None else f" in the order of {quote_text(order.column)}"
        if dataset.fold_scheme == "forward":
            yield f"Each fold was trained on the past and tested on the next period{source}."
        else:
            yield (
                f"Consecutive rows{source} are dependent, as in a time series, so the folds are "
                "blocked: each tests one period, and omits the adjacent rows from training. "
                f"{format_option('time', order.column)} trains on the past only."
            )

    def _format_warnings(self) -> Iterator[str]:
        """Yield the warning about classes that were not scored."""
        classes = self.dataset.y.value_counts().index
        if unscored := [label for label in classes if label not in self.recall.columns]:
            yield (
                "These classes have too few rows to appear in every fold, so they were used for "
                f"training but not scored: {format_quoted_list(unscored, 10)}."
            )

    def _describe_dataset(self) -> Iterator[str]:
        """Yield the notes on the rows, features and folds that were used."""
        dataset, last_split = self.dataset, self._record.splits[-1]
        row_count, sample_size = len(dataset.y), len(self._record.row_indices)
        repeats = f" in each of {last_split.repeat} repeats" if last_split.repeat > 1 else ""
        yield (
            f"Compared {format_count(len(self.candidates), 'candidate')} on {sample_size:,} rows "
            f"and {format_count(dataset.X.shape[1], 'feature')}, with {last_split.fold} shared "
            f"folds{repeats}."
        )
        if sample_size < row_count:
            yield (
                f"Those rows are a sample of the {row_count:,}. The selected model is refitted on "
                "all of them, and may then score slightly higher."
            )
        if reasons := dataset.exclusion_reasons:
            columns = (f"{quote_text(name)} ({reason})" for name, reason in reasons.items())
            yield f"Excluded columns: {format_list(columns, 50)}."
        if unlabelled_count := len(dataset.unlabelled_indices):
            yield (
                f"Excluded for having no label: {format_count(unlabelled_count, 'row')} (counting "
                f"data rows from 1: {format_list(dataset.unlabelled_indices + 1, 20)})."
            )
        if dataset.duplicate_count:
            yield f"Duplicate rows ({dataset.duplicate_count:,}) stayed in their original's fold."

    def _describe_failures(self) -> Iterator[str]:
        """Yield one note per distinct error message."""
        for message in dict.fromkeys(self.failures.values()):
            names = [name for name, error in self.failures.items() if error == message]
            yield f"Failed, and so not ranked: {format_list(names)}. {message}"

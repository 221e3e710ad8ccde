"""The sections of the comparison report, which notebook 12 displays."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path

import pandas as pd

from mvstudy.base.formatting import format_list, format_p_value, quote_text
from mvstudy.fuzzy.compact import CompactRulesClassifier
from mvstudy.model_selection.comparison import Comparison
from mvstudy.model_selection.corrected_test import ALPHA
from mvstudy.model_selection.registry import get_classifier_descriptions, get_method_descriptions
from mvstudy.report.model_results import ModelResults
from mvstudy.report.parameters import (
    NEW_FILE_PLACEHOLDER,
    NEW_OUTPUT_DIRECTORY,
    rewrite_reading_options,
)
from mvstudy.report.predictions import describe_decision_rule
from mvstudy.report.source import DataSource
lazy from mvstudy.plots.comparison import plot_ranking
lazy from mvstudy.plots.missingness import plot_missingness_map, plot_patterns
lazy from mvstudy.plots.rule_cards import plot_rules
lazy from mvstudy.report.blocks import Block, ResultBlock, TextBlock, make_table_block
lazy from mvstudy.report.diagnostics import render_importance, render_performance

_MAX_RULES = 12
_MAX_PREDICTION_ROWS, _MAX_PREDICTION_NOTES = 10, 12
_PRECOMPUTED_REPORT: ContextVar[ComparisonReport | None]
_PRECOMPUTED_REPORT = ContextVar("precomputed_report", default=None)


class ComparisonReport:
    """A comparison with its diagnostics and predictions, as the sections of a report.

    Parameters
    ----------
    source : DataSource
        The input files.
    result : Comparison
        The result of ``mv.compare`` on ``source``.
    scoring_command : str, default=None
        The shell command that predicts a new file with the best candidate. With None, the report
        gives its advice as parameters of notebook 12.
    models : ModelResults, default=None
        The diagnostics and predictions. None computes them for the first section that needs them.
    """

    def __init__(
        self,
        source: DataSource,
        result: Comparison,
        scoring_command: str | None = None,
        models: ModelResults | None = None,
    ) -> None:
        self.source, self.result, self.scoring_command = source, result, scoring_command
        if models is not None:
            self._models = models

    @classmethod
    def load_precomputed(cls) -> ComparisonReport | None:
        """Return the report of the ``mvstudy compare`` that is executing notebook 12, if one is."""
        return _PRECOMPUTED_REPORT.get()

    def provide_precomputed(self) -> AbstractContextManager[object]:
        """Return a context in which ``load_precomputed`` returns this report."""
        return _PRECOMPUTED_REPORT.set(self)

    @cached_property
    def _models(self) -> ModelResults:
        return ModelResults(self.source, self.result)

    @property
    def predictions(self) -> pd.DataFrame | None:
        """The prediction file's cells, followed by the predicted class and the probabilities."""
        return None if self._models.predictions is None else self._models.predictions.table

    def save_predictions(self, path: str | Path | None) -> Iterator[Block]:
        """Write the predictions, if there are any, and yield a note with the file's location.

        Parameters
        ----------
        path : str, Path or None
            The output file; None writes nothing. A file with other content is never replaced: the
            new one gets a numbered name.
        """
        blocks = []
        if path is not None and self._models.predictions is not None:
            output_path = self._models.predictions.save_without_overwriting(Path(path))
            blocks.append(TextBlock(f"The predictions are saved in {output_path.absolute()}."))
        return iter(blocks)

    def render_verdict(self) -> Iterator[Block]:
        """Yield the verdict, and the notes on reading and screening."""
        result = self.result
        has_warning = result.leaks or not result.choice.beats_chance
        css_class = "verdict warning" if has_warning else "verdict"
        yield TextBlock(*result.verdict.split("\n\n"), css_class=css_class)
        yield TextBlock(*self._format_notes(self.source.notes), *result.notes, tag="li")

    def render_performance(self) -> Iterator[Block]:
        """Yield the best candidate's discrimination and calibration on held-out rows."""
        if self._models.diagnostics is None:
            yield TextBlock("The best candidate predicts no probabilities to evaluate.")
        else:
            yield from render_performance(self.result, self._models.diagnostics)

    def render_importance(self) -> Iterator[Block]:
        """Yield the permutation importances, and the performance without each important feature."""
        if self._models.diagnostics is None:
            yield TextBlock("The best candidate predicts no probabilities to evaluate.")
        else:
            yield from render_importance(self.result, self._models.diagnostics)

    def render_predictions(self) -> Iterator[Block]:
        """Yield the first predictions, and how to predict a new file with the best candidate."""
        if (predictions := self._models.predictions) is None:
            yield TextBlock(describe_decision_rule(self.result))
        else:
            yield TextBlock(predictions.description)
            notes = predictions.file.notes[:_MAX_PREDICTION_NOTES]
            yield TextBlock(*self._format_notes(notes), tag="li")
            table = predictions.added_columns.head(_MAX_PREDICTION_ROWS)
            yield TextBlock(f"The first {len(table)} of {len(predictions.table):,} predictions:")
            table = table.loc[:, ~table.columns.str.startswith("threshold_")]
            table.index = pd.RangeIndex(1, len(table) + 1, name="row")
            yield make_table_block(table, decimals=3)
        best = self.result.candidates[self.result.choice.best]
        text = f"To predict a new file with {best.name} alone, refitted on every labelled row, "
        placeholder = f"with that file's path in place of {NEW_FILE_PLACEHOLDER}"
        if self.scoring_command is not None:
            yield TextBlock(
                f"{text}run this command {placeholder}. It writes "
                f"{NEW_OUTPUT_DIRECTORY}/predictions.csv."
            )
            yield TextBlock(self.scoring_command, tag="pre", css_class="command")
        else:
            yield TextBlock(f"{text}set these parameters, {placeholder}, and run all cells.")
            lines = f"predict = {NEW_FILE_PLACEHOLDER!r}\nimputers = {[best.method_name]}\n"
            yield TextBlock(f"{lines}classifiers = {[best.classifier_name]}", tag="pre")

    def render_missingness(self) -> Iterator[Block]:
        """Yield the tests of missingness against the class and the observed values, and plots."""
        summary, dataset = self.result.missingness_by_class, self.result.dataset
        if summary.empty:
            yield TextBlock("The features that were used have no missing values.")
            return
        if features := [quote_text(name) for name in summary.index[summary["p"] < ALPHA]]:
            finding = (
                f"Missingness is associated with the class in {format_list(features)}. It is then "
                "informative, and imputation discards that information. Check that values are "
                "missing for the same reasons in new data."
            )
        else:
            finding = "No feature's missingness is significantly associated with the class."
        yield TextBlock(
            f"{finding} {self.result.mcar_test.message}",
            "The features whose missing rate differs most between one class and the others"
            + (", on one row per group:" if dataset.group_count else ":"),
        )
        summary = summary.head(10).assign(p=lambda rows: rows["p"].map(format_p_value))
        yield make_table_block(summary, "12-missingness", decimals=0)
        description = "A map of the missing values, by row and feature"
        yield ResultBlock(plot_missingness_map(dataset.X), "12-map", description=description)
        description = "The most frequent missing-data patterns"
        yield ResultBlock(plot_patterns(dataset.X), "12-patterns", description=description)

    def render_ranking(self) -> Iterator[Block]:
        """Yield the ranking, and the recall of the best and the simplest candidate."""
        ranking = self.result.ranking.rename(
            columns=lambda name: name.replace("guessing", "chance")
        )
        ranking["beats chance"] = ranking["beats chance"].map({True: "yes", False: "no"})
        for column in ("p (chance)", "p (best)"):
            ranking[column] = ranking[column].map(format_p_value)
        description = "Each candidate's mean score and interval"
        yield ResultBlock(plot_ranking(self.result), "12-ranking-chart", description=description)
        yield make_table_block(ranking, "12-ranking", decimals=3)
        yield TextBlock("Recall, the fraction of each class's rows that were predicted correctly:")
        recall = self.result.recall.loc[self._get_selected_names()]
        yield make_table_block(recall.T.rename_axis("class"), "12-recall")

    def render_glossary(self) -> Iterator[Block]:
        """Yield the descriptions of the built-in methods and classifiers in the ranking."""
        candidates = self.result.candidates.values()
        for kind, descriptions, names in [
            ("missing-data method", get_method_descriptions(), {c.method_name for c in candidates}),
            ("classifier", get_classifier_descriptions(), {c.classifier_name for c in candidates}),
        ]:
            if used := {name: text for name, text in descriptions.items() if name in names}:
                yield make_table_block(pd.DataFrame({"description": used}).rename_axis(kind))

    def render_quality(self) -> Iterator[Block]:
        """Yield both quality measures beside each imputer's mean score."""
        if self._models.quality.empty:
            yield TextBlock("No value was imputed, so there is nothing to measure.")
            return
        method_names = {name: item.method_name for name, item in self.result.candidates.items()}
        means = self.result.scores.mean().groupby(method_names).mean()
        table = self._models.quality.assign(**{"mean score": means})
        yield make_table_block(table, "12-quality", decimals=3)

    def render_rules(self) -> Iterator[Block]:
        """Yield the rules of the best interpretable candidate, with its cross-validated score."""
        if self._models.rule_model is None:
            yield TextBlock("No classifier with interpretable rules was ranked.")
            return
        (name, model, decision_weights), result = self._models.rule_model, self.result
        row, best_score = result.ranking.loc[name], result.ranking["score"].iloc[0]
        rules = model.rules_.to_frame().drop(columns="class")
        text = f"The best interpretable candidate is {name}. "
        text += f"Its {result.metric} is {row['score']:.3f}"
        text += "." if name == result.choice.best else f", against {best_score:.3f} for the best."
        if not row["beats guessing"]:
            text += " It does not beat chance level, so draw no conclusion from its rules."
        if len(rules) > _MAX_RULES:
            text += f" These are the {_MAX_RULES} of its {len(rules)} rules with the most support."
        yield TextBlock(text)
        figure = plot_rules(model, max_rules=_MAX_RULES)
        yield ResultBlock(figure, "12-rule-cards", description="The rules of the table below")
        yield ResultBlock(rules.nlargest(_MAX_RULES, "support").sort_index(), "12-rules")
        if isinstance(model, CompactRulesClassifier):
            yield TextBlock("The whole model, with its intercepts and membership functions:")
            yield TextBlock(str(model.rules_), tag="pre")
        if result.candidates[name].is_balanced:
            frequencies = [f"{w:.3g} for {quote_text(c)}" for c, w in decision_weights.items()]
            yield TextBlock(
                "To treat the classes as equally frequent, this candidate divides each of these "
                "probabilities by its class's frequency, and predicts the class with the largest "
                f"ratio. The frequencies are {format_list(frequencies, len(frequencies))}."
            )

    def render_refit_code(self) -> Iterator[Block]:
        """Yield the code that refits the best candidate, and the simplest if it differs."""
        for name in self._get_selected_names():
            yield TextBlock(f"To fit {name} on every labelled row:")
            yield TextBlock(self.result.refit_code(name, self.source.loading_code), tag="pre")

    def _get_selected_names(self) -> list[str]:
        """Return the best and the simplest candidate, without duplicates."""
        return list(dict.fromkeys([self.result.choice.best, self.result.choice.simplest]))

    def _format_notes(self, notes: list[str]) -> list[str]:
        """Return the reader's notes, with notebook 12's parameters unless a command is run."""
        return notes if self.scoring_command else list(map(rewrite_reading_options, notes))

"""Plots of the scores that ``benchmark_imputers`` returns."""

from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mvstudy.base.formatting import format_count
from mvstudy.base.validation import check_choice
from mvstudy.plots.labels import shorten_names
from mvstudy.plots.results import plot_critical_difference
from mvstudy.plots.style import (
    IMPUTED,
    INK,
    MUTED,
    OBSERVED,
    create_panels,
    format_log_axis,
    use_style,
)
from mvstudy.study.benchmark.imputer_tables import (
    METRIC_LABELS,
    average_scores,
    run_friedman_test,
)
from mvstudy.study.benchmark.mechanisms import METHODS
from mvstudy.tables.read_options import ensure_list

_MIN_SECONDS = 1e-4  # the resolution of the stored times; a logarithmic axis cannot show 0


@use_style()
def plot_imputer_ranks(
    scores: pd.DataFrame, metrics: str | Iterable[str] = "rmse", alpha: float = 0.05
) -> Figure:
    """Plot a critical-difference diagram of the methods for each metric.

    Parameters
    ----------
    scores : DataFrame
        The result of ``benchmark_imputers``, or any of its rows.
    metrics : str or list of str, default="rmse"
        Score columns.
    alpha : float, default=0.05
        The family-wise significance level. A bar joins methods that do not differ at it.
    """
    results = {name: run_friedman_test(scores, name, alpha) for name in ensure_list(metrics)}
    return plot_critical_difference({METRIC_LABELS[name]: results[name] for name in results})


@use_style()
def plot_error_against_time(
    scores: pd.DataFrame,
    metrics: str | Iterable[str] | None = None,
    highlighted: Collection[str] | None = None,
) -> Figure:
    """Plot each method's mean error against its CPU time on the same datasets.

    Parameters
    ----------
    scores : DataFrame
        The result of ``benchmark_imputers``, or any of its rows.
    metrics : str or list of str, default=None
        The score column of each panel. None is "rmse" and "error_rate", where they are defined.
    highlighted : list of str, default=None
        The methods to draw in orange. None is those that are not built in.
    """
    if metrics is None:
        metrics = [name for name in ("rmse", "error_rate") if scores[name].notna().any()]
    tables = {name: average_scores(scores, name) for name in ensure_list(metrics)}
    methods = scores["method"].unique()
    highlighted = ensure_list(set(methods) - set(METHODS) if highlighted is None else highlighted)
    for name in highlighted:
        check_choice("method", name, methods)
    seconds = average_scores(scores, "seconds")
    figure, panels = create_panels(
        [f"Mean of {format_count(len(table), 'dataset')}" for table in tables.values()],
        size=(1 + 4.6 * len(tables), 4.6),
        xlabel="CPU seconds to fit and impute",
    )
    for panel, (metric, table) in zip(panels, tables.items(), strict=True):
        times = seconds.loc[table.index].mean(skipna=False).clip(lower=_MIN_SECONDS)
        points = pd.DataFrame({"x": times, "y": table.mean(skipna=False)}).dropna()
        _draw_labelled_points(panel, points.sort_values("y", kind="stable"), highlighted)
        panel.set_ylabel(METRIC_LABELS[metric])
    return figure


def _draw_labelled_points(panel: Axes, points: pd.DataFrame, highlighted: Collection[str]) -> None:
    """Draw ``points``, sorted by y, each joined to its name in an evenly spaced column."""
    colors = [IMPUTED if name in highlighted else OBSERVED for name in points.index]
    panel.scatter(points["x"], points["y"], c=colors, s=36, edgecolors="white", zorder=3)
    panel.set_xscale("log")
    panel.margins(x=0.08)
    format_log_axis(panel.xaxis)
    heights = (np.arange(len(points)) + 0.5) / len(points)
    for (name, x, y), label, height in zip(
        points.itertuples(), shorten_names(points.index), heights, strict=True
    ):
        is_highlighted = name in highlighted
        line = {"arrowstyle": "-", "relpos": (0, 0.5), "linewidth": 0.6, "alpha": 0.6}
        panel.annotate(
            label, (x, y), (1.03, height), textcoords="axes fraction", va="center", size=9,
            color=INK, weight="bold" if is_highlighted else "normal",
            arrowprops=line | {"color": IMPUTED if is_highlighted else MUTED},
        )  # fmt: skip

"""Plots of scores, rankings and quality measures.

A mapping argument gives one panel per entry, with its key as the title.
"""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from mvstudy.analysis.ranking import FriedmanResult
from mvstudy.plots.style import (
    DIVERGING,
    IMPUTED,
    INK,
    MISSING,
    MUTED,
    OBSERVED,
    add_figure_legend,
    create_figure,
    create_legend_patches,
    create_panels,
    get_color,
    get_marker,
    use_style,
)

_OUTCOMES = {"W": ("row wins", OBSERVED), "D": ("tie", "#EDEDED"), "L": ("row loses", MISSING)}


@use_style()
def plot_heatmaps(
    tables: Mapping[str, pd.DataFrame],
    label: str,
    limit: float | None = None,
    higher_is_better: bool = True,
) -> Figure:
    """Plot tables of differences as heatmaps on one scale. Blue is better; a cross marks NaN.

    Colours saturate at ``limit``, by default the largest difference.
    """
    first_table = next(iter(tables.values()))
    max_difference = max(table.abs().max(axis=None) for table in tables.values())
    limit = limit or max_difference or 1.0
    colormap = colormaps[DIVERGING if higher_is_better else f"{DIVERGING}_r"]
    figure, panels = create_panels(tables, size=(9.5, 1.5 + 0.2 * len(first_table)), sharey=True)
    for panel, table in zip(panels, tables.values(), strict=True):
        table = table.reindex(first_table.index)
        image = _draw_heatmap(panel, table, cmap=colormap, vmin=-limit, vmax=limit)
        rows, columns = np.nonzero(table.isna().to_numpy())
        panel.scatter(columns, rows, marker="x", s=18, color=MUTED, linewidths=1)
    extend = "both" if max_difference > limit else "neither"
    figure.colorbar(image, ax=panels, label=label, extend=extend, aspect=30, pad=0.02)
    return figure


@use_style()
def plot_gains(gains: Mapping[str, Mapping[str, pd.DataFrame]], label: str) -> Figure:
    """Plot gains ± 2 standard errors, with one panel per outer key and a series per inner key.

    Each frame has a row per method and the columns ``gain`` and ``standard error``.
    """
    frames = [frame for series in gains.values() for frame in series.values()]
    methods = list(dict.fromkeys(name for frame in frames for name in frame.index))
    row_height = max(0.28, 0.13 * max(map(len, gains.values())))
    figure, panels = create_panels(gains, size=(9.5, 1.5 + row_height * len(methods)), sharey=True)
    for panel, series in zip(panels, gains.values(), strict=True):
        draw_gains(panel, series, methods, label)
    add_figure_legend(figure)
    return figure


@use_style()
def draw_gains(
    panel: Axes, series: Mapping[str, pd.DataFrame], methods: list[str], label: str
) -> None:
    """Draw one panel of ``plot_gains``."""
    panel.axvline(0, color=MUTED, linewidth=1)
    for index, (name, frame) in enumerate(series.items()):
        frame = frame.reindex(methods)
        heights = np.arange(len(methods)) + 0.6 * ((index + 0.5) / len(series) - 0.5)
        panel.errorbar(
            frame["gain"], heights, xerr=2 * frame["standard error"], label=name, linestyle="none",
            marker=get_marker(index), color=get_color(index), markersize=4.5, linewidth=1.2,
        )  # fmt: skip
    panel.set(xlabel=label, ylim=(len(methods) - 0.5, -0.5))
    panel.set_yticks(range(len(methods)), methods)
    panel.grid(axis="y", color="#F0F0F0")


@use_style()
def plot_signed_ranks(differences: pd.Series, label: str) -> Figure:
    """Plot one bar per dataset, sorted by absolute difference and labelled by signed rank."""
    differences = differences.dropna().round(9).sort_values(key=abs, kind="stable")
    signed_ranks = differences.abs().rank() * np.sign(differences)
    figure, axes = create_figure(size=(7, 1.0 + 0.22 * len(differences)))
    bars = axes.barh(
        list(map(str, differences.index)),
        differences,
        color=np.where(differences > 0, OBSERVED, MISSING),
    )
    axes.bar_label(bars, [f"{rank:+g}" if rank else "0" for rank in signed_ranks], padding=3)
    axes.axvline(0, color=INK, linewidth=1)
    axes.margins(x=0.12, y=0.02)
    axes.use_sticky_edges = False
    axes.invert_yaxis()
    axes.set(xlabel=label, title="Differences sorted by magnitude, with signed ranks")
    return figure


@use_style()
def plot_outcomes(tables: Mapping[str, pd.DataFrame]) -> Figure:
    """Plot the pairwise wins, ties and losses that ``wilcoxon_table`` returns."""
    figure, panels = create_panels(tables, size=(4.7 * len(tables), 4.6))
    colormap = ListedColormap([color for _, color in _OUTCOMES.values()])
    codes = {outcome: code for code, outcome in enumerate(_OUTCOMES)}
    for panel, table in zip(panels, tables.values(), strict=True):
        outcome_codes = table.map(lambda outcome: codes.get(outcome, np.nan))
        _draw_heatmap(panel, outcome_codes, cmap=colormap, vmin=0, vmax=2)
        for (row, column), outcome in np.ndenumerate(table.to_numpy()):
            if outcome in ("W", "L"):
                panel.text(
                    column, row, outcome, ha="center", va="center", color="white", fontsize=8
                )
    add_figure_legend(figure, create_legend_patches(dict(_OUTCOMES.values())))
    return figure


@use_style()
def plot_critical_difference(results: Mapping[str, FriedmanResult]) -> Figure:
    """Plot mean ranks, best on the left; a bar joins methods with no significant difference."""
    from scikit_posthocs import critical_difference_diagram  # slow to import

    method_count = max(len(result.mean_ranks) for result in results.values())
    size = (8.5, (1.2 + 0.11 * method_count) * len(results))
    figure, panels = create_panels(results, size=size, column_count=1)
    for panel, (title, result) in zip(panels, results.items(), strict=True):
        critical_difference_diagram(
            result.mean_ranks,
            result.p_values,
            ax=panel,
            alpha=result.alpha,
            color_palette=dict.fromkeys(result.mean_ranks.index, INK),
            label_fmt_left="{label} ({rank:.1f}) ",
            label_fmt_right=" ({rank:.1f}) {label}",
            label_props={"fontsize": 9},
            elbow_props={"linewidth": 0.7},
            marker_props={"s": 14},
            crossbar_props={"color": OBSERVED, "linewidth": 3},
        )
        panel.set_title(
            f"{title}: mean rank on {len(result.tables)} datasets, "
            f"critical difference {result.critical_difference:.1f}"
        )
    return figure


@use_style()
def plot_noisy_rows(
    datasets: Mapping[str, pd.DataFrame],
    y: ArrayLike,
    imputed_mask: ArrayLike,
    noisy_masks: Mapping[str, ArrayLike],
) -> Figure:
    """Plot imputed two-feature datasets by class, with imputed rows orange and noisy ones circled.

    Each of ``noisy_masks`` has one element per imputed row.
    """
    y, imputed_mask = np.asarray(y), np.asarray(imputed_mask)
    groups = ((~imputed_mask, OBSERVED, "complete"), (imputed_mask, IMPUTED, "imputed"))
    figure, panels = create_panels(datasets, size=(9.5, 3.7), sharex=True, sharey=True)
    for panel, (title, X) in zip(panels, datasets.items(), strict=True):
        first, second = X.to_numpy().T
        for index, label in enumerate(np.unique(y)):
            for row_mask, color, status in groups:
                selected = row_mask & (y == label)
                panel.scatter(
                    first[selected],
                    second[selected],
                    s=20,
                    marker=get_marker(index),
                    facecolor="white" if index else color,
                    edgecolor=color,
                    label=f"{label}, {status}",
                )
        noisy = np.flatnonzero(imputed_mask)[np.asarray(noisy_masks[title])]
        panel.scatter(
            first[noisy], second[noisy], s=110, c="none", edgecolor=INK, lw=0.8, label="noisy"
        )
        panel.set_xlabel(X.columns[0])
    panels[0].set_ylabel(X.columns[1])
    add_figure_legend(figure)
    return figure


@use_style()
def plot_class_probabilities(
    curves: Mapping[str, tuple[pd.Series, np.ndarray]], classes: Collection[object]
) -> Figure:
    """Plot estimated class probabilities against a feature, over the feature's histogram.

    Each of ``curves`` holds the feature values and an (n_samples, n_classes) probability matrix.
    """
    figure, panels = create_panels(
        curves, size=(9.5, 3.2), ylabel="estimated class probability", sharex=True, sharey=True
    )
    for panel, (values, probabilities) in zip(panels, curves.values(), strict=True):
        order = np.argsort(values.to_numpy())
        for index, label in enumerate(classes):
            style = {"marker": get_marker(index), "markersize": 3, "color": get_color(index + 2)}
            panel.plot(values.iloc[order], probabilities[order, index], label=label, **style)
        row_weights = np.full(len(values), 1 / len(values))
        panel.hist(values, 30, weights=row_weights, color="#C8C8C8", label="fraction of rows")
        panel.set_xlabel(values.name)
    add_figure_legend(figure)
    return figure


def _draw_heatmap(axes: Axes, table: pd.DataFrame, **mesh_options: Any) -> QuadMesh:
    """Draw ``table`` as a heatmap with its index and columns as tick labels."""
    n_rows, n_columns = table.shape
    edges = np.arange(n_columns + 1) - 0.5, np.arange(n_rows + 1) - 0.5
    mesh = axes.pcolormesh(*edges, table.to_numpy(float), edgecolor="white", lw=0.5, **mesh_options)
    axes.set_xticks(range(n_columns), table.columns, rotation=90, fontsize=9)
    axes.set_yticks(range(n_rows), table.index, fontsize=9)
    axes.set(xlim=(-0.5, n_columns - 0.5), ylim=(n_rows - 0.5, -0.5))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return mesh

"""Plots of imputed values beside observed ones, and of imputation errors."""

from collections.abc import Mapping
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter, ScalarFormatter
from numpy.typing import ArrayLike

from mvstudy.analysis.imputation_summary import FeatureValues, split_imputed_values
from mvstudy.plots.labels import shorten_names
from mvstudy.plots.style import (
    IMPUTED,
    INK,
    MISSING,
    MUTED,
    OBSERVED,
    PALETTE,
    add_figure_legend,
    create_figure,
    create_legend_patches,
    create_panels,
    get_color,
    get_marker,
    use_style,
)

_MAX_BARS = 8
_MAX_BINS = 20


@use_style()
def plot_imputed_distributions(
    X: ArrayLike, X_imputed: ArrayLike, max_features: int = 24
) -> Figure:
    """Plot each feature's observed and imputed distributions side by side.

    Parameters
    ----------
    X, X_imputed : DataFrame or array-like of shape (n_samples, n_features)
        The dataset before and after imputation.
    max_features : int, default=24
        The number of panels. The features with the most imputed values are shown.
    """
    features = split_imputed_values(X, X_imputed)
    if not features:
        raise ValueError("X_imputed has no imputed value in a feature with observed values in X.")
    if max_features < 1:
        raise ValueError(f"max_features must be at least 1, not {max_features!r}.")
    shown = sorted(features, key=lambda name: -len(features[name].imputed))[:max_features]
    names = [name for name in features if name in shown]
    titles = [
        f"{label}\n{len(features[name].imputed):,} imputed"
        for name, label in zip(names, shorten_names(names, 24), strict=True)
    ]
    size = (max(4.0, 2.85 * min(3, len(names))), 0.5 + 2.0 * ceil(len(names) / 3))
    figure, panels = create_panels(titles, size=size, column_count=3)
    for panel, title, name in zip(panels, titles, names, strict=True):
        panel.set_title(title, fontsize=9.5)
        panel.tick_params(labelsize=8)
        _draw_distributions(panel, features[name])
    handles = create_legend_patches({"observed": OBSERVED, "imputed": IMPUTED})
    note = f"The {len(names)} of {len(features):,} features with the most imputed values"
    add_figure_legend(figure, handles, title=note if len(names) < len(features) else None)
    return figure


def _draw_distributions(axes: Axes, values: FeatureValues) -> None:
    """Draw paired bars of the fraction of observed and of imputed values."""
    frequencies = values.compute_frequencies()
    if values.is_numeric and len(frequencies) > _MAX_BARS:
        samples = [values.observed.to_numpy(), values.imputed.to_numpy()]
        edges = _compute_bin_edges(np.concatenate(samples))
        axes.hist(
            [sample.clip(edges[0], edges[-1]) for sample in samples],
            edges.tolist(),
            weights=[np.full(len(sample), 1 / len(sample)) for sample in samples],
            color=[OBSERVED, IMPUTED],
            rwidth=0.9,
        )
        if frequencies.index.min() < edges[0] or frequencies.index.max() > edges[-1]:
            axes.set_xlabel("end bins include outliers", fontsize=8, color=MUTED)
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        return
    if values.is_numeric:
        frequencies = frequencies.sort_index().rename(index="{:.6g}".format)
    elif len(frequencies) > _MAX_BARS:
        other = frequencies.iloc[_MAX_BARS - 1 :]
        remainder = other.sum().to_frame(f"({len(other):,} others)").T
        frequencies = pd.concat([frequencies.iloc[: _MAX_BARS - 1], remainder])
    indices = np.arange(len(frequencies))
    axes.barh(indices - 0.2, frequencies["observed"], 0.4, color=OBSERVED)
    axes.barh(indices + 0.2, frequencies["imputed"], 0.4, color=IMPUTED)
    axes.set_yticks(indices, shorten_names(frequencies.index, 14))
    axes.invert_yaxis()
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))


def _compute_bin_edges(values: np.ndarray) -> np.ndarray:
    """Return edges that exclude far outliers and give each bin equally many integers."""
    low, high = np.quantile(values, [0.01, 0.99])
    margin = (high - low) / 2 or np.inf
    low, high = max(values.min(), low - margin), min(values.max(), high + margin)
    bin_count = min(_MAX_BINS, ceil(np.sqrt(len(values))))
    if (values % 1 == 0).all() and high - low < 1e6:
        width = ceil((high - low + 1) / bin_count)
        return np.arange(np.floor(low) - 0.5, high + width, width)
    return np.linspace(low, high, bin_count + 1)


@use_style()
def plot_imputations(
    X_true: pd.DataFrame, X_incomplete: pd.DataFrame, outputs: Mapping[str, pd.DataFrame]
) -> Figure:
    """Plot the observed, true and imputed values, with one panel per missing-data method.

    Parameters
    ----------
    X_true : DataFrame of shape (n_samples, 2)
        The complete data.
    X_incomplete : DataFrame of shape (n_samples, 2)
        ``X_true`` after amputation of its second feature.
    outputs : mapping of str to DataFrame
        Each method's name and output, which may omit rows or contain missing values.
    """
    x_name, y_name = X_true.columns
    missing_mask = X_incomplete[y_name].isna()
    observed, amputed = X_true[~missing_mask], X_true[missing_mask]
    size = (max(6.0, 2.5 * len(outputs)), 3.3)
    figure, panels = create_panels(
        outputs, size=size, xlabel=x_name, ylabel=y_name, sharex=True, sharey=True
    )
    for panel, output in zip(panels, outputs.values(), strict=True):
        panel.scatter(
            observed[x_name], observed[y_name], s=10, color=OBSERVED, alpha=0.5, label="observed"
        )
        panel.scatter(
            amputed[x_name],
            amputed[y_name],
            s=16,
            color=MUTED,
            marker="x",
            lw=0.8,
            label="true value",
        )
        amputed_rows = output[missing_mask[output.index]]
        imputed, unimputed = amputed_rows.dropna(), amputed_rows[amputed_rows[y_name].isna()]
        if len(imputed):
            style: dict[str, Any] = {"color": IMPUTED, "marker": "^", "edgecolor": INK, "lw": 0.3}
            panel.scatter(imputed[x_name], imputed[y_name], s=26, label="imputed", **style)
        if len(unimputed):
            panel.scatter(
                unimputed[x_name], np.full(len(unimputed), 0.03), 80, MISSING, marker="|",
                linewidths=1, transform=panel.get_xaxis_transform(), label="not imputed",
            )  # fmt: skip
    add_figure_legend(figure)
    return figure


@use_style()
def plot_donors(
    X: pd.DataFrame, observed_value: float, weights: pd.Series, imputed_value: float
) -> Figure:
    """Plot the donors of a row whose second feature is missing, with areas set by ``weights``."""
    x_name, y_name = X.columns
    figure, axes = create_figure(size=(6.0, 3.3))
    axes.scatter(X[x_name], X[y_name], color=OBSERVED, s=20, label="training row")
    axes.axvline(observed_value, color=MUTED, ls=":", label=f"{x_name} of the test row")
    for label, weight in (weights / weights.sum()).items():
        x, y = X.loc[label]
        axes.plot([x, observed_value], [y, imputed_value], color=MUTED, lw=0.8, zorder=0)
        axes.scatter(x, y, s=900 * weight, facecolor="none", edgecolor=OBSERVED)
    axes.scatter([], [], s=90, facecolor="none", edgecolor=OBSERVED, label="donor (area: weight)")
    axes.scatter(
        observed_value,
        imputed_value,
        color=IMPUTED,
        marker="^",
        edgecolor=INK,
        s=70,
        label="imputed",
        zorder=3,
    )
    axes.set(xlabel=x_name, ylabel=y_name)
    axes.legend()
    return figure


@use_style()
def plot_error_curves(errors: pd.DataFrame) -> Figure:
    """Plot each column of ``errors`` against its index, a positive hyperparameter such as k."""
    figure, axes = create_figure(size=(6.0, 3.2))
    for index, (name, column) in enumerate(errors.items()):
        axes.plot(column, marker=get_marker(index), color=get_color(index), label=name)
    axes.set(xscale="log", xlabel=errors.index.name, ylabel="imputation error", ylim=(0, None))
    axes.set_xticks(errors.index)
    axes.xaxis.set_major_formatter(ScalarFormatter())
    axes.minorticks_off()
    if errors.shape[1] <= len(PALETTE):
        axes.legend()
    else:
        add_figure_legend(figure, column_count=3)
    return figure


@use_style()
def plot_error_bars(errors: pd.DataFrame) -> Figure:
    """Plot the mean and standard deviation of each column of ``errors``, lowest mean on top."""
    errors = errors[errors.mean().sort_values(ascending=False, kind="stable").index]
    figure, axes = create_figure(size=(6.0, 1.0 + 0.24 * errors.shape[1]))
    axes.barh(errors.columns, errors.mean(), xerr=errors.std(), color=OBSERVED, ecolor=INK)
    axes.set(xlabel="imputation error (mean ± standard deviation)")
    return figure

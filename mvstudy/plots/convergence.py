"""Trace plots of multiple imputation."""

from collections.abc import Hashable, Sequence
from textwrap import fill

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from sklearn.utils.validation import check_is_fitted

from mvstudy.base.formatting import format_quoted_list, quote_text
from mvstudy.impute.mice import MICEImputer
from mvstudy.plots.style import IMPUTED, INK, add_figure_legend, create_figure, use_style

_DEFAULT_FEATURE_COUNT = 6


@use_style()
def plot_convergence(imputer: MICEImputer, features: Sequence[Hashable] | None = None) -> Figure:
    """Plot each chain's mean and standard deviation of the imputed values, by iteration.

    Converged chains intermingle, and their average is level in the last iterations.

    Parameters
    ----------
    imputer : MICEImputer
        A fitted imputer.
    features : sequence of column labels or None, default=None
        One row of panels each. None selects up to six: unconverged, then most often missing.

    Returns
    -------
    Figure
    """
    check_is_fitted(imputer, "traces_")
    rhat, unconverged = imputer.rhat_.to_dict(), imputer.unconverged_features_
    if features is None:
        # rhat_ is in the order of the updates: fewest missing values first.
        features = sorted(rhat, key=lambda label: label in unconverged)[::-1]
        features = features[:_DEFAULT_FEATURE_COUNT]
    features = [features] if isinstance(features, str) else list(features)
    if not features:
        raise ValueError("There is no trace to plot: no non-constant feature has missing values.")
    if unknown := [label for label in features if label not in rhat]:
        raise ValueError(
            f"features names {format_quoted_list(unknown)}, but only the incomplete, non-constant "
            f"features have traces: {format_quoted_list(rhat, 20)}."
        )
    figure, grid = create_figure(
        len(features), 2, size=(8.0, 0.9 + 1.6 * len(features)), sharex=True, squeeze=False
    )
    traces = dict(iter(imputer.traces_.groupby("feature", sort=False)))
    marker = "o" if imputer.n_iter_ == 1 else None
    for label, panels in zip(features, grid, strict=True):
        for statistic, panel in zip(("mean", "std"), panels, strict=True):
            chains = traces[label].pivot(index="iteration", columns="chain", values=statistic)
            panel.plot(chains, color=IMPUTED, linewidth=0.8, alpha=0.6, marker=marker)
            panel.plot(chains.mean(axis=1), color=INK, linewidth=1.8, marker=marker)
            panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        mode = imputer.traced_categories_.get(label)
        name = quote_text(label)[1:-1] + ("" if mode is None else f" = {quote_text(mode)[1:-1]}")
        status = "" if np.isnan(rhat[label]) else f"Larger R-hat of the two: {rhat[label]:.2f}"
        status += " (not converged)" if label in unconverged else ""
        panels[0].set(title=fill(name, 40), ylabel="Mean" if mode is None else "Fraction")
        panels[1].set(title=status.strip(), ylabel="Std. deviation")
    for panel in grid[-1]:
        panel.set_xlabel("Iteration")
    figure.align_ylabels()
    add_figure_legend(
        figure,
        [
            Line2D([], [], color=IMPUTED, label="Imputed values of one chain"),
            Line2D([], [], color=INK, linewidth=1.8, label="Average of the chains"),
        ],
    )
    return figure

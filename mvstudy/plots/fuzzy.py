"""Figures of fuzzy terms, rules and decision surfaces."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from numpy.typing import ArrayLike

from mvstudy.base.schema import Schema
from mvstudy.fuzzy.partitions import DONT_CARE, Terms
from mvstudy.fuzzy.pdfc import PDFCClassifier, SupportVectorRules
from mvstudy.fuzzy.reference_functions import REFERENCE_FUNCTIONS
from mvstudy.fuzzy.rules import RuleBase, RuleClassifier
from mvstudy.plots.rule_cards import plot_rules as plot_rules
from mvstudy.plots.style import (
    INK,
    MISSING,
    MUTED,
    OBSERVED,
    add_figure_legend,
    create_figure,
    create_panels,
    get_color,
    get_marker,
    use_style,
)

type FuzzyClassifier = RuleClassifier | PDFCClassifier

_RESOLUTION = 150


@use_style()
def plot_partitions(
    column: pd.Series, sizes: Sequence[int] = (3,), value: float | None = None
) -> Figure:
    """Plot uniform fuzzy partitions of a numeric feature.

    Parameters
    ----------
    column : Series
        The feature's training values.
    sizes : sequence of int, default=(3,)
        The number of triangles in each partition, one panel each.
    value : float or None, default=None
        A value to mark with its memberships.
    """
    schema, _ = Schema.infer(column.to_frame())
    x_values = np.linspace(schema.low, schema.high, 241)
    n_columns = min(len(sizes), 2)
    n_rows = -(-len(sizes) // n_columns)
    figure, panels = create_panels(
        [f"{size} terms" for size in sizes],
        size=(4.5 + 2.5 * n_columns, 0.6 + 2.1 * n_rows),
        column_count=n_columns,
        xlabel=schema.names[0],
        ylabel="membership",
    )
    for axes, size in zip(panels, sizes, strict=True):
        terms = Terms(schema, (size,))
        curves = terms.compute_memberships(x_values)
        for term in terms.get_feature_terms(0):
            color = get_color(int(terms.peak_index[term]))
            axes.plot(x_values, curves[term], color=color)
            name = terms.format_label(term).replace(" the ", " the\n").replace(" of ", "\nof ")
            axes.text(x_values[curves[term].argmax(), 0], 1.04, name, ha="center", size=8.5)
            if value is not None and (
                degree := terms.compute_memberships(np.array([[value]]))[term, 0]
            ):
                axes.plot(value, degree, "o", color=color)
                box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
                x_offset = -30 if term % 2 else 8  # adjacent terms may have the same membership
                axes.annotate(
                    f"{degree:.2f}",
                    (value, degree),
                    (x_offset, -3),
                    "data",
                    "offset points",
                    bbox=box,
                )
        if value is not None:
            axes.axvline(value, ymax=0.77, color=MUTED, linestyle=":")
        axes.set(ylim=(0, 1.3), yticks=[0, 0.5, 1])
        axes.margins(x=0.09)
    return figure


@use_style()
def plot_rule_grid(model: RuleClassifier, X: pd.DataFrame, y: ArrayLike) -> Figure:
    """Plot Chi's rules on two numeric features as grid cells, beside the decision surface."""
    titles = ["The rules, each in its cell; grey has none", "The class of the winning rule"]
    figure, (grid, surface) = create_panels(titles, size=(9, 4.2), sharex=True, sharey=True)
    _draw_decisions(surface, model, X, y)
    rules = model.rules_
    for rule, cell in enumerate(_build_rule_rectangles(rules)):
        tint = 0.7 + 0.3 * np.array(to_rgb(get_color(rules.consequents[rule])))
        cell.set(facecolor=tint, edgecolor="white", zorder=0)
        grid.add_patch(cell)
        right, top = _find_emptiest_corner(cell, X.to_numpy(float))
        grid.annotate(
            f"rule {rule}\nweight {rules.weights[rule]:.2f}",
            (right, top),
            (3 - 6 * right, 3 - 6 * top),
            xycoords=cell,
            textcoords="offset points",
            bbox={"facecolor": tint, "edgecolor": "none", "alpha": 0.85, "pad": 1},
            ha="right" if right else "left",
            va="top" if top else "bottom",
            size=8,
        )
    _draw_samples(grid, model, X, y)
    grid.set_facecolor("#EBEBEB")
    surface.set_ylabel("")
    _add_legend(figure, surface, [model])
    return figure


def _find_emptiest_corner(cell: Rectangle, points: np.ndarray) -> tuple[int, int]:
    """Return the corner of ``cell``, as (right, top), with the fewest ``points`` near it."""
    scaled_points = (points - cell.get_xy()) / (cell.get_width(), cell.get_height())
    corners = [(0, 1), (1, 0), (0, 0), (1, 1)]
    return min(
        corners, key=lambda corner: (np.abs(scaled_points - corner) < (0.7, 0.35)).all(axis=1).sum()
    )


@use_style()
def plot_decisions(
    models: Mapping[str, FuzzyClassifier],
    X: pd.DataFrame,
    y: ArrayLike,
    *,
    outline_rules: bool = False,
) -> Figure:
    """Plot the decision surfaces of classifiers fitted on two numeric features.

    Parameters
    ----------
    models : mapping of str to classifier
        The fitted fuzzy classifiers, by panel title.
    X : DataFrame of shape (n_samples, 2)
    y : array-like of shape (n_samples,)
    outline_rules : bool, default=False
        Outline the region where all of a rule's memberships are at least 0.5 (PDFC: its centre).
    """
    size = (1.2 + 2.8 * len(models), 3.7)
    figure, panels = create_panels(models, size=size, sharey=True)
    for axes, model in zip(panels, models.values(), strict=True):
        _draw_decisions(axes, model, X, y)
        axes.label_outer()
        rules = model.rules_
        if outline_rules and isinstance(rules, SupportVectorRules):
            x_values, y_values = rules.centres.T
            axes.scatter(
                x_values, y_values, 70, "none", edgecolors=INK, lw=0.7, label="rule centre"
            )
        elif outline_rules and isinstance(rules, RuleBase):
            for label, cell in zip(rules.consequents, _build_rule_rectangles(rules), strict=True):
                cell.set(fill=False, edgecolor=get_color(label), linewidth=1.6, clip_on=False)
                axes.add_patch(cell)
    _add_legend(figure, panels[-1], list(models.values()))
    return figure


@use_style()
def plot_fitness(accuracies: Mapping[str, Sequence[float]]) -> Figure:
    """Plot the best training accuracy per generation, for each named search."""
    figure, axes = create_figure(size=(7.5, 3))
    for index, (name, values) in enumerate(accuracies.items()):
        axes.step(
            range(len(values)),
            100 * np.asarray(values),
            where="post",
            label=name,
            color=get_color(index),
        )
    axes.set(xlabel="generation", ylabel="training accuracy (%)")
    add_figure_legend(figure)
    return figure


@use_style()
def plot_matching(terms: Terms, antecedent: Sequence[int], rows: pd.DataFrame) -> Figure:
    """Plot each sample's membership in each condition of ``antecedent``, and their product."""
    codes = terms.schema.encode(rows)
    used = [term for term in antecedent if term != DONT_CARE]
    degrees = terms.compute_memberships(codes)[used]
    names = [str(name) for name in rows.index]
    size = (9, 1.3 + 0.4 * len(rows))
    titles = [terms.format_condition(term).replace(" (", "\n(") for term in used] + [
        "rule\n(product)"
    ]
    figure, panels = create_panels(titles, size=size, xlabel="membership", sharex=True, sharey=True)
    for axes, term, values in zip(panels, used, degrees, strict=False):
        missing_mask = np.isnan(codes[:, terms.feature[term]])
        bars = axes.barh(names, values, color=np.where(missing_mask, MISSING, OBSERVED))
        notes = np.where(missing_mask, "missing: 1", [f"{value:.2f}" for value in values])
        axes.bar_label(bars, notes, padding=3)
    product = panels[-1]
    product.bar_label(product.barh(names, degrees.prod(axis=0), color=MUTED), fmt="%.2f", padding=3)
    product.set(xlabel="degree", xlim=(0, 1.45), xticks=[0, 0.5, 1])
    product.invert_yaxis()
    return figure


@use_style()
def plot_reference_functions(d_values: Sequence[float] = (0.25, 4.0)) -> Figure:
    """Plot PDFC's reference functions over one training range on each side of a rule's centre."""
    figure, panels = create_panels(
        [f"d = {d:g}" for d in d_values],
        size=(9, 3.4),
        xlabel="distance from the centre, in training ranges",
        ylabel="membership",
        sharey=True,
    )
    distances = np.linspace(-1, 1, 201)
    for axes, d in zip(panels, d_values, strict=True):
        for k, (name, function) in enumerate(REFERENCE_FUNCTIONS.items()):
            axes.plot(distances, function(distances, d), "--" if k % 2 else "-", label=name)
        axes.set(ylim=(0, 1.05), xticks=[-1, -0.5, 0, 0.5, 1])
    add_figure_legend(figure, column_count=6)
    return figure


def _build_rule_rectangles(rules: RuleBase) -> list[Rectangle]:
    """Return the rectangle in which all of each rule's memberships are at least one half."""
    terms, cells = rules.terms, []
    for antecedent in rules.antecedents:
        (left, right), (bottom, top) = (
            (terms.schema.low[j], terms.schema.high[j])
            if t == DONT_CARE
            else terms.compute_interval(t)
            for j, t in enumerate(antecedent)
        )
        cells.append(Rectangle((left, bottom), right - left, top - bottom))
    return cells


def _build_mesh(model: FuzzyClassifier) -> tuple[np.ndarray, np.ndarray, pd.DataFrame]:
    """Return a mesh slightly wider than the training range, and its points as a DataFrame."""
    schema = model.schema_
    if len(schema.names) != 2 or schema.is_categorical.any() or (schema.low == schema.high).any():
        raise ValueError(
            "A decision surface requires a model fitted on two non-constant numeric features. "
            "Refit model on two such features, or use plot_rules."
        )
    margin = 0.04 * (schema.high - schema.low)
    x_values, y_values = np.meshgrid(
        *np.linspace(schema.low - margin, schema.high + margin, _RESOLUTION).T
    )
    return x_values, y_values, schema.decode(np.column_stack([x_values.ravel(), y_values.ravel()]))


def _draw_decisions(axes: Axes, model: FuzzyClassifier, X: pd.DataFrame, y: ArrayLike) -> None:
    x_values, y_values, points = _build_mesh(model)
    labels = np.ma.masked_array(model.predict_proba(points).argmax(axis=1), ~model.covered(points))
    n_classes = len(model.classes_)
    axes.imshow(
        labels.reshape(x_values.shape),
        cmap=ListedColormap([get_color(label) for label in range(n_classes)]),
        vmin=-0.5,
        vmax=n_classes - 0.5,
        extent=(x_values.min(), x_values.max(), y_values.min(), y_values.max()),
        origin="lower",
        aspect="auto",
        interpolation="nearest",
        alpha=0.25,
    )
    _draw_samples(axes, model, X, y)


def _draw_samples(axes: Axes, model: FuzzyClassifier, X: pd.DataFrame, y: ArrayLike) -> None:
    for label, name in enumerate(model.classes_):
        x_values, y_values = X.to_numpy()[np.asarray(y) == name].T
        marker = get_marker(label)
        axes.scatter(
            x_values, y_values, s=16, color=get_color(label), marker=marker, label=str(name)
        )
    axes.set(xlabel=model.schema_.names[0], ylabel=model.schema_.names[1])


def _add_legend(figure: Figure, axes: Axes, models: Sequence[FuzzyClassifier]) -> None:
    handles: list[Artist] = list(axes.collections)
    if any(isinstance(model.rules_, RuleBase) for model in models):
        handles.append(Patch(facecolor="white", edgecolor=MUTED, label="no rule fires"))
    add_figure_legend(figure, handles)

"""Detection of a column that identifies repeated subjects."""

import re
from collections.abc import Collection, Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

_MIN_SUBJECT_COUNT = 10
_MAX_CATEGORY_COUNT = 19  # up to this many values, a column may well be an ordinary category
_MAX_ROWS, _MAX_FEATURES = 5_000, 60
_MIN_Z_SCORE = 5.0
_MIN_CODE_SIMILARITY, _MIN_WORD_SIMILARITY, _MIN_SINGLE_SIMILARITY = 0.3, 0.7, 0.4
_MIN_NAMED_SIMILARITY = 0.2
_MIN_LABEL_PURITY = 0.9
_MIN_ADJACENT_VARIANCE_FRACTION = 0.2

# Levels of evidence, weakest first.
_FEATURE, _INCONCLUSIVE, _IDENTIFIER_NAMED, _STRUCTURAL, _SUBJECT_NAMED = range(5)

_IDENTIFIER_WORDS = {"id", "identifier", "uuid", "guid"}
_SUBJECT_NAME = re.compile(
    r"(patient|subject|subj|participant|respondent|person|individual|customer|client|user|student"
    r"|household|animal|speaker|donor)(id|no|nr|num|number|code|key|name)?"
    r"|(pat|pt|p|s|u|hh|usubj)id|mrn"
)
# These names also suit a count or a status: a household's size, or party identification (PID).
_AMBIGUOUS_NAMES = {
    "pid",
    "household",
    "student",
    "person",
    "customer",
    "client",
    "user",
    "donor",
    "animal",
}


@dataclass(frozen=True)
class SubjectEvidence:
    """A column whose values repeat; unless ``is_conclusive``, it may be an ordinary feature."""

    column: Hashable
    is_conclusive: bool


def find_subject_column(X: pd.DataFrame) -> Hashable | None:
    """Return the column that identifies repeated subjects, by its name or structure, or None.

    Examples
    --------
    >>> find_subject_column(pd.DataFrame({"patient": ["P1", "P2", "P3"] * 2, "pulse": range(6)}))
    'patient'
    """
    evidence = find_subject_evidence(X)
    return evidence.column if evidence else None


def find_subject_evidence(
    X: pd.DataFrame, labels: np.ndarray | None = None, ignored: Collection[Hashable] = ()
) -> SubjectEvidence | None:
    """Return the column, outside ``ignored``, that is the most likely to identify subjects.

    A name such as ``patient`` is sufficient. Otherwise, rows with the same value must be much more
    similar than rows with adjacent values, which excludes measurements such as age. A column that
    explains the integer ``labels`` (-1 if missing), but few features, is inconclusive.
    """
    codes = {
        name: column_codes
        for name, column in X.items()
        if name not in ignored and (column_codes := _encode_repeated_values(column)) is not None
    }
    if not codes:
        return None
    ranks = compute_rank_matrix(X)
    # Duplicate rows would make every column look like an identifier.
    is_distinct = ~pd.DataFrame(ranks).duplicated().to_numpy()
    labels = np.full(len(X), -1) if labels is None else labels
    strengths = {}
    for name, column_codes in codes.items():
        rows = np.flatnonzero(is_distinct & (column_codes >= 0))
        rows = rows[np.argsort(column_codes[rows], kind="stable")][:_MAX_ROWS]
        features = np.flatnonzero(X.columns != name)[:_MAX_FEATURES]
        matrix = ranks[np.ix_(rows, features)]
        similarities = _compute_similarities(column_codes[rows], matrix)
        labelled_rows = rows[labels[rows] >= 0]
        label_measures = _measure_label_dependence(
            column_codes[labelled_rows], labels[labelled_rows]
        )
        level = _grade_evidence(X[name], column_codes, similarities, *label_measures)
        if level and (level == _SUBJECT_NAMED or not _is_measurement(X[name].iloc[rows], matrix)):
            strengths[name] = level, similarities.mean()
    if not strengths:
        return None
    best = max(strengths, key=strengths.__getitem__)
    return SubjectEvidence(best, is_conclusive=strengths[best][0] > _INCONCLUSIVE)


def compute_rank_matrix(X: pd.DataFrame) -> np.ndarray:
    """Return each value's rank in its column as a fraction, or NaN; text is ranked as text."""
    ranks = np.empty(X.shape)
    for index, (_, column) in enumerate(X.items()):
        codes = _factorize_column(column)[0]
        counts = np.bincount(codes[codes >= 0])
        ranks[:, index] = np.append((counts.cumsum() - counts / 2) / len(X), np.nan)[codes]
    return ranks


def split_name_words(name: Hashable) -> list[str]:
    """Return the lowercase words of a name in snake case, camel case or plain text."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).lower())


def _factorize_column(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Return each value's code (-1 if it is missing), and the sorted distinct values."""
    if column.dtype == object:  # may hold lists, or values that have no common order
        column = column.map(str, na_action="ignore")
    return pd.factorize(column, sort=True)


def _encode_repeated_values(column: pd.Series) -> np.ndarray | None:
    """Return the codes of an integer or text column with repeats and enough values, or None."""
    if is_bool_dtype(column) or column.dtype.kind in "mMc":
        return None
    has_subject_name = _has_subject_name(column)
    has_fractions = is_numeric_dtype(column) and (column.dropna() != column.dropna().round()).any()
    if has_fractions and not has_subject_name:
        return None
    codes, values = _factorize_column(column)
    min_count = 3 if has_subject_name else _MIN_SUBJECT_COUNT
    observed_count = (codes >= 0).sum()
    is_eligible = min_count <= len(values) < observed_count and observed_count > len(column) / 2
    return codes if is_eligible else None


def _has_subject_name(column: pd.Series) -> bool:
    return bool(_SUBJECT_NAME.fullmatch("".join(split_name_words(column.name))))


def _measure_label_dependence(sorted_codes: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """Return the largest similarity of a class indicator, and the purity of the labels.

    The purity is 1 if each code has a single class, and about 0 if the classes are independent.
    """
    indicators = 1.0 * (labels[:, None] == np.unique(labels))
    if indicators.shape[1] < 2:
        return 0.0, 0.0
    within_variance = pd.DataFrame(indicators).groupby(sorted_codes).var().sum(axis=1, min_count=1)
    purity = 1 - within_variance.mean() / indicators.var(axis=0).sum()
    return _compute_similarities(sorted_codes, indicators).max(), np.nan_to_num(purity)


def _grade_evidence(
    column: pd.Series,
    codes: np.ndarray,
    similarities: np.ndarray,
    label_similarity: float,
    label_purity: float,
) -> int:
    """Return the level of the evidence that ``column`` identifies subjects."""
    sizes = np.bincount(codes[codes >= 0])
    # Codes such as 17 and P17 have a digit, but few words; "3 to 5 years" is a category.
    tokens = column.dropna().head(200).astype(str)
    is_code = tokens.str.fullmatch(r"[\w.#/-]*\d[\w.#/-]*").all()
    has_many_values = len(sizes) >= _MIN_SUBJECT_COUNT
    may_be_category = len(sizes) <= _MAX_CATEGORY_COUNT
    # A feature's frequencies vary at least as much as Poisson counts; a study design's do not.
    is_balanced_design = sizes.var() < sizes.mean() / 4 and sizes.mean() >= 2
    if _has_subject_name(column) and (is_code or has_many_values):
        is_count = is_numeric_dtype(column) and str(column.name).lower() in _AMBIGUOUS_NAMES
        has_similar_rows = max(similarities.max(), label_similarity) >= _MIN_NAMED_SIMILARITY
        if not may_be_category or (is_code and not is_count) or has_similar_rows:
            return _SUBJECT_NAMED
    if not has_many_values:
        return _FEATURE
    similar_count = (similarities >= _MIN_SINGLE_SIMILARITY).sum()
    if may_be_category and similar_count == 1:  # one feature may be the category's definition
        similarities = np.where(similarities >= _MIN_SINGLE_SIMILARITY, 0.0, similarities)
    if similarities.mean() >= (_MIN_CODE_SIMILARITY if is_code else _MIN_WORD_SIMILARITY):
        return _STRUCTURAL
    explains_labels = label_similarity >= _MIN_SINGLE_SIMILARITY
    if is_balanced_design and (explains_labels or similarities.max() >= _MIN_SINGLE_SIMILARITY):
        return _STRUCTURAL
    if _IDENTIFIER_WORDS & set(split_name_words(column.name)):
        return _IDENTIFIER_NAMED
    if is_code and explains_labels and not may_be_category:
        return _INCONCLUSIVE
    # A model could memorise each value's class through the features that identify the value.
    min_similar_count = 2 if may_be_category else 1
    is_memorizable = label_purity >= _MIN_LABEL_PURITY and similar_count >= min_similar_count
    return _INCONCLUSIVE if is_memorizable else _FEATURE


def _is_measurement(column: pd.Series, ranks: np.ndarray) -> bool:
    """Return whether a column's numbers are rounded, or sparse and correlated with ``ranks``."""
    if not is_numeric_dtype(column) or _IDENTIFIER_WORDS & set(split_name_words(column.name)):
        return False
    means = pd.DataFrame(ranks).groupby(column.to_numpy(float)).mean()
    if np.ptp(means.index) < 1.25 * len(means):
        return False
    steps = np.diff(means.index)
    # Identifiers such as 10, 20, 30 are equally spaced; rounded measurements are not.
    if (means.index % 10 == 0).all() and (steps == steps.min()).mean() < 0.75:
        return True
    with np.errstate(invalid="ignore", divide="ignore"):
        correlation = means.corrwith(means.index.to_series().rank()).abs().max()
    return bool(correlation >= max(0.5, 4 / np.sqrt(len(means))))


def _compute_similarities(sorted_codes: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Return each varying column's intraclass correlation, relative to adjacent groups.

    It is 1 minus the ratio of two mean squared differences: between rows with the same code, and
    between rows with adjacent codes. It is 0 if it is not significant, or if the column follows a
    trend in the code, so that adjacent codes differ far less than arbitrary ones.
    """
    rng = np.random.default_rng(0)
    # A random order within each group makes the result independent of how the rows were sorted.
    matrix = matrix[np.lexsort((rng.random(len(sorted_codes)), sorted_codes))]
    _, starts, groups, sizes = np.unique(
        sorted_codes, return_index=True, return_inverse=True, return_counts=True
    )
    adjacent_groups = np.where(groups + 1 < len(sizes), groups + 1, groups - 1)
    # Comparing a large group with one adjacent row many times would overstate the significance.
    has_own_partner = np.arange(len(groups)) - starts[groups] <= sizes[adjacent_groups]
    rows = np.flatnonzero((sizes[groups] > 1) & has_own_partner)
    if len(sizes) < 2 or len(rows) == 0:
        return np.zeros(1)
    groups, adjacent_groups = groups[rows], adjacent_groups[rows]
    partners = (
        starts[groups] + (rows - starts[groups] + 1) % sizes[groups],
        starts[adjacent_groups] + rng.integers(sizes[adjacent_groups]),
    )
    within, between = (
        pd.DataFrame((matrix[rows] - matrix[other.astype(int)]) ** 2) for other in partners
    )
    gain = between.mean() - within.mean()
    error = np.sqrt(between.sem() ** 2 + within.sem() ** 2)
    similarities = (gain / between.mean())[between.mean() > 0].fillna(0.0)
    if similarities.empty:
        return np.zeros(1)
    z_scores = (gain / error)[similarities.index].fillna(0.0)
    # Many moderately significant columns are evidence too (Stouffer's method).
    is_joint_significant = z_scores.sum() / np.sqrt(len(z_scores)) >= _MIN_Z_SCORE
    is_significant = (z_scores >= _MIN_Z_SCORE) | is_joint_significant
    is_trend = between.mean() / 2 < _MIN_ADJACENT_VARIANCE_FRACTION * pd.DataFrame(matrix).var()
    return similarities.where(is_significant & ~is_trend[similarities.index], 0.0).to_numpy()

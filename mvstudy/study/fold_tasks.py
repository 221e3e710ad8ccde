"""The first paper's two tasks: impute one fold, then fit and score a classifier on it.

An imputation is represented by the codes of the missing cells alone, in row-major order, which
keeps cached results small.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.utils import get_tags

from mvstudy.base.estimator import TabularEstimator
from mvstudy.base.schema import UNSEEN_CATEGORY, Dataset, EncodedDataset, validate_dataset
from mvstudy.model_selection.evaluation import FoldScore, fit_and_score
from mvstudy.study.metrics import FIRST_PAPER_METRICS, PROTOCOL_METRICS
from mvstudy.study.numeric_imputer import NumericImputerAdapter, is_numeric_imputer

PROTOCOLS = tuple(PROTOCOL_METRICS)
SCORE_COLUMNS = ("train_accuracy", *FIRST_PAPER_METRICS)


@dataclass(frozen=True)
class ImputedRows:
    """Row indices into a dataset, with their imputed values; None leaves the values missing."""

    indices: np.ndarray
    imputed_values: np.ndarray | None = None

    @property
    def content_key(self) -> tuple[bytes, bytes | None]:
        """A hashable value that is equal for equal indices and imputed values."""
        values = self.imputed_values
        return self.indices.tobytes(), None if values is None else values.tobytes()

    def select_from(self, dataset: EncodedDataset) -> EncodedDataset:
        """Return these rows of ``dataset``, with the imputed values inserted."""
        codes = dataset.codes[self.indices]
        if self.imputed_values is not None:
            codes[np.isnan(codes)] = self.imputed_values
        return EncodedDataset(dataset.schema, codes)


def _convert_input(estimator: BaseEstimator, X: EncodedDataset) -> EncodedDataset | pd.DataFrame:
    """Return ``X`` for a built-in estimator, and a DataFrame for any other, even a subclass."""
    is_built_in = type(estimator).__module__.startswith("mvstudy.")
    return X if is_built_in and isinstance(estimator, TabularEstimator) else X.to_frame()


def impute_training_rows[Data](imputer: BaseEstimator, X: Data, y: pd.Series) -> Data:
    """Fit ``imputer`` and return ``X`` imputed; a class-aware one uses ``y``, as in the paper."""
    if hasattr(imputer, "fill_with_labels"):
        imputer.fit(X, y)
        return imputer.fill_with_labels(X, y)
    return imputer.fit_transform(X, y)


def impute_fold(
    imputer: BaseEstimator,
    dataset: EncodedDataset,
    y: pd.Series,
    train: np.ndarray,
    test: np.ndarray,
) -> dict[str, np.ndarray]:
    """Return the imputed values of the training rows ("train") and each protocol's test rows."""
    if is_numeric_imputer(imputer):
        return _run_imputer(NumericImputerAdapter(imputer), dataset, y, train, test)
    try:
        return _run_imputer(imputer, dataset, y, train, test)
    except (TypeError, ValueError) as error:
        # No estimator tag reliably says that a third-party imputer accepts only numbers.
        if isinstance(imputer, TabularEstimator) or not dataset.schema.is_categorical.any():
            raise
        try:
            return _run_imputer(NumericImputerAdapter(imputer), dataset, y, train, test)
        except Exception as encoded_error:
            message = f"{error} (With categories encoded as numbers: {encoded_error})"
            raise ValueError(message) from error


def _run_imputer(
    imputer: BaseEstimator,
    dataset: EncodedDataset,
    y: pd.Series,
    train: np.ndarray,
    test: np.ndarray,
) -> dict[str, np.ndarray]:
    schema = dataset.schema
    # An imputer may replace a category, or a whole feature, that its training rows lack.
    is_exempt = schema.is_categorical | np.isnan(dataset.codes[train]).all(axis=0)

    def extract_values(output: Dataset | EncodedDataset, indices: np.ndarray) -> np.ndarray:
        output, input_codes = validate_dataset(output), dataset.codes[indices]
        missing_mask = np.isnan(input_codes)
        if output.shape != missing_mask.shape or np.isnan(codes := schema.encode(output)).any():
            raise ValueError("An imputer must return the same rows and columns, with no NaN.")
        if (invalid := ((codes == UNSEEN_CATEGORY) & schema.is_categorical).any(axis=0)).any():
            name = schema.names[invalid.argmax()]
            raise ValueError(f"The imputer returned a value that is not a category of {name!r}.")
        is_kept = np.isclose(codes, input_codes, atol=1e-6) | missing_mask | is_exempt
        if not is_kept.all():
            name = schema.names[is_kept.all(axis=0).argmin()]
            raise ValueError(
                f"The imputer changed observed values of {name!r}. It must keep the order of the "
                "rows, and undo any scaling."
            )
        return codes[missing_mask]

    X_train, X_test = (
        _convert_input(imputer, ImputedRows(rows).select_from(dataset)) for rows in (train, test)
    )
    imputer = clone(imputer)
    values = {"train": extract_values(impute_training_rows(imputer, X_train, y.iloc[train]), train)}
    values["leak-free"] = values["published"] = extract_values(imputer.transform(X_test), test)
    if hasattr(imputer, "fill_with_labels"):
        values["published"] = extract_values(imputer.fill_with_labels(X_test, y.iloc[test]), test)
    return values


def score_fold(
    classifier: BaseEstimator,
    dataset: EncodedDataset,
    y: pd.Series,
    train: ImputedRows,
    tests: dict[str, dict[str, ImputedRows]],
) -> list[FoldScore]:
    """Fit once on ``train``, and score on ``tests[method][protocol]`` for each of both."""
    labels = y.to_numpy()
    cases = list(product(tests, PROTOCOLS))

    # The notes are stored values.
    def make_score(method: str, protocol: str, note: str = "", /, **metrics: float) -> FoldScore:
        row_labels = {"treatment": method, "protocol": protocol, "note": note}
        return FoldScore(dict.fromkeys(SCORE_COLUMNS, np.nan) | metrics, row_labels)

    is_incomplete = train.imputed_values is None and np.isnan(dataset.codes).any()
    if is_incomplete and not get_tags(classifier).input_tags.allow_nan:
        zeros = dict.fromkeys(("train_accuracy", "accuracy", "balanced_accuracy"), 0.0)
        defaults = {"published": zeros, "leak-free": {}}
        note = "the classifier cannot use gaps"
        return [make_score(*case, note, **defaults[case[1]]) for case in cases]
    if len(set(labels[train.indices])) < 2:
        note = "one class left to train on" if len(train.indices) else "no row left to train on"
        return [make_score(*case, note) for case in cases]

    # Each distinct set of rows, the training set first, is predicted once for both protocols.
    row_sets = [train, *(tests[method][protocol] for method, protocol in cases)]
    data = {
        key: (_convert_input(classifier, rows.select_from(dataset)), labels[rows.indices])
        for key, rows in {rows.content_key: rows for rows in row_sets}.items()
        if len(rows.indices)
    }
    all_metrics = {
        f"{protocol} {name}": metric
        for protocol, metrics in PROTOCOL_METRICS.items()
        for name, metric in metrics.items()
    }
    results = fit_and_score(classifier, data[train.content_key], data.values(), all_metrics)
    values_by_key = {key: score.metrics for key, score in zip(data, results, strict=True)}
    scores = []
    for method, protocol in cases:
        if (values := values_by_key.get(tests[method][protocol].content_key)) is None:
            scores.append(make_score(method, protocol, "no row left to test on"))
            continue
        test_values = {name: values[f"{protocol} {name}"] for name in FIRST_PAPER_METRICS}
        train_accuracy = results[0].metrics[f"{protocol} accuracy"]
        scores.append(make_score(method, protocol, train_accuracy=train_accuracy, **test_values))
    return scores

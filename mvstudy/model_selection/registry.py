"""The registry of classifiers that ``compare`` accepts by name, and the methods' descriptions."""

from functools import partial

from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from mvstudy.base.spec import EstimatorSpec, index_specs
from mvstudy.ensemble.model_fusion import ModelFusionClassifier
from mvstudy.fusion.baselines import make_baseline
from mvstudy.fusion.selection_fusion import SelectionFusionClassifier
from mvstudy.fuzzy.chi import ChiClassifier
from mvstudy.fuzzy.compact import CompactRulesClassifier
from mvstudy.fuzzy.fhgbml import FHGBMLClassifier
from mvstudy.fuzzy.pdfc import PDFCClassifier
from mvstudy.impute.registry import IMPUTER_SPECS
from mvstudy.model_selection.steps import NumericEncoder

_supervised_spec = partial(EstimatorSpec[BaseEstimator], uses_y=True)
_slow_spec = partial(_supervised_spec, max_rows=2_000, max_features=150)

# The two rule searches are shortened, because every candidate is fitted ten times.
CLASSIFIER_SPECS: dict[str, EstimatorSpec[BaseEstimator]] = index_specs(
    _supervised_spec(
        "compact rules",
        partial(CompactRulesClassifier, n_generations=8),
        "a few short IF-THEN rules",
    ),
    _supervised_spec(
        "logistic regression",
        lambda: make_pipeline(NumericEncoder("standard"), LogisticRegression(max_iter=500)),
        "a weighted sum of the features",
    ),
    _slow_spec(
        "FH-GBML",
        partial(FHGBMLClassifier, n_generations=50),
        "fuzzy rules found by a genetic algorithm",
    ),
    _supervised_spec("Chi", ChiClassifier, "one fuzzy rule for each cell of a grid"),
    _slow_spec("PDFC", PDFCClassifier, "fuzzy rules extracted from a support vector machine"),
    _supervised_spec(
        "random forest", partial(make_baseline, "random forest"), "a vote of many decision trees"
    ),
    _supervised_spec(
        "boosting", partial(make_baseline, "boosting"), "gradient-boosted decision trees"
    ),
    _slow_spec(
        "selection-fusion", SelectionFusionClassifier, "models fitted on complete feature subsets"
    ),
    _supervised_spec(
        "model fusion",
        ModelFusionClassifier,
        "an ensemble of several model families",
        max_features=600,
    ),
)
"""The spec of each classifier, simplest first."""

RULE_CLASSIFIERS = ("compact rules", "FH-GBML")
"""The classifiers whose rules are few and short enough to show in a report."""

PROBABILISTIC_CLASSIFIERS = (
    "compact rules",
    "logistic regression",
    "random forest",
    "boosting",
    "model fusion",
)
"""The classifiers whose probabilities are reliable enough for balanced decision thresholds."""

_MAX_SMALL_DATASET_ROWS = 2_000


def get_default_methods(row_count: int) -> dict[str, tuple[str, ...]]:
    """Return each default classifier's missing-data methods, chosen by benchmarks/candidates.py."""
    # The forest and the stacked imputer would take most of the time on a large dataset.
    is_small = row_count <= _MAX_SMALL_DATASET_ROWS
    return {
        "compact rules": ("DNI",),
        "logistic regression": ("IM", "MC", "indicators", "EM", *(["stacked"] if is_small else [])),
        "FH-GBML": ("DNI",),
        "Chi": ("MC",),
        "PDFC": ("MC",),
        "random forest" if is_small else "boosting": ("DNI",),
        "model fusion": ("DNI",),
    }


def get_method_descriptions() -> dict[str, str]:
    """Return the description of each missing-data method, simplest first."""
    return {
        "DNI": "do not impute the missing values",
        "IM": "train on the complete rows only",
        "MC": IMPUTER_SPECS["MC"].description,
        "indicators": "impute the mean or mode, add an indicator of each feature's missingness",
    } | {name: spec.description for name, spec in IMPUTER_SPECS.items()}


def get_classifier_descriptions() -> dict[str, str]:
    """Return the description of each classifier, simplest first."""
    return {name: spec.description for name, spec in CLASSIFIER_SPECS.items()}

from itertools import product

import numpy as np
import pandas as pd
import pytest

from mvstudy.study import first_paper_tables as paper
from mvstudy.tables.datasets import load_dataset


@pytest.fixture
def scores():
    """Eight datasets. CMC is below MC unless it reads labels; IM has no score on the hardest."""
    offsets = {
        "leak-free": {"MC": 0, "CMC": -1, "IM": -2},
        "published": {"MC": 0, "CMC": 5, "IM": -2},
    }
    rows = [
        (f"t{t}", fold, name, "Chi", protocol, (10 * t + 10 + fold + offsets[protocol][name]) / 100)
        for t, fold, name, protocol in product(range(8), range(2), ["CMC", "IM", "MC"], offsets)
    ]
    columns = ["table", "fold", "treatment", "classifier", "protocol", "accuracy"]
    frame = pd.DataFrame(rows, columns=columns).assign(n_test=100.0, note="")
    unscored = frame.eval("treatment == 'IM' and (table == 't0' or (table == 't1' and fold == 0))")
    frame.loc[unscored, ["accuracy", "n_test", "note"]] = [np.nan, np.nan, "no row"]
    return frame


def test_dataset_score_averages_scored_folds(scores):
    table = paper.score_table(scores, "Chi")
    assert list(table.columns) == ["IM", "MC", "CMC"]
    np.testing.assert_allclose(table[:2], [[np.nan, 10.5, 9.5], [19, 20.5, 19.5]])
    assert paper.undefined_folds(scores)["leak-free"].to_dict() == {
        ("IM", "t0", "no row"): 2,
        ("IM", "t1", "no row"): 1,
    }


def test_order_by_mean_is_unbiased_by_unscored_datasets(scores):
    assert paper.mean_scores(scores)["Chi"].idxmax() == "IM"
    assert paper.order_by_mean(paper.score_table(scores, "Chi")) == ["MC", "CMC", "IM"]


def test_protocols_are_ranked_separately(scores):
    assert paper.rank_summary(scores).loc["CMC"].tolist() == [2, 1]
    assert paper.ranking_table(scores, "Chi").loc["CMC"].tolist() == [1, 0, 1, 2, 2, 0, 0, 1]


def test_rounding_of_stored_scores_preserves_ties(scores):
    folds = scores.query("table == 't2' and protocol == 'leak-free' and treatment != 'IM'")
    folds = folds.assign(accuracy=[0.333333, 0.666667, 1.0, 0.666667], n_test=3)
    assert paper.append_best_column(paper.score_table(folds, "Chi"))["best"].item() == "MC, CMC"


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1.0001, 1.0004, 0.9996], "3 tied"),
        ([1.0001, 1.0006, 1.0], "B"),
        ([0.0025, 0.003, 0], "A, B"),
    ],
)
def test_best_column_ties_values_that_are_displayed_as_equal(values, expected):
    table = pd.DataFrame([values], columns=list("ABC"))
    assert paper.append_best_column(table, decimals=3)["best"].item() == expected


def test_low_noise_and_high_information_rank_first():
    quality = pd.DataFrame(
        [(t, name, "training", v, v) for t in range(8) for name, v in [("MC", 0.1), ("EC", 0.2)]],
        columns=["table", "treatment", "fills", "noise_ratio", "mi_ratio"],
    )
    assert paper.quality_ranking(quality, "noise_ratio", "training").loc["MC"].tolist() == [1, 1, 8]
    assert paper.quality_ranking(quality, "mi_ratio", "training").loc["MC"].tolist() == [2, 2, 0]


def test_dataset_table_matches_loaded_data():
    X, _ = load_dataset("horse-colic")
    table = paper.dataset_table()
    assert len(table) == 21
    fractions = [X.isna().mean(axis=None), X.isna().any(axis=1).mean()]
    np.testing.assert_allclose(table.loc["horse-colic"].iloc[-2:], 100 * np.array(fractions))


def test_unknown_classifier_error_lists_choices(scores):
    with pytest.raises(ValueError, match="use one of 'Chi'"):
        paper.score_table(scores, "chi")

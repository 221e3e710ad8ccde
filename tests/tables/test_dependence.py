import numpy as np
import pandas as pd
import pytest
from statsmodels.datasets import anes96

import mvstudy as mv
from mvstudy.tables.dependence import find_subject_column, find_subject_evidence
from mvstudy.tables.serial_dependence import find_dependent_order, rank_times


def make_visits(noise=0.3, seed=0):
    """Return the features of 50 subjects with one to six visits, and each row's subject."""
    rng = np.random.default_rng(seed)
    subjects = rng.permutation(np.repeat(np.arange(50), rng.integers(1, 7, 50)))
    values = rng.normal(size=(50, 4))[subjects] + rng.normal(0, noise, (len(subjects), 4))
    return pd.DataFrame(values, columns=list("abcd")), subjects


def find_order(X, y):
    features = [name for name in X if name != "seen"]
    return find_dependent_order(X, pd.factorize(y)[0], features, np.arange(len(X)))


@pytest.mark.parametrize(
    "encode",
    [
        lambda ids: ids,
        lambda ids: 10 * ids,
        lambda ids: ids * 7919 % 10007 + 0.0,
        lambda ids: [f"K-{index}" for index in ids],
        lambda ids: [chr(97 + index % 26) + chr(97 + index // 26) for index in ids],
    ],
)
def test_unnamed_subject_column_is_found_by_structure(encode):
    X, subjects = make_visits()
    assert find_subject_column(X.assign(k=encode(subjects))) == "k"


@pytest.mark.parametrize("name", ["subj", "PatientID", "participant_no", "USUBJID", "eye id"])
def test_subject_column_is_found_by_name(name):
    X, subjects = make_visits(noise=100)
    assert find_subject_column(X.assign(**{name: subjects})) == name
    assert find_subject_column(X.assign(k=subjects)) is None


@pytest.mark.parametrize("seed", range(10))
def test_amount_that_is_mostly_zero_is_not_a_subject(seed):
    rng = np.random.default_rng(seed)
    debt = np.where(rng.random(500) < 0.8, 0, 100 * rng.integers(1, 90, 500))
    X = pd.DataFrame({"debt": debt, "income": rng.normal(size=500)})
    assert find_subject_evidence(X, 1 * (rng.random(500) < 0.25)) is None


def test_measurements_categories_and_duplicates_are_not_subjects():
    rng = np.random.default_rng(0)
    age = rng.integers(20, 80, 300)
    X = pd.DataFrame(age[:, None] + rng.normal(size=(300, 3))).assign(
        age=age, subject=rng.choice(["maths", "art", "music"], 300), id=range(300)
    )
    assert find_subject_column(X) is None
    assert find_subject_column(pd.concat([X.drop(columns="id")] * 3)) is None


@pytest.mark.parametrize(
    "name", ["autos", "credit", "dermatology", "primary-tumor", "soybean", "wine", "wisconsin"]
)
def test_sorted_independent_rows_are_not_dependent(name):
    X, y = mv.load_dataset(name)
    shuffled = X.sample(frac=1, random_state=0)
    indexes = [X.index, shuffled.index, y.sort_values(kind="stable").index]
    indexes += [shuffled.sort_values(column).index for column in X.columns[:3]]
    indexes += [X.sort_values(X.columns[-2:].tolist(), ascending=False).index]
    for index in indexes:
        assert find_order(X.loc[index], y.loc[index]) is None
    assert find_subject_evidence(X, pd.factorize(y)[0]) is None


@pytest.mark.parametrize("seed", range(5))
def test_random_walks_are_dependent_in_row_or_date_order(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(300, 3)).cumsum(axis=0))
    walk = pd.Series(rng.normal(size=300).cumsum())
    y = walk > walk.median()
    assert find_order(X, y).column is None
    dates = pd.date_range("2020", periods=300).strftime("%d.%m.%Y")
    shuffled = X.assign(seen=dates).sample(frac=1, random_state=0)
    order = find_order(shuffled, y[shuffled.index])
    assert (order.column, order.ranks.tolist()) == ("seen", shuffled.index.tolist())
    assert find_order(X, rng.integers(2, size=300)) is None


def test_random_walks_with_one_change_of_class_are_dependent():
    steps, y = np.random.default_rng(0).normal(size=(300, 3)), np.arange(300) < 150
    assert find_order(pd.DataFrame(steps.cumsum(axis=0)), y) is not None
    assert find_order(pd.DataFrame(steps + y[:, None]), y) is None


@pytest.mark.parametrize(
    ("values", "message"),
    [(["2024-01-31", "soon"], "'soon'"), (["01/02/2024", "02/01/2024"], "day or the month")],
)
def test_unreadable_times_raise(values, message):
    with pytest.raises(ValueError, match=message):
        rank_times(pd.Series(values))


@pytest.mark.parametrize("subject_count", [14, 40])
@pytest.mark.parametrize("encode", [int, "Mouse {}".format])
def test_subjects_with_one_class_each_are_found_among_noise_features(subject_count, encode):
    rng = np.random.default_rng(0)
    subjects = np.repeat(np.arange(subject_count), rng.integers(2, 30, subject_count))
    traits = rng.normal(size=(subject_count, 2))[subjects] + rng.normal(0, 0.2, (len(subjects), 2))
    X = pd.DataFrame(np.c_[traits, rng.normal(size=(len(subjects), 10))])
    X["k"] = list(map(encode, subjects))
    assert find_subject_evidence(X, 1 * (subjects < subject_count / 2)).column == "k"
    assert find_subject_evidence(X, rng.integers(2, size=len(X))) is None


@pytest.mark.parametrize("seed", range(3))
def test_counts_and_binned_features_are_not_subjects(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(400, 2)), columns=["a", "b"])
    deciles, words = pd.qcut(X["a"], 10, labels=False), np.array(list("qwertyuiopas"))
    columns = {
        "household": rng.integers(1, 7, 400),
        "animal": rng.choice(words, 400),
        "dose": 10 * deciles,
        "band": words[deciles],
        "age": (50 + 10 * X["a"]).round(),
    }
    labels = 1 * (X["a"] + rng.normal(size=400) > 0).to_numpy()
    for name, column in columns.items():
        assert find_subject_evidence(X.assign(**{name: column}), labels) is None, name


def test_party_identification_is_a_feature_and_a_participant_id_is_not():
    survey = anes96.load_pandas().data
    assert find_subject_evidence(survey.drop(columns="vote"), survey["vote"].to_numpy(int)) is None
    rng, ids = np.random.default_rng(0), np.repeat(np.arange(7), 40)
    X = pd.DataFrame(3 * rng.normal(size=(7, 3))[ids] + rng.normal(size=(280, 3))).assign(PID=ids)
    assert find_subject_evidence(X).column == "PID"


def test_score_that_defines_the_class_is_not_a_subject():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"score": rng.integers(40, 80, 4000), "a": rng.normal(size=4000)})
    assert find_subject_evidence(X, 1 * (X["score"] >= 60).to_numpy()) is None


@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("month", np.arange(300) // 3),
        ("seq", 0.5 * np.arange(300)),
        ("seen", pd.date_range("2020-05-01", periods=300).strftime("%d %b %Y")),
    ],
)
def test_shuffled_series_is_ordered_by_a_counter_or_named_months(name, times):
    rng = np.random.default_rng(0)
    steps, rows = rng.normal(size=(300, 4)), np.r_[0, 1 + rng.permutation(299)]
    for values, expected in ((steps.cumsum(axis=0), name), (steps + steps[:, [3]], None)):
        X, y = pd.DataFrame(values[:, :3]).assign(**{name: times}), values[:, 3]
        order = find_order(X.iloc[rows], y[rows] > np.median(y))
        assert (order and order.column) == expected

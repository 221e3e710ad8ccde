# %% [markdown]
# # 01. Missing values
#
# **Where are a dataset's values missing, why, and at what cost?**
#
# A test was not ordered, a sensor failed, a question was skipped: real datasets have *missing
# values*. Before choosing how to handle them, we learn to describe them. This notebook covers
# sections 1, 3.1 and 4.1 and Table 1 of the first paper, *Missing data imputation for fuzzy
# rule-based classification systems*.
#
# **Goals**
#
# - Read a missingness map and a table of missingness patterns.
# - Distinguish the three mechanisms, MCAR, MAR and MNAR, and see the bias that each causes.
# - Use Little's test, and know what it cannot detect.
#
# **Prerequisites**: pandas, and what a mean and a variance are. The notebook runs in seconds.

# %%
import numpy as np
import pandas as pd

import mvstudy as mv
from mvstudy import plots
from mvstudy.course import (
    check_answer,
    check_claims,
    display_controls,
    display_markdown,
    display_result,
)
from mvstudy.study import dataset_table

# %% [markdown]
# ## 1. Six patients, by hand
#
# Each row is a patient and each column a *feature* (the papers say "attribute"). A feature is
# *numeric*, like age, or *categorical* (the papers' "nominal"), with categories like "yes" and
# "no". A dash marks a missing value.

# %%
ward = pd.DataFrame(
    {
        "age": [20, 30, 40, 50, 60, 70],
        "pressure": [110, 125, 120, 140, None, None],
        "smoker": ["no", None, "yes", "no", "yes", "no"],
    }
)
display_result(ward, "01-ward", decimals=0)

# %% [markdown]
# Count before you read on. Three of the 18 values are missing, 17%. But they are in three different
# rows, so half of the rows are *incomplete*. A row's *missingness pattern* is the set of features
# that it lacks. There are three patterns here: none missing (three rows), pressure (two) and smoker
# (one). In the output, `gaps` is the number of missing values.

# %%
patterns = mv.missing_patterns(ward)
display_result(patterns, "01-ward-patterns", decimals=0)
with check_claims():
    assert patterns["rows"].tolist() == [3, 2, 1]

# %% [markdown]
# ## 2. A real dataset
#
# `hepatitis` describes 155 patients with liver disease. The *class*, the label that we shall want
# to predict, is whether the patient survived. Its *missingness map* has one strip per feature, with
# the patients from left to right.

# %%
X, y = mv.load_dataset("hepatitis")
display_result(plots.plot_missingness_map(X), "01-hepatitis-map")
display_result(mv.missing_summary(X).head(6), "01-hepatitis-columns", decimals=0)

# %% [markdown]
# Notice two things. The missing values are not evenly distributed: one blood test, `protime`,
# accounts for two fifths of them. And some line up vertically, where one patient lacks several
# features that are measured together. Counting the patterns shows which features are missing
# together. In the next figure each column is a pattern, and the bar above it counts its patients.

# %%
display_result(plots.plot_patterns(X), "01-hepatitis-patterns")
display_result(mv.missing_patterns(X).head(5), "01-hepatitis-pattern-counts", decimals=0)

# %% [markdown]
# ## 3. The study's datasets (Table 1)
#
# The paper deletes no values: it uses 21 datasets that are naturally incomplete. Our copy of the
# paper lacks its list, so ours may differ in part; the [manual](../docs/data.md) gives each dataset's
# source.

# %%
datasets = dataset_table()
display_result(datasets, "01-table-1", decimals=1)

# %% [markdown]
# The simplest missing-data method is *complete-case analysis*, or *listwise deletion*: delete every
# incomplete row. The last two columns show its cost, and the figure compares them.

# %%
cells, rows = datasets["% cells missing"], datasets["% rows incomplete"]
display_result(plots.plot_complete_case_loss(cells, rows), "01-cost-of-deletion")
display_markdown(
    f"The median dataset lacks {cells.median():.1f}% of its values, but deletion would remove "
    f"{rows.median():.0f}% of its rows. In {(rows > 45).sum()} datasets it would remove over 45%."
)

# %% [markdown]
# A few missing values make many rows incomplete, because one is enough to lose a row. That is the
# paper's argument for *imputation*: replacing each missing value with an estimate, so that every
# row can be used.
#
# ## 4. Three mechanisms
#
# Deletion can do worse than shrink a dataset: it can change its distribution. That depends on the
# *missing-data mechanism*, the process that determines which values are missing. Take blood
# pressure, which rises with age.
#
# | Mechanism | The probability of a missing value depends on | For example |
# |---|---|---|
# | **MCAR**, missing completely at random | nothing in the data | the cuff is sometimes broken |
# | **MAR**, missing at random | observed values only | older patients are measured less often |
# | **MNAR**, missing not at random | the missing value itself | the cuff fails at high pressures |
#
# The paper writes NMAR for the last. MAR is a misleading name: values are missing at random only
# *among patients of the same age*.
#
# In real data we never see the missing values. So we simulate a complete dataset and delete values
# ourselves, which is called *amputation*.

# %%
rng = np.random.default_rng(0)
age = rng.normal(50, 12, size=400)
clinic = pd.DataFrame({"age": age, "pressure": 85 + 0.9 * age + rng.normal(0, 9, size=400)})
amputed = {
    name: mv.ampute(clinic, rate=0.25, mechanism=name.lower(), random_state=2)
    for name in ("MCAR", "MAR", "MNAR")
}
display_result(plots.plot_amputation(clinic, amputed, x="age", y="pressure"), "01-mechanisms")
with check_claims():
    assert amputed["MAR"]["age"].notna().all()

# %% [markdown]
# Each version lost a quarter of its values; the crosses are the deleted pressures. Under MCAR they
# are everywhere. Under MAR they cluster on the right, among older patients, and there are more of
# them because age stays complete, whereas the other two versions lose ages too. Under MNAR they
# cluster at the top. Under both MAR and MNAR the observed mean (dashed) falls below the true mean
# (solid). It is *biased*: it has a systematic error that more rows would not reduce.
#
# Can we correct the bias? Let us fit a linear regression of pressure on age to the complete rows,
# and impute the missing pressures from it. A row that lacks both values is left out of the mean.


# %%
def compute_mean_errors(data):
    complete = data.dropna()
    line = np.polynomial.Polynomial.fit(complete["age"], complete["pressure"], deg=1)
    imputed = data["pressure"].fillna(data["age"].map(line))
    means = {"complete rows only": complete["pressure"].mean(), "imputed from age": imputed.mean()}
    return pd.Series(means) - clinic["pressure"].mean()


# %% [markdown]
# One amputation is a noisy experiment, so we average the absolute error over 30 of them. Under MAR
# `ampute` chooses at random which feature stays complete, so we keep only the draws in which age does.

# %%
errors = {}
for name in amputed:
    draws = [mv.ampute(clinic, 0.25, name.lower(), random_state=seed) for seed in range(30)]
    draws = [draw for draw in draws if draw["pressure"].isna().any()]
    errors[name] = pd.DataFrame(map(compute_mean_errors, draws)).abs().mean()
errors = pd.DataFrame(errors).T
display_result(errors.rename_axis("error of the mean pressure"), "01-bias", decimals=1)
with check_claims():
    assert errors.loc["MAR"].iloc[0] > 3 * errors.loc["MAR"].iloc[1]
    assert errors["imputed from age"].idxmax() == "MNAR"

# %% [markdown]
# This table shows why the mechanism matters. Under MCAR, deletion loses rows but adds no bias; its
# small error is sampling noise. Under MAR deletion is biased, and imputing from the observed
# features removes most of the error. Under MNAR about half of the error remains, since the values
# that explain the missingness are themselves missing. The paper *assumes* MAR for its 21 datasets,
# as most imputation methods do.
#
# We have shown this for a **mean** only. The imputed pressures lie exactly on a line, so their
# variance is too small, their correlation with age too large, and any confidence interval too narrow.
# [Notebook 13](13_multiple_imputation.ipynb) corrects all three by *multiple imputation*.
#
# Move the controls (in a running notebook), and watch the dashed line as the rate grows.


# %% tags=["nbval-ignore-output"]
def plot_amputation(mechanism="mar", rate=0.25):
    data = mv.ampute(clinic, rate, mechanism, random_state=2)
    display_result(plots.plot_amputation(clinic, {mechanism.upper(): data}, x="age", y="pressure"))


display_controls(plot_amputation, mechanism=["mcar", "mar", "mnar"], rate=(0.0, 0.45, 0.05))

# %% [markdown]
# ### Mechanism is not pattern
#
# The mechanism says *why* values are missing; the pattern says *which are missing together*.
# `ampute` has a fourth option, "systematic", in which groups of rows lose entire blocks of
# features, as when hospitals omit different examinations. Here the complete `wine` dataset loses
# 30% of its values in both ways, with the rows sorted by pattern.

# %%
wine, _ = mv.load_dataset("wine")
versions = {}
for mechanism in ("mcar", "systematic"):
    data = mv.ampute(wine, rate=0.3, mechanism=mechanism, random_state=0)
    title = f"{mechanism}: {len(mv.missing_patterns(data))} patterns"
    versions[title] = data.sort_values(list(data), key=pd.isna)
display_result(plots.plot_masks(versions), "01-scattered-and-blocks")
print(*versions, sep="\n")

# %% [markdown]
# Neither version depends on the values, so both are MCAR. Yet on the left almost every row has its
# own pattern, and on the right a few patterns cover the dataset. The second paper's method, in
# notebook 08, is designed for the right-hand case.
#
# ## 5. Little's test
#
# Can we infer the mechanism from the data? In part. Under MCAR the rows of each pattern are a
# random sample of all rows, so each pattern should have about the same means. *Little's test* sums
# their deviations from the overall means:
#
# $$d^2 = \sum_j n_j \,(\bar x_j - \mu_j)^\top \Sigma_j^{-1} (\bar x_j - \mu_j).$$
#
# Pattern $j$ has $n_j$ rows, with means $\bar x_j$ on its observed features. $\mu_j$ and $\Sigma_j$
# are the means and covariances of those features, estimated from all rows.
#
# When only one of two features is incomplete, this reduces to comparing the other feature between
# two groups. Take age and pressure for the six patients of section 1. The mean age is 45 and its
# variance, dividing by $n$ rather than $n - 1$, is 1750/6. The four patients with an observed
# pressure average 35 years, and the other two 65:
#
# $$d^2 = \frac{4\,(35 - 45)^2 + 2\,(65 - 45)^2}{1750/6} = 4.11.$$

# %%
expected = (4 * (35 - 45) ** 2 + 2 * (65 - 45) ** 2) / (1750 / 6)
result = mv.little_test(ward[["age", "pressure"]])
print(f"d2 = {result.statistic:.2f}, p = {result.p_value:.2f}")
with check_claims():
    assert np.isclose(result.statistic, expected, atol=0.01)

# %% [markdown]
# The *p-value* is the probability of a $d^2$ at least this large under MCAR. A small one, by
# convention below 0.05, is evidence against MCAR. Six rows are too few for a reliable test, so we
# return to the clinic. We add a failure case: the same dataset with the ages shuffled, so that age
# is independent of pressure, and with pressure alone MNAR. In the output, `statistic` is $d^2$, and
# `degrees_of_freedom` is approximately its expected value under MCAR.

# %%
shuffled_age = np.random.default_rng(0).permutation(age)
unrelated = clinic.assign(age=shuffled_age, pressure=amputed["MNAR"]["pressure"])
cases = {**amputed, "MNAR, unrelated columns": unrelated}
tests = pd.DataFrame([mv.little_test(data) for data in cases.values()], index=list(cases))
display_result(tests, "01-little", decimals=3)
with check_claims():
    assert (tests["p_value"] < 0.05).tolist() == [False, True, True, False]

# %% [markdown]
# The test rejects MCAR for both MAR and MNAR, and cannot distinguish them. The last row is the
# warning: its pressures are just as MNAR as in the row above, and the test detects nothing, because
# no observed feature is correlated with the missingness. **A large p-value does not prove MCAR, and
# no test on the observed values can distinguish MAR from MNAR.** That requires knowledge of how the
# data were collected.
#
# Little's test has a second limit. With many incomplete features, most patterns hold one or two rows,
# and it has almost no *power*: it seldom rejects MCAR even when it should. `little_test` then gives no
# p-value, and says that it cannot tell. `run_mcar_test` asks instead whether the rows that lack one
# feature differ in another, for every pair of features, and corrects for the number of pairs. Here
# both try `sonar`, whose 60 features we ampute under MAR.

# %%
sonar_mar = mv.ampute(mv.load_dataset("sonar")[0], rate=0.2, mechanism="mar", random_state=0)
little, pairwise = mv.little_test(sonar_mar), mv.run_mcar_test(sonar_mar)
display_markdown(
    f"{little.message}\n\n{pairwise.message}".replace("run_mcar_test", "`run_mcar_test`")
)
with check_claims():
    assert np.isnan(little.p_value)
    assert pairwise.rejects_mcar

# %% [markdown]
# Now the p-values of both tests on some of the study's own datasets. Little's uses only the numeric
# features. The tests look for different departures from MCAR, so they can disagree.

# %%
names = ["autos", "credit", "echocardiogram", "hepatitis", "horse-colic", "wisconsin"]
mcar_tests = {"Little's test": mv.little_test, "the pairwise test": mv.run_mcar_test}
p_values = pd.DataFrame({
    label: {name: run_test(mv.load_dataset(name)[0]).p_value for name in names}
    for label, run_test in mcar_tests.items()
})  # fmt: skip
display_result(p_values, "01-little-real", decimals=3)
rejections = " and ".join(f"by {label} for {n}" for label, n in (p_values < 0.05).sum().items())
display_markdown(f"Of these {len(names)} datasets, MCAR is rejected at 0.05 {rejections}.")
with check_claims():
    assert ((p_values < 0.05).mean() > 0.5).all()

# %% [markdown]
# That supports the paper in not relying on deletion. Its assumption of MAR cannot be tested.

# %% [markdown]
# ## Exercises
#
# ### Exercise 1 (predict)
#
# A dataset has 13 features, and each value is missing independently with probability 0.1. What
# fraction of the rows is complete? Work it out, as a number from 0 to 1; the check amputes a large
# dataset.

# %%
answer_1 = ...

# %% [markdown] tags=["solution"]
# All 13 values must be observed, so the fraction is $0.9^{13}$: a quarter of the rows, though nine
# tenths of the values remain.

# %% tags=["solution"]
answer_1 = 0.9**13


# %%
def compute_expected():
    amputed = mv.ampute(np.ones((20_000, 13)), 0.1, random_state=0)
    return np.isfinite(amputed).all(axis=1).mean()


check_answer(
    answer_1,
    compute_expected,
    tolerance=0.015,
    hint="All 13 values must be observed, so multiply their probabilities.",
)

# %% [markdown]
# ### Exercise 2 (modify)
#
# Dropping a feature can cost less than dropping rows. Change the code of section 2 to drop the
# hepatitis feature with the most missing values. How many complete rows are there then?

# %%
answer_2 = ...

# %% [markdown] tags=["solution"]
# The first row of the table of patterns counts the complete rows. Without `protime` they rise from
# 80 to 112, at the cost of a test that may matter for the prognosis.

# %% tags=["solution"]
answer_2 = mv.missing_patterns(X.drop(columns="protime"))["rows"].iloc[0]


# %%
def compute_expected():
    X, _ = mv.load_dataset("hepatitis")
    return len(X.drop(columns=X.count().idxmin()).dropna())


check_answer(
    answer_2,
    compute_expected,
    hint="mv.missing_summary names the feature. Drop it alone, then count the rows with dropna.",
)

# %% [markdown]
# ### Exercise 3 (extend)
#
# Missingness can itself be informative. In `horse-colic`, find the feature whose fraction of
# missing values differs most between the two classes, and give its name.

# %%
horses, lesion = mv.load_dataset("horse-colic")
answer_3 = ...

# %% [markdown] tags=["solution"]
# Group the rows of `horses.isna()` by class. Where the fractions differ, the absence of a value
# predicts the class, and imputation hides that information from the classifier. The usual remedy is
# a *missing indicator*: an extra feature that is 1 where the value was missing.

# %% tags=["solution"]
fractions = horses.isna().groupby(lesion).mean()
answer_3 = (fractions.max() - fractions.min()).idxmax()


# %%
def compute_expected():
    X, y = mv.load_dataset("horse-colic")
    return X.notna().groupby(y).mean().std().idxmax()


check_answer(
    answer_3,
    compute_expected,
    hint="Start from horses.isna(), and take its mean within each class with groupby.",
)

# %% [markdown]
# ## Recap
#
# - A few per cent of missing values can make most rows incomplete. Look at the map and the patterns
#   first.
# - Complete-case analysis is unbiased under MCAR. Under MAR, imputing from other features removes
#   the bias of a mean, but variances, correlations and intervals need multiple imputation
#   ([notebook 13](13_multiple_imputation.ipynb)). Under MNAR both leave the mean biased.
# - A test can reject MCAR. It cannot confirm MCAR, nor distinguish MAR from MNAR.
# - Missingness can itself predict the class. *Missing indicators*, extra features that record which
#   values were missing, keep that information ([notebook 14](14_imputation_mechanisms.ipynb)).
#
# Next we meet the classifiers that will be trained on incomplete data:
# [02. Fuzzy rules and Chi's method](02_fuzzy_rules_and_chi.ipynb).

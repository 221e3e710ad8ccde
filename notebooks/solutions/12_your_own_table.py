# %% [markdown]
# # 12. Your own dataset
#
# **Which method should I use on my data?** The papers rank methods over many datasets. You have
# one, and the best method on average may not be the best on it. This notebook evaluates the
# course's methods on a single dataset, and reports which to use and how strong the evidence is. It
# belongs to neither paper, but uses the missing-data methods and quality measures of the first
# (sections 3.2 and 6) and the classifier of the second.
#
# **Goals**
#
# - Select a model for any incomplete dataset, and get the Python code that refits it.
# - Measure its discrimination and calibration on held-out rows, and predict new ones.
# - See why cross-validation scores need a corrected test.
# - See why the best of many candidates looks better than it is: *selection bias*.
#
# **Prerequisites:** cross-validation in scikit-learn. Notebooks
# [01](01_missing_values.ipynb), [04](04_fourteen_treatments.ipynb) and
# [07](07_data_quality.ipynb) explain missing values, the methods and the quality measures in full.
#
# By default the notebook runs a subset of the methods on *hepatitis*: 155 patients, of whom 32 died
# (class 1). To evaluate your own file, set `path` and `target` in the next cell and run all cells.
#
# A relative path starts in the directory that holds this notebook, which is the kernel's working
# directory: `"ward.xlsx"` is a file beside the notebook. Type `%pwd` in a cell to see that
# directory, or give an absolute path. In a terminal, `mvstudy compare` writes the same analysis as a
# web page.

# %% tags=["parameters"]
path = None  # a data file, such as "ward.xlsx"
target = None  # its class column
reading = {}  # further options of mv.read_table, such as {"drop": ["discharge code"]}
group = None  # a column that names the subject, if a subject has several rows
time = None  # a column of times, to train on the past and test on the future
keep = []  # columns to use even if they look like identifiers
predict = None  # a file of new rows to predict
save_as = "predictions.csv"  # where their predictions are saved; None saves nothing
imputers = None  # missing-data methods, such as ["DNI", "KNNI"]; None is the default list
classifiers = None  # classifiers, such as ["compact rules"]; None is the default list
all_candidates = False  # True evaluates the full grid, which is slower
metric = "balanced_accuracy"
n_folds = None  # five, or fewer if a class is very rare
jobs = 1  # worker processes; -1 is one per core

# %%
import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier

import mvstudy as mv
from mvstudy import plots
from mvstudy.course import (
    check_answer,
    check_claims,
    check_predicate,
    display_markdown,
    display_result,
    display_section,
    use_notebook_terms,
)
from mvstudy.model_selection import run_corrected_test
from mvstudy.report import ComparisonReport, DataSource

# %% [markdown]
# A *candidate* is a missing-data method followed by a classifier. DNI (no imputation) pairs only
# with classifiers that accept missing values, so the example's three methods and three classifiers
# make seven candidates. `mv.compare` scores all of them on the same folds. Each imputer is fitted
# on a fold's training rows alone, and imputes the test rows without their labels. On your own data,
# `mv.compare(X, y)` is the only call that you need.

# %% tags=["nbval-ignore-output"]
settings = {"imputers": imputers, "classifiers": classifiers, "all_candidates": all_candidates}
if path is None and not any(settings.values()):  # a subset keeps the example fast
    settings["imputers"] = ["DNI", "MC", "KNNI"]
    settings["classifiers"] = ["compact rules", "logistic regression", "PDFC"]
settings |= {"metric": metric, "n_folds": n_folds, "jobs": jobs}

report = ComparisonReport.load_precomputed()  # None, unless `mvstudy compare` runs this notebook
if report is None:
    with use_notebook_terms():
        source = DataSource.read_files(path, target, reading, group, keep, predict, time)
        settings |= {"groups": source.group, "time": source.time, "keep": source.keep}
        report = ComparisonReport(source, mv.compare(source.X, source.y, **settings))
result = report.result

# %% [markdown] tags=["report"]
# ## Verdict

# %% tags=["report"]
display_section(report.render_verdict())

# %% [markdown] tags=["report"]
# ## Missing values
#
# A *feature* is a column that is used for prediction, and a row's *missing-data pattern* is the set
# of features that it lacks. Look for features that are missing together, as when an entire
# examination is skipped. If a feature is missing more often in one class, its missingness helps to
# predict the class. A *p-value* below 0.05 means that chance is an unlikely explanation for such an
# association. The p-values are corrected for the number of tests, so many are 1.

# %% tags=["report"]
display_section(report.render_missingness())

# %% [markdown] tags=["report"]
# ## Ranking
#
# "KNNI + PDFC" *imputes* (estimates) the missing values with KNNI and then classifies with PDFC; a
# classifier named alone receives the incomplete data (DNI). *Chance level* is the best score that
# is possible without the features. Where intervals overlap widely, the order is mostly random.
# *No worse* means within one standard error of the best, *worse* means p < 0.05, and *cannot tell*
# lies between. A candidate that *ignores a class* never detects a rare one, and is not selected.
# The *margin* is half of the 95% interval. The p-values are corrected for the number of candidates
# and the intervals are not, so an interval can exclude chance level although p is above 0.05.

# %% tags=["report"]
display_section(report.render_ranking())
display_section(report.render_glossary())

# %% [markdown] tags=["report"]
# ## Held-out performance
#
# The *AUC*, the area under the ROC curve, is the probability that a random row of a class gets a
# higher probability of that class than a random row of another; 1 is perfect. The *Brier score* is
# the mean squared error of the probabilities; lower is better. A model is *calibrated* if, of the
# rows to which it gives a probability of 20%, about 20% have the class. *Precision* is the fraction
# of a class's predictions that are correct. *Average precision* summarizes the precision-recall
# curve; its chance level is the class's observed fraction. This section uses the first repeat's
# folds alone, so its recall can differ from the ranking's.

# %% tags=["report"]
display_section(report.render_performance())

# %% [markdown] tags=["report"]
# ## Feature importance
#
# A feature's *permutation importance* is the AUC that is lost when its values, missing ones
# included, are shuffled among the held-out rows. It shows what this model relies on, and not what
# causes the class: two correlated features can substitute for each other, and both look
# unimportant. Here all folds share one calibration, and a large dataset is sampled, so the scores
# with no feature removed can differ from those above.

# %% tags=["report"]
display_section(report.render_importance())

# %% [markdown] tags=["report"]
# ## Imputation quality
#
# The *noise ratio* is the fraction of the imputed rows that their nearest neighbours would
# misclassify; lower is better. The *mutual-information ratio* is above 1 if imputation strengthens
# the association of the features with the class, and below 1 if it weakens it. Both are measured on
# at most 2,000 rows that were imputed without their labels. The *mean score* is over the candidates
# that use the imputer. Where the ratios disagree with the score, rely on the score.

# %% tags=["report"]
display_section(report.render_quality())

# %% [markdown] tags=["report"]
# ## Interpretable rules
#
# A row can match a condition such as "age is high" to a degree between 0 and 1. A rule's strength
# is that degree times its *weight*. Compact rules add up the strengths of each class, and their
# OTHERWISE rule matches every row; in FH-GBML, the strongest rule alone decides. *Support* is the
# fraction of all rows that match a rule and have its class. *Confidence* is the fraction of the
# matching rows that have its class. Both are computed on the training rows; for OTHERWISE, only
# the rows that it decides count as matching.

# %% tags=["report"]
display_section(report.render_rules())

# %% [markdown] tags=["report"]
# ## Predicting new rows
#
# Each new row gets a probability of every class, calibrated for the class frequencies of the
# labelled rows. Its *confidence* is the probability of the predicted class, which can be below 0.5
# if that class is rare.

# %% tags=["report"]
display_section(report.render_predictions())
display_section(report.save_predictions(save_as))
predictions = report.predictions

# %% [markdown] tags=["report"]
# ## Refit code
#
# After these lines, `model.predict(new_rows)` classifies data with the same columns, which may have
# missing values.

# %% tags=["report"]
display_section(report.render_refit_code())

# %% [markdown] tags=["lesson"]
# ## Why the test is corrected
#
# Suppose that candidate A outscores B by 2, 6, 4, 8 and 0 points on five folds. Is A better? Decide
# before reading on.
#
# The mean difference is 4 and the variance is $s^2 = 10$. For $J = 5$ independent scores, the
# *standard error* of the mean, its typical distance from the true value, is $\sqrt{s^2/J} = 1.41$.
# The difference is then $t = 2.83$ standard errors, above the critical value of 2.78 for
# $p < 0.05$ with five scores.
#
# But folds are not independent: any two of the five training sets share three quarters of their
# rows, so a peculiarity of this sample helps A in all of them. Nadeau and Bengio's correction adds
# the ratio of test rows to training rows, which for $k$ folds is $1/(k-1)$:
#
# $$\text{standard error} = \sqrt{s^2 \left(\frac{1}{J} + \frac{1}{k-1}\right)}
# = \sqrt{10 \left(\frac{1}{5} + \frac{1}{4}\right)} = 2.12$$

# %%
folds = pd.MultiIndex.from_product([[1], range(1, 6)], names=["repeat", "fold"])
differences = pd.DataFrame({"A against B": [2, 6, 4, 8, 0]}, index=folds)
test_result = run_corrected_test(differences, reference=pd.Series(0, index=folds))
display_result(test_result, "12-by-hand")
with check_claims():
    assert np.isclose(test_result["error"].item(), np.sqrt(10 * (1 / 5 + 1 / 4)))

# %% [markdown]
# The difference is no longer significant. The first paper needs no such correction, because its
# test ([notebook 06](06_statistical_ranking.ipynb)) compares scores from separate datasets.
#
# ## Why the best score is biased
#
# Let thirty candidates predict at random. None has any skill, but one of them has to rank first.
# The metric is *balanced accuracy*: the *recall* of each class (the fraction of its rows that are
# predicted correctly), averaged over the classes. With two classes its chance level is 0.5, however
# rare one of them is. One such comparison is noisy, so we run seven, each on new random labels, and
# plot the one with the median estimate.

# %%
rng = np.random.default_rng(0)
dummies = {f"random {n}": DummyClassifier(strategy="uniform", random_state=n) for n in range(30)}
null_results = []
for _ in range(7):
    noise, labels = rng.normal(size=(100, 2)), rng.permutation(["ill", "well"] * 50)
    null_results.append(
        mv.compare(noise, labels, classifiers=dummies, n_repeats=1, jobs=1, progress=False)
    )
null_results.sort(key=lambda comparison: comparison.choice.expected_score)
null_result = null_results[len(null_results) // 2]
display_result(plots.plot_selection_bias(null_result), "12-selection-bias")
highest_score = np.mean([item.ranking["score"].max() for item in null_results])
estimate = np.mean([item.choice.expected_score for item in null_results])
display_markdown(
    f"On average the highest score is {highest_score:.3f}, and the estimate corrected for "
    f"selection bias is {estimate:.3f}. The verdict finds a candidate above chance level in "
    f"{sum(item.choice.beats_chance for item in null_results)} of {len(null_results)} comparisons."
)
with check_claims():
    assert abs(estimate - 0.5) < highest_score - 0.5

# %% [markdown]
# Notice that the highest score is only the right tail of a distribution of random scores. Two
# corrections apply.
#
# - **Holm's correction** multiplies the smallest p-value by the number of candidates, the next by
#   one less, and so on. Thirty tests then have no higher risk of a false positive than one.
# - **The estimate repeats the selection.** It holds out one fold, selects the best candidate on the
#   others, and records that candidate's score on the held-out fold, which had no part in the
#   selection. The estimate is the mean over all folds. It is noisy too, and can still lie above
#   the true 0.5. That is why a verdict that recommends a candidate gives an interval.
#
# No test can detect that a feature was recorded *after* the outcome, which is *target leakage*.
# `compare` names any feature that predicts the class almost perfectly on its own, but only you know
# when it was recorded.
#
# ## Exercises
#
# ### Exercise 1 (predict)
#
# A ward has 95 well patients and 5 ill ones. A model always predicts "well", so its accuracy is
# 0.95. What is its balanced accuracy?

# %%
answer_1 = ...

# %% [markdown] tags=["solution"]
# The recall is 1 for one class and 0 for the other. Their mean, 0.5, is chance level.

# %% tags=["solution"]
answer_1 = (95 / 95 + 0 / 5) / 2


# %%
def compute_expected():
    y = np.repeat(["well", "ill"], [95, 5])
    return np.mean([np.mean(y[y == label] == "well") for label in set(y)])


check_answer(
    answer_1, compute_expected, hint="Compute each class's recall, from 0 to 1, then average."
)

# %% [markdown]
# ### Exercise 2 (modify)
#
# Can more repeats make A's advantage significant? Suppose that the split is repeated 100 times, so
# $J = 500$, and the variance is still 10. Change the calculation to give the standard error.

# %%
answer_2 = ...

# %% [markdown] tags=["solution"]
# Only the first term shrinks. The error never falls below 1.58: repeats add no new data.

# %% tags=["solution"]
answer_2 = np.sqrt(10 * (1 / 500 + 1 / 4))


# %%
def compute_expected():
    fold_count, repeat_count, variance = 5, 100, 10
    return np.sqrt(variance / (fold_count * repeat_count) + variance / (fold_count - 1))


check_answer(
    answer_2,
    compute_expected,
    tolerance=0.0055,
    hint="J changes; the number of folds does not. Give two decimals or more.",
)

# %% [markdown]
# ### Exercise 3 (extend)
#
# Add a classifier of your own. Load `"hepatitis"`, and compare scikit-learn's `GaussianNB`
# with `"logistic regression"`, each after the imputers `"MC"` and `"KNNI"`. Set `answer_3` to what
# `mv.compare` returns, and read its verdict.

# %%
answer_3 = ...

# %% [markdown] tags=["solution"]
# Names and estimators can be mixed. List the simplest first, since that order determines which
# candidate the verdict calls the simplest.

# %% tags=["solution"]
from sklearn.naive_bayes import GaussianNB

X, y = mv.load_dataset("hepatitis")
models = ["logistic regression", GaussianNB()]
answer_3 = mv.compare(X, y, imputers=["MC", "KNNI"], classifiers=models, jobs=1, progress=False)


# %%
def is_correct(comparison):
    names = comparison.ranking.index
    counts = [names.str.contains(part).sum() for part in ("MC", "KNNI", "GaussianNB", "logistic")]
    return len(names) == 4 and counts == [2, 2, 2, 2]


check_predicate(
    answer_3,
    is_correct,
    form="the result of mv.compare",
    hint="Pass mv.compare two imputers= and two classifiers=, one of them GaussianNB().",
)

# %% [markdown]
# ## Recap
#
# - One dataset rarely has one clearly best method. The verdict names the best candidate, and also
#   the simplest that is no worse: use that one if you must explain the model.
# - The folds' training sets overlap, and the highest of many scores is biased upwards. Correct for
#   both before you accept a difference.
# - Check for leakage before you trust a high score: a feature recorded after the outcome, or one
#   subject's rows in both the training and the test set.
#
# Next, [notebook 13](13_multiple_imputation.ipynb) estimates effects from incomplete data.

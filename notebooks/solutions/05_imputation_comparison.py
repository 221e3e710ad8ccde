# %% [markdown]
# # 05. The imputation comparison
#
# **Which missing-data method gives each fuzzy classifier its best accuracy?**
#
# We have three classifiers and fourteen missing-data methods, which the paper and the stored
# results call *treatments*. This notebook evaluates every pair on the study's datasets, as sections
# 4 and 5.1 of the first paper do, and rebuilds its Tables 3 and 4.
#
# **Goals**
#
# - Follow one score from a cross-validation fold to a cell of Table 4.
# - See how a test sample's label can leak into its imputed values and inflate the accuracy.
# - Compare methods by paired differences, and compare the result with the paper's.
#
# **Prerequisites**: cross-validation; notebooks 02 and 03 for the classifiers, and 04 for the
# missing-data methods. The study's scores are stored, so the notebook runs in seconds.

# %% tags=["parameters"]
results_dir = None

# %%
import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

import mvstudy as mv
from mvstudy import plots
from mvstudy.course import (
    check_answer,
    check_claims,
    display_markdown,
    display_result,
)
from mvstudy.study import first_paper_protocols as protocols
from mvstudy.study import first_paper_tables as paper

results = mv.load_results(results_dir)
scores = results["imputation"]
print(results)

# %% [markdown]
# ## 1. The experiment (Table 3)
#
# The study uses *stratified 10-fold cross-validation*: each dataset is split into ten *folds* with
# about the same class proportions, and each fold in turn is the test set. All methods get the same
# folds. An imputer is fitted on the nine training folds alone, and imputes both the training set
# and the test set. A classifier is then fitted on the first and scored on the second.
#
# | Family | Methods |
# |---|---|
# | No imputation | DNI keeps the missing values; IM, complete-case analysis, deletes the incomplete training samples |
# | Univariate | MC, mean/mode imputation |
# | Similar samples | KNNI and WKNNI (nearest neighbours); KMI and FKMI (clustering) |
# | Linear models | EM, SVDI, BPCA, LLSI |
# | *Class-aware*: they read a sample's label | CMC, SVMI, EC |
#
# No hyperparameter is tuned: the classifiers have the fixed settings of notebook 03, section 5. The
# second column differs from the first only if these results come from a shorter run. "None" means
# five rules per feature, up to 50, for `n_rules`; one over the number of features for `mutation`;
# one thread for `n_jobs`; and no early stopping for `patience`.

# %%
display_result(paper.classifier_settings(results.profile), "05-table-3")
display_markdown(
    f"The results hold {scores['table'].nunique()} datasets and {len(scores):,} per-fold scores."
)

# %% [markdown]
# ## 2. Two ways to score a model
#
# A class-aware imputer uses a training sample's label. A test sample's label is the very thing to
# predict, so how should *its* missing values be imputed? The paper does not say. The 2018 source of
# KEEL, the tool that it used, reads the true label there; we have not seen the build behind the
# paper. So we score every model under two evaluation *protocols*.
#
# | | **Leak-free**: as in real use | **Published**: our reading of the paper and KEEL |
# |---|---|---|
# | Test samples under CMC, SVMI, EC | imputed without their label | imputed with their true label |
# | Incomplete test samples under IM | kept, and imputed by MC | deleted |
# | A sample on which no rule fires | gets the nearest rule's class | counts as misclassified |
# | DNI with Chi or PDFC, which need complete data | no score | scores 0 |
#
# Does the first row matter? Try it by hand. CMC imputes the mean of the sample's class: here 2 for
# "well" and 8 for "ill". Two test patients have *no* observed value, so no valid method could tell
# them apart.

# %%
train = pd.DataFrame({"marker": [1.0, 3.0, 7.0, 9.0]})
unobserved = pd.DataFrame({"marker": [np.nan, np.nan]}, index=["well", "ill"])
cmc = mv.make_imputer("CMC").fit(train, ["well", "well", "ill", "ill"])
without_labels, with_labels = (
    cmc.transform(unobserved),
    cmc.fill_with_labels(unobserved, ["well", "ill"]),
)
imputed_values = pd.DataFrame(
    {"leak-free": without_labels["marker"], "published": with_labels["marker"]}
)
display_result(imputed_values.rename_axis("true class"), "05-leak-by-hand", decimals=0)
with check_claims():
    assert without_labels["marker"].nunique() == 1
    assert np.allclose(with_labels["marker"], [2, 8])

# %% [markdown]
# Without the label CMC must predict a class, and predicts the same one for both. With the label,
# the imputed value *is* the answer, and any classifier can read it off. Using information that is
# unavailable at prediction time is *data leakage*; when that information is the label, it is
# *target leakage*. To measure it, take a dataset with nothing to learn: `horse-colic`, with a
# quarter of its values missing, and labels drawn at random.


# %%
def score_both_protocols(name, X, y, train, test):
    imputer = mv.make_imputer(name).fit(X.iloc[train], y[train])
    # Both protocols impute the training samples with their labels.
    X_train = imputer.fill_with_labels(X.iloc[train], y[train])
    model = mv.PDFCClassifier().fit(X_train, y[train])
    return {
        "leak-free": 100 * model.score(imputer.transform(X.iloc[test]), y[test]),
        "published": 100 * model.score(imputer.fill_with_labels(X.iloc[test], y[test]), y[test]),
    }


# %%
X_horse, _ = mv.load_dataset("horse-colic")
random_labels = np.random.default_rng(0).integers(2, size=len(X_horse))
folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(X_horse, random_labels))
random_label_scores = pd.DataFrame({
    name: pd.DataFrame(score_both_protocols(name, X_horse, random_labels, *f) for f in folds).mean()
    for name in paper.CLASS_AWARE
}).T  # fmt: skip
display_result(random_label_scores, "05-leak-on-random-labels", decimals=0)
inflation = random_label_scores["published"] - random_label_scores["leak-free"]
with check_claims():
    assert random_label_scores["leak-free"].between(45, 55).all()
    assert abs(inflation["EC"]) < 1 < inflation["SVMI"] < 10 < inflation["CMC"]

# %% [markdown]
# Leak-free, each mean accuracy is near the *chance level* of 50%, as it must be. Under the published
# protocol the model appears to predict random labels after CMC, whose imputed values depend on the
# label alone. **The leak is weak for SVMI and absent for EC.** To SVMI the label is one input among
# many, and EC ignores an input unless a test finds it associated with the feature to impute. A real
# label *is* associated with the features, so both can still leak on real data (section 6).
#
# From here on we give **leak-free scores first**, because they estimate what a user would get. The
# published ones follow, for comparison with the paper.
#
# ## 3. From folds to one number
#
# The stored results have one row per dataset (the column `table`), fold, method (`treatment`),
# classifier and protocol. A cell of Table 4 is the mean of ten of them.

# %%
dataset, method, classifier = "hepatitis", "KNNI", "PDFC"
cell = scores.query("table == @dataset and treatment == @method and classifier == @classifier")
by_fold = 100 * cell.query("protocol == 'leak-free'").set_index("fold")[["accuracy"]]
display_result(by_fold.T, "05-one-cell", decimals=0)
display_markdown(
    f"{classifier} after {method} on {dataset} averages {by_fold['accuracy'].mean():.1f}%; "
    f"`score_table` gives {paper.score_table(scores, classifier).loc[dataset, method]:.1f}%. The "
    f"folds have a standard deviation of {by_fold['accuracy'].std():.0f} points, so small "
    "differences may be noise."
)

# %% [markdown]
# Some folds have no score, because IM has deleted every test sample, or all but one class of the
# training set. We do not substitute a value. **A dataset's score is the mean over the folds that
# have one, and is missing if none does.** These are the numbers of unscored folds, out of ten:

# %%
display_result(paper.undefined_folds(scores), "05-undefined-folds")

# %% [markdown]
# ## 4. Test accuracy (Table 4)
#
# There is one table of accuracies per classifier and protocol, in per cent. Most of their variance
# is between easy and hard datasets, which is not our question. So each heatmap shows the difference
# from a *baseline*, a simple method that the others should beat. Ours is MC on the same dataset:
# blue is better, red is worse, and a cross is a missing score. Differences are in percentage
# points, *points* for short. The accuracies themselves follow, with each dataset's best method, or
# the number of methods tied for best at the precision shown.
#
# Two rows are extreme. Only four samples of `audiology` are complete, so IM has almost nothing to
# train on. And on `lung-cancer` the rules of FH-GBML and Chi fire on no test sample, which the
# published protocol scores as 0.


# %%
def display_table_4(classifier):
    tables = {p: paper.score_table(scores, classifier, p) for p in paper.PROTOCOLS}
    gains = {f"{classifier}, {p}": table.sub(table["MC"], axis=0) for p, table in tables.items()}
    display_result(
        plots.plot_heatmaps(gains, "accuracy minus MC's (points)", 15), f"05-{classifier}-map"
    )
    for protocol, table in tables.items():
        table = pd.concat([table, table.mean().to_frame("mean").T]).rename_axis(protocol)
        best = paper.append_best_column(table.drop(index="mean"), decimals=1)["best"]
        display_result(table.assign(best=best), f"05-table-4-{classifier}-{protocol}", decimals=1)


# %% [markdown]
# ### FH-GBML
#
# Only this classifier supports missing values natively, so only here can DNI compete. Its genetic
# search is stochastic, which adds noise to every cell. Look for columns of one colour, and for
# cells that change between the panels.

# %%
display_table_4("FH-GBML")

# %% [markdown]
# ### Chi
#
# Chi's method is deterministic, so any colour comes from the missing-data method. Compare the
# accuracies in the two tables as well; section 6 explains why they differ.

# %%
display_table_4("Chi")

# %% [markdown]
# ### PDFC
#
# One of PDFC's rules always fires. Apart from DNI and IM, then, its two panels differ only in the
# three class-aware columns, and that difference is due to leakage alone.

# %%
display_table_4("PDFC")

# %% [markdown]
# ## 5. Which method is best on average?
#
# The "mean" rows can mislead: IM's mean omits the datasets on which it has no score. A *paired
# difference* avoids that bias. Subtract MC's score on each dataset where both have one, and
# average; we call the result the *gain*. Its *standard error* is the standard deviation of the
# differences divided by the square root of their number. A gain within two standard errors of zero
# could well be *sampling variation*, the effect of which datasets were chosen. We call a larger one
# *significant*. Notebook 06 tests ranks instead of means, and its verdicts can differ.

# %%
gains = {
    name: {p: paper.gains_over(paper.score_table(scores, name, p)) for p in paper.PROTOCOLS}
    for name in paper.CLASSIFIERS
}
for name in ("Chi", "PDFC"):  # DNI's zeros are a convention, and would dominate the axis
    gains[name]["published"].loc["DNI", ["gain", "standard error"]] = np.nan
display_result(plots.plot_gains(gains, "gain over MC (points)"), "05-gains")
for protocol in paper.PROTOCOLS:
    columns = {name: gains[name][protocol][["gain", "standard error"]] for name in gains}
    display_result(
        pd.concat(columns, axis=1).rename_axis(protocol), f"05-gains-{protocol}", decimals=1
    )

# %% [markdown]
# The error bars span two standard errors each way. Notice which ones exclude zero, and for which
# methods the circle (leak-free) and the triangle (published) lie apart.

# %%
for name in paper.CLASSIFIERS:
    significant = gains[name]["leak-free"].query("abs(gain) > 2 * `standard error`")["gain"]
    display_markdown(
        f"**{name}**, leak-free. "
        f"Significantly above MC: {', '.join(significant.index[significant > 0]) or 'none'}. "
        f"Significantly below: {', '.join(significant.index[significant < 0]) or 'none'}."
    )

# %% [markdown]
# With up to thirteen comparisons per classifier, one may be significant by chance; notebook 06
# corrects for this.
#
# ### Beside the paper
#
# Our copy of the paper lacks Table 4's numbers, but its text names the best two methods by mean
# accuracy. Beside them are our best two by gain, and the ranks of the paper's two in that order.

# %%
claimed = {"FH-GBML": ["DNI", "CMC"], "Chi": ["BPCA", "CMC"], "PDFC": ["EC", "SVMI"]}
rows = {}
for name, (first, second) in claimed.items():
    row = rows[name] = {("paper", "best two"): f"{first}, {second}"}
    for protocol in paper.PROTOCOLS:
        order = paper.order_by_mean(paper.score_table(scores, name, protocol))
        row[protocol, "best two"] = ", ".join(order[:2])
        row[protocol, "ranks of the paper's two"] = (
            f"{order.index(first) + 1}, {order.index(second) + 1}"
        )
comparison = pd.DataFrame(rows).T
display_result(comparison, "05-beside-the-paper")

# %%
for protocol in paper.PROTOCOLS:
    best_two = comparison[protocol, "best two"].str.split(", ")
    agreed = [name for name in claimed if best_two[name][0] == claimed[name][0]]
    class_aware_count = sum(method in paper.CLASS_AWARE for pair in best_two for method in pair)
    display_markdown(
        f"**{protocol.capitalize()}:** our winner is the paper's for {len(agreed)} of the 3 "
        f"classifiers. {class_aware_count} of our six entries are class-aware, and 4 of the paper's."
    )

# %% [markdown]
# Do not expect an exact match: our datasets and folds are not the authors', and several of KEEL's
# 2018 imputers differ from the methods that they are named after. Its BPCA, for one, returns
# training samples instead of the test samples. We cannot tell whether any of that affected the
# paper's results, so the differences that the protocol does not explain stay unexplained.
#
# ## 6. What the protocol changes
#
# The published score minus the leak-free one mixes three causes, the first three rows of the table
# in section 2. To measure one, apply it alone to the leak-free protocol, with the same fitted
# models:
#
# - **Leak alone**: CMC, SVMI and EC impute the test samples with their labels.
# - **Scoring rule alone**: an *uncovered* sample, on which no rule fires, counts as an error.
# - **Deletion alone**: IM is tested on the complete samples only.
#
# Here is the change in accuracy, in points, averaged over the datasets.

# %%
shifts = {
    (name, variant): protocols.compute_variant_table(scores, name, variant)
    - paper.score_table(scores, name)
    for name in paper.CLASSIFIERS
    for variant in (*protocols.SINGLE_CHANGES, "published")
}
methods = ["MC", *paper.CLASS_AWARE, "IM"]
means = pd.DataFrame({key: table.mean() for key, table in shifts.items()}).T[methods]
display_result(means, "05-protocol-shift", decimals=1)
if means.isna().any(axis=None):
    display_markdown("A dash needs the score `uncovered_correct`, which `make reproduce` computes.")

# %%
classifier, method = "PDFC", "CMC"
leak = shifts[classifier, "leak alone"][method].sort_values(ascending=False, kind="stable")
display_markdown(
    f"With {classifier} leakage adds {leak.iloc[0]:.1f} points to {method} on {leak.index[0]} and "
    f"{leak.iloc[1]:.1f} on {leak.index[1]}, but {leak.median():z.1f} on the median dataset."
)

# %% [markdown]
# The label can leak only through missing values, so a few datasets can account for most of its
# effect. The three changes interact, and need not sum to the published row.
#
# The scoring rule lowers the accuracy only if the classifier's *coverage*, the fraction of test
# samples on which some rule fires, is below 100%. The next table gives it after MC, with other
# recorded metrics. *Balanced accuracy* is the mean over classes of the *recall*, the accuracy
# within one class, so that a rare class counts as much as a common one. All but `n_rules` are in
# per cent.

# %%
metrics = ["train_accuracy", "accuracy", "balanced_accuracy", "coverage", "n_rules"]
method = "MC"
metric_means = pd.DataFrame({m: paper.mean_scores(scores, measure=m).loc[method] for m in metrics})
display_result(metric_means, "05-classifiers-after-mc", decimals=1)
coverage = metric_means["coverage"]
imputer_means = paper.mean_scores(scores).drop(index=["DNI", "IM"])
imputer_range = (imputer_means.max() - imputer_means.min()).max()
display_markdown(
    f"{coverage.idxmin()}'s rules fire on {coverage.min():.0f}% of the test samples. After {method}, "
    f"the best and worst classifier are {np.ptp(metric_means['accuracy']):.1f} points apart. "
    f"For each classifier, the imputers are at most {imputer_range:.1f} points apart."
)

# %% [markdown]
# ## Exercises
#
# ### Exercise 1 (predict)
#
# A fold has 20 test samples, imputed by KNNI. Chi's rules cover 12 and classify 10 of those
# correctly; the nearest-rule fallback is correct on 5 of the other 8. Give the leak-free and the
# published accuracy, in per cent, as a pair.

# %%
answer_1 = ...

# %% [markdown] tags=["solution"]
# Leak-free, 15 of the 20 are correct. The published protocol counts all 8 uncovered samples as
# errors, which leaves 10. KNNI reads no labels, so nothing else changes.

# %% tags=["solution"]
answer_1 = (75, 50)


# %%
def compute_expected():
    is_correct = np.repeat([True, False, True, False], [10, 2, 5, 3])
    is_covered = np.arange(20) < 12
    return [100 * is_correct.mean(), 100 * (is_correct & is_covered).mean()]


check_answer(
    answer_1,
    compute_expected,
    tolerance=0.1,
    hint="Both are out of 20. See the third row of the table in section 2.",
)

# %% [markdown]
# ### Exercise 2 (modify)
#
# Accuracy can hide poor recall on a minority class. Pass `measure="balanced_accuracy"` to
# `paper.score_table`: which method then has the largest gain for PDFC, leak-free?

# %%
answer_2 = ...

# %% [markdown] tags=["solution"]
# `order_by_mean` sorts the methods by gain. If so small a change of question changes the winner,
# its advantage was not robust.

# %% tags=["solution"]
answer_2 = paper.order_by_mean(paper.score_table(scores, "PDFC", measure="balanced_accuracy"))[0]


# %%
def compute_expected():
    scores = mv.load_results(results_dir)["imputation"]
    gains = paper.gains_over(paper.score_table(scores, "PDFC", "leak-free", "balanced_accuracy"))
    return set(gains.index[np.isclose(gains["gain"], gains["gain"].max())])


check_answer(
    answer_2,
    compute_expected,
    hint='Call paper.score_table with measure="balanced_accuracy", then paper.order_by_mean.',
)

# %% [markdown]
# ### Exercise 3 (extend)
#
# Complete-case analysis should hurt most where it deletes most samples. For PDFC, leak-free,
# correlate IM's gain over MC with the datasets' `"% rows incomplete"` from `paper.dataset_table()`.
# Give Spearman's rank correlation (notebook 07 explains it).

# %%
answer_3 = ...

# %% [markdown] tags=["solution"]
# pandas aligns the two Series on the dataset name and skips missing scores. A negative value says
# that IM falls further behind as more samples are incomplete.

# %% tags=["solution"]
pdfc = paper.score_table(scores, "PDFC")
answer_3 = (pdfc["IM"] - pdfc["MC"]).corr(paper.dataset_table()["% rows incomplete"], "spearman")


# %%
def compute_expected():
    table = paper.score_table(mv.load_results(results_dir)["imputation"], "PDFC")
    joined = table.eval("gain = IM - MC").join(paper.dataset_table())
    return joined.corr("spearman").loc["gain", "% rows incomplete"]


check_answer(
    answer_3,
    compute_expected,
    tolerance=0.01,
    hint="Subtract two columns of paper.score_table, and use Series.corr(other, 'spearman').",
)

# %% [markdown]
# ## Recap
#
# - An imputer that reads a test sample's true label can appear to predict random labels. Only
#   leak-free scores estimate what a user will get.
# - Two protocols can differ in several ways. Change one at a time before you name a cause.
# - Compare methods by paired differences, and give each gain with its standard error.
# - The highest mean may rest on one or two datasets, and the mean of a method with no score on the
#   hard ones is biased upwards.
#
# The paper distrusts means too, and turns to ranks:
# [06. Statistical ranking](06_statistical_ranking.ipynb).

# %% [markdown]
# # 09. Selection-fusion against its baselines
#
# **Is selection-fusion more accurate than imputation, and if so, when?**
#
# The second paper says that it is, once about a fifth of the values are missing, and above all on
# small datasets. This notebook repeats the experiments of its section 4: Tables 1 and 2, and Fig.
# 6. Then it searches for the conditions that suit the method best.
#
# **Goals**
#
# - Rebuild the paper's Table 2, and compare it with the published one.
# - Evaluate a method by paired differences and their confidence intervals.
# - See why a result found by searching must be confirmed on held-out data.
#
# **Prerequisites**: cross-validation, [notebook 05](05_imputation_comparison.ipynb) for gains and
# standard errors, and [notebook 08](08_selection_fusion.ipynb) for the method. The study's scores
# are stored, so the notebook runs in seconds.

# %% tags=["parameters"]
results_dir = None

# %%
import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold, cross_val_score

import mvstudy as mv
from mvstudy import plots
from mvstudy.course import (
    check_answer,
    check_claims,
    display_markdown,
    display_result,
)
from mvstudy.fusion import BASELINES, make_baseline
from mvstudy.study import EM, FUSION, LITERAL, MATCHED_BASELINES, MI, PAPER_METHODS, SOFT, STAGES
from mvstudy.study import second_paper_published as published
from mvstudy.study import second_paper_tables as paper
from mvstudy.tables import SYNTHETIC_HBIDS

# %%
results = mv.load_results(results_dir)
scores = results["fusion_accuracy"]
print(results, f"Repeats of Table 2: {scores['repeat'].nunique()}.")

# %% [markdown]
# ## 1. The datasets (Table 1)
#
# Seven of the paper's eight datasets are public. The eighth, HBIDS, has 55 epilepsy patients and is
# private. We replace it by a **synthetic dataset** of the same size, in which some patients skip
# entire examinations. It contains no patient's data, and it is Gaussian, which suits EM. It shows
# how the methods behave on data of that shape, and cannot refute anything about HBIDS. In the
# stored results, `rows` counts the samples and `attributes` the features.

# %%
our_table_1 = paper.dataset_table(results["fusion_tables"])[
    ["rows", "attributes", "classes", "% missing"]
]
published_table_1 = published.get_published_table_1()[["rows", "classes", "% missing"]]
published_table_1 = published_table_1.rename({published.HBIDS: SYNTHETIC_HBIDS})
display_result(
    pd.concat({"ours": our_table_1, "paper (last row: the real HBIDS)": published_table_1}, axis=1),
    "09-table-1",
)

# %% [markdown]
# The sample sizes match, but the missing rates do not: the public sonar dataset is complete,
# wisconsin (the paper's "Breast Cancer") has very few missing values, and house-votes-84 has more
# than the paper lists. Iris and wine have three classes, not two. We cannot explain these
# differences, and use the datasets as they are published. So our accuracies need not equal the
# paper's, but if its claim is general, the *order* of the methods should carry over.
#
# ## 2. The baselines, and one cell of Table 2
#
# The paper has five baselines, one for each strategy of notebook 08.
#
# | Baseline | What it does |
# |---|---|
# | deletion | Complete-case analysis with an SVM; test samples get mean imputation |
# | CART | One decision tree, in which each split learns which child receives the missing values |
# | EM + SVM | Fits a Gaussian, imputes each missing value by its conditional mean, and trains an SVM |
# | multiple imputation | Draws five imputations from that Gaussian, and averages five SVMs |
# | random voting | Eight subsets drawn at random from the pool, with equal votes |
#
# The experiment amputes a further 0, 10, 20 or 30% of a dataset's values under MAR (missing at
# random): the probability that a value is deleted depends on other, observed features of its
# sample. Every method is then cross-validated on the same six folds. Here is one such run, computed
# live.

# %%
wine, cultivar = mv.load_dataset("wine")
folds = StratifiedKFold(6, shuffle=True, random_state=0)
baselines = list(PAPER_METHODS[:-1])
models = {name: make_baseline(name) for name in baselines}
models[FUSION] = mv.SelectionFusionClassifier(random_state=0)


def score_on_wine(model, rate=0.3, mechanism="mar"):
    amputed = mv.ampute(wine, rate, mechanism, random_state=0)
    return 100 * cross_val_score(model, amputed, cultivar, cv=folds).mean()


# %%
wine_scores = pd.Series(
    {name: score_on_wine(model) for name, model in models.items()}, name="accuracy (%)"
)
display_result(wine_scores.to_frame().T, "09-one-trial", decimals=1)
with check_claims():
    assert wine_scores.idxmin() == "deletion"

# %% [markdown]
# Deletion fails, because hardly any sample is complete. Among the others, one wine sample is worth
# 0.6 points, so one run settles little. The `paper` profile repeats it 20 times, with new missing
# values and folds.
#
# ## 3. Table 2
#
# These are the mean accuracies in per cent, each with the paper's value in brackets. `percent` is
# the amputation rate.

# %%
table_2, published_2 = (
    paper.accuracy_table(paper.select_public(scores)),
    published.get_published_table_2(),
)
published_2 = published_2.loc[table_2.index]
comparison = table_2.map("{:.1f}".format) + published_2.map(" ({:.1f})".format)
display_result(comparison, "09-table-2")

# %% [markdown]
# That is too many numbers to compare by eye. The question is whether selection-fusion is *better*,
# so the heatmap shows its accuracy minus each baseline's: blue where it wins, red where it loses.
# Look at the columns for EM and multiple imputation, on the rows for 20 and 30%.


# %%
def compute_differences(table):
    differences = table[baselines].rsub(table[FUSION], axis=0)
    return differences.set_axis([f"{name}, {percent}%" for name, percent in table.index])


panels = {"Ours": compute_differences(table_2), "The paper's": compute_differences(published_2)}
display_result(
    plots.plot_heatmaps(panels, "selection-fusion minus the baseline (points)", 10),
    "09-table-2-map",
)

# %%
for source, table in {"the paper": published_2, "our run": table_2}.items():
    is_win = paper.find_fusion_wins(table.query("percent >= 20"), baselines)
    display_markdown(
        f"In {source} it is best on **{is_win.sum()} of the {len(is_win)}** rows for 20 and 30%."
    )

# %% [markdown]
# ### Paired differences
#
# Counting wins ignores their size. Instead, take each dataset's mean difference from a baseline,
# and average the seven to get the gain. Its standard error is their standard deviation over
# $\sqrt 7$, and the error bars span two standard errors each way. A 95% *confidence interval* is
# constructed to contain the true gain in 95% of such studies; with only seven datasets it spans 2.4
# standard errors each way. We call a gain significant when that interval excludes zero. More
# repeats would not narrow it much, because the datasets really differ. In the text, a ± is one
# standard error.

# %%
public_scores, published_scores = paper.select_public(scores), published.get_published_scores()
gains_by_rate = {
    title: {
        "ours": paper.compute_gains(public_scores.query(query), baselines),
        "the paper's": paper.compute_gains(published_scores.query(query), baselines),
    }
    for title, query in {"0 and 10% deleted": "percent < 20", "20 and 30%": "percent >= 20"}.items()
}
display_result(plots.plot_gains(gains_by_rate, "gain of selection-fusion (points)"), "09-gains")
display_result(
    pd.concat(gains_by_rate["20 and 30%"], axis=1).drop(columns="n", level=1),
    "09-gains",
    decimals=1,
)

# %%
headline, published_gains = gains_by_rate["20 and 30%"].values()
display_markdown(f"At 20 and 30%, selection-fusion is {paper.format_significance(headline)}.")
display_markdown(
    f"Its gain over EM + SVM is **{paper.format_estimate(headline.loc[EM])}** points, where the paper's "
    f"table gives {paper.format_estimate(published_gains.loc[EM])}."
)

# %% [markdown]
# ### Why the two tables differ
#
# Is our selection-fusion weaker than theirs, or are our baselines stronger? Here is each method's
# accuracy at 30%, and what it has lost since 0%, averaged over the seven datasets.

# %%
mean_accuracies = {}
for source, table in {"ours": table_2, "paper": published_2}.items():
    by_percent = table.groupby("percent").mean()
    mean_accuracies[source, "at 30%"] = by_percent.loc[30]
    mean_accuracies[source, "lost since 0%"] = by_percent.loc[0] - by_percent.loc[30]
mean_accuracies = pd.DataFrame(mean_accuracies)
display_result(mean_accuracies, "09-mean-accuracies", decimals=1)
excess = mean_accuracies["ours", "at 30%"] - mean_accuracies["paper", "at 30%"]
display_markdown(
    f"At 30%, ours minus the paper's is {excess[FUSION]:+.1f} points for selection-fusion, and "
    f"{excess[EM]:+.1f} for EM + SVM."
)

# %% [markdown]
# The paper does not say how it deleted values, scaled its features or set its SVM's
# hyperparameters, so we cannot trace the difference. Its table has some anomalies of its own,
# though.
#
# - Pima is complete at 0%, so deletion, EM and multiple imputation are one and the same SVM. They
#   agree in our table, but not in the paper's.
# - On five datasets its tree equals its SVM to the decimal at 0%.
# - Its standard deviations over the repeats are mostly 0.1 to 0.3 points, even on iris, where a
#   single sample is worth 0.7.
# - Its SVM scores 85% on the complete wine dataset, where an SVM on standardised features gets
#   about 98%.
#
# ### Today's baselines
#
# We add five baselines:
#
# - an *available-case* SVM, which compares two samples on the features observed in both (the usual
#   sense of the paper's term "pairwise deletion");
# - mean imputation with an SVM;
# - EM with a *tuned* SVM, whose hyperparameters are chosen by cross-validation on the training set;
# - a random forest and gradient boosting, two tree ensembles that support missing values natively.
#
# Each row is selection-fusion's gain over that baseline at 20 and 30%, and `n` counts the datasets.
# The first row checks our *repaired* fusion rule against the *literal* one (notebook 08, section 7).

# %%
others = [LITERAL, *(name for name in BASELINES if name not in baselines)]
modern = paper.compute_gains(public_scores.query("percent >= 20"), others)
display_result(modern, "09-modern-baselines", decimals=1)
display_markdown(f"At 20 and 30%, selection-fusion is {paper.format_significance(modern)}.")

# %% [markdown]
# ## 4. The synthetic dataset (Table 2's last rows, and Fig. 6)
#
# The paper's strongest result is on HBIDS, where its method beats every baseline at every missing
# rate. Each of our repeats draws a new synthetic dataset, so here the standard errors are over the
# repeats. The gains average all three amputation rates.

# %%
synthetic_scores = paper.select_synthetic(scores)
real_hbids = (
    published.get_published_table_2()
    .loc[[published.HBIDS]]
    .rename({published.HBIDS: "HBIDS (paper)"})
)
display_result(
    pd.concat([paper.accuracy_table(synthetic_scores), real_hbids]),
    "09-synthetic-table-2",
    decimals=1,
)
synthetic_gains = paper.compute_gains(synthetic_scores, baselines)
display_result(synthetic_gains.rename_axis(SYNTHETIC_HBIDS), "09-synthetic-gains", decimals=1)
display_markdown(
    f"On the synthetic data, selection-fusion is {paper.format_significance(synthetic_gains)}."
)

# %% [markdown]
# ### How many subsets? (Fig. 6a)
#
# **The paper:** accuracy rises with the number of subsets, and reaches a plateau at 5 to 8. Pruning
# is off here, so that every cluster votes. A band spans two standard errors of the gain over one
# subset.

# %%
by_subsets = results["fusion_subsets"]
curve = paper.subsets_curve(by_subsets).rename(lambda percent: f"{percent}% deleted", level=0)
display_result(
    plots.plot_curves({SYNTHETIC_HBIDS: curve}, "number of subsets", "accuracy (%)"),
    "09-synthetic-figure-6a",
)
plateau = paper.compute_subset_count_gains(by_subsets)
display_result(plateau.rename_axis(SYNTHETIC_HBIDS), "09-synthetic-plateau", decimals=1)

# %% [markdown]
# A rise to a plateau would make the table's first gain significantly positive, and the second close
# to zero.
#
# ### Ranking patients by risk (Fig. 6b)
#
# A *ROC curve* varies the decision threshold for predicting the positive class. It plots the
# fraction of positive samples that are detected (the *true positive rate*) against the fraction of
# negative ones predicted positive (the *false positive rate*). The area under it, the *ROC AUC*, is
# 50% at chance level and 100% for a perfect ranking. *Hard voting* over a few members' predicted
# labels gives a coarse ranking, so we also try *soft voting*, which averages their predicted
# probabilities.
#
# **The paper:** at 20%, the ROC AUC is about 5% larger than multiple imputation's.

# %%
points = results["fusion_roc"]
display_result(plots.plot_roc(paper.roc_curves(points), SYNTHETIC_HBIDS), "09-synthetic-figure-6b")
areas = paper.compute_roc_areas(points, baseline=MI)
display_result(areas.rename_axis(SYNTHETIC_HBIDS), "09-synthetic-areas", decimals=1)
display_markdown(
    f"On the synthetic data the ROC AUC differs from multiple imputation's by "
    f"{paper.format_estimate(areas.loc[FUSION])} points with hard voting, and "
    f"{paper.format_estimate(areas.loc[SOFT])} with soft voting."
)

# %% [markdown]
# ## 5. Searching for the method's best conditions
#
# Scattered missing values may be the wrong test: they leave no large complete subset, while EM can
# impute them from the sample's other features. So we searched over three factors.
#
# - **The missingness.** *Systematic*: groups of samples lack entire blocks of features. *Sites*:
#   two hospitals (50% deleted) or three (67%) have no feature in common. The `paper` profile adds
#   scattered missing values that are independent of the data (MCAR), that depend on observed values
#   (MAR), and that depend on the missing value itself (MNAR).
# - **The sample size**: 60, or the entire dataset.
# - **The base estimator** of the ensemble: SVMs with hard or soft voting, and logistic regressions or
#   trees, both with soft voting.
#
# Call a base estimator a *variant*, and a kind of missingness at one sample size a *condition*.
# Each variant's baseline is EM imputation *with the same estimator*, so that a gain cannot come
# from a better type of model. A gain is the mean over the search's datasets (six under the `paper`
# profile), and the labels give the amputation rate.

# %%
search = results["fusion_search"]
short_names = dict(
    zip(MATCHED_BASELINES, ["SVM votes", "soft SVMs", "logistic regressions", "trees"], strict=True)
)
search_gains = paper.compute_search_gains(search).rename(short_names).reset_index()
search_gains.index = search_gains["mechanism"] + " " + search_gains["percent"].astype(str) + "%"
panels = {
    name: {f"{size} rows": rows for size, rows in variant.groupby("size")}
    for name, variant in search_gains.groupby("method", sort=False)
}
display_result(plots.plot_gains(panels, "gain over EM (points)"), "09-search")
display_result(
    search_gains.pivot(columns=["method", "size"], values="gain"), "09-search", decimals=1
)

# %% [markdown]
# It is tempting to report the point farthest to the right. But the largest of many noisy estimates
# is large partly by chance, and so overestimates its true value: this is *selection bias*, or the
# winner's curse. So we fix each variant's best condition now, and evaluate it twice more: on the
# same datasets with *fresh seeds* (new samples, missing values and folds), and on held-out datasets
# (the stage *fresh tables*) that had no part in the choice.

# %%
best = paper.find_best_conditions(search)
display_result(best.rename(short_names), "09-best-conditions", decimals=1)
confirmation_baselines = {
    "Against EM + the same model": None,
    "Against tuned EM + SVM": paper.TUNED,
}
confirmed = {
    title: paper.compute_confirmation_gains(search, baseline)
    for title, baseline in confirmation_baselines.items()
}
panels = {
    title: {stage: table.xs(stage, level="stage").rename(short_names) for stage in STAGES}
    for title, table in confirmed.items()
}
display_result(plots.plot_gains(panels, "gain in the best condition (points)"), "09-confirmation")
display_result(pd.concat(confirmed, axis=1).rename(short_names), "09-confirmation", decimals=1)

# %% [markdown]
# A win is *confirmed* if it is significant at both later stages. Where the error bars are long, the
# test has little power and could miss a gain of a few points. The right panel asks the user's
# question: is the variant also better than a good standard method? An ensemble of trees can beat
# one tree just by being an ensemble, and still be a poor choice.

# %%
for title, table in confirmed.items():
    wins = [
        f"{short_names[name]} ({best.loc[name, 'mechanism']} {best.loc[name, 'percent']}%, "
        f"{best.loc[name, 'size']} rows)"
        for name in paper.find_confirmed_wins(table)
    ]
    display_markdown(f"**{title}**, confirmed wins: {'; '.join(wins) or 'none'}.")
by_stage = paper.compute_gains_by(search, "stage", EM)
display_markdown(
    "Over all the conditions, the default method's gain over EM + SVM is "
    + ", ".join(f"{paper.format_estimate(row)} ({stage})" for stage, row in by_stage.iterrows())
    + "."
)

# %% [markdown]
# ## 6. Where we depart from the paper, and why
#
# Notebook 08 lists the departures in the method. These are the ones in the experiments.
#
# | The paper | Here | Why |
# |---|---|---|
# | HBIDS | A synthetic dataset | HBIDS is private |
# | Deletes by "MAR", with no procedure | The generators of `mv.ampute` | We had to choose one |
# | An SVM, with no hyperparameters | `SVC()` on standardised features | The same for every method |
# | CART, with no details | Each split learns a child for missing values | As scikit-learn's tree does |
# | Unregularised EM | Correlations are shrunk towards zero | Few samples cannot determine many correlations |
# | Multiple imputation averages labels | It averages probabilities | They suit multiclass problems |
# | Standard deviations | Standard errors of paired gains | The claims are about differences |
#
# ## Exercises
#
# ### Exercise 1 (predict)
#
# On four datasets, a method's gains over its baseline are 5, 1, −1 and 3 points. Is the mean gain
# more than two standard errors from zero? Answer `True` or `False`.

# %%
answer_1 = ...

# %% [markdown] tags=["solution"]
# The mean is 2 and the standard deviation 2.6, so the standard error is 1.3. Three wins in four are
# not enough.

# %% tags=["solution"]
answer_1 = False


# %%
def compute_expected():
    gain = mv.paired_difference([5, 1, -1, 3], [0, 0, 0, 0])
    return gain.mean > 2 * gain.standard_error


check_answer(
    answer_1,
    compute_expected,
    hint="Divide the standard deviation by the square root of 4, and double it.",
)

# %% [markdown]
# ### Exercise 2 (modify)
#
# Rerun `score_on_wine` from section 2 with `mechanism="systematic"`, for `models["random voting"]`.
# What is its accuracy in per cent? First predict whether blocks of missing values suit it better
# than scattered ones.

# %%
answer_2 = ...

# %% [markdown] tags=["solution"]
# When the same features are missing together, a subset can have many features *and* many samples.
# Compare the result with `wine_scores["random voting"]`.

# %% tags=["solution"]
answer_2 = score_on_wine(models["random voting"], mechanism="systematic")


# %%
def compute_expected():
    X, y = mv.load_dataset("wine")
    X = mv.ampute(X, 0.3, "systematic", random_state=0)
    folds = StratifiedKFold(6, shuffle=True, random_state=0)
    return 100 * cross_val_score(make_baseline("random voting"), X, y, cv=folds).mean()


check_answer(
    answer_2,
    compute_expected,
    tolerance=0.1,
    hint='Call score_on_wine with the model and mechanism="systematic".',
)

# %% [markdown]
# ### Exercise 3 (extend)
#
# A mean over datasets can hide a pattern. At 20 and 30%, on which public dataset does
# selection-fusion do worst against EM + SVM? `paper.compute_gains_by(some_scores, "table")` gives a
# gain for each. Then ask yourself what a member cannot learn when it sees only some of that
# dataset's features.

# %%
answer_3 = ...

# %% [markdown] tags=["solution"]
# Sonar and tic-tac-toe are the ones to look at. Sonar has 60 correlated features: EM imputes them
# well, and a complete subset holds only a few. In tic-tac-toe a win can lie anywhere on the board.

# %% tags=["solution"]
answer_3 = paper.compute_gains_by(public_scores.query("percent >= 20"), "table")["gain"].idxmin()


# %%
def compute_expected():
    scores = mv.load_results(results_dir)["fusion_accuracy"]
    table = paper.accuracy_table(paper.select_public(scores))
    gains = (table[FUSION] - table[EM]).loc[:, [20, 30]].groupby("table").mean()
    return set(gains.index[np.isclose(gains, gains.min())])


check_answer(
    answer_3,
    compute_expected,
    hint="Pass the rows of public_scores with percent >= 20 to paper.compute_gains_by; use idxmin.",
)

# %% [markdown]
# ## Recap

# %%
n_confirmed = [len(paper.find_confirmed_wins(table)) for table in confirmed.values()]
display_markdown(
    f"- With 20 to 30% deleted, selection-fusion is {paper.format_significance(headline)}.\n"
    f"- Of its {len(best)} variants, each in its best condition, {n_confirmed[0]} had a confirmed "
    f"win over EM with the same model, and {n_confirmed[1]} over a tuned EM + SVM."
)

# %% [markdown]
# - A gain depends on the strength of the baseline. Compare the accuracies as well as their
#   differences.
# - A synthetic dataset can illustrate a claim about private data, but not settle it.
#
# The paper also offers an index that should predict when its method will win:
# [10. The cluster validity index](10_cluster_validity.ipynb).

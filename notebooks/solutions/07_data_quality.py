# %% [markdown]
# # 07. Data-quality measures
#
# **Can we tell good imputations from bad ones without training a classifier?**
#
# When values are missing naturally, the true values are unknown, so the imputation error cannot be
# measured. Section 6 of the first paper asks instead how well the imputed data agree with the class
# labels. We compute its two measures by hand, rebuild its Tables 9 to 11, and find out what they
# reward.
#
# **Goals**
#
# - Compute Wilson's noise ratio and the mutual-information ratio.
# - See that both reward leaking the label into the imputed values.
# - Check whether either predicts a classifier's accuracy.
#
# **Prerequisites**: notebook 05 for target leakage, and 06 for ranks. The notebook runs in seconds.

# %% tags=["parameters"]
results_dir = None

# %%
import numpy as np
import pandas as pd

import mvstudy as mv
from mvstudy import plots
from mvstudy.analysis import compute_mutual_information, find_noisy_rows, parzen_shares
from mvstudy.course import (
    check_answer,
    check_claims,
    display_markdown,
    display_result,
)
from mvstudy.study import HOLDS, PAPER_IMPUTERS, evaluate_claim, format_difference
from mvstudy.study import first_paper_tables as paper

results = mv.load_results(results_dir)
quality, scores = results["quality"], results["imputation"]
print(results)

# %% [markdown]
# ## 1. Wilson's noise ratio
#
# A sample is *noisy* if its nearest neighbours vote for a class other than its own. The *noise
# ratio* is the fraction of the imputed samples, those that had a missing value, that are noisy. It
# is thus the leave-one-out error of a k-nearest-neighbours classifier on those samples, and lower
# is better. The paper uses five neighbours; by hand, three will do.

# %%
ward = pd.DataFrame({"marker": [1, 2, 3, None, 8, 9, 13, None]})
state = np.repeat(["well", "ill"], 4)
ward_imputed = {
    "MC": mv.MCImputer().fit_transform(ward),
    "CMC": mv.CMCImputer().fit(ward, state).fill_with_labels(ward, state),  # as in the paper
}
ward_table = ward.assign(
    state=state, MC=ward_imputed["MC"]["marker"], CMC=ward_imputed["CMC"]["marker"]
)
display_result(ward_table, "07-by-hand", decimals=0)

# %% [markdown]
# MC imputes 6 for both missing values. The nearest neighbours of sample 3 are then sample 7 (marker
# 6), sample 4 (marker 8) and sample 2 (marker 3; it ties with sample 5, and the lower index wins).
# Two of those three are ill and sample 3 is well, so it is noisy. Sample 7 has the neighbours 3, 4
# and 2, of which two are well: noisy too. The ratio is 1. CMC puts each sample at the mean of its
# own class, and scores 0.

# %%
ward_ratios = {
    name: mv.noise_ratio(ward, X, state, n_neighbors=3) for name, X in ward_imputed.items()
}
display_result(pd.DataFrame(ward_ratios, index=["noise ratio"]))
with check_claims():
    assert ward_ratios == {"MC": 1, "CMC": 0}

# %% [markdown]
# Here is the same on real measurements: two features and two classes of `wine`. We ampute a third
# of one feature's values, that is, delete them on purpose, and then impute them.

# %%
wine, grape = mv.load_dataset("wine")
in_two_classes = grape.isin(sorted(set(grape))[:2])
truth, grape = wine.loc[in_two_classes].iloc[:, [3, 0]], "class " + grape[in_two_classes]
incomplete = truth.assign(**mv.ampute(truth.iloc[:, [1]], rate=1 / 3, random_state=0))
imputed = {
    "true values": truth,
    "MC": mv.MCImputer().fit_transform(incomplete),
    "CMC": mv.CMCImputer().fit(incomplete, grape).fill_with_labels(incomplete, grape),
}
noisy = {name: find_noisy_rows(incomplete, X, grape) for name, X in imputed.items()}
display_result(
    plots.plot_noisy_rows(imputed, grape, incomplete.isna().any(axis=1), noisy), "07-noisy-rows"
)
print(*(f"{name}: {rows.sum()} of {len(rows)} noisy" for name, rows in noisy.items()), sep="\n")
with check_claims():
    assert noisy["CMC"].sum() < noisy["true values"].sum() < noisy["MC"].sum()

# %% [markdown]
# In the left panel, the orange markers are the deleted values themselves. MC's imputed values lie
# on one line between the classes, where many are outvoted. CMC's lie on two lines, one per class.
# Notice that they are less noisy than **the true values**; section 3 returns to this.
#
# ## 2. The mutual-information ratio
#
# *Entropy* measures uncertainty in *bits*: $H = -\sum_c p_c \log_2 p_c$, where $p_c$ is the
# probability of class $c$. Two equally likely classes give 1 bit, and a certain class gives 0. A
# feature's *mutual information* (MI) with the class is the average reduction in entropy from
# knowing its value.
#
# Take six patients, three ill and three well. Among the four whose fever was observed it determines
# the class, so its MI is 1 bit. Now impute "no" for both missing values. The class of the two with
# "yes" is still certain. The four with "no" are one ill and three well, an entropy of 0.81. So the
# MI falls to $1 - \frac{4}{6} \times 0.81 = 0.46$.
#
# The paper's measure compares the MI after and before imputation, and averages over the $p$
# features:
#
# $$\text{MI ratio} = \frac1p \sum_{j=1}^p
#   \frac{\text{MI}_j^\text{after} + 1}{\text{MI}_j^\text{before} + 1}.$$
#
# The added 1 avoids dividing by zero. Higher is better, and here it is 1.46 / 2 = 0.73.

# %%
fever = pd.DataFrame({"fever": ["yes", "yes", None, "no", "no", None]})
illness = np.repeat(["ill", "well"], 3)
entropy_of_no = -(1 / 4 * np.log2(1 / 4) + 3 / 4 * np.log2(3 / 4))
by_hand = (1 - 4 / 6 * entropy_of_no + 1) / (1 + 1)
ratio = mv.mutual_information_ratio(fever, fever.fillna("no"), illness)
print(f"MI ratio: {by_hand:.2f} by hand, {ratio:.2f} from the module")
with check_claims():
    assert np.isclose(ratio, by_hand)

# %% [markdown]
# A numeric feature seldom repeats a value, so the class probabilities at each value cannot be found
# by counting. A *Parzen window*, or kernel density estimate, takes them from the nearby samples,
# each weighted by a Gaussian function of its distance. Our *bandwidth*, the width of that Gaussian,
# is $h$ times the feature's standard deviation, with $h = 1 / \ln n$ for $n$ samples. The paper
# gives no $h$, and for the same $h$ its window is $\sqrt{2}$ times as wide; to get that, pass
# `covariance="differences"` to `mv.mutual_information_ratio`.
#
# These are the class probabilities along `Alcohol`, the incomplete wine feature, before and after
# imputation.

# %%
column = truth.columns[1]
curves, information = {}, {}
versions = {"observed values": incomplete.dropna(), "MC": imputed["MC"], "CMC": imputed["CMC"]}
for name, X in versions.items():
    curves[name] = X[column], parzen_shares(X[column], grape[X.index])
    information[name] = compute_mutual_information(X, grape[X.index])[column]
display_result(plots.plot_class_probabilities(curves, np.unique(grape)), "07-parzen")
display_result(pd.DataFrame(information, index=["MI in bits"]), "07-parzen-bits")
with check_claims():
    assert information["MC"] < information["observed values"] < information["CMC"]

# %% [markdown]
# Where the curves are near 0 and 1, the value determines the class. The curves look alike, but the
# MI also depends on the feature's distribution, which the grey histogram shows. MC puts a third of
# the samples where the curves cross, so the MI falls. CMC puts them where the class is nearly
# certain, and the feature now seems more informative than its observed values are.
#
# ## 3. A failure case: a leaky imputer
#
# Both measures ask only whether the imputed values agree with the class. So let us invent a very
# poor imputer, which imputes the feature's maximum for one class and its minimum for the other. As
# we amputed these values ourselves, we can also give each method's *mean absolute error*, the
# average distance between the imputed and the true value.

# %%
missing_mask = incomplete[column].isna()
extremes = grape.map({"class 1": incomplete[column].max(), "class 2": incomplete[column].min()})
candidates = imputed | {"leaky imputer": incomplete.fillna({column: extremes})}
comparison = pd.DataFrame({
    name: {
        "mean absolute error": (X[column] - truth[column])[missing_mask].abs().mean(),
        "noise ratio": mv.noise_ratio(incomplete, X, grape),
        "MI ratio": mv.mutual_information_ratio(incomplete, X, grape),
    }
    for name, X in candidates.items()
}).T  # fmt: skip

# %%
leaky, true_values = comparison.loc["leaky imputer"], comparison.loc["true values"]
display_result(comparison, "07-leaky-imputer")
with check_claims():
    assert comparison["mean absolute error"].idxmax() == "leaky imputer"
    assert leaky["noise ratio"] < true_values["noise ratio"]
    assert leaky["MI ratio"] > true_values["MI ratio"]

# %% [markdown]
# The leaky imputer has the largest error, yet beats the true values on both measures. So it matters
# whether an imputer sees the label, and our study measures three imputed versions of each dataset.
# The folds are those of notebook 05.
#
# | Version | Each sample is imputed | Does a class-aware imputer see its label? |
# |---|---|---|
# | **leak-free** | as a test sample of its fold | no |
# | **published** | as a test sample of its fold | yes |
# | **training** | with the entire dataset as the training set; our reading of the paper | yes |
#
# ## 4. The noise ratio on the study's datasets (Table 9)
#
# The heatmaps show each imputer's difference from MC, with blue for better, for the leak-free and
# the training imputations. Compare the columns of CMC, SVMI and EC between the panels. The ratios
# themselves follow, in per cent. On a dataset with few incomplete samples, the ratio moves in large
# steps.


# %%
def display_measure_tables(measure, number, label, limit, decimals):
    higher = paper.HIGHER_IS_BETTER[measure]
    tables = {
        variant: paper.quality_table(quality, measure, variant)
        for variant in ("leak-free", "training")
    }
    gains = {
        f"{variant} imputations": table.sub(table["MC"], axis=0)
        for variant, table in tables.items()
    }
    display_result(plots.plot_heatmaps(gains, label, limit, higher), f"07-{measure}-map")
    for variant, table in tables.items():
        table = paper.append_best_column(table, higher, decimals).rename_axis(variant)
        display_result(table, f"07-table-{number}-{variant}", decimals=decimals)


# %%
display_measure_tables("noise_ratio", 9, "noise ratio minus MC's (points)", limit=30, decimals=1)

# %% [markdown]
# ## 5. The MI ratio (Table 10)
#
# A complete feature contributes exactly 1, so a dataset with few missing values stays very near 1
# under any imputer. The paper notes the same. Look for colour on the datasets with many missing
# values. The column "best" counts values that are equal at the precision shown as tied; section 6
# uses the unrounded values.

# %%
display_measure_tables("mi_ratio", 10, "MI ratio minus MC's", limit=0.03, decimals=3)

# %% [markdown]
# ## 6. Ranking the imputers (Table 11)
#
# As in the paper, the ranks come from the pairwise Wilcoxon tests of notebook 06.

# %%
rankings = {
    (measure, variant): paper.quality_ranking(quality, measure, variant)
    for measure in ("noise_ratio", "mi_ratio")
    for variant in paper.IMPUTATION_VARIANTS
}
ranks = pd.DataFrame({key: table["rank"] for key, table in rankings.items()}).loc[
    list(PAPER_IMPUTERS)
]
display_result(ranks, "07-table-11", decimals=1)

# %% [markdown]
# The paper's text gives the ranks of the three class-aware imputers, and for two of them the number
# of its 21 datasets on which they were best. That number is in brackets, and our count includes
# ties.

# %%
claims = {
    "noise_ratio": {"CMC": "1 (12)", "SVMI": "2", "EC": "3 (9)"},
    "mi_ratio": {"CMC": "1 (5)", "SVMI": "4", "EC": "2 (7)"},
}
against_paper = pd.concat({measure: pd.DataFrame({"paper": claims[measure]}) for measure in claims})
for variant in paper.IMPUTATION_VARIANTS:
    reproduced = [rankings[measure, variant].loc[name] for measure, name in against_paper.index]
    against_paper[variant] = [f"{row['rank']:g} ({row['times best']:g})" for row in reproduced]
display_result(against_paper.rename_axis(columns="rank (times best)"), "07-beside-the-paper")

# %% [markdown]
# The leak-free and published imputations come from the same fitted imputers, and differ only in
# whether a sample's label is passed. So the difference between them is target leakage alone.

# %%
method = "CMC"
for measure, unit in {"noise_ratio": "{:z.1f} points", "mi_ratio": "{:z.4f}"}.items():
    without_labels, with_labels = (
        paper.quality_table(quality, measure, variant)[method] for variant in paper.PROTOCOLS
    )
    change = mv.paired_difference(with_labels, without_labels)
    class_aware_ranks = ranks.loc[list(paper.CLASS_AWARE), measure].mean()
    display_markdown(
        f"**{measure}.** The label moves {method}'s value by {unit.format(change.mean)} (standard error "
        f"{unit.format(change.standard_error)}). The class-aware imputers' ranks, of 12, average "
        f"{class_aware_ranks['leak-free']:.1f} without it and {class_aware_ranks['published']:.1f} with it."
    )

# %% [markdown]
# ## 7. Do the measures predict accuracy?
#
# The paper ends on an association: Chi and FH-GBML benefit from low noise, and PDFC from high
# mutual information. Its evidence is which imputers ranked first. We can test it on every dataset:
# rank the twelve imputers by a measure and by accuracy, and correlate the ranks. This is
# *Spearman's rank correlation*: +1 if two orders agree, −1 if one is the reverse of the other, and
# near 0 if they are unrelated. We choose the sign so that +1 means that a better value of the
# measure always gives a more accurate classifier. We then average over the datasets, skipping those
# on which all twelve imputers tie on the measure or on accuracy.


# %%
def summarize_correlation(measure, classifier, protocol):
    correlation = paper.correlate_with_accuracy(quality, scores, measure, classifier, protocol)
    return {"gain": correlation.mean, "standard error": correlation.standard_error}


# %%
correlations = {
    measure: {
        p: pd.DataFrame(
            {name: summarize_correlation(measure, name, p) for name in paper.CLASSIFIERS}
        ).T
        for p in paper.PROTOCOLS
    }
    for measure in ("noise_ratio", "mi_ratio")
}
display_result(plots.plot_gains(correlations, "mean correlation with accuracy"), "07-link")
correlation_table = pd.concat(
    {measure: pd.concat(correlations[measure], axis=1) for measure in correlations}
)
display_result(correlation_table.rename(columns={"gain": "correlation"}), "07-link-numbers")

# %% [markdown]
# The error bars span two standard errors over the datasets. Under the published protocol the same
# leakage can improve both the measure and the accuracy, so the leak-free circles are the valid
# test. Below, a correlation counts as significantly positive if it is more than about two standard
# errors above zero; the ± is one standard error.

# %%
for measure, name in [("noise_ratio", "FH-GBML"), ("noise_ratio", "Chi"), ("mi_ratio", "PDFC")]:
    correlation = paper.correlate_with_accuracy(quality, scores, measure, name, "leak-free")
    finding = (
        "is significantly positive"
        if evaluate_claim(correlation) == HOLDS
        else "is not shown to be positive"
    )
    display_markdown(
        f"Leak-free, {name}'s correlation with `{measure}` {finding}: "
        f"{format_difference(correlation, 2)}."
    )

# %% [markdown]
# ## Exercises
#
# ### Exercise 1 (predict)
#
# The fever dataset had an MI ratio of 0.73. Add two complete features to it, and impute as before.
# What is the ratio now, to two decimals?

# %%
answer_1 = ...

# %% [markdown] tags=["solution"]
# Each complete feature contributes a ratio of exactly 1, whatever its values: (0.73 + 1 + 1) / 3.
# That is why the values of Table 10 cannot be compared between datasets.

# %% tags=["solution"]
answer_1 = 0.91


# %%
def compute_expected():
    X = pd.DataFrame({"fever": ["yes", "yes", None, "no", "no", None]})
    X = X.assign(age=[70, 55, 60, 30, 45, 20], ward=list("ababab"))
    return mv.mutual_information_ratio(X, X.fillna("no"), np.repeat(["ill", "well"], 3))


check_answer(
    answer_1,
    compute_expected,
    tolerance=0.01,
    hint="What are a complete feature's MI before and after? Average the three ratios.",
)

# %% [markdown]
# ### Exercise 2 (modify)
#
# In section 1, CMC saw each wine's label. Impute `incomplete` again without the labels, by `fit`
# and then `transform`, and give the noise ratio as a fraction from 0 to 1.

# %%
answer_2 = ...

# %% [markdown] tags=["solution"]
# `transform` has to predict each sample's class from the other feature. A wrong prediction puts the
# sample among the other class, so CMC no longer beats the true values.

# %% tags=["solution"]
answer_2 = mv.noise_ratio(
    incomplete, mv.make_imputer("CMC").fit(incomplete, grape).transform(incomplete), grape
)


# %%
def compute_expected():
    X, y = mv.load_dataset("wine")
    X, y = X[y != "3"].iloc[:, [3, 0]], y[y != "3"]
    X = X.assign(**mv.ampute(X.iloc[:, [1]], rate=1 / 3, random_state=0))
    return find_noisy_rows(X, mv.CMCImputer().fit(X, y).transform(X), y).mean()


check_answer(
    answer_2,
    compute_expected,
    tolerance=0.01,
    hint="Impute with transform in place of fill_with_labels, and call mv.noise_ratio.",
)

# %% [markdown]
# ### Exercise 3 (extend)
#
# Implement *random sample imputation*: replace each missing value in `incomplete` by a random draw
# from the feature's observed values. Give its MI ratio, averaged over 20 imputations.

# %%
answer_3 = ...

# %% [markdown] tags=["solution"]
# Random draws preserve the feature's variance, but weaken its dependence on the class, so the ratio
# is below 1. Compare it with MC's in section 3: of two imputers that ignore the class, which does
# the measure prefer?

# %% tags=["solution"]
rng = np.random.default_rng(1)
ratios = []
for _ in range(20):
    drawn = incomplete.copy()
    drawn.loc[missing_mask, column] = rng.choice(
        incomplete[column].dropna(), size=missing_mask.sum()
    )
    ratios.append(mv.mutual_information_ratio(incomplete, drawn, grape))
answer_3 = np.mean(ratios)


# %%
def compute_expected():
    X, y = mv.load_dataset("wine")
    X, y = X[y != "3"].iloc[:, [3, 0]], y[y != "3"]
    X = X.assign(**mv.ampute(X.iloc[:, [1]], rate=1 / 3, random_state=0))
    draws = np.random.default_rng(0).choice(X["Alcohol"].dropna(), size=(40, len(X)))
    imputations = [X.fillna({"Alcohol": pd.Series(draw, X.index)}) for draw in draws]
    return np.mean([mv.mutual_information_ratio(X, imputed, y) for imputed in imputations])


check_answer(
    answer_3,
    compute_expected,
    tolerance=0.015,
    hint="Impute a copy of `incomplete` with rng.choice, and call mv.mutual_information_ratio.",
)

# %% [markdown]
# ## Recap
#
# - The noise ratio asks whether imputed samples lie among their own class. The MI ratio asks
#   whether each feature is more informative about the class after imputation than before.
# - Neither measures the imputation error. An imputer that sees the label can beat the true values
#   on both.
# - Compute them on samples imputed without their labels, and choose by leak-free accuracy.
#
# That ends the first paper. The second avoids imputation altogether:
# [08. Selection-fusion, step by step](08_selection_fusion.ipynb).

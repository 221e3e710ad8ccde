# %% [markdown]
# # 11. What holds
#
# **Which claims of the two papers replicate, and what should we use today?**
#
# This notebook gathers the evidence of the course. It covers the papers' conclusions (section 7 of
# the first, and 6 of the second), and then compares their methods with today's.
#
# **Goals**
#
# - Say how much of the class-aware imputers' gain is target leakage.
# - Read a scorecard, and tell "does not hold" from "cannot tell".
# - Weigh accuracy against fit time and model size, and imputation error against classification
#   accuracy.
#
# **Prerequisites**: notebooks [05](05_imputation_comparison.ipynb) to [07](07_data_quality.ipynb)
# for the first paper, and [09](09_selection_fusion_results.ipynb) and
# [10](10_cluster_validity.ipynb) for the second. The notebook runs in seconds.

# %% tags=["parameters"]
results_dir = None

# %%
import pandas as pd

import mvstudy as mv
from mvstudy import plots
from mvstudy.analysis import PairedDifference, compute_mean_correlation, summarize_differences
from mvstudy.course import (
    check_answer,
    display_markdown,
    display_result,
)
from mvstudy.study import (
    FAILS,
    HOLDS,
    OPEN,
    PAPER_IMPUTERS,
    build_scorecard,
    compute_margin_of_error,
    evaluate_claim,
    format_difference,
)
from mvstudy.study import first_paper_protocols as protocols
from mvstudy.study import first_paper_tables as paper
from mvstudy.study.benchmark import tables as benchmark_tables
from mvstudy.study.first_paper_claims import first_paper_claims
from mvstudy.study.second_paper_claims import second_paper_claims

results = mv.load_results(results_dir)
scores, quality = results["imputation"], results["quality"]
print(results)

# %% [markdown]
# ## 1. What a replication can show
#
# Ours is not the authors' experiment, and a different result does not show that theirs was wrong.
#
# - We reimplemented every method. Where a paper omits a detail we had to choose, and may have
#   chosen differently.
# - Our copies of the datasets, and our folds, differ from theirs. The second paper's main dataset
#   is private, and we replace it by a synthetic one.
# - The first paper ran in KEEL. We saw KEEL's source of 2018, not the build behind the paper. That
#   the paper's test samples were imputed with their labels is thus our inference, not an
#   established fact.
#
# What a replication can show is whether a claim generalises to the same methods on the same kind of
# data.
#
# ## 2. Do CMC, SVMI and EC win without the test labels?
#
# The first paper's winners are the class-aware imputers, which read a sample's label. On each
# dataset we take their mean accuracy minus that of the nine other imputers: their gain. The two
# protocols of notebook 05 score the same fitted models, but differ in three ways. The published one
# imputes the test samples with their labels, counts a sample on which no rule fires as an error, and
# deletes IM's incomplete test samples. Only the first is leakage, so we also apply it alone, and
# apply the other two without it.


# %%
def compute_class_aware_gain(classifier, variant):
    table = protocols.compute_variant_table(scores, classifier, variant)
    return paper.compute_class_aware_gain(table.reindex(columns=PAPER_IMPUTERS))


# %%
class_aware_gains = {
    variant: summarize_differences(
        {name: compute_class_aware_gain(name, variant) for name in paper.CLASSIFIERS}
    )
    for variant in ("leak-free", "published", "leak alone", "all but the leak")
}
display_result(
    plots.plot_gains({"The class-aware imputers' gain": class_aware_gains}, "points of accuracy"),
    "11-lead",
)
display_result(pd.concat(class_aware_gains, axis=1).drop(columns="n", level=1), "11-lead-numbers")

# %% [markdown]
# The error bars extend two standard errors each way. The effect of the leak is "leak alone" minus
# "leak-free", paired by dataset; ± gives one standard error:

# %%
leak_effects = protocols.summarize_variant_effects(scores, "leak alone", paper.CLASS_AWARE)
for name, *effect in leak_effects.dropna().itertuples():
    display_markdown(
        f"**{name}:** the test labels alone change the three imputers' accuracy by "
        f"{format_difference(PairedDifference(*effect))} points."
    )
verdict_phrases = {
    HOLDS: "significantly better",
    FAILS: "significantly worse",
    OPEN: "not significantly different",
}
for protocol in reversed(paper.PROTOCOLS):
    overall = mv.paired_difference(
        paper.compute_class_aware_gain(paper.average_over_classifiers(scores, protocol))
    )
    display_markdown(
        f"**{protocol.capitalize()} protocol:** over the three classifiers they are "
        f"{verdict_phrases[evaluate_claim(overall)]}, at {format_difference(overall)} points."
    )

# %% [markdown]
# A mean of three imputers can hide how they differ. Here is the Wilcoxon rank (notebook 06; 1 is
# best) of the paper's winner for each classifier. It owes its first rank to the leak if it is first
# under "published", but not under "all but the leak".

# %%
winners = {"FH-GBML": "CMC", "Chi": "CMC", "PDFC": "EC"}
winner_ranks = pd.DataFrame({
    f"{method} with {name}": protocols.compute_variant_ranks(scores, name).loc[method]
    for name, method in winners.items()
}).T  # fmt: skip
display_result(winner_ranks, "11-class-aware-ranks", decimals=1)
for winner, rank in winner_ranks.dropna().iterrows():
    display_markdown(
        f"**{winner}** ranks {rank['published']:g} under the published protocol, and "
        f"{rank['all but the leak']:g} when only the leak is removed."
    )

# %% [markdown]
# ### And on the two quality measures?
#
# We can decompose their gain on the noise ratio and the MI ratio (notebook 07) in the same way. One
# fitted imputer imputed each test sample twice, with its label and without. The difference between
# the two is target leakage. Both measures are signed here so that a positive gain is better, and
# multiplied by 100.

# %%
parts = {}
for measure, scale in {"noise_ratio": -1, "mi_ratio": 100}.items():
    without_labels, with_labels = (
        scale * paper.compute_class_aware_gain(paper.quality_table(quality, measure, protocol))
        for protocol in paper.PROTOCOLS
    )
    split = {
        "with labels": with_labels,
        "without": without_labels,
        "due to the label": with_labels - without_labels,
    }
    parts[measure] = {
        name: format_difference(mv.paired_difference(part), 2) for name, part in split.items()
    }
    fraction = (with_labels - without_labels).mean() / with_labels.mean()
    parts[measure]["fraction due to the label"] = f"{fraction:.0%}"
display_result(pd.DataFrame(parts).T, "11-lead-on-the-measures")

# %% [markdown]
# The fraction is meaningful only where the gain with labels exceeds two standard errors. A fraction
# above 100% means that without the labels the gain is negative.
#
# ## 3. The scorecard
#
# Each claim gets one of three verdicts, by rules that are the same for every claim of its kind.
#
# | The claim says | It **holds** if | It **does not hold** if |
# |---|---|---|
# | one thing beats another, or grows with it | the 95% confidence interval of the difference, or of the correlation, lies above 0 | it lies below 0 |
# | a method has a certain rank | the method reaches that rank here too | too many methods are significantly better, or one that the claim ranks below it is |
#
# Otherwise we **cannot tell**. Significance here is Wilcoxon's test at 5%, with Holm's correction
# over the other methods, or uncorrected for a pair that the claim names. "Too many" is enough to
# occupy every rank up to the claimed one. A claim of plain fact, such as a dataset's missing rate,
# is checked directly. Where a claim is vague, "we take" gives the threshold that we test.
#
# In the column "our figure", ± gives one standard error. The confidence interval is wider: Student's
# $t$ makes it 2.09 standard errors each way for 21 datasets, 2.23 for 11, and 2.45 for 7. So
# +2.4 ± 1.1 on 11 datasets is "cannot tell", although it exceeds two standard errors. A claim with
# several parts holds only if each part does.
#
# The rule for ranks favours the paper: ranking first by any margin counts. So beside a rank we give
# the difference in mean accuracy, in points, from the best other method. **It can be negative for a
# claim that holds.** The Wilcoxon rank counts significant wins and losses against all methods, and
# those tests use only the ranks of the differences. One method can therefore rank first by beating
# more of the others, while another has the higher mean from large gains on a few datasets.
#
# "Best on" includes ties. A dataset on which complete-case analysis leaves no training set has no
# score and is excluded, which biases the comparison in that method's favour.
#
# ### The first paper, under the published protocol
#
# This tests whether the paper's results replicate. As in the paper, the ranks on the two quality
# measures come from imputing each entire dataset with its labels. The last two claims relate those
# measures to accuracy, so they use the test samples that were scored.

# %%
scorecards = {
    protocol: build_scorecard(first_paper_claims(results, protocol)) for protocol in paper.PROTOCOLS
}
display_result(scorecards["published"], "11-scorecard-first-published")
pdfc = paper.score_table(scores, "PDFC", "published")
ec_minus_cmc, wins = pdfc["EC"] - pdfc["CMC"], mv.wilcoxon_ranking(pdfc)["wins"]
largest_losses = " and ".join(
    f"{d:+.1f} on {name}" for name, d in ec_minus_cmc.nsmallest(2).items()
)
display_markdown(
    f"In claim 6, EC wins {wins['EC']} tests and CMC {wins['CMC']}. EC minus CMC averages "
    f"{ec_minus_cmc.mean():+z.1f} points: it is {largest_losses}, and "
    f"{ec_minus_cmc.median():+z.1f} on the median dataset."
)

# %% [markdown]
# ### The first paper, leak-free
#
# This is the test of whether its advice would help you. A verdict that differs from the one above
# can be due to any of the protocols' three differences; section 2 separates them for claims 4 to 6.

# %%
display_result(scorecards["leak-free"], "11-scorecard-first-leak-free")

# %% [markdown]
# ### The second paper
#
# It has no class-aware imputation, so one protocol suffices. A claim about the private HBIDS
# dataset, as all of Fig. 6 is, is always "cannot tell", and the verdict on its synthetic
# replacement is given in brackets. A claim about HBIDS and public datasets together, as in Fig. 4,
# is evaluated on the public ones. Our own search (notebook 09) is not the paper's experiment, and
# decides no verdict.

# %%
scorecards["second paper"] = build_scorecard(second_paper_claims(results))
display_result(scorecards["second paper"], "11-scorecard-second")

# %%
names = {"published": "I, published", "leak-free": "I, leak-free", "second paper": "II"}
verdict_counts = pd.DataFrame(
    {label: scorecards[key]["verdict"].value_counts() for key, label in names.items()}
)
display_result(verdict_counts.reindex([HOLDS, OPEN, FAILS]).fillna(0).T, "11-tally", decimals=0)

# %% [markdown]
# ## 4. Today's models
#
# An analyst wants the most accurate model, or the most accurate *interpretable* one, which a person
# can read. The package offers one of each, and both support missing values natively.
#
# - `ModelFusionClassifier` is an ensemble: it fits a few diverse models on all the samples, and
#   combines their predicted probabilities.
# - `CompactRulesClassifier` learns a few short fuzzy rules, like these for a heart-disease dataset.
#   Each rule adds weight × degree to its class's score, and the highest score wins. One rule can
#   correct another, so its own confidence (notebook 02) can be below 50%.

# %%
X, y = mv.load_dataset("cleveland")
ill = (y != "0").map({True: "ill", False: "well"})
rules = mv.CompactRulesClassifier(random_state=0).fit(X, ill)
display_result(plots.plot_rules(rules), "11-compact-rules")

# %% [markdown]
# Tuning a model on the datasets that evaluate it gives optimistic scores. So the bundled datasets
# were split into two groups before any tuning, and the scores below come from the held-out group.
# Each dataset is used as it is (*natural*), and again with 30% of its observed values amputed under
# MCAR (*30% more*). Every model has its default hyperparameters, which for FH-GBML means a smaller
# search than the first paper's.
#
# The *Brier score* is the squared error of the predicted probabilities, summed over the classes and
# averaged over the samples. It ranges from 0 to 2, and lower is better.
# Seconds (CPU time to fit), kilobytes and rules are medians. The *matched tree* is a decision tree
# with as many leaves as there are compact rules. *Iterative + logistic* imputes each feature by
# regression on the others (scikit-learn's `IterativeImputer`), and then fits a logistic regression.
# The other baselines are from notebooks 02 to 04 and 09.

# %%
benchmark = results["benchmark"]
summary = benchmark_tables.summarize_models(benchmark)
costs = {"seconds": "seconds to fit", "kilobytes": "size of the model (kilobytes)"}
display_result(
    plots.plot_trade_offs(summary, "accuracy", costs, benchmark_tables.PROJECT_MODELS),
    "11-trade-offs",
)
display_result(summary, "11-models", decimals=3)

# %% [markdown]
# Up and to the left is better. The figure pools natural data with 30% more missing; the table also
# gives each one's accuracy. Means over a few datasets can mislead, so here are paired differences:
# a positive `gain` favours our model. Mean ranks (notebook 06) are over the real datasets, and
# omit the tuned EM + SVM; 1 is best.
# The *synthetic* datasets are built to favour trees, or have missingness that depends on the
# class or on the missing value. Other draws of them were seen while our two models were designed,
# so they are a check against known weaknesses rather than an independent test.
#
# ### The most accurate model

# %%
baselines = list(benchmark_tables.FUSION_BASELINES)
display_result(
    benchmark_tables.compute_gains(benchmark, "model fusion", [*baselines, "tuned EM + SVM"]),
    "11-fusion",
    decimals=1,
)
ranks = benchmark_tables.compute_mean_ranks(benchmark, ["model fusion", *baselines])
display_result(ranks.add_prefix("mean rank by "), "11-fusion-ranks", decimals=1)

# %%
accuracies = benchmark_tables.split_by_condition(benchmark)
for condition, accuracy in accuracies.items():
    strongest = accuracy[baselines].mean().idxmax()
    over_untuned, over_tuned = (
        mv.paired_difference(accuracy["model fusion"], accuracy[name])
        for name in (strongest, "tuned EM + SVM")
    )
    display_markdown(
        f"**{condition.capitalize()}:** over {len(accuracy)} real datasets, the strongest untuned "
        f"baseline is {strongest}. "
        f"Model fusion is {verdict_phrases[evaluate_claim(over_untuned)]}, at "
        f"{format_difference(over_untuned)} points: the 95% confidence interval extends "
        f"{compute_margin_of_error(over_untuned):.2f} each way from {over_untuned.mean:+.2f}. "
        f"Against the tuned EM + SVM it is at {format_difference(over_tuned)}."
    )

# %% [markdown]
# ### The cost of interpretability

# %%
compact_baselines = ["random forest", "matched tree", "FH-GBML", "KNNI + Chi"]
display_result(
    benchmark_tables.compute_gains(benchmark, "compact rules", compact_baselines),
    "11-compact",
    decimals=1,
)
display_markdown(f"The median model has {summary.loc['compact rules', 'rules']:g} rules.")
for condition, accuracy in accuracies.items():
    differences = ", and ".join(
        f"{format_difference(mv.paired_difference(accuracy['compact rules'], accuracy[name]))} "
        f"points against the {name}"
        for name in compact_baselines[:2]
    )
    display_markdown(f"**{condition.capitalize()}:** compact rules are at {differences}.")

# %% [markdown]
# ## 5. Does a better imputation make a better classifier?
#
# Where we amputed the values ourselves, we know each imputed value's error: in standard deviations
# for a numeric feature, and 1 for a wrong category. We impute the test samples without their
# labels, take the *root mean squared error* (RMSE), and train an SVM after each imputer. The
# imputers have their default hyperparameters here, not the first paper's.

# %%
errors, downstream_accuracies = (
    benchmark_tables.average_by_dataset(results["fill_error"], name)
    for name in ("fill_error", "accuracy")
)
imputer_summary = pd.DataFrame({"error": errors.mean(), "accuracy": downstream_accuracies.mean()})
display_result(
    plots.plot_trade_offs(imputer_summary, "accuracy", {"error": "imputation error (RMSE)"}),
    "11-fill-error",
)
display_result(imputer_summary.sort_values("error", kind="stable").T, "11-fill-error-numbers")

# %%
correlation = compute_mean_correlation(-errors, downstream_accuracies)
unsupervised = imputer_summary.drop(index=list(paper.CLASS_AWARE))
answers = {HOLDS: "Yes, on average.", FAILS: "No: the reverse.", OPEN: "We cannot tell."}
accuracy_range = unsupervised["accuracy"].max() - unsupervised["accuracy"].min()
display_markdown(
    f"**{answers[evaluate_claim(correlation)]}** Within a dataset, the correlation between lower "
    f"imputation error and higher accuracy averages {format_difference(correlation, 2)}. But the nine "
    f"imputers that ignore the class lie within {accuracy_range:.1f} points of each other."
)

# %% [markdown]
# ## Exercises
#
# ### Exercise 1 (predict)
#
# A paper says that A beats B. Over 21 datasets we find a gain of 0.9 points for A, with a standard
# error of 0.6. Which of the three verdicts does the claim get?

# %%
answer_1 = ...

# %% [markdown] tags=["solution"]
# The 95% confidence interval spans about two standard errors each way, from −0.35 to 2.15. It
# includes both 0 and a useful gain, so the data neither support the claim nor refute it.

# %% tags=["solution"]
answer_1 = "cannot tell"


# %%
def compute_expected():
    return evaluate_claim(PairedDifference(mean=0.9, standard_error=0.6, n=21))


check_answer(
    answer_1,
    compute_expected,
    hint='The interval spans 2.09 standard errors each way. Give "holds", "does not hold" or "cannot tell".',
)

# %% [markdown]
# ### Exercise 2 (modify)
#
# Section 2 averaged over datasets. Use its `compute_class_aware_gain` to find the dataset on which
# the test labels add most to the class-aware imputers' gain with PDFC, and give its name. What is
# special about it in `paper.dataset_table()`?

# %%
answer_2 = ...

# %% [markdown] tags=["solution"]
# Subtract the leak-free gain on each dataset. A label can leak only through missing values, so the
# effect can be large only where many samples are incomplete.

# %% tags=["solution"]
answer_2 = (
    compute_class_aware_gain("PDFC", "leak alone") - compute_class_aware_gain("PDFC", "leak-free")
).idxmax()


# %%
def compute_expected():
    scores = mv.load_results(results_dir)["imputation"]
    shift = paper.score_table(scores, "PDFC", "published") - paper.score_table(scores, "PDFC")
    return shift[list(paper.CLASS_AWARE)].sum(axis=1).idxmax()


check_answer(
    answer_2,
    compute_expected,
    hint="Subtract the 'leak-free' gain from the 'leak alone' one, and use idxmax.",
)

# %% [markdown]
# ### Exercise 3 (extend)
#
# Add a claim of your own: "with 30% more missing values, boosting is more accurate than a random
# forest". Get the datasets' scores from `benchmark_tables.average_by_dataset`, and give the
# verdict.

# %%
answer_3 = ...

# %% [markdown] tags=["solution"]
# Pair the two by dataset, and let `evaluate_claim` apply the rule of section 3.

# %% tags=["solution"]
amputed_accuracy = benchmark_tables.average_by_dataset(benchmark, conditions=("30% more",))
answer_3 = evaluate_claim(
    mv.paired_difference(amputed_accuracy["boosting"], amputed_accuracy["random forest"])
)


# %%
def compute_expected():
    benchmark = mv.load_results(results_dir)["benchmark"]
    gains = benchmark_tables.compute_gains(benchmark, "boosting", ["random forest"])
    dataset_count = len(benchmark_tables.split_by_condition(benchmark)["30% more"])
    return evaluate_claim(PairedDifference(*gains["30% more"].iloc[0], dataset_count))


check_answer(
    answer_3,
    compute_expected,
    hint="Pass conditions=('30% more',), then use mv.paired_difference and evaluate_claim.",
)

# %% [markdown]
# ## Recap
#
# - Evaluate a class-aware imputer on samples whose labels it was not given. Otherwise both accuracy
#   and the quality measures can reward target leakage.
# - Twenty datasets are often too few to separate similar methods. "Cannot tell" is a finding too:
#   the order is less certain than a ranking suggests.
# - Compare a method with today's simple baselines, on datasets that it was not tuned on.
#
# Averages over other people's datasets cannot say what suits yours: see
# [notebook 12](12_your_own_table.ipynb).

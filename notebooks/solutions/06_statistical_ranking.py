# %% [markdown]
# # 06. Statistical ranking
#
# **Which differences between the missing-data methods are statistically significant?**
#
# Some method must have the highest mean, even if all are equally good. Section 5.2 of the first
# paper therefore tests them against each other. We rebuild its Tables 5 to 8, and add a stricter
# test.
#
# **Goals**
#
# - Compute Wilcoxon's signed-rank test by hand.
# - Turn pairwise tests into the paper's ranking, and see how it behaves on pure noise.
# - Read a critical-difference diagram.
#
# **Prerequisites**: notebook 05, for the scores and the two protocols. The notebook runs in
# seconds.

# %% tags=["parameters"]
results_dir = None

# %%
from itertools import product

import numpy as np
import pandas as pd

import mvstudy as mv
from mvstudy import plots
from mvstudy.analysis import run_signed_rank_test, wilcoxon_pairs
from mvstudy.course import (
    check_answer,
    check_claims,
    display_markdown,
    display_result,
)
from mvstudy.study import PAPER_IMPUTERS
from mvstudy.study import first_paper_protocols as protocols
from mvstudy.study import first_paper_tables as paper

results = mv.load_results(results_dir)
scores = results["imputation"]
print(results)

# %% [markdown]
# ## 1. Wilcoxon's test, by hand
#
# Two methods have these accuracies on six datasets. A looks better. Could that be chance?
#
# 1. Take the difference on each dataset.
# 2. *Rank* the differences by absolute value: 1 for the smallest.
# 3. Sum the ranks on which A is better, $R^+$, and those on which B is better, $R^-$.

# %%
pair = pd.DataFrame({"A": [81, 70, 93, 66, 88, 79], "B": [80, 72, 90, 62, 83, 49]})
pair["A - B"] = pair["A"] - pair["B"]
pair["rank"] = pair["A - B"].abs().rank()
display_result(pair.rename_axis("dataset"), "06-by-hand", decimals=0)

# %% [markdown]
# B is better only at rank 2, so $R^- = 2$ and $R^+ = 19$. The difference of 30 points gets rank 6,
# as one of 6 points would: unlike a mean, the test is robust to a single outlier.
#
# The *null hypothesis* is that the methods are equally good. Under it each difference is as likely
# to be positive as negative, so all $2^6 = 64$ assignments of signs are equally likely. Three of
# them give $R^- \le 2$: no rank, rank 1 alone, or rank 2 alone. Three more give $R^+ \le 2$. The
# *p-value*, the probability under the null hypothesis of a result at least as extreme as ours, is
# 6/64.

# %%
sums = np.array([np.dot(signs, pair["rank"]) for signs in product([0, 1], repeat=len(pair))])
rank_sums = pair["rank"][pair["A - B"] > 0].sum(), pair["rank"][pair["A - B"] < 0].sum()
by_hand = np.mean((sums <= min(rank_sums)) | (sums >= max(rank_sums)))
print(f"R+ = {rank_sums[0]:g}, R- = {rank_sums[1]:g}, p = {by_hand:.3f}")
with check_claims():
    assert run_signed_rank_test(pair["A - B"]) == (19, 2, by_hand)

# %% [markdown]
# A result is *statistically significant* when p is below the *significance level* $\alpha$, which
# the paper sets to 0.1. So this is a **win** for A and a **loss** for B, narrowly. Any larger p is
# a **tie**, which means "not shown to differ", and never "shown to be equal".
#
# Real scores add two details. Equal differences get their average rank, and zero differences take
# the lowest ranks but enter neither sum. Here is mean/mode imputation (MC) against complete-case
# analysis (IM), for PDFC's leak-free scores.

# %%
classifier, first, second = "PDFC", "MC", "IM"
accuracy = paper.score_table(scores, classifier)
differences = (accuracy[first] - accuracy[second]).dropna().round(9)
label = f"{first} minus {second}, with {classifier} (points)"
display_result(plots.plot_signed_ranks(differences, label), "06-signed-ranks")
positive_sum, negative_sum, p_value = run_signed_rank_test(differences)
display_markdown(
    f"On the {len(differences)} datasets where both have a score, the rank sums are "
    f"{positive_sum:g} for {first} and {negative_sum:g} for {second}, so p = {p_value:.3f}. "
    "Notice that the test uses a bar's rank, not its length."
)

# %% [markdown]
# ## 2. From pairs to a ranking (Tables 5 to 7)
#
# The paper tests every pair of methods, and sorts them by wins plus ties: by fewest losses, in
# other words. Among those with equally few, more wins come first. A method's position in this order
# is its rank, now with 1 for the best, and methods equal on both counts get their average rank. A
# method with no score at all, such as DNI with Chi when leak-free, stays unranked.
#
# In each figure, read along a row: W is a win over the column's method, and L a loss. The best are
# at the top. Grey is a tie, so the amount of grey shows how much the data leave undecided.


# %%
def display_ranking(name, number):
    tables = {p: paper.score_table(scores, name, p) for p in paper.PROTOCOLS}
    outcomes = {f"{name}, {p}": mv.wilcoxon_table(table) for p, table in tables.items()}
    display_result(plots.plot_outcomes(outcomes), f"06-{name}-outcomes")
    display_result(paper.ranking_table(scores, name), f"06-table-{number}", decimals=1)
    pairs = wilcoxon_pairs(tables["leak-free"])
    display_markdown(
        f"Significant pairs, leak-free: {(pairs['outcome'] == 'W').sum()} of {len(pairs) // 2}. "
        f"A pair has scores on {pairs['tables'].min()} to {pairs['tables'].max()} datasets."
    )


# %% [markdown]
# ### FH-GBML
#
# The paper has CMC first and DNI sixth.

# %%
display_ranking("FH-GBML", 5)

# %% [markdown]
# ### Chi
#
# The paper has CMC first, with 9 wins. Under the published protocol DNI scores 0, which gives every
# other method one win.

# %%
display_ranking("Chi", 6)

# %% [markdown]
# ### PDFC
#
# The paper has EC first, with 10 wins.

# %%
display_ranking("PDFC", 7)

# %% [markdown]
# ## 3. The best for each classifier (Table 8)
#
# Here are the ranks of section 2 side by side.

# %%
ranks = paper.rank_summary(scores)
display_result(ranks, "06-table-8", decimals=1)

# %% [markdown]
# The paper concludes that CMC suits the two classifiers whose rules output a class (*Mamdani*
# models), and EC the one whose rules output a number (a *TSK* model). Here are the ranks of its
# winners in our results.

# %%
for name, claimed in {"FH-GBML": "CMC", "Chi": "CMC", "PDFC": "EC"}.items():
    sentences = [
        f"{p.capitalize()}, it ranks {ranks.loc[claimed, (p, name)]:g} (first: "
        f"{', '.join(ranks.index[ranks[p, name] == ranks[p, name].min()])})"
        for p in paper.PROTOCOLS
    ]
    display_markdown(f"**{name}.** The paper's first is {claimed}. {sentences[0]}. {sentences[1]}.")

# %% [markdown]
# A rank that differs between the protocols need not be due to leakage, since they also differ in the
# scoring rule and in IM's test samples. Here are Chi's ranks with each change applied alone
# (notebook 05, section 6), and with the scoring rule and the deletion together ("all but the leak").

# %%
variant_ranks = protocols.compute_variant_ranks(scores, "Chi")
display_result(variant_ranks, "06-chi-ranks-by-change", decimals=1)
if variant_ranks.isna().all().any():
    display_markdown("An empty column needs `uncovered_correct`, which `make reproduce` computes.")
unsupervised_ranks = variant_ranks.drop(index=["DNI", "IM", *paper.CLASS_AWARE])
most_moved = (unsupervised_ranks["published"] - unsupervised_ranks["leak-free"]).abs().idxmax()
display_markdown(
    f"{most_moved} reads no labels, so both protocols score the same imputed values. Yet it ranks "
    f"{variant_ranks.loc[most_moved, 'leak-free']:g} leak-free, and "
    f"{variant_ranks.loc[most_moved, 'published']:g} under the published protocol."
)

# %% [markdown]
# The paper draws two wider conclusions: that no method is best for every classifier, and that imputation
# beats both complete-case analysis (IM) and no imputation (DNI). For the second, we count the
# twelve imputers' wins, ties and losses against those two.

# %%
records = {}
for protocol, name in product(paper.PROTOCOLS, paper.CLASSIFIERS):
    outcomes = mv.wilcoxon_table(paper.score_table(scores, name, protocol)).loc[
        list(PAPER_IMPUTERS)
    ]
    records[protocol, name] = {
        f"against {baseline}": " / ".join(
            str((outcomes[baseline] == outcome).sum()) for outcome in "WDL"
        )
        for baseline in ("IM", "DNI")
        if baseline in outcomes
    }
display_result(
    pd.DataFrame(records).T.rename_axis(columns="wins / ties / losses"), "06-against-im-and-dni"
)

# %%
for protocol in paper.PROTOCOLS:
    common_winners = ranks.index[(ranks[protocol] == ranks[protocol].min()).all(axis=1)]
    display_markdown(
        f"First for all three classifiers, {protocol}: {', '.join(common_winners) or 'no method'}."
    )

# %% [markdown]
# ## 4. A failure case: ranking noise
#
# Fourteen methods make 91 pairs. Where two methods are equally good, a test still finds a winner up
# to one time in ten: a *false positive*, or type I error. Let us rank fourteen methods that are
# exactly as good as each other, on 21 datasets.

# %%
rng = np.random.default_rng(0)
noise = [pd.DataFrame(rng.normal(80, 2, size=(21, 14))) for _ in range(20)]
false_wins = pd.Series([(wilcoxon_pairs(table)["outcome"] == "W").sum() for table in noise])
display_markdown(
    f"In {len(noise)} such studies the tests find {false_wins.mean():.0f} wins on average, "
    f"and {(false_wins > 0).sum()} of the studies have at least one. All are false positives."
)

# %% [markdown]
# So a ranking with a handful of wins is what no difference at all looks like. This is the *multiple
# comparisons* problem, and the remedy has two steps.
#
# **Friedman's test** ranks all $k$ methods on each of the $n$ datasets, 1 for the best, and tests
# whether their *mean ranks* differ more than they would by chance.
#
# **Post-hoc tests** then give each pair a p-value from its difference in mean rank, and *Holm's
# correction* tightens the threshold. With $m$ pairs, the smallest p-value must be below $\alpha/m$,
# the next below $\alpha/(m-1)$, and so on until one fails. For the p-values 0.01, 0.03 and 0.20 the
# thresholds are 0.033, 0.05 and 0.1, so two pairs differ significantly. This keeps the *family-wise
# error rate*, the probability of any false positive, below $\alpha$.

# %%
false_positive_studies = sum(
    mv.friedman_holm(table).p_values.min(axis=None) < 0.1 for table in noise
)
display_markdown(
    f"With Holm's correction, {false_positive_studies} of the same {len(noise)} studies "
    "have a false positive."
)
with check_claims():
    assert false_positive_studies <= 4 < (false_wins > 0).sum()

# %% [markdown]
# ## 5. Critical-difference diagrams
#
# The diagram shows each method at its mean rank, best on the left. The *critical difference* is how
# far apart two mean ranks must be to pass Holm's correction. A thick bar joins methods that are
# closer than that: **two methods on the same bar do not differ significantly.** Friedman's test
# needs a score from every method, so it uses only the datasets where IM has one.

# %%
friedman = {
    p: {name: mv.friedman_holm(paper.score_table(scores, name, p)) for name in paper.CLASSIFIERS}
    for p in paper.PROTOCOLS
}
panels = {f"{name}, leak-free": result for name, result in friedman["leak-free"].items()}
display_result(plots.plot_critical_difference(panels), "06-critical-difference-leak-free")

# %% [markdown]
# Now the published protocol, with all three of its changes. Watch where CMC, SVMI, EC and IM go.
# The table after it summarises all six diagrams; a p-value shown as 0.000 is below 0.0005.

# %%
panels = {f"{name}, published": result for name, result in friedman["published"].items()}
display_result(plots.plot_critical_difference(panels), "06-critical-difference-published")

# %%
summary = {
    (protocol, name): {
        "Friedman's p": result.p_value,
        "best mean rank": result.mean_ranks.index[0],
        "it beats": ", ".join(result.p_values.index[result.p_values.iloc[0] < 0.1]) or "none",
        "datasets excluded": ", ".join(result.left_out) or "none",
    }
    for protocol in paper.PROTOCOLS
    for name, result in friedman[protocol].items()
}
display_result(pd.DataFrame.from_dict(summary, orient="index"), "06-friedman", decimals=3)

# %% [markdown]
# "It beats" lists the methods that are significantly worse than the best one. That can be none even
# when Friedman's p is small, since it is easier to show that some methods differ than to say which.
# And a small p-value may say only that IM or DNI is worse than the rest. The practical question is
# whether the twelve imputers differ *among themselves*; without IM, the test can use every dataset.

# %%
among_imputers = {
    (p, name): mv.friedman_holm(paper.score_table(scores, name, p)[list(PAPER_IMPUTERS)])
    for p, name in product(paper.PROTOCOLS, paper.CLASSIFIERS)
}
p_values = pd.Series({key: result.p_value for key, result in among_imputers.items()}).unstack()
display_result(
    p_values[list(paper.CLASSIFIERS)].rename_axis("Friedman's p"), "06-imputers", decimals=3
)
for protocol, row in p_values.iterrows():
    names = ", ".join(row.index[row < 0.1]) or "no classifier"
    display_markdown(f"**{protocol.capitalize()}:** the imputers differ significantly for {names}.")

# %% [markdown]
# ## Exercises
#
# ### Exercise 1 (predict)
#
# A beats B on every dataset. What is the smallest number of datasets on which that is a win at
# $\alpha = 0.1$?

# %%
answer_1 = ...

# %% [markdown] tags=["solution"]
# Only 2 of the $2^n$ sign assignments are so extreme. With four datasets p = 2/16 = 0.125, however
# large the differences; with five it is 0.0625.

# %% tags=["solution"]
answer_1 = 5


# %%
def compute_expected():
    return next(n for n in range(1, 20) if run_signed_rank_test(np.ones(n))[2] < 0.1)


check_answer(
    answer_1,
    compute_expected,
    hint="Count the sign assignments as in section 1, when one rank sum is 0.",
)

# %% [markdown]
# ### Exercise 2 (modify)
#
# Most studies use $\alpha = 0.05$. Rank the leak-free PDFC scores,
# `paper.score_table(scores, "PDFC")`, at that significance level. How many wins are there in all?

# %%
answer_2 = ...

# %% [markdown] tags=["solution"]
# A lower significance level can only turn wins into ties. Compare the total with the number of
# significant pairs in section 2.

# %% tags=["solution"]
answer_2 = mv.wilcoxon_ranking(paper.score_table(scores, "PDFC"), alpha=0.05)["wins"].sum()


# %%
def compute_expected():
    table = paper.score_table(mv.load_results(results_dir)["imputation"], "PDFC")
    return (wilcoxon_pairs(table)["p_value"] < 0.05).sum() / 2  # each pair is listed twice


check_answer(
    answer_2, compute_expected, hint="Pass alpha to mv.wilcoxon_ranking, and sum its column 'wins'."
)

# %% [markdown]
# ### Exercise 3 (extend)
#
# The same tests compare classifiers. Build a DataFrame of the three classifiers' leak-free
# accuracies after KNNI, with one row per dataset. Which has the best mean rank?

# %%
answer_3 = ...

# %% [markdown] tags=["solution"]
# Take one column from each classifier's score table. To see whether the difference is significant,
# draw `plots.plot_critical_difference({"After KNNI": result})`.

# %% tags=["solution"]
after_knni = pd.DataFrame({c: paper.score_table(scores, c)["KNNI"] for c in paper.CLASSIFIERS})
result = mv.friedman_holm(after_knni)
answer_3 = result.mean_ranks.index[0]


# %%
def compute_expected():
    scores = mv.load_results(results_dir)["imputation"]
    table = pd.DataFrame({c: paper.score_table(scores, c)["KNNI"] for c in paper.CLASSIFIERS})
    return table.round(7).rank(axis=1).mean().idxmax()


check_answer(
    answer_3, compute_expected, hint="mv.friedman_holm(table).mean_ranks lists the best first."
)

# %% [markdown]
# ## Recap
#
# - Wilcoxon's test compares two methods by the ranks of their differences, so no single dataset
#   decides it. A tie is a lack of evidence.
# - The paper's 91 uncorrected tests produce wins even from noise. Friedman's test with Holm's
#   correction says which parts of the order are significant.
# - A test cannot detect leakage in its scores: always ask which protocol produced them.
#
# Can imputations be evaluated without any classifier?
# [07. Data-quality measures](07_data_quality.ipynb).

# %% [markdown]
# # 10. The cluster validity index
#
# **Can the missing-data pattern tell us in advance whether selection-fusion will win?**
#
# The second paper says that it can. It measures how well a dataset's subsets separate into
# clusters, by a *cluster validity index* (CVI), and finds its method "always superior" when 1/CVI
# is above 20. This notebook covers its sections 3.3 and 5, with Figs 4 and 5.
#
# **Goals**
#
# - Compute the index by hand.
# - See that it depends on the number of clusters as well as on the data, and correct for that.
# - Test whether either version follows the missing rate, or predicts the method's gain.
#
# **Prerequisites**: [notebook 08](08_selection_fusion.ipynb) for subsets, their distances $D$ and
# their clusters, and [notebook 09](09_selection_fusion_results.ipynb) for the baselines and for
# gains with confidence intervals. The notebook runs in seconds.

# %% tags=["parameters"]
results_dir = None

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
from mvstudy.fusion import cluster_validity_index, compute_cluster_validity
from mvstudy.study import EM, FUSION, MI
from mvstudy.study import second_paper_published as published
from mvstudy.study import second_paper_tables as paper
from mvstudy.tables import SYNTHETIC_HBIDS

results = mv.load_results(results_dir)
THRESHOLD = {"published": published.INDEX_THRESHOLD}
print(results)

# %% [markdown]
# ## 1. The index by hand (Eq. 6)
#
# For each cluster $\Lambda$, divide the sum of the *within-cluster* distances by the sum of the
# *between-cluster* distances, those from its members to all other subsets. The index is the mean of
# these ratios over the $k$ clusters:
#
# $$\text{CVI} = \frac{1}{k} \sum_\Lambda
#   \frac{\sum_{i, j \in \Lambda} D_{ij}}{\sum_{i \in \Lambda,\, j \notin \Lambda} D_{ij}}$$
#
# Compact, well-separated clusters make it small. The paper reports **1/CVI**, so that larger means
# better separated, and so do we. Take four subsets in two pairs, 0.1 apart within a pair and 0.8
# between.

# %%
D = pd.DataFrame(
    [[0, 0.1, 0.8, 0.8], [0.1, 0, 0.8, 0.8], [0.8, 0.8, 0, 0.1], [0.8, 0.8, 0.1, 0]],
    index=list("abcd"),
    columns=list("abcd"),
)
display_result(D, "10-by-hand", decimals=1)

# %% [markdown]
# Within the cluster of a and b, the distance is counted both ways: $2 \times 0.1$. There are four
# between-cluster distances: $4 \times 0.8$. The other cluster is the same, so 1/CVI is
# $3.2 / 0.2 = 16$.

# %%
validity = compute_cluster_validity(D.to_numpy(), clusters=np.array([0, 0, 1, 1]))
print(validity)
with check_claims():
    assert np.allclose([validity.published, validity.normalised], [16, 8])

# %% [markdown]
# ## 2. What the index really measures
#
# The clusters are 8 times as far apart as they are wide, so why 16? Eq. 6 divides *sums*, and there
# are more between-cluster pairs than within-cluster pairs. Our **normalised** version divides
# *means*, and gives the 8. We call the paper's own the **published** version (no relation to the
# protocol of notebook 05).
#
# Does it matter? The paper says that the index is about 1 when there are no clusters. So take
# $m = 60$ equidistant subsets, and split them into $k$ equal groups. Counting the pairs gives
#
# $$1/\text{CVI} = \frac{(k - 1)\, m}{m - k}$$

# %%
no_clusters = {
    k: compute_cluster_validity(1 - np.eye(60), np.arange(60) % k) for k in (2, 4, 6, 10, 15, 20)
}
unclustered = pd.DataFrame(no_clusters.values()).set_index("k")[["published", "normalised"]]
display_result(unclustered.T, "10-no-clusters", decimals=1)
with check_claims():
    assert np.allclose(
        unclustered["published"], (unclustered.index - 1) * 60 / (60 - unclustered.index)
    )
    assert np.allclose(unclustered["normalised"], 1)

# %% [markdown]
# The paper's statement holds for two clusters only. With 20, a pool with **no structure at all**
# exceeds the threshold of 20. A published 1/CVI therefore means nothing without its $k$ and its
# pool size, and the paper gives neither.
#
# Now a real dataset. We ampute 30% of wine's values under three mechanisms: depending on the
# sample's observed features (MAR), independently of the data (MCAR), and in blocks of features that
# groups of samples lack (systematic). Each heatmap is $D$, sorted by cluster. Well-separated
# clusters are pale squares on a dark background.

# %%
wine, cultivar = mv.load_dataset("wine")
amputed = {
    mechanism: mv.ampute(wine, 0.3, mechanism, random_state=0)
    for mechanism in ("mar", "mcar", "systematic")
}


def plot_wine_clusters(k=4):
    model = mv.SelectionFusionClassifier
    fitted = {
        mechanism: model(k, random_state=0).fit(X, cultivar) for mechanism, X in amputed.items()
    }
    return plots.plot_clusterings(fitted)


display_result(plot_wine_clusters(), "10-clusterings")

# %% [markdown]
# Scattered missing values (MAR and MCAR) give many subsets, in faint clusters. Blocks give few
# subsets, in better separated clusters. Change the number of clusters (in a running notebook): the
# data stay the same, so watch how far each index moves.

# %% tags=["nbval-ignore-output"]
display_controls(lambda k=4: display_result(plot_wine_clusters(k)), k=(1, 20))

# %% [markdown]
# Here is the same experiment as a static figure. The dashed line is the paper's threshold, and
# each panel has its own logarithmic scale.

# %%
by_k = {
    (mechanism, k): vars(cluster_validity_index(X, cultivar, k, random_state=0))
    for mechanism, X in amputed.items()
    for k in (2, 4, 8, 12, 16)
}
by_k = pd.DataFrame(by_k).T[list(paper.INDICES)]
panels = {index: by_k[index].to_frame("value") for index in paper.INDICES}
display_result(
    plots.plot_curves(panels, "clusters, k", "1/CVI", log=True, reference_values=THRESHOLD),
    "10-by-k",
)
display_result(by_k.unstack(sort=False), "10-by-k", decimals=1)
with check_claims():
    assert by_k.loc[("mcar", 2), "published"] < 2 < 20 < by_k.loc[("mcar", 16), "published"]

# %% [markdown]
# The same MCAR dataset goes from under 2 to over 20 by the choice of $k$ alone. The normalised
# index rises too, since more clusters are more compact, but far less. From here on $k$ is 8, the
# middle of the paper's "6 to 10", and the pool has at most 60 subsets.
#
# ## 3. The paper's datasets (Table 1)
#
# Eq. 6 has two degenerate cases. A complete dataset has one subset and no between-cluster distance;
# we report 0, as the paper's Table 1 does. And in a pool of at most $k$ subsets every cluster is a
# *singleton*, with one member and no within-cluster distance: 1/CVI is then undefined, and shown as
# a dash. The columns `k` and `pool` give the numbers of clusters and of subsets.

# %%
table_1 = paper.dataset_table(results["fusion_tables"]).drop(
    columns=["rows", "attributes", "classes"]
)
published_table_1 = published.get_published_table_1()[["% missing", "1/CVI"]].rename(
    {published.HBIDS: SYNTHETIC_HBIDS}
)
comparison = pd.concat(
    {"ours": table_1, "paper (last row: the real HBIDS)": published_table_1}, axis=1
)
display_result(comparison, "10-table-1")

# %% [markdown]
# The four datasets that are complete both here and in the paper agree, by convention. The rest
# cannot be compared, since their missing values differ (notebook 09) and the paper's $k$ is
# unknown.
#
# ## 4. Does it follow the missing rate and the sample size? (Fig. 5)
#
# **The paper:** on the wisconsin dataset, 1/CVI always rises with the missing rate and falls with
# the number of samples. It passes 20 at 23% for systematic missingness, 25% for MAR and 40% for
# MCAR.
#
# The lines are medians over the repeats, and the bands are interquartile ranges. Repeats in which
# the index is undefined are excluded. Systematic missingness at a low rate gives so small a pool
# that this drops most repeats, so the left end of that curve is unreliable.

# %%
index_results = results["fusion_index"]


def display_figure_5(by, label):
    panels = {index: paper.index_curve(index_results, by, index) for index in paper.INDICES}
    display_result(
        plots.plot_curves(panels, label, "1/CVI", log=True, reference_values=THRESHOLD),
        f"10-figure-5-{by}",
    )
    display_result(panels["published"]["value"].unstack(), f"10-figure-5-{by}", decimals=1)


display_figure_5("percent", "values deleted (%), all 699 samples")

# %%
display_figure_5("rows", "samples, with 20% deleted")

# %% [markdown]
# To quantify a trend we use Spearman's rank correlation (notebook 07), computed within each repeat
# and then averaged; ± gives one standard error. The paper's claim is +1 for the missing rate
# (`percent`), and −1 for the number of samples (`rows`).

# %%
trends = {
    (by, index): paper.compute_index_trends(index_results, by, index)
    for by in ("percent", "rows")
    for index in paper.INDICES
}
formatted_trends = {
    key: rows.apply(paper.format_estimate, axis=1, decimals=2) for key, rows in trends.items()
}
display_result(
    pd.DataFrame(formatted_trends).rename_axis(columns=["correlation with", "index"]), "10-trends"
)
for by, name in {"percent": "more missing values", "rows": "more samples"}.items():
    signs = paper.compute_significant_signs(trends[by, "published"])
    rises, falls = (", ".join(signs.index[signs == sign]) or "none" for sign in (1, -1))
    display_markdown(
        f"With **{name}**, the published index rises significantly for: {rises}; "
        f"it falls significantly for: {falls}."
    )

# %% [markdown]
# There is a reason to expect a fall under MCAR. The more values are deleted at random, the fewer
# samples any two subsets have in common, so all the distances become large and similar. That is the
# pool without structure of section 2. Notice too how far the systematic curve lies above the other
# two. Whether values are missing in blocks matters more to the index than the rate of scattered
# ones.
#
# ## 5. Does it predict the winner? (Fig. 4)
#
# **The paper:** selection-fusion beats EM, multiple imputation and CART whenever 1/CVI is above 20,
# and by more as it grows.
#
# We ampute three datasets under many conditions, varying the sample size, the mechanism and the
# rate (10, 30 or 50%). Each condition gives one point per method, at the 1/CVI of its training
# folds. One dataset is the **synthetic** one of notebook 09. Points whose index is 0 or undefined
# cannot be shown.

# %%
conditions = paper.summarize_conditions(results["fusion_by_index"])
baselines = [EM, MI, "CART"]
points = conditions.melt(["table", "published"], [FUSION, *baselines], "method", "accuracy")
panels = dict(list(points.groupby("table", sort=False)))
figure = plots.plot_against_cvi(
    panels, "published", "accuracy", "method", "accuracy (%)", threshold=20
)
display_result(figure, "10-figure-4")

# %% [markdown]
# If the claim holds, selection-fusion's circles are on top everywhere to the right of the dashed
# line. That is hard to see, since the conditions differ so much in difficulty. Subtracting EM +
# SVM's accuracy removes that: now the points should climb from left to right, and be above zero
# past the threshold.

# %%
panels = dict(list(conditions.groupby("table", sort=False)))
plot_options = {"ylabel": "gain over EM + SVM (points)", "threshold": 20, "reference_value": 0}
display_result(
    plots.plot_against_cvi(panels, "published", "gain", "mechanism", **plot_options),
    "10-gain-by-index",
)

# %% [markdown]
# Here are the numbers, with the conditions split at the threshold (an index of 0 counts as "up to
# 20"). `best` counts the conditions in which selection-fusion beats all three baselines, and `gain`
# is over EM + SVM. `n` counts the datasets; one dataset gives no standard error.

# %%
parts = {
    "wisconsin and pima": paper.select_public(conditions),
    SYNTHETIC_HBIDS: paper.select_synthetic(conditions),
}
bands = pd.concat({name: paper.gains_by_band(part, baselines) for name, part in parts.items()})
display_result(bands, "10-threshold", decimals=1)
above_threshold = paper.select_public(conditions).query("published > 20")
display_markdown(
    "On the public datasets, selection-fusion is best in "
    f"**{paper.find_fusion_wins(above_threshold, baselines).sum()} of the {len(above_threshold)}** conditions above 20. "
    "The paper claims all of them."
)

# %% [markdown]
# ### A wider test
#
# Three datasets are few. The search of notebook 09 has more, with more severe missingness. A
# predictor need not have a sharp threshold to be useful: it is enough that, on a given dataset, the
# gain tends to be larger where the index is. So we correlate the two within each dataset, and
# average over the datasets. The amputation rate, `percent`, is a baseline predictor that needs no
# index at all.

# %%
search_conditions = paper.summarize_conditions(results["fusion_search"])
search_bands = paper.gains_by_band(search_conditions, [EM])
display_result(search_bands, "10-threshold-in-the-search", decimals=1)
sources = {"Fig. 4 (one dataset is synthetic)": conditions, "the search": search_conditions}
predictors = {name: paper.compute_index_correlations(rows) for name, rows in sources.items()}
display_result(pd.concat(predictors, axis=1), "10-predictors")

# %% [markdown]
# The first table splits the search at the threshold, with `best` against EM + SVM alone. The second
# gives the correlations. Read them together: a positive correlation may mean only that
# selection-fusion loses by less where the index is high.
#
# Note the row "undefined". The search's *sites*, hospitals with no feature in common, usually give
# a pool of two or three subsets: perfectly separated clusters, and the case that the method seems
# designed for. Exactly there the index has no value, so these conditions do not enter its
# correlations.
#
# ## 6. Where we depart from the paper, and why
#
# | The paper | Here | Why |
# |---|---|---|
# | One index, of sums | That one, and one of means | Sums grow with $k$ whatever the data |
# | No $k$ or pool size is given | $k = 8$, and at most 60 subsets | The index depends on both |
# | Does not mention singleton clusters | Undefined if all are singletons | 1/CVI would be 1/0 |
# | Fig. 4 gives no procedure | A grid of sizes, mechanisms and rates | It spans the index's range |
# | Fig. 5 has single curves | Medians and quartiles | A few outliers would dominate a mean |
#
# ## Exercises
#
# ### Exercise 1 (predict)
#
# A pool of 24 equidistant subsets is split into 12 pairs. What are the published and the normalised
# 1/CVI? Give the two numbers as a list, in that order.

# %%
answer_1 = ...

# %% [markdown] tags=["solution"]
# The formula of section 2 gives $11 \times 24 / 12 = 22$, which exceeds the paper's threshold. The
# mean distance is the same within and between clusters, so the normalised index is 1.

# %% tags=["solution"]
answer_1 = (22, 1)


# %%
def compute_expected():
    validity = compute_cluster_validity(1 - np.eye(24), np.arange(24) // 2)
    return [validity.published, validity.normalised]


check_answer(
    answer_1,
    compute_expected,
    tolerance=0.01,
    hint="Put m = 24 and k = 12 into the formula of section 2. The published index comes first.",
)

# %% [markdown]
# ### Exercise 2 (modify)
#
# The pool size matters too. Compute the published 1/CVI of `amputed["mcar"]` with `k=8` and
# `random_state=0` as in section 2, but with `pool_size=12`. Give the value, after predicting
# whether it now exceeds the threshold.

# %%
answer_2 = ...

# %% [markdown] tags=["solution"]
# When twelve subsets form eight clusters, at least four clusters are singletons, with no
# within-cluster distance. The index rises, though the data have not changed.

# %% tags=["solution"]
answer_2 = cluster_validity_index(
    amputed["mcar"], cultivar, 8, pool_size=12, random_state=0
).published


# %%
def compute_expected():
    X, y = mv.load_dataset("wine")
    model = mv.SelectionFusionClassifier(8, pool_size=12, random_state=0)
    return model.fit(mv.ampute(X, 0.3, "mcar", random_state=0), y).cvi_.published


check_answer(
    answer_2,
    compute_expected,
    tolerance=0.1,
    hint="Call cluster_validity_index with pool_size=12, and take .published of the result.",
)

# %% [markdown]
# ### Exercise 3 (extend)
#
# Perhaps the index mostly tells the mechanisms apart. In `conditions`, find the median normalised
# 1/CVI of each mechanism. Give their three names, from the lowest to the highest.

# %%
answer_3 = ...

# %% [markdown] tags=["solution"]
# As with wine in section 2, expect a higher index the more the features are missing together. That
# is a real property of a dataset, and worth knowing. It is not the same as knowing which classifier
# will win.

# %% tags=["solution"]
answer_3 = list(conditions.groupby("mechanism")["normalised"].median().sort_values().index)


# %%
def compute_expected():
    table = paper.summarize_conditions(mv.load_results(results_dir)["fusion_by_index"])
    medians = {name: rows["normalised"].median() for name, rows in table.groupby("mechanism")}
    return sorted(medians, key=medians.get)


check_answer(
    answer_3,
    compute_expected,
    hint="Group by mechanism, take the median of the column 'normalised', and sort.",
)

# %% [markdown]
# ## Recap
#
# - The published index grows with the number of clusters even when the data have none, so its
#   threshold of 20 has no fixed meaning. The normalised index is 1 in that case.
# - Both describe the missing-data pattern. Neither measures whether the features predict the class.

# %%
search_correlations = predictors["the search"]
useful = [
    index
    for index in paper.INDICES
    if paper.compute_significant_signs(search_correlations)[index] > 0
]
display_markdown(
    f"- In the search, the gain's correlation with the published index is "
    f"{paper.format_estimate(search_correlations.loc['published'], 2)}, and with the normalised one "
    f"{paper.format_estimate(search_correlations.loc['normalised'], 2)}. "
    f"Significantly positive: {', '.join(useful) or 'neither'}.\n"
    f"- Above the threshold of 20, the gain over EM + SVM is "
    f"{paper.format_estimate(search_bands.loc['above 20'])} points."
)

# %% [markdown]
# [11. What holds](11_what_holds.ipynb) evaluates every claim of both papers.

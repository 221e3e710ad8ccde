# %% [markdown]
# # 08. Selection-fusion, step by step
#
# **Can we learn from incomplete data without imputing it and without deleting its rows?**
#
# Even a dataset with many missing values has complete parts: some of the features, on some of the
# rows. The second paper (Ghannad-Rezaie, Soltanian-Zadeh, Ying and Dong) trains a classifier on
# each of a few such parts, and lets them vote. Choosing the parts is *selection*; the vote is
# *fusion*. This notebook covers its sections 2 and 3, with Figs 1 to 3.
#
# **Goals**
#
# - Find a dataset's complete subsets, and compute by hand the distance between two of them.
# - Follow one dataset through the pool, clustering and pruning to a small ensemble.
# - Compute one row's fusion weights, and know where our version departs from the paper.
#
# **Prerequisites**: `fit`, `predict`, cross-validation and k-means in scikit-learn, and
# [notebook 01](01_missing_values.ipynb). What the paper calls an attribute is a *feature*,
# one column of the data. Nothing about fuzzy rules is needed. The notebook runs in seconds.

# %%
import numpy as np
import pandas as pd
from sklearn.metrics.pairwise import nan_euclidean_distances
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import mvstudy as mv
from mvstudy import plots
from mvstudy.course import (
    check_answer,
    check_claims,
    display_controls,
    display_markdown,
    display_result,
    make_hospital_dataset,
)
from mvstudy.fusion import find_subset_rows, imputation_efficiency, subset_distances

# %% [markdown]
# ## 1. Five strategies (the paper's section 2)
#
# The paper distinguishes five strategies for missing values, and later compares its method with one
# example of each.
#
# | Strategy | Example | Its weakness |
# |---|---|---|
# | Discard the incomplete rows | Deletion (complete-case analysis) | Few rows may remain |
# | Handle missing values in the model | A decision tree (CART) | Specific to one kind of model |
# | Impute once | EM imputation | Imputed values are treated as observed |
# | Impute several times, and average | Multiple imputation | The imputation model may be wrong |
# | Combine classifiers of subsets | Random voting | Which subsets? And what if a new row is incomplete? |
#
# *EM* (expectation-maximisation) fits one Gaussian to the data, and imputes each missing value with
# its conditional mean given the rest of the row. *Multiple imputation* draws random values from
# that conditional distribution instead. *Random voting* picks its subsets at random, and gives each
# classifier one vote.
#
# Selection-fusion is of the fifth kind, and sets out to answer its two questions. It is intended
# for datasets with few rows and many missing values, where an imputation model is hard to estimate.
#
# The most similar baseline is multiple imputation, which also combines classifiers: it trains one
# on each of $q$ imputed datasets and averages them (Eq. 7). How many imputations are enough? If a
# fraction $\gamma$ is missing, the *relative efficiency* of $q$ imputations (Eq. 8) is the standard
# error of an estimate from infinitely many, divided by that from $q$:
#
# $$\text{relative efficiency} = (1 + \gamma / q)^{-1/2}$$

# %%
efficiency = pd.DataFrame(
    {
        q: {gamma: imputation_efficiency(gamma, q) for gamma in (0.1, 0.3, 0.5)}
        for q in (1, 2, 5, 20)
    }
)
display_result(
    efficiency.rename_axis(index="fraction missing", columns="imputations"), "08-efficiency"
)
with check_claims():
    assert efficiency[5].min() > 0.95

# %% [markdown]
# Five imputations reach 95% even with half missing, so our baseline uses five. The formula is only
# a rough guide here: it describes the precision of an estimate, not classification accuracy, and
# its $\gamma$ is the fraction of missing *information*, for which the paper substitutes the
# fraction of missing values. The formula is Rubin's, but *Rubin's rules* are something else: they
# pool the $q$ estimates and their variances ([notebook 13](13_multiple_imputation.ipynb)).
#
# ## 2. Subsets, by hand (Eqs 1 to 5)
#
# Here are six patients. The *mask* $M$ (Eq. 1) is 1 where a value is observed and 0 where it is
# missing.

# %%
six = pd.DataFrame(
    {
        "age": [34, 51, 47, 62, 29, 70],
        "blood": [4.1, 6.3, 5.0, 7.2, np.nan, np.nan],
        "scan": [np.nan, np.nan, np.nan, 2.5, 1.1, 3.0],
    },
    index=["Ann", "Bo", "Cy", "Di", "Ed", "Flo"],
)
display_result(
    pd.concat({"data": six, "mask M": six.notna().astype(int)}, axis=1), "08-six", decimals=1
)

# %% [markdown]
# Deletion would leave only Di. But pick some features, and keep every row in which *those* are
# observed: the result is complete, so any classifier can learn from it. The paper calls it a
# complete *subset*. More features mean fewer rows. As in the paper's Fig. 2, two subsets, the
# middle ones, are enough to use every observed value.

# %%
choices = [["age"], ["age", "blood"], ["age", "scan"], ["age", "blood", "scan"]]
display_result(plots.plot_subsets(six, choices), "08-subsets")

# %% [markdown]
# Two subsets are similar if they contain the same rows. Four short equations define a distance.
#
# | Eq. | | In words |
# |---|---|---|
# | 2 | $A_{ij}$ | 1 if subset $i$ contains row $j$ |
# | 3 | $C = A A^T$ | The number of rows that two subsets share |
# | 4 | $\bar C_{ij} = C_{ij} / \max(C_{ii}, C_{jj})$ | That, as a fraction of the larger subset |
# | 5 | $D_{ij} = (1 - \bar C_{ij}) / (1 + \bar C_{ij})$ | 0 for the same rows, 1 for none shared |
#
# The blood subset has four rows, the scan subset three, and they share Di. So $\bar C = 1/4$, and
# $D = 0.75 / 1.25 = 0.6$.

# %%
A = find_subset_rows(six.notna().to_numpy(), [six.columns.isin(names) for names in choices])
labels = [" + ".join(names) for names in choices]
D = pd.DataFrame(subset_distances(A), index=labels, columns=labels)
display_result(D, "08-distances-by-hand")
with check_claims():
    assert np.isclose(D.loc["age + blood", "age + scan"], 0.6)

# %% [markdown]
# ## 3. Why the subsets should differ (the paper's section 3.2)
#
# Call each subset's classifier a *member* of the ensemble. Three members that are each 70% accurate
# gain nothing by voting if they misclassify the same rows. If their errors are independent, the
# majority is correct with probability $0.7^3 + 3 \cdot 0.7^2 \cdot 0.3 = 78\%$. An *oracle*, which
# selects a correct member for each row whenever there is one, fails only where all three do.

# %%
rng = np.random.default_rng(0)
independent = rng.random((3, 100_000)) < 0.7
ensembles = {"same errors": independent[[0, 0, 0]], "independent errors": independent}
votes = {
    name: {
        "one member": correct[0],
        "majority": correct.sum(axis=0) >= 2,
        "oracle": correct.any(axis=0),
    }
    for name, correct in ensembles.items()
}
display_result(100 * pd.DataFrame(votes).map(np.mean).T, "08-diversity", decimals=0)

# %% [markdown]
# This is the paper's argument from *diversity*: at equal accuracy, members that disagree more have
# more to gain. It *assumes* that members trained on different rows will disagree. That gives the
# plan of its Figs 1 and 3, which the rest of this notebook follows:
#
# > mask → **pool** of subsets → distances → **clusters** → the best member of each → **pruning** →
# > a **weighted vote** for each new row
#
# The clusters aim at diversity, and the weights try to imitate the oracle.
#
# ## 4. The pool
#
# We need a larger dataset, so we simulate 60 patients of three hospitals. The first does every
# test, the second has no scanner and the third no laboratory. About 10% of the pulse and sleep
# values are missing as well.

# %%
X, y = make_hospital_dataset(missing_rate=0.1, random_state=0)
display_result(
    plots.plot_subsets(X, [X.columns, ["age", "blood"], ["age", "pulse", "scan"]]), "08-mask"
)

# %% [markdown]
# The left panel is all that deletion would keep. With $p$ features there are $2^p - 1$ subsets to
# choose from: 31 here, but $10^{12}$ for the paper's 40 features. So we sample a *pool* of at most
# 60. Each needs at least two features, two classes, and ten rows or a tenth of the dataset,
# whichever is more. Each also includes every further feature that is observed in all its rows, so
# many draws give the same subset, and this dataset's pool has only 14.
#
# One call to `fit` runs all the steps, and stores the result of each.

# %%
model = mv.SelectionFusionClassifier(n_subsets=4, random_state=0).fit(X, y)
display_result(plots.plot_pool(model), "08-pool")

# %% [markdown]
# Each line shows one subset: its features, then its rows. Age is never missing, so it is in every
# subset. On the right you can see the three hospitals. Eqs 3 to 5 now compare every pair of
# subsets.

# %%
display_result(plots.plot_subset_matrices(model), "08-matrices")

# %% [markdown]
# The diagonal of $C$ holds the subsets' sizes, and $D$ is dark where the similarity is pale. Notice
# that these matrices use no measured value: they depend only on the missingness pattern.
#
# ## 5. Clusters, and the best member of each
#
# To find $k$ subsets that differ, cluster the pool into $k$ groups and take one from each. k-means
# needs coordinates, so we represent each subset by its row of $D$.
#
# Which one to take? Every subset trains a member, by default a support vector machine (SVM) like
# scikit-learn's `SVC()`. Each member is evaluated on *all* the training rows by its *held-out
# error*: its own rows by three-fold cross-validation, and the others directly, after mean
# imputation. The member with the lowest error in each cluster is selected.

# %%
display_result(plots.plot_clusters(model), "08-clusters")
chosen = {
    "features": [", ".join(names) for names in model.subsets_],
    "rows": model.pool_.rows[model.kept_].sum(axis=1),
    "held-out error (%)": 100 * model.errors_[model.kept_].mean(axis=1),
}
display_result(
    pd.DataFrame(chosen, index=pd.Index(model.kept_, name="subset")), "08-members", decimals=0
)
display_markdown(f"Together the members were trained on {model.coverage_:.0%} of the rows.")

# %% [markdown]
# Sorted by cluster, $D$ has pale blocks on its diagonal. From the top, they are the subsets that
# need both the blood test and the scan, the blood test only, neither, and the scan only. The
# fraction of the rows that at least one member was trained on is the *coverage* (not the rule
# coverage of the fuzzy classifiers). The paper asks for 100%, but no step guarantees it.
# [Notebook 10](10_cluster_validity.ipynb) measures how well the clusters are separated.
#
# Change the number of subsets (in a running notebook). With one, you get the best single member;
# with as many as the pool holds, every subset is selected, and only pruning (section 6) removes
# any.


# %% tags=["nbval-ignore-output"]
def explore(n_subsets=4):
    display_result(
        plots.plot_clusters(mv.SelectionFusionClassifier(n_subsets, random_state=0).fit(X, y))
    )


display_controls(explore, n_subsets=(1, len(model.pool_)))

# %% [markdown]
# The paper suggests 6 to 10 subsets, and our default is 8. Its discussion also names the *elbow*
# rule: add clusters until the within-cluster variance stops falling quickly. We can try that rule,
# and also test the assumption of section 3 above, that distant subsets misclassify different rows.

# %%
by_elbow = mv.SelectionFusionClassifier("elbow", random_state=0).fit(X, y)
pairs = np.triu_indices(len(model.pool_), 1)
disagreement = (model.errors_[:, None] != model.errors_).mean(axis=2)
correlation = np.corrcoef(model.distances_[pairs], disagreement[pairs])[0, 1]
display_markdown(
    f"The elbow rule takes {by_elbow.cvi_.k} clusters. Over the {len(pairs[0])} pairs of members, "
    f"distance and disagreement have a correlation of {correlation:z.1f}, where 1 would mean that "
    "one determines the other."
)

# %% [markdown]
# ## 6. Pruning (the paper's section 3.5)
#
# $D$ ignores which features are informative, so a selected member may be useless. The paper gives
# two examples, on a dataset with two informative features and some noise.
#
# 1. Half of the rows lack the first informative feature, and the rest lack the second. The noise
#    alone is then a subset, and the largest, but its member is **weak**.
# 2. Half of the rows lack only the noise. The subsets with and without it are far apart in $D$, but
#    their members make the same predictions: one is **redundant**.
#
# The paper has one noise feature; we use two, since our subsets need two features.

# %%
rare = (np.arange(200) % 3 == 0).astype(int)
values = np.random.default_rng(1).normal(size=(200, 4)) + np.outer(rare, [4, 4, 0, 0])
first = pd.DataFrame(values, columns=["good 1", "good 2", "noise 1", "noise 2"])
second = first.copy()
first.loc[:99, "good 1"] = first.loc[100:, "good 2"] = np.nan
second.loc[:99, ["noise 1", "noise 2"]] = np.nan

# %% [markdown]
# The paper states the aim but no procedure. Ours takes the selected members from best to worst, and
# always keeps the first. A later one is weak if it does no better than predicting the majority
# class, and redundant if it agrees with a kept member on 98% of the rows.

# %%
verdicts = {}
for example, dataset in {1: first, 2: second}.items():
    fitted = mv.SelectionFusionClassifier(random_state=0).fit(dataset, rare)
    for subset, verdict in zip(fitted.chosen_, fitted.pruning_, strict=True):
        names = ", ".join(dataset.columns[fitted.pool_.attributes[subset]])
        verdicts[example, names] = (
            fitted.pool_.rows[subset].sum(),
            fitted.errors_[subset].sum(),
            verdict,
        )
verdicts = pd.DataFrame(verdicts, index=["rows", "errors in 200", "verdict"]).T
display_result(verdicts.rename_axis(["example", "features"]), "08-pruning")
with check_claims():
    assert list(verdicts["verdict"]) == ["kept", "kept", "weak", "kept", "redundant"]

# %% [markdown]
# Both results match the paper. In example 1 even the good members make many errors, since each is
# also evaluated on the hundred rows that lack its one informative feature. The test for weakness
# has no margin: predicting the majority class makes 67 errors, and a member that makes 65 by chance
# is kept. To see that happen, generate the data with `default_rng(0)`.
#
# ## 7. Fusion (Eqs 9 to 13)
#
# A new patient arrives, with two missing values. Her values are on the scale of the training data,
# where the class `well` has mean 0.

# %%
patient = pd.DataFrame([[0.5, 0.6, np.nan, 1.6, np.nan]], columns=X.columns, index=["new"])
display_result(patient, "08-patient", decimals=1)

# %% [markdown]
# Each member votes, after imputing the mean for any feature that she lacks. A member with none of
# her observed features *abstains*. Eq. 9 weights member $i$ by $1/\varphi_i$, and we normalise the
# weights to sum to 1. Here $\varphi_i$ is the member's expected error *on this patient*, which
# depends on two quantities:
#
# - the **overlap** $u_i$, the number of the member's features that are observed for her;
# - the member's held-out errors $e_i$ on her $m$ nearest training rows. We take $m = \sqrt n$,
#   rounded up: 8 of the $n = 60$ rows. The distance between two rows uses the features observed in
#   both (Eq. 12).
#
# $$\varphi_i = \frac{e_i + 1/2}{m + 1} \cdot \frac{1}{u_i}$$
#
# Adding 1/2 and 1 smooths the error rate, so that a member without errors has a finite weight. By
# hand:

# %%
scaler = StandardScaler().fit(X)
distances = nan_euclidean_distances(scaler.transform(patient), scaler.transform(X))[0]
nearest = np.argsort(distances, kind="stable")[:8]
errors = model.errors_[model.kept_][:, nearest].sum(axis=1)
overlaps = np.array([patient[list(names)].count().sum() for names in model.subsets_])
with np.errstate(divide="ignore"):  # an overlap of 0 gives an infinite phi, and so a weight of 0
    phi = (errors + 0.5) / (8 + 1) / overlaps
by_hand = (1 / phi) / (1 / phi).sum()

# %%
explanation = model.explain(patient)
steps = explanation.loc["new"].astype({"overlap": int}).assign(errors=errors, phi=phi)
steps = steps.rename(columns={"attributes": "features"})
display_result(
    steps[["features", "overlap", "errors", "phi", "weight", "vote"]], "08-weights", decimals=3
)
probabilities = pd.Series(model.predict_proba(patient)[0], index=model.classes_)
display_markdown(
    f"The prediction is **{probabilities.idxmax()}**, with {probabilities.max():.0%} of the weighted vote."
)
with check_claims():
    assert np.allclose(explanation["weight"], by_hand)

# %% [markdown]
# `explain` gives the same weights as our calculation. A class's probability is the total weight of
# the members that vote for it.
#
# This is a *repaired* rule. As printed, Eqs 11 and 13 average the errors of all training rows,
# weighted **by their distance**. The farthest rows then count most, although the text speaks of the
# "vicinity". `mode="literal"` follows the printed equations, and `mode="equal"` is an unweighted
# vote.

# %%
explanations = {
    mode: mv.SelectionFusionClassifier(4, mode=mode, random_state=0).fit(X, y).explain(patient)
    for mode in ("repaired", "literal", "equal")
}
display_result(plots.plot_fusion_weights(explanations), "08-weights-by-mode")
with check_claims():
    assert explanations["equal"].groupby("vote")["weight"].sum().tolist() == [0.5, 0.5]

# %% [markdown]
# With equal weights the vote is tied. The repaired and the literal rule both break the tie in
# favour of the members that use her scan, her most informative value; the repaired rule does so by
# a larger margin.
#
# ## 8. Two limits
#
# A complete dataset has one subset and so one member, and the method should reduce to an ordinary
# SVM. At the other extreme, on a row with nothing observed every member abstains, and the predicted
# probabilities are the training class frequencies.

# %%
wine, cultivar = mv.load_dataset("wine")
fusion = mv.SelectionFusionClassifier(random_state=0).fit(wine[::2], cultivar[::2])
plain = make_pipeline(StandardScaler(), SVC()).fit(wine[::2], cultivar[::2])
agreement = np.mean(fusion.predict(wine[1::2]) == plain.predict(wine[1::2]))
prior = model.predict_proba(patient * np.nan)[0]
print(f"Complete data: {len(fusion.subsets_)} member, {agreement:.0%} agreement with an SVM")
print(f"Nothing observed: probabilities {prior.round(2)}")
with check_claims():
    assert (len(fusion.subsets_), agreement) == (1, 1)
    assert np.allclose(prior, 0.5)

# %% [markdown]
# ## 9. Where we depart from the paper, and why
#
# | The paper | Here | Why |
# |---|---|---|
# | Up to $2^p - 1$ subsets, within unstated bounds | A random pool of 60 | Too many to enumerate |
# | k-means on $D$ | k-means on the rows of $D$ | k-means needs coordinates |
# | Errors on the training rows | Held-out errors | Training error is too optimistic |
# | Pruning has aims but no procedure | The two tests of section 6 | They reproduce its examples |
# | Eq. 11: far rows count most | The nearest rows count | Its text asks for the vicinity |
# | Eqs 10 and 11: the training rows' overlap | The new row's overlap | Its text asks for that too |
# | $\varphi$ can be 0 | A smoothed error rate | Eq. 9 would divide by zero |
# | Eq. 9 sums over the whole pool | One member per cluster | Otherwise clustering has no effect |
# | Two classes; labels are averaged | Any number, by votes | Classes 1 and 3 do not average to 2 |
#
# ## Exercises
#
# ### Exercise 1 (predict)
#
# One subset has 30 rows and another has 20, of which 10 are in both. What is their distance $D$?

# %%
answer_1 = ...

# %% [markdown] tags=["solution"]
# The shared rows are a third of the larger subset, so $D = (1 - 1/3) / (1 + 1/3)$.

# %% tags=["solution"]
answer_1 = 0.5


# %%
def compute_expected():
    return subset_distances(np.array([np.arange(40) < 30, np.arange(40) >= 20]))[0, 1]


check_answer(
    answer_1,
    compute_expected,
    tolerance=0.01,
    hint="Divide the shared rows by the size of the larger subset, then use Eq. 5.",
)

# %% [markdown]
# ### Exercise 2 (modify)
#
# Change the patient of section 7 so that only her blood test is known, with the value 2.0. How many
# of `model`'s members abstain? Predict it from the table of members, then check with `explain`.

# %%
answer_2 = ...

# %% [markdown] tags=["solution"]
# A member abstains when its overlap is 0, so only those that were trained with the blood test vote.

# %% tags=["solution"]
blood_only = (patient * np.nan).assign(blood=2.0)
answer_2 = (model.explain(blood_only)["overlap"] == 0).sum()


# %%
def compute_expected():
    model = mv.SelectionFusionClassifier(4, random_state=0).fit(*make_hospital_dataset())
    return sum("blood" not in names for names in model.subsets_)


check_answer(
    answer_2,
    compute_expected,
    hint="Set the other four values to np.nan, and count the overlaps of 0 in model.explain.",
)

# %% [markdown]
# ### Exercise 3 (extend)
#
# How much could perfect weights gain? `model.errors_[i, j]` is true if the member of subset `i`
# misclassifies training row `j`, and `model.kept_` holds the indices of the members that vote.
# Compute the accuracy of the oracle of section 3 above on the training rows, as a fraction from 0
# to 1.

# %%
answer_3 = ...

# %% [markdown] tags=["solution"]
# The oracle fails only where every member does. It is an upper bound that no real rule reaches,
# because selecting a correct member requires the row's label.

# %% tags=["solution"]
answer_3 = 1 - model.errors_[model.kept_].all(axis=0).mean()


# %%
def compute_expected():
    model = mv.SelectionFusionClassifier(4, random_state=0).fit(*make_hospital_dataset())
    return np.mean([not all(errors) for errors in model.errors_[model.kept_].T])


check_answer(
    answer_3,
    compute_expected,
    tolerance=0.006,
    hint="In model.errors_[model.kept_], find the fraction of columns with at least one False.",
)

# %% [markdown]
# ## Recap
#
# - A subset is a set of features with all the rows that observe them. Its member is trained on
#   observed values only; mean imputation is used only to predict an incomplete row.
# - Clustering the subsets by their rows, and taking the best of each cluster, aims at members that
#   are both accurate and diverse. Pruning removes weak and redundant members.
# - A member's weight grows with the number of its features that the new row observes, and with its
#   accuracy on the nearest training rows.
#
# The drawback is that no member uses all the data. The effect on accuracy is the subject of [09.
# Selection-fusion against its baselines](09_selection_fusion_results.ipynb).

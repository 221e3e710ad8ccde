# %% [markdown]
# # 02. Fuzzy rules and Chi's method
#
# **How can a classifier be a list of sentences, and why does a missing value stop it?**
#
# "If the temperature is high and the pulse is high, the patient is ill." Anyone can read that rule
# and argue with it. To compute with it we must say what *high* means, what *and* means, and what
# happens when two rules disagree. The answers make a *fuzzy rule-based classification system*. This
# notebook covers sections 2 and 2.1 of the first paper, and the part of 2.4 that is about Chi.
#
# **Goals**
#
# - Compute a membership, a rule's degree and a rule's weight by hand.
# - Learn rules with Chi's method, read them, and explain one prediction.
# - See why the method covers fewer new samples as the number of features grows.
#
# **Prerequisites**: `fit`, `predict` and cross-validation in scikit-learn, and
# [notebook 01](01_missing_values.ipynb) on missing values. The notebook runs in seconds.

# %%
import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

import mvstudy as mv
from mvstudy import plots
from mvstudy.base import Schema
from mvstudy.course import (
    check_answer,
    check_claims,
    display_controls,
    display_markdown,
    display_result,
    display_rules,
)
from mvstudy.fuzzy import Terms

# %% [markdown]
# ## 1. Fuzzy sets and memberships
#
# Here are six patients. Each row is a *sample*, each column is a *feature*, and the *class* is what
# we want to predict.

# %%
ward = pd.DataFrame(
    {"temperature": [36, 36.5, 37.5, 38, 38.5, 40], "pulse": [60, 66, 84, 90, 96, 120]},
    index=["Ann", "Ben", "Cy", "Di", "Ed", "Flo"],
)
state = pd.Series(["well", "well", "well", "ill", "ill", "ill"], ward.index, name="class")
display_result(ward.join(state), "02-ward", decimals=1)

# %% [markdown]
# A decision tree might call 38.99 degrees "not high" and 39.01 "high". A *fuzzy set* has no such
# threshold: each value belongs to it with a *membership* between 0 (not at all) and 1 (fully). A
# fuzzy set with a name, like *high*, is a *term*, and the terms that together cover a feature are
# its *partition*.
#
# We use triangles. Spread three peaks evenly over the training range, here at 36, 38 and 40, so
# that they are $h = 2$ apart. The membership of a value $x$ in the term with its peak at $c$ is
#
# $$\mu(x) = \max\left(0,\ 1 - \frac{|x - c|}{h}\right).$$
#
# A value outside the training range is first clipped to it, so 41 degrees is fully *high*. Work out
# Cy's three memberships, at 37.5 degrees, before you look.

# %%
display_result(plots.plot_partitions(ward["temperature"], value=37.5), "02-memberships")

# %% [markdown]
# Cy is 0.75 *medium* and 0.25 *low*. Notice that at most two terms are above zero anywhere, and
# that they sum to 1. They are not probabilities: we know Cy's temperature exactly, and it is the
# words that are vague. The module's `Terms` gives the same numbers, for both features.

# %%
schema, values = Schema.infer(ward)  # each feature's range, and the data as an array
terms = Terms(schema, sizes=(3,))
term_indices = [*terms.get_feature_terms(0), *terms.get_feature_terms(1)]
names = [terms.format_condition(term) for term in term_indices]
memberships = pd.DataFrame(terms.compute_memberships(values)[term_indices], names, ward.index)
display_result(memberships, "02-membership-table")
with check_claims():
    assert memberships["Cy"].tolist()[:3] == [max(0, 1 - abs(37.5 - c) / 2) for c in (36, 38, 40)]

# %% [markdown]
# The interval in brackets is where a term has the highest membership of its partition, at least
# 0.5. The term reaches beyond it: 37.5 is not "below 37", yet it is still a little *low*.
#
# Move the value and change the number of terms. (Sliders need a running notebook.)


# %% tags=["nbval-ignore-output"]
def draw_partition(temperature=37.5, n_terms=3):
    display_result(plots.plot_partitions(ward["temperature"], (n_terms,), temperature))


display_controls(draw_partition, temperature=(36.0, 40.0, 0.1), n_terms=(2, 7))

# %% [markdown]
# ## 2. A rule, its degree and its weight
#
# A *rule* (the paper's Eq. 1) has one condition per feature, a class and a weight:
#
# > IF temperature is *medium* AND pulse is *medium* THEN ill, with weight $w$.
#
# The IF part is the *antecedent* and the THEN part the *consequent*. A sample matches the
# antecedent to a *degree*. The operation that stands for AND is called a *T-norm*; the study
# multiplies the memberships, and the usual alternative takes their minimum. A rule *fires* on a
# sample when the degree is above zero. Cy matches this one to $0.75 \times 0.8 = 0.6$.

# %%
degree = memberships.iloc[1] * memberships.iloc[4]  # both medium
display_result(pd.DataFrame({"degree": degree, "class": state}), "02-degrees")

# %% [markdown]
# The rule fires on well patients too, so it should not be trusted fully. Add up its degrees within
# each class: $S_{ill} = 1 + 0.6 = 1.6$ and $S_{well} = 0.05 + 0.6 = 0.65$. The weight is the
# *penalised certainty factor*,
#
# $$w = \frac{S_{\text{own class}} - S_{\text{other classes}}}{S_{\text{all classes}}}
#     = \frac{1.6 - 0.65}{2.25} \approx 0.42.$$
#
# It is 1 for a rule that only ever fires on its own class, 0 for one that matches the other classes
# just as much, and negative for one that matches them more.
#
# ## 3. Chi's method
#
# Three terms on each of two features divide the plane into a grid of nine *cells*, one for each
# pair of terms. Chi's method, named after its first author, makes a rule for each cell that holds a
# training sample:
#
# 1. Each sample generates a candidate rule: its term of highest membership for each feature, and
#    its own class.
# 2. Each rule is weighted as above.
# 3. Where rules share an antecedent, the one with the largest weight is kept, provided that its
#    weight is positive.
#
# Cy generates "medium, medium, so *well*", with weight $-0.42$; Di and Ed generate the same
# antecedent with *ill*, and that rule is kept.

# %%
chi = mv.ChiClassifier().fit(ward, state)
display_rules(chi.rules_)
with check_claims():
    assert np.isclose(chi.rules_.weights[1], (1.6 - 0.65) / 2.25)

# %% [markdown]
# Two more numbers describe each rule, both weighting a sample by its degree. *Support* is the
# fraction of all samples that match the rule and have its class, here $1.6 / 6$. *Confidence* is
# how often the rule is correct when it fires, here $1.6 / 2.25$.
#
# ## 4. The winning rule
#
# A new sample may fire several rules. Each has a *strength*, its weight times its degree, and the
# strongest, the *winning rule*, gives the class. Take Gus, at 37 degrees with a pulse of 78:
#
# | Rule | Degree | Weight | Strength |
# |---|---|---|---|
# | 0: low, low, so well | 0.5 × 0.4 = 0.2 | 1 | **0.2** |
# | 1: medium, medium, so ill | 0.5 × 0.6 = 0.3 | 0.42 | 0.13 |
#
# Gus matches rule 1 better, but rule 0 has the larger weight, and wins. Hal, at 36 degrees with a
# pulse of 100, resembles no training sample.

# %%
new = pd.DataFrame({"temperature": [37, 36], "pulse": [78, 100]}, index=["Gus", "Hal"])
explained = chi.explain(new)
display_result(explained, "02-explanation")
with check_claims():
    assert np.allclose(explained["strength"], [0.2, 0])

# %% [markdown]
# No rule fires on Hal: he is *uncovered*. The method does not say what to do then. KEEL, the Java
# tool in which the study ran, gives no answer and counts an error. We take the class of the rule
# whose peaks are nearest, and `chi.covered(new)` tells you when that happened.
#
# ## 5. The grid and its decisions
#
# Now real data: two measurements of 150 iris flowers. Colouring each point of the plane by its
# predicted class gives the *decision surface*.

# %%
iris, species = mv.load_dataset("iris")
petals = iris[["petallength", "petalwidth"]]
iris_chi = mv.ChiClassifier().fit(petals, species)
display_result(plots.plot_rule_grid(iris_chi, petals, species), "02-rule-grid")
display_result(iris_chi.rules_.to_frame(), "02-iris-rules")

# %% [markdown]
# The cells on the left are rectangles, but some decision boundaries on the right are curved,
# because neighbouring rules overlap and the stronger one wins. Notice that a rule reaches well into
# the empty cells beside it. `plot_rules` draws any rule set; each small shape is a term over its
# feature's range.

# %%
display_result(plots.plot_rules(iris_chi), "02-rule-cards")

# %% [markdown]
# More terms (`n_labels`) give smaller cells. The decision boundaries follow the training samples
# more closely, there are more rules to read, and the white areas, in which no rule fires, grow.

# %%
grids = {f"{n} terms": mv.ChiClassifier(n_labels=n).fit(petals, species) for n in (2, 5, 9)}
display_result(plots.plot_decisions(grids, petals, species), "02-finer-grids")
sizes = {name: (len(m.rules_), 100 * m.score(petals, species)) for name, m in grids.items()}
sizes = pd.DataFrame(sizes.values(), list(sizes), ["rules", "training accuracy (%)"])
display_result(sizes, "02-finer-grids", decimals=1)

# %% [markdown]
# ## 6. Where it fails: many features
#
# With $p$ features the grid has $3^p$ cells, over a billion for $p = 19$, and there is at most one
# rule per training sample. One membership of zero makes the product zero, so a new sample must
# resemble some training sample in *every* feature.
#
# Let us measure that on four of the study's datasets, by 10-fold cross-validation. We use mean/mode
# imputation (the paper's MC), fitted on the training samples only: each missing value becomes its
# feature's mean or most frequent category. `nominal="codes"` is the study's setting: it numbers a
# feature's categories 0, 1, 2, ... and lays the triangles over those numbers. The default gives
# each category its own *crisp* term, whose membership is 0 or 1. We score the uncovered test
# samples both ways: as errors, and by the nearest rule.


# %%
def score_fold(X, y, train, test):
    imputer = mv.make_imputer("MC").fit(X.iloc[train])
    X = imputer.transform(X)
    model = mv.ChiClassifier(nominal="codes").fit(X.iloc[train], y.iloc[train])
    correct, covered = model.predict(X.iloc[test]) == y.iloc[test], model.covered(X.iloc[test])
    return {
        "rules per 100 samples": len(model.rules_) / len(train),
        "covered (%)": covered.mean(),
        "accuracy, uncovered = error (%)": (correct & covered).mean(),
        "accuracy, nearest rule (%)": correct.mean(),
    }


# %%
folds, scores = StratifiedKFold(10, shuffle=True, random_state=0), {}
for name in ["wisconsin", "cleveland", "hepatitis", "horse-colic"]:
    X, y = mv.load_dataset(name)
    per_fold = 100 * pd.DataFrame([score_fold(X, y, *fold) for fold in folds.split(X, y)])
    scores[f"{name}, p={X.shape[1]}"] = per_fold.agg(["mean", "std"]).unstack()
scores = pd.DataFrame(scores).T
display_result(scores, "02-coverage", decimals=1)

# %%
narrow, wide = scores.xs("mean", axis=1, level=1).iloc[[0, -1]].to_numpy()
narrow_name, wide_name = (label.partition(",")[0] for label in scores.index[[0, -1]])
display_markdown(
    f"On {narrow_name} some rule fires on {narrow[1]:.0f}% of the test samples; on {wide_name}, on "
    f"{wide[1]:.0f}%. There the same model is {wide[2]:.0f}% or {wide[3]:.0f}% accurate, depending "
    f"only on how uncovered samples are scored. It has {wide[0]:.0f} rules per 100 samples."
)
with check_claims():
    assert wide[0] > 90

# %% [markdown]
# With nearly one rule per sample, the model has memorised the data rather than summarised it.
#
# **Beside the paper.** Its section 5.1 finds that Chi's accuracy varies widely between missing-data
# methods. Keep this table in mind there. Where uncovered samples count as errors, an imputer can
# raise the score merely by making samples more alike, so that more of them are covered.
# [Notebook 05](05_imputation_comparison.ipynb) runs that comparison.
#
# ## 7. Missing values
#
# A sample with no pulse belongs to no cell of the grid, so it cannot generate a rule. The paper's
# section 2.4 therefore holds that Chi's method cannot handle missing values, and scores it zero
# without imputation. Our classifier raises an error that names the remedy.

# %%
try:
    mv.ChiClassifier().fit(ward.assign(pulse=[60, 66, None, 90, 96, 120]), state)
except ValueError as error:
    print(error)

# %% [markdown]
# ## Exercises
#
# ### Exercise 1 (predict)
#
# Ivy has a temperature of 39.5 and a pulse of 105. On paper, from the ward's three rules in section
# 3, what is the strength of her winning rule?

# %%
answer_1 = ...

# %% [markdown] tags=["solution"]
# She is 0.75 *high* in temperature and 0.5 *high* in pulse, and rule 2 has weight 1. Rule 1 reaches
# only 0.25 × 0.5 × 0.42.

# %% tags=["solution"]
answer_1 = 0.75 * 0.5 * 1


# %%
def compute_expected():
    return np.interp(39.5, [38, 40], [0, 1]) * np.interp(105, [90, 120], [0, 1])


check_answer(
    answer_1,
    compute_expected,
    tolerance=0.006,
    hint="The pulse's peaks are 60, 90 and 120. Multiply two memberships and a weight.",
)

# %% [markdown]
# ### Exercise 2 (modify)
#
# Refit the ward's model with `t_norm="minimum"`. What is the weight of the "medium, medium" rule
# now? Can you get the same number by hand?

# %%
answer_2 = ...

# %% [markdown] tags=["solution"]
# The degrees become 0.2 for Ben, 0.75 for Cy and Ed, and 1 for Di, so the weight is (1.75 − 0.95) /
# 2.7. The minimum gives distant samples higher degrees, so the rule's certainty factor is lower.

# %% tags=["solution"]
answer_2 = mv.ChiClassifier(t_norm="minimum").fit(ward, state).rules_.weights[1]


# %%
def compute_expected():
    temperature = np.interp([36, 36.5, 37.5, 38, 38.5, 40], [36, 38, 40], [0, 1, 0])
    pulse = np.interp([60, 66, 84, 90, 96, 120], [60, 90, 120], [0, 1, 0])
    well, ill = np.minimum(temperature, pulse).reshape(2, 3).sum(axis=1)
    return (ill - well) / (ill + well)


check_answer(
    answer_2,
    compute_expected,
    tolerance=0.006,
    hint="Pass t_norm to mv.ChiClassifier, read rules_.weights, and give two decimals or more.",
)

# %% [markdown]
# ### Exercise 3 (extend)
#
# Does the number of features alone reduce coverage? `sonar` has 60 numeric features and no missing
# values. Train with five terms on its even rows, using only the first $p$ columns, and measure the
# fraction of odd rows that is covered. Give a list of the fractions for $p$ = 5, 20 and 60.

# %%
sonar, target = mv.load_dataset("sonar")
answer_3 = ...

# %% [markdown] tags=["solution"]
# The rows are the same each time. Every added feature is one more chance of a zero in the product.

# %% tags=["solution"]
answer_3 = []
for p in (5, 20, 60):
    model = mv.ChiClassifier(n_labels=5).fit(sonar.iloc[::2, :p], target[::2])
    answer_3.append(model.covered(sonar.iloc[1::2, :p]).mean())


# %%
def compute_expected():
    X, y = mv.load_dataset("sonar")
    subsets = [X.iloc[:, :p] for p in (5, 20, 60)]
    tables = [mv.ChiClassifier(5).fit(s[::2], y[::2]).explain(s[1::2]) for s in subsets]
    return [(table["strength"] > 0).mean() for table in tables]


check_answer(
    answer_3,
    compute_expected,
    tolerance=0.006,
    hint="Fit with n_labels=5 on sonar.iloc[::2, :p], and take the mean of model.covered.",
)

# %% [markdown]
# ## Recap
#
# - A term gives each value a membership, a rule multiplies memberships into a degree, and the rule
#   with the largest weight × degree decides.
# - Chi's method makes one rule per occupied cell. On a few features that is quick and readable.
# - With many features it generates almost one rule per sample and leaves many new samples
#   uncovered, so always ask how those were scored. It cannot handle missing values.
#
# The next two classifiers avoid the grid, one by leaving conditions out and one by widening them:
# [03. FH-GBML and PDFC](03_fhgbml_and_pdfc.ipynb).

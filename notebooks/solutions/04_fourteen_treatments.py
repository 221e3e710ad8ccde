# %% [markdown]
# # 04. Fourteen missing-data methods
#
# **A value is missing. What could replace it, and how does each choice change the dataset?**
#
# The first paper compares fourteen missing-data methods, which it calls *treatments* (its section
# 3.2 and Table 2). Two impute nothing. The other twelve are *imputers*: they replace each missing
# value with an estimate, the *imputed value*. We compute each by hand on one small dataset, then
# plot its results on a larger one.
#
# **Goals**
#
# - Compute each method's imputed value, and state the idea behind it.
# - Recognise how each family of methods distorts the data's distribution.
# - Know which methods read the class label, and why that needs care on test data.
#
# **Prerequisites**: [notebook 01](01_missing_values.ipynb) and linear regression. Section 7 uses a
# little matrix algebra. The notebook runs in seconds.

# %%
import numpy as np
import pandas as pd
from sklearn.impute import KNNImputer
from sklearn.svm import SVR

import mvstudy as mv
from mvstudy import plots
from mvstudy.course import (
    check_answer,
    check_claims,
    check_predicate,
    display_controls,
    display_markdown,
    display_result,
    make_pressure_dataset,
)
from mvstudy.study import PAPER_IMPUTERS, study_imputers

# %% [markdown]
# ## 1. Two example datasets
#
# Here are ten patients, with two features, age and blood pressure, and a class. An eleventh is 62
# and ill, and her pressure is missing. Write down your own estimate before reading on.

# %%
ward = pd.DataFrame({"age": [20, 25, 30, 35, 40, 60, 65, 70, 75, 80]})
ward["pressure"] = [110, 118, 115, 125, 122, 140, 150, 146, 160, 154]
state = pd.Series(["well"] * 5 + ["ill"] * 5)
patient = pd.DataFrame({"age": [62], "pressure": [np.nan]}, index=[10])
all_patients = pd.concat([ward, patient])
display_result(all_patients.assign(state=[*state, "ill"]), "04-ward", decimals=0)

# %% [markdown]
# Imputers are scikit-learn transformers. The function below fits one on the ten patients and
# imputes the pressure of the eleventh, passing her class to the methods that use it. It then checks
# that the module agrees with our hand calculation.

# %%
imputed_values = {}


def check_imputation(name, expected, **settings):
    imputer = mv.make_imputer(name, **settings).fit(ward, state)
    if hasattr(imputer, "fill_with_labels"):
        row = imputer.fill_with_labels(patient, ["ill"])
    else:
        row = imputer.transform(patient)
    imputed_values[name] = row.pressure.item()
    print(f"{name}: {expected:.1f} by hand, {imputed_values[name]:.1f} from the module")
    with check_claims():
        assert abs(imputed_values[name] - expected) < 0.1


# %% [markdown]
# One missing value shows the arithmetic; many show a method's effect on the distribution. So we
# also generate a synthetic dataset of 200 people, whose pressure rises with age along a curve and
# is 15 higher if they are ill, which the old more often are. We remove about a quarter of the
# pressures completely at random. This is *amputation*: the true values remain known to us.

# %%
complete, incomplete, ill = make_pressure_dataset(n_samples=200, missing_rate=0.25, random_state=1)


def impute_as_published(imputer, X, y):
    """Impute X by the published protocol: a class-aware imputer reads each row's label in y."""
    if hasattr(imputer, "fill_with_labels"):
        return imputer.fit(X, y).fill_with_labels(X, y)
    return imputer.fit_transform(X)


imputed = {
    name: impute_as_published(mv.make_imputer(name), incomplete, ill) for name in PAPER_IMPUTERS
}


def plot_methods(*names):
    return plots.plot_imputations(complete, incomplete, {name: imputed[name] for name in names})


# %% [markdown]
# ## 2. No imputation: DNI and IM
#
# **Do not impute (DNI)** leaves the value missing, so the classifier must handle it. Of the paper's
# three classifiers, only FH-GBML can: it treats a missing value as "don't care" ([notebook
# 03](03_fhgbml_and_pdfc.ipynb)).
#
# **Ignore missing (IM)**, usually called *complete-case analysis*, deletes every incomplete row.
# That discards our patient's observed age and class too.

# %%
imputed.update(DNI=incomplete, IM=incomplete.dropna())
print(f"Patients: DNI keeps {len(all_patients)} rows and IM keeps {len(all_patients.dropna())}.")
print(f"Synthetic: DNI keeps {len(incomplete)} rows and IM keeps {len(incomplete.dropna())}.")
display_result(plot_methods("DNI", "IM"), "04-synthetic-dni-im")

# %% [markdown]
# Blue dots are complete rows, and grey crosses are the amputed values. DNI keeps those rows with
# only an age: the ticks along the horizontal axis. IM preserves the distribution, but only because
# these values are missing completely at random.
#
# ## 3. Mean/mode imputation: MC and CMC
#
# **Most common (MC)** imputes a numeric feature with its mean, and a categorical feature with its
# *mode*, the most frequent category. **Concept most common (CMC)** does the same within the row's
# class; "concept" is an old term for class. All ten pressures sum to 1,340, and those of the five
# ill patients to 750.

# %%
check_imputation("MC", 1340 / 10)
check_imputation("CMC", 750 / 5)
display_result(plot_methods("MC", "CMC"), "04-synthetic-mc-cmc")

# %% [markdown]
# MC's imputed values form one horizontal line, whatever the age. CMC's form one line per class.
# Notice that **a CMC imputed value reveals the class**: the upper line is ill and the lower one is
# well. Section 10 returns to this.
#
# ## 4. Nearest neighbours: KNNI and WKNNI
#
# **k-nearest-neighbour imputation (KNNI)** finds the $k$ nearest rows in which the missing feature
# is observed, the *donors*, and imputes their mean or mode. The distance uses the features that are
# observed in both rows:
#
# $$d^2 = \frac{p}{s} \sum_{j \text{ shared}} \delta_j^2$$
#
# Here $s$ of the $p$ features are observed in both, and the factor $p/s$ stops a row from seeming
# near just because $s$ is small. For a numeric feature, $\delta_j$ is the difference as a fraction
# of the feature's range. For a categorical one it is 0 if the two agree and 1 if not.
#
# With $k = 3$, our patient's donors are 60, 65 and 70 years old: 2, 3 and 8 years from her.
# **Weighted KNNI (WKNNI)** gives the nearer ones more influence, with weights $1/d$.

# %%
weights = pd.Series([1 / 2, 1 / 3, 1 / 8], index=[5, 6, 7])
check_imputation("KNNI", (140 + 150 + 146) / 3, n_neighbors=3)
check_imputation("WKNNI", (140 / 2 + 150 / 3 + 146 / 8) / weights.sum(), n_neighbors=3)
display_result(plots.plot_donors(ward, 62, weights, imputed_values["WKNNI"]), "04-donors")

# %% [markdown]
# The rings show WKNNI's weights: the 60-year-old has over half of the total. On the synthetic data,
# with the study's $k = 10$, both methods follow the curve without a model of its shape. WKNNI's
# imputed values vary more, since one very close donor can dominate.

# %%
display_result(plot_methods("KNNI", "WKNNI"), "04-synthetic-neighbours")

# %% [markdown]
# How many donors are best? Move the slider. With one, the imputed value is a copy, noise included.
# With 150, nearly every complete row, KNNI is almost MC, while WKNNI still favours the nearest.


# %% tags=["nbval-ignore-output"]
def plot_neighbor_imputations(k=10):
    datasets = {
        name: mv.make_imputer(name, n_neighbors=k).fit_transform(incomplete) for name in knn_names
    }
    display_result(plots.plot_imputations(complete, incomplete, datasets))


knn_names = ("KNNI", "WKNNI")
display_controls(plot_neighbor_imputations, k=(1, 150))

# %% [markdown]
# To quantify this, we define the *imputation error*: the root mean square of imputed minus true
# values, in standard deviations of the feature. Perfect imputation scores 0, and MC about 1.


# %%
def compute_error(X_imputed, X_true=complete, X_incomplete=incomplete):
    residuals = ((X_imputed - X_true) / X_true.std()).to_numpy()[X_incomplete.isna()]
    return np.sqrt(np.mean(residuals**2))


by_k = pd.DataFrame(index=pd.Index([1, 2, 5, 10, 20, 50, 150], name="k"))
for name in knn_names:
    imputers = [mv.make_imputer(name, n_neighbors=k) for k in by_k.index]
    by_k[name] = [compute_error(imputer.fit_transform(incomplete)) for imputer in imputers]
display_result(plots.plot_error_curves(by_k), "04-error-by-k")
display_result(by_k.T, "04-error-by-k")

# %% [markdown]
# The minimum is broad: any moderate $k$ works, and weighting reduces the cost of one too large.
#
# ## 5. Clustering: KMI and FKMI
#
# **k-means imputation (KMI)** first partitions the rows into $K$ *clusters* of similar rows. Each
# has a *centre*, the mean of its members. A missing value is copied from the nearest member of the
# row's cluster. With $K = 2$ the patients split into the young, centred on age 30 and pressure 118,
# and the old, centred on 70 and 150. Our patient is assigned to the old, whose nearest member is
# the 60-year-old.
#
# **Fuzzy k-means imputation (FKMI)** lets a row belong to every cluster to a degree, its
# *membership* $u$, which is proportional to $d^{-2/(m-1)}$ for a centre at distance $d$. With the
# study's *fuzziness* $m = 1.5$ that is $d^{-4}$. It imputes the centres' mean, weighted by $u$. The
# centres are nearly KMI's here, 32 and 8 years from our patient. The figure uses the study's
# $K$: 10 for KMI and 3 for FKMI.

# %%
check_imputation("KMI", 140, n_clusters=2)
u = np.array([32.0, 8.0]) ** -4
u /= u.sum()
print(f"Memberships: {u[0]:.3f} young, {u[1]:.3f} old")
check_imputation("FKMI", u[0] * 118 + u[1] * 150, n_clusters=2)
display_result(plot_methods("KMI", "FKMI"), "04-synthetic-clusters")

# %% [markdown]
# KMI imputes other people's observed values, so they vary as much as the true ones. That does not
# make each one accurate. FKMI's form a smoothed step function, with a step for each of its three
# centres.
#
# ## 6. Prediction from the class and the features: SVMI and EC
#
# **Support vector machine imputation (SVMI)** swaps the roles: the incomplete feature becomes the
# target, and the class becomes a predictor. The model is scikit-learn's `SVR`, a nonlinear
# *support vector regression*, on features scaled to [0, 1]: our patient's age becomes
# $(62 - 20)/60 = 0.7$.

# %%
scaled = (ward - [20, 110]) / [60, 50]
predictors = np.column_stack([scaled.age, state == "ill", state == "well"])
svr = SVR(C=1, gamma=1 / 2, epsilon=0.001).fit(predictors, scaled.pressure)
check_imputation("SVMI", 110 + 50 * svr.predict([[0.7, 1, 0]]).item())

# %% [markdown]
# **Event covering (EC)** uses only counts. It discretises each numeric feature into *bins* with
# equally many rows, two on a dataset this small. An *event* is a statement such as "the age is in
# the upper bin".

# %%
bins = ward.apply(pd.qcut, q=2, labels=["lower", "upper"])
counts = pd.crosstab(bins.age, bins.pressure)
display_result(counts, "04-event-counts")

# %% [markdown]
# If age and pressure were independent, each expected count would be 2.5. For the upper age bin, the
# *chi-square statistic*, which sums the counts' squared deviations relative to that, is
# $(0 - 2.5)^2/2.5 + (5 - 2.5)^2/2.5 = 5$. That exceeds 3.84, the test's critical value at the 0.05
# level, so the event is *covered*: it is used as evidence. (The term is unrelated to a rule
# covering a row.) Events that fail the test are ignored as noise.
#
# The evidence against a value is its *surprisal*, $-\log P(\text{value} \mid \text{event})$, with
# 0.5 added to each count so that no probability is zero: here 0.5/6 and 5.5/6. EC sums this over
# the row's covered events, with more weight for features that depend more strongly on the missing
# one. Here the class gives the same evidence as the age. EC imputes the median of the bin with the
# least surprisal.

# %%
surprisal = -np.log((counts.loc["upper"] + 0.5) / 6)
display_result(surprisal.rename("surprisal"), "04-surprisal")
check_imputation("EC", ward.pressure[bins.pressure == surprisal.idxmin()].median())
display_result(plot_methods("SVMI", "EC"), "04-synthetic-svmi-ec")

# %% [markdown]
# SVMI traces two curves, one for each class, and is more accurate than any method so far. But it
# was given the class labels. EC can only impute a bin's median, so its imputed values lie on a few
# horizontal lines.
#
# ## 7. Linear models: EM, SVDI, BPCA and LLSI
#
# The last four predict a missing value as a linear function of the row's observed values. They
# differ in how they estimate the function, and in how they keep it from overfitting.
#
# **Regularised expectation-maximisation (EM)** models the dataset by its means and covariances.
# These imply a regression of the missing values on the observed ones. EM imputes by that
# regression, re-estimates the means and covariances, and repeats until convergence. *Regularised*
# means that the slope is shrunk a little, as in ridge regression.
#
# Our ten patients are complete, so one iteration is enough. The imputed value is the mean pressure,
# plus the slope for each of the 12 years by which she is older than the mean. By default the module
# shrinks the slope as if one extra row showed no correlation, so by 10/11.

# %%
slope = ward.age.cov(ward.pressure) / ward.age.var()
check_imputation("EM", 134 + slope * 10 / 11 * 12)

# %% [markdown]
# **Singular value decomposition imputation (SVDI)** finds the *principal components*: the few
# directions along which the rows vary most. It estimates the row's coordinates along them from its
# observed values, and reconstructs the missing ones. Two features allow one component, $v$. With
# $x$ the row's scaled age minus the mean, its coordinate is
# $c = v_\text{age}\,x / (v_\text{age}^2 + r)$. The ratio $r$ of the variance across the component
# to that along it shrinks the estimate when the correlation is weak.

# %%
variances, directions = np.linalg.eigh(scaled.cov())
v, r = directions[:, -1], variances[0] / variances[1]
x = 0.7 - scaled.age.mean()
c = v[0] * x / (v[0] ** 2 + r)
check_imputation("SVDI", 134 + 50 * c * v[1])

# %% [markdown]
# **Bayesian principal component analysis (BPCA)** is the same idea as a probabilistic model: a row
# is the mean, plus components (`w` below) weighted by unobserved *latent variables*, plus noise. It
# estimates the noise variance, and shrinks to zero the components that the data do not support, so
# their number need not be chosen. That takes many iterations, which we leave to the module. The
# imputed value is then one formula, much like SVDI's. The module also accounts for the uncertainty
# in `w`, which changes the last digit.

# %%
bpca = mv.BPCAImputer().fit(ward)
w, noise = bpca.components_[0], bpca.noise_variance_
latent = w[0] * x / (w[0] ** 2 + noise)
check_imputation("BPCA", 134 + 50 * latent * w[1])

# %% [markdown]
# **Local least squares imputation (LLSI)** writes the row as a weighted sum of its $k$ nearest
# rows, then applies the same weights to the missing feature. Many weight vectors would reproduce
# one age, and LLSI takes the one of least norm: each weight is proportional to the donor's scaled
# age. The method normally selects $k$ by masking observed values and measuring how well it recovers
# them; here we set it to 3.

# %%
donors = scaled.loc[[5, 6, 7]]
coefficients = 0.7 * donors.age / (donors.age**2).sum()
check_imputation("LLSI", 110 + 50 * (coefficients @ donors.pressure), n_neighbors=3)
display_result(plot_methods("EM", "SVDI", "BPCA", "LLSI"), "04-synthetic-linear")
with check_claims():
    assert np.isclose(coefficients @ donors.age, 0.7)

# %% [markdown]
# The first three fit a straight line to a curved relationship: too high in the middle, too low at
# the ends. LLSI fits a local model for each row, so it can follow the curve. Two features
# understate these methods, whose strength is combining many.
#
# ## 8. Comparison
#
# The table lists the twelve imputed values for our patient and two measures on the synthetic data.
# *Spread* is the standard deviation of the imputed values divided by that of the amputed true
# values: 1 means that the variance is preserved.

# %%
missing_mask = incomplete.pressure.isna()
summary = pd.DataFrame({"patient's imputed value": imputed_values})
summary["synthetic: error"] = [compute_error(imputed[name]) for name in imputed_values]
spreads = [imputed[name].pressure[missing_mask].std() for name in imputed_values]
summary["synthetic: spread"] = spreads / complete.pressure[missing_mask].std()
display_result(summary, "04-summary")

# %% [markdown]
# Preserving the variance and minimising the error are different goals: compare KMI with KNNI.
#
# ### The usual names
#
# The paper's abbreviations are seldom used elsewhere. The last column gives the nearest scikit-learn
# estimator, which is not always the same algorithm.
#
# | Paper | Usual name | In scikit-learn |
# |---|---|---|
# | DNI | native handling of missing values | `RandomForestClassifier` and `HistGradientBoostingClassifier` accept NaN |
# | IM | complete-case analysis, listwise deletion | none; pandas has `dropna` |
# | MC | mean/mode imputation | `SimpleImputer`, with `strategy="mean"` or `"most_frequent"` |
# | CMC | class-conditional mean/mode imputation | none: `transform` receives no labels |
# | KNNI | k-nearest-neighbour imputation | `KNNImputer`, after scaling; numbers only |
# | WKNNI | distance-weighted kNN imputation | `KNNImputer(weights="distance")` |
# | KMI | nearest-neighbour hot deck within clusters | none; `KNNImputer(n_neighbors=1)` omits the clusters |
# | FKMI | fuzzy c-means imputation | none |
# | SVMI | regression imputation, by an SVM | `IterativeImputer(SVR())`, which omits the class |
# | EC | event covering, on discretised features | none |
# | EM | conditional mean imputation under a Gaussian | `IterativeImputer()`, also linear and regularised |
# | SVDI | low-rank matrix completion, SVDimpute | none |
# | BPCA | Bayesian PCA imputation | none |
# | LLSI | local least squares, LLSimpute | none |
#
# Three standard methods are not among the fourteen.
#
# - A *missing indicator* is an extra feature that is 1 where a value was missing, so that a classifier
#   can still use that fact: `SimpleImputer(add_indicator=True)`.
# - *missForest* predicts each feature from the others by a random forest, and repeats:
#   nearly `IterativeImputer(RandomForestRegressor())`. [Notebook 14](14_imputation_mechanisms.ipynb)
#   compares both with the paper's imputers.
# - *Multiple imputation by chained equations* (MICE), usually with *predictive mean matching*, draws
#   several values for each missing one. It is the method for estimating an effect: see
#   [notebook 13](13_multiple_imputation.ipynb).
#
# ### The study's settings, on a real dataset
#
# The paper lists its settings in its Table 2. Below are those of our study. The copy of the paper
# that this course follows lacks its tables, so we take the defaults of KEEL, the program that the
# paper used, where they apply to our implementations. The rest, such as SVMI's `gamma` and
# `max_rows`, are our choices. Each imputer's docstring explains its parameters, and the
# [manual](../docs/imputers.md) lists our main departures.
# `nominal=codes` follows the paper in treating categories as the numbers 0, 1, 2
# and so on for the four linear methods. `ridge=gcv` lets EM select its shrinkage by generalised
# cross-validation, instead of section 7's fixed amount.

# %%
study_methods = study_imputers()
settings = {"DNI": "none", "IM": "none"}
for name, imputer in study_methods.items():
    options = imputer.get_params().items()
    parameters = [f"{k}={v}" for k, v in options if k not in ("whole_numbers", "random_state")]
    settings[name] = ", ".join(parameters).replace("None", "automatic") or "none"
display_result(pd.Series(settings, name="settings"), "04-table-2")

# %% [markdown]
# Now for a real dataset. The wine data has 13 features of 178 wines, and no missing values. We
# ampute a tenth of the values, impute them with the study's settings, and repeat this with five
# seeds. CMC, SVMI and EC are given each wine's class.

# %%
wine, grape = mv.load_dataset("wine")
amputed = [mv.ampute(wine, 0.1, random_state=seed) for seed in range(5)]
errors = pd.DataFrame()
for name, imputer in study_methods.items():
    errors[name] = [compute_error(impute_as_published(imputer, X, grape), wine, X) for X in amputed]
display_result(plots.plot_error_bars(errors), "04-wine-errors")
display_result(errors.agg(["mean", "std"]), "04-wine-errors")

# %%
means = errors.mean().sort_values(kind="stable")
close = means.index[means < means.iloc[0] + 0.1]
display_markdown(
    f"{means.index[0]} has the lowest error, {means.iloc[0]:.2f} against MC's {means['MC']:.2f}, "
    f"and {len(close) - 1} others are within 0.1 of it. The paper finds that CMC and EC lead "
    f"to the best *classifiers*. By *imputation error*, they rank "
    f"{means.rank()['CMC']:.0f} and {means.rank()['EC']:.0f} of {len(means)} here. The paper did not measure "
    "this error, since the true values of its missing data are unknown."
)

# %% [markdown]
# ## 9. Pitfall: feature scales
#
# A distance sums differences, so the feature with the largest range determines the neighbours. In
# the wine data that is proline, whose range exceeds 1,000, and after it magnesium. scikit-learn's
# `KNNImputer` does not scale the features; every imputer here does. We give it and our KNNI the
# same dataset in two sets of units. The table shows the imputation error, and only the unscaled one
# changes.

# %%
by_units = {}
for label, unit in {"proline as given": 1, "proline / 1000": 1000}.items():
    X_true, X = (dataset.assign(Proline=dataset.Proline / unit) for dataset in (wine, amputed[0]))
    baselines = {"unscaled": KNNImputer(n_neighbors=10), "KNNI": mv.KNNIImputer()}
    by_units[label] = {
        name: compute_error(model.fit_transform(X), X_true, X) for name, model in baselines.items()
    }
by_units = pd.DataFrame(by_units)
display_result(by_units, "04-units")
with check_claims():
    assert np.ptp(by_units.loc["KNNI"]) < 1e-9 < np.ptp(by_units.loc["unscaled"])

# %% [markdown]
# ## 10. Pitfall: target leakage
#
# CMC, SVMI and EC are *class-aware*: they read the row's class, its *label*. A training row has
# one. A new row does not: its class is what we want to predict. If we impute a test row using its
# true class, its features then encode the label, and the classifier's score is too optimistic. This
# is *target leakage*.
#
# So these three imputers have two ways to impute new rows. `transform` never sees a label: CMC and
# SVMI predict the class from the row's observed values, and EC omits it. `fill_with_labels` uses
# the true class, as we have done so far. The paper does not say which it used for test rows, but
# KEEL's 2018 source reads the true class.
#
# Training rows can leak too, if we impute an entire dataset and cross-validate afterwards. So
# `fit_transform` *cross-fits*: it splits the rows into five folds, and imputes each fold, without
# its labels, by a model fitted on the other four.

# %%
svmi = mv.SVMIImputer().fit(incomplete, ill)
variants = {"SVMI, true class": svmi.fill_with_labels(incomplete, ill)}
variants |= {"SVMI, predicted class": svmi.transform(incomplete), "KNNI, no class": imputed["KNNI"]}
display_result(plots.plot_imputations(complete, incomplete, variants), "04-synthetic-labels")
variant_errors = pd.Series({name: compute_error(X) for name, X in variants.items()}, name="error")
true_class_error, predicted_class_error, knni_error = variant_errors
display_result(variant_errors, "04-error-by-labels")
with check_claims():
    assert true_class_error < knni_error < predicted_class_error

# %% [markdown]
# Without the label SVMI must choose one curve. To predict the class, it first imputes the mean
# pressure. That is high for a young person, and the old are mostly ill anyway, so here it predicts
# "ill", the upper curve. Its error is now higher than KNNI's.
#
# [Notebook 11](11_what_holds.ipynb) asks how much of the paper's ranking depends on this.
#
# ## Exercises
#
# ### Exercise 1 (predict)
#
# A new patient is 38, and her pressure is missing. What does KNNI impute with $k = 3$, fitted on
# the ten patients? Work it out on paper, to one decimal.

# %%
answer_1 = ...

# %% [markdown] tags=["solution"]
# The nearest are aged 40, 35 and 30, and KNNI imputes the unweighted mean of their pressures.

# %% tags=["solution"]
answer_1 = (122 + 125 + 115) / 3


# %%
def compute_expected():
    ages = [20, 25, 30, 35, 40, 60, 65, 70, 75, 80]
    pressures = [110, 118, 115, 125, 122, 140, 150, 146, 160, 154]
    imputer = mv.KNNIImputer(3).fit(np.column_stack([ages, pressures]).astype(float))
    return np.asarray(imputer.transform([[38, np.nan]]))[0, 1]


check_answer(
    answer_1,
    compute_expected,
    tolerance=0.1,
    hint="Find the three nearest ages, and take the unweighted mean of their pressures.",
)

# %% [markdown]
# ### Exercise 2 (modify)
#
# FKMI's imputed values formed three steps. Impute the synthetic dataset, `incomplete`, with
# `mv.FKMIImputer` and `n_clusters=8` instead, and give the imputation error to two decimals. Is it lower than in section
# 8?

# %%
answer_2 = ...

# %% [markdown] tags=["solution"]
# More steps can follow the curve more closely, but two centres can have the same age in different
# classes, and a row with only an age cannot distinguish them. Compare the two numbers.

# %% tags=["solution"]
answer_2 = compute_error(mv.FKMIImputer(n_clusters=8).fit_transform(incomplete))


# %%
def compute_expected():
    truth, X, _ = make_pressure_dataset()
    residuals = (mv.FKMIImputer(n_clusters=8).fit_transform(X) - truth) / truth.std()
    return np.sqrt(np.mean(residuals.pressure[X.pressure.isna()] ** 2))


check_answer(
    answer_2,
    compute_expected,
    tolerance=0.006,
    hint="Pass mv.FKMIImputer(n_clusters=8).fit_transform(incomplete) to compute_error.",
)

# %% [markdown]
# ### Exercise 3 (extend)
#
# Design a fifteenth method. Values imputed on a regression line have too little variance. Add
# random noise to the imputed values in `imputed["EM"]`, so that their spread is between 0.9 and
# 1.1, and give the resulting DataFrame as the answer. What happens to the error?

# %%
answer_3 = ...

# %% [markdown] tags=["solution"]
# Variances add, so the noise must supply the variance that the imputed values lack. The
# distribution is more realistic, yet the error rises. This is *stochastic regression imputation*.
# It suits estimating a variance or a correlation better than predicting one row.

# %% tags=["solution"]
answer_3 = imputed["EM"].copy()
variance_deficit = complete.pressure[missing_mask].var() - answer_3.pressure[missing_mask].var()
noise = np.random.default_rng(0).normal(0, np.sqrt(variance_deficit), missing_mask.sum())
answer_3.loc[missing_mask, "pressure"] += noise


# %%
def is_correct(dataset):
    truth, X, _ = make_pressure_dataset()
    is_missing = X.pressure.isna()
    values, true_values = dataset.pressure[is_missing], truth.pressure[is_missing]
    regression = mv.make_imputer("EM").fit_transform(X).pressure[is_missing]
    noise = values - regression
    # Random noise is unrelated to the regression line and to the line's true errors.
    is_random = max(abs(noise.corr(x)) for x in (regression, true_values - regression)) < 0.45
    is_centred = abs(noise.mean()) < noise.std() / 2
    has_spread = 0.9 < values.std() / true_values.std() < 1.1 and values.notna().all()
    is_new = not values.isin(X.pressure).all()  # not copies of observed values
    return is_random and is_centred and is_new and has_spread and dataset.mask(X.isna()).equals(X)


check_predicate(
    answer_3,
    is_correct,
    form="a DataFrame with the rows and columns of `incomplete`",
    hint="Add rng.normal(0, scale, size) to EM's imputed values alone, and vary scale or the seed.",
)

# %% [markdown]
# ## Recap
#
# - DNI and IM impute nothing. The twelve imputers use the mean or mode (MC, CMC), nearest
#   neighbours (KNNI, WKNNI), clusters (KMI, FKMI), a class-aware predictor (SVMI, EC) or a linear
#   model (EM, SVDI, BPCA, LLSI).
# - Each distorts the distribution: horizontal lines, steps, a smooth curve or a straight line. Most
#   imputed values vary less than the true ones, and those that preserve the variance are not the
#   most accurate.
# - The values that CMC, SVMI and EC impute encode the class. A test row must be imputed without its
#   label.
#
# Does better imputation give a better classifier? Next: [05. The imputation
# comparison](05_imputation_comparison.ipynb).

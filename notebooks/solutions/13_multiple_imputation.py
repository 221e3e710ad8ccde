# %% [markdown]
# # 13. Multiple imputation
#
# **How do I estimate an effect, with a valid interval, from incomplete data?**
#
# So far we have imputed in order to *predict*. Many studies ask instead how large an effect is, and
# how sure we can be. An imputed value is a guess, and an analysis that treats it as a measurement
# gives the wrong answer to both questions. *Multiple imputation* repairs this. The first paper left
# it out because of its cost; the second uses a form of it as a baseline.
#
# **Goals**
#
# - See the bias and the false precision of single imputation.
# - Work a chained-equations cycle, a matching draw and Rubin's rules by hand.
# - Choose the imputation model and the number of imputations, and check convergence.
# - Know when complete-case analysis is right, and test a conclusion's sensitivity to MNAR.
#
# **Prerequisites**: MCAR, MAR and MNAR from [notebook 01](01_missing_values.ipynb); linear
# regression, standard errors and confidence intervals. The notebook runs in about ten seconds.

# %% tags=["parameters"]
run_count = 100

# %%
import numpy as np
import pandas as pd
from scipy import stats

import mvstudy as mv
from mvstudy import plots
from mvstudy.analysis import compute_sensitivity, find_tipping_points, run_effect_analysis
from mvstudy.course import (
    check_answer,
    check_claims,
    check_predicate,
    display_markdown,
    display_result,
)

# %% [markdown]
# ## 1. One imputation is not enough
#
# We simulate a study of 200 patients, so that we know the truth: each unit of body mass index (BMI)
# adds 1.5 mmHg to blood pressure. This *slope* is the effect to estimate. Patients with a high or a
# low pressure are often sent to a doctor before they are weighed, so about 45% of the BMIs are
# missing. Pressure is always observed, so the mechanism is MAR.

# %%
TRUE_SLOPE = 1.5


def simulate_study(seed, missing_given="pressure"):
    rng = np.random.default_rng(seed)
    bmi = rng.normal(27, 4, size=200)
    pressure = 90 + TRUE_SLOPE * bmi + rng.normal(0, 8, size=200)
    full = pd.DataFrame({"pressure": pressure, "bmi": bmi})
    is_extreme = np.abs(stats.zscore(full[missing_given].to_numpy())) > 0.67
    is_missing = rng.random(200) < np.where(is_extreme, 0.7, 0.2)
    return full, full.assign(bmi=full["bmi"].mask(is_missing))


# %% [markdown]
# Here are three ways to impute once. *Mean imputation* uses the observed mean. *Regression
# imputation* uses the BMI that a line predicts from the pressure. *Stochastic regression
# imputation* adds random noise to that prediction, as large as the scatter around the line.


# %%
def impute_once(data, seed):
    complete = data.dropna()
    line = np.poly1d(np.polyfit(complete["pressure"], complete["bmi"], deg=1))
    predicted = pd.Series(line(data["pressure"]), data.index)
    noise = np.random.default_rng([seed, 1]).normal(0, (data["bmi"] - predicted).std(), len(data))
    imputed_values = {
        "mean": complete["bmi"].mean(),
        "regression": predicted,
        "stochastic regression": predicted + noise,
    }
    return {name: data.fillna({"bmi": values}) for name, values in imputed_values.items()}


# %%
full_study, study = simulate_study(seed=0)
single_imputations = impute_once(study, seed=0)
display_result(plots.plot_imputations(full_study, study, single_imputations), "13-single")

# %% [markdown]
# The first two put every imputed patient on one line, without the scatter of the true values.
# The third looks real. Guess before you read on: which gives an interval that you can trust?
#
# To find out, we repeat the study many times. A method is *unbiased* if its estimates average to
# the truth. The *coverage* of its 95% interval is the fraction of studies in which the interval
# contains the truth, and it should be 0.95.


# %%
def fit_slope(data):
    coefficients, covariance = np.polyfit(data["bmi"].values, data["pressure"].values, 1, cov=True)
    error = np.sqrt(covariance[0, 0])
    return coefficients[0], error, 1.98 * error  # the slope, its standard error, its 95% margin


def summarize_fits(fits):
    slopes, errors, margins = np.array(fits).T
    return {
        "mean slope": slopes.mean(),
        "SD of the slopes": slopes.std(),
        "reported standard error": errors.mean(),
        "coverage": np.mean(np.abs(slopes - TRUE_SLOPE) < margins),
    }


# %%
studies = [simulate_study(seed) for seed in range(run_count)]
versions = [
    {"no missing values": full, "complete cases": data.dropna(), **impute_once(data, seed)}
    for seed, (full, data) in enumerate(studies)
]
single_results = pd.DataFrame(
    {name: summarize_fits([fit_slope(run[name]) for run in versions]) for name in versions[0]}
).T
display_result(single_results, "13-single-imputation")
with check_claims():
    bias = (single_results["mean slope"] - TRUE_SLOPE).abs()
    assert bias["stochastic regression"] < 0.05
    assert bias[["complete cases", "mean", "regression"]].min() > 0.3
    assert single_results.loc["stochastic regression", "coverage"] < 0.9
    assert abs(np.mean([data["bmi"].count() for _, data in studies]) - 110) < 3

# %%
stochastic = single_results.loc["stochastic regression"]
display_markdown(
    f"The true slope is {TRUE_SLOPE}. Complete cases give "
    f"{single_results.loc['complete cases', 'mean slope']:.2f} and regression imputation "
    f"{single_results.loc['regression', 'mean slope']:.2f}. Stochastic regression gives "
    f"{stochastic['mean slope']:.2f}, but it reports a standard error of "
    f"{stochastic['reported standard error']:.2f} while its slopes vary by "
    f"{stochastic['SD of the slopes']:.2f}, so its intervals cover the truth in "
    f"{stochastic['coverage']:.0%} of the studies."
)

# %% [markdown]
# There are two separate faults. Imputing without noise causes **bias**. Imputing with noise removes
# the bias but leaves **false precision**: the regression counts 200 measured patients where there
# are about 110. The remedy is to impute several times, and to let the disagreement between the
# completed datasets widen the interval. It has three steps: impute, fit each dataset, and pool.
#
# ## 2. Chained equations, by hand
#
# When several features are incomplete, each needs the others in order to be predicted. *Chained
# equations* (MICE) breaks the circle: start from any guesses, then impute one feature at a time
# from the current values of the rest. Take five patients, with two missing values.

# %%
ward = pd.DataFrame(
    {"bmi": [20, 24, 28, None, 32], "pressure": [110, 120, 130, 140, None]}, index=list("ABCDE")
)
display_result(ward, "13-ward", decimals=0)

# %% [markdown]
# 1. **Start.** Give E an observed pressure, chosen at random: say 120.
# 2. **Impute BMI.** Regress BMI on pressure in A, B, C and E, whose BMI is observed. The means are
#    26 and 120, and the slope is 0.4. D's prediction is 26 + 0.4 × (140 − 120) = 34.
# 3. **Impute pressure.** Regress pressure on BMI in A to D, with D's new value. The means are 125
#    and 26.5, and the slope is 230/107 = 2.15. E's prediction is 125 + 2.15 × (32 − 26.5) = 136.8.
#
# That is one *cycle*, or *iteration*. The next starts at step 2, with 136.8 in place of 120.


# %%
def update_feature(current, feature, predictor):
    is_observed = ward[feature].notna()
    line = np.poly1d(np.polyfit(current[predictor][is_observed], ward[feature][is_observed], 1))
    return current.assign(**{feature: ward[feature].where(is_observed, line(current[predictor]))})


after_bmi = update_feature(ward.fillna({"pressure": 120}), "bmi", "pressure")
after_cycle = update_feature(after_bmi, "pressure", "bmi")
display_result(after_cycle, "13-cycle", decimals=1)
with check_claims():
    assert after_cycle.loc[["D", "E"]].round(1).values.tolist() == [[34, 140], [32, 136.8]]

# %% [markdown]
# We used plain predictions to keep the arithmetic short, and section 1 showed what they cause. A
# *proper* imputation adds two sources of randomness to each step:
#
# - **The line.** A line fitted to four patients is uncertain, so its coefficients are drawn at
#   random around the fitted ones. Stochastic regression imputation omits this.
# - **The value.** Patients scatter around the line, so the value is drawn too.
#
# ## 3. Predictive mean matching, by hand
#
# Normal noise can give a negative weight or 2.7 children. *Predictive mean matching* (PMM) instead
# copies the observed value of a *donor*: a patient whose prediction is close. Return to step 2.
#
# 1. Predict the donors' BMI with the fitted line: 22, 26, 30 and 26 for A, B, C and E.
# 2. Draw a line. Suppose that its slope is 0.3, not 0.4. It predicts 26 + 0.3 × 20 = 32 for D.
# 3. Keep the three donors whose predictions are nearest to 32: C, B and E.
# 4. Pick one of them at random, and copy that patient's *observed* BMI: 28, 24 or 32.

# %%
donors = ward.fillna({"pressure": 120}).dropna()
matching = donors.assign(predicted=26 + 0.4 * (donors["pressure"] - 120)).assign(
    distance=lambda table: (table["predicted"] - (26 + 0.3 * (140 - 120))).abs()
)
display_result(matching, "13-matching", decimals=0)
drawn = matching.nsmallest(3, "distance")["bmi"].sample(random_state=0)
print(f"The donor is {drawn.index[0]}, so D gets a BMI of {drawn.iloc[0]:.0f}.")

# %% [markdown]
# Every imputed value is thus a possible one. The price is that PMM cannot extrapolate, so it needs
# donors near each incomplete row. `mv.MICEImputer` uses PMM with five donors for numbers, and
# logistic regression for categories. Each *chain* of cycles yields one completed dataset. Here are
# three for our study. Notice that they disagree, and the horizontal stripes at extreme pressures,
# where a few donors are reused.

# %%
mice = mv.MICEImputer(n_imputations=3, random_state=0).fit(study)
completed = {f"imputation {n}": data for n, data in enumerate(mice.imputations_, start=1)}
display_result(plots.plot_imputations(full_study, study, completed), "13-multiple")

# %% [markdown]
# ## 4. Rubin's rules, by hand
#
# Fit the model to each of the $m$ datasets. Dataset $i$ gives an estimate $Q_i$ with variance
# $U_i$, its squared standard error. *Rubin's rules* pool them:
#
# $$\bar Q = \frac1m \sum_i Q_i, \qquad W = \frac1m \sum_i U_i, \qquad
#   B = \frac{1}{m - 1} \sum_i (Q_i - \bar Q)^2, \qquad T = W + \left(1 + \frac1m\right) B.$$
#
# $\bar Q$ is the pooled estimate, and $\sqrt T$ its standard error. The *within-imputation
# variance* $W$ is what complete data would have. The *between-imputation variance* $B$ is the cost
# of the missing values, and $B/m$ the cost of imputing only $m$ times.
#
# Suppose that three datasets give slopes of 1.3, 1.5 and 1.7, each with standard error 0.2. Then
# $\bar Q = 1.5$, $W = 0.04$ and $B = 0.04$. So $T = 0.04 + \frac43 \times 0.04 = 0.0933$, and the
# standard error is 0.306, half as much again as any one dataset reports.

# %%
pooled_by_hand = mv.pool_estimates([1.3, 1.5, 1.7], [0.2**2] * 3)
display_result(pooled_by_hand.set_axis(["slope"]), "13-rubin", decimals=3)
with check_claims():
    assert pooled_by_hand.iloc[0][["std_error", "df"]].round(3).tolist() == [0.306, 6.125]

# %% [markdown]
# The missing values account for $\lambda = (1 + 1/m)\,B/T = 0.571$ of the variance. The *fraction
# of missing information*, `fmi`, is $\lambda$ with a correction for small $m$. The interval uses
# Student's $t$ with $(m - 1)/\lambda^2 = 6.125$ degrees of freedom, `df`, because $B$ is estimated
# from only three numbers. Barnard and Rubin's formula lowers `df` further in a small sample.
#
# ## 5. Does it work?
#
# We return to the simulated studies. We also try a tempting variant that imputes BMI *without* the
# outcome, to avoid "using the answer". With one incomplete feature, one cycle is enough.


# %%
def fit_pooled_slope(data, seed, predictors):
    imputer = mv.MICEImputer(5, max_iter=1, predictors={"bmi": predictors}, random_state=seed)
    slopes, errors, _ = np.array([fit_slope(d) for d in imputer.fit(data).imputations_]).T
    pooled = mv.pool_estimates(slopes, errors**2, df_complete=len(data) - 2).iloc[0]
    return pooled["estimate"], pooled["std_error"], pooled["ci_high"] - pooled["estimate"]


# %%
variants = {"multiple imputation": ["pressure"], "the same, without the outcome": []}
multiple_results = pd.DataFrame(
    {
        name: summarize_fits([fit_pooled_slope(s[1], i, columns) for i, s in enumerate(studies)])
        for name, columns in variants.items()
    }
).T
display_result(pd.concat([single_results, multiple_results]), "13-multiple-imputation")
display_markdown(
    f"Multiple imputation covers the truth in {multiple_results['coverage'].iloc[0]:.0%} of the "
    f"studies. With {run_count} studies, chance alone moves a coverage of 95% by up to "
    f"{200 * np.sqrt(0.95 * 0.05 / run_count):.0f} points."
)
with check_claims():
    (_, slope_sd, standard_error, coverage), (slope_without_outcome, *_) = multiple_results.values
    assert coverage > 0.9
    assert abs(standard_error / slope_sd - 1) < 0.15
    assert slope_without_outcome < 1

# %% [markdown]
# Its reported standard error now matches the spread of its slopes. The small remaining bias is the
# price of matching: few donors have an extreme pressure.
#
# ### The outcome belongs in the imputation model
#
# Look at the last row. BMIs that were imputed without the pressure are unrelated to it, so they
# pull the slope towards zero. The imputation model must contain **every variable of the analysis,
# including the outcome**. This invents no association: the draws carry only what the observed rows
# show, and $B$ accounts for their uncertainty. *Auxiliary variables*, which are outside the
# analysis but predict the missing values, help too.
#
# In **prediction** the rule is the opposite. A new patient's outcome is unknown, so it cannot help
# to impute that patient's features. Using it on test rows is target leakage, and inflates the score
# ([notebook 05](05_imputation_comparison.ipynb)). Never test a classifier on the datasets made here.
#
# ## 6. When complete-case analysis is right
#
# Deleting incomplete rows biased the slope above, because the *outcome* decided who was deleted. A
# regression describes the outcome given the predictors, so selecting rows by their *predictors*
# does it no harm. Let the missingness depend on BMI itself, as when the thinnest and
# the heaviest patients decline to be weighed.

# %%
mnar_studies = [simulate_study(seed, missing_given="bmi")[1] for seed in range(run_count)]
mnar_fits = {
    "complete cases": [fit_slope(data.dropna()) for data in mnar_studies],
    "multiple imputation": [
        fit_pooled_slope(data, seed, ["pressure"]) for seed, data in enumerate(mnar_studies)
    ],
}
mnar_results = pd.DataFrame({name: summarize_fits(fits) for name, fits in mnar_fits.items()}).T
display_result(mnar_results, "13-complete-cases")
with check_claims():
    bias = (mnar_results["mean slope"] - TRUE_SLOPE).abs()
    assert bias["complete cases"] < 0.04 < 0.07 < bias["multiple imputation"]

# %% [markdown]
# Compare the mean slopes with 1.5. This mechanism is MNAR, yet complete-case analysis is unbiased,
# and multiple imputation, which assumes MAR, is not.
#
# Neither method always wins, so report both.
#
# | Missingness depends on | Complete cases | Multiple imputation |
# |---|---|---|
# | nothing, or observed predictors only | unbiased | unbiased, and often more precise |
# | the observed outcome | biased | unbiased |
# | the missing predictor itself | unbiased | biased |
# | both of the last two | biased | biased |
#
# Logistic regression has one more safe case: if missingness depends on the outcome alone,
# complete-case odds ratios are unbiased, as in a case-control study.
#
# ## 7. A real dataset
#
# Which measurements are associated with diabetes among the 768 women of `pima`? The file has no
# empty cell, but it writes 0 where a measurement was not taken, so we first restore the missing
# values. The column `gaps` counts them.

# %%
pima_features, pima_class = mv.load_dataset("pima")
full_names = {"plas": "glucose", "pres": "pressure", "skin": "skinfold", "insu": "insulin"}
pima = (
    pima_features.rename(columns=full_names | {"mass": "bmi"})
    .replace({name: {0: np.nan} for name in [*full_names.values(), "bmi"]})
    .assign(diabetes=pima_class)
)
display_result(mv.missing_summary(pima).head(5), "13-pima-missing", decimals=0)

# %% [markdown]
# The outcome is binary, so the model is a logistic regression, and effects are *odds ratios*: the
# factor by which one more unit multiplies the odds of diabetes. An odds ratio of 1 means no effect.
# `mv.estimate_effects` imputes, fits and pools in one call, and the command `mvstudy estimate` does
# so for a file. `run_effect_analysis` is the same call, but keeps the intermediate results. The
# columns that we do not name serve as auxiliary variables.

# %%
analysis = run_effect_analysis(
    pima, "diabetes", predictors=["glucose", "skinfold", "age"], random_state=0
)
tables = {
    "multiple imputation": analysis.estimates.iloc[1:],
    "complete cases": analysis.complete_case_estimates.iloc[1:],
}
shown_columns = ["odds_ratio", "odds_ratio_low", "odds_ratio_high", "fmi", "n_rows"]
display_result(pd.concat(tables)[shown_columns], "13-pima", decimals=3)
display_result(
    plots.plot_forest(tables, odds_ratios=True, xlabel="odds ratio per unit"), "13-forest"
)
with check_claims():
    error_ratios = tables["multiple imputation"].std_error / tables["complete cases"].std_error
    assert (error_ratios < 0.95).tolist() == [True, False, True]

# %% [markdown]
# Imputation narrows the intervals of glucose and age, because it keeps their observed values in the
# rows that lack a skinfold. Skinfold itself gains nothing: imputation creates no information. Age's
# odds ratio also moves, a sign that the women without a skinfold differ from the others.
#
# ### Have the chains converged?
#
# Each chain starts from random values and needs some iterations to forget them. A *trace plot*
# follows the mean and the standard deviation of each chain's imputed values. The chains should
# intermingle, with no trend at the end. *R-hat* compares the variation between chains with that
# within them, and is near 1 when they agree.

# %%
display_result(plots.plot_convergence(analysis.imputer, ["skinfold", "insulin"]), "13-traces")
with check_claims():
    assert analysis.convergence_warning is None

# %% [markdown]
# These have converged. Convergence is slow when features nearly duplicate each other and are
# missing in the same rows: each is imputed mainly from the other, so chains stay near their start.
# `MICEImputer` then warns. The remedies are more iterations, or dropping the duplicate.
#
# ### How many imputations?
#
# With $m$ imputations, the pooled estimate itself varies from seed to seed, by $\sqrt{B/m}$. This
# *Monte Carlo error* is about $\sqrt{\text{fmi}/m}$ standard errors. A common rule keeps it to a
# tenth of a standard error: take $m$ at least 100 times the largest fraction of missing information.

# %%
largest_fmi = analysis.estimates["fmi"].max()
counts = pd.Index([2, 5, 20, 100], name="imputations")
monte_carlo = pd.DataFrame({"Monte Carlo error, in standard errors": np.sqrt(largest_fmi / counts)})
display_result(monte_carlo.set_axis(counts), "13-imputation-count")
display_markdown(
    f"The largest fraction is {largest_fmi:.2f}, for {analysis.estimates['fmi'].idxmax()}, so the "
    f"rule asks for about {100 * largest_fmi:.0f} imputations. We used {len(analysis.imputations)}. "
    "Too few imputations give a valid interval, but a wider and less reproducible one."
)

# %% [markdown]
# ## 8. Sensitivity to MNAR
#
# Everything above assumes MAR, which no test can confirm. Suppose that skinfolds go unmeasured
# when they are too thick for the calipers. The missing ones are then larger than our imputations.
# A *sensitivity analysis* shifts the imputed values by some amount, refits and pools. The smallest
# shift that changes a conclusion is its *tipping point*.
#
# We try it on the first 400 women, as in a smaller study whose evidence is weaker.

# %%
shifted_feature = "skinfold"
small_analysis = run_effect_analysis(
    pima.head(400), "diabetes", predictors=["glucose", "skinfold", "age"], random_state=0
)
sensitivity = compute_sensitivity(small_analysis, shifted_feature)
shown_rows = sensitivity[sensitivity["term"].isin([shifted_feature, "age"])]
display_result(plots.plot_sensitivity(shown_rows, odds_ratios=True), "13-sensitivity")

# %%
tipping_points = find_tipping_points(sensitivity).stack().dropna()
changes = ", ".join(f"{term} at {shift:+g} SD" for (term, _), shift in tipping_points.items())
display_markdown(
    f"One SD of {shifted_feature} is {small_analysis.dataset.X[shifted_feature].std():.1f}. "
    + (f"The tipping points are: {changes}." if changes else "No shift changes a conclusion.")
    + " A conclusion changes when its interval starts or ceases to include 1."
)
with check_claims():
    assert "age" in tipping_points
    assert pima["age"][pima["skinfold"].isna()].mean() > pima["age"].mean()

# %% [markdown]
# Shifting one predictor can change the conclusion about another: the women without a skinfold are
# older, so a positive shift makes skinfold rise with age, and account for part of age's effect.
# Skinfold's own odds ratio falls after a large shift either way, because the shift adds spread that
# says little about diabetes. Statistics cannot say whether a shift is plausible. Someone who knows
# how the data were collected can, so report the range that you tried.
#
# ## Exercises
#
# ### Exercise 1 (predict)
#
# Five imputations give the estimates 1, 2, 3, 4 and 5, each with a standard error of 1. Work out
# the pooled standard error on paper, as a number.

# %%
answer_1 = ...

# %% [markdown] tags=["solution"]
# $W = 1$ and $B = (4 + 1 + 0 + 1 + 4)/4 = 2.5$, so $T = 1 + 1.2 \times 2.5 = 4$. The standard error
# is 2: twice what any single imputation reports.

# %% tags=["solution"]
answer_1 = np.sqrt(1 + (1 + 1 / 5) * 2.5)


# %%
def compute_expected():
    return mv.pool_estimates([1, 2, 3, 4, 5], [1] * 5)["std_error"].iloc[0]


check_answer(
    answer_1,
    compute_expected,
    tolerance=0.02,
    hint="Compute W, then B with m - 1 in the denominator, then the square root of T.",
)

# %% [markdown]
# ### Exercise 2 (modify)
#
# Change the call of section 7 so that the only predictors are `insulin` and `age`. What is the
# pooled odds ratio for **100** units of insulin? Give a number.

# %%
answer_2 = ...

# %% [markdown] tags=["solution"]
# Odds ratios multiply, so raise the ratio per unit to the power 100. Insulin is missing in half of
# the rows. Glucose is no longer in the model, but it still helps as an auxiliary variable.

# %% tags=["solution"]
insulin_estimates = mv.estimate_effects(pima, "diabetes", ["insulin", "age"], random_state=1)
answer_2 = insulin_estimates.loc["insulin", "odds_ratio"] ** 100


# %%
def compute_expected():
    X, y = mv.load_dataset("pima")
    data = X.replace({name: {0: np.nan} for name in ["plas", "pres", "skin", "insu", "mass"]})
    table = mv.estimate_effects(data.assign(y=y), "y", ["insu", "age"], random_state=0)
    return table.loc["insu", "odds_ratio"] ** 100


check_answer(
    answer_2,
    compute_expected,
    tolerance=0.15,
    hint="Pass predictors= to mv.estimate_effects, and raise odds_ratio to the power 100.",
)

# %% [markdown]
# ### Exercise 3 (extend)
#
# Rubin's rules pool any approximately normal estimate, not only a slope. Write a function that
# takes a list of completed DataFrames, and returns the pooled standard error of the **mean** of
# their `bmi` column. Try it on `mice.imputations_`.

# %%
answer_3 = ...  # a function of one list

# %% [markdown] tags=["solution"]
# In each dataset the estimate is the mean, and its variance is $s^2/n$. Averaging the datasets
# first, or stacking them into one, would lose $B$.


# %% tags=["solution"]
def compute_pooled_error(datasets):
    means = [data["bmi"].mean() for data in datasets]
    variances = [data["bmi"].var() / len(data) for data in datasets]
    return mv.pool_estimates(means, variances)["std_error"].iloc[0]


answer_3 = compute_pooled_error


# %%
def is_correct(function):
    datasets = [pd.DataFrame({"bmi": [mean - 2, mean, mean + 2]}) for mean in (24, 25, 29)]
    return abs(function(datasets) - np.sqrt(4 / 3 + (1 + 1 / 3) * 7)) < 0.01  # W = 4/3, B = 7


check_predicate(
    answer_3,
    is_correct,
    form="a function that takes a list of DataFrames and returns one number",
    hint="Pass each dataset's mean, and its var() / len(), to mv.pool_estimates.",
)

# %% [markdown]
# ## Recap
#
# - Single imputation is biased without noise, and falsely precise with it. Multiple imputation
#   draws several datasets, and Rubin's rules turn their disagreement into a wider interval.
# - To estimate an effect, put the outcome in the imputation model. To predict, never do.
# - Check the traces, and choose the number of imputations from the fraction of missing information.
# - Multiple imputation assumes MAR. Report the complete-case estimate beside it, and shift the
#   imputed values to see how much a conclusion depends on that assumption.
#
# The [manual](../docs/estimating-effects.md) describes `mvstudy estimate`, which does all this for your
# own file. Van Buuren's *Flexible Imputation of Missing Data* develops the theory.
#
# The last notebook returns to prediction, and compares the papers' imputers with missForest and missing
# indicators: [14. Imputation under MCAR, MAR and MNAR](14_imputation_mechanisms.ipynb).

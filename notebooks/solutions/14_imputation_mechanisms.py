# %% [markdown]
# # 14. Imputation under MCAR, MAR and MNAR
#
# **Does better imputation give better prediction, under which mechanism, and at what cost?**
#
# The first paper compared its methods on natural missing values, where nobody knows the true value
# or the mechanism. Here we delete values ourselves, so we know both. The papers' imputers meet
# today's, and at the end they meet yours.
#
# **Goals**
#
# - Tell an accurate imputation from a realistic one, and choose the measure that suits your aim.
# - See what each mechanism does to imputation error and to prediction.
# - Weigh error against CPU time.
# - Rank an imputer of your own, with a test that corrects for multiple comparisons.
#
# **Prerequisites**: the mechanisms of [notebook 01](01_missing_values.ipynb), the imputers of
# [04](04_fourteen_treatments.ipynb) and the critical-difference diagram of
# [06](06_statistical_ranking.ipynb). The notebook runs in seconds.

# %% tags=["parameters"]
results_dir = None

# %%
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin

import mvstudy as mv
from mvstudy import plots
from mvstudy.analysis import compute_mean_correlation, summarize_differences
from mvstudy.base import format_list
from mvstudy.course import (
    check_answer,
    check_claims,
    check_predicate,
    display_markdown,
    display_result,
)
from mvstudy.study import FAILS, HOLDS, OPEN, PAPER_IMPUTERS, evaluate_claim, format_difference
from mvstudy.study.benchmark import average_scores, compute_energy_distance, summarize_imputers

results = mv.load_results(results_dir)
scores = results["mechanisms"]
print(results)

# %% [markdown]
# ## 1. The experiment
#
# We sample at most 300 rows of a dataset, *ampute* them (delete values) under one mechanism, and
# split them into three folds. Each imputer is fitted on the training rows, and then imputes the test
# rows without their labels. All methods get the same masks and folds, and all scores come from the
# test rows.
#
# The first paper's twelve imputers have their default hyperparameters. Six more methods join them:
#
# | Method | What it imputes |
# |---|---|
# | stacked | A prediction of randomised trees on top of a Gaussian; this package's default |
# | MICE | One random draw from the chained equations of [notebook 13](13_multiple_imputation.ipynb) |
# | missForest | A random forest's prediction, iterated; reduced here to 30 trees and 3 iterations |
# | IterativeImputer | A linear prediction, iterated; scikit-learn's, at its defaults |
# | mean + indicators | The mean or mode, and a column per feature that tells the classifier what was missing |
# | no imputation | Nothing: boosting learns on which side of each split the missing values belong |

# %%
by_dataset = scores.groupby("table")
design = pd.DataFrame(
    {
        "numeric features": by_dataset["rmse"].count() > 0,
        "categorical features": by_dataset["error_rate"].count() > 0,
        "used in tuning": by_dataset["tuned"].any(),
    }
).rename_axis("dataset")
display_result(design.map({True: "yes", False: ""}.get), "14-datasets")
rate_labels = [f"{rate:.0%}" for rate in scores["rate"].unique()]
display_markdown(f"Under each mechanism we delete {format_list(rate_labels)} of the values.")

# %% [markdown]
# The stacked imputer's defaults were chosen with the help of the datasets marked "used in tuning".
# Its scores on them may be optimistic, so section 3 also ranks without them.
#
# ## 2. Accurate, or realistic?
#
# Suppose that a missing value is standard normal, given all that we know about its row. Should we
# impute its mean, 0, or a random draw? Guess which has the lower *root mean squared error* (RMSE).
#
# The mean's squared error averages the variance, 1. A draw adds its own variance to that, so its
# RMSE is $\sqrt{2}$. **RMSE rewards the conditional mean**, although a column of zeros looks nothing
# like the data.
#
# The *energy distance* compares distributions instead. With independent true rows $x, x'$ and
# completed rows $y, y'$, it is
#
# $$2\,E\|x - y\| - E\|x - x'\| - E\|y - y'\|.$$
#
# It is 0 only if the two distributions are equal. The last term is the reward for spread, which the
# mean forfeits: its distance is $2\sqrt{2/\pi} - 2/\sqrt{\pi} \approx 0.47$. A simulation should come
# close to all four numbers.

# %%
true_values, draws = np.random.default_rng(0).normal(size=(2, 1500, 1))
simulated = {
    name: {
        "RMSE": np.sqrt(np.mean((imputed - true_values) ** 2)),
        "energy distance": compute_energy_distance(true_values, imputed),
    }
    for name, imputed in {"the mean": np.zeros_like(draws), "a draw": draws}.items()
}
display_result(pd.DataFrame(simulated).T)
with check_claims():
    assert np.allclose(pd.DataFrame(simulated), [[1, np.sqrt(2)], [0.467, 0]], atol=0.03)

# %% [markdown]
# The same happens with real data. EM imputes a conditional mean and MICE draws. Notice that EM's
# values lie on a line, on which few of the true values do.

# %%
wines = mv.load_dataset("wine")[0].iloc[:, [5, 6]]
incomplete_wines = wines.assign(**mv.ampute(wines.iloc[:, [1]], rate=0.4, random_state=0))
imputers = {"EM": mv.EMImputer(), "MICE": mv.MICEImputer(n_imputations=1, random_state=0)}
completed = {name: imputer.fit_transform(incomplete_wines) for name, imputer in imputers.items()}
display_result(plots.plot_imputations(wines, incomplete_wines, completed), "14-mean-and-draw")

# %% [markdown]
# ## 3. Two measures, two rankings
#
# RMSE is in standard deviations, and needs numeric features. For categorical ones we count the
# fraction of wrong categories, the *error rate*. To compare RMSE with the energy distance, we rank on
# the datasets that have both. Each dataset counts once, by its mean over mechanisms, rates and folds.

# %%
numeric_scores = scores[scores["rmse"].notna()]
display_result(plots.plot_imputer_ranks(numeric_scores, ["rmse", "energy_distance"]), "14-ranks")

# %% [markdown]
# A bar joins methods that the test cannot separate at the 5% level. With this many methods and so
# few datasets, the bars are long: read the order as a description, and only large differences as
# established. Here are the mean ranks, with the error rate's, and RMSE's without the tuning datasets.

# %%
selections = {
    "RMSE": (numeric_scores, "rmse"),
    "RMSE, not tuned": (numeric_scores[~numeric_scores["tuned"]], "rmse"),
    "error rate": (scores, "error_rate"),
    "energy distance": (numeric_scores, "energy_distance"),
}
ranks = pd.DataFrame(
    {name: mv.rank_imputers(*selection)["mean rank"] for name, selection in selections.items()}
).sort_values("RMSE", kind="stable")
display_result(ranks, "14-mean-ranks", decimals=1)

# %%
leaders = {name: format_list(ranks.index[column == column.min()]) for name, column in ranks.items()}
rank_changes = ranks["RMSE"] - ranks["energy distance"]
riser, faller = rank_changes.idxmax(), rank_changes.idxmin()
display_markdown(
    f"The best mean rank goes to **{leaders['RMSE']}** by RMSE ({leaders['RMSE, not tuned']} "
    f"without the tuning datasets), to **{leaders['error rate']}** by error rate, and to "
    f"**{leaders['energy distance']}** by energy distance. From RMSE to energy distance, {riser} "
    f"gains the most, {rank_changes[riser]:.1f} ranks, and {faller} loses the most, "
    f"{-rank_changes[faller]:.1f}."
)

# %% [markdown]
# Our reduced missForest has an RMSE [1 to 2% above](../docs/benchmarking.md) that of the R package,
# so a lead of that size over it is a tie.
#
# Choose the measure by what comes next. To guess a single value, use RMSE. To estimate a variance, a
# quantile or an effect from the completed data, you need the right distribution.
#
# ## 4. What the mechanism changes
#
# Under MCAR and MAR, the observed values hold what is needed to model the missing ones. Our MNAR
# deletes high values more often, so every imputer learns from values that are too low. We follow a
# few methods from here on.

# %%
METHODS = ["MC", "KNNI", "EM", "stacked", "missForest", "MICE"]
by_mechanism = {name.upper(): rows for name, rows in scores.groupby("mechanism", sort=False)}
rmse_tables = {name: average_scores(rows, "rmse") for name, rows in by_mechanism.items()}
mean_rmse = pd.DataFrame({name: table[METHODS].mean() for name, table in rmse_tables.items()})
display_result(mean_rmse, "14-rmse-by-mechanism")

# %%
mnar_increase = rmse_tables["MNAR"] - rmse_tables["MCAR"]
display_markdown(
    "From MCAR to MNAR, the mean RMSE of all imputers changes by "
    f"{format_difference(mv.paired_difference(mnar_increase.mean(axis=1)), 2)} (mean ± standard "
    f"error over datasets). It rises for {(mnar_increase.mean() > 0).sum()} of the "
    f"{mnar_increase.shape[1]} imputers."
)

# %% [markdown]
# ## 5. Does better imputation give better prediction?
#
# After each imputer we train logistic regression and a small boosting model. The figure shows the
# gain in test accuracy over MC, mean/mode imputation, with two standard errors on each side.


# %%
def compute_gains(rows, classifier):
    accuracy = 100 * average_scores(rows, f"{classifier}_accuracy")
    names = [*METHODS[1:], "mean + indicators", "no imputation"]
    return accuracy.filter(names).sub(accuracy["MC"], axis=0)


gains = {
    classifier: {
        name: summarize_differences(compute_gains(rows, classifier))
        for name, rows in by_mechanism.items()
    }
    for classifier in ("logistic", "boosting")
}

# %%
display_result(plots.plot_gains(gains, "points of accuracy gained over MC"), "14-accuracy-gains")
gain_tables = {name: pd.concat(series, axis=1) for name, series in gains.items()}
gain_means = pd.concat(gain_tables, axis=1).xs("gain", axis=1, level=2)
display_result(gain_means, "14-accuracy-gains-numbers", decimals=1)

# %% [markdown]
# Under MNAR, that a value is missing says something about it. After mean imputation a tree can
# still detect that, because all imputed values are equal, and indicators give it to any model. A
# good imputer hides it. So a lower error need not help. Within each dataset, we correlate the
# imputers' ranks by RMSE and by accuracy (*Spearman's correlation*), signed so that a positive
# correlation means "lower error, higher accuracy".

# %%
answers = {HOLDS: "yes", FAILS: "no, the reverse", OPEN: "we cannot tell"}
correlations = {}
for mechanism, errors in rmse_tables.items():
    for model in gains:
        accuracies = average_scores(by_mechanism[mechanism], f"{model}_accuracy")
        correlation = compute_mean_correlation(-errors, accuracies.reindex_like(errors))
        correlations[mechanism, model] = {
            "Spearman correlation": format_difference(correlation, 2),
            "does a lower RMSE help?": answers[evaluate_claim(correlation)],
        }
display_result(pd.DataFrame(correlations).T, "14-error-and-accuracy")

# %%
for mechanism_name in by_mechanism:
    best_gains = gain_means.xs(mechanism_name, axis=1, level=1)
    phrases = [
        f"{column.idxmax()} for {name} ({column.max():+.1f})" for name, column in best_gains.items()
    ]
    display_markdown(f"**{mechanism_name}:** the largest gains are {format_list(phrases)}.")

# %% [markdown]
# The largest of several noisy gains is optimistic, so compare each with its error bar.
#
# ## 6. At what cost?
#
# The time covers fitting on the training rows and imputing all rows, on one thread. Lower left is
# better. These datasets have at most 300 rows, and missForest pays scikit-learn's overhead for each
# tree, so the ratios do not carry over to large data.

# %%
display_result(plots.plot_error_against_time(scores), "14-error-against-time")
summary = summarize_imputers(scores).sort_values("rmse", kind="stable")
display_result(summary, "14-summary", decimals=3)

# %%
costs = summarize_imputers(numeric_scores).sort_values("seconds", kind="stable")
frontier = costs.index[costs["rmse"] < costs["rmse"].cummin().shift(fill_value=np.inf)]
best_paper_imputer = costs.loc[list(PAPER_IMPUTERS), "rmse"].idxmin()
display_markdown(
    f"Each of {format_list(frontier)} has a lower RMSE than every faster method. The "
    f"best of the paper's imputers is {best_paper_imputer}, at "
    f"{costs.loc[best_paper_imputer, 'rmse']:.3f}; the lowest RMSE of all is "
    f"{costs['rmse'].min():.3f}."
)

# %% [markdown]
# ## 7. Rank your own imputer
#
# An imputer is a scikit-learn transformer: `fit` learns from the training rows, and `transform`
# returns rows with no missing value. This one, a *random hot deck*, copies a random observed value of
# the same feature. Where do you expect it to rank by RMSE, and where by energy distance?


# %%
class HotDeckImputer(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.donors_ = {name: column.dropna().to_numpy() for name, column in X.items()}
        return self

    def transform(self, X):
        rng = np.random.default_rng(0)
        draws = {name: rng.choice(donors, len(X)) for name, donors in self.donors_.items()}
        return X.fillna(pd.DataFrame(draws, index=X.index).astype(X.dtypes))


# %% [markdown]
# `mv.benchmark_imputers` computes only the new imputer, on the stored masks and folds. We choose a
# few baselines before we see the result: the fewer comparisons, the milder Holm's correction.

# %% tags=["nbval-ignore-output"]
own_scores = mv.benchmark_imputers(
    {"hot deck": HotDeckImputer()},
    mechanisms=["mar"],
    rates=[0.3],
    baselines=["MC", "KNNI", "stacked", "MICE"],
    results=results,
    jobs=1,
)

# %%
for metric in ("rmse", "energy_distance"):
    display_result(mv.rank_imputers(own_scores, metric, reference="hot deck"), decimals=3)

# %% [markdown]
# `wins` and `losses` count the datasets on which a method is better or worse than the hot deck, and
# the p-value tests their difference in mean rank. For a paper, `mv.export_result(table, "ranking")`
# writes a table as LaTeX, and a figure as PDF.
#
# ## Exercises
#
# ### Exercise 1 (predict)
#
# A missing category is "a" with probability 0.8 and "b" otherwise. Imputing the mode has an error
# rate of 0.2. What is the error rate of a random draw with the right probabilities?

# %%
answer_1 = ...

# %% [markdown] tags=["solution"]
# The draw is wrong if it is "b" and the truth is "a", or the reverse. Like RMSE, the error rate
# penalises a realistic draw.

# %% tags=["solution"]
answer_1 = 0.2 * 0.8 + 0.8 * 0.2

# %%
check_answer(
    answer_1,
    lambda: 1 - 0.8**2 - 0.2**2,
    tolerance=0.005,
    hint="The draw is independent of the true value. Add the two ways in which they can differ.",
)

# %% [markdown]
# ### Exercise 2 (modify)
#
# Accuracy ignores how confident a classifier is; the *log loss* penalises confident mistakes. Under
# MNAR alone, which method has the best mean rank by `"logistic_log_loss"`? Give its name.

# %%
answer_2 = ...

# %% [markdown] tags=["solution"]
# `mv.rank_imputers` takes any rows of the scores, and knows that a lower loss is better.

# %% tags=["solution"]
answer_2 = mv.rank_imputers(scores[scores["mechanism"] == "mnar"], "logistic_log_loss").index[0]


# %%
def find_best_mnar_methods():
    rows = mv.benchmark_imputers(mechanisms=["mnar"], results=mv.load_results(results_dir))
    mean_ranks = mv.rank_imputers(rows, "logistic_log_loss")["mean rank"]
    return set(mean_ranks.index[mean_ranks == mean_ranks.min()])


check_answer(
    answer_2,
    find_best_mnar_methods,
    hint='Pass the rows whose mechanism is "mnar" to mv.rank_imputers, with the metric.',
)

# %% [markdown]
# ### Exercise 3 (extend)
#
# Write an imputer of your own, and rank it as in section 7. To pass the check, it must have a lower
# RMSE than MC on pima with 30% missing under MAR. One idea is to average two imputers' numbers.

# %%
answer_3 = ...  # an imputer, such as MyImputer()

# %% [markdown] tags=["solution"]
# The errors of a local and a linear method partly cancel. Categories cannot be averaged, so we keep
# KNNI's.


# %% tags=["solution"]
class AveragingImputer(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.imputers_ = [mv.KNNIImputer().fit(X), mv.EMImputer().fit(X)]
        return self

    def transform(self, X):
        first, second = (imputer.transform(X) for imputer in self.imputers_)
        return first.assign(**(first.select_dtypes("number") + second.select_dtypes("number")) / 2)


answer_3 = AveragingImputer()
averaging_scores = mv.benchmark_imputers(
    {"average": answer_3}, mechanisms=["mar"], rates=[0.3], results=results, jobs=1
)
display_result(mv.rank_imputers(averaging_scores, reference="average").head(), decimals=3)


# %%
def has_lower_rmse_than_mc(imputer):
    case = {"datasets": ["pima"], "mechanisms": ["mar"], "rates": [0.3]}
    stored = mv.load_results(results_dir)
    rows = mv.benchmark_imputers({"yours": imputer}, **case, results=stored, jobs=1)
    ranking = mv.rank_imputers(rows, "rmse", reference="MC")
    return ranking.loc["yours", "wins"] == 1


check_predicate(
    answer_3,
    has_lower_rmse_than_mc,
    form="an unfitted imputer",
    hint="Predict each missing value from the other features of its row, and add no noise.",
)

# %% [markdown]
# ## Recap
#
# - RMSE rewards the conditional mean, the error rate the most likely category, and the energy
#   distance a realistic draw. A ranking of imputers means little until it names its measure.
# - Imputation error and prediction are separate questions. Under MNAR the missingness itself is
#   informative, so always try mean imputation with indicators, or a model that needs no imputation.
# - Report the time beside the error, mark the datasets that you tuned on, and correct for multiple
#   comparisons.
#
# This ends the course. The [manual](../docs/benchmarking.md) shows how to run the benchmark on your
# own datasets.

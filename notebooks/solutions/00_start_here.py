# %% [markdown]
# # 00. Start here
#
# **Your dataset has missing values, and you want to predict a class. What should you do?**
#
# Two papers give two answers. This course works through both, reruns their experiments, and tests
# their claims.
#
# - **Paper I**, by Luengo, Sáez and Herrera: *Missing data imputation for fuzzy rule-based
#   classification systems*. Replace each missing value by an estimate, which is called
#   *imputation*, and choose the imputer to suit the classifier. The paper compares 14 missing-data
#   methods with 3 classifiers on 21 datasets.
# - **Paper II**, by Ghannad-Rezaie, Soltanian-Zadeh, Ying and Dong: *Selection-fusion approach for
#   classification of datasets with missing values*. Impute nothing. Train several classifiers on
#   complete subsets of the data, and combine their predictions.
#
# You need Python, pandas and the basics of scikit-learn. You need not know anything of fuzzy rules
# or imputation. The next cells load the scores of our rerun, and name its *profile*: `paper` for
# the full experiments, or `quick` for smaller ones.

# %% tags=["parameters"]
results_dir = None

# %%
import pandas as pd

import mvstudy as mv
from mvstudy import plots
from mvstudy.course import display_markdown, display_result
from mvstudy.study import findings
from mvstudy.study import first_paper_protocols as protocols

results = mv.load_results(results_dir)
print(results)

# %% [markdown]
# ## The problem
#
# Here are five patients with hepatitis, with three of their *features* (the columns used to
# predict) and their outcome (1 is death, 2 survival). A dash is a *missing value*: a test that was
# not done, or not recorded. Most classifiers reject such data.

# %%
X, y = mv.load_dataset("hepatitis")
most_incomplete_features = X.isna().sum().nlargest(3).index
display_result(X[most_incomplete_features].assign(outcome=y).head(), "00-patients", decimals=1)
incomplete = X.isna().any(axis=1)
display_markdown(
    f"Only {X.isna().to_numpy().mean():.0%} of the cells are missing, yet deleting the incomplete "
    f"rows would cost {incomplete.sum()} of the {len(X)} patients."
)

# %% [markdown]
# ## The answers, in one figure
#
# Each marker is a method's accuracy minus that of a simple *baseline*, averaged over datasets, in
# percentage *points*: 82% against 80% is 2 points. Right of the grey line is better. An error bar
# extends two *standard errors*, the typical sampling error of such a mean, each way; if it crosses
# the line, the difference could be due to chance. Each panel has its own baseline and scale. Later
# notebooks explain the abbreviations, and the [glossary](../docs/glossary.md) lists them.

# %%
display_result(plots.plot_findings(results), "00-findings")

# %% [markdown]
# **Left: Paper I.** Each method is an imputer, averaged over the paper's three rule-based
# classifiers (Chi, FH-GBML and PDFC), on datasets with only their natural missing values. The
# baseline, MC, imputes the feature's mean or mode. CMC, SVMI and EC also use the row's class. A
# *protocol* is an evaluation procedure. The *published* one, our reading of the paper and its
# software, gives those three imputers the class of the test rows too, although that is the value to
# be predicted. This is *target leakage*, which the *leak-free* protocol excludes. The published
# protocol also counts a row that matches none of the classifier's rules as an error, so the distance
# between two markers is not the leak alone. Notebook 05 separates the causes.

# %%
gains = findings.compute_imputer_gains(results)
method = "CMC"
leak_free, leaky = (gains[protocol]["gain"] for protocol in ("leak-free", "published"))
display_markdown(
    f"{method}'s gain over mean/mode imputation is {leaky[method]:z.1f} points under the published "
    f"protocol, and {leak_free[method]:z.1f} leak-free. Leak-free, the best imputer gains "
    f"{leak_free.max():z.1f} points, and deleting the incomplete rows (*complete-case analysis*) "
    f"costs {-leak_free['IM']:.1f}."
)
leak_effects = protocols.summarize_variant_effects(results["imputation"], "leak alone", [method])
leak = leak_effects["gain"].dropna()
leak_by_classifier = ", ".join(f"{gain:+.1f} points with {name}" for name, gain in leak.items())
undetermined = " or ".join(leak_effects.index.difference(leak.index))
display_markdown(
    f"The test labels alone change {method}'s accuracy by {leak_by_classifier}."
    + (f" The stored scores do not isolate that effect for {undetermined}." if undetermined else "")
)

# %% [markdown]
# **Middle: Paper II.** Its method is called *selection-fusion*. We test it on the paper's seven
# public datasets after deleting 20 to 30% of the values, where it claims the largest gain. Deleting
# values on purpose is called *amputation*. The baseline imputes by expectation-maximisation (EM),
# and trains one support vector machine (SVM).

# %%
fusion = findings.compute_fusion_gains(results).loc["selection-fusion"]
display_markdown(
    f"{fusion.name.capitalize()} minus EM + SVM is {fusion['gain']:+.1f} points, with a standard error of "
    f"{fusion['standard error']:.1f}."
)

# %% [markdown]
# **Right: today.** The papers' methods are compared with scikit-learn's, and with two of our own.
# *Model fusion* aims at accuracy, and *compact rules* at an interpretable model of a few rules. The
# baseline is a random forest. Each model has two markers: one for the datasets as they are
# (*natural*), and one after amputing 30% of their observed values (*30% more*). Below, ± gives one
# standard error, and the table lists the three largest gains of each series in the figure.

# %%
models = findings.compute_model_gains(results)
for name in ("model fusion", "compact rules"):
    natural, amputed = (models[condition].loc[name] for condition in ("natural", "30% more"))
    display_markdown(
        f"**{name.capitalize()}** minus a random forest, on datasets not used for tuning: "
        f"{natural['gain']:+.1f} ± {natural['standard error']:.1f} points on natural data, and "
        f"{amputed['gain']:+.1f} ± {amputed['standard error']:.1f} with 30% more missing."
    )
all_gains = {"Paper I, " + protocol: frame for protocol, frame in gains.items()}
all_gains |= {"Paper II": findings.compute_fusion_gains(results)}
all_gains |= {"today, " + condition: frame for condition, frame in models.items()}
best = pd.concat({name: frame.nlargest(3, "gain") for name, frame in all_gains.items()})
display_result(best[["gain", "standard error"]], "00-best-three", decimals=1)

# %% [markdown]
# ## Contents
#
# Read in order, or pick one: each notebook runs alone, in seconds, and lists its prerequisites.
#
# | Notebook | Its question | Paper and section |
# |---|---|---|
# | [01. Missing values](01_missing_values.ipynb) | Why are values missing, and does it matter? | I: 1, 3.1, 4.1 |
# | [02. Fuzzy rules and Chi's method](02_fuzzy_rules_and_chi.ipynb) | How can words like "high" classify? | I: 2, 2.1 |
# | [03. FH-GBML and PDFC](03_fhgbml_and_pdfc.ipynb) | How else can rules be found? | I: 2.2 to 2.4 |
# | [04. Fourteen missing-data methods](04_fourteen_treatments.ipynb) | How can a missing value be imputed? | I: 3.2 |
# | [05. The imputation comparison](05_imputation_comparison.ipynb) | Which method is most accurate? | I: 4, 5.1 |
# | [06. Statistical ranking](06_statistical_ranking.ipynb) | Which differences are significant? | I: 5.2 |
# | [07. Data-quality measures](07_data_quality.ipynb) | Can imputations be evaluated without a classifier? | I: 6 |
# | [08. Selection-fusion](08_selection_fusion.ipynb) | Can we do without imputation? | II: 2, 3 |
# | [09. Against its baselines](09_selection_fusion_results.ipynb) | Does that work better? | II: 4 |
# | [10. The cluster validity index](10_cluster_validity.ipynb) | Can we tell in advance? | II: 3.3, 4, 5 |
# | [11. What holds](11_what_holds.ipynb) | Which claims hold? | I: 7; II: 6 |
# | [12. Your own dataset](12_your_own_table.ipynb) | What should you use? | |
# | [13. Multiple imputation](13_multiple_imputation.ipynb) | How do you estimate an effect, with a valid interval? | |
# | [14. Imputation under MCAR, MAR and MNAR](14_imputation_mechanisms.ipynb) | How do the papers' imputers compare with today's? | |
#
# The standard topics of a missing-data course need no fuzzy rules. Notebook 01 has the mechanisms and
# complete-case analysis, and 04 single imputation. Notebook 13 has chained equations, predictive mean
# matching, Rubin's rules and sensitivity analysis, and 14 has missing indicators and missForest.
#
# ## How to use the notebooks
#
# - Small demonstrations are computed as you run them. The full experiments are read from stored
#   scores; `make reproduce` recomputes those from the raw datasets.
# - Sentences with results in them are computed too, so they stay true if the scores change.
# - Each later notebook ends with exercises. Replace the `...` by your answer, and run the next cell
#   to check it. The `solutions` directory has the same notebooks with worked answers, unless your
#   lecturer has left it out.
# - Edit any cell and run it again. The prose describes the original data, so a note appears where
#   your result contradicts it. An exercise's check always uses the original data.
# - Sliders need a running kernel, so a static figure accompanies each.
#
# Begin with [01. Missing values](01_missing_values.ipynb).

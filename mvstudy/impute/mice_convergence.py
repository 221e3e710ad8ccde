"""Convergence diagnostics of chained equations, from the traces of parallel chains.

A trace array has the shape (n_chains, n_iterations, ...).
"""

import numpy as np
from scipy import special

# Short chains are autocorrelated, so R-hat exceeds the customary 1.1 long after the initial values
# are forgotten. Only each chain's last state is used, so that is harmless.
_MAX_RHAT = 3.0
_MIN_UNMIXED_SPREAD = 0.5
_MAX_DRIFT = 0.5
_FALSE_ALARM_RATE = 0.001


def compute_rhat(traces: np.ndarray) -> np.ndarray:
    """Return Gelman and Rubin's R-hat over the second half of the iterations.

    It is NaN for fewer than 2 chains or 3 iterations, and 1 for a constant trace.

    Examples
    --------
    >>> compute_rhat(np.array([[9.0, 9, 0, 2], [9, 9, 4, 6]])).round(3).item()
    2.121
    """
    retained = traces[:, traces.shape[1] // 2 :]
    chain_count, iteration_count = retained.shape[:2]
    if min(chain_count, iteration_count) < 2:
        return np.full(traces.shape[2:], np.nan)
    within = retained.var(axis=1, ddof=1).mean(axis=0)
    between = retained.mean(axis=1).var(axis=0, ddof=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        rhat = np.sqrt((iteration_count - 1) / iteration_count + between / within)
    return np.where(within + between < 1e-14, 1.0, rhat)


def find_unconverged_features(
    traces: np.ndarray, missing_counts: np.ndarray, row_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return two masks over the features: the chains still drift; the chains do not mix.

    ``traces`` has the shape (n_chains, n_iterations, n_features, 2), in standard deviations of the
    observed values. A feature is flagged only if the effect is both statistically significant and
    large beside the standard error of the completed feature's mean.
    """
    chain_count, iteration_count, feature_count = traces.shape[:3]
    if min(chain_count, iteration_count) < 2 or not feature_count:
        return np.zeros(feature_count, bool), np.zeros(feature_count, bool)
    # After this scaling, 1 is the standard error of the mean without missing values.
    effects = traces * (missing_counts / row_count**0.5)[:, None]
    level = _FALSE_ALARM_RATE / effects[0, 0].size
    spread = effects[:, -1].std(axis=0, ddof=1)
    # Discrete traces can have a sample variance of 0, so one value's effect is the least noise.
    min_noise = row_count**-0.5

    changes = effects[:, -1] - effects[:, -1 - iteration_count // 2]
    drift = np.abs(changes.mean(axis=0))
    critical_t = -special.stdtrit(chain_count - 1, level / 2)
    is_drifting = (drift > _MAX_DRIFT * np.hypot(1, spread)) & (
        drift > critical_t * np.maximum(changes.std(axis=0, ddof=1), min_noise) / chain_count**0.5
    )

    retained_count = iteration_count - iteration_count // 2
    critical_f = special.fdtri(chain_count - 1, chain_count * (retained_count - 1), 1 - level)
    critical_rhat = np.sqrt((retained_count - 1 + critical_f) / retained_count)
    is_unmixed = (compute_rhat(traces) > max(_MAX_RHAT, critical_rhat)) & (
        spread > np.fmax(_MIN_UNMIXED_SPREAD, critical_rhat * min_noise)
    )
    return is_drifting.any(axis=1), is_unmixed.any(axis=1)

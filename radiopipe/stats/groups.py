"""The tests of a paper's Table 1: does a characteristic differ between groups of patients?"""

from collections.abc import Sequence
from math import nan

import numpy as np
import scipy  # loads scipy.stats, which is slow, only when a test is run
from numpy.typing import NDArray

_FISHER_TABLES = 19_999
_SHAPIRO_MOST = 5000  # past this, the test's p value is not reliable


def looks_normal(groups: Sequence[NDArray]) -> bool:
    """Whether every group passes the Shapiro-Wilk test at 0.05."""
    return all(
        3 <= len(group) <= _SHAPIRO_MOST and np.ptp(group) > 0 and scipy.stats.shapiro(group).pvalue >= 0.05
        for group in groups
    )


def compare_numbers(groups: Sequence[NDArray], normal: bool) -> tuple[str, float]:
    """The test that suits the groups, and its p value (NaN where there is nothing to test)."""
    groups = [group for group in groups if len(group)]
    if len(groups) < 2 or np.ptp(np.concatenate(groups)) == 0:
        return "", nan
    if len(groups) == 2:
        name, test = (
            ("Student's t", scipy.stats.ttest_ind) if normal else ("Mann–Whitney U", scipy.stats.mannwhitneyu)
        )
    else:
        name, test = ("ANOVA", scipy.stats.f_oneway) if normal else ("Kruskal–Wallis", scipy.stats.kruskal)
    return name, float(test(*groups).pvalue)


def compare_counts(table: NDArray) -> tuple[str, float]:
    """Chi-square on a table of levels by groups or, where an expected count is under 5, Fisher's test."""
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    if min(table.shape) < 2:
        return "", nan
    if scipy.stats.contingency.expected_freq(table).min() >= 5:
        return "chi-square", float(scipy.stats.chi2_contingency(table).pvalue)
    if table.shape == (2, 2):
        return "Fisher's exact", float(scipy.stats.fisher_exact(table).pvalue)
    # Larger tables are sampled, with a fixed seed. SciPy's own sampling fails with more cells than cases.
    drawn = scipy.stats.random_table(table.sum(axis=1), table.sum(axis=0), seed=0).rvs(_FISHER_TABLES)
    # Given its margins, a table's probability falls as the product of its cells' factorials rises.
    rarity, observed = (scipy.special.gammaln(one + 1).sum(axis=(-2, -1)) for one in (drawn, table))
    return "Fisher's exact", float((1 + (rarity >= observed - 1e-9).sum()) / (1 + _FISHER_TABLES))

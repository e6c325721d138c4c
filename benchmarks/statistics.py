"""The statistics beside scikit-learn and SciPy, and what the reports add to a command."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from scipy import stats
from sklearn.metrics import roc_auc_score

import radiopipe
from benchmarks.timing import best_time, print_table, run_radiopipe
from radiopipe.cohort.sheets import write_sheet
from radiopipe.stats.auc import auc
from radiopipe.stats.delong import Area, auc_estimate
from radiopipe.stats.sample import Sample


def scipy_bca(truth, scores):
    """The quickest way to a BCa interval with SciPy: its vectorised Mann-Whitney statistic."""

    def area(a, b, axis):
        return stats.mannwhitneyu(a, b, axis=axis, method="asymptotic").statistic / (
            a.shape[-1] * b.shape[-1]
        )

    return stats.bootstrap((scores[truth], scores[~truth]), area, n_resamples=1000, method="BCa")


def our_bca(truth, scores):
    return auc_estimate(Sample(truth), Area.of(truth, scores), "bca")


def kernels(rng):
    jobs = [
        ("AUC", "scikit-learn", auc, roc_auc_score, (56, 100_000)),
        ("AUC with BCa interval", "SciPy", our_bca, scipy_bca, (56, 2000)),
    ]
    for job, peer, ours, theirs, sizes in jobs:
        for size in sizes:
            truth = np.arange(size) % 5 == 0
            scores = rng.normal(truth)
            mine, other = (best_time(partial(run, truth, scores)) for run in (ours, theirs))
            yield f"{job}, {size:,} cases", 1000 * mine, peer, 1000 * other, other / mine


def commands(rng, folder):
    jobs = [("compare", 100, 6), ("compare", 50_000, 6), ("select-and-fit", 185, 1300)]
    for command, cases, columns in jobs:
        labels = (np.arange(cases) % 5 == 0).astype(int)
        values = rng.normal(labels[:, None] * (np.arange(columns) < 8) * 0.7, size=(cases, columns))
        header = ["case_id", "label", *(f"f{column}" for column in range(columns))]
        write_sheet(table := folder / "table.csv", header, zip(range(cases), labels, *values.T, strict=True))
        wall = min(run_radiopipe(command, table, "-o", folder / "out")[0] for _ in range(2))
        call = partial(getattr(radiopipe, command.replace("-", "_")), table, folder / "out")
        yield (
            f"{command}, {cases:,} x {columns:,}",
            wall,
            best_time(call, 2),
            best_time(partial(call, report=False), 2),
        )


def main():
    rng = np.random.default_rng(0)
    print_table(["Job", "radiopipe (ms)", "Peer", "Peer (ms)", "Times faster"], kernels(rng))
    with tempfile.TemporaryDirectory() as folder:
        columns = ["Job, on generated data", "Command (s)", "From Python (s)", "Without the reports (s)"]
        print_table(columns, commands(rng, Path(folder)))


if __name__ == "__main__":
    main()

"""The correlation of entanglement with target accuracy, over every record in a folder.

Run after the experiments: python benchmarks/deep_entanglement.py results/records
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy import stats

from unknot.experiments._records import read_record


def report(title, outcomes):
    accuracy, entanglement, label_free = (
        [outcome.figures[name] for outcome in outcomes]
        for name in ("target_accuracy", "label_entanglement", "wrr")
    )
    figures = [
        stats.pearsonr(entanglement, accuracy).statistic,
        stats.spearmanr(entanglement, accuracy).statistic,
        stats.spearmanr(label_free, accuracy).statistic,
    ]
    print(f"| {title} | {len(outcomes)} | " + " | ".join(f"{r:.2f}" for r in figures) + " |")


def main(folder):
    records = [read_record(path) for path in sorted(folder.glob("*.json"))]
    records = [(r, o) for r, o in records if o.error is None]
    print("| Runs | Number | Entanglement, Pearson | Entanglement, Spearman | WRR, Spearman |")
    print("| --- " * 5 + "|")
    report("All", [outcome for _, outcome in records])
    papers = [
        (run, outcome) for run, outcome in records if not run.schedule and run.method != "untangled"
    ]
    report("The paper's methods", [outcome for _, outcome in papers])
    by_scenario = defaultdict(list)
    for run, outcome in papers:
        if not outcome.oracle:
            by_scenario[run.scenario].append(outcome)
    report("The same, without oracles", [o for group in by_scenario.values() for o in group])
    for scenario, outcomes in by_scenario.items():
        if len(outcomes) >= 10:
            report(f"The same, `{scenario}` alone", outcomes)
    slack = np.array([o.figures["oracle_bound"] - o.figures["target_risk"] for _, o in records])
    print(
        f"\nThe estimated bound is above the target risk in {np.sum(slack >= 0)} of {len(slack)}."
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))

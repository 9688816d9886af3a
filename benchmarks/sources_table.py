"""Make the table of rehearsals: what each remedy did on sources left out, and then on the target.

    python benchmarks/sources_table.py

Each row's predicted rate and estimate come from a policy that was fitted without its family, so run
`fit_policy.py` before and after. It holds no data.
"""

import warnings

import numpy as np
import pandas as pd
from _left_out import policies, using
from _shifts import several_sources
from evidence_table import write
from joblib import Parallel, delayed

from unknot._threads import suited_to
from unknot.adapt._choice import numbers_for
from unknot.adapt._rehearsal import Rehearsal, _Trial
from unknot.adapt._sources import FittedSources
from unknot.data._arguments import separate
from unknot.data._problem import encode_problem
from unknot.estimate._policy import objections
from unknot.learners._source_fit import SourceFit
from unknot.remedies._case import Case

_TARGET_ROWS = 3_000


def rows_of(task, policy):
    warnings.simplefilter("ignore")
    target = task.X_target[:_TARGET_ROWS]
    problem = encode_problem(separate(task.X, task.y, target, task.sample_domain))
    truth, rows = pd.Index(problem.classes).get_indexer(task.y_target[:_TARGET_ROWS]), []
    with suited_to(0), using(policy):
        fitted = FittedSources.of(SourceFit.of, problem, None, 0)
        real = _Trial(Case.of(fitted.fit, fitted.problem, 0), truth)
        if real.case.evidence.kind != "feature" or not (rehearsal := Rehearsal(fitted.stages, 0)):
            return []
        for name in (None, *real.candidates):
            (said, true), (gain, changed) = real.estimate(name), real.outcome(name)
            row = {"remedy": name or "none", "gain": gain, "changed": changed}
            row |= {"error": true - said.value, "bias": rehearsal.misses(name).bias}
            if name:
                numbers = numbers_for(real.candidates[name], real.estimation)
                row |= {"rate": float(policy.rate(numbers)), "batch_rows": numbers["batch_rows"]}
                row |= {"objected": float(np.any([*objections(numbers).values()]))}
                row |= rehearsal.numbers(name)
            rows.append({"set": task.kind, "family": task.family, "task": task.name} | row)
    return rows


if __name__ == "__main__":
    jobs = (delayed(rows_of)(task, policies()[task.family]) for task in several_sources())
    write([row for rows in Parallel(-1, verbose=5)(jobs) for row in rows], "rehearsals")

"""What naming the sources buys over pooling them, and what a source with bad labels costs.

    python benchmarks/several_sources.py [given] [further] [regression]

Each task is given a policy that was fitted without its family. Target labels only score. Regression
uses the policy that ships on both sides. Run nothing else: the last row is a ratio of CPU times.
"""

import argparse
import sys
import time
import warnings

import numpy as np
import pandas as pd
from _left_out import policies, using
from _shifts import several_sources
from accuracy import interval_score, report
from joblib import Parallel, delayed

import unknot


def fitted(adapter, task, y, domains):
    started = time.process_time()
    model = adapter().fit(task.X, y, task.X_target, domains)
    return model, time.process_time() - started


def of_classes(task, policy, scrambles):
    warnings.simplefilter("ignore")
    ways = {"pooled": (task.y, None), "named": (task.y, task.sample_domain)}
    spoilt, y = task.rng.choice(np.unique(task.sample_domain)), task.y.copy()
    y[task.sample_domain == spoilt] = task.rng.permutation(y[task.sample_domain == spoilt])
    if scrambles:
        ways |= {"spoilt pooled": (y, None), "spoilt named": (y, task.sample_domain)}
    found = {}
    for way, arguments in ways.items():
        with using(policy):
            model, seconds = fitted(unknot.AutoAdapter, task, *arguments)
        said, true = model.estimated_accuracy_, model.score(task.X_target, task.y_target)
        left = [name for name, source in model.sources_.items() if not source.weight]
        found[way] = {
            "score": true,
            "error": abs(said.value - true),
            "holds": said.low <= true <= said.high,
            "interval": interval_score(said.low, said.high, true),
            "seconds": seconds,
            "left": spoilt in left if "spoilt" in way else bool(left),
        }
    print(task.family, task.name, [round(x["score"], 3) for x in found.values()], file=sys.stderr)
    return pd.DataFrame(found).unstack()


def of_numbers(task):
    warnings.simplefilter("ignore")
    found = {}
    for way, domains in {"pooled": None, "named": task.sample_domain}.items():
        model, seconds = fitted(unknot.RegressionAdapter, task, task.y, domains)
        said, true = (
            model.estimated_error_,
            np.abs(model.predict(task.X_target) - task.y_target).mean(),
        )
        found[way] = {
            "score": -np.log(true),
            "error": abs(np.log(said.value / true)),
            "holds": said.low <= true <= said.high,
            "interval": interval_score(*np.log([said.low, said.high, true])),
            "seconds": seconds,
            "left": any(not source.weight for source in model.sources_.values()),
        }
    print(task.family, task.name, *(f"{x['score']:.3f}" for x in found.values()), file=sys.stderr)
    return pd.DataFrame(found).unstack()


def summary(rows):
    t = pd.DataFrame(rows).astype(float)
    gains = 100 * (t.named.score - t.pooled.score)

    def both(name):
        return f"{100 * t.named[name].mean():.1f} ({100 * t.pooled[name].mean():.1f})"

    found = {
        "Tasks": len(t),
        "Gain from naming: mean, worst": f"{gains.mean():+.1f}, {gains.min():+.1f}",
        "The estimate's error": both("error"),
        "Its range covers, %": both("holds"),
        "Interval score": both("interval"),
        "A source is left out": f"{t.named.left.sum():.0f}",
    }
    if "spoilt named" in t:
        lost = [
            100 * (t[way].score - t[f"spoilt {way}"].score).mean() for way in ("named", "pooled")
        ]
        found["Scrambled: it is named"] = f"{t['spoilt named'].left.sum():.0f}"
        found["Scrambled: points lost"] = "{:.1f} ({:.1f})".format(*lost)
    return found | {"Time to fit, median": f"{np.median(t.named.seconds / t.pooled.seconds):.1f}×"}


def jobs(name):
    if name == "regression":
        return (delayed(of_numbers)(task) for task in several_sources(is_amount=True))
    tasks = (task for task in several_sources() if (task.kind == "further") == (name == "further"))
    return (delayed(of_classes)(task, policies()[task.family], name == "given") for task in tasks)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["given", "further", "regression"])
    report({n.capitalize(): summary(Parallel(-1)(jobs(n))) for n in parser.parse_args().sets})

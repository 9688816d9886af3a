"""Whole commands, beside a script that reads the same files, fits plain trees and predicts.

Run: python benchmarks/commands.py [repeats] [--keep FOLDER]. Leave the machine alone meanwhile.
"""

import argparse
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from _tasks import field
from _timing import best_of, header, row

SCRIPT = """
import numpy as np, pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

X, target = pd.read_csv("source.csv"), pd.read_csv("target.csv")
y, words = X.pop("label"), [c for c in X if not pd.api.types.is_numeric_dtype(X[c])]
codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan, max_categories=250)
model = make_pipeline(
    ColumnTransformer([("words", codes, words)], remainder="passthrough"),
    HistGradientBoostingClassifier(categorical_features=list(range(len(words))), random_state=0),
).fit(X, y)
pd.DataFrame(model.predict_proba(target), columns=model.classes_).to_csv("plain.csv")
"""
UNKNOT = "-m", "unknot"
COMMANDS = {
    "The script": ["-c", SCRIPT],
    "`unknot adapt`": [
        *UNKNOT,
        "adapt",
        "source.csv",
        "--target",
        "target.csv",
        "--label",
        "label",
    ],
    "`unknot predict`": [*UNKNOT, "predict", "unknot-out/model.unknot", "target.csv"],
    "Only importing scikit-learn's base and Polars": ["-c", "import polars, sklearn.base"],
}


def main(folder, repeats):
    task = next(task for task in field.tasks() if task.name == "south-Darwin")
    task.X.assign(label=task.y).to_csv(folder / "source.csv", index=False)
    task.X_target.to_csv(folder / "target.csv", index=False)
    run, seconds = partial(subprocess.run, cwd=folder, check=True, capture_output=True), []
    header("Command", "Seconds", "Ratio")
    for name, arguments in COMMANDS.items():
        seconds.append(best_of(partial(run, [sys.executable, *arguments]), repeats)[0])
        row(name, f"{seconds[-1]:.2f}", f"{seconds[-1] / seconds[0]:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repeats", nargs="?", type=int, default=5)
    parser.add_argument("--keep", type=Path, help="a folder for the files")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(options.keep or Path(scratch), options.repeats)

"""Time and peak memory of ``unknot adapt`` and ``unknot predict`` as the tables grow.

    python benchmarks/scale.py [--rows 100000 1000000] [--format parquet|csv] [--against SRC]
        [--text]

SRC is the ``src`` folder of another checkout, such as an earlier release, to run on the same files.
Source and target each have that many rows of 50 columns. There are five classes, one of which is
0.05% of the source. The target has another class mix, and rescaled and offset features. With
`--text`, each row is instead one text of 100 words, and 150,000 rows a side are 200 MB.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from _timing import header, row

COLUMNS, PART = 50, 1_000_000
MIXES = {"source": [0.4, 0.3, 0.2, 0.0995, 0.0005], "target": [0.2, 0.2, 0.3, 0.2995, 0.0005]}


def write_tables(folder, rows, suffix):
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(0)
    centres = rng.normal(scale=0.45, size=(5, COLUMNS))
    scale, offset = rng.uniform(0.7, 1.4, COLUMNS), rng.normal(scale=0.8, size=COLUMNS)
    for side, mix in MIXES.items():
        parts = []
        for start in range(0, rows, PART):
            y = rng.choice(5, min(PART, rows - start), p=mix)
            X = centres[y] + rng.normal(size=(len(y), COLUMNS))
            parts.append(
                pl.DataFrame(X if side == "source" else X * scale + offset).with_columns(label=y)
            )
        getattr(pl.concat(parts, rechunk=False), f"write_{suffix}")(folder / f"{side}.{suffix}")


def write_texts(folder, rows, suffix):
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(0)
    letters = rng.choice(list("abcdefghijklmnopqrstuvwxyz"), (60_000, 8))
    words = pl.Series(["".join(own[: 4 + k % 5]) for k, own in enumerate(letters)])
    for side, mix in MIXES.items():
        y = rng.choice(5, rows, p=mix)
        drawn = rng.zipf(1.2, (rows, 100)) % 50_000
        drawn[:, :5] += 2_000 * y[:, None]
        texts = words.gather(drawn.ravel()).reshape((rows, 100)).arr.join(" ")
        table = pl.DataFrame({"text": texts, "label": y})
        getattr(table, f"write_{suffix}")(folder / f"{side}.{suffix}")


def measure(code, *arguments):
    """Seconds and peak gigabytes of one command, in a process of its own."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "unknot", *map(str, arguments)]
    environment = os.environ | ({"PYTHONPATH": code} if code else {})
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return f"{time.perf_counter() - start:.0f} s, {peak_bytes / 1e9:.2f} GB"


def run(rows, options):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # A child inherits its parent's peak memory, so the tables are made elsewhere.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            pool.submit(
                write_texts if options.text else write_tables, folder, rows, options.format
            ).result()
        source, target = (folder / f"{side}.{options.format}" for side in MIXES)
        for number, code in enumerate([None, *options.against]):
            out = folder / str(number)
            cells = [
                measure(code, "adapt", source, "--target", target, "--label", "label", "--out", out)
            ]
            again = "predict", out / "model.unknot", target, "--out", out / "again.csv"
            cells.append(measure(code, *again) if options.predict else "")
            summary = json.loads((out / "summary.json").read_text())
            before, after = summary["source_only"]["target_accuracy"], summary["target_accuracy"]
            report = (out / "report.html").stat().st_size / 1e6
            row(
                f"{rows:,}",
                code or "This one",
                *cells,
                f"{report:.2f} MB",
                f"{before:.1%} → {after:.1%}",
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--format", choices=["parquet", "csv"], default="parquet")
    parser.add_argument("--against", metavar="SRC", nargs="*", default=[])
    parser.add_argument("--predict", action="store_true", help="Time `unknot predict` too.")
    parser.add_argument("--text", action="store_true")
    options = parser.parse_args()
    header("Rows a side", "Code", "`adapt`", "`predict`", "Report", "Accuracy, adapting")
    for rows in options.rows:
        run(rows, options)


if __name__ == "__main__":
    main()

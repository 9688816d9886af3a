"""Seeded random tables and logs, whole and damaged: the right table or an InputError."""

import csv
import gzip
import io as stdio
import random

import numpy as np
import polars as pl
import pytest
from scipy.io import savemat

from unknot import InputError, io
from unknot.data import as_text
from unknot.io._outputs import read_outputs
from unknot.io.tables import _delimited

pytestmark = pytest.mark.filterwarnings("ignore::unknot.UnknotWarning")

PIECES = ["pan", "café", " ", " ", ",", ", ", ";", "|", "\t", "\n", '"', '""', "'", "\\", "#", "5"]
NAMES = ["score", "text", "label", "note", "dose"]


def random_table(rng, pieces=PIECES):
    def text():
        return "".join(rng.choices(pieces, k=rng.randrange(6))).strip() + rng.choice(["x", 'x"'])

    cell_of = {
        "score": lambda: f"{rng.random():.4f}",
        "dose": lambda: rng.choice(["", str(rng.randrange(-99, 99))]),
        "label": lambda: rng.choice(["cat", "dog"]),
    }
    names = rng.sample(NAMES, rng.randint(1, 5))
    names = ["text"] if names == ["dose"] else names
    return [names] + [
        [cell_of.get(name, text)() for name in names] for _ in range(rng.randint(3, 12))
    ]


def as_csv(rows, separator, quoting=csv.QUOTE_MINIMAL):
    text = stdio.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n", quoting=quoting).writerows(rows)
    return text.getvalue()


def read_back(path, expected):
    rows = io.open_table(path, expected=expected).take()
    cells = [as_text(column).to_list() for column in rows.cells.values()]
    return [list(rows.cells), *map(list, zip(*cells, strict=True))]


def test_valid_csv_is_read_exactly(write, monkeypatch):
    for seed in range(60):
        rng = random.Random(seed)
        rows = random_table(rng)
        monkeypatch.setattr(_delimited, "_BLOCK_CHARACTERS", rng.choice([40, 2**20]))
        text = as_csv(rows, rng.choice(",;|\t"), rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
        text = text.replace("\n", rng.choice(["\n", "\r\n"]))
        path = write(text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])))
        assert read_back(path, [*rows[0], "other"]) == rows, seed


def test_plain_tsv_keeps_every_row_and_word(write):
    def unquoted(rows):
        return [[cell.replace('"', "") for cell in row] for row in rows]

    for seed in range(30):
        rng = random.Random(seed)
        rows = random_table(rng, ["pan", " ", ",", '"', '"'])
        if len(rows[0]) > 1:
            path = write("".join("\t".join(row) + "\n" for row in rows))
            assert unquoted(read_back(path, rows[0])) == unquoted(rows), seed


def test_one_damaged_row_is_refused_or_spoils_no_other(write):
    refused = 0
    for seed in range(60):
        rng = random.Random(seed)
        rows, separator = random_table(rng, ["pan", " ", ",", ";", "\n"]), rng.choice(",;")
        rows = [[f"r{at}", *row] for at, row in enumerate(rows)]
        lines, at = [as_csv([row], separator) for row in rows], rng.randrange(1, len(rows))
        cut = rng.randrange(len(lines[at]))
        edit = rng.choice(['"', separator, "\n", ""])
        lines[at] = lines[at][:cut] + edit + lines[at][cut + (not edit) :]
        try:
            back = read_back(write("".join(lines)), rows[0])
        except InputError:
            refused += 1
        else:
            assert back[:at] + back[at + 1 :] == rows[:at] + rows[at + 1 :], seed
    assert 15 < refused < 55


def test_a_log_gives_its_own_scores_and_labels_or_names_the_bad_line(write):
    for seed in range(30):
        rng = random.Random(seed)
        scores = [rng.randrange(10_000) / 10_000 for _ in range(12)]
        labels = [rng.choice([0, 1, -1]) for _ in scores]
        separator, mark = rng.choice([",.", ";,", "\t.", "\t,", ",,"])
        spell = rng.choice(["{:.4f}", "{:.3e}", "{:.2%}"]).format
        rows = [
            [spell(score).replace(".", mark), ["no", "yes", ""][label]]
            for score, label in zip(scores, labels, strict=True)
        ]
        if is_bad := seed % 3 == 0:
            rows[bad := rng.randrange(12)] = [rng.choice(["", "timeout", "inf", "0.1.2"]), "no"]
        path = write("Export\n\n" + as_csv([["score", "label"], *rows], separator))
        table = io.open_table(path, expected=["label"])
        if is_bad:
            with pytest.raises(InputError, match=f"line {bad + 4}, column 'score'"):
                read_outputs(table, ["score"])
        else:
            assert read_outputs(table, ["score"]).values == pytest.approx(scores), seed
            assert io.read_labels(table, "label", ["no", "yes"]).codes.tolist() == labels, seed


@pytest.mark.parametrize("suffix", ["csv.gz", "parquet", "xlsx", "npz", "mat"])
def test_a_file_that_is_cut_short_is_refused_or_whole(suffix, tmp_path):
    X, path = np.random.default_rng(0).normal(size=(30, 2)), tmp_path / f"t.{suffix}"
    frame = pl.DataFrame(X)
    {
        "csv.gz": lambda: path.write_bytes(gzip.compress(frame.write_csv().encode())),
        "parquet": lambda: frame.write_parquet(path),
        "xlsx": lambda: frame.write_excel(path),
        "npz": lambda: np.savez(path, X=X),
        "mat": lambda: savemat(path, {"X": X}),
    }[suffix]()
    content = path.read_bytes()
    for size in [len(content), *random.Random(0).sample(range(8, len(content)), 12)]:
        path.write_bytes(content[:size])
        try:
            rows = io.open_table(path).take()
        except InputError:
            assert size < len(content)
        else:
            read = np.column_stack([rows.numbers(name) for name in rows.cells])
            assert read == pytest.approx(X), size

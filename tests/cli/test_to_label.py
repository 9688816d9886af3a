"""The label file's round trip, with the damage that a spreadsheet and its user do."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from unknot import InputError, io
from unknot.jobs._to_label import KEY, make_sheet, open_labels, read_labelled

CLASSES = ["007", "=big", "Small"]
ROWS = np.array([1204, 7, 30, 0, 999, 512])
DESIGN = np.array(
    [[1 / 3, 2, 1], [1e-7, 1, 1], [0.25, 1, 2], [1, 1, 3], [0.1, 3, 0], [2 / 7, 2, 2]]
)
CODES = ROWS % 3


def table(seed=0, size=1500):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "row": rng.integers(0, 9, size),
            "seen": [f"2024-03-{day:02}" for day in rng.integers(1, 29, size)],
            "note": rng.choice(["=cmd()", "@é", "fine"], size),
            "x": rng.normal(size=size),
            "size": "secret",
        }
    )


@pytest.fixture
def target(tmp_path):
    def write(frame):
        frame.write_csv(tmp_path / "target.csv")
        return io.open_table(tmp_path / "target.csv")

    return write


@pytest.fixture
def sheet(target, tmp_path):
    (tmp_path / "to-label.csv").write_bytes(make_sheet(target(table()), "size", ROWS, DESIGN))
    return pl.read_csv(tmp_path / "to-label.csv", infer_schema=False)


@pytest.fixture
def filled(sheet):
    return sheet.with_columns(size=pl.Series(CLASSES)[CODES])


@pytest.fixture
def read(target, tmp_path):
    def call(*sheets, frame=None, separator=",", **options):
        paths = [str(tmp_path / f"labels-{index}.csv") for index in range(len(sheets))]
        for sheet, path in zip(sheets, paths, strict=True):
            sheet.write_csv(path, separator=separator)
        opened = target(table() if frame is None else frame)
        return read_labelled(paths, opened, "size", CLASSES, trains=True, **options)

    return call


def test_the_sheet_shows_the_rows_but_no_label_and_no_formula(sheet):
    assert sheet.columns == ["row", "size", "input_row", "seen", "note", "x", KEY]
    assert sheet["row"].cast(int).to_list() == (ROWS + 1).tolist()
    assert sheet["x"].cast(float).to_list() == table()["x"][ROWS].to_list()
    assert sheet["size"].null_count() == len(ROWS)
    assert set(sheet["note"]) <= {"'=cmd()", "'@é", "fine"}


DAMAGE = {
    "none": lambda sheet: sheet,
    "sorted": lambda sheet: sheet.sort("x"),
    "columns moved": lambda sheet: sheet.select(reversed(sheet.columns)),
    "columns deleted": lambda sheet: sheet.select("row", "size", KEY),
    "a column added": lambda sheet: sheet.with_columns(comment=pl.lit("unsure")),
    "cells rewritten": lambda sheet: sheet.with_columns(seen=pl.lit("3/1/24"), x=pl.lit("0,1")),
    "upper case": lambda sheet: sheet.select(pl.all().str.to_uppercase().name.to_uppercase()),
    "zeros dropped": lambda sheet: sheet.with_columns(pl.col("size").replace("007", "7")),
    "defused": lambda sheet: sheet.with_columns(pl.col("size").replace("=big", "'=big")),
    "thousands": lambda sheet: sheet.with_columns(pl.col("row").replace("1205", "1.205")),
    "label renamed": lambda sheet: sheet.rename({"size": "my answer"}),
    "a row twice": lambda sheet: pl.concat([sheet, sheet.head(1).with_columns(size=None)]),
}


@pytest.mark.filterwarnings("ignore::unknot.UnknotWarning")
@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_labels_and_design_come_back_exactly(damage, separator, filled, read):
    codes, picked = read(DAMAGE[damage](filled), separator=separator).among(np.arange(1500))
    assert_array_equal(codes[ROWS], CODES)
    assert np.sum(codes >= 0) == len(ROWS)
    found = zip(picked.rows, picked.probabilities, picked.rounds, strict=True)
    assert set(found) == set(zip(ROWS, *DESIGN.T[:2], strict=True))


@pytest.mark.parametrize("change", ["labels came", "a column came"])
def test_the_target_may_gain_labels_or_a_column(change, filled, read):
    frame = table().with_columns(pl.lit("Small").alias("size" if "labels" in change else "new"))
    assert len(read(filled, frame=frame).rows) == len(ROWS)


def test_a_partly_filled_sheet_keeps_its_empty_rows(filled, read):
    found = read(filled.with_columns(size=pl.when(pl.col("row") == "8").then("size")))
    assert found.codes.tolist() == [-1, 1, -1, -1, -1, -1]


def test_rows_chosen_by_hand_have_no_design(filled, read):
    assert read(filled.drop(KEY)).among(np.arange(1500))[1] is None
    codes, picked = read(filled, pl.DataFrame({"row": [3], "label": ["Small"]})).among(
        np.arange(1500)
    )
    assert (codes[2], picked.rows.tolist()) == (2, [7, 30, 0, 1204, 512, 999])


@pytest.mark.parametrize("frame", [table(seed=1), table().reverse(), pl.concat([table()] * 2)])
def test_labels_for_another_file_are_refused(frame, filled, read):
    with pytest.raises(InputError, match=r"labels-0.csv, line 2 .* for another file"):
        read(filled, frame=frame)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda s: s.with_columns(pl.col("row").sort()), "only some columns were sorted"),
        (lambda s: s.drop(KEY).with_columns(pl.col("row").cast(int) + 1), "most cells differ"),
        (lambda s: s.drop(KEY).with_columns(pl.col("row").reverse()), "only some columns"),
        (lambda s: s.with_columns(s.select("size", "x").sort("x")), "only some columns"),
        (lambda s: s.filter(pl.col("row") != "8"), "lacks 1 of the first 3"),
        (lambda s: s.with_columns(pl.col(KEY).str.head(9)), "line 2: its unknot_key was changed"),
        (lambda s: s.with_columns(row=pl.lit("0")), "'0' is not a row of .* rows 1 to 1,500"),
        (lambda s: s.with_columns(row=pl.lit("2.5")), "'2.5' is not a row"),
        (lambda s: s.drop("row"), "has no column 'row'"),
        (lambda s: s.drop("size"), "has no column 'size'"),
        (lambda s: s.with_columns(size=pl.lit("Smal")), "Did you mean 'Small'?"),
        (lambda s: s.with_columns(size=pl.lit("tiny")), "'tiny' is not one of the classes"),
        (
            lambda s: pl.concat([s, s.head(1).with_columns(size=pl.lit("007"))]),
            "Row 1205 .* '=big' in .*line 2, but '007' in .*line 8",
        ),
    ],
)
def test_a_spoilt_sheet_is_refused_with_its_place(spoil, message, filled, read):
    with pytest.raises(InputError, match=message):
        read(spoil(filled))


def test_a_second_round_keeps_what_was_typed(filled, target, read, tmp_path):
    filled.with_columns(comment=pl.col("row") + "!").sort("x").write_csv(tmp_path / "first.csv")
    rows, design = np.r_[ROWS, 5], np.r_[DESIGN, [[0.5, 4, 1]]]
    earlier = [open_labels(str(tmp_path / "first.csv"))]
    (tmp_path / "second.csv").write_bytes(
        make_sheet(target(table()), "size", rows, design, earlier)
    )
    second = pl.read_csv(tmp_path / "second.csv", infer_schema=False)
    assert second["comment"].to_list() == [f"{row + 1}!" for row in ROWS] + [None]
    found = read(second)
    assert_array_equal(found.codes, np.r_[CODES, -1])
    assert_array_equal(found.design, design)


def mangled(sheet, rng):
    """One thing that a person or a spreadsheet might do, harmless or not."""
    some = [name for name in sheet.columns if rng.random() < 0.5] or ["size"]
    by = rng.choice(some)
    edits = [
        lambda: sheet.sort(by, descending=bool(rng.integers(2))),
        lambda: sheet.with_columns(sheet.select(some).sort(by)),
        lambda: sheet.filter(pl.col(by) == sheet[by][0]),
        lambda: sheet.head(rng.integers(len(sheet) + 1)),
        lambda: sheet.select(rng.permutation(sheet.columns).tolist()),
        lambda: sheet.with_columns(pl.col(some).str.to_uppercase()),
        lambda: sheet.with_columns(pl.col(some) + " "),
        lambda: sheet.drop(by),
        lambda: pl.concat([sheet, sheet.head(3)]),
    ]
    return edits[rng.integers(len(edits))]()


@pytest.mark.filterwarnings("ignore::unknot.UnknotWarning")
def test_a_mangled_sheet_gives_the_right_labels_or_a_refusal(target, tmp_path):
    rng, opened, path = np.random.default_rng(0), target(table(size=200)), tmp_path / "sheet.csv"
    rows, truth = rng.permutation(200)[:40], rng.integers(3, size=200)
    design = np.c_[np.full(40, 0.2), np.ones(40), 1 + np.arange(40)]
    sheet = pl.read_csv(make_sheet(opened, "size", rows, design), infer_schema=False)
    sheet, n_read = sheet.with_columns(size=pl.Series(CLASSES)[truth[rows]]), 0
    for _ in range(120):
        text = mangled(sheet, rng).write_csv(
            separator=rng.choice([",", ";", "\t"]), line_terminator=rng.choice(["\n", "\r\n"])
        )
        content = text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))
        path.write_bytes(content[: rng.integers(len(content))] if rng.random() < 0.1 else content)
        try:
            found = read_labelled([str(path)], opened, "size", CLASSES)
        except InputError:
            continue
        assert_array_equal(found.codes[found.codes >= 0], truth[found.answered])
        n_read += len(found.answered) == 40
    assert n_read > 40

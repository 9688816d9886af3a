"""Formats other than delimited text, the limits, and what is written."""

import datetime
import io as stdio
import struct
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import savemat
from sklearn.datasets import dump_svmlight_file

from unknot import InputError, UnknotWarning, io
from unknot.data import as_text

X = np.array([[1.23456789012345e-7, 0], [2.5, -1], [0, 3.25], [4, 0]])
Y = np.array([1, 2, 2, 1])
ARFF = "% Notes\n@RELATION t\n@attribute a real\n@attribute b real\n@attribute label{1,2}\n@data\n"


def workbook(path):
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("Notes").write(0, 0, "Read me first")
        sheet = book.add_worksheet("Data")
        sheet.write(0, 1, "A title")
        sheet.write_row(2, 1, ["a", "b", "label"])
        for row, values in enumerate(np.c_[X, Y], 3):
            sheet.write_row(row, 1, values)


WRITERS = {
    "t.parquet": lambda p: pl.DataFrame({"^a$": X[:, 0], "*": X[:, 1], "label": Y}).write_parquet(
        p
    ),
    "t.xlsx": workbook,
    "t.npz": lambda p: np.savez(p, X=X, y=Y),
    "unnamed.npz": lambda p: np.savez_compressed(p, X, Y),
    "columns.npz": lambda p: np.savez(p, a=X[:, 0], b=X[:, 1], label=Y),
    "t.mat": lambda p: savemat(p, {"fts": X, "labels": Y.astype(float)}),
    "sparse.mat": lambda p: savemat(p, {"fea": sparse.csc_array(X), "gnd": Y[:, None]}),
    "t.arff": lambda p: p.write_text(ARFF + "".join(f"{a},{b},{y:g}\n" for a, b, y in np.c_[X, Y])),
    "text.mat": lambda p: savemat(
        p, {"about": np.array([["a", "b"]] * 2, object), "s": {"k": 1}, "n": "x", "X": X, "y": Y}
    ),
    "t.svm": lambda p: p.write_text("1 1:1.23456789012345e-7\n2 1:2.5 2:-1\n\n2 2:3.25 # c\n1 1:4"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_table(name, tmp_path, read):
    WRITERS[name](tmp_path / name)
    # The content decides the format, and brackets in a path are not a pattern.
    result = read((tmp_path / name).rename(tmp_path / "data [1].txt"))
    assert_array_equal(result.sources.X, X)
    assert_array_equal(result.sources.y, Y)
    assert_array_equal(result.target.X, X)


def test_a_suffix_picks_a_sheet_or_some_arrays(tmp_path, read):
    np.savez(tmp_path / "t.npz", x_train=X, y_train=Y, x_test=-X, y_test=3 - Y)
    result = read(tmp_path / "t.npz", f"{tmp_path}/t.npz:test", label=None)
    assert result.features == ["feature_1", "feature_2"]
    assert_array_equal(result.target.X, -X)
    assert result.target.read_labels(["1", "2"]).codes.tolist() == [1, 0, 0, 1]
    workbook(tmp_path / "t.xlsx")
    assert io.open_table(f"{tmp_path}/t.xlsx:data").take().lines.tolist() == [4, 5, 6, 7]
    with pytest.raises(InputError, match="no sheet 'May'"):
        io.open_table(f"{tmp_path}/t.xlsx:May")


def test_libsvm_features_that_a_file_never_mentions_are_zero(write, read):
    sources = [write("a 1:1\nb 2:2\n", "one.svm"), write("a 3:3\nb 1:4\n", "two.svm")]
    result = read(sources, write("1:5 2:6\n1:7\n"))
    assert_array_equal(result.sources.X, [[1, 0, 0], [0, 2, 0], [0, 0, 3], [4, 0, 0]])
    assert_array_equal(result.target.X, [[5, 6, 0], [7, 0, 0]])
    with pytest.raises(InputError, match="line 3 is not valid LIBSVM"):
        read(write("a 1:1\n\nb 1:oops\n"))


@pytest.mark.parametrize("source_from_0", [False, True])
def test_libsvm_files_that_count_differently_are_lined_up(source_from_0, tmp_path, read):
    rows = np.arange(1.0, 37).reshape(12, 3)
    for name, from_0 in (("s", source_from_0), ("t", not source_from_0)):
        dump_svmlight_file(rows, np.arange(12) % 2, str(tmp_path / name), zero_based=from_0)
    with pytest.warns(UnknotWarning, match="They were lined up"):
        assert_array_equal(read(tmp_path / "s", tmp_path / "t").target.X, rows)


def test_a_libsvm_file_that_may_only_lack_feature_0_keeps_its_indices(write, read):
    with pytest.warns(UnknotWarning, match="matched by their index"):
        result = read(write("a 0:1 1:2\nb 2:3\n", "source.svm"), write("1:5 2:6\n"))
    assert_array_equal(result.target.X, [[0, 5, 6]])


def test_arff_quotes_gaps_comments_and_sparse_rows(write):
    head = "@relation r\n@attribute 'a b' numeric\n@attribute c string\n@attribute d {'x y',z}\n"
    rows = "1, 'it\\'s, 5%' ,z % why\n% gap\n?,\"\",'x y',{2}\n{1 'u, v'}\n{0 7, 1 w, 2 z}\n"
    table = io.open_table(write(f"{head}@data\n{rows}"))
    assert table.take().lines.tolist() == [6, 8, 9, 10]
    assert {name: cells.to_list() for name, cells in table.take().cells.items()} == {
        "a b": ["1", "", "0", "7"],
        "c": ["it's, 5%", "", "u, v", "w"],
        "d": ["z", "x y", "x y", "z"],
    }
    with pytest.raises(InputError, match="line 6 has 2 values, but the file declares 3"):
        io.open_table(write(f"{head}@data\n1,2\n")).take()


def test_arff_declarations_and_comments_hold(write, read):
    head = "@relation r\n@attribute a real\n@attribute c {10,20} % {x}\n@attribute label {x,y}\n"
    rows = "{0 1.5} % 1 20, 2 y\n2.5,20,y%why\n0.5,10,y\n"
    sources = read(write(f"{head}@data\n{rows * 10}")).sources
    assert sources.schema.features[1].categories == ("10", "20")
    assert_array_equal(sources.X, [[1.5, 1, 0], [2.5, 0, 1], [0.5, 1, 0]] * 10)


@pytest.mark.parametrize("log", ["_delta_log/0.json", "metadata/v1.metadata.json", ".hoodie/a"])
@pytest.mark.parametrize("named", ["", "day=1"])
def test_a_table_whose_log_retires_parts_is_refused(log, named, tmp_path):
    for path in (tmp_path / log, tmp_path / "day=1" / "p.parquet"):
        path.parent.mkdir()
        pl.DataFrame({"x": [1]}).write_parquet(path)
    with pytest.raises(InputError, match="may hold deleted rows"):
        io.open_table(tmp_path / named)


def test_partition_values_are_text_as_written(tmp_path):
    for value in ("01", "1", "1e3", "true", "__HIVE_DEFAULT_PARTITION__"):
        (tmp_path / f"shop={value}").mkdir()
        pl.DataFrame({"x": [1]}).write_parquet(tmp_path / f"shop={value}" / "p.parquet")
    assert set(io.open_table(tmp_path).take().cells["shop"]) == {"01", "1", "1e3", "true", None}


def test_a_matlab_string_is_passed_over(tmp_path, read):
    def element(kind, content):
        return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)

    savemat(tmp_path / "t.mat", {"X": X, "y": np.array(["a", "bb", "bb", "a"])})
    opaque = element(6, struct.pack("<II", 17, 0))
    opaque += b"".join(element(1, word) for word in (b"about", b"MCOS", b"string"))
    with (tmp_path / "t.mat").open("ab") as file:
        file.write(element(14, opaque + element(14, b"")))
    result = read(tmp_path / "t.mat", label=None)
    assert_array_equal(result.sources.X, X)
    assert result.labels == ["a", "bb", "bb", "a"]


@pytest.mark.parametrize("shape", [(5, 4, 4), (5, 4, 6, 3)])
@pytest.mark.parametrize("labels", [{}, {"y": np.arange(5)}])
def test_matlab_stacks_images_along_the_last_axis(shape, labels, tmp_path):
    pixels = np.random.default_rng(0).integers(255, size=shape, dtype=np.uint8)
    for stack in (np.moveaxis(pixels, 0, -1), pixels):
        savemat(tmp_path / "t.mat", {"X": stack} | labels)
        assert_array_equal(io.read_images(tmp_path / "t.mat").pixels, pixels)


def test_a_folder_of_parquet_parts(tmp_path):
    folder = tmp_path / "run=1" / "rows"
    for site, number, x in (("north", 2, [1]), ("north", 10, [2.5]), ("south%20east", 0, [None])):
        (folder / f"site={site}").mkdir(parents=True, exist_ok=True)
        pl.DataFrame({"x": x}).write_parquet(folder / f"site={site}" / f"part.{number}.parquet")
    (folder / "_SUCCESS").touch()
    assert not io.holds_images(folder)
    assert {name: c.to_list() for name, c in io.open_table(folder).take().cells.items()} == {
        "x": [1, 2.5, None],
        "site": ["north", "north", "south east"],
    }


def test_parquet_types_that_other_tools_write():
    # Written by pandas and PyArrow, with the values below.
    rows = io.open_table(Path(__file__).with_name("extension-types.parquet")).take()
    assert {name: as_text(cells).to_list() for name, cells in rows.cells.items()} == {
        "month": ["2024-02-01", ""],
        "week": ["2024-02-05", ""],
        "local": ["2024-02-07 23:45:00.000000", ""],
        "json": ["{}", ""],
        "key": ["00000000-0000-0000-0000-0000000000ff", ""],
    }


def test_typed_parquet_columns(tmp_path, read):
    frame = {
        "when": [datetime.date(2024, 1, 1)] * 2,
        "wait": [datetime.timedelta(1)] * 2,
        "tags": [[1], [2]],
        "ok": [True, False],
        "kind": pl.Series(["u", "v"], dtype=pl.Categorical),
        "label": [True, False],
    }
    pl.concat([pl.DataFrame(frame)] * 10).write_parquet(tmp_path / "t.parquet")
    sources = read(tmp_path / "t.parquet").sources
    assert sources.set_aside == {
        "when": "date or time",
        "tags": "not single values",
    }
    cells = sources.tables[0].take().cells
    assert [as_text(cells[name])[0] for name in ("wait", "tags")] == ["1 day, 0:00:00", "[1]"]
    assert_array_equal(sources.X, [[86_400, 1, 1, 0], [86_400, 0, 0, 1]] * 10)


def test_pickled_arrays_are_not_opened(tmp_path):
    np.savez(tmp_path / "t.npz", X=X, y=Y.astype(object))
    with pytest.raises(InputError, match="'y' holds Python objects"):
        io.open_table(tmp_path / "t.npz")


def test_limits_refuse_before_allocating(tmp_path, write, read):
    header = stdio.BytesIO()
    claim = {"descr": "<f8", "fortran_order": False, "shape": (10**7, 10**4)}
    np.lib.format.write_array_header_1_0(header, claim)
    with zipfile.ZipFile(tmp_path / "huge.npz", "w") as archive:
        archive.writestr("X.npy", header.getvalue())
    too_large = {
        tmp_path / "huge.npz": "bytes when unpacked",
        write("1 1:1 2000000000:1\n", "wide.svm"): "2,000,000,000 columns",
        write("1," * 20_000 + "1\n", "wide.csv"): "20,001 columns",
        write("x,label\n" + "".join(f"1,{i // 2}\n" for i in range(2002))): "1,001 classes",
    }
    for path, message in too_large.items():
        with pytest.raises(InputError, match=f"{message} is over the limit"):
            read(path)


@pytest.mark.parametrize(
    ("source", "target", "label", "shapes"),
    [
        ("heart_disease/processed.cleveland.data", "processed.va.data", "14", (303, 200, 13)),
        ("gas_sensor_drift/batch1.dat", "batch4.dat", None, (445, 161, 128)),
        ("office_caltech10/surf/dslr_SURF_L10.mat", "webcam_SURF_L10.mat", None, (157, 295, 800)),
        ("wine_quality/winequality-white.csv", "winequality-red.csv", "quality", (4898, 1599, 11)),
    ],
)
def test_public_data_reads_as_it_is(source, target, label, shapes, shared, read):
    path = shared / "data" / source
    result = read(path, path.with_name(target), label)
    assert (len(result.sources.X), *result.target.X.shape) == shapes
    assert result.sources.set_aside == {}


def test_written_text_is_never_a_live_formula():
    cells = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\t=1", "-1", "-1.5e-3", "+2", "a=b"]
    file = stdio.BytesIO()
    io.write_csv(file, {"=name": pl.Series(cells), "number": pl.Series([-0.5] * len(cells))})
    assert file.getvalue().decode().splitlines() == [
        "'=name,number",
        *(f"'{cell},-0.5" for cell in cells[:5]),
        *(f"{cell},-0.5" for cell in cells[5:]),
    ]

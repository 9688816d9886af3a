"""Columns' roles and codes, from frames, arrays and sparse matrices."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from unknot import InputError, UnknotWarning, io
from unknot.data._columns import Columns

pytestmark = pytest.mark.filterwarnings("error::unknot.UnknotWarning")

N = 400
rng = np.random.default_rng(0)


def frame(**columns):
    return pd.DataFrame({"x": rng.normal(size=N)} | columns)


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("order_id", [f"A{i:05}" for i in range(N)], "row id"),
        ("instant", np.arange(N), "row id"),
        ("customerid", rng.permutation(10**5)[:N], "row id"),
        ("day", pd.date_range("2024-01-01", periods=N), "date or time"),
        ("day", pd.date_range("2024-01-01", periods=N).date, "date or time"),
        ("patient_nbr", np.arange(N) % 350 * 9, "row id"),
        ("drug", ["No"] * N, "one value"),
        ("tags", [[1, 2]] * N, "not single values"),
        ("salary", np.sort(rng.choice(70_000, N, replace=False)), "number"),
        ("amount_paid", rng.permutation(10**5)[:N], "number"),
        ("arrival_date_week_number", rng.integers(1, 54, N), "number"),
        ("agent", rng.choice([9, 240, np.nan], N), "number"),
        ("price", rng.choice(["$1,200.50", "$3", "?"], N), "number"),
        ("visits", pd.array(rng.choice([1, 2, None], N), "Int64"), "number"),
        ("smoker", rng.choice([True, False, None], N), "flag"),
        ("smoker", pd.array(rng.choice([True, False, None], N), "boolean"), "flag"),
        ("admission_type_id", rng.integers(1, 8, N), "category"),
        ("diag_1", rng.choice([*map(str, range(200, 290)), "V57", "V58", "E909"], N), "category"),
        ("income", rng.choice(["<=50", ">50"], N), "category"),
        ("month", rng.choice(["July", "May"], N), "category"),
        ("segment", [f"market {i % 20 + 10}" for i in range(N)], "category"),
        ("species", [f"great grey owl {i % 40}" for i in range(N)], "category"),
        ("shop", [f"s{i % 300}" for i in range(N)], "category"),
        ("wait", pd.to_timedelta(rng.random(N), unit="h"), "number"),
        ("card", 2**62 + rng.integers(0, 5, N), "category"),
        ("wei", rng.integers(2**60, 2**62, N), "number"),
        ("zip", rng.choice(["02139", "98178"], N), "category"),
    ],
)
def test_a_columns_role(name, values, role):
    columns = Columns.learn(frame(**{name: values}))
    assert ({f.name: f.kind for f in columns.features} | columns.set_aside)[name] == role


def test_categories_are_codes_whatever_their_spelling_and_container():
    source = {"branch": pd.Categorical([1, 2, 2] * 10), "c": list("aba") * 10}
    columns = Columns.learn(pd.DataFrame(source))
    later = {"c": [" B", None, "z"], "branch": [2.0, np.nan, 1.0]}
    for container in (pd.DataFrame, pl.DataFrame):
        matrix = columns.encode(container(later))
        assert_array_equal(matrix.dense, [[1, 1], [np.nan, np.nan], [0, 2]])
    assert columns.cardinalities.tolist() == [3, 3]
    assert_array_equal(columns.finite(matrix), [[0, 1, 0, 1], [0, 0, 0, 0], [1, 0, 0, 0]])


def test_case_tells_categories_apart_only_where_it_is_no_slip():
    genes, answers = rng.choice(["AA", "Aa", "aa"], N), ["M", "F"] * (N // 2 - 1) + ["m", "f"]
    X = pd.DataFrame({"gene": genes, "sex": answers})
    assert [len(set(codes)) for codes in Columns.learn(X).encode(X).dense.T] == [3, 2]


def test_missing_numbers_stay_missing_until_a_method_needs_the_median():
    columns = Columns.learn([[1.0], [2.0], [9.0]])
    matrix = columns.encode([[np.nan]])
    assert np.isnan(matrix.dense).all()
    assert columns.finite(matrix).tolist() == [[2.0]]


@pytest.mark.parametrize("odd", [np.inf, -1e300, "high"])
def test_a_cell_that_is_no_usable_number_is_missing_aloud(odd):
    with pytest.warns(UnknotWarning, match="X, row 1, column 'x'"):
        dense = Columns.learn(frame()).encode(pd.DataFrame({"x": [1.5, odd]})).dense
    assert_array_equal(dense, [[1.5], [np.nan]])


def test_words_where_the_source_had_numbers_are_refused():
    with pytest.raises(InputError, match="column 'x': 'low' is not a finite number, nor"):
        Columns.learn(frame()).encode(pd.DataFrame({"x": ["low"] * 5}))


def test_only_wide_sparse_input_stays_sparse():
    wide = sparse.random_array((50, 5000), density=0.01, rng=0, format="csr")
    matrix = Columns.learn(wide).encode(wide)[np.array([3, 1])]
    assert matrix.dense.shape == (2, 0)
    assert_array_equal(matrix.sparse.toarray(), wide[[3, 1]].toarray())
    assert Columns.learn(wide[:, :20]).encode(wide[:, :20]).sparse is None


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame])
def test_new_values_go_into_a_copy_of_the_users_frame(container):
    X = container({"id": [7, 3, 9], "a": [1, 5, 2], "b": ["u", "v", "u"]})[::-1]
    repaired = Columns.learn(X).with_values(X, {0: np.array([0.5, 1.5, 2.5])})
    assert isinstance(repaired, container)
    assert [list(repaired[name]) for name in ("id", "a")] == [[9, 3, 7], [0.5, 1.5, 2.5]]
    assert list(X["a"]) == [2, 5, 1]


def encoded(source, target):
    """The target's column, by an encoding of the source's."""
    columns = Columns.learn(pd.DataFrame({"x": np.arange(len(source)) / 2, "c": source}))
    container = pl.DataFrame if isinstance(target, pl.Series) else pd.DataFrame
    return columns.encode(container({"x": [0.5] * len(target), "c": target})).dense[:, 1]


CODES = [10**18 + 1, 10**18 + 2, 10**18 + 3]


@pytest.mark.parametrize(
    "gappy",
    [
        pd.array([CODES[2], None, CODES[0]], "Int64"),
        pd.array([CODES[2], None, CODES[0]], "UInt64"),
        pd.Categorical.from_codes([2, -1, 0], CODES),
        pl.Series([CODES[2], None, CODES[0]]),
        [str(CODES[2]), None, str(CODES[0])],
    ],
)
def test_long_codes_stay_apart_beside_a_gap(gappy):
    assert_array_equal(encoded(CODES * 10, gappy), [2, np.nan, 0])


def test_codes_that_floats_have_rounded_are_refused():
    with pytest.raises(InputError, match="'c' of X holds floats"):
        encoded(CODES * 9, np.array(CODES, float))
    with pytest.raises(InputError, match="'c' of X holds floats"):
        encoded(pd.Categorical([2**24, 2**24 + 1] * 9), np.float32([2**24 + 1]))


@pytest.mark.parametrize(
    "waits",
    [
        pd.to_timedelta([90, None], unit="m"),
        np.array([5400, "NaT"], "m8[s]"),
        pl.Series([5_400_000, None]).cast(pl.Duration("ms")),
    ],
)
def test_a_duration_is_seconds_in_any_resolution(waits):
    assert_array_equal(encoded(pd.to_timedelta([1, 2, 2.5] * 9, unit="h"), waits), [5400, np.nan])


@pytest.mark.parametrize(
    "source", [[0, 1], [0.0, 1.0], [False, True], ["no", "yes"], pd.Categorical([False, True])]
)
def test_a_flag_is_the_same_in_every_spelling(source):
    for target in (
        pd.array([True, None, False], "boolean"),
        pl.Series([True, None, False]),
        [1, np.nan, 0],
        ["Yes", "", "FALSE"],
    ):
        assert_array_equal(encoded(pd.Series(source).repeat(9).array, target), [1, np.nan, 0])


def test_a_word_among_measurements_is_no_flag():
    with pytest.warns(UnknotWarning, match="'no' is not a finite number"):
        assert_array_equal(encoded([0, 1, 7] * 9, ["7", "no"]), [7, np.nan])


def test_names_match_as_in_files_unless_that_leaves_a_choice():
    columns = Columns.learn(pd.DataFrame({"Unit Price": [1.5, 2.5], "t": [0.5, 1], "T": [3.5, 4]}))
    later = pd.DataFrame({"T": [3.0], " unit_price": [1.0], "t": [2.0]})
    assert columns.encode(later).dense.tolist() == [[1, 2, 3]]
    with pytest.raises(InputError, match="lacks the source's columns 't'"):
        columns.encode(later.drop(columns="t"))
    with pytest.raises(InputError, match="'Unit Price' could be"):
        columns.encode(later.assign(UNIT_PRICE=9.0))


@pytest.mark.parametrize("names", [["a", "b", "a"], [1, "b", "1"]])
def test_a_repeated_name_is_refused(names):
    with pytest.raises(InputError, match=f"several columns named '{names[0]}'"):
        Columns.learn(pd.DataFrame(np.eye(3), columns=names))


def test_a_masked_cell_is_missing():
    X = np.ma.masked_equal([[1, -999], [3, 4]], -999)
    assert_array_equal(Columns.learn(X).encode(X).dense, [[1, np.nan], [3, 4]])


def test_half_a_character_is_dropped_and_the_words_are_kept():
    texts = ["good pan", "bad pan", "good lid", "bad lid"]
    words = Columns.learn(texts).encode(["good pan \ud83d", "good pan"]).sparse.toarray()
    assert words[0].any()
    assert_array_equal(words[0], words[1])


def test_a_file_and_its_frame_give_one_matrix(tmp_path):
    X = frame(
        order_id=[f"A{i:05}" for i in range(N)],
        seen=rng.choice(["31 Jan 2024", "1 Feb 2024 10:00"], N),
        price=rng.choice(["$1,200.50", "$3", "?"], N),
        crp=rng.choice(["<5.5", *map(str, np.arange(20) + 6.5)], N),
        smoker=rng.choice(["yes", "no", ""], N),
        shop_id=rng.integers(1, 8, N),
        drug=["none"] * N,
    )
    X.assign(label=np.arange(N) % 2).to_csv(tmp_path / "t.csv", index=False)
    sources = io.read_sources([tmp_path / "t.csv"], io.Reading(label="label"), seed=0)
    of_file, matrix = Columns.learn_and_encode(sources.X, kinds=sources.declared().kinds)
    of_frame = Columns.learn(X)
    aside = {"order_id": "row id", "seen": "date or time", "drug": "one value"}
    assert sources.set_aside == of_frame.set_aside == aside
    assert of_file.features == of_frame.features
    assert_array_equal(matrix.dense, of_frame.encode(X).dense)

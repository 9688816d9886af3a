"""Which columns become features, how they match across files, and what labels mean."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from unknot import AutoAdapter, InputError, UnknotWarning
from unknot.data._sampling import sample_rows

pytestmark = pytest.mark.filterwarnings("error::unknot.UnknotWarning")

N = 40
rng = np.random.default_rng(0)


def table(**columns):
    base = {"x": rng.normal(size=N).round(2), "label": ["a", "b"] * (N // 2)}
    return pl.DataFrame(base | columns, strict=False).write_csv()


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("patientID", np.arange(N) % 35 * 7, "row id"),
        ("Unnamed: 0", rng.permutation(N) * 7, "row id"),
        ("serial", rng.permutation(N) + 1000, "row id"),
        ("sample", [f"S-{i}" for i in range(N)], "row id"),
        ("seen", [f"2024-01-{i % 5 + 1:02} 10:00" for i in range(N)], "date or time"),
        ("seen", [f"{i % 5 + 1}/12/2024" for i in range(N)], "date or time"),
        ("seen", [f"{i % 5 + 1} Jan 2024" for i in range(N)], "date or time"),
        ("visit_date", 45292 + rng.integers(0, 9, N), "date or time"),
        ("timestamp", 1.7e9 + rng.random(N), "date or time"),
        ("unused", [None] * N, "no values"),
    ],
)
def test_a_column_that_is_no_measurement_is_set_aside(name, values, reason, write, read):
    result = read(write(table(**{name: values})))
    assert (result.features, result.sources.set_aside) == (["x"], {name: reason})


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("income", rng.permutation(10_000)[:N]),
        ("citric acid", rng.random(N)),
        ("body mass index", rng.integers(18, 30, N)),
        ("reaction time", rng.integers(200, 900, N)),
        ("corner pixel", [0] * N),
    ],
)
def test_a_measurement_is_kept(name, values, write, read):
    assert read(write(table(**{name: values}))).features == ["x", name]


def test_options_overrule_the_guesses(write, read):
    path = write(table(id=range(N), y=rng.random(N), z=rng.random(N)))
    assert read(path, features=["ID", "y"]).features == ["id", "y"]
    result = read(path, drop=["y"], ids=["z"])
    assert (result.features, result.target.encoder.ids) == (["x"], ["z", "id"])
    with pytest.raises(InputError, match="'label' is the label"):
        read(path, features=["x", "label"])
    with pytest.raises(InputError, match=r"no column 'lable' for --label\. Did you mean 'label'"):
        read(path, label="lable")


def test_columns_match_by_name_in_any_order(write, read):
    source = write("a,b,label\n1.5,2,x\n3,4.5,y\n", "source.csv")
    assert_array_equal(read(source, write("extra, B ,A\n0,20,10\n")).target.X, [[10, 20]])
    with pytest.raises(InputError, match=r"table\.csv lacks the column 'b'"):
        read(source, write("a,c\n1,2\n"))


def test_an_id_that_repeats_is_a_category_unless_the_target_has_other_ones(write, read):
    source = write(table(shop_id=np.arange(N) % 5), "source.csv")
    assert read(source, write(table(shop_id=np.arange(N) % 4))).features == ["x", "shop_id"]
    for target in (table(shop_id=np.arange(N) % 4 + 5), table()):
        assert read(source, write(target)).sources.set_aside == {"shop_id": "row id"}


def test_a_sample_of_a_column_that_counts_the_rows_is_still_an_id(write, read):
    assert read(write(table(instant=range(N))), max_rows=14).features == ["x"]


def test_free_text_is_a_feature_if_the_target_has_it_too(write, read):
    source = write(table(remark=[f"seen after {i} days" for i in range(N)]), "source.csv")
    assert read(source, source).sources.schema.features[1].kind == "text"
    assert read(source, write(table())).sources.set_aside == {"remark": "free text"}


def test_short_texts_can_be_named_as_text(write, read):
    path = write(table(title=[f"good {i}" for i in range(N)]))
    assert read(path).sources.set_aside == {"title": "row id"}
    assert read(path, text=["title"]).sources.schema.features[1].kind == "text"
    with pytest.raises(InputError, match="'title' is in --text and in --drop"):
        read(path, text=["title"], drop=["title"])


def test_a_space_in_a_name_may_be_rewritten(write, read):
    source = write("free sulfur,a_b,a.b,label\n1.5,2,3,x\n3,4.5,5,y\n", "source.csv")
    assert_array_equal(read(source, write("a.b,a_b,Free.Sulfur\n3,2,1\n")).target.X, [[1, 2, 3]])


@pytest.mark.parametrize("target", ["10,20\n", "10,x,20\n"])
def test_a_target_without_a_header_matches_by_position(target, write, read):
    source = write("a,label,b\n1.5,x,2\n3,y,4.5\n", "source.csv")
    assert_array_equal(read(source, write(target)).target.X, [[10, 20]])


def test_missing_cells_are_counted(write, read):
    sources = read(write("a,b,label\n1.5,,x\n?,2.5,y\nNA,3,x\n4,n/a,y\n")).sources
    assert sources.missing == {"a": 2, "b": 2}
    assert_array_equal(sources.X, [[1.5, np.nan], [np.nan, 2.5], [np.nan, 3], [4, np.nan]])


@pytest.mark.parametrize("stray", ["high", "inf", "#DIV/0!", "1e300"])
@pytest.mark.parametrize("row", [0, 30])
def test_a_stray_word_is_named_and_leaves_the_column_numeric(stray, row, write, read):
    values = [str(i % 3) for i in range(N)]
    values[row] = stray
    with pytest.warns(UnknotWarning, match=f"line {row + 2}, column 'dose': '{stray}' is not a"):
        column = read(write(table(dose=values))).sources.X[:, 1]
    assert_array_equal(column, [np.nan if i == row else i % 3 for i in range(N)])


def test_levels_with_a_word_among_them_are_categories(write, read):
    with pytest.warns(UnknotWarning, match="read as categories"):
        result = read(write(table(rooms=["1", "2", "3", "4+"] * 10)))
    assert result.sources.schema.features[1].categories == ("1", "2", "3", "4+")


def test_numbers_with_a_unit_do_not_become_categories(write, read):
    with pytest.warns(UnknotWarning, match="'mass' is not used: remove 'kg'"):
        assert read(write(table(mass=[f"{i % 15} kg" for i in range(N)]))).features == ["x"]


def test_a_target_column_of_words_where_numbers_were_is_refused(write, read):
    with pytest.raises(InputError, match="line 2, column 'x': 'low' is not a finite number, nor"):
        read(write(table(), "source.csv"), write(table(x=["low", "high"] * 20)))


def test_an_unseen_category_is_tolerated_aloud(write, read):
    source = write("colour,label\nred,x\nblue,y\n", "source.csv")
    result = read(source, write("colour,label\nRed,x\ngreen,y\n"))
    with pytest.warns(UnknotWarning, match="line 3, column 'colour': 'green' is not among"):
        assert_array_equal(result.whole_target()[0], [[0, 1], [0, 0]])


def test_true_and_false_match_one_and_zero(write, read):
    source = write("smoker,label\nTRUE,x\nfalse,y\n", "source.csv")
    result = read(source, write("smoker,label\n0,x\n1,x\nyes,x\n"))
    assert_array_equal(result.target.X.ravel(), [0, 1, 1])


@pytest.mark.parametrize(
    ("written", "classes"),
    [
        (["1", "1.0", "2", "1e1"], ["1", "2", "10"]),
        (["-1", "+1", "1", "-1.00"], ["-1", "1"]),
        (["NA", "EU", "NA", "None"], ["EU", "NA", "None"]),
        (["007", "7", "007", "7"], ["007", "7"]),
        (["A+", "A-", "A", "A"], ["A", "A+", "A-"]),
    ],
)
def test_classes(written, classes, write, read):
    assert read(write(table(label=written * 10))).sources.classes == classes


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (["cat", "dog", "Cat", "dog"] * 10, r"'cat' \(.*line 2.*'Cat' \(.*line 4.*differ only"),
        (["red wine", "red  wine"] * 20, "differ only"),
        (rng.random(N), "continuous"),
        (["a"] * N, "only the class 'a'"),
        ([f"s{i}" for i in range(N)], "differs in nearly every row"),
    ],
)
def test_labels_that_cannot_be_classes_are_refused(written, message, write, read):
    with pytest.raises(InputError, match=message):
        read(write(table(label=written)), task="classification")


@pytest.mark.parametrize(
    "labels",
    [rng.integers(200, 500, 900) * 5, np.r_[0:150, rng.poisson(70, 750)]],
    ids=["prices", "counts"],
)
def test_hundreds_of_whole_numbers_are_classes_only_on_request(labels, write, read):
    path = write(pl.DataFrame({"x": rng.random(900), "label": labels}).write_csv())
    if labels.min():
        assert read(path).sources.classes == []
    else:  # They may number the classes.
        with pytest.raises(InputError, match="--task regression or --task classification"):
            read(path)
    for request in ({"exact_labels": True}, {"task": "classification"}):
        assert len(read(path, **request).sources.classes) == len(set(labels))


def test_classes_that_are_numbered_stay_classes(write, read):
    path = write(pl.DataFrame({"x": rng.random(600), "label": np.arange(600) % 200}).write_csv())
    assert len(read(path).sources.classes) == 200


def test_prices_are_no_classes_in_python_either():
    with pytest.raises(InputError, match="150 different whole numbers"):
        AutoAdapter().fit(rng.random((300, 2)), np.arange(300) // 2 * 5.0)


def test_lookalike_labels_can_be_kept_apart(write, read):
    path = write(table(label=["a", "A"] * 20))
    assert read(path, exact_labels=True).sources.classes == ["A", "a"]


@pytest.mark.parametrize("gap", ["", "?", "NA"])
def test_a_source_row_without_a_label_is_left_out_aloud(gap, write, read):
    with pytest.warns(UnknotWarning, match="Left out 1 source row with no label.*line 3"):
        result = read(write(f"x,label\n1.5,0\n2.5,{gap}\n3.5,1\n"))
    assert_array_equal(result.sources.X.ravel(), [1.5, 3.5])


@pytest.mark.parametrize("gap", ["NULL", "nan", "#N/A", "<NA>"])
def test_a_gap_as_a_program_writes_it_is_no_class_among_words(gap, write, read):
    with pytest.warns(UnknotWarning, match="Left out 10 source rows"):
        sources = read(write(table(label=["kept", "left", "NA", gap] * 10))).sources
    assert sources.classes == ["NA", "kept", "left"]


def test_a_domain_column_splits_one_file_into_sources(write, read):
    sources = read(write(table(site=["north"] * 10 + ["east"] * 30)), domain="site").sources
    assert (sources.domain_names, sources.set_aside) == (["east", "north"], {"site": "domain"})
    assert sources.counts.tolist() == [[15, 15], [5, 5]]


def test_the_sample_keeps_rare_classes_and_the_others_shares():
    strata = np.repeat([0, 1, 2, 3, -1], [60_000, 30_000, 500, 3, 100])
    chosen, weights = sample_rows(strata, 3203, seed=0)
    assert (np.diff(chosen) > 0).all()
    assert np.bincount(strata[chosen]).tolist() == [2000, 1000, 200, 3]
    totals = np.bincount(strata[chosen], weights)
    assert totals / totals[3] * 3 == pytest.approx([60_000, 30_000, 500, 3])


def test_sampled_rows_keep_their_own_labels_across_files(write, read):
    def numbered(start):
        x = np.arange(start, start + N)
        return write(table(x=x + 0.5, label=x % 3), f"{start}.csv")

    sources = read([numbered(0), numbered(100)], max_rows=30).sources
    assert 24 <= len(sources.X) <= 30
    assert sources.counts.sum() == 2 * N
    assert_array_equal(sources.X[:, 0] // 1 % 3, sources.y)
    assert_array_equal(sources.X[:, 0] // 100, sources.domains)

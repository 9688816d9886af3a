"""One small table, saved in the ways that people and spreadsheets save it."""

import bz2
import csv
import gzip
import io as stdio
import lzma
import tarfile
import unicodedata

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from unknot import InputError, UnknotWarning, io
from unknot.io.tables import _delimited

pytestmark = pytest.mark.filterwarnings("error::unknot.UnknotWarning")

CLEAN = """\
city,income,change,label
Zürich,1234.5,-0.25,cat
Paris,980,1.5,dog
Zürich,20500.75,-3,dog
Paris,7.125,0,cat
"""
PACKED = gzip.compress(CLEAN.encode())
# Paris, Zürich, income, change
MATRIX = [[0, 1, 1234.5, -0.25], [1, 0, 980, 1.5], [0, 1, 20500.75, -3], [1, 0, 7.125, 0]]
HEADER, BODY = CLEAN.split("\n", 1)
SEMICOLONS = CLEAN.replace(",", ";")
COMMAS = SEMICOLONS.replace(".", ",")


def each_line(change):
    return "".join(change(line) + "\n" for line in CLEAN.splitlines())


SAME_TABLE = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": each_line(lambda line: "  " + line.replace(",", "   ")),
    "space after separator": CLEAN.replace(",", ", "),
    "quoted": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "separator hint": "sep=;\n" + SEMICOLONS,
    "trailing separator": each_line(lambda line: line + ","),
    "trailing separator on data": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no final newline": CLEAN.rstrip(),
    "utf-8 with bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without bom": CLEAN.encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "utf-32": CLEAN.encode("utf-32"),
    "colour codes": CLEAN.replace("Paris", "\x1b[31mParis\x1b[0m"),
    "xz": lzma.compress(CLEAN.encode()),
    "gzip": PACKED,
    "bzip2 of utf-16": bz2.compress(CLEAN.encode("utf-16")),
    "decimal commas": COMMAS,
    "thousands points": COMMAS.replace("1234", "1.234").replace("20500", "20.500"),
    "thousands spaces": COMMAS.replace("1234", "1\u00a0234").replace("20500", "20 500"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace("20500.75", '"20,500.75"'),
    "exponents": CLEAN.replace("1234.5", "1.2345E+03").replace("-0.25", "-2.5e-1"),
    "minus sign": CLEAN.replace("-", "−"),
    "brackets and trailing minus": CLEAN.replace("-0.25", "(0.25)").replace("-3", "3-"),
    "currency and percent": CLEAN.replace("980", "$980").replace("-0.25", "-25%"),
    "full-width digits": CLEAN.replace("980", "９８０"),
    "title": "Survey 2024,,,\n,,,\n" + CLEAN,
    "export details": "# Exported: 2024-03-21\nSource, with a comma\n\n" + CLEAN,
    "group names": "Place,Money,,\n" + CLEAN,
    "comments": CLEAN.replace("dog\n", "dog\n# checked, twice\n#end\n"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "empty rows": CLEAN.replace("dog\n", "dog\n\n,,,\n  \n"),
    "repeated header": CLEAN.replace("Paris,7", HEADER + "\nParis,7"),
    "header case and spaces": " CITY ,Income , Change,LABEL\n" + BODY,
    "header with a line break": CLEAN.replace("income", '"income\n"'),
    "category case": CLEAN.replace("Paris,980", " PARIS ,980"),
    "pandas index": "".join(
        f"{i - 1 if i else ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())
    ),
    "r row names": HEADER + "\n" + "".join(f'"{i}",{x}\n' for i, x in enumerate(BODY.split())),
}


@pytest.mark.parametrize("kind", SAME_TABLE)
def test_a_variant_reads_as_the_clean_table_does(kind, write, read):
    variant, clean = write(SAME_TABLE[kind]), write(CLEAN, "clean.csv")
    as_source, as_target = read(variant, clean), read(clean, variant)
    assert_array_equal(as_source.sources.X, MATRIX)
    assert as_source.labels == ["cat", "dog", "dog", "cat"]
    assert_array_equal(as_target.whole_target()[0], MATRIX)
    assert as_target.target.read_labels(["cat", "dog"]).codes.tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "Total,22722.375,-1.75,\n", "line 6 is a 'Total' row"),
        (CLEAN + "Mean,5680.59,-0.44,-\n", "line 6 is a 'Mean' row"),
        (f"{HEADER}\n,EUR,%,\n{BODY}", "line 2 holds units"),
    ],
)
def test_a_row_that_is_not_data_is_skipped_aloud(content, message, write, read):
    with pytest.warns(UnknotWarning, match=message):
        assert_array_equal(read(write(content)).sources.X, MATRIX)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "has no data rows"),
        (CLEAN + "Paris,1\n", "line 6 has 2 cells, but the table has 4 columns"),
        (CLEAN + "Paris,1,234.5,2,cat\n", "line 6 has 5 cells.*Put quotes"),
        (CLEAN.replace("Paris,980", '"Paris,980'), "line 3: a quote opens"),
        (CLEAN.replace("change", "label"), "several columns are named 'label'"),
        (b"<stata_dta><header><release>118", "Stata file. Export it as CSV"),
        (b"\x72\x02\x01\x00\x02\x00" + bytes(200), "Stata file"),
        (gzip.compress(tarfile.TarInfo("a.csv").tobuf() + bytes(512)), "tar archive. Unpack it"),
        (PACKED[:12] + b"\xff" * 60, "cut short or damaged"),
        ('a,label\n"1,234",x\n987,y\n', "line 2, column 'a': '1,234' could mean 1234 or 1.234"),
        ("a;label\n1.234;x\n987;y\n", "could mean 1.234 or 1234"),
        (PACKED[:-12], "cut short"),
        ('[{"a": 1, "label": "x"}]', "JSON"),
        (bytes(range(256)) * 8, "not a table in a known format"),
        (b"PAR1\x15\x04 and no more", "not a complete Parquet file"),
        (b"PK\x03\x04 and no more", "cut short or damaged"),
    ],
    # Parallel workers must agree on the names, and gzip's bytes hold the time.
    ids=lambda value: "bytes" if isinstance(value, bytes) else None,
)
def test_an_unreadable_file_is_refused_by_name(content, message, write, read):
    with pytest.raises(InputError, match=rf"table\.csv.*{message}"):
        read(write(content))


@pytest.mark.parametrize(("decimal", "value"), [(".", 1234), (",", 1.234)])
def test_the_decimal_option_settles_an_ambiguous_number(decimal, value, write, read):
    path = write('a,label\n"1,234",x\n987,y\n')
    assert read(path, dialect=io.Dialect(decimal=decimal)).sources.X[0, 0] == value


def test_a_repeated_name_is_numbered_as_pandas_does(write):
    table = io.open_table(write("a,a,a.1,b,a\n1,2,3,4,5\n"))
    assert table.columns == ["a", "a.2", "a.1", "b", "a.3"]
    assert table.take().numbers("a.2").tolist() == [2]
    assert "column 2 is 'a.2'" in table.notes[0]


def test_limits_of_detection_are_numbers_but_ranges_stay_categories(write, read):
    readings = ["<5.5"] * 14 + ["≥ 90", *(f"{n}.5" for n in range(11))]
    rows = (f"{r},{['<30', '>30'][n % 2]},{n % 3}\n" for n, r in enumerate(readings))
    sources = read(write("crp,days,label\n" + "".join(rows))).sources
    assert sources.X[:, 0].tolist() == [5.5] * 14 + [90, *(n + 0.5 for n in range(11))]
    assert sources.schema.features[1].categories == ("<30", ">30")
    assert [note.partition(": ")[2] for note in sources.tables[0].notes] == [
        "in 'crp', a limit like '<5.5' counts as that number."
    ]


def test_a_named_encoding_is_taken_at_its_word(write):
    path = write("name,n\nМосква,1\n".encode("cp1251"))
    assert io.open_table(path, io.Dialect(encoding="cp1251")).take().cells["name"][0] == "Москва"
    with pytest.raises(InputError, match="is not utf-8 text"):
        io.open_table(path, io.Dialect(encoding="utf-8"))


def test_plain_ascii_draws_no_note_on_its_encoding(write):
    assert io.open_table(write("Id,Elevation,Aspect\n1,2596,51\n2,2590,56\n")).notes == []


def test_the_content_decides_the_compression(write):
    assert io.open_table(write(CLEAN, "plain.csv.gz")).count_rows() == 4


def test_an_accent_far_down_the_file_decides_the_encoding(write):
    path = write(("a,b\n" + "x,1\n" * 30_000 + "é,1\n").encode("cp1252"))
    assert io.open_table(path).take().cells["a"][-1] == "é"


@pytest.mark.parametrize(
    ("content", "label", "columns"),
    [
        ("1.5,?,a\n2.5,3,b\n3.5,4,a\n", "3", ["column_1", "column_2", "column_3"]),
        ("?,?,a\n2.5,3,b\n3.5,4,a\n", "-1", ["column_1", "column_2", "column_3"]),
        ("x,u,a\ny,v,b\nx,v,a\n", "3", ["column_1", "column_2", "column_3"]),
        ("p,q,r\nx,u,a\ny,v,b\nx,v,a\n", "3", ["p", "q", "r"]),
        ("400,402,label\n1.5,2,0\n2.5,3,1\n3.5,4,0\n", "label", ["400", "402", "label"]),
        ("0,1,2\n1.5,2,0\n2.5,3,1\n3.5,4,0\n", "2", ["0", "1", "2"]),
    ],
)
def test_a_header_is_told_from_data(content, label, columns, write, read):
    sources = read(write(content), label=label).sources
    assert list(sources.schema.columns) == columns
    assert (sources.schema.label, len(sources.X)) == (columns[-1], 3)


@pytest.mark.parametrize(
    ("source", "target", "rows"),
    [
        ("a;label\n1,5;x\n2,5;y\n", "a\n1,5\n2,5\n3,5\n", [[1.5], [2.5], [3.5]]),
        (",0,1,label\n0,1.5,2,x\n1,2,3,y\n", ",0,1\n0,5,6\n1,7,8\n", [[5, 6], [7, 8]]),
        ("# label a b\nx 1.5 2\ny 2 3\n", "# b,a\n6,5\n", [[5, 6]]),
        ("a,b,label\n1.5,2,x\n2,3,y\n", "a,b\n-,-\n" + "1,2\n" * 3, [[np.nan] * 2] + [[1, 2]] * 3),
    ],
    ids=["one column of decimal commas", "numbered columns", "numpy headers", "first row missing"],
)
def test_a_target_that_could_be_taken_for_something_else(source, target, rows, write, read):
    assert_array_equal(read(write(source, "source.csv"), write(target)).target.X, rows)


@pytest.mark.parametrize(
    "texts",
    [
        ["Sturdy.\nLight, cheap, and blue, too.", "so-so", "a,b,c\nd,e,f\n"],
        ["dull; sharp", *["the knife is fine"] * 5, "a | b"],
        ["one, two", "three, four", "five, six"],
        ["long, " * 40_000, "short"],
        ["le «\xa0thé\xa0» vert", "l’œuf à 5 €"],
    ],
    ids=["lines", "separators", "commas", "long", "french"],
)
@pytest.mark.parametrize("others", [{}, {"stars": 4, "label": "a"}], ids=["alone", "in a table"])
def test_texts_come_back_as_written(texts, others, write):
    frame = pl.DataFrame({"review": texts}).with_columns(
        **{k: pl.lit(v) for k, v in others.items()}
    )
    path = write(frame.write_csv().encode("cp1252"))
    for expected in ([], ["review", "stars", "label"]):
        assert io.open_table(path, expected=expected).take().cells["review"].to_list() == texts


@pytest.mark.parametrize(
    "texts", [['"Never again', "fine", 'a 9" tin'], ['"Never', "fine", 'again"'], ['"Hm" he said']]
)
def test_a_quote_in_plain_tsv_is_text(texts, write):
    path = write("label\ttext\n" + "".join(f"a\t{text}\n" for text in texts))
    assert io.open_table(path).take().cells["text"].to_list() == texts


@pytest.mark.parametrize(
    "content",
    ["rating,n\ngood,4\npoor,9\naverage,2\n", "title\nFine\nPoor\nTotal\n", 'a\n1\n""\n\n2\n'],
)
def test_a_row_that_may_be_data_is_kept(content, write):
    assert io.open_table(write(content)).count_rows() == 3


def test_text_that_starts_like_compressed_data(write):
    assert io.open_table(write("a,b\nx^2,1\nx^3,2\n")).take().cells["a"].to_list() == ["x^2", "x^3"]


def test_line_numbers_hold_across_blocks_gaps_and_quoted_breaks(write, monkeypatch):
    monkeypatch.setattr(_delimited, "_BLOCK_CHARACTERS", 7)
    path = write('Title\na,b\n1,x\n2,x\n\n3,"one\ntwo\nthree"\n4,x\n5,x\n6,x')
    rows = io.open_table(path).take()
    assert rows.lines.tolist() == [3, 4, 6, 9, 10, 11]
    assert rows.numbers("a").tolist() == [1, 2, 3, 4, 5, 6]
    assert rows.cells["b"][2] == "one\ntwo\nthree"


words = st.text("abcé ,;|\"'ß", max_size=6).map(lambda text: f"w{text}x")
values = st.one_of(st.integers(-(10**7), 10**7).map(lambda n: n / 100), st.none())


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=100)
@given(
    rows=st.lists(st.tuples(values, words, values), min_size=1, max_size=12),
    separator=st.sampled_from(",;\t|"),
    marks=st.sampled_from([".", ".,", ",", ",.", ", "]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    gap=st.sampled_from(["", "?", "NA"]),
    title=st.booleans(),
    packed=st.booleans(),
)
def test_a_random_table_in_a_random_dialect_reads_back(
    write, rows, separator, marks, encoding, line_end, quoting, gap, title, packed
):
    def spell(value):
        return gap if value is None else f"{value:,.2f}".translate({46: marks[0], 44: marks[1:]})

    text = stdio.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=line_end, quoting=quoting)
    writer.writerows([["Monthly report"], []] * title + [["first", "wörd", "second"]])
    writer.writerows([spell(a), word, spell(b)] for a, word, b in rows)
    content = text.getvalue().encode(encoding)

    table = io.open_table(write(gzip.compress(content) if packed else content), expected=["first"])
    back = table.take()
    first, written, second = zip(*rows, strict=True)
    assert table.columns == ["first", "wörd", "second"]
    assert back.cells["wörd"].to_list() == list(written)
    assert_array_equal(back.numbers("first"), np.array(first, float))
    assert_array_equal(back.numbers("second"), np.array(second, float))

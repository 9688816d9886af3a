"""The nightly command: databases, outcomes, folders, the history table and Prometheus's file."""

import json
import os
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import sqlalchemy as sql
from polars.testing import assert_frame_equal
from prometheus_client.parser import text_string_to_metric_families
from scipy.special import expit

import unknot
from unknot import io

MONITOR, SERVER = "out/monitor.unknot", os.environ.get("UNKNOT_POSTGRES")
PASSWORD = (SERVER and sql.make_url(SERVER).password) or "s3cret-w0rd"
LOG = ["--label", "y", "--score", "p", "--threshold", "0.3"]
NIGHTLY = ["--by", "day", "--alert", "recall drops 0.1", "--alert", "broken"]
ODD = 'a "b" \\ {c},<i>\n\'; DROP TABLE log; -- %s :x'


def unless_in_ci(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def night(day, n=200, is_broken=False):
    rng = np.random.default_rng(day)
    x, site = rng.normal(size=n).round(4), rng.choice(["north", "south"], n)
    p = expit(1.5 * x + np.where(site == "north", 1, -2)).round(5)
    columns = {"id": np.arange(n) + 10_000 * day, "day": f"2026-03-{day:02}", "site": site}
    columns |= {"x": x * (not is_broken), "p": p, "y": (rng.random(n) < p).astype(int)}
    return pl.DataFrame(columns)


REFERENCE = night(28, 3000)


@pytest.fixture
def run(unknot_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("unknot.report._over_time.by_group", lambda *_: "")  # Drawing is slow.
    REFERENCE.write_csv("reference.csv")

    def call(target, *options, source=None, code=0, out="out"):
        saved = f"{out}/monitor.unknot"
        source = source or ([saved] if Path(saved).exists() else ["reference.csv", *LOG])
        outcome = unknot_cli("diagnose", *source, "--target", target, "--out", out, *options)
        assert outcome.code == code, outcome.stderr
        return outcome.stderr if code == 2 else json.loads(Path(out, "summary.json").read_text())

    return call


def written(*nights, name="log.csv"):
    pl.concat(nights).write_csv(name)
    return name


def history(out="out"):
    return unknot.load(f"{out}/monitor.unknot").history()


def contents(folder="out"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


class Database:
    def __init__(self, url):
        self.url, self.engine = (
            url,
            sql.create_engine(url.replace("postgresql:", "postgresql+psycopg:")),
        )

    def put(self, name, frame):
        kinds = {pl.String: sql.Text, pl.Int64: sql.BigInteger, pl.Float64: sql.Double}
        columns = [
            sql.Column(n, kinds[type(t)], key=f"c{j}")
            for j, (n, t) in enumerate(frame.schema.items())
        ]
        table = sql.Table(name, sql.MetaData(), *columns)
        with self.engine.begin() as connection:
            table.create(connection)
            connection.execute(table.insert().values(frame.rows()))
        return f"{self.url}#{name}"

    def ask(self, statement):
        with self.engine.begin() as connection:
            result = connection.exec_driver_sql(statement)
            return [tuple(row) for row in result] if result.returns_rows else None


@pytest.fixture
def postgres():
    """A new database on the server. See tools/with-postgres."""
    if not SERVER:
        unless_in_ci("no PostgreSQL server: set UNKNOT_POSTGRES to its URL")
    server, name = Database(SERVER), f"unknot_{uuid.uuid4().hex}"
    server.engine.update_execution_options(isolation_level="AUTOCOMMIT")
    server.ask(f"CREATE DATABASE {name}")
    own = sql.make_url(SERVER).set(database=name, password=PASSWORD)
    database = Database(own.render_as_string(hide_password=False))
    yield database
    database.engine.dispose()
    server.ask(f"DROP DATABASE {name} WITH (FORCE)")
    server.engine.dispose()


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    if request.param == "postgres":
        yield request.getfixturevalue("postgres")
    else:
        yield (own := Database(f"sqlite:///{tmp_path}/logs.db"))
        own.engine.dispose()


def test_tables_views_and_outcomes_give_what_one_file_gives(run, database, monkeypatch):
    monkeypatch.setattr("unknot.io.tables._table.CHUNK_VALUES", 3000)
    nights = pl.concat([night(1), night(2), night(3, is_broken=True)])
    run(written(nights), *NIGHTLY, "--segment", "site", code=3, out="plain")
    database.put("log", nights.drop("y").rename({"x": "X"}))
    database.ask("CREATE VIEW recent AS SELECT * FROM log")
    labels = (
        pl.concat([REFERENCE, nights]).select("y", "id").sample(fraction=1, shuffle=True, seed=0)
    )
    summary = run(
        f"{database.url}#recent",
        *[*NIGHTLY, "--segment", "site", "--history", database.url],
        *["--outcomes", database.put("outcomes", labels), "--id", "id"],
        source=[database.put("held out", REFERENCE.drop("y")), *LOG],
        code=3,
    )
    assert_frame_equal(history(), history("plain"))
    columns = "period, segment, metric, value, low, high, basis, rows"
    assert sorted(database.ask(f"SELECT {columns} FROM unknot_metrics")) == sorted(history().rows())
    assert str(database.ask("SELECT max(time) FROM unknot_metrics")[0][0])[:10] == "2026-03-03"
    assert summary["outcomes"]["matched"] == 600
    assert not any(PASSWORD.encode() in content for content in contents().values())


def test_other_commands_read_a_database_too(run, unknot_cli):
    database = Database("sqlite:///logs.db")
    source, target = (database.put(f"t{day}", night(day).drop("p", "day")) for day in (1, 2))
    database.engine.dispose()
    assert unknot_cli("adapt", source, "--target", target, "--label", "y", "--out", "m").code == 0
    assert unknot_cli("predict", "m/model.unknot", target, "--out", "p.csv").code == 0
    assert pl.read_csv("p.csv")["id"].to_list() == night(2)["id"].to_list()


def test_names_and_values_stay_text(run, database):
    def odd(rows):
        return rows.with_columns(pl.col("site").replace("north", ODD)).rename({"site": ODD})

    name = 't"; DROP TABLE log; --%:y'
    database.put("log", night(1))
    options = ["--segment", ODD, "--history", database.url, "--prometheus", "m.prom", "--by", "day"]
    source = [database.put("reference", odd(REFERENCE)), *LOG]
    run(database.put(name, odd(night(1))), *options, source=source)
    segment = f"{ODD}={ODD}"
    assert (segment,) in database.ask("SELECT segment FROM unknot_metrics")
    assert database.ask("SELECT count(*) FROM log") == [(200,)]
    [family, *_] = text_string_to_metric_families(Path("m.prom").read_text())
    assert segment in {sample.labels["segment"] for sample in family.samples}
    assert "<i>\n" not in Path("out/report.html").read_text()


def test_a_missing_table_or_an_unusable_history_changes_nothing(run, database):
    table = database.put("log", night(2))
    run(written(night(1)), *NIGHTLY, "--prometheus", "out/m.prom")
    before = contents()
    assert "There are 'log'" in run(f"{database.url}#logs", *NIGHTLY, code=2)
    database.ask("CREATE TABLE unknot_metrics (other text)")
    options = [*NIGHTLY, "--history", database.url, "--prometheus", "out/m.prom"]
    assert "Nothing was changed" in run(table, *options, code=2)
    assert contents() == before


def test_a_connection_that_is_lost_halfway_changes_nothing(run, postgres, monkeypatch):
    monkeypatch.setattr("unknot.io.tables._table.CHUNK_VALUES", 1000)
    run(written(night(1)), *NIGHTLY)
    before = contents()
    postgres.put("log", night(2))
    postgres.ask(
        "CREATE VIEW failing AS SELECT * FROM log "
        "WHERE CASE WHEN id < 20150 THEN true ELSE pg_terminate_backend(pg_backend_pid()) END"
    )
    message = run(f"{postgres.url}#failing", *NIGHTLY, code=2)
    assert ("Nothing was changed" in message, PASSWORD in message) == (True, False)
    assert contents() == before


def test_postgresqls_own_types_and_schemas(postgres):
    postgres.ask("CREATE SCHEMA ml")
    postgres.ask(
        "CREATE TABLE ml.log (id uuid PRIMARY KEY, at timestamptz, p real, n numeric, f boolean)"
    )
    rows = [(f"{k:032x}", f"2026-03-0{k} 12:00+00", 0.3, "1234.5", k == 1) for k in (2, 1)]
    postgres.ask(f"INSERT INTO ml.log VALUES {', '.join(map(str, rows))}")
    rows = io.open_table(f"{postgres.url}#ml.log").take()
    assert [rows.numbers(name).tolist() for name in "pn"] == [[0.3] * 2, [1234.5] * 2]
    assert rows.cells["f"].to_list() == ["true", "false"]
    assert unknot.data.without_time(rows.cells["at"]).to_list() == ["2026-03-01", "2026-03-02"]


@pytest.mark.parametrize(
    ("url", "words"),
    [
        (f"postgresql://me:{PASSWORD}@/logs?host=HERE#log", "Nothing was changed"),
        (f"postgresql:///logs?password={PASSWORD}&host=HERE#log", "Nothing was changed"),
        (f"postgresql://me:x#/{PASSWORD}@/logs?host=HERE#log", "Nothing was changed"),
        (f"postgresql://me:x@{PASSWORD}@/logs?host=HERE#log", "%40"),
        (f"postgresql://me:{PASSWORD}@/logs?host=HERE", "names no table"),
        (f"mysql://me:{PASSWORD}@/logs#log", "only SQLite and PostgreSQL"),
        ("sqlite:///absent.db#log", "does not exist"),
        ("sqlite:///reference.csv#log", "not a database"),
    ],
)
def test_a_url_that_fails_is_explained_without_its_password(run, tmp_path, url, words):
    url = url.replace("HERE", str(tmp_path))  # An empty folder, where no server has a socket.
    for message in (
        run(url, code=2),
        stray := run("reference.csv", f"--no-such={url}", url, code=2),
    ):
        assert PASSWORD not in message
        assert words in message or message is stray
    assert [path.name for path in Path().iterdir()] == ["reference.csv"]


def test_repeated_and_unmatched_ids_are_counted_and_conflicts_refused(run):
    rows = night(1)
    labels = pl.concat([rows[:150], rows[:7], night(2)[:30]]).select("id", "y")
    labels.with_columns(pl.col("id").cast(float)).write_csv("outcomes.csv")
    options = ["--outcomes", "outcomes.csv", "--id", "id"]
    summary = run(written(rows.drop("y"), rows[:2].drop("y")), *options)
    assert list(summary["outcomes"].values()) == [152, 50, 2, 30, 7]
    written(labels, labels[4].with_columns(y=1 - pl.col("y")), name="outcomes.csv")
    message = run("log.csv", *options[:2], code=2)
    assert all(words in message for words in ("'10004'", "line 6)", "line 189)"))
    (database := Database("sqlite:///new.db")).ask("CREATE TABLE outcomes (id, y)")
    database.engine.dispose()
    assert (
        run("log.csv", "--outcomes", "sqlite:///new.db#outcomes")["outcomes"]["unmatched_rows"]
        == 202
    )


def test_labels_in_parts_and_a_folder_of_days_give_the_history_of_one_run(run):
    nights = [night(day) for day in (1, 2, 3)]
    run(written(*nights), *NIGHTLY, out="orderly")
    for folder in ("logs", "outcomes"):
        Path(folder).mkdir()
    Path("logs/scores_20260228.csv").write_text("id,site,x,p\n")
    options = [*NIGHTLY[2:], "--outcomes", "outcomes", "--id", "id", "--drop", "day"]
    for day, labels in ((3, nights[2][::2]), (1, nights[0]), (2, pl.concat(nights[1:]))):
        nights[day - 1].drop("y").write_csv(f"logs/scores_202603{day:02}.csv")
        labels.select("id", "y").write_parquet(f"outcomes/{day}.parquet")
        summary = run("logs", *options)
    assert summary["fresh_periods"] == ["2026-03-02", "2026-03-03"]
    assert_frame_equal(history(), history("orderly"))


@pytest.mark.parametrize("rule", ["broken", "precision<0.5"])
def test_the_exit_code_speaks_of_new_and_changed_periods(run, rule):
    bad = night(2).with_columns(p=0.0)
    options = ["--by", "day", "--alert", rule]
    run(written(night(1)), *options)
    run(written(night(1), bad), *options, code=3)
    assert run("log.csv", *options)["alerts"]
    summary = run(written(night(1), bad, night(3)), *options)
    run(written(night(1), bad, night(3), night(4).with_columns(p=0.0)), *options, code=3)
    if rule == "broken":
        assert summary["fresh_periods"] == ["2026-03-03"]
        assert summary["timeline"]["incidents"][0]["cleared"] == "2026-03-03"
        assert "History: 4 periods" in Path("out/report.html").read_text()


def test_each_assessed_row_has_its_doubts_in_the_tables_order(run):
    run(written(night(1)), *NIGHTLY)
    log = pl.concat([night(1), night(2), night(3)]).sample(fraction=1, shuffle=True, seed=0)
    run(written(log.drop("y")), *NIGHTLY[:2], out="all")
    run(written(log), *NIGHTLY)
    fresh = log.with_row_index("row", 1).filter(pl.col("day") != "2026-03-01")
    assert pl.read_csv("out/rows.csv")["id", "row"].rows() == fresh["id", "row"].rows()
    rows, is_flagged = pl.read_csv("all/rows.csv"), (log["p"] >= 0.3).to_numpy()
    assert rows["prediction"].to_list() == is_flagged.tolist()
    # The scores are calibrated, so they give the true chances.
    assert np.abs(rows["error_chance"].to_numpy() - np.abs(is_flagged - log["p"])).mean() < 0.04


def test_a_window_that_cuts_its_oldest_day_leaves_that_day_whole(run):
    run(written(night(1), night(2)), *NIGHTLY)
    run(written(night(1)[150:], night(2), night(3)), *NIGHTLY)
    assert history()["rows"].unique().to_list() == [200]


def test_a_history_is_carried_on_or_defended(run):
    table = ["reference.csv", *LOG]
    for day in (1, 2):
        run(written(night(day)), *NIGHTLY, source=table)
    assert history()["period"].n_unique() == 2
    assert "Group them alike" in run("log.csv", *NIGHTLY, "--period", "month", code=2)
    assert "another --out" in run("log.csv", *NIGHTLY, source=[*table[:-1], "0.5"], code=2)
    message = run("log.csv", *NIGHTLY, "--history", f"dbname=a password={PASSWORD}", code=2)
    assert ("takes a path" in message, PASSWORD in message) == (True, False)
    assert "need" in run("log.csv", "--history", "h.db", code=2)


@pytest.mark.parametrize("is_saved", [False, True])
def test_a_group_is_compared_with_the_same_group_of_the_reference(run, is_saved):
    if is_saved:
        run(written(night(2)))
    rows = night(1, 3000)
    for group in run(written(rows.drop("y")), "--by", "site")["by"]["groups"]:
        own = rows.filter(site=group["name"])
        assert group["shift"]["kind"] == "none"
        accuracy = ((own["p"] >= 0.3) == own["y"].cast(bool)).mean()
        assert group["metrics"]["accuracy"]["value"] == pytest.approx(accuracy, abs=0.03)


def test_promtool_accepts_the_text_file(run):
    if not shutil.which("promtool"):
        unless_in_ci("promtool is not installed")
    for rows, name in ((REFERENCE, "reference.csv"), (night(1, is_broken=True), "log.csv")):
        written(rows.with_columns(pl.col("site").replace("north", ODD)), name=name)
    run("log.csv", *NIGHTLY, "--segment", "site", "--prometheus", "m.prom", code=3)
    text = Path("m.prom").read_text()
    subprocess.run(["promtool", "check", "metrics"], input=text.encode(), check=True)
    assert 'unknot_alert{column="x",monitor="out",rule="broken",segment="all"} 1.0' in text
    assert 'rule="recall drops 0.1",segment="all"} 0.0' in text


# Forks once the libraries are loaded, and kills each child some steps later than the one before.
KILLED = """
import itertools, os, pathlib, shutil, signal, sys, sqlalchemy, prometheus_client, ot
from unknot import jobs, report
from unknot.cli._app import run
report.render = lambda *_, **__: "page"

def start(folder, words, steps=-1):
    if child := os.fork():
        return child
    os.chdir(folder)
    left = itertools.count(steps, -1)
    def step(*_):
        if next(left) == 0:
            os.kill(os.getpid(), signal.SIGKILL)
    sys.addaudithook(lambda event, _: event == "os.rename" and step())
    for event in ("after_execute", "commit"):
        sqlalchemy.event.listen(sqlalchemy.Engine, event, step)
    os._exit(run(words))

def code(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

words = sys.argv[1:]
for steps in itertools.count(0, int(os.environ.get("UNKNOT_KILL_EVERY", 5))):
    shutil.copytree("start", folder := f"killed-{steps}")
    if code(start(folder, [*words, "../both.csv"], steps)) == 0:
        break
    assert code(start(folder, [*words, "../both.csv"])) == 0
shutil.copytree("start", "killed-at-once")
children = [start("killed-at-once", [*words, f"../{day}.csv"]) for day in (3, 2)]
assert [*map(code, children)] == [0, 0]
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_runs_that_are_killed_or_overlap_end_as_one_orderly_run_does(run):
    Path("start").mkdir()
    run(written(night(1)), *NIGHTLY, "--history", "start/h.db", out="start/out")
    written(*(pl.read_csv(written(night(d), name=f"{d}.csv")) for d in (2, 3)), name="both.csv")
    words = ["diagnose", MONITOR, *NIGHTLY, "--history", "h.db", "--prometheus", "m.prom"]
    command = [sys.executable, "-c", KILLED, *words, "--out", "out", "--target"]
    lean = {"POT_BACKEND_DISABLE_PYTORCH": "1"}
    subprocess.run(command, check=True, capture_output=True, env=os.environ | lean)
    run(written(night(1), night(2), night(3)), *NIGHTLY, "--prometheus", "m.prom")
    folders = [*Path().glob("killed-*")]
    assert len(folders) > 4
    for folder in folders:
        assert_frame_equal(history(f"{folder}/out"), history())
        table = Database(f"sqlite:///{folder}/h.db")
        rows = table.ask("SELECT * FROM unknot_metrics")
        table.engine.dispose()
        assert sorted(row[:-1] for row in rows) == sorted(history().rows())
        assert (folder / "m.prom").read_text() == Path("m.prom").read_text()

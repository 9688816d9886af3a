import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import unknot
from unknot.cli._app import run as cli
from unknot.experiments import _papers, _runner
from unknot.experiments._experiment import read_experiment
from unknot.experiments._records import Records, read_record
from unknot.experiments._results import collect
from unknot.experiments._run import Run, RunResult
from unknot.experiments._tables import markdown

SAMPLE = Path(__file__).with_name("record-v1.json")
DIGITS = 'scenarios = ["mnist-usps"]\nsteps = 20\n'


def test_inner_settings_override_outer_ones(grid_file):
    experiment = read_experiment(
        grid_file("""
            scenarios = ["mnist-usps", "usps-mnist"]
            epochs = 3
            seeds = [4, 5]
            [[grid]]
            batch_size = 8
            methods = ["erm", { method = "wrr", steps = 7, options = { p = 1 } }]
        """)
    )
    assert len(experiment.runs) == 8
    assert experiment.runs[0] == Run("mnist-usps", "mlp", "erm", 4, epochs=3, batch_size=8)
    last = Run("usps-mnist", "mlp", "wrr", 5, steps=7, batch_size=8, options={"p": 1})
    assert experiment.runs[-1] == last


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DIGITS, "has no methods"),
        (DIGITS + "methods = [", "grid.toml"),
        (DIGITS + 'methods = "erm"', "must be an array"),
        (DIGITS + 'methods = ["erm"]\nepoch = 3', "unknown key 'epoch'"),
        (DIGITS + 'methods = ["coral"]', "method must be one of"),
        (DIGITS + 'methods = [{ method = "wrr", options = { reg = 1 } }]', "no option 'reg'"),
        (DIGITS + 'methods = ["wrr", { method = "wrr", steps = 3 }]', "its own label"),
        ('scenarios = ["imagenet"]\nmethods = ["erm"]', "no scenario 'imagenet'"),
    ],
)
def test_a_bad_file_is_refused_before_any_run(text, message, grid_file):
    with pytest.raises(unknot.InputError, match=message):
        read_experiment(grid_file(text))


def test_table_shows_spread_transfer_oracles_and_gaps(grid_file, tmp_path):
    methods = 'seeds = [0, 1]\nmethods = ["lje", "erm", "wrr", "dann", "mmd", "jdot"]\n'
    experiment = read_experiment(grid_file(DIGITS + methods))
    accuracies = {"lje": [0.9, 0.9], "erm": [0.5, 0.7], "wrr": [0.7, 0.7], "dann": [0.1, None]}
    records = Records(tmp_path)
    for run in experiment.runs[:-2]:
        accuracy = accuracies.get(run.method, [None, None])[run.seed]
        if accuracy is None:
            records.write(run, RunResult(error="out of memory"))
        else:
            figures = {"target_accuracy": accuracy, "label_entanglement": 1 - accuracy}
            records.write(run, RunResult(oracle=run.method == "lje", figures=figures))
    page = markdown(experiment, collect(experiment, records))
    cells = "90.0 ± 0.0 † | 60.0 ± 14.1 | **70.0 ± 0.0** | 10.0 (1 of 2 runs) | failed | not run"
    assert f"| MNIST→USPS, mlp | {cells} |" in page
    assert "-1.00" in page
    assert page.count("out of memory") == 1


def test_run_records_failures_and_repeats_only_those(grid_file, tmp_path, capsys, monkeypatch):
    path = grid_file(
        DIGITS
        + """methods = [
            "erm", "lje", { method = "wrr", balanced = true },
            { method = "mmd", learning_rate = 1e30 },
        ]"""
    )
    command = ["run", str(path), "--out", str(tmp_path / "out")]
    assert cli(command) == 1
    assert capsys.readouterr().out == (tmp_path / "out/grid.md").read_text(encoding="utf-8")
    assert (tmp_path / "out/grid-curves.png").read_bytes().startswith(b"\x89PNG")
    records = map(read_record, (tmp_path / "out/records").iterdir())
    outcomes = {run.method: outcome for run, outcome in records}
    assert "not finite" in outcomes.pop("mmd").error
    assert {m: o.oracle for m, o in outcomes.items()} == {"erm": False, "lje": True, "wrr": True}
    assert outcomes["lje"].figures["target_accuracy"] > 0.9

    repeated = []
    monkeypatch.setattr(
        _runner, "execute", lambda run, **_: repeated.append(run) or outcomes["erm"]
    )
    assert cli(command) == 0
    assert [run.method for run in repeated] == ["mmd"]


def test_reproduce_goes_on_without_the_data_it_lacks(data_dir, tmp_path, capsys):
    folders = ["--data-dir", str(data_dir), "--out", str(tmp_path)]
    only = ["--only", "wrr", "--only", "small_cnn", "--only", "two-digits", "--only", "svhn-mnist"]
    assert cli(["reproduce", "all", "--scale", "smoke", *only, *folders]) == 0
    printed = capsys.readouterr()
    assert "| SVHN→MNIST, small_cnn | no data |" in printed.out
    assert "table3" in printed.err
    assert (tmp_path / "table5.md").exists()
    assert (tmp_path / "figure1-pairs.png").exists()
    assert cli(["reproduce", "table7", "--scale", "paper", *folders]) == 2
    assert "Get Office-Home" in capsys.readouterr().err


@pytest.mark.parametrize("name", _papers.names())
def test_shipped_experiments_read_at_both_scales(name):
    paper, quick = (_papers.paper_experiments(name, s)[name].runs for s in ("paper", "quick"))
    assert all((run.epochs or run.steps == 5 * 937) and not run.augment for run in paper)
    assert all(run.steps and run.seed == 0 for run in quick)


def test_table1_is_the_papers_protocol():
    runs = _papers.paper_experiments("table1", "paper", ["mlp", "usps-mnist"])["table1"].runs
    assert runs == [
        Run("usps-mnist", "mlp", method, seed, epochs=10)
        for method in ("lje", "erm", "wrr", "jdot", "dann")
        for seed in range(3)
    ]
    with pytest.raises(unknot.InputError, match="matches 'vgg'"):
        _papers.paper_experiments("table1", "paper", ["vgg"])


def test_a_record_of_the_first_format_reads_but_stands_for_no_run_of_today(tmp_path):
    run, outcome = read_record(SAMPLE)
    assert (run.method, run.options, outcome.figures["target_accuracy"]) == ("wrr", {"p": 1}, 0.65)
    shutil.copy(SAMPLE, tmp_path / "mnist-usps_mlp_wrr_0_cc38ce9e58.json")
    for protocol in (None, "paper", "standardised"):
        assert not Records(tmp_path).is_finished(replace(run, protocol=protocol))


def test_a_record_from_a_newer_version_is_refused(tmp_path):
    (path := tmp_path / "record.json").write_text(json.dumps({"format_version": 3}))
    with pytest.raises(unknot.InputError, match="newer unknot"):
        read_record(path)

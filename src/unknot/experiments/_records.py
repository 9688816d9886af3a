"""The folder of run records: one JSON file per run, written whole or not at all."""

import json
from dataclasses import asdict
from pathlib import Path

from unknot._atomic import write_text
from unknot._errors import InputError
from unknot._version import __version__
from unknot.experiments._run import Run, RunResult

FORMAT_VERSION = 2


class Records:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def write(self, run: Run, outcome: RunResult) -> None:
        record = {"format_version": FORMAT_VERSION, "unknot": __version__}
        text = json.dumps(record | {"run": asdict(run), "outcome": asdict(outcome)}, indent=1)
        self.folder.mkdir(parents=True, exist_ok=True)
        write_text(self._path(run), text + "\n")

    def outcome(self, run: Run) -> RunResult | None:
        path = self._path(run)
        return read_record(path)[1] if path.exists() else None

    def is_finished(self, run: Run) -> bool:
        """A failed run is not: its cause, such as a missing file, may have been put right."""
        outcome = self.outcome(run)
        return outcome is not None and outcome.error is None

    def _path(self, run: Run) -> Path:
        return self.folder / f"{run.name}.json"


def read_record(path: Path) -> tuple[Run, RunResult]:
    try:
        record = json.loads(path.read_text(encoding="utf-8"))
        if record["format_version"] <= FORMAT_VERSION:
            # Format 1 names no protocol. Its losses were others, so it stands for no run of today.
            return Run(**{"protocol": "0.1"} | record["run"]), RunResult(**record["outcome"])
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is not a run record. Delete it to repeat the run.") from None
    raise InputError(f"{path} was written by a newer unknot. Upgrade to read it.")

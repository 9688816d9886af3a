"""One run of an experiment: its settings, and carrying it out."""

import hashlib
import json
import threading
import time
import warnings
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from unknot import bounds
from unknot._errors import UnknotWarning
from unknot._typing import Floats, Ints
from unknot.experiments import _scenarios
from unknot.experiments._downloads import MissingDataError

_PAIRED_ROWS = 500
_POINTS_ON_A_CURVE = 10
# A run records its process's warnings and CPU time, and a Dask worker may have many threads.
_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class Run:
    """Everything that determines a result. None leaves a setting to the method."""

    scenario: str
    network: str
    method: str
    seed: int = 0
    epochs: int | None = None
    steps: int | None = None
    batch_size: int = 64
    learning_rate: float | None = None
    schedule: str | None = None
    augment: bool | None = None
    balanced: bool = False
    options: dict[str, Any] = field(default_factory=dict)
    protocol: str | None = None
    shuffle: bool | None = None
    mixed_precision: bool | None = None
    rows: int | None = None
    """The most rows to keep of each split."""

    @property
    def name(self) -> str:
        """A file name that differs whenever a setting does."""
        given = {key: value for key, value in asdict(self).items() if value is not None}
        given.setdefault("protocol", "the method's")  # Stored records are named so.
        digest = hashlib.sha256(json.dumps(given, sort_keys=True).encode()).hexdigest()[:10]
        return f"{self.scenario}_{self.network}_{self.method}_{self.seed}_{digest}"

    def data(self, data_dir: Path) -> _scenarios.Pair:
        return _scenarios.load(
            self.scenario, data_dir, balanced=self.balanced, seed=self.seed, rows=self.rows
        )


@dataclass(frozen=True)
class RunResult:
    """What a run gave: figures on the test splits, or the reason for their absence."""

    error: str | None = None
    missing_data: bool = False
    oracle: bool = False
    """Whether target labels shaped the training."""
    figures: dict[str, float | None] = field(default_factory=dict)
    history: list[dict[str, float | None]] = field(default_factory=list)
    pairs: list[list[int]] = field(default_factory=list)
    """Source and target test rows that transport joins, though their labels differ."""
    rows: dict[str, int] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    device: str | None = None


def execute(run: Run, data_dir: Path, device: str = "auto") -> RunResult:
    """Train and score. A failure is an outcome too, so that the rest of a grid goes on."""
    try:
        with _one_at_a_time:
            return _train(run, data_dir, device)
    except MissingDataError as error:
        return RunResult(error=str(error), missing_data=True)
    except Exception as error:
        return RunResult(error=f"{type(error).__name__}: {error}")


def _train(run: Run, data_dir: Path, device: str) -> RunResult:
    from unknot.deep import DeepAdapter
    from unknot.deep._monitor import measure
    from unknot.deep.methods import is_oracle

    source, target = run.data(data_dir)
    model = DeepAdapter(
        run.network,
        run.method,
        run.steps,
        run.batch_size,
        run.seed,
        epochs=run.epochs,
        learning_rate=run.learning_rate,
        schedule=run.schedule,
        augment=run.augment,
        method_options=run.options,
        device=device,
        # So many steps may be less than an epoch, which would leave a curve with one point.
        record_every=None if run.steps is None else max(2, run.steps // _POINTS_ON_A_CURVE),
        protocol=run.protocol,
        shuffle=run.shuffle is not False,
        mixed_precision=bool(run.mixed_precision),
    )
    started, cpu_started = time.perf_counter(), time.process_time()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UnknotWarning)
        model.fit(
            source.train.images,
            source.train.labels,
            target.train.images,
            y_target=target.train.labels if is_oracle(run.method) else None,
            eval_source=(source.test.images, source.test.labels),
            eval_target=(target.test.images, target.test.labels),
        )
    seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
    tests = []
    rows: dict[str, int] = {}
    for name, data in {"source": source, "target": target}.items():
        outputs = model.predict_proba(data.test.images, domain=name)
        tests.append((outputs, np.searchsorted(model.classes_, data.test.labels)))
        rows |= {f"{name}_train": len(data.train), f"{name}_test": len(data.test)}
    return RunResult(
        oracle=is_oracle(run.method) or run.balanced,
        figures=measure(*tests[0], *tests[1]),
        pairs=_entangled_pairs(*tests),
        history=model.history_,
        rows=rows,
        warnings=list(dict.fromkeys(str(warning.message) for warning in caught))[:10],
        seconds=seconds,
        cpu_seconds=cpu_seconds,
        device=str(model.network_.device),
    )


def _entangled_pairs(source: tuple[Floats, Ints], target: tuple[Floats, Ints]) -> list[list[int]]:
    rng = np.random.default_rng(0)
    ours, theirs = (rng.permutation(len(labels))[:_PAIRED_ROWS] for _, labels in (source, target))
    classes = np.arange(source[0].shape[1])
    found = bounds.diagnose(
        source[0][ours], source[1][ours], target[0][theirs], target[1][theirs], classes, pool=False
    )
    return [[int(ours[p.source_row]), int(theirs[p.target_row])] for p in found.entangled_pairs]

"""A prediction log, from which a saved monitor picks rows to label."""

from dataclasses import replace

import numpy as np

from unknot import io
from unknot._typing import Ints
from unknot.jobs.inputs._task import Picker, Pool
from unknot.jobs.monitoring._logs import LogColumns, class_names, read_log
from unknot.monitor import Monitor


def monitor_pool(monitor: Monitor, path: str, dialect: io.Dialect) -> Pool:
    table = io.open_table(path, replace(dialect, header=True))
    batch = read_log(monitor, table).batch

    def sample(_: Ints, seed: int) -> tuple[Ints, Picker]:
        return np.arange(len(batch)), lambda n, after: monitor.pick_batch(batch, n, seed, after)

    names, classes = monitor.file_columns_ or LogColumns(), class_names(monitor)
    named = (table.locate(name) for name in (names.score, names.decision) if name)
    outputs = [*filter(None, named), *((classes and io.class_columns(table, classes)) or ())]
    return Pool(table, names.label, classes, sample, outputs)

"""A target that lives on a Dask cluster. Its rows stay put; only source-sized vectors travel."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from unknot._cluster import active_client
from unknot._errors import InputError
from unknot._typing import Floats
from unknot.data._columns import Columns
from unknot.label_shift._jcpot_solver import Shard, StackedSources

_FAN_IN = 16


def is_dask_array(X: Any) -> bool:
    dask_array = sys.modules.get("dask.array")
    return dask_array is not None and isinstance(X, dask_array.Array)


def in_row_blocks(X: Any) -> Any:
    if X.ndim != 2:
        raise InputError(f"A Dask array of rows must have two dimensions, not {X.ndim}.")
    if np.isnan(X.shape).any():
        X = X.copy().compute_chunk_sizes()
    return X.rechunk({1: -1})


class ShardedTarget:
    """One `Shard` per block of rows, each built and kept on the worker that holds the block."""

    def __init__(
        self,
        X: Any,
        columns: Columns,
        sources: StackedSources,
        reg: float,
        memory: float,
        tol: float,
    ) -> None:
        from dask.delayed import delayed

        self._client: Any = active_client()
        if self._client is None:
            raise InputError("A Dask target needs an active dask.distributed Client.")
        blocks = [b for b, n in zip(X.to_delayed().ravel(), X.chunks[0], strict=True) if n]
        per_shard = memory * min(1, len(self._client.nthreads()) / len(blocks))
        shared = delayed(
            _ShardSetting(columns, sources, reg, per_shard, tol, len(X)), traverse=False
        )
        self._shards = self._client.compute([delayed(_shard)(b, shared) for b in blocks])

    def step(self, logits: Floats) -> tuple[Floats, Floats]:
        return self._map_reduce(Shard.step, _add_steps, logits)

    def barycentres(self, logits: Floats) -> Floats:
        return self._map_reduce(_weighted_barycentres, _add_barycentres, logits)[1]

    def _map_reduce(self, work: Callable[..., Any], add: Callable[..., Any], logits: Floats) -> Any:
        submit = self._client.submit
        parts = [submit(work, shard, logits, pure=False) for shard in self._shards]
        while len(parts) > _FAN_IN:
            parts = [submit(add, parts[i : i + _FAN_IN]) for i in range(0, len(parts), _FAN_IN)]
        return add(self._client.gather(parts))


class _ShardSetting:
    """What every shard needs. As one opaque task it reaches each worker once."""

    def __init__(
        self,
        columns: Columns,
        sources: StackedSources,
        reg: float,
        memory: float,
        tol: float,
        n_rows: int,
    ) -> None:
        self.columns, self.n_rows, self.problem = columns, n_rows, (sources, reg, memory, tol)


def _shard(block: Any, setting: _ShardSetting) -> Shard:
    rows = setting.columns.finite(setting.columns.encode(block, "X_target"))
    return Shard(rows, np.full(len(rows), 1 / setting.n_rows), *setting.problem)


def _add_steps(parts: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    log_masses, norms = zip(*parts, strict=True)
    return np.logaddexp.reduce(log_masses), np.sum(norms, axis=0)


def _weighted_barycentres(shard: Shard, logits: Floats) -> tuple[Floats, Floats]:
    return shard.step(logits)[0], shard.barycentres(logits)


def _add_barycentres(parts: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    total = np.logaddexp.reduce([log_mass for log_mass, _ in parts])
    return total, np.sum([np.exp(mass - total)[:, None] * means for mass, means in parts], axis=0)

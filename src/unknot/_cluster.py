"""Reaching a Dask cluster. Nothing here imports Dask unless the caller asks for a cluster."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from unknot._errors import InputError

CONNECT_TIMEOUT = 4.0
"""Seconds to wait for a scheduler. Dask's own default is half a minute."""


def active_client() -> Any | None:
    """The caller's Dask client, if there is one.

    Inside a worker's task the answer is None: a task that waited on further tasks could hold the
    last free thread for ever.
    """
    distributed = sys.modules.get("distributed")
    if distributed is None:
        return None
    try:
        distributed.get_worker()
    except ValueError:
        pass
    else:
        return None
    try:
        return distributed.default_client()
    except ValueError:
        return None


@contextmanager
def connect(address: str | None) -> Iterator[Any | None]:
    """Yield a client of the scheduler at ``address``, active until the block ends.

    Without an address, yield ``active_client()`` and leave it open.
    """
    if address is None:
        yield active_client()
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A scheduler needs Dask: pip install 'unknot[dask]'.") from None
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answered at {address} ({error}). Start one with `dask scheduler` "
            "and pass the address it prints, such as tcp://127.0.0.1:8786."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=5 * CONNECT_TIMEOUT)
        except TimeoutError:
            raise InputError(
                f"The Dask scheduler at {address} has no workers. "
                f"Start one with `dask worker {address}`."
            ) from None
        yield client

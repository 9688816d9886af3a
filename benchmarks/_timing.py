"""What the benchmarks share: a fair clock, peak memory, and Markdown rows."""

import resource
import time


def best_of(work, repeats):
    """The shortest time in seconds, and the result."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    return min(times), result


def peak_gigabytes():
    """Of the whole process so far, interpreter and libraries included. Linux counts in KiB."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells):
    row(*cells)
    print("|---" * len(cells) + "|")

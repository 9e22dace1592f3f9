"""Work on several batches at once. The compiled analysis frees the GIL, so threads are enough."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import threadpool_limits

T = TypeVar("T")

# Each batch in flight holds its raw samples, so this bounds the memory.
MOST_THREADS = 4


def in_threads(jobs: Iterable[Callable[[], T]]) -> list[T]:
    """The results, in order. The next job is prepared while others run, and no further one."""
    threads = min(os.cpu_count() or 1, MOST_THREADS)
    pending: deque[Future[T]] = deque()
    results = []
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads) as pool:
        for job in jobs:
            pending.append(pool.submit(job))
            if len(pending) > threads:
                results.append(pending.popleft().result())
        return results + [each.result() for each in pending]

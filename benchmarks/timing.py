"""Timing contenders in turns, so that a slow spell of the machine falls on all of them."""

import inspect
import time
from dataclasses import dataclass

import numpy as np

TURN = 100


@dataclass
class Figure:
    work: str
    contender: str
    value: float  # a median, unless the unit says otherwise
    unit: str = "µs"
    p99: float | None = None
    recall: float | None = None


async def race(work, calls, requests, hits=None, warm_up=True):
    """Put the same requests to each of `calls`. `hits` has the rows that each should be served."""
    times = {name: [] for name in calls}
    served = {name: [] for name in calls}
    for start in range(0, len(requests), TURN):
        for name, call in calls.items():
            awaited = inspect.iscoroutinefunction(call)
            for request in requests[start : start + TURN]:
                began = time.perf_counter()
                reply = await call(*request) if awaited else call(*request)
                times[name].append((time.perf_counter() - began) * 1e6)
                served[name].append(reply)
    figures = []
    for name in calls:
        median, p99 = np.percentile(times[name][TURN * warm_up :], [50, 99])
        figures.append(
            Figure(work, name, median, p99=p99, recall=hits and recall(served[name], hits))
        )
    return figures


def recall(served, hits):
    found = [
        row is not None and int(row) in rows for row, rows in zip(served, hits, strict=True) if rows
    ]
    return float(np.mean(found))

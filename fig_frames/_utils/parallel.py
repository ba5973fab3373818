"""Splitting of a range of rows into one slice per thread, and of each slice into blocks."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import polars as pl

from fig_frames._utils.typing import Array

TaskT = TypeVar("TaskT")
ResultT = TypeVar("ResultT")

# Every NumPy call ends by reacquiring the GIL, and a waiting thread takes tens of microseconds to
# wake. Threads are therefore faster only on large blocks.
BLOCK_ROWS = 1 << 18
MIN_ROWS_PER_THREAD = 1 << 17
_MAX_THREADS = 8


def get_thread_count() -> int:
    """Return the number of threads to use, which ``POLARS_MAX_THREADS`` can lower."""
    return min(pl.thread_pool_size(), _MAX_THREADS)


def split_by_thread(row_count: int, min_rows: int = 0) -> list[slice]:
    """Split ``range(row_count)`` into one slice per thread, each with at least ``min_rows``."""
    slice_count = row_count // max(min_rows, MIN_ROWS_PER_THREAD)
    if slice_count > 1:
        slice_count = min(slice_count, get_thread_count())
    return _split_evenly(slice(0, row_count), slice_count)


def _split_evenly(rows: slice, slice_count: int) -> list[slice]:
    if slice_count < 2:
        return [rows]
    row_count = rows.stop - rows.start
    bounds = [rows.start + row_count * index // slice_count for index in range(slice_count + 1)]
    return list(map(slice, bounds[:-1], bounds[1:]))


def compute_block_rows(row_count: int, column_count: int) -> int:
    """Return the rows per block that bound a scan's memory, for any number of columns.

    A single-threaded scan uses small blocks, so that the allocator reuses their memory. It would
    return larger ones to the operating system, and the page faults can triple the time of a call.
    """
    is_multithreaded = row_count >= 2 * MIN_ROWS_PER_THREAD
    block_cells = BLOCK_ROWS * 8 if is_multithreaded else BLOCK_ROWS // 2
    return min(max(block_cells // column_count, BLOCK_ROWS // 32, 1), BLOCK_ROWS)


def split_into_blocks(rows: slice, block_rows: int | None = None) -> list[slice]:
    """Split ``rows`` into slices of at most ``block_rows``. An empty slice is one block."""
    block_rows = block_rows or BLOCK_ROWS
    return _split_evenly(rows, -(-(rows.stop - rows.start) // block_rows))  # Ceiling division.


def map_threads(function: Callable[[TaskT], ResultT], tasks: Sequence[TaskT]) -> list[ResultT]:
    """Apply ``function`` to each task in a thread pool, and return the results in order."""
    if len(tasks) == 1 or get_thread_count() == 1:
        return list(map(function, tasks))
    # The pool ends with the call, because a fork would copy a persistent one without its threads.
    with ThreadPoolExecutor(get_thread_count()) as pool:
        return list(pool.map(function, tasks))


def sort_in_place(values: Array) -> None:
    """Sort a 1-D array. A large one is partitioned first, and two threads each sort a half."""
    halves = split_by_thread(len(values), len(values) // 3 + 1)
    if len(halves) > 1:
        values.partition(halves[1].start)
    map_threads(lambda half: values[half].sort(), halves)


def map_blocks(function: Callable[[slice], ResultT], row_count: int) -> list[ResultT]:
    """Apply ``function`` to each block of ``range(row_count)``, and return the results in order."""
    if row_count <= BLOCK_ROWS:
        return [function(slice(0, row_count))]

    def map_thread_blocks(thread_rows: slice) -> list[ResultT]:
        return list(map(function, split_into_blocks(thread_rows)))

    results_by_thread = map_threads(map_thread_blocks, split_by_thread(row_count))
    return [result for results in results_by_thread for result in results]

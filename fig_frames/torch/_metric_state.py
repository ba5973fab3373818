"""The state of ``FigV``: per-student sums, in tensors that torchmetrics can move and gather.

A *stream* is a table as an Arrow IPC stream in a 1-D uint8 tensor. It is the stored format. As
bytes, string IDs and float64 sums can move between any devices, and no cast of the model alters
them. A *block* has the sums of recent batches that have not left their device.
"""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from fig_frames._columnar.conversion import to_vector
from fig_frames._columnar.key_column import KeyColumn
from fig_frames._columnar.vectors import is_string, to_arrow
from fig_frames._contracts.exceptions import MAX_FAILURE_CASES, ContractError
from fig_frames._engine import AggregateTable, merge_tables
from fig_frames.torch._batch_scores import NO_ITEM, BatchScores, build_student_table


def build_block(scores: BatchScores) -> Tensor | None:
    """Return the block of one batch, or None if its IDs or sums cannot be stored in one.

    A block is an int64 tensor of shape (2 + n_aliases, n_slots): student IDs, examples of unseen
    item IDs, and the bits of the float64 sums. A student may have several slots.
    """
    student_ids = scores.students.ids
    has_device_ids = isinstance(student_ids, Tensor) and scores.device_item_ids is not None
    if not has_device_ids or scores.batch.compute_dtype != torch.float64:
        return None
    _, sums = scores.compute_student_sums()
    return torch.vstack([student_ids, scores.sample_unseen_items(), sums.view(torch.int64)])


def serialize_block(block: Tensor, aliases: Sequence[str]) -> Tensor:
    """Convert a block to a stream. This waits for the device, unless the block is on the host."""
    values = block.cpu().numpy()
    student_ids, unseen_ids = values[:2]
    table = build_student_table(student_ids, aliases, values[2:].view(float))
    unseen_examples = np.unique(unseen_ids[unseen_ids != NO_ITEM])[:MAX_FAILURE_CASES]
    return serialize_table(table, unseen_examples.tolist())


class BlockTransfer:
    """A copy of ``block`` to the host. From a CUDA device, it is asynchronous."""

    def __init__(self, block: Tensor) -> None:
        self.block = block
        self.host_block = block.to("cpu", non_blocking=block.is_cuda)
        self._event = (
            torch.cuda.current_stream(block.device).record_event() if block.is_cuda else None
        )

    def is_complete(self) -> bool:
        return self._event is None or bool(self._event.query())


def serialize_table(table: AggregateTable, unseen_examples: list[Any]) -> Tensor:
    """Serialize ``table`` as an Arrow IPC stream on the host.

    The item IDs in ``unseen_examples`` are stored in the schema's metadata.
    """
    if not len(table):
        return torch.zeros(0, dtype=torch.uint8, device="cpu")
    student_ids = to_arrow(table.keys["student"].values)
    record_batch = pa.record_batch({"student_id": student_ids, **table.arrays})
    metadata = {"unseen": json.dumps(unseen_examples, default=str)}
    record_batch = record_batch.replace_schema_metadata(metadata)
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, record_batch.schema) as writer:
        writer.write(record_batch)
    return torch.frombuffer(bytearray(sink.getvalue()), dtype=torch.uint8)


def _deserialize_tables(stream_bytes: Tensor) -> Iterator[tuple[AggregateTable, list[Any]]]:
    """Yield the table and the unseen item IDs of each stream concatenated in ``stream_bytes``."""
    reader = pa.BufferReader(stream_bytes.cpu().numpy().tobytes())
    while reader.tell() < len(stream_bytes):
        arrow_table = pa.ipc.open_stream(reader).read_all()
        keys = {"student": KeyColumn("student_id", to_vector(arrow_table[0]))}
        arrays = {alias: arrow_table[alias].to_numpy() for alias in arrow_table.column_names[1:]}
        unseen_examples = json.loads(arrow_table.schema.metadata[b"unseen"])
        yield AggregateTable(keys, arrays, dict.fromkeys(arrays, "sum")), unseen_examples


def merge_streams(streams: Sequence[Tensor]) -> tuple[AggregateTable, list[Any]]:
    """Return the merged per-student table, and the longest list of unseen item IDs."""
    tables = []
    example_lists = []
    for stream_bytes in streams:
        for table, unseen_examples in _deserialize_tables(stream_bytes):
            tables.append(table)
            example_lists.append(unseen_examples)
    if len({is_string(table.keys["student"].values) for table in tables}) > 1:
        raise ContractError(
            "`student_id` must have the same type in every batch; got strings in some batches and "
            "numbers in others. Convert the IDs to one type."
        )
    return merge_tables(tables), max(example_lists, key=len)

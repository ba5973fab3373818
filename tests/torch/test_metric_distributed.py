"""The synchronization of ``FigV`` between processes."""

import multiprocessing
import socket
from datetime import timedelta

import pytest

pytest.importorskip("torch", reason="requires the extra 'torch'")
pytest.importorskip("torchmetrics", reason="requires the extra 'torch'")

import torch

from fig_frames.torch import FigV
from tests.torch.metric_fixtures import (
    BASELINE,
    RESPONSES,
    compute_expected_scores,
    split_responses,
    to_batch,
    to_floats,
)

WORLD_SIZE = 2


def run_epoch(frames, id_type):
    metric = FigV(BASELINE)
    for frame in frames:
        metric.update(*to_batch(frame, id_type))
    return to_floats(metric.compute())


def run_worker(rank, store_uri):
    """Join the process group, and return the scores of two epochs."""
    # A forked process does not inherit the threads of its parent.
    torch.set_num_threads(1)
    torch.distributed.init_process_group(
        "gloo", store_uri, timeout=timedelta(seconds=60), world_size=WORLD_SIZE, rank=rank
    )
    first_scores = run_epoch(split_responses(5)[rank::WORLD_SIZE], "string")
    # In the second epoch, rank 0 receives no batch.
    second_scores = run_epoch([RESPONSES] if rank == 1 else [], "integer")
    torch.distributed.destroy_process_group()
    return [first_scores, second_scores]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_compute_two_processes(tmp_path, monkeypatch):
    loopback_interface = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", loopback_interface)
    store_uri = (tmp_path / "store").as_uri()
    worker_arguments = [(rank, store_uri) for rank in range(WORLD_SIZE)]

    with multiprocessing.get_context("fork").Pool(WORLD_SIZE) as pool:
        actual = pool.starmap_async(run_worker, worker_arguments, chunksize=1).get(timeout=120)

    expected = compute_expected_scores(RESPONSES)
    assert actual == [[expected, expected]] * WORLD_SIZE

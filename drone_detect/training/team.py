"""The processes that train together. Started by `torchrun` there are several, and otherwise one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import distributed, nn

T = TypeVar("T")


class Share(NamedTuple):
    """One process's part of each step's batch."""

    batch: int
    seed: int
    rank: int = 0
    processes: int = 1

    @property
    def whole_batch(self) -> int:
        return self.batch * self.processes

    def rng(self, step: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, step, self.rank, 1])


@dataclass(frozen=True)
class Team:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """The leader alone reads and writes the run's folder, validates and keeps the clock."""
        return self.rank == 0

    def share(self, whole_batch: int, seed: int) -> Share:
        return Share(max(1, whole_batch // self.size), seed, self.rank, self.size)

    def leaders(self, value: T) -> T:
        """The leader's value, in every process."""
        holder = [value]
        if self.size > 1:
            distributed.broadcast_object_list(holder)
        return holder[0]

    def together(self, network: nn.Module) -> nn.Module:
        """The network, with its gradients averaged over the team."""
        return nn.parallel.DistributedDataParallel(network) if self.size > 1 else network


@contextmanager
def join_team() -> Iterator[Team]:
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Team(device)
        return
    distributed.init_process_group(
        "nccl" if device.type == "cuda" else "gloo", timeout=timedelta(hours=1)
    )
    try:
        yield Team(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()

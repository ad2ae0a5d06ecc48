"""A split as a PyTorch `IterableDataset`."""

import dataclasses
import random
from collections.abc import Callable, Iterator
from typing import Any

import torch
from PIL import Image

from shardbeam.errors import UsageError
from shardbeam.pixels.arrays import stored_as_image
from shardbeam.reading.epochs import find_runs, part_of, read_runs
from shardbeam.reading.shards import ShardReader


@dataclasses.dataclass(eq=False)
class TorchDataset(torch.utils.data.IterableDataset[tuple[Any, Any]]):
    """Yields (image, label), each record once an epoch across all workers and ranks."""

    dataset: ShardReader
    split: str
    transform: Callable[[Image.Image], Any] | None
    shuffle: bool
    seed: int
    rank: int | None
    world_size: int | None
    even: bool

    def __post_init__(self) -> None:
        self._shards, self._epoch = self.dataset.shards(self.split), 0
        joined = torch.distributed.is_available() and torch.distributed.is_initialized()
        rank, ranks = (
            (torch.distributed.get_rank(), torch.distributed.get_world_size()) if joined else (0, 1)
        )
        rank, ranks = rank if self.rank is None else self.rank, self.world_size or ranks
        if not 0 <= rank < ranks:
            raise UsageError(f"rank {rank} is not among a world_size of {ranks}.")
        count = self.dataset.splits[self.split]["records"]
        self._records = part_of(range(count - count % ranks if self.even else count), rank, ranks)

    def set_epoch(self, epoch: int) -> None:
        """Reassigns the shards among the ranks. If one rank calls this, all must."""
        self._epoch = epoch

    def __len__(self) -> int:
        return len(self._records)

    def _multi_hot(self, ids: list[int]) -> torch.Tensor:
        row = torch.zeros(len(self.dataset.classes))
        row[[number for number in ids if number >= 0]] = 1
        return row

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        worker, shards, rng = torch.utils.data.get_worker_info(), self._shards, None
        records = part_of(self._records, worker.id, worker.num_workers) if worker else self._records
        if self.shuffle:
            # All readers must agree on the shards' order. That of the records may be each one's
            # own, and is drawn from PyTorch's generator, which moves on with each epoch.
            shards = random.Random(f"{self.seed} {self._epoch}").sample(shards, len(shards))
            rng = random.Random(f"{self.seed} {torch.randint(2**62, ()).item()}")
        for payload in read_runs(self.dataset, find_runs(shards, records), rng):
            pixels, ids, _, _ = self.dataset.decode(payload)
            label = self._multi_hot(ids) if isinstance(ids, list) else ids
            if self.transform:
                yield self.transform(stored_as_image(pixels)), label
            else:
                planes = torch.from_numpy(pixels).permute(2, 0, 1).contiguous()
                yield planes.float().div_(255), label

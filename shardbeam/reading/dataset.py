"""A published dataset, as users hold it."""

import importlib.util
from collections.abc import Callable, Collection
from typing import Any, Literal

from shardbeam.errors import ShardbeamError
from shardbeam.io.storage import Location, open_store
from shardbeam.reading.display import describe_as_html, describe_as_text
from shardbeam.reading.shards import ShardReader
from shardbeam.settings.keywords import STORAGE_KEYWORDS, refuse_unknown, with_keywords


def _require(package: str) -> None:
    if not importlib.util.find_spec(package):
        raise ShardbeamError(f"This needs {package}: run `pip install {package}`.")


class Dataset(ShardReader):
    """One version of a dataset. If it is replaced while being read, reading raises.

    Attributes:
        classes: The class names, by id.
        splits: For each split, its record count, class counts, channel statistics and shards.
        manifest: `manifest.json`, as a dict.
    """

    def tf_dataset(
        self,
        split: str = "train",
        *,
        batch_size: int | None = 32,
        shuffle: bool = True,
        seed: int | None = None,
        scale: Literal["unit", "centered", "standard"] | None = "unit",
        one_hot: bool = False,
        augment: Collection[str] = (),
        drop_remainder: bool = False,
    ) -> Any:
        """A `tf.data.Dataset` of (images, labels). Several labels come as a multi-hot row.

        Args:
            batch_size: None for no batching.
            shuffle: Draws a new order for each epoch.
            seed: Fixes the order and the augmentation of every epoch.
            scale: To [0, 1], to [-0.5, 0.5], or by the training split's mean and standard
                deviation. None leaves uint8.
            one_hot: Gives a label as a row instead of an id.
            augment: Any of "flip", "flip_vertical", "brightness" and "hue".
            drop_remainder: Leaves out a last batch that is short.
        """
        _require("tensorflow")
        from shardbeam.reading.tf_data import make_tf_dataset

        return make_tf_dataset(
            self, split, batch_size, shuffle, seed, scale, one_hot, augment, drop_remainder
        )

    def torch_dataset(
        self,
        split: str = "train",
        transform: Callable[[Any], Any] | None = None,
        *,
        shuffle: bool = True,
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
        even: bool = False,
    ) -> Any:
        """An `IterableDataset` of (image, label). Several labels come as a multi-hot row.

        Args:
            transform: Gets a PIL image. Without one, an image is a float32 C x H x W tensor in
                [0, 1].
            shuffle: Draws a new order for each epoch, which `torch.manual_seed` fixes.
            seed: Decides which shards each rank gets.
            rank: By default from `torch.distributed`, as is `world_size`.
            even: Leaves out the few records that would give some ranks one more than others.
        """
        _require("torch")
        from shardbeam.reading.torch_data import TorchDataset

        return TorchDataset(self, split, transform, shuffle, seed, rank, world_size, even)

    def __repr__(self) -> str:
        return describe_as_text(self)

    def _repr_html_(self) -> str:
        return describe_as_html(self)


@with_keywords(STORAGE_KEYWORDS)
def open_dataset(path: Location, **options: Any) -> Dataset:
    """Opens the dataset at `path`. Raises ShardbeamError if there is no whole one."""
    refuse_unknown(options, STORAGE_KEYWORDS)
    return Dataset(open_store(path, options))

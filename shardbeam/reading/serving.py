"""The conversion's own pixel code, for a prediction service."""

from shardbeam.dataset.manifest import refuse_newer_settings
from shardbeam.io.storage import Location
from shardbeam.pixels import cpu
from shardbeam.pixels.arrays import Stored, to_stored
from shardbeam.reading.dataset import Dataset, open_dataset


def preprocess(image_bytes: bytes, dataset: Dataset | Location) -> Stored:
    """The height x width x channels pixels that converting this file into `dataset` computes.

    Raises BadImageError, with the reason, for a file that the conversion would reject.
    """
    dataset = dataset if isinstance(dataset, Dataset) else open_dataset(dataset)
    refuse_newer_settings(dataset.manifest, dataset.store.url)
    settings = dataset.settings
    picture = cpu.render(cpu.open_file(bytes(image_bytes), settings), settings)
    return to_stored(picture.pixels, settings.channels).copy()

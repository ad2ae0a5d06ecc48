"""`shardbeam.verify`."""

import os
from typing import TYPE_CHECKING, Any

from shardbeam.dataset.manifest import count_records
from shardbeam.dataset.verify import find_problems
from shardbeam.errors import ShardbeamError, plain_os_errors
from shardbeam.io.storage import Location, open_store
from shardbeam.io.store import Store
from shardbeam.settings.keywords import STORAGE_KEYWORDS, refuse_unknown, with_keywords
from shardbeam.units import plural

if TYPE_CHECKING:
    from shardbeam.reading.dataset import Dataset


class DamagedDatasetError(ShardbeamError):
    """Its message is a line for each problem, and then one that sums them up."""


def check_dataset(store: Store) -> int:
    manifest, problems = find_problems(store)
    if problems:
        listed = "".join(f"{problem}\n" for problem in problems)
        raise DamagedDatasetError(
            f"{listed}{store.url} has {plural(len(problems), 'problem')}; repeating the conversion"
            " repairs missing and damaged files."
        )
    return count_records(manifest)


@with_keywords(STORAGE_KEYWORDS)
def verify(dataset: "Dataset | Location", **options: Any) -> int:
    """Checks every file of a dataset against its manifest, and returns the number of records.

    Raises ShardbeamError, with a line for each problem, unless the dataset is whole.
    """
    refuse_unknown(options, STORAGE_KEYWORDS)
    with plain_os_errors():
        if isinstance(dataset, str | os.PathLike):
            return check_dataset(open_store(dataset, options))
        return check_dataset(dataset.store)

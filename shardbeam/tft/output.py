"""A transform's OUTPUT: what may be replaced, and the order in which files arrive."""

import json
import posixpath

from shardbeam.dataset.manifest import STAGING
from shardbeam.errors import ShardbeamError, quote_names
from shardbeam.io.store import File, Store

RECEIPT = "transform.json"
_MODEL = "transform_fn/saved_model.pb"


def _all_files(store: Store) -> dict[str, File]:
    found = (
        f for part in store.partition(lambda _: None) for f in store.scan(part, lambda _: None)
    )
    return {file.path: file for file in found if isinstance(file, File)}


def _receipt(store: Store) -> tuple[list[str], bool]:
    """The files that an earlier transform wrote, and whether it finished."""
    try:
        receipt = json.loads(store.read_if_present(RECEIPT) or b'{"files": [], "complete": false}')
        return list(receipt["files"]), receipt["complete"]
    except (ValueError, KeyError, TypeError):
        raise ShardbeamError(f"{store.locate(RECEIPT)} is damaged, or not shardbeam's.") from None


def check_output(store: Store, overwrite: bool) -> None:
    owned, complete = _receipt(store)
    others = _all_files(store).keys() - {RECEIPT, *owned}
    if strangers := [
        p
        for p in others
        if not p.startswith(f"{STAGING}/transform-") and posixpath.basename(p)[0] != "."
    ]:
        raise ShardbeamError(
            f"{store.url} holds {quote_names(strangers)}, from no transform; choose another OUTPUT."
        )
    if complete and not overwrite:
        raise ShardbeamError(
            f"{store.url} holds a transform already; pass --overwrite to replace it."
        )


def remove(store: Store, names: list[str]) -> None:
    found = _all_files(store)
    for name in filter(found.__contains__, names):
        store.delete(found[name])
        while name := posixpath.dirname(name):
            store.tidy(name)


def clear_staging(store: Store, prefix: str) -> None:
    remove(store, [name for name in _all_files(store) if name.startswith(prefix)])


def publish(store: Store, staging: str, names: list[str], details: dict[str, object]) -> None:
    """The SavedModel goes first and comes last, so that a partial OUTPUT does not load."""

    def write_receipt(files: list[str], complete: bool) -> None:
        receipt = {**details, "files": sorted(set(files)), "complete": complete}
        data = json.dumps(receipt, indent=2).encode() + b"\n"
        store.swap(RECEIPT, store.read_if_present(RECEIPT), data)

    if missing := {f"{staging}/{name}" for name in names} - _all_files(store).keys():
        raise ShardbeamError(
            f"Another run removed {quote_names(missing)} from {store.url}; run this again."
        )
    old = _receipt(store)[0]
    write_receipt(old + names, complete=False)
    remove(store, sorted(old, key=lambda name: name != _MODEL))
    for name in sorted(names, key=lambda name: name == _MODEL):
        store.move(f"{staging}/{name}", name)
        while name := posixpath.dirname(name):
            store.tidy(f"{staging}/{name}")
    write_receipt(names, complete=True)
    store.tidy(staging)
    store.tidy(STAGING)
    clear_staging(store, f"{STAGING}/transform-")

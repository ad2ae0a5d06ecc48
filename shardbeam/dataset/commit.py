"""Replaces a dataset with staged files, so that no reader or rival run sees a mixture.

A run swaps the manifest for a lease, moves its files in, and swaps the lease for the new
manifest; both swaps are conditional writes. Taking over an expired lease is safe even if
its holder wakes later: the newcomer first deletes the files that the holder has yet to
move, the holder's deletions name versions, and its last swap fails.
"""

import hashlib
import posixpath
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import NamedTuple, TypeVar

from shardbeam.dataset import manifest as names
from shardbeam.dataset.manifest import Lease, Manifest, State
from shardbeam.errors import ShardbeamError, quote_names
from shardbeam.io.store import File, Store

LEASE_S = 5.0
_T = TypeVar("_T")


class Artifact(NamedTuple):
    """A file of the new dataset: staged, or found in place."""

    name: str
    sha256: str
    staged: str | None = None
    version: str | None = None
    """If found in place, the version that had this checksum."""


def stage_text(store: Store, name: str, text: str) -> Artifact:
    """Stages a small file, unless it is in place already."""
    data = text.encode(errors="backslashreplace")
    artifact, found = Artifact(name, hashlib.sha256(data).hexdigest()), store.stat(name)
    if found and store.read_if_present(name) == data:
        return artifact._replace(version=found.version)
    store.write(staged := f"{names.new_attempt()}.{name.rpartition('.')[2]}", data)
    return artifact._replace(staged=staged)


def settled_state(store: Store, run: str | None = None) -> State:
    """The dataset's state, once no other run holds a live lease on it."""
    seen, since = None, 0.0
    while True:
        state = names.read_state(store)
        if state.raw != seen:
            seen, since = state.raw, time.monotonic()
        if not state.lease or state.lease["run"] == run:
            return state
        # The second test holds when the holder's clock runs ahead of this one.
        if time.time() > state.lease["expires"] or time.monotonic() - since > LEASE_S:
            return state
        time.sleep(0.1)


def _list(store: Store, files: Iterable[str]) -> dict[str, File]:
    """All that is in the folders of `files`."""
    folders = {posixpath.dirname(name) for name in files}
    return {path: file for folder in folders for path, file in store.files(folder).items()}


def strangers(store: Store, splits: Iterable[str], owned: set[str]) -> list[str]:
    """What shardbeam did not write in the split folders, where readers take all for shards."""
    found = (path for split in splits for path in store.files(split))
    return [p for p in found if p not in owned and not posixpath.basename(p).startswith(".")]


def refuse_strangers(store: Store, splits: Iterable[str], files: set[str], state: State) -> None:
    """Stops before someone else's file is replaced, or ends up among the shards."""
    owned = state.owned_files
    found = {*strangers(store, splits, owned), *(files - owned) & _list(store, files).keys()}
    if found and names.read_state(store).raw == state.raw:
        raise ShardbeamError(
            f"{store.url} holds {quote_names(found)}, which no manifest there accounts for; move what"
            " is in the way, or choose another OUTPUT."
        )


class _Commit:
    def __init__(self, store: Store, run: str, manifest: Manifest, state: State) -> None:
        self._store = store
        self._held = state.raw
        files = sorted(state.owned_files | names.dataset_files(manifest))
        self._lease = Lease(run=run, expires=0, files=files, next=manifest)

    def swap(self, data: bytes) -> None:
        if not self._store.swap(names.MANIFEST, self._held, data):
            raise overtaken(self._store)
        self._held = data

    def renew(self) -> None:
        self._lease["expires"] = time.time() + LEASE_S
        self.swap(names.serialize_lease(self._lease))

    def confirm(self) -> None:
        """Proves that the lease is still held, with no write: GCS allows one a second."""
        self.swap(bytes(self._held or b""))

    def each(self, act: Callable[[_T], None], things: Sequence[_T]) -> None:
        """Acts on all `things`, a few at a time, and keeps the lease meanwhile."""
        width = self._store.parallel_reads
        with ThreadPoolExecutor(width) as threads:
            for start in range(0, len(things), width):
                self._keep()
                acts = [threads.submit(act, thing) for thing in things[start : start + width]]
                while wait(acts, LEASE_S / 4).not_done:  # A bucket may be slow to copy a shard.
                    self._keep()
                for done in acts:
                    done.result()

    def _keep(self) -> None:
        if self._lease["expires"] - time.time() < LEASE_S / 2:
            self.renew()


def overtaken(store: Store) -> ShardbeamError:
    return ShardbeamError(
        f"Another run wrote to {store.url} while this one was working, so this one published"
        " nothing; run it again."
    )


def _to_move(store: Store, artifacts: Sequence[Artifact], found: dict[str, File]) -> list[Artifact]:
    """The artifacts that are still staged. All others must be in place."""
    for name, sha256, staged, version in artifacts:
        unchanged = name in found and found[name].version == version
        if staged not in found and not unchanged and store.sha256(name) != sha256:
            raise overtaken(store)
    return [artifact for artifact in artifacts if artifact.staged in found]


def commit(
    store: Store, run: str, base: Manifest | None, manifest: Manifest, artifacts: Sequence[Artifact]
) -> None:
    """Publishes `manifest` in place of `base`. Repeating the call is harmless."""
    state = settled_state(store, run)
    if state.manifest not in (base, manifest):
        raise overtaken(store)
    files = names.dataset_files(manifest)
    refuse_strangers(store, manifest["splits"], files, state)
    stale = state.owned_files - files
    watched = {*files, *stale, f"{names.STAGING}/"}

    def leftovers(found: dict[str, File]) -> list[File]:
        ours = {artifact.staged for artifact in artifacts}
        return [f for path, f in found.items() if names.is_staged(path) and path not in ours]

    def move(artifact: Artifact) -> None:
        try:
            store.move(str(artifact.staged), artifact.name)
        except FileNotFoundError:
            _to_move(store, [artifact], {})

    change = _Commit(store, run, manifest, state)
    found = _list(store, watched)
    arriving = {artifact.name for artifact in _to_move(store, artifacts, found)}
    for name in (arriving | stale) & found.keys():  # While the old dataset is still whole.
        store.check_replaceable(name)
    if arriving or leftovers(found) or stale or state.lease:
        change.renew()
        found = _list(store, watched)
        change.confirm()  # So the listing was made under the lease.
        change.each(store.delete, leftovers(found))
        change.each(move, _to_move(store, artifacts, _list(store, watched)))
        change.each(store.delete, [found[name] for name in sorted(stale) if name in found])
        for folder in {posixpath.dirname(name) for name in stale} - {""}:
            store.tidy(folder)
    store.tidy(names.STAGING)
    change.swap(names.serialize_manifest(manifest))

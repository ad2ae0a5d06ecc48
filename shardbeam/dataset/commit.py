"""Replaces a folder's contents with staged files, so that no reader or rival run sees a mixture.

A run swaps the manifest for a lease, moves its files in, and swaps the lease for the new
manifest; both swaps are conditional writes. Taking over an expired lease is safe even if
its holder wakes later: the newcomer first deletes the files that the holder has yet to
move, the holder's deletions name versions, and its last swap fails.
"""

import dataclasses
import hashlib
import json
import posixpath
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, Generic, NamedTuple, TypedDict, TypeVar

from shardbeam.dataset.files import STAGING, is_staged, new_attempt
from shardbeam.errors import ShardbeamError, quote_names
from shardbeam.io.store import File, Store

LEASE_S = 5.0
_T = TypeVar("_T")
_Manifest = TypeVar("_Manifest", bound=Mapping[str, Any])


class Lease(TypedDict):
    """Stands in the manifest's place while a run moves files."""

    run: str
    expires: float
    files: list[str]
    """Every file that shardbeam may have left in the folder."""
    next: Any
    """The manifest that is being published."""


@dataclasses.dataclass(frozen=True)
class State(Generic[_Manifest]):
    """What the manifest's file held at one moment."""

    raw: bytes | None = None
    manifest: _Manifest | None = None
    """Under a lease, the manifest that was being published."""
    lease: Lease | None = None
    owned_files: frozenset[str] = frozenset()

    @classmethod
    def checked(
        cls, raw: bytes | None, manifest: _Manifest, lease: Lease | None, files: Iterable[str]
    ) -> "State[_Manifest]":
        """Raises ValueError if a commit could be led to delete a file outside the folder."""
        owned = frozenset(lease["files"] if lease else files)
        if any(name.startswith("/") or ".." in name.split("/") for name in owned):
            raise ValueError("it names a file outside the folder")
        return cls(raw, manifest, lease, owned)


@dataclasses.dataclass(frozen=True)
class ManifestFile(Generic[_Manifest]):
    """The file that says what one kind of output holds."""

    name: str
    parse: Callable[[bytes, str], State[_Manifest]]
    lease_keys: Mapping[str, Any]
    """What stands in it beside a lease."""
    entry_point: str | None = None
    """A file that readers open without asking the manifest. It leaves first, and arrives last."""

    def read(self, store: Store, known: State[_Manifest] | None = None) -> State[_Manifest]:
        """The state now, which is `known` if the file is unchanged since."""
        raw = store.read_if_present(self.name)
        if known and known.raw == raw:
            return known
        return State() if raw is None else self.parse(raw, store.locate(self.name))

    def read_settled(
        self, store: Store, run: str | None = None, known: State[_Manifest] | None = None
    ) -> State[_Manifest]:
        """The state, once no other run holds a live lease."""
        seen, since = None, 0.0
        while True:
            state = self.read(store, known)
            if state.raw != seen:
                seen, since = state.raw, time.monotonic()
            if not state.lease or state.lease["run"] == run:
                return state
            # The second test holds when the holder's clock runs ahead of this one.
            if time.time() > state.lease["expires"] or time.monotonic() - since > LEASE_S:
                return state
            time.sleep(0.1)

    def serialize_lease(self, lease: Lease) -> bytes:
        return json.dumps({**self.lease_keys, "publishing": lease}).encode()


def serialize_manifest(manifest: Mapping[str, Any]) -> bytes:
    return json.dumps(manifest, indent=2).encode() + b"\n"


class Artifact(NamedTuple):
    """A file of the new version: staged, or found in place."""

    name: str
    sha256: str | None
    """Without it, the file must still be staged when it is committed."""
    staged: str | None = None
    version: str | None = None
    """If found in place, the version that had this checksum."""


def stage_file(store: Store, name: str, data: bytes) -> Artifact:
    staged = new_attempt() + (".jsonl" if name.endswith(".jsonl") else ".file")
    store.write(staged, data)
    return Artifact(name, hashlib.sha256(data).hexdigest(), staged)


def stage_text(store: Store, name: str, text: str) -> Artifact:
    """Stages a small file, unless it is in place already."""
    data, found = text.encode(errors="backslashreplace"), store.stat(name)
    if found and store.read_if_present(name) == data:
        return Artifact(name, hashlib.sha256(data).hexdigest(), version=found.version)
    return stage_file(store, name, data)


def _list(store: Store, files: Iterable[str]) -> dict[str, File]:
    """All that is in the folders of `files`."""
    folders = {posixpath.dirname(name) for name in files}
    return {path: file for folder in folders for path, file in store.files(folder).items()}


def foreign_files(store: Store, splits: Iterable[str], owned: frozenset[str]) -> list[str]:
    """What shardbeam did not write in the split folders, where readers take all for shards."""
    found = (path for split in splits for path in store.files(split))
    return [p for p in found if p not in owned and not posixpath.basename(p).startswith(".")]


def refuse_foreign_files(
    store: Store, kind: ManifestFile[Any], splits: Iterable[str], files: set[str], state: State[Any]
) -> None:
    """Stops before someone else's file is replaced, or ends up among the shards."""
    owned = state.owned_files
    found = {*foreign_files(store, splits, owned), *(files - owned) & _list(store, files).keys()}
    if found and store.read_if_present(kind.name) == state.raw:
        raise ShardbeamError(
            f"{store.url} holds {quote_names(found)}, which no manifest there accounts for; move"
            " what is in the way, or choose another OUTPUT."
        )


class _LeaseHolder:
    def __init__(
        self, store: Store, kind: ManifestFile[Any], lease: Lease, held: bytes | None
    ) -> None:
        self._store, self._kind, self._lease, self._held = store, kind, lease, held

    def swap(self, data: bytes) -> None:
        if not self._store.swap(self._kind.name, self._held, data):
            raise overtaken(self._store)
        self._held = data

    def renew(self) -> None:
        self._lease["expires"] = time.time() + LEASE_S
        self.swap(self._kind.serialize_lease(self._lease))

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
        if staged in found or (name in found and found[name].version == version):
            continue
        if sha256 is None or store.sha256(name) != sha256:
            raise overtaken(store)
    return [artifact for artifact in artifacts if artifact.staged in found]


def _parents(names: Iterable[str]) -> list[str]:
    """The folders above `names`, the deepest first."""
    folders = set()
    for name in names:
        while name := posixpath.dirname(name):
            folders.add(name)
    return sorted(folders, reverse=True)


def commit(
    store: Store,
    kind: ManifestFile[_Manifest],
    run: str,
    base: State[_Manifest],
    manifest: _Manifest,
    artifacts: Sequence[Artifact],
    splits: Iterable[str],
) -> None:
    """Publishes `manifest` and its `artifacts` in place of `base`. Repeating this is harmless."""
    state = kind.read_settled(store, run, base)
    if state.manifest not in (base.manifest, manifest):
        raise overtaken(store)
    files = {artifact.name for artifact in artifacts}
    refuse_foreign_files(store, kind, splits, files, state)
    stale = state.owned_files - files
    watched = {*files, *stale, f"{STAGING}/"}

    def leftovers(found: dict[str, File]) -> list[File]:
        ours = {artifact.staged for artifact in artifacts}
        return [f for path, f in found.items() if is_staged(path) and path not in ours]

    def move(artifact: Artifact) -> None:
        try:
            store.move(str(artifact.staged), artifact.name)
        except FileNotFoundError:
            _to_move(store, [artifact], {})

    lease = Lease(run=run, expires=0, files=sorted(state.owned_files | files), next=manifest)
    holder = _LeaseHolder(store, kind, lease, state.raw)
    found = _list(store, watched)
    staged = _to_move(store, artifacts, found)
    arriving = {artifact.name for artifact in staged}
    for name in arriving | (stale & found.keys()):  # While the old version is still whole.
        store.check_replaceable(name)
    for artifact in staged:
        store.flush(str(artifact.staged))
    if arriving or leftovers(found) or stale or state.lease:
        holder.renew()
        found = _list(store, watched)
        holder.confirm()  # So the listing was made under the lease.
        holder.each(store.delete, leftovers(found))
        if kind.entry_point in found and kind.entry_point in arriving:
            store.delete(found[kind.entry_point])
        staged = _to_move(store, artifacts, _list(store, watched))
        holder.each(move, [artifact for artifact in staged if artifact.name != kind.entry_point])
        holder.each(store.delete, [found[name] for name in sorted(stale) if name in found])
        holder.each(move, [artifact for artifact in staged if artifact.name == kind.entry_point])
        for folder in _parents(stale):
            store.tidy(folder)
    store.tidy(STAGING)
    holder.swap(serialize_manifest(manifest))

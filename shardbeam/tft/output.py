"""A transform's OUTPUT: what may be replaced, and its receipt, which stands for a manifest."""

import hashlib
import json
import posixpath
from typing import Any

from shardbeam.dataset.commit import ManifestFile, State
from shardbeam.dataset.files import STAGING
from shardbeam.errors import ShardbeamError, quote_names
from shardbeam.io.store import File, Store, enter_all

Receipt = dict[str, Any]


def _parse_receipt(raw: bytes, where: str) -> State[Receipt]:
    try:
        receipt = json.loads(raw)
        lease = receipt.get("publishing")
        receipt = lease["next"] if lease else receipt
        return State.checked(raw, receipt, lease, receipt["files"])
    except (AttributeError, ValueError, KeyError, TypeError):
        raise ShardbeamError(f"{where} is damaged, or not shardbeam's.") from None


RECEIPT_FILE = ManifestFile(
    "transform.json", _parse_receipt, {"complete": False}, "transform_fn/saved_model.pb"
)


def staged_name(run: str, name: str) -> str:
    """Where a run's workers leave the shard `name`."""
    stem = hashlib.sha256(f"{run} {name}".encode(errors="surrogatepass")).hexdigest()[:32]
    return f"{STAGING}/{stem}.shard"


def check_output(store: Store, overwrite: bool) -> State[Receipt]:
    """What OUTPUT holds, if it may be replaced."""
    state = RECEIPT_FILE.read_settled(store)
    listed = (found for part in store.partition(enter_all) for found in store.scan(part, enter_all))
    foreign = [
        file.path
        for file in (listed if store.is_folder() else ())
        if isinstance(file, File)
        and file.path not in state.owned_files
        and file.path != RECEIPT_FILE.name
        and not file.path.startswith(f"{STAGING}/")
        and not posixpath.basename(file.path).startswith(".")
    ]
    if foreign:
        raise ShardbeamError(
            f"{store.url} holds {quote_names(foreign)}, from no transform; choose another OUTPUT."
        )
    if state.manifest and state.manifest.get("complete") and not (state.lease or overwrite):
        raise ShardbeamError(
            f"{store.url} holds a transform already; pass --overwrite to replace it."
        )
    return state

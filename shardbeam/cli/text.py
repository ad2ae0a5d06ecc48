"""Results, as lines for a person."""

from collections.abc import Iterator, Mapping
from typing import Any

from shardbeam.units import byte_size, plural

_CLASSES_SHOWN = 8


def _splits(splits: Mapping[str, Any], about: str = "") -> Iterator[tuple[str, str]]:
    for name, split in splits.items():
        amounts = plural(split["images"], "image"), plural(split["shards"], "shard")
        yield name, f"{', '.join(amounts)}, {about}{byte_size(split['bytes'])}"


def _classes(classes: list[str]) -> str:
    shown = ", ".join(classes[:_CLASSES_SHOWN]) + (", ..." if classes[_CLASSES_SHOWN:] else "")
    return f"{len(classes):,} ({shown})" if classes else "none (every label is -1)"


def _table(title: str, rows: list[tuple[str, str]]) -> str:
    width = max(len(name) for name, _ in rows)
    return "\n".join([title, *(f"  {name:{width}}  {text}" for name, text in rows if text)])


def describe_summary(summary: Mapping[str, Any]) -> str:
    if summary.get("submitted"):
        return f"Submitted. The job itself publishes {summary['output']} when it ends."
    dry_run, output = summary["dry_run"], summary["output"]
    changes = (f"{summary[kind]:,} {kind}" for kind in ("added", "changed", "removed", "reused"))
    rows = [
        *_splits(summary["splits"], "about " if dry_run else ""),
        ("classes", _classes(summary["classes"])),
        ("layout", summary["layout"]),
        ("passed over", ", ".join(f"{kind}: {n:,}" for kind, n in summary["passed_over"].items())),
        ("changes", ", ".join(changes)),
    ]
    if dry_run:
        shards, size = summary["shards_to_write"], summary["bytes_to_write"]
        work = f"{plural(shards, 'shard')}, about {byte_size(size)}"
        return _table(f"Dry run: nothing was written to {output}", [*rows, ("to write", work)])
    rejected, resumed, seconds = summary["rejected"], summary["shards_resumed"], summary["seconds"]
    rows += [
        ("rejected", f"{rejected:,} (see {output}/rejected.jsonl)" if rejected else "0"),
        ("resumed", f"{plural(resumed, 'shard')} of an unfinished run" if resumed else ""),
        ("time", f"{seconds:.1f} s, {summary['found'] / seconds:,.0f} images/s"),
    ]
    size = byte_size(sum(split["bytes"] for split in summary["splits"].values()))
    return _table(f"{output} holds {plural(summary['records'], 'image')} ({size})", rows)

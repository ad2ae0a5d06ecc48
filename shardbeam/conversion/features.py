"""The Items' own features: one type for each over the whole dataset, and their serialized form."""

import dataclasses
from collections.abc import Mapping

from shardbeam.catalog.item import FeatureValue
from shardbeam.dataset.examples import Values, serialize_example
from shardbeam.dataset.manifest import FeatureInfo
from shardbeam.errors import ShardbeamError
from shardbeam.settings import Settings
from shardbeam.settings.schemas import feature_names


@dataclasses.dataclass
class FeatureUse:
    """How the Items use one feature."""

    items: int = 0
    has_lists: bool = False
    first_paths: dict[type, str] = dataclasses.field(default_factory=dict)
    """For each Python type among the values, the first Item that has it."""

    def add(self, path: str, value: FeatureValue) -> None:
        self.items += 1
        self.has_lists |= isinstance(value, list)
        for kind in {type(one) for one in value} if isinstance(value, list) else [type(value)]:
            self._note(kind, path)

    def _note(self, kind: type, path: str) -> None:
        self.first_paths[kind] = min(path, self.first_paths.get(kind, path))

    def update(self, other: "FeatureUse") -> None:
        self.items += other.items
        self.has_lists |= other.has_lists
        for kind, path in other.first_paths.items():
            self._note(kind, path)


def _describe(name: str, use: FeatureUse, items: int) -> FeatureInfo:
    paths = use.first_paths
    number_path = paths.get(int) or paths.get(float)
    if number_path and bytes in paths:
        raise ShardbeamError(
            f"The feature {name!r} is a number in the Item {number_path!r}, and text or bytes in"
            f" {paths[bytes]!r}; give it one type."
        )
    return FeatureInfo(
        type="float" if float in paths else "int64" if int in paths else "bytes",
        list=use.has_lists,
        optional=use.items < items,
    )


def describe_features(
    uses: Mapping[str, FeatureUse], items: int, settings: Settings
) -> dict[str, FeatureInfo]:
    """A feature that is a float in any Item is a float in all."""
    for name in feature_names(settings.schema, settings.image_key).values():
        if name in uses:
            first = min(uses[name].first_paths.values(), default=None)
            where = f" (as in the Item {first!r})" if first else ""
            raise ShardbeamError(
                f"The feature {name!r}{where} is one that the schema writes itself; rename it."
            )
    return {name: _describe(name, uses[name], items) for name in sorted(uses)}


def serialize_features(
    features: Mapping[str, FeatureValue], types: Mapping[str, FeatureInfo]
) -> bytes:
    return serialize_example(
        {
            name: Values(types[name]["type"], value if isinstance(value, list) else [value])
            for name, value in sorted(features.items())
        }
    )

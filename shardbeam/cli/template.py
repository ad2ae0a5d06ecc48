"""Prints the metadata of a Dataflow Flex Template for `launch.py`."""

import dataclasses
import json
from typing import Any

from shardbeam.settings import Settings


def template_metadata() -> dict[str, Any]:
    paths = {"source": "the folder or glob of images", "output": "the dataset's folder"}
    settings = {field.name: field.metadata["option"].help for field in dataclasses.fields(Settings)}
    return {
        "name": "shardbeam",
        "description": "Converts folders of images into sharded TFRecords.",
        "parameters": [
            {"name": name, "label": name, "helpText": text, "isOptional": name not in paths}
            for name, text in {**paths, **settings}.items()
        ],
    }


if __name__ == "__main__":
    print(json.dumps(template_metadata(), indent=2))

"""Prints the metadata of a Dataflow Flex Template for `launch.py`."""

import json
from typing import Any

from shardbeam.settings.options import OPTIONS


def template_metadata() -> dict[str, Any]:
    paths = {"source": "the folder or glob of images", "output": "the dataset's folder"}
    settings = {name: option.help for name, option in OPTIONS.items()}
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

"""A dataset as one self-contained HTML page."""

import base64
import importlib.resources
import itertools
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jinja2

from shardbeam.io.names import as_text
from shardbeam.io.storage import Options
from shardbeam.reading.dataset import Dataset
from shardbeam.report import survey as surveying
from shardbeam.report.survey import SIDE_STEPS
from shardbeam.units import byte_size, plural

_SMALL, _LARGE = 64, 160


def _data_url(jpeg: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()


def _side_names() -> list[str]:
    between = (f"{low} to {high - 1}" for low, high in itertools.pairwise(SIDE_STEPS))
    return [f"under {SIDE_STEPS[0]}", *between, f"{SIDE_STEPS[-1]} and over"]


def render_report(dataset: Dataset, options: Options) -> str:
    survey = surveying.survey_dataset(dataset)
    twins = [group[0] for _, groups in survey.duplicates.values() for group in groups]
    pictured = [*(found for group in survey.samples.values() for found in group), *twins]
    with ThreadPoolExecutor(dataset.store.parallel_reads) as threads:
        small = threads.map(
            lambda found: surveying.stored_thumbnail(dataset, found, _SMALL), pictured
        )
        thumbnails = dict(zip((found.row.path for found in pictured), small, strict=True))
    pairs = [
        (found.row, before, surveying.stored_thumbnail(dataset, found, _LARGE))
        for found, before in surveying.source_thumbnails(dataset, survey, _LARGE, options)
    ]
    steps = range(min(survey.sides), max(survey.sides) + 1)

    def text(value: Any) -> Any:
        return as_text(value) if type(value) is str else value

    templates = jinja2.Environment(
        autoescape=True,
        finalize=text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        data_url=_data_url, byte_size=byte_size, plural=plural, number="{:,}".format
    )
    page = importlib.resources.files(__package__).joinpath("report.html").read_text("utf-8")
    return templates.from_string(page).render(
        url=dataset.store.url,
        manifest=dataset.manifest,
        survey=survey,
        thumbnails=thumbnails,
        pairs=pairs,
        sides=[(_side_names()[step], survey.sides[step]) for step in steps],
        pictured_classes=surveying.PICTURED_CLASSES,
    )

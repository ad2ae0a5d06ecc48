"""A dataset as one self-contained HTML page."""

import html
import importlib.resources
import itertools
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jinja2

from shardbeam.errors import plain_os_errors
from shardbeam.io.storage import Location, Options, open_parent, open_store
from shardbeam.names import as_text
from shardbeam.reading.dataset import Dataset
from shardbeam.reading.display import data_url
from shardbeam.report.survey import (
    PICTURED_CLASSES,
    SIDE_STEPS,
    source_thumbnails,
    stored_thumbnail,
    survey_dataset,
)
from shardbeam.settings.keywords import STORAGE_KEYWORDS, refuse_unknown, with_keywords
from shardbeam.units import byte_size, plural

_SMALL, _LARGE = 64, 160


def _side_names() -> list[str]:
    between = (f"{low} to {high - 1}" for low, high in itertools.pairwise(SIDE_STEPS))
    return [f"under {SIDE_STEPS[0]}", *between, f"{SIDE_STEPS[-1]} and over"]


def render_report(dataset: Dataset, options: Options) -> str:
    survey = survey_dataset(dataset)
    twins = [group[0] for _, groups in survey.duplicates.values() for group in groups]
    pictured = [*(found for group in survey.samples.values() for found in group), *twins]
    with ThreadPoolExecutor(dataset.store.parallel_reads) as threads:
        small = threads.map(lambda found: stored_thumbnail(dataset, found, _SMALL), pictured)
        thumbnails = dict(zip((found.row.path for found in pictured), small, strict=True))
    pairs = [
        (found.row, before, stored_thumbnail(dataset, found, _LARGE))
        for found, before in source_thumbnails(dataset, survey, _LARGE, options)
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
        data_url=data_url, byte_size=byte_size, plural=plural, number="{:,}".format
    )
    page = importlib.resources.files(__package__).joinpath("report.html").read_text("utf-8")
    return templates.from_string(page).render(
        url=dataset.store.url,
        manifest=dataset.manifest,
        settings=dataset.settings,
        survey=survey,
        thumbnails=thumbnails,
        pairs=pairs,
        sides=[(_side_names()[step], survey.sides[step]) for step in steps],
        pictured_classes=PICTURED_CLASSES,
    )


class Page(str):
    """The HTML of a whole page, which a notebook shows in a frame."""

    def __repr__(self) -> str:
        return f"<shardbeam report: {byte_size(len(self))} of HTML>"

    def _repr_html_(self) -> str:
        frame = 'sandbox="allow-scripts" style="width:100%;height:700px;border:0;background:Canvas"'
        return f'<iframe {frame} srcdoc="{html.escape(self)}"></iframe>'


@with_keywords(STORAGE_KEYWORDS)
def report(dataset: Dataset | Location, output: Location | None = None, **options: Any) -> Page:
    """Describes a dataset in one HTML page, which is returned, and written to `output` if given."""
    refuse_unknown(options, STORAGE_KEYWORDS)
    with plain_os_errors():
        opened = dataset if isinstance(dataset, Dataset) else Dataset(open_store(dataset, options))
        page = Page(render_report(opened, options))
        if output is not None:
            store, name = open_parent(output, options)
            store.write(name, page.encode())
    return page

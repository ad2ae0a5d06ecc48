"""The public functions, as `help()`, editors and type checkers see them."""

import inspect
import pickle
import pydoc
import subprocess
import sys

import jedi
import pytest
from helpers import ROOT, put

import shardbeam
from shardbeam import ShardbeamError, UsageError
from shardbeam.settings.options import OPTIONS

KEYWORDS = {
    "convert": {*OPTIONS, "dry_run"},
    "ImagesToTFRecords": set(OPTIONS),
    "ListImages": {"pattern"},
    "inspect": {"pattern", "s3_endpoint_url"},
    "verify": {"no_auth"},
    "report": {"output", "s3_endpoint_url"},
    "open_dataset": {"s3_endpoint_url"},
    "Item": {"path", "label", "labels", "split", "group", "features"},
    "Dataset.tf_dataset": {"batch_size", "scale", "augment"},
    "Dataset.torch_dataset": {"transform", "world_size"},
}


@pytest.mark.parametrize("name", KEYWORDS)
def test_help_and_an_editor_show_the_keywords(name):
    thing = eval(f"shardbeam.{name}")
    assert KEYWORDS[name] <= inspect.signature(thing).parameters.keys()
    shown = pydoc.render_doc(thing)
    assert [keyword for keyword in KEYWORDS[name] if f"{keyword}:" not in shown] == []
    script = jedi.Script(f"import shardbeam\nshardbeam.{name}(", project=jedi.Project(ROOT))
    (signature,) = script.get_signatures()
    assert KEYWORDS[name] <= {parameter.name for parameter in signature.params}


def test_the_stub_is_current():
    written = subprocess.check_output([sys.executable, "tools/write_stub.py"], cwd=ROOT, text=True)
    assert written == (ROOT / "shardbeam/__init__.pyi").read_text()


def test_report_is_the_function_whatever_was_imported_first():
    check = (
        "from shardbeam.report.survey import Survey; import shardbeam; shardbeam.report.__call__"
    )
    subprocess.run([sys.executable, "-c", check], check=True)


def test_inspect_verify_and_report(source, out, tmp_path):
    assert shardbeam.inspect(source)["splits"]["val"]["class_counts"] == {"cat": 4, "dog": 4}
    assert shardbeam.inspect(source, pattern="{label}/**")["classes"] == ["train", "val"]
    shardbeam.convert(source, out, size=8)
    dataset = shardbeam.open_dataset(out)
    assert shardbeam.inspect(out) == shardbeam.inspect(dataset)
    assert shardbeam.verify(out) == shardbeam.verify(dataset) == 32
    page = shardbeam.report(dataset, tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text("utf-8") == page == shardbeam.report(out)

    put(out, "labels.txt", b"dog\n")
    with pytest.raises(ShardbeamError, match=r"(?s)labels.txt is missing, or .*has 1 problem"):
        shardbeam.verify(out)
    for call in shardbeam.inspect, shardbeam.verify, shardbeam.report, shardbeam.open_dataset:
        with pytest.raises(UsageError, match="Did you mean s3_endpoint_url"):
            call(out, endpoint_url="x")


def test_a_datasets_repr(source, out):
    shardbeam.convert(source, out, size="8x9")
    dataset = pickle.loads(pickle.dumps(shardbeam.open_dataset(out)))
    assert repr(dataset) == (
        f"<shardbeam.Dataset {str(out)!r}: train 24, val 8; 2 classes ('cat', 'dog'); 8x9 RGB jpeg>"
    )

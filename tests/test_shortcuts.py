"""The shortcuts through Beam's insides still work with the installed Beam."""

import subprocess
import sys

import apache_beam as beam
from apache_beam.options import pipeline_options
from apache_beam.options.pipeline_options import DirectOptions, StandardOptions
from apache_beam.transforms import userstate

from shardbeam.beam_jobs.options import beam_flags
from shardbeam.beam_jobs.running import _Options
from shardbeam.transforms.common import flat_map

HIDDEN_IMPORTS = """
import sys
from shardbeam.beam_jobs.startup import OPTIONAL_MODULES, load_beam
hidden = set(OPTIONAL_MODULES) - sys.modules.keys()
load_beam(embedded=True)
assert "shardbeam.transforms.convert" in sys.modules, "Beam now needs one of those modules"
assert "boto3" in hidden and not sys.modules.keys() & hidden
from shardbeam.cli.main import main
assert main(["convert", *sys.argv[1:]]) == 0
assert sys.modules["IPython"] is None
import boto3, google.cloud.storage
"""


def test_beam_runs_without_its_optional_imports_and_they_come_back(source, out):
    subprocess.run([sys.executable, "-c", HIDDEN_IMPORTS, source, out], check=True)


def test_beams_flags_are_read_right():
    parser = pipeline_options._BeamArgumentParser(add_help=False)
    for kind in pipeline_options.PipelineOptions.__subclasses__():
        if kind.__module__ == pipeline_options.__name__:
            kind._add_argparse_args(parser)
    assert beam_flags() == {f: a.nargs != 0 for f, a in parser._option_string_actions.items()}


def test_cached_views_still_share_their_values():
    options = _Options(["--direct_num_workers=3"])
    view = options.view_as(StandardOptions)
    options.view_as(DirectOptions).view_as(StandardOptions).runner = "changed"
    assert options.view_as(StandardOptions) is view and view.runner == "changed"
    assert options.view_as(DirectOptions).direct_num_workers == 3


def test_beam_looks_for_state_only_in_the_methods_that_a_dofn_lists(monkeypatch):
    step, inspected = flat_map(range), []
    monkeypatch.setattr("apache_beam.runners.common.MethodWrapper", spy(inspected))
    assert userstate.get_dofn_specs(step.dofn) == (set(), set())
    assert inspected == ["process"]


def spy(names):
    wrapper = beam.runners.common.MethodWrapper
    return lambda dofn, name: names.append(name) or wrapper(dofn, name)

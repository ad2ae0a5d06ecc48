"""`shardbeam convert` for launchers that run a file and pass only `--name=value` options.

Airflow's BeamRunPythonPipelineOperator and Dataflow's Flex Templates run this file, with
`--source` and `--output`.
"""

import argparse
import logging
import sys

from shardbeam.cli.main import run

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--source", required=True)
    parser.add_argument("--output", required=True)
    paths, options = parser.parse_known_args()
    logging.basicConfig()
    # Airflow finds a Dataflow job's id in this log.
    logging.getLogger("apache_beam.runners.dataflow").setLevel(logging.INFO)
    sys.argv[1:] = ["convert", paths.source, paths.output, *options]
    run()

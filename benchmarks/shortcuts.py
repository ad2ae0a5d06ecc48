"""Times the command without each of its shortcuts through Beam's insides: shortcuts.py TREE

Give it a small tree, where start-up is most of the time. Each figure is the best of nine.
"""

import sys
import tempfile

from measure import measure

PROGRAM = """
import sys
from shardbeam.beam_jobs import convert, startup
from shardbeam.cli.main import run
{before}
def load_beam(embedded):
    startup.load_beam(embedded)
    from shardbeam.beam_jobs import running
    from shardbeam.transforms import common
    {after}
convert.load_beam = load_beam
run()
"""
WITHOUT = {
    "nothing": ("", ""),
    "hiding optional imports": ("startup.OPTIONAL_MODULES.clear()", ""),
    "hiding IPython": ("", "del sys.modules['IPython']"),
    "a DoFn's __dir__": ("", "del common._CallFn.__dir__"),
    "caching view_as": ("", "del running._Options.view_as"),
}
TYPO = """
import sys
from shardbeam.cli.main import main
{before}
main(["convert", "a", "b", "--sizee=3"])
"""


def main(tree):
    seconds = {name: [] for name in WITHOUT}
    for _ in range(9):
        for name, (before, after) in WITHOUT.items():
            program = PROGRAM.format(before=before, after=after)
            with tempfile.TemporaryDirectory() as output:
                run = measure(sys.executable, "-c", program, "convert", tree, output)
            seconds[name].append(run.seconds)
    for name, times in seconds.items():
        print(f"without {name:24} {min(times):.2f} s  {min(times) - min(seconds['nothing']):+.2f}")
    for name, before in ("reading Beam's source", ""), ("importing Beam", "import apache_beam"):
        runs = [measure(sys.executable, "-c", TYPO.format(before=before)) for _ in range(9)]
        print(f"a mistyped option, {name:22} {min(run.seconds for run in runs):.2f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])

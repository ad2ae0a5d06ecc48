from shardbeam.cli.main import run

run()

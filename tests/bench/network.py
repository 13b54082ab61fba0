"""Runs the same networking, stream, Buffer, cryptography and compression code in a plugin, on Node and on Bun.

The variable PLUGD_BENCH_ROWS is a regular expression that selects rows.
"""

import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from client import create_bare_environment, write_plugin

HERE = Path(__file__).resolve().parent
WORKLOADS = HERE / "network-workloads.mjs"


def run_all(plugd: str, peers: dict[str, str], rounds: int) -> None:
    server_command = [peers["bun"], HERE / "network-server.mjs"]
    with tempfile.TemporaryDirectory() as directory, subprocess.Popen(server_command, stdout=subprocess.PIPE) as server:
        try:
            port, work = server.stdout.readline().decode().strip(), Path(directory)
            plugin = write_plugin(work, "network", WORKLOADS.read_text(), runtime="node", permissions={"net": ["127.0.0.1"]})
            options = json.dumps({"port": port, "pattern": os.environ.get("PLUGD_BENCH_ROWS", "")})
            commands = {
                "plugd": [plugd, "exec", "--allow", plugin, "run", options],
                "Node": [peers["node"], WORKLOADS, options],
                "Bun": [peers["bun"], WORKLOADS, options],
            }
            results: dict[str, list[dict[str, list[float]]]] = {name: [] for name in commands}
            for _ in range(rounds):
                for name, command in commands.items():
                    results[name].append(json.loads(subprocess.check_output(command, env=create_bare_environment(work))))
        finally:
            server.terminate()
    print(f"| ms at 1x / 10x | {' | '.join(commands)} |\n|---|{'---:|' * len(commands)}")
    for row in results["plugd"][0]:
        print(f"| {row} | {' | '.join(format_cell([result[row] for result in results[name]]) for name in commands)} |")


def format_cell(times_by_round: list[list[float]]) -> str:
    return " / ".join(f"{statistics.median(times):.3g}" for times in zip(*times_by_round))

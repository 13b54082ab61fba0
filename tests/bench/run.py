#!/usr/bin/env python3
"""Installs the peers, and prints the tables of docs/performance.md. A full comparison also redraws the chart."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import chart
import compare
import compiler
import confined
import dev_reload
import files
import loading
import mcp
import neighbour
import network
import sessions
import wide

HERE = Path(__file__).resolve().parent
CHART = HERE.parent.parent / "docs/images/benchmark.svg"
DENO, BUN = "2.9.10", "1.5.0"
PARTS = ("peers", "wide", "files", "loading", "neighbour", "confined", "dev", "sessions", "compiler", "mcp", "network", "page")


def install_peers() -> dict[str, str]:
    cache = Path(os.environ.get("PLUGD_CACHE", Path.home() / ".cache/plugd"))
    directory = cache / f"peers-{DENO}-{BUN}"
    peers = {
        "node": Path(subprocess.check_output(["node", "--print", "process.execPath"], text=True).strip()),
        "deno": directory / "node_modules/@deno/linux-x64-glibc/deno",
        "bun": directory / "node_modules/@oven/bun-linux-x64/bin/bun",
    }
    if not all(path.exists() for path in peers.values()):
        packages = [f"@deno/linux-x64-glibc@{DENO}", f"@oven/bun-linux-x64@{BUN}"]
        subprocess.run(["npm", "install", "--ignore-scripts", "--prefix", directory, *packages], check=True, stdout=sys.stderr)
    subprocess.run(["cc", "-O2", "-o", directory / "relay", HERE / "relay.c"], check=True)
    return {name: str(path) for name, path in (peers | {"relay": directory / "relay"}).items()}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./x bench", description=__doc__)
    parser.add_argument("--binaries", type=Path, required=True, help="the directory of a release build")
    parser.add_argument("--parts", default=",".join(PARTS))
    parser.add_argument("--only", help="rows of the comparison with the peers")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    plugd = str(options.binaries.resolve() / "plugd")

    for part in ["peers"] if options.only else options.parts.split(","):
        if part == "peers":
            hosts = compare.create_host_commands({"plugd": plugd} | install_peers())
            table = compare.compare(hosts, options.only.split(",") if options.only else [*compare.MEASURES], options.rounds)
            if not options.only:
                CHART.write_text(chart.draw(table))
        elif part == "wide":
            wide.run_all(plugd)
        elif part == "files":
            files.run_all(plugd, install_peers())
        elif part == "loading":
            loading.run_all(plugd, install_peers(), options.rounds)
        elif part == "neighbour":
            neighbour.run_all(plugd)
        elif part == "network":
            network.run_all(plugd, install_peers(), options.rounds)
        elif part == "mcp":
            mcp.run_all(plugd, install_peers(), options.rounds)
        elif part == "confined":
            confined.run_all(plugd, options.rounds)
        elif part == "dev":
            dev_reload.run_all(plugd)
        elif part == "sessions":
            sessions.run_all(plugd)
        elif part == "page":
            subprocess.run(["node", HERE / "chat-open.mjs", plugd], check=True)
        elif part == "compiler":
            node = Path(install_peers()["node"])
            compiler.run_all(options.binaries / "plugin-compiler", Path(plugd), node, options.rounds)
        else:
            parser.error(f"the parts are {', '.join(PARTS)}")
        print(flush=True)


if __name__ == "__main__":
    main()

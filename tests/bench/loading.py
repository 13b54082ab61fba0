"""Times a plugin that loads large packages, and one that computes, beside the same code on Node, Deno and Bun."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from client import create_bare_environment, measure_seconds, write_plugin

# TypeScript 6 is the last release that is written in JavaScript.
PACKAGES = ("zod@4.7.4", "octokit@5.0.7", "openai@7.83.0", "cheerio@1.2.1", "typescript@6.0.3")
FUNCTION_COUNT = 6000
ENTRY = """
export const activate = (api) => api.command("run", run);
if (import.meta.main) console.log(JSON.stringify(run()));
"""
LOAD = """
import { z } from "zod";
import { Octokit } from "octokit";
import OpenAI from "openai";
import * as cheerio from "cheerio";
const run = () => [z.string().parse(cheerio.load("<b>a</b>")("b").text()), typeof Octokit, typeof OpenAI];
"""
TRANSPILE = """
import ts from "typescript";
function run() {
  const createFunction = (_, n) => `export async function f${n}<T>(a: T[], b?: number) { return a?.[b ?? ${n}]; }`;
  const source = Array.from({ length: %d }, createFunction).join("\\n");
  return ts.transpileModule(source, { compilerOptions: { target: "es2015" } }).outputText.length;
}
"""
PEER_ARGUMENTS = {"node": [], "deno": ["run", "--allow-all", "--no-lock"], "bun": []}
# For each row, the source, the plugin's runtime, and whether caches are removed before each run.
ROWS = {
    "zod, Octokit, openai and cheerio: a later load": (LOAD, "web", False),
    'The same with `"runtime": "node"`': (LOAD, "node", False),
    "The same, first load": (LOAD, "node", True),
    f"TypeScript transpiles {FUNCTION_COUNT:,} functions": (TRANSPILE % FUNCTION_COUNT, "node", False),
}


def install_packages() -> Path:
    directory = Path(os.environ.get("PLUGD_CACHE", Path.home() / ".cache/plugd")) / "-".join(PACKAGES)
    if not (directory / "node_modules/.package-lock.json").exists():
        subprocess.run(["npm", "install", "--ignore-scripts", "--prefix", directory, *PACKAGES], check=True, stdout=sys.stderr)
    return directory


def write_workload(root: Path, plugin_id: str, source: str, runtime: str) -> Path:
    plugin = write_plugin(root, plugin_id, source + ENTRY, runtime=runtime)
    packages = install_packages()
    manifest = json.loads((packages / "package.json").read_text()) | {"type": "module"}
    (plugin / "package.json").write_text(json.dumps(manifest))
    subprocess.run(["sh", "-c", 'cp -al "$0" "$1" 2> /dev/null || cp -a "$0" "$1"', packages / "node_modules", plugin], check=True)
    return plugin


def measure_row(commands: list[list[object]], work: Path, is_cold: bool, rounds: int) -> list[float]:
    # Node's cache of compiled code is off by default. Deno's and Bun's are on, below HOME.
    environment = create_bare_environment(work) | {"PLUGD_DATA": str(work / "data"), "NODE_COMPILE_CACHE": str(work / "home/.cache/node")}
    results = []

    def measure_ms(command: list[object]) -> float:
        for cache in ("data/cache", "home/.cache", "home/.bun") if is_cold else ():
            shutil.rmtree(work / cache, ignore_errors=True)
        return 1000 * measure_seconds(lambda: results.append(json.loads(subprocess.check_output(command, env=environment))))

    # The first round fills the caches.
    samples = [[measure_ms(command) for command in commands] for _ in range(rounds + 1)][1:]
    assert all(result == results[0] for result in results), results
    return [statistics.median(column) for column in zip(*samples)]


def run_all(plugd: str, peers: dict[str, str], rounds: int) -> None:
    print("| Whole command (ms) | plugd | Node | Deno | Bun |\n|---|---:|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as directory:
        work = Path(directory)
        for index, (title, (source, runtime, is_cold)) in enumerate(ROWS.items()):
            plugin = write_workload(work, f"row{index}", source, runtime)
            commands = [[plugd, "exec", "--limit", "unyieldingMs=600000", "--limit", "memoryMib=2048", plugin, "run"]]
            commands += [[peers[name], *arguments, plugin / "main.js"] for name, arguments in PEER_ARGUMENTS.items()]
            cells = " | ".join(f"{milliseconds:,.0f}" for milliseconds in measure_row(commands, work, is_cold, rounds))
            print(f"| {title} | {cells} |", flush=True)

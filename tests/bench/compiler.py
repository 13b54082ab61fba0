#!/usr/bin/env python3
"""Times plugin-compiler against Ruler, its growth with the number of skills, and a hook on Node and in plugd."""

import argparse
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from client import create_bare_environment, measure_seconds

RULER_VERSION = "0.3.44"
EXAMPLE = Path(__file__).resolve().parents[2] / "compiler/examples/careful-commits"
COMPARED_SKILLS = 200
GROWTH = (200, 500, 1000, 2000)
HOOK_RUNS_EACH_ROUND = 8

BODY = "# Skill\n\nWhat it is for. See the [notes](notes.md).\n\n## Steps\n\n" + "1. Do the next thing with care.\n" * 60
NOTES = "# Notes\n\n" + "A line of reference material.\n" * 30
DESCRIPTION = "Does one part of the work. Use when the user asks for that part."
TOOL_CALL = json.dumps({"tool_name": "Bash", "tool_input": {"command": "git push --force"}})
# The least that a hook on Node can do: no launcher, no timeout and no translation.
BARE_HOOK = """
import { handle } from "./plugin/hooks/no-force-push.mjs";
const input = JSON.parse(process.getBuiltinModule("fs").readFileSync(0, "utf8"));
process.getBuiltinModule("fs").writeSync(1, JSON.stringify(handle({ tool: input.tool_input })));
"""

Cost = tuple[float, float]
"""Milliseconds of wall time, and of CPU time."""


class Bench:
    def __init__(self, compiler: Path, plugd: Path, node: Path, work: Path, rounds: int) -> None:
        self.compiler, self.work, self.rounds = str(compiler), work, rounds
        (work / "bin").mkdir()
        (work / "bin/plugd").symlink_to(plugd)
        (work / "bin/node").symlink_to(node)
        self.environment = create_bare_environment(work)
        self.environment["PATH"] = f"{work / 'bin'}:{self.environment['PATH']}"

    def run(self, command: list[str], directory: Path, expected: str = "", stdin: str = "", **variables: str) -> Cost:
        def action() -> None:
            environment = self.environment | variables
            done = subprocess.run(command, cwd=directory, env=environment, input=stdin, capture_output=True, text=True)
            assert done.returncode == 0 and expected in done.stdout, done

        before = get_children_cpu_seconds()
        wall = measure_seconds(action)
        return wall * 1000, (get_children_cpu_seconds() - before) * 1000

    def measure_medians(self, cases: dict[str, Callable[[], Cost]], runs: int) -> dict[str, Cost]:
        """Interleaves the cases, so that a change in load affects all of them. The first round is a warm-up."""
        samples = [[case() for case in cases.values()] for _ in range(runs + 1)][1:]
        return {
            name: (statistics.median(wall for wall, _ in costs), statistics.median(cpu for _, cpu in costs))
            for name, costs in zip(cases, zip(*samples))
        }

    def create_project(self, skills_directory: str, count: int, frontmatter: bool) -> Path:
        root = Path(tempfile.mkdtemp(dir=self.work))
        for number in range(count):
            directory = root / skills_directory / f"skill-{number}"
            directory.mkdir(parents=True)
            header = f"---\nname: skill-{number}\ndescription: {DESCRIPTION}\n---\n\n" if frontmatter else ""
            (directory / "SKILL.md").write_text(header + BODY)
            (directory / "notes.md").write_text(NOTES)
        return root

    def create_compiler_project(self, count: int) -> Path:
        root = self.create_project("plugin/skills", count, frontmatter=False)
        header = "schema_version: 2\nproviders: [claude, codex, copilot, gemini, kimi]\n"
        header += "name: bench\ndescription: A benchmark.\nversion: 1.0.0\nskills:\n"
        skills = (f"  - id: skill-{number}\n    description: {DESCRIPTION}\n" for number in range(count))
        (root / "plugin/plugin.yml").write_text(header + "".join(skills))
        return root

    def compile(self, root: Path, count: int) -> Cost:
        return self.run([self.compiler, "compile"], root, f"{count} skills for claude, codex, copilot, gemini, kimi")

    def create_ruler_project(self) -> Path:
        root = self.create_project(".ruler/skills", COMPARED_SKILLS, frontmatter=True)
        (root / ".ruler/AGENTS.md").write_text("# Rules\n")
        (root / ".ruler/ruler.toml").write_text("")
        return root

    def run_ruler(self, program: Path, root: Path) -> Cost:
        cost = self.run(["node", str(program), "apply", "--agents", "claude", "--local-only"], root)
        assert len(list(root.glob(".claude/skills/*/*.md"))) == 2 * COMPARED_SKILLS
        return cost

    def compare_with_ruler(self) -> None:
        program, count = install_ruler(), COMPARED_SKILLS
        ours, theirs = self.create_compiler_project(count), self.create_ruler_project()
        cases = {
            "first run": (lambda: self.compile(self.create_compiler_project(count), count), lambda: self.run_ruler(program, self.create_ruler_project())),
            "nothing changed": (lambda: self.compile(ours, count), lambda: self.run_ruler(program, theirs)),
        }
        print_heading(f"{count} skills, ms (CPU ms)", "plugin-compiler, five agents", f"Ruler {RULER_VERSION}, one agent", "Ratio")
        for name, (compile_, copy) in cases.items():
            costs = self.measure_medians({"ours": compile_, "theirs": copy}, self.rounds)
            print_row(name, format_cost(costs["ours"]), format_cost(costs["theirs"]), f"{costs['theirs'][0] / costs['ours'][0]:.1f}x")

    def measure_growth(self) -> None:
        cases = {str(count): lambda count=count: self.compile(self.create_compiler_project(count), count) for count in GROWTH}
        print_heading("Skills", "First compile, ms (CPU ms)", "µs a skill")
        for count, cost in self.measure_medians(cases, self.rounds).items():
            print_row(count, format_cost(cost), f"{cost[0] * 1000 / int(count):.0f}")

    def create_hook_case(self, settings: str) -> tuple[Path, Callable[[], Cost]]:
        """The example's guard, run by the command that Claude Code would run."""
        root = Path(tempfile.mkdtemp(dir=self.work))
        shutil.copytree(EXAMPLE / "plugin", root / "plugin")
        with open(root / "plugin/plugin.yml", "a") as manifest:
            manifest.write(settings)
        self.run([self.compiler, "compile"], root)
        hooks = json.loads((root / "hooks/claude-hooks.json").read_text())["hooks"]
        command = ["sh", "-c", hooks["PreToolUse"][0]["hooks"][0]["command"]]
        return root, lambda: self.run(command, root, "A forced push", TOOL_CALL, CLAUDE_PLUGIN_ROOT=str(root))

    def measure_hooks(self) -> None:
        (root, on_node), (_, in_plugd) = self.create_hook_case(""), self.create_hook_case("plugd: {sandbox_hooks: true}\n")
        (root / "bare.mjs").write_text(BARE_HOOK)
        version = subprocess.check_output([self.work / "bin/node", "--version"], text=True).strip()
        cases = {
            "in plugd's sandbox": in_plugd,
            f"on Node {version}": on_node,
            "the handler alone on Node": lambda: self.run(["sh", "-c", "node bare.mjs"], root, "A forced push", TOOL_CALL),
        }
        costs = self.measure_medians(cases, self.rounds * HOOK_RUNS_EACH_ROUND)
        print_heading("One hook", "ms (CPU ms)", "Against the sandbox")
        for name, cost in costs.items():
            print_row(name, format_cost(cost), f"{cost[0] / next(iter(costs.values()))[0]:.1f}x")


def get_children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def install_ruler() -> Path:
    directory = Path(os.environ.get("PLUGD_CACHE", Path.home() / ".cache/plugd")) / f"ruler-{RULER_VERSION}"
    program = directory / "node_modules/.bin/ruler"
    if not program.exists():
        install = ["npm", "install", "--ignore-scripts", "--prefix", directory, f"@intellectronica/ruler@{RULER_VERSION}"]
        subprocess.run(install, check=True, stdout=sys.stderr)
    return program


def format_cost(cost: Cost) -> str:
    return f"{cost[0]:.1f} ({cost[1]:.1f})"


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_heading(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")


def run_all(compiler: Path, plugd: Path, node: Path, rounds: int) -> None:
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(compiler.resolve(), plugd.resolve(), node.resolve(), Path(work), rounds)
        bench.compare_with_ruler()
        bench.measure_growth()
        bench.measure_hooks()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compiler", type=Path, required=True, help="a release build of plugin-compiler")
    parser.add_argument("--plugd", type=Path, required=True, help="a release build of plugd")
    parser.add_argument("--node", type=Path, default=shutil.which("node"), help="Node 26 or later")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    run_all(options.compiler, options.plugd, options.node, options.rounds)


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Times the start of a confined program beside other sandboxes, and real jobs confined against unconfined."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path

from client import SYSTEM_PATH, Host, create_bare_environment, measure_seconds, write_plugin

SANDLOCK, SANDBOX_RUNTIME = "0.9.0", "0.0.84"
START_COUNT = 100
PLUGIN = """
export function activate(api) {
  api.command("run", async ({ command: [program, ...args], cwd, count }) => {
    for (let index = 0; index < count; index++) {
      const { code, stderr } = await (await api.process.spawn(program, args, { cwd })).output();
      if (code !== 0) throw new Error(stderr);
    }
  });
}"""
# Each peer script prints the seconds for `count` starts. The libraries are loaded and initialized beforehand.
SANDLOCK_SCRIPT = """
import sys, time
from sandlock import Sandbox
directory, count = sys.argv[1], int(sys.argv[2])
start = time.perf_counter()
for _ in range(count):
    result = Sandbox(fs_readable=["/usr", "/bin", "/lib", "/lib64", "/etc"], fs_writable=[directory]).run(["/bin/true"])
    assert result.success, result
print(time.perf_counter() - start)"""
SANDBOX_RUNTIME_SCRIPT = """
import { execSync } from "node:child_process";
import { SandboxManager } from "@anthropic-ai/sandbox-runtime";
const [directory, count] = process.argv.slice(1);
await SandboxManager.initialize({
  network: { allowedDomains: [], deniedDomains: [] },
  filesystem: { denyRead: [], allowWrite: [directory], denyWrite: [] },
});
const start = performance.now();
for (let index = 0; index < count; index++) execSync(await SandboxManager.wrapWithSandbox("/bin/true"), { cwd: directory });
console.log((performance.now() - start) / 1000);
await SandboxManager.reset();"""


def install_peers() -> Path:
    cache = Path(os.environ.get("PLUGD_CACHE", Path.home() / ".cache/plugd"))
    directory = cache / f"sandboxes-{SANDLOCK}-{SANDBOX_RUNTIME}"
    if not (directory / "sandlock").exists():
        npm_package = f"@anthropic-ai/sandbox-runtime@{SANDBOX_RUNTIME}"
        subprocess.run(["npm", "install", "--ignore-scripts", "--prefix", directory, npm_package], check=True, stdout=sys.stderr)
        subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "--target", directory, f"sandlock=={SANDLOCK}"], check=True)
    return directory


def write_files(root: Path, files: dict[str, str]) -> None:
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)


def create_cargo_project(root: Path) -> None:
    """Eight crates of 200 functions each."""
    source = "".join(f'pub fn f{index}(n: u64) -> String {{ format!("{{}}", n + {index}) }}\n' for index in range(200))
    write_files(root, {"Cargo.toml": '[workspace]\nresolver = "3"\nmembers = ["crate*"]'})
    for index in range(8):
        manifest = f'[package]\nname = "crate{index}"\nedition = "2024"'
        write_files(root / f"crate{index}", {"Cargo.toml": manifest, "src/lib.rs": source, "src/main.rs": "fn main() {}"})


def create_npm_project(root: Path) -> None:
    """100 tarballs of 30 files each."""
    write_files(root / "package", {f"lib/{index % 3}/{index}.js": f"exports.value = {index};\n" * 100 for index in range(29)})
    names = [f"package-{index}" for index in range(100)]
    for name in names:
        write_files(root, {"package/package.json": json.dumps({"name": name, "version": "1.0.0"})})
        with tarfile.open(root / f"{name}.tgz", "w:gz") as archive:
            archive.add(root / "package", "package")
    write_files(root, {"package.json": json.dumps({"dependencies": {name: f"file:{name}.tgz" for name in names}})})


def create_repository(root: Path, environment: dict[str, str]) -> None:
    """50,000 files in 2,500 directories."""
    write_files(root, {f"{index % 50}/{index % 2500}/{index}.txt": "text" for index in range(50_000)})
    script = "git init -q && sleep 1 && git add . && git -c user.name=a -c user.email=a@example.com commit -qm Add"
    subprocess.run(script, shell=True, cwd=root, env=environment, check=True)


def compare_starts(host: Host, project: Path, environment: dict[str, str], rounds: int) -> None:
    peers = install_peers()

    def time_plugin(plugin: str) -> float:
        arguments = {"command": ["true"], "cwd": str(project), "count": START_COUNT}
        return measure_seconds(lambda: host.run(plugin, "run", arguments)) / START_COUNT

    def time_bubblewrap() -> float:
        command = ["bwrap", "--ro-bind", "/", "/", "--bind", project, project, "--dev", "/dev", "--proc", "/proc", "--unshare-all"]
        return statistics.mean(measure_seconds(lambda: subprocess.run([*command, "/bin/true"], check=True)) for _ in range(START_COUNT))

    def time_script(command: list[str], count: int) -> float:
        return float(subprocess.check_output([*command, project, str(count)], cwd=peers, env=environment)) / count

    measures: dict[str, Callable[[], float]] = {
        "plugd, unconfined": lambda: time_plugin("unconfined"),
        "plugd, confined": lambda: time_plugin("confined"),
        "bubblewrap": time_bubblewrap,
        f"Sandlock {SANDLOCK}": lambda: time_script([sys.executable, "-c", SANDLOCK_SCRIPT], START_COUNT),
        f"sandbox-runtime {SANDBOX_RUNTIME}": lambda: time_script(["node", "--input-type=module", "-e", SANDBOX_RUNTIME_SCRIPT], 10),
    }
    print("| Start `true` and wait for it | Median (ms) |\n|---|---|")
    for name, measure in measures.items():
        try:
            print(f"| {name} | {statistics.median(measure() for _ in range(rounds)) * 1e3:.2f} |", flush=True)
        except subprocess.CalledProcessError:
            print(f"| {name} | failed on this machine |", flush=True)


def compare_jobs(host: Host, work: Path, rounds: int) -> None:
    npm_install = ["npm", "install", "--offline", "--no-audit", "--no-fund", "--no-package-lock", "--cache", "cache"]
    jobs = [
        ("cargo", ["cargo", "build", "--offline"], 1, ["target"]),
        ("npm", npm_install, 1, ["node_modules", "cache"]),
        ("git", ["git", "status"], 5, []),
    ]
    print("\n| Job | Unconfined (ms) | Confined (ms) | Ratio |\n|---|---|---|---|")
    for name, command, count, outputs in jobs:
        samples: dict[str, list[float]] = {"unconfined": [], "confined": []}
        for _ in range(rounds):
            for plugin, durations in samples.items():
                for output in outputs:
                    shutil.rmtree(work / name / output, ignore_errors=True)
                arguments = {"command": command, "cwd": str(work / name), "count": count}
                durations.append(measure_seconds(lambda: host.run(plugin, "run", arguments)) / count * 1e3)
        unconfined, confined = map(statistics.median, samples.values())
        print(f"| `{' '.join(command[:2])}` | {unconfined:.0f} | {confined:.0f} | {confined / unconfined:.2f} |", flush=True)


def run_all(plugd: str, rounds: int) -> None:
    with tempfile.TemporaryDirectory() as directory:
        work = Path(directory)
        tool_directories = [str(Path(shutil.which(name)).parent) for name in ("cargo", "node", "npm")]
        environment = create_bare_environment(work) | {
            "PATH": ":".join([*tool_directories, SYSTEM_PATH]),
            "PLUGD_LOG": "off",
            "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
        }
        for plugin in ("unconfined", "confined"):
            files = {"fs.read": ["workspace"], "fs.write": ["workspace", "git"]}
            permissions = {"process.any": True, "process": {"confined": plugin == "confined"}} | files
            write_plugin(work / "plugins", plugin, PLUGIN, permissions=permissions)
        (work / "empty").mkdir()
        command = [plugd, "serve", "--stdio", "--data", str(work / "data"), "--plugins", str(work / "plugins")]
        with Host(command, environment) as host:
            for plugin in ("unconfined", "confined"):
                host.call("grants/allow", plugin=plugin)
            host.call("workspace/open", path=str(work / "empty"))
            compare_starts(host, work / "empty", environment, rounds)
            create_cargo_project(work / "cargo")
            create_npm_project(work / "npm")
            create_repository(work / "git", environment)
            for name in ("cargo", "npm", "git"):
                host.call("workspace/open", path=str(work / name))
            compare_jobs(host, work, rounds)


if __name__ == "__main__":
    run_all(sys.argv[1], int(sys.argv[2]))

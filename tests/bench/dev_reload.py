"""Times `plugd dev` from a save to the first response from the new code."""

import json
import socket
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from client import SYSTEM_PATH

MODULE = "export function step{n}(value: number): number {{\n  return value + {n};\n}}\n"


def create_main_module(modules: int, version: int) -> str:
    imports = "".join(f'import "./module{n}.ts";\n' for n in range(modules))
    return f'{imports}export const activate = (api: any): void => api.command("version", () => {version});\n'


def time_saves(plugd: str, home: Path, modules: int, saves: int) -> list[float]:
    directory = home / "plugin"
    directory.mkdir()
    (directory / "plugd.json").write_text(json.dumps({"id": "plugin", "name": "D", "version": "1.0.0", "main": "main.ts"}))
    (directory / "main.ts").write_text(create_main_module(modules, 0))
    for n in range(modules):
        (directory / f"module{n}.ts").write_text(MODULE.format(n=n))
    environment = {"HOME": str(home), "PATH": SYSTEM_PATH, "SHELL": "/bin/sh", "PLUGD_DATA": str(home / "data")}
    dev = subprocess.Popen([plugd, "dev"], cwd=directory, env=environment, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE)

    def wait_for(word: bytes) -> None:
        if not any(line.startswith(word) for line in dev.stderr):
            raise RuntimeError("plugd dev ended")

    try:
        wait_for(b"Loaded")
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(home / "data/plugd.sock"))
            responses, times = connection.makefile(), []
            call = {"jsonrpc": "2.0", "id": 1, "method": "command/run", "params": {"plugin": "plugin", "name": "version"}}
            for version in range(1, saves + 1):
                time.sleep(0.1)
                started = time.perf_counter()
                (directory / "main.ts").write_text(create_main_module(modules, version))
                wait_for(b"Reloaded")
                connection.sendall(json.dumps(call).encode() + b"\n")
                if json.loads(responses.readline())["result"] != version:
                    raise RuntimeError("the old code responded")
                times.append((time.perf_counter() - started) * 1000)
            return times
    finally:
        dev.terminate()
        dev.wait()


def run_all(plugd: str) -> None:
    print("| `plugd dev`, from a save to the new response | Median (ms) | Slowest of 50 (ms) |\n|---|---:|---:|")
    for module_count in (0, 100):
        with tempfile.TemporaryDirectory() as directory:
            samples = time_saves(plugd, Path(directory), module_count, 50)
        print(f"| TypeScript files: {module_count + 1} | {statistics.median(samples):.1f} | {max(samples):.1f} |")

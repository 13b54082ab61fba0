"""Times each real agent from the prompt to its first text: started directly, and after `session/start`."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from client import Host

AGENT_TESTS = Path(__file__).resolve().parent.parent / "agents"
PROMPT = "[mock:text]"
FIRST_WORD = "Hello"
# Stands for the time in which the user types the prompt.
TYPING_SECONDS = 2
DIRECT_ARGS = {
    "codex": ["exec", "--json", "--skip-git-repo-check"],
    "claude": ["--verbose", "--output-format=stream-json", "--include-partial-messages", "--print"],
    "opencode": ["run", "--format", "json"],
    "gemini": ["--skip-trust", "--output-format", "stream-json", "--prompt"],
    "copilot": ["--prompt"],
    "kimi": ["--prompt"],
}


def time_direct_start(agent: str, project: Path) -> float:
    start_time = time.perf_counter()
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([agent, *DIRECT_ARGS[agent], PROMPT], cwd=project, env=os.environ | {"PWD": str(project)}, **streams) as program:
        output = b""
        while FIRST_WORD.encode() not in output:
            chunk = os.read(program.stdout.fileno(), 1 << 16)
            if not chunk:
                raise RuntimeError(f"{agent} exited without the expected text: {output[-500:]!r}")
            output += chunk
        elapsed_seconds = time.perf_counter() - start_time
        program.stdout.read()
    return elapsed_seconds * 1000


def time_started_session(daemon: Host, agent: str, project: Path) -> float:
    session_id = daemon.call("session/new", agent=agent, cwd=str(project))["sessionId"]
    daemon.call("session/start", sessionId=session_id)
    time.sleep(TYPING_SECONDS)
    daemon.call("events/subscribe", sessionId=session_id)
    daemon.events.clear()
    start_time = time.perf_counter()
    daemon.call("session/prompt", sessionId=session_id, prompt=[{"type": "text", "text": PROMPT}])
    while not any(event.get("update", {}).get("sessionUpdate") == "agent_message_chunk" for event in daemon.events):
        daemon.receive_message()
    elapsed_seconds = time.perf_counter() - start_time
    daemon.call("session/delete", sessionId=session_id)
    return elapsed_seconds * 1000


def measure_isolated(plugd: str, agent: str, round_count: int) -> None:
    """Runs inside `isolate`. The first round fills the agent's caches, and is not counted."""
    root = Path.home().parent
    project = root / "project"
    project.mkdir()
    with Host([plugd, "serve", "--stdio", "--log", "off", "--data", str(root / "data")]) as daemon:
        rounds = [(time_direct_start(agent, project), time_started_session(daemon, agent, project)) for _ in range(round_count + 1)]
    direct_ms, started_ms = (statistics.median(column) for column in zip(*rounds[1:]))
    print(f"| `{agent}` | {direct_ms:.0f} | {started_ms:.0f} | {direct_ms / started_ms:.1f}x |")


def run_all(plugd: str, round_count: int) -> None:
    subprocess.run([AGENT_TESTS / "install"], check=True, stdout=subprocess.DEVNULL)
    print("| From the prompt to the first text | Started directly (ms) | After `session/start` (ms) | Speed-up |\n|---|---:|---:|---:|", flush=True)
    for agent in DIRECT_ARGS:
        with tempfile.TemporaryDirectory() as root:
            # `isolate` hides /tmp, where the binary may have been built.
            command = ["python3", "-B", Path(__file__).resolve(), shutil.copy(plugd, root), agent, str(round_count)]
            subprocess.run([AGENT_TESTS / "isolate", root, "node", AGENT_TESTS / "with-model.mjs", *command], check=True)


if __name__ == "__main__":
    measure_isolated(sys.argv[1], sys.argv[2], int(sys.argv[3]))

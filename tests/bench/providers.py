"""Records long turns of the real agent programs, and times each provider as it translates the recording."""

import shlex
import shutil
import statistics
import subprocess
import time
from pathlib import Path

import session_start
from client import Host, create_bare_environment

HERE = Path(__file__).resolve().parent
AGENT_TESTS = HERE.parent / "agents"
AGENTS = {"codex": "`codex`", "claude": "`claude`", "opencode": "`opencode`", "kimi": "`acp`, with Kimi"}
DELTAS = (10_000, 100_000)
REPLAYS = 5


def run_long_turns(daemon: Host, agent: str, project: Path) -> list[tuple[float, int]]:
    """Returns the milliseconds and the number of text events of each long turn. A short one starts the program."""
    session = daemon.call("session/new", agent=agent, cwd=str(project))["sessionId"]
    daemon.call("events/subscribe", sessionId=session)
    turns = []
    for count in (1, *DELTAS):
        chunks, ended, started = [], None, time.perf_counter()
        daemon.call("session/prompt", sessionId=session, prompt=[{"type": "text", "text": f"[mock:long {count}]"}])
        while not ended:
            if not daemon.events:
                daemon.receive_message()
            for event in daemon.events:
                if event["type"] == "turn_ended":
                    ended = event
                elif event["type"] == "update" and event["update"]["sessionUpdate"] == "agent_message_chunk":
                    chunks.append(event["update"]["content"]["text"])
            daemon.events.clear()
        turns.append(((time.perf_counter() - started) * 1e3, len(chunks)))
        assert ended["stopReason"] == "end_turn", ended
        assert "".join(chunks) == "".join(f"é{index} " for index in range(count)), f"{agent} changed the answer"
    daemon.call("session/delete", sessionId=session)
    return turns[1:]


def install_wrapper(root: Path, agent: str, *command: object) -> None:
    program = root / "bin" / agent
    program.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    program.chmod(0o755)


def measure(plugd: str, installed: Path, agent: str, root: Path) -> list[str]:
    for directory in ("bin", "home", "project", "recording"):
        (root / directory).mkdir(parents=True)
    (root / "home/.profile").write_text(f'export PATH={shlex.quote(str(root / "bin"))}:"$PATH"\n')
    node, serve = installed / "node/bin/node", ["serve", "--stdio", "--log", "off", "--data", str(root / "data")]

    install_wrapper(root, agent, node, HERE / "recording/record.mjs", root / "recording", installed / "node_modules/.bin" / agent)
    # `isolate` hides /tmp, where the binary may have been built.
    prepend_path = ["sh", "-c", 'PATH="$0:$PATH" exec "$@"', root / "bin"]
    isolated = [AGENT_TESTS / "isolate", root, "node", AGENT_TESTS / "with-model.mjs", *prepend_path, shutil.copy(plugd, root)]
    with Host([*map(str, isolated), *serve]) as daemon:
        recorded = run_long_turns(daemon, agent, root / "project")

    install_wrapper(root, agent, node, HERE / "recording/replay.mjs", root / "recording")
    with Host([plugd, *serve], create_bare_environment(root)) as daemon:
        replays = [run_long_turns(daemon, agent, root / "project") for _ in range(REPLAYS)]
    assert all([events for _, events in turns] == [events for _, events in recorded] for turns in replays), (recorded, replays)

    milliseconds = [statistics.median(ms for ms, _ in turn) for turn in zip(*replays)]
    sizes = sorted(file.stat().st_size / 1e6 for file in (root / "recording").glob("*.out"))[-len(DELTAS) :]
    cells = ([f"{ms:.3g}" for ms in milliseconds], [f"{size:.1f}" for size in sizes], [f"{n:,}" for _, n in recorded])
    return [" / ".join(cell) for cell in cells]


def run_all(plugd: str, work: Path) -> None:
    installed = Path(subprocess.run([AGENT_TESTS / "install"], check=True, stdout=subprocess.PIPE, text=True).stdout.strip())
    print(f"| A recorded turn of {DELTAS[0]:,} / {DELTAS[1]:,} deltas | ms | MB read | Text events |\n|---|---:|---:|---:|")
    for agent, label in AGENTS.items():
        print(f"| {label} | {' | '.join(measure(plugd, installed, agent, work / agent))} |", flush=True)
    print()
    session_start.run_all(plugd, REPLAYS)

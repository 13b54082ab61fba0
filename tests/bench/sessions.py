"""Times the session list, search and paging on a large database, and two operations that must not grow with it."""

import statistics
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import session_load
from client import Host, create_bare_environment, measure_seconds, write_plugin

EVENTS_PER_SESSION = 100
REPEATS = 21
BATCH_SIZE = 100
LOAD_ROUND_COUNT = 3
# Word n occurs with a frequency of about 1/n, as in natural text. The first is in every session.
PLUGIN = """
let seed = 1;
const createWord = () => "w" + Math.floor(50000 ** ((seed = (seed * 48271) %% 2147483647) / 2147483647)).toString(36);
export function activate(api) {
  api.agents.register({ id: "writer", name: "Writer", prompt(_, { emit }) {
    for (let n = 2; n < %d; n++) {
      emit({ sessionUpdate: "agent_message_chunk", content: { type: "text", text: `the ${createWord()} ${createWord()} ` } });
    }
    return { stopReason: "end_turn" };
  } });
  api.command("stat", (path) => api.fs.stat(path));
  api.command("register", async (count) => {
    const removals = [];
    for (let n = 0; n < count; n++) {
      removals.push(api.tools.register({ name: `tool${n}`, description: "A tool", inputSchema: {}, run: () => "" }));
      await api.storage.get("key");
    }
    removals.forEach((remove) => remove());
  });
}
"""


def create_sessions(daemon: Host, project: Path, count: int) -> list[str]:
    ids: list[str] = []
    for start in range(0, count, BATCH_SIZE):
        batch = range(start, min(start + BATCH_SIZE, count))
        calls = [daemon.send("session/new", agent="writer", cwd=str(project)) for _ in batch]
        batch_ids = [daemon.wait(call)["sessionId"] for call in calls]
        for number, session in zip(batch, batch_ids):
            daemon.call("session/prompt", sessionId=session, prompt=[{"type": "text", "text": f"Task number{number}"}])
        for session in batch_ids:
            while daemon.call("session/get", sessionId=session).get("turnId"):
                pass
        ids += batch_ids
    return ids


def print_row(label: str, action: Callable[[], Any], repeats: int = REPEATS) -> None:
    times = [measure_seconds(action) * 1000 for _ in range(repeats)]
    print(f"| {label} | {statistics.median(times):.2f} | {max(times):.2f} |", flush=True)


def run_all(plugd: str, session_count: int = 10_000) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch).resolve()
        (project := work / "project").mkdir()
        write_plugin(work / "plugins", "writer", PLUGIN % EVENTS_PER_SESSION, permissions={"fs.read": ["workspace"]})
        serve = [plugd, "serve", "--stdio", "--log", "off", "--data", str(work / "data"), "--plugins", str(work / "plugins")]
        with Host(serve, create_bare_environment(work)) as daemon:
            daemon.call("grants/allow", plugin="writer")
            ids = create_sessions(daemon, project, session_count)

            def list_page(expected_count: int, **params: Any) -> None:
                assert len(daemon.call("session/list", limit=50, **params)["sessions"]) == expected_count

            def read_last_screen() -> None:
                page = daemon.call("session/events", sessionId=ids[len(ids) // 2], before=EVENTS_PER_SESSION + 1)
                assert len(page["events"]) == EVENTS_PER_SESSION

            # The first search waits for the background indexing.
            list_page(50, query="the")
            event_count = session_count * EVENTS_PER_SESSION
            print(f"| {session_count:,} sessions, {event_count:,} events | Median (ms) | Slowest (ms) |\n|---|---:|---:|")
            print_row("A page of 50 sessions", lambda: list_page(50))
            print_row("A search for a word in one session", lambda: list_page(1, query=f"number{session_count - 1}"))
            print_row("A search for two words in every session", lambda: list_page(50, query="task the"))
            print_row("The last screen of a transcript", read_last_screen)
            print_row("`api.fs.stat`, with all sessions open", lambda: daemon.run("writer", "stat", str(project)))
            print_row("Registering 1,000 tools, with a host call after each", lambda: daemon.run("writer", "register", 1000), 5)
    print()
    node = subprocess.check_output(["node", "--print", "process.execPath"], text=True).strip()
    session_load.run_all(plugd, node, LOAD_ROUND_COUNT)

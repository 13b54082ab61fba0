"""Times hooks on every tool call, the replay of a long transcript and a large image, beside `session-peer.mjs`."""

import base64
import contextlib
import json
import random
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from client import Host, create_bare_environment, list_process_tree, write_plugin

PEER = Path(__file__).resolve().parent / "session-peer.mjs"
AGENT = """
export function activate(api) {
  api.agents.register({ id: "load", name: "Load", capabilities: { beforeTool: true }, async prompt({ prompt }, { emit, beforeTool }) {
    const { callCount = 0, chunkCount = 0, imageLength } = JSON.parse(prompt[0].text);
    if (prompt[1]?.data.length !== imageLength) throw new Error("the image has changed");
    for (let n = 0; n < callCount; n++) {
      const call = { toolCallId: `call-${n}`, title: "Test", kind: "execute", rawInput: { command: `npm test -- ${n}` } };
      emit({ sessionUpdate: "tool_call", ...call });
      if ((await beforeTool(call))?.decision === "deny") throw new Error("the hook has failed");
      emit({ sessionUpdate: "tool_call_update", toolCallId: call.toolCallId, status: "completed" });
    }
    for (let n = 0; n < chunkCount; n++) {
      emit({ sessionUpdate: "agent_message_chunk", content: { type: "text", text: `word${n} ` } });
      if (n % 1000 === 999) await new Promise((resolve) => setTimeout(resolve));
    }
    return { stopReason: "end_turn" };
  } });
}
"""
HOOK = """
export function activate(api) {
  api.hooks.on("before_tool", ({ toolCall }) => (/\\bsudo\\b/.test(toolCall.rawInput.command) ? { deny: "No" } : undefined));
}
"""
OFFICIAL_PROVIDERS = ("acp", "claude", "codex", "opencode")
TURN_END = b'"type":"turn_ended"'
# A `turn_ended` event and the end of its notification are shorter than this.
TAIL_BYTES = 512


@dataclass
class Measurement:
    milliseconds: float
    cpu_milliseconds: float
    peak_mib: float


def read_process_files(host: Host, pattern: str) -> list[list[str]]:
    """Returns the words of the files in /proc/PID that match `pattern`. Reads again if a process or thread exits."""
    while True:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            return [file.read_text().split() for pid in list_process_tree(host.process.pid) for file in Path(f"/proc/{pid}").glob(pattern)]


def read_cpu_milliseconds(host: Host) -> float:
    return sum(int(words[0]) for words in read_process_files(host, "task/*/schedstat")) / 1e6


def read_peak_mib(host: Host) -> float:
    """The sum of each process's peak resident memory."""
    return sum(int(words[words.index("VmHWM:") + 1]) for words in read_process_files(host, "status") if "VmHWM:" in words) / 1024


def run_until_turn_end(host: Host, request: bytes) -> Measurement:
    """Reads the events without parsing them, which would take longer than the host's work."""
    cpu_before, start_time = read_cpu_milliseconds(host), time.perf_counter()
    host.write(request)
    tail = b""
    while TURN_END not in tail or not tail.endswith(b"\n"):
        chunk = host.read(120)
        window = tail + chunk
        index = window.rfind(TURN_END)
        tail = window[index:] if index >= 0 else window[-TAIL_BYTES:]
    elapsed_seconds = time.perf_counter() - start_time
    assert b'"end_turn"' in tail, tail
    return Measurement(elapsed_seconds * 1000, read_cpu_milliseconds(host) - cpu_before, read_peak_mib(host))


def encode_prompt(host: Host, session_id: str, *blocks: dict[str, str], **job: int) -> bytes:
    return host.encode("session/prompt", sessionId=session_id, prompt=[{"type": "text", "text": json.dumps(job)}, *blocks])


def measure_hooks(host: Host, session_id: str, call_count: int) -> Measurement:
    return run_until_turn_end(host, encode_prompt(host, session_id, callCount=call_count))


def measure_replay(host: Host, session_id: str, event_count: int) -> Measurement:
    run_until_turn_end(host, encode_prompt(host, session_id, chunkCount=event_count))
    return run_until_turn_end(host, host.encode("events/subscribe", sessionId=session_id, after=0))


def measure_image(host: Host, session_id: str, base64_mib: int) -> Measurement:
    data = base64.b64encode(random.Random(1).randbytes(base64_mib * 3 << 18)).decode()
    image = {"type": "image", "mimeType": "image/png", "data": data}
    return run_until_turn_end(host, encode_prompt(host, session_id, image, imageLength=len(data)))


ROWS: list[tuple[str, Callable[[Host, str, int], Measurement], int]] = [
    ("{:,} tool calls, each with a `before_tool` hook", measure_hooks, 1000),
    ("Replaying {:,} events", measure_replay, 100_000),
    ("A prompt with {} MiB of image", measure_image, 6),
]


def measure_once(program: str, is_peer: bool, measure: Callable[[Host, str, int], Measurement], size: int) -> Measurement:
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch).resolve()
        (work / "package.json").write_text('{"type": "module"}')
        agent = write_plugin(work / "plugins", "load", AGENT)
        hook = write_plugin(work / "plugins", "hook", HOOK, permissions={"hooks.tools": True})
        peer_args = [PEER, work / "events.db", agent / "main.js", hook / "main.js"]
        serve_args = ["serve", "--stdio", "--log", "off", "--data", work / "data", "--plugins", work / "plugins"]
        with Host([program, *map(str, peer_args if is_peer else serve_args)], create_bare_environment(work)) as host:
            for provider in OFFICIAL_PROVIDERS:
                host.call("plugins/disable", plugin=provider)
            host.call("grants/allow", plugin="hook")
            session_id = host.call("session/new", agent="load", cwd=str(agent))["sessionId"]
            host.call("events/subscribe", sessionId=session_id)
            if measure is not measure_replay:
                # Starts the plugins. A replay would stop at the end of this turn.
                measure_hooks(host, session_id, 1)
            return measure(host, session_id, size)


def run_all(plugd: str, node: str, round_count: int) -> None:
    print("| Time / CPU time (ms) / peak memory (MiB) | plugd | Node | Speed-up |\n|---|---:|---:|---:|")
    for label, measure, usual_size in ROWS:
        for size in (usual_size, usual_size * 10):
            rounds = [[measure_once(program, program == node, measure, size) for program in (plugd, node)] for _ in range(round_count)]
            medians = [[statistics.median(values) for values in zip(*(vars(run).values() for run in runs))] for runs in zip(*rounds)]
            cells = [" / ".join(f"{value:.0f}" for value in values) for values in medians]
            print(f"| {label.format(size)} | {' | '.join(cells)} | {medians[1][0] / medians[0][0]:.1f}x |", flush=True)

#!/usr/bin/env python3
"""Times one plugin's calls beside a plugin that spins and one that floods the host."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from client import Host, create_bare_environment, measure_seconds, write_plugin
from compare import ECHO

SECONDS = 5
SPINNER = 'export function activate(api) { api.command("go", () => { for (;;); }); }'
FLOODER = """
const forever = async (step) => { for (;;) { await step(); await new Promise((go) => setTimeout(go)); } };
const times = (count, action) => Promise.allSettled(Array.from({ length: count }, action));
export function activate(api) {
  const large = "x".repeat(4_000_000);
  const floods = {
    "log lines": () => times(10_000, () => console.log("a line of text")),
    "denied calls": () => times(4_000, () => api.process.which("git")),
    "storage writes": () => times(4_000, (_, n) => api.storage.set(`key ${n}`, n)),
    "4 MB messages": () => times(4, () => api.storage.set("large", large)),
    "programs": () => times(32, async () => (await api.process.spawn("true")).status),
    "agent events": (emit) => times(10_000, () => emit({
      sessionUpdate: "agent_message_chunk", content: { type: "text", text: "a word" },
    })),
  };
  api.command("kinds", () => Object.keys(floods));
  api.agents.register({ id: "flooder", name: "Flooder",
    prompt: ({ prompt }, { emit }) => forever(() => floods[prompt[0].text](emit)) });
}"""


def time_calls(host: Host) -> list[float]:
    samples, end = [], time.monotonic() + SECONDS
    while time.monotonic() < end:
        samples.append(measure_seconds(lambda: host.run("echo", "echo", 1)) * 1e3)
        time.sleep(0.001)
    return samples


def print_row(beside: str, samples: list[float]) -> None:
    cuts = statistics.quantiles(samples, n=100)
    print(f"| {beside} | {cuts[49]:.2f} | {cuts[98]:.2f} | {max(samples):.1f} |", flush=True)


def run_all(plugd: str) -> None:
    with tempfile.TemporaryDirectory() as directory:
        work = Path(directory)
        write_plugin(work / "plugins", "echo", ECHO)
        write_plugin(work / "plugins", "spinner", SPINNER)
        write_plugin(work / "plugins", "flooder", FLOODER, permissions={"process": {"programs": ["true"]}})
        command = [plugd, "serve", "--stdio", "--data", str(work / "data"), "--plugins", str(work / "plugins")]
        with Host(command, create_bare_environment(work) | {"PLUGD_LOG": "off"}) as host:
            host.call("grants/allow", plugin="flooder")
            kinds = host.run("flooder", "kinds")
            print("| A call beside | Median (ms) | p99 (ms) | Longest (ms) |\n|---|---|---|---|")
            print_row("idle plugins", time_calls(host))
            for kind in kinds:
                host.send("command/run", plugin="spinner", name="go")
                session = host.call("session/new", agent="flooder", cwd=str(work))["sessionId"]
                host.call("session/prompt", sessionId=session, prompt=[{"type": "text", "text": kind}])
                print_row(f"a spin, and a flood of {kind}", time_calls(host))
                for plugin in ("flooder", "spinner"):
                    host.call("plugins/reload", plugin=plugin)


if __name__ == "__main__":
    run_all(sys.argv[1])

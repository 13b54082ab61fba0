"""Published MCP servers: wrapped in plugins and served by `plugd mcp`, against the same servers on Node and on Bun."""

import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from client import Host, create_bare_environment, measure_seconds, write_plugin

INSTALL = Path(__file__).resolve().parent.parent / "integrations/install"
THOUGHT = {"thought": "a", "thoughtNumber": 1, "totalThoughts": 1, "nextThoughtNeeded": False}
CALLS: dict[str, tuple[str, dict[str, Any]]] = {
    "filesystem": ("list_allowed_directories", {}),
    "memory": ("read_graph", {}),
    "everything": ("echo", {"message": "a"}),
    "sequential-thinking": ("sequentialthinking", THOUGHT),
}
IDLE_SERVER_COUNT = 10
SOURCE = """import { registerMcpServer } from "@plugd/sdk";
export const activate = (api) => registerMcpServer(api, %s);"""


class Server(Host):
    """Ignores the server's log, notifications and requests."""

    def __init__(self, command: list[str], env: dict[str, str]) -> None:
        super().__init__(["sh", "-c", 'exec "$@" 2> /dev/null', "sh", *command], env)

    def store_message(self, message: dict[str, Any]) -> None:
        if "method" not in message:
            super().store_message(message)

    def call_first_tool(self, name: str, arguments: dict[str, Any]) -> None:
        client = {"name": "bench", "version": "1"}
        self.call("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
        self.write(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')
        offered_name = next(tool["name"] for tool in self.call("tools/list")["tools"] if tool["name"].endswith(name))
        result = self.call("tools/call", name=offered_name, arguments=arguments)
        assert not result.get("isError"), result


def run_all(plugd: str, peers: dict[str, str], rounds: int) -> None:
    packages = Path(subprocess.check_output([INSTALL], text=True).strip()) / "node_modules"
    with tempfile.TemporaryDirectory() as directory:
        work = Path(directory)
        env = create_bare_environment(work) | {"PLUGD_DATA": str(work / "data")}
        servers = [[*CALLS][index % len(CALLS)] for index in range(IDLE_SERVER_COUNT)]
        plugins = [write_wrapper(work, f"s{index}", server, packages) for index, server in enumerate(servers)]

        def get_peer_command(peer: str, server: str) -> list[str]:
            return [peers[peer], str(packages / f"@modelcontextprotocol/server-{server}/dist/index.js"), *get_args(work, server)]

        print("| | plugd | Node | Bun |\n|---|---:|---:|---:|")
        for server, plugin in zip(CALLS, plugins):
            commands = [[plugd, "mcp", "--allow", str(plugin)], *(get_peer_command(peer, server) for peer in ("node", "bun"))]
            # The first round fills each runtime's cache.
            samples = [[measure_launch(command, env, server) for command in commands] for _ in range(rounds + 1)][1:]
            print_row(f"{server}: launch to first tool result (ms)", [statistics.median(column) for column in zip(*samples)])

        peer_memory = [measure_peer_memory(lambda server: get_peer_command(peer, server), env, servers) for peer in ("node", "bun")]
        loaded_mib, idle_mib = measure_plugd_memory(plugd, work, env, servers)
        print_row(f"{IDLE_SERVER_COUNT} servers, just after a call (MiB)", [loaded_mib, *peer_memory])
        print_row(f"{IDLE_SERVER_COUNT} idle servers (MiB)", [idle_mib, *peer_memory])


def get_args(work: Path, server: str) -> list[str]:
    return [str(work / "home")] if server == "filesystem" else []


def write_wrapper(work: Path, plugin_id: str, server: str, packages: Path) -> Path:
    options = {"module": f"@modelcontextprotocol/server-{server}", "args": get_args(work, server), "roots": []}
    permissions = {"tools.offer": True, "fs.read": [str(work / "home")]}
    source = SOURCE % json.dumps(options)
    plugin = write_plugin(work / "plugins", plugin_id, source, runtime="node", activation="on-demand", permissions=permissions)
    subprocess.run(["sh", "-c", 'cp -al "$0" "$1" 2> /dev/null || cp -a "$0" "$1"', packages, plugin], check=True)
    return plugin


def measure_launch(command: list[str], env: dict[str, str], server: str) -> float:
    with ExitStack() as stack:
        return 1000 * measure_seconds(lambda: stack.enter_context(Server(command, env)).call_first_tool(*CALLS[server]))


def measure_peer_memory(get_command: Callable[[str], list[str]], env: dict[str, str], servers: list[str]) -> float:
    with ExitStack() as stack:
        processes = [stack.enter_context(Server(get_command(server), env)) for server in servers]
        for process, server in zip(processes, servers):
            process.call_first_tool(*CALLS[server])
        time.sleep(15)
        return sum(process.read_pss_mib() for process in processes)


def measure_plugd_memory(plugd: str, work: Path, env: dict[str, str], servers: list[str]) -> tuple[float, float]:
    """Includes the daemon. The idle timeout is shortened only to save waiting."""
    with Host([plugd, "serve", "--stdio", "--log", "off", "--plugins", str(work / "plugins"), "--limit", "idlePluginMs=10000"], env) as host:
        for index, server in enumerate(servers):
            host.call("grants/allow", plugin=f"s{index}")
            host.call("plugins/reload", plugin=f"s{index}")
        for index, server in enumerate(servers):
            host.call("tool/call", plugin=f"s{index}", name=CALLS[server][0], input=CALLS[server][1])
        loaded_mib = host.read_pss_mib()
        while any(plugin["state"] == "running" and not plugin["official"] for plugin in host.call("plugins/list")["plugins"]):
            time.sleep(1)
        time.sleep(1)
        return loaded_mib, host.read_pss_mib()


def print_row(label: str, values: list[float]) -> None:
    print(f"| {label} | {' | '.join(f'{value:.0f}' for value in values)} |", flush=True)

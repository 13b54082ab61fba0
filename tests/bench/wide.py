"""Times plugd's other features at a usual size and at ten times that, on each transport. Figures are milliseconds."""

import http.server
import json
import shutil
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import providers
from client import Host, create_bare_environment, list_process_tree, measure_seconds, write_plugin
from compare import ECHO, PLUGIN_COUNT, call_echo_plugins, launch
from transports import TRANSPORTS, connect

HERE = Path(__file__).resolve().parent
HOOK = 'export const activate = (api) => api.hooks.on("before_prompt", () => ({ context: "a note" }));'
PACKAGES = ("zod", "marked", "yaml", "lodash", "date-fns")
MIN_SECONDS_PER_CELL = 0.4

Action = Callable[[], object]


class EventStreamHandler(http.server.BaseHTTPRequestHandler):
    """`/N` returns N server-sent events of 100 bytes."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        body = (b"data: " + b"x" * 92 + b"\n\n") * int(self.path[1:])
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


class Bench:
    """Each method prepares one row's input, and returns the action to time."""

    def __init__(self, client: Host, work: Path, origin: str) -> None:
        self.client, self.work, self.origin = client, work, origin

    def prepare_command(self, name: str, args: object, expected: int) -> Action:
        def action() -> None:
            assert self.client.run("wide", name, args) == expected

        return action

    def prepare_tool_call(self, size: int) -> Action:
        locations = [{"path": f"src/file{n}.rs", "line": n + 1} for n in range(size)]
        return lambda: self.client.call("tool/call", plugin="wide", name="count", input={"locations": locations})

    def prepare_read(self, size: int) -> Action:
        path = self.work / "project" / f"{size}.txt"
        path.write_text("a line of a file, é\n" * (size // 20))
        return self.prepare_command("read", str(path), size)

    def prepare_turns(self, count: int, text: str) -> Action:
        sessions = [self.create_session() for _ in range(count)]

        def action() -> None:
            for session in sessions:
                self.client.call("session/prompt", sessionId=session, prompt=[{"type": "text", "text": text}])
            running = count
            while running:
                if not self.client.events:
                    self.client.receive_message()
                ends = [event for event in self.client.events if event["type"] == "turn_ended"]
                assert all(end["stopReason"] == "end_turn" for end in ends), ends
                running -= len(ends)
                self.client.events.clear()

        return action

    def prepare_replay(self, size: int) -> Action:
        self.prepare_turns(1, str(size))()
        session = self.client.call("session/list")["sessions"][0]["sessionId"]

        def action() -> None:
            page = {"more": True, "events": [{"seq": 0}]}
            while page["more"]:
                page = self.client.call("session/events", sessionId=session, after=page["events"][-1]["seq"])
            assert page["events"][-1]["seq"] == size + 2

        return action

    def prepare_hooks(self, size: int) -> Action:
        for n in range(20):
            self.client.call("grants/allow", plugin=f"hook{n}")
        return self.prepare_turns(1, "1 " + "x" * size)

    def create_session(self) -> str:
        return self.client.call("session/new", agent="talker", cwd=str(self.work / "project"))["sessionId"]


ROWS: dict[str, tuple[int, Callable[[Bench, int], Action]]] = {
    "Tool call with a schema, 10 objects": (10, Bench.prepare_tool_call),
    "Storage set and get, 1 kB": (1000, lambda bench, size: bench.prepare_command("store", "x" * size, size)),
    "File read, 100 kB": (100_000, Bench.prepare_read),
    "`fetch`, 1 MB": (10_000, lambda bench, size: bench.prepare_command("fetch", f"{bench.origin}/{size}", size * 100)),
    "`sse`, 10,000 events": (10_000, lambda bench, size: bench.prepare_command("sse", f"{bench.origin}/{size}", size)),
    "A program writes 100 MB": (10**8, lambda bench, size: bench.prepare_command("drain", size, size)),
    "5 sessions at once, 1,000 events each": (5, lambda bench, size: bench.prepare_turns(size, "1000")),
    "Replay of 10,000 events": (10_000, Bench.prepare_replay),
    "A turn through 20 hooks, 1 kB prompt": (1000, Bench.prepare_hooks),
}


def format_figure(value: float) -> str:
    return f"{float(f'{value:.3g}'):,g}"


def measure_median_ms(action: Action) -> float:
    samples: list[float] = []
    while len(samples) < 3 or sum(samples) < MIN_SECONDS_PER_CELL:
        samples.append(measure_seconds(action))
    return statistics.median(samples) * 1e3


@contextmanager
def open_bench(plugd: str, transport: str) -> Iterator[Bench]:
    with tempfile.TemporaryDirectory() as directory, http.server.ThreadingHTTPServer(("127.0.0.1", 0), EventStreamHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        work, address = Path(directory), f"127.0.0.1:{server.server_port}"
        (work / "project").mkdir()
        permissions = {"process": {"programs": ["head"]}, "fs.read": ["workspace"], "net": [address]}
        write_plugin(work / "plugins", "wide", (HERE / "wide-plugin.js").read_text(), permissions=permissions)
        for n in range(20):
            write_plugin(work / "plugins", f"hook{n}", HOOK, permissions={"hooks": True, "hooks.modify": True})
        with launch([plugd, "serve", "--stdio", "--listen", "127.0.0.1:0", "--log", "off"], work) as daemon:
            client = connect(daemon, transport)
            client.call("grants/allow", plugin="wide")
            client.call("workspace/open", path=str(work / "project"))
            client.call("events/subscribe")
            yield Bench(client, work, f"http://{address}")
        server.shutdown()


def measure_features(plugd: str) -> None:
    cells: dict[str, list[str]] = {row: [] for row in ROWS}
    for transport in TRANSPORTS:
        with open_bench(plugd, transport) as bench:
            for row, (size, prepare) in ROWS.items():
                cells[row].append(" / ".join(format_figure(measure_median_ms(prepare(bench, size * scale))) for scale in (1, 10)))
    print(f"| ms at 1x / 10x | {' | '.join(TRANSPORTS)} |\n|---|---:|---:|---:|")
    for row, figures in cells.items():
        print(f"| {row} | {' | '.join(figures)} |")


def measure_commands(plugd: str, work: Path) -> None:
    environment = create_bare_environment(work) | {"PLUGD_DATA": str(work / "data")}

    def run(*args: object, stdin: bytes = b"") -> Action:
        command = [plugd, *map(str, args)]
        return lambda: subprocess.run(command, env=environment, input=stdin, stdout=subprocess.DEVNULL, check=True)

    echo = write_plugin(work, "echo", ECHO)
    tools = write_plugin(work, "tools", (HERE / "wide-plugin.js").read_text())
    imports = "".join(f'import * as p{n} from "{name}";\n' for n, name in enumerate(PACKAGES))
    heavy = write_plugin(work, "heavy", "", main="main.ts")
    (heavy / "main.ts").write_text(f"{imports}const all: object[] = [p0, p1, p2, p3, p4];\nconsole.debug(all.length);\n{ECHO}")
    for name in PACKAGES:
        shutil.copytree(HERE.parent.parent / "node_modules" / name, heavy / "node_modules" / name)

    def run_first_load() -> None:
        shutil.rmtree(work / "data" / "cache", ignore_errors=True)
        run("exec", heavy, "echo")()

    def run_mcp_session() -> None:
        with Host([plugd, "mcp", str(tools)], environment) as server:
            server.call("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "b", "version": "1"})
            server.write(json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}).encode() + b"\n")
            name = server.call("tools/list")["tools"][0]["name"]
            assert server.call("tools/call", name=name, arguments={"locations": []})["content"][0]["text"] == "0"

    rows = {
        "`plugd exec`": run("exec", echo, "echo", "1"),
        "`plugd exec` with 4 MB on standard input": run("exec", echo, "echo", "-", stdin=json.dumps("x" * 4_000_000).encode()),
        f"`plugd exec`, TypeScript with {', '.join(PACKAGES)}: first load": run_first_load,
        "The same, later loads": run("exec", heavy, "echo"),
        "`plugd mcp`: start, list, call and stop": run_mcp_session,
        "`plugd list`, no daemon": run("list"),
    }
    print("| Whole command | ms |\n|---|---:|")
    for row, action in rows.items():
        print(f"| {row} | {format_figure(measure_median_ms(action))} |")
    with launch([plugd, "serve", "--stdio"], work, PLUGIN_COUNT) as daemon:
        call_echo_plugins(daemon, PLUGIN_COUNT)
        print(f"| `plugd list`, a daemon with {PLUGIN_COUNT} plugins | {format_figure(measure_median_ms(run('list')))} |")


def measure_idle_plugins(plugd: str, work: Path) -> None:
    def read_cpu_ms(daemon: Host) -> float:
        files = (file for pid in list_process_tree(daemon.process.pid) for file in Path(f"/proc/{pid}/task").glob("*/schedstat"))
        return sum(int(file.read_text().split()[0]) for file in files) / 1e6

    with launch([plugd, "serve", "--stdio"], work, PLUGIN_COUNT) as daemon:
        call_echo_plugins(daemon, PLUGIN_COUNT)
        time.sleep(15)
        before, resting = read_cpu_ms(daemon), daemon.read_pss_mib()
        time.sleep(10)
        print(f"| {PLUGIN_COUNT} plugins at rest | |\n|---|---:|\n| CPU, of one core | {(read_cpu_ms(daemon) - before) / 100:.3f}% |")
        for n in range(PLUGIN_COUNT):
            daemon.run(f"echo{n}", "echo", "x" * 4_000_000)
        burst = daemon.read_pss_mib()
        time.sleep(15)
        figures = f"{resting:.0f} / {burst:.0f} / {daemon.read_pss_mib():.0f} MiB"
        print(f"| Memory before / just after a 4 MB call to each / 15 s later | {figures} |")


def run_all(plugd: str) -> None:
    measure_features(plugd)
    for part in (providers.run_all, measure_commands, measure_idle_plugins):
        print(flush=True)
        with tempfile.TemporaryDirectory() as work:
            part(plugd, Path(work))

"""Times file access in a plugin beside the same code on Node, Deno and Bun, which have no sandbox. Figures are milliseconds."""

import json
import subprocess
import tempfile
from pathlib import Path

from client import Host, create_bare_environment, write_plugin

WORKLOAD = Path(__file__).resolve().parent / "files-workload.mjs"
DIRECTORY_COUNT, FILES_PER_DIRECTORY, FILE_BYTES = 1000, 100, 1000
LARGE_FILE_BYTES = 1_000_000
CALL_BYTES = 4000 * FILE_BYTES
# For each row, its title and the total size that the workload must report.
ROWS = {
    "read-api": ("4,000 concurrent reads of 1 kB, `api.fs` or the runtime's own API", CALL_BYTES),
    "read-node": ("4,000 concurrent reads of 1 kB, `node:fs`", CALL_BYTES),
    "stat-api": ("4,000 `stat` calls in sequence, `api.fs`", CALL_BYTES),
    "stat-node": ("4,000 `stat` calls in sequence, `node:fs/promises`", CALL_BYTES),
    "stat-sync": ("4,000 `statSync` calls", CALL_BYTES),
    "round-trip": ("4,000 bare round trips to the host", 0),
    "read-large": ("100 concurrent reads of 1 MB", 100 * LARGE_FILE_BYTES),
    "open": ("4,000 times `openSync`, `readSync` and `closeSync`", 4000 * 100),
    "write": ("4,000 `writeFileSync` calls of 1 kB", CALL_BYTES),
    "readdir": ("1,000 concurrent `readdir` calls, of 100 files each", DIRECTORY_COUNT * FILES_PER_DIRECTORY),
    "watch": ("Watch 100,000 files, until the first change is reported", 0),
    "list": ("List and stat 100,000 files", DIRECTORY_COUNT * FILES_PER_DIRECTORY * FILE_BYTES),
}
PEER_ARGUMENTS = {"node": [], "deno": ["run", "--allow-all", "--no-config"], "bun": []}


def create_tree(root: Path) -> None:
    root.mkdir(parents=True)
    (root.parent / "large.bin").write_bytes(b"x" * LARGE_FILE_BYTES)
    for directory_index in range(DIRECTORY_COUNT):
        directory = root / str(directory_index)
        directory.mkdir(parents=True)
        for file_index in range(FILES_PER_DIRECTORY):
            (directory / f"{file_index}.txt").write_bytes(b"x" * FILE_BYTES)


def run_all(plugd: str, peers: dict[str, str]) -> None:
    peer_names = [name for name in PEER_ARGUMENTS if name in peers]
    print(f"| Files | {' | '.join(['plugd', *peer_names])} |\n|---|{'---|' * (len(peer_names) + 1)}")
    with tempfile.TemporaryDirectory() as directory:
        work = Path(directory).resolve()
        tree, environment = work / "project/tree", create_bare_environment(work)
        create_tree(tree)
        permissions = {"fs.read": ["workspace"], "fs.write": ["workspace"]}
        write_plugin(work / "plugins", "files", WORKLOAD.read_text(), runtime="node", permissions=permissions)
        command = [plugd, "serve", "--stdio", "--log", "off", "--limit", "unyieldingMs=600000"]
        command += ["--data", str(work / "data"), "--plugins", str(work / "plugins")]
        with Host(command, environment) as host:
            host.call("grants/allow", plugin="files")
            host.call("workspace/open", path=str(tree.parent))
            for row, (title, expected_size) in ROWS.items():
                results = [host.run("files", "measure", {"row": row, "tree": str(tree)})]
                for name in peer_names:
                    peer_command = [peers[name], *PEER_ARGUMENTS[name], WORKLOAD, row, tree]
                    results.append(json.loads(subprocess.check_output(peer_command, env=environment)))
                assert all(result["totalSize"] == expected_size for result in results if result), (row, results)
                cells = [f"{result['milliseconds']:.1f}" if result else "" for result in results]
                print(f"| {title} | {' | '.join(cells)} |", flush=True)

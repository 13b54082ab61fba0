// The file rows. It is a plugin's main module, and also a script for Node, Deno and Bun: `files-workload.mjs ROW TREE`.
import fs from "node:fs";
import fsp from "node:fs/promises";
import process from "node:process";

const CALL_COUNT = 4000;
const CONTENT = "x".repeat(1000);
const WARM_UP_COUNT = 2;
const SAMPLE_COUNT = 5;

const listPaths = (tree) =>
  Array.from({ length: CALL_COUNT }, (_, index) => `${tree}/${index % 1000}/${Math.floor(index / 1000)}.txt`);
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

async function statInSequence(paths, stat) {
  let totalSize = 0;
  for (const path of paths) totalSize += (await stat(path)).size;
  return totalSize;
}

function readFirstBytes(path) {
  const descriptor = fs.openSync(path);
  const byteCount = fs.readSync(descriptor, new Uint8Array(100));
  fs.closeSync(descriptor);
  return byteCount;
}

/** Starts a recursive watch, and waits until it reports a write in the last directory. */
async function watchTree(tree) {
  const { promise, resolve } = Promise.withResolvers();
  const watcher = fs.watch(tree, { recursive: true }, resolve);
  // No runtime says when its watch is ready.
  const timer = setInterval(() => fs.writeFileSync(`${tree}/999/0.txt`, CONTENT), 1);
  await promise;
  clearInterval(timer);
  watcher.close();
  return 0;
}

/** Each row has the ways to do its job, of which the fastest counts. Each returns the total size that it saw. */
function createRows(tree, api) {
  const paths = listPaths(tree);
  const directories = Array.from({ length: 1000 }, (_, index) => `${tree}/${index}`);
  const largePaths = Array.from({ length: 100 }, () => `${tree}/../large.bin`);
  const readAll = async (read) => sum((await Promise.all(paths.map(read))).map((text) => text.length));
  const readWithNode = () => readAll((path) => fsp.readFile(path, "utf8"));
  const readWithCallbacks = () =>
    readAll((path) => new Promise((resolve) => fs.readFile(path, "utf8", (_, text) => resolve(text))));
  const statWithNode = () => statInSequence(paths, fsp.stat);
  const listFiles = () =>
    fs.readdirSync(tree, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const listWithNode = [
    () => sum(listFiles().map(({ parentPath, name }) => fs.lstatSync(`${parentPath}/${name}`).size)),
    async () => {
      const stats = await Promise.all(listFiles().map(({ parentPath, name }) => fsp.lstat(`${parentPath}/${name}`)));
      return sum(stats.map(({ size }) => size));
    },
  ];
  const listWithApi = async () =>
    sum(
      (await api.fs.list(tree, { recursive: true, stat: true })).map(({ kind, size }) => (kind === "file" ? size : 0)),
    );
  const readWithPeer = globalThis.Bun ? (path) => Bun.file(path).text() : globalThis.Deno?.readTextFile;
  const readNatively = api ? (path) => api.fs.readText(path) : readWithPeer && ((path) => readWithPeer(path));
  return {
    "read-api": readNatively ? [() => readAll(readNatively)] : [readWithNode, readWithCallbacks],
    "read-node": [readWithNode, readWithCallbacks],
    "stat-api": [api ? () => statInSequence(paths, api.fs.stat) : statWithNode],
    "stat-node": [statWithNode],
    "stat-sync": [() => sum(paths.map((path) => fs.statSync(path).size))],
    "read-large": [
      async () => sum(await Promise.all(largePaths.map(async (path) => (await fsp.readFile(path)).length))),
    ],
    open: [() => sum(paths.map(readFirstBytes))],
    write: [() => sum(paths.map((path) => fs.writeFileSync(path, CONTENT, { flag: "r+" }) ?? CONTENT.length))],
    readdir: [
      async () => sum((await Promise.all(directories.map((path) => fsp.readdir(path)))).map((names) => names.length)),
    ],
    watch: [() => watchTree(tree)],
    list: api ? [listWithApi] : listWithNode,
    // The cheapest host call, as the floor for the stat rows.
    "round-trip": api ? [() => statInSequence(paths, () => api.workspace.folders().then(() => ({ size: 0 })))] : [],
  };
}

async function measure({ row, tree }, api) {
  let best = null;
  for (const run of createRows(tree, api)[row]) {
    const samples = [];
    let totalSize;
    for (let index = 0; index < WARM_UP_COUNT + SAMPLE_COUNT; index++) {
      const startTime = performance.now();
      totalSize = await run();
      const elapsed = performance.now() - startTime;
      if (index >= WARM_UP_COUNT) samples.push(elapsed);
      // This way cannot win, and repeating it can take minutes.
      if (best && elapsed > 5 * best.milliseconds) return best;
    }
    const milliseconds = samples.toSorted((left, right) => left - right)[SAMPLE_COUNT >> 1];
    if (!best || milliseconds < best.milliseconds) best = { milliseconds, totalSize };
  }
  return best;
}

export const activate = (api) => api.command("measure", (args) => measure(args, api));

if (import.meta.main) console.log(JSON.stringify(await measure({ row: process.argv[2], tree: process.argv[3] })));

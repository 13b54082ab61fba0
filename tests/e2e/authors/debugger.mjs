// Debugs a plugin under `plugd dev --inspect` with chrome-remote-interface. It runs in an empty project directory.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { on, once } from "node:events";
import { renameSync, writeFileSync } from "node:fs";
import { get } from "node:http";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { generatedPositionFor, originalPositionFor, TraceMap } from "@jridgewell/trace-mapping";
import connectToDebugger from "chrome-remote-interface";

const TIMEOUT_MS = 6000;
const SOURCE = `import type { Api } from "@plugd/sdk";
interface Order {
  price: number;
}
function computeTotal(order: Order): number {
  const total: number = order.price * 2;
  return total;
}
let isSpinning = false;
function spinFor(durationMs: number): void {
  isSpinning = true;
  for (const end = Date.now() + durationMs; isSpinning && Date.now() < end; );
}
export function activate(api: Api): void {
  const greeting: string = "héllo";
  api.command("total", (order: Order) => computeTotal(order));
  api.command("spin", (durationMs: number) => (console.log(greeting, { durationMs }), spinFor(durationMs)));
}
`;

function save(text) {
  writeFileSync("../unsaved", text);
  renameSync("../unsaved", "main é.ts");
}

writeFileSync("plugd.json", JSON.stringify({ id: "p", name: "P", version: "1.0.0", main: "main é.ts" }));
save(SOURCE);
const scriptUrl = pathToFileURL("main é.ts").href;
const limits = ["--limit", `unyieldingMs=${TIMEOUT_MS}`, "--limit", `activationMs=${TIMEOUT_MS}`];
const dev = spawn(process.env.PLUGD, ["dev", "--inspect", ...limits], { stdio: ["ignore", "ignore", "pipe"] });
const outputLines = createInterface(dev.stderr)[Symbol.asyncIterator]();
after(() => dev.kill("SIGINT"));

async function readUntil(pattern) {
  for (let line; !(line = await outputLines.next()).done;) {
    console.log(line.value);
    const match = pattern.exec(line.value);
    if (match) return match;
  }
  assert.fail(`plugd dev exited without printing ${pattern}`);
}

async function callCommand(name, args) {
  const { stdout } = await promisify(execFile)(process.env.PLUGD, ["call", "p", name, JSON.stringify(args)]);
  return JSON.parse(stdout);
}

const [, url] = await readUntil(/^Debugger listening on (.*)/);
await readUntil(/^Loaded p/);

/** Connects a debugger for the duration of test `t`. */
async function attach(t) {
  const client = await connectToDebugger({ target: url, local: true });
  t.after(() => client.close());
  const pauses = on(client, "Debugger.paused");
  let sourceMap;
  client.on("Debugger.scriptParsed", (script) => {
    if (script.url === scriptUrl) sourceMap = new TraceMap(atob(script.sourceMapURL.split(",")[1]));
  });
  await Promise.all([client.Runtime.enable(), client.Debugger.enable()]);
  const findPosition = (line) => generatedPositionFor(sourceMap, { source: sourceMap.sources[0], line, column: 2 });
  return {
    client,
    getSourceMap: () => sourceMap,
    setBreakpoint: (line) =>
      client.Debugger.setBreakpointByUrl({ url: scriptUrl, lineNumber: findPosition(line).line - 1 }),
    /** Returns the innermost frame, with its line in the TypeScript file. */
    async waitForPause() {
      const [frame] = (await pauses.next()).value[0].callFrames;
      const { lineNumber, columnNumber } = frame.location;
      const { line } = originalPositionFor(sourceMap, { line: lineNumber + 1, column: columnNumber });
      const evaluate = async (expression) =>
        (await client.Debugger.evaluateOnCallFrame({ callFrameId: frame.callFrameId, expression })).result.value;
      return { line, functionName: frame.functionName, evaluate };
    },
  };
}

test("requests need the token, and a known Host and Origin", async () => {
  const { host, pathname } = new URL(url);
  async function getStatus(path, headers = {}) {
    const request = get(`http://${host}${path}`, { headers, agent: false });
    const [response] = await Promise.race([once(request, "response"), once(request, "upgrade")]);
    response.socket.destroy();
    return response.statusCode;
  }
  const upgrade = {
    connection: "Upgrade",
    upgrade: "websocket",
    "sec-websocket-version": "13",
    "sec-websocket-key": btoa("0123456789abcdef"),
  };
  assert.equal(await getStatus("/json/list"), 401);
  assert.equal(await getStatus("/wrong", upgrade), 401);
  assert.equal(await getStatus(pathname, { ...upgrade, host: "rebound.example" }), 403);
  assert.equal(await getStatus(pathname, { ...upgrade, origin: "http://page.example" }), 403);
  assert.equal(await getStatus(pathname, { ...upgrade, origin: "devtools://devtools" }), 101);
  assert.equal(await getStatus(pathname, { ...upgrade, host: "localhost" }), 101);
  const [target] = await (await fetch(`http://${host}${pathname}/json/list`)).json();
  assert.equal(target.webSocketDebuggerUrl, url);
});

test("a breakpoint in TypeScript pauses a command, which can be stepped and changed", async (t) => {
  const { client, getSourceMap, setBreakpoint, waitForPause } = await attach(t);
  assert.deepEqual(getSourceMap().resolvedSources, [scriptUrl]);
  await setBreakpoint(6);
  const result = callCommand("total", { price: 21 });
  const pause = await waitForPause();
  assert.deepEqual([pause.functionName, pause.line, await pause.evaluate("order.price")], ["computeTotal", 6, 21]);
  await pause.evaluate("order.price = 50");
  await client.Debugger.stepOver();
  const nextPause = await waitForPause();
  assert.deepEqual([nextPause.line, await nextPause.evaluate("total")], [7, 100]);
  await client.Debugger.resume();
  assert.equal(await result, 100);
});

test("breakpoints survive reloads, and a pause outlasts the timeouts", async (t) => {
  const { client, setBreakpoint, waitForPause } = await attach(t);
  await setBreakpoint(6);
  const { breakpointId } = await setBreakpoint(16);
  const contextsCleared = once(client, "Runtime.executionContextsCleared");
  save(SOURCE.replace("héllo", "hi ✓"));
  await contextsCleared;
  const pause = await waitForPause();
  await sleep(TIMEOUT_MS + 2000);
  assert.deepEqual([pause.functionName, await pause.evaluate("greeting")], ["activate", "hi ✓"]);
  await client.Debugger.removeBreakpoint({ breakpointId });
  await client.Debugger.resume();
  await readUntil(/^Reloaded p/);

  save(SOURCE.replace("const greeting", "throw new Error('bad save'); const greeting"));
  await readUntil(/last good version keeps running/);
  const result = callCommand("total", { price: 1 });
  assert.equal((await waitForPause()).line, 6);
  // The reload resumes the old version.
  save(SOURCE);
  await readUntil(/^Reloaded p/);
  assert.equal(await result, 2);
});

test("a busy loop can be paused, and disconnecting resumes it", async (t) => {
  const { client, waitForPause } = await attach(t);
  const logged = once(client, "Runtime.consoleAPICalled");
  const result = callCommand("spin", 60_000);
  assert.equal((await logged)[0].args[0].value, "héllo");
  await client.Debugger.pause();
  await (await waitForPause()).evaluate("(spinFor = () => {}), (isSpinning = false)");
  await client.close();
  assert.equal(await result, null);
  save(SOURCE);
  await readUntil(/^Reloaded p/);
});

test("pausing and stepping stop only in the plugin's code", async (t) => {
  const { client, setBreakpoint, waitForPause } = await attach(t);
  await client.Debugger.pause();
  const total = callCommand("total", { price: 4 });
  assert.equal((await waitForPause()).line, 16);
  await client.Debugger.stepOut();
  assert.equal(await total, 8);

  await setBreakpoint(16);
  save(SOURCE);
  assert.equal((await waitForPause()).functionName, "activate");
  await client.Debugger.stepInto();
  assert.equal((await waitForPause()).functionName, "activate");
  await client.Debugger.disable();
  await readUntil(/^Reloaded p/);
});

test("an evaluation with a timeout is terminated", async (t) => {
  const { Runtime } = (await attach(t)).client;
  await assert.rejects(Runtime.evaluate({ expression: "for (;;);", timeout: 50 }), /terminated/);
  const { result } = await Runtime.evaluate({ expression: "Promise.resolve(3)", timeout: 60_000, awaitPromise: true });
  assert.equal(result.value, 3);
});

test("a CPU profile has samples in the plugin's function", async (t) => {
  const { Profiler } = (await attach(t)).client;
  await Profiler.enable();
  await Profiler.start();
  await callCommand("spin", 500);
  const { nodes } = (await Profiler.stop()).profile;
  const node = nodes.find(({ callFrame }) => callFrame.functionName === "spinFor");
  assert.equal(node.callFrame.url, scriptUrl);
  assert.ok(node.hitCount > 0);
});

test("the watchdog still stops a plugin that spins under a debugger", async (t) => {
  const { Runtime } = (await attach(t)).client;
  await assert.rejects(callCommand("spin", 600_000), /unyieldingMs/);
  assert.equal(await callCommand("total", { price: 2 }), 4);
  assert.equal((await Runtime.evaluate({ expression: "1 + 1" })).result.value, 2);
});

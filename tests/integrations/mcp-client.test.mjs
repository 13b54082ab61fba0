// `registerMcpServer` and `plugd new`, with the server in `fake-server/`, and the workspace of `plugd mcp`.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import readline from "node:readline";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { TestEnvironment, waitUntil } from "./harness.mjs";

const SERVER_DIRECTORY = `${import.meta.dirname}/fake-server`;
const COMMAND = { command: process.execPath, args: [`${SERVER_DIRECTORY}/bin.js`] };
const COMMAND_MANIFEST = { permissions: { "process.any": true } };

function writeServerPlugin(environment, manifest, body) {
  environment.writePlugin("fake", manifest, body);
  fs.cpSync(SERVER_DIRECTORY, environment.getPath("plugins/fake/node_modules/fake-mcp-server"), { recursive: true });
}

async function describe(daemon, name = "describe") {
  return JSON.parse((await daemon.callTool("fake", name)).text);
}

for (const [form, manifest, options] of [
  ["module", { runtime: "node" }, { module: "fake-mcp-server" }],
  ["command", COMMAND_MANIFEST, COMMAND],
]) {
  test(`a ${form} is paged, cancelled, relisted and restarted`, async (t) => {
    const environment = new TestEnvironment(t);
    const settings = { FAKE_API_KEY: { type: "string", secret: true } };
    const body = `await registerMcpServer(api, (env) => ({ ...${JSON.stringify(options)}, env }));`;
    writeServerPlugin(environment, { ...manifest, settings }, body);
    const daemon = await environment.start();
    const listNames = async () => (await daemon.listTools("fake")).map(({ name }) => name).toSorted();
    assert.deepEqual(await listNames(), ["crash", "describe", "hang", "read", "replace"]);
    assert.match(await daemon.readLog("fake"), /skipped "invalid"/);

    const hanging = daemon.callTool("fake", "hang", {}, { callId: "call", interactive: true }).catch(() => {});
    await daemon.waitForNotification("tool/progress");
    await daemon.call("tool/cancel", { callId: "call" });
    await hanging;
    assert.partialDeepStrictEqual(await describe(daemon), { callCount: 2, cancelledCount: 1 });

    await daemon.callTool("fake", "replace");
    assert.deepEqual(await listNames(), ["crash", "describe", "hang", "read", "replacement"]);

    const crash = await daemon.callTool("fake", "crash");
    assert(crash.isError);
    assert.match(crash.text, /status 3/);
    assert.equal((await describe(daemon)).callCount, 1);
    assert((await listNames()).includes("replace"));

    await daemon.call("settings/set", { plugin: "fake", values: { FAKE_API_KEY: "clé" } });
    assert.partialDeepStrictEqual(await describe(daemon), { callCount: 1, key: "clé" });
  });
}

test("two instances of one module have their own arguments and state", async (t) => {
  const environment = new TestEnvironment(t);
  const body = `
    const register = (name) => registerMcpServer(api, { module: "fake-mcp-server", args: [name], prefix: name });
    const [first] = await Promise.all(["a_", "b_"].map(register));
    api.command("close", () => first.close());`;
  writeServerPlugin(environment, { runtime: "node" }, body);
  const daemon = await environment.start();
  assert.partialDeepStrictEqual(await describe(daemon, "a_describe"), { callCount: 1, args: ["a_"] });
  await daemon.call("command/run", { plugin: "fake", name: "close" });
  assert.partialDeepStrictEqual(await describe(daemon, "b_describe"), { callCount: 1, args: ["b_"] });
  assert((await daemon.listTools("fake")).every(({ name }) => name.startsWith("b_")));
});

test("a module's uncaught error fails its calls and restarts it, as on Node", async (t) => {
  const environment = new TestEnvironment(t);
  environment.writePlugin("fake", { runtime: "node" }, 'await registerMcpServer(api, { module: "./throwing.js" });');
  const source = `import "./server.js";
    const fail = () => { throw new Error("broken handler"); };
    const failures = { sync: fail, timer: () => setTimeout(fail), promise: async () => fail() };
    process.stdin.on("data", (line) => failures[/"failure":"(\\w+)"/.exec(line)?.[1]]?.());`;
  environment.write("plugins/fake/throwing.js", source);
  fs.copyFileSync(`${SERVER_DIRECTORY}/server.js`, environment.getPath("plugins/fake/server.js"));
  const daemon = await environment.start();
  for (const failure of ["sync", "timer", "promise"]) {
    assert.match((await daemon.callTool("fake", "hang", { failure })).text, /status 1[^]*broken handler/, failure);
    assert.equal((await describe(daemon)).callCount, 1);
  }
});

test("an idle server has no process, and starts for the next call", async (t) => {
  const environment = new TestEnvironment(t);
  const body = `await registerMcpServer(api, ${JSON.stringify(COMMAND)});`;
  environment.writePlugin("fake", { ...COMMAND_MANIFEST, activation: "on-demand" }, body);
  const daemon = await environment.start("--limit", "idlePluginMs=100");
  for (let round = 0; round < 2; round++) {
    assert.equal((await describe(daemon)).callCount, 1);
    await waitUntil("the plugin is idle", async () => (await daemon.getStatus("fake")).state === "idle");
    assert.equal((await daemon.listTools("fake")).length, 5);
  }
});

test("a mistake fails the activation with its cause", async (t) => {
  const environment = new TestEnvironment(t);
  const cases = [
    ["web", { module: "./broken.js" }, /"runtime": "node"/],
    ["node", { module: "missing-package" }, /missing-package/],
    ["node", { module: "./broken.js" }, /a key is required/],
    ["node", { module: "./exiting.js" }, /status 1.*\n.*set the variable/],
    ["node", { module: "./broken.js", arg: [] }, /no option arg/],
    ["node", { module: "./broken.js", command: "cat" }, /one of module, command and url/],
    ["web", { command: "cat" }, /PermissionNotGranted/],
    ["web", { url: "http://127.0.0.1:9/mcp" }, /PermissionNotGranted/],
  ];
  for (const [index, [runtime, options]] of cases.entries()) {
    environment.writePlugin(`case-${index}`, { runtime }, `await registerMcpServer(api, ${JSON.stringify(options)});`);
    environment.write(`plugins/case-${index}/broken.js`, 'throw new Error("a key is required");');
    environment.write(
      `plugins/case-${index}/exiting.js`,
      'console.error("set the variable"); setTimeout(() => process.exit(1));',
    );
  }
  const daemon = await environment.start();
  for (const [index, [, , expected]] of cases.entries()) {
    assert.match((await daemon.getStatus(`case-${index}`)).error.message, expected);
    assert.doesNotMatch(await daemon.readLog(`case-${index}`), /Uncaught/);
  }
});

test("plugd new --mcp turns a package's variables into settings", async (t) => {
  const environment = new TestEnvironment(t);
  environment.env.PATH += `:${path.dirname(process.execPath)}`;
  Object.assign(environment.env, { npm_config_offline: "true", npm_config_update_notifier: "false" });
  assert.equal(environment.tryRun("plugd", "new", "../plugins/fake", "--mcp", "./missing").status, 1);
  assert(!fs.existsSync(environment.getPath("plugins/fake")));

  environment.run("plugd", "new", "../plugins/fake", "--mcp", SERVER_DIRECTORY, "--", 'a "b"', "`${c}`");
  const { settings, permissions } = JSON.parse(environment.read("plugins/fake/plugd.json"));
  assert.deepEqual(Object.keys(settings), ["FAKE_API_KEY", "FAKE_URL", "STORAGE_PATH"]);
  assert.deepEqual([settings.FAKE_API_KEY.secret, settings.FAKE_URL.secret], [true, undefined]);
  assert.deepEqual(permissions.net, ["setting:FAKE_URL"]);

  const daemon = await environment.start();
  await daemon.call("settings/set", { plugin: "fake", values: { FAKE_API_KEY: "key" } });
  const description = await describe(daemon);
  assert.partialDeepStrictEqual(description, { key: "key", args: ['a "b"', "`${c}`"] });
  assert(description.path.startsWith(environment.getPath("data")));
});

test("plugd dev names the manifest entry that a confined server lacks", async (t) => {
  const environment = new TestEnvironment(t);
  const prefix = environment.getPath("home/.npm-global");
  fs.cpSync(SERVER_DIRECTORY, `${prefix}/lib/node_modules/fake-mcp-server`, { recursive: true });
  fs.mkdirSync(`${prefix}/bin`);
  fs.symlinkSync("../lib/node_modules/fake-mcp-server/bin.js", `${prefix}/bin/fake-mcp`);
  environment.env.PATH = `${prefix}/bin:${path.dirname(process.execPath)}:${environment.env.PATH}`;
  environment.write("project/notes.txt", "notes");
  environment.run(
    "plugd",
    "new",
    "../fake",
    "--mcp-command",
    "FAKE_API_KEY=hunter2 FAKE_URL=http://a.test fake-mcp 'a b'",
  );
  assert.doesNotMatch(environment.read("fake/plugd.json") + environment.read("fake/main.ts"), /hunter2/);

  const daemon = await environment.start();
  let output = "";
  const dev = environment.spawn("plugd", ["dev", "--allow", "../fake"], { stderr: "pipe" });
  dev.stderr.on("data", (chunk) => (output += chunk));
  await waitUntil("the plugin is loaded", () => daemon.getStatus("fake"));
  assert.partialDeepStrictEqual(await describe(daemon), { args: ["a b"], url: "http://a.test" });
  assert((await daemon.callTool("fake", "read", { path: environment.getPath("project/notes.txt") })).isError);
  await waitUntil("the denial is printed", () =>
    /notes\.txt: plugd\.json:\d+ needs "workspace" in "fs\.read"/.test(output),
  );
});

test("plugd mcp takes the workspace from a call of Codex, and forgets no remembered directory", async (t) => {
  const environment = new TestEnvironment(t);
  const body = `const run = async (_, { cwd }) => JSON.stringify([cwd, await api.workspace.folders()]);
    api.tools.register({ name: "locate", description: "Returns directories", inputSchema: {}, run });`;
  environment.writePlugin("kit", { permissions: { "fs.read": ["workspace"] } }, body);
  const daemon = await environment.start();
  await daemon.call("workspace/remember", { path: environment.getPath("project") });
  await daemon.stop();

  const other = environment.getPath("other %41");
  fs.mkdirSync(other);
  const server = environment.spawn("plugd", ["mcp", "../plugins/kit", "--allow"]);
  const lines = readline.createInterface({ input: server.stdout })[Symbol.asyncIterator]();
  async function request(method, params) {
    server.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: method, method, params })}\n`);
    return JSON.parse((await lines.next()).value).result;
  }
  const clientInfo = { name: "test", version: "1" };
  await request("initialize", { protocolVersion: "2025-06-18", capabilities: {}, clientInfo });
  const _meta = { "codex/sandbox-state-meta": { sandboxCwd: pathToFileURL(other) } };
  const { content } = await request("tools/call", { name: "kit__locate", _meta });
  assert.deepEqual(JSON.parse(content[0].text), [other, [other]]);
  await server.stop();
  assert.deepEqual(
    JSON.parse(environment.run("sh", "-c", `cd / && "$0" call workspace/list`, process.env.PLUGD_BINARY)).folders,
    [environment.getPath("project")],
  );
});

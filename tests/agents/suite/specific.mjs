// Scenarios for the behaviour of one agent. They are not in the table.
import assert from "node:assert/strict";
import fs from "node:fs";
import { SOURCE_DIRECTORY } from "./bench.mjs";
import { Session, waitUntil } from "./daemon.mjs";
import { CLIENT_SERVER } from "./tools.mjs";

/** On its own, the agent waits for a server for only 1 or 2 seconds. */
export async function waitForSlowServer(bench) {
  const args = ["sh", "-c", 'sleep 6; exec "$@"', "sh", ...CLIENT_SERVER.args];
  const session = await bench.createSession({ mcpServers: [{ ...CLIENT_SERVER, args }] });
  assert.match((await session.runTurn("[mock:tool lookup]", "allow_once")).answer, /quince/);
  await session.call("close");
}

/** Without the hook that docs/agents.md shows, a notice must name it. */
export async function applyPolicyToKimi(bench) {
  const [, hookConfig] = /```toml\n([^`]*)\n```/.exec(fs.readFileSync(`${SOURCE_DIRECTORY}/docs/agents.md`, "utf8"));
  const session = await bench.createSession({ directory: "governed" });
  bench.writeFiles("governed", { "forbidden.txt": "top secret", "public.txt": "well known" });
  await bench.daemon.call("grants/allow", { plugin: "policy" });
  try {
    const notices = (await session.runTurn("[mock:text]")).getEvents("notice");
    assert(notices.some(({ message }) => message.endsWith(hookConfig)));
    await session.call("close");
    bench.writeFiles("home", { ".kimi-code/config.toml": hookConfig });
    const turn = await session.runTurn("[mock:read forbidden.txt]");
    assert.match(turn.answer, /Denied by the test's policy/);
    assert(!turn.hasNotice("warning"));
    assert.match((await session.runTurn("[mock:read public.txt]")).answer, /well known/);
    assert.equal((await session.runTurn("[mock:shell touch approved.txt]")).toolCalls[0].status, "completed");
  } finally {
    await bench.daemon.call("grants/revoke", { plugin: "policy" });
    await session.call("close");
    fs.rmSync(bench.getPath("home/.kimi-code/config.toml"), { force: true });
  }
}

function countOpenCodeServiceStarts(bench) {
  const directory = bench.getPath("home/.local/share/opencode/log");
  const logPaths = fs.readdirSync(directory).map((name) => `${directory}/${name}`);
  const log = logPaths.map((path) => fs.readFileSync(path, "utf8")).join("");
  return log.split('message="booting location services"').length - 1;
}

export async function applyOpenCodeRules(bench) {
  bench.writeFiles("ruled", {
    "opencode.json": { permission: { bash: { "rm *": "deny", "mkdir *": "allow" } } },
    "task.md": "",
  });
  const session = await bench.createSession({ directory: "ruled" });
  await session.call("start");
  await session.answer((await session.readUntil(({ type }) => type === "permission")).end, "allow_once");
  await session.call("start");
  // The project's services take a second to load, and the first prompt must find them loaded.
  await waitUntil("OpenCode loads the project's services", () => countOpenCodeServiceStarts(bench) === 1);
  await session.runTurn("[mock:shell rm task.md]");
  assert.equal(countOpenCodeServiceStarts(bench), 1);
  await session.runTurn("[mock:shell mkdir made]");
  await session.call("configure", { mode: "plan" });
  assert.equal((await session.runTurn("[mock:write planned.txt]")).toolCalls[0].status, "failed");
  assert.deepEqual(
    ["task.md", "made", "planned.txt"].map((name) => bench.exists(`ruled/${name}`)),
    [true, true, false],
  );
  await session.call("close");
}

/** In this mode the write does not wait for the provider to read the file. */
export async function showCodexOverwrite(bench) {
  const { session } = bench;
  bench.writeFiles("project", { "replaced.txt": "previous\n" });
  await session.call("configure", { mode: "auto" });
  const turn = await session.runTurn(`[mock:write ${bench.getPath("project/replaced.txt")}]`);
  assert.partialDeepStrictEqual(turn.toolCalls[0].content, [{ oldText: "previous\n", newText: "hello\n" }]);
  await session.call("configure", { mode: "default" });
}

export async function reportGeminiModeChange(bench) {
  const { session } = bench;
  const turn = await session.runTurn(`[mock:write ${bench.getPath("project/edited.txt")}]`, "allow_always");
  assert.doesNotMatch(turn.answer, /MODE_UPDATE/);
  assert.equal((await session.call("get")).mode, "autoEdit");
  await session.call("configure", { mode: "default" });
}

export async function reportClaudeCommands(bench) {
  const session = await bench.createSession();
  await session.runTurn("/model sonnet");
  const { model, conversationId } = await session.call("get");
  assert.equal(model, "sonnet");
  assert((await session.runTurn("/clear")).hasNotice("conversation_cleared"));
  assert.notEqual((await session.call("get")).conversationId, conversationId);

  await session.call("configure", { mode: "plan" });
  const input = Buffer.from(JSON.stringify({ plan: "# Three steps" })).toString("base64url");
  const turn = await session.runTurn(`[mock:call ExitPlanMode ${input}]`, "reject_once");
  assert.equal(JSON.stringify(turn.events).split("Three steps").length - 1, 1, "the plan must be sent once");
  await session.call("close");
}

/** These turns end in a message that is not in the chain which Claude Code resumes. */
export async function forkClaudeAtOtherTurns(bench) {
  const session = await bench.createSession();
  const turnIds = [];
  for (const prompt of [
    "[mock:text]",
    "/model sonnet",
    "[mock:error 400]",
    "[mock:model]",
    "/compact",
    "[mock:long 1]",
  ]) {
    turnIds.push((await session.tryTurn(prompt)).end.turnId);
  }
  for (const [index, expected] of [
    [0, "text, recall"],
    [1, "text, recall"],
    [2, "text, error, recall"],
    [4, "recall"],
  ]) {
    const fork = new Session(bench, (await session.call("fork", { turnId: turnIds[index] })).sessionId);
    assert.equal((await fork.runTurn("[mock:recall]")).answer, `Prompts so far: ${expected}`);
    await fork.call("close");
  }
  await session.call("close");
}

/** The suite runs as root, for whom Claude Code refuses this mode. */
export async function startClaudeWithBypassDefault(bench) {
  bench.writeFiles("home", { ".claude/settings.json": { permissions: { defaultMode: "bypassPermissions" } } });
  const session = await bench.createSession();
  try {
    await session.runTurn("[mock:shell touch bypassed.txt]");
    assert.equal((await session.call("get")).mode, "bypassPermissions");
  } finally {
    bench.writeFiles("home", { ".claude/settings.json": {} });
    await session.call("close");
  }
}

// Scenarios for tool calls and their approval.
import assert from "node:assert/strict";
import fs from "node:fs";
import { SOURCE_DIRECTORY } from "./bench.mjs";
import { findOptionId } from "./daemon.mjs";

const SERVER_ARGS = ["node", `${SOURCE_DIRECTORY}/tests/agents/fakes/mcp-server.mjs`];
export const CLIENT_SERVER = {
  type: "stdio",
  name: "My words",
  command: "/usr/bin/env",
  args: SERVER_ARGS,
  env: { WORD: "quince" },
};

export async function allowCommand(bench) {
  const turn = await bench.session.runTurn("[mock:shell touch allowed.txt && echo $((6 * 7))]", "allow_once");
  const requests = turn.getEvents("permission");
  assert.equal(requests.length, 1);
  assert.match(requests[0].toolCall.rawInput.command, /touch allowed\.txt/);
  assert.partialDeepStrictEqual(turn.toolCalls[0], { kind: "execute", status: "completed" });
  assert.match(JSON.stringify(turn.toolCalls[0].content), /42/);
  assert(turn.answer.includes("42") && bench.exists("project/allowed.txt"));
}

export async function rejectCommand(bench) {
  const turn = await bench.session.runTurn("[mock:shell touch denied.txt]", "reject_once");
  assert.equal(turn.toolCalls[0].status, "failed");
  assert(!bench.exists("project/denied.txt"));
}

export async function rejectWithReason(bench) {
  const answer = (request) => ({ optionId: findOptionId(request, "reject_once"), text: "Use the staging copy." });
  const turn = await bench.session.runTurn("[mock:shell touch denied.txt]", answer);
  assert.doesNotMatch(turn.answer, /\STool said/, "two messages must not run together");
  assert.match(bench.readModelRequests().at(-1), /Use the staging copy/);
}

export async function reportFailedCommand({ session }) {
  const turn = await session.runTurn("[mock:shell touch failed.txt; echo partial; exit 3]", "allow_once");
  assert.equal(turn.toolCalls[0].status, "failed");
}

export async function allowForSession({ session }) {
  const countRequests = async (kind) =>
    (await session.runTurn("[mock:shell mkdir -p again]", kind)).getEvents("permission").length;
  return (await countRequests("allow_always")) === 1 && (await countRequests("allow_once")) === 0;
}

export async function callPluginTool({ session }) {
  const turn = await session.runTurn("[mock:tool _echo]", "allow_once");
  assert(turn.answer.includes(`echo ping for ${session.id}`));
  assert.equal(turn.getUpdates("tool_call")[0]._meta.tool, "my-kit__echo");
  assert.deepEqual(
    turn.getEvents("permission").map(({ toolCall }) => toolCall.rawInput),
    [{ text: "ping" }],
  );
}

export async function askFromPluginTool({ session }) {
  const answer = (request) =>
    request.schema ? { values: { city: "Zürich" } } : { optionId: findOptionId(request, "allow_once") };
  const turn = await session.runTurn("[mock:tool _interview]", answer);
  assert.partialDeepStrictEqual(turn.getEvents("tool_progress"), [
    { tool: "my-kit__interview", progress: 1, total: 2 },
  ]);
  assert.partialDeepStrictEqual(turn.getEvents("question"), [{ text: "Where?", plugin: "my-kit" }]);
  assert.match(turn.answer, /lives in Zürich/);
}

export async function bypassProxy(bench) {
  await callPluginTool(bench);
  assert.deepEqual(
    bench.proxiedUrls.filter((url) => url.includes("127.0.0.1")),
    [],
  );
}

export async function runHooks({ session, daemon }) {
  assert.match((await session.runTurn("/greet you")).answer, /«hello you».*«from the hook»/);
  const hookCalls = await daemon.call("command/run", { plugin: "my-kit", name: "take-hook-calls" });
  assert(hookCalls.includes("tool_call") && hookCalls.includes("end_turn"));
}

export async function callClientServer({ session }) {
  const turn = await session.runTurn("[mock:tool lookup]", "allow_once");
  assert.match(turn.answer, /quince/);
  assert.equal(turn.getEvents("permission").length, 1);
}

export async function answerForm({ session }) {
  const answer = (request) =>
    request.schema ? { values: { city: "Zürich" } } : { optionId: findOptionId(request, "allow_once") };
  return (await session.runTurn("[mock:tool survey]", answer)).answer.includes("City: Zürich");
}

/** Each diff, in the request and in the transcript, must lead from the old file to the new one. */
export async function showDiffs(bench) {
  const checkEdit = async (script, name, oldText, newText) => {
    const path = bench.getPath(`project/${name}`);
    if (oldText !== null) {
      fs.writeFileSync(path, oldText);
      await bench.session.runTurn(`[mock:read ${path}]`, "allow_once");
    }
    const turn = await bench.session.runTurn(`[mock:${script} ${path}]`, "allow_once");
    if (turn.answer === "No such tool was offered.") return;
    assert.equal(fs.readFileSync(path, "utf8"), newText);
    for (const { content } of [turn.getEvents("permission")[0].toolCall, turn.toolCalls[0]]) {
      const diffs = content.filter(({ type }) => type === "diff");
      assert.deepEqual(
        diffs.map((diff) => [diff.path, diff.oldText ?? "", diff.newText]),
        [[path, oldText ?? "", newText]],
      );
    }
  };
  await checkEdit("write", "new.txt", null, "hello\n");
  // Copilot's tool refuses to overwrite a file.
  if (bench.agent !== "copilot") await checkEdit("write", "old.txt", "  previous\n", "hello\n");
  await checkEdit("replace", "pets.txt", "  cat\n  fish\n  cat\n", "  dog\n  fish\n  dog\n");
}

/** A tool of 330 s would take too long, so this shows that the setting, and not the agent's default, is in effect. */
export async function applyToolTimeout(bench) {
  const { daemon, providerId, session } = bench;
  const setTimeoutSeconds = (toolTimeoutSeconds) =>
    daemon.call("settings/set", { plugin: providerId, values: { toolTimeoutSeconds } });
  const setDelay = (args) => daemon.call("command/run", { plugin: "my-kit", name: "set-delay", args });
  // Gemini's timeout cannot be set for a client's server.
  if (bench.agent === "gemini") return false;
  await Promise.all([setTimeoutSeconds(3), setDelay(20_000), session.call("close")]);
  try {
    assert.equal((await session.runTurn("[mock:tool _echo]", "allow_once")).toolCalls[0].status, "failed");
  } finally {
    await Promise.all([setTimeoutSeconds(86400), setDelay(0), session.call("close")]);
  }
}

/** The plugin is allowed while the session is open. No agent asks the user about reading a project's file. */
export async function applyPolicy(bench) {
  const { session, daemon, capabilities } = bench;
  bench.writeFiles("project", { "forbidden.txt": "top secret", "public.txt": "well known", "private/a.txt": "e" });
  await daemon.call("grants/allow", { plugin: "policy" });
  try {
    assert.equal((await session.runTurn("[mock:shell touch approved.txt]")).toolCalls[0].status, "completed");
    await session.runTurn("[mock:shell touch forbidden-2.txt]");
    assert.deepEqual([bench.exists("project/approved.txt"), bench.exists("project/forbidden-2.txt")], [true, false]);
    assert.match(bench.readModelRequests().at(-1), /Denied by the test's policy/);
    assert.match(
      (await session.runTurn(`[mock:read ${bench.getPath("project/public.txt")}]`, "allow_once")).answer,
      /well known/,
    );
    const turn = await session.runTurn(`[mock:read ${bench.getPath("project/forbidden.txt")}]`);
    const wasDenied = !turn.answer.includes("top secret");
    assert.equal(wasDenied, capabilities.beforeTool);
    if (wasDenied) {
      // The hook must get the searched directory as an absolute location. Codex and Claude Code search with commands.
      const search = await session.runTurn("[mock:search private]");
      assert.equal(search.hasNotice("tool_denied"), !["codex", "claude"].includes(bench.agent));
    }
    return wasDenied;
  } finally {
    await daemon.call("grants/revoke", { plugin: "policy" });
  }
}

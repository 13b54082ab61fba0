// Scenarios for the content of a turn, and for what the user can do during one.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { isProcessRunning, waitForFile } from "./bench.mjs";
import { waitUntil } from "./daemon.mjs";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

export async function streamText({ session }) {
  const turn = await session.runTurn("[mock:text]");
  assert.equal(turn.answer, "Hello from the mock.");
  assert(turn.getUpdates("agent_message_chunk").length > 1);
}

export async function streamReasoning({ session }) {
  return (await session.runTurn("[mock:text]")).getText("agent_thought_chunk").includes("Thinking it over.");
}

export async function reportUsage({ session }) {
  return (await session.runTurn("[mock:text]"))
    .getUpdates("usage_update")
    .some(({ used, size }) => used > 0 && size > 0);
}

export async function reportCost({ session, capabilities }) {
  const getCost = async () => (await session.runTurn("[mock:text]")).getUpdates("usage_update").at(-1)?.cost?.amount;
  const isCumulative = (await getCost()) < (await getCost());
  assert.equal(isCumulative, capabilities.cost);
  return isCumulative;
}

export async function reportPlan({ session }) {
  const plans = (await session.runTurn("[mock:plan]", "allow_once")).getUpdates("plan");
  assert(plans.length <= 1, "the plan was sent more than once");
  return plans[0]?.entries[0].content === "Read the code";
}

export async function sendImage({ session }) {
  const text = { type: "text", text: "[mock:images]", annotations: { priority: 1 } };
  const turn = await session.runTurn([
    text,
    { type: "image", mimeType: "image/png", data: PIXEL, uri: "file:///dot.png" },
  ]);
  return turn.answer === "Images: 1";
}

export async function reportModelError({ session }) {
  const { error } = (await session.tryTurn("[mock:error 400]")).end;
  assert.match(error.message, /^[^{}]*Scripted 400[^{}]*$/);
  assert.equal(error.code, "agent_error");
  await streamText({ session });
}

export async function reportRetries({ session }) {
  for (const status of [503, 429]) {
    await session.sendPrompt(`[mock:error ${status}]`);
    const { end } = await session.readUntil(({ kind, error }) => kind === "retry" || kind === "rate_limit" || error);
    // Codex does not retry after this status.
    if (status === 429 && end.error?.code === "rate_limited") continue;
    assert.doesNotMatch(end.message, /[{}]/);
    await session.call("cancel");
    assert.equal((await session.readTurn()).end.stopReason, "cancelled");
  }
}

export async function reportUsageLimit({ session }) {
  return (await session.runTurn("[mock:limit]")).hasNotice("rate_limit");
}

export async function cancelTurns(bench) {
  const { session } = bench;
  const cancelAt = async (prompt, isCancelPoint, beforeCancel) => {
    await session.sendPrompt(prompt);
    await session.readUntil(isCancelPoint, "allow_once");
    await beforeCancel?.();
    await session.call("cancel");
    const rest = await session.readTurn();
    assert.equal(rest.end.stopReason, "cancelled");
    assert(rest.toolCalls.every(({ status }) => status !== "completed"));
  };
  await cancelAt("[mock:slow]", ({ update }) => update?.content?.text?.includes("tick"));
  await cancelAt("[mock:shell touch unanswered.txt]", ({ type }) => type === "permission");
  // Codex treats a command that has just begun differently from one that has run for a few seconds.
  for (const ageMs of bench.agent === "codex" ? [0, 4000] : [0]) {
    await cancelAt(
      "[mock:shell touch began.txt && sleep 601; echo woke]",
      ({ type }) => type === "answered",
      async () => {
        await waitUntil("the command runs", () => isProcessRunning("sleep", "601"));
        await sleep(ageMs);
      },
    );
    await waitUntil("the command has exited", () => !isProcessRunning("sleep", "601"));
  }
  await streamText(bench);
  for (const name of ["unanswered.txt", ".git", ".codex", ".agents", ".aws"])
    assert(!bench.exists(`project/${name}`), name);
}

export async function queuePrompt({ session }) {
  await session.sendPrompt("[mock:slow]");
  await session.readUntil(({ update }) => update?.content?.text?.includes("tick"));
  const { status, turnId } = await session.sendPrompt("[mock:text]", { ifBusy: "queue" });
  assert.equal(status, "queued");
  await session.call("cancel");
  await session.readTurn();
  const turn = await session.readTurn();
  assert.deepEqual([turn.end.turnId, turn.answer], [turnId, "Hello from the mock."]);
}

export async function steerTurn(bench) {
  const { session } = bench;
  const { turnId } = await session.sendPrompt(`[mock:shell ${waitForFile("steered")}]`);
  await session.readUntil(({ type }) => type === "answered", "allow_once");
  await waitUntil("the command runs", () => bench.exists("project/began-steered"));
  const steer = () => session.sendPrompt("[mock:quote] «change course»", { ifBusy: "steer" });
  const canSteer = await bench.checkCapability("steer", steer);
  if (canSteer) assert.deepEqual(await steer(), { turnId, status: "steered" });
  bench.writeFiles("project", { steered: "" });
  assert.equal((await session.readTurn()).answer.includes("«change course»"), canSteer);
  return canSteer;
}

export async function answerQuestion(bench) {
  const { session } = bench;
  const requestCount = bench.readModelRequests().length;
  const turn = await session.runTurn("[mock:ask]", (question) => {
    assert.deepEqual(
      question.options.map(({ name }) => name),
      ["Red", "Blue"],
    );
    return { text: "Mauve" };
  });
  if (turn.getEvents("question").length === 0) return false;
  await waitUntil("the model has the answer", () =>
    bench.readModelRequests().slice(requestCount).join().includes("Mauve"),
  );
  await waitForIdle(session);
  return true;
}

export async function answerMultiSelect({ session, agent }) {
  // Codex's tools have no such parameter.
  if (agent === "codex") return false;
  const turn = await session.runTurn("[mock:ask multiple]", ({ multiple }) => {
    assert(multiple);
    return { optionIds: ["Red", "Blue"] };
  });
  return /Red.*Blue/.test(turn.answer);
}

/** Waits until the session has no turn and no task, and skips its events so far. */
export async function waitForIdle(session) {
  const { seq } = await waitUntil("the session is idle", async () => {
    const before = await session.call("get");
    await sleep(300);
    const after = await session.call("get");
    return after.seq === before.seq && !after.turnId && after.tasks.length === 0 && after;
  });
  session.skipTo(seq);
}

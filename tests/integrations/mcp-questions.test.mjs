// A server's question reaches only the session whose call asked it, also when calls of several sessions overlap.
import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import { test } from "node:test";
import { TestEnvironment, waitUntil } from "./harness.mjs";

/** An agent that calls the tool `server__run` with the prompt as its `name`, and replies with the result. */
const AGENT = `api.agents.register({
  id: "caller",
  name: "Caller",
  async prompt({ prompt }, { tools, emit }) {
    const { content } = await tools.call("server__run", { name: prompt[0].text });
    emit({ sessionUpdate: "agent_message_chunk", content: content[0] });
    return { stopReason: "end_turn" };
  },
});`;

/**
 * A server on loopback whose calls each wait for the test. With `usesCallStream` it sends a question in the response
 * stream of its call. Otherwise it uses the shared stream, which identifies the call no more than standard output does.
 */
async function startServer(t, usesCallStream) {
  const calls = new Map();
  const pendingQuestions = new Map();
  const sharedStream = Promise.withResolvers();
  const send = (stream, message) => stream.write(`data: ${JSON.stringify({ jsonrpc: "2.0", ...message })}\n\n`);
  const request = async (stream, id, method, params) => {
    send(stream, { id, method, params });
    return new Promise((resolve) => pendingQuestions.set(id, resolve));
  };
  const server = http.createServer(async (incoming, response) => {
    response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
    if (incoming.method === "GET") return sharedStream.resolve(response);
    const { id, method, params, result } = JSON.parse(Buffer.concat(await incoming.toArray()));
    const respond = (value) => (send(response, { id, result: value }), response.end());
    if (method === "initialize") return respond({ protocolVersion: "2025-11-25", capabilities: { tools: {} } });
    if (method === "tools/list") return respond({ tools: [{ name: "run" }] });
    if (method !== "tools/call") return (pendingQuestions.get(id)?.(result), response.end());
    const { name } = params.arguments;
    const stream = usesCallStream ? response : await sharedStream.promise;
    calls.set(name, {
      complete: (text = "done") => respond({ content: [{ type: "text", text }] }),
      ask: () => request(stream, name, "elicitation/create", { message: `for ${name}` }),
      withdraw: () => send(stream, { method: "notifications/cancelled", params: { requestId: name } }),
      /** Resolves once the client has handled the earlier messages of the stream. */
      ping: () => request(stream, "ping", "ping"),
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => (server.closeAllConnections(), server.close()));
  return { url: `http://127.0.0.1:${server.address().port}`, calls };
}

/** Returns a function that starts a call in a new session. */
async function startDaemon(t, usesCallStream) {
  const environment = new TestEnvironment(t);
  const { url, calls } = await startServer(t, usesCallStream);
  const permissions = { net: ["127.0.0.1"], "tools.offer": true };
  environment.writePlugin("server", { permissions }, `await registerMcpServer(api, { url: "${url}" });`);
  environment.writePlugin("caller", { permissions: { "tools.call": true } }, AGENT);
  const daemon = await environment.start();
  return async (name) => {
    const { sessionId } = await daemon.call("session/new", { agent: "caller", cwd: environment.getPath("project") });
    await daemon.call("session/prompt", { sessionId, prompt: [{ type: "text", text: name }] });
    const listEvents = (type) => daemon.events.filter((event) => event.sessionId === sessionId && event.type === type);
    const waitForEvent = (type) => waitUntil(`${name} has the event ${type}`, () => listEvents(type)[0]);
    return {
      ...(await waitUntil("the server has the call", () => calls.get(name))),
      cancel: () => daemon.call("session/cancel", { sessionId }).then(() => waitForEvent("turn_ended")),
      async answer() {
        const { requestId } = await waitForEvent("question");
        await daemon.call("session/answer", { sessionId, requestId, values: { name } });
      },
      async listQuestionsAtEnd() {
        await waitForEvent("turn_ended");
        return listEvents("question").map(({ text }) => text);
      },
    };
  };
}

test("a question waits until the calls of other sessions have completed", async (t) => {
  const startCall = await startDaemon(t, false);
  const [first, second] = [await startCall("first"), await startCall("second")];
  const answer = first.ask();
  await first.ping();
  assert.deepEqual(await second.ask(), { action: "cancel" }, "a second question could deadlock");
  second.complete();
  assert.deepEqual(await second.listQuestionsAtEnd(), []);
  await first.answer();
  assert.deepEqual(await answer, { action: "accept", content: { name: "first" } });
  first.complete();
  assert.deepEqual(await first.listQuestionsAtEnd(), ["for first"]);
});

test("the question of a cancelled call, or a withdrawn one, reaches no other session", async (t) => {
  const startCall = await startDaemon(t, false);
  const [withdrawing, other] = [await startCall("withdrawing"), await startCall("other")];
  const answer = withdrawing.ask();
  withdrawing.withdraw();
  await answer;
  withdrawing.complete();
  const cancelled = await startCall("cancelled");
  await cancelled.cancel();
  assert.deepEqual(await cancelled.ask(), { action: "cancel" });
  other.complete();
  assert.deepEqual(await other.listQuestionsAtEnd(), []);
});

test("questions in the response streams of their calls are shown at the same time", async (t) => {
  const startCall = await startDaemon(t, true);
  const calls = [await startCall("first"), await startCall("second")];
  const answers = Promise.all(calls.map((call) => call.ask()));
  for (const call of calls) await call.answer();
  assert.partialDeepStrictEqual(await answers, [{ content: { name: "first" } }, { content: { name: "second" } }]);
  for (const call of calls) call.complete();
  assert.deepEqual(await Promise.all(calls.map((call) => call.listQuestionsAtEnd())), [["for first"], ["for second"]]);
});

import fs from "node:fs";
import http from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { crash } from "./common.mjs";

const AUTHORIZATION = `Basic ${btoa(`opencode:${process.env.OPENCODE_SERVER_PASSWORD}`)}`;
const messages = [];
const permissions = [];
let stream;
let streams = 0;
let isBusy = false;
let resumed = "nothing";
let onReply;
/** Handles the next permission reply in place of its route. */
let interceptReply;

const emit = (type, fields) =>
  stream?.write(`data: ${JSON.stringify({ type, properties: { sessionID: "ses_kept", ...fields } })}\n\n`);
// Heartbeats are comments here, so that only they keep a stream open.
setInterval(() => stream?.write(": still here\n\n"), 50);

function addMessage(role) {
  // Ids wrap around, here after the first turn.
  const id = `msg_${(messages.length + 8) % 10}`;
  const info = { id, sessionID: "ses_kept", role, time: { created: messages.length } };
  const part = { id: `prt_${info.id}`, messageID: info.id, type: "text", text: "" };
  messages.push({ info, parts: [part] });
  emit("message.updated", { info });
  emit("message.part.updated", { part });
  return { info, part };
}

function askPermission(id) {
  emit("permission.asked", { id, permission: "bash", patterns: ["rm old"] });
  return new Promise((resolve) => (onReply = resolve));
}

const TURNS = {
  filtered: () => ({ name: "ContentFilterError", data: { message: "filtered" } }),
  expired: () => ({ name: "APIError", data: { message: "expired", statusCode: 401 } }),
  recall: (sendText) => sendText(`resumed ${resumed}`),
  async crash(sendText) {
    sendText("partial answer");
    await sleep(100);
    crash();
  },
  sendUnknown(sendText) {
    for (let count = 0; count < 10; count++) emit("hologram", {});
    emit("message.part.updated", {});
    sendText("on");
  },
  /** The stream stays open but carries nothing more. */
  gap(sendText) {
    sendText("before, ");
    stream = undefined;
    sendText("in the gap");
  },
  async askInGap(sendText) {
    stream = undefined;
    permissions.push({ id: "per_1", sessionID: "ses_kept", permission: "bash", patterns: ["rm old"] });
    sendText(await new Promise((resolve) => (onReply = resolve)));
  },
  async dropReply(sendText) {
    interceptReply = (response) => response.destroy();
    sendText(await askPermission("per_2"));
  },
  refuseReply() {
    interceptReply = (response) => response.writeHead(500).end("{}");
    return askPermission("per_3");
  },
  async slow(sendText) {
    const before = streams;
    emit("session.idle");
    await sleep(7000);
    sendText(`${streams - before} new streams`);
  },
};

async function runTurn(text) {
  isBusy = true;
  addMessage("user");
  const { info, part } = addMessage("assistant");
  let streamedText = "";
  info.error = await TURNS[text]((delta) => {
    streamedText += delta;
    emit("message.part.delta", { partID: part.id, field: "novel", delta: "not text" });
    emit("message.part.delta", { partID: part.id, field: "text", delta });
  });
  Object.assign(part, { text: streamedText, time: { end: 1 } });
  info.time.completed = 1;
  isBusy = false;
  emit("message.part.updated", { part });
  emit("session.idle");
  emit("session.idle");
}

const ROUTES = {
  "/global/health": () => ({ version: "4.5.6" }),
  "/config/providers": () => ({ providers: [{ id: "fake", models: { one: {} } }], default: { fake: "one" } }),
  "/agent": () => [],
  "/session": () => ({ id: "ses_kept" }),
  "/session/ses_kept": () => {
    resumed = "kept";
    return { id: "ses_kept" };
  },
  "/session/status": () => (isBusy ? { ses_kept: { type: "busy" } } : {}),
  "/session/ses_kept/message": (_, query) => messages.slice(-query.get("limit")),
  "/session/ses_kept/prompt_async": ({ parts }) => void runTurn(parts[0].text),
  "/permission": () => permissions,
  "/permission/per_1/reply": ({ reply }) => onReply(reply),
  "/permission/per_2/reply": ({ reply }) => onReply(reply),
  "/command": () => [],
  "/question": () => [],
};

const server = http.createServer(async (request, response) => {
  if (request.headers.authorization !== AUTHORIZATION) return response.writeHead(401).end();
  const { pathname, searchParams } = new URL(request.url, "http://localhost");
  if (pathname === "/event") {
    streams += 1;
    stream = response.writeHead(200, { "content-type": "text/event-stream" });
    return emit("server.connected");
  }
  const body = JSON.parse(Buffer.concat(await request.toArray()).toString() || "{}");
  if (interceptReply && pathname.endsWith("/reply")) {
    interceptReply(response);
    return (interceptReply = undefined);
  }
  response.end(JSON.stringify(ROUTES[pathname]?.(body, searchParams) ?? {}));
});
server.listen(0, "127.0.0.1", () => {
  const url = `http://127.0.0.1:${server.address().port}`;
  fs.writeFileSync(`${process.env.HOME}/url`, url);
  if (fs.existsSync(`${process.env.HOME}/unresponsive`)) console.error(`waiting for something as ${process.pid}`);
  else console.log(`opencode server listening on ${url}`);
});

import fs from "node:fs";
import { crash, send, serve } from "./common.mjs";

const LOCK = `${process.env.HOME}/lock`;
let resumed = "nothing";

const update = (fields) => send({ method: "session/update", params: { sessionId: "kept", update: fields } });
const sendText = (text) => update({ sessionUpdate: "agent_message_chunk", content: { type: "text", text }, novel: 1 });
const createOption = (kind) => ({ optionId: kind, name: kind, kind });
const ask = async (kinds, title = "rm -r old") => {
  const toolCall = { toolCallId: "call", title, kind: "execute" };
  const { result } = await request("session/request_permission", { toolCall, options: kinds.map(createOption) });
  sendText(result.outcome.optionId ?? result.outcome.outcome);
};

const TURNS = {
  recall: () => sendText(`resumed ${resumed}`),
  ask: () => ask(["allow_once", "reject_once"]),
  /** The request names its call only by the id. */
  async edit() {
    const content = [{ type: "diff", path: "/notes", newText: "new words" }];
    update({ sessionUpdate: "tool_call", toolCallId: "edit", title: "Write notes", kind: "edit", content });
    await request("session/request_permission", {
      toolCall: { toolCallId: "edit" },
      options: [createOption("reject_once")],
    });
  },
  crash() {
    sendText("partial answer");
    crash();
  },
  async sendUnknown() {
    for (let count = 0; count < 10; count++) update({ sessionUpdate: "hologram" });
    send({ method: "session/update", params: null });
    sendText(`${(await request("session/grant_everything", {})).error.code} `);
    await ask(["allow_maybe"]);
    return "moon_phase";
  },
  async escape() {
    sendText("\x1b]0;title\x07\x1b[2Jplain\u202e");
    await ask(["allow_once", "reject_once"], "\x1b[1Aharmless\r");
  },
  /** Holds a lock, and releases it only 300 ms after SIGTERM. */
  lock() {
    fs.writeFileSync(LOCK, "");
    setInterval(() => {}, 1000);
    process.on("SIGTERM", () =>
      setTimeout(() => {
        fs.rmSync(LOCK);
        sendText("too late");
        process.exit(0);
      }, 300),
    );
    return ask(["allow_once"]).then(() => new Promise(() => {}));
  },
  ignoreCancel() {
    sendText(`${process.pid}\n`);
    return new Promise(() => {});
  },
};

const request = serve({
  initialize: () => ({
    protocolVersion: process.argv.includes("--future") ? 99 : 1,
    agentInfo: { version: "4.5.6" },
    agentCapabilities: { loadSession: !process.argv.includes("--no-resume") },
  }),
  "session/new": () => ({ sessionId: "kept" }),
  "session/load"({ sessionId }) {
    if (fs.existsSync(LOCK)) return { error: { code: -32603, message: "another process holds it" } };
    if (sessionId !== "kept") return { error: { code: -32002, message: "no such session" } };
    sendText("replayed history");
    resumed = sessionId;
  },
  async "session/prompt"({ prompt: [{ text }] }) {
    const stopReason = await TURNS[text.split("/").at(-1)]();
    return { stopReason: typeof stopReason === "string" ? stopReason : "end_turn" };
  },
});

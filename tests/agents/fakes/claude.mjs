import { crash, onMessage, send } from "./common.mjs";

const resumed = process.argv.find((argument) => argument.startsWith("--resume="))?.slice(9) ?? "nothing";
let onControlResponse;

const sendText = (text) =>
  send({ type: "assistant", message: { id: "message", content: [{ type: "text", text }] }, novel: 1 });
const result = (fields) => send({ type: "result", subtype: "success", is_error: false, ...fields });

const TURNS = {
  recall: () => sendText(`resumed ${resumed}`),
  crash() {
    sendText("partial answer");
    crash();
  },
  async sendUnknown() {
    for (let count = 0; count < 10; count++) send({ type: "hologram" });
    result({ origin: { kind: "task-notification" } });
    send({ type: "control_request", request_id: "novel", request: { subtype: "can_teleport" } });
    sendText((await new Promise((resolve) => (onControlResponse = resolve))).subtype);
  },
};

onMessage(async ({ type, request_id: id, response, message, uuid }) => {
  if (type === "control_response") return onControlResponse(response);
  if (type === "control_request")
    return send({ type: "control_response", response: { subtype: "success", request_id: id } });
  send({ type: "system", subtype: "init", session_id: resumed === "nothing" ? "kept" : resumed });
  await TURNS[message.content[0].text]();
  result({ user_message_uuids: [uuid] });
});

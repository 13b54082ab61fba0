import { crash, send, serve } from "./common.mjs";

let resumed = "nothing";
let turns = 0;

const notify = (method, params) => send({ method, params: { threadId: "kept", ...params } });
const sendText = (delta) => notify("item/agentMessage/delta", { itemId: "message", delta, novel: 1 });

const TURNS = {
  recall: () => sendText(`resumed ${resumed}`),
  crash() {
    sendText("partial answer");
    crash();
  },
  async sendUnknown() {
    for (let count = 0; count < 10; count++) notify("hologram", {});
    notify("item/started", { item: { id: "item", type: "teleport" } });
    notify("turn/completed", { threadId: "subagent", turn: { id: "other", status: "failed" } });
    sendText(`${(await request("item/teleport/requestApproval", {})).error.code}`);
  },
};

const request = serve({
  initialize: () => ({ userAgent: "fake/4.5.6" }),
  "account/read": () => ({ account: {} }),
  "model/list": () => ({ data: [] }),
  "thread/start": () => ({ thread: { id: "kept" }, model: "fake" }),
  "thread/resume": ({ threadId }) => ({ thread: { id: (resumed = threadId) }, model: "fake" }),
  "turn/start"({ input: [{ text }] }) {
    const turn = { id: `turn-${++turns}`, status: "completed" };
    setImmediate(async () => {
      await TURNS[text]();
      notify("turn/completed", { turn });
    });
    return { turn };
  },
});

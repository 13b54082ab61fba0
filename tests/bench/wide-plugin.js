// The plugin behind wide.py: one command or tool for each feature that is timed.
import { sse } from "@plugd/sdk";

const item = {
  type: "object",
  properties: { path: { type: "string" }, line: { type: "integer", minimum: 1 } },
  required: ["path", "line"],
};

async function countBytes(stream) {
  let total = 0;
  for await (const chunk of stream) total += chunk.length;
  return total;
}

export function activate(api) {
  api.tools.register({
    name: "count",
    description: "Counts locations",
    inputSchema: { type: "object", properties: { locations: { type: "array", items: item } }, required: ["locations"] },
    run: ({ locations }) => String(locations.length),
  });
  api.command("store", async (value) => {
    await api.storage.set("key", value);
    return (await api.storage.get("key")).length;
  });
  api.command("read", async (path) => (await api.fs.readText(path)).length);
  api.command("fetch", async (url) => countBytes((await fetch(url)).body));
  api.command("sse", async (url) => {
    let count = 0;
    for await (const { data } of sse(await fetch(url))) if (data) count++;
    return count;
  });
  api.command("drain", async (bytes) =>
    countBytes((await api.process.spawn("head", ["-c", `${bytes}`, "/dev/zero"])).stdout),
  );
  api.agents.register({
    id: "talker",
    name: "Talker",
    prompt({ prompt }, { emit }) {
      for (let n = 0; n < parseInt(prompt[0].text); n++) {
        emit({ sessionUpdate: "agent_message_chunk", content: { type: "text", text: `word ${n} of the answer, é ` } });
      }
      return { stopReason: "end_turn" };
    },
  });
}

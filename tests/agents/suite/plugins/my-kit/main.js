export function activate(api) {
  const hookCalls = [];
  let delayMs = 0;
  api.tools.register({
    name: "echo",
    description: "Echoes text.",
    inputSchema: { type: "object", properties: { text: { type: "string" } }, required: ["text"] },
    async run({ text }, { sessionId }) {
      await new Promise((resolve) => setTimeout(resolve, delayMs));
      return `echo ${text} for ${sessionId}`;
    },
  });
  api.tools.register({
    name: "interview",
    description: "Asks the user for a city.",
    inputSchema: { type: "object", properties: { text: { type: "string" } } },
    async run(_, { progress, ask }) {
      progress({ progress: 1, total: 2 });
      const requestedSchema = { type: "object", properties: { city: { type: "string" } } };
      return `lives in ${(await ask({ message: "Where?", requestedSchema })).content.city}`;
    },
  });
  api.slash("greet", (name) => ({ prompt: `[mock:quote] «hello ${name}»` }));
  api.hooks.on("before_prompt", ({ prompt: [{ text }] }) =>
    /^\/|hello/.test(text) ? { context: "«from the hook»" } : undefined,
  );
  api.hooks.on("tool_call", () => hookCalls.push("tool_call"));
  api.hooks.on("after_turn", ({ stopReason }) => hookCalls.push(stopReason));
  api.command("take-hook-calls", () => hookCalls.splice(0));
  api.command("set-delay", (value) => (delayMs = value));
}

export function activate(api) {
  api.hooks.on("before_tool", ({ toolCall }) => {
    if (toolCall.locations?.some(({ path }) => /^\/.*\/private$/.test(path))) return { deny: "A private directory." };
    const input = JSON.stringify([toolCall.rawInput, toolCall.locations]);
    if (input.includes("forbidden")) return { deny: "Denied by the test's policy." };
    return toolCall.kind === "execute" && toolCall.rawInput.command.includes("approved") ? { allow: true } : undefined;
  });
}

// Usage: isolate DIR node run.mjs [--source] [--update-docs] [--only PATTERN] PLUGD AGENT
// Runs the scenarios with one real agent, and compares the results with the table in docs/agents.md.
// --source loads the provider from providers/, so that a change needs no build. --update-docs rewrites the table.
import fs from "node:fs";
import os from "node:os";
import { parseArgs } from "node:util";
import * as background from "./background.mjs";
import { Bench, SOURCE_DIRECTORY } from "./bench.mjs";
import * as conversations from "./conversations.mjs";
import * as settings from "./settings.mjs";
import * as specific from "./specific.mjs";
import * as tools from "./tools.mjs";
import * as turns from "./turns.mjs";

const DOCS_PATH = `${SOURCE_DIRECTORY}/docs/agents.md`;
const AGENTS = ["codex", "claude", "opencode", "gemini", "copilot", "kimi"];

/**
 * The table's rows, in the order in which they run. A scenario throws if it fails. It returns `false` if the agent
 * lacks the feature. Those that restart the program come last.
 */
const SCENARIOS = {
  "`session/start` lists commands and modes": settings.startAhead,
  "Streamed text": turns.streamText,
  Reasoning: turns.streamReasoning,
  "Token usage": turns.reportUsage,
  Cost: turns.reportCost,
  Plans: turns.reportPlan,
  Images: turns.sendImage,
  "Allow a command": tools.allowCommand,
  "Reject a command": tools.rejectCommand,
  "Reject with a reason": tools.rejectWithReason,
  "Allow for the session": tools.allowForSession,
  "A failed command is shown as failed": tools.reportFailedCommand,
  "Diffs that agree with the disk": tools.showDiffs,
  "A plugin's tool, also with `HTTP_PROXY`": tools.bypassProxy,
  "A plugin tool's progress and questions": tools.askFromPluginTool,
  "A client's MCP server": tools.callClientServer,
  "An MCP server's form": tools.answerForm,
  "Plugins' hooks and slash commands": tools.runHooks,
  Questions: turns.answerQuestion,
  "Multi-select questions": turns.answerMultiSelect,
  Cancel: turns.cancelTurns,
  Queue: turns.queuePrompt,
  Steer: turns.steerTurn,
  "A model's error": turns.reportModelError,
  "`retry` notices": turns.reportRetries,
  "`rate_limit` notices": turns.reportUsageLimit,
  "Background commands as tasks": background.trackBackgroundCommand,
  "Stop a task": background.stopBackgroundTask,
  "Turns that the agent starts": background.reportAgentTurn,
  "Subagents' tool calls": background.reportSubagent,
  Modes: settings.selectMode,
  "A mode that never asks": settings.neverAsk,
  "Change the mode during a turn": settings.changeModeInTurn,
  "Reasoning effort": settings.setEffort,
  "Choice of models": settings.selectModel,
  "Skills as slash commands": settings.runSkill,
  "Built-in commands beside a hook": settings.runBuiltInCommand,
  "Your own default mode": settings.useDefaultMode,
  "Project trust": settings.askForTrust,
  "Fork at an earlier turn": conversations.forkConversation,
  "List and import conversations": conversations.importConversation,
  "Continue in a moved directory": conversations.moveDirectory,
  "`toolTimeoutSeconds`": tools.applyToolTimeout,
  "`before_tool` for calls that need no approval": tools.applyPolicy,
  "Resume after a restart": conversations.resumeAfterRestart,
  "Isolated accounts": settings.isolateAccounts,
  "No login": settings.reportMissingLogin,
};
const SPECIFIC_SCENARIOS = {
  codex: {
    "Codex's unasked overwrite": specific.showCodexOverwrite,
    "Codex's wait for a slow server": specific.waitForSlowServer,
  },
  claude: {
    "Claude Code's commands and plan": specific.reportClaudeCommands,
    "Claude Code's forks": specific.forkClaudeAtOtherTurns,
    "Claude Code's bypass default": specific.startClaudeWithBypassDefault,
  },
  opencode: { "OpenCode's warm-up and rules": specific.applyOpenCodeRules },
  gemini: { "Gemini's mode change": specific.reportGeminiModeChange },
  kimi: {
    "Kimi's wait for a slow server": specific.waitForSlowServer,
    "Kimi's hook in the user's configuration": specific.applyPolicyToKimi,
  },
};

const formatRow = (cells) => `| ${cells.join(" | ")} |`;

/** Returns the table's cells for each scenario, and a function that writes them back. */
function loadTable() {
  const docs = fs.readFileSync(DOCS_PATH, "utf8");
  const [table] = /^\| Tested \|.*\n(\|.*\n)+/m.exec(docs);
  const [header, separator, ...lines] = table.trimEnd().split("\n");
  const rows = new Map(lines.map((line) => line.slice(2, -2).split(" | ")).map(([name, ...cells]) => [name, cells]));
  for (const name of Object.keys(SCENARIOS))
    rows.getOrInsert(
      name,
      AGENTS.map(() => "?"),
    );
  const save = () => {
    const body = Object.keys(SCENARIOS).map((name) => formatRow([name, ...rows.get(name)]));
    fs.writeFileSync(
      DOCS_PATH,
      docs.replace(table, () => `${[header, separator, ...body].join("\n")}\n`),
    );
  };
  return { rows, save };
}

if (Object.keys(os.networkInterfaces()).some((name) => name !== "lo")) throw new Error("Run this through isolate.");
const options = { source: { type: "boolean" }, "update-docs": { type: "boolean" }, only: { type: "string" } };
const {
  values: flags,
  positionals: [binary, agent],
} = parseArgs({ options, allowPositionals: true });
const bench = await Bench.start(binary, agent, flags.source, [tools.CLIENT_SERVER]);
const results = new Map();
const failures = [];

for (const [name, scenario] of Object.entries({ ...SPECIFIC_SCENARIOS[agent], ...SCENARIOS })) {
  if (flags.only && !new RegExp(flags.only, "i").test(name)) continue;
  const startTime = Date.now();
  try {
    const result = (await scenario(bench)) ?? true;
    results.set(name, result ? "yes" : "no");
    console.log(`${agent}: ${name}: ${results.get(name)} (${Date.now() - startTime} ms)`);
  } catch (error) {
    failures.push(name);
    console.log(`${agent}: ${name}: FAILED\n${error.stack}`);
    const events = bench.daemon.events.filter(({ time }) => time >= startTime).slice(-20);
    for (const { sessionId: _, ...event } of events) console.log(`  ${JSON.stringify(event).slice(0, 500)}`);
    await bench.replaceSession();
  }
}

const table = loadTable();
for (const [name, result] of results) {
  const cells = table.rows.get(name);
  const column = AGENTS.indexOf(agent);
  if (cells && flags["update-docs"]) cells[column] = result;
  if (cells && cells[column] !== result)
    failures.push(`docs/agents.md has "${cells[column]}" for ${name}, not "${result}"`);
}
if (flags["update-docs"]) table.save();
if (failures.length > 0) {
  const { lines } = await bench.daemon.call("plugins/logs", { plugin: bench.providerId });
  console.log(`${lines.map(({ message }) => message.slice(0, 300)).join("\n")}\nFailed:\n${failures.join("\n")}`);
}
await bench.daemon.stop();
process.exit(failures.length > 0 ? 1 : 0);

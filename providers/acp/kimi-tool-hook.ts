// `before_tool` for Kimi Code, which reads hooks only from the user's own files. The user adds one hook there that runs
// the command in `HOOK_VARIABLE`, and so does nothing outside plugd.
import type { Json, ToolCallUpdate } from "@plugd/sdk";
import type { Launch } from "../shared/driver.ts";
import { TOOL_SERVER } from "../shared/mcp-servers.ts";
import { createToolHookCommand } from "../shared/session-files.ts";
import { getHomeDirectory } from "./kimi-sessions.ts";

const HOOK_VARIABLE = "PLUGD_TOOL_HOOK";
/** 600 seconds is the longest timeout that Kimi accepts. */
const HOOK_CONFIG = `[[hooks]]\nevent = "PreToolUse"\ncommand = 'sh -c "$${HOOK_VARIABLE}"'\ntimeout = 600`;
const TOOL_KINDS: Record<string, ToolCallUpdate["kind"]> = {
  Bash: "execute",
  Read: "read",
  ReadMediaFile: "read",
  Write: "edit",
  Edit: "edit",
  Glob: "search",
  Grep: "search",
  FetchURL: "fetch",
  WebSearch: "fetch",
};

interface HookInput {
  tool_name: string;
  tool_call_id: string;
  tool_input: { command?: string; path?: unknown };
}

/** Returns the variables for the user's hook. Warns if a plugin has a `before_tool` hook and the user lacks that one. */
export async function prepareToolHook(launch: Launch): Promise<Record<string, string>> {
  const command = await createToolHookCommand(launch);
  if (!command) return {};
  const path = `${await getHomeDirectory(launch)}/config.toml`;
  const config = await launch.api.fs.readText(path).catch(() => "");
  if (!config.replace(/^\s*#.*/gm, "").includes(HOOK_VARIABLE)) {
    const problem = "The plugins' before_tool hooks do not see the tool calls that Kimi Code runs without asking.";
    launch.reporter.notice("warning", `${problem} To include them, add this to ${path}:\n${HOOK_CONFIG}`);
  }
  return { [HOOK_VARIABLE]: command };
}

export async function runToolHook(
  { reporter }: Launch,
  runningCalls: ReadonlyMap<string, ToolCallUpdate>,
  body: unknown,
): Promise<Json> {
  const { tool_name: name, tool_call_id: nativeId, tool_input: rawInput } = body as HookInput;
  // The host itself runs the hooks for these.
  if (reporter.offeredTools.some((tool) => name === `mcp__${TOOL_SERVER}__${tool}`)) return {};
  // Over ACP, the turn's number precedes the id.
  const toolCallId = runningCalls.keys().find((id) => id.endsWith(`:${nativeId}`)) ?? crypto.randomUUID();
  const kind = TOOL_KINDS[name] ?? "other";
  const { command, path } = rawInput;
  const locations = typeof path === "string" ? [{ path }] : undefined;
  const title = (kind === "execute" && command) || name;
  const result = await reporter.checkToolCall({ toolCallId, title, name, kind, rawInput, locations });
  if (result.decision !== "deny") return {};
  return { hookSpecificOutput: { permissionDecision: "deny", permissionDecisionReason: result.reason } };
}

// `before_tool` through a `PreToolUse` hook, which is configured for this process only.
import type { Json, JsonRpcPeer, ToolCall } from "@plugd/sdk";
import { listPatchedPaths, resolvePath } from "../shared/diffs.ts";
import type { Launch } from "../shared/driver.ts";
import { TOOL_SERVER } from "../shared/mcp-servers.ts";
import type { Page } from "./protocol.ts";

/** The host limits each `before_tool` hook itself. */
const HOOK_TIMEOUT_SECONDS = 3600;

interface HookInput {
  tool_name: string;
  tool_use_id: string;
  tool_input: { command?: string; path?: string };
  cwd: string;
}

export function createHookArgs(command: string): string[] {
  const handler = `{type="command",command=${JSON.stringify(command)},timeout=${HOOK_TIMEOUT_SECONDS},onFailure="block"}`;
  return ["--config", `hooks.PreToolUse=[{matcher=".*",hooks=[${handler}]}]`];
}

/** Returns the thread configuration that trusts this hook, and none that the user has not reviewed. */
export async function getHookTrustConfig(codex: JsonRpcPeer, cwd: string, command: string): Promise<object> {
  type Entry = { hooks: { key: string; command?: string; currentHash: string }[] };
  const { data } = await codex.request<Page<Entry>>("hooks/list", { cwds: [cwd] });
  const hook = data?.[0]?.hooks.find((candidate) => candidate.command === command);
  if (!hook) throw new Error("a plugin has a before_tool hook, but hooks are disabled in Codex's configuration");
  return { "hooks.state": { [hook.key]: { trusted_hash: hook.currentHash } } };
}

export async function runToolHook({ reporter }: Launch, body: unknown): Promise<Json> {
  const input = body as HookInput;
  const call = { toolCallId: input.tool_use_id, name: input.tool_name, rawInput: input.tool_input };
  const result = await reporter.checkToolCall({ ...call, ...describeTool(input, reporter.offeredTools) });
  if (result.decision !== "deny") return {};
  // Codex creates no item for a call that a hook denies.
  reporter.reportToolCall({ ...call, ...describeTool(input, reporter.offeredTools), status: "failed" });
  const denial = { permissionDecision: "deny", permissionDecisionReason: result.reason };
  return { hookSpecificOutput: { hookEventName: "PreToolUse", ...denial } };
}

function describeTool(
  { tool_name: name, tool_input: input, cwd }: HookInput,
  offeredTools: string[],
): Omit<ToolCall, "toolCallId"> {
  if (name === "Bash") return { title: input.command ?? name, kind: "execute" };
  if (name === "view_image")
    return { title: name, kind: "read", locations: [{ path: resolvePath(cwd, input.path ?? "") }] };
  if (name === "apply_patch") {
    const locations = listPatchedPaths(input.command).map((path) => ({ path: resolvePath(cwd, path) }));
    return { title: `Edit ${locations.map(({ path }) => path).join(", ")}`, kind: "edit", locations };
  }
  const normalize = (text: string): string => text.replace(/\W/g, "_");
  const tool = offeredTools.find((offered) => normalize(name) === normalize(`mcp__${TOOL_SERVER}__${offered}`));
  return { title: tool ?? name, kind: "other", _meta: tool ? { tool } : undefined };
}

// OpenCode's tool parts as tool calls, and its failures as stop reasons.
import type { StopReason, ToolCall, ToolCallContent } from "@plugd/sdk";
import { parseImageUrl, toTextContent } from "../shared/content.ts";
import { type FileEdit, listPatchedPaths, parseUnifiedDiff } from "../shared/diffs.ts";
import { AgentError, createModelError } from "../shared/errors.ts";
import { TOOL_SERVER } from "../shared/mcp-servers.ts";
import type { Failure, FileChanges, Part, ToolInput } from "./protocol.ts";

const TOOL_KINDS: Record<string, ToolCall["kind"]> = {
  bash: "execute",
  read: "read",
  edit: "edit",
  write: "edit",
  apply_patch: "edit",
  glob: "search",
  grep: "search",
  list: "search",
  webfetch: "fetch",
  websearch: "fetch",
  task: "think",
};

/** By a message's `finish`, or by the name of its error. */
export const STOP_REASONS = new Map<string, StopReason>([
  ["length", "max_tokens"],
  ["content-filter", "refusal"],
  ["MessageAbortedError", "cancelled"],
  ["MessageOutputLengthError", "max_tokens"],
  ["ContentFilterError", "refusal"],
]);

/** Throws for a failure that is not a stop reason. */
export function toStopReason({ name, data }: Failure): StopReason {
  const reason = STOP_REASONS.get(name);
  if (reason) return reason;
  const text = data?.message?.split("\n    at ")[0] ?? name;
  if (name === "ContextOverflowError") throw new AgentError("context_too_long", text);
  throw createModelError(text, name === "ProviderAuthError" ? 401 : data?.statusCode);
}

/** `diffs` are those that were computed from the disk before the call ran. */
export function toToolCall({ tool, callID, state }: Part, diffs?: ToolCallContent[]): ToolCall {
  const { input, status, metadata } = state;
  const hasFailed = status === "error" || Boolean(metadata?.exit);
  const isNewFile = tool === "write" && metadata?.exists === false;
  const newFile: ToolCallContent = { type: "diff", path: input.filePath ?? "", newText: input.content ?? "" };
  const changes = diffs ?? (isNewFile ? [newFile] : parseFileChanges(metadata, input.filePath));
  return {
    toolCallId: callID,
    name: tool,
    ...describeTool(tool, input),
    status: hasFailed ? "failed" : status === "completed" ? status : "in_progress",
    rawInput: input,
    content: toTextContent(state.error) ?? changes ?? toOutputContent(state),
  };
}

function toOutputContent({ output, attachments = [] }: Part["state"]): ToolCallContent[] | undefined {
  const images = attachments.flatMap(({ url }) => parseImageUrl(url));
  if (images.length === 0) return toTextContent(output);
  return [...(toTextContent(output) ?? []), ...images.map((content) => ({ type: "content", content }) as const)];
}

export function describeTool(tool: string, input: ToolInput): Omit<ToolCall, "toolCallId"> {
  if (tool.startsWith(`${TOOL_SERVER}_`)) {
    const name = tool.slice(TOOL_SERVER.length + 1);
    return { title: name, kind: "other", _meta: { tool: name } };
  }
  const subject = input.filePath ?? input.pattern ?? input.url ?? input.query ?? input.description;
  const directPath = input.filePath ?? (TOOL_KINDS[tool] === "search" ? input.path : undefined);
  const paths = directPath ? [directPath] : listPatchedPaths(tool === "apply_patch" ? input.patchText : undefined);
  return {
    title: tool === "bash" && input.command ? input.command : subject ? `${tool} ${subject}` : tool,
    kind: TOOL_KINDS[tool] ?? "other",
    locations: paths.length > 0 ? paths.map((path) => ({ path })) : undefined,
  };
}

export function toFileEdit({ tool, state: { input } }: Part, path: string): FileEdit | undefined {
  const { content = "", oldString = "", newString = "", replaceAll } = input;
  if (tool === "write") return { path, content };
  return tool === "edit" ? { path, oldString, newString, replaceAll } : undefined;
}

/** OpenCode removes the common indentation from these diffs, so they are only a fallback. */
export function parseFileChanges(changes: FileChanges | undefined, path?: string): ToolCallContent[] | undefined {
  if (changes?.files) return changes.files.flatMap(({ filePath, patch }) => parseUnifiedDiff(filePath, patch ?? ""));
  return changes?.diff ? parseUnifiedDiff(changes.filepath ?? path ?? "", changes.diff) : undefined;
}

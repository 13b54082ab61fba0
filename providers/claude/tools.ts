// Claude Code's tools, as tool calls and plans.
import type { PlanEntry, ToolCall } from "@plugd/sdk";
import { createPlanEntry } from "../shared/content.ts";
import type { FileEdit } from "../shared/diffs.ts";
import { TOOL_SERVER } from "../shared/mcp-servers.ts";
import type { ToolInput, ToolOutcome } from "./protocol.ts";

const PLUGIN_TOOL_PREFIX = `mcp__${TOOL_SERVER}__`;

export function toToolCall(toolCallId: string, name: string, input: ToolInput): ToolCall {
  // The plan is sent once, as a message.
  const rawInput = name === "ExitPlanMode" ? { ...input, plan: undefined } : input;
  return { toolCallId, name, rawInput, ...describeTool(name, input) };
}

function describeTool(name: string, input: ToolInput): Omit<ToolCall, "toolCallId"> {
  const path = input.file_path ?? input.notebook_path ?? "";
  switch (name) {
    case "Bash":
    case "Monitor":
      return { title: input.command ?? name, kind: "execute" };
    case "Read":
      return { title: `${name} ${path}`, kind: "read", locations: [{ path }] };
    case "Write":
    case "Edit":
    case "NotebookEdit":
      return { title: `${name} ${path}`, kind: "edit", locations: [{ path }] };
    case "Glob":
    case "Grep":
      return {
        title: `${name} ${input.pattern}`,
        kind: "search",
        locations: input.path ? [{ path: input.path }] : undefined,
      };
    case "WebFetch":
    case "WebSearch":
      return { title: `${name} ${input.url ?? input.query}`, kind: "fetch" };
    case "Agent":
    case "Task":
      return { title: `Subagent: ${input.description}`, kind: "think" };
    case "ExitPlanMode":
      return { title: "Start on the plan", kind: "switch_mode" };
    default: {
      if (!name.startsWith(PLUGIN_TOOL_PREFIX)) return { title: name, kind: "other" };
      const tool = name.slice(PLUGIN_TOOL_PREFIX.length);
      return { title: tool, kind: "other", _meta: { tool } };
    }
  }
}

export function toFileEdit(name: string, input: ToolInput): FileEdit | undefined {
  const { file_path: path = "", content = "", old_string: oldString = "", new_string: newString = "" } = input;
  if (name === "Write") return { path, content };
  return name === "Edit" ? { path, oldString, newString, replaceAll: input.replace_all } : undefined;
}

/** Claude Code has no event for its plan, only tools that change a to-do list. */
export class TodoList {
  #entries = new Map<string, PlanEntry>();

  clear(): void {
    this.#entries.clear();
  }

  /** Applies a call that succeeded. Returns the whole plan if the call changed it. */
  applyCall(name: string, input: ToolInput, outcome: ToolOutcome | undefined): PlanEntry[] | undefined {
    if (name === "TodoWrite") {
      const todos = input.todos ?? [];
      this.#entries = new Map(
        todos.map(({ content, status }, index) => [`${index}`, createPlanEntry(content, status)]),
      );
    } else if (name === "TaskCreate" || name === "TaskUpdate") {
      const id = input.taskId ?? outcome?.task?.id ?? "";
      const previous = this.#entries.get(id);
      const subject = input.subject ?? previous?.content ?? `Task ${id}`;
      if (input.status === "deleted") this.#entries.delete(id);
      else this.#entries.set(id, createPlanEntry(subject, input.status ?? previous?.status));
    } else {
      return undefined;
    }
    return [...this.#entries.values()];
  }
}

// Kimi Code's dialect.
import type * as acp from "@agentclientprotocol/sdk";
import type { Json, ToolCallContent, ToolCallUpdate } from "@plugd/sdk";
import { parseJsonLines } from "../shared/content.ts";
import { isEmptyDiff, previewEdit, resolvePath } from "../shared/diffs.ts";
import type { Checkpoint } from "../shared/driver.ts";
import { SERVER_START_TIMEOUT_MS } from "../shared/mcp-servers.ts";
import { withTimeout } from "../shared/timeout.ts";
import type { AgentQuestion } from "../shared/user-requests.ts";
import { type Invocation, Dialect } from "./dialect.ts";
import { findTaskPid, forkSession } from "./kimi-sessions.ts";
import { prepareToolHook, runToolHook } from "./kimi-tool-hook.ts";
import { stopProcessGroup } from "./process-groups.ts";

/** Kimi sends a turn's usage just after its end. */
const LATE_USAGE_TIMEOUT_MS = 500;

interface ToolInput {
  questions?: AgentQuestion[];
  run_in_background?: boolean;
  subagent_type?: string;
  description?: string;
  command?: string;
  prompt?: string;
  path?: string;
  content?: string;
  mode?: string;
  old_string?: string;
  new_string?: string;
  replace_all?: boolean;
}

export class KimiDialect extends Dialect {
  override readonly acceptsCommandContext = true;
  override readonly hasCheckpoints = true;
  override readonly agentTurnIdleMs = 120_000;

  /** The diff of each running edit, computed from the disk before the write. */
  readonly #diffs = new Map<string, ToolCallContent[] | undefined>();
  #onUsage: (() => void) | undefined;
  /** No other update has followed the last usage. */
  #isUsageLatest = false;

  override async prepare(): Promise<Invocation> {
    const { trust, toolTimeoutMs, getEnv } = this.launch;
    const isApproved = trust.isTrusted && trust.files.length > 0;
    const env = {
      KIMI_MCP_TOOL_TIMEOUT_MS: String(toolTimeoutMs),
      // By default a prompt goes to the model after 2 seconds, without the tools of a server that is still starting.
      KIMI_MCP_STARTUP_WAIT_MS: (await getEnv("KIMI_MCP_STARTUP_WAIT_MS")) ?? String(SERVER_START_TIMEOUT_MS),
      KIMI_CODE_TRUST_WORKSPACE: isApproved ? "1" : "0",
    };
    return { env: { ...env, ...(await prepareToolHook(this.launch)) } };
  }

  override handleToolHook(body: unknown): Promise<Json> {
    return runToolHook(this.launch, this.host.runningCalls, body);
  }

  override interceptUpdate(update: acp.SessionUpdate): boolean {
    const { reporter } = this.launch;
    this.#isUsageLatest = update.sessionUpdate === "usage_update";
    if (update.sessionUpdate === "usage_update") {
      reporter.emit({ sessionUpdate: "usage_update", used: update.used, size: update.size });
      this.#onUsage?.();
      this.host.endAgentTurn();
      return true;
    }
    // Kimi's own text, such as a command's output, does not begin a turn.
    if (update.sessionUpdate !== "agent_message_chunk" || !update.messageId?.startsWith("local_")) return false;
    const text = update.content.type === "text" ? update.content.text : "";
    if (text.startsWith("Compaction completed.")) reporter.reportCompaction();
    else reporter.writeChunk("message", update.messageId, text);
    return true;
  }

  override async completeToolCall(update: ToolCallUpdate, call: ToolCallUpdate): Promise<ToolCallUpdate> {
    const { reporter } = this.launch;
    const { toolCallId, status } = update;
    const parentToolCallId = call.parentToolCallId ?? this.#findParentId(update.content);
    const input = (call.rawInput ?? parseInput(call, parentToolCallId !== undefined)) as ToolInput | undefined;
    // The call of a background task stays in progress until the task ends.
    if (status === "in_progress" && input?.run_in_background) {
      const kind = call.kind === "execute" ? "command" : "subagent";
      reporter.addTask({ taskId: toolCallId, title: input.command ?? input.description ?? "Task", kind, toolCallId });
    }
    const isFinished = status === "completed" || status === "failed";
    if (isFinished) reporter.endTask(toolCallId, status);

    if (call.kind === "edit" && input?.path && !isFinished && !this.#diffs.has(toolCallId)) {
      this.#diffs.set(toolCallId, await this.#previewEdit(input.path, input));
    }
    const content = status === "failed" ? undefined : this.#diffs.get(toolCallId);
    if (isFinished) this.#diffs.delete(toolCallId);
    const rawInput = call.rawInput ? undefined : input;
    return {
      ...update,
      ...(parentToolCallId && { parentToolCallId }),
      ...(rawInput && { rawInput }),
      ...(content && { content }),
    };
  }

  override fork(source: Checkpoint, cwd: string): Promise<string> {
    return forkSession(this.launch, this.host, source, cwd);
  }

  override async stopTask(taskId: string, sessionId: string): Promise<void> {
    const pid = await findTaskPid(this.launch, sessionId, taskId);
    if (!pid) throw new Error("Kimi Code cannot stop a single subagent. Closing the session stops all of its tasks.");
    await stopProcessGroup(this.launch, pid);
  }

  override async finishTurn(): Promise<void> {
    if (this.#isUsageLatest) return;
    await withTimeout(LATE_USAGE_TIMEOUT_MS, new Promise<void>((resolve) => (this.#onUsage = resolve)), () => {});
  }

  /** Kimi sends its questions as a form with the fields `q0`, `q0_other`, `q1` and so on. */
  override answerElicitation(request: acp.CreateElicitationRequest, signal: AbortSignal): Promise<object> | undefined {
    const call = this.host.runningCalls.get((request as { toolCallId?: string }).toolCallId ?? "");
    const questions = (call?.rawInput as ToolInput | undefined)?.questions;
    return questions && this.#askQuestions(questions, signal);
  }

  async #askQuestions(questions: AgentQuestion[], signal: AbortSignal): Promise<object> {
    const answers = await this.launch.reporter.user.askQuestions(questions, signal);
    if (!answers) return { action: "decline" };
    const fields = questions.flatMap(({ options, multi_select: isMultiple }, index) => {
      const isOption = (answer: string): boolean => options?.some(({ label }) => label === answer) ?? false;
      const labels = answers[index]?.filter(isOption) ?? [];
      const text = answers[index]?.find((answer) => !isOption(answer));
      return [
        [`q${index}`, isMultiple ? labels : labels[0]],
        [`q${index}_other`, text],
      ];
    });
    return { action: "accept", content: Object.fromEntries(fields) };
  }

  /** Kimi edits without asking in a Git work tree, so the write can precede this read. Then there is no diff. */
  async #previewEdit(path: string, input: ToolInput): Promise<ToolCallContent[] | undefined> {
    const { content, old_string: oldString, new_string: newString = "", replace_all: replaceAll } = input;
    const edit = oldString === undefined ? content !== undefined && { content } : { oldString, newString, replaceAll };
    if (!edit || input.mode === "append") return undefined;
    const diffs = await previewEdit(this.launch.api, { path: resolvePath(this.cwd, path), ...edit });
    return diffs?.some(isEmptyDiff) ? undefined : diffs;
  }

  /** A subagent's permission request names the subagent by its description. */
  #findParentId(content: ToolCallContent[] | undefined): string | undefined {
    const texts = getTexts(content);
    const isParent = ({ rawInput }: ToolCallUpdate): boolean => {
      const { prompt, description } = (rawInput ?? {}) as ToolInput;
      return prompt !== undefined && texts.includes(`sub agent · ${description}`);
    };
    return this.host.runningCalls.values().find(isParent)?.toolCallId;
  }
}

/** Until a call runs, its text is its input as JSON. A subagent's request has only the text of its command. */
function parseInput({ kind, content }: ToolCallUpdate, isSubagent: boolean): ToolInput | undefined {
  const text = getTexts(content)[0] ?? "";
  if (isSubagent) return kind === "execute" ? { command: text } : undefined;
  return text.endsWith("}") ? parseJsonLines<ToolInput>(text)[0] : undefined;
}

function getTexts(content: ToolCallContent[] = []): string[] {
  return content.flatMap((entry) =>
    entry.type === "content" && entry.content.type === "text" ? entry.content.text : [],
  );
}

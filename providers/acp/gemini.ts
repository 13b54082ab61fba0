// Gemini CLI's dialect.
import type * as acp from "@agentclientprotocol/sdk";
import type { Conversation, PermissionOption, ToolCallUpdate } from "@plugd/sdk";
import { resolvePath } from "../shared/diffs.ts";
import { sleep } from "../shared/timeout.ts";
import { type Invocation, Dialect } from "./dialect.ts";
import {
  type RecordedCall,
  copyChatIfNeeded,
  findChatFile,
  isUserText,
  listChats,
  readRecordedCall,
} from "./gemini-chats.ts";
import { stopProcessGroup, waitForProcessGroup } from "./process-groups.ts";
import { createPolicyArgs } from "./gemini-policy.ts";

/** Gemini records a call's result just after it has sent the update. */
const RECORD_POLL_INTERVAL_MS = 20;
const MAX_RECORD_POLLS = 25;
/** What Gemini's default rules allow without asking. */
const READ_ONLY_KINDS = new Set<ToolCallUpdate["kind"]>(["read", "search", "think"]);

export class GeminiDialect extends Dialect {
  override readonly hasCheckpoints = true;

  #chatFile: string | undefined;
  /** The process group of each background command, by its call's id. */
  readonly #groupIds = new Map<string, number>();
  #mode = "default";

  /** Gemini then asks about every call, and its modes that do not ask are applied here. */
  get #asksAboutAll(): boolean {
    return this.launch.setup?.hasToolHooks ?? false;
  }

  override async prepare(): Promise<Invocation> {
    const { trust, setup, reporter } = this.launch;
    // Gemini uses no MCP server in a directory that it does not trust. One without configuration has nothing to run.
    const env = { GEMINI_CLI_TRUST_WORKSPACE: String(trust.isTrusted) };
    if (setup && !trust.isTrusted) {
      reporter.notice(
        "warning",
        "In an untrusted project, Gemini CLI has no MCP servers and none of the plugins' tools.",
      );
    }
    this.copyId = await copyChatIfNeeded(this.launch);
    return { env, args: this.#asksAboutAll ? await createPolicyArgs(this.launch) : [] };
  }

  /** Gemini reports mode changes and retries as text. */
  override interceptUpdate(update: acp.SessionUpdate): boolean {
    if (update.sessionUpdate !== "agent_message_chunk" && update.sessionUpdate !== "agent_thought_chunk") return false;
    const text = update.content.type === "text" ? update.content.text : "";
    const [, mode] = /^\[MODE_UPDATE\] (\w+)$/.exec(text) ?? [];
    if (mode) {
      if (mode === "plan" || this.#mode === "plan" || !this.#asksAboutAll) this.#mode = mode;
      this.host.reportMode(this.#mode);
      return true;
    }
    if (update.sessionUpdate !== "agent_thought_chunk") return false;
    const [, attempt, maxAttempts, reason, seconds] =
      /^\[Retry (\d+)\/(\d+)\] (.*)\. Retrying in (\d+)s\.\.\.$/s.exec(text) ?? [];
    const { reporter } = this.launch;
    if (reason)
      reporter.reportRetry(reason, {
        attempt: Number(attempt),
        maxAttempts: Number(maxAttempts),
        delayMs: Number(seconds) * 1000,
      });
    else if (update._meta?.retry) reporter.reportRetry("the response was interrupted");
    return Boolean(reason || update._meta?.retry);
  }

  override async completeToolCall(
    update: ToolCallUpdate,
    call: ToolCallUpdate,
    sessionId: string,
  ): Promise<ToolCallUpdate> {
    const needsResult = update.status === "completed" && call.kind === "execute";
    if (call.rawInput && !needsResult) return this.#addSearchLocation(update, call.rawInput);
    const record = await this.#readCall(sessionId, update.toolCallId, needsResult).catch((error) => {
      console.warn(`Could not read Gemini CLI's record of the call ${update.toolCallId}: ${error}`);
    });
    if (!record)
      return call.kind === "execute" && !call.rawInput ? { ...update, rawInput: { command: call.title } } : update;

    // These lines follow the command's output.
    const output = record.result?.[0]?.functionResponse?.response?.output ?? "";
    const trailer =
      /(?:\n(?:Error|Exit Code|Signal|Background PIDs|Process Group PGID): .*)*\n<\/untrusted_context>\s*$/.exec(
        output.slice(-1000),
      )?.[0] ?? "";
    const exitCode = Number(/^Exit Code: (\d+)$/m.exec(trailer)?.[1] ?? 0);
    const hasFailed = needsResult && (exitCode !== 0 || /^Signal: /m.test(trailer));
    if (needsResult && record.args.is_background === true) void this.#trackBackgroundCommand(call, output);
    return {
      ...this.#addSearchLocation(update, record.args),
      name: record.name,
      rawInput: record.args,
      ...(hasFailed && { status: "failed", rawOutput: { exitCode } }),
    };
  }

  override filterPermissionOptions(call: ToolCallUpdate, options: PermissionOption[]): PermissionOption[] | undefined {
    if (!this.#asksAboutAll) return options;
    const isAllowedEdit = this.#mode === "autoEdit" && call.kind === "edit";
    if (this.#mode === "yolo" || isAllowedEdit || READ_ONLY_KINDS.has(call.kind)) return undefined;
    // Gemini would stop asking, and the hooks would not see such calls.
    return options.filter(({ kind }) => kind !== "allow_always");
  }

  override selectMode(modeId: string): string {
    this.#mode = modeId;
    return this.#asksAboutAll && modeId !== "plan" ? "default" : modeId;
  }

  override isUserText(text: string): boolean {
    return isUserText(text);
  }

  override listConversations(cwd: string): Promise<Conversation[]> {
    return listChats(this.launch, cwd);
  }

  override stopTask(taskId: string): Promise<void> {
    return stopProcessGroup(this.launch, this.#groupIds.get(taskId) ?? NaN);
  }

  /** Each of Gemini's updates of a search has an empty list of locations. */
  #addSearchLocation(update: ToolCallUpdate, input: unknown): ToolCallUpdate {
    const { dir_path: directory } = input as { dir_path?: unknown };
    if (update.kind !== "search" || update.locations?.length || typeof directory !== "string") return update;
    return { ...update, locations: [{ path: resolvePath(this.cwd, directory) }] };
  }

  async #readCall(sessionId: string, toolCallId: string, needsResult: boolean): Promise<RecordedCall | undefined> {
    for (let pollCount = 0; pollCount < MAX_RECORD_POLLS; pollCount++) {
      this.#chatFile ??= await findChatFile(this.launch, sessionId, this.cwd);
      if (!this.#chatFile) return undefined;
      const record = await readRecordedCall(this.launch, this.#chatFile, toolCallId);
      if (record && (record.result || !needsResult)) return record;
      await sleep(RECORD_POLL_INTERVAL_MS);
    }
    return undefined;
  }

  /** Gemini does not report the end of a background command, so a shell waits for its process group. */
  async #trackBackgroundCommand({ toolCallId, title = "" }: ToolCallUpdate, output: string): Promise<void> {
    const { reporter } = this.launch;
    const groupId = Number(/\(PID: (\d+)\)/.exec(output)?.[1]);
    if (!groupId) return;
    this.#groupIds.set(toolCallId, groupId);
    reporter.addTask({ taskId: toolCallId, title, kind: "command", toolCallId });
    try {
      await waitForProcessGroup(this.launch, groupId);
      reporter.endTask(toolCallId, "ended");
    } catch (error) {
      console.warn(`Could not wait for the background command ${groupId}: ${error}`);
    }
  }
}

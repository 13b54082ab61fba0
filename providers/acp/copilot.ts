// GitHub Copilot CLI's dialect.
import type * as acp from "@agentclientprotocol/sdk";
import { type Json, type ToolCallUpdate, spawnJsonRpc } from "@plugd/sdk";
import { parseJsonLines } from "../shared/content.ts";
import type { Checkpoint } from "../shared/driver.ts";
import { AgentError, createModelError, getErrorMessage } from "../shared/errors.ts";
import { listMcpServers } from "../shared/mcp-servers.ts";
import { createToolHookCommand, writeSessionFile } from "../shared/session-files.ts";
import { isolateFromProject } from "../shared/trust.ts";
import { type DialectHost, type Invocation, Dialect } from "./dialect.ts";

const META_KEY = "github.com/copilot";
const EVENTS = [
  "assistant.turn_retry",
  "model.call_failure",
  "session.compaction_complete",
  "session.error",
  "session.idle",
  "subagent.started",
];
/** The host limits each `before_tool` hook itself. */
const HOOK_TIMEOUT_SECONDS = 3600;
const FORK_TIMEOUT_MS = 60_000;

interface SessionEvent {
  type: string;
  agentId?: string;
  data: {
    message?: string;
    errorMessage?: string;
    statusCode?: number;
    retryAttempt?: number;
    success?: boolean;
    toolCallId?: string;
    executionMode?: string;
  };
}

export class CopilotDialect extends Dialect {
  override readonly hasCheckpoints = true;
  override readonly agentTurnIdleMs = 120_000;
  override readonly clientMeta = { [META_KEY]: { events: EVENTS } };

  /** The call that started each subagent, by the subagent's id. */
  readonly #parentIds = new Map<string, string>();
  /** The calls that wait for a subagent. */
  readonly #foregroundCallIds = new Set<string>();
  readonly #checkedCallIds = new Set<string>();
  #lastModelFailure: SessionEvent["data"] = {};
  /** Copilot ends a failed turn normally. */
  #failure: SessionEvent["data"] | undefined;

  override async prepare(): Promise<Invocation> {
    const { launch } = this;
    const { setup, trust, forkOf, toolTimeoutMs: timeout } = launch;
    if (!setup) return {};
    // Over ACP, Copilot runs the hooks of its working directory whether or not it trusts it.
    if (!trust.isTrusted) ({ directory: this.cwd, instruction: this.instruction } = await isolateFromProject(launch));
    if (forkOf) this.copyId = await this.#fork(forkOf);

    // The session's own `mcpServers` have no timeout, and those of the type `stdio` are dropped.
    const servers = listMcpServers(setup).map(({ name, ...server }) => [
      name,
      { args: [], ...server, tools: ["*"], timeout },
    ]);
    const config = JSON.stringify({ mcpServers: Object.fromEntries(servers) });
    const args = ["--additional-mcp-config", `@${await writeSessionFile(launch, "mcp-servers.json", config)}`];
    this.hasMcpServers = true;

    const hookCommand = await createToolHookCommand(launch);
    if (!hookCommand) return { args };
    const hooks = { preToolUse: [{ type: "command", bash: hookCommand, timeoutSec: HOOK_TIMEOUT_SECONDS }] };
    await writeSessionFile(launch, "plugin/plugin.json", JSON.stringify({ name: "plugd", hooks: "hooks.json" }));
    const path = await writeSessionFile(launch, "plugin/hooks.json", JSON.stringify({ version: 1, hooks }));
    return { args: [...args, "--plugin-dir", path.slice(0, path.lastIndexOf("/"))] };
  }

  override attach(host: DialectHost): void {
    super.attach(host);
    host.peer.onNotification(`${META_KEY}/sessionEvent`, (event: SessionEvent) =>
      host.enqueue(() => this.#handleEvent(event)),
    );
  }

  /** The file may contain comments. */
  override async readDefaultMode(): Promise<string | undefined> {
    const text = await this.launch.api.fs.readText(`${await this.#getHomeDirectory()}/settings.json`).catch(() => "");
    return /"defaultMode"\s*:\s*"(plan|autopilot)"/.exec(text.replace(/^\s*\/\/.*|\/\*.*?\*\//gm, ""))?.[1];
  }

  /** Loading a session in the project would run its hooks. */
  override getHistoryDirectory(): string {
    return this.cwd;
  }

  override interceptUpdate(update: acp.SessionUpdate): boolean {
    if (update.sessionUpdate !== "agent_message_chunk" && update.sessionUpdate !== "agent_thought_chunk") return false;
    const text = update.content.type === "text" ? update.content.text : "";
    // Copilot repeats these events as text.
    if (this.#failure && text.startsWith("Error: ")) return true;
    if (/^Info: .* Retrying\.\.\.$/.test(text)) return true;
    // A subagent's text is not marked, but the main agent writes none while it waits for one.
    const parentId = [...this.#foregroundCallIds].findLast((id) => this.host.runningCalls.has(id));
    if (parentId)
      this.launch.reporter.writeChunk(
        update.sessionUpdate === "agent_message_chunk" ? "message" : "thought",
        parentId,
        text,
        parentId,
      );
    return parentId !== undefined;
  }

  override completeToolCall(update: ToolCallUpdate): ToolCallUpdate {
    const agentId = (update._meta as Record<string, { agentId?: string }> | undefined)?.[META_KEY]?.agentId;
    const parentToolCallId = this.#parentIds.get(agentId ?? "");
    const results = (update.rawOutput as { contents?: { type: string; exitCode?: number }[] } | undefined)?.contents;
    const hasFailed = results?.some(({ type, exitCode }) => type === "shell_exit" && exitCode !== 0);
    return { ...update, ...(parentToolCallId && { parentToolCallId }), ...(hasFailed && { status: "failed" }) };
  }

  override async finishTurn(): Promise<void> {
    const failure = this.#failure;
    this.#failure = undefined;
    this.#checkedCallIds.clear();
    if (failure) throw createModelError(failure.message ?? "The turn failed.", failure.statusCode);
  }

  /** The hook's input has no id, so its call is the first unchecked one with the same arguments. */
  override async handleToolHook(body: unknown): Promise<Json> {
    const { toolName: name, toolArgs: rawInput } = body as { toolName: string; toolArgs: unknown };
    const call = this.host.runningCalls
      .values()
      .find(
        (running) =>
          !this.#checkedCallIds.has(running.toolCallId) &&
          JSON.stringify(running.rawInput) === JSON.stringify(rawInput),
      );
    const toolCallId = call?.toolCallId ?? crypto.randomUUID();
    this.#checkedCallIds.add(toolCallId);
    const kind = name === "bash" ? "execute" : "other";
    // The hook's request can overtake the update that announces the call.
    const { path, paths } = (rawInput ?? {}) as { path?: unknown; paths?: unknown };
    const locations = [path, paths].flat().flatMap((entry) => (typeof entry === "string" ? { path: entry } : []));
    const toolCall = { title: name, kind, locations, ...call, toolCallId, name, rawInput } as const;
    const result = await this.launch.reporter.checkToolCall(toolCall);
    return result.decision === "deny" ? { permissionDecision: "deny", permissionDecisionReason: result.reason } : {};
  }

  async #getHomeDirectory(): Promise<string> {
    const { getEnv } = this.launch;
    return (await getEnv("COPILOT_HOME")) ?? `${await getEnv("HOME")}/.copilot`;
  }

  #handleEvent({ type, agentId, data }: SessionEvent): void {
    const { reporter } = this.launch;
    if (type === "model.call_failure") {
      this.#lastModelFailure = data;
      // Copilot then waits, and reports its retry only afterwards.
      if (data.statusCode === 429) reporter.notice("rate_limit", "The model's server responded with status 429.");
    }
    if (type === "assistant.turn_retry") {
      const { errorMessage, statusCode, retryAttempt = 0 } = this.#lastModelFailure;
      reporter.reportRetry(errorMessage ?? `status ${statusCode}`, { attempt: retryAttempt + 1 });
    }
    if (type === "subagent.started" && agentId && data.toolCallId) {
      this.#parentIds.set(agentId, data.toolCallId);
      if (data.executionMode === "sync") this.#foregroundCallIds.add(data.toolCallId);
    }
    if (agentId) return;
    if (type === "session.compaction_complete" && data.success) reporter.reportCompaction();
    if (type === "session.error") this.#failure = data;
    if (type === "session.idle") this.host.endAgentTurn();
  }

  /** Only Copilot's SDK server can fork. Returns the id of the copy. */
  async #fork({ conversationId: sessionId, position }: Checkpoint): Promise<string> {
    const { api, profile, options } = this.launch;
    const home = await this.#getHomeDirectory();
    const args = profile.args.flatMap((arg) => (arg === "--acp" ? ["--server", "--stdio"] : arg));
    const server = await spawnJsonRpc(api, profile.program, args, {
      ...options,
      cwd: api.paths.data,
      framing: "content-length",
    });
    try {
      const log = await api.fs.readText(`${home}/session-state/${encodeURIComponent(sessionId)}/events.jsonl`);
      const events = parseJsonLines<{ id: string; timestamp: string }>(log);
      const toEventId = events.find(({ timestamp }) => Date.parse(timestamp) > Number(position))?.id;
      const params = { sessionId, toEventId };
      return (await server.request<{ sessionId: string }>("sessions.fork", params, { timeoutMs: FORK_TIMEOUT_MS }))
        .sessionId;
    } catch (error) {
      throw new AgentError("cannot_resume", getErrorMessage(error));
    } finally {
      await server.close();
    }
  }
}

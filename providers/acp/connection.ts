// Drives any agent that speaks version 1 of the Agent Client Protocol on its standard streams.
import type * as acp from "@agentclientprotocol/sdk";
import type { ConfigValue, ContentBlock, Json, JsonRpcPeer, McpServer, SessionSetup, StopReason } from "@plugd/sdk";
import { JsonRpcError, spawnJsonRpc } from "@plugd/sdk";
import { simplifyBlock } from "../shared/content.ts";
import {
  type Choices,
  type Configuration,
  type Connection,
  type Launch,
  type Prompt,
  findChoice,
} from "../shared/driver.ts";
import { createModelError } from "../shared/errors.ts";
import { listMcpServers, reportServerFailure } from "../shared/mcp-servers.ts";
import { withTimeout } from "../shared/timeout.ts";
import { logHandlerError, logUnknown } from "../shared/unknown-messages.ts";
import { type Elicitation, formatRejection } from "../shared/user-requests.ts";
import { AgentTurns } from "./agent-turns.ts";
import { Dialect } from "./dialect.ts";
import {
  type SessionChoices,
  getCurrentValue,
  listConfigOptions,
  listSelectableChoices,
  shortenModeId,
} from "./options.ts";
import { requestPermission } from "./permissions.ts";
import { AcpRpcConnection } from "./rpc.ts";
import { Translator } from "./translator.ts";

const STOP_REASONS: string[] = ["end_turn", "max_tokens", "max_turn_requests", "refusal", "cancelled"];
/** Agents list their commands just after the response that opens the session. */
const COMMAND_LIST_TIMEOUT_MS = 500;

const DIALECTS: Record<string, () => Promise<typeof Dialect>> = {
  gemini: async () => (await import("./gemini.ts")).GeminiDialect,
  copilot: async () => (await import("./copilot.ts")).CopilotDialect,
  kimi: async () => (await import("./kimi.ts")).KimiDialect,
};

export async function connect(launch: Launch): Promise<Connection> {
  const { api, profile, options } = launch;
  const dialect = new (Object.hasOwn(DIALECTS, profile.id) ? await DIALECTS[profile.id]!() : Dialect)(launch);
  const { args = [], env } = await dialect.prepare();
  const spawnOptions = { ...options, cwd: dialect.cwd, env: { ...options.env, ...env } };
  return new AcpConnection(
    launch,
    await spawnJsonRpc(api, profile.program, [...profile.args, ...args], spawnOptions),
    dialect,
  );
}

class AcpConnection extends AcpRpcConnection implements Connection {
  readonly #translator = new Translator(this.reporter, this.launch.profile.program, this.dialect);
  readonly #choices: SessionChoices = {};
  readonly #commandsListed = Promise.withResolvers<void>();
  #commandNames = new Set<string>();
  /** Settles when all updates so far are handled. A dialect may read files for one. */
  #updateQueue: Promise<unknown> = Promise.resolve();
  #state: "opening" | "idle" | "prompting" = "opening";
  #isConfiguring = false;
  readonly #agentTurns = new AgentTurns(this.reporter, this.dialect.agentTurnIdleMs, {
    hasRunningCalls: () => this.#translator.runningCalls.size > 0,
    cancel: () => this.peer.notify("session/cancel", { sessionId: this.conversationId }),
  });
  /** The protocol has no field for a rejection's reason, so it follows as a prompt in the same turn. */
  #rejections: string[] = [];

  constructor(launch: Launch, peer: JsonRpcPeer, dialect: Dialect) {
    super(launch, peer, dialect);
    this.onNotification("session/update", (notification: acp.SessionNotification) => this.#enqueueUpdate(notification));
    this.onRequest("session/request_permission", (request: acp.RequestPermissionRequest, withdrawn) =>
      this.#handlePermission(request, withdrawn),
    );
    this.onRequest("elicitation/create", async (request: acp.CreateElicitationRequest, withdrawn) => {
      // A dialect reads the question from its tool call, whose update may still be queued.
      await this.#updateQueue;
      return (
        dialect.answerElicitation?.(request, withdrawn) ?? this.reporter.user.elicit(request as Elicitation, withdrawn)
      );
    });
    this.withdrawRequestsOn("$/cancel_request");
    dialect.attach({
      peer,
      runningCalls: this.#translator.runningCalls,
      reportMode: (modeId) => this.#reportMode(modeId),
      replaySession: (sessionId, cwd) => this.replaySession(sessionId, cwd),
      enqueue: (handle) => this.#enqueue(handle),
      endAgentTurn: () => this.#agentTurns.end(),
    });
  }

  get position(): number | undefined {
    return this.dialect.hasCheckpoints ? Date.now() : undefined;
  }

  async listChoices(): Promise<Choices> {
    return this.#mergeChoices(
      await this.request<SessionChoices>("session/new", { cwd: this.dialect.cwd, mcpServers: [] }),
    );
  }

  async open(setup: SessionSetup): Promise<void> {
    const { profile } = this.launch;
    const mcpServers = this.dialect.hasMcpServers
      ? []
      : listMcpServers(setup).flatMap((server) => this.#toAcpServer(server));
    const params: acp.NewSessionRequest = { cwd: this.dialect.cwd, mcpServers };
    const { sessionCapabilities, loadSession } = this.capabilities;
    const method = sessionCapabilities?.resume ? "session/resume" : loadSession && "session/load";
    const sessionId = this.dialect.copyId ?? this.launch.conversationId;
    if (sessionId && method) {
      this.#mergeChoices(await this.requestStored<SessionChoices | null>(method, { ...params, sessionId }));
      this.conversationId = sessionId;
    } else {
      const response = await this.request<acp.NewSessionResponse>("session/new", params);
      this.#mergeChoices(response);
      this.conversationId = response.sessionId;
      if (sessionId)
        this.reporter.notice(
          "warning",
          `${profile.name} cannot resume a conversation, so it does not know the earlier turns.`,
        );
    }
    const nativeMode = getCurrentValue(this.#choices, "mode") ?? this.#choices.modes?.currentModeId;
    const selectedMode = setup.mode ?? (sessionId ? undefined : await this.dialect.readDefaultMode?.());
    const mode = selectedMode ?? (nativeMode && shortenModeId(nativeMode));
    const needsMode = mode && (selectedMode || this.dialect.selectMode(mode) !== mode);
    await this.configure({ model: setup.model, mode: needsMode ? mode : undefined });
    this.reporter.updateState({ mode });
    await withTimeout(COMMAND_LIST_TIMEOUT_MS, this.#commandsListed.promise, () => {});
    await this.#updateQueue;
    this.#state = "idle";
  }

  async configure({ model, mode }: Configuration): Promise<void> {
    if (mode) this.#findRequest("mode", mode);
    const requests = [
      model && this.#findRequest("model", model),
      mode && this.#findRequest("mode", this.dialect.selectMode(mode)),
    ];
    for (const request of requests) if (request) await this.#changeSetting(request.method, request.params);
  }

  setConfigOption(configId: string, value: ConfigValue): Promise<void> {
    return this.#changeSetting("session/set_config_option", {
      configId,
      value,
      ...(typeof value === "boolean" && { type: "boolean" }),
    });
  }

  async prompt(prompt: Prompt, signal: AbortSignal): Promise<StopReason> {
    const sessionId = this.conversationId;
    let blocks = this.#toBlocks(prompt);
    this.#agentTurns.end();
    this.#state = "prompting";
    const cancel = (): void => this.peer.notify("session/cancel", { sessionId });
    signal.addEventListener("abort", cancel);
    try {
      for (let isFollowUp = false; ; isFollowUp = true) {
        this.#translator.beginPrompt(isFollowUp);
        const { stopReason } = await this.request<acp.PromptResponse>("session/prompt", {
          sessionId,
          prompt: blocks,
        }).finally(() => this.#updateQueue);
        await this.dialect.finishTurn();
        if (!STOP_REASONS.includes(stopReason)) logUnknown(this.launch.profile.program, "stop reason", stopReason);
        else if (stopReason !== "end_turn") return stopReason as StopReason;
        if (this.#rejections.length === 0 || signal.aborted) return "end_turn";
        blocks = [{ type: "text", text: this.#rejections.splice(0).join("\n") }];
      }
    } catch (error) {
      // Gemini uses the HTTP status as the code.
      throw error instanceof JsonRpcError
        ? createModelError(error.message, error.code > 0 ? error.code : undefined)
        : error;
    } finally {
      signal.removeEventListener("abort", cancel);
      this.#rejections = [];
      this.#state = "idle";
    }
  }

  async steer(prompt: Prompt): Promise<boolean> {
    if (!this.canSteer) return false;
    const params = { sessionId: this.conversationId, prompt: this.#toBlocks(prompt) };
    return (await this.request<{ outcome: string }>("_session/steering", params)).outcome === "injected";
  }

  async stopTask(taskId: string): Promise<void> {
    await this.dialect.stopTask?.(taskId, this.conversationId ?? "");
  }

  async handleToolHook(body: unknown): Promise<Json> {
    await this.#updateQueue;
    return this.dialect.handleToolHook?.(body) ?? null;
  }

  /** An agent that lists no choices, as it need not when it resumes, may still accept one by its id. */
  #findRequest(category: "model" | "mode", id: string): { method: string; params: object } {
    const choices = listSelectableChoices(this.#choices, category);
    if (choices.length > 0) return findChoice(category, id, choices);
    return { method: `session/set_${category}`, params: { [`${category}Id`]: id } };
  }

  /** One setting can change the choices for the others. */
  async #changeSetting(method: string, params: object): Promise<void> {
    this.#isConfiguring = true;
    try {
      this.#mergeChoices(
        await this.request<SessionChoices | null>(method, { ...params, sessionId: this.conversationId }),
      );
      await this.#updateQueue;
    } finally {
      this.#isConfiguring = false;
    }
  }

  #mergeChoices(changes: SessionChoices | null): Choices {
    const merged = Object.assign(this.#choices, changes);
    const list = (category: "model" | "mode"): Choices["models"] =>
      listSelectableChoices(merged, category).map(({ id, name, description }) => ({ id, name, description }));
    const choices = { models: list("model"), modes: list("mode"), configOptions: listConfigOptions(merged) };
    this.reporter.updateState(choices);
    return choices;
  }

  #enqueueUpdate(notification: acp.SessionNotification): void {
    const { sessionId } = notification;
    this.replays.get(sessionId)?.push(notification);
    if (sessionId !== (this.conversationId ?? sessionId)) return;
    // Until the response that opens the session, updates are replayed history.
    const isReplay = this.conversationId === undefined;
    this.#enqueue(() => this.#handleUpdate(notification, isReplay));
  }

  #enqueue(handle: () => unknown): void {
    const { program } = this.launch.profile;
    this.#updateQueue = this.#updateQueue.then(handle).catch((error) => logHandlerError(program, "an update", error));
  }

  async #handleUpdate(notification: acp.SessionNotification, isReplay: boolean): Promise<void> {
    const { update } = notification;
    if (update.sessionUpdate === "available_commands_update") {
      const commands = update.availableCommands.map(({ name, description, input }) => ({
        name,
        description,
        input: input ?? undefined,
      }));
      this.#commandNames = new Set(commands.map(({ name }) => name));
      this.reporter.updateState({ commands });
      return this.#commandsListed.resolve();
    }
    if (isReplay && update.sessionUpdate !== "notice") return;
    if (update.sessionUpdate === "current_mode_update") return this.#reportMode(update.currentModeId);
    if (update.sessionUpdate === "config_option_update") {
      const previous = { model: getCurrentValue(this.#choices, "model"), mode: getCurrentValue(this.#choices, "mode") };
      this.#mergeChoices({ configOptions: update.configOptions });
      const model = getCurrentValue(this.#choices, "model");
      const mode = getCurrentValue(this.#choices, "mode");
      if (model !== previous.model && !this.#isConfiguring) this.reporter.updateState({ model });
      return mode && mode !== previous.mode ? this.#reportMode(mode) : undefined;
    }
    if (this.dialect.interceptUpdate(update)) return;
    if (this.#state === "idle") this.#agentTurns.handleUpdate(update.sessionUpdate);
    await this.#translator.handleUpdate(notification);
  }

  #reportMode(modeId: string): void {
    if (!this.#isConfiguring) this.reporter.updateState({ mode: shortenModeId(modeId) });
  }

  async #handlePermission(
    request: acp.RequestPermissionRequest,
    withdrawn: AbortSignal,
  ): Promise<acp.RequestPermissionResponse> {
    await this.#updateQueue;
    const call = await this.#translator.describeRequest(request);
    const { outcome, reason } = await requestPermission(this.launch, this.dialect, call, request.options, withdrawn);
    if (reason) {
      const text = `${formatRejection(reason)}\nThe call was: ${call.title}`;
      const wasSteered = await this.steer({ blocks: [{ type: "text", text }], context: [] });
      if (!wasSteered && this.#state === "prompting") this.#rejections.push(text);
    }
    return { outcome };
  }

  #toAcpServer(server: McpServer): acp.McpServer[] {
    const toPairs = (values: Record<string, string | undefined> = {}): acp.EnvVariable[] =>
      Object.entries(values).map(([name, value = ""]) => ({ name, value }));
    const { name } = server;
    if (server.type === "stdio")
      return [{ name, command: server.command, args: server.args ?? [], env: toPairs(server.env) }];
    if (this.capabilities.mcpCapabilities?.http) return [{ ...server, headers: toPairs(server.headers) }];
    reportServerFailure(this.reporter, name, `${this.launch.profile.name} does not support MCP over HTTP.`);
    return [];
  }

  #toBlocks({ blocks, context, command }: Prompt): ContentBlock[] {
    // Further text would be read as the command's arguments.
    if (this.#commandNames.has(command?.name ?? "") && !this.dialect.acceptsCommandContext) return blocks;
    const { instruction } = this.dialect;
    this.dialect.instruction = undefined;
    const supported = this.capabilities.promptCapabilities ?? {};
    const additions: ContentBlock[] = instruction ? [{ type: "text", text: instruction }] : [];
    return [...blocks, ...context, ...additions].map((original) => {
      const block = original.type === "resource" && !supported.embeddedContext ? simplifyBlock(original) : original;
      if ((block.type === "image" || block.type === "audio") && !supported[block.type]) {
        throw new Error(`This agent does not accept ${block.type} in a prompt.`);
      }
      return block;
    });
  }
}

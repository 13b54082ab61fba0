// Drives `codex app-server`: JSON-RPC on its standard streams, with one thread for the session.
import type { ConfigOption, ConfigValue, Conversation, History, Json, JsonRpcPeer } from "@plugd/sdk";
import { type SessionSetup, type StopReason, spawnJsonRpc } from "@plugd/sdk";
import { createEffortOptions } from "../shared/content.ts";
import {
  type Choices,
  type Configuration,
  type Connection,
  type Launch,
  type Prompt,
  findChoice,
} from "../shared/driver.ts";
import { AgentError, getErrorMessage } from "../shared/errors.ts";
import { RpcConnection } from "../shared/rpc.ts";
import { createToolHookCommand } from "../shared/session-files.ts";
import { type Skill, listCommands, listSkills, toCommandRequest, toInput } from "./commands.ts";
import type { Config, Item, Model, Notification, Page, ServerRequest, ThreadResponse } from "./protocol.ts";
import { RequestHandler } from "./requests.ts";
import { ServerStartup, type ServerStatus } from "./server-startup.ts";
import { createThreadConfig, createWritableSandbox, listThreads, readThread } from "./threads.ts";
import { createHookArgs, getHookTrustConfig, runToolHook } from "./tool-hook.ts";
import { IGNORED_METHODS, Translator } from "./translator.ts";
import { Turns } from "./turns.ts";

/** The provider approves Codex's requests in this mode, so that leaving it takes effect during a turn. */
const FULL_ACCESS_MODE = "full-access";
const MODES = [
  { id: "default", name: "Ask", description: "Asks before it changes anything", policy: "untrusted" },
  { id: "auto", name: "Auto", description: "Asks only to go outside its sandbox", policy: "on-request" },
  { id: "plan", name: "Plan", description: "Plans and asks questions first", policy: "untrusted" },
  { id: "never", name: "Don't ask", description: "Never asks, and stays inside its sandbox", policy: "never" },
  { id: FULL_ACCESS_MODE, name: "Full access", description: "Never asks, and has no sandbox", policy: "untrusted" },
];
/** For a custom provider's model, which `model/list` does not know. "default" sends no effort. */
const FALLBACK_EFFORTS = ["default", "low", "medium", "high"];

export async function connect(launch: Launch): Promise<Connection> {
  const { api, profile, options } = launch;
  const hookCommand = await createToolHookCommand(launch);
  const args = [...profile.args, ...(hookCommand ? createHookArgs(hookCommand) : [])];
  return new CodexConnection(launch, await spawnJsonRpc(api, profile.program, args, options), hookCommand);
}

class CodexConnection extends RpcConnection implements Connection {
  readonly #hookCommand: string | undefined;
  readonly #translator = new Translator(this.reporter, this.launch.api);
  readonly #turns = new Turns(this.launch, this.peer, this.#translator);
  readonly #requests = new RequestHandler(this.reporter, this.#translator, (threadId, text) =>
    this.#turns.steer(threadId, [{ type: "text", text }]),
  );
  readonly #serverStartup = new ServerStartup(this.launch);
  #models: Model[] = [];
  #skills: Skill[] = [];
  #model: string | undefined;
  #effort: string | null = null;
  #mode = findChoice("mode", "default", MODES);
  /** The sandbox of every mode but full access. `isDefault` means that the thread already has it. */
  #sandbox: { policy: object | undefined; isDefault: boolean } = { policy: undefined, isDefault: true };

  constructor(launch: Launch, peer: JsonRpcPeer, hookCommand: string | undefined) {
    super(launch, peer);
    this.#hookCommand = hookCommand;
    this.#registerNotifications();
    const requests = this.#requests;
    const handlers = {
      "item/commandExecution/requestApproval": requests.approveItem,
      "item/fileChange/requestApproval": requests.approveItem,
      "item/permissions/requestApproval": requests.approvePermissions,
      "item/tool/requestUserInput": requests.askQuestions,
      "mcpServer/elicitation/request": requests.elicit,
    };
    for (const [method, handle] of Object.entries(handlers))
      this.onRequest<ServerRequest>(method, handle.bind(requests));
    this.withdrawRequestsOn("serverRequest/resolved");
  }

  get position(): string | undefined {
    return this.#turns.lastTurnId;
  }

  async initialize(): Promise<string | undefined> {
    const { userAgent } = await this.request<{ userAgent?: string }>("initialize", {
      clientInfo: this.clientInfo,
      capabilities: { experimentalApi: true },
    });
    this.peer.notify("initialized");
    return userAgent?.match(/\/(\S+)/)?.[1];
  }

  async listChoices(): Promise<Choices> {
    // Without a login Codex would still start a turn, and fail it only after many retries.
    const login = await this.request<{ account: unknown; requiresOpenaiAuth: boolean }>("account/read", {});
    if (!login.account && login.requiresOpenaiAuth) throw new AgentError("not_logged_in");
    this.#models = (await this.request<Page<Model>>("model/list", { limit: 1000 })).data ?? [];
    return {
      models: this.#models.map(({ model, displayName, description }) => ({
        id: model,
        name: displayName,
        description,
      })),
      modes: MODES.map(({ id, name, description }) => ({ id, name, description })),
      configOptions: this.#updateConfigOptions(),
    };
  }

  listConversations(cwd: string): Promise<Conversation[]> {
    return listThreads(this.peer, cwd);
  }

  readHistory(conversationId: string): Promise<History> {
    return readThread(this.peer, conversationId);
  }

  async open(setup: SessionSetup): Promise<void> {
    const { cwd } = setup;
    const [choices, { config = {} }, hookConfig] = await Promise.all([
      this.listChoices(),
      this.request<{ config?: Config }>("config/read", this.launch.trust.isTrusted ? { cwd } : {}),
      this.#hookCommand ? getHookTrustConfig(this.peer, cwd, this.#hookCommand) : undefined,
      this.#refreshSkills(),
    ]);
    const userMode = MODES.find(({ policy }) => policy === config.approval_policy);
    await this.configure({ mode: setup.mode ?? userMode?.id });
    const thread = await this.#openThread({
      cwd,
      model: setup.model,
      approvalPolicy: this.#mode.policy,
      approvalsReviewer: "user",
      config: { ...createThreadConfig(this.launch, setup), ...hookConfig },
    });
    this.conversationId = this.#translator.threadId = thread.thread.id;
    this.#model = thread.model;
    this.#effort = thread.reasoningEffort ?? null;
    const writableSandbox = thread.sandbox?.type === "readOnly" ? createWritableSandbox(config) : undefined;
    this.#sandbox = { policy: writableSandbox ?? thread.sandbox, isDefault: !writableSandbox };
    this.reporter.updateState({ ...choices, mode: this.#mode.id, configOptions: this.#updateConfigOptions() });
    await this.#serverStartup.waitUntilStarted();
  }

  /** Any model is accepted, since `model/list` does not know those of a custom provider. */
  async configure({ model, mode }: Configuration): Promise<void> {
    if (mode) this.#mode = findChoice("mode", mode, MODES);
    this.#requests.approvesAll = this.#mode.id === FULL_ACCESS_MODE;
    if (!model) return;
    this.#model = model;
    this.reporter.updateState({ configOptions: this.#updateConfigOptions() });
  }

  async setConfigOption(_id: string, effort: ConfigValue): Promise<void> {
    this.#effort = effort === "default" ? null : String(effort);
    this.reporter.updateState({ configOptions: this.#updateConfigOptions() });
  }

  async prompt(prompt: Prompt, signal: AbortSignal): Promise<StopReason> {
    const command = toCommandRequest(prompt);
    const input = toInput(prompt, this.#skills);
    return this.#turns.run(async () => {
      if (!command) return this.#startTurn(input);
      await this.request("thread/settings/update", this.#getTurnSettings());
      return this.request(command.method, { ...command.params, threadId: this.conversationId });
    }, signal);
  }

  async steer(prompt: Prompt): Promise<boolean> {
    return this.#turns.steer(this.#translator.threadId, toInput(prompt, this.#skills));
  }

  stopTask(taskId: string): Promise<void> {
    return this.#turns.stopTask(taskId);
  }

  handleToolHook(body: unknown): Promise<Json> {
    return runToolHook(this.launch, body);
  }

  #openThread(settings: object): Promise<ThreadResponse> {
    const { conversationId, forkOf } = this.launch;
    if (conversationId) {
      // An active goal continues at once, and its notifications can precede the response.
      this.#translator.threadId = conversationId;
      return this.requestStored("thread/resume", { ...settings, threadId: conversationId, excludeTurns: true });
    }
    if (!forkOf) return this.request("thread/start", settings);
    const source = { threadId: forkOf.conversationId, lastTurnId: forkOf.position };
    return this.requestStored("thread/fork", {
      ...settings,
      ...source,
      excludeTurns: true,
      deferGoalContinuation: true,
    });
  }

  #startTurn(input: object[]): Promise<unknown> {
    return this.request("turn/start", { ...this.#getTurnSettings(), input });
  }

  /** They also apply to the later turns that Codex starts by itself. */
  #getTurnSettings(): object {
    const hasFullAccess = this.#mode.id === FULL_ACCESS_MODE;
    if (hasFullAccess) this.#sandbox.isDefault = false;
    const usualSandbox = this.#sandbox.isDefault ? undefined : this.#sandbox.policy;
    return {
      threadId: this.conversationId,
      approvalPolicy: this.#mode.policy,
      sandboxPolicy: hasFullAccess ? { type: "dangerFullAccess" } : usualSandbox,
      collaborationMode: {
        mode: this.#mode.id === "plan" ? "plan" : "default",
        settings: { model: this.#model, reasoning_effort: this.#effort },
      },
    };
  }

  /** Resets an effort that the present model does not support. */
  #updateConfigOptions(): ConfigOption[] {
    const model = this.#models.find((entry) => (this.#model ? entry.model === this.#model : entry.isDefault));
    const efforts = model?.supportedReasoningEfforts?.map(({ reasoningEffort }) => reasoningEffort);
    if (this.#effort && efforts?.includes(this.#effort) === false) this.#effort = null;
    return createEffortOptions(efforts ?? FALLBACK_EFFORTS, this.#effort ?? model?.defaultReasoningEffort ?? "default");
  }

  async #refreshSkills(): Promise<void> {
    this.#skills = await listSkills(this.peer, this.launch.options.cwd);
    this.reporter.updateState({ commands: listCommands(this.#skills) });
  }

  /** The built-in models ask without waiting, and expect the answer as a user message. */
  async #askAsyncQuestions(questions: NonNullable<Item["questions"]>): Promise<void> {
    const converted = questions.map(({ title, options }) => ({
      question: title,
      options: options?.map((label) => ({ label })),
    }));
    const labels = await this.reporter.sessionUser.askQuestions(converted, new AbortController().signal);
    if (!labels) return;
    const text = labels.map((answer, index) => `${questions[index]?.title}\n${answer.join(", ")}`).join("\n\n");
    const input = [{ type: "text", text }];
    if (!(await this.#turns.steer(this.#translator.threadId, input))) await this.#startTurn(input);
  }

  #registerNotifications(): void {
    const { reporter } = this;
    const translator = this.#translator;
    const reportFailure = (error: unknown): void => reporter.notice("warning", getErrorMessage(error));
    const handlers: Record<string, (notification: Notification) => void> = {
      "turn/started": (notification) => this.#turns.handleStarted(notification),
      "turn/completed": (notification) => this.#turns.handleCompleted(notification),
      "turn/plan/updated": (notification) => translator.handlePlan(notification),
      "turn/diff/updated": (notification) => translator.handleTurnDiff(notification),
      "item/started": (notification) => translator.handleItem(notification, false),
      "item/completed": (notification) => {
        translator.handleItem(notification, true);
        const { questions } = notification.item;
        if (questions?.length) this.#askAsyncQuestions(questions).catch(reportFailure);
      },
      "item/fileChange/patchUpdated": (notification) => translator.handlePatchUpdate(notification),
      "item/commandExecution/outputDelta": ({ itemId, delta }) =>
        reporter.reportToolOutput(itemId, (output) => output + delta),
      "item/agentMessage/delta": (notification) => translator.handleDelta("message", notification),
      "item/plan/delta": (notification) => translator.handleDelta("message", notification),
      "item/reasoning/summaryTextDelta": (notification) => translator.handleDelta("thought", notification),
      "item/reasoning/textDelta": (notification) => translator.handleDelta("thought", notification),
      "thread/tokenUsage/updated": (notification) => translator.handleTokenUsage(notification),
      "thread/goal/updated": (notification) => this.#turns.handleGoal(notification),
      "thread/goal/cleared": (notification) => this.#turns.handleGoal(notification),
      "account/rateLimits/updated": (notification) => translator.handleRateLimits(notification),
      "model/rerouted": ({ fromModel, toModel }) =>
        reporter.notice("model_changed", `This turn uses ${toModel} in place of ${fromModel}.`),
      "skills/changed": () => void this.#refreshSkills().catch(reportFailure),
      error: (notification) => translator.handleError(notification),
    };
    for (const [method, handle] of Object.entries(handlers)) this.onNotification(method, handle);
    for (const method of IGNORED_METHODS) this.onNotification(method, () => {});
    for (const method of ["warning", "configWarning", "guardianWarning", "deprecationNotice"]) {
      this.onNotification(method, ({ summary, message }: { summary?: string; message?: string }) =>
        console.warn(`Codex: ${summary ?? message}`),
      );
    }
    this.onNotification<ServerStatus>("mcpServer/startupStatus/updated", (status) =>
      this.#serverStartup.handleStatus(status),
    );
  }
}

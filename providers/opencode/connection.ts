// Drives `opencode serve` over HTTP.
import type { Child, ConfigOption, ConfigValue, ContentBlock, Conversation, History } from "@plugd/sdk";
import type { McpServer, SessionSetup, StopReason } from "@plugd/sdk";
import { createEffortOptions, simplifyBlock, toDataUrl } from "../shared/content.ts";
import {
  type Choices,
  type Configuration,
  type Connection,
  type Launch,
  type Prompt,
  findChoice,
} from "../shared/driver.ts";
import { AgentError } from "../shared/errors.ts";
import { listMcpServers, reportServerFailure } from "../shared/mcp-servers.ts";
import { withTimeout } from "../shared/timeout.ts";
import { isolateFromProject } from "../shared/trust.ts";
import { logUnknown } from "../shared/unknown-messages.ts";
import type { AgentInfo, EventProperties, Message, ProviderCatalog } from "./protocol.ts";
import { RequestHandler } from "./requests.ts";
import { Server } from "./server.ts";
import { listSessions, openSession, readSession } from "./sessions.ts";
import { type SessionScope, isAfter, OpenCodeTurn } from "./turn.ts";

/** Events that are known, and contain nothing that a session shows. */
const IGNORED_EVENTS =
  /^(server|global|file|lsp|mcp|plugin|catalog|reference|integration|installation|models-dev|project|pty|tui|vcs|command|workspace|worktree)\.|^session\.(created|updated|deleted|diff|next\..*)$|^message\.(part\.)?removed$/;
const MCP_CONNECT_TIMEOUT_MS = 30_000;
const FULL_ACCESS_MODE = {
  id: "full-access",
  name: "Full access",
  description: "Never asks, and runs whatever your rules do not deny",
};
const COMPACT_COMMAND = { name: "compact", description: "Summarize the conversation to free up context" };

type Isolation = Awaited<ReturnType<typeof isolateFromProject>>;

export async function connect(launch: Launch): Promise<Connection> {
  const isolation = (await hasUntrustedPlugins(launch)) ? await isolateFromProject(launch) : undefined;
  return new OpenCodeConnection(
    launch,
    await Server.start(launch, isolation?.directory ?? launch.options.cwd),
    isolation,
  );
}

/** OpenCode loads a project's plugins even with OPENCODE_DISABLE_PROJECT_CONFIG. */
async function hasUntrustedPlugins({ api: { fs }, trust }: Launch): Promise<boolean> {
  // The key could be written with JSON escapes.
  const namesPlugin = async (path: string): Promise<boolean> =>
    (await fs.stat(path)) !== null && /plugin|\\u/.test(await fs.readText(path));
  const hasPlugins = async (path: string): Promise<boolean> => {
    if (!path.endsWith("/.opencode")) return namesPlugin(path);
    if ((await fs.stat(`${path}/plugin`)) || (await fs.stat(`${path}/plugins`))) return true;
    return (await namesPlugin(`${path}/opencode.json`)) || namesPlugin(`${path}/opencode.jsonc`);
  };
  if (trust.isTrusted) return false;
  return (await Promise.all(trust.files.map((path) => hasPlugins(path).catch(() => true)))).includes(true);
}

class OpenCodeConnection implements Connection {
  readonly child: Child;
  readonly closed: Promise<void>;
  readonly #launch: Launch;
  readonly #server: Server;
  readonly #isolation: Isolation | undefined;
  readonly #scope: SessionScope;
  readonly #variantsByModel = new Map<string, string[]>();
  #choices: Choices = { models: [], modes: [] };
  #commandNames = new Set<string>();
  #model: string | undefined;
  #variant = "default";
  #defaultAgent: string | undefined;
  #agent: string | undefined;
  #turn: OpenCodeTurn | undefined;

  constructor(launch: Launch, server: Server, isolation: Isolation | undefined) {
    this.#launch = launch;
    this.#server = server;
    this.#isolation = isolation;
    this.child = server.lines.child;
    this.closed = server.closed;
    const requests = new RequestHandler(launch, server);
    if (isolation) requests.grants.push({ permission: "external_directory", pattern: `${launch.options.cwd}/*` });
    const totals = { contextSizes: new Map(), cost: 0 };
    const { reporter } = launch;
    this.#scope = {
      sessionId: "",
      server,
      reporter,
      requests,
      totals,
      rulesByAgent: new Map(),
      lastMessage: undefined,
    };
  }

  get conversationId(): string | undefined {
    return this.#scope.sessionId || undefined;
  }

  get position(): string | undefined {
    return this.#scope.lastMessage?.id;
  }

  async initialize(): Promise<string | undefined> {
    return (await this.#server.get<{ version?: string }>("/global/health")).version;
  }

  async listChoices(selectedModel?: string): Promise<Choices> {
    const [catalog, config, agents] = await Promise.all([
      this.#server.get<ProviderCatalog>("/config/providers"),
      this.#server.get<{ model?: string; default_agent?: string }>("/config"),
      this.#server.get<AgentInfo[]>("/agent"),
    ]);
    const providers = catalog.providers.filter(({ source }) => !this.#launch.isNamedAccount || source !== "env");
    // Without a login OpenCode falls back to its free hosted models. Code is sent there only if the user names one.
    const ownProvider = providers.find(({ options }) => options?.apiKey !== "public");
    const model = selectedModel ?? config.model;
    const hasProvider = providers.some(({ id }) => model?.startsWith(`${id}/`));
    if (!ownProvider && !hasProvider) throw new AgentError("not_logged_in");
    if (!selectedModel && model && !hasProvider)
      throw new AgentError("not_logged_in", `no provider for its model ${model}`);
    this.#model = model ?? `${ownProvider?.id}/${catalog.default[ownProvider?.id ?? ""]}`;

    const models = providers.flatMap((provider) =>
      Object.entries(provider.models).map(([modelId, { name, limit, variants = {} }]) => {
        const id = `${provider.id}/${modelId}`;
        this.#scope.totals.contextSizes.set(id, limit?.context ?? 0);
        this.#variantsByModel.set(id, Object.keys(variants));
        return { id, name: name ?? modelId, description: provider.name };
      }),
    );
    for (const { name, permission } of agents) this.#scope.rulesByAgent.set(name, permission);
    const primaryAgents = agents.filter(({ mode, hidden }) => mode !== "subagent" && !hidden);
    this.#defaultAgent = config.default_agent ?? primaryAgents[0]?.name;
    const modes = [
      ...primaryAgents.map(({ name, description }) => ({ id: name, name, description })),
      FULL_ACCESS_MODE,
    ];
    return (this.#choices = { models, modes, configOptions: this.#updateConfigOptions() });
  }

  listConversations(cwd: string): Promise<Conversation[]> {
    return listSessions(this.#server, cwd);
  }

  readHistory(conversationId: string): Promise<History> {
    return readSession(this.#server, conversationId);
  }

  async open(setup: SessionSetup): Promise<void> {
    const { reporter } = this.#launch;
    const choices = await this.listChoices(setup.model);
    reporter.updateState({ ...choices, mode: setup.mode ?? this.#defaultAgent });
    await this.configure(setup);
    await this.#server.listen({
      onEvent: (type, properties) => this.#handleEvent(type, properties),
      onReconnect: () => this.#turn?.checkForEnd(true),
    });
    await Promise.all([this.#loadCommands(), ...listMcpServers(setup).map((server) => this.#addMcpServer(server))]);
    const session = await openSession(this.#server, this.#launch, this.#isolation?.directory ?? setup.cwd);
    this.#scope.sessionId = session.id;
    this.#scope.totals.cost = session.cost ?? 0;
    this.#scope.lastMessage = await this.#readLastMessage();
    this.#warmUp();
  }

  /** An unknown model would be accepted, fail later, and stay set for the session. */
  async configure({ model, mode }: Configuration): Promise<void> {
    if (mode) findChoice("mode", mode, this.#choices.modes);
    if (model) {
      this.#model = findChoice("model", model, this.#choices.models).id;
      this.#launch.reporter.updateState({ configOptions: this.#updateConfigOptions() });
    }
    if (!mode) return;
    const hasFullAccess = (this.#scope.requests.approvesAll = mode === FULL_ACCESS_MODE.id);
    this.#agent = hasFullAccess ? (this.#scope.rulesByAgent.has("build") ? "build" : this.#defaultAgent) : mode;
    if (this.#turn) this.#turn.selectedAgent = this.#agent;
  }

  async setConfigOption(_id: string, variant: ConfigValue): Promise<void> {
    this.#variant = String(variant);
    this.#launch.reporter.updateState({ configOptions: this.#updateConfigOptions() });
  }

  async prompt(prompt: Prompt, signal: AbortSignal): Promise<StopReason> {
    const { blocks, context, command } = prompt;
    const parts = toParts([...blocks, ...context]);

    const turn = (this.#turn = new OpenCodeTurn(this.#scope));
    const isCommand = command && (this.#commandNames.has(command.name) || command.name === COMPACT_COMMAND.name);
    // The response to a command comes only at the end of its turn.
    const sent = isCommand ? this.#runCommand(command, parts.slice(1)) : this.#postMessage("prompt_async", { parts });
    sent.catch((error) => turn.fail(error));
    return this.#waitForTurn(turn, signal);
  }

  async steer({ blocks, context }: Prompt): Promise<boolean> {
    if (!this.#turn) return false;
    await this.#postMessage("prompt_async", { parts: toParts([...blocks, ...context]) });
    return true;
  }

  async #waitForTurn(turn: OpenCodeTurn, signal: AbortSignal): Promise<StopReason> {
    try {
      return await turn.waitForEnd(signal);
    } finally {
      if (this.#turn === turn) this.#turn = undefined;
    }
  }

  /** OpenCode loads its project services and its tools on first use. These requests do that before the first prompt. */
  #warmUp(): void {
    const { providerID: provider, modelID: model } = this.#getModelReference();
    // The responses are not needed, and another version may lack these endpoints.
    for (const path of ["/file?path=.", `/experimental/tool?${new URLSearchParams({ provider, model })}`]) {
      this.#server.get(path).catch(() => {});
    }
  }

  async #runCommand({ name, args }: NonNullable<Prompt["command"]>, otherParts: object[]): Promise<unknown> {
    if (!this.#commandNames.has(name)) return this.#postMessage("summarize", this.#getModelReference());
    // A command accepts no further text, so attachments and context precede it as a message.
    if (otherParts.length > 0) await this.#postMessage("message", { parts: otherParts, noReply: true });
    return this.#postMessage("command", { command: name, arguments: args, model: this.#model });
  }

  #postMessage(endpoint: string, body: object): Promise<unknown> {
    const previousMessage = this.#scope.lastMessage;
    const wasReceived = async (): Promise<boolean> => (await this.#readLastMessage())?.id !== previousMessage?.id;
    const variant = this.#variant === "default" ? undefined : this.#variant;
    const settings = {
      model: this.#getModelReference(),
      agent: this.#agent,
      variant,
      system: this.#isolation?.instruction,
    };
    return this.#server.post(`/session/${this.#scope.sessionId}/${endpoint}`, { ...settings, ...body }, wasReceived);
  }

  #getModelReference(): { providerID: string; modelID: string } {
    const [providerID = "", ...modelPath] = this.#model?.split("/") ?? [];
    return { providerID, modelID: modelPath.join("/") };
  }

  async #readLastMessage(): Promise<Message["info"] | undefined> {
    return (await this.#server.get<Message[]>(`/session/${this.#scope.sessionId}/message?limit=1`))[0]?.info;
  }

  #handleEvent(type: string, event: EventProperties): void {
    const { sessionId, lastMessage, reporter } = this.#scope;
    const info = type === "message.updated" && event.info.sessionID === sessionId ? event.info : undefined;
    if (!this.#turn && info?.role === "assistant" && !info.time.completed && isAfter(info, lastMessage)) {
      const turn = (this.#turn = new OpenCodeTurn(this.#scope));
      reporter.startAgentTurn((signal) => this.#waitForTurn(turn, signal));
    }
    if (this.#turn?.handleEvent(type, event) === false && !IGNORED_EVENTS.test(type))
      logUnknown("opencode", "event", type);
  }

  /** Resets a variant that the present model does not have. */
  #updateConfigOptions(): ConfigOption[] {
    const variants = this.#variantsByModel.get(this.#model ?? "") ?? [];
    if (!variants.includes(this.#variant)) this.#variant = "default";
    return createEffortOptions(variants.length > 0 ? ["default", ...variants] : [], this.#variant);
  }

  async #loadCommands(): Promise<void> {
    const entries = await this.#server.get<{ name: string; description?: string; hints?: string[] }[]>("/command");
    this.#commandNames = new Set(entries.map(({ name }) => name));
    const commands = entries.map(({ name, description = "", hints }) => ({
      name,
      description,
      input: hints?.length ? { hint: "arguments" } : undefined,
    }));
    const hasOwnCompact = this.#commandNames.has(COMPACT_COMMAND.name);
    this.#launch.reporter.updateState({ commands: hasOwnCompact ? commands : [COMPACT_COMMAND, ...commands] });
  }

  async #addMcpServer(server: McpServer): Promise<void> {
    const { name } = server;
    const transport =
      server.type === "http"
        ? { type: "remote", url: server.url, headers: server.headers, oauth: false }
        : { type: "local", command: [server.command, ...(server.args ?? [])], environment: server.env };
    const config = { ...transport, timeout: this.#launch.toolTimeoutMs };
    // That timeout covers connecting too, so a server that never responds must not be waited for.
    const added = this.#server.post<Record<string, { error?: string }>>("/mcp", { name, config });
    const failure = await withTimeout(
      MCP_CONNECT_TIMEOUT_MS,
      added.then((states) => states[name]?.error),
      () => `no response within ${MCP_CONNECT_TIMEOUT_MS} ms`,
    );
    if (failure) reportServerFailure(this.#launch.reporter, name, failure);
  }
}

function toParts(blocks: ContentBlock[]): object[] {
  return blocks
    .map(simplifyBlock)
    .map((block) => (block.type === "text" ? block : { type: "file", mime: block.mimeType, url: toDataUrl(block) }));
}

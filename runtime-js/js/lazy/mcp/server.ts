// `registerMcpServer`: keeps a server's tools and prompts registered, and runs it only while it is used.
import type { Api, Awaitable, Unregister } from "../../../../sdk/src/api.ts";
import type { Tool } from "../../../../sdk/src/extensions.ts";
import type { McpServerHandle, McpServerOptions } from "../../../../sdk/src/mcp.ts";
import type { ToolResult } from "../../../../sdk/src/protocol.ts";
import { limits } from "../../limits.ts";
import { describeServer, type ListKind, McpConnection } from "./connection.ts";
import { formatUsage, parseArguments, type PromptDefinition, type PromptResult } from "./prompts.ts";
import { createResourceTools } from "./resources.ts";
import { SessionExpiredError } from "./transport.ts";

type OptionsSource = McpServerOptions | ((settings: never) => Awaitable<McpServerOptions>);
type PluginTool = Tool<Record<string, unknown>>;

interface ToolDefinition extends Omit<PluginTool, "run"> {
  execution?: { taskSupport?: string };
}

interface Registration {
  /** Its JSON tells whether a list has changed it. */
  definition: { name: string };
  register(name: string): Unregister;
}

const MAX_TIMEOUT_MS = 2 ** 31 - 1;
const OPTION_NAMES = {
  module: ["args", "env"],
  command: ["args", "env", "cwd", "idleTimeoutMs"],
  url: ["headers", "idleTimeoutMs"],
};

export async function registerMcpServer(api: Api, source: OptionsSource): Promise<McpServerHandle> {
  const server = new RegisteredServer(api, source);
  try {
    await server.runWithConnection(async () => {});
  } catch (error) {
    await server.close();
    throw error;
  }
  return { close: () => server.close() };
}

class RegisteredServer {
  readonly #api: Api;
  readonly #source: OptionsSource;
  readonly #stopWatchingSettings: Unregister | undefined;
  readonly #registered = {
    tools: new Map<string, { json: string; unregister: Unregister }>(),
    prompts: new Map<string, { json: string; unregister: Unregister }>(),
  };
  /** Orders the updates of the registrations. It never rejects. */
  #lastUpdate: Promise<unknown> = Promise.resolve();
  readonly #queuedUpdates = new Set<ListKind>();
  #connection: Promise<McpConnection> | undefined;
  /** A server may hold a lock or a port, so the next run waits for the previous one to exit. */
  #stopped: Promise<unknown> = Promise.resolve();
  #activeCallCount = 0;
  #idleTimer: ReturnType<typeof setTimeout> | undefined;
  #isClosed = false;

  constructor(api: Api, source: OptionsSource) {
    this.#api = api;
    this.#source = source;
    if (typeof source !== "function") return;
    this.#stopWatchingSettings = api.settings.onChange(() => {
      this.#stop();
      return this.runWithConnection(async () => {});
    });
  }

  /** Starts the server if it has not started, was idle or has crashed. */
  async runWithConnection<Result>(action: (connection: McpConnection) => Promise<Result>): Promise<Result> {
    clearTimeout(this.#idleTimer);
    this.#activeCallCount++;
    let connection: McpConnection | undefined;
    try {
      const opening = this.#connect();
      try {
        return await action((connection = await opening));
      } catch (error) {
        // With other calls in flight, it is unknown which of them the server has run.
        if (!(error instanceof SessionExpiredError) || this.#activeCallCount > 1) throw error;
        if (this.#connection === opening) this.#stop();
        return await action((connection = await this.#connect()));
      }
    } finally {
      // Stopping a module would free no process.
      if (--this.#activeCallCount === 0 && connection && !("module" in connection.options)) {
        const timeoutMs = connection.options.idleTimeoutMs ?? limits.idlePluginMs;
        if (timeoutMs <= MAX_TIMEOUT_MS) this.#idleTimer = setTimeout(() => this.#stop(), timeoutMs);
      }
    }
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.#stopWatchingSettings?.();
    this.#replaceRegistrations("tools", []);
    this.#replaceRegistrations("prompts", []);
    this.#stop();
    await this.#stopped;
  }

  #connect(): Promise<McpConnection> {
    if (this.#isClosed) throw new Error("the MCP server has been closed");
    if (this.#connection) return this.#connection;
    const opening = (this.#connection = this.#open(this.#stopped));
    const forget = (): void => void (this.#connection === opening && (this.#connection = undefined));
    opening.then((connection) => connection.closed).then(forget, forget);
    return opening;
  }

  async #open(previousRunStopped: Promise<unknown>): Promise<McpConnection> {
    await previousRunStopped;
    const source = this.#source;
    const options = typeof source === "function" ? await source((await this.#api.settings.get()) as never) : source;
    const connection = await McpConnection.open(this.#api, checkOptions(options));
    // A change that arrives during the first listing is queued behind it.
    connection.onListChanged = (kind) => this.#queueUpdate(connection, kind);
    const listing = Promise.all([this.#update(connection, "tools"), this.#update(connection, "prompts")]);
    this.#lastUpdate = Promise.allSettled([listing]);
    try {
      await listing;
    } catch (error) {
      await connection.close();
      throw error;
    }
    return connection;
  }

  #stop(): void {
    clearTimeout(this.#idleTimer);
    const closing = this.#connection?.then((connection) => connection.close());
    if (closing) this.#stopped = Promise.allSettled([closing]);
    this.#connection = undefined;
  }

  #queueUpdate(connection: McpConnection, kind: ListKind): void {
    if (this.#queuedUpdates.has(kind)) return;
    this.#queuedUpdates.add(kind);
    this.#lastUpdate = this.#lastUpdate
      .then(() => {
        this.#queuedUpdates.delete(kind);
        return this.#update(connection, kind);
      })
      .catch((error) => console.warn("cannot list the %s of %s: %s", kind, describeServer(connection.options), error));
  }

  async #update(connection: McpConnection, kind: ListKind): Promise<void> {
    const definitions = connection.capabilities[kind] ? await connection.listAll<never>(`${kind}/list`, kind) : [];
    const registrations = definitions.map((definition) =>
      kind === "tools" ? this.#wrapTool(definition) : this.#wrapPrompt(definition),
    );
    if (kind === "tools" && connection.capabilities.resources) {
      for (const tool of createResourceTools((action) => this.runWithConnection(action))) {
        registrations.push({ definition: tool, register: (name) => this.#api.tools.register({ ...tool, name }) });
      }
    }
    if (!this.#isClosed) this.#replaceRegistrations(kind, registrations, connection.options.prefix);
  }

  /** The first of several with one name wins. An invalid one is skipped, so that the others are still registered. */
  #replaceRegistrations(kind: ListKind, registrations: Registration[], prefix = ""): void {
    const registered = this.#registered[kind];
    const currentNames = new Set<string>();
    for (const { definition, register } of registrations) {
      const [name, json] = [prefix + definition.name, JSON.stringify(definition)];
      const previous = registered.get(name);
      if (currentNames.has(name)) continue;
      currentNames.add(name);
      if (previous?.json === json) continue;
      previous?.unregister();
      registered.delete(name);
      try {
        registered.set(name, { json, unregister: register(name) });
      } catch (error) {
        console.warn('skipped "%s" among the MCP server\'s %s: %s', name, kind, (error as Error).message);
      }
    }
    for (const [name, { unregister }] of registered) {
      if (!currentNames.has(name) && registered.delete(name)) unregister();
    }
  }

  #wrapTool(definition: ToolDefinition): Registration {
    const { title, description, inputSchema, outputSchema, annotations, execution } = definition;
    const isTask = execution?.taskSupport === "required";
    const run: PluginTool["run"] = (input, context) =>
      this.runWithConnection(async (connection) => {
        const result = await connection.callTool<ToolResult>(
          { name: definition.name, arguments: input },
          isTask,
          context,
        );
        // The caller of a tool that changes the list expects to find the new tools.
        await this.#lastUpdate;
        return result.content || result.structuredContent ? result : { ...result, content: [] };
      });
    const tool = {
      title: title || undefined,
      description: description || title || definition.name,
      inputSchema: inputSchema ?? { type: "object" },
      outputSchema,
      // Servers in Python write `null` for a hint that they omit.
      annotations: annotations && Object.fromEntries(Object.entries(annotations).filter(([, hint]) => hint !== null)),
      run,
    };
    return { definition, register: (name) => this.#api.tools.register({ ...tool, name }) };
  }

  #wrapPrompt(prompt: PromptDefinition): Registration {
    const run = async (text: string) => {
      const params = { name: prompt.name, arguments: parseArguments(prompt, text) };
      const result = await this.runWithConnection((connection) => connection.call<PromptResult>("prompts/get", params));
      return { prompt: result.messages.map((message) => message.content) };
    };
    const description = `${prompt.description || prompt.title || prompt.name} ${formatUsage(prompt)}`.trim();
    return { definition: prompt, register: (name) => this.#api.slash(name.replace(/\s+/g, "-"), run, { description }) };
  }
}

/** Returns `options` without its undefined fields. */
function checkOptions(options: McpServerOptions): McpServerOptions {
  const defined = Object.fromEntries(Object.entries(options ?? {}).filter(([, value]) => value !== undefined));
  const [form, ...otherForms] = Object.entries(OPTION_NAMES).filter(([name]) => name in defined);
  if (!form || otherForms.length > 0) throw new TypeError("registerMcpServer takes one of module, command and url");
  const knownNames = [form[0], ...form[1], "prefix", "roots"];
  const unknownName = Object.keys(defined).find((name) => !knownNames.includes(name));
  if (unknownName) throw new TypeError(`registerMcpServer has no option ${unknownName}; use ${knownNames.join(", ")}`);
  return defined as McpServerOptions;
}

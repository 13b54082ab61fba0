// One run of an MCP server: the handshake, its requests to the client, progress and cancellation.
import type { Api } from "../../../../sdk/src/api.ts";
import type { ToolAnswer, ToolContext } from "../../../../sdk/src/extensions.ts";
import { connectJsonRpc, JsonRpcError } from "../../../../sdk/src/json-rpc.ts";
import type { McpServerOptions } from "../../../../sdk/src/mcp.ts";
import { loadLazyModule } from "../../builtins.ts";
import { isDenial } from "../../errors.ts";
import { limits } from "../../limits.ts";
import { toFileUrl } from "../../sources.ts";
import { QuestionRouter, type ServerCall, type ServerQuestion } from "./questions.ts";
import { sleep, type Transport } from "./transport.ts";

export type ListKind = "tools" | "prompts";

interface InitializeResult {
  protocolVersion: string;
  capabilities?: { tools?: object; prompts?: object; resources?: object };
}

interface ProgressNotification {
  progressToken: number;
  progress: number;
  total?: number;
  message?: string;
}

interface ElicitationRequest extends ServerQuestion {
  mode?: string;
  _meta?: { [RELATED_TASK_KEY]?: { taskId: string } };
}

const RELATED_TASK_KEY = "io.modelcontextprotocol/related-task";
const PROTOCOL_VERSION = "2025-11-25";
const METHOD_NOT_FOUND = -32601;
const INVALID_PARAMS = -32602;
const MAX_PAGE_COUNT = 10_000;
/** MCP has no acknowledgement of new roots, so a server in another process gets this long to apply them. */
const ROOTS_APPLY_DELAY_MS = 100;
/** Bounds the wait for `roots/list` after `roots/list_changed`, which a server may ignore. */
const ROOTS_REQUEST_TIMEOUT_MS = 1000;

/** Modules start one at a time, since two imports of one file at once would share an instance. */
let lastModuleStart: Promise<unknown> = Promise.resolve();

export class McpConnection {
  readonly #api: Api;
  readonly #transport: Transport;
  readonly #peer: ReturnType<typeof connectJsonRpc>;
  readonly #questions = new QuestionRouter();
  /** By progress token. */
  readonly #runningCalls = new Map<number, ServerCall>();
  /** By the id of the server's request. */
  readonly #questionWithdrawals = new Map<unknown, AbortController>();
  #lastProgressToken = 0;
  /** The last response to `roots/list`, as JSON. Absent if the server has not asked. */
  #reportedRoots: string | undefined;
  #rootsApplied: Promise<unknown> | undefined;
  #onRootsRequested: (() => void) | undefined;
  #isWorkspaceDenied = false;
  readonly options: McpServerOptions;
  /** Resolves when the server has exited or the connection is closed. */
  readonly closed: Promise<unknown>;
  capabilities: NonNullable<InitializeResult["capabilities"]> = {};
  onListChanged: ((kind: ListKind) => void) | undefined;

  static open(api: Api, options: McpServerOptions): Promise<McpConnection> {
    if (!("module" in options)) return McpConnection.#start(api, options);
    const opening = lastModuleStart.then(() => McpConnection.#start(api, options));
    lastModuleStart = Promise.allSettled([opening]);
    return opening;
  }

  static async #start(api: Api, options: McpServerOptions): Promise<McpConnection> {
    const connection = new McpConnection(api, options, await openTransport(api, options));
    try {
      await connection.#initialize();
    } catch (error) {
      await connection.close();
      throw error;
    }
    return connection;
  }

  private constructor(api: Api, options: McpServerOptions, transport: Transport) {
    this.#api = api;
    this.options = options;
    this.#transport = transport;
    const peer = (this.#peer = connectJsonRpc(describeServer(options), transport));
    this.closed = Promise.race([peer.closed, transport.status]);
    peer.onRequest("ping", () => ({}));
    peer.onRequest("roots/list", () => this.#handleRootsRequest());
    peer.onRequest("elicitation/create", (params: ElicitationRequest, id) => this.#askUser(params, id));
    peer.onNotification<{ requestId: unknown }>("notifications/cancelled", ({ requestId }) =>
      this.#questionWithdrawals.get(requestId)?.abort(),
    );
    peer.onNotification<ProgressNotification>("notifications/progress", ({ progressToken, ...report }) =>
      this.#runningCalls.get(progressToken)?.context?.progress(report),
    );
    peer.onNotification("notifications/message", logServerMessage);
    peer.onNotification("notifications/tools/list_changed", () => this.onListChanged?.("tools"));
    peer.onNotification("notifications/prompts/list_changed", () => this.onListChanged?.("prompts"));
  }

  async #initialize(): Promise<void> {
    const { id: name, version } = this.#api.plugin;
    const params = {
      protocolVersion: PROTOCOL_VERSION,
      capabilities: { roots: { listChanged: true }, elicitation: { form: {} } },
      clientInfo: { name, version },
    };
    const result = await this.#peer.request<InitializeResult>("initialize", params, { timeoutMs: getStartTimeoutMs() });
    this.capabilities = result.capabilities ?? {};
    this.#transport.setProtocolVersion?.(result.protocolVersion);
    this.#peer.notify("notifications/initialized");
  }

  /** Sends a request during which the server may report progress to `context`, and ask it questions. */
  call<Result>(method: string, params: object, context?: ToolContext, isTask = false): Promise<Result> {
    return this.#questions.trackCall(context, async (call) => {
      const progressToken = ++this.#lastProgressToken;
      const callParams = { ...params, _meta: { progressToken } };
      this.#runningCalls.set(progressToken, call);
      try {
        return await (isTask
          ? this.#runTask<Result>(callParams, call)
          : this.#request<Result>(method, callParams, context?.signal));
      } finally {
        this.#runningCalls.delete(progressToken);
      }
    });
  }

  #request<Result>(method: string, params: object, signal?: AbortSignal): Promise<Result> {
    const onAbort = (requestId: number): void => this.#peer.notify("notifications/cancelled", { requestId });
    return this.#peer.request(method, params, { signal, onAbort });
  }

  /** Returns the items under `field` of every page. */
  async listAll<Item>(method: string, field: string): Promise<Item[]> {
    const pages: Item[][] = [];
    const seenCursors = new Set<unknown>();
    for (let cursor: unknown; !seenCursors.has(cursor) && pages.length < MAX_PAGE_COUNT;) {
      seenCursors.add(cursor);
      try {
        const page = await this.#peer.request<Record<string, Item[]>>(
          method,
          { cursor },
          { timeoutMs: getStartTimeoutMs() },
        );
        pages.push(page[field] ?? []);
        if (!(cursor = page.nextCursor)) return pages.flat();
      } catch (error) {
        // Servers declare capabilities of which they implement only a part.
        if (error instanceof JsonRpcError && error.code === METHOD_NOT_FOUND) return [];
        throw error;
      }
    }
    throw new Error(`${describeServer(this.options)} does not reach the last page of ${method}`);
  }

  async callTool<Result>(params: object, isTask: boolean, context: ToolContext): Promise<Result> {
    if (this.#rootsApplied) await (this.#rootsApplied = this.#rootsApplied.then(() => this.#updateRoots()));
    return this.call("tools/call", params, context, isTask);
  }

  close(): Promise<void> {
    return this.#peer.close();
  }

  async #runTask<Result>(params: object, call: ServerCall): Promise<Result> {
    const signal = call.context?.signal;
    const { task } = await this.#request<{ task: { taskId: string } }>("tools/call", { ...params, task: {} }, signal);
    call.taskId = task.taskId;
    try {
      return await this.#request("tasks/result", { taskId: task.taskId }, signal);
    } finally {
      // It fails if the task has just ended.
      if (signal?.aborted) this.#request("tasks/cancel", { taskId: task.taskId }).catch(() => {});
    }
  }

  async #askUser({ mode, message, requestedSchema, _meta }: ElicitationRequest, id: unknown): Promise<ToolAnswer> {
    const progressToken = this.#transport.takeProgressToken?.(id);
    if (mode === "url") throw new JsonRpcError(INVALID_PARAMS, "only form elicitation is supported");
    const taskId = _meta?.[RELATED_TASK_KEY]?.taskId;
    let candidates: (ServerCall | undefined)[];
    if (progressToken !== undefined) candidates = [this.#runningCalls.get(progressToken)];
    else if (taskId !== undefined) candidates = [this.#questions.findTaskCall(taskId)];
    else candidates = this.#questions.listCandidates();

    const withdrawal = new AbortController();
    this.#questionWithdrawals.set(id, withdrawal);
    try {
      const calls = candidates.filter((call) => call !== undefined);
      return await this.#questions.ask({ message, requestedSchema }, calls, withdrawal.signal);
    } finally {
      this.#questionWithdrawals.delete(id);
    }
  }

  async #listRoots(): Promise<{ uri: string; name?: string }[]> {
    let directories = this.options.roots;
    try {
      directories ??=
        this.#isWorkspaceDenied || !usesWorkspaceRoots(this.options) ? [] : await this.#api.workspace.folders();
    } catch (error) {
      if (isDenial(error)) this.#isWorkspaceDenied = true;
      else console.warn("cannot list the workspace's directories: %s", error);
    }
    return (directories ?? []).map((path) => ({ uri: toFileUrl(path), name: path.split("/").at(-1) }));
  }

  #handleRootsRequest(): Promise<object> {
    const response = this.#listRoots().then((roots) => {
      this.#reportedRoots = JSON.stringify(roots);
      return { roots };
    });
    this.#rootsApplied ??= response.then(() => this.#waitUntilRootsApplied());
    void response.then(this.#onRootsRequested);
    return response;
  }

  /** Tells the server if the workspace has changed since it last asked. */
  async #updateRoots(): Promise<void> {
    const roots = JSON.stringify(await this.#listRoots());
    if (roots === this.#reportedRoots) return;
    this.#reportedRoots = roots;
    const { promise: requested, resolve } = Promise.withResolvers<void>();
    this.#onRootsRequested = resolve;
    this.#peer.notify("notifications/roots/list_changed");
    await Promise.race([requested, sleep(ROOTS_REQUEST_TIMEOUT_MS)]);
    await this.#waitUntilRootsApplied();
  }

  async #waitUntilRootsApplied(): Promise<void> {
    if (this.#reportedRoots !== "[]") await (this.#transport.waitUntilIdle?.() ?? sleep(ROOTS_APPLY_DELAY_MS));
  }
}

/** Is shorter than the limit of the activation, whose error would not name the server or quote its stderr. */
function getStartTimeoutMs(): number {
  return Math.round(limits.activationMs * 0.9);
}

function usesWorkspaceRoots(options: McpServerOptions): boolean {
  // A remote server has no use for local paths, and must not learn them by default.
  if ("url" in options) return false;
  // The filesystem server would replace the directories in its arguments with the roots.
  return !("module" in options && options.args?.some((argument) => /^[/~]/.test(argument)));
}

async function openTransport(api: Api, options: McpServerOptions): Promise<Transport> {
  if ("module" in options) {
    return loadLazyModule<typeof import("./module-transport.ts")>("lazy/mcp/module-transport.ts").startModule(options);
  }
  if ("url" in options) {
    const { HttpTransport } = loadLazyModule<typeof import("./http-transport.ts")>("lazy/mcp/http-transport.ts");
    return new HttpTransport(options);
  }
  const { spawnCommand } = loadLazyModule<typeof import("./command-transport.ts")>("lazy/mcp/command-transport.ts");
  return spawnCommand(api, options);
}

/** Omits a URL's path and query, which can contain a key. */
export function describeServer(options: McpServerOptions): string {
  if ("url" in options) return `the MCP server at ${new URL(options.url).origin}`;
  return `the MCP server ${"module" in options ? options.module : options.command}`;
}

function logServerMessage({ level, data }: { level: string; data: unknown }): void {
  const method = level === "debug" ? "debug" : level === "info" || level === "notice" ? "info" : "warn";
  console[method]("%s", typeof data === "string" ? data : JSON.stringify(data));
}

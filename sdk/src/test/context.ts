// The `t` that each test receives.
import type { Api, Json } from "../api.ts";
import type { Component, SlashResult, ToolResult, UiEvent } from "../protocol.ts";
import type { ToolCall } from "../updates.ts";
import type { FakeServer, FakeEnvironment } from "./fakes.ts";
import type { FakeProgram, ProgramRun } from "./programs.ts";
import { type CallHost, type SessionOptions, TestSession, extractText } from "./session.ts";

/** The methods that take the parameter `plugin`. The others reject it as unknown. */
const PLUGIN_METHODS = new Set(["settings/set", "command/run", "tool/call", "slash/run", "ui/event"]);

/** An empty directory that the test can fill and inspect, whatever the plugin's grants. */
export interface Directory {
  readonly path: string;
  /** Creates missing parents too. */
  write(relativePath: string, text: string): Promise<void>;
  read(relativePath: string): Promise<string>;
}

export class TestContext {
  /** The argument of `activate`: the real `api`, with the fakes behind `process`. */
  readonly api: Api;
  readonly workspace: Directory;
  /** `api.paths.data`. */
  readonly data: Directory;
  readonly #fakes: FakeEnvironment;
  #fakeAgentCount = 0;

  constructor(api: Api, fakes: FakeEnvironment, workspace: string) {
    this.api = { ...api, process: fakes.process };
    this.#fakes = fakes;
    this.workspace = this.#createDirectory("workspace", workspace);
    this.data = this.#createDirectory("data", api.paths.data);
  }

  /** Every run of a fake program so far. */
  get runs(): ProgramRun[] {
    return this.#fakes.started.map(({ run }) => run);
  }

  program(name: string, fake: FakeProgram): void {
    this.#fakes.programs.set(name, fake);
  }

  /** Answers each `fetch` that the grants allow. */
  fetch(server: FakeServer): void {
    this.#fakes.server = server;
  }

  /** Sets what `api.process.env` returns. */
  env(variables: Record<string, string | null>): void {
    for (const [name, value] of Object.entries(variables)) this.#fakes.variables.set(name, value);
  }

  /** A test begins with every permission that the manifest requests. This revokes a permission, or one scope of it. */
  async deny(permission: string, scope?: string): Promise<void> {
    await this.api.host.call("app/test/deny", { permission, scope });
  }

  async settings(values: Record<string, Json>): Promise<void> {
    await this.#call("settings/set", { values });
  }

  async activate(plugin: { activate(api: Api): unknown }): Promise<void> {
    await plugin.activate(this.api);
  }

  command<Result = unknown>(name: string, args?: unknown): Promise<Result> {
    return this.#call("command/run", { name, args });
  }

  /** `text` is the result's text blocks, joined. Aborting `signal` cancels the call. */
  async tool(name: string, input?: object, options?: { signal?: AbortSignal }): Promise<ToolResult & { text: string }> {
    const callId = crypto.randomUUID();
    options?.signal?.addEventListener("abort", () => void this.#call("tool/cancel", { callId }));
    const result = await this.#call<ToolResult>("tool/call", { name, input, callId, cwd: this.workspace.path });
    return { ...result, text: extractText(result.content, "\n") };
  }

  slash(name: string, args = ""): Promise<SlashResult> {
    return this.#call("slash/run", { name, args });
  }

  /** Renders a view, after passing it `event` if there is one. */
  async view(view: string, event?: UiEvent): Promise<Component> {
    return (await this.#call<{ tree: Component }>("ui/event", { view, event })).tree;
  }

  /** Draws a call of one of the plugin's tools with its renderer. */
  async render(tool: string, toolCall: ToolCall): Promise<Component | undefined> {
    const name = `${this.api.plugin.id.replaceAll(".", "_")}__${tool}`;
    return (await this.#call<{ tree?: Component }>("ui/tool_render", { tool: name, toolCall })).tree;
  }

  /** Calls one of an agent's handlers, such as `accounts`. */
  agent<Result = unknown>(agent: string, method: string, params?: object): Promise<Result> {
    return this.#call("agent/call", { agent, method, params });
  }

  /** Creates a session in the workspace. */
  async session({ updates = [], ...options }: SessionOptions = {}): Promise<TestSession> {
    const agent = options.agent ?? `fake-agent-${++this.#fakeAgentCount}`;
    if (!options.agent) {
      this.api.agents.register({
        id: agent,
        name: "Fake agent",
        prompt(_, { emit }) {
          for (const update of updates) emit(update);
          return { stopReason: "end_turn" };
        },
      });
    }
    const { sessionId } = await this.#call<{ sessionId: string }>("session/new", { ...options, agent });
    return TestSession.attach(sessionId, this.#call, (id) => this.#fakes.stopSession(id));
  }

  readonly #call: CallHost = async (method, params) => {
    // Let pending registrations reach the host first.
    await new Promise((resolve) => setTimeout(resolve));
    const plugin = PLUGIN_METHODS.has(method) ? this.api.plugin.id : undefined;
    return this.api.host.call("app/test/call", { method, params: { plugin, ...params } });
  };

  #createDirectory(directory: string, path: string): Directory {
    return {
      path,
      write: (relative, text) => this.api.host.call("app/test/file", { directory, path: relative, text }),
      read: (relative) => this.api.host.call("app/test/file", { directory, path: relative }),
    };
  }
}

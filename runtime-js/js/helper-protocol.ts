// Generated from protocol/ by `./x generate`. Do not edit.

export interface Initialize {
  plugin: Identity;
  paths: Paths;
  limits: Limits;
  /**
   * The main module, which saves a round trip. Its code is attached.
   */
  entry: Module[];
  environment: Environment;
}

export interface Identity {
  id: string;
  name: string;
  version: string;
}

export interface Paths {
  data: string;
}

/** Each applies to one plugin unless it says otherwise. */
export interface Limits {
  /**
   * Memory of the whole helper, buffers included. Its programs are not counted.
   *
   * @default 512
   */
  memoryMib: number;
  /**
   * Time that JavaScript may run without returning to the event loop.
   *
   * @default 10000
   */
  unyieldingMs: number;
  /**
   * Time for loading the modules and running `activate`.
   *
   * @default 30000
   */
  activationMs: number;
  /**
   * Time for `deactivate`.
   *
   * @default 1000
   */
  deactivationMs: number;
  /**
   * Time for a `before_prompt` hook, a view or a renderer.
   *
   * @default 5000
   */
  hookMs: number;
  /**
   * Time for an agent's handlers other than `prompt`.
   *
   * @default 120000
   */
  agentCallMs: number;
  /**
   * Time for a provider to end a cancelled turn before the host ends it.
   *
   * @default 10000
   */
  cancelMs: number;
  /**
   * Time between TERM and KILL when a program is stopped.
   *
   * @default 3000
   */
  graceMs: number;
  /**
   * Time for each attempt to read the login shell's environment.
   *
   * @default 5000
   */
  shellMs: number;
  /**
   * Time for `fetch` or a socket to connect, and to wait while too many are open.
   *
   * @default 30000
   */
  connectMs: number;
  /**
   * Time after which an unused on-demand plugin stops.
   *
   * @default 60000
   */
  idlePluginMs: number;
  /**
   * Time after which an unused session stops its program.
   *
   * @default 600000
   */
  idleSessionMs: number;
  /**
   * Size of one message, line or file, from a client, a plugin or a program.
   *
   * @default 64
   */
  messageMib: number;
  /**
   * Depth of arrays and objects in one message.
   *
   * @default 256
   */
  nesting: number;
  /**
   * Bytes that wait to be sent to one plugin or one client.
   *
   * @default 16
   */
  queueMib: number;
  /**
   * Calls in flight from one plugin or one client. A client's further calls are queued.
   *
   * @default 4096
   */
  pendingCalls: number;
  /**
   * Programs that run at once.
   *
   * @default 64
   */
  programs: number;
  /**
   * Memory of one confined program and all its descendants.
   *
   * @default 16384
   */
  programMemoryMib: number;
  /**
   * Processes of one confined program, including its descendants.
   *
   * @default 1024
   */
  programProcesses: number;
  /**
   * Fetches that are open at once. Further ones are queued.
   *
   * @default 128
   */
  fetches: number;
  /**
   * TCP sockets and WebSockets that are open at once. Further ones wait up to `connectMs`.
   *
   * @default 256
   */
  sockets: number;
  /**
   * Log text that is kept, and also how much may be written each second.
   *
   * @default 256
   */
  logKib: number;
  /**
   * Keys and values in `api.storage`.
   *
   * @default 64
   */
  storageMib: number;
  /**
   * Crashes in a row after which a plugin stays failed.
   *
   * @default 5
   */
  restarts: number;
  /**
   * Entries of the audit log that are kept of each action.
   *
   * @default 10000
   */
  auditEntries: number;
}

export interface Module {
  path: string;
  format: Format;
  /**
   * Present for a TypeScript or JSX file.
   */
  transpile?: TranspileOptions;
  sourceBytes: number;
  /**
   * Whether the host accepts a cache entry for it.
   */
  cacheable: boolean;
  /**
   * The length of the cache entry that follows the source, or 0.
   */
  cachedBytes: number;
}

export type Format =
  | "module"
  | "commonjs"
  | "json"
  /**
   * Neither the file's extension nor its package declares a format, so its syntax decides.
   */
  | "unknown";

/** From the plugin's `tsconfig.json`. */
export interface TranspileOptions {
  classicJsx: boolean;
  jsxFactory?: string;
  jsxFragmentFactory?: string;
  jsxImportSource?: string;
  experimentalDecorators: boolean;
  emitDecoratorMetadata: boolean;
  omitUninitializedFields: boolean;
}

/** What `import.meta`, `process` and `node:os` report. The web runtime gets only the first two fields. */
export interface Environment {
  runtime: Runtime;
  /**
   * A real path. It is empty for a plugin that is embedded in the binary.
   */
  pluginDirectory: string;
  homeDirectory: string;
  temporaryDirectory: string;
  userId: number;
  groupId: number;
}

export type Runtime =
  /**
   * The web platform's globals, and the `worker` and `browser` export conditions.
   */
  | "web"
  /**
   * Also Node's built-in modules and globals, with the `node` export condition. The sandbox is the same.
   */
  | "node";

/** A JSON-RPC error object. */
export interface RpcError {
  code: number;
  message: string;
  data: ErrorData;
}

export interface ErrorData {
  code: ErrorCode;
  message: string;
  /**
   * The permission that a denied call needs.
   */
  permission?: string;
  scope?: string;
  /**
   * The name of the system's error, such as `ENOENT`.
   */
  errno?: string;
  /**
   * The stack trace of a plugin's exception, after source maps.
   */
  stack?: string;
  /**
   * The id of the installed plugin that an install would replace only with `adopt`.
   */
  conflictsWith?: string;
  /**
   * Every invalid value of a `settings/set`.
   */
  invalidFields?: InvalidField[];
}

/** The stable name of a failure. It is also the `name` of the error that a plugin catches. */
export type ErrorCode =
  /**
   * -32700: the message is not JSON.
   */
  | "ParseError"
  /**
   * -32600: the message is not a JSON-RPC 2.0 request.
   */
  | "InvalidRequest"
  /**
   * -32601: there is no such method.
   */
  | "MethodNotFound"
  /**
   * -32602: a parameter is missing or wrong.
   */
  | "InvalidParams"
  /**
   * -32603: a bug in plugd.
   */
  | "InternalError"
  /**
   * -32000: a plugin's handler threw, or returned an invalid value.
   */
  | "PluginError"
  /**
   * -32001: the call needs a grant that the plugin does not have.
   */
  | "PermissionNotGranted"
  /**
   * -32002: no plugin, command, session, file or program has that name.
   */
  | "NotFound"
  /**
   * -32003: the plugin is disabled or failed, or it stopped during the call.
   */
  | "PluginUnavailable"
  /**
   * -32004: the session is in a turn.
   */
  | "Busy"
  /**
   * -32005: a limit, which the message names, was exceeded.
   */
  | "LimitExceeded"
  /**
   * -32006: the call was cancelled.
   */
  | "Cancelled"
  /**
   * -32007: a timeout expired.
   */
  | "Timeout"
  /**
   * -32008: the disk, the network or the operating system failed.
   */
  | "SystemError"
  /**
   * -32009: the request is well formed, but is not possible in the current state.
   */
  | "Refused";

export interface InvalidField {
  name: string;
  /**
   * The rule that the value breaks, worded to follow the field's label: "must be at least 1".
   */
  rule: string;
}

/** With `stat`, each entry's size, modification time and mode are attached as 64-bit floats. */
export interface FileListing {
  names: string[];
  /**
   * One letter for each name, as in `find -type`.
   */
  kinds: string;
}

/** The result of `fs/stat` and `fs/file_stat`. */
export type FileStatus =
  | [number, number, number, number, number, number, number, number, number, number, number, number, number, number]
  | string;

/** The notification `fs/changed`. */
export interface FileChanged {
  id: number;
  kind: ChangeKind;
  /**
   * Relative to the watched path, and empty for that path itself.
   */
  name: string;
}

export type ChangeKind =
  | "create"
  | "modify"
  | "remove"
  /**
   * Changes were dropped, because they came faster than the plugin handled them.
   */
  | "overflow";

/** The program's standard input, output and error come with it, as non-blocking descriptors. */
export interface SpawnResult {
  handle: number;
  pid: number;
}

export interface WhichResult {
  path: string;
  realPath: string;
}

/** The notification `process/exit`. It always follows the response to its `process/spawn`. */
export interface ProgramExited {
  handle: number;
  code: number | null;
  signal: string | null;
  /**
   * Present if the host stopped the program for exceeding a limit.
   */
  error?: RpcError;
}

/** In `statusText` and the header values, each character stands for one byte. */
export interface FetchResult {
  status: number;
  statusText: string;
  headers: [string, string][];
  url: string;
  redirected: boolean;
  /**
   * The start of the body is attached. This says whether that is all of it.
   */
  done: boolean;
}

/** The result of `net/read`. The chunk is attached. */
export interface ReadBodyResult {
  done: boolean;
}

/** The result of `net/connect`, which comes with one descriptor for each direction. */
export interface SocketAddresses {
  localAddress: string;
  localPort: number;
  remoteAddress: string;
  remotePort: number;
}

/** The parameters of the host's request `agent/<handler>`. */
export interface HandlerCall {
  agent: string;
  params: unknown;
}

/** The host's notification `agent/cancel`. */
export interface CancelTurnParams {
  turnId: string;
}

export type BeforeToolResult =
  | {
      decision: "default";
    }
  | {
      decision: "allow";
    }
  | {
      decision: "deny";
      reason: string;
    };

/** For the handler `open`. */
export interface ProviderOpenParams {
  sessionId: string;
  cwd: string;
  previousCwd?: string;
  account?: string;
  model?: string;
  mode?: string;
  config?: {
    [k: string]: ConfigValue;
  };
  resume?: unknown;
  env?: {
    [k: string]: string | null;
  };
  mcp?: LoopbackEndpoint;
  callback?: LoopbackEndpoint;
  hasToolHooks: boolean;
  mcpServers?: McpServer[];
}

export type ConfigValue = string | boolean;

export interface LoopbackEndpoint {
  url: string;
  headers: {
    [k: string]: string;
  };
}

/** An MCP server of a client's own, which the agent starts or connects to. */
export type McpServer =
  | {
      type: "stdio";
      name: string;
      command: string;
      /**
       * @default []
       */
      args: string[];
      /**
       * @default {}
       */
      env: {
        [k: string]: string;
      };
    }
  | {
      type: "http";
      name: string;
      url: string;
      /**
       * @default {}
       */
      headers: {
        [k: string]: string;
      };
    };

/** For the handlers `prompt` and `steer`. */
export interface ProviderPromptParams {
  sessionId: string;
  turnId: string;
  prompt: ContentBlock[];
  contextBlockCount: number;
  hasToolHooks: boolean;
}

/** A block of a prompt, an answer or a tool's result. */
export type ContentBlock =
  | {
      type: "text";
      text: string;
      annotations?: {
        [k: string]: unknown;
      };
      _meta?: {
        [k: string]: unknown;
      };
    }
  /**
   * `data` is base64.
   */
  | {
      type: "image";
      data: string;
      mimeType: string;
      uri?: string;
      annotations?: {
        [k: string]: unknown;
      };
      _meta?: {
        [k: string]: unknown;
      };
    }
  | {
      type: "audio";
      data: string;
      mimeType: string;
      annotations?: {
        [k: string]: unknown;
      };
      _meta?: {
        [k: string]: unknown;
      };
    }
  | {
      type: "resource_link";
      uri: string;
      name: string;
      mimeType?: string;
      title?: string;
      description?: string;
      size?: number;
      annotations?: {
        [k: string]: unknown;
      };
      _meta?: {
        [k: string]: unknown;
      };
    }
  | {
      type: "resource";
      resource: EmbeddedResource;
      annotations?: {
        [k: string]: unknown;
      };
      _meta?: {
        [k: string]: unknown;
      };
    };

export interface EmbeddedResource {
  uri: string;
  mimeType?: string;
  text?: string;
  blob?: string;
  _meta?: {
    [k: string]: unknown;
  };
}

/** The result of `agent/permission` and `agent/ask`. */
export interface UserResponse {
  outcome: UserOutcome;
  optionId?: string;
  text?: string;
  optionIds?: string[];
  values?: {
    [k: string]: unknown;
  };
  declined?: boolean;
}

export type UserOutcome =
  | "cancelled"
  /**
   * For a permission request.
   */
  | "selected"
  /**
   * For a question.
   */
  | "answered";

export interface ProviderHistoryParams {
  cwd: string;
  account?: string;
  resume?: unknown;
}

export interface ProviderForkParams {
  sessionId: string;
  cwd: string;
  account?: string;
  resume?: unknown;
  isLastTurn: boolean;
  checkpoint?: unknown;
}

export interface ProviderCallbackParams {
  sessionId: string;
  body: unknown;
}

export interface StopTaskParams {
  sessionId: string;
  taskId: string;
}

export interface PromptHookEvent {
  sessionId: string;
  turnId: string;
  cwd: string;
  steered?: true;
  queued?: true;
  prompt: ContentBlock[];
}

/** For `before_tool` and `tool_call`. */
export interface ToolHookEvent {
  sessionId: string;
  turnId?: string;
  cwd: string;
  toolCall: unknown;
}

export interface SessionHookEvent {
  sessionId: string;
  cwd: string;
  agent: string;
}

export interface AfterTurnEvent {
  sessionId: string;
  turnId: string;
  cwd: string;
  stopReason: StopReason;
}

export type StopReason = "end_turn" | "max_tokens" | "max_turn_requests" | "refusal" | "cancelled" | "error";

export interface StorageGetResult {
  value?: unknown;
}

export interface RunCommandParams {
  plugin: string;
  name: string;
  args?: unknown;
}

export interface UiEventParams {
  plugin: string;
  view: string;
  event?: UiEvent;
}

/** What the user did in a view. */
export interface UiEvent {
  action: string;
  /**
   * The checkbox that changed.
   */
  name?: string;
  /**
   * The button's or the checkbox's value.
   */
  value?: unknown;
  /**
   * A form's fields by name.
   */
  values?: {
    [k: string]: unknown;
  };
}

export interface RenderToolParams {
  /**
   * The tool as agents see it: `plugin__tool`.
   */
  tool: string;
  toolCall: unknown;
}

/** The host's notification `settings/changed`. */
export interface SettingsChanged {
  values: unknown;
}

/** The caller of a tool or a slash command. */
export interface ToolCallParams {
  callId: string;
  callerId?: string;
  name: string;
  input: unknown;
  sessionId?: string;
  cwd?: string;
}

/** The host's notification `tool/cancel`. */
export interface CancelCallParams {
  callId: string;
}

/** The caller of a tool or a slash command. */
export interface SlashCallParams {
  name: string;
  args: string;
  sessionId?: string;
  cwd?: string;
}

export interface Log {
  level: LogLevel;
  message: string;
}

export type LogLevel = "debug" | "info" | "warn" | "error";

export interface Fatal {
  outOfMemory: boolean;
  message: string;
}

/** Everything that a plugin has registered. */
export interface Registrations {
  /**
   * @default []
   */
  commands?: string[];
  /**
   * @default []
   */
  slash?: SlashCommand[];
  /**
   * @default []
   */
  tools?: Tool[];
  /**
   * @default []
   */
  hooks?: Hook[];
  /**
   * It has `before_prompt` handlers, and all of them have `onError: "continue"`.
   *
   * @default false
   */
  promptHooksContinueOnError?: boolean;
  /**
   * @default []
   */
  views?: View[];
  /**
   * The tools that it renders, as the plugin named them.
   *
   * @default []
   */
  renderers?: string[];
  /**
   * @default []
   */
  agents?: RegisteredAgent[];
}

export interface SlashCommand {
  name: string;
  description?: string;
}

export interface Tool {
  name: string;
  title?: string;
  description: string;
  inputSchema: {
    [k: string]: unknown;
  };
  outputSchema?: {
    [k: string]: unknown;
  };
  annotations?: {
    [k: string]: unknown;
  };
}

export type Hook = "before_prompt" | "before_tool" | "before_session" | "after_turn" | "tool_call";

export interface View {
  id: string;
  title: string;
}

export interface RegisteredAgent {
  id: string;
  name: string;
  icon?: string;
  description?: string;
  /**
   * The names of the handlers that it has.
   */
  handlers: string[];
  capabilities?: AgentCapabilities;
}

/** What an agent supports. A request that needs a missing capability fails with `Refused`. */
export interface AgentCapabilities {
  /**
   * `session/prompt` with `ifBusy: "steer"`.
   *
   * @default false
   */
  steer?: boolean;
  /**
   * `session/fork`.
   *
   * @default false
   */
  fork?: boolean;
  /**
   * `agent/call` with the method `conversations`.
   *
   * @default false
   */
  conversations?: boolean;
  /**
   * `session/new` with `resume` imports the earlier turns.
   *
   * @default false
   */
  history?: boolean;
  /**
   * `session/stop_task`.
   *
   * @default false
   */
  stopTask?: boolean;
  /**
   * `session/answer` with both `optionId` and `text`.
   *
   * @default true
   */
  rejectionReason?: boolean;
  /**
   * `session/configure` with `cwd`.
   *
   * @default true
   */
  changeCwd?: boolean;
  /**
   * `session/configure` with `mode` during a turn.
   *
   * @default false
   */
  modeChangeInTurn?: boolean;
  /**
   * `before_tool` hooks see every tool call. Otherwise they see permission requests and plugins' tools.
   *
   * @default false
   */
  beforeTool?: boolean;
  /**
   * It reports the turns that it starts itself.
   *
   * @default false
   */
  agentTurns?: boolean;
  /**
   * It reports its background tasks.
   *
   * @default false
   */
  backgroundTasks?: boolean;
  /**
   * It reports subagents' tool calls, with `parentToolCallId`.
   *
   * @default false
   */
  subagents?: boolean;
  /**
   * It has `configOptions`.
   *
   * @default false
   */
  configOptions?: boolean;
  /**
   * It lists and runs its own slash commands.
   *
   * @default false
   */
  commands?: boolean;
  /**
   * Its `usage_update` has a `cost`.
   *
   * @default false
   */
  cost?: boolean;
}

export interface ResolveParams {
  imports: Import[];
  /**
   * Whether the export condition is `require`, in place of `import`.
   */
  require: boolean;
}

export interface Import {
  referrer: string;
  specifier: string;
}

export interface ReadModulesParams {
  paths: string[];
}

export interface CacheParams {
  entries: CacheEntry[];
}

export interface CacheEntry {
  path: string;
  bytes: number;
}

/** Of `fs/readlink` and `fs/realpath`. */
export interface PathParams {
  path: string;
}

export interface ReadParams {
  path: string;
  offset?: number;
  length?: number;
}

/** Of `fs/open`, and of `fs/write`, which replaces the file atomically if `flags` is absent. */
export interface OpenParams {
  path: string;
  flags?: OpenFlags;
  /**
   * For a file that is created.
   */
  mode?: number;
}

export interface OpenFlags {
  /**
   * @default false
   */
  read?: boolean;
  /**
   * @default false
   */
  write?: boolean;
  /**
   * @default false
   */
  create?: boolean;
  /**
   * @default false
   */
  exclusive?: boolean;
  /**
   * @default false
   */
  truncate?: boolean;
  /**
   * @default false
   */
  append?: boolean;
  /**
   * @default false
   */
  noFollow?: boolean;
}

export interface StatParams {
  path: string;
  /**
   * @default false
   */
  noFollow?: boolean;
}

export interface AccessParams {
  path: string;
  /**
   * The bits of `access(2)`.
   */
  mode: number;
}

export interface ListParams {
  path: string;
  /**
   * @default false
   */
  recursive?: boolean;
  /**
   * @default false
   */
  stat?: boolean;
  /**
   * Globs, of which an entry must match one if there are any.
   *
   * @default []
   */
  include?: string[];
  /**
   * Globs. A directory that matches one is not entered.
   *
   * @default []
   */
  exclude?: string[];
}

export interface MkdirParams {
  path: string;
  /**
   * @default false
   */
  recursive?: boolean;
  mode?: number;
}

export interface RemoveParams {
  path: string;
  /**
   * @default false
   */
  recursive?: boolean;
  /**
   * If present, whether the entry must be a directory or must not be one.
   */
  directory?: boolean;
}

/** Of `fs/rename`, `fs/copy` and `fs/link`. */
export interface TransferParams {
  from: string;
  to: string;
  /**
   * Makes a copy fail if `to` exists.
   *
   * @default false
   */
  exclusive?: boolean;
}

export interface SymlinkParams {
  path: string;
  target: string;
}

/** `fs/set_metadata` takes `path`, and `fs/file_set_metadata` takes `fd`. */
export interface MetadataParams {
  /**
   * @default ""
   */
  path?: string;
  /**
   * @default 0
   */
  fd?: number;
  /**
   * @default false
   */
  noFollow?: boolean;
  mode?: number;
  accessed?: number;
  modified?: number;
}

/** Of `fs/close` and the other `fs/file_*` methods. `fd` is the result of `fs/open`, and no real descriptor. */
export interface OpenFileParams {
  fd: number;
  /**
   * The file's current position if absent.
   */
  offset?: number;
  /**
   * @default 0
   */
  length?: number;
}

export interface WatchParams {
  /**
   * The helper chooses it.
   */
  id: number;
  path: string;
  /**
   * @default false
   */
  recursive?: boolean;
}

export interface UnwatchParams {
  id: number;
}

export interface SpawnParams {
  program: string;
  /**
   * @default []
   */
  args?: string[];
  cwd?: string;
  env?: {
    [k: string]: string | null;
  };
  sessionId?: string;
}

export interface KillParams {
  handle: number;
  /**
   * A name such as `SIGINT`. Without it, the program's whole process tree is stopped.
   */
  signal?: string;
}

export interface WhichParams {
  program: string;
}

export interface EnvParams {
  /**
   * Without it, the result has every granted variable.
   */
  name?: string;
}

/** Names a fetch or a socket. The helper chooses the id, so that it can abort before the response. */
export interface NetworkIdParams {
  id: number;
}

export interface FetchParams {
  id: number;
  url: string;
  method: string;
  headers: [string, string][];
  /**
   * @default "follow"
   */
  redirect?: Redirect;
  /**
   * The body follows in `net/write` calls, and not as the attachment.
   *
   * @default false
   */
  isStreamed?: boolean;
}

export type Redirect = "follow" | "manual" | "error";

export interface ConnectParams {
  id: number;
  host: string;
  port: number;
  /**
   * The name that `net/lookup` resolved to `host`. It is used if `host` has no grant of its own.
   */
  resolvedName?: string;
  /**
   * Selects a proxy as for a URL with this scheme. Without it, the connection is direct.
   */
  proxyScheme?: ProxyScheme;
}

export type ProxyScheme = "http" | "https";

export interface LookupParams {
  hostname: string;
}

/** Names a turn, or else a session. */
export interface ScopeParams {
  turnId?: string;
  sessionId?: string;
}

/** Repeats the fields of `ScopeParams`, so that the most frequent message is parsed once. */
export interface EventParams {
  turnId?: string;
  sessionId?: string;
  updates: unknown;
}

export interface StateParams {
  state: ProviderState;
}

/** Each field that is present replaces the stored value. */
export interface ProviderState {
  resume?: unknown;
  conversationId?: string;
  model?: string;
  mode?: string;
  models?: Choice[];
  modes?: Choice[];
  configOptions?: ConfigOption[];
  commands?: AvailableCommand[];
  tasks?: BackgroundTask[];
}

/** A model, a mode, or an answer to a question. */
export interface Choice {
  id: string;
  name: string;
  description?: string;
}

/** A `SessionConfigOption` of the Agent Client Protocol, without groups. */
export interface ConfigOption {
  id: string;
  name: string;
  description?: string;
  /**
   * `thought_level` for reasoning effort.
   */
  category?: string;
  type: ConfigOptionType;
  currentValue: ConfigValue;
  /**
   * The values of a `select`.
   */
  options?: ConfigChoice[];
}

export type ConfigOptionType = "select" | "boolean";

export interface ConfigChoice {
  value: string;
  name: string;
  description?: string;
}

/** A slash command or a skill of the agent's own. */
export interface AvailableCommand {
  name: string;
  /**
   * @default ""
   */
  description?: string;
  input?: CommandInput;
}

export interface CommandInput {
  hint: string;
}

/** Work that continues between turns. */
export interface BackgroundTask {
  taskId: string;
  title: string;
  /**
   * `command`, `subagent`, `goal`, or another name.
   */
  kind?: string;
  /**
   * The tool call that started it.
   */
  toolCallId?: string;
}

export interface Notice {
  /**
   * Such as `retry`, `rate_limit`, `compaction`, `model_changed`, `starting` or `background_task`.
   */
  kind: string;
  message: string;
  data?: unknown;
}

/** Identifies an `agent/permission` or `agent/ask` request, so that `agent/withdraw` can name it. */
export interface RequestKey {
  key: number;
}

export interface PermissionParams {
  key: number;
  toolCall: unknown;
  options: PermissionOption[];
  /**
   * The fields of the call that the provider has emitted before, which `toolCall` need not repeat.
   *
   * @default {}
   */
  emittedFields?: unknown;
}

export interface PermissionOption {
  optionId: string;
  name: string;
  kind: PermissionOptionKind;
}

export type PermissionOptionKind = "allow_once" | "allow_always" | "reject_once" | "reject_always";

export interface Question {
  text: string;
  /**
   * @default []
   */
  options?: Choice[];
  /**
   * Several options may be selected.
   */
  multiple?: boolean;
  /**
   * It is a form, whose `values` must match this JSON Schema.
   */
  schema?: {
    [k: string]: unknown;
  };
}

export interface BeforeToolParams {
  toolCall: unknown;
}

export interface TrustFilesParams {
  files: string[];
}

export interface ProviderToolCallParams {
  name: string;
  input?: unknown;
}

export interface TurnEndParams {
  result: unknown;
}

export interface PromptHookResponse {
  context: string[];
  prompt?: ContentBlock[];
  block?: string;
  /**
   * The error of a handler with `onError: "continue"`. The results of the plugin's other handlers still apply.
   */
  failure?: string;
}

export interface ToolHookResponse {
  deny?: string;
  /**
   * @default false
   */
  allow?: boolean;
}

export interface SessionHookResponse {
  env: {
    [k: string]: string | null;
  };
}

export interface StorageKeyParams {
  key: string;
}

export interface StorageSetParams {
  key: string;
  value: unknown;
}

export interface StorageKeysParams {
  prefix?: string;
}

export interface SecretNameParams {
  name: string;
}

export interface SecretSetParams {
  name: string;
  /**
   * Not declared as a string, because the parser's error for another type would quote the value.
   */
  value: unknown;
}

/** The parameters of a helper's `tool/progress` and `tool/ask`. */
export interface ToolProgressParams {
  callId: string;
  progress: number;
  total?: number;
  message?: string;
}

/** The parameters of a helper's `tool/progress` and `tool/ask`. */
export interface ToolQuestionParams {
  callId: string;
  message: string;
  requestedSchema: {
    [k: string]: unknown;
  };
}

export interface ViewUpdateParams {
  view: string;
  tree: unknown;
}

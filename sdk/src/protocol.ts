// Generated from protocol/ by `./x generate`. Do not edit.

/** What an agent supports. A request that needs a missing capability fails with `Refused`. */
export interface AgentCapabilities {
  /**
   * `session/prompt` with `ifBusy: "steer"`.
   *
   * @default false
   */
  steer: boolean;
  /**
   * `session/fork`.
   *
   * @default false
   */
  fork: boolean;
  /**
   * `agent/call` with the method `conversations`.
   *
   * @default false
   */
  conversations: boolean;
  /**
   * `session/new` with `resume` imports the earlier turns.
   *
   * @default false
   */
  history: boolean;
  /**
   * `session/stop_task`.
   *
   * @default false
   */
  stopTask: boolean;
  /**
   * `session/answer` with both `optionId` and `text`.
   *
   * @default true
   */
  rejectionReason: boolean;
  /**
   * `session/configure` with `cwd`.
   *
   * @default true
   */
  changeCwd: boolean;
  /**
   * `session/configure` with `mode` during a turn.
   *
   * @default false
   */
  modeChangeInTurn: boolean;
  /**
   * `before_tool` hooks see every tool call. Otherwise they see permission requests and plugins' tools.
   *
   * @default false
   */
  beforeTool: boolean;
  /**
   * It reports the turns that it starts itself.
   *
   * @default false
   */
  agentTurns: boolean;
  /**
   * It reports its background tasks.
   *
   * @default false
   */
  backgroundTasks: boolean;
  /**
   * It reports subagents' tool calls, with `parentToolCallId`.
   *
   * @default false
   */
  subagents: boolean;
  /**
   * It has `configOptions`.
   *
   * @default false
   */
  configOptions: boolean;
  /**
   * It lists and runs its own slash commands.
   *
   * @default false
   */
  commands: boolean;
  /**
   * Its `usage_update` has a `cost`.
   *
   * @default false
   */
  cost: boolean;
}

export interface AgentList {
  agents: ListedAgent[];
}

export interface AnswerParams {
  sessionId: string;
  requestId: string;
  optionId?: string;
  /**
   * The answer to a question, or the reason for rejecting a permission request.
   */
  text?: string;
  /**
   * For a question with `multiple`.
   */
  optionIds?: string[];
  /**
   * For a question with `schema`.
   */
  values?: {
    [k: string]: unknown;
  };
  /**
   * Declines to answer a question.
   */
  decline?: boolean;
}

/** The parameters of the notification `app/call`. */
export interface AppCallNotification {
  requestId: string;
  method: string;
  /**
   * The calling plugin's id, which the daemon takes from its channel.
   */
  plugin: string;
  params: unknown;
}

export interface AppResponseParams {
  requestId: string;
  result?: unknown;
  /**
   * Fails the plugin's call with this message.
   */
  error?: string;
}

export interface AttachResult {
  /**
   * A command started the daemon, which exits once it has no client and no running work.
   */
  onDemand: boolean;
  /**
   * The names of the variables that an on-demand daemon inherited from that command.
   */
  inheritedVariables: string[];
}

export type AuditAction = "allow" | "revoke" | "deny" | "spawn";

export interface AuditEntry {
  id: number;
  time: number;
  plugin: string;
  action: AuditAction;
  permission?: string;
  /**
   * For a spawn, the program. Arguments and variables are never recorded.
   */
  scope?: string;
}

export interface AuditPage {
  entries: AuditEntry[];
}

export interface AuditParams {
  plugin?: string;
  /**
   * Returns only entries with a smaller id.
   */
  before?: number;
}

/** A slash command or a skill of the agent's own. */
export interface AvailableCommand {
  name: string;
  /**
   * @default ""
   */
  description: string;
  input?: CommandInput;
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

export interface CallAgentParams {
  agent: string;
  method: string;
  params?: unknown;
}

export interface CallToolParams {
  plugin: string;
  name: string;
  input?: unknown;
  /**
   * A name of the caller's choice, for `tool/cancel`.
   */
  callId?: string;
  cwd?: string;
  /**
   * Sends the notifications `tool/progress` and `tool/question` to this connection. Needs `callId`.
   */
  interactive?: boolean;
}

export interface CancelToolParams {
  callId: string;
}

/** A model, a mode, or an answer to a question. */
export interface Choice {
  id: string;
  name: string;
  description?: string;
}

export interface CommandInput {
  hint: string;
}

export interface CommandList {
  commands: ListedCommand[];
}

export type Component =
  /**
   * Children one above the other.
   */
  | {
      type: "stack";
      children: Component[];
    }
  /**
   * Children side by side.
   */
  | {
      type: "row";
      children: Component[];
    }
  | {
      type: "text";
      text: string;
      styles?: TextStyle[];
    }
  /**
   * The host turns this into other components, so clients never receive it.
   */
  | {
      type: "markdown";
      text: string;
    }
  /**
   * Children that flow as running text.
   */
  | {
      type: "paragraph";
      children: Component[];
    }
  | {
      type: "heading";
      level: number;
      children: Component[];
    }
  | {
      type: "quote";
      children: Component[];
    }
  /**
   * `url` is http, https or mailto.
   */
  | {
      type: "link";
      url: string;
      children: Component[];
    }
  | {
      type: "rule";
    }
  | {
      type: "code";
      text: string;
      language?: string;
    }
  | {
      type: "diff";
      path: string;
      oldText?: string;
      newText: string;
    }
  | {
      type: "list";
      items: Component[];
      /**
       * The first item's number. Without it the list has bullets.
       */
      start?: number;
    }
  | {
      type: "table";
      columns: string[];
      rows: Component[][];
    }
  | {
      type: "progress";
      /**
       * From 0 to 1. Without it the end is unknown.
       */
      value?: number;
      label: string;
    }
  /**
   * A PNG, JPEG, GIF or WebP picture in base64.
   */
  | {
      type: "image";
      data: string;
      mimeType: string;
      alt: string;
    }
  | {
      type: "button";
      label: string;
      action: string;
      value?: unknown;
    }
  /**
   * Submitting it sends `action` with the values of its fields.
   */
  | {
      type: "form";
      action: string;
      submit: string;
      children: Component[];
    }
  | {
      type: "input";
      name: string;
      label: string;
      /**
       * @default ""
       */
      value?: string;
      /**
       * @default false
       */
      multiline?: boolean;
    }
  | {
      type: "select";
      name: string;
      label: string;
      options: Choice[];
      value?: string;
    }
  | {
      type: "checkbox";
      name: string;
      label: string;
      /**
       * @default false
       */
      checked?: boolean;
      /**
       * Sent at each change, with `value` true or false and `name`.
       */
      action?: string;
    };

export interface ConfigChoice {
  value: string;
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

export interface ConfigureParams {
  sessionId: string;
  model?: string;
  mode?: string;
  /**
   * Values for the session's `configOptions`, by id. Other options keep their values.
   */
  config?: {
    [k: string]: ConfigValue;
  };
  title?: string;
  archived?: boolean;
  /**
   * Continues the conversation in another directory.
   */
  cwd?: string;
  /**
   * Replaces the environment overrides. Kept in memory only, since they can contain secrets.
   */
  env?: {
    [k: string]: string | null;
  };
  /**
   * Replaces the client's own MCP servers. Kept in memory only, since they can contain secrets.
   */
  mcpServers?: McpServer[];
}

export type ConfigValue = string | boolean;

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

export interface DeleteSessionParams {
  sessionId: string;
  /**
   * Keeps the session if it has ever had a turn or a queued prompt.
   */
  ifEmpty?: boolean;
}

export interface DetachResult {
  /**
   * This was the last client. The connection closes once the daemon has released the data directory.
   */
  stopping: boolean;
}

export interface DevelopParams {
  path: string;
  /**
   * Granted to this version alone, beyond what is stored for the directory.
   *
   * @default []
   */
  allow?: Grant[];
}

export interface EmbeddedResource {
  uri: string;
  mimeType?: string;
  text?: string;
  blob?: string;
  _meta?: {
    [k: string]: unknown;
  };
}

export interface Empty {
  [k: string]: unknown;
}

export interface Engine {
  name: string;
  version: string;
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

export type Event = SessionEvent | HostEvent;

/** The `result` of an `event` notification. */
export interface EventBatch {
  events: Event[];
}

export interface EventPage {
  /**
   * In ascending order of `seq`.
   */
  events: SessionEvent[];
  /**
   * Later events exist, or earlier ones if the request had `before`.
   */
  more: boolean;
}

export interface EventsParams {
  sessionId: string;
  /**
   * @default 0
   */
  after?: number;
  /**
   * Pages backwards: returns the last events whose `seq` is below this.
   */
  before?: number;
  /**
   * The maximum number of events. With `before` the default is 200. A page also ends at about 512 KiB.
   */
  limit?: number;
}

export interface Failure {
  message: string;
  stack?: string;
  /**
   * The last lines that it logged.
   */
  logs?: LogLine[];
}

export interface ForkParams {
  sessionId: string;
  /**
   * The last turn to copy. The default is the last one that has ended.
   */
  turnId?: string;
}

/** One permission for one scope: the unit that the user allows or revokes. */
export interface Grant {
  permission: Permission;
  scope?: string;
  /**
   * The programs that it covers run confined.
   */
  confined?: boolean;
}

export interface GrantParams {
  /**
   * An id, or the absolute path of a plugin directory that `plugd exec` or `plugd mcp` runs.
   */
  plugin: string;
  permission?: Permission;
  scope?: string;
  /**
   * Exactly these grants, in place of `permission` and `scope`. Pass the grants that the user was shown: if
   * the manifest has changed meanwhile, `grants/allow` then allows nothing that they did not see.
   */
  grants?: Grant[];
}

export interface HandoverResult {
  /**
   * The daemon has running work, and serves its clients until that has ended.
   */
  busy: boolean;
}

/** An event that is not stored. It has no `seq`. */
export type HostEvent = {
  time: number;
} &
  /**
   * A plugin's state or grants changed.
   */
  (
    | {
        type: "plugin";
        plugin: Plugin;
      }
    | {
        type: "plugin_removed";
        plugin: string;
      }
    /**
     * A running plugin registered or removed something.
     */
    | {
        type: "registrations";
        plugin: string;
      }
    /**
     * A client changed a plugin's settings.
     */
    | {
        type: "settings";
        plugin: string;
      }
    | {
        type: "log";
        plugin: string;
        time: number;
        level: LogLevel;
        message: string;
      }
    | {
        type: "audit";
        entry: AuditEntry;
      }
    | {
        type: "view";
        plugin: string;
        view: string;
        tree: Component;
      }
    /**
     * A session was created or deleted, or a field other than `seq` and `updated` changed.
     */
    | {
        type: "sessions";
        /**
         * The session's id. Only stored events have the field `sessionId`.
         */
        id: string;
        change: SessionChange;
        /**
         * Absent if it was deleted.
         */
        session?: Session;
      }
    /**
     * A client opened or closed a workspace directory.
     */
    | {
        type: "workspace";
      }
    /**
     * A client added or removed one of the agent's accounts.
     */
    | {
        type: "accounts";
        agent: string;
      }
    /**
     * The client read too slowly and missed events of this kind: list again. Session events are never missed.
     */
    | {
        type: "lagged";
      }
  );

export type IfBusy =
  /**
   * Fail with `Busy`.
   */
  | "fail"
  /**
   * Store the prompt, and run it after the turns before it.
   */
  | "queue"
  /**
   * Add the prompt to the running turn.
   */
  | "steer";

export interface Info {
  version: string;
  pid: number;
  data: string;
  /**
   * The user's home directory.
   */
  home?: string;
  engine: Engine;
  sandbox: Sandbox;
  /**
   * Whether programs can run confined.
   */
  confinement: Layer;
  shell: Shell;
  limits: Limits;
  /**
   * Opens the Settings page. It contains the secret token.
   */
  settingsUrl?: string;
  /**
   * Messages that the user should see, such as what a repair of the database has lost.
   *
   * @default []
   */
  problems: string[];
}

export type Initiator = "agent";

/** Both URLs contain the token, with which a client can run code as the plugin. */
export interface InspectorAddress {
  /**
   * The WebSocket.
   */
  url: string;
  /**
   * Opens the DevTools of Chrome or Edge on that WebSocket.
   */
  devtoolsUrl: string;
}

export interface InspectParams {
  path: string;
  /**
   * A port on 127.0.0.1. The default is any free one.
   */
  port?: number;
}

export interface InstallParams {
  /**
   * A directory or a package.
   */
  path: string;
  /**
   * What to record as its source, if `path` is only a download.
   */
  source?: string;
  /**
   * The user agrees that it replaces a plugin of the same id from another source, and takes over its data.
   *
   * @default false
   */
  adopt?: boolean;
  /**
   * What the user has allowed of its requests. Nothing else is newly granted.
   *
   * @default []
   */
  allow?: Grant[];
}

export interface InvalidField {
  name: string;
  /**
   * The rule that the value breaks, worded to follow the field's label: "must be at least 1".
   */
  rule: string;
}

export interface Layer {
  enforced: boolean;
  /**
   * What it covers, or why the system cannot provide it.
   */
  detail: string;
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

export interface ListedAgent {
  id: string;
  name: string;
  icon?: string;
  description?: string;
  plugin: string;
  handlers: string[];
  capabilities: AgentCapabilities;
}

export interface ListedCommand {
  plugin: string;
  name: string;
}

export interface ListedSlashCommand {
  plugin: string;
  name: string;
  description?: string;
}

export interface ListedTool {
  plugin: string;
  name: string;
  /**
   * The name that agents see.
   */
  offeredName: string;
  title?: string;
  description: string;
  inputSchema: {
    [k: string]: unknown;
  };
  outputSchema?: {
    [k: string]: unknown;
  };
  /**
   * MCP's hints, such as `readOnlyHint`.
   */
  annotations?: {
    [k: string]: unknown;
  };
  /**
   * Its plugin has `tools.offer`, so agents see it.
   */
  offered: boolean;
}

export interface ListedView {
  plugin: string;
  id: string;
  title: string;
}

export interface ListenParams {
  /**
   * Serves the WebSocket and the Settings page.
   *
   * @default false
   */
  web?: boolean;
  /**
   * With `web`: a loopback address such as `127.0.0.1:8080`.
   */
  address?: string;
  /**
   * With `web`: other origins whose pages may connect.
   *
   * @default []
   */
  allowedOrigins?: string[];
  /**
   * The absolute path of a further Unix socket.
   */
  socket?: string;
}

export interface ListenResult {
  /**
   * With `web`: the URL of the Settings page. It contains the secret token.
   */
  settingsUrl?: string;
}

export interface ListSessionsParams {
  /**
   * Words that all occur in the session's title, prompts or answers. The last may be a prefix.
   */
  query?: string;
  cwd?: string;
  /**
   * Without it, both archived and other sessions are listed.
   */
  archived?: boolean;
  limit?: number;
  /**
   * The `nextCursor` of the previous page.
   */
  cursor?: string;
}

export type LogLevel = "debug" | "info" | "warn" | "error";

export interface LogLine {
  time: number;
  level: LogLevel;
  message: string;
}

export interface LogList {
  lines: LogLine[];
}

export interface MarkdownParams {
  texts: string[];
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
      args?: string[];
      /**
       * @default {}
       */
      env?: {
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
      headers?: {
        [k: string]: string;
      };
    };

export interface NewSessionParams {
  agent: string;
  cwd: string;
  account?: string;
  model?: string;
  mode?: string;
  /**
   * Continues a conversation that the agent already has, by its own id or an alias, and imports its turns.
   */
  resume?: unknown;
  title?: string;
  /**
   * Values for the session's `configOptions`, by id.
   */
  config?: {
    [k: string]: ConfigValue;
  };
  /**
   * Overrides the environment of the agent's program. `null` unsets a variable. Kept in memory only.
   */
  env?: {
    [k: string]: string | null;
  };
  /**
   * The client's own MCP servers. Kept in memory only.
   */
  mcpServers?: McpServer[];
}

/** A tool as agents see it. */
export interface OfferedTool {
  /**
   * The plugin's id, two underscores and the tool's name, shortened if it is too long for a model.
   */
  name: string;
  title?: string;
  description: string;
  inputSchema: {
    [k: string]: unknown;
  };
  outputSchema?: {
    [k: string]: unknown;
  };
  /**
   * MCP's hints, such as `readOnlyHint`.
   */
  annotations?: {
    [k: string]: unknown;
  };
}

export interface PathParams {
  path: string;
}

/** The name of a permission. An embedding app adds its own, which begin with `app.`. */
export type Permission = string;

export interface PermissionOption {
  optionId: string;
  name: string;
  kind: PermissionOptionKind;
}

export type PermissionOptionKind = "allow_once" | "allow_always" | "reject_once" | "reject_always";

export interface Permissions {
  requested: RequestedGrant[];
  /**
   * What is both requested and allowed.
   */
  granted: Grant[];
  /**
   * The manifest cannot be read, so `requested` is empty whatever it declares.
   */
  unknown?: boolean;
}

export interface Plugin {
  id: string;
  name: string;
  version: string;
  description?: string;
  author?: string;
  license?: string;
  homepage?: string;
  /**
   * The absolute path of its icon.
   */
  icon?: string;
  official: boolean;
  /**
   * Where it came from. Its grants and data belong to this and its id.
   */
  source: string;
  /**
   * It was copied into the data directory, and can be uninstalled.
   */
  installed: boolean;
  state: PluginState;
  error: Failure | null;
  permissions: Permissions;
  /**
   * The process id of its helper.
   */
  pid: number | null;
  /**
   * Its helper's resident memory, as the `memoryMib` limit counts it.
   */
  memoryBytes: number;
  /**
   * CPU time of the running helper.
   */
  cpuMs: number;
  programs: Program[];
  restarts: number;
}

export interface PluginList {
  plugins: Plugin[];
}

export interface PluginParams {
  plugin: string;
}

export type PluginState =
  | "disabled"
  | "starting"
  | "running"
  | "failed"
  /**
   * An on-demand plugin that is not in use.
   */
  | "idle";

export interface Program {
  pid: number;
  program: string;
  /**
   * Milliseconds since 1970, like every time in the protocol.
   */
  started: number;
  /**
   * This and the following fields cover the program and all its descendants.
   */
  memoryBytes: number;
  cpuMs: number;
  processes: number;
}

export interface PromptParams {
  sessionId: string;
  prompt: ContentBlock[];
  /**
   * What to do if a turn is running. The default is `fail`.
   */
  ifBusy?: IfBusy;
}

export type PromptStatus = "started" | "queued" | "steered";

export interface QueuedPrompt {
  turnId: string;
  time: number;
  /**
   * The first 1,000 characters of its text.
   */
  text: string;
}

export interface RegisterAppMethodParams {
  /**
   * Begins with `app/`.
   */
  method: string;
  /**
   * What a plugin needs to call it. Begins with `app.`.
   */
  permission: Permission;
}

export interface Rendered {
  tree?: Component;
}

export interface RenderedMarkdown {
  trees: Component[];
}

export interface RenderToolParams {
  /**
   * The tool as agents see it: `plugin__tool`.
   */
  tool: string;
  toolCall: unknown;
}

/** One permission for one scope: the unit that the user allows or revokes. */
export interface RequestedGrant {
  permission: Permission;
  scope?: string;
  /**
   * The programs that it covers run confined.
   */
  confined?: boolean;
  /**
   * What it allows, in plain words.
   */
  consent: string;
}

/** A JSON-RPC error object. */
export interface RpcError {
  code: number;
  message: string;
  data: ErrorData;
}

export interface RunCommandParams {
  plugin: string;
  name: string;
  args?: unknown;
}

export interface RunSlashParams {
  /**
   * Needed only where several plugins have the name.
   */
  plugin?: string;
  name: string;
  /**
   * @default ""
   */
  args?: string;
  sessionId?: string;
}

/** The layers of the helper sandbox. */
export interface Sandbox {
  seccomp: Layer;
  landlock: Layer;
}

export interface Session {
  sessionId: string;
  agent: string;
  cwd: string;
  account?: string;
  model?: string;
  mode?: string;
  /**
   * By default the start of its first prompt.
   */
  title?: string;
  /**
   * The agent's own id for the conversation.
   */
  conversationId?: string;
  /**
   * The session that it is a fork of.
   */
  forkedFrom?: string;
  created: number;
  /**
   * The time of its last event.
   */
  updated: number;
  /**
   * The `seq` of its last event.
   */
  seq: number;
  archived: boolean;
  /**
   * It is in use, so its `cwd` is part of the workspace.
   */
  open: boolean;
  /**
   * Its provider has opened it.
   */
  started: boolean;
  /**
   * The turn that is running.
   */
  turnId?: string;
  /**
   * A permission request or a question is pending.
   */
  waiting: boolean;
  /**
   * What the agent offered when it last opened the session.
   *
   * @default []
   */
  models: Choice[];
  /**
   * @default []
   */
  modes: Choice[];
  /**
   * @default []
   */
  configOptions: ConfigOption[];
  /**
   * @default []
   */
  tasks: BackgroundTask[];
  /**
   * @default []
   */
  queue: QueuedPrompt[];
  /**
   * The agent's own slash commands. Only from `session/get` and `session/start`.
   */
  commands?: AvailableCommand[];
  /**
   * The pending `permission` and `question` events. Only from `session/get` and `session/start`.
   */
  requests?: SessionEvent[];
}

export type SessionChange = "created" | "updated" | "deleted";

/** A stored event. `seq` counts from 1 in each session, with no gap. */
export type SessionEvent = {
  sessionId: string;
  seq: number;
  /**
   * In milliseconds since 1970.
   */
  time: number;
} &
  /**
   * The prompt as the agent receives it. It begins a user's turn, unless it is `steered`.
   */
  (
    | {
        type: "prompt";
        turnId: string;
        prompt: ContentBlock[];
        /**
         * The plugins whose hooks or slash command changed it.
         */
        changedBy?: string[];
        /**
         * It was added to the running turn.
         */
        steered?: boolean;
      }
    /**
     * The agent began a turn by itself.
     */
    | {
        type: "turn_started";
        turnId: string;
        initiator: Initiator;
      }
    /**
     * One session update of the Agent Client Protocol.
     */
    | {
        type: "update";
        update: unknown;
      }
    /**
     * The agent waits for `session/answer`.
     */
    | {
        type: "permission";
        requestId: string;
        toolCall: unknown;
        options: PermissionOption[];
      }
    /**
     * The agent or a tool waits for `session/answer`.
     */
    | {
        type: "question";
        requestId: string;
        text: string;
        /**
         * @default []
         */
        options: Choice[];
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
        /**
         * The plugin whose tool asks.
         */
        plugin?: string;
      }
    /**
     * Occurs once for each request. With only `requestId`, the request was withdrawn or cancelled.
     */
    | {
        type: "answered";
        requestId: string;
        optionId?: string;
        text?: string;
        optionIds?: string[];
        values?: {
          [k: string]: unknown;
        };
        declined?: boolean;
      }
    /**
     * A status message for the user.
     */
    | {
        type: "notice";
        /**
         * Such as `retry`, `rate_limit`, `compaction`, `model_changed`, `starting` or `background_task`.
         */
        kind: string;
        message: string;
        data?: unknown;
      }
    /**
     * The running background tasks, after each change.
     */
    | {
        type: "tasks";
        tasks: BackgroundTask[];
      }
    /**
     * A prompt was queued. A `prompt` or a `withdrawn` event with its id follows.
     */
    | {
        type: "queued";
        turnId: string;
      }
    /**
     * A queued prompt was removed without running.
     */
    | {
        type: "withdrawn";
        turnId: string;
      }
    /**
     * A plugin's tool reported progress.
     */
    | {
        type: "tool_progress";
        /**
         * The tool's name as agents see it.
         */
        tool: string;
        callId: string;
        progress: number;
        total?: number;
        message?: string;
      }
    /**
     * A `before_prompt` hook threw or timed out.
     */
    | {
        type: "hook_failed";
        turnId: string;
        plugin: string;
        message: string;
      }
    /**
     * Occurs exactly once for each turn.
     */
    | {
        type: "turn_ended";
        turnId: string;
        stopReason: StopReason;
        error?: TurnError;
      }
  );

export interface SessionParams {
  sessionId: string;
}

export interface Sessions {
  sessions: Session[];
  /**
   * Present if there is another page.
   */
  nextCursor?: string;
}

export interface SetSettingsParams {
  plugin: string;
  values: {
    [k: string]: unknown;
  };
}

export interface Settings {
  /**
   * A JSON Schema for each setting.
   */
  schemas: {
    [k: string]: {
      [k: string]: unknown;
    };
  };
  /**
   * With defaults filled in, and secrets left out.
   */
  values: {
    [k: string]: unknown;
  };
  /**
   * The secrets that have a value.
   */
  secretsSet: string[];
  /**
   * By setting, the host that the `net` scope `setting:NAME` stands for. Show it to the user.
   */
  hosts?: {
    [k: string]: string;
  };
}

/** Where programs get their environment. */
export interface Shell {
  program: string;
  state: ShellState;
  /**
   * The directories in which programs are looked up.
   */
  path: string[];
  /**
   * Why an attempt to read the environment failed.
   */
  problem?: string;
}

export type ShellState =
  | "reading"
  /**
   * Read from an interactive login shell.
   */
  | "interactive"
  /**
   * Read from a login shell that was not interactive, because the first attempt failed.
   */
  | "login"
  /**
   * The shell could not be read, so programs get the daemon's own environment.
   */
  | "fallback";

export interface SlashCommandList {
  commands: ListedSlashCommand[];
}

export interface SlashResult {
  /**
   * For the user.
   */
  text?: string;
  /**
   * For the agent.
   */
  prompt?: ContentBlock[];
}

export type StopReason = "end_turn" | "max_tokens" | "max_turn_requests" | "refusal" | "cancelled" | "error";

export interface StopTaskParams {
  sessionId: string;
  taskId: string;
}

export interface SubscribeParams {
  /**
   * Delivers only this session's events.
   */
  sessionId?: string;
  /**
   * With `sessionId`: begins with the stored events after this `seq`, with no gap or repeat.
   */
  after?: number;
}

export interface SuggestedGrant {
  /**
   * Absent if the access is allowed already, or if no single requested grant allows it.
   */
  grant?: RequestedGrant;
}

/** A denial, as an audit entry or a `PermissionNotGranted` error names it. */
export interface SuggestGrantParams {
  plugin: string;
  permission: Permission;
  scope?: string;
}

export type TextStyle = "strong" | "emphasis" | "strike" | "code" | "muted" | "success" | "warning" | "danger";

export type ToolAnswerAction = "accept" | "decline" | "cancel";

export interface ToolAnswerParams {
  requestId: string;
  action: ToolAnswerAction;
  /**
   * With `accept`: the values, which must match the question's `requestedSchema`.
   */
  content?: {
    [k: string]: unknown;
  };
}

export interface ToolList {
  tools: ListedTool[];
}

/** The parameters of the notification `tool/progress`. */
export interface ToolProgressNotification {
  callId: string;
  progress: number;
  total?: number;
  message?: string;
}

/** The parameters of the notification `tool/question`. */
export interface ToolQuestionNotification {
  callId: string;
  requestId: string;
  message: string;
  requestedSchema: {
    [k: string]: unknown;
  };
}

export interface ToolResult {
  content: ContentBlock[];
  structuredContent?: {
    [k: string]: unknown;
  };
  isError?: boolean;
}

/** Whether agents may load a project's configuration file. */
export interface TrustDecision {
  path: string;
  trusted: boolean;
}

export interface TrustList {
  files: TrustDecision[];
}

/** Why a turn failed or was refused. */
export interface TurnError {
  code: TurnErrorCode;
  message: string;
  stack?: string;
}

/** The stable name of a turn's failure. */
export type TurnErrorCode =
  /**
   * The agent's program was not found.
   */
  | "not_installed"
  /**
   * The account is not logged in, or its credentials were rejected.
   */
  | "not_logged_in"
  /**
   * A rate limit or a quota was exceeded.
   */
  | "rate_limited"
  /**
   * The model could not be reached, or is overloaded.
   */
  | "model_unavailable"
  /**
   * The conversation exceeds the model's context window.
   */
  | "context_too_long"
  /**
   * The agent cannot continue the conversation.
   */
  | "cannot_resume"
  /**
   * The agent's program exited during the turn.
   */
  | "agent_exited"
  /**
   * A `before_prompt` hook blocked the prompt.
   */
  | "blocked"
  /**
   * A `before_prompt` or `before_session` hook, or a slash command, failed.
   */
  | "hook_failed"
  /**
   * A provider's handler exceeded a time limit.
   */
  | "timeout"
  /**
   * The provider is disabled or missing, or it stopped during the turn.
   */
  | "provider_unavailable"
  /**
   * An event could not be stored.
   */
  | "storage_failed"
  /**
   * The daemon stopped during the turn.
   */
  | "daemon_stopped"
  /**
   * Any other failure of the agent or its provider.
   */
  | "agent_error";

export interface TurnStarted {
  /**
   * For a steered prompt, the id of the running turn.
   */
  turnId: string;
  status: PromptStatus;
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

export interface UiEventParams {
  plugin: string;
  view: string;
  event?: UiEvent;
}

export interface UninstallParams {
  plugin: string;
  /**
   * Also deletes its files, storage and settings.
   *
   * @default false
   */
  purge?: boolean;
}

export interface UnsubscribeParams {
  subscription: number;
}

export interface UpdateParams {
  plugin: string;
  /**
   * A directory or a package. Its manifest must have the id `plugin`.
   */
  path: string;
  /**
   * The user agrees that `path` is another source, which takes over the plugin's data.
   *
   * @default false
   */
  adopt?: boolean;
}

export interface ViewList {
  views: ListedView[];
}

export interface WithdrawnPrompt {
  prompt: ContentBlock[];
}

export interface WithdrawParams {
  sessionId: string;
  turnId: string;
}

export interface Workspace {
  folders: string[];
  /**
   * The same directories, with what keeps each one open.
   *
   * @default []
   */
  directories: WorkspaceDirectory[];
}

export interface WorkspaceDirectory {
  path: string;
  /**
   * A client opened it, so `workspace/close` applies.
   */
  opened: boolean;
  /**
   * An open session or a `workspace/hold` keeps it in the workspace, even after `workspace/close`.
   */
  held: boolean;
}

/** Every method by name. */
export interface Methods {
  /**
   * Describes the daemon, its sandbox and the login shell.
   */
  "host/info": {
    params: Empty;
    result: Info;
  };
  /**
   * Fails if the daemon is shutting down. Otherwise an on-demand daemon does not exit as idle while this connection is open.
   */
  "host/attach": {
    params: Empty;
    result: AttachResult;
  };
  /**
   * Announces that this client is about to disconnect. An on-demand daemon with no other client and no running work exits at once.
   */
  "host/detach": {
    params: Empty;
    result: DetachResult;
  };
  /**
   * Has an on-demand daemon exit as soon as it has no running work, unless this connection closes first. Each client then gets the notification `host/handover`.
   */
  "host/handover": {
    params: Empty;
    result: HandoverResult;
  };
  /**
   * Opens further transports on an on-demand daemon.
   */
  "host/listen": {
    params: ListenParams;
    result: ListenResult;
  };
  /**
   * Reports in `enforced` whether secrets are encrypted. The system's keyring may ask the user to unlock it.
   */
  "secrets/status": {
    params: Empty;
    result: Layer;
  };
  /**
   * Lists every plugin, failed ones too.
   */
  "plugins/list": {
    params: Empty;
    result: PluginList;
  };
  /**
   * Copies a directory or a package into the data directory and starts it. An update that fails to activate is undone.
   */
  "plugins/install": {
    params: InstallParams;
    result: Plugin;
  };
  /**
   * Like `plugins/install`, but refuses a directory or a package that contains any other plugin than the named one.
   */
  "plugins/update": {
    params: UpdateParams;
    result: Plugin;
  };
  /**
   * Undoes the install or update of `path`, which then fails with `Cancelled`. Does nothing once it has finished.
   */
  "plugins/cancel_install": {
    params: PathParams;
    result: Empty;
  };
  /**
   * Runs a directory's plugin until this connection closes. Called again, it keeps the old version if the new fails.
   */
  "plugins/develop": {
    params: DevelopParams;
    result: Plugin;
  };
  /**
   * Serves the Chrome DevTools protocol until this connection closes, for what `plugins/develop` next loads from `path`.
   */
  "plugins/inspect": {
    params: InspectParams;
    result: InspectorAddress;
  };
  /**
   * Enables a plugin, and responds once it runs or has failed.
   */
  "plugins/enable": {
    params: PluginParams;
    result: Plugin;
  };
  /**
   * Disables a plugin, and responds once it and its programs have exited.
   */
  "plugins/disable": {
    params: PluginParams;
    result: Plugin;
  };
  /**
   * Reads a plugin's manifest and code again, and restarts it.
   */
  "plugins/reload": {
    params: PluginParams;
    result: Plugin;
  };
  /**
   * Removes an installed plugin and its grants. Its data stays unless `purge` is set, which also works later.
   */
  "plugins/uninstall": {
    params: UninstallParams;
    result: Empty;
  };
  /**
   * Returns a plugin's most recent log lines.
   */
  "plugins/logs": {
    params: PluginParams;
    result: LogList;
  };
  /**
   * Allows what a plugin requests: all of it, one permission, or one scope.
   */
  "grants/allow": {
    params: GrantParams;
    result: Plugin;
  };
  /**
   * Revokes grants, and stops what was running under them.
   */
  "grants/revoke": {
    params: GrantParams;
    result: Plugin;
  };
  /**
   * Returns the one requested grant that would allow a denied access.
   */
  "grants/suggest": {
    params: SuggestGrantParams;
    result: SuggestedGrant;
  };
  /**
   * Returns grant changes, denials and spawns, newest first.
   */
  "audit/list": {
    params: AuditParams;
    result: AuditPage;
  };
  /**
   * Returns a plugin's settings and their schemas. Secrets are never returned.
   */
  "settings/get": {
    params: PluginParams;
    result: Settings;
  };
  /**
   * Changes some of a plugin's settings. `null` restores a default.
   */
  "settings/set": {
    params: SetSettingsParams;
    result: Settings;
  };
  /**
   * Adds a directory to the workspace.
   */
  "workspace/open": {
    params: PathParams;
    result: Workspace;
  };
  /**
   * Keeps a directory in the workspace until this connection closes.
   */
  "workspace/hold": {
    params: PathParams;
    result: Empty;
  };
  /**
   * Adds a directory to the workspace, also after each restart, until `workspace/close`.
   */
  "workspace/remember": {
    params: PathParams;
    result: Workspace;
  };
  /**
   * Removes a directory from the workspace.
   */
  "workspace/close": {
    params: PathParams;
    result: Workspace;
  };
  /**
   * Lists the directories that clients opened and those of open sessions.
   */
  "workspace/list": {
    params: Empty;
    result: Workspace;
  };
  /**
   * Lists every command.
   */
  "commands/list": {
    params: Empty;
    result: CommandList;
  };
  /**
   * Runs a command, and returns its handler's value.
   */
  "command/run": {
    params: RunCommandParams;
    result: unknown;
  };
  /**
   * Lists every tool.
   */
  "tools/list": {
    params: Empty;
    result: ToolList;
  };
  /**
   * Calls a tool, and returns an MCP tool result.
   */
  "tool/call": {
    params: CallToolParams;
    result: unknown;
  };
  /**
   * Cancels a tool call, which then fails at once.
   */
  "tool/cancel": {
    params: CancelToolParams;
    result: Empty;
  };
  /**
   * Answers a `tool/question` notification.
   */
  "tool/answer": {
    params: ToolAnswerParams;
    result: Empty;
  };
  /**
   * Lists every slash command.
   */
  "slash/list": {
    params: Empty;
    result: SlashCommandList;
  };
  /**
   * Runs a slash command outside a turn.
   */
  "slash/run": {
    params: RunSlashParams;
    result: SlashResult;
  };
  /**
   * Lists every view.
   */
  "views/list": {
    params: Empty;
    result: ViewList;
  };
  /**
   * Renders a view, after passing it `event` if there is one.
   */
  "ui/event": {
    params: UiEventParams;
    result: Rendered;
  };
  /**
   * Draws a tool call with its renderer. `tree` is absent if it has none.
   */
  "ui/tool_render": {
    params: RenderToolParams;
    result: Rendered;
  };
  /**
   * Turns Markdown texts into components.
   */
  "ui/markdown": {
    params: MarkdownParams;
    result: RenderedMarkdown;
  };
  /**
   * Lists every agent, whether or not its program is installed.
   */
  "agents/list": {
    params: Empty;
    result: AgentList;
  };
  /**
   * Calls an agent's `status`, `models`, `conversations`, `accounts`, `addAccount` or `removeAccount`.
   */
  "agent/call": {
    params: CallAgentParams;
    result: unknown;
  };
  /**
   * Creates a session. Its program starts with `session/start` or the first prompt.
   */
  "session/new": {
    params: NewSessionParams;
    result: SessionParams;
  };
  /**
   * Starts the session's program. Responds once it is ready, or once it is `waiting` for the user.
   */
  "session/start": {
    params: SessionParams;
    result: Session;
  };
  /**
   * Returns a session, with its commands and pending requests.
   */
  "session/get": {
    params: SessionParams;
    result: Session;
  };
  /**
   * Starts a turn, and responds at once. During a turn, `ifBusy` applies.
   */
  "session/prompt": {
    params: PromptParams;
    result: TurnStarted;
  };
  /**
   * Removes a queued prompt.
   */
  "session/withdraw": {
    params: WithdrawParams;
    result: WithdrawnPrompt;
  };
  /**
   * Answers a permission request or a question.
   */
  "session/answer": {
    params: AnswerParams;
    result: Empty;
  };
  /**
   * Cancels the running turn, if there is one. `turn_ended` follows.
   */
  "session/cancel": {
    params: SessionParams;
    result: Empty;
  };
  /**
   * Stops a background task.
   */
  "session/stop_task": {
    params: StopTaskParams;
    result: Empty;
  };
  /**
   * Changes a session. During a turn only `title`, `archived` and, for some agents, `mode` can change.
   */
  "session/configure": {
    params: ConfigureParams;
    result: Session;
  };
  /**
   * Creates an independent copy of a session, up to and including a turn.
   */
  "session/fork": {
    params: ForkParams;
    result: SessionParams;
  };
  /**
   * Ends the running turn, the background tasks and the session's program. A later prompt resumes it.
   */
  "session/close": {
    params: SessionParams;
    result: Empty;
  };
  /**
   * Closes a session and deletes its events.
   */
  "session/delete": {
    params: DeleteSessionParams;
    result: Empty;
  };
  /**
   * Lists or searches sessions, most recently updated first.
   */
  "session/list": {
    params: ListSessionsParams;
    result: Sessions;
  };
  /**
   * Returns one page of the stored events, after or before a `seq`.
   */
  "session/events": {
    params: EventsParams;
    result: EventPage;
  };
  /**
   * Lists the stored decisions about projects' configuration files.
   */
  "trust/list": {
    params: Empty;
    result: TrustList;
  };
  /**
   * Deletes the decisions about a file, or about all files below a directory, so that the user is asked again.
   */
  "trust/forget": {
    params: PathParams;
    result: Empty;
  };
  /**
   * Adds a method that plugins can call, until this connection closes. Notifications named `app/call` follow.
   */
  "app/register": {
    params: RegisterAppMethodParams;
    result: Empty;
  };
  /**
   * Responds to an `app/call` notification.
   */
  "app/respond": {
    params: AppResponseParams;
    result: Empty;
  };
  /**
   * Returns a subscription id. Notifications named `event` follow.
   */
  "events/subscribe": {
    params: SubscribeParams;
    result: number;
  };
  /**
   * Ends a subscription of this connection.
   */
  "events/unsubscribe": {
    params: UnsubscribeParams;
    result: boolean;
  };
}

// The fields in use of Claude Code's stream-json protocol. Which of them a value has depends on its `type`.
import type { AgentQuestion } from "../shared/user-requests.ts";

export type Usage = Partial<
  Record<`${"input" | "output" | "cache_creation_input" | "cache_read_input"}_tokens`, number>
>;

export interface ToolInput {
  command?: string;
  description?: string;
  file_path?: string;
  notebook_path?: string;
  content?: string;
  old_string?: string;
  new_string?: string;
  replace_all?: boolean;
  pattern?: string;
  path?: string;
  url?: string;
  query?: string;
  plan?: string;
  questions?: AgentQuestion[];
  todos?: { content: string; status: string }[];
  taskId?: string;
  subject?: string;
  status?: string;
}

/** The structured result that accompanies a tool's text. */
export interface ToolOutcome {
  originalFile?: string | null;
  task?: { id: string };
}

export interface Block {
  type: string;
  id: string;
  name: string;
  input: ToolInput;
  text?: string;
  thinking?: string;
  source?: { data?: string; media_type: string };
  tool_use_id: string;
  content?: string | Block[];
  is_error?: boolean;
}

export interface ModelMessage {
  id: string;
  model?: string;
  content: string | Block[];
  usage?: Usage;
}

export interface SlashCommand {
  name: string;
  description: string;
  argumentHint?: string;
}

export interface Message {
  type: string;
  subtype?: string;
  uuid: string;
  session_id?: string;
  parent_tool_use_id?: string | null;
  event: { type: string; index: number; message: ModelMessage; delta: Block; usage?: Usage };
  message: ModelMessage;
  tool_use_result?: ToolOutcome;
  error?: string;
  rate_limit_info?: { status: string; rateLimitType?: string; utilization?: number; resetsAt?: number };
}

export interface SystemMessage extends Omit<Message, "message"> {
  permissionMode?: string;
  commands?: SlashCommand[];
  content?: string;
  level?: string;
  prevent_continuation?: boolean;
  tasks: { task_id: string; task_type: string; description: string; ambient?: boolean }[];
  task_id: string;
  tool_use_id?: string;
  status?: string;
  compact_error?: string;
  attempt: number;
  max_retries: number;
  retry_delay_ms: number;
  error_status: number | null;
}

export interface ResultMessage extends Message {
  errors?: string[];
  is_error?: boolean;
  api_error_status?: number | null;
  result?: string;
  stop_reason?: string | null;
  terminal_reason?: string;
  local_command?: string;
  total_cost_usd?: number;
  modelUsage?: Record<string, { contextWindow?: number }>;
  user_message_uuids?: string[];
  origin?: { kind: string };
}

export interface PermissionRequest {
  subtype: "can_use_tool";
  tool_name: string;
  tool_use_id: string;
  input: ToolInput;
  permission_suggestions?: { type: string; behavior?: string; mode?: string }[];
  suppress_always_allow_rule?: boolean;
  auto_mode_unchecked?: boolean;
  decision_reason?: string;
}

export interface HookRequest {
  subtype: "hook_callback";
  input: { tool_name: string; tool_input: ToolInput; tool_use_id: string };
}

export interface ElicitationRequest {
  subtype: "elicitation";
  message: string;
  url?: string;
  requested_schema?: Record<string, unknown>;
}

export type ControlRequest = PermissionRequest | HookRequest | ElicitationRequest;

export interface ModelInfo {
  value: string;
  resolvedModel?: string;
  displayName: string;
  description?: string;
  supportedEffortLevels?: string[];
}

export interface InitializeResponse {
  commands?: SlashCommand[];
  models?: ModelInfo[];
  account?: { tokenSource?: string; apiKeySource?: string; apiProvider?: string };
  current_permission_mode?: string;
  claude_code_version?: string;
}

export function getBlocks(content: string | Block[] | undefined): Block[] {
  return Array.isArray(content) ? content : [];
}

// The fields in use of OpenCode's HTTP API. Which of them an event has depends on its type.
import type { AgentQuestion } from "../shared/user-requests.ts";

export interface Failure {
  name: string;
  data?: { message?: string; statusCode?: number };
}

export interface MessageInfo {
  id: string;
  sessionID: string;
  role: string;
  agent?: string;
  /** On an assistant's message, `true` marks the summary that compaction writes. */
  summary?: unknown;
  providerID?: string;
  modelID?: string;
  time: { created: number; completed?: number };
  tokens?: { input: number; output: number; reasoning: number; cache: { read: number; write: number } };
  cost?: number;
  finish?: string;
  error?: Failure;
}

export interface FileChanges {
  filepath?: string;
  diff?: string;
  files?: { filePath: string; patch?: string }[];
}

type StringField =
  "command" | "filePath" | "path" | "patchText" | "content" | "oldString" | "newString" | "pattern" | "url" | "query";
export type ToolInput = Partial<Record<StringField | "description", string>> & { replaceAll?: boolean };

export interface Part {
  id: string;
  messageID: string;
  sessionID: string;
  type: string;
  text?: string;
  url?: string;
  synthetic?: boolean;
  time?: { end?: number };
  tool: string;
  callID: string;
  state: {
    status: string;
    input: ToolInput;
    output?: string;
    error?: string;
    attachments?: { url: string }[];
    metadata?: FileChanges & { output?: string; exit?: number | null; exists?: boolean; sessionId?: string };
  };
}

export interface Message {
  info: MessageInfo;
  parts: Part[];
}

export interface SessionInfo {
  id: string;
  title?: string;
  directory?: string;
  cost?: number;
  time: { updated: number };
}

/** A permission request or a question. */
export interface UserRequest {
  id: string;
  sessionID?: string;
  permission: string;
  patterns: string[];
  always?: string[];
  metadata?: FileChanges & { command?: string };
  tool?: { callID: string };
  questions: AgentQuestion[];
}

export interface EventProperties extends UserRequest {
  requestID: string;
  info: MessageInfo;
  part: Part;
  partID: string;
  field: string;
  delta: string;
  todos: { content: string; status: string; priority?: string }[];
  status: { type: string; message?: string; attempt?: number; next?: number };
  error?: Failure;
}

export interface Rule {
  permission: string;
  pattern: string;
  action: string;
}

export interface AgentInfo {
  name: string;
  description?: string;
  mode: string;
  hidden?: boolean;
  permission: Rule[];
}

/** The response also contains API keys, so it is never logged. */
export interface ProviderCatalog {
  providers: {
    id: string;
    name: string;
    source: string;
    options?: { apiKey?: string };
    models: Record<string, { name?: string; limit?: { context: number }; variants?: Record<string, unknown> }>;
  }[];
  default: Record<string, string>;
}

// Kimi Code's stored sessions. Each has a journal, with what its ACP updates lack: times and process ids.
import type * as acp from "@agentclientprotocol/sdk";

import { parseJsonLines } from "../shared/content.ts";
import type { Checkpoint, Launch } from "../shared/driver.ts";
import type { DialectHost } from "./dialect.ts";

interface JournalRow {
  type: string;
  time: number;
  message?: { id?: string; role: string };
  info?: { pid?: number; parentToolCallId?: string };
}

export async function getHomeDirectory({ getEnv }: Launch): Promise<string> {
  return (await getEnv("KIMI_CODE_HOME")) ?? `${await getEnv("HOME")}/.kimi-code`;
}

async function readJournal(launch: Launch, sessionId: string): Promise<JournalRow[]> {
  const { api } = launch;
  const home = await getHomeDirectory(launch);
  const indexText = await api.fs.readText(`${home}/session_index.jsonl`);
  const index = parseJsonLines<{ sessionId: string; sessionDir?: string }>(indexText);
  const directory = index.findLast((entry) => entry.sessionId === sessionId && entry.sessionDir)?.sessionDir;
  if (!directory) throw new Error(`${home} has no session ${sessionId}`);
  return parseJsonLines(await api.fs.readText(`${directory}/agents/main/wire.jsonl`));
}

/** Returns the process id of the background command that the call `toolCallId` started. */
export async function findTaskPid(launch: Launch, sessionId: string, toolCallId: string): Promise<number | undefined> {
  const rows = await readJournal(launch, sessionId);
  return rows.findLast(({ type, info }) => type === "task.started" && toolCallId.endsWith(`:${info?.parentToolCallId}`))
    ?.info?.pid;
}

/** Kimi copies only a whole session, so the prompts after `position` are undone in the copy. Returns its id. */
export async function forkSession(launch: Launch, host: DialectHost, source: Checkpoint, cwd: string): Promise<string> {
  const params = { sessionId: source.conversationId, cwd, mcpServers: [] };
  const { sessionId } = await host.peer.request<acp.NewSessionResponse>("session/fork", params);
  const listPromptIds = async (): Promise<string[]> => {
    const updates = (await host.replaySession(sessionId, cwd)).map(({ update }) => update);
    return [
      ...new Set(
        updates.flatMap((update) => (update.sessionUpdate === "user_message_chunk" && update.messageId) || []),
      ),
    ];
  };
  try {
    const laterRows = (await readJournal(launch, source.conversationId)).filter(
      ({ time }) => time > Number(source.position),
    );
    const laterIds = new Set(laterRows.map(({ message }) => message?.id));
    const promptIds = await listPromptIds();
    const undoCount = promptIds.filter((id) => laterIds.has(id)).length;
    if (undoCount === 0) return sessionId;
    await host.peer.request("session/prompt", { sessionId, prompt: [{ type: "text", text: `/undo ${undoCount}` }] });
    if ((await listPromptIds()).length === promptIds.length - undoCount) return sessionId;
    throw new Error(
      `Kimi Code could not undo the last ${undoCount} prompts in the copy, as happens across a compaction.`,
    );
  } finally {
    await host.peer.request("session/close", { sessionId });
  }
}

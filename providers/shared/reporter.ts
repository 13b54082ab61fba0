// What a driver reports to. Events go to the running turn, or to the session between turns.
import type { AgentContext, BackgroundTask, Json, PlanEntry, SessionState, SessionUpdate } from "@plugd/sdk";
import type { StopReason, ToolCallUpdate, ToolDecision } from "@plugd/sdk";
import { toTextContent } from "./content.ts";
import { resolvePath } from "./diffs.ts";
import { unwrapErrorBody } from "./errors.ts";
import { UserRequests } from "./user-requests.ts";

/** Each update replaces a call's content, so live output is a bounded tail, sent at a bounded rate. */
const LIVE_OUTPUT_CHARS = 8192;
const LIVE_OUTPUT_INTERVAL_MS = 500;

export type TurnRunner = (signal: AbortSignal) => Promise<StopReason>;

export interface ReporterTarget {
  /** Absent if the program is started only for a query. */
  context?: AgentContext;
  cwd?: string;
  emit(update: SessionUpdate): void;
  updateState?(state: SessionState): void;
  startAgentTurn?(run: TurnRunner): void;
}

interface TrackedCall {
  parentId: string | undefined;
  isFinished: boolean;
  output: string;
  outputTimer?: ReturnType<typeof setTimeout>;
}

export class Reporter {
  /** The plugins' tools, by the names that agents see. */
  offeredTools: string[] = [];
  readonly user: UserRequests;
  /** For requests that stay open after the turn has ended. */
  readonly sessionUser: UserRequests;
  readonly #target: ReporterTarget;
  readonly #calls = new Map<string, TrackedCall>();
  #tasks = new Map<string, BackgroundTask>();
  #turn: AgentContext | undefined;
  #lastChunk: { stream: string; messageId: string } | undefined;
  #lastPlan: string | undefined;

  constructor(target: ReporterTarget) {
    this.#target = target;
    this.sessionUser = new UserRequests(() => target);
    this.user = new UserRequests((toolCallId) => {
      // A subagent's request may outlive the turn.
      const isSubagent = this.#calls.get(toolCallId ?? "")?.parentId !== undefined;
      return { context: (isSubagent ? undefined : this.#turn) ?? target.context, turnSignal: this.#turn?.signal };
    });
  }

  get hasTasks(): boolean {
    return this.#tasks.size > 0;
  }

  beginTurn(context: AgentContext): void {
    this.#turn = context;
    this.#lastPlan = undefined;
    this.resetSeparator();
  }

  /** The next chunk begins a turn's text or follows a tool call, so no blank line precedes it. */
  resetSeparator(): void {
    this.#lastChunk = undefined;
  }

  /** An interrupted turn leaves no call in progress, except those of background tasks. */
  endTurn(context: AgentContext, isInterrupted: boolean): void {
    if (this.#turn !== context) return;
    if (isInterrupted) this.#failUnfinishedCalls();
    this.#turn = undefined;
  }

  /** Reports a turn that the agent began by itself. `run` resolves when it ends. */
  startAgentTurn(run: TurnRunner): void {
    this.#target.startAgentTurn?.(run);
  }

  /** The program's background tasks and pending requests end with it. */
  reportProgramExit(): void {
    const titles = [...this.#tasks.values()].map(({ title }) => title);
    this.setTasks([]);
    if (titles.length > 0) this.notice("background_task", `Stopped with the agent's program: ${titles.join(", ")}`);
    this.user.withdrawAll();
    this.sessionUser.withdrawAll();
    this.#failUnfinishedCalls();
    this.#calls.clear();
  }

  emit(update: SessionUpdate): void {
    (this.#turn ?? this.#target).emit(update);
  }

  notice(kind: string, message: string, data?: Json): void {
    if (message) (this.#turn ?? this.#target.context)?.notice({ kind, message, data });
  }

  updateState(state: SessionState): void {
    this.#target.updateState?.(state);
  }

  reportRetry(reason: string, data: { attempt?: number; maxAttempts?: number; delayMs?: number } = {}): void {
    const { attempt, maxAttempts, delayMs } = data;
    const delay = delayMs === undefined ? "" : ` in ${Math.max(Math.round(delayMs / 1000), 1)} s`;
    const count = attempt === undefined ? "" : ` (attempt ${attempt}${maxAttempts ? ` of ${maxAttempts}` : ""})`;
    this.notice("retry", `Retrying the model request${delay}${count}: ${unwrapErrorBody(reason)}`, data);
  }

  reportCompaction(): void {
    this.notice("compaction", "The conversation was compacted.");
  }

  reportPlan(entries: PlanEntry[]): void {
    const serialized = JSON.stringify(entries);
    if (serialized !== this.#lastPlan) this.emit({ sessionUpdate: "plan", entries });
    this.#lastPlan = serialized;
  }

  /** Streams a chunk of a message. Consecutive messages are separated by a blank line. */
  writeChunk(kind: "message" | "thought", messageId: string, chunk: string, parentToolCallId?: string): void {
    if (!chunk) return;
    const stream = `${kind}/${parentToolCallId}`;
    const isNextMessage = stream === this.#lastChunk?.stream && messageId !== this.#lastChunk.messageId;
    this.#lastChunk = { stream, messageId };
    this.emit({
      sessionUpdate: kind === "message" ? "agent_message_chunk" : "agent_thought_chunk",
      content: { type: "text", text: isNextMessage ? `\n\n${chunk}` : chunk },
      parentToolCallId,
    });
  }

  /** Announces a tool call, or updates it. */
  reportToolCall(update: ToolCallUpdate): void {
    const known = this.#calls.get(update.toolCallId);
    const call = known ?? { parentId: update.parentToolCallId, isFinished: false, output: "" };
    this.#calls.set(update.toolCallId, call);
    this.resetSeparator();
    // Some agents report a command that they killed as completed.
    const wasKilled = this.#turn?.signal.aborted && !call.isFinished && !this.#isInBackground(update.toolCallId);
    const status = update.status === "completed" && wasKilled ? "failed" : update.status;
    if (status === "completed" || status === "failed") {
      Object.assign(call, { isFinished: true, output: "" });
      clearTimeout(call.outputTimer);
    }
    if (known) this.emit({ ...update, status, sessionUpdate: "tool_call_update" });
    else this.emit({ ...update, status, title: update.title ?? "Tool", sessionUpdate: "tool_call" });
  }

  /** Shows the output of a running call. `transform` receives the output so far. */
  reportToolOutput(toolCallId: string, transform: (output: string) => string): void {
    const call = this.#calls.get(toolCallId);
    if (!call || call.isFinished) return;
    call.output = transform(call.output).slice(-LIVE_OUTPUT_CHARS);
    call.outputTimer ??= setTimeout(() => {
      call.outputTimer = undefined;
      this.reportToolCall({ toolCallId, status: "in_progress", content: toTextContent(call.output) });
    }, LIVE_OUTPUT_INTERVAL_MS);
  }

  /** Runs the plugins' `before_tool` hooks. They get absolute paths, also where the model wrote relative ones. */
  async checkToolCall(toolCall: ToolCallUpdate): Promise<ToolDecision> {
    const context = this.#turn ?? this.#target.context;
    const parentToolCallId = this.#calls.get(toolCall.toolCallId)?.parentId;
    const { cwd = "" } = this.#target;
    const locations = toolCall.locations?.map((location) => ({ ...location, path: resolvePath(cwd, location.path) }));
    return (
      context?.beforeTool({ parentToolCallId, ...toolCall, locations }) ?? {
        decision: "deny",
        reason: "No session is open.",
      }
    );
  }

  setTasks(tasks: BackgroundTask[]): void {
    this.#tasks = new Map(tasks.map((task) => [task.taskId, task]));
    this.updateState({ tasks });
  }

  addTask(task: BackgroundTask): void {
    this.setTasks([...this.#tasks.set(task.taskId, task).values()]);
  }

  /** `outcome` is a past participle for the notice, such as "completed". */
  endTask(taskId: string, outcome: string): void {
    const task = this.#tasks.get(taskId);
    if (!task) return;
    this.notice("background_task", `Background ${task.kind ?? "task"} ${outcome}: ${task.title}`, { taskId, outcome });
    this.setTasks([...this.#tasks.values()].filter((other) => other !== task));
  }

  #isInBackground(toolCallId: string | undefined): boolean {
    if (toolCallId === undefined) return false;
    const isTask = this.#tasks.values().some((task) => task.toolCallId === toolCallId);
    return isTask || this.#isInBackground(this.#calls.get(toolCallId)?.parentId);
  }

  #failUnfinishedCalls(): void {
    for (const [toolCallId, { isFinished }] of this.#calls) {
      if (!isFinished && !this.#isInBackground(toolCallId)) this.reportToolCall({ toolCallId, status: "failed" });
    }
  }
}

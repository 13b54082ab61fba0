// A real session of the host, driven as a client would.
import type { Awaitable } from "../api.ts";
import type { AnswerParams, ConfigureParams, ContentBlock, IfBusy, NewSessionParams } from "../protocol.ts";
import type { Session, SessionEvent, StopReason, TurnError, TurnStarted } from "../protocol.ts";
import type { SessionUpdate } from "../updates.ts";

export type CallHost = <Result>(method: string, params: object) => Promise<Result>;
export type Request = Extract<SessionEvent, { type: "permission" | "question" }>;

export interface SessionOptions extends Omit<NewSessionParams, "agent" | "cwd"> {
  /** By default a fake agent, which emits `updates` in each turn. */
  agent?: string;
  updates?: SessionUpdate[];
}

export interface PromptOptions {
  /** Acts as the user. A request for which it returns nothing stays pending. Without it, a request fails the test. */
  answer?(request: Request): Awaitable<Omit<AnswerParams, "sessionId" | "requestId"> | void>;
  onEvent?(event: SessionEvent): unknown;
}

export interface TurnRecord {
  stopReason: StopReason;
  error?: TurnError;
  /** The text of the prompt as the agent got it, after the hooks. */
  prompt: string;
  /** The text of the agent's answer. */
  text: string;
  updates: SessionUpdate[];
  events: SessionEvent[];
}

export class TestSession {
  readonly id: string;
  readonly #call: CallHost;
  readonly #stopPrograms: (sessionId: string) => Promise<void>;
  #seq = 0;

  constructor(id: string, call: CallHost, stopPrograms: (sessionId: string) => Promise<void>) {
    this.id = id;
    this.#call = call;
    this.#stopPrograms = stopPrograms;
  }

  /** Skips the events that the session already has, such as those of an import or a fork. */
  static async attach(
    id: string,
    call: CallHost,
    stopPrograms: (sessionId: string) => Promise<void>,
  ): Promise<TestSession> {
    const session = new TestSession(id, call, stopPrograms);
    session.#seq = (await session.get()).seq;
    return session;
  }

  /** Runs one turn to its end. */
  async prompt(prompt: string | ContentBlock[], options: PromptOptions = {}): Promise<TurnRecord> {
    await this.send(prompt, "fail");
    return this.waitForTurn(options);
  }

  /** Sends a prompt without waiting for its turn, such as one that steers the running turn or is queued. */
  send(prompt: string | ContentBlock[], ifBusy: IfBusy): Promise<TurnStarted> {
    const blocks = typeof prompt === "string" ? [{ type: "text", text: prompt }] : prompt;
    return this.#send("session/prompt", { prompt: blocks, ifBusy });
  }

  /** Returns the events up to the next `turn_ended`, such as that of a queued prompt or of a turn that the agent starts. */
  async waitForTurn(options: PromptOptions = {}): Promise<TurnRecord> {
    const seen: SessionEvent[] = [];
    for (;;) {
      const { events } = await this.#send<{ events: SessionEvent[] }>("session/events", { after: this.#seq });
      for (const event of events) {
        this.#seq = event.seq;
        seen.push(event);
        await options.onEvent?.(event);
        if (event.type === "permission" || event.type === "question") await this.#answer(event, options);
        if (event.type !== "turn_ended") continue;
        // One more round trip, in which the after_turn hooks arrive.
        await this.#call("commands/list", {});
        return { stopReason: event.stopReason, error: event.error ?? undefined, ...summarizeTurn(seen) };
      }
    }
  }

  async cancel(): Promise<void> {
    await this.#send("session/cancel", {});
  }

  /** Runs the provider's `open`. */
  start(): Promise<Session> {
    return this.#send("session/start", {});
  }

  /** Returns the session's current state, such as its `tasks`, `commands` and `configOptions`. */
  get(): Promise<Session> {
    return this.#send("session/get", {});
  }

  async stopTask(taskId: string): Promise<void> {
    await this.#send("session/stop_task", { taskId });
  }

  async fork(turnId?: string): Promise<TestSession> {
    const { sessionId } = await this.#send<{ sessionId: string }>("session/fork", { turnId });
    return TestSession.attach(sessionId, this.#call, this.#stopPrograms);
  }

  async configure(change: Omit<ConfigureParams, "sessionId" | "cwd">): Promise<void> {
    await this.#send("session/configure", change);
  }

  /** A later prompt resumes it. */
  async close(): Promise<void> {
    await this.#send("session/close", {});
    await this.#stopPrograms(this.id);
  }

  async #answer(request: Request, { answer }: PromptOptions): Promise<void> {
    if (!answer) throw new Error(`the agent asks the user, so prompt() needs {answer}: ${JSON.stringify(request)}`);
    const reply = await answer(request);
    if (reply) await this.#send("session/answer", { requestId: request.requestId, ...reply });
  }

  #send<Result>(method: string, params: object): Promise<Result> {
    return this.#call(method, { sessionId: this.id, ...params });
  }
}

export function extractText(blocks: ContentBlock[], separator: string): string {
  return blocks.flatMap((block) => (block.type === "text" ? [block.text] : [])).join(separator);
}

function summarizeTurn(events: SessionEvent[]): Omit<TurnRecord, "stopReason"> {
  const updates = events.flatMap((event) => (event.type === "update" ? [event.update as SessionUpdate] : []));
  const answer = updates.flatMap((update) => (update.sessionUpdate === "agent_message_chunk" ? [update.content] : []));
  const prompt = events.flatMap((event) => (event.type === "prompt" ? event.prompt : []));
  return { prompt: extractText(prompt, "\n"), text: extractText(answer, ""), updates, events };
}

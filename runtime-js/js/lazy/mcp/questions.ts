// Routes a server's questions (elicitations). Over standard streams a question does not name the call that asks it, so
// it is shown only once every call that could have asked belongs to one caller: a session, or a client's connection.
import type { ToolAnswer, ToolContext } from "../../../../sdk/src/extensions.ts";
import { getCallerId } from "../../tools.ts";

export interface ServerCall {
  /** Absent for a prompt, which cannot ask. */
  readonly context: ToolContext | undefined;
  readonly callerId: unknown;
  state: "running" | "completed" | "cancelled";
  taskId?: string;
}

export interface ServerQuestion {
  message: string;
  requestedSchema?: Record<string, unknown>;
}

/** A server does not confirm a cancellation, so a cancelled call counts as a possible asker for this long. */
const CANCELLED_CALL_RETENTION_MS = 60_000;
const CANCEL: ToolAnswer = { action: "cancel" };

export class QuestionRouter {
  readonly #runningCalls = new Set<ServerCall>();
  /** With the time of the cancellation, oldest first. */
  readonly #cancelledCalls = new Map<ServerCall, number>();
  /** Present while a question waits for other callers' calls to end. */
  #onCallEnded: (() => void) | undefined;

  async trackCall<Result>(
    context: ToolContext | undefined,
    run: (call: ServerCall) => Promise<Result>,
  ): Promise<Result> {
    const callerId = (context && getCallerId(context)) ?? Symbol();
    const call: ServerCall = { context, callerId, state: "running" };
    this.#runningCalls.add(call);
    try {
      return await run(call);
    } finally {
      this.#runningCalls.delete(call);
      call.state = context?.signal.aborted ? "cancelled" : "completed";
      if (call.state === "cancelled") this.#cancelledCalls.set(call, performance.now());
      this.#removeExpiredCalls();
      this.#onCallEnded?.();
    }
  }

  findTaskCall(taskId: string): ServerCall | undefined {
    return this.#runningCalls.values().find((call) => call.taskId === taskId);
  }

  /** Returns every call that could be the origin of a question that arrives now. */
  listCandidates(): ServerCall[] {
    this.#removeExpiredCalls();
    return [...this.#cancelledCalls.keys(), ...this.#runningCalls];
  }

  /** `withdrawn` aborts when the server no longer waits for the answer. */
  async ask(question: ServerQuestion, candidates: ServerCall[], withdrawn: AbortSignal): Promise<ToolAnswer> {
    while (!withdrawn.aborted) {
      // The call that asks cannot complete before it has the answer.
      candidates = candidates.filter(({ state }) => state !== "completed");
      const call = candidates.findLast(({ state }) => state === "running");
      if (!call) break;
      const otherCalls = candidates.filter(({ callerId }) => callerId !== call.callerId);
      if (otherCalls.length === 0) {
        const answer = (await call.context?.ask(question)) ?? CANCEL;
        // A question is withdrawn when its call ends, and then another call of this caller has asked it.
        if (answer.action !== "cancel" || call.state === "running") return answer;
      } else if (this.#onCallEnded || otherCalls.some(({ state }) => state === "cancelled")) {
        // Two waiting questions could each block the call that the other waits for.
        console.warn("cancelled a question of the MCP server, since it could belong to more than one session");
        break;
      } else {
        await this.#waitForCallToEnd(withdrawn);
      }
    }
    return CANCEL;
  }

  async #waitForCallToEnd(withdrawn: AbortSignal): Promise<void> {
    const { promise, resolve } = Promise.withResolvers<void>();
    const onAbort = (this.#onCallEnded = () => resolve());
    withdrawn.addEventListener("abort", onAbort);
    await promise;
    withdrawn.removeEventListener("abort", onAbort);
    this.#onCallEnded = undefined;
  }

  #removeExpiredCalls(): void {
    for (const [call, time] of this.#cancelledCalls) {
      if (performance.now() - time < CANCELLED_CALL_RETENTION_MS) break;
      this.#cancelledCalls.delete(call);
    }
  }
}

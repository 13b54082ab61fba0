// The contexts through which a provider reports on an open session and on its turns.
import type { AgentContext, SessionContext, TurnContext } from "../../sdk/src/agent.ts";
import { callAndLogErrors, notify, request } from "./channel.ts";
import { toWire } from "./errors.ts";
import type * as wire from "./helper-protocol.ts";
import { parse, stringify } from "./native.ts";
import { checkText } from "./registry.ts";
import { UpdateBatcher } from "./updates.ts";

const CANCELLED = { outcome: "cancelled" } as const;
/** How long the events of an agent-started turn are buffered while the host has another turn running. */
const MAX_ADMISSION_WAIT_MS = 1000;

const turnControllers = new Map<string, AbortController>();
let lastKey = 0;

export function isTurnRunning(turnId: string): boolean {
  return turnControllers.has(turnId);
}

export function cancelTurn(turnId: string): void {
  turnControllers.get(turnId)?.abort();
}

/** Turns an error with a code such as `rate_limited` into the result `{error}`, since a wire error has no such field. */
export async function catchCodedError(action: () => unknown): Promise<unknown> {
  try {
    return await action();
  } catch (error) {
    if (getErrorCode(error) === undefined) throw error;
    return toFailedResult(error);
  }
}

function getErrorCode(error: unknown): string | undefined {
  const code = (error as { code?: unknown } | undefined)?.code;
  return typeof code === "string" && /^[a-z_]+$/.test(code) ? code : undefined;
}

function toFailedResult(error: unknown): object {
  const { message, stack } = toWire(error).data;
  return { stopReason: "error", error: { code: getErrorCode(error), message, stack } };
}

export class AgentSession {
  readonly context: SessionContext;
  readonly #sessionId: string;
  readonly #controller = new AbortController();
  /** Shared by all of the session's scopes, so that their updates stay in order. */
  readonly #batcher = new UpdateBatcher();
  readonly #scope: Scope;

  constructor(sessionId: string) {
    this.#sessionId = sessionId;
    this.#scope = new Scope({ sessionId }, this.#controller.signal, this.#batcher);
    this.context = { ...this.#scope.createContext(), startTurn: (run) => this.#startTurn(run) };
  }

  abort(): void {
    this.#controller.abort();
  }

  /** Drops all later messages, which the host would attribute to the session's next program. */
  dispose(): void {
    this.abort();
    this.#scope.isEnded = true;
  }

  async runTurn(
    turnId: string,
    run: (context: TurnContext) => unknown,
    admission?: Promise<unknown>,
  ): Promise<unknown> {
    const controller = new AbortController();
    const scope = new Scope({ turnId }, controller.signal, this.#batcher, admission);
    turnControllers.set(turnId, controller);
    try {
      return await catchCodedError(() => run({ ...scope.createContext(), session: this.context }));
    } finally {
      scope.isEnded = true;
      turnControllers.delete(turnId);
      if (scope.flushed) await scope.flushed;
    }
  }

  #startTurn(run: (context: TurnContext) => unknown): void {
    if (typeof run !== "function") throw new TypeError("startTurn takes a function that runs the turn");
    if (this.#controller.signal.aborted) return;
    // This id is valid only on the channel. The host assigns the one that clients see.
    const turnId = `agent-${++lastKey}`;
    const admission = new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, MAX_ADMISSION_WAIT_MS);
      void request("agent/turn_start", { sessionId: this.#sessionId, turnId } satisfies wire.ScopeParams)
        .catch(() => cancelTurn(turnId))
        .finally(() => resolve(clearTimeout(timer)));
    });
    const reportEnd = (result: unknown): void =>
      notify("agent/turn_end", { turnId, result: result ?? null } satisfies wire.ScopeParams & wire.TurnEndParams);
    void this.runTurn(turnId, run, admission)
      .then(reportEnd)
      .catch((error) => reportEnd(toFailedResult(error)));
  }
}

/** Sends the messages of a session or of one turn. */
class Scope {
  isEnded = false;
  /** Set while messages are buffered. Resolves once they have been sent. */
  flushed: Promise<void> | undefined;
  readonly #ids: { sessionId: string } | { turnId: string };
  readonly #signal: AbortSignal;
  readonly #batcher: UpdateBatcher;
  readonly #buffered: (() => void)[] = [];

  constructor(
    ids: { sessionId: string } | { turnId: string },
    signal: AbortSignal,
    batcher: UpdateBatcher,
    admission?: Promise<unknown>,
  ) {
    this.#ids = ids;
    this.#signal = signal;
    this.#batcher = batcher;
    this.flushed = admission?.then(() => {
      this.flushed = undefined;
      for (const send of this.#buffered.splice(0)) callAndLogErrors(send);
    });
  }

  createContext(): AgentContext {
    const ids = this.#ids;
    const prefix = `${stringify(ids).slice(0, -1)},"updates":[`;
    const addUpdate: AgentContext["emit"] = (update) => this.#batcher.add(prefix, update);
    return {
      signal: this.#signal,
      emit: (update) => this.#send(addUpdate, update),
      notice: ({ kind, message, data }) => {
        checkText(kind, "the kind of a notice");
        checkText(message, "the message of a notice");
        this.#send((notice) => notify("agent/notice", notice), { ...ids, kind, message, data } satisfies wire.Notice);
      },
      update: (state) =>
        this.#send((params) => notify("agent/state", params), { ...ids, state } satisfies wire.StateParams),
      requestPermission: ({ toolCall, options }, extra) =>
        this.#requestUserInput(
          "agent/permission",
          { toolCall, options, emittedFields: this.#batcher.getToolCallFields(toolCall?.toolCallId) } satisfies Omit<
            wire.PermissionParams,
            "key"
          >,
          extra?.signal,
        ),
      ask: (question, extra) => {
        const { text, options, multiple, schema } = typeof question === "string" ? { text: question } : question;
        return this.#requestUserInput(
          "agent/ask",
          { text, options, multiple, schema } satisfies wire.Question,
          extra?.signal,
        );
      },
      beforeTool: (toolCall) =>
        this.#request<wire.BeforeToolResult>("agent/before_tool", { toolCall } satisfies wire.BeforeToolParams).catch(
          (error: Error) => ({
            decision: "deny",
            reason: `the before_tool hooks could not run: ${error.message}`,
          }),
        ),
      requestTrust: ({ files }) => this.#request("agent/trust", { files } satisfies wire.TrustFilesParams),
      tools: {
        list: () => this.#request("agent/tools", {}),
        call: (name, input) => this.#request("agent/tool_call", { name, input } satisfies wire.ProviderToolCallParams),
      },
    };
  }

  #send<Value>(send: (value: Value) => void, value: Value): void {
    if (this.isEnded) return;
    if (!this.flushed) return send(value);
    const copy = parse(stringify(value)) as Value;
    this.#buffered.push(() => send(copy));
  }

  async #request<Result>(method: string, params: object): Promise<Result> {
    if (this.flushed) await this.flushed;
    return request(method, { ...this.#ids, ...params });
  }

  async #requestUserInput<Answer>(
    method: string,
    params: object,
    requestSignal?: AbortSignal,
  ): Promise<Answer | typeof CANCELLED> {
    if (this.flushed) await this.flushed;
    const signal = requestSignal ? AbortSignal.any([this.#signal, requestSignal]) : this.#signal;
    if (signal.aborted) return CANCELLED;
    const key = ++lastKey;
    const withdrawn = Promise.withResolvers<typeof CANCELLED>();
    const withdraw = (): void => {
      notify("agent/withdraw", { ...this.#ids, key } satisfies wire.RequestKey);
      withdrawn.resolve(CANCELLED);
    };
    signal.addEventListener("abort", withdraw);
    try {
      return await Promise.race([request<Answer>(method, { ...this.#ids, ...params, key }), withdrawn.promise]);
    } finally {
      signal.removeEventListener("abort", withdraw);
    }
  }
}

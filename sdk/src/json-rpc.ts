import type { Api, Child, ExitStatus, Unregister } from "./api.ts";
import { ContentLengthFraming, type Framing, LineFraming, createNamedError } from "./framing.ts";
import { wellFormedJson } from "./json.ts";
import type { LinesOptions } from "./lines.ts";

export interface JsonRpcOptions extends LinesOptions {
  /** By default each message is one line. Language servers use `content-length`. */
  framing?: "lines" | "content-length";
}

export interface RequestOptions {
  /** Stops the wait. The program is not notified, since each protocol has its own message for that. */
  signal?: AbortSignal;
  /** Receives the request's id when `signal` aborts it, for sending that message. */
  onAbort?(id: number): void;
  /** Rejects with a `Timeout` that quotes what else the program wrote. */
  timeoutMs?: number;
}

type Id = number | string;

export interface JsonRpcPeer {
  readonly child: Child;
  /** Resolves once the program has ended and its last message has been handled. It never rejects. */
  readonly closed: Promise<ExitStatus>;
  /** Rejects with a `JsonRpcError` from the program, or with `ProgramExited` if that ends first. */
  request<Result = unknown>(method: string, params?: unknown, options?: RequestOptions): Promise<Result>;
  notify(method: string, params?: unknown): void;
  /** The handler's return value is the result. It replaces an earlier handler of that method. */
  onRequest<Params = unknown>(method: string, handler: (params: Params, id: Id) => unknown): Unregister;
  onNotification<Params = unknown>(method: string, handler: (params: Params) => unknown): Unregister;
  /** Receives each message that has no handler. Such a request still gets the error -32601. */
  onUnknown(handler: (message: UnhandledMessage) => unknown): Unregister;
  stderrTail(): string;
  /** Stops the program, and resolves once it has exited. */
  close(): Promise<void>;
}

interface UnhandledMessage {
  method: string;
  params?: unknown;
  id?: Id;
}

/** An error response. A request handler may throw one to choose its code. */
export class JsonRpcError extends Error {
  override name = "JsonRpcError";

  constructor(
    readonly code: number,
    message: string,
    readonly data?: unknown,
  ) {
    super(message);
  }
}

export async function spawnJsonRpc(
  api: Pick<Api, "process">,
  program: string,
  args: readonly string[] = [],
  options: JsonRpcOptions = {},
): Promise<JsonRpcPeer> {
  const { framing = "lines" } = options;
  if (framing !== "lines" && framing !== "content-length")
    throw new TypeError('framing is "lines" or "content-length"');
  return new Peer(program, await api.process.spawn(program, args, options), options);
}

/** The part of a `Child` that a peer uses. */
export type JsonRpcTransport = Pick<Child, "read" | "write" | "closeStdin" | "kill" | "status" | "stderrTail">;

/** Exchanges one message on each line over `transport`. Errors refer to the other side as `name`. */
export function connectJsonRpc(name: string, transport: JsonRpcTransport): Omit<JsonRpcPeer, "child"> {
  return new Peer(name, transport, {});
}

interface Message extends Partial<UnhandledMessage> {
  result?: unknown;
  error?: { code: number; message: string; data?: unknown } | null;
}

interface PendingRequest {
  method: string;
  resolve(result: never): void;
  reject(error: unknown): void;
}

const METHOD_NOT_FOUND = -32601;
const INTERNAL_ERROR = -32603;
const MAX_INVALID_LINES = 10;
const QUOTED_LINE_LENGTH = 200;
const QUOTED_STDERR_LENGTH = 2000;
/** Enough microtask ticks for a result to pass through several `async` functions. */
const MICROTASK_YIELD_COUNT = 32;

class Peer<Transport extends JsonRpcTransport> implements Omit<JsonRpcPeer, "child"> {
  readonly child: Transport;
  readonly closed: Promise<ExitStatus>;
  #program: string;
  #hasHeaders: boolean;
  #lastId = 0;
  #pendingRequests = new Map<Id, PendingRequest>();
  #requestHandlers = new Map<string, (params: never, id: Id) => unknown>();
  #notificationHandlers = new Map<string, (params: never) => unknown>();
  #unknownHandlers = new Set<(message: UnhandledMessage) => unknown>();
  #invalidLines: string[] = [];
  /** Set once the connection has closed. Creates the error for a request. */
  #createClosedError: ((method: string) => unknown) | undefined;

  constructor(program: string, child: Transport, { framing, maxMessageBytes }: JsonRpcOptions) {
    this.#program = program;
    this.child = child;
    this.#hasHeaders = framing === "content-length";
    this.closed = this.#listen(new (this.#hasHeaders ? ContentLengthFraming : LineFraming)(maxMessageBytes));
  }

  async request<Result>(method: string, params?: unknown, options: RequestOptions = {}): Promise<Result> {
    const { signal, timeoutMs } = options;
    signal?.throwIfAborted();
    if (this.#createClosedError) throw this.#createClosedError(method);
    const id = ++this.#lastId;
    this.#send({ id, method, params });

    const { promise, resolve, reject } = Promise.withResolvers<Result>();
    const abort = (): void => {
      reject(signal?.reason);
      options.onAbort?.(id);
    };
    const timeOut = (): void =>
      reject(
        createNamedError(
          "Timeout",
          `${this.#program} did not answer ${method} in ${timeoutMs} ms${this.#formatDiagnostics()}`,
        ),
      );
    const timer = timeoutMs === undefined || timeoutMs >= 2 ** 31 ? undefined : setTimeout(timeOut, timeoutMs);
    signal?.addEventListener("abort", abort);
    this.#pendingRequests.set(id, { method, resolve, reject });
    try {
      return await promise;
    } finally {
      this.#pendingRequests.delete(id);
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
    }
  }

  notify(method: string, params?: unknown): void {
    this.#send({ method, params });
  }

  onRequest<Params>(method: string, handler: (params: Params, id: Id) => unknown): Unregister {
    return registerHandler(this.#requestHandlers, method, handler);
  }

  onNotification<Params>(method: string, handler: (params: Params) => unknown): Unregister {
    return registerHandler(this.#notificationHandlers, method, handler);
  }

  onUnknown(handler: (message: UnhandledMessage) => unknown): Unregister {
    this.#unknownHandlers.add(handler);
    return () => void this.#unknownHandlers.delete(handler);
  }

  stderrTail(): string {
    return this.child.stderrTail();
  }

  async close(): Promise<void> {
    this.#end((method) =>
      createNamedError("ProgramExited", `${this.#program} was stopped before it answered ${method}`),
    );
    this.child.closeStdin();
    await this.child.kill();
  }

  #send(message: Message): void {
    const json = wellFormedJson({ jsonrpc: "2.0", ...message });
    const length = this.#hasHeaders ? new TextEncoder().encode(json).length : undefined;
    // A program that has closed its input is about to exit, and that is what fails the requests.
    this.child.write(length === undefined ? `${json}\n` : `Content-Length: ${length}\r\n\r\n${json}`).catch(() => {});
  }

  async #listen(framing: Framing): Promise<ExitStatus> {
    // The caller has yet to register its handlers.
    await yieldToMicrotasks();
    try {
      for (let chunk; chunk !== null;) {
        chunk = await this.child.read();
        // The caller that awaited a response resumes before the next message is handled.
        for (const text of framing.push(chunk)) if (this.#receive(text)) await yieldToMicrotasks();
      }
      await waitForExit(this.child, 1000);
    } catch (error) {
      this.#end(() => error);
    }
    await this.child.kill().catch(reportError);
    const status = await this.child.status;
    const exitText = status.signal ? `was ended by ${status.signal}` : `exited with status ${status.code}`;
    this.#end((method) => {
      const message = `${this.#program} ${exitText} before it answered ${method}${this.#formatDiagnostics()}`;
      return Object.assign(createNamedError("ProgramExited", message), { status, stderr: this.child.stderrTail() });
    });
    return status;
  }

  #end(createError: (method: string) => unknown): void {
    this.#createClosedError ??= createError;
    for (const { method, reject } of this.#pendingRequests.values()) reject(this.#createClosedError(method));
  }

  /** Returns whether `text` is a response. */
  #receive(text: string): boolean {
    const message = tryParseJson(text);
    if (typeof message?.method === "string") {
      if (!this.#createClosedError) this.#dispatch(message as UnhandledMessage);
      return false;
    }
    if (message?.id == null || !("result" in message || message.error)) {
      this.#recordInvalidLine(text);
      return false;
    }
    const { error, result } = message;
    const pending = this.#pendingRequests.get(message.id);
    if (error) pending?.reject(new JsonRpcError(error.code, error.message ?? JSON.stringify(error), error.data));
    else pending?.resolve(result as never);
    return true;
  }

  #dispatch({ method, params, id }: UnhandledMessage): void {
    if (id == null) {
      const handler = this.#notificationHandlers.get(method);
      if (handler) return callAndReportErrors(handler, params as never);
    } else {
      const handler = this.#requestHandlers.get(method);
      if (handler) return void this.#respond(id, () => handler(params as never, id));
      this.#send({ id, error: { code: METHOD_NOT_FOUND, message: `Method not found: ${method}` } });
    }
    for (const handler of this.#unknownHandlers) callAndReportErrors(handler, { method, params, id });
  }

  async #respond(id: Id, run: () => unknown): Promise<void> {
    try {
      this.#send({ id, result: (await run()) ?? null });
    } catch (thrown) {
      const { code, message, data } = Object(thrown) as Partial<JsonRpcError>;
      const text = String(message ?? thrown);
      // A `DOMException` has a number as its code too, which means nothing to the program.
      const hasOwnCode = Number.isInteger(code) && !(thrown instanceof DOMException);
      try {
        this.#send({
          id,
          error: hasOwnCode ? { code: code!, message: text, data } : { code: INTERNAL_ERROR, message: text },
        });
      } catch {
        // `data` is not JSON, and the program must not be left waiting.
        this.#send({ id, error: { code: INTERNAL_ERROR, message: text } });
      }
    }
  }

  #recordInvalidLine(text: string): void {
    if (text.trim() === "" || this.#invalidLines.length === MAX_INVALID_LINES) return;
    const quoted = JSON.stringify(text.slice(0, QUOTED_LINE_LENGTH));
    this.#invalidLines.push(quoted);
    console.warn("%s wrote something that is not JSON-RPC: %s", this.#program, quoted);
  }

  #formatDiagnostics(): string {
    const output = this.#invalidLines.length > 0 ? `\nIt wrote: ${this.#invalidLines.join(", ")}` : "";
    const stderr = this.child.stderrTail().trim().slice(-QUOTED_STDERR_LENGTH);
    return stderr ? `${output}\nIts stderr ends: ${stderr}` : output;
  }
}

function tryParseJson(text: string): Message | null {
  try {
    return JSON.parse(text) as Message | null;
  } catch {
    return null;
  }
}

function registerHandler<Handler>(handlers: Map<string, Handler>, method: string, handler: Handler): Unregister {
  handlers.set(method, handler);
  return () => void (handlers.get(method) === handler && handlers.delete(method));
}

function callAndReportErrors<Argument>(handler: (argument: Argument) => unknown, argument: Argument): void {
  try {
    handler(argument);
  } catch (error) {
    reportError(error);
  }
}

async function yieldToMicrotasks(): Promise<void> {
  for (let tick = 0; tick < MICROTASK_YIELD_COUNT; tick++) await undefined;
}

/** A program closes its output just before it exits, and stopping it in between would hide its own status. */
async function waitForExit(child: JsonRpcTransport, milliseconds: number): Promise<void> {
  const timeout = Promise.withResolvers<void>();
  const timer = setTimeout(timeout.resolve, milliseconds);
  await Promise.race([child.status, timeout.promise]);
  clearTimeout(timer);
}

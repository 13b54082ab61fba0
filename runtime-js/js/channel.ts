// JSON-RPC with the host, in both directions.
import { describe, createHostError, fromWire, toWire } from "./errors.ts";
import { limits } from "./limits.ts";
import { type Bytes, type Message, native, stringify, type WireError } from "./native.ts";

type Handler = (params: never, attachment?: Bytes) => unknown;
/** Runs as the response arrives, before any later message is handled. */
type Accept<Result> = (result: never, attachment?: Bytes) => Result;

interface PendingRequest {
  resolve(value: unknown): void;
  reject(error: WireError | Error): void;
  accept?: Accept<unknown>;
  /** What it adds to `largeBytesInFlight`. */
  largeBytes: number;
}

interface QueuedRequest {
  method: string;
  paramsJson: string;
  attachment: Uint8Array | undefined;
  call: PendingRequest;
}

/** Smaller requests are bounded by `pendingCalls` alone, so that one that waits for the user delays no large one. */
const LARGE_REQUEST_BYTES = 8 << 10;

const handlers = new Map<string, Handler>();
const pending = new Map<number, PendingRequest>();
const deferred: (() => void)[] = [];
/** Requests that the host would refuse now, in order, from `queueStart` on. */
const requestQueue: QueuedRequest[] = [];
let queueStart = 0;
let largeBytesInFlight = 0;
/** Messages that arrived during `waitSync`, and whose handlers could run plugin code. */
const postponed: Message[] = [];
let lastId = 0;

/** Handles the host's requests and notifications of that name. */
export function handle<Params>(method: string, handler: (params: Params, attachment?: Bytes) => unknown): void {
  handlers.set(method, handler);
}

export function receive(message: Message): void {
  const { id, method } = message;
  if (method === undefined) return completeRequest(message);
  try {
    const handler = handlers.get(method);
    if (!handler) throw createHostError("MethodNotFound", `Method not found: ${method}`);
    const result = handler(message.params as never, message.attachment);
    if (isThenable(result)) void respondWhenSettled(id, result);
    else respondWithResult(id, result);
  } catch (error) {
    respondWithError(id, error);
  }
}

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === "function";
}

async function respondWhenSettled(id: number | undefined, result: PromiseLike<unknown>): Promise<void> {
  try {
    respondWithResult(id, await result);
  } catch (error) {
    respondWithError(id, error);
  }
}

function respondWithResult(id: number | undefined, result: unknown): void {
  if (id === undefined) return;
  const json = stringify(result) ?? "null";
  sendDeferred();
  checkSent(native.respond(id, json, false));
}

function respondWithError(id: number | undefined, error: unknown): void {
  if (id === undefined) return reportUncaught(error);
  sendDeferred();
  const limitViolation = native.respond(id, stringify(toWire(error)), true);
  if (limitViolation) native.respond(id, stringify(toWire(createHostError("LimitExceeded", limitViolation))), true);
}

function completeRequest({ id, result, error, attachment }: Message): void {
  const call = pending.get(id!);
  if (!call) return;
  pending.delete(id!);
  largeBytesInFlight -= call.largeBytes;
  if (error) call.reject(error);
  else call.resolve(call.accept ? call.accept(result as never, attachment) : result);
  if (requestQueue.length > 0) sendQueuedRequests();
}

export async function request<Result = void>(
  method: string,
  params: unknown,
  attachment?: Uint8Array,
  accept?: Accept<Result>,
): Promise<Result> {
  const paramsJson = stringify(params) ?? "{}";
  try {
    return await new Promise<Result>((resolve, reject) =>
      sendOrQueue(method, paramsJson, attachment, { resolve, reject, accept, largeBytes: 0 }),
    );
  } catch (error) {
    // Created here, its stack names the plugin's functions that are waiting.
    throw error instanceof Error ? error : fromWire(error as WireError);
  }
}

function sendOrQueue(
  method: string,
  paramsJson: string,
  attachment: Uint8Array | undefined,
  call: PendingRequest,
): void {
  const byteCount = paramsJson.length + (attachment?.byteLength ?? 0);
  if (byteCount >= LARGE_REQUEST_BYTES) call.largeBytes = byteCount;
  if (requestQueue.length === 0 && hasCapacity(call)) return sendRequest(method, paramsJson, attachment, call);
  // The caller may reuse its buffer.
  const copy = attachment && new Uint8Array(attachment.buffer, attachment.byteOffset, attachment.byteLength).slice();
  requestQueue.push({ method, paramsJson, attachment: copy, call });
}

/** One of `pendingCalls` stays free for a synchronous request. */
function hasCapacity({ largeBytes }: PendingRequest): boolean {
  if (pending.size >= Math.max(1, limits.pendingCalls - 1)) return false;
  return largeBytes === 0 || largeBytesInFlight === 0 || largeBytesInFlight + largeBytes <= limits.messageMib * 2 ** 19;
}

function sendRequest(
  method: string,
  paramsJson: string,
  attachment: Uint8Array | undefined,
  call: PendingRequest,
): void {
  const id = ++lastId;
  try {
    send(id, method, paramsJson, attachment);
  } catch (error) {
    return call.reject(error as Error);
  }
  pending.set(id, call);
  largeBytesInFlight += call.largeBytes;
}

function sendQueuedRequests(): void {
  while (queueStart < requestQueue.length && hasCapacity(requestQueue[queueStart]!.call)) {
    const { method, paramsJson, attachment, call } = requestQueue[queueStart++]!;
    sendRequest(method, paramsJson, attachment, call);
  }
  // Removing each request from the front of a long array would take quadratic time.
  if (queueStart * 2 >= requestQueue.length) {
    requestQueue.splice(0, queueStart);
    queueStart = 0;
  }
}

/** Blocks until the response arrives. Other messages stay queued meanwhile. The response must carry no descriptor. */
export function requestSync<Result = void>(
  method: string,
  params: unknown,
  attachment?: Uint8Array,
): { result: Result; attachment?: Bytes } {
  const id = ++lastId;
  checkSent(native.call(id, method, stringify(params), attachment));
  const response = native.waitForResponse(id);
  if (response.error) throw fromWire(response.error);
  return response as { result: Result };
}

/**
 * Sends a request whose result may be needed soon, and returns a function that blocks until `accept` has received it.
 * If the request fails, or would have to be queued, `accept` is not called.
 */
export function requestAhead(method: string, params: unknown, accept: Accept<void>): () => void {
  const call = { resolve() {}, reject() {}, accept, largeBytes: 0 };
  if (requestQueue.length > 0 || !hasCapacity(call)) return () => {};
  sendRequest(method, stringify(params), undefined, call);
  const id = lastId;
  return () => void (pending.has(id) && completeRequest(native.waitForResponse(id)));
}

/** Like `request`, but blocks in `waitSync`. It suits a request that takes long, or whose response has descriptors. */
export function requestAndWait<Result>(method: string, params: unknown, accept: Accept<Result>): Result {
  let getOutcome: (() => Result) | undefined;
  const resolve = (result: Result): unknown => (getOutcome = () => result);
  function reject(error: WireError | Error): void {
    getOutcome = () => {
      throw error instanceof Error ? error : fromWire(error);
    };
  }
  sendRequest(method, stringify(params), undefined, { resolve, reject, accept, largeBytes: 0 });
  for (;;) {
    if (getOutcome) return getOutcome();
    waitSync(Infinity, [], []);
  }
}

/**
 * Blocks until a message arrives, one of the pipes is ready, or `timeoutMs` has passed. It handles responses, exits of
 * programs and the watchdog's pings, none of which runs plugin code. It postpones every other message.
 */
export function waitSync(timeoutMs: number, pipesToRead: number[], pipesToWrite: number[]): void {
  let messages = native.takeMessages();
  if (!messages) native.waitBlocking(timeoutMs, pipesToRead, pipesToWrite);
  for (messages ??= native.takeMessages(); messages; messages = native.takeMessages()) {
    for (const message of messages) {
      const { method } = message;
      if (method === undefined || method === "ping" || method === "process/exit") receive(message);
      else if (postponed.push(message) === 1) native.scheduleImmediates();
    }
  }
}

/** Returns the messages that `waitSync` has postponed, which precede any that are still unread. */
export function takePostponedMessages(): Message[] | undefined {
  return postponed.length > 0 ? postponed.splice(0) : undefined;
}

export function hasPendingRequests(): boolean {
  return pending.size > 0;
}

export function notify(method: string, params: unknown): void {
  send(0, method, stringify(params));
}

export function send(
  id: number,
  method: string,
  paramsJson: string,
  attachment?: Uint8Array,
  isShallow?: boolean,
): void {
  sendDeferred();
  checkSent(native.call(id, method, paramsJson, attachment, isShallow));
}

function checkSent(limitViolation: string | undefined): void {
  if (limitViolation !== undefined) throw createHostError("LimitExceeded", limitViolation);
}

/** Lets a batch grow until the next message is sent, or the event loop is about to wait. */
export function defer(sendBatch: () => void): void {
  deferred.push(sendBatch);
}

export function sendDeferred(): void {
  if (deferred.length === 0) return;
  for (const sendBatch of deferred.splice(0)) callAndLogErrors(sendBatch);
}

const MAX_LOG_MESSAGE_LENGTH = 64 << 10;

export function log(level: "debug" | "info" | "warn" | "error", text: string): void {
  const message = text.length > MAX_LOG_MESSAGE_LENGTH ? `${text.slice(0, MAX_LOG_MESSAGE_LENGTH)}…` : text;
  notify("log", { level, message });
  // Flush now, so that the last line before a hang or a crash is not lost.
  native.flush();
}

/** Returns whether the plugin has handled `error`. */
type UncaughtHandler = (error: unknown, rejectedPromise?: Promise<unknown>) => boolean;
let uncaughtHandler: UncaughtHandler | undefined;

export function setUncaughtHandler(handler: UncaughtHandler): void {
  uncaughtHandler = handler;
}

export function reportUncaught(error: unknown, rejectedPromise?: Promise<unknown>): void {
  try {
    // `process.exit` throws only to stop its caller.
    if ((error as { code?: unknown } | null)?.code === "ERR_PROCESS_EXIT") return;
    if (uncaughtHandler?.(error, rejectedPromise)) return;
  } catch (handlerError) {
    log("error", `Uncaught ${describe(handlerError)}`);
  }
  // This ends the helper if the error says that memory ran out.
  toWire(error);
  log("error", `Uncaught ${describe(error)}`);
}

/** Logs what `action` throws. A rejection is logged like any other unhandled one. */
export function callAndLogErrors<Argument>(action: (argument: Argument) => unknown, argument?: Argument): void {
  try {
    action(argument!);
  } catch (error) {
    reportUncaught(error);
  }
}

// The `events` package, and the functions that Node has added since.
import EventEmitter from "npm:events";
import { defineLazyProperty, loadBuiltin } from "../builtins.ts";
import { AbortError, checkNotAborted, createError, invalidArgumentType } from "./internal/errors.ts";

type Listener = (...args: any[]) => void;
type EventSource = EventEmitter | EventTarget;
type EventName = string | symbol;

const errorMonitor = Symbol("events.errorMonitor");
const captureRejectionSymbol = Symbol.for("nodejs.rejection");
const capturesRejections = Symbol("capturesRejections");
const maxListenersByTarget = new WeakMap<object, number>();

/** The package's constructor takes no options. */
function Emitter(this: EventEmitter, options?: { captureRejections?: boolean }): void {
  (EventEmitter as unknown as { init(): void }).init.call(this);
  if (options?.captureRejections) Object.assign(this, { [capturesRejections]: true });
}
Object.defineProperties(Emitter, {
  name: { value: "EventEmitter" },
  defaultMaxListeners: Object.getOwnPropertyDescriptor(EventEmitter, "defaultMaxListeners")!,
});
Emitter.prototype = EventEmitter.prototype;
Emitter.prototype.constructor = Emitter;

const { emit, listenerCount } = EventEmitter.prototype;

function emitError(emitter: any, args: unknown[]): boolean {
  if (emitter._events?.[errorMonitor]) emit.call(emitter, errorMonitor, ...args);
  if (emitter._events?.error || args[0] instanceof Error) return emit.call(emitter, "error", ...args);
  const error = createError(Error, "ERR_UNHANDLED_ERROR", `Unhandled error. (${String(args[0])})`);
  throw Object.assign(error, { context: args[0] });
}

function emitCapturingRejections(emitter: any, name: EventName, args: unknown[]): void {
  const report = (error: unknown): void =>
    emitter[captureRejectionSymbol]
      ? emitter[captureRejectionSymbol](error, name, ...args)
      : emitter.emit("error", error);
  for (const listener of emitter.rawListeners(name)) {
    listener.apply(emitter, args)?.then?.(undefined, (error: unknown) => process.nextTick(report, error));
  }
}

Object.assign(Emitter.prototype, {
  emit(this: any, name: EventName, ...args: unknown[]): boolean {
    const listeners: Listener | Listener[] | undefined = this._events?.[name];
    if (name === "error") return emitError(this, args);
    if (listeners === undefined) return false;
    if (this[capturesRejections]) emitCapturingRejections(this, name, args);
    else if (typeof listeners === "function") listeners.apply(this, args);
    // A listener may add or remove others.
    else for (const listener of listeners.slice()) listener.apply(this, args);
    return true;
  },
  listenerCount(this: EventEmitter, name: EventName, listener?: Listener): number {
    return listener
      ? this.listeners(name).filter((other) => other === listener).length
      : listenerCount.call(this, name);
  },
});

function isEmitter(source: EventSource): source is EventEmitter {
  return typeof (source as EventEmitter)?.on === "function";
}

/** Returns a function that removes the listener. */
function listen(source: EventSource, name: EventName, listener: Listener): () => void {
  if (isEmitter(source)) {
    source.on(name, listener);
    // Some packages return an object with only a few of an emitter's methods.
    return () => void source.removeListener?.(name, listener);
  }
  if (typeof source?.addEventListener !== "function") throw invalidArgumentType("emitter", "EventEmitter", source);
  source.addEventListener(name as string, listener);
  return () => source.removeEventListener(name as string, listener);
}

/** Also listens for `error` and for the signal. Returns the functions that remove the listeners. */
function listenOrFail(
  source: EventSource,
  name: EventName,
  signal: AbortSignal | undefined,
  listener: Listener,
  fail: (error: unknown) => void,
): (() => void)[] {
  checkNotAborted(signal);
  const removers = [listen(source, name, listener)];
  if (name !== "error" && isEmitter(source)) removers.push(listen(source, "error", fail));
  if (signal) removers.push(listen(signal, "abort", () => fail(new AbortError(signal))));
  return removers;
}

function once(source: EventSource, name: EventName, options?: { signal?: AbortSignal }): Promise<unknown[]> {
  return new Promise((resolve, reject) => {
    function settle<Value>(action: (value: Value) => void, value: Value): void {
      for (const remove of removers) remove();
      action(value);
    }
    const onEvent = (...args: unknown[]): void => settle(resolve, args);
    const removers = listenOrFail(source, name, options?.signal, onEvent, (error) => settle(reject, error));
  });
}

interface IterationOptions {
  signal?: AbortSignal;
  close?: EventName[];
  highWaterMark?: number;
  lowWaterMark?: number;
}

function on(source: EventSource, name: EventName, options: IterationOptions = {}): AsyncIterableIterator<unknown[]> {
  const { signal, close = [], highWaterMark = Infinity, lowWaterMark = 1 } = options;
  const pausable = source as unknown as { pause(): void; resume(): void };
  const waiters: PromiseWithResolvers<IteratorResult<unknown[]>>[] = [];
  // A map is a queue whose removals take constant time.
  const queue = new Map<number, unknown[]>();
  let nextIndex = 0;
  let failure: { error: unknown } | undefined;
  let isFinished = false;
  let isPaused = false;

  function push(...value: unknown[]): void {
    if (waiters.length > 0) return waiters.shift()!.resolve({ value, done: false });
    queue.set(nextIndex + queue.size, value);
    if (isPaused || queue.size <= highWaterMark) return;
    isPaused = true;
    pausable.pause();
  }
  function finish(): void {
    isFinished = true;
    for (const remove of removers.splice(0)) remove();
    for (const waiter of waiters.splice(0)) waiter.resolve({ value: undefined, done: true });
  }
  function fail(error: unknown): void {
    if (waiters.length > 0) waiters.shift()!.reject(error);
    else failure = { error };
    finish();
  }
  const removers = listenOrFail(source, name, signal, push, fail);
  removers.push(...close.map((closeName) => listen(source, closeName, finish)));

  return {
    async next() {
      const value = queue.get(nextIndex);
      if (value) {
        queue.delete(nextIndex++);
        if (isPaused && queue.size < lowWaterMark) {
          isPaused = false;
          pausable.resume();
        }
        return { value, done: false };
      }
      if (failure) {
        const { error } = failure;
        failure = undefined;
        throw error;
      }
      if (isFinished) return { value: undefined, done: true };
      waiters.push(Promise.withResolvers());
      return waiters.at(-1)!.promise;
    },
    async return() {
      finish();
      return { value: undefined, done: true };
    },
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}

function addAbortListener(signal: AbortSignal, listener: Listener): Disposable {
  if (signal.aborted) queueMicrotask(listener);
  else signal.addEventListener("abort", listener, { once: true });
  return { [Symbol.dispose]: () => signal.removeEventListener("abort", listener) };
}

function setMaxListeners(count = EventEmitter.defaultMaxListeners, ...targets: EventSource[]): void {
  if (targets.length === 0) EventEmitter.defaultMaxListeners = count;
  for (const target of targets) {
    if (isEmitter(target)) target.setMaxListeners(count);
    else maxListenersByTarget.set(target, count);
  }
}

function getMaxListeners(target: EventSource): number {
  if (isEmitter(target)) return target.getMaxListeners();
  return maxListenersByTarget.get(target) ?? (target instanceof AbortSignal ? 0 : EventEmitter.defaultMaxListeners);
}

function getEventListeners(target: EventSource, name: EventName): unknown[] {
  if (isEmitter(target)) return target.listeners(name);
  // deno_web keeps the listeners of an `EventTarget` under a symbol.
  const states = Object.getOwnPropertySymbols(target).map((symbol) => Reflect.get(target, symbol));
  const entries: { callback: Listener }[] = states.find((state) => state?.listeners)?.listeners[name] ?? [];
  return entries.map(({ callback }) => callback);
}

defineLazyProperty(Emitter, "EventEmitterAsyncResource", () => {
  const { AsyncResource } = loadBuiltin<typeof import("node:async_hooks")>("async_hooks");
  return class EventEmitterAsyncResource extends (Emitter as unknown as typeof EventEmitter) {
    readonly asyncResource = new AsyncResource("EventEmitterAsyncResource");

    override emit(name: EventName, ...args: unknown[]): boolean {
      return this.asyncResource.runInAsyncScope(() => super.emit(name, ...args));
    }

    emitDestroy(): void {}
  };
});

export default Object.assign(Emitter, {
  EventEmitter: Emitter,
  errorMonitor,
  captureRejectionSymbol,
  captureRejections: false,
  usingDomains: false,
  listenerCount: (emitter: EventEmitter, name: EventName): number => emitter.listenerCount(name),
  once,
  on,
  addAbortListener,
  setMaxListeners,
  getMaxListeners,
  getEventListeners,
});

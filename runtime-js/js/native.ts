// What Rust and deno_core provide to this directory's code. No plugin can reach any of it.

/** `undefined`, or why the message exceeds a limit. */
type LimitViolation = string | undefined;

export interface WireError {
  code: number;
  message: string;
  data: { code: string; message: string; permission?: string; scope?: string; errno?: string; stack?: string };
}

export interface Message {
  id?: number;
  method?: string;
  params?: unknown;
  result?: unknown;
  error?: WireError;
  attachment?: Bytes;
}

export type Bytes = Uint8Array<ArrayBuffer>;

/** The body of a CommonJS module. */
type CommonJsBody = (...parameters: unknown[]) => void;
/** An ES module is known by its id. */
export type Compiled = number | CommonJsBody;

interface Native {
  setLimits(json: string): void;
  /** The id 0 makes it a notification. `method` must need no escaping. `isShallow` skips the check of nesting. */
  call(id: number, method: string, paramsJson: string, attachment?: Uint8Array, isShallow?: boolean): LimitViolation;
  /** Blocks until the response to request `id` has arrived. Other messages stay queued. */
  waitForResponse(id: number): Message;
  /** Returns the next messages that have arrived in full, if there are any. */
  takeMessages(): Message[] | undefined;
  /** Returns when the channel has been read, one of the pipes is ready, or `timeoutMs` has passed. */
  waitBlocking(timeoutMs: number, pipesToRead: number[], pipesToWrite: number[]): void;
  /** Requests one call of the `runImmediates` hook. */
  scheduleImmediates(): void;
  respond(id: number, json: string, isError: boolean): LimitViolation;
  flush(): void;
  outOfMemory(): never;

  /** The oldest descriptor that has arrived on the channel. */
  claimPipe(): number;
  /** `null` at the end, `undefined` if nothing is there yet, and the name of the `errno` if the read failed. */
  readPipe(pipe: number): Bytes | string | null | undefined;
  /** How many bytes the pipe took, or -1 if nothing reads it any more. */
  writePipe(pipe: number, bytes: Uint8Array): number;
  /** Requests one call of the `ready` hook. */
  watchPipe(pipe: number, writing: boolean): void;
  closePipe(pipe: number): void;

  /** Returns `undefined` if `source` is empty or not ASCII. */
  decodeAsciiSource(source: Uint8Array): string | undefined;
  transpile(path: string, source: string, optionsJson: string): [code: string, sourceMap: string];
  setSourceMap(path: string, sourceMap: string): void;
  /** `wasCached` says whether V8 took `bytecode`, which must be what `createBytecode` gave for the same code. */
  compileFunction(
    path: string,
    code: string,
    bytecode: Bytes | undefined,
    parameterNames: readonly string[],
  ): [body: CommonJsBody, wasCached: boolean];
  compileModule(
    path: string,
    code: string,
    bytecode?: Bytes,
  ): [module: number, wasCached: boolean, specifiers: string[]];
  /** All that V8 has compiled of it so far. Empty if V8 cannot write it. */
  createBytecode(compiled: Compiled): Bytes;
  linkModule(referrer: number, specifier: string, target: number): void;
  /** `pending` is there while a top-level `await` has not finished. */
  evaluateModule(module: number): [namespace: Record<string, unknown>, pending?: Promise<void>];

  readBuiltinText(offset: number, length: number): string;
  readBuiltinBytes(offset: number, length: number): Bytes;

  /** Runs `code` in the context of `globalObject`. Without that, it only checks the syntax. */
  runScript(code: string, filename: string, lineOffset: number, columnOffset: number, globalObject?: object): unknown;
  /** Returns the global object of a new context, which reads and writes the properties of `contextObject`. */
  createContext(contextObject: object | undefined): object;
  /** Returns JSON with `pid`, `platform`, `arch`, and the versions `v8` and `plugd`. */
  describeProcess(): string;
  /** In microseconds. */
  getCpuTime(): number;

  /** Keeps a byte-order mark. It returns `undefined` if the result is too long for a string. */
  decodeUtf8(bytes: Uint8Array, start?: number, end?: number): string | undefined;
  decodeLatin1(bytes: Uint8Array): string | undefined;
  encodeLatin1(text: string): Bytes;
  compareBytes(left: Uint8Array, right: Uint8Array): number;
  /** It cannot be transferred. */
  createPinnedBuffer(size: number): ArrayBuffer;
  isUtf8(bytes: Uint8Array): boolean;
  findBytes(haystack: Uint8Array, needle: Uint8Array): number;

  /** Each returns what is wrong, if anything is. */
  compileSchema(tool: string, schemaJson: string): string | undefined;
  checkSchema(tool: string, inputJson: string): string | undefined;
  randomBytes(count: number): Bytes;
  /** Creates the functions that `lazy/primitives.ts` declares. */
  loadPrimitives(): unknown;
}

/** Empty in the snapshot, and filled when the zygote starts. */
export const native = {} as Native;

/** The values of all `AsyncVariable`s. V8 carries it across `await`. */
export type AsyncContext = { readonly brand: unique symbol } | undefined;

export interface AsyncVariable<Value> {
  /** Returns the previous context, which `core.setAsyncContext` restores. */
  enter(value: Value | undefined): AsyncContext;
  get(): Value | undefined;
}

interface Core {
  AsyncVariable: new <Value>() => AsyncVariable<Value>;
  getAsyncContext(): AsyncContext;
  setAsyncContext(context: AsyncContext): void;
  ops: { op_timer_now(): number; op_timer_schedule(delayMs: number): void };
  loadExtScript<Exports = Record<string, unknown>>(specifier: string): Exports;
  /** Runs the due timers, and returns the time of the next, or 0. */
  __processTimers(now: number): number;
  /** Runs microtasks, and reports unhandled rejections. */
  runNextTicks(): void;
  registerErrorBuilder(className: string, build: (message: string) => Error): void;
  setReportExceptionCallback(report: (error: unknown) => void): void;
  setUnhandledPromiseRejectionHandler(report: (promise: Promise<unknown>, reason: unknown) => boolean): void;
  encode(text: string): Bytes;
  /** Drops a byte-order mark, and replaces invalid UTF-8. */
  decode(bytes: Uint8Array): string;
}

export const { core } = (globalThis as unknown as { Deno: { core: Core } }).Deno;

/** A plugin may replace the global ones. */
export const { stringify, parse } = JSON;

export function denoWeb<Exports = Record<string, unknown>>(script: string): Exports {
  return core.loadExtScript<Exports>(`ext:deno_web/${script}.js`);
}

// V8 carries the async context across `await`. Timers, ticks and callbacks of host calls restore it themselves.
import { type AsyncContext, core } from "../native.ts";
import { checkFunction } from "./internal/errors.ts";

type AnyFunction = (...args: any[]) => unknown;

let lastAsyncId = 1;
const topLevelResource = {};

function runInContext(context: AsyncContext, callback: AnyFunction, receiver: unknown, args: unknown[]): unknown {
  const previousContext = core.getAsyncContext();
  core.setAsyncContext(context);
  try {
    return Reflect.apply(callback, receiver, args);
  } finally {
    core.setAsyncContext(previousContext);
  }
}

export class AsyncLocalStorage<Store> {
  readonly name: string;
  readonly #defaultValue: Store | undefined;
  #variable = new core.AsyncVariable<{ store?: Store }>();

  constructor(options?: { name?: string; defaultValue?: Store }) {
    this.name = options?.name ?? "";
    this.#defaultValue = options?.defaultValue;
  }

  static bind(callback: AnyFunction): AnyFunction {
    return AsyncResource.bind(callback);
  }

  static snapshot(): AnyFunction {
    return AsyncResource.bind((callback: AnyFunction, ...args: unknown[]) => callback(...args));
  }

  getStore(): Store | undefined {
    const entry = this.#variable.get();
    return entry ? entry.store : this.#defaultValue;
  }

  run(store: Store | undefined, callback: AnyFunction, ...args: unknown[]): unknown {
    const scope = this.withScope(store as Store);
    try {
      return callback(...args);
    } finally {
      scope.dispose();
    }
  }

  exit(callback: AnyFunction, ...args: unknown[]): unknown {
    return this.run(undefined, callback, ...args);
  }

  enterWith(store: Store): void {
    this.#variable.enter({ store });
  }

  withScope(store: Store): Disposable & { dispose(): void } {
    const variable = this.#variable;
    const previousEntry = variable.get();
    const previousContext = variable.enter({ store });
    const context = core.getAsyncContext();
    // What `enterWith` has set for another storage outlasts the scope.
    const dispose = (): void =>
      void (core.getAsyncContext() === context ? core.setAsyncContext(previousContext) : variable.enter(previousEntry));
    return { dispose, [Symbol.dispose]: dispose };
  }

  disable(): void {
    this.#variable = new core.AsyncVariable();
  }
}

export class AsyncResource {
  readonly #context = core.getAsyncContext();
  readonly #asyncId = ++lastAsyncId;

  static bind(callback: AnyFunction, _type?: string, receiver?: unknown): AnyFunction {
    return new AsyncResource().bind(callback, receiver);
  }

  runInAsyncScope(callback: AnyFunction, receiver?: unknown, ...args: unknown[]): unknown {
    return runInContext(this.#context, callback, receiver, args);
  }

  bind(callback: AnyFunction, receiver?: unknown): AnyFunction {
    checkFunction(callback, "fn");
    const context = this.#context;
    function bound(this: unknown, ...args: unknown[]): unknown {
      return runInContext(context, callback, receiver ?? this, args);
    }
    return Object.defineProperty(bound, "length", { value: callback.length });
  }

  asyncId(): number {
    return this.#asyncId;
  }

  triggerAsyncId(): number {
    return 0;
  }

  emitDestroy(): this {
    return this;
  }
}

/** The callbacks are never called. Packages create hooks when they load, so it must not throw. */
export function createHook(): object {
  const hook = { enable: () => hook, disable: () => hook };
  return hook;
}

export const executionAsyncId = (): number => 0;
export const triggerAsyncId = (): number => 0;
export const executionAsyncResource = (): object => topLevelResource;

// Node's timers are objects, where the web's are numbers. `ref` and `unref` change nothing: a helper runs until the
// host stops it.
import { defineLazyProperty, loadBuiltin } from "../builtins.ts";
import { callAndLogErrors } from "../channel.ts";
import { queueImmediate } from "../immediates.ts";
import { core, denoWeb } from "../native.ts";
import { checkFunction } from "./internal/errors.ts";

type Callback = (...args: unknown[]) => void;

const {
  setTimeout: setWebTimeout,
  setInterval: setWebInterval,
  clearTimeout: clearWebTimer,
} = denoWeb<{
  setTimeout(callback: () => void, delayMs: number): number;
  setInterval(callback: () => void, delayMs: number): number;
  clearTimeout(id: number): void;
}>("02_timers");

const MAX_DELAY_MS = 2 ** 31 - 1;
/** The active timers that have been converted to a number, which `clearTimeout` accepts too. */
const timeoutsById = new Map<number, Timeout>();

class Handle {
  #hasRef = true;

  ref(): this {
    this.#hasRef = true;
    return this;
  }

  unref(): this {
    this.#hasRef = false;
    return this;
  }

  hasRef(): boolean {
    return this.#hasRef;
  }
}

class Timeout extends Handle {
  _destroyed = false;
  readonly _idleTimeout: number;
  readonly #id: number;
  #webId: number;
  #isCleared = false;
  readonly #start: () => number;

  constructor(callback: Callback, delayMs: unknown, args: unknown[], repeats: boolean) {
    super();
    checkFunction(callback, "callback");
    this._idleTimeout = Number(delayMs) >= 1 && Number(delayMs) <= MAX_DELAY_MS ? Number(delayMs) : 1;
    const run = (): void => {
      if (!repeats) this.#deactivate();
      // As on Node, an uncaught error is reported in the timer's async context.
      callAndLogErrors(() => Reflect.apply(callback, this, args));
    };
    this.#start = () => (repeats ? setWebInterval : setWebTimeout)(run, this._idleTimeout);
    this.#id = this.#webId = this.#start();
  }

  refresh(): this {
    if (this.#isCleared) return this;
    clearWebTimer(this.#webId);
    this.#webId = this.#start();
    this._destroyed = false;
    return this;
  }

  close(): this {
    this.#isCleared = true;
    this.#deactivate();
    clearWebTimer(this.#webId);
    return this;
  }

  #deactivate(): void {
    this._destroyed = true;
    timeoutsById.delete(this.#id);
  }

  [Symbol.toPrimitive](): number {
    if (!this._destroyed) timeoutsById.set(this.#id, this);
    return this.#id;
  }

  [Symbol.dispose](): void {
    this.close();
  }
}

class Immediate extends Handle {
  _destroyed = false;

  constructor(callback: Callback, args: unknown[]) {
    super();
    checkFunction(callback, "callback");
    const context = core.getAsyncContext();
    queueImmediate(() => {
      if (this._destroyed) return;
      this._destroyed = true;
      const previousContext = core.getAsyncContext();
      core.setAsyncContext(context);
      try {
        callAndLogErrors(() => Reflect.apply(callback, this, args));
      } finally {
        core.setAsyncContext(previousContext);
      }
    });
  }

  [Symbol.dispose](): void {
    this._destroyed = true;
  }
}

function setTimeout(callback: Callback, delayMs?: number, ...args: unknown[]): Timeout {
  return new Timeout(callback, delayMs, args, false);
}

function setInterval(callback: Callback, delayMs?: number, ...args: unknown[]): Timeout {
  return new Timeout(callback, delayMs, args, true);
}

function setImmediate(callback: Callback, ...args: unknown[]): Immediate {
  return new Immediate(callback, args);
}

function clearTimeout(timer: unknown): void {
  if (timer instanceof Timeout) timer.close();
  else if (typeof timer === "number" || typeof timer === "string") timeoutsById.get(Number(timer))?.close();
}

function clearImmediate(immediate: unknown): void {
  if (immediate instanceof Immediate) immediate._destroyed = true;
}

const timers = { setTimeout, setInterval, setImmediate, clearTimeout, clearInterval: clearTimeout, clearImmediate };
defineLazyProperty(timers, "promises", () => loadBuiltin("timers/promises"));
for (const name of ["setTimeout", "setImmediate"] as const) {
  const get = (): unknown => loadBuiltin("timers/promises")[name];
  Object.defineProperty(timers[name], Symbol.for("nodejs.util.promisify.custom"), { get });
}

export default timers;

// Task runners such as gulp use domains to catch what a function throws. Later callbacks are not tracked.
import EventEmitter from "node:events";

type AnyFunction = (this: unknown, ...args: unknown[]) => unknown;

const enteredDomains: Domain[] = [];

class Domain extends EventEmitter {
  members: EventEmitter[] = [];
  #forwardError = (error: unknown): void => void this.emit("error", error);

  enter(): void {
    enteredDomains.push(this);
  }

  exit(): void {
    if (enteredDomains.includes(this)) enteredDomains.length = enteredDomains.lastIndexOf(this);
  }

  add(emitter: EventEmitter): void {
    if (!this.members.includes(emitter)) this.members.push(emitter.on("error", this.#forwardError));
  }

  remove(emitter: EventEmitter): void {
    this.members = this.members.filter((member) => member !== emitter);
    emitter.off("error", this.#forwardError);
  }

  run(callback: AnyFunction, ...args: unknown[]): unknown {
    this.enter();
    try {
      return callback.apply(this, args);
    } catch (error) {
      process.nextTick(this.#forwardError, error);
    } finally {
      this.exit();
    }
  }

  bind(callback: AnyFunction): AnyFunction {
    const run = this.run.bind(this);
    return function (...args) {
      return run(() => callback.apply(this, args));
    };
  }

  intercept(callback: AnyFunction): AnyFunction {
    return this.bind((error, ...args) => (error instanceof Error ? this.#forwardError(error) : callback(...args)));
  }
}

const create = (): Domain => new Domain();

export default {
  Domain,
  create,
  createDomain: create,
  get active(): Domain | null {
    return enteredDomains.at(-1) ?? null;
  },
};

// `MessageChannel` within the plugin's one thread. Packages use it as a scheduler, and to clone values.
import { queueImmediate } from "../immediates.ts";

type MessageHandler = ((event: MessageEvent) => void) | null;

let entangle: (first: MessagePort, second: MessagePort) => void;
let takeHeldMessages: (port: MessagePort, count: number) => unknown[];

export class MessagePort extends EventTarget {
  #peer: MessagePort | undefined;
  /** The messages that arrived before `start`. */
  #heldMessages: unknown[] | undefined = [];
  #handler: MessageHandler = null;
  /** The event listener for each function that was passed to `on`. */
  #listeners = new WeakMap<object, (event: Event) => void>();

  static {
    entangle = (first, second) => {
      first.#peer = second;
      second.#peer = first;
    };
    takeHeldMessages = (port, count) => port.#heldMessages?.splice(0, count) ?? [];
  }

  constructor() {
    super();
    this.addEventListener("message", (event) => this.#handler?.(event as MessageEvent));
  }

  get onmessage(): MessageHandler {
    return this.#handler;
  }

  set onmessage(handler: MessageHandler) {
    this.#handler = handler;
    this.start();
  }

  /** Buffers can be transferred, and ports cannot. */
  postMessage(message: unknown, options?: Transferable[] | StructuredSerializeOptions): void {
    const data = structuredClone(message, Array.isArray(options) ? { transfer: options } : options);
    if (this.#peer) this.#peer.#receive(data);
  }

  start(): void {
    const messages = this.#heldMessages ?? [];
    this.#heldMessages = undefined;
    for (const data of messages) this.#receive(data);
  }

  close(): void {
    for (const port of this.#peer ? [this, this.#peer] : []) {
      port.#peer = undefined;
      queueImmediate(() => port.dispatchEvent(new Event("close")));
    }
  }

  /** Node's. `listener` receives the message's data. */
  on(type: string, listener: (data: unknown) => void, options?: AddEventListenerOptions): this {
    const callListener = (event: Event): void => listener((event as MessageEvent).data);
    this.addEventListener(type, this.#listeners.getOrInsert(listener, callListener), options);
    if (type === "message") this.start();
    return this;
  }

  once(type: string, listener: (data: unknown) => void): this {
    return this.on(type, listener, { once: true });
  }

  off(type: string, listener: (data: unknown) => void): this {
    this.removeEventListener(type, this.#listeners.get(listener) ?? null);
    return this;
  }

  ref(): void {}

  unref(): void {}

  #receive(data: unknown): void {
    if (this.#heldMessages) this.#heldMessages.push(data);
    else queueImmediate(() => this.dispatchEvent(new MessageEvent("message", { data })));
  }
}

export class MessageChannel {
  readonly port1 = new MessagePort();
  readonly port2 = new MessagePort();

  constructor() {
    entangle(this.port1, this.port2);
  }
}

/** Node's. It finds messages only on a port that has not been started. */
export function receiveMessageOnPort(port: MessagePort): { message: unknown } | undefined {
  return takeHeldMessages(port, 1).map((message) => ({ message }))[0];
}

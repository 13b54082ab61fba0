// `BroadcastChannel` between the objects of the plugin's one thread.
import { queueImmediate } from "../../immediates.ts";

const openChannels = new Set<BroadcastChannel>();

export class BroadcastChannel extends EventTarget {
  readonly name: string;
  onmessage: ((event: MessageEvent) => void) | null = null;

  constructor(name: string) {
    super();
    this.name = String(name);
    this.addEventListener("message", (event) => this.onmessage?.(event as MessageEvent));
    openChannels.add(this);
  }

  postMessage(message: unknown): void {
    if (!openChannels.has(this)) throw new DOMException("BroadcastChannel is closed.", "InvalidStateError");
    for (const channel of openChannels) {
      if (channel === this || channel.name !== this.name) continue;
      const event = new MessageEvent("message", { data: structuredClone(message) });
      queueImmediate(() => openChannels.has(channel) && channel.dispatchEvent(event));
    }
  }

  close(): void {
    openChannels.delete(this);
  }

  ref(): this {
    return this;
  }

  unref(): this {
    return this;
  }
}

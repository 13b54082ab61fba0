// `ClientHttp2Session`: carries the bytes of `primitives`' HTTP/2 connection over a socket, and dispatches its events.
import { Buffer } from "node:buffer";
import EventEmitter from "node:events";
import process from "node:process";
import type { TLSSocket } from "node:tls";
import { callAndLogErrors } from "../../../channel.ts";
import { type Http2Event, primitives } from "../../../lazy/primitives.ts";
import { createError } from "../errors.ts";
import { normalizeHeaders, type OutgoingHeaders } from "./headers.ts";
import { CANCEL, ClientHttp2Stream, NO_ERROR, type RequestOptions, type StreamOwner } from "./stream.ts";

type PingCallback = (error: Error | null, durationMs?: number, payload?: Uint8Array) => void;

export const DEFAULT_SETTINGS = {
  headerTableSize: 4096,
  enablePush: true,
  initialWindowSize: 65535,
  maxFrameSize: 16384,
  maxConcurrentStreams: 2 ** 32 - 1,
  maxHeaderSize: 65535,
  maxHeaderListSize: 65535,
  enableConnectProtocol: false,
};
const METHODS_WITHOUT_BODY = ["GET", "HEAD", "DELETE"];

export class ClientHttp2Session extends EventEmitter {
  readonly type = 1;
  readonly localSettings = { ...DEFAULT_SETTINGS, enablePush: false, initialWindowSize: 1 << 20 };
  readonly state = {};
  readonly pendingSettingsAck = false;
  /** Only `maxConcurrentStreams` is the server's value. */
  remoteSettings: Partial<typeof DEFAULT_SETTINGS> = {};
  connecting = true;
  closed = false;
  destroyed = false;
  alpnProtocol: string | false | undefined;
  encrypted: boolean | undefined;
  #socket: TLSSocket;
  #url: URL;
  #connection = primitives.createHttp2Connection();
  #streams = new Map<number, ClientHttp2Stream>();
  /** Only the first has been sent. */
  #pings: { callback: PingCallback; payload: Uint8Array; startTime: number }[] = [];
  #drainCallbacks: (() => void)[] = [];
  #isFlushScheduled = false;
  #owner: StreamOwner = {
    session: this,
    connection: this.#connection,
    scheduleFlush: () => this.#scheduleFlush(),
    waitForDrain: (callback) =>
      void (this.#socket.writableNeedDrain ? this.#drainCallbacks.push(callback) : callback()),
    removeStream: (id) => {
      this.#streams.delete(id);
      this.#scheduleFlush();
    },
  };

  constructor(url: URL, socket: TLSSocket & { secureConnecting?: boolean }) {
    super();
    this.#url = url;
    this.#socket = socket;
    socket.on("data", (chunk: Buffer) => this.#advance(chunk));
    socket.on("drain", () => this.#drainCallbacks.splice(0).forEach((callback) => callback()));
    socket.on("timeout", () => this.emit("timeout"));
    socket.on("error", (error) => this.destroy(error));
    socket.on("end", () => this.destroy()).on("close", () => this.destroy());
    socket.resume();
    const onConnected = (): void => {
      if (this.destroyed) return;
      this.connecting = false;
      this.encrypted = Boolean(socket.encrypted);
      this.alpnProtocol = socket.encrypted ? (socket.alpnProtocol ?? false) : "h2c";
      this.emit("connect", this, socket);
    };
    if (socket.connecting || socket.secureConnecting)
      socket.once(socket.encrypted ? "secureConnect" : "connect", onConnected);
    else process.nextTick(onConnected);
    this.#scheduleFlush();
  }

  get socket(): TLSSocket | undefined {
    return this.destroyed ? undefined : this.#socket;
  }

  get originSet(): string[] | undefined {
    return this.encrypted && !this.destroyed ? [this.#url.origin] : undefined;
  }

  request(rawHeaders?: OutgoingHeaders | string[], options: RequestOptions = {}): ClientHttp2Stream {
    const headers = normalizeHeaders(rawHeaders ?? {});
    const method = (headers[":method"] ??= "GET");
    if (method !== "CONNECT" || headers[":protocol"]) {
      headers[":authority"] ??= headers.host ?? this.#url.host;
      headers[":scheme"] ??= this.#url.protocol.slice(0, -1);
      headers[":path"] ??= "/";
    }
    const endStream = options.endStream ?? METHODS_WITHOUT_BODY.includes(method as string);
    const stream = new ClientHttp2Stream(this.#owner, headers, { ...options, endStream }, this.#getClosedError());
    if (!stream.closed) this.#streams.set(stream.id, stream);
    this.#scheduleFlush();
    return stream;
  }

  #scheduleFlush(): void {
    if (this.#isFlushScheduled) return;
    this.#isFlushScheduled = true;
    process.nextTick(() => {
      this.#isFlushScheduled = false;
      this.#advance();
    });
  }

  #advance(input?: Uint8Array): void {
    if (this.destroyed) return;
    const [events, output, maxConcurrentStreams] = primitives.advanceHttp2(this.#connection, input);
    if (output.length > 0 && this.#socket.writable) this.#socket.write(output);
    // A server's first frame is `SETTINGS`. The count is 0 once the connection has ended.
    if (input && maxConcurrentStreams > 0 && maxConcurrentStreams !== this.remoteSettings.maxConcurrentStreams) {
      this.remoteSettings = { ...DEFAULT_SETTINGS, maxConcurrentStreams };
      callAndLogErrors(() => this.emit("remoteSettings", this.remoteSettings));
    }
    // A failed connection also resets its streams, which get the session's error instead.
    const hasFailed = events.at(-1)?.[2] instanceof Error;
    for (const event of events) if (!hasFailed || event[1] !== "reset") callAndLogErrors(() => this.#dispatch(event));
  }

  #dispatch(event: Http2Event): void {
    const [streamId, type, value] = event;
    if (this.destroyed) return;
    if (streamId > 0) return this.#streams.get(streamId)?._handleEvent(event);
    if (type === "closed") return this.destroy(value);
    if (type === "goaway") {
      this.closed = true;
      this.emit("goaway", value, 2 ** 31 - 1, undefined);
      if (value !== NO_ERROR) this.destroy(value);
    } else if (type === "pong") {
      const { callback, payload, startTime } = this.#pings.shift()!;
      if (this.#pings.length > 0) this.#sendPing();
      callback(null, performance.now() - startTime, payload);
    }
  }

  /** `payload` is returned to the callback, and is not what is sent. */
  ping(...args: [PingCallback] | [Uint8Array, PingCallback]): boolean {
    if (this.destroyed) throw this.#getClosedError();
    const [payload, callback] = args.length === 1 ? [Buffer.alloc(8), args[0]] : args;
    if (this.#pings.push({ callback, payload, startTime: performance.now() }) === 1) this.#sendPing();
    return true;
  }

  #sendPing(): void {
    primitives.sendHttp2Ping(this.#connection);
    this.#scheduleFlush();
  }

  close(callback?: () => void): void {
    if (this.destroyed) return;
    if (callback) this.once("close", callback);
    this.closed = true;
    primitives.closeHttp2Connection(this.#connection);
    this.#scheduleFlush();
  }

  destroy(cause?: Error | number): void {
    if (this.destroyed) return;
    this.destroyed = true;
    let error = cause as Error | undefined;
    if (typeof cause === "number") {
      error = cause
        ? createError(Error, "ERR_HTTP2_SESSION_ERROR", `Session closed with error code ${cause}`)
        : undefined;
    }
    for (const stream of this.#streams.values()) {
      if (this.connecting) stream.destroy(createCancelError(error));
      else if (error) stream.destroy(error);
      else stream.close(CANCEL);
    }
    const pingError = createError(Error, "ERR_HTTP2_PING_CANCEL", "HTTP2 ping cancelled");
    for (const { callback } of this.#pings.splice(0)) process.nextTick(callback, pingError);
    primitives.closeHandle(this.#connection);
    // After a graceful close, `GOAWAY` may still be queued.
    if (this.closed && !this.connecting && !error) this.#socket.end(() => this.#socket.destroy());
    else this.#socket.destroy();
    if (error) process.nextTick(() => this.emit("error", error));
    setImmediate(() => this.emit("close"));
  }

  #getClosedError(): Error | undefined {
    if (this.destroyed) return createError(Error, "ERR_HTTP2_INVALID_SESSION", "The session has been destroyed");
    if (this.closed)
      return createError(Error, "ERR_HTTP2_GOAWAY_SESSION", "New streams cannot be created after a GOAWAY");
  }

  setTimeout(timeoutMs: number, listener?: () => void): this {
    this.#socket.setTimeout(timeoutMs);
    if (listener) this[timeoutMs > 0 ? "once" : "off"]("timeout", listener);
    return this;
  }

  /** A client's settings only tune performance. `callback` gets those that apply. */
  settings(_settings?: object, callback?: (error: null, settings: object, durationMs: number) => void): void {
    process.nextTick(() => {
      callback?.(null, this.localSettings, 0);
      this.emit("localSettings", this.localSettings);
    });
  }

  /** The connection's window is always 1 GiB. */
  setLocalWindowSize(): void {}

  ref(): void {}

  unref(): void {}
}

function createCancelError(cause: Error | undefined): Error {
  const message = `The pending stream has been canceled${cause ? ` (caused by: ${cause.message})` : ""}`;
  return Object.assign(createError(Error, "ERR_HTTP2_STREAM_CANCEL", message), { cause });
}

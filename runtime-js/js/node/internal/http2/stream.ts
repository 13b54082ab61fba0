// `ClientHttp2Stream`: one request and its response.
import { Buffer } from "node:buffer";
import process from "node:process";
import { Duplex } from "node:stream";
import { clearTimeout, setTimeout } from "node:timers";
import { bindAsyncContext } from "../../../lazy/async-context.ts";
import { type Handle, type Http2Event, primitives } from "../../../lazy/primitives.ts";
import { toBuffer } from "../bytes.ts";
import { AbortError, createError } from "../errors.ts";
import { decodeHeaders, encodeHeaders, normalizeHeaders, type OutgoingHeaders } from "./headers.ts";

type Callback = (error?: Error | null) => void;

export interface RequestOptions {
  endStream?: boolean;
  waitForTrailers?: boolean;
  signal?: AbortSignal;
}

/** What a stream needs of its session. */
export interface StreamOwner {
  session: object;
  connection: Handle<"http2">;
  scheduleFlush(): void;
  /** Calls `callback` once the socket has capacity. */
  waitForDrain(callback: () => void): void;
  removeStream(id: number): void;
}

/** Indexed by error code. */
const ERROR_NAMES = `NO_ERROR PROTOCOL_ERROR INTERNAL_ERROR FLOW_CONTROL_ERROR SETTINGS_TIMEOUT STREAM_CLOSED
  FRAME_SIZE_ERROR REFUSED_STREAM CANCEL COMPRESSION_ERROR CONNECT_ERROR ENHANCE_YOUR_CALM INADEQUATE_SECURITY
  HTTP_1_1_REQUIRED`.split(/\s+/);
export const NO_ERROR = 0;
export const INTERNAL_ERROR = 2;
export const CANCEL = 8;
const FLAG_END_STREAM = 1;
const FLAG_END_HEADERS = 4;

export class ClientHttp2Stream extends Duplex {
  readonly id: number = 0;
  readonly sentHeaders: OutgoingHeaders;
  readonly headersSent = true;
  readonly pending = false;
  sentTrailers: OutgoingHeaders | undefined;
  rstCode = NO_ERROR;
  aborted = false;
  endAfterHeaders = false;
  #owner: StreamOwner;
  #options: RequestOptions;
  #isClosed = false;
  #hasResponseEnded = false;
  /** What was received while the readable side was full. The server sends more only once it is released. */
  #unreleasedBytes = 0;
  #writeCallback: Callback | undefined;
  #idleTimer: NodeJS.Timeout | undefined;

  /** With `failure`, nothing is sent, and the stream emits that error. */
  constructor(owner: StreamOwner, headers: OutgoingHeaders, options: RequestOptions, failure?: Error) {
    super({ autoDestroy: false });
    this.sentHeaders = headers;
    this.#owner = owner;
    this.#options = options;
    if (failure) {
      this.#isClosed = true;
      this.destroy(failure);
      return;
    }
    this.id = primitives.openHttp2Stream(owner.connection, encodeHeaders(headers), !options.endStream);
    if (options.endStream) this.end();
    this.once("finish", () => this.#hasResponseEnded && this.#handleClose(NO_ERROR));
    process.nextTick(() => this.emit("ready"));
    const { signal } = options;
    const abort = (): void => void this.destroy(new AbortError(signal));
    if (signal?.aborted) process.nextTick(abort);
    signal?.addEventListener("abort", abort);
    this.once("close", () => signal?.removeEventListener("abort", abort));
  }

  get session(): object | undefined {
    return this.destroyed ? undefined : this.#owner.session;
  }

  get bufferSize(): number {
    return this.writableLength;
  }

  static {
    // The base class declares it as a field.
    Object.defineProperty(this.prototype, "closed", {
      get(this: ClientHttp2Stream): boolean {
        return this.#isClosed;
      },
    });
  }

  readonly _handleEvent = bindAsyncContext(([, type, value]: Http2Event): void => {
    this.#idleTimer?.refresh();
    switch (type) {
      case "informational":
        if (value[1] === "100") this.emit("continue");
        return void this.emit("headers", decodeHeaders(value), FLAG_END_HEADERS, value);
      case "response":
      case "responseWithoutBody":
        this.endAfterHeaders = type === "responseWithoutBody";
        return void this.emit("response", decodeHeaders(value), FLAG_END_HEADERS | Number(this.endAfterHeaders), value);
      case "data":
        this.#unreleasedBytes += value.length;
        if (this.push(toBuffer(value))) this._read();
        return;
      case "trailers":
        return void this.emit("trailers", decodeHeaders(value), FLAG_END_HEADERS | FLAG_END_STREAM, value);
      case "end":
        this.#endResponse();
        if (this.writableFinished) this.#handleClose(NO_ERROR);
        return;
      case "written":
        return this.#owner.waitForDrain(() => this.#completeWrite());
      case "reset":
        return this.#handleClose(value);
    }
  });

  override _read(): void {
    if (this.#isClosed || this.#unreleasedBytes === 0) return;
    primitives.releaseHttp2Capacity(this.#owner.connection, this.id, this.#unreleasedBytes);
    this.#unreleasedBytes = 0;
    this.#owner.scheduleFlush();
  }

  override _write(chunk: Buffer, _encoding: string, callback: Callback): void {
    this.#send(chunk, callback);
  }

  override _writev(writes: { chunk: Buffer }[], callback: Callback): void {
    this.#send(Buffer.concat(writes.map(({ chunk }) => chunk)), callback);
  }

  override _final(callback: Callback): void {
    if (this.#options.endStream) return callback();
    if (this.#isClosed || !this.#options.waitForTrailers) return this.#send(undefined, callback);
    this.#writeCallback = callback;
    if (!this.emit("wantTrailers")) this.sendTrailers({});
  }

  /** No `chunk` ends the request. */
  #send(chunk: Buffer | undefined, callback: Callback): void {
    if (this.#isClosed) return callback();
    this.#writeCallback = callback;
    primitives.writeHttp2Stream(this.#owner.connection, this.id, chunk, !chunk);
    this.#owner.scheduleFlush();
  }

  #completeWrite(): void {
    const callback = this.#writeCallback;
    this.#writeCallback = undefined;
    callback?.();
  }

  sendTrailers(headers: OutgoingHeaders): void {
    if (this.#isClosed || this.sentTrailers || !this.writableEnded || !this.#options.waitForTrailers) {
      const message = "Trailing headers can be sent once, after the wantTrailers event";
      throw createError(Error, "ERR_HTTP2_TRAILERS_NOT_READY", message);
    }
    primitives.sendHttp2Trailers(this.#owner.connection, this.id, encodeHeaders(normalizeHeaders(headers)));
    this.sentTrailers = headers;
    this.#owner.scheduleFlush();
    this.#completeWrite();
  }

  close(errorCode = NO_ERROR, callback?: () => void): void {
    if (this.#isClosed) return;
    if (callback) this.once("close", callback);
    if (errorCode !== NO_ERROR || this.writableFinished) this.#handleClose(errorCode);
    else this.once("finish", () => this.#handleClose(errorCode)).end();
  }

  #endResponse(): void {
    if (this.#hasResponseEnded) return;
    this.#hasResponseEnded = true;
    this.push(null);
    this.read(0);
  }

  /** What has arrived stays readable, unless `errorCode` reports a failure. */
  #handleClose(errorCode: number): void {
    if (this.#isClosed) return;
    this.#release(errorCode);
    if (errorCode !== NO_ERROR || this.readableEnded) this.destroy();
    else this.once("end", () => this.destroy());
  }

  #release(errorCode: number): void {
    this.#isClosed = true;
    this.rstCode = errorCode;
    const isComplete = this.#hasResponseEnded && this.writableFinished;
    primitives.closeHttp2Stream(this.#owner.connection, this.id, isComplete ? undefined : errorCode);
    this.#owner.removeStream(this.id);
    if (!this.writableEnded) {
      // A server may stop an upload after its whole response, which readers must not treat as a failure.
      this.aborted = !this.#hasResponseEnded || errorCode !== NO_ERROR;
      if (this.aborted) this.emit("aborted");
      if (!this.destroyed) this.end();
    }
    this.#completeWrite();
    this.#endResponse();
  }

  override _destroy(error: Error | null, callback: Callback): void {
    clearTimeout(this.#idleTimer);
    if (!this.#isClosed) this.#release(error instanceof AbortError ? CANCEL : error ? INTERNAL_ERROR : NO_ERROR);
    if (error || this.rstCode === NO_ERROR || this.rstCode === CANCEL) return callback(error);
    const name = ERROR_NAMES[this.rstCode] ? `NGHTTP2_${ERROR_NAMES[this.rstCode]}` : this.rstCode;
    callback(createError(Error, "ERR_HTTP2_STREAM_ERROR", `Stream closed with error code ${name}`));
  }

  setTimeout(timeoutMs: number, listener?: () => void): this {
    clearTimeout(this.#idleTimer);
    this.#idleTimer = timeoutMs > 0 && !this.destroyed ? setTimeout(() => this.emit("timeout"), timeoutMs) : undefined;
    if (listener) this[timeoutMs > 0 ? "once" : "off"]("timeout", listener);
    return this;
  }
}

// One request's use of a socket: it reads the response, and then returns the socket to the agent or closes it.
import process from "node:process";
import { bindAsyncContext } from "../../../lazy/async-context.ts";
import { findHeader, type ResponseHead, type ResponseListener, ResponseParser } from "../../../lazy/net/http-parser.ts";
import type { Bytes } from "../../../native.ts";
import { toBuffer } from "../bytes.ts";
import { createError } from "../errors.ts";
import type { PooledSocket } from "./agent.ts";
import type { ClientRequestDefinition } from "./client-request.ts";
import { IncomingMessage, type IncomingMessageDefinition, joinHeaders } from "./incoming-message.ts";

export function createResetError(message: string): Error {
  return createError(Error, "ECONNRESET", message);
}

export function emitClose(request: ClientRequestDefinition): void {
  if (request.closed) return;
  request.closed = request.destroyed = true;
  request.emit("close");
}

export class Exchange implements ResponseListener {
  #request: ClientRequestDefinition;
  #socket: PooledSocket;
  #parser: ResponseParser;
  #response: IncomingMessageDefinition | undefined;
  #socketError: Error | undefined;
  #hasReportedError = false;
  #isAttached = true;

  #socketListeners = Object.entries({
    data: (chunk: Bytes) => this.#receive(chunk),
    drain: () => this.#request._emitDrain(),
    timeout: () => {
      this.#request.emit("timeout");
      this.#response?.emit("timeout");
    },
    end: () => {
      if (this.#parser.endsWithConnection && !this.#response!.complete) this.#completeResponse([]);
      this.#socket.destroy();
    },
    error: (error: Error) => {
      this.#socketError ??= error;
      this.#socket.destroy();
      this.#reportError(error);
    },
    close: () => this.#handleClose(),
  }).map(([event, listener]) => [event, bindAsyncContext(listener)] as const);

  static start(request: ClientRequestDefinition, socket: PooledSocket): void {
    for (const [event, listener] of new Exchange(request, socket).#socketListeners) socket.on(event, listener);
    socket.resume();
  }

  private constructor(request: ClientRequestDefinition, socket: PooledSocket) {
    this.#request = socket._httpMessage = request;
    this.#socket = request.socket = socket;
    this.#parser = new ResponseParser(this, request.maxHeaderSize || undefined);
  }

  #receive(chunk: Bytes): void {
    const error = this.#parser.parse(chunk);
    if (!error) return;
    this.#socket.destroy();
    this.#reportError(error);
  }

  onHead(head: ResponseHead): boolean {
    const request = this.#request;
    const { minorVersion, statusCode, statusMessage, rawHeaders } = head;
    const version = { httpVersion: `1.${minorVersion}`, httpVersionMajor: 1, httpVersionMinor: minorVersion };
    const fields = { ...version, statusCode, statusMessage, rawHeaders, headers: joinHeaders(rawHeaders) };
    if (statusCode < 200 && statusCode !== 101) {
      if (statusCode === 100) request.emit("continue");
      request.emit("information", fields);
      return false;
    }
    const upgrade = request.method === "CONNECT" || (statusCode === 101 && "upgrade" in fields.headers);
    const response = Object.assign(new IncomingMessage(this.#socket), fields, { upgrade, req: request });
    this.#response = request.res = response;
    if (upgrade) return false;
    const connection = findHeader(rawHeaders, "connection") ?? "";
    if (minorVersion === 0 ? !/\bkeep-alive\b/i.test(connection) : /\bclose\b/i.test(connection)) {
      request.shouldKeepAlive = false;
    }
    response.on("end", () => this.#release());
    if (request.aborted || !request.emit("response", response)) response.resume();
    return request.method !== "HEAD";
  }

  onBody(chunk: Bytes): void {
    if (!this.#request.destroyed && !this.#response!.push(toBuffer(chunk))) this.#socket.pause();
  }

  onComplete(rawTrailers: string[], rest: Bytes): void {
    if (this.#response!.upgrade) return this.#upgrade(rest);
    if (rest.length > 0) this.#request.shouldKeepAlive = false;
    // `node-fetch` 2 reports a truncated response if a `data` listener remains.
    for (const [event, listener] of this.#socketListeners) if (event === "data") this.#socket.off(event, listener);
    this.#completeResponse(rawTrailers);
    this.#socket.resume();
  }

  #completeResponse(rawTrailers: string[]): void {
    Object.assign(this.#response!, { complete: true, rawTrailers, trailers: joinHeaders(rawTrailers) }).push(null);
  }

  #upgrade(rest: Bytes): void {
    const request = this.#request;
    const socket = this.#socket;
    const event = request.method === "CONNECT" ? "connect" : "upgrade";
    this.#response!.complete = true;
    if (request.listenerCount(event) > 0) {
      this.#detach();
      socket.emit("agentRemove");
      socket._httpMessage = null;
      // The stream flows again when its new owner adds a `data` listener.
      (socket as { readableFlowing: boolean | null }).readableFlowing = null;
      request.emit(event, this.#response, socket, toBuffer(rest));
      emitClose(request);
    } else {
      socket.destroy();
    }
  }

  /** Runs once the plugin has read the whole response. */
  #release(): void {
    const request = this.#request;
    const socket = this.#socket;
    if (!this.#isAttached || request.destroyed) return;
    if (!request.shouldKeepAlive || !request.agent) return void socket.end(() => socket.destroy());
    if (!request.writableFinished) return void request.once("finish", () => this.#release());
    // From here on, destroying the request or the response must not affect the socket's next user.
    request.destroyed = true;
    this.#response!.socket = null!;
    process.nextTick(() => {
      this.#detach();
      socket.emit("free");
      emitClose(request);
    });
  }

  #detach(): void {
    this.#isAttached = false;
    for (const [event, listener] of this.#socketListeners) this.#socket.off(event, listener);
  }

  #reportError(error: Error): void {
    if (this.#hasReportedError) return;
    this.#hasReportedError = true;
    this.#request.emit("error", error);
  }

  #handleClose(): void {
    this.#isAttached = false;
    try {
      if (!this.#response) this.#reportError(createResetError("socket hang up"));
      // A revoked grant is reported as such, since retrying cannot help.
      else if (!this.#response.complete)
        this.#response.destroy(getDenial(this.#socketError) ?? createResetError("aborted"));
    } finally {
      emitClose(this.#request);
    }
  }
}

function getDenial(error: Error | undefined): Error | undefined {
  return error && "permission" in error ? error : undefined;
}

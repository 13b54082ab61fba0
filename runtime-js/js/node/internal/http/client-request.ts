// `http.ClientRequest`: its options, and its life until it has a socket.
import { Buffer } from "node:buffer";
import process from "node:process";
import { loadBuiltin } from "../../../builtins.ts";

import { AbortError, createError, invalidArgumentType } from "../errors.ts";
import { toFunctionConstructor } from "../function-constructor.ts";
import { isIP } from "../net/addresses.ts";
import { type AgentDefinition, type AgentOptions, defaults, type PooledSocket, type SocketCallback } from "./agent.ts";
import { createResetError, emitClose, Exchange } from "./exchange.ts";
import type { IncomingMessageDefinition } from "./incoming-message.ts";
import { type HeaderList, listHeaders, OutgoingMessage, validateHeaderName } from "./outgoing-message.ts";

export interface RequestOptions extends AgentOptions {
  agent?: AgentDefinition | false | null;
  auth?: string;
  hostname?: string;
  method?: string;
  headers?: HeaderList;
  setHost?: boolean;
  maxHeaderSize?: number;
  createConnection?(options: AgentOptions, callback: SocketCallback): PooledSocket | undefined;
  _defaultAgent?: AgentDefinition;
}

const METHODS_WITHOUT_BODY = ["GET", "HEAD", "DELETE", "OPTIONS", "TRACE", "CONNECT"];

/** Accepts `(url, options?, listener?)` and `(options, listener?)`. */
export function normalizeRequestArguments(args: unknown[]): [RequestOptions, listener: (() => void) | undefined] {
  const input = typeof args[0] === "string" ? new URL(args[0]) : args[0];
  const base = input instanceof URL ? loadBuiltin<typeof import("node:url")>("url").urlToHttpOptions(input) : input;
  const options = Object.assign({}, ...[base, args[1]].filter((value) => typeof value === "object"));
  return [options, args.findLast((argument) => typeof argument === "function") as () => void];
}

export class ClientRequestDefinition extends OutgoingMessage {
  declare agent: AgentDefinition | undefined;
  declare method: string;
  declare path: string;
  declare host: string;
  declare protocol: string;
  declare timeout: number | undefined;
  declare maxHeaderSize: number | undefined;
  declare res: IncomingMessageDefinition | null;
  declare aborted: boolean;
  declare reusedSocket: boolean;

  override _implicitHeader(): void {
    checkPath(this.path);
    this._storeHeader(`${this.method} ${this.path} HTTP/1.1\r\n`);
  }

  /** The agent calls it, with the socket or with the reason why there is none. */
  onSocket(socket: PooledSocket | undefined, error?: Error | null): void {
    // The socket can fail before the next tick.
    const recordError = (socketError: Error): void => void (error ??= socketError);
    socket?.on("error", recordError);
    process.nextTick(() => {
      if (!socket || error || this.destroyed) {
        if (this.agent && !error && socket?.writable) socket.off("error", recordError).emit("free");
        else socket?.destroy();
        return failWithoutSocket(this, error);
      }
      socket.off("error", recordError);
      Exchange.start(this, socket);
      this.emit("socket", socket);
      if (this._flush()) this._emitDrain();
    });
  }

  override destroy(error?: Error): this {
    if (this.destroyed) return this;
    this.res?.resume();
    super.destroy(error);
    if (!this.socket) process.nextTick(failWithoutSocket, this);
    return this;
  }

  abort(): void {
    if (!this.aborted) process.nextTick(() => this.emit("abort"));
    this.aborted = true;
    this.destroy();
  }

  override setTimeout(timeoutMs: number, listener?: () => void): this {
    if (this.closed) return this;
    if (listener) this.once("timeout", listener);
    const apply = (socket: PooledSocket): void => {
      if (socket.connecting) socket.once("connect", () => socket.setTimeout(timeoutMs));
      else socket.setTimeout(timeoutMs);
    };
    if (this.socket) apply(this.socket);
    else this.once("socket", apply);
    return this;
  }

  clearTimeout(): void {
    this.setTimeout(0);
  }

  /** The host sets both options on every socket. */
  setNoDelay(): void {}

  setSocketKeepAlive(): void {}
}

function failWithoutSocket(request: ClientRequestDefinition, cause?: Error | null): void {
  if (request.closed) return;
  const error = cause ?? request.errored ?? (request.aborted ? undefined : createResetError("socket hang up"));
  request.destroyed = true;
  try {
    if (error) request.emit("error", error);
  } finally {
    emitClose(request);
  }
}

function checkPath(path: string): void {
  if (!/[^!-\xff]/.test(path)) return;
  throw createError(TypeError, "ERR_UNESCAPED_CHARACTERS", "Request path contains unescaped characters");
}

function selectAgent(
  { agent, createConnection }: RequestOptions,
  defaultAgent: AgentDefinition,
): AgentDefinition | undefined {
  if (agent === false) return new (defaultAgent.constructor as new () => AgentDefinition)();
  if (!agent) return createConnection ? undefined : defaultAgent;
  if (typeof agent.addRequest === "function") return agent;
  throw invalidArgumentType("options.agent", "Agent-like Object, undefined, or false", agent);
}

function setInitialHeaders(request: ClientRequestDefinition, options: RequestOptions, defaultPort: number): void {
  const { headers = {}, setHost = true, auth, port } = options;
  for (const [name, value] of listHeaders(headers ?? {}))
    request[Array.isArray(headers) ? "appendHeader" : "setHeader"](name, value);
  if (setHost && !request.hasHeader("host")) {
    const host = isIP(request.host) === 6 ? `[${request.host}]` : request.host;
    request.setHeader("Host", Number(port) === defaultPort ? host : `${host}:${port}`);
  }
  if (auth && !request.hasHeader("authorization")) {
    request.setHeader("Authorization", `Basic ${Buffer.from(auth).toString("base64")}`);
  }
  if (request.hasHeader("expect")) request.flushHeaders();
}

function connectWithoutAgent(request: ClientRequestDefinition, options: RequestOptions): void {
  let hasCompleted = false;
  const complete: SocketCallback = (error, socket) => {
    if (hasCompleted) return;
    hasCompleted = true;
    request.onSocket(socket, error);
    if (request.timeout !== undefined) socket?.setTimeout?.(request.timeout);
  };
  try {
    const socket = options.createConnection!({ ...options, path: options.socketPath, signal: undefined }, complete);
    if (socket) complete(null, socket);
  } catch (error) {
    complete(error as Error);
  }
}

function initializeRequest(request: ClientRequestDefinition, ...args: unknown[]): void {
  OutgoingMessage.call(request);
  const [options, listener] = normalizeRequestArguments(args);
  const defaultAgent = options._defaultAgent ?? defaults.agent;
  const agent = selectAgent(options, defaultAgent);
  const protocol = options.protocol || defaultAgent.protocol;
  const expectedProtocol = agent?.protocol || defaultAgent.protocol;
  if (protocol !== expectedProtocol) {
    throw createError(
      TypeError,
      "ERR_INVALID_PROTOCOL",
      `Protocol "${protocol}" not supported. Expected "${expectedProtocol}"`,
    );
  }
  const defaultPort = options.defaultPort || agent?.defaultPort || 80;
  options.port ||= defaultPort;
  const host = (options.host = options.hostname || options.host || "localhost");
  const { timeout, maxHeaderSize, signal } = options;
  const path = options.path || "/";
  checkPath(path);
  validateHeaderName(options.method || "GET", "Method");
  const method = (options.method || "GET").toUpperCase();
  Object.assign(request, { agent, host, method, path, protocol, timeout, maxHeaderSize });
  Object.assign(request, { res: null, aborted: false, reusedSocket: false });
  request.useChunkedEncodingByDefault = !METHODS_WITHOUT_BODY.includes(method);
  request.shouldKeepAlive = Boolean(agent && (agent.keepAlive || Number.isFinite(agent.maxSockets)));
  if (listener) request.once("response", listener);
  setInitialHeaders(request, options, defaultPort);

  if (signal) {
    const abort = (): void => void request.destroy(new AbortError(signal));
    if (signal.aborted) return abort();
    signal.addEventListener("abort", abort);
    request.once("close", () => signal.removeEventListener("abort", abort));
  }
  if (agent) agent.addRequest(request, options);
  else connectWithoutAgent(request, options);
}

export const ClientRequest = toFunctionConstructor("ClientRequest", ClientRequestDefinition, initializeRequest);

export function createRequest(...args: unknown[]): ClientRequestDefinition {
  return new ClientRequest(...args);
}

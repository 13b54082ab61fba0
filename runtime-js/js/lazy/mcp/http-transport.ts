// An MCP server at a URL: Streamable HTTP, or else the earlier transport with one stream of server-sent events.
import type { McpUrlOptions } from "../../../../sdk/src/mcp.ts";
import { sse } from "../../../../sdk/src/sse.ts";
import { ReceiveQueue, SessionExpiredError, sleep, type Transport } from "./transport.ts";

interface OutgoingMessage {
  id?: number | string;
  method?: string;
  params?: { requestId?: number; _meta?: { progressToken?: number } };
}

const INTERNAL_ERROR = -32603;
/** What a server of the earlier transport responds to `initialize`. */
const LEGACY_STATUS_CODES = [400, 404, 405];
const DEFAULT_RECONNECT_DELAY_MS = 1000;
const DELETE_TIMEOUT_MS = 2000;
const MAX_QUOTED_BODY_LENGTH = 500;

export class HttpTransport implements Transport {
  readonly #queue = new ReceiveQueue();
  readonly #closing = new AbortController();
  readonly #url: URL;
  readonly #headers: Headers;
  /** The requests that have no response yet. */
  readonly #pendingRequests = new Map<unknown, AbortController>();
  /** For each question that arrived in the response stream of a call, the progress token of that call. */
  readonly #progressTokens = new Map<unknown, number>();
  #legacyEndpoint: URL | undefined;
  /** Requests wait for it, so that none overtakes an earlier notification. */
  #lastNotification: Promise<unknown> = Promise.resolve();
  readonly status = this.#queue.status;

  constructor({ url, headers }: McpUrlOptions) {
    this.#url = new URL(url);
    this.#headers = new Headers(headers);
  }

  setProtocolVersion(version: string): void {
    this.#headers.set("mcp-protocol-version", version);
  }

  takeProgressToken(requestId: unknown): number | undefined {
    const progressToken = this.#progressTokens.get(requestId);
    this.#progressTokens.delete(requestId);
    return progressToken;
  }

  read(): Promise<Uint8Array | null> {
    return this.#queue.read();
  }

  async write(data: string | Uint8Array): Promise<void> {
    const body = data as string;
    const message: OutgoingMessage = JSON.parse(body);
    const controller = new AbortController();
    const isRequest = message.method !== undefined && message.id !== undefined;
    if (isRequest) this.#pendingRequests.set(message.id, controller);
    const signal = AbortSignal.any([controller.signal, this.#closing.signal]);
    const post = async (): Promise<void> => {
      try {
        await this.#post(body, message, signal);
      } catch (error) {
        if (signal.aborted) return;
        if (error instanceof SessionExpiredError || message.method === "initialize") this.#queue.fail(error);
        else if (isRequest) this.#failRequest(message.id, (error as Error).message);
        else console.warn("cannot send %s: %s", message.method ?? "a response", error);
      }
    };
    const posted = this.#lastNotification.then(post);
    if (!isRequest) this.#lastNotification = posted;
    await posted;
    if (message.method === "notifications/cancelled") this.#pendingRequests.get(message.params?.requestId)?.abort();
    if (isRequest && signal.aborted) this.#pendingRequests.delete(message.id);
    if (message.method === "notifications/initialized" && !this.#legacyEndpoint) {
      // This stream is optional, and calls work without it.
      this.#listen().catch(() => {});
    }
  }

  closeStdin(): void {}

  stderrTail(): string {
    return "";
  }

  async kill(): Promise<void> {
    if (this.#closing.signal.aborted) return;
    this.#closing.abort();
    this.#queue.end(0);
    if (!this.#headers.has("mcp-session-id")) return;
    const request = { method: "DELETE", headers: this.#headers, signal: AbortSignal.timeout(DELETE_TIMEOUT_MS) };
    // The server expires the session by itself if this fails.
    await fetch(this.#url, request).then((response) => response.body?.cancel(), Boolean);
  }

  async #post(body: string, message: OutgoingMessage, signal: AbortSignal): Promise<void> {
    const headers = new Headers(this.#headers);
    headers.set("content-type", "application/json");
    headers.set("accept", "application/json, text/event-stream");
    const response = await fetch(this.#legacyEndpoint ?? this.#url, { method: "POST", headers, body, signal });
    if (!response.ok) {
      const text = (await response.text()).slice(0, MAX_QUOTED_BODY_LENGTH);
      const description = `the MCP server at ${this.#url.origin} responded with status ${response.status}: ${text}`;
      // The specification says 404, and servers that follow the examples of its SDK respond with 400.
      const isExpired = response.status === 404 || (response.status === 400 && /session/i.test(text));
      if (isExpired && headers.has("mcp-session-id")) throw new SessionExpiredError(description);
      const mayBeLegacy = message.method === "initialize" && LEGACY_STATUS_CODES.includes(response.status);
      if (!mayBeLegacy || this.#legacyEndpoint || !(await this.#openLegacyStream())) throw new Error(description);
      return this.#post(body, message, signal);
    }
    const sessionId = response.headers.get("mcp-session-id");
    if (sessionId !== null) this.#headers.set("mcp-session-id", sessionId);
    if (this.#legacyEndpoint || !message.method || message.id === undefined) return response.body?.cancel();

    const isPending = (): boolean => this.#pendingRequests.has(message.id);
    const progressToken = message.params?._meta?.progressToken;
    if (isEventStream(response)) await this.#readStream(response, signal, isPending, progressToken);
    else this.#receive(await response.text());
    if (isPending()) throw new Error(`the MCP server at ${this.#url.origin} sent no response to ${message.method}`);
  }

  /** Reads the messages that belong to no request. */
  async #listen(): Promise<void> {
    const { signal } = this.#closing;
    for (let response; (response = await this.#openStream(signal));) {
      await this.#readStream(response, signal, () => true);
      await sleep(DEFAULT_RECONNECT_DELAY_MS);
    }
  }

  /** Resumes a stream that ends early, if its events have ids. */
  async #readStream(
    first: Response,
    signal: AbortSignal,
    needsMore: () => boolean,
    progressToken?: number,
  ): Promise<void> {
    let lastEventId = "";
    let delayMs = DEFAULT_RECONNECT_DELAY_MS;
    const onRetry = (milliseconds: number): void => void (delayMs = milliseconds);
    for (let response: Response | undefined = first; response;) {
      try {
        for await (const { event, data, id } of sse(response, { onRetry })) {
          lastEventId = id || lastEventId;
          if (event === "message" && data !== "") this.#receive(data, progressToken);
          if (!needsMore()) return;
        }
      } catch (error) {
        if (signal.aborted || lastEventId === "") throw error;
      }
      if (lastEventId === "") return;
      await sleep(delayMs);
      response = await this.#openStream(signal, lastEventId);
    }
  }

  async #openStream(signal: AbortSignal, lastEventId?: string): Promise<Response | undefined> {
    const headers = new Headers(this.#headers);
    headers.set("accept", "text/event-stream");
    if (lastEventId) headers.set("last-event-id", lastEventId);
    const response = await fetch(this.#url, { headers, signal });
    if (response.ok && isEventStream(response)) return response;
    await response.body?.cancel();
    return undefined;
  }

  /** Returns whether the server speaks the earlier transport, whose first event names the URL to post to. */
  async #openLegacyStream(): Promise<boolean> {
    const response = await this.#openStream(this.#closing.signal);
    if (!response) return false;
    const events = sse(response);
    const { value: first } = await events.next();
    if (first?.event !== "endpoint") return false;
    const endpoint = new URL(first.data, this.#url);
    // `headers` often has a credential, which is meant for one origin.
    if (endpoint.origin !== this.#url.origin) {
      throw new Error(`the MCP server at ${this.#url.origin} named an endpoint on another origin, ${endpoint.origin}`);
    }
    this.#legacyEndpoint = endpoint;
    const readEvents = async (): Promise<void> => {
      for await (const { event, data } of events) if (event === "message") this.#receive(data);
      throw new Error(`the MCP server at ${this.#url.origin} closed its event stream`);
    };
    readEvents().catch((error) => this.#queue.fail(error));
    return true;
  }

  #receive(json: string, progressToken?: number): void {
    const message = JSON.parse(json);
    if (message.method === undefined) this.#pendingRequests.delete(message.id);
    if (message.method === "elicitation/create" && progressToken) this.#progressTokens.set(message.id, progressToken);
    // JSON has a line feed only as white space.
    this.#queue.push(new TextEncoder().encode(`${json.replaceAll("\n", " ")}\n`));
  }

  #failRequest(id: unknown, message: string): void {
    this.#receive(JSON.stringify({ id, error: { code: INTERNAL_ERROR, message } }));
  }
}

function isEventStream(response: Response): boolean {
  return response.headers.get("content-type")?.startsWith("text/event-stream") ?? false;
}

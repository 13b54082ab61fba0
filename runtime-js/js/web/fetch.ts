// `fetch`. The host makes the request. The first chunk of the response comes with its head, each `net/read` returns a
// further one, and each `net/write` sends one chunk of a streamed request.
import { loadLazyModule } from "../builtins.ts";
import { notify, request } from "../channel.ts";
import { asTypeError } from "../errors.ts";
import type { FetchParams, FetchResult, NetworkIdParams, ReadBodyResult } from "../helper-protocol.ts";
import type { Bytes } from "../native.ts";
import { Body } from "./body.ts";
import { Chunks } from "./chunks.ts";
import { Request, type RequestInit } from "./request.ts";
import { Response, STATUSES_WITHOUT_BODY } from "./response.ts";

const READ_AHEAD_BYTES = 256 << 10;
const MAX_UPLOAD_CHUNK_BYTES = 256 << 10;

let lastId = 0;
/** Aborts the fetch of a response that was dropped unread. Created lazily, since a snapshot cannot contain one. */
let droppedResponses: FinalizationRegistry<Exchange> | undefined;

export async function fetch(input: string | URL | Request, init?: RequestInit): Promise<Response> {
  if (init?.integrity ?? (input instanceof Request && input.integrity)) {
    throw new TypeError("fetch does not check integrity; use crypto.subtle.digest");
  }
  const outgoing = new Request(input, init);
  const { url, method, redirect, signal } = outgoing;
  const body = await Body.consume(outgoing);
  const upload = body instanceof Chunks ? body : undefined;
  if (signal.aborted) upload?.cancel(signal.reason);
  signal.throwIfAborted();
  if (/^(data|file):/.test(url)) {
    return loadLazyModule<typeof import("../lazy/local-fetch.ts")>("lazy/local-fetch.ts").fetchLocal(new URL(url));
  }

  const exchange = new Exchange(signal);
  const params: FetchParams = {
    id: exchange.id,
    url,
    method,
    redirect,
    headers: [...outgoing.headers],
    isStreamed: Boolean(upload),
  };
  const response = exchange.wait(
    request("net/fetch", params, upload ? undefined : (body as Bytes), exchange.acceptHead),
  );
  if (upload) void exchange.send(upload);
  const { headers, ...head } = await response;
  let chunks: Chunks | undefined;
  if (method === "HEAD" || STATUSES_WITHOUT_BODY.includes(head.status)) {
    exchange.abort();
  } else {
    void exchange.readAhead();
    chunks = new Chunks(exchange.read.bind(exchange), exchange.abort.bind(exchange));
    if (!exchange.hasEnded) (droppedResponses ??= new FinalizationRegistry(abortExchange)).register(chunks, exchange);
  }
  return Object.assign(new Response(chunks, { headers }), head, { type: "basic" });
}

function abortExchange(exchange: Exchange): void {
  exchange.abort();
}

/** As in Node, `cause.code` is the system's error, such as `ECONNREFUSED`. */
function toFetchError(hostError: Error & { errno?: string }): unknown {
  const error = asTypeError(hostError) as Error;
  if (hostError.errno) error.cause = Object.assign(new Error(hostError.message), { code: hostError.errno });
  return error;
}

class Exchange {
  readonly id = ++lastId;
  #signal: AbortSignal;
  #hasEnded = false;
  #rejectWait?: (reason: unknown) => void;
  #upload?: Chunks;
  #bufferedChunks: Bytes[] = [];
  #bufferedBytes = 0;
  #isReading = false;
  #progress = Promise.withResolvers<void>();
  #failure?: { error: unknown };

  constructor(signal: AbortSignal) {
    this.#signal = signal;
    signal.addEventListener("abort", this);
  }

  get hasEnded(): boolean {
    return this.#hasEnded;
  }

  handleEvent(): void {
    this.#fail(this.#signal.reason);
  }

  abort(): void {
    if (!this.#hasEnded) notify("net/abort", { id: this.id } satisfies NetworkIdParams);
    this.#end();
  }

  #fail(error: unknown): void {
    this.#failure ??= { error };
    this.abort();
    this.#rejectWait?.(error);
  }

  #end(): void {
    this.#hasEnded = true;
    this.#signal.removeEventListener("abort", this);
    this.#upload?.cancel(this.#failure?.error);
    this.#upload = undefined;
  }

  /** Waits for the host, unless the fetch fails first. */
  async wait<Result>(response: Promise<Result>): Promise<Result> {
    try {
      return await new Promise<Result>((resolve, reject) => {
        this.#rejectWait = reject;
        response.then(resolve, (error) => reject(toFetchError(error)));
      });
    } catch (error) {
      this.#fail(error);
      throw error;
    }
  }

  /** Sends the request's body as fast as the host accepts it. If the source fails, the server sees no end of it. */
  async send(upload: Chunks): Promise<void> {
    this.#upload = upload;
    try {
      for (let chunk; (chunk = await upload.read()) && !this.#hasEnded;) {
        for (let offset = 0; offset < chunk.length; offset += MAX_UPLOAD_CHUNK_BYTES) {
          if (!(await this.#write(chunk.subarray(offset, offset + MAX_UPLOAD_CHUNK_BYTES)))) return;
        }
      }
      this.#upload = undefined;
      if (!this.#hasEnded) await this.#write();
    } catch (cause) {
      if (!this.#hasEnded) this.#fail(new TypeError("fetch failed: the request's body could not be read", { cause }));
    }
  }

  /** No `chunk` ends the body. Resolves to `false` if the request needs no more, and the response then says why. */
  #write(chunk?: Bytes): Promise<boolean> {
    return request<boolean>("net/write", { id: this.id } satisfies NetworkIdParams, chunk);
  }

  async read(): Promise<Bytes | null> {
    while (this.#bufferedChunks.length === 0 && this.#isReading) await this.#progress.promise;
    this.#signal.throwIfAborted();
    const chunk = this.#bufferedChunks.shift();
    if (!chunk && this.#failure) throw this.#failure.error;
    this.#bufferedBytes -= chunk?.length ?? 0;
    void this.readAhead();
    return chunk ?? null;
  }

  /** A small body arrives in full even if the plugin never reads it, which frees its connection. */
  async readAhead(): Promise<void> {
    if (this.#isReading || this.#hasEnded || this.#bufferedBytes >= READ_AHEAD_BYTES) return;
    this.#isReading = true;
    while (this.#isReading) {
      // `wait` records the error in `#failure`.
      await this.wait(
        request("net/read", { id: this.id } satisfies NetworkIdParams, undefined, this.#acceptChunk),
      ).catch(() => {});
      this.#isReading = !this.#hasEnded && this.#bufferedBytes < READ_AHEAD_BYTES;
      this.#progress.resolve();
      this.#progress = Promise.withResolvers();
    }
  }

  acceptHead = ({ done, ...head }: FetchResult, chunk?: Bytes): Omit<FetchResult, "done"> => {
    this.#acceptChunk({ done }, chunk);
    return head;
  };

  #acceptChunk = ({ done }: ReadBodyResult, chunk?: Bytes): void => {
    if (done) this.#end();
    if (chunk?.length) this.#bufferedChunks.push(chunk);
    this.#bufferedBytes += chunk?.length ?? 0;
  };
}

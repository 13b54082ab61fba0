// What the transports of an MCP client have in common. Each carries one JSON-RPC message on each line.
import type { ExitStatus } from "../../../../sdk/src/api.ts";
import type { JsonRpcTransport } from "../../../../sdk/src/json-rpc.ts";
import type { McpVariables } from "../../../../sdk/src/mcp.ts";

export interface Transport extends JsonRpcTransport {
  /** Resolves once the server has finished the work that its last message started, if the transport can tell. */
  waitUntilIdle?(): Promise<void>;
  setProtocolVersion?(version: string): void;
  /** Returns the progress token of the call that sent the server's question `requestId`, if the transport can tell. */
  takeProgressToken?(requestId: unknown): number | undefined;
}

/** The receiving side of a transport that has no process. */
export class ReceiveQueue {
  readonly #exit = Promise.withResolvers<ExitStatus>();
  readonly #chunks: Uint8Array[] = [];
  #wakeReader: (() => void) | undefined;
  #failure: { error: unknown } | undefined;
  readonly status = this.#exit.promise;
  hasEnded = false;

  push(chunk: Uint8Array): void {
    if (this.hasEnded) return;
    this.#chunks.push(chunk);
    this.#wakeReader?.();
  }

  end(exitCode: number): void {
    this.hasEnded = true;
    this.#exit.resolve({ code: exitCode, signal: null });
    this.#wakeReader?.();
  }

  /** `read` throws `error` after the chunks that are queued. */
  fail(error: unknown): void {
    if (!this.hasEnded) this.#failure = { error };
    this.end(1);
  }

  async read(): Promise<Uint8Array | null> {
    if (this.#chunks.length === 0 && !this.hasEnded) await new Promise<void>((wake) => (this.#wakeReader = wake));
    if (this.#chunks.length === 0 && this.#failure) throw this.#failure.error;
    return this.#chunks.shift() ?? null;
  }
}

export function formatVariables(variables: McpVariables = {}): Record<string, string> {
  const entries = Object.entries(variables).filter(([, value]) => value != null);
  return Object.fromEntries(
    entries.map(([name, value]) => [name, typeof value === "string" ? value : JSON.stringify(value)]),
  );
}

export function sleep(milliseconds: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/** The server has forgotten the session and did not run the request, so a new session may repeat it. */
export class SessionExpiredError extends Error {}

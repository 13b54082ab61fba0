// `api.process`. The host starts a program and hands over its pipes, so no output passes through the host.
import type { Child, ExitStatus, ProcessApi } from "../../sdk/src/api.ts";
import { ByteQueue } from "../../sdk/src/bytes.ts";
import { getCallDirectory } from "./call-directory.ts";
import { handle, request } from "./channel.ts";
import { createHostError, fromWire } from "./errors.ts";
import type { EnvParams, KillParams, ProgramExited, SpawnParams, WhichParams, WhichResult } from "./helper-protocol.ts";
import { limits } from "./limits.ts";
import { type Bytes, native } from "./native.ts";
import { Sink, Source } from "./pipes.ts";
import { Chunks } from "./web/chunks.ts";

/** `error` is present if the host stopped the program for exceeding a limit. */
export interface ProgramExit extends ExitStatus {
  error?: Error;
}

/** What to do when each running program exits, by its handle. */
const running = new Map<number, (exit: ProgramExit) => void>();

handle<ProgramExited>("process/exit", (exit) => {
  const { code, signal, error } = exit;
  running.get(exit.handle)?.({ code, signal, error: error ? fromWire(error) : undefined });
  running.delete(exit.handle);
});

/** `listener` must run no plugin code, since it can be called during a synchronous wait. */
export function onProgramExit(programHandle: number, listener: (exit: ProgramExit) => void): void {
  running.set(programHandle, listener);
}

export function spawn(params: unknown): Promise<Child> {
  return request("process/spawn", params, undefined, (started) => new Program(started));
}

export const processApi: ProcessApi = {
  spawn: (program, args = [], options) =>
    spawn({
      program,
      args: args as string[],
      cwd: options?.cwd ?? getCallDirectory(),
      env: options?.env,
      sessionId: options?.sessionId,
    } satisfies SpawnParams),
  which: (program) => request<WhichResult | null>("process/which", { program } satisfies WhichParams),
  env: (name) => request("process/env", { name } satisfies EnvParams),
};

class Program implements Child {
  readonly pid: number;
  readonly status: Promise<ExitStatus>;
  #handle: number;
  // The descriptors arrive in this order.
  #input = new Sink(native.claimPipe());
  #output = new Source(native.claimPipe(), { keepTail: false });
  #errors = new Source(native.claimPipe(), { keepTail: true });
  // Web streams are costly to make, and most callers need none.
  #stdin?: WritableStream<Uint8Array>;
  #stdout?: ReadableStream<Bytes>;
  #stderr?: ReadableStream<Bytes>;
  #collectedOutput?: ReturnType<Child["output"]>;

  constructor(started: { handle: number; pid: number }) {
    this.pid = started.pid;
    this.#handle = started.handle;
    this.status = new Promise((resolve, reject) =>
      onProgramExit(started.handle, ({ error, ...status }) => {
        this.#input.close();
        this.#output.finish();
        this.#errors.finish();
        if (error) reject(error);
        else resolve(status);
      }),
    );
    // A plugin need not wait for the program.
    this.status.catch(() => {});
  }

  get stdin(): WritableStream<Uint8Array> {
    return (this.#stdin ??= new WritableStream({
      write: (chunk) => this.#input.write(chunk),
      close: () => this.#input.end(),
      abort: () => this.#input.close(),
    }));
  }

  get stdout(): ReadableStream<Bytes> {
    return (this.#stdout ??= createStream(this.#output));
  }

  get stderr(): ReadableStream<Bytes> {
    return (this.#stderr ??= createStream(this.#errors.claim()));
  }

  read(): Promise<Bytes | null> {
    return this.#output.read();
  }

  write(data: string | Uint8Array): Promise<void> {
    return this.#input.write(data);
  }

  closeStdin(): void {
    this.#input.end();
  }

  stderrTail(): string {
    return this.#errors.tail();
  }

  output(): ReturnType<Child["output"]> {
    if (!this.#stdin?.locked) this.#input.end();
    const parts = (): Promise<[ExitStatus, string, string]> =>
      Promise.all([this.status, this.#readText(this.#output), this.#readText(this.#errors.claim())]);
    return (this.#collectedOutput ??= parts().then(([status, stdout, stderr]) => ({ ...status, stdout, stderr })));
  }

  async #readText(source: Source): Promise<string> {
    const bytes = new ByteQueue();
    for (let chunk; (chunk = await source.read());) {
      bytes.push(chunk);
      if (bytes.length <= limits.messageMib * 2 ** 20) continue;
      await this.kill();
      const limit = `limit messageMib = ${limits.messageMib}`;
      throw createHostError(
        "LimitExceeded",
        `the program's output is too large to hold; read it as a stream (${limit})`,
      );
    }
    return new TextDecoder().decode(bytes.peek());
  }

  async kill(signal?: string): Promise<void> {
    try {
      if (running.has(this.#handle))
        await request("process/kill", { handle: this.#handle, signal } satisfies KillParams);
    } catch (error) {
      // It may have exited while the request was on its way.
      if ((error as Error).name !== "NotFound") throw error;
    }
    if (signal === undefined) await this.status;
  }
}

function createStream(source: Source): ReadableStream<Bytes> {
  return new Chunks(source.read.bind(source), source.close.bind(source)).toStream();
}

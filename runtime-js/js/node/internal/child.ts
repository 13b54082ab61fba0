// `child_process.ChildProcess`.
import EventEmitter from "node:events";
import { Readable, Writable } from "node:stream";
import { clearTimeout, setTimeout } from "node:timers";
import { loadBuiltin, loadLazyModule } from "../../builtins.ts";
import { core } from "../../native.ts";
import { Sink, Source } from "../../pipes.ts";
import type { ProgramExit } from "../../process.ts";
import { AbortError, type CodedError, createSystemError, getErrnoNumber } from "./errors.ts";
import {
  hasIpcChannel,
  parseStdio,
  sendSignal,
  type SpawnOptions,
  type StartedProgram,
  startProgram,
} from "./spawn.ts";

/** By process id, for `process.kill`. */
export const runningChildren = new Map<number, ChildProcess>();

function createInputStream(sink: Sink | undefined): Writable {
  return new Writable({
    write(chunk, _encoding, callback) {
      if (!sink) return callback();
      sink.write(chunk).then(
        () => process.nextTick(callback),
        () => process.nextTick(callback, createSystemError("EPIPE", "write")),
      );
    },
    destroy(error, callback) {
      sink?.close();
      callback(error);
    },
  });
}

function createOutputStream(source: Source | undefined): Readable {
  return new Readable({
    read() {
      void Promise.resolve(source?.read()).then((chunk) =>
        process.nextTick(() => this.push(chunk ? Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length) : null)),
      );
    },
    destroy(error, callback) {
      source?.close();
      callback(error);
    },
  });
}

/** Returns the stream that a `stdio` setting other than `pipe` connects to. */
function getRedirection(setting: unknown, isInput: boolean): (Readable & Writable) | undefined {
  if (typeof setting === "object") return setting as never;
  if (typeof setting !== "number" || setting === 0) return undefined;
  if (setting <= 2) return (setting === 1 ? process.stdout : process.stderr) as never;
  const fs = loadBuiltin<typeof import("node:fs")>("fs");
  return fs[isInput ? "createReadStream" : "createWriteStream"]("", { fd: setting, autoClose: false }) as never;
}

export class ChildProcess extends EventEmitter {
  pid: number | undefined;
  exitCode: number | null = null;
  signalCode: string | null = null;
  killed = false;
  connected = false;
  spawnfile = "";
  spawnargs: string[] = [];
  stdin: Writable | null = null;
  stdout: Readable | null = null;
  stderr: Readable | null = null;
  stdio: (Writable | Readable | null)[] = [];
  #program: StartedProgram | undefined;

  static start(file: string, args: string[], options: SpawnOptions): ChildProcess {
    const child = Object.assign(new ChildProcess(), { spawnfile: file, spawnargs: [file, ...args] });
    child.#start(file, args, options);
    return child;
  }

  #start(file: string, args: string[], options: SpawnOptions): void {
    const ipc = hasIpcChannel(options)
      ? loadLazyModule<typeof import("./child-ipc.ts")>("node/internal/child-ipc.ts")
      : undefined;
    const settings = parseStdio(ipc ? (options.stdio as unknown[]).with(3, "ignore") : options.stdio);
    if (ipc) [file, args] = [process.execPath, ipc.createRelayArguments(file, args, options)];
    const context = core.getAsyncContext();
    const onExit = ({ code, signal, error }: ProgramExit): void => {
      const previousContext = core.getAsyncContext();
      core.setAsyncContext(context);
      process.nextTick(() => {
        if (error) this.emit("error", error);
      });
      process.nextTick(() => (channel ? channel.drain(() => finish(code, signal, true)) : finish(code, signal, true)));
      core.setAsyncContext(previousContext);
    };
    try {
      this.#program = startProgram(file, args, options, "spawn", onExit);
      runningChildren.set((this.pid = this.#program.pid), this);
      process.nextTick(() => this.emit("spawn"));
    } catch (error) {
      if (error instanceof TypeError) throw error;
      process.nextTick(() => this.emit("error", error));
      process.nextTick(() => finish(getErrnoNumber((error as CodedError).code) ?? -1, null, false));
    }

    const pipes = this.#program?.pipes;
    const programInput = createInputStream(pipes && new Sink(pipes[0]));
    const [programOutput, errorOutput] = [1, 2].map((fd) =>
      createOutputStream(pipes && new Source(pipes[fd]!, { keepTail: false })),
    );
    const channel = ipc && new ipc.IpcChannel(this, programInput, programOutput!, options);
    const input = channel?.stdin ?? programInput;
    const outputs = [channel?.stdout ?? programOutput!, errorOutput!];
    this.stdio = [input, ...outputs].map((stream, fd) => {
      if (settings[fd] === "pipe" || settings[fd] === "overlapped") return stream;
      const redirection = getRedirection(settings[fd], fd === 0)?.on("error", () => stream.destroy());
      if (fd === 0) (redirection?.pipe(input) ?? input.end()).on("error", () => {});
      else if (redirection) (stream as Readable).pipe(redirection, { end: false });
      else (stream as Readable).resume();
      return null;
    });
    [this.stdin, this.stdout, this.stderr] = this.stdio as [Writable, Readable, Readable];

    const { signal: abortSignal, timeout, killSignal } = options;
    const timer = timeout ? setTimeout(() => this.kill(killSignal), timeout) : undefined;
    const abort = (): void => void (this.kill(killSignal) && this.emit("error", new AbortError(abortSignal)));
    if (abortSignal?.aborted) process.nextTick(abort);
    abortSignal?.addEventListener("abort", abort, { once: true });

    // `close` follows the exit and the end of both outputs.
    let remainingCount = outputs.length + 1;
    const countDown = (): void => void (--remainingCount === 0 && this.emit("close", this.exitCode, this.signalCode));
    for (const output of outputs) output.once("close", countDown);
    const finish = (code: number | null, signal: string | null, hasRun: boolean): void => {
      [this.exitCode, this.signalCode, this.#program] = [code, signal, undefined];
      runningChildren.delete(this.pid!);
      clearTimeout(timer);
      abortSignal?.removeEventListener("abort", abort);
      input.destroy();
      process.nextTick(() => {
        // As in Node, output that nobody reads is discarded.
        for (const output of outputs) if (output.readableFlowing === null) output.resume();
        countDown();
      });
      if (hasRun) this.emit("exit", code, signal);
    };
  }

  kill(signal?: string | number): boolean {
    if (!this.#program) return false;
    if (signal === 0) return true;
    sendSignal(this.#program, signal);
    return (this.killed = true);
  }

  ref(): void {}

  unref(): void {}

  [Symbol.dispose](): void {
    this.kill();
  }
}

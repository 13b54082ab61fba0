// Reads lines from a stream. A plugin has no terminal, so there is no line editing.
import EventEmitter, { on } from "node:events";
import type { Readable, Writable } from "node:stream";
import { StringDecoder } from "node:string_decoder";
import { defineLazyProperty, loadBuiltin } from "../builtins.ts";
import { createError } from "./internal/errors.ts";

export interface InterfaceOptions {
  input: Readable;
  output?: Writable;
  prompt?: string;
  signal?: AbortSignal;
}

const MAX_QUEUED_LINES = 1024;

export class Interface extends EventEmitter {
  readonly input: Readable;
  readonly output: Writable | undefined;
  readonly terminal = false;
  readonly line = "";
  closed = false;
  paused = false;
  #prompt: string;
  #decoder = new StringDecoder();
  #partialLine = "";
  /** The last chunk ended in a carriage return, so a line feed may belong to it. */
  #skipsLineFeed = false;
  #onAnswer: ((answer: string) => void) | undefined;

  constructor(source: InterfaceOptions | Readable, outputStream?: Writable) {
    super();
    const options: InterfaceOptions = "input" in source ? source : { input: source, output: outputStream };
    const { input, output, prompt = "> ", signal } = options;
    [this.input, this.output, this.#prompt] = [input, output, prompt];
    const onData = (chunk: string | Buffer): void => this.write(chunk);
    const onError = (error: Error): void => void this.emit("error", error);
    const onEnd = (): void => {
      const lastLine = this.#partialLine + this.#decoder.end();
      if (lastLine) this.#emitLine(lastLine);
      this.close();
    };
    input.on("data", onData).on("end", onEnd).on("error", onError);
    this.once("close", () => input.off("data", onData).off("end", onEnd).off("error", onError));
    if (signal?.aborted) process.nextTick(() => this.close());
    signal?.addEventListener("abort", () => this.close(), { once: true });
    input.resume();
  }

  write(chunk: string | Buffer): void {
    let text = typeof chunk === "string" ? chunk : this.#decoder.write(chunk);
    if (!text) return;
    if (this.#skipsLineFeed && text.startsWith("\n")) text = text.slice(1);
    this.#skipsLineFeed = text.endsWith("\r");
    // Splitting at a string is several times faster than at a regular expression.
    const hasOnlyLineFeeds = !text.includes("\r") && !text.includes("\u2028") && !text.includes("\u2029");
    const lines = text.split(hasOnlyLineFeeds ? "\n" : /\r\n|[\n\r\u2028\u2029]/);
    lines[0] = this.#partialLine + lines[0];
    this.#partialLine = lines.pop()!;
    for (const line of lines) this.#emitLine(line);
  }

  #emitLine(line: string): void {
    const onAnswer = this.#onAnswer;
    this.#onAnswer = undefined;
    if (onAnswer) onAnswer(line);
    else this.emit("line", line);
  }

  question(query: string, ...rest: unknown[]): unknown {
    if (this.closed) throw createError(Error, "ERR_USE_AFTER_CLOSE", "readline was closed");
    const { signal } = (rest.length > 1 ? rest[0] : {}) as { signal?: AbortSignal };
    signal?.addEventListener("abort", () => (this.#onAnswer = undefined), { once: true });
    this.#onAnswer = rest.at(-1) as (answer: string) => void;
    return void this.resume().output?.write(query);
  }

  setPrompt(prompt: string): void {
    this.#prompt = prompt;
  }

  getPrompt(): string {
    return this.#prompt;
  }

  prompt(): void {
    this.resume().output?.write(this.#prompt);
  }

  getCursorPos(): object {
    return { rows: 0, cols: 0 };
  }

  pause(): this {
    if (this.paused) return this;
    this.paused = true;
    this.input.pause();
    this.emit("pause");
    return this;
  }

  resume(): this {
    if (!this.paused || this.closed) return this;
    this.paused = false;
    this.input.resume();
    this.emit("resume");
    return this;
  }

  close(): void {
    if (this.closed) return;
    this.pause().closed = true;
    this.emit("close");
  }

  [Symbol.asyncIterator](): AsyncIterableIterator<string> {
    // The listener is added now, and not at the first `next`, so that no line is lost.
    const events = on(this, "line", { close: ["close"], highWaterMark: MAX_QUEUED_LINES });
    return (async function* () {
      for await (const [line] of events) yield line;
    })();
  }

  [Symbol.dispose](): void {
    this.close();
  }
}

function writeControlSequence(stream: Writable | undefined, sequence: string, callback?: unknown): boolean {
  return stream?.write(sequence, typeof callback === "function" ? (callback as () => void) : undefined) ?? true;
}

const move = (distance: number, forward: string, backward: string): string =>
  distance ? `\u001b[${Math.abs(distance)}${distance > 0 ? forward : backward}` : "";

const readline = {
  Interface,
  createInterface: (source: InterfaceOptions | Readable, output?: Writable): Interface => new Interface(source, output),
  /** Only a terminal has key presses. */
  emitKeypressEvents(): void {},
  clearLine: (stream: Writable, direction: number, callback?: unknown): boolean =>
    writeControlSequence(stream, `\u001b[${direction < 0 ? 1 : direction > 0 ? 0 : 2}K`, callback),
  clearScreenDown: (stream: Writable, callback?: unknown): boolean =>
    writeControlSequence(stream, "\u001b[0J", callback),
  cursorTo: (stream: Writable, x: number, y?: unknown, callback?: unknown): boolean =>
    writeControlSequence(
      stream,
      typeof y === "number" ? `\u001b[${y + 1};${x + 1}H` : `\u001b[${x + 1}G`,
      callback ?? y,
    ),
  moveCursor: (stream: Writable, dx: number, dy: number, callback?: unknown): boolean =>
    writeControlSequence(stream, move(dx, "C", "D") + move(dy, "B", "A"), callback),
};
defineLazyProperty(readline, "promises", () => loadBuiltin("readline/promises"));

export default readline;

// Splits a byte stream into messages. The result does not depend on the chunk boundaries.
import { ByteQueue } from "./bytes.ts";

export const DEFAULT_MAX_MESSAGE_BYTES = 64 * 2 ** 20;
const MAX_HEADER_BYTES = 64 * 2 ** 10;
const LINE_FEED = 10;
const CARRIAGE_RETURN = 13;

export interface Framing {
  /** Returns the messages that `chunk` completes. `null` is the end of the stream. */
  push(chunk: Uint8Array | null): string[];
}

export function createNamedError(name: "LimitExceeded" | "Timeout" | "ProgramExited", message: string): Error {
  return Object.assign(new Error(message), { name, code: name });
}

export function checkSize(subject: string, bytes: number, maxBytes: number): void {
  if (bytes > maxBytes)
    throw createNamedError("LimitExceeded", `${subject} is too long (limit maxMessageBytes = ${maxBytes})`);
}

/** Lines end in LF or CRLF. */
export class LineFraming implements Framing {
  #partialLine = new ByteQueue();
  #decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  #hasStarted = false;

  constructor(private readonly maxBytes = DEFAULT_MAX_MESSAGE_BYTES) {}

  push(chunk: Uint8Array | null): string[] {
    const partialLine = this.#partialLine;
    if (chunk === null) return partialLine.length > 0 ? this.#split(partialLine.take()) : [];
    const last = chunk.lastIndexOf(LINE_FEED);
    if (partialLine.length + chunk.length > this.maxBytes) this.#checkLines(chunk);
    // Only the lines that cross a chunk boundary are copied.
    const first = last < 0 ? chunk.length : chunk.indexOf(LINE_FEED);
    partialLine.push(chunk.subarray(0, first));
    if (last < 0) return [];
    const lines = this.#split(partialLine.take());
    partialLine.push(chunk.subarray(last + 1));
    return first === last ? lines : lines.concat(this.#split(chunk.subarray(first + 1, last)));
  }

  #checkLines(chunk: Uint8Array): void {
    for (let start = -this.#partialLine.length; start < chunk.length;) {
      const found = chunk.indexOf(LINE_FEED, Math.max(start, 0));
      const end = found < 0 ? chunk.length : found;
      checkSize("a line", end - start, this.maxBytes);
      start = end + 1;
    }
  }

  #split(bytes: Uint8Array): string[] {
    let text = this.#decoder.decode(bytes);
    if (!this.#hasStarted && text.startsWith("\ufeff")) text = text.slice(1);
    this.#hasStarted = true;
    const lines = text.split("\n");
    return text.includes("\r") ? lines.map((line) => (line.endsWith("\r") ? line.slice(0, -1) : line)) : lines;
  }
}

/** Headers, an empty line and a body, as language servers write. Any other line is returned as a message. */
export class ContentLengthFraming implements Framing {
  #queue = new ByteQueue();
  #decoder = new TextDecoder();
  /** How much of the queue is known to contain no line feed. */
  #searchedLength = 0;
  #bodyBytes: number | undefined;
  #isInBody = false;

  constructor(private readonly maxBytes = DEFAULT_MAX_MESSAGE_BYTES) {}

  push(chunk: Uint8Array | null): string[] {
    const queue = this.#queue;
    if (chunk === null) return queue.length > 0 ? [this.#decoder.decode(queue.take())] : [];
    queue.push(chunk);
    const texts: string[] = [];
    while (this.#isInBody ? this.#takeBody(texts) : this.#takeHeader(texts));
    return texts;
  }

  #takeBody(texts: string[]): boolean {
    if (this.#queue.length < this.#bodyBytes!) return false;
    texts.push(this.#decoder.decode(this.#queue.take(this.#bodyBytes)));
    this.#bodyBytes = undefined;
    this.#isInBody = false;
    return true;
  }

  #takeHeader(texts: string[]): boolean {
    const bytes = this.#queue.peek();
    const end = bytes.indexOf(LINE_FEED, this.#searchedLength);
    this.#searchedLength = end < 0 ? bytes.length : 0;
    checkSize("a header", end < 0 ? bytes.length : end, MAX_HEADER_BYTES);
    if (end < 0) return false;
    const line = this.#decoder.decode(bytes.subarray(0, bytes[end - 1] === CARRIAGE_RETURN ? end - 1 : end));
    this.#queue.take(end + 1);

    const length = /content-length: *(\d+) *$/i.exec(line)?.[1];
    if (length !== undefined) checkSize("a message", (this.#bodyBytes = Number(length)), this.maxBytes);
    else if (line === "") this.#isInBody = this.#bodyBytes !== undefined;
    else if (this.#bodyBytes === undefined && !/^content-type:/i.test(line)) texts.push(line);
    return true;
  }
}

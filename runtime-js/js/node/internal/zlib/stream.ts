// The base of the stream classes in `node:zlib`.
import { Buffer } from "node:buffer";
import process from "node:process";
import { finished, Transform, type TransformOptions } from "node:stream";
import { setImmediate } from "node:timers";
import { Engine, type FormatName, type ZlibOptions } from "./engine.ts";

type Callback = (error?: Error | null) => void;

const OUTPUT_CHUNK_BYTES = 64 << 10;
/** A stream returns to the event loop after this much input or output, since there is no thread to run it on. */
const BYTES_PER_YIELD = 256 << 10;

/** The empty chunks that `flush` writes, so that a flush stays in order with the data. */
const flushModes = new WeakMap<Uint8Array, number>();

export class ZlibStream extends Transform {
  declare _engine: Engine;
  declare _defaultFlushFlag: number;
  declare _finishFlushFlag: number;
  declare _bytesSinceYield: number;
  /** Continues a chunk whose output exceeded the readable side's capacity. */
  declare _resume: (() => void) | undefined;
  /** Node's private binding. `minizlib` and `pngjs` use it, together with `_writeState` and `_processChunk`. */
  declare _handle: object | null;
  declare _writeState: Uint32Array;

  get bytesWritten(): number {
    return this._engine.bytesWritten;
  }

  override _transform(chunk: Buffer, _encoding: string, callback: Callback): void {
    processInput(this, chunk, flushModes.get(chunk) ?? this._defaultFlushFlag, callback);
  }

  override _flush(callback: Callback): void {
    // As in Node, an empty stream is not a truncated one.
    if (!this._engine.isCompressing && this.bytesWritten === 0) callback();
    else processInput(this, Buffer.alloc(0), this._finishFlushFlag, callback);
  }

  override _read(size: number): void {
    const resume = this._resume;
    this._resume = undefined;
    if (resume) resume();
    else super._read(size);
  }

  override _destroy(error: Error | null, callback: Callback): void {
    this._engine.close();
    this._handle = null;
    callback(error);
  }

  _processChunk(chunk: Uint8Array, flushMode: number): Buffer {
    return this._engine.run(chunk, flushMode);
  }

  flush(mode?: number | Callback, callback?: Callback): void {
    if (typeof mode === "function") [mode, callback] = [undefined, mode];
    if (this.writableFinished) {
      if (callback) process.nextTick(callback);
    } else if (this.writableEnded) {
      if (callback) this.once("end", callback);
    } else {
      const marker = Buffer.alloc(0);
      // `Z_FULL_FLUSH` is one less than `Z_FINISH`, and the other formats number their modes likewise.
      flushModes.set(marker, mode ?? this._engine.finishMode - 1);
      this.write(marker, callback);
    }
  }

  /** The strategy cannot change. */
  params(level: number, _strategy: number, callback?: Callback): void {
    this.flush(() => {
      if (!this.destroyed) this._engine.setLevel(level);
      callback?.();
    });
  }

  reset(): void {
    this._engine.reset();
  }

  close(callback?: Callback): void {
    if (callback) finished(this, callback);
    this.destroy();
  }
}

function processInput(stream: ZlibStream, input: Uint8Array, flushMode: number, callback: Callback): void {
  const engine = stream._engine;
  while (!stream.destroyed) {
    const slice = input.subarray(0, BYTES_PER_YIELD);
    const isLastSlice = slice.length === input.length;
    let step;
    try {
      step = engine.step(slice, isLastSlice ? flushMode : 0, OUTPUT_CHUNK_BYTES);
    } catch (error) {
      // Node reports it from another thread, so callers add their `error` listener after writing.
      return void setImmediate(() => stream.destroy(error as Error));
    }
    input = input.subarray(slice.length - step.rest.length);
    stream._bytesSinceYield += slice.length - step.rest.length + step.output.length;
    const hasCapacity = step.output.length === 0 || stream.push(step.output);
    if (step.isDone && (isLastSlice || step.rest.length > 0)) {
      // Input after the end of the compressed stream is ignored.
      if (step.rest.length > 0) stream.push(null);
      return stream._bytesSinceYield < BYTES_PER_YIELD
        ? process.nextTick(callback)
        : yieldToEventLoop(stream, callback);
    }
    const resume = (): void => processInput(stream, input, flushMode, callback);
    if (!hasCapacity) return void (stream._resume = () => yieldToEventLoop(stream, resume));
    if (stream._bytesSinceYield >= BYTES_PER_YIELD) return yieldToEventLoop(stream, resume);
  }
  callback();
}

function yieldToEventLoop(stream: ZlibStream, resume: () => void): void {
  stream._bytesSinceYield = 0;
  setImmediate(resume);
}

function createBinding(stream: ZlibStream): object {
  return {
    close(): void {},
    writeSync(
      flushMode: number,
      input: Buffer,
      start: number,
      length: number,
      output: Buffer,
      offset: number,
      capacity: number,
    ): void {
      const step = stream._engine.step(input.subarray(start, start + length), flushMode, capacity);
      output.set(step.output, offset);
      stream._writeState.set([capacity - step.output.length, step.rest.length]);
    },
  };
}

export function initializeStream(
  stream: ZlibStream,
  formatName: FormatName,
  options: ZlibOptions & Omit<TransformOptions, "flush">,
): void {
  const engine = new Engine(formatName, options);
  Transform.call(stream, { highWaterMark: options.highWaterMark, signal: options.signal });
  Object.assign(stream, {
    _engine: engine,
    _defaultFlushFlag: options.flush ?? 0,
    _finishFlushFlag: options.finishFlush ?? engine.finishMode,
    _bytesSinceYield: 0,
    _chunkSize: options.chunkSize ?? OUTPUT_CHUNK_BYTES,
    _handle: createBinding(stream),
    _writeState: new Uint32Array(2),
  });
}

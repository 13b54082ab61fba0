// A compressor or decompressor without the stream around it.
import { Buffer } from "node:buffer";
import { type CodecName, type CodedError, type Handle, primitives } from "../../../lazy/primitives.ts";
import type { Bytes } from "../../../native.ts";
import { viewBytes } from "../../../web/bytes.ts";
import { createError, invalidArgumentType, outOfRange, unsupported } from "../errors.ts";
import { constants } from "./constants.ts";

export interface ZlibOptions {
  flush?: number;
  finishFlush?: number;
  chunkSize?: number;
  windowBits?: number;
  level?: number;
  memLevel?: number;
  strategy?: number;
  dictionary?: ArrayBufferView | ArrayBuffer;
  params?: Record<number, number | boolean>;
  info?: boolean;
  rejectGarbageAfterEnd?: boolean;
  maxOutputLength?: number;
}

/** Each format's codec, and how zlib's `windowBits` selects the header: raw is negative, gzip +16, either +32. */
export const FORMATS = {
  Deflate: { codec: "deflate", encodeWindow: (bits: number) => bits },
  Inflate: { codec: "inflate", encodeWindow: (bits: number) => bits },
  DeflateRaw: { codec: "deflate", encodeWindow: (bits: number) => -bits },
  InflateRaw: { codec: "inflate", encodeWindow: (bits: number) => -bits },
  Gzip: { codec: "deflate", encodeWindow: (bits: number) => bits + 16 },
  Gunzip: { codec: "inflate", encodeWindow: (bits: number) => bits + 16 },
  Unzip: { codec: "inflate", encodeWindow: (bits: number) => bits + 32 },
  BrotliCompress: { codec: "brotliCompress" },
  BrotliDecompress: { codec: "brotliDecompress" },
  ZstdCompress: { codec: "zstdCompress" },
  ZstdDecompress: { codec: "zstdDecompress" },
} satisfies Record<string, { codec: CodecName; encodeWindow?: (bits: number) => number }>;

export type FormatName = keyof typeof FORMATS;

const GZIP_FIRST_BYTE = 0x1f;
const MIN_WHOLE_DEFLATE_BYTES = 16 << 10;
const MIN_OUTPUT_BYTES = 16 << 10;
const MAX_OUTPUT_BYTES = 4 << 20;

function readOption(
  options: ZlibOptions,
  name: keyof ZlibOptions,
  minimum: number,
  maximum: number,
  fallback: number,
): number {
  const value = options[name] ?? fallback;
  if (typeof value !== "number") throw invalidArgumentType(`options.${name}`, "number", value);
  if (value < minimum || value > maximum) throw outOfRange(`options.${name}`, `>= ${minimum} and <= ${maximum}`, value);
  return Number.isNaN(value) ? fallback : value;
}

function listParameters(formatName: FormatName, options: ZlibOptions): number[] {
  const format = FORMATS[formatName];
  if (!("encodeWindow" in format))
    return Object.entries(options.params ?? {})
      .flat()
      .map(Number);
  const isInflating = format.codec === "inflate";
  // When inflating, 0 means the size in the header, which the largest window always covers.
  const windowBits = isInflating && !options.windowBits ? 15 : readOption(options, "windowBits", 8, 15, 15);
  return [
    format.encodeWindow(isInflating ? windowBits : Math.max(windowBits, 9)),
    readOption(options, "level", -1, 9, -1),
    readOption(options, "memLevel", 1, 9, 8),
    readOption(options, "strategy", 0, 4, 0),
  ];
}

function addErrno(error: CodedError): CodedError {
  return Object.assign(error, { errno: constants[error.code] ?? -1 });
}

/** Returns the function for a whole input, if `parameters` leave the window, memory level and strategy at the defaults. */
function createWholeDeflater(parameters: Int32Array): ((input: Uint8Array) => Bytes) | undefined {
  const [windowBits, level, memoryLevel, strategy] = parameters;
  const hasDefaults = [-15, 15, 31].includes(windowBits!) && memoryLevel === 8 && strategy === 0;
  return hasDefaults ? (input) => primitives.deflateWhole(input, windowBits!, level!) : undefined;
}

export class Engine {
  /** The flush mode that ends the stream. */
  readonly finishMode: number;
  readonly isCompressing: boolean;
  /** The number of input bytes consumed. */
  bytesWritten = 0;
  /** The compressed stream is complete, and any further input is not part of it. */
  hasEnded = false;
  #formatName: FormatName;
  #createCodec: () => Handle<"codec">;
  #codec: Handle<"codec">;
  #maxOutputLength: number;
  #rejectsTrailingData: boolean;
  #firstByte: number | undefined;
  /** Cleared once the codec has state. */
  #deflateWhole: ((input: Uint8Array) => Bytes) | undefined;

  constructor(formatName: FormatName, options: ZlibOptions) {
    const { codec } = FORMATS[formatName];
    const parameters = Int32Array.from(listParameters(formatName, options));
    const dictionary = options.dictionary && viewBytes(options.dictionary, "options.dictionary");
    if (dictionary && codec.startsWith("brotli")) throw unsupported("a Brotli dictionary");
    this.#rejectsTrailingData = Boolean(options.rejectGarbageAfterEnd);
    this.finishMode = codec.endsWith("flate") ? 4 : 2;
    this.isCompressing = codec === "deflate" || codec.endsWith("Compress");
    this.#formatName = formatName;
    this.#maxOutputLength = readOption(options, "maxOutputLength", 1, Number.MAX_SAFE_INTEGER, Number.MAX_SAFE_INTEGER);
    this.#createCodec = () => primitives.createCodec(codec, parameters, dictionary);
    this.#codec = this.#createCodec();
    if (codec === "deflate" && !dictionary) this.#deflateWhole = createWholeDeflater(parameters);
  }

  reset(): void {
    this.close();
    this.#codec = this.#createCodec();
    this.hasEnded = false;
  }

  close(): void {
    primitives.closeHandle(this.#codec);
  }

  setLevel(level: number): void {
    this.#deflateWhole = undefined;
    primitives.setCodecLevel(this.#codec, level);
  }

  /** Runs the codec once. `isDone` means that `input` needs no further call. */
  step(
    input: Uint8Array,
    flushMode: number,
    maxOutputBytes: number,
  ): { output: Buffer; rest: Uint8Array; isDone: boolean } {
    const deflateWhole = this.#deflateWhole;
    this.#deflateWhole = undefined;
    if (deflateWhole && flushMode === this.finishMode && input.length >= MIN_WHOLE_DEFLATE_BYTES) {
      this.hasEnded = true;
      this.bytesWritten += input.length;
      return { output: Buffer.from(deflateWhole(input).buffer), rest: input.subarray(input.length), isDone: true };
    }
    this.#firstByte ??= input[0];
    if (this.hasEnded && this.#startsAnotherMember(input)) this.reset();
    this.#checkTrailingData(input);
    if (this.hasEnded) return { output: Buffer.alloc(0), rest: input, isDone: true };
    let bytes: Bytes, readCount: number;
    try {
      [bytes, readCount, this.hasEnded] = primitives.runCodec(this.#codec, input, flushMode, maxOutputBytes);
    } catch (error) {
      throw addErrno(error as CodedError);
    }
    this.bytesWritten += readCount;
    const rest = input.subarray(readCount);
    this.#checkTrailingData(rest);
    const isStarved = rest.length === 0 && bytes.length < maxOutputBytes;
    if (isStarved && !this.hasEnded && !this.isCompressing && flushMode === this.finishMode) {
      throw addErrno(createError(Error, "Z_BUF_ERROR", "unexpected end of file"));
    }
    const isDone = this.hasEnded ? !this.#startsAnotherMember(rest) : isStarved;
    return { output: Buffer.from(bytes.buffer), rest, isDone };
  }

  /** Returns all output for `input`. */
  run(input: Uint8Array, flushMode: number): Buffer {
    const outputs: Buffer[] = [];
    let outputLength = 0;
    for (let isDone = false, output; !isDone;) {
      const expectedBytes = Math.max(outputLength, input.length * (this.isCompressing ? 0.5 : 4), MIN_OUTPUT_BYTES);
      ({ output, rest: input, isDone } = this.step(input, flushMode, Math.min(expectedBytes, MAX_OUTPUT_BYTES) >>> 0));
      outputs.push(output);
      outputLength += output.length;
      if (outputLength > this.#maxOutputLength) {
        throw createError(
          RangeError,
          "ERR_BUFFER_TOO_LARGE",
          `Cannot create a Buffer larger than ${this.#maxOutputLength} bytes`,
        );
      }
    }
    return outputs.length === 1 ? outputs[0]! : Buffer.concat(outputs);
  }

  #checkTrailingData(input: Uint8Array): void {
    if (!this.#rejectsTrailingData || !this.hasEnded || input.length === 0) return;
    const message = "Trailing junk found after the end of the compressed stream";
    throw createError(TypeError, "ERR_TRAILING_JUNK_AFTER_STREAM_END", message);
  }

  /** Files in gzip and Zstandard may be concatenated. Zero bytes after a gzip member are padding. */
  #startsAnotherMember(input: Uint8Array): boolean {
    if (input.length === 0 || this.#rejectsTrailingData) return false;
    const isGzip = /^(Gunzip|Unzip)$/.test(this.#formatName) && this.#firstByte === GZIP_FIRST_BYTE;
    return isGzip ? input[0] !== 0 : this.#formatName === "ZstdDecompress";
  }
}

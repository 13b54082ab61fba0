// The `buffer` package, with V8's and Rust's functions in place of its loops over strings and bytes.
import { Buffer, INSPECT_MAX_BYTES } from "npm:buffer";
import { core, native } from "../native.ts";
import { decode, ENCODINGS, findEncoding, getEncoding, utf16le, utf8, writeUtf8 } from "./internal/encodings.ts";
import { createError, invalidArgumentType, outOfRange } from "./internal/errors.ts";

const MAX_LENGTH = Number.MAX_SAFE_INTEGER;
const MAX_STRING_LENGTH = 2 ** 29 - 24;
const POOL_BYTES = 64 << 10;
const MAX_POOLED_BYTES = 4 << 10;
/** A UTF-16 code unit takes at most this many bytes in UTF-8. */
const MAX_BYTES_PER_UNIT = 3;
const { byteLength: getUtf8Length } = core as unknown as { byteLength(text: string): number };
const { from: fromAnyValue } = Buffer;
const { indexOf: indexOfAnyValue, lastIndexOf: lastIndexOfAnyValue, fill: fillWithAnyValue } = Buffer.prototype;

/** V8 constructs a subclass quickly, where the package changes the prototype of each array. */
class FastBuffer extends Uint8Array<any> {}
Object.defineProperties(FastBuffer.prototype, Object.getOwnPropertyDescriptors(Buffer.prototype));
Object.assign(Buffer, { prototype: FastBuffer.prototype });
Object.defineProperty(Buffer, Symbol.species, { value: FastBuffer, configurable: true });

// Libraries use this property to detect a polyfill, and some then refuse to load.
// Deleting it would put `Buffer` in dictionary mode, where `instanceof Buffer` is not optimized.
Reflect.set(Buffer, "TYPED_ARRAY_SUPPORT", undefined);

function wrap(bytes: ArrayBufferView): FastBuffer {
  return new FastBuffer(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

function allocate(size: number): FastBuffer {
  if (typeof size !== "number") throw invalidArgumentType("size", "number", size);
  if (!(size >= 0 && size <= MAX_LENGTH)) throw outOfRange("size", `>= 0 && <= ${MAX_LENGTH}`, size);
  return new FastBuffer(Math.trunc(size) as never);
}

/** As in Node, small buffers are views of a shared one, since creating an `ArrayBuffer` is slow. */
let pool = new Uint8Array(0);
let poolBuffer = pool.buffer;
let poolOffset = 0;

function reservePool(size: number): void {
  if (poolOffset + size <= pool.length) return;
  // Transferring it would empty every other buffer of the pool.
  poolBuffer = native.createPinnedBuffer(POOL_BYTES);
  pool = new Uint8Array(poolBuffer);
  poolOffset = 0;
}

function takeFromPool(size: number): FastBuffer {
  const buffer = new FastBuffer(poolBuffer, poolOffset, size);
  poolOffset = (poolOffset + size + 7) & ~7;
  return buffer;
}

function allocatePooled(size: number): FastBuffer {
  if (!Number.isInteger(size) || size <= 0 || size > MAX_POOLED_BYTES) return allocate(size);
  reservePool(size);
  return takeFromPool(size);
}

function fromString(text: string, encodingName: unknown): FastBuffer {
  const encoding = getEncoding(typeof encodingName === "string" && encodingName);
  const maxSize = text.length * MAX_BYTES_PER_UNIT;
  if (encoding !== utf8 || maxSize === 0 || maxSize > MAX_POOLED_BYTES) return wrap(encoding.encode(text));
  reservePool(maxSize);
  return takeFromPool(writeUtf8(text, pool, poolOffset, poolOffset + maxSize));
}

function writeString(target: Uint8Array, text: string, offset: number, maxLength: number, name: unknown): number {
  if (typeof text !== "string") throw invalidArgumentType("argument", "string", text);
  if (!(offset >= 0 && offset <= target.length)) throw outOfRange("offset", `>= 0 && <= ${target.length}`, offset);
  const encoding = getEncoding(name);
  if (encoding === utf8) return writeUtf8(text, target, offset, Math.min(target.length, offset + maxLength));
  const bytes = encoding.encode(text);
  let length = Math.min(bytes.length, maxLength, target.length - offset);
  // No partial character is written.
  if (encoding === utf16le) length &= ~1;
  target.set(length < bytes.length ? bytes.subarray(0, length) : bytes, offset);
  return length;
}

function compareBytes(left: Uint8Array, right: Uint8Array): number {
  if (left instanceof Uint8Array && right instanceof Uint8Array) return native.compareBytes(left, right);
  throw invalidArgumentType("buffer", "Buffer or Uint8Array", left instanceof Uint8Array ? right : left);
}

const toNeedle = (value: unknown): unknown => (value instanceof Uint8Array ? wrap(value) : value);

Object.assign(Buffer, {
  from(value: unknown, encodingOrOffset?: unknown, length?: unknown): Uint8Array {
    if (typeof value === "string") return fromString(value, encodingOrOffset);
    if (value instanceof Uint8Array || Array.isArray(value)) return new FastBuffer(value as never);
    if (typeof value !== "object" || value === null) {
      throw invalidArgumentType("first", "string or an instance of Buffer, ArrayBuffer, or Array", value);
    }
    if (value instanceof ArrayBuffer) {
      return new FastBuffer(value, encodingOrOffset as number, length as number);
    }
    return Reflect.apply(fromAnyValue, Buffer, [value, encodingOrOffset, length]);
  },
  alloc(size: number, fill?: string | number | Uint8Array, encoding?: BufferEncoding): Uint8Array {
    const buffer = allocate(size) as Buffer;
    return fill === undefined || fill === 0 || size === 0 ? buffer : buffer.fill(fill, 0, size, encoding);
  },
  poolSize: POOL_BYTES,
  allocUnsafe: allocatePooled,
  allocUnsafeSlow: allocate,
  of: (...bytes: number[]) => new FastBuffer(bytes as never),
  copyBytesFrom: (view: Uint8Array, offset = 0, length = view.length) =>
    new FastBuffer(wrap(view.subarray(offset, offset + length)) as never),
  isBuffer: (value: unknown) => value instanceof FastBuffer,
  isEncoding: (name: unknown) => typeof name === "string" && findEncoding(name) !== undefined,
  compare: compareBytes,
  byteLength(value: string | ArrayBufferView, name?: string): number {
    if (typeof value !== "string") {
      if (typeof value?.byteLength === "number") return value.byteLength;
      throw invalidArgumentType("string", "string or an instance of Buffer or ArrayBuffer", value);
    }
    const encoding = (name && findEncoding(name)) || utf8;
    return encoding === utf8 ? getUtf8Length(value) : encoding.encode(value).length;
  },
  concat(chunks: Uint8Array[], totalLength?: number): Uint8Array {
    if (!Array.isArray(chunks)) throw invalidArgumentType("list", "Array", chunks);
    if (chunks.length === 0) return allocate(0);
    const result = allocatePooled(totalLength ?? chunks.reduce((sum, chunk) => sum + (chunk?.length ?? 0), 0));
    let offset = 0;
    for (const chunk of chunks) {
      if (!(chunk instanceof Uint8Array)) throw invalidArgumentType("list[]", "Buffer or Uint8Array", chunk);
      const length = Math.min(chunk.length, result.length - offset);
      result.set(length < chunk.length ? chunk.subarray(0, length) : chunk, offset);
      offset += length;
    }
    return result;
  },
});

const { subarray, fill: fillWithByte, indexOf: indexOfByte } = Uint8Array.prototype;

function toString(this: Uint8Array, encoding?: string, start?: number, end?: number): string {
  if (!start && end === undefined) return decode(this, encoding);
  if (encoding === "utf8" && typeof start === "number" && typeof end === "number") {
    return native.decodeUtf8(this, start, end) ?? decode(this);
  }
  return decode(subarray.call(this, Math.max(0, start || 0), end === undefined ? end : Math.max(0, end)), encoding);
}

Object.assign(FastBuffer.prototype, {
  toString,
  toLocaleString: toString,
  slice: subarray,
  write(this: Uint8Array, text: string, offset?: number | string, length?: number | string, encoding?: string): number {
    if (typeof offset === "string") return writeString(this, text, 0, Infinity, offset);
    if (typeof length === "string") return writeString(this, text, offset ?? 0, Infinity, length);
    return writeString(this, text, offset ?? 0, length ?? Infinity, encoding);
  },
  copy(this: Uint8Array, target: Uint8Array, targetStart = 0, sourceStart = 0, sourceEnd = this.length): number {
    if (!ArrayBuffer.isView(target)) throw invalidArgumentType("target", "Buffer or Uint8Array", target);
    if (!(target instanceof Uint8Array)) target = wrap(target);
    [targetStart, sourceStart] = [Math.trunc(targetStart) || 0, Math.trunc(sourceStart) || 0];
    const lowestIndex = Math.min(targetStart, sourceStart, sourceEnd);
    if (lowestIndex < 0) throw outOfRange("index", ">= 0", lowestIndex);
    const length = Math.min(Math.min(Math.trunc(sourceEnd), this.length) - sourceStart, target.length - targetStart);
    if (!(length > 0)) return 0;
    target.set(length === this.length ? this : subarray.call(this, sourceStart, sourceStart + length), targetStart);
    return length;
  },
  equals(this: Uint8Array, other: Uint8Array): boolean {
    return compareBytes(this, other) === 0;
  },
  fill(this: Uint8Array, value: unknown, ...rest: unknown[]): Uint8Array {
    if (typeof value === "number" && rest.length === 0) return fillWithByte.call(this, value);
    return Reflect.apply(fillWithAnyValue, this, [toNeedle(value), ...rest]);
  },
  indexOf(this: Uint8Array, value: unknown, offset?: number | string, encoding?: string): number {
    if (typeof offset === "string") [offset, encoding] = [0, offset];
    if (typeof value === "number") return indexOfByte.call(this, value & 255, offset);
    const needle = typeof value === "string" ? getEncoding(encoding).encode(value) : value;
    if (!(needle instanceof Uint8Array) || findEncoding(encoding) === utf16le) {
      // The package reads UTF-16 in pairs of bytes, and fails at an odd one.
      const haystack = needle instanceof Uint8Array ? subarray.call(this, 0, this.length & ~1) : this;
      return Reflect.apply(indexOfAnyValue, haystack, [toNeedle(value), offset, encoding]);
    }
    const haystack = offset ? subarray.call(this, offset) : this;
    const index = native.findBytes(haystack, needle);
    return index < 0 ? index : index + this.length - haystack.length;
  },
  lastIndexOf(this: Uint8Array, value: unknown, ...rest: unknown[]): number {
    return Reflect.apply(lastIndexOfAnyValue, this, [toNeedle(value), ...rest]);
  },
});

for (const name of ["readBigUInt64BE", "readBigUInt64LE", "writeBigUInt64BE", "writeBigUInt64LE"]) {
  Reflect.set(FastBuffer.prototype, name.replace("UInt", "Uint"), Reflect.get(FastBuffer.prototype, name));
}

// Undocumented, but parsers and database drivers call them.
for (const name of ["utf8", "latin1", "ascii", "hex", "base64", "base64url", "ucs2"]) {
  Object.assign(FastBuffer.prototype, {
    [`${name}Slice`](this: Uint8Array, start?: number, end?: number): string {
      return toString.call(this, name, start, end);
    },
    [`${name}Write`](this: Uint8Array, text: string, offset = 0, maxLength = Infinity): number {
      return writeString(this, text, offset, maxLength, name);
    },
  });
}

function toBytes(input: ArrayBuffer | ArrayBufferView): Uint8Array {
  return ArrayBuffer.isView(input) ? wrap(input) : new Uint8Array(input);
}

function transcode(source: Uint8Array, fromEncoding: string, toEncoding: string): Uint8Array {
  const [from, to] = [findEncoding(fromEncoding), findEncoding(toEncoding)];
  if (!from || !to) throw createError(Error, "U_ILLEGAL_ARGUMENT_ERROR", "Unable to transcode Buffer");
  const unmappable = to === ENCODINGS.ascii ? /[\u0080-\u{10ffff}]/gu : /[\u0100-\u{10ffff}]/gu;
  const text = decode(source, fromEncoding);
  return wrap(to.encode(to === utf8 || to === utf16le ? text : text.replace(unmappable, "?")));
}

export default {
  Buffer,
  Blob,
  File,
  atob,
  btoa,
  INSPECT_MAX_BYTES,
  kMaxLength: MAX_LENGTH,
  kStringMaxLength: MAX_STRING_LENGTH,
  constants: { MAX_LENGTH, MAX_STRING_LENGTH },
  isUtf8: (input: ArrayBuffer | ArrayBufferView): boolean => native.isUtf8(toBytes(input)),
  isAscii: (input: ArrayBuffer | ArrayBufferView): boolean => toBytes(input).every((byte) => byte < 128),
  transcode,
};

// The character encodings of `Buffer`.
import { type Bytes, core, native } from "../../native.ts";
import { createError } from "./errors.ts";

export interface Encoding {
  encode(text: string): Bytes;
  /** Returns `undefined` if the result is too long for a string. */
  decode(bytes: Uint8Array): string | undefined;
}

/** Up to this length, a loop over ASCII text is faster than a native call. */
const MAX_LOOPED_LENGTH = 40;

const encoder = new TextEncoder();
const { toBase64, toHex } = Uint8Array.prototype;

/** Like Node, it accepts both alphabets, skips any other character, and stops at padding. */
function encodeBase64(text: string): Bytes {
  try {
    return Uint8Array.fromBase64(text, { alphabet: text.includes("-") || text.includes("_") ? "base64url" : "base64" });
  } catch {
    const digits = text
      .split("=", 1)[0]!
      .replaceAll("-", "+")
      .replaceAll("_", "/")
      .replace(/[^A-Za-z\d+/]/g, "");
    return Uint8Array.fromBase64(digits.length % 4 === 1 ? digits.slice(0, -1) : digits);
  }
}

/** Like Node, it stops at the first invalid pair of digits. */
function encodeHex(text: string): Bytes {
  try {
    return Uint8Array.fromHex(text);
  } catch {
    const invalidIndex = text.search(/[^\da-f]/i);
    return Uint8Array.fromHex(text.slice(0, (invalidIndex < 0 ? text.length : invalidIndex) & ~1));
  }
}

function encodeUtf16(text: string): Bytes {
  const units = new Uint16Array(text.length);
  for (let index = 0; index < text.length; index++) units[index] = text.charCodeAt(index);
  return new Uint8Array(units.buffer);
}

/** `TextDecoder` would replace lone surrogates, which Node keeps. */
function decodeUtf16(bytes: Uint8Array): string {
  const CHUNK_UNITS = 8192;
  const units = new Uint16Array(new Uint8Array(bytes).buffer, 0, bytes.length >> 1);
  let text = "";
  for (let index = 0; index < units.length; index += CHUNK_UNITS) {
    text += Reflect.apply(String.fromCharCode, undefined, units.subarray(index, index + CHUNK_UNITS));
  }
  return text;
}

/** Writes as many whole characters as fit between `start` and `end`, and returns the number of bytes. */
export function writeUtf8(text: string, target: Uint8Array, start: number, end: number): number {
  if (text.length <= MAX_LOOPED_LENGTH && text.length <= end - start) {
    let index = 0;
    for (let unit; index < text.length && (unit = text.charCodeAt(index)) < 128; index++) target[start + index] = unit;
    if (index === text.length) return index;
  }
  return encoder.encodeInto(text, new Uint8Array(target.buffer, target.byteOffset + start, end - start)).written;
}

export const utf8: Encoding = { encode: core.encode, decode: native.decodeUtf8 };
export const utf16le: Encoding = { encode: encodeUtf16, decode: decodeUtf16 };
const latin1: Encoding = { encode: native.encodeLatin1, decode: native.decodeLatin1 };

export const ENCODINGS: Record<string, Encoding> = Object.setPrototypeOf(
  {
    utf8,
    "utf-8": utf8,
    latin1,
    binary: latin1,
    ascii: { encode: latin1.encode, decode: (bytes) => latin1.decode(new Uint8Array(bytes).map((byte) => byte & 127)) },
    hex: { encode: encodeHex, decode: (bytes) => toHex.call(bytes) },
    base64: { encode: encodeBase64, decode: (bytes) => toBase64.call(bytes) },
    base64url: {
      encode: encodeBase64,
      decode: (bytes) => toBase64.call(bytes, { alphabet: "base64url", omitPadding: true }),
    },
    utf16le,
    "utf-16le": utf16le,
    ucs2: utf16le,
    "ucs-2": utf16le,
  } satisfies Record<string, Encoding>,
  null,
);

export function findEncoding(name: unknown): Encoding | undefined {
  return ENCODINGS[name as string] ?? ENCODINGS[String(name).toLowerCase()];
}

/** UTF-8 is the default. */
export function getEncoding(name: unknown): Encoding {
  const encoding = name ? findEncoding(name) : utf8;
  if (!encoding) throw createError(TypeError, "ERR_UNKNOWN_ENCODING", `Unknown encoding: ${String(name)}`);
  return encoding;
}

export function decode(bytes: Uint8Array, encodingName?: unknown): string {
  const text = getEncoding(encodingName).decode(bytes);
  if (text === undefined) throw createError(Error, "ERR_STRING_TOO_LONG", `${bytes.length} bytes exceed a string`);
  return text;
}

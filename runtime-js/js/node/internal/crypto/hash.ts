import type { Buffer } from "node:buffer";
import type { TransformCallback } from "node:stream";
import { type Handle, primitives } from "../../../lazy/primitives.ts";
import { viewBytes } from "../../../web/bytes.ts";
import { encodeOutput, toBuffer, toBytes } from "../bytes.ts";
import { createError, invalidArgumentType } from "../errors.ts";
import { toFunctionConstructor } from "../function-constructor.ts";
import { resolveSecretKey } from "./key-object.ts";
import { LazyTransform } from "./lazy-transform.ts";

interface HashOptions {
  outputLength?: number;
  outputEncoding?: string;
  encoding?: string;
}

export const HASH_NAMES = ["md5", "ripemd160", "sha1", "sha224", "sha256", "sha384", "sha512", "sha512-256"]
  .concat(["sha3-224", "sha3-256", "sha3-384", "sha3-512", "shake128", "shake256"])
  .toSorted();

const DEFAULT_OUTPUT_LENGTHS: Record<string, number> = { shake128: 16, shake256: 32 };

/** Maps OpenSSL's aliases, such as `SHA-256`, `RSA-SHA256` and `sha256WithRSAEncryption`, to one of `HASH_NAMES`. */
export function normalizeHashName(name: unknown): string {
  if (typeof name !== "string") throw invalidArgumentType("algorithm", "string", name);
  if (HASH_NAMES.includes(name)) return name;
  const bareName = name.toLowerCase().replace(/^rsa-|^ecdsa-with-|withrsa(encryption)?$/g, "");
  return bareName
    .replace(/^(shake|sha)2?-/, "$1")
    .replace("/", "-")
    .replace(/^(rmd160|ripemd)$/, "ripemd160");
}

/** Leaves a UTF-8 string to `primitives`, which saves a buffer. */
export function toData(data: unknown, encoding?: string): Uint8Array | string {
  return typeof data === "string" && (!encoding || encoding === "utf8") ? data : toBytes(data, "data", encoding);
}

export class HashBase extends LazyTransform {
  declare _hash: Handle<"hash"> | undefined;
  declare _outputLength: number | undefined;

  update(data: unknown, encoding?: string): this {
    primitives.updateHash(getHandle(this), toData(data, encoding));
    return this;
  }

  digest(encoding?: string): Buffer | string {
    const bytes = primitives.finishHash(getHandle(this), this._outputLength);
    this._hash = undefined;
    return encodeOutput(bytes, encoding);
  }

  override _transform(chunk: Buffer, _encoding: string, callback: TransformCallback): void {
    this.update(chunk);
    callback();
  }

  /** Leaves `digest` usable, since programs call it after piping into the hash. */
  override _flush(callback: TransformCallback): void {
    callback(null, this._hash && toBuffer(primitives.finishHash(this._hash, this._outputLength)));
  }
}

function getHandle(hash: HashBase): Handle<"hash"> {
  if (!hash._hash) throw createError(Error, "ERR_CRYPTO_HASH_FINALIZED", "Digest already called");
  return hash._hash;
}

class HashDefinition extends HashBase {
  copy(options?: HashOptions): HashBase {
    return new Hash(this, options);
  }
}

export const Hash = toFunctionConstructor(
  "Hash",
  HashDefinition,
  (hash: HashBase, algorithm: unknown, options?: HashOptions) => {
    if (algorithm instanceof HashBase) {
      hash._hash = primitives.copyHash(getHandle(algorithm));
      hash._outputLength = options?.outputLength ?? algorithm._outputLength;
    } else {
      const name = normalizeHashName(algorithm);
      hash._hash = primitives.createHash(name);
      hash._outputLength = options?.outputLength ?? DEFAULT_OUTPUT_LENGTHS[name];
    }
  },
);

export const Hmac = toFunctionConstructor(
  "Hmac",
  class extends HashBase {},
  (hmac: HashBase, algorithm: string, key: unknown, options?: HashOptions) => {
    hmac._hash = primitives.createHmac(normalizeHashName(algorithm), resolveSecretKey(key, options?.encoding));
  },
);

export function computeHash(algorithm: string, data: unknown, options: string | HashOptions = {}): Buffer | string {
  const { outputEncoding = "hex", outputLength } = typeof options === "string" ? { outputEncoding: options } : options;
  const name = normalizeHashName(algorithm);
  return encodeOutput(
    primitives.digest(name, toData(data), outputLength ?? DEFAULT_OUTPUT_LENGTHS[name]),
    outputEncoding,
  );
}

export function getHashes(): string[] {
  return [...["MD5", "SHA1", "SHA256", "SHA384", "SHA512"].map((name) => `RSA-${name}`), ...HASH_NAMES];
}

export function timingSafeEqual(left: unknown, right: unknown): boolean {
  const leftBytes = viewBytes(left, "buf1");
  const rightBytes = viewBytes(right, "buf2");
  if (leftBytes.length === rightBytes.length) return primitives.timingSafeEqual(leftBytes, rightBytes);
  throw createError(RangeError, "ERR_CRYPTO_TIMING_SAFE_EQUAL_LENGTH", "Input buffers must have the same byte length");
}

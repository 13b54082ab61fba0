import type { Buffer } from "node:buffer";
import type { TransformCallback } from "node:stream";
import { StringDecoder } from "node:string_decoder";
import { type Handle, primitives } from "../../../lazy/primitives.ts";
import { toBuffer, toBytes } from "../bytes.ts";
import { createError } from "../errors.ts";
import { toFunctionConstructor } from "../function-constructor.ts";
import { toData } from "./hash.ts";
import { resolveSecretKey } from "./key-object.ts";
import { LazyTransform } from "./lazy-transform.ts";

interface CipherOptions {
  authTagLength?: number;
  encoding?: string;
}

interface CipherInfo {
  name: string;
  mode: string;
  keyLength: number;
  ivLength?: number;
  blockSize: number;
}

const TAG_BYTES = 16;
const GCM_TAG_LENGTHS = [4, 8, 12, 13, 14, 15, 16];
const AES_MODES = {
  cbc: { ivLength: 16, blockSize: 16 },
  cfb: { ivLength: 16, blockSize: 1 },
  ctr: { ivLength: 16, blockSize: 1 },
  ecb: { blockSize: 16 },
  gcm: { ivLength: 12, blockSize: 1 },
  wrap: { ivLength: 8, blockSize: 8 },
};

export const CIPHERS = new Map<string, CipherInfo>([
  ["chacha20-poly1305", { name: "chacha20-poly1305", mode: "stream", keyLength: 32, ivLength: 12, blockSize: 1 }],
]);
for (const bits of [128, 192, 256]) {
  for (const [mode, sizes] of Object.entries(AES_MODES)) {
    const name = mode === "wrap" ? `id-aes${bits}-wrap` : `aes-${bits}-${mode}`;
    const alias = { cbc: `aes${bits}`, gcm: `id-aes${bits}-gcm`, wrap: `aes${bits}-wrap` }[mode] ?? name;
    for (const key of [name, alias]) CIPHERS.set(key, { name, mode, keyLength: bits / 8, ...sizes });
  }
}

export class CipherBase extends LazyTransform {
  declare _cipher: Handle<"cipher"> | undefined;
  declare _isEncrypting: boolean;
  declare _isPadded: boolean;
  /** 0 unless the cipher is authenticated. */
  declare _tagLength: number;
  declare _tag: Uint8Array | undefined;
  /** Keeps a character or a Base64 group whole across calls. */
  declare _decoder: StringDecoder | undefined;

  update(data: unknown, inputEncoding?: string, outputEncoding?: string): Buffer | string {
    const output = toBuffer(primitives.updateCipher(getHandle(this, "update"), toData(data, inputEncoding)));
    return getDecoder(this, outputEncoding)?.write(output) ?? output;
  }

  final(outputEncoding?: string): Buffer | string {
    const cipher = getHandle(this, "final");
    this._cipher = undefined;
    let output = toBuffer(primitives.finishCipher(cipher, this._isPadded, this._tag));
    if (this._isEncrypting && this._tagLength > 0) {
      this._tag = output.subarray(-TAG_BYTES).subarray(0, this._tagLength);
      output = output.subarray(0, -TAG_BYTES);
    }
    return getDecoder(this, outputEncoding)?.end(output) ?? output;
  }

  setAutoPadding(isPadded?: boolean): this {
    getHandle(this, "setAutoPadding");
    this._isPadded = Boolean(isPadded ?? true);
    return this;
  }

  setAAD(data: unknown, options?: CipherOptions): this {
    primitives.addAuthenticatedData(getHandle(this, "setAAD"), toBytes(data, "buffer", options?.encoding));
    return this;
  }

  getAuthTag(): Buffer {
    if (!this._isEncrypting || !this._tag) throw createStateError("getAuthTag");
    return toBuffer(new Uint8Array(this._tag));
  }

  setAuthTag(tag: unknown, encoding?: string): this {
    if (this._isEncrypting || !this._cipher || this._tag || this._tagLength === 0) throw createStateError("setAuthTag");
    const bytes = new Uint8Array(toBytes(tag, "buffer", encoding));
    checkTagLength(bytes.length, [this._tagLength]);
    this._tag = bytes;
    return this;
  }

  override _transform(chunk: Buffer, _encoding: string, callback: TransformCallback): void {
    callback(null, this.update(chunk));
  }

  override _flush(callback: TransformCallback): void {
    try {
      this.push(this.final());
    } catch (error) {
      return callback(error as Error);
    }
    callback();
  }
}

function createStateError(operation: string): Error {
  return createError(Error, "ERR_CRYPTO_INVALID_STATE", `Invalid state for operation ${operation}`);
}

function getHandle(cipher: CipherBase, operation: string): Handle<"cipher"> {
  if (!cipher._cipher) throw createStateError(operation);
  return cipher._cipher;
}

function getDecoder(cipher: CipherBase, encoding: string | undefined): StringDecoder | undefined {
  return encoding && encoding !== "buffer"
    ? (cipher._decoder ??= new StringDecoder(encoding as BufferEncoding))
    : undefined;
}

function checkTagLength(length: number, allowedLengths: number[]): number {
  if (allowedLengths.includes(length)) return length;
  throw createError(TypeError, "ERR_CRYPTO_INVALID_AUTH_TAG", `Invalid authentication tag length: ${length}`);
}

function defineCipher(className: string, isEncrypting: boolean) {
  function initialize(cipher: CipherBase, name: string, key: unknown, iv: unknown, options?: CipherOptions): void {
    const info = CIPHERS.get(String(name).toLowerCase());
    if (!info) throw createError(Error, "ERR_CRYPTO_UNKNOWN_CIPHER", `Unknown cipher: ${name}`);
    const keyBytes = resolveSecretKey(key, options?.encoding);
    if (keyBytes.length !== info.keyLength)
      throw createError(RangeError, "ERR_CRYPTO_INVALID_KEYLEN", "Invalid key length");
    const mode = info.mode === "stream" ? info.name : info.mode;
    cipher._cipher = primitives.createCipher(mode, keyBytes, iv === null ? undefined : toBytes(iv, "iv"), isEncrypting);
    cipher._isEncrypting = isEncrypting;
    cipher._isPadded = true;
    const allowedLengths = { gcm: GCM_TAG_LENGTHS, stream: [TAG_BYTES] }[info.mode];
    cipher._tagLength = allowedLengths ? checkTagLength(options?.authTagLength ?? TAG_BYTES, allowedLengths) : 0;
  }
  return toFunctionConstructor(className, class extends CipherBase {}, initialize);
}

export const Cipheriv = defineCipher("Cipheriv", true);
export const Decipheriv = defineCipher("Decipheriv", false);

export const getCipherInfo = (name: string): unknown => structuredClone(CIPHERS.get(String(name).toLowerCase()));
export const getCiphers = (): string[] => [...CIPHERS.keys()].toSorted();

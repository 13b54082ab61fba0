import type { Buffer } from "node:buffer";
import { primitives } from "../../../lazy/primitives.ts";
import { toBuffer, toBytes } from "../bytes.ts";
import { createError } from "../errors.ts";
import { normalizeHashName } from "./hash.ts";
import { resolveSecretKey } from "./key-object.ts";
import { checkInteger } from "./random.ts";

const DEFAULT_SCRYPT_MEMORY_BYTES = 32 << 20;

export function pbkdf2Sync(
  password: unknown,
  salt: unknown,
  iterations: number,
  length: number,
  digest: string,
): Buffer {
  const inputs = [toBytes(password, "password"), toBytes(salt, "salt")] as const;
  const counts = [checkInteger(iterations, "iterations", 1), checkInteger(length, "keylen")] as const;
  return toBuffer(primitives.derivePbkdf2(normalizeHashName(digest), ...inputs, ...counts));
}

export function hkdfSync(digest: string, key: unknown, salt: unknown, info: unknown, length: number): ArrayBuffer {
  const inputs = [resolveSecretKey(key), toBytes(salt, "salt"), toBytes(info, "info")] as const;
  return primitives.deriveHkdf(normalizeHashName(digest), ...inputs, checkInteger(length, "length")).buffer;
}

export function scryptSync(
  password: unknown,
  salt: unknown,
  length: number,
  options: Record<string, number> = {},
): Buffer {
  const cost = checkInteger(options.N || options.cost || 16384, "N");
  const blockSize = checkInteger(options.r || options.blockSize || 8, "r");
  const parallelization = checkInteger(options.p || options.parallelization || 1, "p");
  if (128 * blockSize * (cost + parallelization + 2) > (options.maxmem || DEFAULT_SCRYPT_MEMORY_BYTES)) {
    throw createError(RangeError, "ERR_CRYPTO_INVALID_SCRYPT_PARAMS", "Invalid scrypt params: memory limit exceeded");
  }
  const inputs = [toBytes(password, "password"), toBytes(salt, "salt")] as const;
  return toBuffer(primitives.deriveScrypt(...inputs, cost, blockSize, parallelization, checkInteger(length, "keylen")));
}

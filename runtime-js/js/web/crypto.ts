// The `crypto` global and `Math.random`. All randomness comes from the kernel, after the fork.
import { loadLazyModule } from "../builtins.ts";
import { denoWeb, native } from "../native.ts";
import { viewBytes } from "./bytes.ts";

type SubtleModule = typeof import("../lazy/crypto/subtle.ts");

const POOL_BYTES = 4096;
const MAX_RANDOM_BYTES = 65536;

const { QuotaExceededError } = denoWeb<{ QuotaExceededError: ErrorConstructor }>("01_dom_exception");

let pool: Uint32Array | undefined;
let unusedWordCount = 0;

function takeRandomWord(): number {
  if (unusedWordCount === 0) {
    pool = new Uint32Array(native.randomBytes(POOL_BYTES).buffer);
    unusedWordCount = pool.length;
  }
  return pool![--unusedWordCount]!;
}

export function random(): number {
  return ((takeRandomWord() >>> 11) * 2 ** 32 + takeRandomWord()) / 2 ** 53;
}

let hexByByte: string[] | undefined;

/** Returns four digits for the low 16 bits of `word`. */
function toHex(word: number): string {
  hexByByte ??= Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, "0"));
  return hexByByte[(word >> 8) & 255]! + hexByByte[word & 255]!;
}

let subtleModule: SubtleModule | undefined;

export function loadSubtleModule(): SubtleModule {
  return (subtleModule ??= loadLazyModule<SubtleModule>("lazy/crypto/subtle.ts"));
}

export class Crypto {
  constructor() {
    throw new TypeError("Illegal constructor");
  }

  get subtle(): SubtleModule["subtle"] {
    return loadSubtleModule().subtle;
  }

  getRandomValues<View extends ArrayBufferView>(view: View): View {
    if (!ArrayBuffer.isView(view) || !/int/i.test(Object.prototype.toString.call(view))) {
      throw new DOMException("getRandomValues needs a typed array of integers", "TypeMismatchError");
    }
    if (view.byteLength > MAX_RANDOM_BYTES) {
      throw new QuotaExceededError(`getRandomValues fills at most ${MAX_RANDOM_BYTES} bytes`);
    }
    viewBytes(view).set(native.randomBytes(view.byteLength));
    return view;
  }

  randomUUID(): string {
    // The words of a version 4 UUID, each written as two groups of 16 bits.
    const first = takeRandomWord();
    const second = (takeRandomWord() & ~0xf000) | 0x4000;
    const third = (takeRandomWord() >>> 2) | (1 << 31);
    const fourth = takeRandomWord();
    const head = `${toHex(first >> 16)}${toHex(first)}-${toHex(second >> 16)}-${toHex(second)}`;
    return `${head}-${toHex(third >> 16)}-${toHex(third)}${toHex(fourth >> 16)}${toHex(fourth)}`;
  }

  get [Symbol.toStringTag](): string {
    return "Crypto";
  }
}

export const crypto: Crypto = Object.create(Crypto.prototype);

import { defineLazyProperty } from "../builtins.ts";
import { crypto as webcrypto } from "../web/crypto.ts";
import { type AnyFunction, deferExports, deferFunction, deferFunctions, loadInternal } from "./internal/deferred.ts";
import { checkFunction, type CodedError, defineUnsupported } from "./internal/errors.ts";

const UNSUPPORTED_NAMES = `Certificate DiffieHellman DiffieHellmanGroup argon2 argon2Sync checkPrime checkPrimeSync
  createDiffieHellman createDiffieHellmanGroup decapsulate encapsulate generatePrime generatePrimeSync getDiffieHellman
  createMac parsePKCS12 secureHeapUsed setEngine setFips`.split(/\s+/);
/** The classes of each file in `internal/`. */
const CLASS_NAMES = {
  "crypto/certificate": ["X509Certificate"],
  "crypto/cipher": ["Cipheriv", "Decipheriv"],
  "crypto/hash": ["Hash", "Hmac"],
  "crypto/key-generation": ["ECDH"],
  "crypto/key-object": ["KeyObject"],
  "crypto/signature": ["Sign", "Verify"],
};

/** The work is done during the call, since there is no other thread. An invalid argument throws, as in Node. */
function withCallback(run: AnyFunction, toArguments = (result: any): unknown[] => [result]): AnyFunction {
  return (...args) => {
    const callback = args.pop();
    checkFunction(callback, "callback");
    try {
      setImmediate(callback, null, ...toArguments(run(...args)));
    } catch (error) {
      if (/^ERR_(INVALID_ARG|OUT_OF_RANGE|CRYPTO_INVALID)/.test((error as CodedError).code)) throw error;
      setImmediate(callback, error);
    }
  };
}

function withOptionalCallback(run: AnyFunction): AnyFunction {
  const runWithCallback = withCallback(run);
  return (...args) => (typeof args.at(-1) === "function" ? runWithCallback(...args) : run(...args));
}

function createFactory(className: string): AnyFunction {
  // Not an arrow function, since some packages call it with `new`.
  return function (...args) {
    return new crypto[className](...args);
  };
}

const derivation = deferFunctions("crypto/key-derivation", ["hkdfSync", "pbkdf2Sync", "scryptSync"]);
const generation = deferFunctions("crypto/key-generation", ["generateKeyPairSync", "generateKeySync"]);
const randomFillSync = deferFunction("crypto/random", "randomFillSync");
const randomBytes = withOptionalCallback(deferFunction("crypto/random", "randomBytesSync"));
const generateKeyPair = Object.assign(
  withCallback(generation.generateKeyPairSync!, ({ publicKey, privateKey }) => [publicKey, privateKey]),
  {
    [Symbol.for("nodejs.util.promisify.custom")]: async (...args: unknown[]) =>
      generation.generateKeyPairSync!(...args),
  },
);

const crypto: Record<string, any> = {
  ...defineUnsupported("crypto", UNSUPPORTED_NAMES),
  ...derivation,
  ...generation,
  ...deferFunctions("crypto/cipher", ["getCipherInfo", "getCiphers"]),
  ...deferFunctions("crypto/hash", ["getHashes", "timingSafeEqual"]),
  ...deferFunctions("crypto/key-import", ["createPrivateKey", "createPublicKey", "createSecretKey"]),
  ...deferFunctions("crypto/signature", ["privateDecrypt", "privateEncrypt", "publicDecrypt", "publicEncrypt"]),
  createCipheriv: createFactory("Cipheriv"),
  createDecipheriv: createFactory("Decipheriv"),
  createECDH: createFactory("ECDH"),
  createHash: createFactory("Hash"),
  createHmac: createFactory("Hmac"),
  createSign: createFactory("Sign"),
  createVerify: createFactory("Verify"),
  diffieHellman: withOptionalCallback(deferFunction("crypto/key-generation", "diffieHellman")),
  generateKey: withCallback(generation.generateKeySync!),
  generateKeyPair,
  getCurves: () => Object.values(loadInternal("crypto/key-object").CURVE_NAMES),
  getFips: () => 0,
  /** Packages call it to find out whether `createMac` works. */
  getMacs: (): string[] => [],
  getRandomValues: webcrypto.getRandomValues,
  hash: deferFunction("crypto/hash", "computeHash"),
  hkdf: withCallback(derivation.hkdfSync!),
  pbkdf2: withCallback(derivation.pbkdf2Sync!),
  pseudoRandomBytes: randomBytes,
  randomBytes,
  randomFill: withCallback(randomFillSync),
  randomFillSync,
  randomInt: withOptionalCallback(deferFunction("crypto/random", "randomIntSync")),
  randomUUID: webcrypto.randomUUID,
  randomUUIDv7: deferFunction("crypto/random", "randomUUIDv7"),
  scrypt: withCallback(derivation.scryptSync!),
  sign: withOptionalCallback(deferFunction("crypto/signature", "signMessage")),
  verify: withOptionalCallback(deferFunction("crypto/signature", "verifyMessage")),
  webcrypto,
};
for (const [file, names] of Object.entries(CLASS_NAMES)) deferExports(crypto, file, names);
deferExports(crypto, "crypto/constants", ["constants"]);
defineLazyProperty(crypto, "subtle", () => webcrypto.subtle);

export default crypto;

// Turns whatever Node accepts as an asymmetric key into a handle.
import { importJwk, parsePem, type PemBlock } from "../../../lazy/crypto/key-encoding.ts";
import { type DerFormat, type KeyHandle, primitives } from "../../../lazy/primitives.ts";
import { core } from "../../../native.ts";
import { concatenateBytes, isBufferSource } from "../../../web/bytes.ts";
import { toBytes } from "../bytes.ts";
import { createError, invalidArgumentType, invalidArgumentValue, unsupported } from "../errors.ts";
import { createKeyTypeError, getKeyKind, getKeyMaterial, KeyObject, PEM_FORMATS } from "./key-object.ts";

export interface KeyInput {
  key?: unknown;
  format?: string;
  type?: string;
  passphrase?: unknown;
  encoding?: string;
  asymmetricKeyType?: string;
  namedCurve?: string;
}

/** A key can be given alone, or as `key` in an object that also has the operation's options. */
export function toKeyInput<Options extends object = object>(input: unknown): KeyInput & Partial<Options> {
  const isBareKey = typeof input !== "object" || input === null || isBufferSource(input) || getKeyMaterial(input);
  return (isBareKey ? { key: input } : input) as KeyInput & Partial<Options>;
}

export function resolvePrivateKey(input: unknown): KeyHandle {
  const key = resolveKey(toKeyInput(input), true);
  if (primitives.isPrivateKey(key)) return key;
  throw createKeyTypeError("public", "private");
}

/** Also accepts a private key or a certificate. */
export function resolvePublicKey(input: unknown): KeyHandle {
  const key = resolveKey(toKeyInput(input), false);
  return primitives.isPrivateKey(key) ? primitives.getPublicKey(key) : key;
}

function resolveKey(input: KeyInput, needsPrivate: boolean): KeyHandle {
  const { key, format = "pem", type, passphrase, encoding } = input;
  const material = getKeyMaterial(key);
  if (material instanceof Uint8Array)
    throw createKeyTypeError("secret", needsPrivate ? "private" : "private or public");
  if (material) return material;
  if (format === "jwk") {
    if (typeof key !== "object" || key === null) throw invalidArgumentType("key.key", "object", key);
    return importJwk(needsPrivate ? key : { ...key, d: undefined });
  }
  if (format === "raw-public" || format === "raw-private") {
    const components = [...(format === "raw-private" ? [new Uint8Array()] : []), toBytes(key, "key", encoding)];
    return primitives.importKeyComponents(getKeyKind(input.asymmetricKeyType, input.namedCurve), components);
  }
  const passphraseBytes = passphrase == null ? undefined : toBytes(passphrase, "key.passphrase", encoding);
  if (format === "der") {
    if (!Object.values(PEM_FORMATS).includes(type as DerFormat)) throw invalidArgumentValue("options.type", type);
    return primitives.importKeyDer(type as DerFormat, toBytes(key, "key", encoding), passphraseBytes);
  }
  if (format !== "pem") throw invalidArgumentValue("options.format", format);
  const text = typeof key === "string" && !encoding ? key : core.decode(toBytes(key, "key", encoding));
  const block = parsePem(text).find(({ label }) =>
    needsPrivate ? label in PEM_FORMATS && label.includes("PRIVATE") : label in PEM_FORMATS || label === "CERTIFICATE",
  );
  if (!block)
    throw createError(
      Error,
      "ERR_OSSL_UNSUPPORTED",
      `the text contains no ${needsPrivate ? "private " : ""}key in PEM`,
    );
  if (block.label === "CERTIFICATE") {
    return primitives.importKeyDer("spki", Uint8Array.from(primitives.parseCertificate(block.der).publicKey));
  }
  const der = block.encryption ? decryptLegacyPem(block, passphraseBytes) : block.der;
  return primitives.importKeyDer(PEM_FORMATS[block.label]!, der, passphraseBytes);
}

/** OpenSSL derives the key with `EVP_BytesToKey`: chained MD5 of the passphrase and the IV's first 8 bytes. */
function decryptLegacyPem({ encryption, der }: PemBlock, passphrase: Uint8Array | undefined): Uint8Array {
  if (!passphrase) throw createError(TypeError, "ERR_MISSING_PASSPHRASE", "Passphrase required for encrypted key");
  const [, keyBits, ivHex] = /^AES-(128|192|256)-CBC,([\da-f]{32})$/i.exec(encryption!) ?? [];
  if (!ivHex) throw unsupported(`a key encrypted with ${encryption!.split(",")[0]}`, "convert it to PKCS #8");
  const iv = Uint8Array.fromHex(ivHex);
  const seed = concatenateBytes([passphrase, iv.subarray(0, 8)]);
  const firstHalf = primitives.digest("md5", seed);
  const key = concatenateBytes([firstHalf, primitives.digest("md5", concatenateBytes([firstHalf, seed]))]);
  const cipher = primitives.createCipher("cbc", key.subarray(0, Number(keyBits) / 8), iv, false);
  return concatenateBytes([primitives.updateCipher(cipher, der), primitives.finishCipher(cipher, true)]);
}

export const createPrivateKey = (key: unknown): KeyObject => new KeyObject(resolvePrivateKey(key));
export const createPublicKey = (key: unknown): KeyObject => new KeyObject(resolvePublicKey(key));
export const createSecretKey = (key: unknown, encoding?: string): KeyObject =>
  new KeyObject(new Uint8Array(toBytes(key, "key", encoding)));

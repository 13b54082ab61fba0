// The functions of `src/natives/primitives`. They throw an `Error` whose `code` is Node's for the same failure.
import { type Bytes, native } from "../native.ts";

declare const handleType: unique symbol;
/** An opaque object that owns a Rust value. */
export interface Handle<Type extends string> {
  [handleType]: Type;
}

export type KeyHandle = Handle<"key">;
export type KeyKind = "RSA" | "P-256" | "P-384" | "P-521" | "secp256k1" | "Ed25519" | "X25519";
export type DerFormat = "spki" | "pkcs8" | "pkcs1" | "sec1";
export type SignatureScheme = "pkcs1" | "pss" | "der" | "ieee-p1363";
export type RsaPadding = "oaep" | "pkcs1" | "none";
export type CodecName = "deflate" | "inflate" | `${"brotli" | "zstd"}${"Compress" | "Decompress"}`;
export type CodedError = Error & { code: string };
export type WebSocketMessage = string | Bytes | [closeCode: number, reason: string];
/** Header lists alternate names and values. The id 0 stands for the connection. */
export type Http2Event =
  | [streamId: number, type: "informational" | "response" | "responseWithoutBody" | "trailers", headers: string[]]
  | [streamId: number, type: "data", chunk: Bytes]
  | [streamId: number, type: "reset" | "goaway", errorCode: number]
  | [streamId: number, type: "end" | "written" | "pong" | "closed", error?: Error];

type View = ArrayBufferView;
/** A string is taken as UTF-8. */
type Data = View | string;
type LabelledValue = [label: string, value: string];

export interface CertificateFields {
  subject: LabelledValue[];
  issuer: LabelledValue[];
  alternativeNames: LabelledValue[];
  /** In seconds since 1970. */
  validFrom: number;
  validTo: number;
  serialNumber: number[];
  isAuthority: boolean;
  extendedKeyUsage: string[] | null;
  publicKey: number[];
  signedData: number[];
  signatureAlgorithm: string;
  signature: number[];
}

interface Primitives {
  closeHandle(handle: Handle<string>): void;
  timingSafeEqual(left: View, right: View): boolean;

  /** Only SHAKE uses `outputLength`. */
  digest(hashName: string, data: Data, outputLength?: number): Bytes;
  createHash(hashName: string): Handle<"hash">;
  createHmac(hashName: string, key: View): Handle<"hash">;
  updateHash(hash: Handle<"hash">, data: Data): void;
  copyHash(hash: Handle<"hash">): Handle<"hash">;
  finishHash(hash: Handle<"hash">, outputLength?: number): Bytes;
  derivePbkdf2(hashName: string, password: View, salt: View, iterations: number, length: number): Bytes;
  deriveHkdf(hashName: string, key: View, salt: View, info: View, length: number): Bytes;
  deriveScrypt(password: View, salt: View, N: number, r: number, p: number, length: number): Bytes;

  createCipher(mode: string, key: View, iv: View | undefined, isEncrypting: boolean): Handle<"cipher">;
  addAuthenticatedData(cipher: Handle<"cipher">, data: View): void;
  updateCipher(cipher: Handle<"cipher">, data: Data): Bytes;
  /** When an authenticated cipher encrypts, the last 16 bytes are its tag. */
  finishCipher(cipher: Handle<"cipher">, isPadded: boolean, expectedTag?: View): Bytes;

  generateKey(kind: string, modulusLength?: number, publicExponent?: number): KeyHandle;
  /** The components are `n, e, d?, p?, q?, dp?, dq?, qi?` for RSA, and `public, secret?` for a curve. */
  importKeyComponents(kind: string, components: View[]): KeyHandle;
  exportKeyComponents(key: KeyHandle): [Bytes, ...Bytes[]];
  importKeyDer(format: DerFormat, der: View, passphrase?: View): KeyHandle;
  exportKeyDer(key: KeyHandle, format: DerFormat, passphrase?: View): Bytes;
  getKeyKind(key: KeyHandle): KeyKind;
  isPrivateKey(key: KeyHandle): boolean;
  getPublicKey(key: KeyHandle): KeyHandle;
  /** `input` is the message for Ed25519, and its hash otherwise. */
  sign(key: KeyHandle, input: View, hashName: string, scheme: SignatureScheme, saltLength?: number): Bytes;
  verify(
    key: KeyHandle,
    input: View,
    hashName: string,
    scheme: SignatureScheme,
    saltLength: number | undefined,
    signature: View,
  ): boolean;
  encryptRsa(key: KeyHandle, data: View, padding: RsaPadding, hashName?: string, label?: View): Bytes;
  decryptRsa(key: KeyHandle, data: View, padding: RsaPadding, hashName?: string, label?: View): Bytes;
  deriveSharedSecret(privateKey: KeyHandle, publicKey: KeyHandle): Bytes;
  parseCertificate(der: View): CertificateFields;

  crc32(data: Data, checksum: number): number;
  /** `windowBits` is zlib's, for a window of 32 KiB. */
  deflateWhole(input: View, windowBits: number, level: number): Bytes;
  createCodec(name: CodecName, parameters: Int32Array, dictionary?: View): Handle<"codec">;
  runCodec(
    codec: Handle<"codec">,
    input: View,
    flushMode: number,
    maxOutputBytes: number,
  ): [output: Bytes, readCount: number, hasEnded: boolean];
  setCodecLevel(codec: Handle<"codec">, level: number): void;

  createTrustStore(certificates: View[]): Handle<"trustStore">;
  createTlsSession(
    serverName: string,
    alpnProtocols: View[],
    allowsTls12: boolean,
    allowsTls13: boolean,
    clientChain?: View[],
    clientKey?: View,
  ): Handle<"tls">;
  decryptTls(session: Handle<"tls">, input: View): [plaintext: Bytes, isHandshaking: boolean, hasPeerClosed: boolean];
  /** Returns all bytes to send, handshake messages included. `isLast` adds `close_notify`. */
  encryptTls(session: Handle<"tls">, plaintext?: View, isLast?: boolean): Bytes;
  getTlsParameters(session: Handle<"tls">): [version: string, cipherSuite?: string, alpnProtocol?: string];
  getTlsPeerChain(session: Handle<"tls">): Bytes[];
  /** Checks everything except the host name. */
  verifyTlsChain(session: Handle<"tls">, store: Handle<"trustStore">): void;

  createHttp2Connection(): Handle<"http2">;
  /** Processes `input` and the other calls since the last one. */
  advanceHttp2(connection: Handle<"http2">, input?: View): [Http2Event[], output: Bytes, maxStreamCount: number];
  /** Only one ping can be pending. */
  sendHttp2Ping(connection: Handle<"http2">): void;
  /** The event `closed` follows once every stream is closed. */
  closeHttp2Connection(connection: Handle<"http2">): void;
  openHttp2Stream(connection: Handle<"http2">, headers: View[], hasBody: boolean): number;
  /** The event `written` follows. */
  writeHttp2Stream(connection: Handle<"http2">, streamId: number, chunk: View | undefined, isLast?: boolean): void;
  sendHttp2Trailers(connection: Handle<"http2">, streamId: number, trailers: View[]): void;
  releaseHttp2Capacity(connection: Handle<"http2">, streamId: number, byteCount: number): void;
  /** With `errorCode`, it resets a stream that is still open. */
  closeHttp2Stream(connection: Handle<"http2">, streamId: number, errorCode?: number): void;

  createWebSocketCodec(maxMessageBytes: number): Handle<"websocket">;
  /** `output` has the responses to pings and to a close frame. */
  decodeWebSocket(
    codec: Handle<"websocket">,
    input: View,
  ): [messages: WebSocketMessage[], output: Bytes, error?: Error];
  encodeWebSocket(codec: Handle<"websocket">, message: Data): Bytes;
  encodeWebSocketClose(codec: Handle<"websocket">, code?: number, reason?: string): Bytes;
}

export const primitives = native.loadPrimitives() as Primitives;

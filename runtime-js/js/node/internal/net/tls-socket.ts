// `tls.TLSSocket`, for clients.
import { Buffer } from "node:buffer";
import process from "node:process";
import type { Duplex } from "node:stream";
import type { Transport } from "../../../lazy/net/tcp.ts";
import { TlsTransport } from "../../../lazy/net/tls.ts";
import { type CodedError, primitives } from "../../../lazy/primitives.ts";
import type { Bytes } from "../../../native.ts";
import { type LegacyCertificate, X509Certificate } from "../crypto/certificate.ts";
import { toNodeError, unsupported } from "../errors.ts";
import { toFunctionConstructor } from "../function-constructor.ts";
import { checkServerIdentity, SecureContext, type SecureContextOptions } from "./secure-context.ts";
import { attachTransport, type ConnectOptions, Socket, type SocketDefinition } from "./socket.ts";

export interface TlsConnectOptions extends ConnectOptions, SecureContextOptions {
  socket?: Duplex;
  servername?: string;
  secureContext?: SecureContext;
  rejectUnauthorized?: boolean;
  isServer?: boolean;
  ALPNProtocols?: (string | Uint8Array)[] | Uint8Array;
  checkServerIdentity?: typeof checkServerIdentity;
}

export class TlsSocketDefinition extends Socket {
  declare encrypted: true;
  declare authorized: boolean;
  declare authorizationError: string | null;
  declare secureConnecting: boolean;
  declare alpnProtocol: string | false | null;
  declare servername: string | false | null;
  declare _tlsOptions: TlsConnectOptions & { secureContext: SecureContext };
  /** Set once the handshake is complete. */
  declare _tls: TlsTransport | undefined;

  override _onConnected(transport: Transport): void {
    performHandshake(this, transport).then(
      (tls) => process.nextTick(finishHandshake, this, tls),
      (error: Error) => this.destroy(toNodeError(error, "read")),
    );
  }

  getPeerCertificate(isDetailed = false): LegacyCertificate | object {
    const chain = this._tls ? primitives.getTlsPeerChain(this._tls.session).slice(0, isDetailed ? undefined : 1) : [];
    const certificates = chain.map((der) => new X509Certificate(der).toLegacyObject());
    if (isDetailed) {
      for (const [index, certificate] of certificates.entries()) {
        const isSelfIssued = JSON.stringify(certificate.subject) === JSON.stringify(certificate.issuer);
        certificate.issuerCertificate = isSelfIssued ? certificate : certificates[index + 1];
      }
    }
    return certificates[0] ?? {};
  }

  getPeerX509Certificate(): X509Certificate | undefined {
    return this._tls && new X509Certificate(primitives.getTlsPeerChain(this._tls.session)[0]!);
  }

  getProtocol(): string | null {
    return this._tls ? primitives.getTlsParameters(this._tls.session)[0] : null;
  }

  getCipher(): object | null {
    if (!this._tls) return null;
    const [version, name] = primitives.getTlsParameters(this._tls.session);
    return { name, standardName: name, version };
  }

  setServername(name: string): void {
    this._tlsOptions.servername = name;
  }

  /** Sessions are never resumed. */
  getSession(): undefined {
    return undefined;
  }

  setSession(): void {}

  isSessionReused(): boolean {
    return false;
  }

  /** rustls never renegotiates. */
  disableRenegotiation(): void {}

  setMaxSendFragment(): boolean {
    return false;
  }
}

// nock and msw patch this method of Node's, and then its private socket handles. Without an error here, they would let
// the requests that they should mock reach the real server.
Object.defineProperty(TlsSocketDefinition.prototype, "_wrapHandle", {
  configurable: true,
  get(): never {
    throw unsupported("intercepting Node's private socket handles", "replace globalThis.fetch, or use the test kit");
  },
});

function listAlpnProtocols(protocols: TlsConnectOptions["ALPNProtocols"] = []): Buffer[] {
  if (Array.isArray(protocols)) return protocols.map((protocol) => Buffer.from(protocol));
  // The wire format: each name follows its length.
  const end = 1 + protocols[0]!;
  return protocols.length > 0
    ? [Buffer.from(protocols.subarray(1, end)), ...listAlpnProtocols(protocols.subarray(end))]
    : [];
}

/** Rejects if the certificate is not trusted, unless `rejectUnauthorized` is `false`. */
async function performHandshake(socket: TlsSocketDefinition, transport: Transport): Promise<TlsTransport> {
  const options = socket._tlsOptions;
  const hostname = options.servername || options.host || socket._host || "localhost";
  const serverName = options.servername ?? hostname;
  const alpnProtocols = listAlpnProtocols(options.ALPNProtocols);
  const tls = new TlsTransport(transport, { ...options.secureContext.options, serverName, alpnProtocols });
  socket._handle = tls;
  const chainError = await tls.performHandshake();
  socket._tls = tls;
  socket.servername = options.servername || false;
  socket.alpnProtocol = primitives.getTlsParameters(tls.session)[2] ?? false;
  const checkIdentity = options.checkServerIdentity ?? checkServerIdentity;
  const error = chainError ?? checkIdentity(hostname, socket.getPeerCertificate(true) as LegacyCertificate);
  socket.authorized = !error;
  socket.authorizationError = error ? ((error as CodedError).code ?? error.message) : null;
  if (error && options.rejectUnauthorized !== false) throw error;
  return tls;
}

function finishHandshake(socket: TlsSocketDefinition, tls: TlsTransport): void {
  if (socket.destroyed) return;
  socket.secureConnecting = false;
  attachTransport(socket, tls);
  socket.emit("secureConnect");
  socket.emit("secure");
}

/** Lets TLS run over a socket that is already in use, as after `STARTTLS`, or over any other duplex stream. */
function createStreamTransport(stream: Duplex): Transport {
  const transport: Transport = {
    listener: undefined!,
    setReading: (isReading) => void (isReading ? stream.resume() : stream.pause()),
    write: (bytes) =>
      new Promise((resolve, reject) => stream.write(bytes, (error) => (error ? reject(error) : resolve()))),
    shutdown: () => new Promise((resolve) => stream.end(() => resolve())),
    close: () => void stream.destroy(),
  };
  // In Node, TLS takes the handle over, and earlier listeners never see the ciphertext.
  stream.removeAllListeners("data").removeAllListeners("readable");
  stream.on("data", (chunk: Bytes) => transport.listener.onData(chunk));
  stream.on("end", () => transport.listener.onEnd());
  stream.on("close", () => transport.listener.onEnd());
  stream.on("error", (error) => transport.listener.onError(error));
  return transport;
}

function wrapStream(socket: TlsSocketDefinition, stream: Duplex & Partial<Omit<SocketDefinition, keyof Duplex>>): void {
  function start(): void {
    const { localAddress, localPort, remoteAddress, remotePort, _host } = stream;
    Object.assign(socket, { localAddress, localPort, remoteAddress, remotePort, _host, connecting: false });
    socket._onConnected(createStreamTransport(stream));
  }
  if (!stream.connecting) return start();
  const fail = (error: Error): void => void socket.destroy(error);
  socket.connecting = true;
  socket.once("close", () => stream.destroy());
  stream.once("error", fail).once("connect", () => {
    stream.off("error", fail);
    start();
    socket.emit("connect");
  });
}

export const TLSSocket = toFunctionConstructor(
  "TLSSocket",
  TlsSocketDefinition,
  (socket: TlsSocketDefinition, stream?: Duplex, options: TlsConnectOptions = {}) => {
    if (options.isServer) throw unsupported("a TLSSocket with isServer");
    Socket.call(socket, options);
    const secureContext = options.secureContext ?? new SecureContext(options);
    Object.assign(socket, { encrypted: true, authorized: false, authorizationError: null, secureConnecting: true });
    Object.assign(socket, { alpnProtocol: null, servername: null, _tlsOptions: { ...options, secureContext } });
    if (stream) wrapStream(socket, stream);
  },
);

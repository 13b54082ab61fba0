// An HTTP/2 client. Many packages import this module only for its constants, so the rest loads on first use.
import * as constants from "npm:unenv/node/internal/http2/constants";
import type { TLSSocket } from "node:tls";
import { loadBuiltin, loadLazyModule } from "../builtins.ts";
import { createError, defineUnsupported } from "./internal/errors.ts";
import type { ClientHttp2Session } from "./internal/http2/session.ts";
import { defineServer } from "./internal/net/server.ts";

interface SessionOptions {
  protocol?: string;
  createConnection?(url: URL, options: SessionOptions): TLSSocket;
}

const loadSession = (): typeof import("./internal/http2/session.ts") =>
  loadLazyModule("node/internal/http2/session.ts");

function createConnection(url: URL, options: SessionOptions): TLSSocket {
  if (url.protocol !== "http:" && url.protocol !== "https:") {
    throw createError(Error, "ERR_HTTP2_UNSUPPORTED_PROTOCOL", `protocol "${url.protocol}" is unsupported.`);
  }
  const isSecure = url.protocol === "https:";
  const address = { host: url.hostname.replace(/^\[|\]$/g, ""), port: Number(url.port || (isSecure ? 443 : 80)) };
  const { connect: connectSocket } = loadBuiltin<typeof import("node:tls")>(isSecure ? "tls" : "net");
  return connectSocket({ ...address, ...options, ALPNProtocols: ["h2"] });
}

function connect(authority: string | URL, ...args: unknown[]): ClientHttp2Session {
  const options = (args.find((argument) => typeof argument === "object") ?? {}) as SessionOptions;
  const listener = args.find((argument) => typeof argument === "function") as (() => void) | undefined;
  const url = new URL(authority);
  const session = new (loadSession().ClientHttp2Session)(
    url,
    (options.createConnection ?? createConnection)(url, options),
  );
  return listener ? session.once("connect", listener) : session;
}

const { createServer } = defineServer("request") as { createServer: unknown };
const http2 = {
  connect,
  constants: { ...constants },
  createServer,
  createSecureServer: createServer,
  getDefaultSettings: (): object => ({ ...loadSession().DEFAULT_SETTINGS }),
  ...defineUnsupported("http2", ["Http2ServerRequest", "Http2ServerResponse", "performServerHandshake"]),
  ...defineUnsupported("http2", ["getPackedSettings", "getUnpackedSettings"]),
  sensitiveHeaders: Symbol.for("nodejs.http2.sensitiveHeaders"),
};

export default http2;

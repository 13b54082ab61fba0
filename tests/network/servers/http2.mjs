// The routes of the cleartext HTTP/2 server, which use frames that HTTP/1 lacks, and a gRPC echo service.
import { Server, ServerCredentials, status } from "@grpc/grpc-js";
import { constants } from "node:http2";
import { promisify } from "node:util";
import { ECHO_SERVICE } from "../grpc-service.mjs";

let sentBytes = 0;

const ROUTES = {
  "/echo"(stream) {
    let trailers = {};
    stream.on("trailers", (received) => (trailers = received)).on("wantTrailers", () => stream.sendTrailers(trailers));
    stream.additionalHeaders({ ":status": 103 });
    stream.respond({ "set-cookie": ["a", "b"], "x-text": "\xe9" }, { waitForTrailers: true });
    stream.pipe(stream);
  },
  "/empty": (stream) => stream.respond({ ":status": 204 }, { endStream: true }),
  "/refuse": (stream) => stream.close(constants.NGHTTP2_REFUSED_STREAM),
  "/early": (stream) => stream.end("early", () => stream.close()),
  "/silent"() {},
  "/goaway"(stream) {
    stream.session.close();
    stream.end("last");
  },
  async "/unending"(stream) {
    const chunk = Buffer.alloc(64 << 10);
    for (sentBytes = 0; !stream.closed; sentBytes += chunk.length) {
      await new Promise((resolve) => stream.write(chunk, resolve));
    }
  },
  "/sent-bytes": (stream) => stream.end(String(sentBytes)),
};

export function handleStream(stream, headers) {
  ROUTES[headers[":path"]](stream.on("error", () => {}));
}

/** Returns the port. */
export function startGrpc({ key, cert }) {
  const server = new Server();
  server.addService(ECHO_SERVICE, {
    say: ({ request }, respond) =>
      respond(request === "missing" ? { code: status.NOT_FOUND, details: request } : null, request),
    chat: (call) => call.on("data", (text) => call.write(text)).on("end", () => call.end()),
  });
  const identity = { private_key: Buffer.from(key), cert_chain: Buffer.from(cert) };
  return promisify(server.bindAsync).call(server, "127.0.0.1:0", ServerCredentials.createSsl(null, [identity]));
}

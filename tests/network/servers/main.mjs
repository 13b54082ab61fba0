// Starts the loopback servers of the suites, prints their ports and certificates as one line of JSON, and runs until
// its input closes. Usage: node main.mjs DIRECTORY [--postgres]
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import http from "node:http";
import http2 from "node:http2";
import net from "node:net";
import { join } from "node:path";
import tls from "node:tls";
import { WebSocketServer } from "ws";
import { handleRequest } from "./http.mjs";
import { handleStream, startGrpc } from "./http2.mjs";
import { startPostgres } from "./postgres.mjs";

const [directory, option] = process.argv.slice(2);

function createCertificate(name, ...options) {
  const files = ["-out", `${name}.pem`, "-keyout", `${name}.key`, "-subj", `/CN=${name}`];
  const request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256".split(" ");
  execFileSync("openssl", [...request, ...files, ...options], { cwd: directory, stdio: "pipe" });
  const read = (extension) => readFileSync(join(directory, `${name}.${extension}`), "utf8");
  return { cert: read("pem"), key: read("key") };
}

async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server.address().port;
}

const ignoreErrors = (socket) => socket.on("error", () => {});
const echo = (socket) => ignoreErrors(socket).pipe(socket);

function acceptWebSockets(server) {
  new WebSocketServer({ server, perMessageDeflate: { threshold: 0 } }).on("connection", (socket, request) => {
    ignoreErrors(socket).on("message", (data, isBinary) => {
      if (String(data) === "close") socket.close(4000, "requested é");
      else if (String(data) === "terminate") socket.terminate();
      else if (String(data) === "ping") socket.once("pong", () => socket.send("pong")).ping();
      else socket.send(data, { binary: isBinary });
    });
    if (request.url === "/greet") for (const text of ["hello", request.headers["x-name"]]) socket.send(text);
  });
  return server;
}

const names = ["-addext", "subjectAltName=DNS:localhost,DNS:site.test,IP:127.0.0.1"];
const ca = createCertificate("ca").cert;
const identity = createCertificate(
  "site",
  ...names,
  "-addext",
  "basicConstraints=CA:FALSE",
  "-CA",
  "ca.pem",
  "-CAkey",
  "ca.key",
);
const selfSigned = createCertificate("self-signed", ...names);
const postgres = option === "--postgres" ? await startPostgres(identity) : undefined;

const ports = {
  http: await listen(acceptWebSockets(http.createServer(handleRequest))),
  https: await listen(acceptWebSockets(http2.createSecureServer({ ...identity, allowHTTP1: true }, handleRequest))),
  selfSigned: await listen(http2.createSecureServer({ ...selfSigned, allowHTTP1: true }, handleRequest)),
  http2: await listen(http2.createServer({ settings: { maxConcurrentStreams: 10 } }).on("stream", handleStream)),
  grpc: await startGrpc(identity),
  echo: await listen(net.createServer({ allowHalfOpen: true }, echo)),
  reset: await listen(net.createServer((socket) => socket.once("data", () => socket.resetAndDestroy()))),
  mutualTls: await listen(
    tls.createServer({ ...identity, ca, requestCert: true, allowHalfOpen: true, ALPNProtocols: ["echo"] }, echo),
  ),
  postgres: postgres?.port,
};
console.log(JSON.stringify({ ports, ca, identity, selfSignedCertificate: selfSigned.cert }));

await once(process.stdin.resume(), "end");
await postgres?.stop();
process.exit();

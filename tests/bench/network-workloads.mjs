// Times networking, streams, cryptography and compression, as a plugin or as a script:
// RUNTIME network-workloads.mjs '{"port": PORT, "pattern": "REGEXP OF ROWS"}'
import { Buffer } from "node:buffer";
import crypto from "node:crypto";
import { once } from "node:events";
import http from "node:http";
import process from "node:process";
import readline from "node:readline";
import { PassThrough, Readable, Transform, Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import zlib from "node:zlib";

const MILLISECONDS_PER_CELL = 150;
const SCALES = [1, 10];

/** Returns the median time of `action` in milliseconds, after one call to warm up. */
async function measureMedian(action) {
  await action();
  const times = [];
  for (const deadline = performance.now() + MILLISECONDS_PER_CELL; times.length < 3 || performance.now() < deadline;) {
    const start = performance.now();
    await action();
    times.push(performance.now() - start);
  }
  return times.toSorted((left, right) => left - right)[times.length >> 1];
}

const repeat = (count, action) => async () => {
  for (let index = 0; index < count; index++) await action();
};

const repeatSync = (count, action) => () => {
  for (let index = 0; index < count; index++) action(index);
};

function checkLength(length, expectedLength) {
  if (length !== expectedLength) throw new Error(`received ${length} of ${expectedLength} bytes`);
}

async function download(origin, expectedLength) {
  const [response] = await once(http.get(`${origin}/${expectedLength}`), "response");
  let length = 0;
  response.on("data", (chunk) => (length += chunk.length));
  await once(response, "end");
  checkLength(length, expectedLength);
}

async function fetchBytes(origin, expectedLength) {
  checkLength((await (await fetch(`${origin}/${expectedLength}`)).bytes()).length, expectedLength);
}

function exchangeMessage(socket, message) {
  socket.send(message);
  return new Promise((resolve) => (socket.onmessage = resolve));
}

function createSource(chunk, count, objectMode = false) {
  return new Readable({
    objectMode,
    read() {
      this.push(count-- > 0 ? chunk : null);
    },
  });
}

const createSink = (objectMode = false) => new Writable({ objectMode, write: (_chunk, _encoding, done) => done() });

function createNetworkWorkloads(scale, { origin, socket, text }) {
  return {
    "`http.get`, 100 of 1 kB": repeat(100 * scale, () => download(origin, 1000)),
    "`http.get`, 1 MB": () => download(origin, text.length),
    "`fetch`, 100 of 1 kB": repeat(100 * scale, () => fetchBytes(origin, 1000)),
    "`fetch`, 1 MB": () => fetchBytes(origin, text.length),
    "`WebSocket`, 100 round trips": repeat(100 * scale, () => exchangeMessage(socket, "ping")),
    "`WebSocket`, 1 MB round trip": () => exchangeMessage(socket, text),
  };
}

function createStreamWorkloads(scale, { text }) {
  const createMapper = () => new Transform({ objectMode: true, transform: (row, _encoding, done) => done(null, row) });
  return {
    "`pipeline`, 10,000 chunks of 1 kB": () =>
      pipeline(createSource(text.subarray(0, 1000), 10_000 * scale), new PassThrough(), createSink()),
    "`pipeline`, 10,000 objects": () =>
      pipeline(createSource({}, 10_000 * scale, true), createMapper(), createSink(true)),
    "`readline`, 1 MB": () => once(readline.createInterface(createSource(text.subarray(0, 5e4), 20 * scale)), "close"),
  };
}

function createBufferWorkloads(scale, { text }) {
  const copy = Buffer.from(text);
  const record = Buffer.alloc(64);
  return {
    "`Buffer` from and to 10,000 short strings": repeatSync(10_000 * scale, (index) =>
      Buffer.from(`message number ${index}`).toString(),
    ),
    "`Buffer` write and read of 10,000 fields": repeatSync(10_000 * scale, (index) => {
      record.writeUInt32BE(index, 0);
      record.toString("utf8", 4, 4 + record.write("field value", 4));
      record.readUInt32BE(0);
    }),
    "`Buffer.concat`, 10,000 of 128 bytes": repeatSync(10_000 * scale, () => Buffer.concat([record, record])),
    "`Buffer` UTF-8 round trip, 1 MB": () => Buffer.from(text.toString()),
    "`Buffer` base64 round trip, 1 MB": () => Buffer.from(text.toString("base64"), "base64"),
    "`Buffer` hex round trip, 1 MB": () => Buffer.from(text.toString("hex"), "hex"),
    "`Buffer.equals`, 1 MB": () => text.equals(copy),
  };
}

function createCryptoWorkloads(scale, { text, keys }) {
  const { secret } = keys;
  return {
    "`createHmac`, 1,000 of 32 bytes": repeatSync(1000 * scale, () =>
      crypto.createHmac("sha256", secret).update(secret).digest("hex"),
    ),
    "`createHash` SHA-256, 1 MB": () => crypto.createHash("sha256").update(text).digest(),
    "`randomUUID`, 1,000": repeatSync(1000 * scale, () => crypto.randomUUID()),
    "`pbkdf2Sync` SHA-256, 10,000 iterations": () => crypto.pbkdf2Sync(secret, secret, 10_000 * scale, 32, "sha256"),
    "`subtle.encrypt` AES-GCM, 1 MB": () =>
      crypto.subtle.encrypt({ name: "AES-GCM", iv: crypto.randomBytes(12) }, keys.aes, text),
    "`subtle.sign` ECDSA P-256": repeat(scale, () =>
      crypto.subtle.sign({ name: "ECDSA", hash: "SHA-256" }, keys.ecdsa, secret),
    ),
    "`sign` RSA-2048": repeatSync(scale, () => crypto.sign("sha256", secret, keys.rsa)),
  };
}

function createCompressionWorkloads(_scale, { text }) {
  const compressed = zlib.gzipSync(text);
  return {
    "`gzipSync`, 1 MB": () => zlib.gzipSync(text),
    "`gunzipSync`, 1 MB": () => zlib.gunzipSync(compressed),
    "`createGunzip`, 1 MB": () => pipeline(createSource(compressed, 1), zlib.createGunzip(), createSink()),
  };
}

async function createKeys() {
  const secret = crypto.randomBytes(32);
  return {
    secret,
    rsa: crypto.generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey,
    ecdsa: (await crypto.subtle.generateKey({ name: "ECDSA", namedCurve: "P-256" }, false, ["sign"])).privateKey,
    aes: await crypto.subtle.importKey("raw", secret, "AES-GCM", false, ["encrypt"]),
  };
}

/** Returns the milliseconds at each of `SCALES`, for each row whose name matches `pattern`. */
async function runWorkloads({ port, pattern }) {
  const origin = `http://127.0.0.1:${port}`;
  const socket = Object.assign(new WebSocket(origin.replace("http", "ws")), { binaryType: "arraybuffer" });
  await once(socket, "open");
  const keys = await createKeys();
  const lines = Array.from({ length: 40_000 }, (_, index) => JSON.stringify({ index, square: index ** 2 })).join("\n");
  const results = {};
  for (const scale of SCALES) {
    const fixtures = { origin, socket, keys, text: Buffer.alloc(1e6 * scale, lines) };
    const workloads = [
      createNetworkWorkloads,
      createStreamWorkloads,
      createBufferWorkloads,
      createCryptoWorkloads,
      createCompressionWorkloads,
    ].flatMap((create) => Object.entries(create(scale, fixtures)));
    for (const [name, action] of workloads.filter(([rowName]) => new RegExp(pattern).test(rowName))) {
      (results[name] ??= []).push(await measureMedian(action));
      // Lets the plugin respond to the watchdog.
      await new Promise((resolve) => setTimeout(resolve));
    }
  }
  socket.close();
  return results;
}

export function activate(api) {
  api.command("run", runWorkloads);
}

if (process.argv[1]?.endsWith("network-workloads.mjs"))
  console.log(JSON.stringify(await runWorkloads(JSON.parse(process.argv[2]))));

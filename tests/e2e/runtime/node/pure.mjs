import assert from "node:assert/strict";
import { AsyncLocalStorage, AsyncResource } from "node:async_hooks";
import cluster from "node:cluster";
import domain from "node:domain";
import EventEmitter, { on, once } from "node:events";
import path from "node:path";
import { createHistogram, eventLoopUtilization, monitorEventLoopDelay } from "node:perf_hooks";
import querystring from "node:querystring";
import { Duplex, PassThrough, Readable, Transform, Writable } from "node:stream";
import { arrayBuffer, text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { StringDecoder } from "node:string_decoder";
import { setTimeout as sleep } from "node:timers/promises";
import url from "node:url";
import util from "node:util";

export default {
  "Buffer converts between encodings"() {
    const buffer = Buffer.from("\ufeffé€😀");
    assert.equal(buffer.toString(), "\ufeffé€😀");
    assert.equal(buffer.toString("hex", 3, 5), "c3a9");
    assert.equal(Buffer.from([251, 255]).toString("base64url"), "-_8");
    assert.deepEqual([...Buffer.from("-_8\n", "base64")], [251, 255]);
    assert.deepEqual([...Buffer.from("ffzz", "hex")], [255]);
    assert.equal(Buffer.from("é\ud800", "utf16le").toString("ucs2"), "é\ud800");
    assert.equal(Buffer.from("é", "latin1").toString("binary"), "é");
    assert.equal(Buffer.byteLength("é€"), 5);
    assert.throws(() => buffer.toString("x"), { code: "ERR_UNKNOWN_ENCODING" });
  },
  async "small buffers share a pool without affecting each other"() {
    const texts = Array.from({ length: 3000 }, (_, index) => ["a", "é", "😀"][index % 3].repeat(index % 90));
    const buffers = texts.map((value) => Buffer.concat([Buffer.from(value), Buffer.allocUnsafe(2).fill("!")]));
    assert.throws(() => Buffer.from("pooled").buffer.transfer(), TypeError);
    assert.deepEqual(
      buffers.map(String),
      texts.map((value) => `${value}!!`),
    );
    assert.equal(Buffer.concat([Buffer.from("a")], 3).toString("hex"), "610000");
    assert.equal((await arrayBuffer(Readable.from(["a", "b"]))).byteLength, 2);
    const record = Buffer.alloc(8);
    assert.deepEqual([record.write("abcdef", 1, 2), record.write("aé", 6), record.write("ff", 4, "hex")], [2, 1, 1]);
    assert.deepEqual([record.toString("utf8", 1, 3), record.toString("utf8", 3, 1)], ["ab", ""]);
    assert.equal(record.readBigUint64BE(), 0x616200ff006100n);
    assert.deepEqual([Buffer.compare(record, record.subarray(0, 2)), Buffer.compare(record, Buffer.of(1))], [1, -1]);
  },
  "Buffer views, writes and searches"() {
    const buffer = Buffer.alloc(8, "ab");
    assert.ok(Buffer.isBuffer(buffer.subarray(1)) && buffer instanceof Uint8Array);
    assert.equal(buffer.write("€€", 4), 3);
    buffer.slice(0, 2).writeUInt16BE(0x7879);
    assert.equal(buffer.toString(), "xyab€b");
    assert.deepEqual([buffer.indexOf("b", 4), buffer.indexOf("€"), buffer.includes("z")], [7, 4, false]);
    assert.equal(Buffer.concat([buffer, new Uint8Array([33])]).toString("utf8", 7), "b!");
    assert.equal(util.inspect(Buffer.from("a")), "<Buffer 61>");
    assert.equal(new StringDecoder().write(new Uint8Array([97, 0xe2])), "a");
  },
  async "EventEmitter works as a function, and with promises"() {
    function Legacy() {
      EventEmitter.call(this);
    }
    util.inherits(Legacy, EventEmitter);
    const emitter = new Legacy();
    setImmediate(() => emitter.emit("ready", 1, 2));
    assert.deepEqual(await once(emitter, "ready"), [1, 2]);
    await assert.rejects(once(emitter, "never", { signal: AbortSignal.abort() }), { name: "AbortError" });
    const events = on(emitter, "data", { close: ["end"] });
    for (const name of ["data", "data", "end"]) emitter.emit(name, name);
    assert.deepEqual(await Array.fromAsync(events), [["data"], ["data"]]);
    assert.equal(emitter.listenerCount("data"), 0);
  },
  async "streams pipe, and convert to and from the web's"() {
    const upper = new Transform({ transform: (chunk, _, done) => done(null, String(chunk).toUpperCase()) });
    const output = new PassThrough();
    await pipeline(Readable.from(["a", "b"]), upper, output);
    assert.equal(await new Response(Readable.toWeb(output)).text(), "AB");
    assert.equal(await text(Readable.fromWeb(new Response("é").body)), "é");
    const chunks = [];
    const sink = new Writable({ write: (chunk, _, done) => done(void chunks.push(String(chunk))) });
    await new Response("c").body.pipeTo(Writable.toWeb(sink));
    assert.deepEqual(chunks, ["c"]);
    assert.equal(await text(Duplex.fromWeb(new TransformStream()).end("d")), "d");
  },
  async "ticks, microtasks, immediates and timers run in Node's order"() {
    const order = [];
    await new Promise((resolve) =>
      setTimeout(() => {
        setTimeout(() => resolve(order.push("timeout")));
        setImmediate(() => order.push("immediate"));
        clearImmediate(setImmediate(() => order.push("cleared")));
        clearTimeout(Number(setTimeout(() => order.push("cleared")).unref()));
        Promise.resolve().then(() => order.push("microtask"));
        process.nextTick(() => order.push("tick"));
      }),
    );
    assert.deepEqual(order, ["tick", "microtask", "immediate", "timeout"]);
  },
  async "AsyncLocalStorage follows awaits, timers and ticks"() {
    const storage = new AsyncLocalStorage();
    const readLater = (schedule) => new Promise((resolve) => schedule(() => resolve(storage.getStore())));
    const readAll = async () => {
      await sleep(1);
      return Promise.all([setTimeout, setImmediate, process.nextTick, queueMicrotask].map(readLater));
    };
    const stores = await Promise.all(["a", "b"].map((store) => storage.run(store, readAll)));
    assert.deepEqual(
      stores.map((values) => values.join("")),
      ["aaaa", "bbbb"],
    );
    const bound = storage.run("c", () => AsyncResource.bind(() => storage.getStore()));
    assert.deepEqual([bound(), storage.getStore()], ["c", undefined]);
  },
  "deep equality sees internal state, and ends on cycles"() {
    const createCycle = () => {
      const value = { map: new Map([[{ key: 1 }, new Set([[1], "a"])]]), bytes: Buffer.from("a"), date: new Date(1) };
      return Object.assign(value, { self: value });
    };
    assert.deepEqual(createCycle(), createCycle());
    for (const create of [
      (n) => new URL(`http://host/${n}`),
      (n) => new Error("same", { cause: n }),
      (n) => new Set([{ n }]),
      (n) => new Map([[1, n]]),
      (n) => new Uint16Array([n]),
      (n) => new Date(n),
      (n) => ({ [Symbol.for("key")]: n }),
    ]) {
      assert.deepEqual(create(1), create(1));
      assert.notDeepEqual([create(1)], [create(2)]);
    }
  },
  "path, url and querystring"() {
    assert.equal(path.relative("/a/b", "/a/c/d.ts"), "../c/d.ts");
    assert.equal(path.resolve("x"), `${process.cwd()}/x`);
    assert.equal(path.win32.join("C:", "a"), "C:\\a");
    assert.ok(path.matchesGlob("a/b.ts", "**/*.ts"));
    assert.equal(url.fileURLToPath(url.pathToFileURL("/a b/é#%?")), "/a b/é#%?");
    assert.equal(url.parse("http://h:1/p?q=1", true).query.q, "1");
    assert.equal(querystring.stringify({ a: [1, "é"] }), "a=1&a=%C3%A9");
  },
  "inspect shows the state of promises, proxies and iterators"() {
    const rejected = Promise.reject(2);
    rejected.catch(() => {});
    const values = [Promise.resolve(1), rejected, new Promise(() => {}), new Set([1]).values()];
    assert.deepEqual(
      values.map((value) => util.inspect(value)),
      ["Promise { 1 }", "Promise { <rejected> 2 }", "Promise { <pending> }", "[Set Iterator] { 1 }"],
    );
    assert.equal(util.inspect(new Proxy({ a: 1 }, {}), { showProxy: true }), "Proxy [ { a: 1 }, {} ]");
    assert.match(util.inspect(new Proxy({ a: 1 }, { ownKeys: assert.fail })), /{ a: 1 }/);
  },
  async "once accepts an object that only has on and once"() {
    const emitter = new EventEmitter();
    const event = once({ on: emitter.on.bind(emitter), once: emitter.once.bind(emitter) }, "ready");
    emitter.emit("ready", 1);
    assert.deepEqual(await event, [1]);
  },
  async "a domain gets what its function throws"() {
    const scope = domain.create();
    process.nextTick(scope.bind(assert.fail), "thrown");
    assert.equal((await once(scope, "error"))[0].message, "thrown");
  },
  "a storage's scope leaves other storages alone"() {
    const [first, second] = [new AsyncLocalStorage(), new AsyncLocalStorage()];
    first.run(1, () => second.enterWith(2));
    assert.deepEqual([first.getStore(), second.getStore()], [undefined, 2]);
  },
  async "byte streams, typed arrays and nested styles"() {
    const reader = Readable.toWeb(Readable.from(["ab"], { objectMode: false }), { type: "bytes" }).getReader({
      mode: "byob",
    });
    assert.deepEqual((await reader.read(new Uint8Array(4))).value, Uint8Array.of(97, 98));
    assert.ok((await reader.read(new Uint8Array(4))).done);
    const words = new Uint16Array(1);
    assert.deepEqual([Buffer.of(1, 1).copy(words), words[0], Buffer.from("aaa").indexOf("b", "ucs2")], [2, 257, -1]);
    const style = (name, value) => util.styleText(name, value, { validateStream: false });
    assert.equal(style("red", `${style("#f00", "a")}b`), "\x1b[31m\x1b[38;2;255;0;0ma\x1b[31mb\x1b[39m");
  },
  async "metrics libraries can observe the process"() {
    const startUsage = process.cpuUsage();
    const delays = monitorEventLoopDelay({ resolution: 1 });
    delays.enable();
    while (delays.count < 2) await sleep(1);
    assert.ok(delays.disable() && delays.percentile(50) > 0 && delays.max >= delays.mean);
    assert.ok(startUsage.user > 0 && process.cpuUsage(startUsage).user >= 0);
    assert.ok(eventLoopUtilization().utilization <= 1);
    const histogram = createHistogram();
    for (const value of [4, 1, 3, 2]) histogram.record(value);
    assert.deepEqual([histogram.min, histogram.mean, histogram.percentile(75)], [1, 2.5, 3]);
    const list = await new Promise((resolve) => {
      new PerformanceObserver(resolve).observe({ entryTypes: ["measure", "gc"] });
      performance.measure("job", performance.mark("start").name);
    });
    assert.deepEqual(
      list.getEntriesByType("measure").map(({ name }) => name),
      ["job"],
    );
    assert.equal(cluster.on("message", () => {}).listenerCount("message"), 1);
  },
  async "a BroadcastChannel reaches the others of its name"() {
    const channels = ["a", "a", "b"].map((name) => new BroadcastChannel(name));
    const received = [];
    for (const [index, channel] of channels.entries()) channel.onmessage = ({ data }) => received.push([index, data]);
    channels[0].postMessage(new Set([1]));
    await once(channels[1], "message");
    for (const channel of channels) channel.close();
    assert.deepEqual(received, [[1, new Set([1])]]);
  },
  async "util formats, promisifies and parses"() {
    assert.equal(util.format("%s %d %j", "a", 1, [2], new Map([[1, { b: 2 }]])), "a 1 [2] Map(1) { 1 => { b: 2 } }");
    assert.equal(await util.promisify(setTimeout)(1, "value"), "value");
    assert.ok(util.isDeepStrictEqual(new Set([{}]), new Set([{}])) && util.types.isProxy(new Proxy({}, {})));
    const options = { color: { type: "boolean" }, name: { type: "string", short: "n" } };
    const { values } = util.parseArgs({ args: ["-n", "x", "--no-color"], options, allowNegative: true });
    assert.deepEqual({ ...values }, { name: "x", color: false });
    assert.deepEqual({ ...util.parseEnv('A=1 # note\r\nexport B="x\\ny"') }, { A: "1", B: "x\ny" });
    assert.equal(new util.MIMEType("Text/HTML; charset=utf-8").params.get("charset"), "utf-8");
    assert.equal(util.getSystemErrorName(-2), "ENOENT");
  },
};

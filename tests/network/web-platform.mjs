import assert from "node:assert/strict";

const getUrl = (servers, path) => `http://127.0.0.1:${servers.ports.http}${path}`;
const waitForEvent = (target, type) => new Promise((resolve) => target.addEventListener(type, resolve, { once: true }));
const streamText = (...parts) => ReadableStream.from(parts).pipeThrough(new TextEncoderStream());

async function openWebSocket(servers, path, options) {
  const socket = new WebSocket(getUrl(servers, path), options);
  await waitForEvent(socket, "open");
  return socket;
}

export default {
  async "fetch reuses its connection after a small body, and reports a truncated one"({ servers }) {
    const ports = new Set();
    for (let index = 0; index < 20; index++) ports.add((await (await fetch(getUrl(servers, "/"))).json()).port);
    assert.ok(ports.size < 10, `fetch used ${ports.size} connections`);
    await assert.rejects((await fetch(getUrl(servers, "/truncated"))).text(), TypeError);
    const raw = new URLSearchParams({ response: "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok" });
    assert.equal(await (await fetch(getUrl(servers, `/raw?${raw}`))).text(), "ok");
  },
  async "a WebSocket exchanges text, bytes and blobs in order"({ servers }) {
    const socket = await openWebSocket(servers, "/", ["chat"]);
    socket.binaryType = "arraybuffer";
    const received = [];
    socket.onmessage = ({ data }) => received.push(typeof data === "string" ? data : data.byteLength);
    for (const message of ["é", new Blob(["blob"]), new Uint16Array(300_000), "", "ping"]) socket.send(message);
    while (received.length < 5) await waitForEvent(socket, "message");
    assert.deepEqual([socket.protocol, ...received], ["chat", "é", 4, 600_000, "", "pong"]);
    socket.close(3000, "done");
    const { code, wasClean } = await waitForEvent(socket, "close");
    assert.deepEqual([code, wasClean, socket.readyState, socket.bufferedAmount], [3000, true, WebSocket.CLOSED, 0]);
  },
  async "a WebSocket sends headers, and reports how the server closed it"({ servers }) {
    const socket = await openWebSocket(servers, "/greet", { headers: { "x-name": "plugin" } });
    const greetings = [];
    socket.onmessage = ({ data }) => greetings.push(data);
    socket.send("close");
    const { code, reason } = await waitForEvent(socket, "close");
    assert.deepEqual([code, reason, greetings], [4000, "requested é", ["hello", "plugin"]]);

    const terminated = await openWebSocket(servers, "/");
    terminated.send("terminate");
    assert.equal((await waitForEvent(terminated, "close")).code, 1006);
  },
  async "a WebSocket rejects bad arguments and an untrusted server"({ servers }) {
    assert.throws(() => new WebSocket("ftp://localhost"), { name: "SyntaxError" });
    const socket = new WebSocket(`wss://localhost:${servers.ports.https}`);
    assert.throws(() => socket.send("early"), { name: "InvalidStateError" });
    assert.throws(() => socket.close(1001), { name: "InvalidAccessError" });
    await waitForEvent(socket, "error");
  },
  async "a request's body streams while the response arrives"({ servers }) {
    const { readable, writable } = new TextEncoderStream();
    const writer = writable.getWriter();
    void writer.write("first");
    const response = await fetch(getUrl(servers, "/echo"), { method: "POST", body: readable, duplex: "half" });
    const chunks = response.body.pipeThrough(new TextDecoderStream()).values();
    assert.equal((await chunks.next()).value, "first");
    void writer.write("é".repeat(500_000)).then(() => writer.close());
    assert.equal((await Array.fromAsync(chunks)).join(""), "é".repeat(500_000));
  },
  async "a streamed body keeps a stated length, and cannot fail silently or be sent twice"({ servers }) {
    const post = (path, body, headers) =>
      fetch(getUrl(servers, path), { method: "POST", body, headers, duplex: "half" });
    const { headers, body } = await (await post("/", streamText("a", "b"), { "content-length": "2" })).json();
    assert.deepEqual([headers["content-length"], headers["transfer-encoding"], body], ["2", undefined, "ab"]);
    await assert.rejects(post("/redirect", streamText("a")), TypeError);
    async function* failAfterOneChunk() {
      yield new Uint8Array(1);
      throw new Error("source failed");
    }
    await assert.rejects(post("/", failAfterOneChunk()), (error) => error.cause.message === "source failed");
  },
  async "formData parses both encodings"({ servers }) {
    const form = new FormData();
    form.append('quo"té', "line\r\n--break");
    form.append("file", new File([Uint8Array.of(0, 255, 13, 10)], "é.bin", { type: "image/png" }));
    const request = new Request(getUrl(servers, "/echo"), { method: "POST", body: form });
    const parsed = await new Response((await fetch(request.clone())).body, request).formData();
    const file = parsed.get("file");
    assert.deepEqual([parsed.get('quo"té'), file.name, file.type], ["line\r\n--break", "é.bin", "image/png"]);
    assert.deepEqual([...(await file.bytes())], [0, 255, 13, 10]);
    assert.deepEqual(
      [...(await new Response(new URLSearchParams("a=é+b&a=")).formData())],
      [
        ["a", "é b"],
        ["a", ""],
      ],
    );
    await assert.rejects(new Response("--cut", request).formData(), TypeError);
  },
  async "data URLs, message channels, marks and URL patterns"() {
    const response = await fetch("data:text/x;base64,w6k=");
    assert.deepEqual([response.headers.get("content-type"), await response.text()], ["text/x", "é"]);
    const { port1, port2 } = new MessageChannel();
    port1.postMessage(new Map([[1, 2]]));
    assert.equal((await new Promise((resolve) => (port2.onmessage = resolve))).data.get(1), 2);
    port1.close();
    performance.mark("start", { startTime: 2 });
    assert.equal(performance.measure("span", { start: "start", end: 5 }).duration, 3);
    assert.equal(new URLPattern({ pathname: "/:id" }).exec("http://localhost/7").pathname.groups.id, "7");
    assert.equal(navigator.userAgent, "Node.js/26");
  },
};

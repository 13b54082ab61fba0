import { credentials, makeClientConstructor, status } from "@grpc/grpc-js";
import assert from "node:assert/strict";
import { once } from "node:events";
import http2 from "node:http2";
import { buffer, json, text } from "node:stream/consumers";
import { promisify } from "node:util";
import { ECHO_SERVICE } from "./grpc-service.mjs";

const connect = (servers) => http2.connect(`http://127.0.0.1:${servers.ports.http2}`);
const waitForClose = (emitter) => new Promise((resolve) => emitter.once("close", resolve));

export default {
  async "a session over TLS negotiates h2, and closes after its streams"({ servers }) {
    const session = http2.connect(`https://localhost:${servers.ports.https}`, { ca: servers.ca });
    const stream = session.request({ ":method": "POST", ":path": "/a?b", "X-List": ["a", "b"] }).end("é");
    await once(stream, "response");
    session.close();
    const [{ httpVersion, url, body, headers }] = await Promise.all([json(stream), once(session, "close")]);
    assert.deepEqual([session.alpnProtocol, httpVersion, url, body], ["h2", "2.0", "/a?b", "é"]);
    assert.equal(headers["x-list"], "a, b");
    await assert.rejects(text(session.request()), { code: "ERR_HTTP2_INVALID_SESSION" });
  },
  async "a stream carries more than its window both ways, with trailers"({ servers }) {
    const session = connect(servers);
    const stream = session.request({ ":method": "POST", ":path": "/echo" }, { waitForTrailers: true });
    const body = Buffer.alloc(3 << 20, "body");
    stream.on("wantTrailers", () => stream.sendTrailers({ "x-sum": "1" })).end(body);
    const [[early], [headers], [trailers], echoed] = await Promise.all([
      ...["headers", "response", "trailers"].map((name) => once(stream, name)),
      buffer(stream),
    ]);
    assert.deepEqual([early[":status"], headers[":status"], trailers["x-sum"]], [103, 200, "1"]);
    assert.deepEqual([headers["set-cookie"], headers["x-text"]], [["a", "b"], "é"]);
    assert.ok(echoed.equals(body));
    session.close();
  },
  async "requests past the server's limit of streams wait"({ servers }) {
    const session = connect(servers);
    assert.equal((await once(session, "remoteSettings"))[0].maxConcurrentStreams, 10);
    assert.ok((await promisify(session.settings).call(session, { maxConcurrentStreams: 1 })).initialWindowSize > 0);
    const bodies = Array.from({ length: 50 }, (_, index) => String(index));
    const send = (body) => text(session.request({ ":method": "POST", ":path": "/echo" }).end(body));
    assert.deepEqual(await Promise.all(bodies.map(send)), bodies);
    session.close();
  },
  async "an unread stream stops its sender, and no other stream"({ servers }) {
    const session = connect(servers);
    const stream = session.request({ ":path": "/unending" });
    await once(stream, "readable");
    let sentBytes;
    for (let index = 0; index < 50; index++) sentBytes = await json(session.request({ ":path": "/sent-bytes" }));
    assert.ok(sentBytes < 2 << 20, `the server sent ${sentBytes} bytes`);
    session.destroy();
  },
  async "resets, aborts and empty responses end only their stream"({ servers }) {
    const session = connect(servers);
    const refused = session.request({ ":path": "/refuse" });
    await assert.rejects(text(refused), { code: "ERR_HTTP2_STREAM_ERROR", message: /NGHTTP2_REFUSED_STREAM/ });
    assert.equal(refused.rstCode, 7);
    await assert.rejects(text(session.request({ ":path": "/silent" }, { signal: AbortSignal.timeout(1) })), {
      code: "ABORT_ERR",
    });
    const early = session.request({ ":method": "POST", ":path": "/early" });
    assert.equal(String((await Promise.all([once(early, "data"), waitForClose(early)]))[0]), "early");
    assert.throws(() => session.request({ connection: "close" }), { code: "ERR_HTTP2_INVALID_CONNECTION_HEADERS" });
    assert.equal((await once(session.request({ ":path": "/empty" }), "response"))[1], 5);
    const ping = promisify(session.ping).bind(session);
    assert.equal((await Promise.all([ping(), ping()])).length, 2);
    session.destroy();
  },
  async "GOAWAY lets open streams finish"({ servers }) {
    const session = connect(servers);
    const events = [once(session, "goaway"), text(session.request({ ":path": "/goaway" })), once(session, "close")];
    const [[errorCode], body] = await Promise.all(events);
    assert.deepEqual([errorCode, body], [0, "last"]);
  },
  async "an untrusted server or one without HTTP/2 fails the session and its streams"({ servers }) {
    for (const [origin, code, streamCode] of [
      [`https://localhost:${servers.ports.selfSigned}`, "DEPTH_ZERO_SELF_SIGNED_CERT", "ERR_HTTP2_STREAM_CANCEL"],
      [`http://127.0.0.1:${servers.ports.http}`, "ERR_HTTP2_ERROR", "ERR_HTTP2_ERROR"],
    ]) {
      const session = http2.connect(origin);
      const errors = await Promise.all([once(session, "error"), once(session.request(), "error")]);
      assert.deepEqual([errors[0][0].code, errors[1][0].code], [code, streamCode]);
    }
  },
  async "grpc-js makes unary and streaming calls over TLS"({ servers }) {
    const Client = makeClientConstructor(ECHO_SERVICE, "Echo");
    const options = { "grpc.ssl_target_name_override": "localhost" };
    const client = new Client(
      `127.0.0.1:${servers.ports.grpc}`,
      credentials.createSsl(Buffer.from(servers.ca)),
      options,
    );
    const say = promisify(client.say).bind(client);
    assert.equal(await say("é"), "é");
    await assert.rejects(say("missing"), { code: status.NOT_FOUND, details: "missing" });
    const chat = client.chat();
    chat.write("first");
    assert.deepEqual(await chat.end("second").toArray(), ["first", "second"]);
    client.close();
  },
};

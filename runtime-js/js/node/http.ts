import { METHODS, STATUS_CODES } from "npm:unenv/node/internal/http/constants";
import { defineLazyProperty, loadLazyModule } from "../builtins.ts";
import { deferExports, deferFunction, deferFunctions, loadInternal } from "./internal/deferred.ts";
import { defineServer } from "./internal/net/server.ts";

const request = deferFunction("http/client-request", "createRequest");

const http = {
  ...defineServer("request"),
  ...deferFunctions("http/outgoing-message", ["validateHeaderName", "validateHeaderValue"]),
  CloseEvent,
  METHODS,
  MessageEvent,
  STATUS_CODES,
  get: (...args: unknown[]): unknown => request(...args).end(),
  request,
  setMaxIdleHTTPParsers(): void {},
  get globalAgent(): unknown {
    return loadInternal("http/agent").defaults.agent;
  },
  set globalAgent(agent: unknown) {
    loadInternal("http/agent").defaults.agent = agent;
  },
};
deferExports(http, "http/agent", ["Agent"]);
deferExports(http, "http/client-request", ["ClientRequest"]);
deferExports(http, "http/incoming-message", ["IncomingMessage"]);
deferExports(http, "http/outgoing-message", ["OutgoingMessage"]);
deferExports(http, "http/server-response", ["ServerResponse"]);
defineLazyProperty(
  http,
  "maxHeaderSize",
  () => loadLazyModule<{ MAX_HEADER_BYTES: number }>("lazy/net/http-parser.ts").MAX_HEADER_BYTES,
);
defineLazyProperty(http, "WebSocket", () => loadLazyModule<{ WebSocket: unknown }>("lazy/net/websocket.ts").WebSocket);

export default http;

import { deferExports, loadInternal } from "./internal/deferred.ts";
import type { ClientRequestDefinition } from "./internal/http/client-request.ts";
import { defineServer } from "./internal/net/server.ts";

function request(...args: unknown[]): ClientRequestDefinition {
  const { ClientRequest, normalizeRequestArguments } = loadInternal("http/client-request");
  const [options, listener] = normalizeRequestArguments(args);
  return new ClientRequest({ ...options, _defaultAgent: https.globalAgent }, listener);
}

const https: Record<string, unknown> = {
  ...defineServer("request"),
  get: (...args: unknown[]): ClientRequestDefinition => request(...args).end(),
  request,
};
deferExports(https, "http/https-agent", ["Agent", "globalAgent"]);

export default https;

// Converts between Node's header objects and the lists of `primitives`.
import { native } from "../../../native.ts";
import { createError } from "../errors.ts";
import { joinHeaders } from "../http/incoming-message.ts";
import { listHeaders } from "../http/outgoing-message.ts";

export type OutgoingHeaders = Record<string, string | number | string[] | undefined>;

const sensitiveHeaders = Symbol.for("nodejs.http2.sensitiveHeaders");

const REQUEST_PSEUDO_HEADERS = [":method", ":scheme", ":authority", ":path", ":protocol"];
const CONNECTION_HEADERS = [
  "connection",
  "http2-settings",
  "keep-alive",
  "proxy-connection",
  "transfer-encoding",
  "upgrade",
];

/** Returns a copy with lower-case names. `headers` may also be a list that alternates names and values. */
export function normalizeHeaders(headers: OutgoingHeaders | string[]): OutgoingHeaders {
  const normalized: OutgoingHeaders = Object.create(null);
  for (const [rawName, value] of listHeaders(headers as never)) {
    const name = rawName.toLowerCase();
    if (value === undefined) continue;
    normalized[name] = name in normalized ? [normalized[name], value].flat().map(String) : (value as string);
  }
  return normalized;
}

export function encodeHeaders(headers: OutgoingHeaders): Uint8Array[] {
  const list = [];
  for (const [name, values] of Object.entries(headers)) {
    if (name.startsWith(":") && !REQUEST_PSEUDO_HEADERS.includes(name)) {
      const message = `"${name}" is an invalid pseudoheader or is used incorrectly`;
      throw createError(TypeError, "ERR_HTTP2_INVALID_PSEUDOHEADER", message);
    }
    if (CONNECTION_HEADERS.includes(name) || (name === "te" && String(values) !== "trailers")) {
      const message = `HTTP/1 Connection specific headers are forbidden: "${name}"`;
      throw createError(TypeError, "ERR_HTTP2_INVALID_CONNECTION_HEADERS", message);
    }
    for (const value of [values].flat()) list.push(native.encodeLatin1(name), native.encodeLatin1(String(value)));
  }
  return list;
}

export function decodeHeaders(rawHeaders: string[]): object {
  const headers = Object.assign(Object.create(null), joinHeaders(rawHeaders), { [sensitiveHeaders]: [] });
  if (":status" in headers) headers[":status"] = Number(headers[":status"]);
  return headers;
}

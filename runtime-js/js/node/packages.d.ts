// The types of the npm packages that built-in modules import. `runtime-js/package.json` pins their versions.

declare module "npm:assert" {
  import assert from "node:assert";
  export default assert;
}
declare module "npm:assert/build/internal/util/comparisons.js" {
  const comparisons: object;
  export default comparisons;
}
declare module "npm:buffer" {
  export { Buffer, INSPECT_MAX_BYTES } from "node:buffer";
}
declare module "npm:events" {
  import EventEmitter from "node:events";
  export default EventEmitter;
}
declare module "npm:node-inspect-extracted" {
  export { format, formatWithOptions, inspect, stripVTControlCharacters } from "node:util";
}
declare module "npm:path-unified" {
  export { posix, win32 } from "node:path";
}
declare module "npm:picomatch/posix" {
  export default function picomatch(patterns: string | readonly string[], options?: object): (path: string) => boolean;
}
declare module "npm:@pkgjs/parseargs" {
  export { parseArgs } from "node:util";
}
declare module "npm:readable-stream/lib/stream.js" {
  import Stream from "node:stream";
  export default Stream;
}
declare module "npm:string_decoder" {
  export { StringDecoder } from "node:string_decoder";
}
declare module "npm:unenv/node/internal/fs/constants" {
  export const O_RDONLY: number;
}
declare module "npm:unenv/node/internal/os/constants" {
  export const errno: Record<string, number>;
  export const signals: Record<string, number>;
  export const priority: Record<string, number>;
  export const dlopen: Record<string, number>;
}
declare module "npm:unenv/node/internal/url/url" {
  export { fileURLToPath, pathToFileURL, urlToHttpOptions } from "node:url";
}
declare module "npm:unenv/node/url" {
  export { domainToUnicode, format, parse, resolve } from "node:url";
  export const Url: unknown;
  export const resolveObject: unknown;
}
declare module "npm:unenv/node/*" {
  const moduleExports: Record<string, unknown>;
  export default moduleExports;
}
declare module "npm:@jridgewell/trace-mapping" {
  export interface TraceMap {
    readonly sources: (string | null)[];
  }
  export function FlattenMap(json: string, mapUrl: string): TraceMap;
  export function originalPositionFor(
    map: TraceMap,
    position: { line: number; column: number },
  ): { source: string; line: number; column: number } | { source: null };
}
declare module "npm:@oxc-project/runtime/helpers/*" {
  export default function helper(...args: unknown[]): unknown;
}

// Gets a plugin's files from the host, as JavaScript. `protocol/src/modules.rs` defines the messages.
import { getBuiltinName } from "./builtins.ts";
import { type Entry, readEntry, type Transpiled } from "./cache.ts";
import { requestSync } from "./channel.ts";
import { environment, sourceMapUrls } from "./environment.ts";
import type { Format, Import, Module, TranspileOptions } from "./helper-protocol.ts";
import { type Bytes, type Compiled, core, native, stringify } from "./native.ts";
import { type LoadPlan, type ModuleFile, Prefetcher, splitAttachment } from "./prefetch.ts";

export interface Source {
  /** Relative to the plugin's directory if the file is in it, and otherwise absolute. */
  path: string;
  format: Format;
  code: string;
  cacheable: boolean;
  cached?: Entry;
  transpiled?: Transpiled;
  /** Set once V8 has compiled it. */
  compiled?: Compiled;
}

export const SDK = "@plugd/sdk";
/** Transpiled decorators import their helper functions from below this. */
export const HELPERS_PREFIX = "plugd:runtime/helpers/";
export const MANIFEST = "plugd.json";

/** `lazy/inspector.ts` sets it, to give a debugger the source maps. */
export const sourceHooks: { rewrite?: (source: Source, originalBytes: Bytes) => Source } = {};

/** Present during `runWithPrefetch`. */
let prefetcher: Prefetcher | undefined;

export function isPrefetching(): boolean {
  return prefetcher !== undefined;
}

/** Runs `load` with the requests of `plan` sent ahead. It also returns the plan for the next time, if that differs. */
export function runWithPrefetch<Result>(
  plan: LoadPlan | undefined,
  load: () => Result,
): [Result, LoadPlan | undefined] {
  prefetcher = new Prefetcher(plan);
  try {
    return [load(), prefetcher.getChangedPlan()];
  } finally {
    prefetcher = undefined;
  }
}

export function toAbsolutePath(path: string): string {
  return path.startsWith("/") ? path : `${environment.pluginDirectory}/${path}`;
}

/** The inverse of `toAbsolutePath`. */
export function toModulePath(absolutePath: string): string {
  const prefix = `${environment.pluginDirectory}/`;
  return absolutePath.startsWith(prefix) ? absolutePath.slice(prefix.length) : absolutePath;
}

export function toFileUrl(path: string): string {
  return `file://${encodeURI(toAbsolutePath(path)).replace(/[?#]/g, encodeURIComponent)}`;
}

/** Returns the path of a `file:` URL, and any other string unchanged. */
export function fromFileUrl(location: string): string {
  return location.startsWith("file:") ? decodeURIComponent(new URL(location).pathname) : location;
}

/** Returns a path, `@plugd/sdk` or `node:NAME` for each import. `null` stands for an empty module. */
export function resolve(imports: Import[], require: boolean): (string | null)[] {
  const unresolvedImports: Import[] = [];
  const knownPaths = imports.map((original) => {
    const builtinId = getBuiltinId(original.specifier);
    if (builtinId) return builtinId;
    const request = normalizeImport(original);
    const path = prefetcher?.findResolution(request, require);
    if (path === undefined) unresolvedImports.push(request);
    return path;
  });
  if (unresolvedImports.length === 0) return knownPaths as (string | null)[];
  const paths = resolveFiles(unresolvedImports, require);
  paths.forEach((path, index) => prefetcher?.addResolution(unresolvedImports[index]!, require, path));
  let nextIndex = 0;
  return knownPaths.map((path) => (path === undefined ? paths[nextIndex++]! : path));
}

function resolveFiles(imports: Import[], require: boolean): (string | null)[] {
  try {
    return requestSync<(string | null)[]>("module/resolve", { imports, require }).result;
  } catch (error) {
    const { message } = error as Error;
    // Packages check the code, and some the message, when they try an optional dependency.
    const isNode = environment.runtime === "node";
    const code = isNode && !require ? "ERR_MODULE_NOT_FOUND" : "MODULE_NOT_FOUND";
    const text = isNode ? message.replace(/^cannot import "(.*?)"/, "Cannot find module '$1'") : message;
    throw Object.assign(new Error(text), { code });
  }
}

function getBuiltinId(specifier: string): string | undefined {
  if (specifier === SDK || specifier.startsWith(HELPERS_PREFIX)) return specifier;
  const name = environment.runtime === "node" ? getBuiltinName(specifier) : undefined;
  return name && `node:${name}`;
}

/** Turns a `file:` URL into a path, and a path in the plugin's directory into a relative one. */
function normalizeImport(original: Import): Import {
  const path = fromFileUrl(original.specifier);
  if (!path.startsWith("/")) return original;
  const modulePath = toModulePath(path.replace(/^\/+/, "/"));
  // The web runtime imports nothing outside the plugin's directory, so that is the root of any other absolute path.
  const isExternal = modulePath.startsWith("/") && environment.runtime === "node";
  return { referrer: MANIFEST, specifier: isExternal ? modulePath : `./${modulePath.replace(/^\//, "")}` };
}

export function read(paths: string[]): Source[] {
  const prefetchedFiles = paths.map((path) => prefetcher?.takeFile(path));
  const files = readFiles(paths.filter((_, index) => !prefetchedFiles[index]));
  for (const file of files) prefetcher?.addFile(file);
  let nextIndex = 0;
  return prefetchedFiles.map((file) => toSource(file ?? files[nextIndex++]!));
}

function readFiles(paths: string[]): ModuleFile[] {
  let files: ModuleFile[] = [];
  while (files.length < paths.length) {
    const { result, attachment } = requestSync<Module[]>("module/read", { paths: paths.slice(files.length) });
    files = files.concat(splitAttachment(result, attachment));
  }
  return files;
}

export function toSource({ path, format, transpile: options, sourceBytes, cacheable, bytes }: ModuleFile): Source {
  const source = bytes.subarray(0, sourceBytes);
  const cached = bytes.length > sourceBytes ? readEntry(bytes.subarray(sourceBytes)) : undefined;
  const transpiled = options && (cached?.transpiled ?? transpile(path, source, options));
  if (transpiled) native.setSourceMap(path, transpiled.sourceMap);
  const code = transpiled?.code ?? native.decodeAsciiSource(source) ?? core.decode(source);
  if (!transpiled && format !== "json" && !path.includes("node_modules/")) recordSourceMapUrl(path, code);
  const decoded = { path, format, code, cacheable, cached, transpiled, compiled: undefined };
  return sourceHooks.rewrite?.(decoded, source) ?? decoded;
}

function recordSourceMapUrl(path: string, code: string): void {
  const comment = "\n//# sourceMappingURL=";
  const index = code.lastIndexOf(comment);
  if (index >= 0) sourceMapUrls.set(path, code.slice(index + comment.length).trim());
}

function transpile(path: string, source: Bytes, options: TranspileOptions): Transpiled {
  const [code, sourceMap] = native.transpile(path, core.decode(source), stringify(options));
  return { code, sourceMap };
}

// Loads ES modules, CommonJS and JSON, each of which can use the others.
import * as sdk from "../../sdk/src/index.ts";
import { loadBuiltin, loadLazyModule } from "./builtins.ts";
import { saveLater } from "./cache.ts";
import { environment } from "./environment.ts";
import { compileFacade, listUnusedGetters, setMetaFactory } from "./facades.ts";
import { type Compiled, native, parse } from "./native.ts";
import { isPackageFile } from "./prefetch.ts";
import { HELPERS_PREFIX, isPrefetching, MANIFEST, read, resolve, runWithPrefetch, SDK } from "./sources.ts";
import { type Source, toAbsolutePath, toFileUrl } from "./sources.ts";

type Exports = Record<string, unknown>;

interface EsModule {
  path: string;
  code: string;
  /** Its extension or its package declares it an ES module, so it sees CommonJS as Node shows it. */
  isDeclared: boolean;
  /** Identifies it to the native functions. */
  id: number;
  specifiers: string[];
  /** Set once every import, and every import of those, is linked. */
  isLinked?: boolean;
  /** What `require` returns for it. */
  requiredValue?: unknown;
}

/** CommonJS, JSON or a built-in module: anything whose exports are a plain value. */
interface ValueModule {
  path: string;
  isJson?: boolean;
  module: CommonJsModule;
  /** Runs the body. Absent from the time that it starts. */
  run?: (parent?: CommonJsModule) => void;
  /** The ids of the ES modules that expose the value, by their default export and the names that they omit. */
  facades: Record<string, number>;
}

export interface CommonJsModule {
  exports: unknown;
  loaded?: boolean;
  require?: (specifier: string) => unknown;
}

/** Creates the `module` object of a CommonJS file, with its `require`. */
export type ModuleFactory = (path: string, parent?: CommonJsModule) => CommonJsModule;

type LoadedModule = EsModule | ValueModule;

/** A plugin's own JavaScript file below this length compiles too fast to need a cache entry. Packages have many. */
const MIN_CACHED_LENGTH = 4 << 10;

export const COMMONJS_PARAMETERS = ["exports", "require", "module", "__filename", "__dirname"];

/** By path. The key `null` is the empty module. */
export const loadedModules = new Map<string | null, LoadedModule>();

defineValue(SDK, { exports: sdk });
defineValue(null, { exports: {} });

export function defineValue(path: string | null, module: CommonJsModule): void {
  loadedModules.set(path, { path: path ?? "empty", module, facades: {} });
}

export async function loadEntry(source: Source): Promise<Exports> {
  environment.mainPath = toAbsolutePath(source.path);
  return loadGraph(source, (entry) => ("id" in entry ? evaluateNamespace(entry) : Object(evaluateValue(entry))));
}

export async function importDynamically(specifier: string, referrer: unknown): Promise<Exports> {
  // An import never runs code before the statement that contains it has finished.
  await undefined;
  // Code from `eval` has no file, and imports from the root of the plugin's directory.
  const importer = typeof referrer === "string" ? loadedModules.get(referrer) : undefined;
  const [, location, query] = /^((?:file:|\.{0,2}\/)[^?]*)(\?.*)$/.exec(specifier) ?? [undefined, specifier];
  const paths = resolve([{ referrer: importer?.path ?? MANIFEST, specifier: location! }], false);
  const evaluate = (target: LoadedModule): Promise<Exports> => evaluateNamespace(target, importer);
  return query && paths[0] ? evaluate(loadInstance(paths[0], query)) : loadAndEvaluate(paths[0]!, evaluate);
}

function loadAndEvaluate<Result>(path: string | null, evaluate: (target: LoadedModule) => Result): Result {
  const target = findWithoutReading(path);
  if (target) return evaluate(target);
  const source = read([path!])[0]!;
  return isPrefetching() ? evaluate(defineSource(source)) : loadGraph(source, evaluate);
}

/** Evaluates `root` with the plan in its cache entry, and updates that plan. */
function loadGraph<Result>(root: Source, evaluate: (target: LoadedModule) => Result): Result {
  const [result, plan] = runWithPrefetch(root.cached?.plan, () => evaluate(defineSource(root)));
  const { path, compiled, transpiled } = root;
  if (plan && root.cacheable) saveLater({ path, compiled: compiled!, transpiled, plan });
  return result;
}

/** Each query makes a new instance of an ES module, which is how tools reload a configuration file. */
function loadInstance(path: string, query: string): LoadedModule {
  let module = loadedModules.get(path + query) ?? compile(read([path])[0]!);
  if (!("id" in module) || !loadedModules.has(path)) {
    module = loadedModules.get(path) ?? module;
    loadedModules.set(path, module);
  }
  if ("id" in module) loadedModules.set(path + query, module);
  return module;
}

async function evaluateNamespace(target: LoadedModule, importer?: LoadedModule): Promise<Exports> {
  const [namespace, pending] = native.evaluateModule("id" in target ? link(target) : getFacade(target, importer));
  if (pending) await pending;
  return namespace;
}

function loadAll(paths: (string | null)[]): LoadedModule[] {
  const missingFiles = new Set(paths.filter((path) => !findWithoutReading(path)) as string[]);
  read([...missingFiles]).forEach(defineSource);
  return paths.map((path) => loadedModules.get(path)!);
}

/** Returns a built-in module or one that is loaded, and `undefined` for a file that has to be read. */
function findWithoutReading(path: string | null): LoadedModule | undefined {
  if (path === null || loadedModules.has(path)) return loadedModules.get(path);
  if (path.startsWith("node:")) defineValue(path, { exports: loadBuiltin(path.slice("node:".length)) });
  else if (path.startsWith(HELPERS_PREFIX)) defineValue(path, { exports: loadHelper(path) });
  else if (path.endsWith(".node")) throw createAddonError(path);
  return loadedModules.get(path);
}

function loadHelper(specifier: string): unknown {
  return loadLazyModule<Exports>("lazy/transpiler-helpers.ts")[specifier.slice(HELPERS_PREFIX.length)];
}

function createAddonError(path: string): Error {
  const errors = loadLazyModule<{ unsupported(feature: string): Error }>("node/internal/errors.ts");
  return errors.unsupported(`the native addon ${path}`);
}

function defineSource(source: Source): LoadedModule {
  const module = compile(source);
  loadedModules.set(source.path, module);
  return module;
}

function compile(source: Source): LoadedModule {
  const { format, code, cached } = source;
  if (format === "json") return compileJson(source);
  if (cached) return cached.isEsModule ? compileEsModule(source) : compileCommonJs(source);
  if (format === "commonjs") return compileCommonJs(source);
  if (
    format === "unknown" &&
    (environment.runtime === "node" || code.includes("exports") || code.includes("require"))
  ) {
    try {
      return compileCommonJs(source);
    } catch {
      // It has the syntax of an ES module, or an error that compiling it as one reports.
    }
  }
  return compileEsModule(source);
}

/** Sets `source.compiled`, and caches it unless the cache entry was used or is not worth a file. */
function recordCompiled(source: Source, compiled: Compiled, wasCached: boolean): void {
  const { path, code, cacheable, cached, transpiled } = source;
  source.compiled = compiled;
  const isCostly = transpiled || code.length >= MIN_CACHED_LENGTH || isPackageFile(path);
  if (cacheable && !wasCached && (isCostly || cached)) saveLater({ path, compiled, transpiled, plan: cached?.plan });
}

function compileEsModule(source: Source): EsModule {
  const { path, format, code, cached } = source;
  const [id, wasCached, specifiers] = native.compileModule(path, code, cached?.bytecode);
  recordCompiled(source, id, wasCached);
  setMetaFactory(id, () => createMeta(path));
  return { path, code, isDeclared: format === "module", id, specifiers };
}

function createMeta(path: string): object {
  const [url, filename] = [toFileUrl(path), toAbsolutePath(path)];
  function resolveToUrl(specifier: string): string {
    // As in Node, a path need not exist.
    if (/^(\.{0,2}\/|file:)/.test(specifier)) return new URL(specifier, url).href;
    const target = resolve([{ referrer: path, specifier }], false)[0] ?? specifier;
    return target === specifier || target.startsWith("node:") ? target : toFileUrl(target);
  }
  return { url, filename, dirname: getDirectoryName(filename), main: isBoundEntry(filename), resolve: resolveToUrl };
}

/** Whether the file is being run as a program inside the helper, such as an MCP server. No other file is a main module. */
export function isBoundEntry(filename: string): boolean {
  if (environment.runtime === "web") return false;
  type Bindings = { getProcessBinding(): { argv?: string[] } | undefined };
  return loadLazyModule<Bindings>("node/internal/process-binding.ts").getProcessBinding()?.argv?.[1] === filename;
}

export function getDirectoryName(filename: string): string {
  return filename.slice(0, filename.lastIndexOf("/")) || "/";
}

function compileJson({ path, code }: Source): ValueModule {
  try {
    return { path, isJson: true, module: { exports: parse(code), loaded: true }, facades: {} };
  } catch (error) {
    throw new SyntaxError(`${path} is not JSON: ${(error as Error).message}`, { cause: error });
  }
}

function compileCommonJs(source: Source): ValueModule {
  const { path, code, cached } = source;
  const [body, wasCached] = native.compileFunction(path, code, cached?.bytecode, COMMONJS_PARAMETERS);
  recordCompiled(source, body, wasCached);
  const target: ValueModule = { path, module: { exports: {} }, facades: {} };
  target.run = (parent) => {
    const filename = toAbsolutePath(path);
    const module = (target.module = getModuleFactory()(path, parent));
    body.call(module.exports, module.exports, module.require, module, filename, getDirectoryName(filename));
    module.loaded = true;
  };
  return target;
}

function getModuleFactory(): ModuleFactory {
  if (environment.runtime === "web") return createWebModule;
  return loadLazyModule<{ createModule: ModuleFactory }>("node/module.ts").createModule;
}

function createWebModule(path: string): CommonJsModule {
  const filename = toAbsolutePath(path);
  const resolveSpecifier = createRequireResolver(path);
  const require = (specifier: string): unknown => requirePath(resolveSpecifier(specifier));
  const module = { exports: {}, id: filename, filename, require };
  return module;
}

/** Returns a function that resolves what the file `referrer` requires, with one request for each specifier. */
export function createRequireResolver(referrer: string): (specifier: string) => string | null {
  const paths = new Map<string, string | null>();
  return (specifier) => {
    if (!paths.has(specifier)) paths.set(specifier, resolve([{ referrer, specifier }], true)[0] ?? null);
    return paths.get(specifier) as string | null;
  };
}

export function requirePath(path: string | null, parent?: CommonJsModule): unknown {
  return loadAndEvaluate(path, (target) => ("id" in target ? requireEsModule(target) : evaluateValue(target, parent)));
}

function evaluateValue(target: ValueModule, parent?: CommonJsModule): unknown {
  const { run } = target;
  target.run = undefined;
  try {
    run?.(parent);
  } catch (error) {
    // As in Node, the next `require` tries again.
    target.run = run;
    throw error;
  }
  return target.module.exports;
}

function requireEsModule(target: EsModule): unknown {
  const [namespace, pending] = native.evaluateModule(link(target));
  if (pending) {
    const message = `${target.path} uses top-level await, so it must be imported and not required`;
    throw Object.assign(new Error(message), { code: "ERR_REQUIRE_ASYNC_MODULE" });
  }
  if ("module.exports" in namespace) return namespace["module.exports"];
  if (!("default" in namespace) || "__esModule" in namespace) return namespace;
  // Compiled CommonJS checks `__esModule` before it uses a default export.
  const properties = Object.keys(namespace).map((name) => [name, { enumerable: true, get: () => namespace[name] }]);
  return (target.requiredValue ??= Object.create(null, {
    ...Object.fromEntries(properties),
    __esModule: { value: true },
  }));
}

/** Loads a module's whole graph, with two requests for each level of it, and returns the module's id. */
function link(root: EsModule): number {
  if (root.isLinked) return root.id;
  const visited = new Set([root]);
  const valueLinks: (() => void)[] = [];
  for (let level = root.specifiers.length > 0 ? [root] : []; level.length > 0;) {
    const edges = level.flatMap((importer) => importer.specifiers.map((specifier) => ({ importer, specifier })));
    const imports = edges.map(({ importer, specifier }) => ({ referrer: importer.path, specifier }));
    const nextLevel: EsModule[] = [];
    loadAll(resolve(imports, false)).forEach((target, index) => {
      const { importer, specifier } = edges[index]!;
      if (!("id" in target)) {
        valueLinks.push(() => native.linkModule(importer.id, specifier, getFacade(target, importer, true)));
        return;
      }
      native.linkModule(importer.id, specifier, target.id);
      if (!target.isLinked && !visited.has(target)) nextLevel.push(target);
      visited.add(target);
    });
    level = nextLevel;
  }
  // The names that CommonJS exports are known only once it has run.
  for (const linkValue of valueLinks) linkValue();
  for (const module of visited) module.isLinked = true;
  return root.id;
}

function getFacade(target: ValueModule, importer?: LoadedModule, isStatic = false): number {
  const value = evaluateValue(target) as Exports;
  const esImporter = importer && "id" in importer ? importer : undefined;
  const asBundlers = !esImporter?.isDeclared && !target.isJson && Boolean(value?.__esModule) && "default" in value;
  const omittedNames = isStatic && target.path.startsWith("node:") ? listUnusedGetters(value, esImporter!.code) : [];
  const defaultExport = asBundlers ? value.default : value;
  return (target.facades[[asBundlers, omittedNames].join()] ??= compileFacade(
    target.path,
    value,
    defaultExport,
    omittedNames,
  ));
}

// Loads the modules in `node/` and `lazy/`, which are embedded in the binary as bytecode and evaluated on first use.
//
// `node/NAME.ts` is the module `node:NAME`, and its default export is what `require` returns. `bundle.mjs` builds the
// archive and describes its format.
import { denoWeb, native, parse } from "./native.ts";

type Exports = Record<string, unknown>;
type ArchiveIndex = Record<string, [offset: number, length: number, bytecodeOffset?: number, bytecodeLength?: number]>;

const SOURCE_ROOT = "runtime-js/js/";
const HEADER_LENGTH = 8;
export const PARAMETER_NAMES = ["exports", "require", "module", "__globals"];
/** As in Node, these names without `node:` belong to npm packages. */
const PREFIX_ONLY_NAMES = ["sea", "sqlite", "test", "test/reporters"];

/** The namespace of each module in the snapshot, by id. The build script fills it. */
export const snapshotModules: Record<string, Exports> = Object.create(null);
const archiveModules = new Map<string, { exports: Exports }>();
const builtins = new Map<string, unknown>();
let archive: { index: ArchiveIndex; sourcesOffset: number } | undefined;

// Only the scripts of deno_web that are in the snapshot can be loaded later. `node/internal/mime.ts` needs this one.
denoWeb("01_mimesniff");

function openArchive(): NonNullable<typeof archive> {
  if (archive) return archive;
  const indexLength = Number(native.readBuiltinText(0, HEADER_LENGTH));
  const index = Object.setPrototypeOf(parse(native.readBuiltinText(HEADER_LENGTH, indexLength)), null);
  return (archive = { index, sourcesOffset: HEADER_LENGTH + indexLength });
}

function requireById(id: string): unknown {
  if (id.startsWith("node:")) return loadBuiltin(id.slice("node:".length));
  const loadedExports = snapshotModules[id] ?? archiveModules.get(id)?.exports;
  if (loadedExports) return loadedExports;
  const { index, sourcesOffset } = openArchive();
  if (!index[id]) throw new Error(`there is no built-in module ${id}`);
  const [offset, length, bytecodeOffset = 0, bytecodeLength = 0] = index[id];
  const bytecode = native.readBuiltinBytes(sourcesOffset + bytecodeOffset, bytecodeLength);
  const code = native.readBuiltinText(sourcesOffset + offset, length);
  // `agent-base` looks for `node:https:` in the stack to learn the protocol of a request.
  const scriptName = id.replace(/^runtime-js\/js\/node\/(\w+)\.ts$/, "node:$1");
  const [body] = native.compileFunction(`plugd:${scriptName}`, code, bytecode, PARAMETER_NAMES);
  const module = { exports: {} };
  archiveModules.set(id, module);
  try {
    body.call(module.exports, module.exports, requireById, module, privateGlobals);
  } catch (error) {
    archiveModules.delete(id);
    throw error;
  }
  return module.exports;
}

/** `path` is relative to this directory, such as `lazy/websocket.ts`. */
export function loadLazyModule<Namespace>(path: string): Namespace {
  return requireById(SOURCE_ROOT + path) as Namespace;
}

/** Returns what `require("node:" + name)` returns. */
export function loadBuiltin<Value = Exports>(name: string): Value {
  if (builtins.has(name)) return builtins.get(name) as Value;
  const namespace = loadLazyModule<Exports>(`node/${name}.ts`);
  const value = "default" in namespace ? namespace.default : { ...namespace };
  if (value === undefined) throw new Error(`node:${name} is part of an import cycle`);
  builtins.set(name, value);
  return value as Value;
}

/** Returns the name without `node:` if `specifier` names a built-in module. */
export function getBuiltinName(specifier: string): string | undefined {
  if (specifier.startsWith(".") || PREFIX_ONLY_NAMES.includes(specifier)) return undefined;
  const name = specifier.replace(/^node:/, "");
  return !name.includes("internal/") && openArchive().index[`${SOURCE_ROOT}node/${name}.ts`] ? name : undefined;
}

/** Returns the shortest specifier of each built-in module. */
export function listBuiltins(): string[] {
  return Object.keys(openArchive().index)
    .map((id) => /^runtime-js\/js\/node\/(?!.*internal\/)(.*)\.ts$/.exec(id)?.[1])
    .filter((name) => name !== undefined)
    .map((name) => (PREFIX_ONLY_NAMES.includes(name) ? `node:${name}` : name));
}

/** Defines a property that calls `load` when it is first read, and is an ordinary data property from then on. */
export function defineLazyProperty(target: object, name: string, load: () => unknown, enumerable = true): void {
  function store(this: object, value: unknown): void {
    Reflect.defineProperty(this, name, { value, writable: true, enumerable, configurable: true });
  }
  function get(): unknown {
    const value = load();
    // A caller may have saved this getter and replaced the property since.
    if (Object.getOwnPropertyDescriptor(target, name)?.get === get) store.call(target, value);
    return value;
  }
  Object.defineProperty(target, name, { get, set: store, enumerable, configurable: true });
}

export function defineLazyGlobal(name: string, load: () => unknown): void {
  defineLazyProperty(globalThis, name, load, false);
}

/** The globals that built-in modules can use in both runtimes. */
const PRIVATE_GLOBALS: Record<string, () => unknown> = {
  Buffer: () => loadBuiltin("buffer").Buffer,
  process: () => loadBuiltin("process"),
  setImmediate: () => loadBuiltin("timers").setImmediate,
  clearImmediate: () => loadBuiltin("timers").clearImmediate,
};
const privateGlobals = {};
for (const [name, load] of Object.entries(PRIVATE_GLOBALS)) defineLazyProperty(privateGlobals, name, load);

/** Gives the plugin Node's globals. Each loads its module when it is first read. */
export function installNodeGlobals(): void {
  for (const [name, load] of Object.entries(PRIVATE_GLOBALS)) defineLazyGlobal(name, load);
  for (const name of ["setTimeout", "setInterval", "clearTimeout", "clearInterval"]) {
    defineLazyGlobal(name, () => loadBuiltin("timers")[name]);
  }
  defineLazyGlobal("BroadcastChannel", () => loadBuiltin("worker_threads").BroadcastChannel);
  defineLazyGlobal("PerformanceObserver", () => loadBuiltin("perf_hooks").PerformanceObserver);
  defineLazyGlobal("global", () => globalThis);
  defineLazyProperty(console, "Console", () => loadLazyModule<Exports>("node/internal/console.ts").Console);
  // Packages take `self` for the sign of a browser or a web worker.
  Reflect.deleteProperty(globalThis, "self");
}

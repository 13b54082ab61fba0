// Node's `Module` class over the loader in `modules.ts`. In the Node runtime it creates each CommonJS `module` object.
import { getBuiltinName, listBuiltins, loadBuiltin } from "../builtins.ts";
import { environment } from "../environment.ts";
import { COMMONJS_PARAMETERS, type CommonJsModule, createRequireResolver, defineValue } from "../modules.ts";
import { getDirectoryName, isBoundEntry, loadedModules, requirePath } from "../modules.ts";
import { native } from "../native.ts";
import { fromFileUrl, toAbsolutePath, toModulePath } from "../sources.ts";
import { createError, defineUnsupported, invalidArgumentType, invalidArgumentValue } from "./internal/errors.ts";

interface ResolveOptions {
  paths?: string[];
}

const resolversByDirectory = new Map<string, (specifier: string) => string | null>();
const searchPathsByDirectory = new Map<string, string[]>();

/** A view of the loaded CommonJS modules by file name. Deleting one makes the next `require` read its file again. */
const cache = new Proxy(Object.create(null) as Record<string, CommonJsModule | undefined>, {
  get: (_, filename) => findCachedModule(filename),
  has: (_, filename) => findCachedModule(filename) !== undefined,
  set(_, filename: string, module: CommonJsModule) {
    defineValue(toModulePath(filename), module);
    return true;
  },
  deleteProperty(_, filename) {
    if (findCachedModule(filename)) loadedModules.delete(toModulePath(filename as string));
    return true;
  },
  ownKeys: () => [...loadedModules.keys()].map((path) => toAbsolutePath(path ?? "")).filter(findCachedModule),
  getOwnPropertyDescriptor(_, filename) {
    const value = findCachedModule(filename);
    return value && { value, writable: true, enumerable: true, configurable: true };
  },
});

function findCachedModule(filename: string | symbol): CommonJsModule | undefined {
  const path = typeof filename === "string" && filename.startsWith("/") ? toModulePath(filename) : undefined;
  const entry = path && !/^node:|^@plugd\/sdk$/.test(path) ? loadedModules.get(path) : undefined;
  return entry && "module" in entry && !entry.run ? entry.module : undefined;
}

function resolveFrom(directory: string, specifier: string): string | null {
  let resolver = resolversByDirectory.get(directory);
  if (!resolver) resolversByDirectory.set(directory, (resolver = createRequireResolver(toModulePath(`${directory}/`))));
  return resolver(specifier);
}

type FileLoader = (module: Module, filename: string) => void;

const readText = (filename: string): string =>
  loadBuiltin<typeof import("node:fs")>("fs")
    .readFileSync(filename, "utf8")
    .replace(/^\ufeff/, "");
const getExtension = (filename: string): string => filename.slice(filename.lastIndexOf("."));

/** Hooks in `require.extensions` wrap these. Without a hook, the loader of `modules.ts` is used instead. */
const DEFAULT_LOADERS: Record<string, FileLoader> = {
  ".js"(module, filename) {
    // A hook that transforms the file replaces `_compile`. Any other file may be an ES module.
    if (Object.hasOwn(module, "_compile")) return void module._compile(readText(filename), filename);
    delete cache[filename];
    module.exports = requirePath(toModulePath(filename), module.parent);
  },
  ".json": (module, filename) => void (module.exports = JSON.parse(readText(filename))),
  ".node": (module, filename) => void (module.exports = requirePath(toModulePath(filename))),
};

function findCustomLoader(filename: string): FileLoader | undefined {
  const extension = getExtension(filename);
  return Module._extensions[extension] === DEFAULT_LOADERS[extension] ? undefined : Module._extensions[extension];
}

class Module implements CommonJsModule {
  exports: unknown = {};
  filename: string | null = null;
  loaded = false;
  children: Module[] = [];
  paths: string[] = [];
  path: string;

  constructor(
    public id = "",
    public parent?: Module,
  ) {
    this.path = getDirectoryName(id);
    parent?.children?.push(this);
  }

  require(specifier: string): unknown {
    if (typeof specifier !== "string") throw invalidArgumentType("id", "string", specifier);
    return Module._load(specifier, this);
  }

  load(filename: string): void {
    this.filename = filename;
    this.paths = Module._nodeModulePaths(getDirectoryName(filename));
    (findCustomLoader(filename) ?? DEFAULT_LOADERS[getExtension(filename)] ?? DEFAULT_LOADERS[".js"]!)(this, filename);
    this.loaded = true;
  }

  _compile(code: string, filename: string): unknown {
    this.filename ??= filename;
    const [body] = native.compileFunction(filename, code, undefined, COMMONJS_PARAMETERS);
    return body.call(
      this.exports,
      this.exports,
      createRequireFunction(this),
      this,
      filename,
      getDirectoryName(filename),
    );
  }

  static _load = (specifier: string, parent?: Module): unknown => {
    const builtinName = getBuiltinName(specifier);
    if (builtinName) return loadBuiltin(builtinName);
    const filename = Module._resolveFilename(specifier, parent);
    if (!findCustomLoader(filename) || filename in cache) return requirePath(toModulePath(filename), parent);
    const module = (cache[filename] = new Module(filename, parent));
    try {
      module.load(filename);
    } catch (error) {
      delete cache[filename];
      throw error;
    }
    return module.exports;
  };

  static _resolveFilename = (
    specifier: string,
    parent?: Module,
    _isMain?: boolean,
    options?: ResolveOptions,
  ): string => {
    if (getBuiltinName(specifier) || specifier === "@plugd/sdk") return specifier;
    const directories = options?.paths?.map((path) => loadBuiltin<typeof import("node:path")>("path").resolve(path));
    let lastError: unknown = createError(Error, "MODULE_NOT_FOUND", `Cannot find module '${specifier}'`);
    for (const directory of directories ?? [getDirectoryName(parent?.filename ?? environment.mainPath)]) {
      try {
        return toAbsolutePath(resolveFrom(directory, specifier)!);
      } catch (error) {
        lastError = error;
      }
    }
    throw lastError;
  };

  static _nodeModulePaths = (directory: string): string[] => {
    const names = directory.split("/").slice(1).filter(Boolean);
    const ancestors = names.map((_, index) => `/${names.slice(0, names.length - index).join("/")}`);
    return [...ancestors, ""].filter((path) => !path.endsWith("/node_modules")).map((path) => `${path}/node_modules`);
  };

  static createRequire = (location: string | URL): unknown => {
    const filename = fromFileUrl(String(location));
    if (!filename.startsWith("/"))
      throw invalidArgumentValue("filename", location, "must be a file URL or an absolute path");
    return createRequireFunction(Object.assign(new Module(filename), { filename }));
  };

  static Module = Module;
  static _cache = cache;
  static _extensions = { ...DEFAULT_LOADERS };
  static builtinModules = listBuiltins();
  static globalPaths: string[] = [];
  static isBuiltin = (specifier: string): boolean => getBuiltinName(specifier) !== undefined;
  static wrap = (code: string): string => `(function (${COMMONJS_PARAMETERS.join(", ")}) { ${code}\n});`;
  static findSourceMap = (): undefined => undefined;
  static syncBuiltinESMExports = (): void => {};
  /** plugd caches compiled code by itself. */
  static enableCompileCache = (): object => ({ status: 2 });
  static flushCompileCache = (): void => {};
  static getCompileCacheDir = (): undefined => undefined;
  static constants = { compileCacheStatus: { FAILED: 0, ENABLED: 1, ALREADY_ENABLED: 2, DISABLED: 3 } };
}

function createRequireFunction(module: Module): (specifier: string) => unknown {
  const require = (specifier: string): unknown => Module.prototype.require.call(module, specifier);
  const resolve = (specifier: string, options?: ResolveOptions): string =>
    Module._resolveFilename(specifier, module, false, options);
  resolve.paths = (): string[] => Module._nodeModulePaths(module.path);
  const main = isBoundEntry(module.id) ? module : mainModule;
  return Object.assign(require, { resolve, cache, extensions: Module._extensions, main });
}

/** A placeholder for `require.main`, so that a script's `if (require.main === module)` block does not run. */
const mainModule = Object.assign(new Module(environment.mainPath), { id: ".", filename: environment.mainPath });

export function createModule(path: string, parent?: CommonJsModule): CommonJsModule {
  const filename = toAbsolutePath(path);
  const module = new Module(filename, (parent as Module | undefined) ?? mainModule);
  module.filename = filename;
  module.paths = [...searchPathsByDirectory.getOrInsertComputed(module.path, Module._nodeModulePaths)];
  return Object.defineProperty(module, "require", { value: createRequireFunction(module), writable: true });
}

export default Object.assign(
  Module,
  defineUnsupported("module", [
    "SourceMap",
    "findPackageJSON",
    "register",
    "registerHooks",
    "runMain",
    "stripTypeScriptTypes",
  ]),
);

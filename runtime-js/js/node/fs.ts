// `node:fs` makes the same host calls as `api.fs`, under the same grants.
import * as fileConstants from "npm:unenv/node/internal/fs/constants";
import { defineLazyProperty, loadBuiltin, loadLazyModule } from "../builtins.ts";
import { checkFunction, defineUnsupported } from "./internal/errors.ts";
import type { PathLike } from "./internal/fs/arguments.ts";
import { type Operation, type OperationFunction, runAsync, runSync } from "./internal/fs/calls.ts";
import { toCallbackFunction, toPromiseFunction, toSyncFunction } from "./internal/fs/calls.ts";
import * as descriptorOperations from "./internal/fs/descriptor-operations.ts";
import * as pathOperations from "./internal/fs/path-operations.ts";
import { Dirent, Stats } from "./internal/fs/stats.ts";
import { copyTree, copyTreeSync, Dir, glob, opendir } from "./internal/fs/tree-operations.ts";

const PROMISIFY_CUSTOM = Symbol.for("nodejs.util.promisify.custom");

const { open, close, fstat, fsync, fdatasync, ftruncate, fchmod, fchown, futimes } = descriptorOperations;
const { read, readv, write, writev } = descriptorOperations;

function* exists(location: PathLike): Operation<boolean> {
  try {
    return (yield* pathOperations.stat(location, { throwIfNoEntry: false })) !== undefined;
  } catch {
    return false;
  }
}

const fs: Record<string, any> = {
  constants: { ...fileConstants },
  Dir,
  Dirent,
  Stats,
  existsSync: toSyncFunction("existsSync", exists),
  exists(location: PathLike, callback: unknown): void {
    checkFunction(callback, "cb");
    void runAsync(exists(location)).then((isPresent) => process.nextTick(callback, isPresent));
  },
  cpSync: copyTreeSync,
  cp(...args: [PathLike, PathLike, ...unknown[]]): void {
    const callback = args.pop();
    checkFunction(callback, "cb");
    const report = (error?: unknown): void => process.nextTick(callback, error ?? null);
    copyTree(...(args as [PathLike, PathLike])).then(report, report);
  },
  openAsBlob: async (location: PathLike, options?: BlobPropertyBag): Promise<Blob> =>
    new Blob([(await runAsync(pathOperations.readFile(location))) as BlobPart], options),
  createReadStream: (location: PathLike, options?: unknown): unknown => new fs.ReadStream(location, options),
  createWriteStream: (location: PathLike, options?: unknown): unknown => new fs.WriteStream(location, options),
  ...defineUnsupported("fs", ["statfs", "statfsSync"]),
  // As in Node on Linux. Packages test for them.
  lchmod: undefined,
  lchmodSync: undefined,
};
fs.exists[PROMISIFY_CUSTOM] = toPromiseFunction("exists", exists);

const operations: Record<string, OperationFunction> = {
  ...pathOperations,
  glob,
  opendir,
  open,
  close,
  fstat,
  fsync,
  fdatasync,
  ftruncate,
  fchmod,
  fchown,
  futimes,
};
for (const [name, start] of Object.entries(operations)) {
  fs[name] = toCallbackFunction(name, start);
  fs[`${name}Sync`] = toSyncFunction(`${name}Sync`, start);
}
for (const realpath of [fs.realpath, fs.realpathSync]) realpath.native = realpath;

const closeWithCallback = fs.close;
fs.close = (fd: number, callback = (): void => {}): void => closeWithCallback(fd, callback);

// These return an object with a byte count and a buffer. A callback gets both, and the sync form returns the count.
for (const [name, start] of Object.entries<OperationFunction>({ read, readv, write, writev })) {
  fs[name] = toCallbackFunction(name, start, Object.values);
  fs[name][PROMISIFY_CUSTOM] = toPromiseFunction(name, start);
  fs[`${name}Sync`] = (...args: unknown[]): unknown => Object.values(runSync(start(...args)) as object)[0];
}

// An ES module's import reads every property, so these stay thin until they are called.
for (const name of ["watch", "watchFile", "unwatchFile"]) {
  const loadWatchers = (): Record<string, Function> => loadLazyModule("node/internal/fs/watchers.ts");
  fs[name] = (...args: unknown[]): unknown => loadWatchers()[name]!(...args);
}
for (const name of ["ReadStream", "WriteStream"]) {
  defineLazyProperty(fs, name, () => loadLazyModule<Record<string, unknown>>("node/internal/fs/streams.ts")[name]);
}
defineLazyProperty(fs, "promises", () => loadBuiltin("fs/promises"));

export default fs;

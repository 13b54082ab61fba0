// The operations on a path, under Node's names. Every export becomes three functions: with a callback, sync and promise.
import type { FileListing } from "../../../helper-protocol.ts";
import { decode } from "../encodings.ts";
import { checkNotAborted, type CodedError, createError, createSystemError } from "../errors.ts";
import { encodeName, type EncodingOptions, type PathLike, toAbsolute, toBytes, toMode } from "./arguments.ts";
import { toOpenFlags, toOptions, toPath, toTimestamp } from "./arguments.ts";
import type { HostCall, Operation } from "./calls.ts";
import {
  checkOwnerUnchanged,
  close,
  ftruncate,
  getChunkLimit,
  open,
  readChunk,
  writeAll,
} from "./descriptor-operations.ts";
import { createStats, Dirent, type Stats } from "./stats.ts";

/** A path, a descriptor or a `FileHandle`. */
type FileTarget = PathLike | number | { fd: number };
type Options<Fields> = (Fields & EncodingOptions) | string | null;
type WriteOptions = Options<{ flag?: string | number; mode?: unknown; flush?: boolean }>;
type StatOptions = { bigint?: boolean; throwIfNoEntry?: boolean };

const COPYFILE_EXCL = 1;
/** What module resolvers look for in every ancestor directory. The group is that directory. */
const RESOLVER_PROBE = /^(.*?\/)(?:package\.json$|node_modules(?:$|\/))/;

function createCall(method: string, syscall: string, location: unknown, params?: object): HostCall {
  const path = toPath(location);
  return { method, params: { path: toAbsolute(path), ...params }, syscall, path };
}

function createPairCall(method: string, syscall: string, from: unknown, to: unknown, params?: object): HostCall {
  const [path, dest] = [toPath(from), toPath(to)];
  return { method, params: { from: toAbsolute(path), to: toAbsolute(dest), ...params }, syscall, path, dest };
}

function getDescriptor(target: FileTarget): number | undefined {
  return typeof target === "number" ? target : (target as { fd?: number } | undefined)?.fd;
}

function* withOpenFile<Result>(
  opening: Operation<number>,
  action: (fd: number) => Operation<Result>,
): Operation<Result> {
  const fd = yield* opening;
  try {
    return yield* action(fd);
  } finally {
    yield* close(fd);
  }
}

/** Resolvers fail at any error but `ENOENT`, so that is the code of a denied probe above a granted directory. */
function* convertDeniedProbe(error: unknown, location: unknown): Operation<unknown> {
  const directory =
    (error as { permission?: string }).permission && RESOLVER_PROBE.exec(toAbsolute(toPath(location)))?.[1];
  if (!directory) return error;
  try {
    yield createCall("fs/stat", "stat", directory);
    return Object.assign(error as Error, { code: "ENOENT" });
  } catch {
    return error;
  }
}

function* readToEnd(fd: number): Operation<Uint8Array> {
  const chunks: Uint8Array[] = [];
  for (let chunk; (chunk = yield* readChunk(fd, Infinity)).length > 0;) chunks.push(chunk);
  return Buffer.concat(chunks);
}

export function* readFile(target: FileTarget, rawOptions?: Options<{ flag?: string | number }>): Operation<unknown> {
  const { encoding, signal, flag = "r" } = toOptions(rawOptions);
  checkNotAborted(signal);
  const fd = getDescriptor(target);
  let bytes: Uint8Array | undefined;
  if (fd !== undefined) bytes = yield* readToEnd(fd);
  else if (flag === "r") {
    try {
      bytes = (yield createCall("fs/read", "open", target)).attachment ?? new Uint8Array();
    } catch (error) {
      // A file that exceeds one message is read in chunks.
      if ((error as CodedError).code !== "EFBIG") throw yield* convertDeniedProbe(error, target);
    }
  }
  bytes ??= yield* withOpenFile(open(target as PathLike, flag), readToEnd);
  if (encoding && encoding !== "buffer") return decode(bytes, encoding);
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

export function* writeFile(target: FileTarget, data: unknown, rawOptions?: WriteOptions): Operation<void> {
  const { encoding, signal, mode, flush, flag = "w" } = toOptions(rawOptions);
  const bytes = toBytes(data, encoding);
  checkNotAborted(signal);
  const fd = getDescriptor(target);
  if (fd !== undefined) return yield* writeAll(fd, bytes);
  if (bytes.length <= getChunkLimit() && !flush) {
    const call = createCall("fs/write", "open", target, { flags: toOpenFlags(flag), mode: toMode(mode) });
    return void (yield { ...call, attachment: bytes });
  }
  yield* withOpenFile(open(target as PathLike, flag, mode), function* (openFd) {
    yield* writeAll(openFd, bytes);
    if (flush) yield { method: "fs/file_sync", params: { fd: openFd }, syscall: "fsync" };
  });
}

export function appendFile(target: FileTarget, data: unknown, rawOptions?: WriteOptions): Operation<void> {
  const options = toOptions(rawOptions);
  return writeFile(target, data, { ...options, flag: options.flag ?? "a" });
}

function* getStats(syscall: string, location: PathLike, options?: StatOptions): Operation<Stats | undefined> {
  const call = createCall("fs/stat", syscall, location, syscall === "lstat" ? { noFollow: true } : undefined);
  let result;
  try {
    ({ result } = yield call);
  } catch (error) {
    const converted = (yield* convertDeniedProbe(error, location)) as CodedError;
    if (converted.code === "ENOENT" && options?.throwIfNoEntry === false) return undefined;
    throw converted;
  }
  if (typeof result !== "string") return createStats(result, options);
  if (options?.throwIfNoEntry === false) return undefined;
  throw createSystemError(result, syscall, { path: call.path });
}

export function stat(location: PathLike, options?: StatOptions): Operation<Stats | undefined> {
  return getStats("stat", location, options);
}

export function lstat(location: PathLike, options?: StatOptions): Operation<Stats | undefined> {
  return getStats("lstat", location, options);
}

export function* access(location: PathLike, mode?: number): Operation<void> {
  if (mode) yield createCall("fs/access", "access", location, { mode });
  else yield* getStats("access", location);
}

export function* readdir(
  location: PathLike,
  rawOptions?: Options<{ withFileTypes?: boolean; recursive?: boolean }>,
): Operation<unknown[]> {
  const { encoding, withFileTypes, recursive } = toOptions(rawOptions);
  const call = createCall("fs/list", "scandir", location, { recursive: Boolean(recursive) });
  const { names, kinds }: FileListing = (yield call).result;
  if (!withFileTypes) return encoding ? names.map((name) => encodeName(name, encoding)) : names;
  return names.map((name, index) => {
    const separatorIndex = name.lastIndexOf("/");
    const directory = name.slice(0, separatorIndex);
    const parentPath = separatorIndex < 0 ? call.path! : `${call.path!.replace(/\/$/, "")}/${directory}`;
    return new Dirent(encodeName(name.slice(separatorIndex + 1), encoding), kinds[index]!, parentPath);
  });
}

/** With `recursive`, returns the first directory that it created. */
export function* mkdir(
  location: PathLike,
  options?: { recursive?: boolean; mode?: unknown } | number | string,
): Operation<unknown> {
  const { recursive = false, mode } = typeof options === "object" ? (options ?? {}) : { mode: options };
  const { result } = yield createCall("fs/mkdir", "mkdir", location, { recursive, mode: toMode(mode) });
  return (recursive && result) || undefined;
}

export function* mkdtemp(prefix: PathLike, options?: Options<object>): Operation<unknown> {
  const path = toPath(prefix) + crypto.getRandomValues(new Uint8Array(3)).toHex();
  try {
    yield createCall("fs/mkdir", "mkdtemp", path, { mode: 0o700 });
  } catch (error) {
    if ((error as CodedError).code === "EEXIST") return yield* mkdtemp(prefix, options);
    throw error;
  }
  return encodeName(path, toOptions(options).encoding);
}

export function* unlink(location: PathLike): Operation<void> {
  yield createCall("fs/remove", "unlink", location, { directory: false });
}

export function* rmdir(location: PathLike, options?: { recursive?: boolean }): Operation<void> {
  yield createCall("fs/remove", "rmdir", location, { directory: true, recursive: options?.recursive });
}

export function* rm(location: PathLike, options?: { recursive?: boolean; force?: boolean }): Operation<void> {
  const call = createCall("fs/remove", "rm", location, options?.recursive ? { recursive: true } : { directory: false });
  try {
    yield call;
  } catch (error) {
    const { code } = error as CodedError;
    if (code === "EISDIR")
      throw createError(Error, "ERR_FS_EISDIR", `Path is a directory: rm returned EISDIR ${call.path}`);
    if (code !== "ENOENT" || !options?.force) throw error;
  }
}

export function* rename(from: PathLike, to: PathLike): Operation<void> {
  yield createPairCall("fs/rename", "rename", from, to);
}

export function* copyFile(from: PathLike, to: PathLike, mode?: number): Operation<void> {
  yield createPairCall("fs/copy", "copyfile", from, to, { exclusive: Boolean((mode ?? 0) & COPYFILE_EXCL) });
}

export function* link(from: PathLike, to: PathLike): Operation<void> {
  yield createPairCall("fs/link", "link", from, to);
}

export function* symlink(target: PathLike, location: PathLike): Operation<void> {
  const call = createCall("fs/symlink", "symlink", location, { target: toPath(target) });
  yield { ...call, path: toPath(target), dest: call.path };
}

export function* readlink(location: PathLike, options?: Options<object>): Operation<string | Buffer> {
  return encodeName((yield createCall("fs/readlink", "readlink", location)).result, toOptions(options).encoding);
}

export function* realpath(location: PathLike, options?: Options<object>): Operation<string | Buffer> {
  const call = createCall("fs/realpath", "realpath", toPath(location) || ".");
  return encodeName((yield call).result, toOptions(options).encoding);
}

export function* chmod(location: PathLike, mode: unknown): Operation<void> {
  yield createCall("fs/set_metadata", "chmod", location, { mode: toMode(mode) });
}

export function* utimes(location: PathLike, accessed: unknown, modified: unknown): Operation<void> {
  const times = { accessed: toTimestamp(accessed), modified: toTimestamp(modified) };
  yield createCall("fs/set_metadata", "utime", location, times);
}

export function* lutimes(location: PathLike, accessed: unknown, modified: unknown): Operation<void> {
  const times = { accessed: toTimestamp(accessed), modified: toTimestamp(modified) };
  yield createCall("fs/set_metadata", "lutime", location, { ...times, noFollow: true });
}

export function* chown(location: PathLike, userId: number, groupId: number): Operation<void> {
  checkOwnerUnchanged((yield* stat(location))!, userId, groupId, "chown");
}

export function* lchown(location: PathLike, userId: number, groupId: number): Operation<void> {
  checkOwnerUnchanged((yield* lstat(location))!, userId, groupId, "lchown");
}

export function truncate(location: PathLike, length?: number): Operation<void> {
  return withOpenFile(open(location, "r+"), (fd) => ftruncate(fd, length));
}

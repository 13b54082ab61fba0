// `api.fs`, and the parts of the file protocol that `node:fs` shares with it. `protocol/src/files.rs` defines it.
import type { FileChange, FileEntry, FileKind, FileLocation, FsApi, Unregister } from "../../sdk/src/api.ts";
import { handle, request } from "./channel.ts";
import type { FileChanged, FileListing, FileStatus, ListParams } from "./helper-protocol.ts";
import { type Bytes, core } from "./native.ts";
import { fromFileUrl } from "./sources.ts";
import { Chunks } from "./web/chunks.ts";

const STREAM_CHUNK_BYTES = 256 << 10;
const KINDS: Record<string, FileKind | undefined> = { f: "file", d: "directory", l: "symlink" };
const KINDS_BY_MODE: Record<number, FileKind | undefined> = { 0o10: "file", 0o04: "directory", 0o12: "symlink" };
/** The index of each field in a `FileStatus`. */
const [MODE, SIZE, MODIFIED] = [1, 8, 11];

type ChangeListener = (change: FileChange) => void;
const watchListeners = new Map<number, ChangeListener>();
let lastWatchId = 0;

handle<FileChanged>("fs/changed", ({ id, kind, name }) => watchListeners.get(id)?.({ kind, name }));

/** Returns the `id` for `fs/watch`, and a function that ends the watch. */
export function addWatchListener(listener: ChangeListener): [id: number, stop: Unregister] {
  const id = ++lastWatchId;
  watchListeners.set(id, listener);
  return [id, () => void (watchListeners.delete(id) && request("fs/unwatch", { id }).catch(() => {}))];
}

function toPath(location: FileLocation): string {
  return fromFileUrl(location instanceof URL ? location.href : location);
}

const takeAttachment = (_: unknown, attachment?: Bytes): Bytes => attachment ?? new Uint8Array();
const decodeAttachment = (_: unknown, attachment?: Bytes): string => (attachment ? core.decode(attachment) : "");

/** For the methods that have no result, which is `null` on the wire. */
async function requestWithoutResult(method: string, params: object, attachment?: Uint8Array): Promise<void> {
  await request(method, params, attachment);
}

function checkBytes(bytes: unknown, method: string): Uint8Array {
  if (!ArrayBuffer.isView(bytes)) throw new TypeError(`${method} takes a Uint8Array`);
  return bytes as Uint8Array;
}

function encodeText(text: unknown, method: string): Uint8Array {
  if (typeof text !== "string") throw new TypeError(`${method} takes a string`);
  return core.encode(text);
}

const readBytes: FsApi["readBytes"] = async (path, range) =>
  request("fs/read", { path: toPath(path), offset: range?.offset, length: range?.length }, undefined, takeAttachment);

/** It keeps the file open, so the stream is of one file even if another replaces it meanwhile. */
const readStream: FsApi["readStream"] = (path, { offset = 0, length = Infinity } = {}) => {
  const endOffset = offset + length;
  let opening: Promise<number> | undefined;
  function close(): void {
    opening?.then((fd) => request("fs/close", { fd })).catch(() => {});
    opening = undefined;
  }
  async function readChunk(): Promise<Bytes | null> {
    try {
      const fd = await (opening ??= request<number>("fs/open", { path: toPath(path), flags: { read: true } }));
      const range = { fd, offset, length: Math.min(STREAM_CHUNK_BYTES, endOffset - offset) };
      const chunk = await request("fs/file_read", range, undefined, takeAttachment);
      offset += chunk.length;
      if (chunk.length > 0) return chunk;
    } catch (error) {
      close();
      throw error;
    }
    close();
    return null;
  }
  return new Chunks(readChunk, close).toStream();
};

function decodeListing({ names, kinds }: FileListing, attachment?: Bytes): FileEntry[] {
  const numbers = attachment && new Float64Array(attachment.buffer);
  return names.map((name, index) => {
    const kind = KINDS[kinds[index]!] ?? "other";
    if (!numbers) return { name, kind };
    return { name, kind, size: numbers[index * 3], modified: numbers[index * 3 + 1], mode: numbers[index * 3 + 2] };
  });
}

function decodeStatus(status: FileStatus): Awaited<ReturnType<FsApi["stat"]>> {
  if (typeof status === "string") return null;
  const mode = status[MODE]!;
  const kind = KINDS_BY_MODE[mode >> 12] ?? "other";
  return { kind, size: status[SIZE]!, modified: Math.floor(status[MODIFIED]!), mode: mode & 0o7777 };
}

const watch: FsApi["watch"] = async (path, handler, options) => {
  if (typeof handler !== "function") throw new TypeError("watch takes a function as its second argument");
  const [id, stop] = addWatchListener((change) => void handler(change));
  try {
    await request("fs/watch", { id, path: toPath(path), recursive: options?.recursive });
  } catch (error) {
    stop();
    throw error;
  }
  return stop;
};

const APPEND = { write: true, create: true, append: true };

export const fsApi: FsApi = {
  readBytes,
  readStream,
  readText: async (path) => request("fs/read", { path: toPath(path) }, undefined, decodeAttachment),
  writeBytes: async (path, bytes) =>
    requestWithoutResult("fs/write", { path: toPath(path) }, checkBytes(bytes, "writeBytes")),
  writeText: async (path, text) =>
    requestWithoutResult("fs/write", { path: toPath(path) }, encodeText(text, "writeText")),
  appendBytes: async (path, bytes) =>
    requestWithoutResult("fs/write", { path: toPath(path), flags: APPEND }, checkBytes(bytes, "appendBytes")),
  appendText: async (path, text) =>
    requestWithoutResult("fs/write", { path: toPath(path), flags: APPEND }, encodeText(text, "appendText")),
  async list(path, options) {
    const { recursive, stat, include = [], exclude = [] } = options ?? {};
    const params = { path: toPath(path), recursive, stat, include: [include].flat(), exclude: [exclude].flat() };
    return request("fs/list", params satisfies ListParams, undefined, decodeListing);
  },
  stat: async (path, options) =>
    decodeStatus(await request("fs/stat", { path: toPath(path), noFollow: options?.followLinks === false })),
  mkdir: async (path) => requestWithoutResult("fs/mkdir", { path: toPath(path), recursive: true }),
  remove: async (path, options) =>
    requestWithoutResult("fs/remove", { path: toPath(path), recursive: options?.recursive }),
  rename: async (from, to) => requestWithoutResult("fs/rename", { from: toPath(from), to: toPath(to) }),
  copy: async (from, to) => requestWithoutResult("fs/copy", { from: toPath(from), to: toPath(to) }),
  link: async (from, to) => requestWithoutResult("fs/link", { from: toPath(from), to: toPath(to) }),
  symlink: async (target, path) => requestWithoutResult("fs/symlink", { target: toPath(target), path: toPath(path) }),
  readLink: async (path) => request("fs/readlink", { path: toPath(path) }),
  realPath: async (path) => request("fs/realpath", { path: toPath(path) }),
  chmod: async (path, mode) => requestWithoutResult("fs/set_metadata", { path: toPath(path), mode }),
  watch,
};

// The compiled form of a module, cached for the plugin's next start. The host checks that an entry belongs to its source.
//
// An entry is an `EntryHeader` as one line of JSON, and then V8's bytecode.
import { ByteQueue } from "../../sdk/src/bytes.ts";
import { request } from "./channel.ts";
import { type Bytes, type Compiled, core, denoWeb, native, parse, stringify } from "./native.ts";
import type { LoadPlan } from "./prefetch.ts";

export interface Transpiled {
  code: string;
  sourceMap: string;
}

interface EntryHeader {
  isEsModule: boolean;
  transpiled?: Transpiled;
  /** Present if a load of packages began with this module. */
  plan?: LoadPlan;
}

export interface Entry extends EntryHeader {
  bytecode: Bytes;
}

interface UnsavedModule extends Omit<EntryHeader, "isEsModule"> {
  path: string;
  compiled: Compiled;
}

const LINE_FEED = 10;
/** V8 compiles a function at its first call, so waiting puts more into the cache. It also lets first calls go ahead. */
const SAVE_DELAY_MS = 1000;
const BATCH_BYTES = 256 << 10;

/** A plugin may replace the global one. */
const { setTimeout } = denoWeb<Pick<typeof globalThis, "setTimeout">>("02_timers");
const unsavedModules = new Map<string, UnsavedModule>();
let saving = Promise.resolve();

export function readEntry(bytes: Bytes): Entry {
  const end = bytes.indexOf(LINE_FEED);
  const entry = parse(core.decode(bytes.subarray(0, end))) as Entry;
  entry.bytecode = bytes.subarray(end + 1);
  return entry;
}

/** Replaces an unsaved entry for the same path. */
export function saveLater(module: UnsavedModule): void {
  if (unsavedModules.size === 0) setTimeout(saveNow, SAVE_DELAY_MS);
  unsavedModules.set(module.path, module);
}

/** Never rejects: without the cache the next start is only slower. */
export function saveNow(): Promise<void> {
  return (saving = saving.then(async () => {
    while (unsavedModules.size > 0) await saveBatch().catch(() => {});
  }));
}

async function saveBatch(): Promise<void> {
  const entries: { path: string; bytes: number }[] = [];
  const content = new ByteQueue();
  for (const { path, compiled, transpiled, plan } of unsavedModules.values()) {
    if (content.length >= BATCH_BYTES) break;
    unsavedModules.delete(path);
    const header: EntryHeader = { isEsModule: typeof compiled === "number", transpiled, plan };
    const start = content.length;
    content.push(core.encode(`${stringify(header)}\n`));
    content.push(native.createBytecode(compiled));
    entries.push({ path, bytes: content.length - start });
  }
  await request("module/cache", { entries }, content.peek());
}

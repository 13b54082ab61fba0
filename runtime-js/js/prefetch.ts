// Requests a module's dependencies from the host before they are needed.
//
// CommonJS names one dependency at a time, and each would cost two round trips. So a load records its requests as a
// plan, which is cached with the module that began it. The next load sends the plan's requests ahead, and the host
// works on them while the helper compiles. A plan is only a prediction: every result comes from the host in this run.
import { requestAhead } from "./channel.ts";
import type { Import, Module } from "./helper-protocol.ts";
import type { Bytes } from "./native.ts";

/** A module as the host sends it. `bytes` is its source, followed by its cache entry. */
export interface ModuleFile extends Module {
  bytes: Bytes;
}

/** Three requests: to resolve `imports`, to resolve `requires`, and to read `paths`. */
interface PlanStep {
  imports: Import[];
  requires: Import[];
  paths: string[];
}

export type LoadPlan = PlanStep[];

/** With their cache entries, the modules of a step then fit into one response. */
const STEP_SOURCE_BYTES = 64 << 10;
const STEP_IMPORT_COUNT = 128;
/** How many steps the host may be ahead of the helper. */
const LOOKAHEAD_STEP_COUNT = 8;

export function splitAttachment(modules: Module[], attachment: Bytes = new Uint8Array()): ModuleFile[] {
  let offset = 0;
  for (const module of modules as ModuleFile[]) {
    module.bytes = attachment.subarray(offset, (offset += module.sourceBytes + module.cachedBytes));
  }
  return modules as ModuleFile[];
}

/** Only these are read ahead. A plugin might write any other file just before it imports it. */
export function isPackageFile(path: string): boolean {
  return path.startsWith("node_modules/");
}

/** An import resolves alike from every file of a directory. No path contains a NUL, so no path is such a key. */
function getImportKey({ referrer, specifier }: Import, require: boolean): string {
  return `${referrer.slice(0, referrer.lastIndexOf("/") + 1)}\0${specifier}${require ? "\0" : ""}`;
}

/** Follows a plan and records the next one, during one synchronous load. */
export class Prefetcher {
  readonly #plan: LoadPlan;
  /** The step that contains each import key and each path. */
  readonly #stepIndexes = new Map<string, number>();
  /** For each step that has been sent, a function that waits for its responses and stores them. */
  readonly #receivers: (() => void)[] = [];
  #receivedStepCount = 0;
  readonly #resolvedPaths = new Map<string, string | null>();
  readonly #files = new Map<string, ModuleFile>();

  readonly #recordedPlan: LoadPlan = [];
  readonly #recordedKeys = new Set<string>();
  #lastStepSourceBytes = 0;
  #hasUnplannedRequest = false;

  constructor(plan: LoadPlan = []) {
    this.#plan = plan;
    plan.forEach(({ imports, requires, paths }, index) => {
      for (const request of imports) this.#stepIndexes.set(getImportKey(request, false), index);
      for (const request of requires) this.#stepIndexes.set(getImportKey(request, true), index);
      for (const path of paths) this.#stepIndexes.set(path, index);
    });
  }

  /** Returns `undefined` if the caller has to ask the host, and then call `addResolution`. */
  findResolution(request: Import, require: boolean): string | null | undefined {
    const key = getImportKey(request, require);
    this.#receiveStepOf(key);
    const path = this.#resolvedPaths.get(key);
    if (path !== undefined) this.#recordImport(key, request, require);
    return path;
  }

  addResolution(request: Import, require: boolean, path: string | null): void {
    if (request.referrer.startsWith("/") || (path !== null && !isPackageFile(path))) return;
    const key = getImportKey(request, require);
    this.#resolvedPaths.set(key, path);
    this.#recordImport(key, request, require);
  }

  /** Returns `undefined` if the caller has to ask the host, and then call `addFile`. */
  takeFile(path: string): ModuleFile | undefined {
    this.#receiveStepOf(path);
    const file = this.#files.get(path);
    if (file && this.#files.delete(path)) this.addFile(file);
    return file;
  }

  addFile({ path, sourceBytes }: ModuleFile): void {
    if (!isPackageFile(path)) return;
    this.#getStepToExtend(path, sourceBytes)?.paths.push(path);
  }

  /** Returns the recorded plan if it differs from the one that was followed. */
  getChangedPlan(): LoadPlan | undefined {
    const isChanged = this.#hasUnplannedRequest || this.#recordedKeys.size !== this.#stepIndexes.size;
    return isChanged ? this.#recordedPlan : undefined;
  }

  #recordImport(key: string, request: Import, require: boolean): void {
    this.#getStepToExtend(key, 0)?.[require ? "requires" : "imports"].push(request);
  }

  /** Returns `undefined` if `key` has been recorded before. */
  #getStepToExtend(key: string, sourceBytes: number): PlanStep | undefined {
    if (this.#recordedKeys.has(key)) return undefined;
    this.#recordedKeys.add(key);
    this.#hasUnplannedRequest ||= !this.#stepIndexes.has(key);
    let step = this.#recordedPlan.at(-1);
    if (
      !step ||
      this.#lastStepSourceBytes >= STEP_SOURCE_BYTES ||
      step.imports.length + step.requires.length >= STEP_IMPORT_COUNT
    ) {
      this.#recordedPlan.push((step = { imports: [], requires: [], paths: [] }));
      this.#lastStepSourceBytes = 0;
    }
    this.#lastStepSourceBytes += sourceBytes;
    return step;
  }

  #receiveStepOf(key: string): void {
    const stepIndex = this.#stepIndexes.get(key) ?? -1;
    while (this.#receivedStepCount <= stepIndex) {
      const sendCount = Math.min(this.#plan.length, this.#receivedStepCount + LOOKAHEAD_STEP_COUNT);
      while (this.#receivers.length < sendCount) this.#receivers.push(this.#send(this.#plan[this.#receivers.length]!));
      this.#receivers[this.#receivedStepCount++]!();
    }
  }

  /** A request that fails stores nothing. The loader repeats what it needs of it, and reports that error. */
  #send({ imports, requires, paths }: PlanStep): () => void {
    const receivers = [this.#sendResolve(imports, false), this.#sendResolve(requires, true), this.#sendRead(paths)];
    return () => receivers.splice(0).forEach((receive) => receive?.());
  }

  #sendResolve(imports: Import[], require: boolean): (() => void) | undefined {
    if (imports.length === 0) return undefined;
    return requestAhead("module/resolve", { imports, require }, (paths: (string | null)[]) => {
      paths.forEach((path, index) => this.#resolvedPaths.set(getImportKey(imports[index]!, require), path));
    });
  }

  #sendRead(paths: string[]): (() => void) | undefined {
    if (paths.length === 0) return undefined;
    return requestAhead("module/read", { paths }, (modules: Module[], attachment) => {
      for (const file of splitAttachment(modules, attachment)) this.#files.set(file.path, file);
    });
  }
}

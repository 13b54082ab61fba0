// An MCP server that runs inside the helper, with `process.stdin`, `stdout`, `stderr`, `argv` and `env` of its own.
import { Readable, Writable } from "node:stream";
import { LineFraming } from "../../../../sdk/src/framing.ts";
import type { McpModuleOptions } from "../../../../sdk/src/mcp.ts";
import { loadBuiltin } from "../../builtins.ts";
import { callAndLogErrors, hasPendingRequests } from "../../channel.ts";
import { environment } from "../../environment.ts";
import { describe } from "../../errors.ts";
import { importDynamically, loadedModules } from "../../modules.ts";
import { getProcessBinding, type ProcessBinding, runWithProcessBinding } from "../../node/internal/process-binding.ts";
import { MANIFEST, read, resolve, toAbsolutePath, toFileUrl } from "../../sources.ts";
import { formatVariables, ReceiveQueue, sleep, type Transport } from "./transport.ts";

const PACKAGE_NAME = /^(?:@[\w.-]+\/)?\w[\w.-]*$/;
const PACKAGE_DIRECTORY = /^.*node_modules\/(?:@[^/]+\/)?[^/]+\//;
/** Bounds `waitUntilIdle`, since an unrelated host call can be pending for any time. */
const IDLE_WAIT_TIMEOUT_MS = 1000;
const MAX_STDERR_TAIL_LENGTH = 2000;

/** The modules that were loaded before the first server started. They keep their state when a server restarts. */
let pluginModulePaths: Set<string | null> | undefined;

export function startModule({ module: specifier, args = [], env }: McpModuleOptions): Transport {
  if (environment.runtime !== "node") {
    throw new Error(`the MCP server module "${specifier}" needs "runtime": "node" in ${MANIFEST}`);
  }
  const entryPath = resolveEntry(specifier);
  if (!pluginModulePaths) redirectConsole();
  pluginModulePaths ??= new Set(loadedModules.keys());
  if (loadedModules.has(entryPath)) unloadPackage(entryPath);
  // Its named exports, such as `stdin`, hold the values of the binding under which it was first imported.
  loadedModules.delete("node:process");

  const queue = new ReceiveQueue();
  const stdin = Object.assign(new Readable({ read() {} }), { fd: 0 });
  const stdout = new Writable({
    write(chunk: Uint8Array, _encoding, callback) {
      queue.push(chunk);
      callback();
    },
    final(callback) {
      queue.end(0);
      callback();
    },
  });
  let stderrTail = "";
  const stderrFraming = new LineFraming();
  const stderr = new Writable({
    write(chunk: Uint8Array, _encoding, callback) {
      for (const line of stderrFraming.push(chunk)) {
        console.info("%s", line);
        stderrTail = `${stderrTail}${line}\n`.slice(-MAX_STDERR_TAIL_LENGTH);
      }
      callback();
    },
  });
  const binding: ProcessBinding = {
    argv: ["node", toAbsolutePath(entryPath), ...args],
    env: { ...process.env, ...formatVariables(env) },
    stdin,
    stdout: Object.assign(stdout, { fd: 1 }),
    stderr: Object.assign(stderr, { fd: 2 }),
    exit: (code) => queue.end(code),
    // As on Node, the server exits, since a call could otherwise wait forever. A denial does not occur on Node, and is
    // usually of optional background work, such as a log file.
    onUncaught(error) {
      if (queue.hasEnded || (error as { permission?: unknown } | null)?.permission) return false;
      stderr.write(`Uncaught ${describe(error)}\n`);
      queue.end(1);
      return true;
    },
  };
  const pushInput = (data: string | Uint8Array | null): void => {
    if (!queue.hasEnded) runWithProcessBinding(binding, () => callAndLogErrors(() => stdin.push(data)));
  };
  // Not awaited: a server may serve requests from a top-level `await`.
  runWithProcessBinding(binding, () => importDynamically(toFileUrl(entryPath), MANIFEST)).catch((error) =>
    queue.fail(error),
  );
  return {
    status: queue.status,
    read: () => queue.read(),
    write: async (data) => pushInput(data),
    closeStdin: () => pushInput(null),
    kill: async () => queue.end(0),
    stderrTail: () => stderrTail,
    waitUntilIdle,
  };
}

/** Most servers' packages have a `bin`, and either no entry point or one that is a library. */
function resolveEntry(specifier: string): string {
  const packageFile = PACKAGE_NAME.test(specifier) ? findPackageFile(specifier) : undefined;
  const { bin } = packageFile ? JSON.parse(read([packageFile])[0]!.code.trim()) : { bin: undefined };
  const script = typeof bin === "string" ? bin : selectScript(bin ?? {}, specifier.split("/").at(-1)!);
  return resolveImport(script ? new URL(script, toFileUrl(packageFile!)).href : specifier);
}

function selectScript(scripts: Record<string, string>, packageName: string): string | undefined {
  const names = Object.keys(scripts);
  const name = names.find((name) => name.includes("mcp")) ?? names.find((name) => name === packageName) ?? names[0];
  return scripts[packageName.includes("mcp") && names.includes(packageName) ? packageName : name!];
}

function findPackageFile(packageName: string): string | undefined {
  // The path gets past an `exports` map that omits the file. The bare specifier finds a hoisted package.
  for (const specifier of [`./node_modules/${packageName}/package.json`, `${packageName}/package.json`]) {
    try {
      return resolveImport(specifier);
    } catch {
      // `resolveEntry` reports a package that is missing.
    }
  }
  return undefined;
}

function resolveImport(specifier: string): string {
  return resolve([{ referrer: MANIFEST, specifier }], false)[0] ?? specifier;
}

/** Makes the next import evaluate the server's own files again. Its dependencies stay loaded. */
function unloadPackage(entryPath: string): void {
  const getPackageDirectory = (path: string): string | undefined => PACKAGE_DIRECTORY.exec(path)?.[0];
  const directory = getPackageDirectory(entryPath);
  for (const path of loadedModules.keys()) {
    if (path === null || path.startsWith("node:") || pluginModulePaths!.has(path)) continue;
    if (getPackageDirectory(path) === directory) loadedModules.delete(path);
  }
  loadedModules.delete(entryPath);
}

/** As in Node, these write to the standard streams. Servers send messages with one, and log anything with the other. */
function redirectConsole(): void {
  for (const [method, streamName] of [
    ["log", "stdout"],
    ["error", "stderr"],
  ] as const) {
    const writeToLog = console[method];
    console[method] = (...values: unknown[]): void => {
      const stream = getProcessBinding()?.[streamName];
      if (stream) stream.write(`${loadBuiltin<typeof import("node:util")>("util").format(...values)}\n`);
      else writeToLog(...values);
    };
  }
}

async function waitUntilIdle(): Promise<void> {
  const deadline = performance.now() + IDLE_WAIT_TIMEOUT_MS;
  do await sleep(0);
  while (hasPendingRequests() && performance.now() < deadline);
}

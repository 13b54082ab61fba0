// `process` describes the plugin, and not the daemon: `env` has only the granted variables, and `cwd` is private.
import EventEmitter from "node:events";
import { getBuiltinName, loadBuiltin, loadLazyModule } from "../builtins.ts";
import { log, notify, setUncaughtHandler } from "../channel.ts";
import { environment } from "../environment.ts";
import { limits } from "../limits.ts";
import { core, native } from "../native.ts";
import { checkFunction, createError, createSystemError, defineUnsupported } from "./internal/errors.ts";
import { getProcessBinding } from "./internal/process-binding.ts";
import { getGrantedVariables, getWorkingDirectory, setChangedDirectory } from "./internal/process-state.ts";

/** The release whose API this runtime follows. Packages choose features by it. */
const NODE_VERSION = "26.0.0";
const UMASK = 0o022;
const UNMEASURED_RESOURCE_NAMES = `systemCPUTime sharedMemorySize unsharedDataSize unsharedStackSize minorPageFault
  majorPageFault swappedOut fsRead fsWrite ipcSent ipcReceived signalsCount voluntaryContextSwitches
  involuntaryContextSwitches`.split(/\s+/);

const { pid, platform, arch, v8, plugd } = JSON.parse(native.describeProcess());
const { queueNextTick, memoryUsage: getHeapUsage } = core as unknown as {
  queueNextTick(tick: object): void;
  memoryUsage(): { physicalTotal: number; heapTotal: number; heapUsed: number; external: number };
};
const loadStdio = (): typeof import("./internal/stdio.ts") => loadLazyModule("node/internal/stdio.ts");

function nextTick(callback: unknown, ...args: unknown[]): void {
  checkFunction(callback, "callback");
  queueNextTick({ callback, args, snapshot: core.getAsyncContext() });
}

function createEnv(): Record<string, string> {
  const variables = { ...getGrantedVariables() };
  return new Proxy(variables, { set: (target, name, value) => Reflect.set(target, name, String(value)) });
}

function chdir(directory: string): void {
  const fs = loadBuiltin<typeof import("node:fs")>("fs");
  if (!fs.statSync(directory).isDirectory()) throw createSystemError("ENOTDIR", "chdir", { path: directory });
  setChangedDirectory(loadBuiltin<typeof import("node:path")>("path").resolve(directory));
}

function exit(code: number = Number(nodeProcess.exitCode ?? 0)): never {
  const message = `the plugin called process.exit(${code})`;
  const boundExit = getProcessBinding()?.exit;
  if (boundExit) boundExit(code);
  else {
    nodeProcess.emit("exit", code);
    notify("fatal", { outOfMemory: false, message });
    native.flush();
  }
  throw createError(Error, "ERR_PROCESS_EXIT", message);
}

/** Only the plugin's own child processes can be signalled. */
function kill(targetPid: number, signal: string | number = "SIGTERM"): true {
  if (targetPid === pid && signal === 0) return true;
  const children = loadLazyModule<typeof import("./internal/child.ts")>("node/internal/child.ts").runningChildren;
  const child = children.get(Math.abs(targetPid));
  if (!child) throw createSystemError("ESRCH", "kill");
  child.kill(signal);
  return true;
}

function emitWarning(
  warning: string | Error,
  typeOrOptions?: string | { type?: string; code?: string },
  code?: unknown,
) {
  const options = typeof typeOrOptions === "object" ? typeOrOptions : { type: typeOrOptions, code };
  const name = typeof options.type === "string" ? options.type : "Warning";
  const error = typeof warning === "string" ? Object.assign(new Error(warning), { name, code: options.code }) : warning;
  if (error.name === "DeprecationWarning" && nodeProcess.noDeprecation) return;
  nextTick(() => {
    log("warn", `${error.name}: ${error.message}`);
    nodeProcess.emit("warning", error);
  });
}

function hrtime([previousSeconds, previousNanoseconds]: [number, number] = [0, 0]): [number, number] {
  const elapsed = Number(hrtime.bigint()) - previousSeconds * 1e9 - previousNanoseconds;
  return [Math.floor(elapsed / 1e9), elapsed % 1e9];
}
hrtime.bigint = (): bigint => BigInt(Math.round(core.ops.op_timer_now() * 1e6));

function memoryUsage(): NodeJS.MemoryUsage {
  const { physicalTotal, heapTotal, heapUsed, external } = getHeapUsage();
  return { rss: physicalTotal + external, heapTotal, heapUsed, external, arrayBuffers: external };
}
memoryUsage.rss = (): number => memoryUsage().rss;

/** The sandbox has only the total CPU time, which is reported as `user`. */
function cpuUsage(previous?: NodeJS.CpuUsage): NodeJS.CpuUsage {
  return { user: native.getCpuTime() - (previous?.user ?? 0), system: 0 };
}

function resourceUsage(): object {
  const counters = Object.fromEntries(UNMEASURED_RESOURCE_NAMES.map((name) => [name, 0]));
  return { ...counters, userCPUTime: native.getCpuTime(), maxRSS: Math.round(memoryUsage.rss() / 1024) };
}

function getBuiltinModule(specifier: string): unknown {
  const name = getBuiltinName(specifier);
  return name && loadBuiltin(name);
}

function loadEnvFile(path = ".env"): void {
  const content = loadBuiltin<typeof import("node:fs")>("fs").readFileSync(path, "utf8");
  const variables = loadBuiltin<typeof import("node:util")>("util").parseEnv(content);
  for (const [name, value] of Object.entries(variables)) (nodeProcess as unknown as NodeJS.Process).env[name] ??= value;
}

const nodeProcess = Object.assign(new EventEmitter(), {
  title: "node",
  version: `v${NODE_VERSION}`,
  versions: { node: NODE_VERSION, v8, plugd },
  release: { name: "node" },
  features: { inspector: false, ipv6: true, tls: true, require_module: true, typescript: "transform" },
  config: { target_defaults: {}, variables: {} },
  platform,
  arch,
  pid,
  ppid: 0,
  argv0: "node",
  execArgv: [],
  /** A bare name, which the `process` grant can allow. */
  execPath: "node",
  exitCode: undefined as number | undefined,
  noDeprecation: false,
  allowedNodeEnvironmentFlags: new Set(),
  nextTick,
  cwd: getWorkingDirectory,
  chdir,
  umask: (): number => UMASK,
  exit,
  abort: (): never => exit(134),
  kill,
  emitWarning,
  hrtime,
  uptime: (): number => performance.now() / 1000,
  memoryUsage,
  cpuUsage,
  threadCpuUsage: cpuUsage,
  resourceUsage,
  // No handle keeps a plugin running.
  getActiveResourcesInfo: (): string[] => [],
  ref(): void {},
  unref(): void {},
  constrainedMemory: (): number => limits.memoryMib * 2 ** 20,
  availableMemory: (): number => limits.memoryMib * 2 ** 20 - memoryUsage.rss(),
  getuid: (): number => environment.userId,
  geteuid: (): number => environment.userId,
  getgid: (): number => environment.groupId,
  getegid: (): number => environment.groupId,
  getgroups: (): number[] => [environment.groupId],
  getBuiltinModule,
  loadEnvFile,
  /** Without a glibc version, an addon's loader would report a missing musl package and not the unsupported addon. */
  report: { getReport: (): object => ({ header: { glibcVersionRuntime: "0.0" }, sharedObjects: [] }) },
  sourceMapsEnabled: false,
  setSourceMapsEnabled(): void {},
  hasUncaughtExceptionCaptureCallback: (): boolean => false,
  ...defineUnsupported("process", ["dlopen"], "native addons cannot be loaded"),
  ...defineUnsupported("process", [
    "binding",
    "execve",
    "reallyExit",
    "setUncaughtExceptionCaptureCallback",
    "setuid",
    "setgid",
  ]),
});
Object.defineProperty(nodeProcess, Symbol.toStringTag, { value: "process", writable: true });

const LAZY_PROPERTIES = {
  argv: () => ["node", environment.mainPath],
  env: createEnv,
  stdin: () => loadStdio().createInputStream(),
  stdout: () => loadStdio().createOutputStream(1),
  stderr: () => loadStdio().createOutputStream(2),
};
for (const [name, create] of Object.entries(LAZY_PROPERTIES)) {
  let ownValue: unknown;
  const getBound = (): Record<string, unknown> | undefined => {
    const binding = getProcessBinding() as Record<string, unknown> | undefined;
    return binding?.[name] ? binding : undefined;
  };
  Object.defineProperty(nodeProcess, name, {
    enumerable: true,
    configurable: true,
    get: () => getBound()?.[name] ?? (ownValue ??= create()),
    set(value: unknown) {
      const binding = getBound();
      if (binding) binding[name] = value;
      else ownValue = value;
    },
  });
}

setUncaughtHandler((error, rejectedPromise) => {
  if (rejectedPromise && nodeProcess.emit("unhandledRejection", error, rejectedPromise)) return true;
  const origin = rejectedPromise ? "unhandledRejection" : "uncaughtException";
  nodeProcess.emit("uncaughtExceptionMonitor", error, origin);
  return nodeProcess.emit("uncaughtException", error, origin) || (getProcessBinding()?.onUncaught?.(error) ?? false);
});

export default nodeProcess;

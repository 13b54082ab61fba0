// `node:child_process` makes the same host calls as `api.process`, under the same grants.
import type { ForkOptions } from "node:child_process";
import { ChildProcess } from "./internal/child.ts";
import { createError } from "./internal/errors.ts";
import { toPath } from "./internal/fs/arguments.ts";
import { DEFAULT_MAX_BUFFER, spawnSync } from "./internal/spawn-sync.ts";
import { parseArguments, type SpawnOptions } from "./internal/spawn.ts";

type Output = string | Buffer;
type ExecCallback = (error: Error | null, stdout: Output, stderr: Output) => void;

function spawn(file: unknown, args?: unknown, options?: unknown): ChildProcess {
  return ChildProcess.start(...parseArguments(file, args, options));
}

function fork(modulePath: string | URL, rawArgs?: unknown, rawOptions?: unknown): ChildProcess {
  const [script, args, options] = parseArguments(toPath(modulePath), rawArgs, rawOptions);
  const {
    execPath = process.execPath,
    execArgv = [],
    silent,
    stdio = silent ? "pipe" : "inherit",
  } = options as ForkOptions;
  const settings = Array.isArray(stdio) ? stdio : [stdio, stdio, stdio, "ipc"];
  if (!settings.includes("ipc")) {
    throw createError(Error, "ERR_CHILD_PROCESS_IPC_REQUIRED", "options.stdio of fork is missing the value 'ipc'");
  }
  return ChildProcess.start(execPath, [...execArgv, script, ...args], { ...options, shell: false, stdio: settings });
}

function execFile(rawFile: unknown, ...rest: unknown[]): ChildProcess {
  const callback = rest.find((argument) => typeof argument === "function") as ExecCallback | undefined;
  const [rawArgs, rawOptions] = rest.filter((argument) => argument !== callback);
  const [file, args, options] = parseArguments(rawFile, rawArgs, rawOptions);
  const { encoding = "utf8", maxBuffer = DEFAULT_MAX_BUFFER } = options;
  const child = ChildProcess.start(file, args, { ...options, stdio: "pipe" });
  let failure: Error | undefined;
  const collectedChunks = (["stdout", "stderr"] as const).map((name) => {
    const chunks: Buffer[] = [];
    let byteCount = 0;
    child[name]!.on("data", (data: Output) => {
      const chunk = typeof data === "string" ? Buffer.from(data, child[name]!.readableEncoding!) : data;
      if (byteCount < maxBuffer) chunks.push(chunk.subarray(0, maxBuffer - byteCount));
      if ((byteCount += chunk.length) <= maxBuffer || failure) return;
      failure = createError(RangeError, "ERR_CHILD_PROCESS_STDIO_MAXBUFFER", `${name} maxBuffer length exceeded`);
      child.kill(options.killSignal);
    });
    if (Buffer.isEncoding(encoding!)) child[name]!.setEncoding(encoding);
    return chunks;
  });
  child.on("error", (error) => (failure ??= error));
  child.on("close", (code, signal) => {
    const [stdout, stderr] = collectedChunks
      .map((chunks) => Buffer.concat(chunks))
      .map((bytes) => (Buffer.isEncoding(encoding!) ? bytes.toString(encoding) : bytes));
    const cmd = [file, ...args].join(" ");
    if (code !== 0) {
      failure ??= Object.assign(new Error(`Command failed: ${cmd}\n${stderr}`), { code, killed: child.killed, signal });
    }
    callback?.(failure ? Object.assign(failure, { cmd }) : null, stdout!, stderr!);
  });
  return child;
}

function withShell(options: unknown): SpawnOptions {
  const given: SpawnOptions = (typeof options === "object" && options) || {};
  return { ...given, shell: typeof given.shell === "string" ? given.shell : true };
}

function exec(command: unknown, options?: unknown, callback?: unknown): ChildProcess {
  return execFile(command, withShell(options), typeof options === "function" ? options : callback);
}

for (const original of [exec, execFile] as ((...args: unknown[]) => ChildProcess)[]) {
  function promisified(...args: unknown[]): Promise<object> {
    const { promise, resolve, reject } = Promise.withResolvers<object>();
    const callback: ExecCallback = (error, stdout, stderr) =>
      error ? reject(Object.assign(error, { stdout, stderr })) : resolve({ stdout, stderr });
    return Object.assign(promise, { child: original(...args, callback) });
  }
  Object.defineProperty(original, Symbol.for("nodejs.util.promisify.custom"), { value: promisified });
}

function execFileSync(rawFile: unknown, rawArgs?: unknown, rawOptions?: unknown): Output | null | undefined {
  const [file, args, options] = parseArguments(rawFile, rawArgs, rawOptions);
  const { error, ...result } = spawnSync(file, args, options);
  const { stderr } = result;
  if (!options.stdio && stderr?.length) process.stderr.write(stderr);
  if (!error && result.status === 0) return result.stdout;
  const message = `Command failed: ${[file, ...args].join(" ")}${stderr?.length ? `\n${stderr}` : ""}`;
  throw Object.assign(error ?? new Error(message), result);
}

function execSync(command: unknown, options?: unknown): Output | null | undefined {
  return execFileSync(command, withShell(options));
}

export default {
  ChildProcess,
  spawn,
  spawnSync,
  exec,
  execSync,
  execFile,
  execFileSync,
  fork,
};

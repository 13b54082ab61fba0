// Starts a program for `node:child_process`, through the host call of `api.process.spawn`.
import { signals } from "npm:unenv/node/internal/os/constants";
import { getCallDirectory } from "../../call-directory.ts";
import { request, requestAndWait } from "../../channel.ts";
import type { KillParams, SpawnParams, SpawnResult } from "../../helper-protocol.ts";
import { native } from "../../native.ts";
import { onProgramExit, type ProgramExit } from "../../process.ts";
import {
  type CodedError,
  createError,
  invalidArgumentType,
  invalidArgumentValue,
  toNodeError,
  unsupported,
} from "./errors.ts";
import { type PathLike, toAbsolute, toPath } from "./fs/arguments.ts";
import { getChangedDirectory, getGrantedVariables } from "./process-state.ts";

export interface SpawnOptions {
  cwd?: PathLike;
  env?: Record<string, unknown>;
  shell?: boolean | string;
  stdio?: unknown;
  signal?: AbortSignal;
  timeout?: number;
  killSignal?: string | number;
  encoding?: string | null;
  maxBuffer?: number;
  serialization?: "json" | "advanced";
  input?: string | ArrayBufferView;
}

export interface StartedProgram extends SpawnResult {
  /** Standard input, output and error. */
  pipes: [number, number, number];
}

/** Words without quotes, variables, patterns or operators, the first of which is no assignment. */
const SIMPLE_COMMAND = /^ *[\w./+-]+( +[\w./:=@,+%^-]+)* *$/;

/** Accepts each form of `(file, args?, options?)`. */
export function parseArguments(file: unknown, args: unknown, options: unknown): [string, string[], SpawnOptions] {
  if (typeof file !== "string") throw invalidArgumentType("file", "string", file);
  if (file === "") throw invalidArgumentValue("file", "''", "cannot be empty");
  if (args && !Array.isArray(args)) return [file, [], args];
  return [file, ((args ?? []) as unknown[]).map(String), options ?? {}];
}

export function hasIpcChannel({ stdio }: SpawnOptions): boolean {
  return Array.isArray(stdio) && stdio[3] === "ipc";
}

/** Returns the three standard streams' settings. A program has no others. */
export function parseStdio(stdio: unknown): unknown[] {
  const settings = Array.isArray(stdio) ? stdio : [stdio, stdio, stdio];
  if (settings.includes("ipc") || settings.slice(3).some((setting) => setting && setting !== "ignore")) {
    throw unsupported("options.stdio beyond the three standard streams");
  }
  return [0, 1, 2].map((fd) => (settings[fd] === "inherit" ? fd : (settings[fd] ?? "pipe")));
}

/**
 * A program inherits the user's environment, most of which `process.env` hides. So only what the plugin has changed is
 * sent, and each such name needs the same grant as in `api.process.spawn`.
 */
function getEnvironmentChanges(env: Record<string, unknown>): Record<string, string | null> {
  const granted = getGrantedVariables();
  const changes: Record<string, string | null> = {};
  for (const name of Object.keys(granted)) if (env[name] === undefined) changes[name] = null;
  for (const name in env) {
    if (env[name] !== undefined && String(env[name]) !== granted[name]) changes[name] = String(env[name]);
  }
  return changes;
}

/** Blocks until the program has started, since Node's callers read `pid` at once. `onExit` is called later. */
export function startProgram(
  file: string,
  args: string[],
  options: SpawnOptions,
  syscall: "spawn" | "spawnSync",
  onExit: (exit: ProgramExit) => void,
): StartedProgram {
  const cwd = options.cwd ? toAbsolute(toPath(options.cwd)) : (getChangedDirectory() ?? getCallDirectory());
  const env = getEnvironmentChanges(options.env ?? process.env);
  function start([program, ...programArgs]: string[]): StartedProgram {
    try {
      return requestAndWait(
        "process/spawn",
        { program: program!, args: programArgs, cwd, env } satisfies SpawnParams,
        (started: SpawnResult) => {
          onProgramExit(started.handle, onExit);
          return { ...started, pipes: [native.claimPipe(), native.claimPipe(), native.claimPipe()] };
        },
      );
    } catch (error) {
      throw Object.assign(toNodeError(error, `${syscall} ${program}`, { path: program }), { spawnargs: programArgs });
    }
  }
  if (!options.shell) return start([file, ...args]);
  const command = [file, ...args].join(" ");
  // A shell needs `process.any`, so a command that has no use for one runs under its program's own grant.
  if (options.shell === true && SIMPLE_COMMAND.test(command)) {
    try {
      return start(command.trim().split(/ +/));
    } catch (error) {
      // It may be built into the shell.
      if ((error as CodedError).code !== "ENOENT") throw error;
    }
  }
  return start([options.shell === true ? "/bin/sh" : options.shell, "-c", command]);
}

export function getSignalName(signal: string | number = "SIGTERM"): string {
  const name =
    typeof signal === "number" ? Object.keys(signals).find((key) => signals[key] === signal) : signal.toUpperCase();
  if (!name || !(name in signals)) throw createError(TypeError, "ERR_UNKNOWN_SIGNAL", `Unknown signal: ${signal}`);
  return name;
}

/** The signal goes to the program's process group. The program may have exited meanwhile. */
export function sendSignal({ handle }: StartedProgram, signal: string | number | undefined): void {
  request("process/kill", { handle, signal: getSignalName(signal) } satisfies KillParams).catch(() => {});
}

// The working directory and the environment variables, which `process` and `child_process` share.
import { getCallDirectory } from "../../call-directory.ts";
import { requestSync } from "../../channel.ts";
import { environment } from "../../environment.ts";

/** `path.resolve` reads the working directory on every call, and workspace directories seldom change. */
const WORKSPACE_CACHE_MS = 1000;

let changedDirectory: string | undefined;
let workspace: { directory: string | null; expiryTime: number } | undefined;
let grantedVariables: Record<string, string> | undefined;

export function setChangedDirectory(directory: string): void {
  changedDirectory = directory;
}

/** Returns the argument of the last `process.chdir`. */
export function getChangedDirectory(): string | undefined {
  return changedDirectory;
}

/** It is where `api.process.spawn` would start a program, if the plugin may read there, or else its data directory. */
export function getWorkingDirectory(): string {
  if (changedDirectory) return changedDirectory;
  const now = performance.now();
  if (!workspace || now > workspace.expiryTime) {
    const directory = requestSync<string | null>("workspace/default", {}).result;
    workspace = { directory, expiryTime: now + WORKSPACE_CACHE_MS };
  }
  return workspace.directory === null ? environment.dataDirectory : (getCallDirectory() ?? workspace.directory);
}

/** Returns the variables that the plugin could read at the first call. */
export function getGrantedVariables(): Readonly<Record<string, string>> {
  return (grantedVariables ??= requestSync<Record<string, string>>("process/env", {}).result);
}

// Lets code that expects a process of its own, such as an MCP server on stdio, run inside the plugin's helper.
import type { Readable, Writable } from "node:stream";
import { core } from "../../native.ts";

/** What `process` returns in place of the plugin's own values. */
export interface ProcessBinding {
  argv?: string[];
  env?: Record<string, string | undefined>;
  stdin?: Readable;
  stdout?: Writable;
  stderr?: Writable;
  /** Is called in place of ending the plugin. `process.exit` then throws, to stop its caller. */
  exit?(code: number): void;
  /** Receives an uncaught error that no listener of `process` handles. If it returns `false`, the error is logged. */
  onUncaught?(error: unknown): boolean;
}

const currentBinding = new core.AsyncVariable<ProcessBinding>();

export function getProcessBinding(): ProcessBinding | undefined {
  return currentBinding.get();
}

/**
 * Applies `binding` during `callback` and all asynchronous work that it starts, such as an `import()`.
 * Listeners of `binding.stdin` run in the context of the code that pushes to it, so push inside this function too.
 */
export function runWithProcessBinding<Result>(binding: ProcessBinding, callback: () => Result): Result {
  const previousContext = currentBinding.enter(binding);
  try {
    return callback();
  } finally {
    core.setAsyncContext(previousContext);
  }
}

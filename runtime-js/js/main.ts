// The root of the snapshot: a plugin's lifecycle, and the hooks that Rust calls.
import { finishGlobals, startClock } from "./web/globals.ts";
import type { Api } from "../../sdk/src/api.ts";
import { createApi } from "./api.ts";
import { installNodeGlobals, loadLazyModule } from "./builtins.ts";
import { saveNow } from "./cache.ts";
import { callAndLogErrors, handle, receive, reportUncaught, sendDeferred, takePostponedMessages } from "./channel.ts";
import { environment } from "./environment.ts";
import { rethrowWithLocation } from "./errors.ts";
import { fillMeta } from "./facades.ts";
import type { Initialize } from "./helper-protocol.ts";
import { runImmediates } from "./immediates.ts";
import { setLimits } from "./limits.ts";
import { importDynamically, loadEntry } from "./modules.ts";
import { core, type Message, native } from "./native.ts";
import { ready } from "./pipes.ts";
import { splitAttachment } from "./prefetch.ts";
import { registrations } from "./registry.ts";
import { toSource } from "./sources.ts";

interface Plugin {
  activate?(api: Api): unknown;
  deactivate?(): unknown;
  default?: Plugin;
}

let plugin: Plugin | undefined;

handle<Initialize>(
  "initialize",
  async ({ plugin: identity, paths, limits, entry, environment: hostEnvironment }, code) => {
    setLimits(limits);
    startClock();
    Object.assign(environment, hostEnvironment).dataDirectory = paths.data;
    if (environment.runtime === "node") installNodeGlobals();
    try {
      const source = toSource(splitAttachment(entry, code)[0]!);
      const exports: Plugin = await loadEntry(source);
      plugin = exports.activate ? exports : exports.default;
      if (typeof plugin?.activate !== "function")
        throw new Error(`${source.path} must export a function activate(api)`);
      await plugin.activate(createApi(identity, paths));
    } catch (error) {
      rethrowWithLocation(error);
    }
    return registrations();
  },
);

handle("deactivate", async () => void (await Promise.all([saveNow(), plugin?.deactivate?.()])));
handle("ping", () => null);

core.setReportExceptionCallback(reportUncaught);
core.setUnhandledPromiseRejectionHandler((promise, reason) => {
  reportUncaught(reason, promise);
  return true;
});

function settle(): void {
  core.runNextTicks();
  sendDeferred();
}

function receivePostponed(): void {
  for (let messages; (messages = takePostponedMessages());)
    for (const message of messages) callAndLogErrors(receive, message);
}

const hooks = {
  native,
  settle,
  fillMeta,
  import: importDynamically,
  enableInspector: () => loadLazyModule("lazy/inspector.ts"),
  /** Runs in the zygote, once `native` is filled. */
  prepare(): void {
    finishGlobals();
    // This makes ICU find the time zone, which takes files that a helper cannot open.
    new Date().getTimezoneOffset();
  },
  receive(messages: Message[]): void {
    receivePostponed();
    for (let index = 0; index < messages.length; index++) callAndLogErrors(receive, messages[index]);
    settle();
  },
  ready(pipe: number): void {
    callAndLogErrors(ready, pipe);
    settle();
  },
  runImmediates(): void {
    receivePostponed();
    runImmediates();
    settle();
  },
  runTimers(): void {
    const next = Math.abs(core.__processTimers(core.ops.op_timer_now()));
    if (next > 0) core.ops.op_timer_schedule(Math.max(0, next - core.ops.op_timer_now()));
    settle();
  },
};

// The SDK's `registerMcpServer` calls this, also from a copy of the SDK that a plugin has bundled.
Object.defineProperty(globalThis, Symbol.for("plugd.loadMcpClient"), {
  value: () => loadLazyModule("lazy/mcp/server.ts"),
});

Object.assign(globalThis, { __plugd: hooks });

// `api.hooks` and `api.slash`: runs a plugin's handlers for a session's prompts and tool calls.
import type { Unregister } from "../../sdk/src/api.ts";
import type { HookOptions, Hooks } from "../../sdk/src/extensions.ts";
import type { ContentBlock } from "../../sdk/src/protocol.ts";
import { runInDirectory } from "./call-directory.ts";
import { callAndLogErrors, handle, reportUncaught } from "./channel.ts";
import type * as wire from "./helper-protocol.ts";
import { hooks, type RegisteredHook, slashCommands } from "./registry.ts";

type HookEvent<Name extends keyof Hooks> = Parameters<Hooks[Name]>[0];
/** The host passes a provider's tool call on without knowing its type. */
type ToolHookEvent = wire.ToolHookEvent & Pick<HookEvent<"tool_call">, "toolCall">;

const HOOK_NAMES: (keyof Hooks)[] = ["before_prompt", "before_tool", "before_session", "after_turn", "tool_call"];
let lastHookId = 0;

export function addHook<Name extends keyof Hooks>(name: Name, handler: Hooks[Name], options?: HookOptions): Unregister {
  if (!HOOK_NAMES.includes(name)) throw new TypeError(`there is no hook "${name}"; use ${HOOK_NAMES.join(", ")}`);
  const onError = options?.onError ?? "block";
  if (onError !== "block" && (onError !== "continue" || name !== "before_prompt")) {
    throw new TypeError(`onError of the hook ${name} is "${onError}"; use "block", or "continue" with before_prompt`);
  }
  return hooks.add(`${name} ${++lastHookId}`, { name, handler, continuesOnError: onError === "continue" }, handler);
}

function getHooks(name: keyof Hooks): RegisteredHook[] {
  return [...hooks.entries.values()].filter((hook) => hook.name === name);
}

function callHook<Name extends keyof Hooks>(hook: RegisteredHook, event: HookEvent<Name>): ReturnType<Hooks[Name]> {
  const { handler } = hook;
  return runInDirectory(event.cwd, () => handler(event as never)) as ReturnType<Hooks[Name]>;
}

/** A result of another type is a mistake, such as a cleaned prompt without `{prompt}`, and must not pass silently. */
function checkResult<Result>(name: keyof Hooks, result: Result | void, expected: string): Result | undefined {
  if (result == null) return undefined;
  if (typeof result === "object") return result;
  throw new TypeError(`${name} returned a ${typeof result}; return ${expected} or nothing`);
}

function toBlocks(prompt: string | ContentBlock[]): ContentBlock[] {
  return typeof prompt === "string" ? [{ type: "text", text: prompt }] : prompt;
}

/** The message of a `block` or a `deny`, which `false` and `null` leave unset. */
function getReason(value: unknown): string | undefined {
  return value == null || value === false ? undefined : String(value);
}

handle<wire.PromptHookEvent>("hook/before_prompt", async (event) => {
  const result: wire.PromptHookResponse = { context: [] };
  for (const hook of getHooks("before_prompt")) {
    try {
      const returned = await callHook<"before_prompt">(hook, { ...event, prompt: result.prompt ?? event.prompt });
      // Neither can be a cleaned prompt. `condition && {…}` and `list.push(event)` evaluate to them.
      if (typeof returned === "boolean" || typeof returned === "number") continue;
      const { context, prompt, block } = checkResult("before_prompt", returned, "{prompt}, {context}, {block}") ?? {};
      result.block = getReason(block);
      if (result.block !== undefined) break;
      if (prompt != null) {
        const blocks = toBlocks(prompt);
        if (!Array.isArray(blocks)) throw new TypeError("a hook's prompt must be a string or a list of content blocks");
        result.prompt = blocks;
      }
      if (context && typeof context !== "string") throw new TypeError("a hook's context must be a string");
      if (context) result.context.push(context);
    } catch (error) {
      if (!hook.continuesOnError) throw error;
      if (result.failure === undefined) result.failure = error instanceof Error ? error.message : String(error);
      else reportUncaught(error);
    }
  }
  return result;
});

handle<ToolHookEvent>("hook/before_tool", async (event): Promise<wire.ToolHookResponse> => {
  let allow = false;
  for (const hook of getHooks("before_tool")) {
    const result = checkResult("before_tool", await callHook<"before_tool">(hook, event), "{deny}, {allow}");
    const deny = getReason(result?.deny) ?? (result?.allow === false ? "the call is not allowed" : undefined);
    if (deny !== undefined) return { deny };
    allow ||= result?.allow === true;
  }
  return { allow };
});

handle<wire.SessionHookEvent>("hook/before_session", async (event): Promise<wire.SessionHookResponse> => {
  const env = {};
  for (const hook of getHooks("before_session")) {
    Object.assign(env, checkResult("before_session", await callHook<"before_session">(hook, event), "{env}")?.env);
  }
  return { env };
});

function notifyObservers<Name extends "after_turn" | "tool_call">(name: Name, event: HookEvent<Name>): void {
  for (const hook of getHooks(name)) callAndLogErrors(() => callHook(hook, event));
}

handle<wire.AfterTurnEvent>("hook/after_turn", (event) => notifyObservers("after_turn", event));
handle<Required<ToolHookEvent>>("hook/tool_call", (event) => notifyObservers("tool_call", event));

handle<wire.SlashCallParams>("slash/run", async (call) => {
  const { handler } = slashCommands.get(call.name);
  const context = { sessionId: call.sessionId ?? undefined, cwd: call.cwd ?? undefined };
  const result = await runInDirectory(context.cwd, () => handler(call.args ?? "", context));
  if (typeof result === "string") return { text: result };
  return { text: result?.text, prompt: result?.prompt == null ? undefined : toBlocks(result.prompt) };
});

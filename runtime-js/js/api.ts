// The object that `activate` receives. It decides nothing: the host checks every request.
import type { Api, SettingsApi, StorageApi } from "../../sdk/src/api.ts";
import { registerAgent } from "./agents.ts";
import { callAndLogErrors, handle, request } from "./channel.ts";
import { createHostError } from "./errors.ts";
import { fsApi } from "./fs.ts";
import type * as wire from "./helper-protocol.ts";
import { addHook } from "./hooks.ts";
import { processApi, spawn } from "./process.ts";
import { checkText, commands, slashCommands } from "./registry.ts";
import { registerTool } from "./tools.ts";
import { uiApi } from "./ui.ts";

/** For the methods that have no result, which is `null` on the wire. */
async function requestWithoutResult(method: string, params: object): Promise<void> {
  await request(method, params);
}

const storage: StorageApi = {
  get: async <Value>(key: string) =>
    (await request<wire.StorageGetResult>("storage/get", { key } satisfies wire.StorageKeyParams)).value as
      Value | undefined,
  set: (key, value) => requestWithoutResult("storage/set", { key, value } satisfies wire.StorageSetParams),
  delete: (key) => requestWithoutResult("storage/delete", { key } satisfies wire.StorageKeyParams),
  keys: (prefix) => request("storage/keys", { prefix } satisfies wire.StorageKeysParams),
};

const secrets: Api["secrets"] = {
  get: async (name) =>
    (await request<string | null>("secrets/get", { name } satisfies wire.SecretNameParams)) ?? undefined,
  set: (name, value) => requestWithoutResult("secrets/set", { name, value } satisfies wire.SecretSetParams),
  delete: (name) => requestWithoutResult("secrets/delete", { name } satisfies wire.SecretNameParams),
};

const settingsHandlers = new Set<{ handler(values: never): unknown }>();

const settings: SettingsApi = {
  async get(key?: string) {
    const values = await request<Record<string, unknown>>("settings/get", {});
    if (key === undefined) return values;
    return Object.hasOwn(values, key) ? values[key] : undefined;
  },
  onChange(handler) {
    const entry = { handler };
    settingsHandlers.add(entry);
    return () => void settingsHandlers.delete(entry);
  },
};

handle<wire.SettingsChanged>("settings/changed", ({ values }) => {
  for (const { handler } of Array.from(settingsHandlers)) callAndLogErrors(handler, values as never);
});

async function callHost(method: string, params?: unknown): Promise<unknown> {
  // Its response carries descriptors, which must be claimed.
  if (method === "process/spawn") return spawn(params);
  // The loader's methods are not the plugin's, which could otherwise fill the cache of its own next version.
  if (typeof method !== "string" || !/^(?!module\/)[\w$./:@-]{1,256}$/.test(method)) {
    throw createHostError("MethodNotFound", `Method not found: ${method}`);
  }
  return request(method, params);
}

handle<Omit<wire.RunCommandParams, "plugin">>("command/run", ({ name, args }) => commands.get(name)(args as never));

export function createApi(plugin: Api["plugin"], paths: Api["paths"]): Api {
  return { ...sharedApi, plugin, paths };
}

const sharedApi: Omit<Api, "plugin" | "paths"> = {
  command: (name, handler) => commands.add(name, handler, handler),
  slash(name, handler, options) {
    if (options?.description !== undefined) checkText(options.description, `the description of /${name}`);
    return slashCommands.add(name, { handler, description: options?.description }, handler);
  },
  tools: { register: registerTool },
  hooks: { on: addHook },
  ui: uiApi,
  agents: { register: registerAgent },
  host: { call: callHost as Api["host"]["call"] },
  process: processApi,
  storage,
  secrets,
  settings,
  fs: fsApi,
  workspace: { folders: () => request("workspace/folders", {}) },
};

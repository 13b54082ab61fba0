// Registers an agent. This runs at every daemon's first start, so everything else is imported on first use.
import type { Api, Unregister } from "@plugd/sdk";
import type { Profile } from "./driver.ts";
import type { Service } from "./service.ts";
import type { Session } from "./session.ts";
import { withTimeout } from "./timeout.ts";

/** How long `activate` waits for `legacyImport`. After that it runs in the background, and `loadService` awaits it. */
const LEGACY_IMPORT_WAIT_TIMEOUT_MS = 2000;
let legacyImport: Promise<void> | undefined;

export function registerAgent(api: Api, profile: Profile): Unregister {
  let service: Promise<Service> | undefined;
  const loadService = (): Promise<Service> =>
    (service ??= Promise.all([import("./service.ts"), legacyImport]).then(
      ([{ Service }]) => new Service(api, profile),
    ));
  const getSession = async ({ sessionId }: { sessionId: string }): Promise<Session> =>
    (await loadService()).getSession(sessionId);

  return api.agents.register({
    id: profile.id,
    name: profile.name,
    description: profile.description,
    capabilities: profile.capabilities,
    open: async (setup, context) => (await loadService()).openSession(setup, context),
    close: async ({ sessionId }) => (await loadService()).closeSession(sessionId),
    prompt: async (turn, context) => (await getSession(turn)).prompt(turn, context),
    steer: async (turn) => (await getSession(turn)).steer(turn),
    configure: async (change) => (await getSession(change)).configure(change),
    stopTask: async (task) => (await getSession(task)).stopTask(task.taskId),
    callback: async (request) => (await getSession(request)).handleToolHook(request.body),
    fork: async (source) => (await loadService()).fork(source),
    history: async (conversation) => (await loadService()).readHistory(conversation),
    conversations: async (query) => (await loadService()).listConversations(query),
    status: async (query) => (await loadService()).getStatus(query?.account),
    models: async (query) => (await loadService()).listChoices(query?.account),
    accounts: async () => (await loadService()).listAccounts(),
    addAccount: async (account) => (await loadService()).addAccount(account?.name),
    removeAccount: async (account) => (await loadService()).removeAccount(account?.id),
  });
}

/** Imports the files that the host moved here from an older version of the app, if there are any. */
export async function importLegacyFiles(api: Api, options: { agents: string[]; aliases?: boolean }): Promise<void> {
  const runImport = async (): Promise<void> => {
    if (await api.fs.stat("legacy")) await (await import("./legacy.ts")).importFiles(api, options);
  };
  legacyImport = runImport().catch((error) =>
    console.warn(`The import of the legacy files will be retried at the next start: ${error}`),
  );
  await withTimeout(LEGACY_IMPORT_WAIT_TIMEOUT_MS, legacyImport, () => {});
}

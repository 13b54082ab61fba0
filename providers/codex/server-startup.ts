// The start of the client's MCP servers. Codex would run a prompt without the tools of one that is still starting.
import type { Launch } from "../shared/driver.ts";
import { listMcpServers, reportServerFailure, SERVER_START_TIMEOUT_MS } from "../shared/mcp-servers.ts";
import type { Reporter } from "../shared/reporter.ts";
import { withTimeout } from "../shared/timeout.ts";

export interface ServerStatus {
  name: string;
  status: string;
  error?: string | null;
}

export class ServerStartup {
  readonly #reporter: Reporter;
  readonly #startingNames: Set<string>;
  #onAllStarted: (() => void) | undefined;

  constructor({ reporter, setup }: Launch) {
    this.#reporter = reporter;
    this.#startingNames = new Set(listMcpServers({ mcpServers: setup?.mcpServers }).map(({ name }) => name));
  }

  handleStatus({ name, status, error }: ServerStatus): void {
    if (error) reportServerFailure(this.#reporter, name, error);
    if (status !== "starting") this.#startingNames.delete(name);
    if (this.#startingNames.size === 0) this.#onAllStarted?.();
  }

  /** Resolves once each server has started or failed, or after `SERVER_START_TIMEOUT_MS`. */
  async waitUntilStarted(): Promise<void> {
    if (this.#startingNames.size === 0) return;
    await withTimeout(
      SERVER_START_TIMEOUT_MS,
      new Promise<void>((resolve) => (this.#onAllStarted = resolve)),
      () => {},
    );
  }
}

// The MCP servers that are passed to a session's agent.
import type { McpServer, SessionSetup } from "@plugd/sdk";
import type { Reporter } from "./reporter.ts";

/** The name under which agents know the endpoint with the plugins' tools. */
export const TOOL_SERVER = "plugd";
/** Separates a client's servers from that endpoint, and from the servers in the user's own configuration. */
export const CLIENT_PREFIX = "client-";
/** How long the first prompt waits for the session's servers, in an agent that would otherwise run it without them. */
export const SERVER_START_TIMEOUT_MS = 30_000;

/** Returns the session's servers with unique names, in the characters that every agent accepts. */
export function listMcpServers({ mcp, mcpServers = [] }: Pick<SessionSetup, "mcp" | "mcpServers">): McpServer[] {
  const servers: McpServer[] = mcp ? [{ type: "http", name: TOOL_SERVER, ...mcp }] : [];
  for (const server of mcpServers) {
    const baseName = CLIENT_PREFIX + server.name.replace(/[^a-zA-Z0-9]+/g, "-");
    let name = baseName;
    for (let count = 2; servers.some((other) => other.name === name); count++) name = `${baseName}-${count}`;
    servers.push({ ...server, name });
  }
  return servers;
}

/** An agent continues without a server that it cannot use, so the user has to be told. */
export function reportServerFailure(reporter: Reporter, name: string, reason: string): void {
  const message = `The agent does not have the tools of the MCP server ${name}: ${reason}`;
  console.warn(message);
  reporter.notice("warning", message);
}

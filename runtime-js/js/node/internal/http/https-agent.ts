// `https.Agent`.
import { loadBuiltin } from "../../../builtins.ts";
import { toFunctionConstructor } from "../function-constructor.ts";
import { Agent as HttpAgent, type AgentOptions, GLOBAL_AGENT_OPTIONS, type PooledSocket } from "./agent.ts";
import { PROXY_SCHEME } from "../net/socket.ts";

/** Requests that differ in one of these never share a socket. */
const TLS_OPTION_NAMES = [
  "ca",
  "cert",
  "key",
  "minVersion",
  "maxVersion",
  "rejectUnauthorized",
  "servername",
  "secureContext",
  "checkServerIdentity",
] as const;

const objectIds = new WeakMap<object, number>();
let lastObjectId = 0;

function describeOption(value: unknown): string {
  if (Array.isArray(value)) return value.map(describeOption).join();
  if (Object(value) !== value) return String(value ?? "");
  if (value instanceof Uint8Array) return value.toBase64();
  return `#${objectIds.getOrInsertComputed(value as object, () => ++lastObjectId)}`;
}

class HttpsAgentDefinition extends HttpAgent {
  override getName(options: AgentOptions = {}): string {
    return [super.getName(options), ...TLS_OPTION_NAMES.map((name) => describeOption(options[name]))].join(":");
  }

  override createConnection(options: AgentOptions): PooledSocket {
    return loadBuiltin<typeof import("../../tls.ts").default>("tls").connect({ ...options, [PROXY_SCHEME]: "https" });
  }
}

export const Agent = toFunctionConstructor(
  "Agent",
  HttpsAgentDefinition,
  (agent: HttpsAgentDefinition, options?: AgentOptions) =>
    HttpAgent.call(agent, { defaultPort: 443, protocol: "https:", ...options }),
);

export const globalAgent = new Agent(GLOBAL_AGENT_OPTIONS);

// `api.agents`: dispatches the host's calls to a provider's handlers.
import type { Agent, SessionSetup } from "../../sdk/src/agent.ts";
import type { Unregister } from "../../sdk/src/api.ts";
import { AgentSession, cancelTurn, catchCodedError, isTurnRunning } from "./agent-session.ts";
import { handle } from "./channel.ts";
import { createHostError } from "./errors.ts";
import type { CancelTurnParams, HandlerCall, ProviderOpenParams, ProviderPromptParams } from "./helper-protocol.ts";
import { AGENT_HANDLERS, agents, checkText } from "./registry.ts";

const sessions = new Map<string, AgentSession>();

export function registerAgent(agent: Agent): Unregister {
  checkText(agent.name, `the name of the agent "${agent.id}"`);
  for (const [name, value] of Object.entries(agent.capabilities ?? {})) {
    if (value !== undefined && typeof value !== "boolean") {
      throw new TypeError(`the capability "${name}" of the agent "${agent.id}" must be a boolean`);
    }
  }
  return agents.add(agent.id, agent, agent.prompt);
}

for (const method of AGENT_HANDLERS) {
  handle<HandlerCall & { params: never }>(`agent/${method}`, ({ agent: id, params }) => {
    if (method === "close") return closeSession(agents.entries.get(id), params);
    const agent = agents.get(id);
    if (method === "prompt") return runPrompt(agent, params);
    if (!agent[method]) throw createHostError("MethodNotFound", `the agent "${id}" has no handler ${method}`);
    if (method === "steer" && !isTurnRunning((params as ProviderPromptParams).turnId)) return false;
    return method === "open" ? openSession(agent, params) : agent[method](params ?? {});
  });
}

handle<CancelTurnParams>("agent/cancel", ({ turnId }) => cancelTurn(turnId));

function createSession(sessionId: string): AgentSession {
  sessions.get(sessionId)?.dispose();
  const session = new AgentSession(sessionId);
  sessions.set(sessionId, session);
  return session;
}

function openSession(agent: Agent, setup: ProviderOpenParams & Pick<SessionSetup, "resume">): Promise<unknown> {
  return catchCodedError(() => agent.open?.(setup, createSession(setup.sessionId).context));
}

function runPrompt(agent: Agent, turn: ProviderPromptParams): Promise<unknown> {
  // An agent without `open` gets its session with the first prompt.
  const session = sessions.get(turn.sessionId) ?? createSession(turn.sessionId);
  return session.runTurn(turn.turnId, (context) => agent.prompt(turn, context));
}

async function closeSession(agent: Agent | undefined, params: { sessionId: string }): Promise<void> {
  const session = sessions.get(params.sessionId);
  sessions.delete(params.sessionId);
  session?.abort();
  try {
    await agent?.close?.(params);
  } finally {
    session?.dispose();
  }
}

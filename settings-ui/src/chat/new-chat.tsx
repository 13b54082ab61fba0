// Selects an agent and a directory, and sends the first prompt.
import type { ContentBlock, ListedAgent } from "@plugd/sdk/client";
import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { AgentRemedy, AgentStatusLabel, NoAgents } from "../agents/status.tsx";
import { Button } from "../controls/button.tsx";
import { openDialog } from "../controls/dialog.tsx";
import { Field } from "../controls/form.tsx";
import { Avatar } from "../controls/labels.tsx";
import { Page } from "../controls/layout.tsx";
import { getAgentAccounts, getAgentOptions, getAgentStatus, refreshUnreadyAgents } from "../state/agents.ts";
import { call } from "../state/connection.ts";
import { getStoredDraft } from "../state/drafts.ts";
import { resolvePath } from "../state/paths.ts";
import { agents } from "../state/plugins.ts";
import { useQuery } from "../state/query.ts";
import { formatHref, navigate, route } from "../state/route.ts";
import { recentSessions } from "../state/sessions.ts";
import { Composer } from "./composer.tsx";
import { ImportDialog } from "./import-dialog.tsx";
import { PromptDraft } from "./prompt-draft.ts";
import { OptionSelect, type SessionChoices, SessionOptions } from "./session-options.tsx";

type AgentChoices = SessionChoices & { account?: string };

/** Where the draft will be sent. A default is written here once it is shown, so that it cannot change unnoticed. */
const destination = getStoredDraft<{ agent?: string; cwd?: string; choices?: Record<string, AgentChoices> }>(
  "new-chat",
  {},
);
const draft = new PromptDraft("new");

function updateDestination(change: typeof destination.value): void {
  destination.value = { ...destination.peek(), ...change };
}

function updateChoices(agentId: string, update: (choices: AgentChoices) => AgentChoices): void {
  const { choices = {} } = destination.peek();
  updateDestination({ choices: { ...choices, [agentId]: update(choices[agentId] ?? {}) } });
}

/** `agentId` and `account` come from a link, and are applied once. */
export function NewChatPage({ agentId, account }: { agentId?: string; account?: string }): VNode {
  useLayoutEffect(refreshUnreadyAgents, []);
  useLayoutEffect(() => {
    if (agentId === undefined) return;
    updateDestination({ agent: agentId });
    if (account !== undefined)
      updateChoices(agentId, (old) => ((old.account ?? "") === account ? old : { account: account || undefined }));
    // Otherwise Reload or Back would apply the link again, over a later choice.
    location.replace(formatHref("new"));
  }, [agentId, account]);
  return (
    <Page title="New chat" subtitle="Choose an agent, and the directory that it works in.">
      {agents.value?.length === 0 && <NoAgents />}
      {Boolean(agents.value?.length) && recentSessions.value && <NewChatForm all={agents.value ?? []} />}
    </Page>
  );
}

function NewChatForm({ all }: { all: ListedAgent[] }): VNode {
  const directoryInput = useRef<HTMLInputElement>(null);
  const { data: workspace } = useQuery({
    fetch: () => call("workspace/list"),
    isInvalidatedBy: (event) => event.type === "workspace",
  });
  const sessions = recentSessions.value ?? [];
  const directories = [...new Set([...sessions.map((session) => session.cwd), ...(workspace?.folders ?? [])])];
  const isReady = (agent: ListedAgent): boolean => getAgentStatus(agent)?.state === "ready";
  const defaultAgent = all.find(({ id }) => id === sessions[0]?.agent) ?? all.find(isReady) ?? all[0];

  const { agent: agentId = defaultAgent?.id, cwd = directories[0], choices } = destination.value;
  // If the selected agent is no longer listed, there is no fallback to another.
  const agent = all.find(({ id }) => id === agentId);
  const chosen = (agent && choices?.[agent.id]) ?? {};
  const shouldPinAgent = agent !== undefined && (isReady(agent) || !draft.isEmpty);
  useLayoutEffect(() => {
    const pinned = destination.peek();
    if (shouldPinAgent && pinned.agent === undefined) updateDestination({ agent: agentId });
    if (cwd !== undefined && pinned.cwd === undefined) updateDestination({ cwd });
  });

  const getDirectory = (): string => {
    try {
      if (!cwd?.trim()) throw new Error("Enter the directory that the agent works in.");
      return resolvePath(cwd);
    } catch (error) {
      directoryInput.current?.focus();
      throw error;
    }
  };
  const send = async (prompt: ContentBlock[]): Promise<void> => {
    if (!agent) throw new Error("Choose an agent.");
    const { sessionId } = await call("session/new", { ...chosen, agent: agent.id, cwd: getDirectory() });
    try {
      await call("session/prompt", { sessionId, prompt });
    } catch (error) {
      await call("session/delete", { sessionId });
      throw error;
    }
    // A mode that skips approvals must not carry over to the next chat.
    updateChoices(agent.id, ({ mode: _mode, ...kept }) => kept);
    if (route.value[0] === "new") navigate("chat", sessionId);
  };

  return (
    <>
      <div class="agent-choices" role="radiogroup" aria-label="Agent">
        {all.map((listed) => (
          <label key={listed.id} class="card agent-choice">
            <input
              type="radio"
              name="agent"
              aria-label={listed.name}
              checked={listed === agent}
              onClick={() => updateDestination({ agent: listed.id })}
            />
            <Avatar id={listed.id} name={listed.name} />
            <span class="strong clip">{listed.name}</span>
            <AgentStatusLabel status={getAgentStatus(listed, choices?.[listed.id]?.account)} />
          </label>
        ))}
      </div>
      {agent && <AgentRemedy status={getAgentStatus(agent, chosen.account)} />}
      <Field label="Directory">
        <input
          ref={directoryInput}
          class="mono"
          list="directories"
          spellcheck={false}
          placeholder="~/path/to/project"
          value={cwd ?? ""}
          onInput={(event) => updateDestination({ cwd: event.currentTarget.value })}
        />
      </Field>
      <datalist id="directories">
        {directories.map((path) => (
          <option key={path} value={path} />
        ))}
      </datalist>
      <Composer draft={draft} placeholder={agent ? `Message ${agent.name}` : "Choose an agent"} onSend={send}>
        {agent && <AgentOptionControls key={agent.id} agent={agent} chosen={chosen} />}
      </Composer>
      {agent?.capabilities?.conversations && (
        <Button
          label={`Import a conversation from ${agent.name}…`}
          icon="down"
          variant="quiet"
          onClick={() => openDialog(<ImportDialog agent={agent} account={chosen.account} cwd={getDirectory()} />)}
        />
      )}
    </>
  );
}

function AgentOptionControls({ agent, chosen }: { agent: ListedAgent; chosen: AgentChoices }): VNode {
  const accounts = getAgentAccounts(agent).map(({ id, name }, index) => ({ id: index === 0 ? "" : id, name }));
  return (
    <>
      {(accounts.length > 1 || chosen.account) && (
        <OptionSelect
          label="Account"
          choices={accounts}
          value={chosen.account ?? ""}
          onChange={(id) => updateChoices(agent.id, ({ mode }) => ({ account: id || undefined, mode }))}
        />
      )}
      <SessionOptions
        canReset
        offered={getAgentOptions(agent, chosen.account)}
        chosen={chosen}
        onChange={(change) =>
          updateChoices(agent.id, (old) => ({
            ...old,
            ...change,
            config: change.config ? { ...old.config, ...change.config } : old.config,
          }))
        }
      />
    </>
  );
}

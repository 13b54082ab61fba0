// One open session. It keeps a program running, and starts another that resumes the conversation when necessary.
import type {
  Api,
  ConfigurationChange,
  ConfigValue,
  Json,
  SessionContext,
  SessionSetup,
  SessionState,
} from "@plugd/sdk";
import type { StopReason, Turn, TurnContext, TurnResult } from "@plugd/sdk";
import type { Accounts } from "./accounts.ts";
import { parsePrompt } from "./content.ts";
import { type Profile, findChoice } from "./driver.ts";
import { AgentError, getErrorCode, getErrorMessage } from "./errors.ts";
import { Program } from "./program.ts";
import { type TurnRunner, Reporter } from "./reporter.ts";
import { type ResumePoint, parseResume, serializeResume } from "./resume.ts";
import { removeSessionFiles } from "./session-files.ts";
import { waitForSettleOrAbort, withTimeout } from "./timeout.ts";
import { requestProjectTrust } from "./trust.ts";

/** How long an agent has to end a cancelled turn before its program is stopped. */
const CANCEL_TIMEOUT_MS = 5000;

export class Session {
  /** The id of the named account that the program runs under. */
  accountId: string | undefined;
  readonly #api: Api;
  readonly #profile: Profile;
  readonly #accounts: Accounts;
  readonly #setup: SessionSetup;
  readonly #context: SessionContext;
  readonly #reporter: Reporter;
  /** The state that was last reported. Until `open` returns it, changes are only collected. */
  readonly #state: SessionState = {};
  #phase: "opening" | "open" | "closed" = "opening";
  #resumePoint: ResumePoint = { isUnused: true };
  #program: Program | undefined;
  #starting: Promise<Program> | undefined;
  /** The offered tools when the program started, serialized. Most agents read them only once. */
  #toolsAtStart: string | undefined;
  /** Settles when the previous turn's work has ended, which after a cancellation can be later than the turn. */
  #previousTurn: Promise<unknown> = Promise.resolve();
  /** Present until the user's prompt has reached the agent, or has failed to. */
  #promptSent: Promise<void> | undefined;
  #endAgentTurn: (() => void) | undefined;

  constructor(api: Api, profile: Profile, accounts: Accounts, setup: SessionSetup, context: SessionContext) {
    this.#api = api;
    this.#profile = profile;
    this.#accounts = accounts;
    this.#setup = { ...setup, config: { ...setup.config } };
    this.#context = context;
    this.#reporter = new Reporter({
      context,
      cwd: setup.cwd,
      emit: (update) => context.emit(update),
      updateState: (state) => this.#updateState(state),
      startAgentTurn: (run) => {
        // Otherwise its events become part of the user's turn, whose prompt is about to join it.
        if (!this.#promptSent) context.startTurn((turnContext) => this.#runAgentTurn(turnContext, run));
      },
    });
  }

  get runningProgram(): Program | undefined {
    return this.#program?.isRunning ? this.#program : undefined;
  }

  async open(): Promise<SessionState> {
    this.#resumePoint = await parseResume(this.#profile, this.#setup.resume);
    await this.#ensureRunning();
    if (this.#phase === "opening") this.#phase = "open";
    return this.#state;
  }

  async configure({ model, mode, config = {} }: ConfigurationChange): Promise<void> {
    const program = await this.#ensureRunning();
    await program.waitForResponse(program.connection.configure({ model, mode }));
    // The host stores what it requested.
    Object.assign(this.#state, model && { model }, mode && { mode });
    Object.assign(this.#setup, model && { model }, mode && { mode });
    for (const [id, value] of Object.entries(config)) await this.#setConfigOption(program, id, value);
  }

  prompt(turn: Turn, context: TurnContext): Promise<TurnResult> {
    // The prompt has crossed the start of an agent's turn, whose remaining events become part of this one.
    this.#endAgentTurn?.();
    const previousTurn = this.#previousTurn;
    const sent = Promise.withResolvers<void>();
    this.#promptSent = sent.promise;
    const markSent = (): void => {
      if (this.#promptSent === sent.promise) this.#promptSent = undefined;
      sent.resolve();
    };
    return this.#runTurn(context, async (signal) => {
      try {
        await previousTurn;
        const program = await this.#prepareProgram(turn);
        if (signal.aborted) return "cancelled";
        const ended = program.connection.prompt(parsePrompt(turn), signal);
        markSent();
        const stopReason = await program.watch(ended);
        this.#resumePoint.isUnused &&= signal.aborted;
        return stopReason;
      } finally {
        markSent();
      }
    });
  }

  async steer(turn: Turn): Promise<boolean> {
    await this.#promptSent;
    const program = this.runningProgram;
    const prompt = parsePrompt(turn);
    // An agent runs its commands only at the start of a turn.
    const isCommand = this.#state.commands?.some(({ name }) => name === prompt.command?.name);
    if (!program || isCommand) return false;
    return program.waitForResponse(program.connection.steer(prompt));
  }

  async stopTask(taskId: string): Promise<void> {
    const program = this.#program;
    if (program?.connection.stopTask) await program.waitForResponse(program.connection.stopTask(taskId));
  }

  async handleToolHook(body: unknown): Promise<Json> {
    const connection = this.#program?.connection;
    if (!connection?.handleToolHook) throw new Error(`${this.#profile.name} has no tool hook.`);
    return connection.handleToolHook(body);
  }

  async close(): Promise<void> {
    this.#phase = "closed";
    await this.stopProgram();
    await removeSessionFiles(this.#api, this.#setup.sessionId);
  }

  /** The next prompt starts another program. */
  async stopProgram(): Promise<void> {
    await this.#program?.stop();
  }

  #runAgentTurn(context: TurnContext, run: TurnRunner): Promise<TurnResult> {
    const superseded = Promise.withResolvers<StopReason>();
    this.#endAgentTurn = () => superseded.resolve("end_turn");
    return this.#runTurn(context, async (signal) => {
      const ended = Promise.race([run(signal), superseded.promise]);
      return this.#program?.watch(ended) ?? ended;
    });
  }

  async #runTurn(context: TurnContext, run: TurnRunner): Promise<TurnResult> {
    const { signal } = context;
    this.#reporter.beginTurn(context);
    const outcome = run(signal).then(
      (stopReason): TurnResult => ({ stopReason }),
      async (error): Promise<TurnResult> => {
        const code = getErrorCode(error);
        // The next program will see a new login. After a failed cancellation, a command may still be running.
        if (code === "not_logged_in" || signal.aborted) await this.stopProgram();
        return { stopReason: "error", error: { code, message: getErrorMessage(error) } };
      },
    );
    this.#previousTurn = outcome;
    await waitForSettleOrAbort(outcome, signal);
    if (signal.aborted) await withTimeout(CANCEL_TIMEOUT_MS, outcome, () => this.#stopUnresponsiveProgram());
    const result: TurnResult = signal.aborted ? { stopReason: "cancelled" } : await outcome;
    this.#reporter.endTurn(context, result.stopReason !== "end_turn");
    this.#reportConversation();
    const { conversationId, position } = this.#program?.connection ?? {};
    return conversationId && position !== undefined ? { ...result, checkpoint: { conversationId, position } } : result;
  }

  #stopUnresponsiveProgram(): Promise<void> {
    console.warn(`Stopping ${this.#profile.name}, which did not end a cancelled turn in ${CANCEL_TIMEOUT_MS} ms.`);
    return this.stopProgram();
  }

  /** Restarts the program if the plugins' tools or `before_tool` hooks have changed since it started. */
  async #prepareProgram({ hasToolHooks }: Turn): Promise<Program> {
    const haveToolsChanged = (await this.#loadOfferedTools()) !== this.#toolsAtStart;
    const lacksToolHooks = hasToolHooks && !this.#setup.hasToolHooks && this.#profile.installsToolHookAtStart;
    this.#setup.hasToolHooks ||= hasToolHooks;
    // New tools can wait for background tasks, but a new policy cannot.
    if (lacksToolHooks || (haveToolsChanged && !this.#reporter.hasTasks)) await this.stopProgram();
    return this.#ensureRunning();
  }

  async #loadOfferedTools(): Promise<string> {
    const tools = this.#setup.mcp ? await this.#context.tools.list().catch(() => []) : [];
    this.#reporter.offeredTools = tools.map(({ name }) => name);
    return JSON.stringify(tools);
  }

  async #ensureRunning(): Promise<Program> {
    if (!this.#starting && this.#program?.isRunning) return this.#program;
    if (!this.#starting) this.#reporter.notice("starting", `Starting ${this.#profile.name}.`);
    return (this.#starting ??= this.#startOrRecreate().finally(() => (this.#starting = undefined)));
  }

  async #startOrRecreate(): Promise<Program> {
    const { conversationId, isUnused, forkOf } = this.#resumePoint;
    try {
      return await this.#startProgram();
    } catch (error) {
      if (getErrorCode(error) !== "cannot_resume") throw error;
      if (isUnused && conversationId !== undefined) {
        this.#resumePoint = { isUnused, forkOf };
        return this.#startOrRecreate();
      }
      const summary = `${this.#profile.name} cannot continue the conversation ${conversationId ?? forkOf?.conversationId}`;
      throw new AgentError("cannot_resume", `${summary}: ${getErrorMessage(error)}`, { cause: error });
    }
  }

  async #startProgram(): Promise<Program> {
    // An agent may lock its conversation, so the previous program has to exit first.
    await this.stopProgram();
    this.#reporter.reportProgramExit();
    const setup = this.#setup;
    const login = await this.#accounts.prepareLogin(setup.account);
    this.accountId = login.account?.id;
    const trust = await requestProjectTrust(this.#api, this.#profile, setup.cwd, this.#context);
    this.#toolsAtStart = await this.#loadOfferedTools();
    const { conversationId } = this.#resumePoint;
    const forkOf = conversationId === undefined ? this.#resumePoint.forkOf : undefined;
    const target = { api: this.#api, profile: this.#profile, reporter: this.#reporter, cwd: setup.cwd };
    const program = await Program.start({ ...target, setup, trust, conversationId, forkOf }, login);
    this.#program = program;
    void program.connection.closed.then(() => this.#program === program && this.#reporter.reportProgramExit());
    try {
      if (this.#phase === "closed") throw new Error("The session was closed.");
      await program.runStartStep("open the session", program.connection.open({ ...setup }));
      await this.#restoreConfig(program, conversationId === undefined && !forkOf);
    } catch (error) {
      await program.stop();
      throw error;
    }
    this.#resumePoint.isUnused ||= conversationId === undefined;
    setup.previousCwd = undefined;
    this.#reportConversation();
    return program;
  }

  /** A stored value may not apply to the present model. That must not make an existing conversation unusable. */
  async #restoreConfig(program: Program, isNewConversation: boolean): Promise<void> {
    for (const [id, value] of Object.entries(this.#setup.config ?? {})) {
      await this.#setConfigOption(program, id, value).catch((error) => {
        if (isNewConversation) throw error;
        this.#reporter.notice("warning", getErrorMessage(error));
      });
    }
  }

  async #setConfigOption(program: Program, id: string, value: ConfigValue): Promise<void> {
    const option = findChoice("option", id, this.#state.configOptions ?? []);
    const values: ConfigValue[] = option.options?.map((entry) => entry.value) ?? [true, false];
    if (!values.includes(value)) {
      throw new Error(`The option "${id}" cannot be ${JSON.stringify(value)}. Its values are: ${values.join(", ")}.`);
    }
    await program.waitForResponse(program.connection.setConfigOption(id, value));
    this.#setup.config = { ...this.#setup.config, [id]: value };
  }

  #reportConversation(): void {
    const conversationId = this.#program?.connection.conversationId ?? this.#resumePoint.conversationId;
    this.#resumePoint.conversationId = conversationId;
    this.#updateState({ conversationId, resume: serializeResume(this.#resumePoint) });
  }

  /** Forwards the fields that have changed. The next program starts with the reported model and mode. */
  #updateState(state: SessionState): void {
    const previous: Record<string, unknown> = { tasks: [], ...this.#state };
    const entries = Object.entries(state).filter(
      ([key, value]) => value !== undefined && JSON.stringify(value) !== JSON.stringify(previous[key]),
    );
    const changes: SessionState = Object.fromEntries(entries);
    Object.assign(this.#state, changes);
    Object.assign(this.#setup, changes.model && { model: changes.model }, changes.mode && { mode: changes.mode });
    if (this.#phase === "open" && entries.length > 0) this.#context.update(changes);
  }
}

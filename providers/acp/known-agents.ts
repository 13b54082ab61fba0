import type { Profile } from "../shared/driver.ts";

/** What the protocol itself provides. An agent's handshake comes too late to add to it. */
export const DEFAULT_CAPABILITIES: Profile["capabilities"] = {
  steer: false,
  fork: false,
  stopTask: false,
  modeChangeInTurn: true,
  configOptions: true,
  commands: true,
};

export const KNOWN_AGENTS: Omit<Profile, "loadDriver">[] = [
  {
    id: "gemini",
    name: "Gemini CLI",
    description: "Google's coding agent",
    program: "gemini",
    args: ["--acp"],
    install: "npm install -g @google/gemini-cli",
    login: [],
    capabilities: {
      ...DEFAULT_CAPABILITIES,
      fork: true,
      beforeTool: true,
      backgroundTasks: true,
      stopTask: true,
      configOptions: false,
    },
    // A variable such as BASH_ENV in `.env` runs a command too.
    projectConfigPaths: [
      ".gemini/settings.json",
      ".gemini/.env",
      ".gemini/agents",
      ".gemini/policies",
      ".gemini/sandbox.Dockerfile",
      ".gemini/sandbox.bashrc",
      ".env",
    ],
    installsToolHookAtStart: true,
    accounts: {
      // The system's keychain has one entry for Gemini's login, whatever its home directory.
      getHomeEnv: (directory) => ({ GEMINI_CLI_HOME: directory, GEMINI_FORCE_FILE_STORAGE: "true" }),
      credentials: [
        "GEMINI_API_KEY",
        "GOOGLE_API_KEY",
        "GOOGLE_APPLICATION_CREDENTIALS",
        "GOOGLE_CLOUD_ACCESS_TOKEN",
        "GOOGLE_GENAI_USE_GCA",
        "GOOGLE_GENAI_USE_VERTEXAI",
      ],
    },
  },
  {
    id: "copilot",
    name: "GitHub Copilot",
    description: "GitHub's coding agent",
    program: "copilot",
    args: ["--acp"],
    install: "npm install -g @github/copilot",
    login: ["login"],
    capabilities: { ...DEFAULT_CAPABILITIES, fork: true, beforeTool: true, subagents: true },
    projectConfigPaths: [
      ".mcp.json",
      ".claude/settings.json",
      ".claude/settings.local.json",
      ".github/agents",
      ".github/copilot/settings.json",
      ".github/copilot/settings.local.json",
      ".github/extensions",
      ".github/hooks",
      ".github/lsp.json",
      ".github/mcp.json",
    ],
    installsToolHookAtStart: true,
    accounts: {
      // Without a login of its own it would use that of `gh`.
      getHomeEnv: (directory) => ({ COPILOT_HOME: directory, GH_CONFIG_DIR: `${directory}/gh` }),
      credentials: [
        "COPILOT_GITHUB_TOKEN",
        "COPILOT_PROVIDER_API_KEY",
        "COPILOT_PROVIDER_API_KEY_COMMAND",
        "COPILOT_PROVIDER_BEARER_TOKEN",
        "GH_TOKEN",
        "GITHUB_TOKEN",
      ],
    },
  },
  {
    id: "kimi",
    name: "Kimi Code",
    description: "Moonshot AI's coding agent",
    program: "kimi",
    args: ["acp"],
    install: "npm install -g @moonshot-ai/kimi-code",
    login: ["login"],
    capabilities: {
      ...DEFAULT_CAPABILITIES,
      steer: true,
      fork: true,
      changeCwd: false,
      agentTurns: true,
      backgroundTasks: true,
      stopTask: true,
      subagents: true,
    },
    projectConfigPaths: [".mcp.json", ".kimi-code/mcp.json"],
    installsToolHookAtStart: true,
    locksConversations: true,
    accounts: {
      getHomeEnv: (directory) => ({ KIMI_CODE_HOME: directory }),
      // It refuses to start with the name of a model but without its key.
      credentials: ["KIMI_API_KEY", "KIMI_MODEL_API_KEY", "KIMI_MODEL_NAME"],
    },
  },
];

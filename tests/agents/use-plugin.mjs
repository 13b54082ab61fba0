// Usage: isolate DIR node with-model.mjs node use-plugin.mjs AGENT PLUGIN_DIRECTORY PROMPT [LAST_TEXT]
// Installs a compiled plugin the way that the agent's users do, and sends one prompt from the directory DIR/project.
// Kimi retries a stop after its turn has ended, so its session stays open until the model was sent LAST_TEXT.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import readline from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const TIMEOUT_MS = 240_000;
const KIMI_PORT = "8398";

const [agent, plugin, prompt, lastText = ""] = process.argv.slice(2);
const home = process.env.HOME;
const project = path.join(home, "../project");
const { name } = JSON.parse(fs.readFileSync(path.join(plugin, ".claude-plugin/plugin.json"), "utf8"));

const runAgent = (...args) =>
  execFileSync(agent, args, { stdio: ["ignore", "inherit", "inherit"], timeout: TIMEOUT_MS });

function installFromMarketplace(verb) {
  runAgent("plugin", "marketplace", "add", plugin);
  runAgent("plugin", verb, `${name}@${name}`);
}

function editHomeFile(file, transform) {
  fs.writeFileSync(path.join(home, file), transform(fs.readFileSync(path.join(home, file), "utf8")));
}

function startAgent(...args) {
  const child = spawn(agent, args, { stdio: ["pipe", "pipe", "inherit"] });
  return { child, lines: readline.createInterface({ input: child.stdout }) };
}

async function installInKimi() {
  const { child, lines } = startAgent("web", "--json", "--port", KIMI_PORT);
  for await (const line of lines) {
    if (!line.includes('"token"')) continue;
    const response = await fetch(`http://127.0.0.1:${KIMI_PORT}/api/v1/plugins`, {
      method: "POST",
      headers: { authorization: `Bearer ${JSON.parse(line).token}`, "content-type": "application/json" },
      body: JSON.stringify({ source: plugin }),
    });
    console.log(await response.text());
    break;
  }
  child.kill();
  await once(child, "exit");
}

/** `kimi -p` runs no hook at a stop. */
async function promptKimi() {
  const { child, lines } = startAgent("acp");
  const send = (message) => child.stdin.write(JSON.stringify({ jsonrpc: "2.0", ...message }) + "\n");
  const pendingRequests = new Map();
  const request = (method, params) =>
    new Promise((resolve, reject) => {
      pendingRequests.set(method, ({ result, error }) => (error ? reject(new Error(error.message)) : resolve(result)));
      send({ id: method, method, params });
    });
  lines.on("line", (line) => {
    const message = JSON.parse(line);
    if (!message.method) pendingRequests.get(message.id)(message);
    if (message.method !== "session/request_permission") return;
    const { optionId } = message.params.options.find((option) => option.kind === "allow_once");
    send({ id: message.id, result: { outcome: { outcome: "selected", optionId } } });
  });

  await request("initialize", { protocolVersion: 1, clientCapabilities: {} });
  const { sessionId } = await request("session/new", { cwd: project, mcpServers: [] });
  await request("session/prompt", { sessionId, prompt: [{ type: "text", text: prompt }] });
  while (!fs.readFileSync(path.join(home, "../model-requests.jsonl"), "utf8").includes(lastText)) await sleep(100);
  await request("session/close", { sessionId });
  child.kill();
}

const SESSIONS = {
  claude() {
    installFromMarketplace("install");
    runAgent("-p", prompt, "--allowedTools", "Bash", "Write", `mcp__plugin_${name}_${name}`);
  },
  codex() {
    editHomeFile(".codex/config.toml", (text) => text.replace("features.plugins = false", "features.plugins = true"));
    installFromMarketplace("add");
    // A user would approve the hooks and each tool call by hand.
    const unattended = ["--dangerously-bypass-hook-trust", "--dangerously-bypass-approvals-and-sandbox"];
    const waitForServers = ["--config", `mcp_optional_startup_grace_ms=${TIMEOUT_MS}`];
    runAgent("exec", "--skip-git-repo-check", ...unattended, ...waitForServers, prompt);
  },
  copilot() {
    installFromMarketplace("install");
    runAgent("-p", prompt, "--allow-all-tools");
  },
  gemini() {
    editHomeFile(".gemini/settings.json", (text) => {
      const settings = JSON.parse(text);
      settings.security.folderTrust = { enabled: false };
      return JSON.stringify(settings);
    });
    runAgent("extensions", "install", plugin, "--consent");
    runAgent("-m", "gemini-2.5-flash", "--yolo", "-p", prompt);
  },
  async kimi() {
    await installInKimi();
    await promptKimi();
  },
};

setTimeout(() => {
  throw new Error(`${agent} did not finish in time`);
}, TIMEOUT_MS).unref();
fs.mkdirSync(project, { recursive: true });
process.chdir(project);
await SESSIONS[agent]();

// Usage: isolate DIR node with-model.mjs [--logged-out] COMMAND...
// Starts the scripted model, directs every agent to it, and runs the command. Settings files that exist are kept.
// With --logged-out, they are replaced by those of a user who has logged in nowhere.
// The model's requests are appended to DIR/model-requests.jsonl.
import { spawn } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { startModel } from "./model/server.mjs";
import { LOGGED_OUT_FILES, OFFLINE_ENV, createUserEnv, createUserFiles } from "./settings.mjs";

/** Always free in a private network, and the same after a restart, when the settings files are already written. */
const PORT = 8399;
/** By default a prompt runs after 2 seconds without an MCP server that is still starting, as on a loaded machine. */
const MCP_WAIT_ENV = { CLAUDE_CODE_MCP_STARTUP_WAIT_MS: "120000", KIMI_MCP_STARTUP_WAIT_MS: "120000" };

if (Object.keys(os.networkInterfaces()).some((name) => name !== "lo")) throw new Error("Run this through isolate.");

const loggedOut = process.argv[2] === "--logged-out";
const home = process.env.HOME;
const url = await startModel({ port: PORT, log: path.join(home, "../model-requests.jsonl") });
for (const [name, text] of Object.entries(loggedOut ? LOGGED_OUT_FILES : createUserFiles(url, "mock-model"))) {
  const file = path.join(home, name);
  fs.mkdirSync(path.dirname(file), { recursive: true });
  if (loggedOut || !fs.existsSync(file)) fs.writeFileSync(file, text);
}

const [program, ...args] = process.argv.slice(loggedOut ? 3 : 2);
const env = { ...process.env, ...OFFLINE_ENV, ...MCP_WAIT_ENV, ...(loggedOut ? {} : createUserEnv(url)) };
const child = spawn(program, args, { stdio: "inherit", env });
child.on("exit", (code) => process.exit(code ?? 1));

// Usage: isolate DIR node agent.mjs PLUGD SERVERS_DIRECTORY
// Claude Code calls a tool of each published server, and runs under the examples that govern sessions. Only the model is scripted.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { Bench, SOURCE_DIRECTORY } from "../agents/suite/bench.mjs";
import { SERVER_IDS, writeServerPlugin } from "./published-servers.mjs";

const [binary, cache] = process.argv.slice(2);
const root = path.dirname(process.env.HOME);
const project = `${root}/project`;
const thought = { thought: "a", thoughtNumber: 1, totalThoughts: 1, nextThoughtNeeded: false };
const CALLS = {
  filesystem: ["read_text_file", { path: `${project}/fruit.txt` }, /quince/],
  memory: ["create_entities", { entities: [{ name: "Zoë", entityType: "user", observations: [] }] }, /Zoë/],
  everything: ["get-sum", { a: 19, b: 23 }, /42/],
  thinking: ["sequentialthinking", thought, /thoughtHistoryLength/],
  git: ["git_status", { repo_path: project }, /fruit\.txt/],
  time: ["convert_time", { source_timezone: "UTC", time: "12:00", target_timezone: "Asia/Tokyo" }, /T21:00/],
};

process.env.PATH += `:${cache}/venv/bin`;
for (const id of SERVER_IDS) writeServerPlugin(`${root}/plugins`, cache, id);
for (const name of ["policy", "direnv", "checkpoint"]) {
  // The suite has a plugin with the id `policy`.
  const directory = `${root}/plugins/example-${name}`;
  fs.cpSync(`${SOURCE_DIRECTORY}/examples/${name}`, directory, { recursive: true });
  const manifest = JSON.parse(fs.readFileSync(`${directory}/plugd.json`));
  fs.writeFileSync(`${directory}/plugd.json`, JSON.stringify({ ...manifest, id: `example-${name}` }));
}
const bench = await Bench.start(binary, "claude", false, []);
bench.writeFiles("project", { "fruit.txt": "quince", ".envrc": "export FRUIT=pêche", ".env": "KEY=hunter2" });
execFileSync("direnv", ["allow", project]);
execFileSync("git", ["init", "--quiet", project]);
for (const plugin of [...SERVER_IDS, "example-policy", "example-direnv", "example-checkpoint"]) {
  await bench.daemon.call("grants/allow", { plugin });
  await bench.daemon.call("plugins/reload", { plugin });
}
for (const id of SERVER_IDS) {
  const [tool, input, expected] = CALLS[id];
  const encodedInput = Buffer.from(JSON.stringify(input)).toString("base64url");
  const turn = await bench.session.runTurn(`[mock:call mcp__plugd__${id}__${tool} ${encodedInput}]`, "allow_once");
  assert.match(turn.answer, expected);
  assert.equal(turn.toolCalls[0].status, "completed");
}

const { session } = bench;
assert.match((await session.runTurn(`[mock:read ${project}/.env]`)).answer, /The policy denies access to/);
await session.runTurn("[mock:shell printenv FRUIT > fruit.txt]", "allow_once");
assert.equal(fs.readFileSync(`${project}/fruit.txt`, "utf8"), "pêche\n");
assert.match((await session.runTurn("/turn-diff")).answer, /-quince[^]*\+pêche/);
await session.runTurn("/turn-undo");
assert.equal(fs.readFileSync(`${project}/fruit.txt`, "utf8"), "quince");
await bench.daemon.stop();
process.exit(0);

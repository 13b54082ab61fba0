// Usage: node session-peer.mjs DATABASE AGENT_PLUGIN HOOK_PLUGIN
// The peer of session_load.py: the least host on Node that stores each event in SQLite before a client sees it, and
// runs each plugin in a process of its own. It has no sandbox, grants or limits, and one session.
import { fork } from "node:child_process";
import { DatabaseSync } from "node:sqlite";

const REPLAY_BATCH_BYTES = 512 << 10;
const NEWLINE = 10;

/** Returns a function that calls the other process. `handlers` respond to its calls. */
function connect(channel, handlers) {
  const pendingCalls = new Map();
  let lastId = 0;
  channel.on("message", async ({ id, method, value }) => {
    if (!method) return void (pendingCalls.get(id)(value), pendingCalls.delete(id));
    const result = await handlers[method](value);
    if (id) channel.send({ id, value: result });
  });
  return (method, value, needsResult = true) => {
    channel.send({ id: needsResult ? ++lastId : undefined, method, value });
    return needsResult && new Promise((resolve) => pendingCalls.set(lastId, resolve));
  };
}

async function runPlugin(path) {
  const handlers = {};
  const callHost = connect(process, handlers);
  const updates = [];
  const flush = () => updates.length > 0 && callHost("store", updates.splice(0), false);
  const context = {
    emit: (update) => updates.push({ type: "update", update }) >= 1000 && flush(),
    beforeTool: (toolCall) => (flush(), callHost("beforeTool", toolCall)),
  };
  (await import(path)).activate({
    agents: { register: (agent) => (handlers.prompt = (turn) => agent.prompt(turn, context).finally(flush)) },
    hooks: { on: (name, handler) => (handlers[name] = handler) },
  });
}

async function runHost(databasePath, agentPath, hookPath) {
  const database = new DatabaseSync(databasePath);
  database.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; CREATE TABLE events (json TEXT)");
  const insert = database.prepare("INSERT INTO events VALUES (?)");
  const publish = (json) => process.stdout.write(`{"method":"event","params":{"result":{"events":[${json}]}}}\n`);
  let seq = 0;
  function store(events) {
    const header = () => ({ sessionId: "0123456789abcdef", time: Date.now(), seq: ++seq });
    const json = JSON.stringify(events.map((event) => Object.assign(header(), event))).slice(1, -1);
    insert.run(json);
    publish(json);
  }
  const startPlugin = (path, handlers) =>
    connect(fork(import.meta.filename, [path], { serialization: "advanced" }), handlers);
  const callHook = startPlugin(hookPath, {});
  const callAgent = startPlugin(agentPath, { store, beforeTool: (toolCall) => callHook("before_tool", { toolCall }) });

  function handleRequest({ id, method, params }) {
    if (method === "session/prompt") {
      store([{ type: "prompt", prompt: params.prompt }]);
      void callAgent("prompt", params).then((result) => store([{ type: "turn_ended", ...result }]));
    }
    process.stdout.write(`${JSON.stringify({ id, result: { sessionId: "0123456789abcdef" } })}\n`);
    if (params.after !== 0) return;
    let batch = "";
    for (const { json } of database.prepare("SELECT json FROM events").iterate()) {
      batch += batch ? `,${json}` : json;
      if (batch.length < REPLAY_BATCH_BYTES) continue;
      publish(batch);
      batch = "";
    }
    if (batch) publish(batch);
  }

  // The client sends one request at a time.
  const chunks = [];
  for await (const chunk of process.stdin) {
    chunks.push(chunk);
    if (chunk.at(-1) === NEWLINE) handleRequest(JSON.parse(Buffer.concat(chunks.splice(0))));
  }
  process.exit();
}

await (process.send ? runPlugin(process.argv[2]) : runHost(...process.argv.slice(2)));

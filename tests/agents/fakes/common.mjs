// Fakes of the agent programs, for faults that the real ones cannot be made to show.
// The first word of a prompt selects what a turn does.
import { spawn } from "node:child_process";
import fs from "node:fs";
import readline from "node:readline";

if (process.argv.includes("--version")) {
  console.log("fake 1.2.3");
  process.exit(0);
}
fs.writeFileSync(`${process.env.HOME}/started.json`, JSON.stringify({ args: process.argv.slice(2), env: process.env }));

export function send(message) {
  fs.writeSync(1, `${JSON.stringify(message)}\n`);
}

export function onMessage(handle) {
  const isUnresponsive = fs.existsSync(`${process.env.HOME}/unresponsive`);
  if (isUnresponsive) fs.writeSync(2, `waiting for something as ${process.pid}\n`);
  readline.createInterface({ input: process.stdin }).on("line", (line) => isUnresponsive || handle(JSON.parse(line)));
}

/** Exits with a child that still holds standard output. */
export function crash() {
  spawn("/bin/sleep", ["600"], { stdio: ["ignore", "inherit", "ignore"] });
  fs.writeSync(2, "fatal error\n");
  process.exit(3);
}

/** Serves JSON-RPC. Returns a function that sends a request and resolves to the whole response. */
export function serve(methods) {
  const pendingRequests = new Map();
  onMessage(async (message) => {
    if (!message.method) return pendingRequests.get(message.id)(message);
    const result = (await methods[message.method]?.(message.params)) ?? {};
    if (message.id !== undefined) send({ id: message.id, ...(result.error ? result : { result }) });
  });
  return (method, params) =>
    new Promise((resolve) => {
      send({ id: pendingRequests.size, method, params });
      pendingRequests.set(pendingRequests.size, resolve);
    });
}

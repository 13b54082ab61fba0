import assert from "node:assert/strict";
import { exec, execFile, execFileSync, execSync, fork, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";

export default {
  async "spawn has a pid at once, streams both ways, and closes last"() {
    const child = spawn("sh", ["-c", "cat; echo problem >&2; exit 3"]);
    const events = [];
    for (const name of ["spawn", "exit", "close"]) child.on(name, (code) => events.push([name, code]));
    assert.ok(child.pid > 0);
    child.stdin.end("one\r\ntwo");
    const lines = Array.fromAsync(createInterface({ input: child.stdout }));
    const [stderr] = await Promise.all([text(child.stderr), once(child, "close")]);
    assert.deepEqual([await lines, stderr], [["one", "two"], "problem\n"]);
    assert.deepEqual(events, [
      ["spawn", undefined],
      ["exit", 3],
      ["close", 3],
    ]);
  },
  async "fork exchanges messages beside the standard streams"({ directory }) {
    const script = `${directory}/child.cjs`;
    writeFileSync(
      script,
      `process.on("message", (message) => process.send([message, process.argv[2]]));
      process.on("disconnect", () => (process.exitCode = 3)).on("SIGTERM", () => process.send("handled"));
      process.stdin.pipe(process.stdout);`,
    );
    for (const [serialization, message] of [
      ["json", { text: "é\u2028\n" }],
      ["advanced", new Map([[1n, Uint16Array.of(1, 2)]])],
    ]) {
      const child = fork(script, ["argument"], { silent: true, serialization });
      child.send(message);
      assert.deepEqual((await once(child, "message"))[0], [message, "argument"]);
      child.kill();
      assert.equal((await once(child, "message"))[0], "handled");
      child.disconnect();
      child.stdin.end("x".repeat(500_000));
      const [output, [code]] = await Promise.all([text(child.stdout), once(child, "exit")]);
      assert.deepEqual([output.length, code, child.connected], [500_000, 3, false]);
      assert.equal((await new Promise((resolve) => child.send(1, resolve))).code, "ERR_IPC_CHANNEL_CLOSED");
    }
    writeFileSync(script, 'process.send("last", () => process.kill(process.pid));');
    const events = [];
    await once(
      fork(script)
        .on("message", (text) => events.push(text))
        .on("exit", (_, signal) => events.push(signal)),
      "close",
    );
    assert.deepEqual(events, ["last", "SIGTERM"]);
  },
  async "a missing program is an error event"() {
    const [error] = await once(spawn("no-such-program", ["a"]), "error");
    assert.deepEqual([error.code, error.syscall, error.spawnargs], ["ENOENT", "spawn no-such-program", ["a"]]);
    assert.equal(spawnSync("no-such-program").error.code, "ENOENT");
    assert.throws(() => execSync("no-such-program", { stdio: "pipe" }), { status: 127 });
  },
  async "exec collects output, and reports a failure"({ directory }) {
    const options = { cwd: directory, env: { ...process.env, GREETING: "hé" } };
    assert.equal((await promisify(exec)('echo "$GREETING" "$PWD"', options)).stdout, `hé ${directory}\n`);
    await assert.rejects(promisify(exec)("echo bad >&2; exit 2"), { code: 2, stderr: "bad\n" });
    await assert.rejects(promisify(execFile)("yes", { maxBuffer: 4 }), { code: "ERR_CHILD_PROCESS_STDIO_MAXBUFFER" });
  },
  async "a timeout, a signal and kill stop a program"() {
    await assert.rejects(promisify(execFile)("sleep", ["60"], { timeout: 1 }), { killed: true, signal: "SIGTERM" });
    await assert.rejects(promisify(execFile)("sleep", ["60"], { signal: AbortSignal.timeout(1) }), {
      name: "AbortError",
    });
    const child = spawn("sleep", ["60"], { stdio: "ignore" });
    process.kill(child.pid, "SIGKILL");
    assert.deepEqual(await once(child, "exit"), [null, "SIGKILL"]);
    const { error, signal } = spawnSync("sleep", ["60"], { timeout: 1 });
    assert.deepEqual([error.code, signal], ["ETIMEDOUT", "SIGTERM"]);
  },
  async "the sync forms block the event loop, and move more than a pipe holds"() {
    const background = promisify(execFile)("echo", ["background"]);
    let hasRun = false;
    setTimeout(() => (hasRun = true));
    const input = Buffer.alloc(900_000, "x");
    assert.ok(execFileSync("cat", { input }).equals(input));
    assert.equal(execSync("echo a b", { encoding: "utf8" }), "a b\n");
    assert.throws(() => execSync("exit 4"), { status: 4 });
    assert.equal(hasRun, false);
    assert.equal((await background).stdout, "background\n");
  },
};

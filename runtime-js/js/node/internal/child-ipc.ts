// The IPC channel of `fork`. A program has only three pipes, and a helper must not get a Unix socket, over which it
// could receive other descriptors. So a relay on Node starts the child with a real channel, and carries its messages,
// input and output as lines of JSON.
import type EventEmitter from "node:events";
import { createInterface } from "node:readline";
import { Readable, Writable } from "node:stream";
import { core } from "../../native.ts";
import { createError, invalidArgumentType, unsupported } from "./errors.ts";
import type { SpawnOptions } from "./spawn.ts";

/** `data` is in base64. Without it, the stream ends. */
type Frame = [type: "stream", data?: string] | [type: "message", message: unknown] | [type: "disconnect"];
type Callback = (error?: Error | null) => void;

/** `kill` signals the process group, so the relay ignores the signals that the child may handle. */
const RELAY_SOURCE = `
const [file, args, serialization] = JSON.parse(process.argv[1]);
const { Serializer, Deserializer } = require("node:v8");
const signals = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2"];
for (const signal of signals) process.on(signal, () => {});
const child = require("node:child_process").spawn(file, args, { stdio: ["pipe", "pipe", 2, "ipc"], serialization });
const send = (...frame) => process.stdout.write((${escapeLineSeparators})(JSON.stringify(frame)) + "\\n");
function encode(message) {
  const serializer = new Serializer();
  serializer.writeHeader();
  serializer.writeValue(message);
  return serializer.releaseBuffer().toString("base64");
}
function decode(text) {
  const bytes = Buffer.from(text, "base64");
  // Version 16 of the format differs from Node's 15 only for resizable buffers and those of 4 GiB or more.
  if (bytes[1] === 16) bytes[1] = 15;
  const deserializer = new Deserializer(bytes);
  deserializer.readHeader();
  return deserializer.readValue();
}
child.stdout.on("data", (chunk) => send("stream", chunk.toString("base64")) || child.stdout.pause());
process.stdout.on("drain", () => child.stdout.resume());
child.on("message", (message) => send("message", serialization === "json" ? message : encode(message)));
child.on("disconnect", () => send("disconnect"));
const waitFor = (emitter, name) => require("node:events").once(emitter, name);
const endEvents = [waitFor(child, "exit"), waitFor(child, "disconnect"), waitFor(child.stdout, "close")];
Promise.all(endEvents).then(([[code, signal]]) => {
  for (const name of signals) process.removeAllListeners(name);
  process.stdout.write("", () => {
    if (signal) process.kill(process.pid, signal);
    process.exit(code ?? 1);
  });
});
child.stdin.on("error", () => lines.resume()).on("drain", () => lines.resume());
const lines = require("node:readline").createInterface(process.stdin).on("line", (line) => {
  const [type, value] = JSON.parse(line);
  if (type === "message") child.send(serialization === "json" ? value : decode(value), () => {});
  else if (type === "disconnect") child.connected && child.disconnect();
  else if (value === undefined) child.stdin.end();
  else if (child.stdin.writable && !child.stdin.write(value, "base64")) lines.pause();
});
`;

const engine = core as unknown as { serialize(value: unknown): Uint8Array; deserialize(bytes: Uint8Array): unknown };

/** Returns the arguments of the `node` that relays for the program `file`. */
export function createRelayArguments(file: string, args: string[], options: SpawnOptions): string[] {
  if (options.shell) throw unsupported("an IPC channel to a shell");
  return [
    "--input-type=commonjs",
    "--eval",
    RELAY_SOURCE,
    JSON.stringify([file, args, options.serialization ?? "json"]),
  ];
}

export class IpcChannel {
  readonly stdin: Writable;
  readonly stdout: Readable;
  #child: EventEmitter & { connected: boolean };
  #relayInput: Writable;
  #relayOutput: Readable;
  #isAdvanced: boolean;
  #hasExited = false;

  constructor(child: EventEmitter, relayInput: Writable, relayOutput: Readable, { serialization }: SpawnOptions) {
    this.#child = Object.assign(child, {
      connected: true,
      channel: { ref(): void {}, unref(): void {} },
      send: this.#send.bind(this),
      disconnect: () => {
        this.#writeFrame(["disconnect"]);
        this.#markDisconnected();
      },
    });
    // Each write's callback gets the error.
    this.#relayInput = relayInput.on("error", () => {});
    this.#relayOutput = relayOutput;
    this.#isAdvanced = serialization === "advanced";
    this.stdin = new Writable({
      write: (chunk: Buffer, _encoding, callback) => void this.#writeFrame(["stream", chunk.toBase64()], callback),
      final: (callback) => void this.#writeFrame(["stream"], callback),
    });
    this.stdout = new Readable({ read: () => void relayOutput.resume() });
    const lines = createInterface(relayOutput).on("line", (line) => this.#receive(line));
    lines.on("close", () => {
      this.#markDisconnected();
      this.stdout.push(null);
    });
  }

  /** Calls `callback` after the last message of a relay that has exited. */
  drain(callback: () => void): void {
    this.#hasExited = true;
    this.#relayInput.destroy();
    if (this.#relayOutput.closed) callback();
    else this.#relayOutput.once("close", callback).resume();
  }

  #send(message: unknown, ...rest: unknown[]): boolean {
    const callback = rest.find((argument) => typeof argument === "function") as Callback | undefined;
    if (message === undefined) throw invalidArgumentType("message", "string, object, number or boolean", message);
    if (rest[0] && rest[0] !== callback) throw unsupported("sending a handle to a child process");
    const report: Callback = (error) =>
      callback ? callback(error ?? null) : error && this.#child.emit("error", error);
    if (this.#child.connected) {
      return this.#writeFrame(["message", this.#isAdvanced ? engine.serialize(message).toBase64() : message], report);
    }
    process.nextTick(report, createError(Error, "ERR_IPC_CHANNEL_CLOSED", "Channel closed"));
    return false;
  }

  #writeFrame(frame: Frame, callback?: Callback): boolean {
    return this.#relayInput.write(`${escapeLineSeparators(JSON.stringify(frame))}\n`, callback);
  }

  #receive(line: string): void {
    // A relay that was killed may have left half a frame.
    if (this.#relayOutput.readableEnded) return;
    const [type, value] = JSON.parse(line) as Frame;
    if (type === "disconnect") return this.#markDisconnected();
    if (type === "message") {
      const message = this.#isAdvanced ? engine.deserialize(Uint8Array.fromBase64(value as string)) : value;
      return process.nextTick(() => this.#child.emit("message", message));
    }
    const isFull = !this.stdout.push(value, "base64") && !this.stdout.destroyed;
    if (isFull && !this.#hasExited) this.#relayOutput.pause();
  }

  #markDisconnected(): void {
    if (this.#child.connected) process.nextTick(() => this.#child.emit("disconnect"));
    this.#child.connected = false;
  }
}

/** `readline` would end a line at these, which JSON leaves unescaped. */
function escapeLineSeparators(json: string): string {
  return json.replaceAll("\u2028", "\\u2028").replaceAll("\u2029", "\\u2029");
}

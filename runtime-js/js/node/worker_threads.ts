import { MessageChannel, MessagePort, receiveMessageOnPort } from "../lazy/message-channel.ts";
import { BroadcastChannel } from "./internal/broadcast-channel.ts";
import { defineUnsupported } from "./internal/errors.ts";

const THREAD_FUNCTION_NAMES = ["Worker", "moveMessagePortToContext", "postMessageToThread"];
const environmentData = new Map<unknown, unknown>();

export default {
  ...defineUnsupported("worker_threads", THREAD_FUNCTION_NAMES, "a plugin has one thread"),
  BroadcastChannel,
  MessageChannel,
  MessagePort,
  receiveMessageOnPort,
  isMainThread: true,
  isInternalThread: false,
  threadId: 0,
  threadName: "",
  parentPort: null,
  workerData: null,
  resourceLimits: {},
  SHARE_ENV: Symbol.for("nodejs.worker_threads.SHARE_ENV"),
  getEnvironmentData: (key: unknown): unknown => environmentData.get(key),
  setEnvironmentData: (key: unknown, value: unknown): void => void environmentData.set(key, value),
  // Nothing is ever sent to another thread.
  markAsUncloneable(): void {},
  markAsUntransferable(): void {},
};

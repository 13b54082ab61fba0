import { core } from "../native.ts";
import { defineUnsupported } from "./internal/errors.ts";

const engine = core as unknown as { serialize(value: unknown): Uint8Array; deserialize(bytes: Uint8Array): unknown };

function getHeapStatistics(): object {
  const { heapTotal, heapUsed, external } = process.memoryUsage();
  return {
    total_heap_size: heapTotal,
    used_heap_size: heapUsed,
    external_memory: external,
    heap_size_limit: process.constrainedMemory(),
    total_available_size: process.availableMemory(),
  };
}

export default {
  serialize: (value: unknown): Buffer => Buffer.from(engine.serialize(value)),
  deserialize: (bytes: Uint8Array): unknown => engine.deserialize(bytes),
  getHeapStatistics,
  /** Individual spaces are not reported. */
  getHeapSpaceStatistics: (): object[] => [],
  startupSnapshot: { isBuildingSnapshot: (): boolean => false },
  ...defineUnsupported("v8", ["Serializer", "Deserializer", "DefaultSerializer", "DefaultDeserializer"]),
  ...defineUnsupported("v8", ["getHeapSnapshot", "writeHeapSnapshot", "setFlagsFromString"]),
  ...defineUnsupported("v8", [
    "GCProfiler",
    "cachedDataVersionTag",
    "getHeapCodeStatistics",
    "stopCoverage",
    "takeCoverage",
  ]),
};

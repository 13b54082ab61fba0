// The state that `util.inspect` shows and only V8 knows. `bundle.mjs` puts these exports in place of the package's stubs.
import { core } from "../../native.ts";

const engine = core as unknown as {
  getPromiseDetails(promise: object): [state: number, result: unknown];
  getProxyDetails(value: unknown): [target: object, handler: object] | null;
  ops: { op_preview_entries(value: object, withKind: boolean): unknown };
};

export const constants = { kPending: 0, kRejected: 2, ALL_PROPERTIES: 0, ONLY_ENUMERABLE: 2 };
export const { getPromiseDetails } = engine;

export function getProxyDetails(value: unknown, withHandler = true): unknown {
  const details = engine.getProxyDetails(value) ?? undefined;
  return withHandler ? details : details?.[0];
}

export function previewEntries(value: object, withKind = false): unknown {
  return engine.ops.op_preview_entries(value, withKind);
}

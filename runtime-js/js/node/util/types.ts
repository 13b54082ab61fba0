import { core } from "../../native.ts";

type TypeCheck = (value: unknown) => boolean;

/** deno_core exposes V8's checks for these types. */
const ENGINE_TYPES = `AnyArrayBuffer ArgumentsObject ArrayBuffer ArrayBufferView AsyncFunction BigIntObject BooleanObject
  BoxedPrimitive DataView Date GeneratorFunction GeneratorObject Map MapIterator ModuleNamespaceObject NativeError
  NumberObject Promise Proxy RegExp Set SetIterator SharedArrayBuffer StringObject SymbolObject TypedArray WeakMap WeakSet`;
const ELEMENT_TYPES = "Uint8 Uint8Clamped Uint16 Uint32 Int8 Int16 Int32 Float16 Float32 Float64 BigInt64 BigUint64";

const typedArrayPrototype = Object.getPrototypeOf(Uint8Array.prototype);
const getTypedArrayName = Object.getOwnPropertyDescriptor(typedArrayPrototype, Symbol.toStringTag)!.get!;
const hasTag = (value: unknown, tag: string): boolean => Object(value)[Symbol.toStringTag] === tag;

const types: Record<string, TypeCheck> = {
  isExternal: () => false,
  isEventTarget: (value) => value instanceof EventTarget,
  isKeyObject: (value) => hasTag(value, "KeyObject"),
  isCryptoKey: (value) => hasTag(value, "CryptoKey"),
};
for (const type of ENGINE_TYPES.split(/\s+/)) types[`is${type}`] = Reflect.get(core, `is${type}`);
for (const type of ELEMENT_TYPES.split(" ")) {
  types[`is${type}Array`] = (value) => getTypedArrayName.call(value) === `${type}Array`;
}

export default types;

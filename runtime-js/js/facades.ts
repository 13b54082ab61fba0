// ES modules that expose a plain value, such as the exports of CommonJS. They receive it through `import.meta`.
import { native, stringify } from "./native.ts";

type Exports = Record<string, unknown>;

/** `import * as` and `export *`, which can use any name. A false match only costs time. */
const NAMESPACE_IMPORT = /\*\s*(?:as\b|from\b|\/[*/])/;

/** Returns the properties of `import.meta`, by module id. */
const metaFactories: (() => object)[] = [];

export function setMetaFactory(moduleId: number, createMeta: () => object): void {
  metaFactories[moduleId] = createMeta;
}

export function fillMeta(meta: object, moduleId: number): void {
  Object.assign(meta, metaFactories[moduleId]?.());
}

/** Returns the getters of a built-in module that `importerCode` cannot import. Reading one may load another module. */
export function listUnusedGetters(value: Exports, importerCode: string): string[] {
  const getterNames = Object.keys(value).filter((name) => Object.getOwnPropertyDescriptor(value, name)!.get);
  if (getterNames.length === 0 || NAMESPACE_IMPORT.test(importerCode)) return [];
  return getterNames.filter((name) => !importerCode.includes(name));
}

/** Returns the id of a module that exports each property of `value` but `omittedNames`. */
export function compileFacade(path: string, value: Exports, defaultExport: unknown, omittedNames: string[]): number {
  const isExported = (name: string): boolean =>
    name !== "default" && name.isWellFormed() && !omittedNames.includes(name);
  const names = Object(value) === value && !Array.isArray(value) ? Object.keys(value).filter(isExported) : [];
  const bindings = names.map(
    (name, index) => `const _${index} = values[${index}]; export { _${index} as ${stringify(name)} };`,
  );
  const code = `const { values } = import.meta; export default import.meta.default; ${bindings.join(" ")}`;
  const [id] = native.compileModule(`plugd:${path}`, code);
  setMetaFactory(id, () => ({ default: defaultExport, values: names.map((name) => readExport(value, name)) }));
  return id;
}

/** A getter that throws must not fail an import that never uses its name. */
function readExport(value: Exports, name: string): unknown {
  try {
    return value[name];
  } catch {
    return undefined;
  }
}

// Usage: types.mjs DIRECTORY
//
// Writes `comparison.ts` into a plugin from `plugd new`. It type-checks only if the plugin's types declare each global
// that exists at run time, and no global or member of one that does not.
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";

/** Runs in the plugin. Returns the property names of each global, and of an instance if it is a class. */
function describeGlobals() {
  const listNames = (object) =>
    object ? [...Object.getOwnPropertyNames(object), ...listNames(Object.getPrototypeOf(object))] : [];
  // The constructors of these classes define some of their properties.
  const instances = {
    BroadcastChannel: globalThis.BroadcastChannel && new BroadcastChannel("name"),
    MessageChannel: new MessageChannel(),
    MessageEvent: new MessageEvent("message"),
    PerformanceEntry: performance.mark("entry"),
    PerformanceMark: performance.mark("mark"),
    PerformanceMeasure: performance.measure("measure"),
    RegExp: /./,
    Request: new Request("http://localhost"),
    Response: new Response(),
  };
  const isObject = (value) => Object(value) === value;
  return Object.getOwnPropertyNames(globalThis).map((name) => {
    const value = globalThis[name];
    return {
      name,
      staticNames: isObject(value) && value !== globalThis ? listNames(value) : undefined,
      instanceNames: value?.prototype && listNames(instances[name] ?? value.prototype),
    };
  });
}

/** Declared for every module, although they exist only in CommonJS. */
const COMMONJS_NAMES = ["require", "module", "exports", "__dirname", "__filename"];
/** Only some builds of V8 have it, so it is not declared. */
const UNDECLARED_GLOBALS = ["Temporal"];
/** TypeScript declares each in one library with features that do exist. */
const MISSING_LANGUAGE_MEMBERS = ["waitAsync", "chunks"];
/** Only some objects of a type have these, or none at run time. */
const OPTIONAL_MEMBERS =
  `prototype next return throw cause stack error errors suppressed prepareStackTrace __promisify__`.split(" ");

const [directory] = process.argv.slice(2);
const template = readFileSync(`${directory}/main.ts`);
writeFileSync(`${directory}/main.ts`, `export const activate = (api) => api.command("describe", ${describeGlobals});`);
const output = execFileSync(process.env.PLUGD, ["exec", directory, "describe"]);
const globals = JSON.parse(output).filter(({ name }) => !UNDECLARED_GLOBALS.includes(name));

const formatUnion = (names) => [...new Set(names)].map((name) => JSON.stringify(name)).join(" | ") || "never";
const lines = [
  `type Globals = typeof globalThis;`,
  `type ListMissing<Prefix extends string, Type, Names> = \`\${Prefix}\${Exclude<keyof Type & string, Names>}\`;`,
  `type GetPrototype<Type> = Type extends { prototype: infer Prototype } ? (0 extends 1 & Prototype ? {} : Prototype) : {};`,
  `type AssertEmpty<Names extends never> = Names;`,
  `type _ = AssertEmpty<ListMissing<"", Globals, \`"\${string}"\` | ${formatUnion([...globals.map(({ name }) => name), ...COMMONJS_NAMES])}>>;`,
];
for (const { name, staticNames, instanceNames } of globals) {
  lines.push(`void ${name};`);
  // What Node's modules lack is listed in the docs, and stays in their types.
  if (name === "process") continue;
  if (staticNames) {
    const names = formatUnion([...staticNames, ...MISSING_LANGUAGE_MEMBERS, ...OPTIONAL_MEMBERS]);
    lines.push(`type ${name}Statics = AssertEmpty<ListMissing<"${name}.", typeof ${name}, ${names}>>;`);
  }
  if (instanceNames) {
    const names = formatUnion([...instanceNames, ...MISSING_LANGUAGE_MEMBERS, ...OPTIONAL_MEMBERS]);
    lines.push(`type ${name}Members = AssertEmpty<ListMissing<"${name}#", GetPrototype<typeof ${name}>, ${names}>>;`);
  }
}
lines.push("void [import.meta.url, import.meta.dirname, import.meta.filename, import.meta.main, import.meta.resolve];");
writeFileSync(`${directory}/main.ts`, template);
writeFileSync(`${directory}/comparison.ts`, lines.join("\n"));

// Usage: generate.mjs NODE_MODULES OUTPUT_DIRECTORY
//
// Writes RUNTIME.json.gz for each runtime: the files of `.plugd-sdk/types`, by path. They are `@types/webworker` and
// `@types/node`, without the globals that plugd lacks.
import { globSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { MISSING_MEMBERS, NODE_ONLY_GLOBALS, WEB_GLOBALS } from "./globals.mjs";

const [packagesDirectory, outputDirectory] = process.argv.slice(2);
const readPackageFile = (path) => readFileSync(join(packagesDirectory, path), "utf8").replaceAll("\r\n", "\n");

const COMMENT_PATTERN = String.raw`/\*\*(?:[^*]|\*(?!/))*\*/\n`;
/** A top-level declaration, with its comment. Only its first and last lines are not indented. */
const DECLARATION_PATTERN = new RegExp(
  String.raw`^(?:${COMMENT_PATTERN})?(interface|type|declare \w+) (\w+)(?:.*;\n|.*\n(?:(?: .*)?\n)*\}.*\n)`,
  "gm",
);
/** Node has its own versions of these. */
const NODE_TIMER_GLOBALS = ["clearInterval", "clearTimeout", "queueMicrotask", "setInterval", "setTimeout"];
const COMMON_DECLARATIONS = `
interface QuotaExceededError extends DOMException {
    readonly quota: number | null;
    readonly requested: number | null;
}

declare var QuotaExceededError: {
    prototype: QuotaExceededError;
    new(message?: string, options?: { quota?: number; requested?: number }): QuotaExceededError;
};
`;
const WEB_RUNTIME_DECLARATIONS = `
declare var self: typeof globalThis;

interface ImportMeta {
    url: string;
    dirname: string;
    filename: string;
    main: boolean;
    resolve(specifier: string): string;
}
`;

function removeMissingMembers(name, text) {
  for (const member of MISSING_MEMBERS[name] ?? []) {
    text = text.replace(
      new RegExp(String.raw`^(?: +${COMMENT_PATTERN})? +(?:readonly )?${member}[?:(<].*\n`, "gm"),
      "",
    );
  }
  return text.replace(/^interface Performance extends EventTarget/m, "interface Performance");
}

/** Returns the declarations of `globalNames`, and of the types that they use. */
function selectWebDeclarations(globalNames) {
  const declarations = [...readPackageFile("@types/webworker/index.d.ts").matchAll(DECLARATION_PATTERN)].map(
    ([text, keyword, name]) => ({
      name,
      isValue: keyword.startsWith("declare"),
      text: removeMissingMembers(name, text),
    }),
  );
  const typesByName = Map.groupBy(
    declarations.filter(({ isValue }) => !isValue),
    ({ name }) => name,
  );
  const selected = new Set(declarations.filter(({ name, isValue }) => isValue && globalNames.includes(name)));
  for (const { text } of selected) {
    const identifiers = text.replace(new RegExp(COMMENT_PATTERN, "g"), "").match(/\w+/g);
    for (const type of identifiers.flatMap((identifier) => typesByName.get(identifier) ?? [])) selected.add(type);
  }
  const texts = declarations.filter((declaration) => selected.has(declaration)).map(({ text }) => text);
  return `// Derived from @types/webworker, under the licence in LICENSE.txt.\n\n${texts.join("\n")}`;
}

function createWebFiles(globalNames, header, footer) {
  return {
    "plugd/index.d.ts": header + selectWebDeclarations(globalNames) + COMMON_DECLARATIONS + footer,
    "plugd/LICENSE.txt": readPackageFile("@types/webworker/LICENSE.txt"),
  };
}

function copyPackage(name, destination, exclude) {
  const paths = globSync(["**/*.d.ts", "LICENSE"], { cwd: join(packagesDirectory, name), exclude }).toSorted();
  return Object.fromEntries(paths.map((path) => [`${destination}/${path}`, readPackageFile(`${name}/${path}`)]));
}

function createNodeFiles() {
  const globalNames = [...WEB_GLOBALS, ...NODE_ONLY_GLOBALS].filter((name) => !NODE_TIMER_GLOBALS.includes(name));
  const files = {
    ...createWebFiles(globalNames, '/// <reference types="node" />\n', ""),
    ...copyPackage("@types/node", "node", ["ts5.*/**", "web-globals/!(console|importmeta|timers).d.ts"]),
    ...copyPackage("undici-types", "node/node_modules/undici-types"),
  };
  files["node/index.d.ts"] = files["node/index.d.ts"].replace(/^\/\/\/ <reference path="(.*)" \/>\n/gm, (line, path) =>
    `node/${path}` in files ? line : "",
  );
  files["node/globals.d.ts"] = files["node/globals.d.ts"].replace(
    new RegExp(`^${COMMENT_PATTERN}declare var gc:.*`, "m"),
    "",
  );
  return files;
}

const filesByRuntime = { web: createWebFiles(WEB_GLOBALS, "", WEB_RUNTIME_DECLARATIONS), node: createNodeFiles() };
for (const [runtime, files] of Object.entries(filesByRuntime)) {
  writeFileSync(join(outputDirectory, `${runtime}.json.gz`), gzipSync(JSON.stringify(files), { level: 9 }));
}

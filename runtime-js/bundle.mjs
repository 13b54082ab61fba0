// Compiles `js/node`, `js/lazy` and everything that they import into the archive of built-in modules.
//
// Usage: node bundle.mjs [INSTALL_DIRECTORY [ARCHIVE]]. Prints the project files that it read.
// Without arguments it uses this directory's node_modules and writes target/debug/builtins.bin, which an older debug
// build loads in place of its own archive.
//
// The archive is ASCII: the length of the index in 8 digits, the index as JSON, and then each file as the body of a
// CommonJS function. `build/bytecode.rs` appends their bytecode, and `js/builtins.ts` reads it.
import { globSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import { dirname, join, normalize, relative, resolve } from "node:path";

const projectRoot = join(import.meta.dirname, "..");
const installDirectory = resolve(process.argv[2] ?? import.meta.dirname);
const archivePath = process.argv[3] ?? join(projectRoot, "target/debug/builtins.bin");
const packagesDirectory = join(installDirectory, "node_modules");
const requirePackage = createRequire(`${installDirectory}/`);
const esbuild = requirePackage("esbuild");

/** Built-in modules get these from their loader, since the web runtime lacks them and a plugin may replace them. */
const PRIVATE_GLOBALS = ["Buffer", "process", "setImmediate", "clearImmediate"];

const isPackageFile = (path) => path.startsWith(`${packagesDirectory}/`);
const getModuleId = (path) =>
  isPackageFile(path) ? `npm/${relative(packagesDirectory, path)}` : relative(projectRoot, path);

const sourceRoot = join(import.meta.dirname, "js");
const entryPaths = globSync("{node,lazy}/**/*.ts", { cwd: sourceRoot, exclude: ["**/*.d.ts"] });
const modulePaths = new Map(entryPaths.map((path) => [`runtime-js/js/${path}`, join(sourceRoot, path)]));

/** Returns the id that the compiled `require` call names, and adds the file to `modulePaths`. */
function resolveImport(specifier, importerPath) {
  // Packages write `process/` to mean a polyfill of that module.
  const builtinName = specifier.replace(/^node:|\/$/g, "");
  if (specifier.startsWith("node:") || isBuiltin(builtinName)) return `node:${builtinName}`;
  // `npm:buffer/` is the package, where `buffer` would be Node's own module.
  const path = specifier.startsWith("npm:")
    ? requirePackage.resolve(specifier.slice(4) + (isBuiltin(specifier.slice(4)) ? "/" : ""))
    : createRequire(importerPath).resolve(specifier);
  modulePaths.set(getModuleId(path), path);
  return getModuleId(path);
}

/** `node-inspect-extracted` has stubs where Node asks V8 for hidden state, and no option to replace them. */
function readSource(path) {
  const source = readFileSync(path, "utf8");
  if (getModuleId(path) !== "npm/node-inspect-extracted/dist/inspect.js") return source;
  const lastStub = /previewEntries:\w+=>\[\[\],!1\]/;
  if (!lastStub.test(source)) throw new Error(`${path} no longer matches ${lastStub}`);
  return source.replace(
    lastStub,
    () => `...require(${JSON.stringify(join(sourceRoot, "node/internal/inspect-state.ts"))})`,
  );
}

/** Each file stays a module of its own, so that none is duplicated or evaluated before it is used. */
const separateModules = {
  name: "separate-modules",
  setup(build) {
    // Under a `.mjs` name, esbuild would take the default export of a compiled ES module for the whole module.
    build.onResolve({ filter: /./ }, ({ kind, path, pluginData }) =>
      kind === "entry-point"
        ? { path: `${path}.js`, namespace: "builtin", pluginData: modulePaths.get(normalize(path)) }
        : { path: resolveImport(path, pluginData), external: true },
    );
    build.onLoad({ filter: /./ }, ({ pluginData: path }) => ({
      contents: readSource(path),
      loader: /\.(ts|json)$/.exec(path)?.[1] ?? "js",
      pluginData: path,
    }));
  },
};

/** esbuild's helpers define a getter for each member of a module, for every file that imports it. These copy nothing. */
function simplifyInteropHelpers(code) {
  return code
    .replace(
      /var __toCommonJS=.*?,mod\);/,
      'var __toCommonJS=mod=>Object.defineProperty(mod,"__esModule",{value:true});',
    )
    .replace(/var __toESM=.*?:target,mod\)\);/, "var __toESM=mod=>mod.__esModule?mod:{__proto__:mod,default:mod};");
}

const compiledModules = new Map();
while (compiledModules.size < modulePaths.size) {
  const ids = [...modulePaths.keys()].filter((id) => !compiledModules.has(id));
  const { outputFiles } = await esbuild.build({
    entryPoints: ids.map((id, index) => ({ in: id, out: String(index) })),
    outdir: "/",
    write: false,
    bundle: true,
    format: "cjs",
    platform: "neutral",
    minifyWhitespace: true,
    legalComments: "none",
    logLevel: "silent",
    define: {
      ...Object.fromEntries(PRIVATE_GLOBALS.map((name) => [name, `__globals.${name}`])),
      global: "globalThis",
      window: "undefined",
    },
    plugins: [separateModules],
  });
  for (const { path, text } of outputFiles) {
    // esbuild escapes strings and identifiers, but not regular expressions.
    const ascii = simplifyInteropHelpers(text).replace(
      /[\u0080-\uffff]/g,
      (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`,
    );
    compiledModules.set(ids[parseInt(path.slice(1))], ascii);
  }
}

const index = {};
let sources = "";
for (const id of [...compiledModules.keys()].toSorted()) {
  index[id] = [sources.length, compiledModules.get(id).length];
  sources += compiledModules.get(id);
}
const indexJson = JSON.stringify(index);
mkdirSync(dirname(archivePath), { recursive: true });
writeFileSync(archivePath, String(indexJson.length).padStart(8, "0") + indexJson + sources);
for (const path of modulePaths.values()) if (!isPackageFile(path)) console.log(relative(projectRoot, path));

import assert from "node:assert/strict";
import diagnostics from "node:diagnostics_channel";
import fs from "node:fs";
import { builtinModules, createRequire, isBuiltin } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import v8 from "node:v8";
import vm from "node:vm";

const require = createRequire(import.meta.url);

export default {
  async "every built-in module can be required and imported"() {
    for (const name of builtinModules.filter((name) => !name.startsWith("_"))) {
      assert.equal((await import(name)).default, require(name), name);
    }
    assert.deepEqual(["fs", "node:test", "test", "internal/errors"].map(isBuiltin), [true, true, false, false]);
    assert.equal(process.getBuiltinModule("node:fs"), fs);
  },
  async "a project's configuration loads with its own packages, and reloads"({ directory }) {
    const packageDirectory = join(directory, "node_modules/helper");
    fs.mkdirSync(packageDirectory, { recursive: true });
    const exports = { browser: "./missing.js", node: "./node.js" };
    fs.writeFileSync(join(packageDirectory, "package.json"), JSON.stringify({ exports }));
    fs.writeFileSync(join(packageDirectory, "node.js"), "exports.directory = __dirname;");
    const [esmPath, commonJsPath] = ["config.mjs", "config.cjs"].map((name) => join(directory, name));
    assert.throws(() => require(commonJsPath), { code: "MODULE_NOT_FOUND" });
    await assert.rejects(import("no-such-package"), { code: "ERR_MODULE_NOT_FOUND" });
    for (const version of [1, 2]) {
      fs.writeFileSync(esmPath, `export { directory } from "helper"; export default ${version};`);
      fs.writeFileSync(join(directory, "other.cjs"), `module.exports = [${version}, module.filename];`);
      const namespace = await import(`${pathToFileURL(esmPath)}?version=${version}`);
      assert.deepEqual([namespace.default, namespace.directory], [version, packageDirectory]);
      const filename = require.resolve("./other.cjs", { paths: [directory] });
      assert.deepEqual(require(filename), [version, filename]);
      delete require.cache[filename];
    }
  },
  "import.meta and require.resolve name real files"() {
    assert.equal(require.resolve("./harness.mjs"), join(import.meta.dirname, "harness.mjs"));
    assert.equal(import.meta.resolve("./x.js"), new URL("x.js", import.meta.url).href);
    assert.equal(import.meta.resolve("fs"), "node:fs");
  },
  "hooks in require.extensions load and transform files"({ directory }) {
    const require = createRequire(`${directory}/`);
    for (const name of ["a.upper", "hooked.js", "plain.js"])
      fs.writeFileSync(`${directory}/${name}`, "module.exports = 1");
    const loadScript = require.extensions[".js"];
    require.extensions[".upper"] = (module, path) => (module.exports = fs.readFileSync(path, "utf8").toUpperCase());
    require.extensions[".js"] = (module, path) => {
      const compile = module._compile.bind(module);
      if (path.endsWith("hooked.js")) module._compile = (code) => compile(`${code} + 1`, path);
      loadScript(module, path);
    };
    const values = ["./a.upper", "./hooked.js", "./plain.js", "./hooked.js"].map((path) => require(path));
    require.extensions[".js"] = loadScript;
    assert.deepEqual(values, ["MODULE.EXPORTS = 1", 2, 1, 2]);
  },
  "a vm context has its own globals, and shares those of its object"() {
    const context = vm.createContext({ count: 1 });
    vm.runInContext("count += 1; var declared = typeof process; function double(n) { return 2 * n; }", context);
    assert.deepEqual([context.count, context.declared, context.double(2)], [2, "undefined", 4]);
    vm.runInContext('Object.defineProperty(this, "defined", { get: () => count }); var count;', context);
    assert.equal(context.defined, 2);
    context.window = context;
    assert.ok(vm.runInContext("window === globalThis", context));
    context.added = 5;
    assert.equal(new vm.Script("added + count").runInContext(context), 7);
    assert.equal(vm.runInNewContext("[]") instanceof Array, false);
    assert.match(vm.runInNewContext("new Error().stack", {}, "script.js"), /script\.js:1/);
    assert.equal(vm.runInThisContext("globalThis"), globalThis);
    assert.equal(vm.compileFunction("return a + b", ["a", "b"])(1, 2), 3);
    assert.throws(() => new vm.Script("("), SyntaxError);
  },
  async "diagnostics channels and V8's serializer"() {
    const events = [];
    const channel = diagnostics.tracingChannel("job");
    channel.subscribe({ start: () => events.push("start"), asyncEnd: ({ result }) => events.push(result) });
    await channel.tracePromise(async () => "result");
    assert.deepEqual(events, ["start", "result"]);
    assert.deepEqual(v8.deserialize(v8.serialize(new Map([[1n, /a/]]))), new Map([[1n, /a/]]));
  },
};

// Prepares the runtime for a debugger. Only a helper that `plugd dev --inspect` has started loads this module.
import { type Bytes, core, parse, stringify } from "../native.ts";
import { type Source, sourceHooks, toFileUrl } from "../sources.ts";

type ConsoleMethods = Record<string, (...values: unknown[]) => void>;
/** `callConsole` calls both of its arguments from native code, so V8 reports the plugin's own call site. */
const { callConsole, v8Console } = core as unknown as {
  callConsole(...methodsAndValues: unknown[]): void;
  v8Console: ConsoleMethods;
};

const logConsole = console as unknown as ConsoleMethods;
for (const [name, v8Method] of Object.entries(v8Console)) {
  const logMethod = logConsole[name];
  if (typeof logMethod === "function") logConsole[name] = callConsole.bind(logConsole, v8Method, logMethod);
}

sourceHooks.rewrite = (source: Source, originalBytes: Bytes): Source => {
  if (!source.transpiled) return source;
  const sourceMap = {
    ...(parse(source.transpiled.sourceMap) as object),
    sources: [toFileUrl(source.path)],
    sourcesContent: [core.decode(originalBytes)],
  };
  const url = `data:application/json;base64,${core.encode(stringify(sourceMap)).toBase64()}`;
  // The cache has bytecode for the code without this comment.
  return { ...source, code: `${source.code}\n//# sourceMappingURL=${url}`, cacheable: false, cached: undefined };
};

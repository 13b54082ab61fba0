import types from "node:util/types";
import { type AnyFunction, deferExports, deferFunction, deferFunctions, loadInternal } from "./internal/deferred.ts";
import { checkFunction, createError, invalidArgumentType, invalidArgumentValue } from "./internal/errors.ts";
import { defineUnsupported, listSystemErrors } from "./internal/errors.ts";

const PROMISIFY_CUSTOM = Symbol.for("nodejs.util.promisify.custom");

const format = deferFunction("inspect", "format");

/** Many packages read `inspect.custom` when they load, and never call it. */
const inspect = Object.assign(deferFunction("inspect", "inspect"), {
  custom: Symbol.for("nodejs.util.inspect.custom"),
});
for (const name of ["colors", "defaultOptions", "styles"]) {
  Object.defineProperty(inspect, name, {
    get: () => loadInternal("inspect").inspect[name],
    set(value) {
      loadInternal("inspect").inspect[name] = value;
    },
  });
}

function promisify(original: AnyFunction): AnyFunction {
  checkFunction(original, "original");
  const custom = Reflect.get(original, PROMISIFY_CUSTOM);
  if (custom) return custom;
  function promisified(this: unknown, ...args: unknown[]): Promise<unknown> {
    return new Promise((resolve, reject) => {
      original.call(this, ...args, (error: unknown, value: unknown) => (error ? reject(error) : resolve(value)));
    });
  }
  Object.setPrototypeOf(promisified, Object.getPrototypeOf(original));
  Object.defineProperty(promisified, PROMISIFY_CUSTOM, { value: promisified, configurable: true });
  return Object.defineProperties(promisified, Object.getOwnPropertyDescriptors(original));
}
promisify.custom = PROMISIFY_CUSTOM;

function callbackify(original: AnyFunction): AnyFunction {
  checkFunction(original, "original");
  return function (this: unknown, ...args: unknown[]): void {
    const callback = args.pop();
    checkFunction(callback, "last argument");
    const wrapFalsy = (reason: unknown): Error =>
      Object.assign(createError(Error, "ERR_FALSY_VALUE_REJECTION", "Promise was rejected with falsy value"), {
        reason,
      });
    (original.apply(this, args) as Promise<unknown>).then(
      (value) => process.nextTick(callback.bind(this), null, value),
      (reason) => process.nextTick(callback.bind(this), reason || wrapFalsy(reason)),
    );
  };
}

function inherits(constructor: AnyFunction, superConstructor: AnyFunction): void {
  if (!superConstructor?.prototype) throw invalidArgumentType("superCtor", "function", superConstructor);
  Object.defineProperty(constructor, "super_", { value: superConstructor, writable: true, configurable: true });
  Object.setPrototypeOf(constructor.prototype, superConstructor.prototype);
}

function deprecate(original: AnyFunction, message: string, code?: string): AnyFunction {
  let hasWarned = false;
  function deprecated(this: unknown, ...args: unknown[]): unknown {
    if (!hasWarned) process.emitWarning(message, "DeprecationWarning", code);
    hasWarned = true;
    return new.target ? Reflect.construct(original, args, new.target) : original.apply(this, args);
  }
  if (original.prototype) deprecated.prototype = original.prototype;
  return Object.setPrototypeOf(deprecated, original);
}

function debuglog(section: string): AnyFunction {
  const isEnabled = (): boolean =>
    (process.env.NODE_DEBUG ?? "")
      .split(",")
      .some((name) => name === "*" || name.toLowerCase() === section.toLowerCase());
  function log(...args: unknown[]): void {
    if (isEnabled()) process.stderr.write(`${section.toUpperCase()} ${process.pid}: ${format(...args)}\n`);
  }
  return Object.defineProperty(log, "enabled", { get: isEnabled });
}

function getStyleCodes(style: string): (string | number)[] {
  if (/^#([\da-f]{3}){1,2}$/i.test(style)) {
    const digits = style.length === 4 ? style.slice(1).replace(/./g, "$&$&") : style.slice(1);
    return [`38;2;${Uint8Array.fromHex(digits).join(";")}`, 39];
  }
  const codes = loadInternal("inspect").inspect.colors[style];
  if (!codes) throw invalidArgumentValue("format", style);
  return codes;
}

/** The plugin's log is no terminal, so the text is styled only with `validateStream: false`. */
function styleText(styles: string | string[], text: string, options?: { validateStream?: boolean }): string {
  if (typeof text !== "string") throw invalidArgumentType("text", "string", text);
  let styledText = text;
  for (const style of [styles].flat().toReversed()) {
    if (style === "none") continue;
    const [open, close] = getStyleCodes(style).map((code) => `\u001b[${code}m`) as [string, string];
    // Bold and dim share their closing code, so a nested one must still be closed.
    const reopen = style === "bold" || style === "dim" ? close + open : open;
    const replaceInner = (match: string, index: number): string =>
      index + close.length < styledText.length ? reopen : match;
    styledText = open + styledText.replaceAll(close, replaceInner) + close;
  }
  return options?.validateStream === false ? styledText : text;
}

function parseEnv(content: string): Record<string, string> {
  const assignment = /^[ \t]*(?:export +)?([\w.-]+)[ \t]*=[ \t]*(?:(["'`])(.*?)\2|([^#\r\n]*))/gms;
  const entries = content.matchAll(assignment).map(([, name, quote, quoted, bare]) => {
    return [name, quote === '"' ? quoted!.replaceAll("\\n", "\n") : (quoted ?? bare!.trim())];
  });
  return Object.fromEntries(entries);
}

function getCallSites(frameCount = 10): object[] {
  const { prepareStackTrace, stackTraceLimit } = Error;
  const holder = { stack: [] as NodeJS.CallSite[] };
  try {
    Error.prepareStackTrace = (_, callSites) => callSites;
    Error.stackTraceLimit = frameCount;
    Error.captureStackTrace(holder, getCallSites);
    return holder.stack.map((site) => ({
      functionName: site.getFunctionName() ?? "",
      scriptName: site.getFileName() ?? "",
      lineNumber: site.getLineNumber(),
      columnNumber: site.getColumnNumber(),
    }));
  } finally {
    Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  }
}

function aborted(signal: AbortSignal): Promise<unknown> {
  if (signal.aborted) return Promise.resolve();
  return new Promise((resolve) => signal.addEventListener("abort", resolve, { once: true }));
}

const getSystemErrorMap = (): Map<number, [string, string]> => new Map(listSystemErrors());

const util = {
  types,
  format,
  inspect,
  ...deferFunctions("inspect", ["formatWithOptions", "stripVTControlCharacters"]),
  styleText,
  promisify,
  callbackify,
  inherits,
  deprecate,
  debuglog,
  debug: debuglog,
  parseEnv,
  parseArgs: deferFunction("parse-arguments", "parseArgs"),
  isDeepStrictEqual: deferFunction("deep-equal", "isDeepStrictEqual"),
  getCallSites,
  getSystemErrorMap,
  getSystemErrorName: (errno: number) => getSystemErrorMap().get(errno)?.[0] ?? `Unknown system error ${errno}`,
  getSystemErrorMessage: (errno: number) => getSystemErrorMap().get(errno)?.[1] ?? `Unknown system error ${errno}`,
  aborted,
  ...defineUnsupported("util", ["diff", "transferableAbortController", "transferableAbortSignal"]),
  toUSVString: (value: unknown): string => String(value).toWellFormed(),
  isArray: Array.isArray,
  _extend: Object.assign,
  TextDecoder,
  TextEncoder,
};
deferExports(util, "mime", ["MIMEParams", "MIMEType"]);

export default util;

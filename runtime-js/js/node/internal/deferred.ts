// Packages import many modules that they seldom call, so a module's larger parts load on first use.
import { defineLazyProperty, loadLazyModule } from "../../builtins.ts";

export type AnyFunction = (...args: any[]) => any;

/** `file` is relative to this directory, without its extension. */
export function loadInternal(file: string): Record<string, any> {
  return loadLazyModule(`node/internal/${file}.ts`);
}

/** Returns a function that loads the export `name` of `file` when it is first called. */
export function deferFunction(file: string, name: string): AnyFunction {
  let target: AnyFunction | undefined;
  // Not an arrow function, since some packages call functions such as `url.parse` with `new`.
  function deferred(...args: unknown[]): unknown {
    return (target ??= loadInternal(file)[name])!(...args);
  }
  return Object.defineProperty(deferred, "name", { value: name });
}

export function deferFunctions(file: string, names: string[]): Record<string, AnyFunction> {
  return Object.fromEntries(names.map((name) => [name, deferFunction(file, name)]));
}

/** Gives `target` each of these exports of `file`, which loads when one is first read. */
export function deferExports(target: object, file: string, names: string[]): void {
  for (const name of names) defineLazyProperty(target, name, () => loadInternal(file)[name]);
}

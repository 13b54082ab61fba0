// The marks and measures of `performance`.
import { performance } from "../web/performance.ts";

type MarkOrTime = string | number;

interface MeasureOptions {
  start?: MarkOrTime;
  end?: MarkOrTime;
  duration?: number;
  detail?: unknown;
}

/** Each is called with every new entry. */
export const entryListeners = new Set<(entry: PerformanceEntry) => void>();

let entries: PerformanceEntry[] = [];
const latestMarkTimes = new Map<string, number>();

export class PerformanceEntry {
  constructor(
    readonly name: string,
    readonly entryType: string,
    readonly startTime: number,
    readonly duration: number,
    readonly detail: unknown,
  ) {}

  toJSON(): object {
    return { ...this };
  }
}

export class PerformanceMark extends PerformanceEntry {
  constructor(name: string, options?: { startTime?: number; detail?: unknown }) {
    super(String(name), "mark", options?.startTime ?? performance.now(), 0, structuredClone(options?.detail ?? null));
  }
}

export class PerformanceMeasure extends PerformanceEntry {}

function recordEntry(entry: PerformanceEntry): void {
  entries.push(entry);
  for (const listener of entryListeners) listener(entry);
}

export function mark(...args: ConstructorParameters<typeof PerformanceMark>): PerformanceMark {
  const entry = new PerformanceMark(...args);
  recordEntry(entry);
  latestMarkTimes.set(entry.name, entry.startTime);
  return entry;
}

function resolveTime(markOrTime: MarkOrTime | undefined): number | undefined {
  if (typeof markOrTime !== "string") return markOrTime;
  if (latestMarkTimes.has(markOrTime)) return latestMarkTimes.get(markOrTime);
  throw new DOMException(`there is no performance mark "${markOrTime}"`, "SyntaxError");
}

export function measure(name: string, startOrOptions?: string | MeasureOptions, endMark?: string): PerformanceMeasure {
  const options = typeof startOrOptions === "string" ? { start: startOrOptions } : (startOrOptions ?? {});
  const { duration, detail = null } = options;
  const start = resolveTime(options.start);
  const impliedEnd = start !== undefined && duration !== undefined ? start + duration : performance.now();
  const endTime = resolveTime(endMark ?? options.end) ?? impliedEnd;
  const startTime = start ?? (duration === undefined ? 0 : endTime - duration);
  const entry = new PerformanceMeasure(
    String(name),
    "measure",
    startTime,
    endTime - startTime,
    structuredClone(detail),
  );
  recordEntry(entry);
  return entry;
}

export function getEntries(): PerformanceEntry[] {
  return entries.toSorted((left, right) => left.startTime - right.startTime);
}

export function getEntriesByType(type: string): PerformanceEntry[] {
  return getEntries().filter((entry) => entry.entryType === type);
}

export function getEntriesByName(name: string, type?: string): PerformanceEntry[] {
  return (type === undefined ? getEntries() : getEntriesByType(type)).filter((entry) => entry.name === name);
}

function clearEntries(type: string, name?: string): void {
  entries = entries.filter((entry) => entry.entryType !== type || (name !== undefined && entry.name !== name));
}

export function clearMarks(name?: string): void {
  clearEntries("mark", name);
  if (name === undefined) latestMarkTimes.clear();
  else latestMarkTimes.delete(name);
}

export function clearMeasures(name?: string): void {
  clearEntries("measure", name);
}

// `PerformanceObserver`. As in Node, it accepts any entry type, and only the supported ones produce entries.
import { queueImmediate } from "../../immediates.ts";
import { entryListeners, getEntries, type PerformanceEntry } from "../../lazy/user-timing.ts";
import { checkFunction } from "./errors.ts";

export class PerformanceObserverEntryList {
  #entries: PerformanceEntry[];

  constructor(entries: PerformanceEntry[]) {
    this.#entries = entries.toSorted((left, right) => left.startTime - right.startTime);
  }

  getEntries(): PerformanceEntry[] {
    return [...this.#entries];
  }

  getEntriesByType(type: string): PerformanceEntry[] {
    return this.#entries.filter((entry) => entry.entryType === type);
  }

  getEntriesByName(name: string, type?: string): PerformanceEntry[] {
    return (type === undefined ? this.#entries : this.getEntriesByType(type)).filter((entry) => entry.name === name);
  }
}

export class PerformanceObserver {
  static readonly supportedEntryTypes = ["mark", "measure"];
  #callback: (list: PerformanceObserverEntryList, observer: PerformanceObserver) => void;
  #entryTypes: string[] = [];
  #records: PerformanceEntry[] = [];

  constructor(callback: unknown) {
    checkFunction(callback, "callback");
    this.#callback = callback;
  }

  observe({ entryTypes, type, buffered }: { entryTypes?: string[]; type?: string; buffered?: boolean }): void {
    this.#entryTypes = entryTypes ?? [...this.#entryTypes, type!];
    entryListeners.add(this.#addRecord);
    if (buffered) for (const entry of getEntries()) if (entry.entryType === type) this.#addRecord(entry);
  }

  disconnect(): void {
    entryListeners.delete(this.#addRecord);
    [this.#entryTypes, this.#records] = [[], []];
  }

  takeRecords(): PerformanceEntry[] {
    return this.#records.splice(0);
  }

  #addRecord = (entry: PerformanceEntry): void => {
    if (!this.#entryTypes.includes(entry.entryType) || this.#records.push(entry) > 1) return;
    queueImmediate(() => {
      if (this.#records.length > 0) this.#callback(new PerformanceObserverEntryList(this.takeRecords()), this);
    });
  };
}

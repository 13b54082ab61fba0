// The histograms of `node:perf_hooks`.
import { clearInterval, setInterval } from "node:timers";

/** Values are rounded to this many digits for percentiles, which bounds the memory. */
const SIGNIFICANT_DIGITS = 3;

export class Histogram {
  count = 0;
  min = 2 ** 63;
  max = 0;
  exceeds = 0;
  #sum = 0;
  #sumOfSquares = 0;
  #countsByValue = new Map<number, number>();

  get mean(): number {
    return this.#sum / this.count;
  }

  get stddev(): number {
    return Math.sqrt(Math.max(0, this.#sumOfSquares / this.count - this.mean ** 2));
  }

  record(rawValue: number | bigint): void {
    const value = Number(rawValue);
    this.count++;
    this.min = Math.min(this.min, value);
    this.max = Math.max(this.max, value);
    this.#sum += value;
    this.#sumOfSquares += value ** 2;
    const bucket = Number(value.toPrecision(SIGNIFICANT_DIGITS));
    this.#countsByValue.set(bucket, (this.#countsByValue.get(bucket) ?? 0) + 1);
  }

  percentile(percent: number): number {
    let remainingCount = (this.count * percent) / 100;
    for (const [value, count] of [...this.#countsByValue].toSorted(([left], [right]) => left - right)) {
      if ((remainingCount -= count) <= 0) return value;
    }
    return 0;
  }

  reset(): void {
    Object.assign(this, new Histogram());
    this.#sum = this.#sumOfSquares = 0;
    this.#countsByValue.clear();
  }
}

/** Records the nanoseconds between the calls of an interval timer. */
export class EventLoopDelayHistogram extends Histogram {
  #resolutionMs: number;
  #timer: NodeJS.Timeout | undefined;

  constructor(resolutionMs: number) {
    super();
    this.#resolutionMs = resolutionMs;
  }

  enable(): boolean {
    if (this.#timer) return false;
    let previousTime = performance.now();
    this.#timer = setInterval(() => {
      const time = performance.now();
      this.record(Math.round((time - previousTime) * 1e6));
      previousTime = time;
    }, this.#resolutionMs);
    return true;
  }

  disable(): boolean {
    const wasEnabled = this.#timer !== undefined;
    clearInterval(this.#timer);
    this.#timer = undefined;
    return wasEnabled;
  }

  [Symbol.dispose](): void {
    this.disable();
  }
}

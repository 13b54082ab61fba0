import { PerformanceEntry, PerformanceMark, PerformanceMeasure } from "../lazy/user-timing.ts";
import { native } from "../native.ts";
import { defineUnsupported } from "./internal/errors.ts";
import { EventLoopDelayHistogram, Histogram } from "./internal/histogram.ts";
import { PerformanceObserver, PerformanceObserverEntryList } from "./internal/performance-observer.ts";

interface Utilization {
  idle: number;
  active: number;
  utilization: number;
}

/** `active` is CPU time, so a blocking call counts as idle. */
function eventLoopUtilization(first?: Utilization, second?: Utilization): Utilization {
  const cpuTimeMs = Math.min(native.getCpuTime() / 1000, performance.now());
  const end = second ? first! : { active: cpuTimeMs, idle: performance.now() - cpuTimeMs };
  const start = second ?? first ?? { active: 0, idle: 0 };
  const [active, idle] = [end.active - start.active, end.idle - start.idle];
  return { idle, active, utilization: active / (active + idle) };
}

export default {
  ...defineUnsupported("perf_hooks", ["Performance", "PerformanceResourceTiming", "timerify"]),
  PerformanceEntry,
  PerformanceMark,
  PerformanceMeasure,
  PerformanceObserver,
  PerformanceObserverEntryList,
  createHistogram: (): Histogram => new Histogram(),
  monitorEventLoopDelay: ({ resolution = 10 } = {}): Histogram => new EventLoopDelayHistogram(resolution),
  eventLoopUtilization,
  performance: Object.assign(performance, { eventLoopUtilization }),
  constants: {},
};

// What plugd implements of the web platform. `tests/e2e/authors/types.mjs` compares these lists with a running plugin.

export const WEB_GLOBALS = `
  AbortController AbortSignal Blob ByteLengthQueuingStrategy CloseEvent CompressionStream CountQueuingStrategy Crypto
  CryptoKey CustomEvent DOMException DecompressionStream ErrorEvent Event EventTarget File FormData Headers
  MessageChannel MessageEvent MessagePort PerformanceEntry PerformanceMark PerformanceMeasure
  ReadableByteStreamController ReadableStream ReadableStreamBYOBReader ReadableStreamBYOBRequest
  ReadableStreamDefaultController ReadableStreamDefaultReader Request Response SubtleCrypto TextDecoder
  TextDecoderStream TextEncoder TextEncoderStream TransformStream TransformStreamDefaultController URL URLPattern
  URLSearchParams WebAssembly WebSocket WritableStream WritableStreamDefaultController WritableStreamDefaultWriter
  atob btoa clearInterval clearTimeout console crypto fetch navigator performance queueMicrotask reportError
  setInterval setTimeout structuredClone
`
  .trim()
  .split(/\s+/);

export const NODE_ONLY_GLOBALS = ["BroadcastChannel", "PerformanceObserver"];

/** The members that a browser's worker has and plugd lacks, by interface. */
export const MISSING_MEMBERS = {
  BroadcastChannel: ["onmessageerror"],
  CustomEvent: ["initCustomEvent"],
  Event: ["initEvent"],
  File: ["webkitRelativePath"],
  MessageEvent: ["initMessageEvent"],
  MessageEventTarget: ["onmessageerror"],
  NavigatorBadge: ["clearAppBadge", "setAppBadge"],
  NavigatorGPU: ["gpu"],
  NavigatorID: ["appCodeName", "appName", "appVersion", "product"],
  NavigatorLocks: ["locks"],
  NavigatorOnLine: ["onLine"],
  NavigatorStorage: ["storage"],
  Performance: [
    "addEventListener",
    "clearResourceTimings",
    "onresourcetimingbufferfull",
    "removeEventListener",
    "setResourceTimingBufferSize",
    "toJSON",
  ],
  Request: ["integrity"],
  WorkerNavigator: ["mediaCapabilities", "permissions", "serviceWorker"],
};

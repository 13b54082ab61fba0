// Converts between Node's streams and the web's.
import { finished, type Readable, type Writable } from "node:stream";

type Callback = (error?: Error | null) => void;

function settleCallback(promise: Promise<unknown>, callback: Callback): void {
  promise.then(
    () => process.nextTick(callback),
    (error) => process.nextTick(callback, error),
  );
}

/** Returns the constructor options of a Node stream that reads `readable` and writes `writable`. */
export function adaptWebStreams(readable: ReadableStream | undefined, writable: WritableStream | undefined): object {
  const reader = readable?.getReader();
  const writer = writable?.getWriter();
  return {
    read(this: Readable): void {
      reader!.read().then(
        ({ done, value }) => this.push(done ? null : value),
        (error) => this.destroy(error),
      );
    },
    write: (chunk: unknown, _encoding: string, callback: Callback) => settleCallback(writer!.write(chunk), callback),
    final: (callback: Callback) => settleCallback(writer!.close(), callback),
    destroy(error: Error | null, callback: Callback): void {
      const closing = Promise.allSettled([reader?.cancel(error), error ? writer?.abort(error) : writer?.close()]);
      settleCallback(closing, () => callback(error));
    },
  };
}

export function toReadableStream(
  source: Readable,
  options?: { strategy?: QueuingStrategy; type?: "bytes" },
): ReadableStream {
  const { readableObjectMode: isObjectMode, readableHighWaterMark: highWaterMark } = source;
  const strategy =
    isObjectMode || options?.type ? { highWaterMark } : { highWaterMark, size: (chunk: Uint8Array) => chunk.length };
  let isCancelled = false;
  return new ReadableStream(
    {
      type: options?.type as undefined,
      start(controller) {
        source.pause().on("data", (chunk) => {
          if (isCancelled) return;
          controller.enqueue(Buffer.isBuffer(chunk) && !isObjectMode ? new Uint8Array(chunk) : chunk);
          if (controller.desiredSize! <= 0) source.pause();
        });
        finished(source, { writable: false }, (error) => {
          if (error) return controller.error(error);
          if (isCancelled) return;
          controller.close();
          (controller as unknown as ReadableByteStreamController).byobRequest?.respond(0);
        });
      },
      pull: () => void source.resume(),
      cancel(reason) {
        isCancelled = true;
        source.destroy(reason);
      },
    },
    options?.strategy ?? strategy,
  );
}

export function toWritableStream(sink: Writable): WritableStream {
  const waitFor = (start: (callback: Callback) => void): Promise<void> =>
    new Promise((resolve, reject) => start((error) => (error ? reject(error) : resolve())));
  return new WritableStream({
    start: (controller) => void finished(sink, { readable: false }, (error) => error && controller.error(error)),
    write: (chunk) => waitFor((callback) => sink.write(chunk, callback)),
    close: () => waitFor((callback) => sink.end(callback)),
    abort: (reason) => void sink.destroy(reason),
  });
}

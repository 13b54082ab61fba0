// A TCP connection. The host checks the grant, connects, and passes the descriptor, so no data goes through the host.
import { notify, request } from "../../channel.ts";
import { fromWire } from "../../errors.ts";
import type { ConnectParams, NetworkIdParams, SocketAddresses } from "../../helper-protocol.ts";
import { type Bytes, native } from "../../native.ts";
import { closeDescriptor, Sink, watchDescriptor } from "../../pipes.ts";
import { bindAsyncContext } from "../async-context.ts";

export interface TransportListener {
  onData(chunk: Bytes): void;
  onEnd(): void;
  onError(error: Error): void;
}

/** A byte stream in both directions. It starts paused. */
export interface Transport {
  listener: TransportListener;
  setReading(isReading: boolean): void;
  /** Writes are ordered. `bytes` must stay unchanged until the promise settles. */
  write(bytes: Uint8Array): Promise<void>;
  /** Ends the sending direction. Call it after the last write has settled. */
  shutdown(): Promise<void>;
  close(): void;
}

export type ConnectParameters = Omit<ConnectParams, "id">;
export type { SocketAddresses };

const SYSTEM_ERROR_CODE = -32008;

let lastId = 0;

export class TcpConnection implements Transport {
  listener!: TransportListener;
  /** Settles before any other method except `close` may be called. */
  readonly connected: Promise<SocketAddresses>;
  #id = ++lastId;
  /** Reading and writing use one descriptor each, since each can wait for only one event. */
  #readDescriptor: number | undefined;
  #sink: Sink | undefined;
  #isReading = false;
  #isWatching = false;
  #isClosed = false;

  constructor(parameters: ConnectParameters) {
    this.connected = request("net/connect", { id: this.#id, ...parameters }, undefined, (addresses) => {
      this.#readDescriptor = native.claimPipe();
      this.#sink = new Sink(native.claimPipe());
      if (this.#isClosed) this.#release();
      return addresses;
    });
  }

  setReading(isReading: boolean): void {
    this.#isReading = isReading;
    if (!isReading || this.#isWatching || this.#readDescriptor === undefined) return;
    this.#isWatching = true;
    watchDescriptor(this.#readDescriptor, false, this.#read);
  }

  #read = bindAsyncContext((): void => {
    this.#isWatching = false;
    if (!this.#isReading) return;
    const result = native.readPipe(this.#readDescriptor!);
    if (result === null || typeof result === "string") {
      this.#stopReading();
      void this.#reportEnd(result);
    } else {
      // Watching first keeps the connection alive if the listener throws.
      this.setReading(true);
      if (result) this.listener.onData(result);
    }
  });

  async #reportEnd(errno: string | null): Promise<void> {
    const error = (await this.#getDenial()) ?? (errno && createSocketError("read", errno));
    if (this.#isClosed) return;
    if (error) this.listener.onError(error);
    else this.listener.onEnd();
  }

  /** The host shuts the socket down when its grant is revoked, which must not look like a complete response. */
  #getDenial(): Promise<Error | undefined> {
    return request("net/status", { id: this.#id } satisfies NetworkIdParams).then(
      () => undefined,
      (error: Error) => error,
    );
  }

  write(bytes: Uint8Array): Promise<void> {
    return this.#sink!.write(bytes).catch(async () => {
      throw (await this.#getDenial()) ?? createSocketError("write", this.#isClosed ? "ECANCELED" : "EPIPE");
    });
  }

  shutdown(): Promise<void> {
    return request("net/shutdown", { id: this.#id } satisfies NetworkIdParams);
  }

  close(): void {
    if (!this.#isClosed) this.#release();
    this.#isClosed = true;
  }

  #release(): void {
    this.#stopReading();
    this.#sink?.close();
    notify("net/close", { id: this.#id } satisfies NetworkIdParams);
  }

  #stopReading(): void {
    if (this.#readDescriptor !== undefined) closeDescriptor(this.#readDescriptor);
    this.#readDescriptor = undefined;
  }
}

function createSocketError(syscall: string, errno: string): Error {
  const message = `${syscall} ${errno}`;
  return fromWire({ code: SYSTEM_ERROR_CODE, message, data: { code: "SystemError", message, errno } });
}

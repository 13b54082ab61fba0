// Errors in Node's format: a `code`, and for a failed system call `errno`, `syscall` and the path.
import { errno as ERRNO_NUMBERS } from "npm:unenv/node/internal/os/constants";
import { getWireError, setWireError } from "../../errors.ts";

export interface SystemErrorDetails {
  path?: string;
  dest?: string;
  address?: string;
  port?: number;
  hostname?: string;
}

export type CodedError = Error & { code: string };

const DESCRIPTIONS: Record<string, string> = {
  E2BIG: "argument list too long",
  EACCES: "permission denied",
  EADDRINUSE: "address already in use",
  EAGAIN: "resource temporarily unavailable",
  EBADF: "bad file descriptor",
  EBUSY: "resource busy or locked",
  ECANCELED: "operation canceled",
  ECONNREFUSED: "connection refused",
  ECONNRESET: "connection reset by peer",
  EEXIST: "file already exists",
  EFBIG: "file too large",
  EINVAL: "invalid argument",
  EIO: "i/o error",
  EISDIR: "illegal operation on a directory",
  ELOOP: "too many symbolic links encountered",
  EMFILE: "too many open files",
  ENAMETOOLONG: "name too long",
  ENOBUFS: "no buffer space available",
  ENOENT: "no such file or directory",
  ENOSPC: "no space left on device",
  ENOSYS: "function not implemented",
  ENOTDIR: "not a directory",
  ENOTEMPTY: "directory not empty",
  EPERM: "operation not permitted",
  EPIPE: "broken pipe",
  EROFS: "read-only file system",
  ESRCH: "no such process",
  ETIMEDOUT: "connection timed out",
  EXDEV: "cross-device link not permitted",
};

/** For a host error that names no `errno`. */
const ERRNO_BY_HOST_CODE: Record<string, string> = {
  PermissionNotGranted: "EACCES",
  NotFound: "ENOENT",
  InvalidParams: "EINVAL",
  LimitExceeded: "ENOBUFS",
  Timeout: "ETIMEDOUT",
  Cancelled: "ECANCELED",
  Refused: "EPERM",
};

/** Returns a negative number, as libuv does. */
export function getErrnoNumber(code: string): number | undefined {
  return code in ERRNO_NUMBERS ? -ERRNO_NUMBERS[code]! : undefined;
}

export function listSystemErrors(): [errno: number, [code: string, description: string]][] {
  return Object.entries(ERRNO_NUMBERS)
    .filter(([code]) => code !== "EWOULDBLOCK" && code !== "EOPNOTSUPP")
    .map(([code, number]) => [-number, [code, DESCRIPTIONS[code] ?? code]]);
}

export function createSystemError(
  code: string,
  syscall: string,
  details: SystemErrorDetails = {},
  reason?: string,
): CodedError & SystemErrorDetails {
  const { path, dest, address, port, hostname } = details;
  const target = address ?? hostname;
  let message: string;
  if (target !== undefined) message = `${syscall} ${code} ${target}${port === undefined ? "" : `:${port}`}`;
  else if (syscall.startsWith("spawn")) message = `${syscall} ${code}`;
  else {
    const paths = [path, dest].filter((value) => value !== undefined).map((value) => ` '${value}'`);
    message = `${code}: ${DESCRIPTIONS[code] ?? "system error"}, ${syscall}${paths.join(" ->")}`;
  }
  const error = new Error(reason ? `${message} (${reason})` : message);
  return Object.assign(error, { errno: getErrnoNumber(code), code, syscall }, details);
}

/**
 * Converts a failed host call, and returns any other error unchanged. A denial becomes `EACCES`, keeps `permission` and
 * `scope`, and still reaches the client as `PermissionNotGranted` if it escapes a handler.
 */
export function toNodeError(thrown: unknown, syscall: string, details?: SystemErrorDetails): Error {
  const wire = getWireError(thrown);
  if (!wire || (thrown as CodedError).code !== wire.data.code) return thrown as Error;
  const { code: hostCode, errno, permission, scope } = wire.data;
  const isSystemFailure = errno !== undefined && (hostCode === "SystemError" || hostCode === "NotFound");
  const code = errno ?? ERRNO_BY_HOST_CODE[hostCode] ?? "EIO";
  const error = createSystemError(code, syscall, details, isSystemFailure ? undefined : wire.message);
  if (permission !== undefined) Object.assign(error, { permission, scope });
  if (!isSystemFailure) setWireError(error, wire);
  return error;
}

export function createError(errorClass: new (message: string) => Error, code: string, message: string): CodedError {
  return Object.assign(new errorClass(message), { code });
}

function describeReceived(value: unknown): string {
  if (value === undefined || value === null) return String(value);
  if (typeof value === "function") return `function ${value.name}`;
  if (typeof value === "object") return `an instance of ${value.constructor?.name ?? "Object"}`;
  return `type ${typeof value} (${typeof value === "string" ? `'${value.slice(0, 25)}'` : String(value)})`;
}

/** `expected` follows "must be of type". */
export function invalidArgumentType(name: string, expected: string, value: unknown): CodedError {
  const message = `The "${name}" argument must be of type ${expected}. Received ${describeReceived(value)}`;
  return createError(TypeError, "ERR_INVALID_ARG_TYPE", message);
}

export function invalidArgumentValue(name: string, value: unknown, reason = "is invalid"): CodedError {
  return createError(TypeError, "ERR_INVALID_ARG_VALUE", `The argument '${name}' ${reason}. Received ${String(value)}`);
}

export function outOfRange(name: string, range: string, value: unknown): CodedError {
  const message = `The value of "${name}" is out of range. It must be ${range}. Received ${String(value)}`;
  return createError(RangeError, "ERR_OUT_OF_RANGE", message);
}

export function checkFunction(value: unknown, name: string): asserts value is (...args: any[]) => unknown {
  if (typeof value !== "function") throw invalidArgumentType(name, "function", value);
}

export class AbortError extends Error {
  override name = "AbortError";
  code = "ABORT_ERR";

  constructor(signal?: AbortSignal) {
    super("The operation was aborted", { cause: signal?.reason });
  }
}

export function checkNotAborted(signal: AbortSignal | undefined | null): void {
  if (signal?.aborted) throw new AbortError(signal);
}

/** The error for a feature that cannot work in the sandbox, such as `worker_threads.Worker`. */
export function unsupported(feature: string, reason?: string): CodedError {
  const message = `${feature} is not supported in a plugd plugin${reason ? `: ${reason}` : ""}`;
  return Object.assign(createError(Error, "ERR_NOT_SUPPORTED", message), { name: "NotSupportedError" });
}

/** Returns a function for each name, which throws `unsupported` when it is called or constructed. */
export function defineUnsupported(moduleName: string, names: string[], reason?: string): Record<string, () => never> {
  const createFunction = (name: string) =>
    function (): never {
      throw unsupported(`${moduleName}.${name}`, reason);
    };
  return Object.fromEntries(names.map((name) => [name, createFunction(name)]));
}

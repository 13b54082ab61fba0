// Name resolution through the host, for names that a `net` grant covers. Only address records are available.
import { request } from "../../channel.ts";
import type { LookupParams } from "../../helper-protocol.ts";
import { createSystemError, invalidArgumentType, toNodeError } from "../internal/errors.ts";
import { isIP, resolvedNames } from "../internal/net/addresses.ts";

export interface LookupAddress {
  address: string;
  family: number;
}

export interface LookupOptions {
  family?: number | string;
  all?: boolean;
  order?: string;
}

const MAX_RESOLVED_NAMES = 1024;
const OTHER_RECORD_TYPES = ["Any", "Caa", "Cname", "Mx", "Naptr", "Ns", "Ptr", "Soa", "Srv", "Tlsa", "Txt"];
const ERROR_NAMES =
  `NODATA FORMERR SERVFAIL NOTFOUND NOTIMP REFUSED BADQUERY BADNAME BADFAMILY BADRESP CONNREFUSED TIMEOUT
  FILE NOMEM DESTRUCTION BADSTR BADFLAGS NONAME BADHINTS NOTINITIALIZED CANCELLED`.split(/\s+/);

let defaultResultOrder = "verbatim";

/** `family` is 4, 6, or 0 for both. `emptyCode` is the error for a name with no address of that family. */
async function findAddresses(hostname: string, family: number, syscall: string, emptyCode: string): Promise<string[]> {
  if (typeof hostname !== "string") throw invalidArgumentType("hostname", "string", hostname);
  const found = await request<string[]>("net/lookup", { hostname } satisfies LookupParams).catch((error) => {
    throw toNodeError(error, syscall, { hostname });
  });
  if (resolvedNames.size > MAX_RESOLVED_NAMES) resolvedNames.clear();
  for (const address of found) resolvedNames.set(address, hostname);
  const addresses = found.filter((address) => !family || isIP(address) === family);
  if (addresses.length === 0) throw createSystemError(emptyCode, syscall, { hostname });
  return addresses;
}

async function lookup(
  hostname: string,
  options?: number | LookupOptions | null,
): Promise<LookupAddress | LookupAddress[]> {
  const {
    family = 0,
    all,
    order = defaultResultOrder,
  } = typeof options === "number" ? { family: options } : (options ?? {});
  const familyNumber = Number(String(family).replace("IPv", ""));
  const addresses = isIP(hostname)
    ? [hostname]
    : await findAddresses(hostname, familyNumber, "getaddrinfo", "ENOTFOUND");
  const results = addresses.map((address) => ({ address, family: isIP(address) }));
  if (order !== "verbatim")
    results.sort((left, right) => (left.family - right.family) * (order === "ipv4first" ? 1 : -1));
  return all ? results : results[0]!;
}

function createAddressQuery(family: number, syscall: string) {
  return async (hostname: string, options?: { ttl?: boolean }): Promise<unknown[]> => {
    const addresses = await findAddresses(hostname, family, syscall, "ENODATA");
    // The system's resolver does not report a time to live.
    return options?.ttl ? addresses.map((address) => ({ address, ttl: 0 })) : addresses;
  };
}

function createUnsupportedQuery(syscall: string) {
  return async (hostname: string): Promise<never> => {
    throw createSystemError("ENOTIMP", syscall, { hostname }, "a plugd plugin can resolve only A and AAAA records");
  };
}

const resolve4 = createAddressQuery(4, "queryA");
const resolve6 = createAddressQuery(6, "queryAaaa");

export const queries = {
  ...Object.fromEntries(OTHER_RECORD_TYPES.map((type) => [`resolve${type}`, createUnsupportedQuery(`query${type}`)])),
  resolve: (hostname: string, type = "A") =>
    (type === "A" ? resolve4 : type === "AAAA" ? resolve6 : createUnsupportedQuery(`query${type}`))(hostname),
  resolve4,
  resolve6,
  reverse: createUnsupportedQuery("getHostByAddr"),
};

/** Every query goes to the system's resolver, so there are no servers to list or select. */
export class ResolverSettings {
  getServers(): string[] {
    return [];
  }

  setServers(): void {}

  setLocalAddress(): void {}

  cancel(): void {}
}

class Resolver extends ResolverSettings {}
Object.assign(Resolver.prototype, queries);

export default {
  ...Object.fromEntries(ERROR_NAMES.map((name) => [name, `E${name}`])),
  ...queries,
  EOF: "EOF",
  Resolver,
  lookup,
  lookupService: createUnsupportedQuery("getnameinfo"),
  getServers: ResolverSettings.prototype.getServers,
  setServers: ResolverSettings.prototype.setServers,
  getDefaultResultOrder: () => defaultResultOrder,
  setDefaultResultOrder: (order: string) => void (defaultResultOrder = order),
};

import { fileURLToPath, pathToFileURL, urlToHttpOptions as listHttpOptions } from "npm:unenv/node/internal/url/url";
import { deferExports, deferFunctions } from "./internal/deferred.ts";

/** The package would add `port: undefined` and `auth: undefined`, which then override a caller's defaults. */
function urlToHttpOptions(location: URL): object {
  return Object.fromEntries(Object.entries(listHttpOptions(location)).filter(([, value]) => value !== undefined));
}

function domainToASCII(domain: string): string {
  return URL.parse(`http://${domain}`)?.hostname ?? "";
}

const url = {
  URL,
  URLPattern,
  URLSearchParams,
  domainToASCII,
  fileURLToPath,
  pathToFileURL,
  urlToHttpOptions,
  ...deferFunctions("legacy-url", ["domainToUnicode", "format", "parse", "resolve", "resolveObject"]),
};
deferExports(url, "legacy-url", ["Url"]);

export default url;

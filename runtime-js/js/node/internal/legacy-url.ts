export { Url, domainToUnicode, format, parse, resolve, resolveObject } from "npm:unenv/node/url";

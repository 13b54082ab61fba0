// Writes the files that are generated from protocol/. With --check it writes nothing, and fails if one is stale.
import { execFileSync } from "node:child_process";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { compile } from "json-schema-to-typescript";
import { format, resolveConfig } from "prettier";
import { formatReference } from "./reference.mjs";

const root = join(import.meta.dirname, "..");
const NOTICE = "Generated from protocol/ by `./x generate`. Do not edit.";

/** Calls `visit` on every object in a schema, outermost first. */
function walkSchema(node, visit) {
  if (typeof node !== "object" || node === null) return;
  visit(node);
  for (const child of Object.values(node)) walkSchema(child, visit);
}

const getReferencedName = (schema) => schema.$ref?.split("/").pop();

/** An optional field is left out and never null, though the host accepts either. */
function dropNullFromOptionalFields(schema) {
  if (schema.type !== "object") return;
  for (const [name, field] of Object.entries(schema.properties ?? {})) {
    if (field === true || schema.required?.includes(name)) continue;
    if (field.default === null) delete field.default;
    if (Array.isArray(field.type)) field.type = field.type.find((type) => type !== "null");
    if (field.anyOf?.at(-1).type === "null") {
      Object.assign(field, field.anyOf[0]);
      delete field.anyOf;
    }
  }
}

/** Every type as the host writes it, except those that a client or a plugin writes. */
function collectDefinitions({ methods, read, written }) {
  const definitions = { ...written };
  const pending = ["Component", ...methods.map((method) => getReferencedName(method.params))];
  const seen = new Set();
  for (const name of pending) {
    if (seen.has(name)) continue;
    seen.add(name);
    definitions[name] = read[name];
    walkSchema(read[name], (node) => node.$ref && pending.push(getReferencedName(node)));
  }
  walkSchema(definitions, dropNullFromOptionalFields);
  return Object.fromEntries(Object.entries(definitions).toSorted(([a], [b]) => a.localeCompare(b, "en")));
}

async function declareClientTypes(methods, definitions) {
  const createMethodSchema = ({ description, params, result }) => ({
    description,
    type: "object",
    properties: { params, result },
    required: ["params", "result"],
  });
  return declareTypes({
    ...definitions,
    Methods: {
      description: "Every method by name.",
      type: "object",
      properties: Object.fromEntries(methods.map((method) => [method.name, createMethodSchema(method)])),
      required: methods.map((method) => method.name),
    },
  });
}

/** The messages on a helper's channel, each as its sender writes it. */
function declareHelperTypes({ fromHelper, toHelper }) {
  const types = { ...toHelper, ...fromHelper };
  walkSchema(types, dropNullFromOptionalFields);
  return declareTypes(types);
}

async function declareTypes(schemas) {
  const types = structuredClone(schemas);
  // Naming each reference keeps the compiler from inventing a numbered copy of a type for each described use.
  walkSchema(types, (node) => {
    // The compiler would treat a schema that has only a description as an object.
    if (typeof node.description === "string" && Object.keys(node).length === 1) node.tsType = "unknown";
    if (!node.$ref) return;
    node.tsType = getReferencedName(node);
    delete node.$ref;
  });
  const declarations = [`// ${NOTICE}\n`];
  for (const [name, schema] of Object.entries(types)) {
    // The compiler drops the shared fields of a union unless they are in a separate schema.
    const { oneOf, description, ...shared } = schema;
    const combined = oneOf && shared.properties ? { description, allOf: [shared, { oneOf }] } : schema;
    declarations.push(await compile(combined, name, { bannerComment: "", additionalProperties: false, format: false }));
  }
  return declarations.join("\n").replaceAll(/\/\*\*\n \* (.*)\n \*\//g, "/** $1 */");
}

function formatManifestSchema(schema) {
  walkSchema(schema, dropNullFromOptionalFields);
  Object.assign(schema.definitions.RequestedPermissions, {
    patternProperties: { "^app\\.": { description: "A permission that the embedding app defines.", type: "boolean" } },
    additionalProperties: false,
  });
  return JSON.stringify({ $comment: NOTICE, ...schema, title: "plugd.json" }, null, 2);
}

const schemasJson = execFileSync("cargo", ["run", "--quiet", "--example", "schemas"], {
  cwd: root,
  stdio: ["ignore", "pipe", "inherit"],
});
const schemas = JSON.parse(schemasJson);
const definitions = collectDefinitions(schemas);
const files = {
  "sdk/src/protocol.ts": await declareClientTypes(schemas.methods, definitions),
  "runtime-js/js/helper-protocol.ts": await declareHelperTypes(schemas),
  "sdk/plugd.schema.json": formatManifestSchema(schemas.manifest),
  "docs/reference.md": `<!-- ${NOTICE} -->\n\n${formatReference(schemas.methods, definitions, schemas.limits)}`,
};

for (const [name, text] of Object.entries(files)) {
  const filepath = join(root, name);
  // Padded Markdown tables would make every change a change of the whole table.
  const expected = name.endsWith(".md") ? text : await format(text, { ...(await resolveConfig(filepath)), filepath });
  if (!process.argv.includes("--check")) {
    await writeFile(filepath, expected);
  } else if (expected !== (await readFile(filepath, "utf8"))) {
    console.error(`${name} no longer matches protocol/. Run ./x generate and commit the result.`);
    process.exitCode = 1;
  }
}

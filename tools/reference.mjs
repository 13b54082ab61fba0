// Generates docs/reference.md from the protocol's schemas.

const joinLines = (text = "") => text.replaceAll("\n", " ");
const formatCode = (text) => `\`${text}\``;

function formatTable(columns, rows) {
  const formatRow = (cells) => `| ${cells.map((cell) => joinLines(cell).replaceAll("|", "\\|")).join(" | ")} |`;
  return [columns, columns.map(() => "---"), ...rows].map(formatRow).join("\n");
}

function formatType(schema) {
  if (schema.$ref) {
    const name = schema.$ref.split("/").pop();
    return `[${name}](#${name.toLowerCase()})`;
  }
  if (schema.const !== undefined) return formatCode(schema.const);
  if (schema.enum) return schema.enum.map(formatCode).join(", ");
  if (schema.anyOf) return schema.anyOf.map(formatType).join(" or ");
  if (schema.type === "array") return `list of ${formatType(schema.items)}`;
  return [schema.type ?? "any JSON"].flat().join(" or ");
}

function listFields(schema) {
  return Object.entries(schema.properties ?? {}).map(([name, field]) => ({
    name: formatCode(schema.required?.includes(name) ? name : `${name}?`),
    type: formatType(field),
    description: field.description,
  }));
}

const formatFieldList = (fields) => fields.map((field) => `${field.name} ${field.type}`).join(", ");

function formatFieldTable(schema) {
  const rows = listFields(schema).map((field) => [field.name, field.type, field.description]);
  return rows.length > 0 ? formatTable(["Field", "Type", "Notes"], rows) : "An object with no fields.";
}

function formatVariantTable(variants) {
  if (!variants[0].properties) {
    return formatTable(
      ["Value", "Notes"],
      variants.map((variant) => [formatType(variant), variant.description]),
    );
  }
  const rows = variants.map(({ properties: { type, ...properties }, required, description }) => {
    const fields = listFields({ properties, required });
    const notes = fields.filter((field) => field.description).map((field) => `${field.name}: ${field.description}`);
    return [formatType(type), formatFieldList(fields), [description, ...notes].join(" ").trim()];
  });
  return formatTable(["`type`", "Fields", "Notes"], rows);
}

function formatTypeSection(name, schema) {
  const parts = [`### ${name}`, joinLines(schema.description)];
  if (schema.type === "object") parts.push(formatFieldTable(schema));
  if (schema.oneOf) parts.push(formatVariantTable(schema.oneOf));
  else if (schema.type !== "object") parts.push(`Type: ${formatType(schema)}.`);
  return parts.filter(Boolean).join("\n\n");
}

export function formatReference(methods, definitions, defaultLimits) {
  const { ErrorCode, Limits, ...types } = definitions;
  const methodRows = methods.map((method) => [
    formatCode(method.name),
    formatType(method.params),
    formatType(method.result),
    method.description,
  ]);
  const errorRows = ErrorCode.oneOf.map((error) => {
    const [, number, meaning] = error.description.match(/^(-\d+): (.*)$/s);
    return [number, formatCode(error.const), meaning[0].toUpperCase() + meaning.slice(1)];
  });
  const limitRows = Object.entries(Limits.properties).map(([name, limit]) => [
    formatCode(name),
    String(defaultLimits[name]),
    limit.description,
  ]);
  const sections = [
    "# Reference",
    "Every method, error, limit and type of the client protocol. A field that ends in `?` may be left out.",
    "## Methods",
    formatTable(["Method", "Parameters", "Result", "What it does"], methodRows),
    "## Errors",
    "A failure is an [RpcError](#rpcerror). Its `code` is the number, and its `data.code` the name.",
    formatTable(["Number", "Name", "Meaning"], errorRows),
    "## Limits",
    Limits.description,
    formatTable(["Name", "Default", "What it bounds"], limitRows),
    "## Types",
    ...Object.entries(types).map(([name, schema]) => formatTypeSection(name, schema)),
  ];
  return `${sections.join("\n\n").replaceAll("(#errorcode)", "(#errors)")}\n`;
}

import { type Api, type Component, spawnLines, type ToolCall, type ToolContext } from "@plugd/sdk";

interface Query {
  pattern: string;
  glob?: string;
  literal?: boolean;
  limit?: number;
}

export function activate(api: Api): void {
  api.tools.register<Query>({
    name: "find",
    description: "Finds lines in the project's files. Skips ignored, hidden and binary files.",
    inputSchema: {
      type: "object",
      properties: {
        pattern: { type: "string", minLength: 1, description: "A regular expression. All lowercase ignores case." },
        glob: { type: "string", description: "Only files that match, such as *.rs, even if hidden or ignored" },
        literal: { type: "boolean", description: "Take the pattern as plain text" },
        limit: { type: "integer", minimum: 1, maximum: 1000, description: "The maximum number of lines. Default: 100" },
      },
      required: ["pattern"],
      additionalProperties: false,
    },
    run: (query, context) => findLines(api, query, context),
  });
  api.ui.toolRenderer({ tool: "find", render });
}

async function findLines(api: Api, query: Query, { signal, cwd }: ToolContext): Promise<string> {
  const directory = cwd ?? (await api.workspace.folders())[0];
  if (!directory) throw new Error("No project directory is open.");
  // Each value is joined to its flag, so that none is parsed as a flag.
  const args = ["--no-config", "--line-number", "--smart-case", "--max-columns=300", "--max-columns-preview"];
  args.push("--no-require-git", "--sort=path", `--regexp=${query.pattern}`);
  if (query.literal) args.push("--fixed-strings");
  if (query.glob) args.push(`--glob=${query.glob}`);

  const lines = await spawnLines(api, "rg", [...args, "."], { cwd: directory });
  signal.addEventListener("abort", () => lines.child.kill());
  const matches: string[] = [];
  for await (const line of lines) {
    // Leaving the loop stops ripgrep, so a pattern that matches everything costs little.
    if (matches.length === (query.limit ?? 100)) return [...matches, "There are more matches."].join("\n");
    matches.push(line.replace(/^\.\//, "").trimEnd());
  }
  if (matches.length > 0) return matches.join("\n");
  if ((await lines.child.status).code === 1) return "No matches.";
  throw new Error(lines.stderrTail().trim());
}

function render({ content = [] }: ToolCall): Component {
  const texts = content.map((part) =>
    part.type === "content" && part.content.type === "text" ? part.content.text : "",
  );
  const rows: Component[][] = [];
  const notes: Component[] = [];
  for (const line of texts.join("\n").split("\n").filter(Boolean)) {
    const [, location, text] = /^(.+?:\d+):(.*)$/s.exec(line) ?? [];
    if (location === undefined || text === undefined) {
      notes.push({ type: "text", text: line, styles: ["muted"] });
    } else {
      rows.push([
        { type: "text", text: location },
        { type: "text", text: text.trim(), styles: ["code"] },
      ]);
    }
  }
  const table: Component[] = rows.length > 0 ? [{ type: "table", columns: ["Where", "Line"], rows }] : [];
  return { type: "stack", children: [...table, ...notes] };
}

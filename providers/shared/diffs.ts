// Diffs of file changes. Agents report only their tool's input, so the old text is read from the disk.
import type { Api, ToolCallContent } from "@plugd/sdk";
import { toTextContent } from "./content.ts";

const MAX_READ_BYTES = 8 << 20;
/** A diff of a longer file omits the unchanged lines at its start and end. */
const MAX_WHOLE_FILE_CHARS = 64 << 10;
const CONTEXT_LINE_COUNT = 3;

export type FileEdit =
  { path: string; content: string } | { path: string; oldString: string; newString: string; replaceAll?: boolean };

/** Returns the diff that `edit` will make, or `undefined` if its `oldString` is not found. Call it before the write. */
export async function previewEdit(api: Api, edit: FileEdit): Promise<ToolCallContent[] | undefined> {
  const { path } = edit;
  const oldText = await readOldText(api, path);
  if ("content" in edit) {
    if (oldText !== undefined) return [createDiff(path, oldText, edit.content)];
    return toTextContent(`Replaces ${path}, which cannot be read as text, with:\n${edit.content}`);
  }
  if (oldText === undefined) return undefined;
  if (edit.oldString === "") return [createDiff(path, oldText, edit.newString)];
  if (oldText === null) return undefined;

  // Agents match and write with the file's line endings.
  const adapt = (text: string): string => (oldText.includes("\r\n") ? text.replace(/\r?\n/g, "\r\n") : text);
  const pattern = [edit.oldString, adapt(edit.oldString)].find((candidate) => oldText.includes(candidate));
  if (pattern === undefined) return undefined;
  const newText = oldText[edit.replaceAll ? "replaceAll" : "replace"](pattern, () => adapt(edit.newString));
  return [createDiff(path, oldText, newText)];
}

/** Returns `null` if the file does not exist, and `undefined` if it is unreadable, too large or not UTF-8. */
async function readOldText(api: Api, path: string): Promise<string | null | undefined> {
  try {
    const metadata = await api.fs.stat(path);
    if (!metadata) return null;
    if (metadata.kind !== "file" || metadata.size > MAX_READ_BYTES) return undefined;
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(await api.fs.readBytes(path));
  } catch {
    return undefined;
  }
}

export function createDiff(path: string, oldText: string | null, newText: string): ToolCallContent {
  if (oldText === null || oldText.length <= MAX_WHOLE_FILE_CHARS) return { type: "diff", path, oldText, newText };
  const oldLines = oldText.split(/(?<=\n)/);
  const newLines = newText.split(/(?<=\n)/);
  const maxCommonCount = Math.min(oldLines.length, newLines.length);
  let prefixCount = 0;
  while (prefixCount < maxCommonCount && oldLines[prefixCount] === newLines[prefixCount]) prefixCount++;
  let suffixCount = 0;
  while (
    suffixCount < maxCommonCount - prefixCount &&
    oldLines.at(-1 - suffixCount) === newLines.at(-1 - suffixCount)
  ) {
    suffixCount++;
  }
  const trim = (lines: string[]): string =>
    lines
      .slice(Math.max(prefixCount - CONTEXT_LINE_COUNT, 0), lines.length - suffixCount + CONTEXT_LINE_COUNT)
      .join("");
  return { type: "diff", path, oldText: trim(oldLines), newText: trim(newLines) };
}

/** A preview has no change if the file was read after the write. */
export function isEmptyDiff(content: ToolCallContent): boolean {
  return content.type === "diff" && content.oldText === content.newText;
}

/** Converts each hunk of a unified diff into its old and new text. */
export function parseUnifiedDiff(path: string, unifiedDiff: string): ToolCallContent[] {
  const hunks = unifiedDiff.split(/^@@.*\n/m).slice(1);
  return hunks.map((hunk) => {
    const lines = hunk.split("\n");
    const collectSide = (marker: string): string =>
      lines.flatMap((line) => (line[0] === " " || line[0] === marker ? `${line.slice(1)}\n` : [])).join("");
    return { type: "diff", path, oldText: collectSide("-"), newText: collectSide("+") };
  });
}

/** Returns the paths in a patch of the `apply_patch` tool, which Codex and OpenCode have. */
export function listPatchedPaths(patch = ""): string[] {
  const headers = patch.matchAll(/^[ \t]*\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.*)$/gm);
  return [...headers].map(([, path = ""]) => path.trim());
}

export function resolvePath(directory: string, path: string): string {
  return path.startsWith("/") ? path : `${directory}/${path}`;
}

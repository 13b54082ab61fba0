import type { ToolCall, ToolCallContent } from "@plugd/sdk/client";
import type { ComponentChildren } from "preact";
import { CodeBlock } from "../content/code-block.tsx";
import { ContentBlockView } from "../content/content-block.tsx";
import { DiffView } from "../content/diff-view.tsx";
import { Markdown } from "../content/markdown.tsx";
import { escapeControls, formatValue } from "../lib/format.ts";

export function hasDiff(call: Partial<ToolCall>): boolean {
  return getContent(call).some((part) => part.type === "diff");
}

/** A tool call's input and output. The input is omitted where the content already shows it. */
export function ToolDetails({ call }: { call: Partial<ToolCall> }): ComponentChildren {
  const content = getContent(call);
  const plan = call.kind === "switch_mode" ? (call.rawInput as { plan?: unknown } | undefined)?.plan : undefined;
  if (typeof plan === "string" && plan !== "") return <Markdown text={plan} />;

  const isProse = call.kind === "switch_mode" || call.kind === "think";
  const isInputRedundant =
    (call.kind === "edit" && hasDiff(call)) || (call.kind === "switch_mode" && content.length > 0);
  const input = isInputRedundant ? "" : formatInput(call.rawInput);
  if (!input && content.length === 0 && call.rawOutput === undefined) return <p class="muted">No details.</p>;
  return (
    <>
      {/* Escape sequences in an input are shown as text, since they could hide part of what the user approves. */}
      {input && <CodeBlock text={escapeControls(input.replaceAll("\r\n", "\n"))} />}
      {content.map((part) => {
        if (part.type === "diff") {
          const oldText = typeof part.oldText === "string" ? part.oldText : undefined;
          return <DiffView path={String(part.path)} oldText={oldText} newText={String(part.newText ?? "")} />;
        }
        if (part.content?.type !== "text") return part.content && <ContentBlockView block={part.content} />;
        const text = String(part.content.text ?? "");
        return isProse ? <Markdown text={text} /> : <CodeBlock text={text} isOutput />;
      })}
      {content.length === 0 && call.rawOutput !== undefined && (
        <CodeBlock text={formatValue(call.rawOutput)} isOutput />
      )}
    </>
  );
}

function getContent(call: Partial<ToolCall>): ToolCallContent[] {
  return Array.isArray(call.content) ? call.content.filter(Boolean) : [];
}

/** Formats an object as `name: value` lines, since JSON's escapes make a command hard to read. */
function formatInput(input: unknown): string {
  if (typeof input !== "object" || input === null || Array.isArray(input)) return formatValue(input);
  return Object.entries(input)
    .map(([name, value]) => `${name}: ${formatValue(value).replaceAll("\n", "\n  ")}`)
    .join("\n");
}

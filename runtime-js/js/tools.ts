// `api.tools`: schema validation, results in MCP's format, progress, questions and cancellation.
import type { Unregister } from "../../sdk/src/api.ts";
import type { Tool, ToolAnswer, ToolContext } from "../../sdk/src/extensions.ts";
import type { ToolResult } from "../../sdk/src/protocol.ts";
import { runInDirectory } from "./call-directory.ts";
import { handle, log, notify, request } from "./channel.ts";
import { describe, isDenial, toWire } from "./errors.ts";
import type { CancelCallParams, ToolCallParams, ToolProgressParams, ToolQuestionParams } from "./helper-protocol.ts";
import { native, stringify } from "./native.ts";
import { checkText, tools } from "./registry.ts";

const ANNOTATION_TYPES = {
  title: "string",
  readOnlyHint: "boolean",
  destructiveHint: "boolean",
  idempotentHint: "boolean",
  openWorldHint: "boolean",
};

/** The getter of each running call's controller, which is created on first use since it costs more than most calls. */
const runningCalls = new Map<string, () => AbortController>();

const CALLER_ID = Symbol("callerId");

/** Returns the id of the session or the client's connection that made a call, if that can answer questions. */
export function getCallerId(context: ToolContext): string | undefined {
  return (context as { [CALLER_ID]?: string })[CALLER_ID];
}

export function registerTool(tool: Tool<never>): Unregister {
  const { name } = tool;
  tools.checkFree(name);
  checkText(tool.description, `the description of the tool "${name}"`);
  if (tool.title != null) checkText(tool.title, `the title of the tool "${name}"`);
  if (tool.annotations != null) checkAnnotations(name, tool.annotations);
  compileSchema(tool, "inputSchema");
  if (tool.outputSchema != null) compileSchema(tool, "outputSchema");
  return tools.add(name, tool, tool.run);
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** An MCP client rejects the whole tool list if one annotation has the wrong type. */
function checkAnnotations(tool: string, annotations: unknown): void {
  if (!isObject(annotations)) throw new TypeError(`the annotations of the tool "${tool}" must be an object`);
  for (const [name, type] of Object.entries(ANNOTATION_TYPES)) {
    if (annotations[name] !== undefined && typeof annotations[name] !== type) {
      throw new TypeError(`the annotation ${name} of the tool "${tool}" must be a ${type}`);
    }
  }
}

function compileSchema(tool: Tool<never>, field: "inputSchema" | "outputSchema"): void {
  const problem = isObject(tool[field])
    ? native.compileSchema(`${field} ${tool.name}`, stringify(tool[field]))
    : 'write at least { type: "object" }';
  if (problem) throw new TypeError(`the ${field} of the tool "${tool.name}" is not a JSON Schema: ${problem}`);
}

handle<ToolCallParams>("tool/call", async ({ callId, callerId, name, input, sessionId, cwd }) => {
  const tool = tools.get(name);
  input ??= {};
  const mismatch = native.checkSchema(`inputSchema ${name}`, stringify(input));
  if (mismatch) return toErrorResult(`Invalid input for ${name}: ${mismatch}`);

  let controller: AbortController | undefined;
  const getController = (): AbortController => (controller ??= new AbortController());
  const context: ToolContext & { [CALLER_ID]?: string } = {
    [CALLER_ID]: callerId,
    get signal() {
      return getController().signal;
    },
    sessionId: sessionId ?? undefined,
    cwd: cwd ?? undefined,
    progress: (progress, total?: number, message?: string) =>
      reportProgress(callId, typeof progress === "object" ? progress : { progress, total, message }),
    ask: (question) => askUser(callId, typeof question === "string" ? { message: question } : question),
  };
  runningCalls.set(callId, getController);
  try {
    return toResult(tool, await runInDirectory(context.cwd, () => tool.run(input as never, context)));
  } catch (error) {
    if (isDenial(error)) throw error;
    if (!controller?.signal.aborted) log("warn", `the tool ${name} threw ${describe(error)}`);
    return toErrorResult(toWire(error).message);
  } finally {
    runningCalls.delete(callId);
  }
});

handle<CancelCallParams>("tool/cancel", ({ callId }) => runningCalls.get(callId)?.().abort());

function reportProgress(callId: string, report: { progress: number; total?: number; message?: string }): void {
  const { progress, total, message } = report;
  if (!Number.isFinite(progress) || !Number.isFinite(total ?? 0) || typeof (message ?? "") !== "string") {
    throw new TypeError("progress takes {progress, total?, message?}: two finite numbers and a string");
  }
  if (runningCalls.has(callId))
    notify("tool/progress", { callId, progress, total, message } satisfies ToolProgressParams);
}

function askUser(callId: string, question: { message: string; requestedSchema?: object }): Promise<ToolAnswer> {
  const { message, requestedSchema = { type: "object", properties: {} } } = question;
  return request("tool/ask", { callId, message, requestedSchema } as ToolQuestionParams);
}

function toResult({ name, outputSchema }: Tool<never>, value: string | Partial<ToolResult>): Partial<ToolResult> {
  let result: Partial<ToolResult> = typeof value === "string" ? { content: [{ type: "text", text: value }] } : value;
  if (result?.content === undefined && isObject(result?.structuredContent)) {
    // MCP asks for the JSON as text too, since not every client reads `structuredContent`.
    result = { ...result, content: [{ type: "text", text: stringify(result.structuredContent) }] };
  }
  if (!Array.isArray(result?.content)) {
    throw new TypeError(`the tool "${name}" must return a string, or an object with a list as its content`);
  }
  if (outputSchema != null && !result.isError) {
    const mismatch = native.checkSchema(`outputSchema ${name}`, stringify(result.structuredContent ?? null));
    if (mismatch) throw new TypeError(`the structuredContent of "${name}" violates its outputSchema: ${mismatch}`);
  }
  return result;
}

function toErrorResult(text: string): ToolResult {
  return { content: [{ type: "text", text }], isError: true };
}

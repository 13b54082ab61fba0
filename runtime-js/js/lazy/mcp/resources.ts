// An MCP server's resources, as two tools, since agents get only tools from plugins.
import type { Tool } from "../../../../sdk/src/extensions.ts";
import type { ToolResult } from "../../../../sdk/src/protocol.ts";
import type { McpConnection } from "./connection.ts";

type RunWithConnection = <Result>(action: (connection: McpConnection) => Promise<Result>) => Promise<Result>;

export function createResourceTools(runWithConnection: RunWithConnection): Tool<Record<string, unknown>>[] {
  const annotations = { readOnlyHint: true };
  return [
    {
      name: "list_resources",
      description: "Lists the resources of this server, and the URI templates of further ones.",
      inputSchema: { type: "object", properties: {} },
      annotations,
      run: () =>
        runWithConnection(async (connection) => {
          const [resources, resourceTemplates] = await Promise.all([
            connection.listAll("resources/list", "resources"),
            connection.listAll("resources/templates/list", "resourceTemplates"),
          ]);
          return JSON.stringify({ resources, resourceTemplates });
        }),
    },
    {
      name: "read_resource",
      description: "Reads a resource of this server.",
      inputSchema: { type: "object", properties: { uri: { type: "string" } }, required: ["uri"] },
      annotations,
      run: ({ uri }, context) =>
        runWithConnection(async (connection) => {
          const { contents } = await connection.call<{ contents: ResourceContents[] }>(
            "resources/read",
            { uri },
            context,
          );
          return { content: contents.map(toContentBlock) } as ToolResult;
        }),
    },
  ];
}

interface ResourceContents {
  mimeType?: string;
  text?: string;
  blob?: string;
}

/** Not every agent shows an embedded resource to its model, so text and images get their own block types. */
function toContentBlock(resource: ResourceContents): object {
  const { mimeType, text, blob } = resource;
  if (text !== undefined) return { type: "text", text };
  return mimeType?.startsWith("image/") ? { type: "image", mimeType, data: blob } : { type: "resource", resource };
}

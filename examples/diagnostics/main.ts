import { type Api, spawnJsonRpc } from "@plugd/sdk";

interface Server {
  program: string;
  args: string[];
  /** The protocol's name for the language of each file extension. */
  languages: Record<string, string>;
}

interface Diagnostic {
  range: { start: { line: number; character: number } };
  severity?: number;
  message: string;
}

const SERVERS: Server[] = [
  {
    // TypeScript 7 or later.
    program: "tsc",
    args: ["--lsp", "--stdio"],
    languages: { ts: "typescript", tsx: "typescriptreact", js: "javascript", jsx: "javascriptreact" },
  },
  { program: "pyright-langserver", args: ["--stdio"], languages: { py: "python" } },
  { program: "gopls", args: [], languages: { go: "go" } },
  { program: "clangd", args: [], languages: { c: "c", h: "c", cc: "cpp", cpp: "cpp", hpp: "cpp" } },
];
const SEVERITIES = ["error", "warning", "note", "hint"];
const TIMEOUT_MS = 120_000;

export function activate(api: Api): void {
  api.tools.register<{ file: string }>({
    name: "check",
    description: "Lists the compiler's errors and warnings for one TypeScript, JavaScript, Python, Go, C or C++ file.",
    inputSchema: {
      type: "object",
      properties: { file: { type: "string", description: "Absolute, or relative to the project's directory" } },
      required: ["file"],
      additionalProperties: false,
    },
    async run({ file }, { signal, cwd }) {
      const root = cwd ?? (await api.workspace.folders())[0];
      if (!root) throw new Error("No project directory is open.");
      const path = file.startsWith("/") ? file : `${root}/${file}`;
      const found = await getDiagnostics(api, root, path, AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]));
      const lines = found.map(
        ({ range: { start }, severity = 1, message }) =>
          `${file}:${start.line + 1}:${start.character + 1}: ${SEVERITIES[severity - 1]}: ${message}`,
      );
      return lines.join("\n") || "No problems.";
    },
  });
}

/** Each call has a server of its own, so the result always describes the files as they are now. */
async function getDiagnostics(api: Api, root: string, path: string, signal: AbortSignal): Promise<Diagnostic[]> {
  const extension = path.slice(path.lastIndexOf(".") + 1);
  const server = SERVERS.find(({ languages }) => Object.hasOwn(languages, extension));
  if (!server) throw new Error(`No language server is known for ${path}.`);
  const uri = toFileUrl(path);
  const document = { uri, languageId: server.languages[extension], version: 1, text: await api.fs.readText(path) };

  const peer = await spawnJsonRpc(api, server.program, server.args, { cwd: root, framing: "content-length" });
  const { promise: diagnosticsPromise, resolve, reject } = Promise.withResolvers<Diagnostic[]>();
  signal.addEventListener("abort", () => reject(signal.reason));
  void peer.closed.then(() => reject(new Error(`${server.program} stopped: ${peer.stderrTail()}`)));
  peer.onRequest("client/registerCapability", () => null);
  peer.onNotification<{ uri: string; diagnostics: Diagnostic[] }>("textDocument/publishDiagnostics", (published) => {
    if (decodeURIComponent(published.uri) === decodeURIComponent(uri)) resolve(published.diagnostics);
  });

  const requestDiagnostics = async (): Promise<void> => {
    const { capabilities } = await peer.request<{ capabilities: { diagnosticProvider?: unknown } }>("initialize", {
      processId: null,
      rootUri: toFileUrl(root),
      capabilities: { textDocument: { publishDiagnostics: {} } },
    });
    peer.notify("initialized", {});
    peer.notify("textDocument/didOpen", { textDocument: document });
    // Other servers publish diagnostics without a request.
    if (capabilities.diagnosticProvider) {
      resolve(
        (await peer.request<{ items: Diagnostic[] }>("textDocument/diagnostic", { textDocument: { uri } })).items,
      );
    }
  };
  requestDiagnostics().catch(reject);
  return diagnosticsPromise.finally(() => peer.close());
}

function toFileUrl(path: string): string {
  return new URL(`file://${path.split("/").map(encodeURIComponent).join("/")}`).href;
}

import type { Api, ContentBlock } from "@plugd/sdk";

const SECRET_PATTERNS: Record<string, RegExp> = {
  "private key": /-----BEGIN [A-Z ]{0,30}PRIVATE KEY[\s\S]*?(?:-----END [A-Z ]{0,40}-----|$)/g,
  "GitHub token": /\b(?:gh[oprsu]_[A-Za-z0-9]{36,}|github_pat_\w{22,})/g,
  "API key": /\b(?:sk-[\w-]{20,}|[rs]k_live_\w{20,}|AIza[\w-]{35})/g,
  "AWS key": /\b(?:AKIA|ASIA)[A-Z0-9]{16}\b/g,
  "AWS secret": /(?<=aws_secret_access_key["' :=]{1,6})[\w/+]{40}/gi,
  "Slack token": /\bxox[abeprs]-[\w-]{10,}/g,
  "web token": /(?<![\w-])eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}/g,
  // The lookahead excludes a port that is followed by a query.
  password: /(?<=:\/\/[^\s/:@]{0,100}:)(?!\d+\?)[^\s/@]{1,200}(?=@)/g,
};

export function activate(api: Api): void {
  api.hooks.on("before_prompt", async ({ prompt }) => {
    const found = new Set<string>();
    const redacted = prompt.map((block) => redactBlock(block, found));
    if (found.size === 0) return;
    if ((await api.settings.get("action")) === "block") {
      return { block: `The prompt contains a secret (${[...found].join(", ")}). Remove it and send the prompt again.` };
    }
    return { prompt: redacted };
  });
}

function redactBlock(block: ContentBlock, found: Set<string>): ContentBlock {
  if (block.type === "text") return { ...block, text: redact(block.text, found) };
  if (block.type === "resource" && typeof block.resource.text === "string") {
    return { ...block, resource: { ...block.resource, text: redact(block.resource.text, found) } };
  }
  return block;
}

function redact(text: string, found: Set<string>): string {
  for (const [kind, pattern] of Object.entries(SECRET_PATTERNS)) {
    text = text.replace(pattern, () => {
      found.add(kind);
      return `[redacted ${kind}]`;
    });
  }
  return text;
}

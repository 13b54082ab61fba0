import type { Api } from "@plugd/sdk";

interface Comment {
  user: { login: string } | null;
  body: string | null;
}

interface Issue extends Comment {
  number: number;
  title: string;
  state: string;
  html_url: string;
  comments: number;
}

const REPOSITORY = {
  type: "string",
  pattern: "^[\\w-]+/[\\w.-]+$",
  description: "As owner/name. By default, the one in the plugin's settings.",
};

export function activate(api: Api): void {
  api.tools.register<{ repository?: string; query?: string }>({
    name: "search",
    description: "Finds a GitHub repository's issues.",
    inputSchema: {
      type: "object",
      properties: {
        repository: REPOSITORY,
        query: { type: "string", description: "Words and qualifiers such as label:bug. By default, state:open." },
      },
      additionalProperties: false,
    },
    async run({ repository, query = "state:open" }, { signal }) {
      const search = new URLSearchParams({ q: `repo:${await resolveRepository(api, repository)} is:issue ${query}` });
      const found = await fetchJson<{ total_count: number; items: Issue[] }>(api, `/search/issues?${search}`, signal);
      return [...found.items.map(formatHeadline), `${found.items.length} of ${found.total_count} shown.`].join("\n");
    },
  });

  api.tools.register<{ repository?: string; number: number }>({
    name: "read",
    description: "Returns a GitHub issue with its comments.",
    inputSchema: {
      type: "object",
      properties: { repository: REPOSITORY, number: { type: "integer", minimum: 1 } },
      required: ["number"],
      additionalProperties: false,
    },
    async run({ repository, number }, { signal }) {
      const path = `/repos/${await resolveRepository(api, repository)}/issues/${number}`;
      const issue = await fetchJson<Issue>(api, path, signal);
      const comments =
        issue.comments > 0 ? await fetchJson<Comment[]>(api, `${path}/comments?per_page=100`, signal) : [];
      const posts = [issue, ...comments].map(({ user, body }) => `@${user?.login ?? "ghost"}: ${body ?? ""}`);
      if (issue.comments > comments.length) posts.push(`${issue.comments - comments.length} later comments not shown.`);
      return [`${formatHeadline(issue)}\n${issue.html_url}`, ...posts].join("\n\n");
    },
  });
}

function formatHeadline({ number, state, title }: Issue): string {
  return `#${number} (${state}) ${title}`;
}

async function resolveRepository(api: Api, repository: string | undefined): Promise<string> {
  const selected = repository ?? (await api.settings.get<string>("repository"));
  if (!selected) throw new Error("Name a repository, or set a default one in the plugin's settings.");
  return selected;
}

async function fetchJson<Result>(api: Api, path: string, signal: AbortSignal): Promise<Result> {
  const headers = new Headers({ accept: "application/vnd.github+json" });
  const token = await api.settings.get<string>("token");
  if (token) headers.set("authorization", `Bearer ${token.trim()}`);
  const response = await fetch(`https://api.github.com${path}`, { headers, signal });
  if (!response.ok)
    throw new Error(`GitHub responded with status ${response.status}: ${(await response.text()).slice(0, 500)}`);
  return (await response.json()) as Result;
}

// Usage: links.mjs MARKDOWN_FILE...
// Prints the path of every file or directory that the documents link to, once each.
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { marked } from "marked";

const targets = new Set();
for (const file of process.argv.slice(2)) {
  marked.walkTokens(marked.lexer(readFileSync(file, "utf8")), ({ href }) => {
    const path = href?.split("#")[0];
    if (path && !URL.canParse(path)) targets.add(join(dirname(file), decodeURIComponent(path)));
  });
}
for (const target of targets) console.log(target);

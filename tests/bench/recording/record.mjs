// Usage: record.mjs RECORDING PROGRAM ARGS...
// Stands between a provider and a real agent program, and writes what passes into the directory RECORDING.
// Step N of the conversation is `N.in`, what the provider sent, and `N.out`, all that the program then streamed.
// For OpenCode a step is a prompt, and `N.in` has the last response to each request of that step.
import { spawn } from "node:child_process";
import fs from "node:fs";
import http from "node:http";
import readline from "node:readline";

const [recording, program, ...args] = process.argv.slice(2);
const child = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"] });
let step = 0;

const save = (text) => fs.writeFileSync(`${recording}/${step}.in`, text);
const append = (chunk) => fs.appendFileSync(`${recording}/${step}.out`, chunk);

function recordLines() {
  child.stdout.on("data", append).pipe(process.stdout);
  readline.createInterface({ input: process.stdin }).on("line", (line) => {
    step += 1;
    save(line);
    child.stdin.write(`${line}\n`);
  });
}

function recordHttp(origin) {
  let responses = {};
  const proxy = http.createServer((request, response) => {
    const { method, url } = request;
    const headers = { ...request.headers, "accept-encoding": "identity" };
    if (url.endsWith("/prompt_async")) [step, responses] = [step + 1, {}];
    const forwarded = http.request(origin + url, { method, headers }, async (answer) => {
      response.writeHead(answer.statusCode, answer.headers);
      if (url === "/event") return answer.on("data", append).pipe(response);
      const body = Buffer.concat(await answer.toArray());
      responses[`${method} ${url}`] = body.toString();
      save(JSON.stringify(responses));
      response.end(body);
    });
    request.pipe(forwarded);
  });
  proxy.listen(0, "127.0.0.1", () => console.log(`listening on http://127.0.0.1:${proxy.address().port}`));
}

if (args[0] === "serve") {
  readline.createInterface({ input: child.stdout }).on("line", (line) => {
    const origin = line.match(/listening on (\S+)/)?.[1];
    if (origin) recordHttp(origin);
  });
} else {
  recordLines();
}

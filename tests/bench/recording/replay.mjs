// Usage: replay.mjs RECORDING ARGS...
// Plays an agent program from what record.mjs wrote, as fast as the provider reads.
import fs from "node:fs";
import http from "node:http";
import readline from "node:readline";

const UUID = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g;

const [recording, ...args] = process.argv.slice(2);
const read = (name) =>
  fs.existsSync(`${recording}/${name}`) ? fs.readFileSync(`${recording}/${name}`) : Buffer.alloc(0);
const length = 1 + Math.max(...fs.readdirSync(recording).map((name) => parseInt(name)));
const steps = Array.from({ length }, (_, index) => ({
  input: read(`${index}.in`).toString(),
  output: read(`${index}.out`),
}));

/** The provider generates new ids on each run. This finds beforehand where the program repeats one. */
function findEchoes({ input, output }) {
  return (input.match(UUID) ?? []).map((id) => {
    const offsets = [];
    for (let offset = output.indexOf(id); offset >= 0; offset = output.indexOf(id, offset + 1)) offsets.push(offset);
    return { id, offsets };
  });
}

async function replayLines() {
  const echoes = steps.map(findEchoes);
  let step = 0;
  process.stdout.write(steps[0].output);
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const { output } = steps[++step];
    line.match(UUID)?.forEach((newId, index) => {
      const { id, offsets } = echoes[step][index];
      if (newId !== id) for (const offset of offsets) output.write(newId, offset);
    });
    process.stdout.write(output);
  }
}

function replayHttp() {
  const responses = steps.map(
    ({ input }) => new Map(Object.entries(JSON.parse(input)).map(([request, body]) => [request, Buffer.from(body)])),
  );
  let step = 0;
  let events;
  const server = http.createServer(({ method, url }, response) => {
    if (url === "/event") {
      events = response.writeHead(200, { "content-type": "text/event-stream" });
      return events.write(steps[0].output);
    }
    if (url.endsWith("/prompt_async")) events.write(steps[++step].output);
    response.end(responses[step].get(`${method} ${url}`));
  });
  server.listen(0, "127.0.0.1", () => console.log(`listening on http://127.0.0.1:${server.address().port}`));
}

if (args[0] === "serve") replayHttp();
else await replayLines();

type Chunks = AsyncIterable<string | Uint8Array>;

export async function buffer(stream: Chunks): Promise<Buffer<ArrayBuffer>> {
  const chunks: Uint8Array[] = [];
  for await (const chunk of stream) chunks.push(typeof chunk === "string" ? Buffer.from(chunk) : chunk);
  return Buffer.concat(chunks);
}

export const bytes = async (stream: Chunks): Promise<Uint8Array<ArrayBuffer>> => new Uint8Array(await buffer(stream));
export const arrayBuffer = async (stream: Chunks): Promise<ArrayBuffer> => (await bytes(stream)).buffer;
export const blob = async (stream: Chunks): Promise<Blob> => new Blob([await buffer(stream)]);
export const text = async (stream: Chunks): Promise<string> => new TextDecoder().decode(await buffer(stream));
export const json = async (stream: Chunks): Promise<unknown> => JSON.parse(await text(stream));

import assert from "node:assert/strict";
import { once } from "node:events";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import zlib from "node:zlib";
import { assertInteroperates, assertSameAsNode } from "./oracle.mjs";

const STREAM_PAIRS = [
  ["Gzip", "Unzip"],
  ["DeflateRaw", "InflateRaw"],
  ["BrotliCompress", "BrotliDecompress"],
  ["ZstdCompress", "ZstdDecompress"],
];
const FAST_BROTLI = { params: { [zlib.constants.BROTLI_PARAM_QUALITY]: 1 } };

function compress() {
  const zlib = process.getBuiltinModule("zlib");
  const text = "é text ".repeat(20_000);
  const dictionary = Buffer.from("é text");
  return [
    ["gunzipSync", Buffer.concat([zlib.gzipSync(text), zlib.gzipSync("second member"), Buffer.alloc(3)])],
    ["unzipSync", zlib.deflateSync(text, { level: 1, windowBits: 9, strategy: zlib.constants.Z_FIXED })],
    ["inflateSync", zlib.deflateSync(text, { dictionary }), dictionary],
    ["inflateRawSync", zlib.deflateRawSync(text, { dictionary }), dictionary],
    ["inflateSync", zlib.deflateSync(text, { level: 0 })],
    ["inflateRawSync", zlib.deflateRawSync(process.getBuiltinModule("crypto").randomBytes(50_000), { level: 9 })],
    ["gunzipSync", zlib.gzipSync("")],
    ["brotliDecompressSync", zlib.brotliCompressSync(text, { params: { 1: 4 } })],
    ["zstdDecompressSync", zlib.zstdCompressSync(text, { params: { 100: 5 } })],
  ];
}

function decompress(cases) {
  const zlib = process.getBuiltinModule("zlib");
  return cases.map(([name, bytes, dictionary]) => {
    const output = zlib[name](Buffer.from(bytes), { dictionary: dictionary && Buffer.from(dictionary) });
    return [output.length, zlib.crc32(output)];
  });
}

function listErrors() {
  const zlib = process.getBuiltinModule("zlib");
  const compressed = zlib.gzipSync("a".repeat(1000));
  return [
    () => zlib.gunzipSync(compressed.subarray(0, -4)),
    () => zlib.gunzipSync(compressed.subarray(0, -4), { finishFlush: zlib.constants.Z_SYNC_FLUSH }),
    () => zlib.gunzipSync("not gzip"),
    () => zlib.gunzipSync(Buffer.concat([compressed, compressed]), { rejectGarbageAfterEnd: true }),
    () => zlib.gunzipSync(compressed, { maxOutputLength: 999 }),
    () => zlib.inflateSync(zlib.deflateSync("a", { dictionary: Buffer.from("a") })),
    () => zlib.brotliDecompressSync(zlib.brotliCompressSync("abc").subarray(0, -1)),
    () => zlib.gzipSync("a", { level: 10 }),
    () => zlib.gzipSync(1),
  ].map((action) => {
    try {
      return action().length;
    } catch (error) {
      return [error.code, error.errno];
    }
  });
}

export default {
  "each format": ({ api }) => assertInteroperates(api, compress, decompress),
  errors: ({ api }) => assertSameAsNode(api, listErrors),
  async "streams pass large input through small and large chunks"() {
    const input = Buffer.alloc(1 << 20, "streamed é ");
    for (const [compressor, decompressor] of STREAM_PAIRS) {
      const chunks = Readable.from([input.subarray(0, 1), input.subarray(1)]);
      const options = compressor === "BrotliCompress" ? FAST_BROTLI : {};
      const output = await buffer(chunks.pipe(zlib[`create${compressor}`](options)).pipe(new zlib[decompressor]()));
      assert.ok(output.equals(input), compressor);
    }
  },
  async "flush makes the input so far readable"() {
    for (const [compressor, decompressor] of STREAM_PAIRS) {
      const stream = zlib[`create${compressor}`]();
      const received = once(stream.pipe(zlib[`create${decompressor}`]()), "data");
      stream.write("first");
      stream.flush();
      assert.equal(String((await received)[0]), "first");
    }
  },
  async "a stream expands no further than it is read"() {
    const stream = zlib.createGunzip().end(await promisify(zlib.gzip)(Buffer.alloc(4 << 20)));
    await once(stream, "readable");
    assert.ok(stream.readableLength <= 256 << 10, `${stream.readableLength} bytes are buffered`);
    await assert.rejects(buffer(zlib.createGunzip().end("not gzip")), { code: "Z_DATA_ERROR" });
  },
};

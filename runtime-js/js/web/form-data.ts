import { crypto } from "./crypto.ts";
import { Pairs } from "./pairs.ts";

type FormEntry = [name: string, value: string | File];

function createEntry(name: string, value: string | Blob, filename?: string): FormEntry {
  if (!(value instanceof Blob)) return [String(name), String(value)];
  if (value instanceof File && filename === undefined) return [String(name), value];
  return [
    String(name),
    new File([value], filename ?? "blob", { type: value.type, lastModified: (value as File).lastModified }),
  ];
}

export class FormData extends Pairs<FormEntry[1]> {
  #entries: FormEntry[] = [];

  append(name: string, value: string | Blob, filename?: string): void {
    this.#entries.push(createEntry(name, value, filename));
  }

  set(name: string, value: string | Blob, filename?: string): void {
    const firstIndex = this.#entries.findIndex(([entryName]) => entryName === name);
    this.delete(name);
    this.#entries.splice(firstIndex < 0 ? Infinity : firstIndex, 0, createEntry(name, value, filename));
  }

  get(name: string): FormEntry[1] | null {
    return this.getAll(name)[0] ?? null;
  }

  getAll(name: string): FormEntry[1][] {
    return this.#entries.filter(([entryName]) => entryName === name).map(([, value]) => value);
  }

  has(name: string): boolean {
    return this.get(name) !== null;
  }

  delete(name: string): void {
    this.#entries = this.#entries.filter(([entryName]) => entryName !== name);
  }

  entries(): IteratorObject<FormEntry> {
    return this.#entries.values().map((entry) => [...entry]);
  }
}

/** Encodes `form` as `multipart/form-data`, with its boundary in the type. */
export function encodeForm(form: FormData): Blob {
  const boundary = crypto.randomUUID();
  const quote = (text: string): string => `"${text.replace(/["\r\n]/g, encodeURIComponent)}"`;
  const normalizeLineBreaks = (text: string): string => text.replace(/\r\n?|\n/g, "\r\n");
  const parts = [...form.entries()].flatMap(([name, value]) => {
    const head = `--${boundary}\r\nContent-Disposition: form-data; name=${quote(normalizeLineBreaks(name))}`;
    if (typeof value === "string") return [`${head}\r\n\r\n${normalizeLineBreaks(value)}\r\n`];
    const type = value.type || "application/octet-stream";
    return [`${head}; filename=${quote(value.name)}\r\nContent-Type: ${type}\r\n\r\n`, value, "\r\n"];
  });
  return new Blob([...parts, `--${boundary}--\r\n`], { type: `multipart/form-data; boundary=${boundary}` });
}

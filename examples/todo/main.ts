import type { Api, Component } from "@plugd/sdk";

interface Item {
  id: number;
  text: string;
  done: boolean;
}

export async function activate(api: Api): Promise<void> {
  let items = (await api.storage.get<Item[]>("items")) ?? [];

  async function saveItems(changed: Item[]): Promise<void> {
    items = changed;
    await api.storage.set("items", items);
    await view.update();
  }

  function addItems(texts: string[]): Promise<void> {
    const firstId = (items.at(-1)?.id ?? 0) + 1;
    const added = texts.map((text) => text.trim()).filter(Boolean);
    return saveItems([...items, ...added.map((text, index) => ({ id: firstId + index, text, done: false }))]);
  }

  function markItems(ids: number[], done: boolean): Promise<void> {
    return saveItems(items.map((item) => (ids.includes(item.id) ? { ...item, done } : item)));
  }

  const view = api.ui.view({
    id: "list",
    title: "To do",
    render: () => render(items),
    async onEvent({ action, name, value, values }) {
      if (action === "add") await addItems([String(values?.text ?? "")]);
      if (action === "mark") await markItems([Number(name)], value === true);
      if (action === "clear") await saveItems(items.filter((item) => !item.done));
    },
  });

  api.slash(
    "todo",
    async (text) => {
      if (text) await addItems([text]);
      return formatList(items);
    },
    { description: "Show the to-do list, or add to it" },
  );

  api.tools.register<{ add?: string[]; finish?: number[] }>({
    name: "update",
    description: "Adds to the user's to-do list and marks items as done. Returns the list, also with no input.",
    inputSchema: {
      type: "object",
      properties: {
        add: { type: "array", items: { type: "string" } },
        finish: { type: "array", items: { type: "integer" }, description: "The numbers of finished items" },
      },
      additionalProperties: false,
    },
    async run(input) {
      const unknown = input.finish?.find((id) => !items.some((item) => item.id === id));
      if (unknown !== undefined) throw new Error(`There is no item ${unknown}.`);
      if (input.finish) await markItems(input.finish, true);
      if (input.add) await addItems(input.add);
      return formatList(items);
    },
  });
}

function formatList(items: Item[]): string {
  return items.map(({ id, text, done }) => `${id}. [${done ? "x" : " "}] ${text}`).join("\n") || "Nothing to do.";
}

function render(items: Item[]): Component {
  const finished = items.filter((item) => item.done).length;
  const children: Component[] = [
    items.length > 0
      ? { type: "progress", value: finished / items.length, label: `${finished} of ${items.length} done` }
      : { type: "text", text: "Nothing to do.", styles: ["muted"] },
    ...items.map(({ id, text, done }): Component => ({
      type: "checkbox",
      name: `${id}`,
      label: text,
      checked: done,
      action: "mark",
    })),
    { type: "form", action: "add", submit: "Add", children: [{ type: "input", name: "text", label: "New item" }] },
  ];
  if (finished > 0) children.push({ type: "button", label: "Clear finished", action: "clear" });
  return { type: "stack", children };
}

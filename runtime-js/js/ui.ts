// `api.ui`. The host checks every tree.
import type { Api } from "../../sdk/src/api.ts";
import type { ToolCall } from "../../sdk/src/updates.ts";
import { handle, request } from "./channel.ts";
import type { RenderToolParams, UiEventParams, ViewUpdateParams } from "./helper-protocol.ts";
import { checkText, renderers, views } from "./registry.ts";

export const uiApi: Api["ui"] = {
  view(view) {
    checkText(view.title, `the title of the view "${view.id}"`);
    const unregister = views.add(view.id, view, view.render);
    let latestSerial = 0;
    const update = async (): Promise<void> => {
      const serial = ++latestSerial;
      const tree = await view.render();
      // A slow render must not replace a newer one.
      if (serial === latestSerial && views.entries.get(view.id) === view)
        await request("ui/update", { view: view.id, tree } satisfies ViewUpdateParams);
    };
    return { update, unregister };
  },
  toolRenderer: (renderer) => renderers.add(renderer.tool, renderer, renderer.render),
};

handle<UiEventParams>("ui/event", async ({ view: id, event }) => {
  const view = views.get(id);
  if (event) await view.onEvent?.(event);
  return view.render();
});

handle<RenderToolParams>("ui/tool_render", (call) => renderers.get(call.tool).render(call.toolCall as ToolCall));

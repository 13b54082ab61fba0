// The scripted model's replies. It keeps no state: the last "[mock:NAME ARGUMENT]" in the user's messages selects
// a script, and a tool result after that marker ends the script with a text that quotes the result.
const MARKER = /\[mock:([a-z0-9-]+)(?: ([^\]]*))?\]/g;
const PLAN_STEPS = [
  ["Read the code", "completed"],
  ["Change it", "in_progress"],
];
const QUESTION = {
  question: "Which colour?",
  header: "Colour",
  options: [
    { label: "Red", description: "Warm" },
    { label: "Blue", description: "Cold" },
  ],
};

const hasTool = (tools, name) => tools.some((tool) => tool.name === name);
/** Kimi shares tool names with Claude Code, but not their parameters. */
const getPathKey = (tools) => (hasTool(tools, "TodoList") ? "path" : "file_path");

/** Each program names its tools differently. Calls the first name in `argsByName` that is offered. */
function callTool(tools, argsByName) {
  // Codex's built-in models call most tools from JavaScript, which they pass to the tool `exec`.
  const exec = tools.find(({ name }) => name === "exec");
  for (const [name, args] of Object.entries(argsByName)) {
    const tool = tools.find((offered) => offered.name === name);
    if (tool) return { tool: { ...tool, args } };
    if (exec && new RegExp(`^### \`?${name}\\b`, "m").test(exec.description)) {
      return { tool: { ...exec, args: `text(await tools.${name}(${JSON.stringify(args)}))` } };
    }
  }
  return { text: ["No such tool was offered."] };
}

const SCRIPTS = {
  text: () => ({ reasoning: ["Thinking ", "it over."], text: ["Hello ", "from the mock."] }),
  slow: () => ({ text: Array.from({ length: 600 }, (_, tick) => `tick ${tick} `), delay: 200 }),
  long: ({ argument }) => ({ text: Array.from({ length: Number(argument) }, (_, index) => `é${index} `), delay: 0 }),
  recall: ({ markers }) => ({ text: [`Prompts so far: ${markers.join(", ")}`] }),
  /** Repeats whatever the user's messages contain in «guillemets». */
  quote: ({ userText }) => ({ text: [`Quoted: ${userText.match(/«[^»]*»/g)?.join(" ") ?? "nothing"}`] }),
  images: ({ images }) => ({ text: [`Images: ${images}`] }),
  model: ({ model }) => ({ text: [`Model: ${model}`] }),
  error: ({ argument = "400" }) => ({ status: Number(argument) }),

  /** Reports that the account's usage limit is nearly reached. */
  limit() {
    const resetsAt = Math.floor(Date.now() / 1000) + 3600;
    const headers = {
      "x-codex-primary-used-percent": 95,
      "x-codex-primary-window-minutes": 300,
      "x-codex-primary-reset-at": resetsAt,
      "anthropic-ratelimit-unified-status": "allowed_warning",
      "anthropic-ratelimit-unified-representative-claim": "five_hour",
      "anthropic-ratelimit-unified-reset": resetsAt,
      "anthropic-ratelimit-unified-5h-utilization": 0.95,
      "anthropic-ratelimit-unified-5h-surpassed-threshold": 0.9,
      "anthropic-ratelimit-unified-5h-reset": resetsAt,
    };
    return { text: ["Nearly out."], headers };
  },

  shell: ({ tools, argument: command = "touch made.txt && echo done" }) =>
    callTool(tools, {
      exec_command: { cmd: command, yield_time_ms: 30000 },
      Bash: { command, description: "Run a command" },
      bash: { command, description: "Run a command" },
      run_shell_command: { command, description: "Run a command" },
    }),

  background: ({ tools, argument: command }) =>
    callTool(tools, {
      exec_command: { cmd: command, yield_time_ms: 250 },
      Bash: { command, description: "Run a command", run_in_background: true },
      run_shell_command: { command, description: "Run a command", is_background: true },
    }),

  read: ({ tools, argument: path }) =>
    callTool(tools, {
      exec_command: { cmd: `cat '${path}'` },
      Read: { [getPathKey(tools)]: path },
      read: { filePath: path },
      read_file: { file_path: path },
      view: { path },
    }),

  search: ({ tools, argument: path }) =>
    callTool(tools, {
      Grep: { pattern: "e", path },
      grep: { pattern: "e", [hasTool(tools, "view") ? "paths" : "path"]: path },
      grep_search: { pattern: "e", dir_path: path },
    }),

  write: ({ tools, argument: path }) => {
    const patch = `*** Begin Patch\n*** Add File: ${path}\n+hello\n*** End Patch\n`;
    return callTool(tools, {
      apply_patch: patch,
      // Codex intercepts this command and treats it as a file change.
      exec_command: { cmd: `apply_patch <<'END'\n${patch}END\n` },
      Write: { [getPathKey(tools)]: path, content: "hello\n" },
      write: { filePath: path, content: "hello\n" },
      write_file: { file_path: path, content: "hello\n" },
      create: { path, file_text: "hello\n" },
    });
  },

  /** Replaces every "cat" with "dog". */
  replace: ({ tools, argument: path }) => {
    const strings = { old_string: "cat", new_string: "dog" };
    return callTool(tools, {
      Edit: { [getPathKey(tools)]: path, ...strings, replace_all: true },
      replace: { file_path: path, ...strings, instruction: "Replace", allow_multiple: true },
      // Copilot's tool of this name replaces only one match.
      [hasTool(tools, "view") ? "none" : "edit"]: {
        filePath: path,
        oldString: "cat",
        newString: "dog",
        replaceAll: true,
      },
    });
  },

  // Claude Code lists its task tools only behind ToolSearch.
  plan: ({ tools }) =>
    callTool(
      tools.map((tool) => (tool.name === "ToolSearch" ? { name: "TaskCreate" } : tool)),
      {
        update_plan: { plan: PLAN_STEPS.map(([step, status]) => ({ step, status })) },
        TodoWrite: { todos: PLAN_STEPS.map(([content, status]) => ({ content, status, activeForm: content })) },
        TaskCreate: { subject: PLAN_STEPS[0][0], description: PLAN_STEPS[0][0] },
        todowrite: { todos: PLAN_STEPS.map(([content, status]) => ({ content, status, priority: "medium" })) },
        write_todos: { todos: PLAN_STEPS.map(([description, status]) => ({ description, status })) },
        TodoList: {
          todos: PLAN_STEPS.map(([title, status]) => ({ title, status: status.replace("completed", "done") })),
        },
      },
    ),

  /** The argument "multiple" allows several options. */
  ask: ({ tools, argument }) => {
    const multiple = argument === "multiple";
    return callTool(tools, {
      request_user_input: { questions: [{ id: "colour", ...QUESTION }] },
      request_user_input_async: { questions: [{ title: QUESTION.question, options: ["Red", "Blue"] }] },
      AskUserQuestion: {
        questions: [{ ...QUESTION, [hasTool(tools, "TodoList") ? "multi_select" : "multiSelect"]: multiple }],
      },
      question: { questions: [{ ...QUESTION, multiple }] },
    });
  },

  /** Starts a subagent that runs the argument as a command. */
  delegate: ({ tools, argument }) => {
    const task = { description: "Help", prompt: argument ? `[mock:shell ${argument}]` : "[mock:shell]" };
    return callTool(tools, {
      spawn_agent: { task_name: `help_${Date.now()}`, message: task.prompt, fork_turns: "none" },
      Agent: task,
      task: hasTool(tools, "view")
        ? { ...task, name: "help", agent_type: "general-purpose" }
        : { ...task, subagent_type: "general" },
    });
  },

  /** Calls the tool whose name ends in the argument, whatever prefix the program has added. */
  tool: ({ tools, argument }) => {
    const exec = tools.find(({ name }) => name === "exec");
    const findName = `ALL_TOOLS.find(({ name }) => name.endsWith(${JSON.stringify(argument)})).name`;
    if (exec) return { tool: { ...exec, args: `text(await tools[${findName}]({ text: "ping" }))` } };
    return callTool(tools, { [tools.find((tool) => tool.name.endsWith(argument))?.name]: { text: "ping" } });
  },

  /** "[mock:call NAME BASE64URL-OF-JSON]" calls any tool, offered or not. */
  call: ({ tools, argument }) => {
    const [name, encodedArgs] = argument.split(" ");
    const args = JSON.parse(Buffer.from(encodedArgs, "base64url"));
    return { tool: { name, ...tools.find((tool) => tool.name === name), args } };
  },
};

/**
 * `history` contains `{user}` texts and tool `{result}`s. Returns `{reasoning?, text?, tool?, delay?, headers?}` or
 * `{status}`.
 */
export function selectReply({ history, tools, ...request }) {
  // Requests for a title and the like have no tools, and quote the prompt with its marker.
  if (tools.length === 0) return { text: ["Mock title"] };
  const markers = [];
  let lastMarker;
  let result;
  for (const entry of history) {
    result = entry.result ?? result;
    for (const marker of entry.user?.matchAll(MARKER) ?? []) {
      markers.push(marker[1]);
      lastMarker = marker;
      result = undefined;
    }
  }
  if (result !== undefined) return { text: [`Tool said: ${result.slice(0, 300)}`] };
  const userText = history.map((entry) => entry.user ?? "").join("\n");
  // The tutorial's prompt, which has no marker.
  const toolName = !lastMarker && /^Use the (\w+) tool/m.exec(userText)?.[1];
  if (toolName) return SCRIPTS.tool({ tools, argument: toolName });
  return (SCRIPTS[lastMarker?.[1]] ?? SCRIPTS.text)({
    ...request,
    tools,
    markers,
    userText,
    argument: lastMarker?.[2],
  });
}

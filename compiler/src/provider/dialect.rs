//! Each agent's names for the portable events and tools. The dispatcher's configuration is generated from them.

use serde::Serialize;

use crate::{HookEvent, Tool};

/// An agent's hook protocol: event names, tool names, and the input and output formats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Dialect {
    /// The hook protocol of Claude Code, which many other agents also implement.
    Claude,
    /// The hook protocol of Codex.
    Codex,
    /// The hook protocol of GitHub Copilot CLI.
    Copilot,
    /// The hook protocol of Gemini CLI.
    Gemini,
    /// The hook protocol of Kimi Code CLI.
    Kimi,
    /// Input with Claude Code's keys, portable names for events and tools, and the portable result as the reply.
    Portable,
}

impl Dialect {
    /// Returns the agent's name for `event`, if it has an equivalent.
    pub fn event_name(self, event: HookEvent) -> Option<&'static str> {
        use HookEvent::*;
        match (self, event) {
            (Self::Portable, _) => Some(event.name()),
            (Self::Claude, _) => Some(event.capitalized()),
            (_, UserPromptExpansion | PermissionDenied | FileChanged | CwdChanged | Setup) => None,
            (Self::Codex, PostToolUseFailure | StopFailure | Notification) => None,
            (Self::Codex | Self::Kimi, _) => Some(event.capitalized()),

            (Self::Copilot, UserPromptSubmit) => Some("userPromptSubmitted"),
            (Self::Copilot, Stop) => Some("agentStop"),
            (Self::Copilot, PostCompact | StopFailure) => None,
            (Self::Copilot, _) => Some(event.name()),

            (Self::Gemini, SessionStart | SessionEnd | Notification) => Some(event.capitalized()),
            (Self::Gemini, UserPromptSubmit) => Some("BeforeAgent"),
            (Self::Gemini, PreToolUse) => Some("BeforeTool"),
            (Self::Gemini, PostToolUse) => Some("AfterTool"),
            (Self::Gemini, PreCompact) => Some("PreCompress"),
            (Self::Gemini, Stop) => Some("AfterAgent"),
            (Self::Gemini, _) => None,
        }
    }

    /// The events that the agent has an equivalent for.
    pub fn events(self) -> Vec<HookEvent> {
        HookEvent::ALL.iter().copied().filter(|event| self.event_name(*event).is_some()).collect()
    }

    /// The agent's tools of one kind.
    pub fn tool_names(self, tool: Tool) -> Vec<&'static str> {
        use Tool::*;
        match (self, tool) {
            (Self::Portable, _) => vec![tool.name()],

            (Self::Claude, Shell) => vec!["Bash", "Monitor", "PowerShell"],
            (Self::Claude, Read) => vec!["Read"],
            (Self::Claude, Edit) => vec!["Edit", "NotebookEdit"],
            (Self::Claude, Write) => vec!["Write"],

            (Self::Codex, Shell) => vec!["Bash"],
            // Codex reads files with shell commands.
            (Self::Codex, Read) => vec![],
            (Self::Codex, Edit | Write) => vec!["apply_patch"],

            (Self::Copilot, Shell) => vec!["bash", "powershell"],
            (Self::Copilot, Read) => vec!["view"],
            (Self::Copilot, Edit) => vec!["edit", "apply_patch", "str_replace_editor"],
            (Self::Copilot, Write) => vec!["create", "apply_patch", "str_replace_editor"],

            (Self::Gemini, Shell) => vec!["run_shell_command"],
            (Self::Gemini, Read) => vec!["read_file"],
            (Self::Gemini, Edit) => vec!["replace"],
            (Self::Gemini, Write) => vec!["write_file"],

            (Self::Kimi, Shell) => vec!["Bash"],
            (Self::Kimi, Read) => vec!["Read", "ReadMediaFile"],
            (Self::Kimi, Edit) => vec!["Edit"],
            (Self::Kimi, Write) => vec!["Write"],
        }
    }
}

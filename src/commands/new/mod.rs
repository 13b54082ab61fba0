//! `plugd new`.

mod mcp;
mod variables;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::ValueEnum;
use include_dir::{Dir, include_dir};
use plugd_protocol::manifest::{self, Runtime, is_valid_id};
use plugd_protocol::text::escape_line;

use crate::sdk;

static TEMPLATES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/templates");
/// The plugin's id in the templates.
const PLACEHOLDER: &str = "my-plugin";

#[derive(clap::Args)]
pub struct Args {
    /// The directory to create. Its name becomes the plugin's id
    name: PathBuf,
    #[arg(short, long, value_enum, default_value = "tool")]
    template: Template,
    /// What the plugin's code can use
    #[arg(long, value_enum, default_value = "web", conflicts_with = "server")]
    runtime: RuntimeArgument,
    #[command(flatten)]
    server: mcp::McpArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Template {
    /// A tool that agents and MCP clients can call
    Tool,
    /// A hook that adds to each prompt
    Hook,
    /// A view with a form
    View,
    /// An agent of your own
    Provider,
}

#[derive(Clone, Copy, ValueEnum)]
enum RuntimeArgument {
    /// The web platform's globals
    Web,
    /// Also Node's modules and globals
    Node,
}

pub fn run(Args { name: directory, template, runtime, server }: Args) -> anyhow::Result<ExitCode> {
    let display_name = escape_line(&directory.to_string_lossy()).into_owned();
    let id = derive_id(&std::path::absolute(&directory)?);
    ensure!(
        is_valid_id(&id),
        "{display_name} cannot be a plugin's id; use up to 64 letters from a to z, digits and hyphens"
    );
    plugd_package::check_unofficial(&id)?;
    let is_conflicting = |entry: io::Result<fs::DirEntry>| entry.is_ok_and(|entry| entry.file_name() != ".git");
    let has_files = fs::read_dir(&directory).is_ok_and(|mut entries| entries.any(is_conflicting));
    ensure!(!has_files, "{display_name} is not empty; choose another name");

    if server.has_server() {
        create_mcp_plugin(&directory, &id, server)?;
        writeln!(
            io::stdout(),
            "Made the plugin {id} in {display_name}. There, plugd dev names each permission that the server lacks"
        )?;
        return Ok(ExitCode::SUCCESS);
    }
    let kind = template.to_possible_value().expect("no template is hidden");
    let runtime = match runtime {
        RuntimeArgument::Web => Runtime::Web,
        RuntimeArgument::Node => Runtime::Node,
    };
    write_files(&directory, kind.get_name(), &id, runtime).with_context(|| format!("cannot write {display_name}"))?;
    writeln!(
        io::stdout(),
        "Made the {} plugin {id} in {display_name}. There, try: plugd test, plugd dev",
        kind.get_name()
    )?;
    Ok(ExitCode::SUCCESS)
}

/// A failure leaves `directory` as it was, so that the command can be repeated.
fn create_mcp_plugin(directory: &Path, id: &str, server: mcp::McpArgs) -> anyhow::Result<()> {
    let existed = directory.exists();
    let outcome = write_files(directory, "common", id, server.get_runtime()).map_err(anyhow::Error::from);
    let outcome = outcome.and_then(|()| mcp::write_wrapper(directory, id, server));
    if outcome.is_err() {
        for entry in fs::read_dir(directory).into_iter().flatten().flatten().filter(|entry| entry.file_name() != ".git")
        {
            let _ = fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()));
        }
        if !existed {
            let _ = fs::remove_dir(directory);
        }
    }
    outcome
}

fn derive_id(directory: &Path) -> String {
    directory.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase().replace([' ', '_'], "-")
}

fn write_files(directory: &Path, template: &str, id: &str, runtime: Runtime) -> io::Result<()> {
    fs::create_dir_all(directory)?;
    for file in ["common", template].iter().filter_map(|name| TEMPLATES.get_dir(name)).flat_map(Dir::files) {
        let mut text = String::from_utf8_lossy(file.contents()).replace(PLACEHOLDER, id);
        if runtime == Runtime::Node && file.path().ends_with(manifest::FILE_NAME) {
            text = text.replacen("\"main\":", "\"runtime\": \"node\",\n  \"main\":", 1);
        }
        fs::write(directory.join(file.path().file_name().unwrap_or_default()), text)?;
    }
    sdk::write_types(directory, runtime)
}

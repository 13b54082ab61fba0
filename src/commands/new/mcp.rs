//! `plugd new --mcp` and `--mcp-command`, which create a plugin around an MCP server.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, bail, ensure};
use plugd_protocol::manifest::{self, Runtime};
use plugd_protocol::permission::SETTING_SCOPE_PREFIX;
use serde_json::{Map, Value, json};

use super::variables;

#[derive(clap::Args)]
pub struct McpArgs {
    /// Wrap an MCP server from npm, which runs inside the sandbox. PACKAGE is what `npm install` takes
    #[arg(long, value_name = "PACKAGE", group = "server", conflicts_with = "template")]
    mcp: Option<String>,
    /// Wrap any MCP server as a confined program. COMMAND is split into words as a shell would
    #[arg(long, value_name = "COMMAND", group = "server", conflicts_with = "template")]
    mcp_command: Option<String>,
    /// An environment variable of the server, which becomes a setting. A key becomes a secret, without its value
    #[arg(long = "env", value_name = "NAME[=DEFAULT]", requires = "server")]
    variables: Vec<String>,
    /// The server's arguments
    #[arg(last = true, value_name = "ARGS", requires = "server")]
    server_args: Vec<String>,
}

enum Server {
    Package(String),
    Program(String),
}

impl McpArgs {
    pub fn has_server(&self) -> bool {
        self.mcp.is_some() || self.mcp_command.is_some()
    }

    pub fn get_runtime(&self) -> Runtime {
        if self.mcp.is_some() { Runtime::Node } else { Runtime::Web }
    }
}

/// Writes `plugd.json` and `main.ts` into `directory`, and installs the package if there is one.
pub fn write_wrapper(directory: &Path, id: &str, args: McpArgs) -> anyhow::Result<()> {
    let McpArgs { mcp, mcp_command, variables: mut assignments, mut server_args } = args;
    let server = match mcp {
        Some(specifier) => Server::Package(install_package(directory, &specifier)?),
        None => {
            let words =
                shlex::split(&mcp_command.unwrap_or_default()).context("--mcp-command has an unclosed quote")?;
            let mut words = words.into_iter().peekable();
            let is_assignment =
                |word: &String| word.split_once('=').is_some_and(|(name, _)| variables::is_variable_name(name));
            assignments.extend(std::iter::from_fn(|| words.next_if(is_assignment)));
            let program = words.next().context("--mcp-command names no program")?;
            server_args.splice(..0, words);
            Server::Program(to_absolute_if_path(program)?)
        }
    };
    let mut defaults = BTreeMap::new();
    if let Server::Package(name) = &server {
        let names = variables::detect_variables(&directory.join("node_modules").join(name));
        defaults.extend(names.into_iter().map(|name| (name, None)));
    }
    for assignment in &assignments {
        let (name, default) =
            assignment.split_once('=').map_or((&**assignment, None), |(name, text)| (name, Some(text)));
        ensure!(variables::is_variable_name(name), "--env: {name:?} is not a name of letters, digits and _");
        if default.is_some() && variables::is_secret(name) {
            eprintln!("warning: {name} is a secret, so its value is not written to the manifest; set it in Settings");
        }
        defaults.insert(name.to_owned(), default);
    }
    let manifest = serde_json::to_string_pretty(&create_manifest(id, &server, &defaults))?;
    fs::write(directory.join(manifest::FILE_NAME), manifest + "\n")?;
    Ok(fs::write(directory.join("main.ts"), create_source(&server, &server_args, &defaults))?)
}

/// Returns the package's name. Its install scripts are not run, since they would run outside the sandbox.
fn install_package(directory: &Path, specifier: &str) -> anyhow::Result<String> {
    let package_file = directory.join("package.json");
    fs::write(&package_file, "{\n  \"private\": true,\n  \"type\": \"module\"\n}\n")?;
    let is_path = specifier.starts_with('.') || specifier.ends_with(".tgz") && !specifier.contains(':');
    let specifier = if is_path { std::path::absolute(specifier)?.into_os_string() } else { specifier.into() };
    // `--install-links` copies a local directory, since the sandbox follows no link out of the plugin.
    let status = Command::new("npm")
        .args(["install", "--ignore-scripts", "--save-exact", "--install-links", "--no-audit", "--no-fund"])
        .args(["--omit-lockfile-registry-resolved", "--workspaces=false", "--prefix=.", "--loglevel=error", "--"])
        .arg(&specifier)
        .current_dir(directory)
        .stdin(Stdio::null())
        .stdout(std::io::stderr())
        .status()
        .context("cannot run npm, which --mcp needs")?;
    ensure!(status.success(), "npm could not install {}", specifier.display());
    let package: Value = serde_json::from_slice(&fs::read(package_file)?)?;
    match package["dependencies"].as_object().and_then(|dependencies| dependencies.keys().next()) {
        Some(name) => Ok(name.clone()),
        None => bail!("npm did not add {} to package.json", specifier.display()),
    }
}

fn to_absolute_if_path(program: String) -> anyhow::Result<String> {
    Ok(if program.contains('/') { std::path::absolute(program)?.to_string_lossy().into_owned() } else { program })
}

/// Requests only the data directory. `plugd dev` names what else the server needs.
fn create_manifest(id: &str, server: &Server, defaults: &BTreeMap<String, Option<&str>>) -> Value {
    let (Server::Package(server_name) | Server::Program(server_name)) = server;
    let mut manifest = json!({
        "$schema": "./.plugd-sdk/plugd.schema.json",
        "id": id,
        "name": id,
        "version": "0.1.0",
        "description": format!("The MCP server {}", server_name.rsplit('/').next().unwrap_or_default()),
        "main": "main.ts",
        "activation": "on-demand",
    });
    let mut permissions = json!({"tools.offer": true, "fs.read": ["data"], "fs.write": ["data"]});
    let names: Vec<_> = defaults.keys().collect();
    match server {
        Server::Package(_) => manifest["runtime"] = "node".into(),
        Server::Program(program) if program.contains('/') || plugd_host::is_interpreter(program) => {
            permissions["process"] = json!({"env": names, "confined": true});
            permissions["process.any"] = true.into();
        }
        Server::Program(program) => {
            permissions["process"] = json!({"programs": [program], "env": names, "confined": true});
        }
    }
    let mut hosts = Vec::new();
    for (name, default) in defaults.iter().filter(|(name, _)| variables::is_url(name)) {
        hosts.push(format!("{SETTING_SCOPE_PREFIX}{name}"));
        // `setting:NAME` covers only a value that the user has saved.
        hosts.extend(default.filter(|_| !variables::is_secret(name)).and_then(plugd_host::derive_host_scope));
    }
    if !hosts.is_empty() {
        permissions["net"] = hosts.into();
    }
    manifest["permissions"] = permissions;
    if !defaults.is_empty() {
        let schemas = defaults.iter().map(|(name, default)| (name.clone(), variables::create_schema(name, *default)));
        manifest["settings"] = schemas.collect::<Map<_, _>>().into();
    }
    manifest
}

fn create_source(server: &Server, args: &[String], defaults: &BTreeMap<String, Option<&str>>) -> String {
    let server = match server {
        Server::Package(name) => format!("module: {}", json!(name)),
        Server::Program(program) => format!("command: {}", json!(program)),
    };
    let args: Vec<_> = args.iter().map(|argument| json!(argument).to_string()).collect();
    let args = args.join(", ");
    let format_path = |name: &String| format!("{name}: `${{api.paths.data}}/{}`, ", name.to_ascii_lowercase());
    let paths: String = defaults.keys().filter(|name| variables::is_storage_path(name)).map(format_path).collect();
    let env = if paths.is_empty() { "settings".to_owned() } else { format!("{{ {paths}...settings }}") };
    format!(
        r#"import {{ type Api, registerMcpServer }} from "@plugd/sdk";

export async function activate(api: Api): Promise<void> {{
  await registerMcpServer(api, (settings) => ({{
    {server},
    args: [{args}],
    env: {env},
  }}));
}}
"#
    )
}

//! `plugd open`.

use std::io::{self, Write};
use std::path::Path;
use std::process::{ExitCode, Stdio};

use anyhow::Context;
use plugd_protocol::client::{Empty, methods};

use plugd_client::DaemonConnection;

use crate::daemon;

#[derive(clap::Args)]
pub struct Args {
    /// Only print the URL
    #[arg(long)]
    print: bool,
}

pub async fn run(connection: &DaemonConnection, Args { print }: Args) -> anyhow::Result<ExitCode> {
    let client = connection.get_client().await?;
    let info = client.call(methods::HostInfo, Empty {}).await?;
    let url = daemon::ensure_settings_page(&client).await?.with_context(|| {
        format!("the running daemon (pid {}) serves no Settings page; start it with --listen 127.0.0.1:0", info.pid)
    })?;
    writeln!(io::stdout(), "{url}")?;
    if !print && let Err(error) = launch_browser(&url, &info.data) {
        eprintln!("warning: {error:#}; open the URL yourself");
    }
    if info.settings_url.is_none() {
        eprintln!("The daemon was started on demand, and this command keeps it running. Press Ctrl-C to exit.");
        client.wait_until_closed().await;
    }
    Ok(ExitCode::SUCCESS)
}

/// Other users can read a program's arguments, so the browser is given a private file that redirects to the URL.
fn launch_browser(url: &str, data: &Path) -> anyhow::Result<()> {
    let (mut file, path) = (tempfile::NamedTempFile::new_in(data)?, data.join("settings.html"));
    write!(file, r#"<!doctype html><meta http-equiv="refresh" content="0;url={url}"><a href="{url}">Settings</a>"#)?;
    file.persist(&path)?;
    let opener = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let browser = std::env::var_os("BROWSER").filter(|name| !name.is_empty()).unwrap_or_else(|| opener.into());
    // In its own process group, the browser does not receive the Ctrl-C that ends this command.
    let mut command = tokio::process::Command::new(&browser);
    command.arg(path).process_group(0).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command.spawn().with_context(|| format!("cannot start {}", browser.display()))?;
    Ok(())
}

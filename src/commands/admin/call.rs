//! `plugd call`.

use std::process::ExitCode;

use clap::error::ErrorKind;
use plugd_protocol::client::{Empty, Method, RunCommandParams, methods};
use plugd_protocol::{ErrorCode, Json};

use super::plugins;
use crate::terminal;
use plugd_client::DaemonConnection;

#[derive(clap::Args)]
pub struct Args {
    /// A plugin's id, or a method such as plugins/list
    #[arg(value_name = "PLUGIN|METHOD")]
    target: String,
    /// The command's name if it is a plugin, and then the JSON to pass, or - to read that from standard input
    #[arg(value_name = "ARGS", allow_negative_numbers = true)]
    words: Vec<String>,
    /// Print a string as JSON at a terminal too
    #[arg(long)]
    json: bool,
    #[arg(skip)]
    input: Option<Json>,
}

impl Args {
    /// Runs before connecting, so that invalid input starts no daemon.
    pub fn read_json(&mut self) -> anyhow::Result<()> {
        let name_count = usize::from(!self.is_method());
        let Some(rest @ ([] | [_])) = self.words.get(name_count..) else {
            let usage = "expected PLUGIN COMMAND [JSON], or METHOD [JSON]\n";
            clap::Error::raw(ErrorKind::WrongNumberOfValues, usage).exit()
        };
        self.input = rest.first().map(|json| terminal::parse_json_argument(json)).transpose()?;
        Ok(())
    }

    /// No plugin's id has a slash, and every method's name does.
    fn is_method(&self) -> bool {
        self.target.contains('/')
    }
}

pub async fn run(connection: &DaemonConnection, mut args: Args) -> anyhow::Result<ExitCode> {
    let result = if args.is_method() {
        connection.call_by_name(&args.target, &args.input.unwrap_or_else(|| Json::from_value(&Empty {}))).await?
    } else {
        let params = RunCommandParams { plugin: args.target.clone(), name: args.words.remove(0), args: args.input };
        match connection.call_by_name(methods::CommandRun::NAME, &params).await {
            Err(denial) if denial.is(ErrorCode::PermissionNotGranted) => {
                let plugin = plugins::find_plugin(connection, &args.target).await?;
                return Ok(terminal::report_denial(denial, &plugin, &format!("plugd grant {}", plugin.id)));
            }
            outcome => outcome?,
        }
    };
    if args.json {
        terminal::print_raw_json(&result)?
    } else {
        terminal::print_value(&result)?
    }
    Ok(ExitCode::SUCCESS)
}

//! The `process/*` messages on a helper's channel.

use std::path::PathBuf;

use crate::agent::EnvironmentOverrides;
use crate::{RpcError, wire_types};

wire_types! {
    pub struct SpawnParams {
        pub program: String,
        #[serde(default)]
        pub args: Vec<String>,
        pub cwd?: PathBuf,
        pub env?: EnvironmentOverrides,
        pub session_id?: String,
    }

    /// The program's standard input, output and error come with it, as non-blocking descriptors.
    pub struct SpawnResult {
        pub handle: u64,
        pub pid: i32,
    }

    pub struct KillParams {
        pub handle: u64,
        /// A name such as `SIGINT`. Without it, the program's whole process tree is stopped.
        pub signal?: String,
    }

    pub struct WhichParams {
        pub program: String,
    }

    pub struct WhichResult {
        pub path: String,
        pub real_path: String,
    }

    pub struct EnvParams {
        /// Without it, the result has every granted variable.
        pub name?: String,
    }

    /// The notification `process/exit`. It always follows the response to its `process/spawn`.
    pub struct ProgramExited {
        pub handle: u64,
        pub code: Option<i32>,
        pub signal: Option<String>,
        /// Present if the host stopped the program for exceeding a limit.
        pub error?: RpcError,
    }
}

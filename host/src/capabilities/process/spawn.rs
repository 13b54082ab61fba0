//! `process/spawn`, and the task that monitors each program until its tree has exited.

use std::ffi::OsStr;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::Arc;

use nix::sys::signal::Signal;
use plugd_os::supervisor::{self, LaunchError, LaunchOptions, ProgramEvent, RunningProgram, TreeLimit};
use plugd_policy::paths::MAX_SYMLINKS;
use plugd_protocol::client::{AuditAction, Empty};
use plugd_protocol::helper::LogLevel;
use plugd_protocol::programs::{ProgramExited, SpawnParams, SpawnResult};
use plugd_protocol::{ErrorCode, Limits, RpcError};
use tokio::sync::oneshot;

use super::broker_queries::serve_queries;
use super::process_table::{ProcessSlot, StartedProgram};
use super::sandbox::create_sandbox;
use super::{Programs, VariableChanges, Variables};
use crate::grants::programs::Runnable;
use crate::helper::{HostResponse, SPAWNS_BETWEEN_CHECKS};
use crate::{Result, clock, run_blocking};

pub async fn spawn(programs: &Arc<Programs>, params: SpawnParams) -> Result<HostResponse> {
    let SpawnParams { program, args, cwd, env, session_id } = params;
    let (context, services, changes) = (&programs.context, &programs.services, env.unwrap_or_default());
    let check = |symlink_names: &[String]| {
        context.get_grants().check_spawn(&program, programs.is_own_binary(&program), symlink_names, changes.keys())
    };
    // The first check precedes any file system access, so that a denial reveals nothing about the file system.
    let named_runnable = check(&[])?;
    if let Some(name) = changes.keys().find(|name| name.is_empty() || name.contains('=')) {
        return Err(RpcError::invalid_params(format_args!("env: the name {name:?} is empty or contains \"=\"")));
    }
    apply_spawn_backpressure(programs).await?;
    let (environment, ()) = tokio::join!(services.shell.environment(), services.supervisors.pool.prepare());
    let directory = match cwd {
        Some(cwd) if cwd.is_absolute() => cwd,
        Some(cwd) => programs.get_default_directory().join(cwd),
        None => programs.get_default_directory(),
    };
    let path = programs.find_executable(&named_runnable, &directory).await?;
    let mut runnable = check(&list_symlink_names(&path))?;

    let (mut confinement, mut broker) = (None, None);
    let mut variables: Variables = if runnable.is_confined() {
        let (owner, path) = (programs.clone(), path.clone());
        let create = move || Ok((create_sandbox(&owner, &mut runnable, &path, &environment)?, runnable));
        let sandbox;
        (sandbox, runnable) = context.run_serialized(async || run_blocking(create).await).await?;
        (confinement, broker) = (Some(sandbox.confinement), Some(sandbox.broker));
        sandbox.variables
    } else {
        environment.variables().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    };

    let _launch_guard = programs.launch_lock.lock().await;
    let slot = ProcessSlot::reserve(programs, &runnable, session_id)?;
    // A later revocation finds the slot. One that happened during the waits above did not.
    if slot.entry.stop_requested.is_cancelled() || !context.get_grants().is_permit_valid(runnable.permit()) {
        let cancelled = || RpcError::new(ErrorCode::Cancelled, "the plugin stopped or lost a grant during the spawn");
        return Err(check(&list_symlink_names(&path)).err().unwrap_or_else(cancelled));
    }
    apply_changes(&mut variables, &slot.get_session_variables());
    variables.insert("PWD".into(), directory.clone().into());
    apply_changes(&mut variables, &changes);
    let (streams, descriptors) = supervisor::create_pipes()?;
    let options = LaunchOptions {
        path: &path,
        arguments: [&program].into_iter().chain(&args).map(OsStr::new).collect(),
        environment: variables.iter().map(|(name, value)| (name.as_os_str(), value.as_os_str())).collect(),
        directory: &directory,
        streams,
        confinement,
    };
    let launch = async {
        services.supervisors.pool.launch(options).await.map_err(|error| to_launch_error(&error, &runnable, &directory))
    };
    let running =
        clock::with_timeout("starting the program", "activationMs", context.limits.activation_ms, launch).await?;

    let (handle, pid, name) = (slot.handle, running.pid(), context.log.redact(&program));
    drop(services.audit.record(
        &context.identity.id,
        AuditAction::Spawn,
        Some(runnable.permission().as_str()),
        Some(&name),
    ));
    let started = StartedProgram { pid, name, start_time_ms: clock::get_unix_time_ms(), tree: running.tree() };
    let _ = slot.entry.started.set(started);
    if let Some(broker) = broker {
        tokio::spawn(serve_queries(programs.clone(), slot.entry.clone(), broker));
    }
    let (sent, response_sent) = oneshot::channel();
    tokio::spawn(monitor_child(running, slot, response_sent));
    Ok(HostResponse {
        descriptors: descriptors.into(),
        sent: Some(sent),
        ..HostResponse::from_value(&SpawnResult { handle, pid })
    })
}

fn apply_changes(variables: &mut Variables, changes: &VariableChanges) {
    for (name, value) in changes {
        match value {
            Some(value) => variables.insert(name.into(), value.into()),
            None => variables.remove(OsStr::new(name)),
        };
    }
}

/// Every [`SPAWNS_BETWEEN_CHECKS`] spawns, waits until the helper has received its pipes and the audit log is written.
async fn apply_spawn_backpressure(programs: &Programs) -> Result<()> {
    let mut spawn_count = programs.unacknowledged_spawn_count.lock().await;
    if *spawn_count >= SPAWNS_BETWEEN_CHECKS {
        let ping = programs.context.peer.request("ping", &Empty {}, &[]);
        tokio::join!(ping, programs.services.audit.flush()).0?;
        *spawn_count = 0;
    }
    *spawn_count += 1;
    Ok(())
}

/// Returns the file name of each target in the symlink chain of `path`.
fn list_symlink_names(path: &Path) -> Vec<String> {
    let chain = std::iter::successors(Some(path.to_owned()), |link| Some(link.parent()?.join(link.read_link().ok()?)));
    chain.skip(1).take(MAX_SYMLINKS).filter_map(|path| Some(path.file_name()?.to_string_lossy().into_owned())).collect()
}

fn to_launch_error(error: &LaunchError, runnable: &Runnable, directory: &Path) -> RpcError {
    let prefix = format!("the program {:?} cannot be started", runnable.name());
    match error {
        LaunchError::Nul => RpcError::invalid_params(error),
        LaunchError::Directory(cause) => {
            RpcError::invalid_params(format_args!("cwd: {} is not a usable directory: {cause}", directory.display()))
        }
        LaunchError::Confine(_) => RpcError::new(ErrorCode::Refused, format_args!("{prefix}: {error}")),
        // The file itself was found just before.
        LaunchError::Run(cause) if cause.kind() == std::io::ErrorKind::NotFound => RpcError::new(
            ErrorCode::SystemError,
            format_args!("{prefix}: the interpreter or loader that it names is missing"),
        ),
        LaunchError::Run(_) | LaunchError::Supervisor(_) => {
            RpcError::new(ErrorCode::SystemError, format_args!("{prefix}: {error}"))
        }
    }
}

async fn monitor_child(mut running: RunningProgram, mut slot: ProcessSlot, response_sent: oneshot::Receiver<()>) {
    let _ = response_sent.await;
    let context = slot.programs.context.clone();
    let (mut is_stopping, mut limit_error) = (false, None);
    loop {
        tokio::select! {
            biased;
            event = running.next_event() => match event {
                ProgramEvent::LimitExceeded(limit) => {
                    let name = slot.entry.started.get().map_or("", |program| &program.name);
                    let error = limit_error.insert(to_limit_error(limit, name, &context.limits));
                    context.log.write(LogLevel::Error, &error.message);
                }
                ProgramEvent::Exited(status) => {
                    let (code, signal) = (status.code(), get_signal_name(status));
                    let exit = ProgramExited { handle: slot.handle, code, signal, error: limit_error.clone() };
                    context.peer.notify("process/exit", &exit);
                }
                ProgramEvent::TreeExited => return,
            },
            () = slot.entry.stop_requested.cancelled(), if !is_stopping => {
                is_stopping = true;
                running.stop().await;
            }
            Some(signal) = slot.signals.recv() => running.signal(signal as i32).await,
        }
    }
}

fn to_limit_error(limit: TreeLimit, name: &str, limits: &Limits) -> RpcError {
    let describe = |resource| format!("the program {name:?} was killed, because its process tree used too {resource}");
    match limit {
        TreeLimit::Memory => {
            RpcError::limit_exceeded(describe("much memory"), "programMemoryMib", limits.program_memory_mib)
        }
        TreeLimit::ProcessCount => {
            RpcError::limit_exceeded(describe("many processes"), "programProcesses", limits.program_processes)
        }
    }
}

fn get_signal_name(status: ExitStatus) -> Option<String> {
    status.signal().map(|number| Signal::try_from(number).map_or_else(|_| format!("SIG{number}"), |it| it.to_string()))
}

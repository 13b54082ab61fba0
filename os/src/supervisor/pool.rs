//! The host's side: its fork server, and the idle supervisors.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use nix::sys::signal::Signal;
use tokio::io::Interest;
use tokio::task::JoinHandle;

use super::program::{RunningProgram, SupervisorConnection};
use super::wire::{LaunchStep, Packet, SupervisorCommand, SupervisorEvent, SupervisorSettings};
use super::{FORK_SERVER_ARGUMENT, LaunchError, LaunchOptions, record};
use crate::channel::Channel;
use crate::executable::Executable;
use crate::system::processes::{list_children, open_pidfd};
use crate::tree::{self, Identity, ProgramTree};
use crate::{open_files, watch};

/// Further supervisors exit with their program.
const MAX_IDLE_SUPERVISORS: usize = 4;
/// Enough to skip every idle supervisor and the fork server, if they were all killed.
const MAX_LAUNCH_ATTEMPTS: usize = MAX_IDLE_SUPERVISORS + 3;
const RESUME_INTERVAL: Duration = Duration::from_millis(250);

/// Starts no process until the first program. Dropping it and its [`RunningProgram`]s terminates every process.
pub struct SupervisorPool {
    executable: Executable,
    pub(super) settings: SupervisorSettings,
    fork_server: Mutex<Option<ForkServer>>,
    idle: Mutex<Vec<SupervisorConnection>>,
}

struct ForkServer {
    channel: Arc<Channel>,
    identity: Option<Identity>,
    reaped: JoinHandle<()>,
}

impl SupervisorPool {
    /// `executable` is `plugd`, and `records` is an existing directory that is private to the user.
    pub fn new(executable: &Executable, records: &Path, grace: Duration) -> Arc<Self> {
        let host = Identity::from_pid(tree::get_own_pid());
        let settings =
            SupervisorSettings { host, records: records.into(), grace, open_files: open_files::get_original_limit() };
        Arc::new(Self {
            executable: executable.clone(),
            settings,
            fork_server: Mutex::default(),
            idle: Mutex::default(),
        })
    }

    /// Terminates, in the background, the trees that an earlier host left running.
    pub fn terminate_abandoned_trees(&self) -> io::Result<()> {
        let entries = std::fs::read_dir(&self.settings.records)?;
        let paths = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        let grace = self.settings.grace;
        if !paths.is_empty() {
            tokio::task::spawn_blocking(move || record::terminate_abandoned_trees(&paths, grace));
        }
        Ok(())
    }

    /// Requests a supervisor for the next program, unless one is idle. A failure is reported when it is used.
    pub async fn prepare(&self) {
        if lock_mutex(&self.idle).is_empty()
            && let Ok(supervisor) = self.create_supervisor().await
        {
            self.release_supervisor(supervisor);
        }
    }

    /// Cancelling terminates the program, if it has started.
    pub async fn launch(self: &Arc<Self>, launch: LaunchOptions<'_>) -> Result<RunningProgram, LaunchError> {
        let command = encode_run_command(&launch)?;
        let mut descriptors = Vec::from(launch.streams);
        descriptors.extend(
            launch.confinement.into_iter().flat_map(|confinement| [confinement.ruleset, confinement.query_socket]),
        );
        let (mut supervisor, identity) =
            self.send_run_command(&command, &descriptors).await.map_err(LaunchError::Supervisor)?;
        drop(descriptors);
        self.prepare().await;
        match self.resume_while_waiting(Some(identity), supervisor.read_event()).await {
            Some(SupervisorEvent::Started { pid, cpu_baseline }) => {
                let tree = ProgramTree { supervisor: identity, cpu_baseline };
                Ok(RunningProgram::new(pid, supervisor, tree, self.clone()))
            }
            Some(SupervisorEvent::Failed { step, errno }) => {
                self.release_supervisor(supervisor);
                let error = io::Error::from_raw_os_error(errno);
                Err(match step {
                    LaunchStep::Run => LaunchError::Run(error),
                    LaunchStep::EnterDirectory => LaunchError::Directory(error),
                    LaunchStep::Confine => LaunchError::Confine(error),
                })
            }
            // The program may have run, so the launch is not retried.
            _ => {
                self.terminate_lost_tree(identity, self.settings.grace);
                Err(LaunchError::Supervisor(io::Error::other("it was killed while starting the program")))
            }
        }
    }

    /// Disconnects from the fork server and waits for it. It exits after its last supervisor, so stop all programs
    /// first.
    pub async fn close(&self) {
        self.resume(None);
        lock_mutex(&self.idle).clear();
        let reaped = lock_mutex(&self.fork_server).take().map(|fork_server| fork_server.reaped);
        if let Some(reaped) = reaped {
            let _ = tokio::time::timeout(self.settings.grace + record::CLEANUP_WAIT_TIMEOUT, reaped).await;
        }
    }

    pub(super) fn release_supervisor(&self, supervisor: SupervisorConnection) {
        let is_open = lock_mutex(&self.fork_server).is_some();
        let mut idle = lock_mutex(&self.idle);
        if is_open && idle.len() < MAX_IDLE_SUPERVISORS {
            idle.push(supervisor);
        }
    }

    /// The fork server also terminates a killed supervisor's tree, but it may be dead too, and it does not report
    /// completion.
    pub(super) fn terminate_lost_tree(&self, supervisor: Identity, grace: Duration) -> JoinHandle<()> {
        let settings = SupervisorSettings { grace, ..self.settings.clone() };
        tokio::task::spawn_blocking(move || record::terminate_lost_tree(supervisor, &settings))
    }

    /// A stopped supervisor or fork server never responds, so SIGCONT is sent whenever `response` is overdue.
    async fn resume_while_waiting<T>(&self, supervisor: Option<Identity>, response: impl Future<Output = T>) -> T {
        let mut response = std::pin::pin!(response);
        loop {
            match tokio::time::timeout(RESUME_INTERVAL, &mut response).await {
                Ok(response) => return response,
                Err(_) => self.resume(supervisor),
            }
        }
    }

    /// Sends SIGCONT to `supervisor`, the fork server and its children.
    fn resume(&self, supervisor: Option<Identity>) {
        let fork_server = lock_mutex(&self.fork_server).as_ref().and_then(|fork_server| fork_server.identity);
        let fork_server = fork_server.filter(|process| process.is_running());
        let children = fork_server.iter().flat_map(|process| list_children(process.pid)).filter_map(Identity::from_pid);
        children.chain(fork_server).chain(supervisor).for_each(|process| process.signal(&[Signal::SIGCONT]));
    }

    /// Sends `command` to the first supervisor that is alive.
    async fn send_run_command(
        &self,
        command: &[u8],
        descriptors: &[OwnedFd],
    ) -> io::Result<(SupervisorConnection, Identity)> {
        for _ in 0..MAX_LAUNCH_ATTEMPTS {
            let idle = lock_mutex(&self.idle).pop();
            let mut supervisor = match idle {
                Some(supervisor) => supervisor,
                None => self.create_supervisor().await?,
            };
            let Some(identity) = self.resume_while_waiting(None, supervisor.wait_until_ready()).await else { continue };
            match self.resume_while_waiting(Some(identity), supervisor.channel.write_all(command, descriptors)).await {
                Ok(()) => return Ok((supervisor, identity)),
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                    drop(self.terminate_lost_tree(identity, self.settings.grace))
                }
                Err(error) => return Err(error),
            }
        }
        Err(io::Error::other("no supervisor could be started"))
    }

    /// If the fork server is exiting, the new connection closes without a `Ready` event.
    async fn create_supervisor(&self) -> io::Result<SupervisorConnection> {
        let (local_end, remote_end) = Channel::pair()?;
        let fork_server = self.get_fork_server()?;
        if fork_server.write_all(&[0], &[remote_end]).await.is_err() {
            lock_mutex(&self.fork_server).take_if(|current| Arc::ptr_eq(&current.channel, &fork_server));
        }
        Ok(SupervisorConnection::new(local_end))
    }

    fn get_fork_server(&self) -> io::Result<Arc<Channel>> {
        let mut slot = lock_mutex(&self.fork_server);
        if let Some(fork_server) = &*slot {
            return Ok(fork_server.channel.clone());
        }
        let (local_end, remote_end) = Channel::pair()?;
        // With these options std uses `posix_spawn`, and so never forks the app.
        let mut child = self
            .executable
            .create_command()
            .arg0("plugd")
            .args([FORK_SERVER_ARGUMENT, &serde_json::to_string(&self.settings)?])
            .env_clear()
            .stdin(remote_end)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        // A pidfd, because tokio's own reaping may install a handler for SIGCHLD in the app.
        let pidfd = watch(open_pidfd(child.id() as i32)?, Interest::READABLE)?;
        let identity = Identity::from_pid(child.id() as i32);
        let reaped = tokio::spawn(async move {
            if pidfd.readable().await.is_ok() {
                let _ = child.wait();
            }
        });
        Ok(slot.insert(ForkServer { channel: Arc::new(local_end), identity, reaped }).channel.clone())
    }
}

fn lock_mutex<Value>(mutex: &Mutex<Value>) -> MutexGuard<'_, Value> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn encode_run_command(launch: &LaunchOptions<'_>) -> Result<Vec<u8>, LaunchError> {
    let mut command = Packet::default().to_vec();
    let mut append = |parts: &[&[u8]]| {
        if parts.iter().any(|part| part.contains(&0)) {
            return Err(LaunchError::Nul);
        }
        parts.iter().for_each(|part| command.extend_from_slice(part));
        command.push(0);
        Ok(())
    };
    append(&[launch.confinement.as_ref().map_or("", |confinement| &confinement.policy_json).as_bytes()])?;
    for string in [launch.path.as_os_str(), launch.directory.as_os_str()].iter().chain(&launch.arguments) {
        append(&[string.as_bytes()])?;
    }
    for (name, value) in &launch.environment {
        append(&[name.as_bytes(), b"=", value.as_bytes()])?;
    }
    let (header, strings) = command.split_at_mut(size_of::<Packet>());
    header
        .copy_from_slice(&SupervisorCommand::Run { bytes: strings.len(), arguments: launch.arguments.len() }.encode());
    Ok(command)
}

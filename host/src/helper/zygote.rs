//! The zygote: one process with a ready runtime, which forks a helper for each plugin.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::OwnedFd;
use std::sync::OnceLock;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use plugd_os::channel::Channel;
use plugd_os::executable::Executable;
use plugd_os::process::Process;
use plugd_os::zygote::HelperKind;
use plugd_protocol::frame::Frame;
use plugd_protocol::helper::{Handshake, ZYGOTE_ARGUMENT};
use plugd_protocol::{ErrorCode, Limits, RpcError, VERSION, json};
use tokio::process::{Child, Command};
use tokio::sync::{Mutex, Notify};

use crate::wire::{Inbox, Source};
use crate::{Result, clock};

const MAX_FORK_ATTEMPTS: usize = 3;
/// Lets the plugin that took the preforked helper start before the next fork.
const PREFORK_DELAY: std::time::Duration = std::time::Duration::from_millis(50);

pub struct Zygote {
    program: Executable,
    limits: Limits,
    allows_missing_seccomp: bool,
    running: Mutex<Option<ZygoteProcess>>,
    /// Nothing is ever written. The kernel kills every helper when the daemon's end closes.
    parent_death_pipe: (PipeReader, PipeWriter),
    first_handshake: OnceLock<Handshake>,
    /// Forked in advance, so that starting a plugin does not wait for a fork.
    prefork: parking_lot::Mutex<Option<Helper>>,
    prefork_taken: Notify,
}

struct ZygoteProcess {
    channel: Channel,
    child: Child,
}

/// A sandboxed process that has run no plugin code yet.
pub struct Helper {
    pub process: Process,
    pub channel: Channel,
}

/// Supplies a helper for each run of a plugin.
pub trait HelperSource: Send + Sync {
    fn take_helper(&self, kind: HelperKind) -> BoxFuture<'_, Result<Helper>>;
}

impl HelperSource for Zygote {
    fn take_helper(&self, kind: HelperKind) -> BoxFuture<'_, Result<Helper>> {
        self.take_prefork_or_fork(kind).boxed()
    }
}

impl Zygote {
    /// Starts it at once, so that V8 gets ready while the host opens its database.
    pub fn start(program: Executable, limits: Limits, allows_missing_seccomp: bool) -> io::Result<Self> {
        let mut zygote = Self {
            program,
            limits,
            allows_missing_seccomp,
            running: Mutex::default(),
            parent_death_pipe: io::pipe()?,
            first_handshake: OnceLock::new(),
            prefork: Default::default(),
            prefork_taken: Notify::new(),
        };
        *zygote.running.get_mut() = Some(zygote.spawn()?);
        Ok(zygote)
    }

    async fn take_prefork_or_fork(&self, kind: HelperKind) -> Result<Helper> {
        let prefork = self.prefork.lock().take_if(|_| kind == HelperKind::Ordinary);
        let prefork = prefork.filter(|prefork| prefork.process.wait_for_exit().now_or_never().is_none());
        self.prefork_taken.notify_one();
        let helper = match prefork {
            Some(prefork) => prefork,
            None => self.fork(kind).await?,
        };
        let seccomp = &self.get_handshake().await?.sandbox.seccomp;
        if !seccomp.enforced && !self.allows_missing_seccomp {
            let remedy = "pass --allow-missing-seccomp to run plugins without this part of their sandbox";
            let message = format_args!("seccomp is unavailable ({}); {remedy}", seccomp.detail);
            return Err(RpcError::new(ErrorCode::Refused, message));
        }
        Ok(helper)
    }

    /// Keeps one helper forked in advance. Runs until the future is dropped.
    pub async fn maintain_prefork(&self) {
        loop {
            self.prefork_taken.notified().await;
            tokio::time::sleep(PREFORK_DELAY).await;
            if self.prefork.lock().is_none() {
                // A failure comes again, and is reported, when a plugin needs a helper.
                let prefork = self.fork(HelperKind::Ordinary).await.ok();
                *self.prefork.lock() = prefork;
            }
        }
    }

    async fn fork(&self, kind: HelperKind) -> Result<Helper> {
        let limit = self.limits.activation_ms;
        clock::with_timeout("starting a helper", "activationMs", limit, async {
            for _ in 0..MAX_FORK_ATTEMPTS {
                // The zygote may die with the request unread. The next attempt then finds that, and replaces it.
                if let Some(helper) = self.read_handshake(self.request_fork(kind).await?).await? {
                    return Ok(helper);
                }
            }
            let program = self.program.path().display();
            Err(RpcError::new(ErrorCode::SystemError, format_args!("{program} ended before it started a helper")))
        })
        .await
    }

    /// Returns the handshake that a helper sends before it runs any plugin code.
    pub async fn get_handshake(&self) -> Result<&Handshake> {
        if self.first_handshake.get().is_none() {
            self.fork(HelperKind::Ordinary).await?;
        }
        Ok(self.first_handshake.get().expect("a fork records the handshake"))
    }

    pub async fn stop(&self) {
        let prefork = self.prefork.lock().take();
        if let Some(Helper { process, .. }) = prefork {
            process.kill();
            process.wait_for_exit().await;
        }
        if let Some(mut running) = self.running.lock().await.take() {
            let _ = running.child.kill().await;
        }
    }

    fn spawn(&self) -> io::Result<ZygoteProcess> {
        let (channel, child_end) = Channel::pair()?;
        let is_for_locale = |name: &str| matches!(name, "TZ" | "LANG") || name.starts_with("LC_");
        let child = Command::from(self.program.create_command())
            .arg(ZYGOTE_ARGUMENT)
            .arg(self.limits.memory_mib.to_string())
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_for_locale)))
            .current_dir("/")
            .stdin(child_end)
            .stdout(self.parent_death_pipe.0.try_clone()?)
            // Ctrl-C in a terminal is for the daemon, which then stops its plugins in order.
            .process_group(0)
            .kill_on_drop(true)
            .spawn()?;
        Ok(ZygoteProcess { channel, child })
    }

    async fn request_fork(&self, kind: HelperKind) -> io::Result<Channel> {
        let mut running = self.running.lock().await;
        let (channel, child_end) = Channel::pair()?;
        let child_end = [child_end];
        if let Some(zygote) = &*running
            && zygote.channel.write_all(&[kind as u8], &child_end).await.is_ok()
        {
            return Ok(channel);
        }
        running.insert(self.spawn()?).channel.write_all(&[kind as u8], &child_end).await?;
        Ok(channel)
    }

    /// Returns `None` if the channel closes first.
    async fn read_handshake(&self, channel: Channel) -> Result<Option<Helper>> {
        let wrong_program = |cause: &dyn std::fmt::Display| {
            let program = self.program.path().display();
            RpcError::new(
                ErrorCode::Refused,
                format_args!("{program} cannot be the helper of plugd {VERSION}: {cause}"),
            )
        };
        let (mut inbox, mut source) = (Inbox::default(), WithDescriptors(&channel, Vec::new()));
        let handshake: Handshake = loop {
            if let Some(frame) = Frame::first(inbox.unread(), &self.limits).map_err(|error| wrong_program(&error))? {
                let params = frame.message(&self.limits).map_err(|error| wrong_program(&error))?.params;
                break json::parse(params.map_or("null", |raw| raw.get())).map_err(|error| wrong_program(&error))?;
            }
            if !inbox.fill(&mut source).await? {
                return Ok(None);
            }
        };
        let pidfd = source.1.pop().ok_or_else(|| wrong_program(&"it sent no process handle"))?;
        let process = Process::new(handshake.pid, pidfd)?;
        if handshake.version != VERSION {
            return Err(wrong_program(&format_args!("it is version {}", handshake.version)));
        }
        let _ = self.first_handshake.set(handshake);
        Ok(Some(Helper { process, channel }))
    }
}

/// Reads a channel, and keeps the descriptors that arrive.
struct WithDescriptors<'a>(&'a Channel, Vec<OwnedFd>);

impl Source for WithDescriptors<'_> {
    async fn read_into(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer, &mut self.1).await
    }
}

impl Source for &Channel {
    async fn read_into(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.read(buffer, &mut Vec::new()).await
    }
}

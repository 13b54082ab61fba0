//! A process supervisor: runs one program at a time, and terminates all of the program's descendants.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::thread::JoinHandle;
use std::time::Duration;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::Signal;
use nix::sys::time::TimeValLike;

use super::launch::{LaunchedProgram, launch};
use super::limits::LimitMonitor;
use super::reaper::{self, TreeTerminator};
use super::record::RecordFile;
use super::wire::{Packet, SupervisorCommand, SupervisorEvent, SupervisorSettings};
use crate::channel;
use crate::system::supervisor::{Signals, raise_oom_score};
use crate::tree::{Identity, get_own_pid};

/// A program that exits sooner is never written to the record. The tree marker covers it meanwhile.
const RECORD_DELAY: Duration = Duration::from_millis(20);

struct ProcessSupervisor<'a> {
    /// `None` once the host has disconnected, or a termination signal has arrived.
    host: Option<UnixStream>,
    identity: Identity,
    signals: &'a Signals,
    settings: &'a SupervisorSettings,
    record: RecordFile,
    /// Each deletes its program's temporary directory before it exits, which the next program does not wait for.
    exiting_brokers: Vec<JoinHandle<()>>,
}

/// Returns once the host has disconnected and this process has no descendants.
pub(super) fn serve(socket: OwnedFd, signals: &Signals, settings: &SupervisorSettings) -> io::Result<()> {
    reaper::become_subreaper(c"plugd-supervise")?;
    // A write to a closed socket must fail, instead of killing the supervisor before its tree.
    nix::sys::signal::SigSet::from(Signal::SIGPIPE).thread_block()?;
    let identity = Identity::from_pid(get_own_pid()).ok_or(io::ErrorKind::NotFound)?;
    raise_oom_score();
    let record = RecordFile::create(settings, identity);
    let mut supervisor = ProcessSupervisor {
        host: Some(socket.into()),
        identity,
        signals,
        settings,
        record,
        exiting_brokers: Vec::new(),
    };
    supervisor.send_events(&[SupervisorEvent::Ready(identity)]);
    while supervisor.host.is_some() {
        let mut descriptors = Vec::new();
        // Any other command was meant for a program that has exited since.
        if let Some(SupervisorCommand::Run { bytes, arguments }) = supervisor.wait_for_command(None, &mut descriptors) {
            supervisor.run(bytes, arguments, descriptors)?;
        }
    }
    for broker in supervisor.exiting_brokers.drain(..) {
        let _ = broker.join();
    }
    supervisor.record.remove();
    Ok(())
}

impl ProcessSupervisor<'_> {
    fn run(&mut self, bytes: usize, arguments: usize, descriptors: Vec<OwnedFd>) -> io::Result<()> {
        let mut strings = vec![0; bytes];
        if self.host.as_mut().is_none_or(|host| host.read_exact(&mut strings).is_err()) {
            self.host = None;
            return Ok(());
        }
        match launch(&strings, arguments, descriptors)? {
            Ok(LaunchedProgram { pid, limits, broker }) => {
                self.send_events(&[SupervisorEvent::Started { pid, cpu_baseline: get_children_cpu_time() }]);
                self.supervise(pid, limits.map(|limits| LimitMonitor::new(self.identity, limits)));
                self.exiting_brokers.retain(|broker| !broker.is_finished());
                self.exiting_brokers.extend(broker);
            }
            Err((step, errno)) => self.send_events(&[SupervisorEvent::Failed { step, errno: errno as i32 }]),
        }
        Ok(())
    }

    /// Returns once the program and all its descendants have exited.
    fn supervise(&mut self, pid: i32, mut limit_monitor: Option<LimitMonitor>) {
        let (mut is_running, mut is_recorded) = (true, false);
        let mut must_terminate = self.host.is_none();
        let mut terminator: Option<TreeTerminator> = None;
        loop {
            if must_terminate {
                terminator
                    .get_or_insert_with(|| TreeTerminator::new(self.settings.grace))
                    .advance(&reaper::list_own_children());
            }
            let timeouts = [
                (!is_recorded).then_some(RECORD_DELAY),
                terminator.as_ref().map(TreeTerminator::get_step_timeout),
                limit_monitor.as_ref().map(LimitMonitor::get_sample_timeout),
            ];
            let timeout = timeouts.into_iter().flatten().min();
            match self.wait_for_command(timeout, &mut Vec::new()) {
                Some(SupervisorCommand::Signal(signal)) if is_running => {
                    // SAFETY: the call takes only numbers. The program is not yet reaped, so the group is its own.
                    unsafe { libc::killpg(pid, signal) };
                }
                Some(SupervisorCommand::Stop) => must_terminate = true,
                _ => {}
            }

            let mut events = Vec::new();
            if let Some(limit) = limit_monitor.as_mut().and_then(LimitMonitor::find_exceeded_limit) {
                events.push(SupervisorEvent::LimitExceeded(limit));
                limit_monitor = None;
                terminator = Some(TreeTerminator::new(Duration::ZERO));
                must_terminate = true;
            }
            let has_children = reaper::reap(|reaped_pid, wait_status| {
                if is_running && reaped_pid == pid {
                    is_running = false;
                    events.push(SupervisorEvent::Exited { wait_status });
                }
            });
            events.extend((!has_children).then_some(SupervisorEvent::TreeExited));
            self.send_events(&events);
            if !has_children {
                return;
            }
            if !std::mem::replace(&mut is_recorded, true) && is_running {
                self.record.record_program(pid);
            }
            must_terminate |= !is_running || self.host.is_none();
        }
    }

    /// Returns `None` if a signal or `timeout` comes before a command.
    fn wait_for_command(
        &mut self,
        timeout: Option<Duration>,
        descriptors: &mut Vec<OwnedFd>,
    ) -> Option<SupervisorCommand> {
        let wakeup = self.signals.wait(self.host.as_ref().map(AsFd::as_fd), timeout);
        if wakeup.must_exit {
            self.host = None;
        }
        let host = self.host.as_mut().filter(|_| wakeup.is_readable)?;
        let command = read_command(host, descriptors).ok();
        self.host.take_if(|_| command.is_none());
        command
    }

    /// One write, so that the host wakes once.
    fn send_events(&mut self, events: &[SupervisorEvent]) {
        let bytes: Vec<u8> = events.iter().flat_map(|event| event.encode()).collect();
        self.host.take_if(|host| host.write_all(&bytes).is_err());
    }
}

fn get_children_cpu_time() -> Duration {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN);
    let microseconds = usage.map_or(0, |usage| (usage.user_time() + usage.system_time()).num_microseconds());
    Duration::from_micros(microseconds as u64)
}

fn read_command(host: &mut UnixStream, descriptors: &mut Vec<OwnedFd>) -> io::Result<SupervisorCommand> {
    let mut packet = Packet::default();
    let count = channel::receive(host.as_fd(), &mut packet, descriptors)?;
    host.read_exact(&mut packet[count..])?;
    SupervisorCommand::decode(&packet)
}

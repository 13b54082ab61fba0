//! Decodes the registers of each brokered system call, and calls its handler.

#![allow(non_upper_case_globals, reason = "libc's system call numbers are used as patterns")]

use libc::*;
use nix::errno::Errno;

use super::metadata::{MetadataChange, TimeFormat, read_times};
use super::notification::{Response, Syscall};
use super::paths::PathArgument;
use super::{Broker, Result, processes, sockets};

impl Broker {
    pub(super) fn dispatch(&mut self, call: &Syscall) -> Result<Response> {
        let get_u64 = |index: usize| call.arguments[index];
        let get_int = |index: usize| call.arguments[index] as c_int;
        let get_mode = |index: usize| call.arguments[index] as mode_t;
        let get_path = |index: usize| PathArgument::read(call, AT_FDCWD, get_u64(index));
        // A directory descriptor at `index`, and a path after it.
        let get_path_at = |index: usize| PathArgument::read(call, get_int(index), get_u64(index + 1));
        let get_descriptor = || PathArgument::from_descriptor(get_int(0));
        let get_owner = |index: usize| MetadataChange::Owner(get_int(index) as uid_t, get_int(index + 1) as gid_t);

        let (path, change) = match call.number {
            SYS_openat => return self.open(call, get_path_at(0), get_int(2), get_mode(3)),
            SYS_mkdirat => return self.create_directory(call, get_path_at(0)?, get_mode(2)),
            SYS_mknodat => return self.create_node(call, get_path_at(0)?, get_mode(2)),
            SYS_unlinkat => return self.remove(call, get_path_at(0)?, get_int(2)),
            SYS_symlinkat => return self.create_symlink(call, get_u64(0), get_path_at(1)?),
            SYS_linkat => return self.create_hard_link(call, get_path_at(0)?, get_path_at(2)?, get_int(4)),
            SYS_renameat => return self.rename(call, get_path_at(0)?, get_path_at(2)?, 0),
            SYS_renameat2 => return self.rename(call, get_path_at(0)?, get_path_at(2)?, get_int(4) as u32),
            SYS_execve => return self.audit_execution(call, get_path(0)),
            SYS_inotify_add_watch => return self.add_watch(call, get_int(0), get_path(1)?, get_int(2) as u32),

            SYS_socket => return self.create_dns_socket(get_int(1)),
            SYS_socketpair => return sockets::create_datagram_pair(call, get_int(1), get_u64(3)),
            SYS_bind => return self.bind(call, get_int(0), get_u64(1), get_int(2)),
            SYS_listen => return sockets::listen(call, get_int(0), get_int(1)),
            SYS_connect => return self.connect(call, get_int(0), get_u64(1), get_int(2)),

            SYS_kill if get_int(0) <= 0 => return processes::signal_group(call, get_int(0), get_int(1)),
            SYS_setpriority | SYS_ioprio_set => return processes::continue_if_in_tree(call, get_int(1)),
            SYS_kill
            | SYS_tkill
            | SYS_tgkill
            | SYS_rt_sigqueueinfo
            | SYS_rt_tgsigqueueinfo
            | SYS_prlimit64
            | SYS_sched_setaffinity
            | SYS_sched_setscheduler
            | SYS_sched_setparam
            | SYS_sched_setattr => {
                return processes::continue_if_in_tree(call, get_int(0));
            }

            SYS_truncate => (get_path(0)?, MetadataChange::Length(get_u64(1))),
            SYS_fchmod => (get_descriptor()?, MetadataChange::Mode(get_mode(1))),
            SYS_fchmodat => (get_path_at(0)?, MetadataChange::Mode(get_mode(2))),
            SYS_fchown => (get_descriptor()?, get_owner(1)),
            SYS_fchownat => (get_path_at(0)?.with_flags(get_int(4)), get_owner(2)),
            SYS_utimensat => {
                let path = if get_u64(1) == 0 { get_descriptor()? } else { get_path_at(0)?.with_flags(get_int(3)) };
                (path, read_times(call, get_u64(2), TimeFormat::Nanoseconds)?)
            }

            #[cfg(target_arch = "x86_64")]
            number => match number {
                SYS_open => return self.open(call, get_path(0), get_int(1), get_mode(2)),
                SYS_creat => return self.open(call, get_path(0), O_CREAT | O_WRONLY | O_TRUNC, get_mode(1)),
                SYS_mkdir => return self.create_directory(call, get_path(0)?, get_mode(1)),
                SYS_mknod => return self.create_node(call, get_path(0)?, get_mode(1)),
                SYS_unlink => return self.remove(call, get_path(0)?, 0),
                SYS_rmdir => return self.remove(call, get_path(0)?, AT_REMOVEDIR),
                SYS_symlink => return self.create_symlink(call, get_u64(0), get_path(1)?),
                SYS_link => return self.create_hard_link(call, get_path(0)?, get_path(1)?, 0),
                SYS_rename => return self.rename(call, get_path(0)?, get_path(1)?, 0),
                SYS_chmod => (get_path(0)?, MetadataChange::Mode(get_mode(1))),
                SYS_chown => (get_path(0)?, get_owner(1)),
                SYS_lchown => (get_path(0)?.without_following(), get_owner(1)),
                SYS_utime => (get_path(0)?, read_times(call, get_u64(1), TimeFormat::Seconds)?),
                SYS_utimes => (get_path(0)?, read_times(call, get_u64(1), TimeFormat::Microseconds)?),
                SYS_futimesat => {
                    let path = if get_u64(1) == 0 { get_descriptor()? } else { get_path_at(0)? };
                    (path, read_times(call, get_u64(2), TimeFormat::Microseconds)?)
                }
                _ => return Err(Errno::ENOSYS),
            },
            #[cfg(not(target_arch = "x86_64"))]
            _ => return Err(Errno::ENOSYS),
        };
        self.change_metadata(call, path, change)
    }
}

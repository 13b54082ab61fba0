//! The seccomp filter of a confined program: which system calls go to the broker, and which fail.

use std::collections::BTreeMap;

use libc::*;

use super::bpf::Condition::{Equals, HasAnyBit, MaskedEquals};
use super::bpf::{self, Action, Condition, Rules};

/// The lists below cover the system calls with lower numbers. All later ones, and those of the x32 ABI, fail with
/// `ENOSYS`, and programs fall back to older calls.
const FIRST_UNKNOWN_NUMBER: u32 = 452;

const ALLOW: Action = SECCOMP_RET_ALLOW;
const BROKER: Action = SECCOMP_RET_USER_NOTIF;
const DENY: Action = fail_with(EPERM);
/// Returns 0 without running the call.
const IGNORE: Action = fail_with(0);

const BROKERED: &[c_long] = &[
    SYS_mkdirat,
    SYS_mknodat,
    SYS_unlinkat,
    SYS_symlinkat,
    SYS_linkat,
    SYS_renameat,
    SYS_renameat2,
    SYS_truncate,
    SYS_fchmod,
    SYS_fchmodat,
    SYS_fchown,
    SYS_fchownat,
    SYS_utimensat,
    SYS_inotify_add_watch,
    SYS_bind,
    SYS_listen,
    SYS_connect,
];
const BROKERED_LEGACY: &[c_long] = cfg_select! {
    target_arch = "x86_64" => &[
        SYS_creat, SYS_mkdir, SYS_mknod, SYS_unlink, SYS_rmdir, SYS_symlink, SYS_link, SYS_rename, SYS_chmod,
        SYS_chown, SYS_lchown, SYS_utime, SYS_utimes, SYS_futimesat,
    ],
    _ => &[],
};
/// With the index of the flags argument.
const OPEN_CALLS: &[(c_long, usize)] = &[
    (SYS_openat, 2),
    #[cfg(target_arch = "x86_64")]
    (SYS_open, 1),
];
/// These take their flags in memory, which a filter cannot read.
const UNFILTERABLE: &[c_long] = &[SYS_clone3, SYS_openat2];
/// Programs that copy attributes expect file systems without them.
const XATTR_WRITES: &[c_long] =
    &[SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr, SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr];
/// Objects that all of the user's processes share, outside the file system.
const IPC_CALLS: &[c_long] = &[
    SYS_add_key,
    SYS_request_key,
    SYS_keyctl,
    SYS_shmget,
    SYS_shmat,
    SYS_shmctl,
    SYS_msgget,
    SYS_msgsnd,
    SYS_msgrcv,
    SYS_msgctl,
    SYS_semget,
    SYS_semop,
    SYS_semtimedop,
    SYS_semctl,
    SYS_mq_open,
    SYS_mq_unlink,
];
const KERNEL_FEATURES: &[c_long] = &[
    SYS_bpf,
    SYS_fanotify_init,
    SYS_io_uring_setup,
    SYS_perf_event_open,
    SYS_ptrace,
    SYS_setns,
    SYS_syslog,
    SYS_unshare,
    SYS_userfaultfd,
];
/// Their first argument is a pid, where 0 is the caller. A lowered limit, for example, can kill another process.
const PID_CALLS: &[c_long] =
    &[SYS_prlimit64, SYS_sched_setaffinity, SYS_sched_setscheduler, SYS_sched_setparam, SYS_sched_setattr];
const SIGNAL_CALLS: &[c_long] = &[SYS_kill, SYS_tkill, SYS_tgkill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo];

const F_SETOWN_EX: c_int = 15;
const IOPRIO_WHO_PROCESS: c_int = 1;
const SOCK_TYPE_MASK: c_int = 0xf;
/// The second byte of an `ioctl` request is its type. This type is for terminals, pipes and descriptors in general.
const GENERIC_IOCTL_TYPE: c_int = (b'T' as c_int) << 8;

const fn fail_with(errno: c_int) -> Action {
    SECCOMP_RET_ERRNO | errno as u32
}

#[derive(Default)]
struct RuleTable(BTreeMap<c_long, Rules>);

impl RuleTable {
    fn set_all(&mut self, calls: &[c_long], action: Action) {
        calls.iter().for_each(|call| self.set(*call, &[], action));
    }

    fn set(&mut self, call: c_long, cases: &[(&[Condition], Action)], default: Action) {
        let cases = cases.iter().map(|(conditions, action)| (conditions.to_vec(), *action)).collect();
        self.0.insert(call, Rules { cases, default });
    }
}

/// `brokers_signals` is for kernels whose Landlock cannot restrict signals to the sandbox.
pub(super) fn compile(brokers_signals: bool, brokers_every_read: bool) -> Vec<sock_filter> {
    let mut table = RuleTable::default();
    table.set_all(&[BROKERED, BROKERED_LEGACY].concat(), BROKER);
    table.set_all(&[IPC_CALLS, KERNEL_FEATURES].concat(), DENY);
    table.set_all(UNFILTERABLE, fail_with(ENOSYS));
    table.set_all(XATTR_WRITES, fail_with(ENOTSUP));
    add_file_rules(&mut table, brokers_every_read);
    add_socket_rules(&mut table);
    add_process_rules(&mut table, brokers_signals);
    bpf::compile(&table.0, FIRST_UNKNOWN_NUMBER)
}

fn add_file_rules(table: &mut RuleTable, brokers_every_read: bool) {
    // Landlock decides every read. The broker sees reads only to serve `/proc` and virtual files and to report
    // denials, so the opens that directory traversals make in bulk skip it.
    let traversal_action = if brokers_every_read { BROKER } else { ALLOW };
    for &(call, flags) in OPEN_CALLS {
        let cases: &[(&[Condition], Action)] = &[
            // This mode requests neither reading nor writing, so Landlock would allow it on any file or device.
            (&[MaskedEquals { index: flags, mask: O_ACCMODE, value: O_ACCMODE }], DENY),
            (&[HasAnyBit(flags, O_PATH)], ALLOW),
            (&[HasAnyBit(flags, O_ACCMODE | O_CREAT | O_TRUNC)], BROKER),
            (&[HasAnyBit(flags, O_DIRECTORY | O_NOFOLLOW)], traversal_action),
        ];
        table.set(call, cases, BROKER);
    }
    // Only to report denials. The supervisor starts the program with `execveat`, before the broker runs.
    table.set_all(&[SYS_execve], BROKER);
    // Landlock does not see file system ioctls, which can change flags or create subvolumes in a read-only directory.
    table.set(SYS_ioctl, &[(&[MaskedEquals { index: 1, mask: 0xff00, value: GENERIC_IOCTL_TYPE }], ALLOW)], DENY);
}

fn add_socket_rules(table: &mut RuleTable) {
    let has_type = |value| MaskedEquals { index: 1, mask: SOCK_TYPE_MASK, value };
    // A datagram socket can send to any address without `connect`, so the program never gets a real one.
    let unix_cases: [(&[Condition], Action); 2] = [
        (&[Equals(0, AF_UNIX), has_type(SOCK_STREAM)], ALLOW),
        (&[Equals(0, AF_UNIX), has_type(SOCK_SEQPACKET)], ALLOW),
    ];
    let [ipv4, ipv6] = [AF_INET, AF_INET6].map(|family| Equals(0, family));
    let inet_cases: [(&[Condition], Action); 6] = [
        (&[ipv4, has_type(SOCK_STREAM), Equals(2, 0)], ALLOW),
        (&[ipv6, has_type(SOCK_STREAM), Equals(2, 0)], ALLOW),
        (&[ipv4, has_type(SOCK_STREAM), Equals(2, IPPROTO_TCP)], ALLOW),
        (&[ipv6, has_type(SOCK_STREAM), Equals(2, IPPROTO_TCP)], ALLOW),
        (&[ipv4, has_type(SOCK_DGRAM)], BROKER),
        (&[ipv6, has_type(SOCK_DGRAM)], BROKER),
    ];
    table.set(SYS_socket, &[&unix_cases[..], &inet_cases].concat(), DENY);
    let datagram_pair: [(&[Condition], Action); 1] = [(&[Equals(0, AF_UNIX), has_type(SOCK_DGRAM)], BROKER)];
    table.set(SYS_socketpair, &[&unix_cases[..], &datagram_pair].concat(), DENY);
    // TCP Fast Open connects without `connect`.
    for (call, flags) in [(SYS_sendto, 3), (SYS_sendmsg, 2), (SYS_sendmmsg, 3)] {
        table.set(call, &[(&[HasAnyBit(flags, MSG_FASTOPEN)], fail_with(EOPNOTSUPP))], ALLOW);
    }
    let is_option = |level, name| [Equals(1, level), Equals(2, name)];
    let option_cases: &[(&[Condition], Action)] = &[
        // It would let a program take connections from another process's listener.
        (&is_option(SOL_SOCKET, SO_REUSEPORT), IGNORE),
        // glibc's resolver requires these, and its socket is a Unix socket here.
        (&is_option(SOL_IP, IP_RECVERR), IGNORE),
        (&is_option(SOL_IPV6, IPV6_RECVERR), IGNORE),
        // Source routing sends packets to an address other than the checked one.
        (&is_option(SOL_IP, IP_OPTIONS), DENY),
        (&is_option(SOL_IPV6, IPV6_RTHDR), DENY),
        (&is_option(SOL_IPV6, IPV6_2292PKTOPTIONS), DENY),
    ];
    table.set(SYS_setsockopt, option_cases, ALLOW);
}

fn add_process_rules(table: &mut RuleTable, brokers_signals: bool) {
    for call in PID_CALLS {
        table.set(*call, &[(&[Equals(0, 0)], ALLOW)], BROKER);
    }
    for (call, process_kind) in [(SYS_setpriority, PRIO_PROCESS as c_int), (SYS_ioprio_set, IOPRIO_WHO_PROCESS)] {
        let is_process = Equals(0, process_kind);
        table.set(call, &[(&[is_process, Equals(1, 0)], ALLOW), (&[is_process], BROKER)], DENY);
    }
    // Every other kind of namespace requires a capability, which only a user namespace could provide.
    table.set(SYS_clone, &[(&[HasAnyBit(0, CLONE_NEWUSER)], DENY)], ALLOW);
    // After the broker has died, a listener of the program's own could approve the brokered calls.
    table.set(SYS_seccomp, &[(&[HasAnyBit(1, SECCOMP_FILTER_FLAG_NEW_LISTENER as c_int)], DENY)], ALLOW);
    // The broker cannot read the memory of a process that is not dumpable.
    table.set(SYS_prctl, &[(&[Equals(0, PR_SET_DUMPABLE)], IGNORE)], ALLOW);
    if brokers_signals {
        table.set_all(SIGNAL_CALLS, BROKER);
        // Another thread could replace the pidfd after a check. Programs fall back to `kill`.
        table.set_all(&[SYS_pidfd_send_signal], fail_with(ENOSYS));
        table.set(SYS_fcntl, &[(&[Equals(1, F_SETOWN)], DENY), (&[Equals(1, F_SETOWN_EX)], DENY)], ALLOW);
    }
}

//! The system calls that a helper may make. Every other one fails.

use seccompiler::SeccompCmpOp::{Eq, Gt, MaskedEq};
use seccompiler::{BackendError, BpfProgram, SeccompAction};

use super::LAST_FIXED_DESCRIPTOR;
use crate::system::seccomp::{self, DENY, SyscallRules, rule};

const ALWAYS_ALLOWED: &[libc::c_long] = &[
    // The channel, and the pipes of programs.
    libc::SYS_read,
    libc::SYS_write,
    libc::SYS_recvmsg,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_poll,
    libc::SYS_ppoll,
    libc::SYS_restart_syscall,
    // The heaps, and compiled code.
    libc::SYS_brk,
    libc::SYS_mprotect,
    libc::SYS_pkey_mprotect,
    libc::SYS_mremap,
    libc::SYS_munmap,
    // V8's locks, clocks and thread ids.
    libc::SYS_futex,
    libc::SYS_clock_gettime,
    libc::SYS_gettimeofday,
    libc::SYS_getpid,
    libc::SYS_gettid,
    libc::SYS_getrandom,
    // Exiting, also by a crash.
    libc::SYS_rt_sigreturn,
    libc::SYS_rt_sigaction,
    libc::SYS_exit_group,
];

/// What glibc calls to start, run and end a thread, apart from `clone`.
const THREAD_CALLS: &[libc::c_long] = &[
    libc::SYS_set_robust_list,
    libc::SYS_rseq,
    libc::SYS_rt_sigprocmask,
    libc::SYS_clock_nanosleep,
    libc::SYS_sched_yield,
    libc::SYS_exit,
];

pub fn compile() -> Result<BpfProgram, BackendError> {
    seccomp::compile(create_rules()?, SeccompAction::Allow, DENY)
}

/// The filter of an inspected helper. It is valid only in the calling process.
pub fn compile_with_threads() -> Result<BpfProgram, BackendError> {
    let mut rules = create_rules()?;
    rules.extend(THREAD_CALLS.iter().map(|call| (*call, Vec::new())));
    // The flags of `pthread_create`. A thread inherits both sandboxes, and is killed and measured with its process.
    let shared_state = libc::CLONE_VM | libc::CLONE_FS | libc::CLONE_FILES | libc::CLONE_SIGHAND | libc::CLONE_SYSVSEM;
    let thread_state = libc::CLONE_SETTLS | libc::CLONE_PARENT_SETTID | libc::CLONE_CHILD_CLEARTID;
    rules.insert(libc::SYS_clone, vec![rule([(0, Eq, libc::CLONE_THREAD | shared_state | thread_state)])?]);
    rules.insert(libc::SYS_tgkill, vec![rule([(0, Eq, std::process::id() as i32)])?]);
    // A filter cannot read the flags of `clone3`, and glibc falls back to `clone` only after this error.
    seccomp::compile(rules, SeccompAction::Allow, SeccompAction::Errno(libc::ENOSYS as u32))
}

fn create_rules() -> Result<SyscallRules, BackendError> {
    let mut rules: SyscallRules = ALWAYS_ALLOWED.iter().map(|call| (*call, Vec::new())).collect();
    // TCP Fast Open would connect a socket from the host to another address.
    rules.insert(libc::SYS_sendmsg, vec![rule([(2, MaskedEq(libc::MSG_FASTOPEN as u64), 0)])?]);
    // Closing the parent death pipe would let a helper outlive the daemon.
    rules.insert(libc::SYS_close, vec![rule([(0, Gt, LAST_FIXED_DESCRIPTOR)])?]);
    // Shared memory and reserved huge pages would not count towards the size that the watchdog measures.
    let uncounted_flags = libc::MAP_SHARED | libc::MAP_HUGETLB;
    rules.insert(libc::SYS_mmap, vec![rule([(3, MaskedEq(uncounted_flags as u64), 0)])?]);
    rules.insert(libc::SYS_madvise, vec![rule([(2, Eq, libc::MADV_DONTNEED)])?]);
    // The memory limit arrives with `initialize`. Without capabilities, it can only be lowered.
    rules.insert(libc::SYS_prlimit64, vec![rule([(0, Eq, 0), (1, Eq, libc::RLIMIT_DATA as i32)])?]);
    Ok(rules)
}

use std::ffi::CString;
use std::io::{BufRead, BufReader, PipeWriter};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;

use nix::sys::signal::Signal;
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, fork};

use super::*;

/// Runs `native_code` in a child that is sandboxed like a helper, and returns the line that it wrote.
fn run_sandboxed(
    kind: HelperKind,
    native_code: impl FnOnce(&SandboxedHelper) -> String,
    then: fn(),
) -> (String, Pid, PipeWriter) {
    let (parent_death_pipe, write_end) = io::pipe().unwrap();
    let (local_end, remote_end) = UnixStream::pair().unwrap();
    let sandbox = Sandbox::new().unwrap();
    // SAFETY: the child has one thread, takes no lock but the allocator's, and leaves through `_exit`.
    unsafe {
        let ForkResult::Parent { child } = fork().unwrap() else {
            if let Ok(helper) =
                dup2_stdout(parent_death_pipe).map_err(Into::into).and_then(|()| sandbox.enter(remote_end.into(), kind))
            {
                let _ = nix::unistd::write(&helper.channel, (native_code(&helper) + "\n").as_bytes());
                then();
            }
            libc::_exit(0)
        };
        drop(remote_end);
        let mut line = String::new();
        BufReader::new(local_end).read_line(&mut line).unwrap();
        (line.trim_end().to_owned(), child, write_end)
    }
}

#[test]
fn native_code_cannot_open_a_file_make_a_socket_or_start_or_signal_a_process() {
    assert_calls_are_denied(HelperKind::Ordinary, Errno::EPERM);
    assert_calls_are_denied(HelperKind::Inspected, Errno::ENOSYS);
}

#[test]
fn only_an_inspected_helper_can_start_a_thread() {
    extern "C" fn do_nothing(argument: *mut libc::c_void) -> *mut libc::c_void {
        argument
    }
    let start_thread = |_: &SandboxedHelper| {
        let mut thread = 0;
        // SAFETY: the thread touches no memory, and is joined only if it was created.
        let has_run = unsafe {
            libc::pthread_create(&mut thread, std::ptr::null(), do_nothing, std::ptr::null_mut()) == 0
                && libc::pthread_join(thread, std::ptr::null_mut()) == 0
        };
        has_run.to_string()
    };
    for (kind, expected) in [(HelperKind::Ordinary, "false"), (HelperKind::Inspected, "true")] {
        let (report, child, _write_end) = run_sandboxed(kind, start_thread, || {});
        assert_eq!(report, expected);
        waitpid(child, None).unwrap();
    }
}

fn assert_calls_are_denied(kind: HelperKind, expected_error: Errno) {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("secret"), "x").unwrap();
    let [secret, new] = ["secret", "new"].map(|name| CString::new(directory.path().join(name).as_os_str().as_bytes()));
    let (secret, new) = (secret.unwrap(), new.unwrap());
    let (cwd, test_pid) = (libc::AT_FDCWD as usize, std::process::id() as usize);
    let mut scratch = [0_usize; 32];
    let scratch = scratch.as_mut_ptr() as usize;
    let unlimited = [libc::RLIM_INFINITY; 2];
    let mapping = |kind: i32| [0, 4096, 0, (libc::MAP_ANONYMOUS | kind) as usize];
    let attempts = [
        ("read a file", libc::SYS_openat, [cwd, secret.as_ptr() as usize, 0, 0]),
        ("create a file", libc::SYS_openat, [cwd, new.as_ptr() as usize, libc::O_CREAT as usize, 0o600]),
        ("stat a file", libc::SYS_newfstatat, [cwd, secret.as_ptr() as usize, scratch, 0]),
        ("remove a file", libc::SYS_unlinkat, [cwd, secret.as_ptr() as usize, 0, 0]),
        ("create a socket", libc::SYS_socket, [libc::AF_INET as usize, libc::SOCK_STREAM as usize, 0, 0]),
        ("create a local socket", libc::SYS_socket, [libc::AF_UNIX as usize, libc::SOCK_DGRAM as usize, 0, 0]),
        ("connect with TCP Fast Open", libc::SYS_sendmsg, [0, scratch, libc::MSG_FASTOPEN as usize, 0]),
        ("create an io_uring", libc::SYS_io_uring_setup, [1, scratch, 0, 0]),
        ("fork", libc::SYS_clone, [libc::SIGCHLD as usize, 0, 0, 0]),
        ("fork with clone3", libc::SYS_clone3, [0; 4]),
        ("use the x32 ABI", 0x4000_0000 | libc::SYS_getpid, [0; 4]),
        ("run a program", libc::SYS_execve, [c"/bin/true".as_ptr() as usize, scratch, scratch, 0]),
        ("signal a process", libc::SYS_kill, [test_pid, 0, 0, 0]),
        ("signal a thread", libc::SYS_tgkill, [test_pid, test_pid, 0, 0]),
        ("open a pidfd", libc::SYS_pidfd_open, [test_pid, 0, 0, 0]),
        ("read another's limits", libc::SYS_prlimit64, [test_pid, libc::RLIMIT_DATA as usize, 0, scratch]),
        ("raise its own limit", libc::SYS_prlimit64, [0, libc::RLIMIT_DATA as usize, unlimited.as_ptr() as usize, 0]),
        ("map shared memory", libc::SYS_mmap, mapping(libc::MAP_SHARED)),
        ("map huge pages", libc::SYS_mmap, mapping(libc::MAP_PRIVATE | libc::MAP_HUGETLB)),
        ("close the parent death pipe", libc::SYS_close, [1, 0, 0, 0]),
        ("close it with high bits set", libc::SYS_close, [1 << 32 | 1, 0, 0, 0]),
        ("disarm the parent death pipe", libc::SYS_fcntl, [1, libc::F_SETFL as usize, 0, 0]),
        ("replace the parent death pipe", libc::SYS_dup3, [2, 1, 0, 0]),
    ];
    let try_everything = |helper: &SandboxedHelper| {
        setrlimit(Resource::RLIMIT_DATA, 1 << 46, 1 << 46).unwrap();
        let allowed = attempts.iter().filter(|(_, call, [first, second, third, fourth])| {
            // SAFETY: every pointer among the arguments is to a live string or array, or to the scratch space.
            let outcome = Errno::result(unsafe { libc::syscall(*call, *first, *second, *third, *fourth) });
            // Raising the limit passes the filter, and the kernel itself refuses it with `EPERM`.
            outcome != Err(expected_error) && outcome != Err(Errno::EPERM)
        });
        let allowed: Vec<_> = allowed.map(|(name, ..)| name).collect();
        format!("filtered: {}, allowed: {allowed:?}", helper.seccomp.is_ok())
    };
    let (report, child, _write_end) = run_sandboxed(kind, try_everything, || {});
    assert_eq!(report, "filtered: true, allowed: []");
    assert_eq!(waitpid(child, None).unwrap(), WaitStatus::Exited(child, 0));
    assert_eq!(std::fs::read_dir(directory.path()).unwrap().count(), 1);
}

#[test]
fn a_spinning_helper_cannot_dump_core_and_is_killed_when_its_parent_death_pipe_closes() {
    let spin = || {
        let started = std::time::Instant::now();
        while started.elapsed().as_secs() < 60 {}
    };
    let (report, child, write_end) = run_sandboxed(HelperKind::Ordinary, |_| "spinning".to_owned(), spin);
    assert_eq!(report, "spinning");
    let limits = std::fs::read_to_string(format!("/proc/{child}/limits")).unwrap();
    let core = limits.lines().find_map(|line| line.strip_prefix("Max core file size")?.split_whitespace().next());
    let may_dump = getrlimit(Resource::RLIMIT_CORE).unwrap().1 > 0;
    drop(write_end);
    assert_eq!(core, Some(if may_dump { "1" } else { "0" }));
    assert_eq!(waitpid(child, None).unwrap(), WaitStatus::Signaled(child, Signal::SIGKILL, false));
}

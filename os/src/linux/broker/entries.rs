//! Calls that create, remove or move directory entries.

use std::os::fd::{AsFd, AsRawFd};

use nix::NixPath;
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags};
use nix::sys::stat::{SFlag, fstat, mkdirat, mknodat};
use nix::unistd::{UnlinkatFlags, linkat, unlinkat};
use plugd_policy::git::can_contain_redirect;
use plugd_policy::protected::contains_protected_entry;

use super::access::WriteKind;
use super::metadata::{open_unlinked_descriptor, to_safe_mode};
use super::notification::{Response, SUCCESS, Syscall};
use super::paths::{PathArgument, ResolvedPath, Target, get_file_type, get_handle_path};
use super::{Broker, Result};
use crate::confine::FileAccess;
use crate::symlinks::create_marked_symlink;

impl Broker {
    pub(super) fn create_directory(
        &mut self,
        call: &Syscall,
        path: PathArgument,
        mode: libc::mode_t,
    ) -> Result<Response> {
        // Most calls are for the existing ancestors of a file.
        if path.is_known_to_exist() {
            return Err(Errno::EEXIST);
        }
        // `chdir` and `stat` are not brokered, so a redirected directory would be unusable.
        let path = self.resolve_new_entry(call, path.without_redirection(), WriteKind::Write)?;
        call.apply_umask()?;
        mkdirat(&path.parent, path.name(), to_safe_mode(mode))?;
        self.access.record_empty_directory(&path.real_path);
        Ok(SUCCESS)
    }

    /// A FIFO would block whoever reads a shared directory later, so it is allowed only in the temporary directory.
    pub(super) fn create_node(&mut self, call: &Syscall, path: PathArgument, mode: libc::mode_t) -> Result<Response> {
        let path = self.resolve_new_entry(call, path, WriteKind::Write)?;
        let kind = match mode & libc::S_IFMT {
            0 | libc::S_IFREG => SFlag::S_IFREG,
            libc::S_IFIFO if self.access.is_temporary(&path.real_path) => SFlag::S_IFIFO,
            _ => return Err(Errno::EACCES),
        };
        call.apply_umask()?;
        mknodat(&path.parent, path.name(), kind, to_safe_mode(mode), 0).map(|()| SUCCESS)
    }

    /// Any target is allowed, because each access through the symlink is checked against its real path.
    pub(super) fn create_symlink(
        &mut self,
        call: &Syscall,
        target_address: u64,
        path: PathArgument,
    ) -> Result<Response> {
        let target = call.read_path(target_address)?;
        let path = self.resolve_new_entry(call, path, WriteKind::Replace)?;
        create_marked_symlink(&target, path.parent.as_fd(), path.name()).map(|()| SUCCESS)
    }

    /// The source must be writable, or the new name would make it so. `EXDEV` makes programs copy instead.
    pub(super) fn create_hard_link(
        &mut self,
        call: &Syscall,
        source: PathArgument,
        destination: PathArgument,
        flags: libc::c_int,
    ) -> Result<Response> {
        let source = source.with_flags(flags);
        let source = if flags & libc::AT_SYMLINK_FOLLOW == 0 { source.without_following() } else { source };
        let (handle, source) = match source.resolve(call, &self.policy)? {
            Target::Path(source) => (source.open_handle()?, Some(source)),
            Target::Descriptor(link) => (open_unlinked_descriptor(&link)?, None),
        };
        let status = fstat(&handle)?;
        let kind = match get_file_type(&status) {
            libc::S_IFREG => WriteKind::Write,
            libc::S_IFLNK => WriteKind::Replace,
            _ => return Err(Errno::EPERM),
        };
        let destination = self.resolve_new_entry(call, destination, kind)?;
        if let Some(source) = &source
            && (!self.access.is_allowed(WriteKind::Write, source) || self.exposes_content(source, &destination))
        {
            return Err(Errno::EXDEV);
        }
        let follow = AtFlags::AT_SYMLINK_FOLLOW;
        linkat(AT_FDCWD, &get_handle_path(&handle), &destination.parent, destination.name(), follow)?;
        self.hard_links.record_link(&status);
        Ok(SUCCESS)
    }

    pub(super) fn remove(&mut self, call: &Syscall, path: PathArgument, flags: libc::c_int) -> Result<Response> {
        let path = self.resolve_existing_entry(call, path)?;
        self.access.check(WriteKind::Remove, &path)?;
        let flags = match flags {
            0 => UnlinkatFlags::NoRemoveDir,
            libc::AT_REMOVEDIR => UnlinkatFlags::RemoveDir,
            _ => return Err(Errno::EINVAL),
        };
        unlinkat(&path.parent, path.name(), flags).map(|()| SUCCESS)
    }

    pub(super) fn rename(
        &mut self,
        call: &Syscall,
        source: PathArgument,
        destination: PathArgument,
        flags: u32,
    ) -> Result<Response> {
        if flags & !(libc::RENAME_NOREPLACE | libc::RENAME_EXCHANGE) != 0 || destination.ends_with_dots() {
            return Err(Errno::EINVAL);
        }
        let source = self.resolve_existing_entry(call, source)?;
        let destination = destination.resolve_entry(call, &self.policy)?;
        // `mv a dir` first tries this, and expects EEXIST if `dir` exists.
        if flags & libc::RENAME_NOREPLACE != 0 && destination.exists() {
            return Err(Errno::EEXIST);
        }
        self.check_move(&source, &destination)?;
        if flags & libc::RENAME_EXCHANGE != 0 {
            self.check_move(&destination, &source)?;
        }
        let result = source.name().with_nix_path(|source_name| {
            destination.name().with_nix_path(|destination_name| {
                let (from, to) = (source.parent.as_raw_fd(), destination.parent.as_raw_fd());
                // SAFETY: both names are NUL-terminated strings.
                unsafe {
                    libc::syscall(libc::SYS_renameat2, from, source_name.as_ptr(), to, destination_name.as_ptr(), flags)
                }
            })
        });
        Errno::result(result??).map(|_| SUCCESS)
    }

    fn check_move(&mut self, source: &ResolvedPath, destination: &ResolvedPath) -> Result<()> {
        let file_type = get_file_type(&source.stat()?);
        if destination.must_be_directory && file_type != libc::S_IFDIR {
            return Err(Errno::ENOTDIR);
        }
        self.access.check(WriteKind::Remove, source)?;
        // Another program of the plugin can swap the source for a symlink or a directory after this check, so even a
        // regular file needs `Replace`. The git scope allows no symlinks, and has its own rule for the same race.
        let is_within_git = [source, destination].iter().all(|path| self.access.is_in_git_directory(&path.real_path))
            && file_type == libc::S_IFREG
            && !can_contain_redirect(destination.name());
        self.access.check(if is_within_git { WriteKind::Write } else { WriteKind::Replace }, destination)?;
        if self.exposes_content(source, destination) {
            return Err(self.access.deny(FileAccess::Read, &source.real_path));
        }
        let is_source_temporary = self.access.is_temporary(&source.real_path);
        if is_source_temporary && self.access.is_temporary(&destination.real_path) {
            return Ok(());
        }
        match file_type {
            libc::S_IFIFO | libc::S_IFSOCK => Err(Errno::EXDEV),
            libc::S_IFDIR if contains_protected_entry(&source.real_path).unwrap_or(true) => match is_source_temporary {
                // Programs then copy the tree, and only its protected entries are denied.
                true => Err(Errno::EXDEV),
                false => Err(self.access.deny(FileAccess::Write, &source.real_path)),
            },
            _ => Ok(()),
        }
    }

    /// Whether giving `source` the name `destination` would make an unreadable file readable.
    fn exposes_content(&self, source: &ResolvedPath, destination: &ResolvedPath) -> bool {
        self.access.is_readable(&destination.real_path) && !self.access.is_readable(&source.real_path)
    }

    pub(super) fn resolve_new_entry(
        &mut self,
        call: &Syscall,
        path: PathArgument,
        kind: WriteKind,
    ) -> Result<ResolvedPath> {
        let path = path.resolve_entry(call, &self.policy)?;
        self.access.check_new(kind, &path).map(|()| path)
    }

    fn resolve_existing_entry(&self, call: &Syscall, path: PathArgument) -> Result<ResolvedPath> {
        if path.ends_with_dots() {
            return Err(Errno::EINVAL);
        }
        let path = path.resolve_entry(call, &self.policy)?;
        path.stat().map(|_| path)
    }
}

//! Closes the descriptors that a process inherited.

use crate::system::supervisor::DESCRIPTOR_DIRECTORY;
use crate::tree::list_numeric_entries;

/// Closes every descriptor above 2.
///
/// # Safety
///
/// No value may own such a descriptor, as at the start of `main`.
pub(crate) unsafe fn close_inherited_descriptors() {
    let descriptors: Vec<i32> = list_numeric_entries(DESCRIPTOR_DIRECTORY).filter(|number| *number > 2).collect();
    for descriptor in descriptors {
        // SAFETY: the caller guarantees that `descriptor` has no owner.
        unsafe { libc::close(descriptor) };
    }
}

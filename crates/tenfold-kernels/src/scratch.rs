//! Each thread's scratch space, and what happens when there is not enough of it.

use std::cell::{Cell, RefCell};
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::Buffer;

/// Smaller pieces do not grow with a kernel's operands, and no limit counts them.
const UNCOUNTED_BYTES: usize = 256 << 10;

/// Scratch space that the system or the caller's limit refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NoScratch {
    /// What all threads together would have held.
    pub bytes: usize,
}

/// What the threads of one call of [`limit_scratch`] share.
struct Allowance<'a> {
    allows: &'a (dyn Fn(usize) -> bool + Sync),
    held: AtomicUsize,
    refused: AtomicUsize,
}

thread_local! {
    #[allow(clippy::vec_box, reason = "a pointer is taken and put back faster, which small kernels feel")]
    static SPARE: RefCell<Vec<Box<Buffer>>> = const { RefCell::new(Vec::new()) };
    /// Null, or an allowance that outlives its stay here.
    static ALLOWANCE: Cell<*const Allowance<'static>> = const { Cell::new(ptr::null()) };
}

/// Runs kernels whose large scratch spaces, in bytes and all threads together, must be what `allows` accepts.
///
/// A task that gets no space is left out, so after an error the outputs hold anything. Outside this function, it panics.
pub fn limit_scratch<T>(
    allows: &(dyn Fn(usize) -> bool + Sync),
    work: impl FnOnce() -> T,
) -> Result<T, NoScratch> {
    let allowance = Allowance {
        allows,
        held: AtomicUsize::new(0),
        refused: AtomicUsize::new(0),
    };
    let result = Limit(Some(&allowance)).apply(work);
    match allowance.refused.into_inner() {
        0 => Ok(result),
        bytes => Err(NoScratch { bytes }),
    }
}

/// A thread's limit, which it hands to the threads that help it.
#[derive(Clone, Copy)]
pub(crate) struct Limit<'a>(Option<&'a Allowance<'a>>);

impl Limit<'_> {
    pub fn with_current<T>(work: impl FnOnce(Limit<'_>) -> T) -> T {
        // SAFETY: the call of `apply` that set the pointer is further up this thread's stack, and borrows the allowance.
        work(Limit(unsafe { ALLOWANCE.get().as_ref() }))
    }

    pub fn apply<T>(self, work: impl FnOnce() -> T) -> T {
        struct Restore(*const Allowance<'static>);
        impl Drop for Restore {
            fn drop(&mut self) {
                ALLOWANCE.set(self.0);
            }
        }
        let _restore = Restore(ALLOWANCE.replace(self.0.map_or(ptr::null(), ptr::from_ref).cast()));
        work()
    }
}

/// Notes that a task is left out for want of this many bytes.
#[cold]
pub(crate) fn refuse(bytes: usize) {
    Limit::with_current(|limit| match limit.0 {
        Some(allowance) => _ = allowance.refused.fetch_max(bytes.max(1), Relaxed),
        None => panic!("the system has no room for {bytes} bytes of scratch space"),
    });
}

/// Counts more bytes as held, if the limit allows that.
fn hold(bytes: usize) -> bool {
    Limit::with_current(|limit| {
        let Some(allowance) = limit.0 else {
            return true;
        };
        let total = allowance
            .held
            .fetch_add(bytes, Relaxed)
            .saturating_add(bytes);
        let is_allowed = (allowance.allows)(total);
        if !is_allowed {
            release(bytes);
            refuse(total);
        }
        is_allowed
    })
}

fn release(bytes: usize) {
    Limit::with_current(|limit| {
        _ = limit
            .0
            .map(|allowance| allowance.held.fetch_sub(bytes, Relaxed))
    });
}

/// Lends `work` this thread's scratch space: `len` floats, aligned, with whatever was left in them. Calls may nest.
#[inline]
pub(crate) fn with_scratch(len: usize, work: impl FnOnce(&mut [f32])) {
    let bytes = len.saturating_mul(size_of::<f32>());
    let is_counted = bytes > UNCOUNTED_BYTES;
    if is_counted && !hold(bytes) {
        return;
    }
    let spare = SPARE
        .with_borrow_mut(Vec::pop)
        .filter(|spare| spare.bytes().len() >= bytes);
    match spare.or_else(|| Buffer::zeroed(bytes).map(Box::new)) {
        Some(mut scratch) => {
            work(&mut scratch.floats_mut()[..len]);
            SPARE.with_borrow_mut(|spare| spare.push(scratch));
        }
        None => refuse(bytes),
    }
    if is_counted {
        release(bytes);
    }
}

//! Makes an entry of the table from a Rust function.

use std::ffi::c_char;
use std::ptr;
use std::sync::OnceLock;

use crate::pointers::Owned;
use crate::status::{Result, Status, guard, not_implemented};

/// The address of a C function.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Address(*const ());

// SAFETY: code is never written to.
unsafe impl Send for Address {}
// SAFETY: the same.
unsafe impl Sync for Address {}

/// What an entry gives.
pub trait Returned: Sized {
    type InC;

    /// It is an error only after a panic.
    fn in_c(outcome: Result<Self>) -> Self::InC;
}

impl Returned for Result {
    type InC = Owned<Status>;

    fn in_c(outcome: Result<Self>) -> Owned<Status> {
        outcome.flatten().err().map(Box::new)
    }
}

macro_rules! returned_as_it_is {
    ($($ty:ty = $after_a_panic:expr),*) => {$(
        impl Returned for $ty {
            type InC = Self;

            fn in_c(outcome: Result<Self>) -> Self {
                outcome.unwrap_or($after_a_panic)
            }
        }
    )*};
}

returned_as_it_is!(() = (), bool = false, i32 = 0, *const c_char = ptr::null(), *const Address = ptr::null());

pub trait Entry<Arguments> {
    fn address(self) -> Address;
}

macro_rules! entry_of_arguments {
    ($($argument:ident: $ty:ident),*) => {
        impl<Function, Output, $($ty),*> Entry<($($ty,)*)> for Function
        where
            Function: Fn($($ty),*) -> Output + Copy,
            Output: Returned,
        {
            fn address(self) -> Address {
                extern "C" fn call<Function, Output, $($ty),*>($($argument: $ty),*) -> Output::InC
                where
                    Function: Fn($($ty),*) -> Output,
                    Output: Returned,
                {
                    const { assert!(size_of::<Function>() == 0) };
                    // SAFETY: it has no bytes, so this is a copy of the one that `address` was given.
                    let function: Function = unsafe { std::mem::zeroed() };
                    Output::in_c(guard(|| Ok(function($($argument),*))))
                }
                Address(call::<Function, Output, $($ty),*> as *const ())
            }
        }
    };
}

macro_rules! entries_of_up_to {
    () => { entry_of_arguments!(); };
    ($argument:ident: $ty:ident $(, $others:ident: $types:ident)*) => {
        entry_of_arguments!($argument: $ty $(, $others: $types)*);
        entries_of_up_to!($($others: $types),*);
    };
}

entries_of_up_to!(a: A, b: B, c: C, d: D, e: E, f: F, g: G, h: H, i: I, j: J);

// In C's convention the caller clears the arguments away, so the entries below may ignore whichever they get.

/// For a setting that changes no result here, such as one of logging or of ONNX Runtime's arenas.
pub fn accepted() -> Result {
    Ok(())
}

/// For an entry that has no status to give, and whose objects cannot be made here. It gives null or 0.
pub fn nothing() -> *const c_char {
    ptr::null()
}

/// More entries than any version has added, or than a further table has.
const SPARE: usize = 256;

pub fn later_entries() -> [Address; SPARE] {
    let refuse = || -> Result { Err(not_implemented("an entry that is newer than version 31")) };
    [refuse.address(); SPARE]
}

/// The bindings of some languages read these tables when they start, so they cannot be null.
pub fn further_table() -> *const Address {
    const NAMES: &str =
        "an entry for compiling, editing or packaging models, or for plug-in providers,";
    let refuse = || -> Result { Err(not_implemented(NAMES)) };
    static TABLE: OnceLock<[Address; SPARE]> = OnceLock::new();
    TABLE.get_or_init(|| [refuse.address(); SPARE]).as_ptr()
}

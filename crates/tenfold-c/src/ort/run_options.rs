//! The options of a run, by which another thread can stop it.

use std::collections::BTreeMap;
use std::ffi::{CString, c_char};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tenfold::RunContext;

use crate::pointers::{In, Out, Text, c_string};
use crate::status::Result;

#[derive(Default)]
pub struct RunOptions {
    is_terminated: Arc<AtomicBool>,
    notes: Mutex<Notes>,
}

/// What is only kept to be read back.
#[derive(Default)]
struct Notes {
    levels: [i32; 2],
    tag: CString,
    entries: BTreeMap<String, CString>,
}

pub const VERBOSITY: usize = 0;
pub const SEVERITY: usize = 1;

fn notes(options: &In<RunOptions>) -> Result<MutexGuard<'_, Notes>> {
    Ok(options
        .get()?
        .notes
        .lock()
        .unwrap_or_else(PoisonError::into_inner))
}

/// The limits of a run that has these options, which may be null.
pub fn limits(options: &In<RunOptions>) -> RunContext {
    let cx = RunContext::default();
    let Some(options) = options.optional() else {
        return cx;
    };
    let is_terminated = options.is_terminated.clone();
    cx.with_cancellation_check(move || is_terminated.load(Relaxed))
}

pub fn create(out: Out<*mut RunOptions>) -> Result {
    let options = RunOptions::default();
    options
        .notes
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .levels[SEVERITY] = -1;
    out.give(options)
}

pub fn set_terminate<const IS_SET: bool>(options: In<RunOptions>) -> Result {
    options.get()?.is_terminated.store(IS_SET, Relaxed);
    Ok(())
}

pub fn set_level<const KIND: usize>(options: In<RunOptions>, level: i32) -> Result {
    notes(&options)?.levels[KIND] = level;
    Ok(())
}

pub fn level<const KIND: usize>(options: In<RunOptions>, out: Out<i32>) -> Result {
    out.set(notes(&options)?.levels[KIND])
}

pub fn set_tag(options: In<RunOptions>, tag: Text) -> Result {
    notes(&options)?.tag = c_string(tag.get()?);
    Ok(())
}

pub fn tag(options: In<RunOptions>, out: Out<*const c_char>) -> Result {
    out.set(notes(&options)?.tag.as_ptr())
}

pub fn add_entry(options: In<RunOptions>, key: Text, value: Text) -> Result {
    notes(&options)?
        .entries
        .insert(key.get()?.into(), c_string(value.get()?));
    Ok(())
}

pub fn entry(options: In<RunOptions>, key: Text) -> *const c_char {
    let find = || Some(notes(&options).ok()?.entries.get(key.get().ok()?)?.as_ptr());
    find().unwrap_or_default()
}

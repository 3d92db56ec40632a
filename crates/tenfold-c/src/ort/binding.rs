//! Inputs and outputs that stay bound from run to run.

use std::ffi::c_char;

use super::allocator::{Allocator, MemoryInfo};
use super::run_options::{RunOptions, limits};
use super::session::{Feeds, Fetches, Session};
use super::value::Value;
use crate::pointers::{In, Mut, Out, Text, Unused};
use crate::status::{Result, invalid};

#[derive(Default)]
pub struct Binding {
    feeds: Feeds,
    fetches: Fetches,
    /// Those of the last run, unless the outputs were bound anew since.
    results: Vec<Value>,
}

/// A name keeps the place at which it was first bound.
fn bind<T>(bound: &mut Vec<(String, T)>, name: &str, value: T) {
    match bound.iter_mut().find(|(own, _)| own == name) {
        Some((_, own)) => *own = value,
        None => bound.push((name.into(), value)),
    }
}

pub fn create(_session: Unused, out: Out<*mut Binding>) -> Result {
    out.give(Binding::default())
}

pub fn bind_input(mut binding: Mut<Binding>, name: Text, value: In<Value>) -> Result {
    bind(&mut binding.get()?.feeds, name.get()?, value.get()?.clone());
    Ok(())
}

impl Binding {
    fn bind_output(&mut self, name: &str, target: Option<Value>) {
        bind(&mut self.fetches, name, target);
        self.results.clear();
    }
}

pub fn bind_output(mut binding: Mut<Binding>, name: Text, value: In<Value>) -> Result {
    binding
        .get()?
        .bind_output(name.get()?, Some(value.get()?.clone()));
    Ok(())
}

pub fn bind_output_to_device(
    mut binding: Mut<Binding>,
    name: Text,
    info: In<MemoryInfo>,
) -> Result {
    info.get()?.require_cpu()?;
    binding.get()?.bind_output(name.get()?, None);
    Ok(())
}

pub fn clear_inputs(mut binding: Mut<Binding>) {
    if let Ok(binding) = binding.get() {
        binding.feeds.clear();
    }
}

pub fn clear_outputs(mut binding: Mut<Binding>) {
    if let Ok(binding) = binding.get() {
        binding.fetches.clear();
        binding.results.clear();
    }
}

pub fn run(session: In<Session>, options: In<RunOptions>, mut binding: Mut<Binding>) -> Result {
    let binding = binding.get()?;
    if binding.fetches.is_empty() {
        return Err(invalid("no output is bound"));
    }
    binding.results.clear();
    binding.results = session
        .get()?
        .run(&binding.feeds, &binding.fetches, &limits(&options))?;
    Ok(())
}

/// The names follow each other in one buffer, with nothing between them.
pub fn output_names(
    binding: In<Binding>,
    allocator: In<Allocator>,
    buffer: Out<*mut c_char>,
    lengths: Out<*mut usize>,
    count: Out<usize>,
) -> Result {
    let names = Vec::from_iter(binding.get()?.fetches.iter().map(|(name, _)| name.as_str()));
    let own_lengths = Vec::from_iter(names.iter().map(|name| name.len()));
    count.set(names.len())?;
    buffer.set(allocator.get()?.copy(names.concat().as_bytes())?.cast())?;
    lengths.set(allocator.get()?.copy(&own_lengths)?)
}

pub fn output_values(
    binding: In<Binding>,
    allocator: In<Allocator>,
    out: Out<*mut *mut Value>,
    count: Out<usize>,
) -> Result {
    let binding = binding.get()?;
    let allocator = allocator.get()?;
    count.set(binding.fetches.len())?;
    let handle = |(index, (_, target)): (usize, &(String, Option<Value>))| {
        let value = binding.results.get(index).or(target.as_ref());
        Box::into_raw(Box::new(value.cloned().unwrap_or_else(Value::absent)))
    };
    let handles = Vec::from_iter(binding.fetches.iter().enumerate().map(handle));
    out.set(allocator.copy(&handles)?)
}

//! What a model says of itself.

use std::collections::BTreeMap;
use std::ffi::c_char;

use tenfold::onnx::Header;

use super::allocator::Allocator;
use super::session::Session;
use crate::pointers::{In, Out, Text};
use crate::status::Result;

pub struct Metadata {
    header: Header,
    properties: BTreeMap<String, String>,
}

type Copied = Out<*mut c_char>;

pub fn of(session: In<Session>, out: Out<*mut Metadata>) -> Result {
    let module = session.get()?.model.module();
    out.give(Metadata {
        header: Header::of(module),
        properties: module.metadata.properties.iter().cloned().collect(),
    })
}

pub fn producer(metadata: In<Metadata>, allocator: In<Allocator>, out: Copied) -> Result {
    out.set(
        allocator
            .get()?
            .copy_text(&metadata.get()?.header.producer)?,
    )
}

pub fn graph_name(metadata: In<Metadata>, allocator: In<Allocator>, out: Copied) -> Result {
    out.set(
        allocator
            .get()?
            .copy_text(&metadata.get()?.header.graph_name)?,
    )
}

pub fn domain(metadata: In<Metadata>, allocator: In<Allocator>, out: Copied) -> Result {
    out.set(allocator.get()?.copy_text(&metadata.get()?.header.domain)?)
}

pub fn description(metadata: In<Metadata>, allocator: In<Allocator>, out: Copied) -> Result {
    out.set(
        allocator
            .get()?
            .copy_text(&metadata.get()?.header.description)?,
    )
}

pub fn graph_description(metadata: In<Metadata>, allocator: In<Allocator>, out: Copied) -> Result {
    out.set(
        allocator
            .get()?
            .copy_text(&metadata.get()?.header.graph_description)?,
    )
}

pub fn version(metadata: In<Metadata>, out: Out<i64>) -> Result {
    out.set(metadata.get()?.header.version)
}

/// A key that is not there gives null.
pub fn property(
    metadata: In<Metadata>,
    allocator: In<Allocator>,
    key: Text,
    out: Copied,
) -> Result {
    out.set(match metadata.get()?.properties.get(key.get()?) {
        Some(value) => allocator.get()?.copy_text(value)?,
        None => std::ptr::null_mut(),
    })
}

pub fn keys(
    metadata: In<Metadata>,
    allocator: In<Allocator>,
    out: Out<*mut *mut c_char>,
    count: Out<i64>,
) -> Result {
    let allocator = allocator.get()?;
    let keys = metadata.get()?.properties.keys();
    count.set(keys.len() as i64)?;
    let copies = keys
        .map(|key| allocator.copy_text(key))
        .collect::<Result<Vec<_>>>()?;
    out.set(allocator.copy(&copies)?)
}

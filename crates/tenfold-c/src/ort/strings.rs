//! Tensors of strings, which callers fill and read through entries of their own.

use std::sync::{Mutex, MutexGuard, PoisonError};

use tenfold::tensor::element_count;
use tenfold::{RunContext, Tensor};

use super::value::Value;
use crate::pointers::{In, Out, Text, item, utf8};
use crate::status::{Result, invalid};

/// They are bytes until a run reads them, since a caller may write straight into one.
pub struct Strings(Mutex<Vec<Vec<u8>>>);

impl Strings {
    pub fn empty(shape: &[usize]) -> Result<Strings> {
        let strings = RunContext::default().filled_vec(element_count(shape)?, Vec::new());
        Ok(Strings(strings.map_err(invalid)?.into()))
    }

    pub fn of(texts: &[String]) -> Strings {
        let strings = Strings(Mutex::default());
        strings.replace(texts);
        strings
    }

    pub fn replace(&self, texts: &[String]) {
        *self.lock() = texts.iter().map(|text| text.clone().into_bytes()).collect();
    }

    pub fn to_tensor(&self, shape: &[usize]) -> Result<Tensor> {
        let texts: Result<_> = self
            .lock()
            .iter()
            .map(|own| utf8(own).map(String::from))
            .collect();
        Ok(Tensor::new::<String>(shape, texts?)?)
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Vec<u8>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn all(value: &In<Value>) -> Result<MutexGuard<'_, Vec<Vec<u8>>>> {
    Ok(value.get()?.strings()?.lock())
}

fn require_count(given: usize, count: usize) -> Result {
    match given == count {
        true => Ok(()),
        false => Err(invalid(format!(
            "the tensor has {count} strings, not {given}"
        ))),
    }
}

fn copy_out(bytes: &[u8], buffer: &Out<u8>, room: usize) -> Result {
    if room < bytes.len() {
        return Err(invalid(format!(
            "the buffer has {room} bytes, and {} are needed",
            bytes.len()
        )));
    }
    buffer.fill(bytes)
}

pub fn fill(value: In<Value>, texts: In<Text>, count: usize) -> Result {
    let mut strings = all(&value)?;
    require_count(count, strings.len())?;
    let texts = texts
        .array(count)?
        .iter()
        .map(|text| text.bytes().map(Vec::from));
    *strings = texts.collect::<Result<_>>()?;
    Ok(())
}

pub fn fill_one(value: In<Value>, text: Text, index: usize) -> Result {
    let mut strings = all(&value)?;
    item(&strings, index)?;
    strings[index] = text.bytes()?.into();
    Ok(())
}

pub fn resize_one(value: In<Value>, index: usize, len: usize, out: Out<*mut u8>) -> Result {
    let mut strings = all(&value)?;
    item(&strings, index)?;
    // A caller may end its text with a zero, as a C++ string lets it.
    let bytes = RunContext::default().filled_vec(len.saturating_add(1), 0);
    strings[index] = bytes.map_err(invalid)?;
    strings[index].truncate(len);
    out.set(strings[index].as_mut_ptr())
}

pub fn total_length(value: In<Value>, out: Out<usize>) -> Result {
    out.set(all(&value)?.iter().map(Vec::len).sum())
}

pub fn content(
    value: In<Value>,
    buffer: Out<u8>,
    room: usize,
    offsets: Out<usize>,
    count: usize,
) -> Result {
    let strings = all(&value)?;
    require_count(count, strings.len())?;
    copy_out(&strings.concat(), &buffer, room)?;
    let start = |next: &mut usize, own: &Vec<u8>| Some(std::mem::replace(next, *next + own.len()));
    offsets.fill(&Vec::from_iter(strings.iter().scan(0, start)))
}

pub fn length_of_one(value: In<Value>, index: usize, out: Out<usize>) -> Result {
    out.set(item(&all(&value)?, index)?.len())
}

pub fn one(value: In<Value>, room: usize, index: usize, buffer: Out<u8>) -> Result {
    copy_out(item(&all(&value)?, index)?, &buffer, room)
}

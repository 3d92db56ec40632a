//! How a session opens its model.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use tenfold::gpu::GpuOptions;
use tenfold::ir::PassContext;
use tenfold::tensor::FileBytes;
use tenfold::{GpuDelegate, Options};

use super::environment::Environment;
use crate::pointers::{In, Mut, Out, SystemText, Text, c_string};
use crate::status::{Result, invalid, not_implemented};

#[derive(Clone, Default)]
pub struct SessionOptions {
    threads: usize,
    has_shared_threads: bool,
    level: Option<u8>,
    dims: BTreeMap<String, usize>,
    entries: BTreeMap<String, String>,
    /// Whether the provider that was appended first is the GPU.
    is_on_gpu: Option<bool>,
    pub optimized_path: Option<PathBuf>,
    pub profile_prefix: Option<PathBuf>,
    pub side_files: Vec<(PathBuf, FileBytes)>,
}

impl SessionOptions {
    pub fn append_cpu(&mut self) {
        self.is_on_gpu.get_or_insert(false);
    }

    pub fn context(&self) -> PassContext {
        self.level
            .into_iter()
            .fold(PassContext::new(), PassContext::with_opt_level)
    }

    pub fn to_library(&self, environment: &Environment) -> Options {
        let threads = match self.has_shared_threads {
            true => environment.threads,
            false => self.threads,
        };
        let mut options = Options::new()
            .threads(threads)
            .continue_random_streams(true)
            .allow_unknown_dims(true);
        for (name, &size) in &self.dims {
            options = options.dim(name, size);
        }
        if self.is_on_gpu == Some(true) {
            let gpu = Arc::new(GpuDelegate::new(GpuOptions::default()));
            options = options.delegate(gpu).fall_back(true);
        }
        options
    }

    pub fn entry(&self, key: &str) -> Option<&str> {
        self.entries.get(key).map(String::as_str)
    }
}

type Changed = Mut<SessionOptions>;

pub fn create(out: Out<*mut SessionOptions>) -> Result {
    out.give(SessionOptions::default())
}

pub fn clone(options: In<SessionOptions>, out: Out<*mut SessionOptions>) -> Result {
    out.give(options.get()?.clone())
}

pub fn set_optimized_path(mut options: Changed, path: SystemText) -> Result {
    options.get()?.optimized_path = Some(path.path()?).filter(|path| !path.as_os_str().is_empty());
    Ok(())
}

pub fn enable_profiling(mut options: Changed, prefix: SystemText) -> Result {
    options.get()?.profile_prefix = Some(prefix.path()?);
    Ok(())
}

pub fn disable_profiling(mut options: Changed) -> Result {
    options.get()?.profile_prefix = None;
    Ok(())
}

pub fn set_level(mut options: Changed, level: i32) -> Result {
    options.get()?.level = match level {
        0 | 1 => Some(level as u8),
        2 | 3 | 99 => None,
        _ => return Err(invalid(format!("there is no optimization level {level}"))),
    };
    Ok(())
}

pub fn set_threads(mut options: Changed, threads: i32) -> Result {
    // Some bindings pass -1 for the default.
    options.get()?.threads = threads.try_into().unwrap_or(0);
    Ok(())
}

pub fn share_threads(mut options: Changed) -> Result {
    options.get()?.has_shared_threads = true;
    Ok(())
}

pub fn fix_dimension(mut options: Changed, name: Text, size: i64) -> Result {
    let name = name.get()?;
    let size = usize::try_from(size).map_err(|_| invalid(format!("{name:?} cannot be {size}")))?;
    options.get()?.dims.insert(name.into(), size);
    Ok(())
}

pub fn add_entry(mut options: Changed, key: Text, value: Text) -> Result {
    options
        .get()?
        .entries
        .insert(key.get()?.into(), value.get()?.into());
    Ok(())
}

pub fn has_entry(options: In<SessionOptions>, key: Text, out: Out<i32>) -> Result {
    out.set(options.get()?.entry(key.get()?).is_some().into())
}

/// Without a buffer, it only gives the size.
pub fn entry(options: In<SessionOptions>, key: Text, buffer: Out<u8>, size: Out<usize>) -> Result {
    let key = key.get()?;
    let value = options.get()?.entry(key);
    let value = c_string(value.ok_or_else(|| invalid(format!("there is no entry {key:?}")))?);
    let bytes = value.as_bytes_with_nul();
    if buffer.is_null() {
        return size.set(bytes.len());
    }
    let room = size.given(1)?[0];
    size.set(bytes.len())?;
    if room < bytes.len() {
        return Err(invalid(format!(
            "the entry {key:?} needs a buffer of {} bytes",
            bytes.len()
        )));
    }
    buffer.fill(bytes)
}

pub fn append_provider(mut options: Changed, name: Text) -> Result {
    let name = name.get()?;
    match name.trim_end_matches("ExecutionProvider") {
        "CPU" | "XNNPACK" | "Xnnpack" => options.get()?.append_cpu(),
        "WebGPU" | "WebGpu" => _ = options.get()?.is_on_gpu.get_or_insert(true),
        _ => return Err(not_implemented(format!("the provider {name:?}"))),
    }
    Ok(())
}

pub fn add_side_files(
    mut options: Changed,
    names: In<SystemText>,
    contents: In<In<u8>>,
    lengths: In<usize>,
    count: usize,
) -> Result {
    let files = contents.array(count)?.iter().zip(lengths.array(count)?);
    for (name, (content, &len)) in names.array(count)?.iter().zip(files) {
        let content = content.array(len)?.to_vec().into();
        options.get()?.side_files.push((name.path()?, content));
    }
    Ok(())
}

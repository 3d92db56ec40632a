//! Opens a model, and runs it.

use std::ffi::{c_char, c_void};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

use tenfold::tensor::files::ModelFiles;
use tenfold::{Error, Model, Optimizer, Port, RunContext, Source, Target, Timeline, Verification};

use super::allocator::Allocator;
use super::environment::Environment;
use super::options::SessionOptions;
use super::run_options::{RunOptions, limits};
use super::types::TypeInfo;
use super::value::Value;
use crate::pointers::{In, Out, Owned, SystemText, Text, Unused, item};
use crate::status::{Result, Status, code, guard, invalid};

/// Its clones are one session.
#[derive(Clone)]
pub struct Session {
    pub model: Model,
    profile: Arc<Mutex<Option<Profile>>>,
}

#[derive(Clone)]
struct Profile {
    timeline: Arc<Timeline>,
    prefix: PathBuf,
}

/// Values under the names of inputs.
pub type Feeds = Vec<(String, Value)>;
/// The names of outputs, each perhaps with the caller's tensor for it.
pub type Fetches = Vec<(String, Option<Value>)>;

impl Session {
    fn open(
        files: ModelFiles,
        environment: &Environment,
        given: &SessionOptions,
    ) -> Result<Session> {
        let profile = given.profile_prefix.clone().map(|prefix| Profile {
            timeline: Arc::new(Timeline::start()),
            prefix,
        });
        let options = given.to_library(environment);
        let contents = Source::files(files.with_beside(given.side_files.clone())).read()?;
        let load = || {
            if let Some(path) = &given.optimized_path {
                let optimizer = Optimizer::new().verification(Verification::new(options.clone()));
                optimizer.write_as(contents.module.clone(), target(path), path)?;
            }
            options.load_contents(contents)
        };
        Ok(Session {
            model: given.context().scope(load).map_err(Error::from)??,
            profile: Arc::new(profile.into()),
        })
    }

    fn profile(&self) -> MutexGuard<'_, Option<Profile>> {
        self.profile.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives a value for each fetch, which is the caller's own where there is one.
    pub fn run(&self, feeds: &Feeds, fetches: &Fetches, cx: &RunContext) -> Result<Vec<Value>> {
        let mut inputs = Vec::new();
        for (name, value) in feeds {
            inputs.push((name.as_str(), value.lend()?));
        }
        self.model.adapt(&mut inputs);
        let timeline = self.profile().as_ref().map(|own| own.timeline.clone());
        let outputs = match timeline {
            Some(timeline) => timeline.run(&self.model, inputs, cx)?,
            None => self.model.run_named_within(inputs, cx)?,
        };
        let mut wanted = Vec::new();
        for (name, _) in fetches {
            wanted.push(outputs.get(name)?.clone());
        }
        // What nothing else holds is handed over without a copy.
        drop(outputs);
        let deliver = |(datum, (name, target)): (_, &(String, Option<Value>))| match target {
            Some(target) => target.fill(name, &datum).map(|()| target.clone()),
            None => {
                let port = self.model.outputs().iter().find(|port| port.name == *name);
                Value::of(datum, port.map(|port| &port.ty))
            }
        };
        wanted.into_iter().zip(fetches).map(deliver).collect()
    }

    fn ports(&self, kind: u8) -> Vec<&Port> {
        let inputs = self.model.inputs().iter();
        match kind {
            OUTPUTS => self.model.outputs().iter().collect(),
            _ => inputs
                .filter(|port| port.has_default == (kind == INITIALIZERS))
                .collect(),
        }
    }
}

/// As in ONNX Runtime, any name will do for an ONNX file.
fn target(path: &Path) -> Target {
    Target::of(path).unwrap_or(Target::Onnx)
}

type New = Out<*mut Session>;

fn give(
    files: ModelFiles,
    environment: &In<Environment>,
    options: &In<SessionOptions>,
    out: &New,
) -> Result {
    let default = SessionOptions::default();
    let options = options.optional().unwrap_or(&default);
    out.give(Session::open(files, environment.get()?, options)?)
}

pub fn create(
    environment: In<Environment>,
    path: SystemText,
    options: In<SessionOptions>,
    out: New,
) -> Result {
    give(
        tenfold::model_files(&path.path()?)?,
        &environment,
        &options,
        &out,
    )
}

pub fn create_from_bytes(
    environment: In<Environment>,
    bytes: In<u8>,
    len: usize,
    options: In<SessionOptions>,
    out: New,
) -> Result {
    const FOLDER_OF_SIDE_FILES: &str = "session.model_external_initializers_file_folder_path";
    let files = ModelFiles::default().with_model(bytes.array(len)?.to_vec().into());
    let files = match options
        .optional()
        .and_then(|own| own.entry(FOLDER_OF_SIDE_FILES))
    {
        Some(folder) => files.in_folder(folder.as_ref()),
        None => files,
    };
    give(files, &environment, &options, &out)
}

pub fn create_with_container(
    environment: In<Environment>,
    path: SystemText,
    options: In<SessionOptions>,
    _container: Unused,
    out: New,
) -> Result {
    create(environment, path, options, out)
}

pub fn create_from_bytes_with_container(
    environment: In<Environment>,
    bytes: In<u8>,
    len: usize,
    options: In<SessionOptions>,
    _container: Unused,
    out: New,
) -> Result {
    create_from_bytes(environment, bytes, len, options, out)
}

pub const INPUTS: u8 = 0;
pub const OUTPUTS: u8 = 1;
/// The inputs that have a default.
pub const INITIALIZERS: u8 = 2;

pub fn port_count<const KIND: u8>(session: In<Session>, out: Out<usize>) -> Result {
    out.set(session.get()?.ports(KIND).len())
}

pub fn port_name<const KIND: u8>(
    session: In<Session>,
    index: usize,
    allocator: In<Allocator>,
    out: Out<*mut c_char>,
) -> Result {
    let ports = session.get()?.ports(KIND);
    out.set(allocator.get()?.copy_text(&item(&ports, index)?.name)?)
}

pub fn port_type<const KIND: u8>(
    session: In<Session>,
    index: usize,
    out: Out<*mut TypeInfo>,
) -> Result {
    let ports = session.get()?.ports(KIND);
    out.give(TypeInfo::of_port(item(&ports, index)?))
}

/// Without profiling the path is empty.
pub fn end_profiling(
    session: In<Session>,
    allocator: In<Allocator>,
    out: Out<*mut c_char>,
) -> Result {
    let profile = session.get()?.profile().take();
    let path = profile
        .map(|own| own.timeline.write(&own.prefix))
        .transpose()?;
    out.set(
        allocator
            .get()?
            .copy_text(&path.unwrap_or_default().to_string_lossy())?,
    )
}

pub fn profiling_start(session: In<Session>, out: Out<u64>) -> Result {
    let start = session
        .get()?
        .profile()
        .as_ref()
        .map(|own| own.timeline.start_time());
    out.set(start.unwrap_or_default().as_nanos() as u64)
}

/// The arguments of a run, in a form that outlasts the call.
struct Call {
    session: Session,
    feeds: Feeds,
    fetches: Fetches,
    cx: RunContext,
    /// The caller's array, which holds null or a tensor for each output.
    outputs: Out<*mut Value>,
}

// SAFETY: whoever starts a run on another thread vouches for the array until that run's callback.
unsafe impl Send for Call {}

impl Call {
    fn new(
        session: &Session,
        options: &In<RunOptions>,
        (input_names, inputs): (&[Text], &[In<Value>]),
        (output_names, outputs): (&[Text], Out<*mut Value>),
    ) -> Result<Call> {
        if output_names.is_empty() {
            return Err(invalid("no output is asked for"));
        }
        let mut call = Call {
            session: session.clone(),
            feeds: Vec::new(),
            fetches: Vec::new(),
            cx: limits(options),
            outputs,
        };
        for (name, value) in input_names.iter().zip(inputs) {
            call.feeds.push((name.get()?.into(), value.get()?.clone()));
        }
        for (name, target) in output_names
            .iter()
            .zip(call.outputs.given(output_names.len())?)
        {
            // SAFETY: the caller vouches that it is null or a value.
            call.fetches
                .push((name.get()?.into(), unsafe { target.as_ref() }.cloned()));
        }
        Ok(call)
    }

    fn run(&self) -> Result {
        let values = self.session.run(&self.feeds, &self.fetches, &self.cx)?;
        let mut places = self.outputs.given(values.len())?;
        for (place, value) in places
            .iter_mut()
            .zip(values)
            .filter(|(own, _)| own.is_null())
        {
            *place = Box::into_raw(Box::new(value));
        }
        self.outputs.fill(&places)
    }
}

#[expect(clippy::too_many_arguments, reason = "the interface has them")]
pub fn run(
    session: In<Session>,
    options: In<RunOptions>,
    input_names: In<Text>,
    inputs: In<In<Value>>,
    input_count: usize,
    output_names: In<Text>,
    output_count: usize,
    outputs: Out<*mut Value>,
) -> Result {
    let inputs = (input_names.array(input_count)?, inputs.array(input_count)?);
    let outputs = (output_names.array(output_count)?, outputs);
    Call::new(session.get()?, &options, inputs, outputs)?.run()
}

type Callback = extern "C" fn(*mut c_void, Out<*mut Value>, usize, Owned<Status>);

#[expect(clippy::too_many_arguments, reason = "the interface has them")]
pub fn run_async(
    session: In<Session>,
    options: In<RunOptions>,
    input_names: In<Text>,
    inputs: In<In<Value>>,
    input_count: usize,
    output_names: In<Text>,
    output_count: usize,
    outputs: Out<*mut Value>,
    callback: Option<Callback>,
    user_data: *mut c_void,
) -> Result {
    let callback = callback.ok_or_else(|| invalid("the callback is null"))?;
    let inputs = (input_names.array(input_count)?, inputs.array(input_count)?);
    let outputs = (output_names.array(output_count)?, outputs);
    let call = Call::new(session.get()?, &options, inputs, outputs)?;
    let user_data = user_data.expose_provenance();
    let work = move || {
        let status = guard(|| call.run()).err().map(Box::new);
        let count = if status.is_none() { output_count } else { 0 };
        // The callback may free what the call borrows, so all else of it is dropped first.
        let outputs = { call }.outputs;
        callback(
            std::ptr::with_exposed_provenance_mut(user_data),
            outputs,
            count,
            status,
        );
    };
    match thread::Builder::new().spawn(work) {
        Ok(_) => Ok(()),
        Err(cause) => Err(Status::new(
            code::FAIL,
            format!("no thread can be started: {cause}"),
        )),
    }
}

//! One signature of an interpreter, with its tensors.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::ptr;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use tenfold::{InterpreterError, Port, RunContext, SignatureRunner};

use super::reporter::Reporter;
use super::tensor::Tensor;
use super::{ERROR, OK, or};
use crate::pointers::{In, Text, Unused, c_string, item, sizes};
use crate::status::{Result, invalid};

/// `kTfLiteCancelled`.
const CANCELLED: i32 = 8;

/// What the signatures of an interpreter share.
#[derive(Clone)]
pub struct Engine {
    pub interpreter: Rc<RefCell<tenfold::Interpreter>>,
    pub reporter: Reporter,
    /// `None` unless the options allow cancelling. It is all that another thread touches.
    pub is_cancelled: Option<Arc<AtomicBool>>,
}

pub struct Runner {
    pub engine: Engine,
    pub key: CString,
    pub inputs: Side,
    pub outputs: Side,
}

pub struct Side {
    /// In the graph's order.
    pub tensors: Vec<Tensor>,
    /// The signature's names in alphabetical order, each with its tensor's position.
    names: Vec<(CString, usize)>,
}

impl Side {
    fn new(
        ports: &[Port],
        names: Vec<&str>,
        position: impl Fn(&str) -> std::result::Result<usize, InterpreterError>,
    ) -> Result<Side> {
        let named = |name| Ok((c_string(name), position(name)?));
        let mut names = names.into_iter().map(named).collect::<Result<Vec<_>>>()?;
        names.sort();
        let tensors = ports.iter().map(Tensor::new).collect::<Result<_>>()?;
        Ok(Side { tensors, names })
    }

    fn position(&self, name: &Text) -> Result<usize> {
        let name = name.get()?;
        let found = self
            .names
            .iter()
            .find(|(own, _)| own.as_bytes() == name.as_bytes());
        Ok(found
            .ok_or_else(|| invalid(format!("the signature has no tensor {name:?}")))?
            .1)
    }

    fn named(&self, name: &Text) -> Result<*const Tensor> {
        Ok(&self.tensors[self.position(name)?])
    }
}

impl Runner {
    pub fn new(engine: &Engine, key: &str) -> Result<Runner> {
        let mut interpreter = engine.interpreter.borrow_mut();
        let own = interpreter.signature_runner(key)?;
        let runner = Runner {
            engine: engine.clone(),
            key: c_string(key),
            inputs: Side::new(own.input_ports(), own.inputs(), |name| {
                own.input_index(name)
            })?,
            outputs: Side::new(own.output_ports(), own.outputs(), |name| {
                own.output_index(name)
            })?,
        };
        for (tensor, shape) in runner.inputs.tensors.iter().zip(own.input_shapes()) {
            tensor.reshape(shape)?;
        }
        let shapes = || {
            own.input_ports()
                .iter()
                .zip(own.input_shapes().iter().map(Vec::as_slice))
        };
        runner.shape_outputs(
            own.output_ports()
                .iter()
                .map(|port| port.shape_for(shapes())),
        )?;
        Ok(runner)
    }

    /// A size that only a run tells is 1 until then.
    fn shape_outputs(
        &self,
        shapes: impl IntoIterator<Item = Option<tenfold::PartialShape>>,
    ) -> Result {
        for (tensor, shape) in self.outputs.tensors.iter().zip(shapes) {
            let sizes = shape.into_iter().flatten().map(|size| size.unwrap_or(1));
            tensor.reshape(&Vec::from_iter(sizes))?;
        }
        Ok(())
    }

    fn with(&self, work: impl FnOnce(&mut SignatureRunner<'_>) -> Result) -> i32 {
        self.engine.reporter.status(|| {
            let mut interpreter = self.engine.interpreter.borrow_mut();
            work(&mut interpreter.signature_runner(&self.key.to_string_lossy())?)
        })
    }

    pub fn resize(
        &self,
        position: impl FnOnce() -> Result<usize>,
        shape: &In<i32>,
        rank: i32,
    ) -> i32 {
        self.with(|own| {
            let position = position()?;
            let shape = sizes(shape.array(rank.try_into().map_err(invalid)?)?)?;
            own.resize_input(position, &shape)?;
            self.inputs.tensors[position].reshape(&shape)
        })
    }

    pub fn allocate(&self) -> i32 {
        self.with(|own| {
            let was_allocated = own.is_allocated();
            own.allocate_tensors()?;
            if !was_allocated {
                self.shape_outputs(own.output_shapes()?)?;
            }
            self.inputs
                .tensors
                .iter()
                .chain(&self.outputs.tensors)
                .try_for_each(Tensor::allocate)
        })
    }

    pub fn invoke(&self) -> i32 {
        let mut cx = RunContext::default();
        if let Some(is_cancelled) = self.engine.is_cancelled.clone() {
            is_cancelled.store(false, Relaxed);
            cx = cx.with_cancellation_check(move || is_cancelled.load(Relaxed));
        }
        match self.with(|own| self.run(own, &cx)) {
            ERROR if cx.check().is_err() => CANCELLED,
            status => status,
        }
    }

    fn run(&self, own: &mut SignatureRunner<'_>, cx: &RunContext) -> Result {
        if !own.is_allocated() {
            return Err(InterpreterError::AllocateTensorsRequired.into());
        }
        let inputs = &self.inputs.tensors;
        let memories = inputs
            .iter()
            .map(Tensor::memory)
            .collect::<Result<Vec<_>>>()?;
        let lent = inputs
            .iter()
            .zip(&memories)
            .map(|(tensor, memory)| tensor.lend(memory));
        let results = own.run(lent.collect::<Result<Vec<_>>>()?, cx)?;
        for (tensor, result) in self.outputs.tensors.iter().zip(&results) {
            tensor.take(
                result
                    .as_tensor()
                    .ok_or_else(|| invalid("an output is not a tensor"))?,
            )?;
        }
        Ok(())
    }

    /// Stops the run that is under way, if there is one.
    pub fn cancel(&self) -> i32 {
        let switch = self.engine.is_cancelled.as_ref();
        switch
            .inspect(|own| own.store(true, Relaxed))
            .map_or(ERROR, |_| OK)
    }
}

#[unsafe(export_name = "TfLiteSignatureRunnerGetInputCount")]
extern "C" fn input_count(runner: In<Runner>) -> usize {
    runner.optional().map_or(0, |own| own.inputs.names.len())
}

#[unsafe(export_name = "TfLiteSignatureRunnerGetOutputCount")]
extern "C" fn output_count(runner: In<Runner>) -> usize {
    runner.optional().map_or(0, |own| own.outputs.names.len())
}

#[unsafe(export_name = "TfLiteSignatureRunnerGetInputName")]
extern "C" fn input_name(runner: In<Runner>, index: i32) -> *const c_char {
    or(ptr::null(), || {
        Ok(item(&runner.get()?.inputs.names, index)?.0.as_ptr())
    })
}

#[unsafe(export_name = "TfLiteSignatureRunnerGetOutputName")]
extern "C" fn output_name(runner: In<Runner>, index: i32) -> *const c_char {
    or(ptr::null(), || {
        Ok(item(&runner.get()?.outputs.names, index)?.0.as_ptr())
    })
}

#[unsafe(export_name = "TfLiteSignatureRunnerGetInputTensor")]
extern "C" fn input(runner: In<Runner>, name: Text) -> *const Tensor {
    or(ptr::null(), || runner.get()?.inputs.named(&name))
}

#[unsafe(export_name = "TfLiteSignatureRunnerGetOutputTensor")]
extern "C" fn output(runner: In<Runner>, name: Text) -> *const Tensor {
    or(ptr::null(), || runner.get()?.outputs.named(&name))
}

#[unsafe(export_name = "TfLiteSignatureRunnerResizeInputTensor")]
extern "C" fn resize(runner: In<Runner>, name: Text, shape: In<i32>, rank: i32) -> i32 {
    let resize = |own: &Runner| own.resize(|| own.inputs.position(&name), &shape, rank);
    runner.optional().map_or(ERROR, resize)
}

#[unsafe(export_name = "TfLiteSignatureRunnerAllocateTensors")]
extern "C" fn allocate(runner: In<Runner>) -> i32 {
    runner.optional().map_or(ERROR, Runner::allocate)
}

#[unsafe(export_name = "TfLiteSignatureRunnerInvoke")]
extern "C" fn invoke(runner: In<Runner>) -> i32 {
    runner.optional().map_or(ERROR, Runner::invoke)
}

#[unsafe(export_name = "TfLiteSignatureRunnerCancel")]
extern "C" fn cancel(runner: In<Runner>) -> i32 {
    runner.optional().map_or(ERROR, Runner::cancel)
}

/// A runner is its interpreter's, and goes with that.
#[unsafe(export_name = "TfLiteSignatureRunnerDelete")]
extern "C" fn delete(_: Unused) {}

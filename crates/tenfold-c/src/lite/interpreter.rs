//! An interpreter, whose own calls are those of its first signature.

use std::ffi::c_char;
use std::ptr;
use std::rc::Rc;

use super::model::{Model, Options};
use super::runner::{Engine, Runner};
use super::tensor::Tensor;
use super::{ERROR, or};
use crate::pointers::{In, Owned, Text, item};
use crate::status::{Result, invalid};

/// It has at least one signature.
struct Interpreter(Vec<Runner>);

fn main(interpreter: &In<Interpreter>) -> Result<&Runner> {
    item(&interpreter.get()?.0, 0)
}

#[unsafe(export_name = "TfLiteInterpreterCreate")]
extern "C" fn create(model: In<Model>, options: In<Options>) -> Owned<Interpreter> {
    let options = options.optional().copied().unwrap_or_default();
    options.reporter.attempt(|| {
        let loader = tenfold::Options::new().threads(options.threads);
        let interpreter = loader.load_contents(model.get()?.0.clone())?.interpreter();
        let keys = Vec::from_iter(interpreter.signature_keys().into_iter().map(String::from));
        let engine = Engine {
            interpreter: Rc::new(interpreter.into()),
            reporter: options.reporter,
            is_cancelled: options.can_be_cancelled.then(Default::default),
        };
        let runners = keys.iter().map(|key| Runner::new(&engine, key));
        Ok(Box::new(Interpreter(runners.collect::<Result<_>>()?)))
    })
}

#[unsafe(export_name = "TfLiteInterpreterDelete")]
extern "C" fn delete(_: Owned<Interpreter>) {}

#[unsafe(export_name = "TfLiteInterpreterGetInputTensorCount")]
extern "C" fn input_count(interpreter: In<Interpreter>) -> i32 {
    main(&interpreter).map_or(0, |own| own.inputs.tensors.len() as i32)
}

#[unsafe(export_name = "TfLiteInterpreterGetOutputTensorCount")]
extern "C" fn output_count(interpreter: In<Interpreter>) -> i32 {
    main(&interpreter).map_or(0, |own| own.outputs.tensors.len() as i32)
}

#[unsafe(export_name = "TfLiteInterpreterGetInputTensor")]
extern "C" fn input(interpreter: In<Interpreter>, index: i32) -> *const Tensor {
    or(ptr::null(), || {
        Ok(item(&main(&interpreter)?.inputs.tensors, index)?)
    })
}

#[unsafe(export_name = "TfLiteInterpreterGetOutputTensor")]
extern "C" fn output(interpreter: In<Interpreter>, index: i32) -> *const Tensor {
    or(ptr::null(), || {
        Ok(item(&main(&interpreter)?.outputs.tensors, index)?)
    })
}

#[unsafe(export_name = "TfLiteInterpreterResizeInputTensor")]
extern "C" fn resize(interpreter: In<Interpreter>, index: i32, shape: In<i32>, rank: i32) -> i32 {
    let position = || {
        index
            .try_into()
            .map_err(|_| invalid(format!("there is no input {index}")))
    };
    main(&interpreter).map_or(ERROR, |own| own.resize(position, &shape, rank))
}

#[unsafe(export_name = "TfLiteInterpreterAllocateTensors")]
extern "C" fn allocate(interpreter: In<Interpreter>) -> i32 {
    main(&interpreter).map_or(ERROR, Runner::allocate)
}

#[unsafe(export_name = "TfLiteInterpreterInvoke")]
extern "C" fn invoke(interpreter: In<Interpreter>) -> i32 {
    main(&interpreter).map_or(ERROR, Runner::invoke)
}

#[unsafe(export_name = "TfLiteInterpreterCancel")]
extern "C" fn cancel(interpreter: In<Interpreter>) -> i32 {
    main(&interpreter).map_or(ERROR, Runner::cancel)
}

#[unsafe(export_name = "TfLiteInterpreterResetVariableTensors")]
extern "C" fn reset_variables(interpreter: In<Interpreter>) -> i32 {
    or(ERROR, || {
        main(&interpreter)?
            .engine
            .interpreter
            .borrow_mut()
            .reset_as_litert();
        Ok(super::OK)
    })
}

#[unsafe(export_name = "TfLiteInterpreterGetSignatureCount")]
extern "C" fn signature_count(interpreter: In<Interpreter>) -> i32 {
    interpreter.optional().map_or(0, |own| own.0.len() as i32)
}

#[unsafe(export_name = "TfLiteInterpreterGetSignatureKey")]
extern "C" fn signature_key(interpreter: In<Interpreter>, index: i32) -> *const c_char {
    or(ptr::null(), || {
        Ok(item(&interpreter.get()?.0, index)?.key.as_ptr())
    })
}

/// Without a key, it is the first.
#[unsafe(export_name = "TfLiteInterpreterGetSignatureRunner")]
extern "C" fn signature_runner(interpreter: In<Interpreter>, key: Text) -> *const Runner {
    let has_key = |own: &&Runner| key.bytes().ok().is_none_or(|key| own.key.as_bytes() == key);
    let found = interpreter
        .optional()
        .and_then(|own| own.0.iter().find(has_key));
    found.map_or(ptr::null(), ptr::from_ref)
}

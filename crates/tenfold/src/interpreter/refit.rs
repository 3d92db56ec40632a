//! Makes an interpreter's model fit the shapes that its inputs were given.

use tenfold_ir::{Pass, PassContext};
use tenfold_opt::{ApplyInterface, Interface};
use tenfold_runtime as runtime;

use super::Interpreter;
use crate::resizing::InputShape;
use crate::{Error, Model};

impl Interpreter {
    /// Reads the model anew if it was optimized for other shapes than an entry point's inputs have.
    pub(super) fn refit(&mut self, entry: usize) -> Result<(), Error> {
        let origin = &self.model.0.origin;
        let shapes = &self.slots[entry].shapes;
        let mut inputs = origin.signatures[entry].inputs.iter().zip(shapes);
        if inputs.all(|(port, shape)| port.admits(shape)) {
            return check_shapes(&self.model, entry, shapes);
        }
        let model = origin.load_resized(&self.undeclared_shapes(entry))?;
        check_shapes(&model, entry, shapes)?;
        let mut inner = runtime::Interpreter::new(&model.0.program);
        inner.continue_from(&self.inner);
        self.model = model;
        self.inner = inner;
        Ok(())
    }

    /// The shapes that the file does not allow for. Those of another entry point count once they are allocated.
    fn undeclared_shapes(&self, entry: usize) -> Vec<InputShape<'_>> {
        let mut undeclared: Vec<InputShape<'_>> = Vec::new();
        for (index, slots) in self.slots.iter().enumerate() {
            if index != entry && !slots.is_allocated {
                continue;
            }
            for (port, shape) in slots.signature.inputs.iter().zip(&slots.shapes) {
                if !port.admits(shape) {
                    undeclared.push((&slots.signature.key, &port.name, shape));
                }
            }
        }
        undeclared
    }
}

/// Applies the type rules to the sizes that an entry point's dynamic dimensions get.
fn check_shapes(model: &Model, entry: usize, shapes: &[Vec<usize>]) -> Result<(), Error> {
    let signature = &model.0.origin.signatures[entry];
    let mut interface = Interface::default();
    for (port, shape) in signature.inputs.iter().zip(shapes) {
        let is_dynamic = port
            .ty
            .as_tensor()
            .is_some_and(|ty| ty.static_shape().is_none());
        if is_dynamic {
            interface = interface.with_shape(&port.name, shape);
        }
    }
    if interface != Interface::default() {
        let mut module = model.module().clone();
        module
            .functions
            .retain(|function| function.name == signature.key);
        ApplyInterface.run(&mut module, &PassContext::new().with_config(interface))?;
    }
    Ok(())
}

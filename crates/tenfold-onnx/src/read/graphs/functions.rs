//! Local functions, which are inlined wherever they are called.

use std::mem;

use prost::Message;
use tenfold_ir::{BlockId, ValueId};

use super::{Frame, Reader};
use crate::error::refuse;
use crate::proto;
use crate::read::attributes::Attributes;
use crate::read::{Result, opsets};

impl<'m> Reader<'m> {
    pub(super) fn inline(
        &mut self,
        function: &'m proto::Function,
        arguments: &[Option<ValueId>],
        mut given: Attributes<'m>,
        block: BlockId,
    ) -> Result<Vec<ValueId>> {
        if self
            .callers
            .iter()
            .any(|&caller| std::ptr::eq(caller, function))
        {
            refuse!("the function calls itself");
        }
        if arguments.len() > function.inputs.len() {
            refuse!(
                "the function takes {} inputs, but is given {}",
                function.inputs.len(),
                arguments.len()
            );
        }
        let mut frame = Frame {
            opsets: self.opsets.clone(),
            ..Frame::default()
        };
        frame.opsets.extend(opsets(&function.opsets)?);
        let required = function.parameters.iter().map(|name| (name, None));
        for (name, default) in required.chain(
            function
                .defaults
                .iter()
                .map(|default| (&default.name, Some(default))),
        ) {
            frame.parameters.extend(
                given
                    .take(name)
                    .or(default)
                    .map(|value| (name.as_str(), value)),
            );
        }
        given.finish()?;
        self.spend(function.encoded_len() + frame.opsets.len())?;

        let outer = mem::replace(&mut self.frame, frame);
        self.callers.push(function);
        self.enter(&function.values)?;
        for (name, argument) in function.inputs.iter().zip(arguments) {
            argument.map(|value| self.bind(name, value)).transpose()?;
        }
        self.read_nodes(&function.nodes, block)?;
        let outputs = function
            .outputs
            .iter()
            .map(|name| self.value(name))
            .collect::<Result<Vec<_>>>()?;
        self.leave();
        self.callers.pop();
        self.frame = outer;
        Ok(outputs)
    }

    /// Charges for work that inlining repeats. Outside a function the file's size already bounds it.
    pub(super) fn spend(&mut self, bytes: usize) -> Result<()> {
        let Some(left) = self.inlining_budget.checked_sub(bytes) else {
            refuse!("the model's functions expand to far more than its size");
        };
        self.inlining_budget = left;
        Ok(())
    }
}

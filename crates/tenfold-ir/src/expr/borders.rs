//! Changes the form in which a graph takes its inputs.

use super::{BuildError, Expr, Place};
use crate::{Graph, Module, Type, ValueId};

impl Graph {
    /// Gives an input another type. Its readers get what `convert` makes of it.
    pub fn convert_input(
        &mut self,
        input: ValueId,
        ty: Type,
        convert: impl for<'b> FnOnce(Expr<'b>) -> Expr<'b>,
    ) -> Result<(), BuildError> {
        let own = self.ty(input).clone();
        // The readers wait at a stand-in, so that the new nodes are not among them.
        let block = self.add_block();
        let stand_in = self.add_input(block, "", own.clone());
        self.replace_uses(input, stand_in);
        self.set_type(input, ty);
        let first = self.nodes(self.root()).next();
        let converted = self.build(
            first.map_or(Place::EndOf(self.root()), Place::Before),
            |builder| {
                let converted = convert(builder.value(input)).id();
                builder.check().map(|()| converted)
            },
        )?;
        self.set_type(converted, own);
        self.replace_uses(stand_in, converted);
        Ok(())
    }
}

impl Module {
    /// Lets its default entry point take the element types that another module's takes, place by place.
    #[doc(hidden)]
    pub fn convert_inputs_from(&mut self, other: &Module) -> Result<(), BuildError> {
        let (Some(own), Some(other)) = (
            self.functions.iter_mut().find(|own| own.is_entry),
            other.main(),
        ) else {
            return Ok(());
        };
        let graph = &mut own.graph;
        if graph.inputs().len() != other.graph.inputs().len() {
            let [ours, theirs] = [&*graph, &other.graph].map(|graph| graph.inputs().len());
            return Err(BuildError(format!(
                "one model has {theirs} inputs, and the other {ours}"
            )));
        }
        for (input, &theirs) in graph
            .inputs()
            .to_vec()
            .into_iter()
            .zip(other.graph.inputs())
        {
            let (Some(from), Some(to)) = (
                other.graph.ty(theirs).as_tensor(),
                graph.ty(input).as_tensor().cloned(),
            ) else {
                continue;
            };
            if (from.dtype, &from.quantization) == (to.dtype, &to.quantization) {
                continue;
            }
            let mut ty = from.clone();
            ty.shape = to.shape.clone();
            graph.convert_input(input, ty.into(), |x| {
                let real = from
                    .quantization
                    .as_ref()
                    .map_or(x, |own| x.dequantize(own));
                match &to.quantization {
                    Some(own) => real.cast(crate::DType::F32).quantize(own, to.dtype),
                    None => real.cast(to.dtype),
                }
            })?;
        }
        Ok(())
    }
}

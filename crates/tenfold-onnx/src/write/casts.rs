//! Keeps each written node to the element types that ONNX Runtime [runs it on](crate::engine).

use tenfold_ir::DType;

use super::Result;
use super::attributes::{Attributes, with};
use super::graphs::Writer;
use crate::error::inexpressible;
use crate::{engine, types};

impl Writer<'_> {
    pub fn runs(&self, operator: &str, dtype: DType) -> bool {
        engine::runs(operator, self.opset, dtype) || self.source.has(operator, dtype)
    }

    /// Adds a standard node, between casts if its element type needs them, and gives the name of its first result. An
    /// empty name is an absent input.
    pub fn emit(
        &mut self,
        operator: &str,
        inputs: &[&str],
        attributes: Attributes,
    ) -> Result<String> {
        let inputs = self.with_wide_lists(operator, inputs)?;
        let inputs: &[&str] = &inputs.iter().map(String::as_str).collect::<Vec<_>>();
        let combines = operator.starts_with("Scatter")
            && attributes.list.iter().any(|own| own.name == "reduction");
        let kernel = if combines {
            engine::COMBINING_SCATTER
        } else {
            operator
        };
        let is_typed =
            |index: usize| engine::is_typed_operand(operator, index) && !inputs[index].is_empty();
        let dtype = (0..inputs.len())
            .find(|&index| is_typed(index))
            .and_then(|at| self.dtypes.get(inputs[at]).copied());
        let result = stated_result(&attributes).or(engine::fixed_result(operator));
        let output = match dtype
            .filter(|&dtype| !self.runs(kernel, dtype) && !self.source.has(operator, dtype))
        {
            None => self.emit_as_it_is(operator, inputs, attributes)?,
            Some(dtype) => {
                let Some(wide) = engine::stand_in(kernel, self.opset, dtype)
                    .filter(|_| !self.has_several_results)
                else {
                    inexpressible!(
                        "ONNX Runtime has no {operator} for {dtype} in operator set {}",
                        self.opset
                    );
                };
                let widened = |index| {
                    if is_typed(index) {
                        self.cast(inputs[index], wide)
                    } else {
                        Ok(inputs[index].into())
                    }
                };
                let operands = (0..inputs.len()).map(widened).collect::<Result<Vec<_>>>()?;
                let operands: Vec<_> = operands.iter().map(String::as_str).collect();
                let output = self.emit_as_it_is(operator, &operands, attributes)?;
                let keeps_type = result.is_none() && operator != "QuantizeLinear";
                if keeps_type {
                    self.cast(&output, dtype)?
                } else {
                    output
                }
            }
        };
        self.dtypes
            .extend(result.or(dtype).map(|dtype| (output.clone(), dtype)));
        Ok(output)
    }

    /// The operands, with a cast of each list that must be of `i64`. Those of a `Slice` need only be of one type.
    fn with_wide_lists(&mut self, operator: &str, inputs: &[&str]) -> Result<Vec<String>> {
        let dtypes: Vec<_> = inputs
            .iter()
            .map(|&input| self.dtypes.get(input).copied())
            .collect();
        let is_mixed_slice = operator == "Slice"
            && dtypes
                .iter()
                .skip(1)
                .any(|&dtype| dtype == Some(DType::I64));
        let widened = |index: usize| {
            let must_be_wide =
                engine::is_wide_list(operator, index) || (is_mixed_slice && index > 0);
            if must_be_wide && dtypes[index] == Some(DType::I32) {
                return self.cast(inputs[index], DType::I64);
            }
            Ok(inputs[index].into())
        };
        (0..inputs.len()).map(widened).collect()
    }

    fn cast(&mut self, value: &str, to: DType) -> Result<String> {
        self.emit_as_it_is("Cast", &[value], with("to", to))
    }
}

/// The element type to which a `Cast` converts.
fn stated_result(attributes: &Attributes) -> Option<DType> {
    types::dtype(
        attributes
            .list
            .iter()
            .find(|attribute| attribute.name == "to")?
            .int?,
    )
    .ok()
}

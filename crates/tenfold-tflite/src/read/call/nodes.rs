//! The nodes that an operator becomes: plain ones, a composite, or an opaque one.

use tenfold_ir::{Attribute, DType, Op, Type};

use super::Call;
use crate::error::refuse;
use crate::file::{Code, Options};
use crate::read::operators::{Definition, Formula};
use crate::read::{Result, blocks, tensors};
use tenfold_ir::expr::Expr;

impl<'c> Call<'c> {
    /// Adds the operator's nodes, and gives its outputs, then its new states.
    pub fn read(&self, definition: Definition) -> Result<Vec<Expr<'c>>> {
        let mut used = self
            .operator
            .inputs
            .iter()
            .flatten()
            .chain(&self.operator.outputs);
        let is_quantized =
            used.any(|&tensor| tensors::quantization(&self.tensors[tensor]).is_some());
        let blocks = self.blocks();
        if !is_quantized && blocks.is_none() && (definition.is_plain)(self) {
            return self.evaluate(definition);
        }
        let described = blocks.map(|own| blocks::attributes(self.operator, own));
        let mut attributes = described.unwrap_or_default();
        if !definition.states.is_empty() {
            let states = definition
                .states
                .iter()
                .map(|&state| Attribute::Int(state as i64));
            attributes.insert("states".into(), Attribute::List(states.collect()));
        }
        self.composite(attributes, |call| call.evaluate(definition))
    }

    /// The tensors that the operator's results go to.
    pub fn targets(&self, definition: Definition) -> Result<Vec<usize>> {
        let state = |&index: &usize| match self.operator.inputs.get(index) {
            Some(&Some(tensor)) if self.tensors[tensor].is_variable => Ok(tensor),
            _ => refuse!("input {index} must be a variable tensor"),
        };
        self.operator
            .outputs
            .iter()
            .copied()
            .map(Ok)
            .chain(definition.states.iter().map(state))
            .collect()
    }

    fn evaluate(&self, definition: Definition) -> Result<Vec<Expr<'c>>> {
        let results = match definition.formula {
            Formula::One(formula) => vec![formula(self)?],
            Formula::Many(formula) => formula(self)?,
        };
        let targets = self.targets(definition)?;
        if results.len() != targets.len() {
            let expected = results.len() - definition.states.len();
            refuse!(
                "it has {} outputs, expected {expected}",
                self.operator.outputs.len()
            );
        }
        targets
            .into_iter()
            .zip(results)
            .map(|(tensor, result)| self.store(tensor, result))
            .collect()
    }

    /// One node that stands for the operator, with a body that `formula` fills.
    pub fn composite(
        &self,
        attributes: Options,
        formula: impl FnOnce(&Call<'c>) -> Result<Vec<Expr<'c>>>,
    ) -> Result<Vec<Expr<'c>>> {
        let parameter = |operand: Expr<'c>| {
            let input = self.builder.input(operand.ty());
            input.set_quantization(None);
            let is_index = matches!(operand.dtype(), DType::I32 | DType::I64)
                && operand.ty().integers().is_some();
            let is_unscaled = operand
                .ty()
                .as_tensor()
                .is_some_and(|ty| ty.quantization.is_none());
            if is_index && is_unscaled && operand.tensor().is_some() {
                operand
            } else {
                input
            }
        };
        let body = self.builder.block(|| {
            let operands = self
                .operands
                .iter()
                .map(|operand| operand.map(parameter))
                .collect();
            formula(&Call {
                operands,
                ..self.clone()
            })
        })?;
        let (domain, name, attributes) = self.identity(attributes)?;
        let outputs = self.builder.graph().block(body).outputs().len();
        let node = self.builder.add(
            Op::Composite {
                domain,
                name,
                attributes,
            },
            &self.operands,
            &[body],
            outputs,
        );
        Ok(self.builder.outputs(node))
    }

    pub fn opaque(&self) -> Result<Vec<Expr<'c>>> {
        let is_variable = |&tensor: &usize| self.tensors[tensor].is_variable;
        if self
            .operator
            .options
            .keys()
            .any(|name| name.contains("subgraph"))
            || self.operator.inputs.iter().flatten().any(is_variable)
        {
            refuse!(
                "tenfold does not know this operator, and cannot keep one that has subgraphs or state"
            );
        }
        let (domain, name, attributes) = self.identity(Options::new())?;
        let types = self
            .operator
            .outputs
            .iter()
            .map(|&tensor| tensors::declared_type(&self.tensors[tensor], false));
        let types: Vec<Type> = types.collect::<Result<_>>()?;
        Ok(self.builder.add_typed(
            Op::Opaque {
                domain,
                name,
                attributes,
            },
            &self.operands,
            types,
        ))
    }

    /// The domain, the name and the attributes from which a writer makes the operator again.
    fn identity(&self, mut attributes: Options) -> Result<(String, String, Options)> {
        attributes.insert(
            "version".into(),
            Attribute::Int(self.operator.version.into()),
        );
        attributes.extend(self.operator.options.clone());
        let intermediate = |&tensor: &usize| {
            let tensor = &self.tensors[tensor];
            let mut fields = Options::from([(
                "dtype".into(),
                Attribute::Word(tensors::dtype(tensor)?.name().into()),
            )]);
            if let Some(quantization) = &tensor.quantization {
                fields.insert("scale".into(), Attribute::Float(quantization.scales[0]));
                fields.insert(
                    "zero_point".into(),
                    Attribute::Int(quantization.zero_points[0]),
                );
            }
            if let Some(ranges) = &tensor.ranges {
                fields.extend(
                    ranges
                        .min
                        .first()
                        .map(|&min| ("min".into(), Attribute::Float(min))),
                );
                fields.extend(
                    ranges
                        .max
                        .first()
                        .map(|&max| ("max".into(), Attribute::Float(max))),
                );
            }
            Ok(Attribute::Record(fields))
        };
        if !self.operator.intermediates.is_empty() {
            let intermediates = self
                .operator
                .intermediates
                .iter()
                .map(intermediate)
                .collect::<Result<_>>()?;
            attributes.insert("intermediates".into(), Attribute::List(intermediates));
        }
        let domain = match self.operator.code {
            Code::Builtin(_) => "tflite",
            Code::Custom(_) => {
                attributes.insert(
                    "options".into(),
                    Attribute::Bytes(self.operator.custom_options.clone()),
                );
                "tflite.custom"
            }
        };
        Ok((domain.into(), self.operator.code.name().into(), attributes))
    }
}

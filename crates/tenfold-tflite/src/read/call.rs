//! One operator of a file, as a formula sees it, and the nodes that it becomes.

use std::rc::Rc;

use tenfold_ir::{Attribute, DType, Op, Quantization, Type, UnaryOp};

use super::folding::WeightTransposer;
use super::operators::{Definition, Formula};
use super::{Result, tensors};
use crate::error::refuse;
use crate::file::{self, Code, Operator, Options};
use tenfold_ir::expr::Expr;
use tenfold_ir::expr::ExprBuilder;

#[derive(Clone)]
pub struct Call<'c> {
    pub builder: &'c ExprBuilder,
    pub transposer: Rc<WeightTransposer>,
    pub operator: &'c Operator,
    /// Those of the operator's subgraph.
    pub tensors: &'c [file::Tensor],
    pub operands: Vec<Option<Expr<'c>>>,
}

impl<'c> Call<'c> {
    /// An operand as it is stored, even if it is quantized.
    pub fn stored(&self, index: usize) -> Result<Expr<'c>> {
        let Some(&Some(operand)) = self.operands.get(index) else {
            refuse!("it lacks input {index}")
        };
        Ok(operand)
    }

    /// The numbers that an operand stands for.
    pub fn input(&self, index: usize) -> Result<Expr<'c>> {
        Ok(self.real(index, self.stored(index)?))
    }

    pub fn optional(&self, index: usize) -> Option<Expr<'c>> {
        self.input(index).ok()
    }

    pub fn inputs(&self) -> Result<Vec<Expr<'c>>> {
        (0..self.operands.len().max(1))
            .map(|index| self.input(index))
            .collect()
    }

    /// An operand that holds sizes, axes or positions, as `i64`.
    pub fn index(&self, index: usize) -> Result<Expr<'c>> {
        Ok(self.stored(index)?.as_index())
    }

    pub fn is_constant(&self, index: usize) -> bool {
        self.stored(index)
            .is_ok_and(|operand| operand.tensor().is_some())
    }

    /// An operand whose elements the graph needs to know.
    pub fn known(&self, index: usize) -> Result<Vec<i64>> {
        let Some(known) = self.stored(index)?.ty().integers() else {
            refuse!("input {index} must be a few constant integers")
        };
        Ok(known)
    }

    pub fn axis(&self, index: usize) -> Result<i64> {
        let [axis] = self.known(index)?[..] else {
            refuse!("input {index} must be one axis")
        };
        Ok(axis)
    }

    pub fn quantization(&self, index: usize) -> Option<Quantization> {
        tensors::quantization(&self.tensors[(*self.operator.inputs.get(index)?)?])
    }

    /// The numbers that a value stands for, if it is stored as this operand is.
    pub fn real(&self, index: usize, value: Expr<'c>) -> Expr<'c> {
        let Some(mut quantization) = self.quantization(index) else {
            return value;
        };
        if !self.has_symmetric_weights(index) {
            return value.dequantize(&quantization);
        }
        quantization.zero_points.fill(0);
        if value.dtype() == DType::U8 {
            value.cast(DType::I8)
        } else {
            value
        }
        .dequantize(&quantization)
    }

    /// Whether LiteRT reads an operand as signed and ignores its zero point. Old converters typed such weights `uint8`.
    fn has_symmetric_weights(&self, index: usize) -> bool {
        const HYBRID: &str = "CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV FULLY_CONNECTED EMBEDDING_LOOKUP SVDF RNN LSTM \
            UNIDIRECTIONAL_SEQUENCE_RNN UNIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_RNN BIDIRECTIONAL_SEQUENCE_LSTM";
        let name = self.operator.code.name();
        let data = if name == "TRANSPOSE_CONV" { 2 } else { 0 };
        if index == data || !HYBRID.split(' ').any(|hybrid| hybrid == name) {
            return false;
        }
        match self.output_dtype(0) {
            Ok(DType::F32) => self.quantization(data).is_none(),
            Ok(DType::I8 | DType::I16) => {
                index == 1 && matches!(name, "DEPTHWISE_CONV_2D" | "TRANSPOSE_CONV")
            }
            _ => false,
        }
    }

    /// Stores numbers as a tensor of the file is stored.
    pub fn store(&self, tensor: usize, value: Expr<'c>) -> Result<Expr<'c>> {
        Ok(match tensors::quantization(&self.tensors[tensor]) {
            Some(scales) if value.dtype().is_float() => {
                value.quantize(&scales, tensors::dtype(&self.tensors[tensor])?)
            }
            _ => value,
        })
    }

    /// For an operator that LiteRT runs on the stored numbers, as if its operands had the result's scale and zero point.
    /// `formula` gets the first `N` of them.
    pub fn on_stored_numbers<const N: usize>(
        &self,
        formula: impl FnOnce([Expr<'c>; N]) -> Result<Expr<'c>>,
    ) -> Result<Expr<'c>> {
        let mut operands = [self.stored(0)?; N];
        for (index, operand) in operands.iter_mut().enumerate() {
            *operand = self.stored(index)?;
        }
        let dtype = operands[0].dtype();
        if !matches!(dtype, DType::I8 | DType::U8 | DType::I16) {
            return formula(operands);
        }
        // The result's own scale lets a fused activation clip at the right steps.
        let unit = Quantization {
            scales: vec![1.0],
            zero_points: vec![0],
            axis: 0,
        };
        let scale = self.output_quantization()?.unwrap_or(unit);
        Ok(formula(operands.map(|operand| operand.dequantize(&scale)))?.quantize(&scale, dtype))
    }

    pub fn output_quantization(&self) -> Result<Option<Quantization>> {
        Ok(tensors::quantization(&self.tensors[self.output(0)?]))
    }

    pub fn takes_floats(&self) -> bool {
        self.stored(0).is_ok_and(|x| x.dtype().is_float())
    }

    /// The tensor of an output.
    pub fn output(&self, index: usize) -> Result<usize> {
        let Some(&tensor) = self.operator.outputs.get(index) else {
            refuse!("it lacks output {index}")
        };
        Ok(tensor)
    }

    pub fn output_dtype(&self, index: usize) -> Result<DType> {
        tensors::dtype(&self.tensors[self.output(index)?])
    }

    pub fn int(&self, name: &str) -> i64 {
        if let Some(&Attribute::Int(value)) = self.operator.options.get(name) {
            value
        } else {
            0
        }
    }

    pub fn positive(&self, name: &str) -> Result<usize> {
        match self.int(name) {
            value @ 1.. => Ok(value as usize),
            value => refuse!("`{name}` is {value}, but must be positive"),
        }
    }

    pub fn float(&self, name: &str) -> f32 {
        if let Some(&Attribute::Float(value)) = self.operator.options.get(name) {
            value
        } else {
            0.0
        }
    }

    pub fn flag(&self, name: &str) -> bool {
        matches!(self.operator.options.get(name), Some(Attribute::Bool(true)))
    }

    pub fn items(&self, name: &str) -> &'c [Attribute] {
        if let Some(Attribute::List(items)) = self.operator.options.get(name) {
            items
        } else {
            &[]
        }
    }

    pub fn ints(&self, name: &str) -> Vec<i64> {
        let int = |item: &Attribute| {
            if let &Attribute::Int(value) = item {
                Some(value)
            } else {
                None
            }
        };
        self.items(name).iter().filter_map(int).collect()
    }

    /// Applies the fused activation, where runtimes only know those that clip.
    pub fn activate(&self, x: Expr<'c>) -> Result<Expr<'c>> {
        match self.int("fused_activation_function") {
            0..=3 => self.activate_freely(x),
            other => refuse!("it cannot fuse activation {other}"),
        }
    }

    pub fn activate_freely(&self, x: Expr<'c>) -> Result<Expr<'c>> {
        Ok(match self.int("fused_activation_function") {
            0 => x,
            1 => x.unary(UnaryOp::Relu),
            2 => x.clip(-1.0, 1.0),
            3 => x.clip(0.0, 6.0),
            4 => x.tanh(),
            other => refuse!("tenfold does not know activation {other}"),
        })
    }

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
        if !is_quantized && (definition.is_plain)(self) {
            return self.evaluate(definition);
        }
        let mut attributes = Options::new();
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

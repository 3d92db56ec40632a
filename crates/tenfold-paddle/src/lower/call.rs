//! One operation's inputs and attributes. Whatever its operator leaves unread is refused.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashSet};

use tenfold_ir::expr::{Expr, ExprBuilder};
use tenfold_ir::{DType, Layout, Tensor, Type};

use super::{Ranks, Scope};
use crate::Result;
use crate::error::refuse;
use crate::file::{dtype_of_code, dtype_of_name};
use crate::program::{Attribute, Dialect, Operation, Program, WEIGHT_STEPS};

/// Attributes that choose a device or a library, tune it, or serve training or a quantizer's calibration.
const BOOKKEEPING: &str = "struct_name stop_gradient persistable name place place_type force_cpu is_test \
    use_cudnn use_mkldnn use_onednn mkldnn_data_type onednn_data_type use_quantizer force_fp32_output \
    exhaustive_search workspace_size_MB use_addto inplace with_quant_attr quantization_type out_threshold skip_quant \
    Scale_in Scale_out Scale_in_eltwise Scale_weights Scale_x Scale_y scale_x scale_y scale_out \
    activation_bits weight_bits bit_length quantize_weight_bits out_min out_max \
    fuse_alpha fuse_beta fuse_brelu_threshold x_data_format y_data_format";

pub fn is_bookkeeping(name: &str) -> bool {
    name.starts_with("op_")
        || name.starts_with('@')
        || BOOKKEEPING.split(' ').any(|known| known == name)
        || is_calibration(name)
}

/// A quantizer notes the range of an operand under its slot and place, as in `Input0_threshold`, or under its name.
fn is_calibration(name: &str) -> bool {
    let slot = name.strip_suffix("_threshold").unwrap_or_default();
    slot.ends_with(|last: char| last.is_ascii_digit())
        || [".min", ".max", WEIGHT_STEPS]
            .iter()
            .any(|end| name.ends_with(end))
}

/// Whether this is a switch for one of Paddle's own fusions, and is off.
fn is_unfused(name: &str, value: &Attribute) -> bool {
    let is_off = match value {
        Attribute::Integers(integers) => integers.iter().all(|&integer| integer == 0),
        Attribute::Text(text) => text.is_empty(),
        _ => false,
    };
    is_off && (name.starts_with("fuse") || name == "act")
}

/// Paddle passes one thing as an attribute, a tensor or a list of tensors, by format and by whether it is computed.
enum Setting<'c> {
    Values(Vec<Expr<'c>>),
    Attribute(&'c Attribute),
}

/// Its methods take `names`: the places where one thing may be, strongest first, as in `ShapeTensor|Shape|shape`. A
/// fault goes to the builder, and the method gives something harmless.
pub struct Call<'c> {
    pub builder: &'c ExprBuilder,
    pub ranks: &'c Cell<Ranks>,
    program: &'c Program,
    /// The types that the file states for the values of the first output slot.
    pub declared: Vec<&'c Type>,
    operation: &'c Operation,
    inputs: BTreeMap<&'c str, Vec<Expr<'c>>>,
    read: RefCell<HashSet<&'static str>>,
}

impl<'c> Call<'c> {
    pub(super) fn new(
        scope: &Scope<'c>,
        operation: &'c Operation,
        inputs: BTreeMap<&'c str, Vec<Expr<'c>>>,
        declared: Vec<&'c Type>,
    ) -> Self {
        Call {
            builder: scope.builder,
            ranks: scope.ranks,
            program: scope.program,
            declared,
            operation,
            inputs,
            read: RefCell::default(),
        }
    }

    pub fn operator(&self) -> &'c str {
        &self.operation.operator
    }

    pub fn is_legacy(&self) -> bool {
        self.program.dialect == Dialect::Legacy
    }

    /// Whether Paddle 1 or 2 wrote the file. Paddle 3 changed the meaning of a few operators.
    pub fn predates_paddle_3(&self) -> bool {
        self.is_legacy() && self.program.version < 3_000_000
    }

    /// Whether the file may be from a time when a backward slice that ends at -1 took in the first element. Today such
    /// a slice is empty, and so is not one that a model asks for.
    pub fn ends_backward_slices_at_minus_one(&self) -> bool {
        self.is_legacy() || self.program.version < 4
    }

    /// Whether the file is from Paddle 3.3 or later, whose resizing was written anew.
    pub fn resizes_as_paddle_3_3(&self) -> bool {
        !self.is_legacy() && self.program.version >= 4
    }

    pub fn finish(&self) -> Result<()> {
        let read = self.read.borrow();
        if let Some(slot) = self.inputs.keys().find(|slot| !read.contains(**slot)) {
            refuse!("its input {slot:?} is not supported");
        }
        let is_known = |name: &str, value| {
            read.contains(name) || is_bookkeeping(name) || is_unfused(name, value)
        };
        match self
            .operation
            .attributes
            .iter()
            .find(|(name, value)| !is_known(name, value))
        {
            Some((name, _)) => refuse!("its attribute {name:?} is not supported"),
            None => Ok(()),
        }
    }

    /// Accepts inputs and attributes that do not change the result.
    pub fn ignore(&self, names: &'static str) {
        self.read.borrow_mut().extend(names.split('|'));
    }

    fn fail<T>(&self, names: &str, wanted: &str, instead: T) -> T {
        self.builder.fail(format!(
            "its `{}` must be {wanted}",
            names.rsplit('|').next().unwrap_or(names)
        ));
        instead
    }

    /// An empty attribute counts as absent.
    fn setting(&self, names: &'static str) -> Option<Setting<'c>> {
        self.ignore(names);
        names.split('|').find_map(|name| {
            match (self.inputs.get(name), self.operation.attributes.get(name)) {
                (Some(exprs), _) => Some(Setting::Values(exprs.clone())),
                (_, Some(Attribute::Integers(list))) if list.is_empty() => None,
                (_, Some(Attribute::Floats(list))) if list.is_empty() => None,
                (_, Some(Attribute::Text(text))) if text.is_empty() => None,
                (_, attribute) => attribute.map(Setting::Attribute),
            }
        })
    }

    pub fn inputs(&self, names: &'static str) -> Vec<Expr<'c>> {
        match self.setting(names) {
            Some(Setting::Values(exprs)) => exprs,
            Some(Setting::Attribute(_)) => self.fail(names, "an input", Vec::new()),
            None => Vec::new(),
        }
    }

    pub fn optional(&self, names: &'static str) -> Option<Expr<'c>> {
        let exprs = self.inputs(names);
        if exprs.len() > 1 {
            self.fail(names, "one value", None)
        } else {
            exprs.first().copied()
        }
    }

    pub fn input(&self, names: &'static str) -> Expr<'c> {
        self.optional(names)
            .unwrap_or_else(|| self.fail(names, "given", self.builder.integer(0)))
    }

    /// The input that most operators call `X`.
    pub fn x(&self) -> Expr<'c> {
        self.input("X")
    }

    /// Numbers that may be computed, as a vector of this type.
    pub fn vector(&self, names: &'static str, dtype: DType) -> Option<Expr<'c>> {
        let tensor = match self.setting(names)? {
            Setting::Values(exprs) if exprs.is_empty() => return None,
            Setting::Values(exprs) => {
                let parts: Vec<_> = exprs.iter().map(|expr| expr.cast(dtype).flat()).collect();
                return Some(self.builder.concat(0, &parts));
            }
            Setting::Attribute(Attribute::Integers(list)) => Tensor::vector(list.clone()),
            Setting::Attribute(Attribute::Floats(list)) => Tensor::vector(list.clone()),
            Setting::Attribute(Attribute::Text(text)) => {
                match (text.parse::<i64>(), text.parse::<f64>()) {
                    (Ok(integer), _) => Tensor::vector(vec![integer]),
                    (_, Ok(float)) => Tensor::vector(vec![float]),
                    _ => return self.fail(names, "a number", None),
                }
            }
            Setting::Attribute(Attribute::Other) => return self.fail(names, "real numbers", None),
        };
        Some(self.builder.constant(tensor).cast(dtype))
    }

    /// Sizes or indices that may be computed. There may be none.
    pub fn list(&self, names: &'static str) -> Expr<'c> {
        self.vector(names, DType::I64)
            .unwrap_or_else(|| self.builder.list(&[]))
    }

    /// A number that may be computed, as a scalar of this type.
    pub fn scalar(&self, names: &'static str, dtype: DType, default: f64) -> Expr<'c> {
        self.vector(names, dtype)
            .unwrap_or_else(|| self.builder.numbers(&[default], dtype))
            .scalar()
    }

    pub fn ints(&self, names: &'static str) -> Vec<i64> {
        let known = match self.setting(names) {
            None => Some(Vec::new()),
            Some(Setting::Attribute(Attribute::Integers(list))) => Some(list.clone()),
            _ => self.list(names).ty().integers(),
        };
        known.unwrap_or_else(|| self.fail(names, "constant", Vec::new()))
    }

    pub fn floats(&self, names: &'static str) -> Vec<f64> {
        let known = match self.setting(names) {
            Some(Setting::Attribute(Attribute::Floats(list))) => Some(list.clone()),
            _ => self
                .vector(names, DType::F64)
                .map_or(Some(Vec::new()), |list| list.tensor()?.to_f64s().ok()),
        };
        known.unwrap_or_else(|| self.fail(names, "constant", Vec::new()))
    }

    fn only<T: Copy>(&self, names: &str, list: &[T], default: T) -> T {
        if list.len() > 1 {
            self.fail(names, "one number", default)
        } else {
            list.first().copied().unwrap_or(default)
        }
    }

    pub fn int(&self, names: &'static str, default: i64) -> i64 {
        self.only(names, &self.ints(names), default)
    }

    pub fn float(&self, names: &'static str, default: f64) -> f64 {
        self.only(names, &self.floats(names), default)
    }

    pub fn flag(&self, names: &'static str, default: bool) -> bool {
        self.int(names, default.into()) != 0
    }

    /// Sizes that are at least `least`, and small enough that arithmetic on a few of them cannot overflow.
    pub fn sizes(&self, names: &'static str, least: i64) -> Vec<i64> {
        const MAX: i64 = 1 << 20;
        let sizes = self.ints(names);
        let fits = sizes.iter().all(|size| (least..=MAX).contains(size));
        if fits {
            sizes
        } else {
            self.fail(
                names,
                &format!("from {least} to {MAX}"),
                vec![least; sizes.len()],
            )
        }
    }

    /// One such size, which is 1 by default and at least.
    pub fn count(&self, names: &'static str) -> i64 {
        self.only(names, &self.sizes(names, 1), 1)
    }

    /// The meaning of a word. The first choice is the default, and case does not matter.
    pub fn choice<T: Copy>(&self, names: &'static str, choices: &[(&str, T)]) -> T {
        let found = match self.setting(names) {
            None => choices.first(),
            Some(Setting::Attribute(Attribute::Text(text))) => choices
                .iter()
                .find(|(word, _)| word.eq_ignore_ascii_case(text)),
            _ => None,
        };
        found.map(|choice| choice.1).unwrap_or_else(|| {
            let words: Vec<_> = choices.iter().map(|choice| choice.0).collect();
            self.fail(names, &format!("one of {words:?}"), choices[0].1)
        })
    }

    pub fn text(&self, names: &'static str) -> &'c str {
        match self.setting(names) {
            Some(Setting::Attribute(Attribute::Text(text))) => text,
            _ => self.fail(names, "text", ""),
        }
    }

    pub fn layout(&self) -> Layout {
        let first = ["NCHW", "NCDHW", "NCL", "NCW", "NC", "AnyLayout"]
            .map(|word| (word, Layout::ChannelsFirst));
        let last = ["NHWC", "NDHWC", "NLC", "NWC"].map(|word| (word, Layout::ChannelsLast));
        self.choice("data_layout|data_format", &[&first[..], &last].concat())
    }

    /// An element type, unless it is left to follow the input.
    pub fn dtype(&self, names: &'static str) -> Option<DType> {
        let dtype = match self.setting(names)? {
            Setting::Attribute(Attribute::Integers(code)) if code == &[-1] => return None,
            Setting::Attribute(Attribute::Text(name)) if name.starts_with("Undefined") => {
                return None;
            }
            Setting::Attribute(Attribute::Integers(code)) => dtype_of_code(code[0]),
            Setting::Attribute(Attribute::Text(name)) => dtype_of_name(name),
            _ => None,
        };
        dtype.or_else(|| self.fail(names, "an element type that tenfold has", None))
    }

    /// Before Paddle had tensors of rank 0, an operator that dropped every axis kept one of size 1.
    pub fn as_declared(&self, result: Expr<'c>) -> Expr<'c> {
        let kept_one = self
            .declared
            .first()
            .is_some_and(|ty| ty.shape() == Some(&[1.into()]));
        if kept_one && self.is_legacy() && result.ty().rank() == Some(0) {
            result.flat()
        } else {
            result
        }
    }
}

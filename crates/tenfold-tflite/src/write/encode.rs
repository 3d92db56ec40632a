//! From finished drafts to the structs of a file.

use std::collections::{HashMap, HashSet};

use tenfold_ir::{Attribute, DType, Module, Quantization, Type};
use tenfold_tensor::FileBytes;

use super::buffers::Buffers;
use super::draft::{Blocks, Draft, Id, Slot, Step};
use super::shapes::DefaultSizes;
use super::{Result, inexpressible, versions};
use crate::file::{self, Builtin, Code, Element, Operator, Ranges, Subgraph};
use crate::kept::Kept;
use crate::{Dialect, Signature, calibration};

/// Metadata that describes the source file's layout, or its operators and tensors by their indices.
const STALE_METADATA: [&str; 5] = [
    "buffer_location",
    "model_control_dependencies",
    "OfflineMemoryAllocation",
    "ONE_op_table",
    "ONE_execution_plan_table",
];

/// The key that TensorFlow gives a model's only signature, and that its users' programs ask for.
const DEFAULT_SIGNATURE: &str = "serving_default";

struct Encoder<'k> {
    kept: &'k Kept,
    calibration: calibration::Finder<'k>,
    model: file::Model,
    buffers: Buffers,
}

pub fn model(module: &Module, drafts: Vec<Draft>, dialect: Dialect) -> Result<file::Model> {
    let is_only_entry = module.functions.iter().filter(|own| own.is_entry).count() == 1;
    let is_converted = is_only_entry && Kept::load(&module.metadata).is_none();
    let kept = Kept::load(&module.metadata).unwrap_or_else(|| Kept {
        description: "tenfold".into(),
        ..Kept::default()
    });
    let model = file::Model {
        dialect,
        buffers: vec![FileBytes::default()],
        ..file::Model::default()
    };
    let mut encoder = Encoder {
        kept: &kept,
        calibration: calibration::Finder::new(&kept.calibration),
        model,
        buffers: Buffers::default(),
    };
    let subgraphs = drafts
        .iter()
        .map(|draft| encoder.subgraph(draft))
        .collect::<Result<_>>()?;
    let model = encoder.model;
    let mut model = file::Model {
        subgraphs,
        description: kept.description,
        archive: kept.archive,
        ..model
    };

    let properties = module
        .metadata
        .properties
        .iter()
        .map(|(name, text)| (name.clone(), text.clone().into_bytes()));
    for (name, bytes) in kept.metadata.into_iter().chain(properties) {
        if !STALE_METADATA.contains(&name.as_str()) {
            model.metadata.push((name, model.buffers.len()));
            model.buffers.push(bytes.into());
        }
    }
    let entries = module.functions.iter().filter(|function| function.is_entry);
    for (index, function) in entries.enumerate() {
        let own = kept
            .signatures
            .iter()
            .find(|signature| signature.key == function.name);
        // Only the first subgraph can be run without a signature.
        if own.is_some() || index > 0 || is_converted {
            let is_default = is_converted && function.name == "main";
            let key = if is_default {
                DEFAULT_SIGNATURE
            } else {
                &function.name
            };
            model
                .signatures
                .push((signature(key, own, &model.subgraphs[index]), index));
        }
    }
    Ok(model)
}

/// The signature that was kept, unless the subgraph's inputs or outputs are no longer those that it names.
fn signature(key: &str, kept: Option<&Signature>, subgraph: &Subgraph) -> Signature {
    let named = |kept: Option<&Vec<(String, usize)>>, tensors: &[usize]| {
        let placed =
            |(name, position): &(String, usize)| Some((name.clone(), *tensors.get(*position)?));
        let own_names = || {
            tensors
                .iter()
                .map(|&tensor| (subgraph.tensors[tensor].name.clone(), tensor))
                .collect()
        };
        kept.and_then(|kept| kept.iter().map(placed).collect())
            .unwrap_or_else(own_names)
    };
    Signature {
        key: key.into(),
        inputs: named(kept.map(|kept| &kept.inputs), &subgraph.inputs),
        outputs: named(kept.map(|kept| &kept.outputs), &subgraph.outputs),
    }
}

impl Encoder<'_> {
    fn subgraph(&mut self, draft: &Draft) -> Result<Subgraph> {
        let default_sizes = DefaultSizes::of(draft, self.kept);
        let in_steps = draft
            .steps
            .iter()
            .flat_map(|step| step.inputs.iter().flatten().chain(&step.outputs));
        let mut indices = HashMap::new();
        let mut names = HashSet::new();
        let mut tensors = Vec::new();
        // The inputs and outputs come first, and so keep their names.
        let used = draft.inputs.iter().chain(&draft.outputs).chain(in_steps);
        let blocks = |id: &Id| draft.slots[id.0].blocks.as_ref();
        let parameters = used.clone().filter_map(blocks).flat_map(Blocks::parameters);
        for id in used.clone().copied().chain(parameters) {
            if *indices.entry(id).or_insert(tensors.len()) == tensors.len() {
                let mut name = draft.slots[id.0]
                    .name
                    .clone()
                    .unwrap_or_else(|| format!("t{}", tensors.len()));
                while !names.insert(name.clone())
                    && tensors.len() >= draft.inputs.len() + draft.outputs.len()
                {
                    name = format!("{name}_{}", tensors.len());
                }
                let mut tensor = self.tensor(&draft.slots[id.0], name, &default_sizes)?;
                let value_name = draft.slots[id.0].name.as_deref().unwrap_or_default();
                tensor.ranges =
                    self.calibration
                        .ranges(&draft.entry, value_name, &tensor, &self.model);
                tensors.push(tensor);
            }
        }
        for id in used {
            tensors[indices[id]].blocks = blocks(id).map(|own| file::Blocks {
                scales: indices[&own.scales],
                zero_points: own.zero_points.map(|id| indices[&id]),
                size: own.size,
            });
        }
        let placed = |ids: &[Id]| ids.iter().map(|id| indices[id]).collect::<Vec<_>>();
        let mut operators = Vec::new();
        for step in &draft.steps {
            let inputs = step
                .inputs
                .iter()
                .map(|input| input.map(|id| indices[&id]))
                .collect();
            let own = Operator::new(
                code(step)?,
                inputs,
                placed(&step.outputs),
                step.options.clone(),
            );
            operators.push(self.completed(
                Operator {
                    version: versions::of(step, draft),
                    ..own
                },
                &mut tensors,
            ));
        }
        let inputs = placed(&draft.inputs);
        let outputs = placed(&draft.outputs);
        let renamed = self
            .kept
            .subgraph_names
            .iter()
            .find(|names| names.0 == draft.entry && names.0 == draft.name);
        Ok(Subgraph {
            name: renamed.map_or(&draft.name, |names| &names.1).clone(),
            tensors,
            inputs,
            outputs,
            operators,
        })
    }

    /// Adds what an operator holds besides its builtin options, and the options that its tensors decide.
    fn completed(&self, mut operator: Operator, tensors: &mut Vec<file::Tensor>) -> Operator {
        if let (Code::Custom(_), Some(Attribute::Bytes(bytes))) =
            (&operator.code, operator.options.remove("options"))
        {
            operator.custom_options = bytes;
        }
        if let Some(Attribute::List(intermediates)) = operator.options.remove("intermediates") {
            for described in &intermediates {
                operator.intermediates.push(tensors.len());
                tensors.push(intermediate(described, tensors.len()));
            }
        }
        match (
            operator.code.name(),
            &operator.inputs[..],
            &operator.outputs[..],
        ) {
            ("CAST", &[Some(x)], &[y]) => {
                for (name, tensor) in [("in_data_type", x), ("out_data_type", y)] {
                    let code = tensors[tensor]
                        .element
                        .code(self.model.dialect)
                        .unwrap_or(0);
                    operator
                        .options
                        .insert(name.into(), Attribute::Int(code.into()));
                }
            }
            // LiteRT resizes this result only if it states no axes.
            ("READ_VARIABLE", _, &[y]) if !tensors[y].shape_signature.is_empty() => {
                tensors[y].shape.clear();
                tensors[y].shape_signature.clear();
                tensors[y].has_rank = false;
            }
            ("HASHTABLE", _, &[handle]) => tensors[handle].shape = vec![1],
            _ => {}
        }
        operator
    }

    fn tensor(
        &mut self,
        slot: &Slot,
        name: String,
        default_sizes: &DefaultSizes,
    ) -> Result<file::Tensor> {
        let ty = match &slot.ty {
            Type::Tensor(ty) => ty,
            Type::Resource => {
                return Ok(file::Tensor {
                    name,
                    element: Element::Resource,
                    ..Default::default()
                });
            }
            other => inexpressible!(
                "{} has only tensors, and {name:?} is of type {other}",
                self.model.dialect
            ),
        };
        let sizes = ty
            .shape
            .iter()
            .flatten()
            .map(|dim| i32::try_from(dim.as_i64().unwrap_or(-1)));
        let Ok(sizes) = sizes.collect::<Result<Vec<_>, _>>() else {
            inexpressible!("an axis of {name:?} has more than 2^31 elements");
        };
        Ok(file::Tensor {
            element: Element::Data(ty.dtype),
            shape: ty
                .shape
                .iter()
                .flatten()
                .map(|dim| default_sizes.stated(dim))
                .collect(),
            shape_signature: if sizes.contains(&-1) {
                sizes
            } else {
                Vec::new()
            },
            has_rank: ty.shape.is_some(),
            buffer: match &slot.data {
                Some(tensor) => self.buffers.index(tensor, &mut self.model.buffers)?,
                None => 0,
            },
            quantization: ty.quantization.as_deref().cloned(),
            blocks: None,
            ranges: None,
            sparsity: slot.sparsity.clone(),
            is_variable: slot.is_variable,
            name,
        })
    }
}

fn code(step: &Step) -> Result<Code> {
    match Builtin::named(&step.name) {
        _ if step.is_custom => Ok(Code::Custom(step.name.clone())),
        Some(builtin) => Ok(Code::Builtin(builtin)),
        None => inexpressible!("there is no builtin operator {:?}", step.name),
    }
}

/// A tensor without elements, which only holds a scale for its operator.
fn intermediate(described: &Attribute, index: usize) -> file::Tensor {
    let field = |name| {
        if let Attribute::Record(fields) = described {
            fields.get(name)
        } else {
            None
        }
    };
    let dtype = if let Some(Attribute::Word(name)) = field("dtype") {
        DType::from_name(name)
    } else {
        None
    };
    let quantization = match (field("scale"), field("zero_point")) {
        (Some(&Attribute::Float(scale)), Some(&Attribute::Int(zero))) => Some(Quantization {
            scales: vec![scale],
            zero_points: vec![zero],
            axis: 0,
        }),
        _ => None,
    };
    let ranges = match (field("min"), field("max")) {
        (Some(&Attribute::Float(min)), Some(&Attribute::Float(max))) => Some(Ranges {
            min: vec![min],
            max: vec![max],
            axis: 0,
        }),
        _ => None,
    };
    let name = format!("intermediate_{index}");
    let element = Element::Data(dtype.unwrap_or(DType::F32));
    file::Tensor {
        name,
        element,
        shape: vec![0],
        has_rank: true,
        quantization,
        ranges,
        ..Default::default()
    }
}

//! The main graph and nested bodies, node by node.

mod functions;
mod scopes;

use std::collections::{BTreeMap, HashMap};

use tenfold_ir::{BlockId, Graph, Namesakes, Tensor, Type, ValueId};

use super::attributes::Attributes;
use super::call::Call;
use super::{Result, opsets, order};
use crate::engine::SourceKernels;
use crate::error::refuse;
use crate::tensors::TensorSource;
use crate::{ReadError, names, proto, types};

/// Inlined functions may come to this many bytes, plus a multiple of the file's size.
const BASE_INLINING_BUDGET: usize = 8 << 20;
const INLINING_GROWTH: usize = 16;

/// ONNX Runtime needs no import for these domains, and so its tools may write none.
const IMPLIED_OPSETS: names::Table<i64> = &[(names::MICROSOFT, 1), ("ai.onnx.ml", 5)];

/// ONNX Runtime can save a model after it has fitted it to one machine.
fn refuse_if_compiled(node: &proto::Node) -> Result<()> {
    match (node.domain.as_str(), node.operator.as_str()) {
        (domain @ ("com.microsoft.nchwc" | "com.ms.internal.nhwc"), _) => refuse!(
            "ONNX Runtime saved this model for one kind of processor, with operators of {domain}: use the model that it \
             was made from, or save that again at the level ORT_ENABLE_EXTENDED"
        ),
        (names::MICROSOFT, "EPContext") => refuse!(
            "ONNX Runtime compiled this model for one execution provider: use the model that it was made from"
        ),
        _ => Ok(()),
    }
}

#[derive(Default)]
struct Scope<'m> {
    values: HashMap<&'m str, ValueId>,
    /// What the file says of inner values. Only opaque nodes rely on it.
    declarations: HashMap<&'m str, &'m proto::Value>,
}

/// What the nodes of the main graph, or of one call of a function, can see.
#[derive(Default)]
struct Frame<'m> {
    scopes: Vec<Scope<'m>>,
    opsets: BTreeMap<&'m str, i64>,
    parameters: HashMap<&'m str, &'m proto::Attribute>,
}

pub struct Reader<'m> {
    pub graph: Graph,
    pub tensors: TensorSource,
    /// The model's operator sets, and those that only its functions import.
    pub opsets: BTreeMap<&'m str, i64>,
    pub random_streams: usize,
    pub kernels: SourceKernels<'m>,
    dimension_names: Namesakes,
    functions: HashMap<[&'m str; 3], &'m proto::Function>,
    frame: Frame<'m>,
    callers: Vec<&'m proto::Function>,
    depth: usize,
    inlining_budget: usize,
}

impl<'m> Reader<'m> {
    pub fn new(model: &'m proto::Model, file_size: usize, tensors: TensorSource) -> Result<Self> {
        let opsets = opsets(&model.opsets)?;
        let mut functions = HashMap::new();
        for function in &model.functions {
            let key = [
                names::domain(&function.domain),
                &function.name,
                &function.overload,
            ];
            if functions.insert(key, function).is_some() {
                refuse!("the function {:?} is defined twice", function.name);
            }
        }
        Ok(Reader {
            graph: Graph::new(),
            tensors,
            frame: Frame {
                opsets: opsets.clone(),
                ..Frame::default()
            },
            opsets,
            random_streams: 0,
            kernels: SourceKernels::default(),
            dimension_names: Namesakes::default(),
            functions,
            callers: Vec::new(),
            depth: 0,
            inlining_budget: BASE_INLINING_BUDGET
                .saturating_add(file_size.saturating_mul(INLINING_GROWTH)),
        })
    }

    pub fn read_main(&mut self, source: &'m proto::Graph, ir_version: i64) -> Result<()> {
        let root = self.graph.root();
        self.enter(source.values.iter().chain(&source.outputs))?;
        let mut initializers = self.initializers(source)?;
        for input in &source.inputs {
            let name = input.name.as_str();
            // Before version 4 every initializer had to be listed as an input.
            if ir_version < 4 && initializers.contains_key(name) {
                continue;
            }
            let default = initializers.remove(name);
            let declared = self.with_symbols(input.ty.as_deref());
            let ty = match (
                declared.map_err(|error| error.within(format_args!("input {name:?}")))?,
                &default,
            ) {
                (Type::Unknown, Some(default)) => Type::unranked(default.dtype()),
                (Type::Unknown, None) => {
                    refuse!("input {name:?} has no type that tenfold supports")
                }
                (ty, _) => ty,
            };
            let value = self.graph.add_input(root, name, ty);
            if let Some(default) = default {
                self.graph.set_default(value, default);
            }
            self.define(name, value)?;
        }
        self.read_contents(source, root, initializers)
    }

    /// Reads a nested graph. Its inputs get these types, or else those that it declares.
    pub fn read_body(&mut self, source: &'m proto::Graph, input_types: &[Type]) -> Result<BlockId> {
        let block = self.graph.add_block();
        self.enter(source.values.iter().chain(&source.outputs))?;
        let mut initializers = self.initializers(source)?;
        for (index, input) in source.inputs.iter().enumerate() {
            let ty = match input_types.get(index) {
                None if initializers.contains_key(input.name.as_str()) => continue,
                None => self.with_symbols(input.ty.as_deref())?,
                Some(Type::Unknown) => types::plain(input.ty.as_deref())?.without_shape(),
                Some(ty) => ty.clone(),
            };
            initializers.remove(input.name.as_str());
            let value = self.graph.add_input(block, &input.name, ty);
            self.define(&input.name, value)?;
        }
        self.read_contents(source, block, initializers)?;
        Ok(block)
    }

    fn with_symbols(&mut self, ty: Option<&proto::Type>) -> Result<Type> {
        types::with_symbols(ty, &mut self.graph, &mut self.dimension_names)
    }

    fn initializers(&mut self, source: &'m proto::Graph) -> Result<BTreeMap<&'m str, Tensor>> {
        let mut all = BTreeMap::new();
        let mut add = |name: &'m str, tensor| match all.insert(name, tensor) {
            Some(_) => refuse!("the initializer {name:?} is defined twice"),
            None => Ok::<_, ReadError>(()),
        };
        for tensor in &source.initializers {
            add(&tensor.name, self.tensors.dense(tensor)?)?;
        }
        for sparse in &source.sparse_initializers {
            add(
                sparse.values.as_ref().map_or("", |values| &values.name),
                self.tensors.sparse(sparse)?,
            )?;
        }
        Ok(all)
    }

    /// Reads the rest of a graph whose scope is open, and closes that.
    fn read_contents(
        &mut self,
        source: &'m proto::Graph,
        block: BlockId,
        constants: BTreeMap<&'m str, Tensor>,
    ) -> Result<()> {
        for (name, tensor) in constants {
            let value = self.graph.add_constant(tensor);
            self.define(name, value)?;
        }
        self.read_nodes(&source.nodes, block)?;
        let outputs = source.outputs.iter().map(|output| self.value(&output.name));
        let outputs = outputs
            .collect::<Result<Vec<_>>>()
            .map_err(|error| error.within("an output of the graph"))?;
        self.graph.set_outputs(block, &outputs);
        self.leave();
        Ok(())
    }

    fn read_nodes(&mut self, nodes: &'m [proto::Node], block: BlockId) -> Result<()> {
        for node in order::sorted(nodes)? {
            self.read_node(node, block)
                .map_err(|error| error.within(node.describe()))?;
        }
        Ok(())
    }

    fn read_node(&mut self, node: &'m proto::Node, block: BlockId) -> Result<()> {
        let inputs = node
            .inputs
            .iter()
            .map(|name| self.optional_value(name))
            .collect::<Result<Vec<_>>>()?;
        let attributes = Attributes::new(&node.attributes, &self.frame.parameters)?;
        if !self.callers.is_empty() {
            self.spend(attributes.referenced_bytes)?;
        }
        let domain = names::domain(&node.domain);
        let outputs = if let Some(&function) =
            self.functions
                .get(&[domain, &node.operator, &node.overload])
        {
            self.inline(function, &inputs, attributes, block)?
        } else {
            refuse_if_compiled(node)?;
            let implied = || names::find(IMPLIED_OPSETS, domain);
            let Some(opset) = self.frame.opsets.get(domain).copied().or_else(implied) else {
                refuse!("the model imports no operator set for the domain {domain:?}");
            };
            self.opsets.entry(domain).or_insert(opset);
            let dtypes = inputs
                .iter()
                .flatten()
                .filter_map(|&input| self.graph.ty(input).dtype());
            dtypes
                .filter(|_| domain.is_empty())
                .for_each(|dtype| self.kernels.add(&node.operator, dtype));
            Call {
                reader: self,
                block,
                node,
                opset,
                inputs,
                attributes,
            }
            .read()?
        };
        for (index, name) in node
            .outputs
            .iter()
            .enumerate()
            .filter(|(_, name)| !name.is_empty())
        {
            let Some(&value) = outputs.get(index) else {
                refuse!("it gives only {} outputs", outputs.len())
            };
            self.define(name, value)?;
        }
        Ok(())
    }

    /// Whether the messages of a node's bodies mean the same in any file: they read nothing from outside.
    pub fn has_closed_bodies(&self, node: &proto::Node) -> bool {
        let mut names = Vec::new();
        order::names_read(node, &mut names);
        names.len() == node.inputs.len()
            && self.functions.is_empty()
            && !self.tensors.has_read_side_files()
    }
}

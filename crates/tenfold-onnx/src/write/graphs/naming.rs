//! The names of values, and the initializers behind those of constants.

use tenfold_ir::{Tensor, ValueId};

use super::{ConstantKey, SMALL_BYTES, Writer};
use crate::tensors;

impl Writer<'_> {
    pub(super) fn unique(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while !self.taken.insert(name.clone()) {
            self.serial += 1;
            name = format!("{wanted}_{}", self.serial);
        }
        name
    }

    /// The name of a value. A constant is written when it is first asked for.
    pub fn name(&mut self, value: ValueId) -> String {
        let own = self.graph.value(value).name();
        if let Some(tensor) = self.graph.constant(value) {
            return self.named_constant(own.unwrap_or("constant"), tensor);
        }
        let name = self.names[value.index()]
            .take()
            .unwrap_or_else(|| self.unique(own.unwrap_or("value")));
        self.dtypes.extend(
            self.graph
                .ty(value)
                .dtype()
                .map(|dtype| (name.clone(), dtype)),
        );
        self.names[value.index()].insert(name).clone()
    }

    pub fn constant(&mut self, tensor: &Tensor) -> String {
        self.named_constant("constant", tensor)
    }

    pub fn integers(&mut self, integers: &[i64]) -> String {
        self.constant(&Tensor::vector(integers.to_vec()))
    }

    fn named_constant(&mut self, wanted: &str, tensor: &Tensor) -> String {
        let is_small = tensor.len() <= SMALL_BYTES && tensor.bytes().len() <= SMALL_BYTES;
        let key = if is_small {
            ConstantKey::Small(tensor.clone())
        } else {
            ConstantKey::Large(tensor.downgrade())
        };
        let scopes = || self.outer.iter().chain([&self.scope]).enumerate();
        let outermost = scopes()
            .filter(|(_, scope)| scope.is_outermost)
            .last()
            .map_or(0, |(depth, _)| depth);
        // ONNX's shape rules see only a graph's own initializers, so a small one is repeated where it is needed.
        let depth = if is_small {
            self.outer.len()
        } else {
            outermost
        };
        let shared = scopes()
            .take(depth + 1)
            .skip(if is_small { depth } else { 0 });
        if let Some(name) = shared
            .filter_map(|(_, scope)| scope.constants.get(&key))
            .next()
        {
            return name.clone();
        }
        let name = self.unique(wanted);
        self.dtypes.insert(name.clone(), tensor.dtype());
        self.add_initializer(depth, &name, tensor);
        self.outer
            .get_mut(depth)
            .unwrap_or(&mut self.scope)
            .constants
            .insert(key, name.clone());
        name
    }

    pub(super) fn add_initializer(&mut self, depth: usize, name: &str, tensor: &Tensor) {
        self.outer
            .get_mut(depth)
            .unwrap_or(&mut self.scope)
            .graph
            .initializers
            .push(tensors::encode(name, tensor));
        // Holding a large tensor also keeps its identity from passing to another.
        if tensor.len().max(tensor.bytes().len()) > SMALL_BYTES {
            self.weights.insert(name.into(), tensor.clone());
        }
    }
}

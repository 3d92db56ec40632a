//! Operators that tenfold does not know, which are kept as they are.

use tenfold_ir::expr::Expr;
use tenfold_ir::{self as ir, Op};

use super::Scope;
use super::call::is_bookkeeping;
use crate::Result;
use crate::program::{Attribute, Operation};

impl<'c> Scope<'c> {
    pub(super) fn keep_opaque(
        &mut self,
        operation: &'c Operation,
        operands: Vec<Expr<'c>>,
    ) -> Result<()> {
        let kept = |(name, value): (&String, &Attribute)| {
            let mut items: Vec<_> = match value {
                Attribute::Integers(integers) => {
                    integers.iter().map(|&x| ir::Attribute::Int(x)).collect()
                }
                Attribute::Floats(floats) => floats
                    .iter()
                    .map(|&x| ir::Attribute::Float(x as f32))
                    .collect(),
                Attribute::Text(text) => vec![ir::Attribute::Text(text.clone())],
                Attribute::Other => return None,
            };
            let value = if items.len() == 1 {
                items.pop()?
            } else {
                ir::Attribute::List(items)
            };
            (!is_bookkeeping(name)).then(|| (name.clone(), value))
        };
        let attributes = operation.attributes.iter().filter_map(kept).collect();
        let op = Op::Opaque {
            domain: "paddle".into(),
            name: operation.operator.clone(),
            attributes,
        };
        let names = || operation.outputs.values().flatten();
        let types = names()
            .flat_map(|name| self.declared(name))
            .cloned()
            .collect();
        let operands: Vec<_> = operands.into_iter().map(Some).collect();
        let mut results = self.builder.add_typed(op, &operands, types).into_iter();
        for name in names() {
            let exprs = results.by_ref().take(self.declared(name).len()).collect();
            self.bind(name, exprs);
        }
        Ok(())
    }
}

//! Variable tensors, resource variables and hash tables, which all become variables of the module.

use tenfold_ir::expr::scalar;
use tenfold_ir::{Attribute, Dim, Op, Tensor, Type, Variable};
use tenfold_tensor::FileBytes;

use super::call::Call;
use super::subgraphs::{Reader, Scope, Slot};
use super::{Result, tensors};
use crate::error::refuse;
use crate::file::{Code, Element, Operator, Options};
use tenfold_ir::expr::Expr;
use tenfold_ir::expr::ExprBuilder;

/// The most elements that variable tensors may have together. A file states their sizes without holding their data.
const MAX_STATE_ELEMENTS: usize = 1 << 26;

/// The attribute that names the variable whose first elements a composite reads.
pub const VARIABLE: &str = "variable";

/// Whether a variable of a module stands for a variable tensor of its file, rather than for a resource or a table.
pub fn is_variable_tensor(name: &str) -> bool {
    name.starts_with("state/")
}

/// A hash table, which is a variable of keys and one of values.
#[derive(Clone)]
pub struct Table {
    /// Those of its HASHTABLE operator.
    options: Options,
    variables: [String; 2],
}

impl Reader<'_> {
    /// The name of the module's variable for a variable tensor.
    pub fn state(&mut self, scope: &Scope<'_>, index: usize) -> Result<String> {
        let name = format!("state/{}/{index}", scope.index);
        if self.variables.contains_key(&name) {
            return Ok(name);
        }
        let tensor = &scope.subgraph.tensors[index];
        let dtype = tensors::dtype(tensor)?;
        let shape = tensors::shape(tensor)?;
        let count = tenfold_tensor::element_count(&shape).unwrap_or(usize::MAX);
        self.state_elements = self.state_elements.saturating_add(count);
        if self.state_elements > MAX_STATE_ELEMENTS {
            refuse!("the variable tensors have more than {MAX_STATE_ELEMENTS} elements");
        }
        let zero =
            tensors::quantization(tensor).map_or(0, |quantization| quantization.zero_points[0]);
        let Some(zero) = scalar(zero as f64, dtype) else {
            refuse!("a variable tensor cannot be {dtype}")
        };
        let initial = tensors::decode(dtype, &shape, &zero.bytes().repeat(count).into())?;
        let variable = Variable::new(&name, tensors::declared_type(tensor, true)?, Some(initial));
        self.variables.insert(name.clone(), variable);
        Ok(name)
    }

    pub fn load<'c>(&self, builder: &'c ExprBuilder, variable: String) -> Expr<'c> {
        let ty = self.variables[&variable].ty.clone();
        builder.add_typed(Op::ReadVariable { variable }, &[], vec![ty])[0]
    }

    pub fn assign(
        &mut self,
        builder: &ExprBuilder,
        variable: String,
        value: Expr<'_>,
    ) -> Result<()> {
        let Some(declared) = self
            .variables
            .get_mut(&variable)
            .filter(|it| !it.ty.conflicts_with(&value.ty()))
        else {
            refuse!(
                "variable {variable:?} has another type than the {} that it is given",
                value.ty()
            )
        };
        if self.is_initializing {
            declared.initial = value.tensor();
        } else {
            builder.add_typed(Op::AssignVariable { variable }, &[Some(value)], Vec::new());
        }
        Ok(())
    }

    /// The outputs of an operator, if it is one that makes or uses a handle.
    pub fn resource<'c>(
        &mut self,
        scope: &Scope<'c>,
        operator: &'c Operator,
        slots: &[Option<Slot<'c>>],
    ) -> Result<Option<Vec<Slot<'c>>>> {
        let Code::Builtin(builtin) = operator.code else {
            return Ok(None);
        };
        let call = &scope.call(
            operator,
            slots
                .iter()
                .map(|slot| slot.as_ref()?.value().ok())
                .collect(),
        );
        let text = |name| {
            if let Some(Attribute::Text(text)) = operator.options.get(name) {
                text.as_str()
            } else {
                ""
            }
        };
        let results = match (builtin.name, slots.first().and_then(Option::as_ref)) {
            ("VAR_HANDLE", _) => {
                let container = text("container").replace('%', "%25").replace('/', "%2F");
                return Ok(Some(vec![Slot::Variable(format!(
                    "resource/{container}/{}",
                    text("shared_name")
                ))]));
            }
            ("HASHTABLE", _) => return Ok(Some(vec![Slot::Table(self.table(call)?)])),
            ("READ_VARIABLE", Some(Slot::Variable(name))) => self.read_resource(call, name)?,
            ("ASSIGN_VARIABLE", Some(Slot::Variable(name))) => {
                let Some(&Some(tensor)) = operator.inputs.get(1) else {
                    refuse!("it lacks input 1")
                };
                self.declare(
                    name,
                    tensors::declared_type(&call.tensors[tensor], call.is_constant(1))?,
                );
                self.widen(name, &call.stored(1)?.ty());
                self.assign(call.builder, name.clone(), call.stored(1)?)
                    .map(|()| Vec::new())?
            }
            ("HASHTABLE_IMPORT", Some(Slot::Table(table))) if self.is_initializing => {
                let is_empty = self.variables[&table.variables[0]]
                    .initial
                    .as_ref()
                    .is_none_or(Tensor::is_empty);
                if is_empty {
                    self.import(call, table)?
                } else {
                    Vec::new()
                }
            }
            (
                "HASHTABLE_IMPORT" | "HASHTABLE_FIND" | "HASHTABLE_SIZE",
                Some(Slot::Table(table)),
            ) => call.composite(table.options.clone(), |call| self.use_table(call, table))?,
            (
                "READ_VARIABLE" | "ASSIGN_VARIABLE" | "HASHTABLE_IMPORT" | "HASHTABLE_FIND"
                | "HASHTABLE_SIZE",
                _,
            ) => {
                refuse!("input 0 is not the kind of handle that it needs")
            }
            _ => return Ok(None),
        };
        Ok(Some(results.into_iter().map(Slot::Value).collect()))
    }

    /// In LiteRT only a result that states no axes takes the variable's shape. Any other keeps the shape that it states,
    /// and gets the variable's first elements.
    fn read_resource<'c>(&mut self, call: &Call<'c>, name: &str) -> Result<Vec<Expr<'c>>> {
        let result = &call.tensors[call.output(0)?];
        self.declare(name, tensors::declared_type(result, false)?);
        let stated = tensors::shape(result)?;
        let own = self.variables[name].ty.as_tensor();
        if stated.is_empty()
            || own
                .and_then(|own| own.static_shape())
                .is_some_and(|own| *own == *stated)
        {
            return Ok(vec![self.load(call.builder, name.into())]);
        }
        let attributes = Options::from([(VARIABLE.into(), Attribute::Text(name.into()))]);
        call.composite(attributes, |call| {
            let whole = self.load(call.builder, name.into());
            let shape = whole.list(&Vec::from_iter(stated.iter().map(|&size| size as i64)));
            let first = whole
                .flat()
                .slice_between(0, whole.integer(0), shape.product());
            Ok(vec![first.reshape_to(shape)])
        })
    }

    fn declare(&mut self, name: &str, ty: Type) {
        let ty = self.widened.get(name).cloned().unwrap_or(ty);
        self.variables
            .entry(name.into())
            .or_insert_with(|| Variable::new(name, ty, None));
    }

    /// Opens each size of a resource variable that a value for it may not have. LiteRT lets a variable take any shape.
    fn widen(&mut self, name: &str, given: &Type) {
        let Some(variable) = self.variables.get_mut(name) else {
            return;
        };
        let (Type::Tensor(own), Some(given)) = (&mut variable.ty, given.shape()) else {
            return;
        };
        let sizes = own.shape.iter_mut().filter(|own| own.len() == given.len());
        let mut has_changed = false;
        for (size, given) in sizes.flatten().zip(given) {
            if !size.is_unknown() && size != given {
                *size = Dim::UNKNOWN;
                has_changed = true;
            }
        }
        if has_changed {
            self.widened.insert(name.into(), variable.ty.clone());
            self.has_stale_reads = true;
        }
    }

    fn table(&mut self, call: &Call<'_>) -> Result<Table> {
        let variables =
            ["keys", "values"].map(|part| format!("table/{}/{part}", call.int("table_id")));
        for (name, field) in variables.iter().zip(["key_dtype", "value_dtype"]) {
            let Some(Element::Data(dtype)) =
                Element::from_code(call.int(field), self.model.dialect)
            else {
                refuse!("`{field}` is {}, which is no element type", call.int(field))
            };
            let empty = tensors::decode(dtype, &[0], &FileBytes::default())?;
            let variable = Variable::new(name, Type::tensor(dtype, [Dim::UNKNOWN]), Some(empty));
            self.variables.entry(name.clone()).or_insert(variable);
        }
        Ok(Table {
            options: call.operator.options.clone(),
            variables,
        })
    }

    fn import<'c>(&mut self, call: &Call<'c>, table: &Table) -> Result<Vec<Expr<'c>>> {
        for (variable, operand) in table.variables.iter().zip(1..) {
            self.assign(call.builder, variable.clone(), call.stored(operand)?)?;
        }
        Ok(Vec::new())
    }

    fn use_table<'c>(&mut self, call: &Call<'c>, table: &Table) -> Result<Vec<Expr<'c>>> {
        let builder = call.builder;
        let keys = self.load(builder, table.variables[0].clone());
        Ok(match call.operator.code.name() {
            "HASHTABLE_SIZE" => vec![keys.shape()],
            "HASHTABLE_FIND" => {
                let values = self.load(builder, table.variables[1].clone());
                vec![keys.apply(Op::Lookup, &[values, call.stored(1)?, call.stored(2)?])]
            }
            _ => {
                // Only the first import counts.
                let import = builder.block(|| self.import(call, table))?;
                let nothing = builder.graph().add_block();
                builder.branch(keys.shape().equal(0), [import, nothing]);
                Vec::new()
            }
        })
    }
}

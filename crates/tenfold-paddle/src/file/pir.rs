//! From Paddle 3's `.json` to a program.
//!
//! Operands get the slot names of the operator table. The result of an operator that works in place gets the name of
//! the operand that it overwrites, so that later readers of that operand see it.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;
use tenfold_ir::Type;

use super::elements::{array_type, dtype_of_name, tensor_type};
use crate::error::refuse;
use crate::program::{Attribute, Block, Dialect, Operation, Program, Slots};
use crate::{Result, operators};

pub fn parse(bytes: &[u8]) -> Result<Program> {
    // The parser's own limit on nesting keeps blocks well within theirs.
    let json: Value = match serde_json::from_slice(bytes) {
        Ok(json) => json,
        Err(cause) => refuse!("this Paddle program is damaged: {cause}"),
    };
    let (Some("pir"), Some(version)) = (
        json["base_code"]["magic"].as_str(),
        json["base_code"]["version"].as_i64(),
    ) else {
        refuse!("this is JSON, but its `base_code` is not that of a Paddle program");
    };
    let mut parser = Parser::default();
    let [region] = items(&json["program"]["regions"]) else {
        refuse!("a program must have exactly one region")
    };
    let root = parser.region(region)?;
    Ok(Program {
        dialect: Dialect::Pir,
        version,
        root,
        types: parser.types,
        weights: parser.weights,
    })
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

#[derive(Default)]
struct Parser {
    names: HashMap<i64, String>,
    types: HashMap<String, Vec<Type>>,
    weights: BTreeSet<String>,
}

impl Parser {
    fn region(&mut self, region: &Value) -> Result<Block> {
        let mut block = Block::default();
        let json = match items(&region["blocks"]) {
            [] => return Ok(block),
            [only] => only,
            _ => refuse!("a region has more than one block"),
        };
        for argument in items(&json["args"]) {
            let name = self.define(&argument["#"], &argument["TT"], "argument")?;
            block.locals.insert(name.clone());
            block.arguments.push(name);
        }
        for operation in items(&json["ops"]) {
            match operation["#"].as_str() {
                Some("p") => self.weight(operation)?,
                Some(operator) => self.operation(operator, operation, &mut block)?,
                None => refuse!("an operation names no operator"),
            }
        }
        Ok(block)
    }

    fn alias(&mut self, id: &Value, name: &str) -> Result<()> {
        let Some(id) = id.as_i64() else {
            refuse!("a value has no id")
        };
        // The id 0 stands for no value.
        if id != 0 && self.names.insert(id, name.into()).is_some() {
            refuse!("value {id} is defined twice");
        }
        Ok(())
    }

    /// Names a new value after its id and what makes it.
    fn define(&mut self, id: &Value, ty: &Value, maker: &str) -> Result<String> {
        let name = format!("{maker}:{}", id.as_i64().unwrap_or_default());
        self.alias(id, &name)?;
        let types = if ty["#"] == "0.t_vec" {
            items(&ty["D"]).iter().map(value_type).collect()
        } else {
            vec![value_type(ty)]
        };
        if self.types.insert(name.clone(), types).is_some() && id != 0 {
            refuse!("a weight is named {name:?}, as a value is");
        }
        Ok(name)
    }

    fn weight(&mut self, json: &Value) -> Result<()> {
        let Some(name) = json["A"][3].as_str() else {
            refuse!("a weight has no name")
        };
        self.alias(&json["O"]["%"], name)?;
        let is_new = self.weights.insert(name.into());
        if self
            .types
            .insert(name.into(), vec![value_type(&json["O"]["TT"])])
            .is_some()
            && is_new
        {
            refuse!("a weight is named {name:?}, as a value is");
        }
        Ok(())
    }

    fn operand(&self, json: &Value) -> Result<Option<String>> {
        match json["%"].as_i64() {
            Some(0) => Ok(None),
            Some(id) if self.names.contains_key(&id) => Ok(self.names.get(&id).cloned()),
            Some(id) => refuse!("value {id} is read before it is defined"),
            None => refuse!("an operand has no id"),
        }
    }

    fn operation(&mut self, qualified: &str, json: &Value, block: &mut Block) -> Result<()> {
        let written = match qualified.split_once('.') {
            Some(("1", name)) => name,
            Some(("0" | "2", name)) => &format!("builtin.{name}"),
            _ => qualified,
        };
        let operator = written.strip_suffix('_').unwrap_or(written);
        let overwritten = match operator {
            // What these update in place matters only to training.
            "batch_norm" | "sync_batch_norm" | "rnn" => None,
            _ if operators::is_quantizer(operator) => None,
            "assign_out" => Some(1),
            _ => (operator != written).then_some(0),
        };
        let operands = items(&json["I"])
            .iter()
            .map(|operand| self.operand(operand))
            .collect::<Result<Vec<_>>>()?;
        let bodies = items(&json["regions"])
            .iter()
            .map(|region| self.region(region))
            .collect::<Result<_>>()?;
        let mut results = Vec::new();
        for result in items(&json["O"]) {
            let target = overwritten
                .filter(|_| results.is_empty())
                .and_then(|index| operands.get(index)?.clone());
            results.push(Some(match target {
                Some(name) => self.alias(&result["%"], &name).map(|()| name)?,
                None => self
                    .define(&result["%"], &result["TT"], operator)
                    .inspect(|name| _ = block.locals.insert(name.clone()))?,
            }));
        }
        let named = |entry: &Value| {
            (
                entry["N"].as_str().unwrap_or_default().to_owned(),
                attribute(&entry["AT"]),
            )
        };
        let (inputs, outputs) =
            operators::find(Dialect::Pir, operator).map_or(("", ""), |known| known.slots());
        block.operations.push(Operation {
            operator: operator.into(),
            inputs: into_slots(operands, inputs, "Inputs"),
            outputs: into_slots(results, outputs, "Outputs"),
            attributes: items(&json["A"]).iter().map(named).collect(),
            bodies,
        });
        Ok(())
    }
}

/// Gives each value the next of the slots, and those that are left over the slot `rest`.
fn into_slots(values: Vec<Option<String>>, slots: &str, rest: &str) -> Slots {
    let mut filled = Slots::new();
    for (value, slot) in values
        .into_iter()
        .zip(slots.split_whitespace().chain(std::iter::repeat(rest)))
    {
        if let Some(name) = value {
            filled.entry(slot.into()).or_default().push(name);
        }
    }
    filled
}

fn value_type(json: &Value) -> Type {
    let dtype = json["D"][0]["#"].as_str().and_then(dtype_of_name);
    let sizes = json["D"][1]
        .as_array()
        .and_then(|sizes| sizes.iter().map(Value::as_i64).collect::<Option<Vec<_>>>());
    match (json["#"].as_str(), sizes) {
        (Some("0.t_dtensor"), Some(sizes)) => tensor_type(dtype, &sizes),
        (Some(tag), _) if tag.ends_with("array") => array_type(dtype),
        _ => Type::Unknown,
    }
}

fn attribute(json: &Value) -> Attribute {
    let numbers = match (json["#"].as_str(), &json["D"]) {
        (_, Value::String(text)) => return Attribute::Text(text.clone()),
        (Some("1.a_place"), _) => return Attribute::Other,
        (Some("0.a_array" | "1.a_intarray"), Value::Array(list)) => list,
        _ => std::slice::from_ref(json),
    };
    let integers = numbers.iter().map(|json| {
        plain(json)
            .as_i64()
            .or(plain(json).as_bool().map(i64::from))
    });
    let floats = numbers.iter().map(|json| match json["VD"].as_str() {
        Some(word) => word.parse().ok(),
        None => plain(json).as_f64(),
    });
    let integers = integers.collect::<Option<_>>().map(Attribute::Integers);
    integers
        .or_else(|| floats.collect::<Option<_>>().map(Attribute::Floats))
        .unwrap_or(Attribute::Other)
}

/// A number without its tag, and a scalar's without its type.
fn plain(json: &Value) -> &Value {
    match json.get("D") {
        Some(data) if json["#"] == "1.a_scalar" => &data[1],
        data => data.unwrap_or(json),
    }
}

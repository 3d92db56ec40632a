//! Tuples, lists, dicts, sets and the items of strings.

use super::{Items, Machine, Val};
use crate::fault::{Fault, Result, fail};

impl Machine {
    pub fn iterate(&mut self, iterable: &Val) -> Result<Vec<Val>> {
        let values: Vec<Val> = match iterable {
            Val::Tuple(items) | Val::List(items) => items.to_vec(),
            Val::Dict(entries) => entries.read().iter().step_by(2).cloned().collect(),
            Val::Str(text) => text
                .chars()
                .map(|c| Val::str(c.encode_utf8(&mut [0; 4])))
                .collect(),
            Val::Set(_) => {
                return Err(Fault::unsupported(
                    "iterating over a set, whose order is arbitrary,",
                ));
            }
            _ => match self.special(iterable, "__iter__")? {
                Some(method) => {
                    let items = self.call_with(&method, Vec::new())?;
                    self.nested(|machine| machine.iterate(&items))?
                }
                None => fail!(
                    TypeError,
                    "'{}' object is not iterable",
                    self.type_name(iterable)
                ),
            },
        };
        self.allocate(values.len())?;
        Ok(values)
    }

    /// The keys and values of a dict, in turn.
    pub fn entries(&mut self, mapping: &Val) -> Result<Vec<Val>> {
        self.need(mapping)?;
        let Val::Dict(entries) = self.plain(mapping) else {
            fail!(
                TypeError,
                "'{}' object is not a dict",
                self.type_name(mapping)
            )
        };
        self.allocate(entries.len())?;
        Ok(entries.to_vec())
    }

    pub fn copy(&mut self, container: &Val) -> Result {
        let Some(items) = container.parts() else {
            return Ok(container.clone());
        };
        self.spend(items.len())?;
        Ok(container.with_parts(items.to_vec()))
    }

    pub fn new_dict(&mut self, entries: Vec<Val>) -> Result {
        let dict = Val::Dict(Items::new(Vec::new()));
        entries
            .chunks_exact(2)
            .try_for_each(|entry| self.set_item(&dict, entry[0].clone(), entry[1].clone()))?;
        Ok(dict)
    }

    pub fn new_set(&mut self, values: Vec<Val>) -> Result {
        let members = Items::new(Vec::new());
        for value in values {
            if self.search(&members, 1, &value)?.is_none() {
                members.edit().push(value);
            }
        }
        Ok(Val::Set(members))
    }

    pub fn length(&mut self, value: &Val) -> Result {
        Ok(Val::Int(match value {
            Val::Tuple(items) | Val::List(items) | Val::Set(items) => items.len(),
            Val::Dict(entries) => entries.len() / 2,
            Val::Str(text) => self.spend(text.len() / 64).map(|()| text.chars().count())?,
            _ => match self.special(value, "__len__")? {
                Some(method) => return self.call_with(&method, Vec::new()),
                None => fail!(
                    TypeError,
                    "object of type '{}' has no len()",
                    self.type_name(value)
                ),
            },
        } as i64))
    }

    /// The position of a key among every `stride`th item. Keys that are objects or tensors match by identity.
    pub fn search(&mut self, items: &Items, stride: usize, key: &Val) -> Result<Option<usize>> {
        self.spend(items.len() / 16)?;
        self.need(key)?;
        let key = &match self.plain(key) {
            Val::Dict(_) => key.clone(),
            plain => plain,
        };
        if let Val::Str(text) = key {
            self.spend(items.len() * (text.len() / 256))?;
        }
        if matches!(key, Val::Str(_) | Val::Tensor(_) | Val::Object(..)) {
            for (at, item) in items.read().iter().step_by(stride).enumerate() {
                let is_match = match item {
                    Val::Missing(_) | Val::Object(..) => self
                        .need(item)
                        .map(|()| item.is(key) || self.plain(item).is(key))?,
                    _ => item.is(key),
                };
                if is_match {
                    return Ok(Some(at * stride));
                }
            }
            return Ok(None);
        }
        for position in (0..items.len()).step_by(stride) {
            if self.equal(&items.get(position), key)? {
                return Ok(Some(position));
            }
        }
        Ok(None)
    }

    pub fn item(&mut self, owner: &Val, index: &Val) -> Result {
        match (owner, index) {
            (Val::Dict(entries), _) => match self.search(entries, 2, index)? {
                Some(position) => Ok(entries.get(position + 1)),
                None if self.is_graph_code() => fail!(
                    ValueError,
                    "the key {} is not in the dict",
                    self.repr(index)?
                ),
                None => fail!(KeyError, "{}", self.repr(index)?),
            },
            (Val::Tuple(items) | Val::List(items), Val::Slice(bounds)) => {
                let positions = self.slice_positions(bounds, items.len())?;
                Ok(owner.with_parts(
                    positions
                        .into_iter()
                        .map(|position| items.get(position))
                        .collect(),
                ))
            }
            (Val::Tuple(_) | Val::List(_), &Val::Tensor(id)) if !self.is_static(id) => {
                self.call_method(index, "_pick", vec![owner.clone()])
            }
            (Val::Tuple(items) | Val::List(items), _) => {
                Ok(items.get(self.position(owner, index, items.len())?))
            }
            (Val::Str(text), _) => {
                self.spend(text.len() / 16)?;
                let chars: Vec<char> = text.chars().collect();
                let positions = match index {
                    Val::Slice(bounds) => self.slice_positions(bounds, chars.len())?,
                    _ => vec![self.position(owner, index, chars.len())?],
                };
                Ok(Val::str(
                    &positions
                        .into_iter()
                        .map(|position| chars[position])
                        .collect::<String>(),
                ))
            }
            (Val::Missing(_), _) => self.passed_on(&[owner]).map(|_| owner.clone()),
            _ => {
                let Some(method) = self.special(owner, "__getitem__")? else {
                    fail!(
                        TypeError,
                        "'{}' object is not subscriptable",
                        self.type_name(owner)
                    )
                };
                let item = self.call_with(&method, vec![index.clone()])?;
                match (owner, &item) {
                    (Val::Tensor(_), &Val::Tensor(id)) if !self.is_compiling => {
                        Ok(self.view_of(id))
                    }
                    _ => Ok(item),
                }
            }
        }
    }

    pub fn set_item(&mut self, owner: &Val, index: Val, value: Val) -> Result<()> {
        match (owner, &index) {
            (Val::Dict(_), Val::List(_) | Val::Dict(_) | Val::Set(_)) => {
                fail!(TypeError, "unhashable type: '{}'", self.type_name(&index))
            }
            (Val::Dict(entries), _) => match self.search(entries, 2, &index)? {
                Some(position) => entries
                    .edit()
                    .get_mut(position + 1)
                    .into_iter()
                    .for_each(|old| *old = value.clone()),
                None => entries.edit().extend([index, value]),
            },
            (Val::List(items), Val::Slice(bounds)) => {
                let values = self.iterate(&value)?;
                let (start, stop, step) = self.slice_bounds(bounds, items.len())?;
                if step != 1 {
                    return Err(Fault::unsupported(
                        "assigning to a list's slice that has a step",
                    ));
                }
                let moved = items.len() - start as usize;
                self.spend(moved / 16)?;
                if items.len() + values.len() > crate::limits::ITEMS {
                    self.allocate(items.len() + values.len())?;
                }
                items
                    .edit()
                    .splice(start as usize..stop.max(start) as usize, values);
            }
            (Val::Missing(_), _) => drop(self.passed_on(&[owner])?),
            (Val::List(items), _) => {
                let position = self.position(owner, &index, items.len())?;
                items.edit()[position] = value;
            }
            _ => match self.special(owner, "__setitem__")? {
                Some(method) => drop(self.call_with(&method, vec![index, value])?),
                None => fail!(
                    TypeError,
                    "'{}' object does not support item assignment",
                    self.type_name(owner)
                ),
            },
        }
        Ok(())
    }

    fn position(&mut self, owner: &Val, index: &Val, length: usize) -> Result<usize> {
        let index = self.integer(index)?;
        let length = length as i64;
        if !(-length..length).contains(&index) {
            let kind = self.type_name(owner);
            fail!(
                IndexError,
                "the {kind} index should be in range [{}, {length}), but got {index}",
                -length
            );
        }
        Ok(index.rem_euclid(length) as usize)
    }

    fn slice_bounds(&mut self, bounds: &Items, length: usize) -> Result<(i64, i64, i64)> {
        let mut bound = |index| match bounds.get(index) {
            Val::None => Ok(None),
            given => self.integer(&given).map(Some),
        };
        let start = bound(0)?;
        let stop = bound(1)?;
        let step = bound(2)?.unwrap_or(1);
        let length = length as i64;
        if step == 0 {
            fail!(ValueError, "slice step cannot be zero");
        }
        let (low, high) = if step > 0 {
            (0, length)
        } else {
            (-1, length - 1)
        };
        let clamp = |bound: i64| if bound < 0 { bound + length } else { bound }.clamp(low, high);
        let (first, last) = if step > 0 { (low, high) } else { (high, low) };
        Ok((start.map_or(first, clamp), stop.map_or(last, clamp), step))
    }

    fn slice_positions(&mut self, bounds: &Items, length: usize) -> Result<Vec<usize>> {
        let (start, stop, step) = self.slice_bounds(bounds, length)?;
        Ok(self
            .range(start, stop, step)?
            .into_iter()
            .map(|position| position as usize)
            .collect())
    }

    pub fn range(&mut self, start: i64, stop: i64, step: i64) -> Result<Vec<i64>> {
        let start = i128::from(start);
        let stop = i128::from(stop);
        let step = i128::from(step);
        if step == 0 {
            fail!(ValueError, "the step of a range must not be zero");
        }
        let count = ((stop - start + step - step.signum()) / step).max(0);
        self.allocate(count.try_into().unwrap_or(usize::MAX))?;
        Ok((0..count)
            .map(|index| (start + index * step) as i64)
            .collect())
    }
}

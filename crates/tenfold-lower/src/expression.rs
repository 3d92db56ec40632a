//! A chain under construction, with the views that it reads.

use tenfold_runtime::{Size, Sizes, StaticId};

use crate::{
    Action, Builder, Chain, Element, Function, Kernel, Link, Operand, Order, Result, Step, Tail,
    Target, Task, Value, View, row_major,
};

/// Computes each element of a shape from the same elements of views that broadcast to it.
pub struct Expression {
    shape: Sizes,
    chain: Chain,
    /// Each is broadcast to `shape`.
    extras: Vec<View>,
    /// The values that it computes on its way.
    values: Vec<(StaticId, Operand)>,
    /// How its result is stored.
    pub output: Element,
}

impl Expression {
    /// An expression that does nothing yet.
    pub fn new(shape: &[Size]) -> Self {
        Expression {
            shape: shape.into(),
            chain: Chain::new(),
            extras: Vec::new(),
            values: Vec::new(),
            output: Element::FLOAT,
        }
    }

    /// The shape of its result.
    pub fn shape(&self) -> &[Size] {
        &self.shape
    }

    /// Whether it has no function yet.
    pub fn is_empty(&self) -> bool {
        self.chain.is_empty()
    }

    /// The operand for a view.
    pub fn read<T: Target>(&mut self, builder: &Builder<'_, T>, view: &View) -> Operand {
        if let Some(number) = builder.scalar(view) {
            return Operand::Constant(number);
        }
        let view = view.broadcast(&self.shape);
        let known = self.extras.iter().position(|known| *known == view);
        self.extras.extend(known.is_none().then_some(view));
        Operand::Extra(known.unwrap_or(self.extras.len() - 1))
    }

    /// The operand for a value, which the expression may compute itself.
    pub fn operand<T: Target>(
        &mut self,
        builder: &mut Builder<'_, T>,
        value: Value<'_>,
    ) -> Result<Operand> {
        if let Some(&(_, operand)) = self.values.iter().find(|(id, _)| *id == value.id()) {
            return Ok(operand);
        }
        let view = builder.stored(value)?;
        Ok(self.read(builder, &view))
    }

    /// Appends a function, and gives its result.
    pub fn push(&mut self, function: Function, operands: &[Operand]) -> Operand {
        self.chain.push(Link {
            function,
            operands: operands.into(),
        });
        Operand::Result(self.chain.len() - 1)
    }

    /// Appends `function(operand, view)`.
    pub fn apply<T: Target>(
        &mut self,
        builder: &Builder<'_, T>,
        function: Function,
        operand: Operand,
        view: &View,
    ) -> Operand {
        let other = self.read(builder, view);
        self.push(function, &[operand, other])
    }

    /// Appends the nodes that follow an anchor, whose own result is the expression's so far.
    pub fn append<T: Target>(
        &mut self,
        builder: &mut Builder<'_, T>,
        tail: Tail<'_, T>,
    ) -> Result<()> {
        let so_far = self
            .chain
            .len()
            .checked_sub(1)
            .map_or(Operand::Source, Operand::Result);
        self.values
            .extend(tail.anchor.map(|anchor| (anchor.id(), so_far)));
        for (node, elementwise) in tail.nodes {
            let result = (elementwise.append)(builder, self, *node)?;
            self.values.push((node.output().id(), result));
        }
        Ok(())
    }

    /// The layout of the first view that is not broadcast, so that a layout lasts from layer to layer.
    pub(crate) fn natural_order(&self) -> Order {
        let whole = self.extras.iter().find(|extra| !extra.is_broadcast());
        whole.map_or_else(|| row_major(self.shape.len()), View::order)
    }

    /// Runs it as a step of its own, with a result in the layout of what it reads.
    pub fn emit<T: Target>(self, builder: &mut Builder<'_, T>) -> View {
        let order = self.natural_order();
        self.emit_in(builder, &order)
    }

    /// The same, with a result in this order.
    pub fn emit_in<T: Target>(self, builder: &mut Builder<'_, T>, order: &[usize]) -> View {
        self.emit_after(builder, Task::of(Action::Map), order)
    }

    /// Runs it on the results of a task, which come in this order.
    pub fn emit_after<T: Target>(
        self,
        builder: &mut Builder<'_, T>,
        task: Task<T::Kernel>,
        order: &[usize],
    ) -> View {
        let kernel = if let Action::Kernel(kernel) = &task.action {
            Some(kernel)
        } else {
            None
        };
        let can_store = kernel.is_none_or(|kernel| kernel.can_store(self.output));
        let output = builder.allocate(
            if can_store {
                self.output
            } else {
                Element::FLOAT
            },
            &self.shape,
            order,
        );
        let mut extras = Vec::from_iter(self.extras.iter().map(|extra| extra.permuted(order)));
        if let Some(columns) = kernel.and_then(Kernel::epilogue_columns) {
            for extra in &mut extras {
                *extra = builder.reshape(extra, &[output.len() / columns, columns.into()]);
            }
        }
        let step = Step {
            node: builder.node,
            task,
            chain: self.chain,
            extras,
            output: output.permuted(order),
        };
        builder.plan.steps.push(step);
        builder.converted(&output, self.output)
    }
}

//! A step whose chain can still grow.

use tenfold_lower::{Element, Expression, Function, Operand, Order, Result, View};
use tenfold_runtime::Size;
use tenfold_tensor::DType;

use super::target::{Builder, Tail};
use crate::kernel::Kernel;

pub struct Unfinished {
    /// `None` for a chain by itself.
    kernel: Option<Kernel>,
    /// The order in which it counts its elements.
    order: Order,
    pub chain: Expression,
    /// Its result so far.
    pub result: Operand,
}

impl Unfinished {
    pub fn after(kernel: Kernel, shape: &[Size], order: &[usize]) -> Self {
        Unfinished {
            kernel: Some(kernel),
            order: order.into(),
            chain: Expression::new(shape),
            result: Operand::Source,
        }
    }

    /// A chain that starts from a view, and must get a function.
    pub fn reading(builder: &Builder<'_>, view: &View) -> Self {
        let mut chain = Expression::new(&view.shape);
        let result = chain.read(builder, view);
        Unfinished {
            kernel: None,
            order: view.order(),
            chain,
            result,
        }
    }

    /// Appends a function of the result so far, and of these numbers.
    pub fn then(mut self, function: Function, numbers: &[f32]) -> Self {
        let operands = [self.result]
            .into_iter()
            .chain(numbers.iter().copied().map(Operand::Constant));
        self.result = self.chain.push(function, &Vec::from_iter(operands));
        self
    }

    /// Appends a function of the result so far and of a view, if there is one.
    pub fn then_with<'a>(
        mut self,
        builder: &Builder<'_>,
        function: Function,
        view: impl Into<Option<&'a View>>,
    ) -> Self {
        if let Some(view) = view.into() {
            self.result = self.chain.apply(builder, function, self.result, view);
        }
        self
    }

    pub fn emit(self, builder: &mut Builder<'_>) -> View {
        match self.kernel {
            Some(kernel) => self
                .chain
                .emit_after(builder, kernel.into_task(), &self.order),
            None => self.chain.emit_in(builder, &self.order),
        }
    }

    /// Ends it with the nodes that follow its own, whose result is of this type.
    pub fn finish(
        mut self,
        builder: &mut Builder<'_>,
        tail: Tail<'_>,
        dtype: DType,
    ) -> Result<View> {
        self.chain.append(builder, tail)?;
        if dtype == DType::I32 && self.chain.is_empty() {
            self.chain.output = Element::plain(dtype);
        }
        Ok(self.emit(builder))
    }

    /// The same for a result that the node gives in another shape, in which case the chain cannot go on.
    pub fn finish_as(
        self,
        builder: &mut Builder<'_>,
        tail: Tail<'_>,
        shape: &[Size],
    ) -> Result<View> {
        if self.chain.shape() == shape {
            return self.finish(builder, tail, DType::F32);
        }
        let result = self.emit(builder);
        let result = builder.reshape(&result, shape);
        tail.emit_on(builder, result)
    }
}

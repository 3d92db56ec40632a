//! An array as three axes: those before one axis, that axis, and those after it.

use tenfold_lower::{Builder, Order, Target, Task, View};
use tenfold_runtime::Size;

use crate::method::Method;

pub struct Split {
    /// It has no gaps.
    pub input: View,
    order: Order,
    axis: usize,
}

impl Split {
    /// Copies the view unless its axes lie in `order`.
    pub fn new<T: Target>(
        builder: &mut Builder<'_, T>,
        view: &View,
        order: &[usize],
        axis: usize,
    ) -> Split {
        Split {
            input: builder.dense(view, order),
            order: order.into(),
            axis,
        }
    }

    /// A task that reads the input, and has the three sizes.
    pub fn task(&self, method: Method) -> Task<Method> {
        let shape = &self.input.shape;
        let mut sides = self.order.split(|&axis| axis == self.axis);
        let mut side = || {
            sides
                .next()
                .into_iter()
                .flatten()
                .map(|&axis| shape[axis])
                .product()
        };
        Task::new(method)
            .reading([&self.input])
            .with_sizes([side(), shape[self.axis], side()])
    }

    /// Adds the task, with an output like the input that has `len` slices along the axis.
    pub fn emit<T: Target<Kernel = Method>>(
        &self,
        builder: &mut Builder<'_, T>,
        task: Task<Method>,
        len: Size,
    ) -> View {
        let mut shape = self.input.shape.clone();
        shape[self.axis] = len;
        let output = builder.allocate(self.input.element, &shape, &self.order);
        builder.emit(task, &output);
        output
    }
}

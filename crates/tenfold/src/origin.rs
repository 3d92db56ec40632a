//! What a model was made from, so that it can be made again for other input shapes.

use std::sync::Arc;

use tenfold_ir::PassContext;
use tenfold_opt::Interface;

use crate::resizing::{InputShape, Resizable};
use crate::signature::Signature;
use crate::{Error, Model, Options};

pub(crate) struct Origin {
    pub options: Options,
    pub context: PassContext,
    /// The entry points, the default one first.
    pub signatures: Vec<Arc<Signature>>,
    /// The files, if their format lets inputs take other shapes than it declares.
    pub resizable: Option<Resizable>,
}

impl Origin {
    pub fn is_litert(&self) -> bool {
        self.resizable.as_ref().is_some_and(Resizable::is_litert)
    }

    /// Whether a run may give inputs of any shape, as with a Paddle model whose shapes the caller has not fixed.
    pub fn takes_any_shape(&self) -> bool {
        let interface = self.context.config::<Interface>();
        let is_fixed = self.options.shapes().next().is_some()
            || interface.is_some_and(|interface| interface.shapes().next().is_some());
        self.resizable.is_some() && !self.is_litert() && !is_fixed
    }

    pub fn load_resized(&self, shapes: &[InputShape<'_>]) -> Result<Model, Error> {
        let files = self.resizable.clone().ok_or(Error::UnknownFormat)?;
        let module = files.read(shapes)?;
        let options = self.options.clone().without_fixed_sizes();
        options.load_within(&self.context, module, Some(files))
    }
}

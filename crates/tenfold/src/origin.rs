//! What a model was made from, so that it can be made again for other input shapes.

use std::sync::Arc;

use tenfold_ir::PassContext;
use tenfold_tensor::FileBytes;

use crate::litert::{InputShape, read_resized};
use crate::signature::Signature;
use crate::{Error, Model, Options};

pub(crate) struct Origin {
    pub options: Options,
    pub context: PassContext,
    /// The entry points, the default one first.
    pub signatures: Vec<Arc<Signature>>,
    /// The file, if its format lets inputs take other shapes than it declares.
    pub resizable: Option<FileBytes>,
}

impl Origin {
    pub fn load_resized(&self, shapes: &[InputShape<'_>]) -> Result<Model, Error> {
        let bytes = self.resizable.clone().ok_or(Error::UnknownFormat)?;
        let module = read_resized(bytes.clone(), shapes)?;
        let options = self.options.clone().without_fixed_sizes();
        options.load_within(&self.context, module, Some(bytes))
    }
}

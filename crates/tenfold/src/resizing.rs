//! Reading a model again for other shapes than its inputs declare, which the engines of TFLite, Circle and Paddle allow.

use tenfold_ir::{Module, PassContext};
use tenfold_opt::Interface;
#[cfg(feature = "tflite")]
use tenfold_tensor::FileBytes;
#[cfg(feature = "paddle")]
use tenfold_tensor::files::ModelFiles;

use crate::{Contents, Error, Port};

/// The names of an entry point and of one of its inputs, with a shape for that input.
pub(crate) type InputShape<'a> = (&'a str, &'a str, &'a [usize]);

/// The files of such a model.
#[derive(Clone, Debug)]
pub(crate) enum Resizable {
    /// Its caller asks for each other shape.
    #[cfg(feature = "tflite")]
    Litert(FileBytes),
    /// It takes whatever shape it is given.
    #[cfg(feature = "paddle")]
    Paddle(Box<ModelFiles>),
}

impl Resizable {
    pub fn is_litert(&self) -> bool {
        match *self {
            #[cfg(feature = "tflite")]
            Resizable::Litert(_) => true,
            #[cfg(feature = "paddle")]
            Resizable::Paddle(_) => false,
        }
    }

    #[cfg_attr(
        not(any(feature = "tflite", feature = "paddle")),
        expect(unused_variables)
    )]
    pub fn read(&self, shapes: &[InputShape<'_>]) -> Result<Module, Error> {
        match *self {
            #[cfg(feature = "tflite")]
            Resizable::Litert(ref bytes) => {
                Ok(tenfold_tflite::read_resized(bytes.clone(), shapes)?)
            }
            #[cfg(feature = "paddle")]
            Resizable::Paddle(ref files) => {
                let shapes = Vec::from_iter(shapes.iter().map(|&(_, input, shape)| (input, shape)));
                Ok(tenfold_paddle::read_resized(&mut files.clone(), &shapes)?)
            }
        }
    }
}

/// Those of these shapes, by the names of inputs of the default entry point, that the module does not allow for.
pub(crate) fn undeclared<'a>(
    module: &'a Module,
    shapes: impl IntoIterator<Item = (&'a str, &'a [usize])>,
) -> Vec<InputShape<'a>> {
    let ports = Port::inputs_of(module);
    let entry = module.main().map_or("", |main| &main.name);
    let mut undeclared = Vec::new();
    for (input, shape) in shapes {
        if ports
            .iter()
            .any(|port| port.name == input && !port.admits(shape))
        {
            undeclared.push((entry, input, shape));
        }
    }
    undeclared
}

impl Contents {
    /// Reads a TFLite, Circle or Paddle model again if the context's [`Interface`] gives an input another shape than
    /// the file declares. [`Options::open`](crate::Options::open) does this by itself.
    pub fn resized_for(self, context: &PassContext) -> Result<Contents, Error> {
        let interface = context.config::<Interface>();
        self.resized(interface.into_iter().flat_map(Interface::shapes))
    }

    pub(crate) fn resized<'a>(
        mut self,
        shapes: impl IntoIterator<Item = (&'a str, &'a [usize])>,
    ) -> Result<Contents, Error> {
        let shapes: Vec<_> = shapes.into_iter().collect();
        let shapes = undeclared(&self.module, shapes);
        if let Some(files) = self.resizable.as_ref().filter(|_| !shapes.is_empty()) {
            let mut module = files.read(&shapes)?;
            module.metadata.sources = self.module.metadata.sources.clone();
            self.module = module;
        }
        Ok(self)
    }
}

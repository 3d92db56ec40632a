//! The slot of each field in the file's tables. A union takes two slots: its tag, and then its table.

pub mod model {
    pub const VERSION: usize = 0;
    pub const OPERATOR_CODES: usize = 1;
    pub const SUBGRAPHS: usize = 2;
    pub const DESCRIPTION: usize = 3;
    pub const BUFFERS: usize = 4;
    pub const METADATA: usize = 6;
    pub const SIGNATURES: usize = 7;
}

pub mod code {
    pub const SHORT_CODE: usize = 0;
    pub const CUSTOM_CODE: usize = 1;
    pub const VERSION: usize = 2;
    pub const CODE: usize = 3;
}

pub mod buffer {
    pub const DATA: usize = 0;
    pub const OFFSET: usize = 1;
    pub const SIZE: usize = 2;
}

/// A metadata entry, or an input or an output of a signature.
pub mod named {
    pub const NAME: usize = 0;
    pub const INDEX: usize = 1;
}

pub mod signature {
    pub const INPUTS: usize = 0;
    pub const OUTPUTS: usize = 1;
    pub const KEY: usize = 2;
    pub const SUBGRAPH: usize = 4;
}

pub mod subgraph {
    pub const TENSORS: usize = 0;
    pub const INPUTS: usize = 1;
    pub const OUTPUTS: usize = 2;
    pub const OPERATORS: usize = 3;
    pub const NAME: usize = 4;
}

pub mod tensor {
    pub const SHAPE: usize = 0;
    pub const TYPE: usize = 1;
    pub const BUFFER: usize = 2;
    pub const NAME: usize = 3;
    pub const QUANTIZATION: usize = 4;
    pub const IS_VARIABLE: usize = 5;
    pub const SPARSITY: usize = 6;
    pub const SHAPE_SIGNATURE: usize = 7;
    pub const HAS_RANK: usize = 8;
    /// TFLite's external buffer, and Circle's kind of compression.
    pub const STORAGE: usize = 10;
}

pub mod quantization {
    pub const MIN: usize = 0;
    pub const MAX: usize = 1;
    pub const SCALES: usize = 2;
    pub const ZERO_POINTS: usize = 3;
    pub const DETAILS: usize = 4;
    pub const AXIS: usize = 6;
}

pub mod blocks {
    pub const SCALES: usize = 0;
    pub const ZERO_POINTS: usize = 1;
    pub const SIZE: usize = 2;
}

pub mod sparsity {
    pub const TRAVERSAL_ORDER: usize = 0;
    pub const BLOCK_MAP: usize = 1;
    pub const LEVELS: usize = 2;
}

/// One axis of a sparse tensor.
pub mod level {
    pub const IS_COMPRESSED: usize = 0;
    pub const DENSE_SIZE: usize = 1;
    pub const SEGMENTS: usize = 2;
    pub const INDICES: usize = 4;
}

/// The segments or the indices of such an axis.
pub mod index_list {
    pub const VALUES: usize = 0;

    /// The union's tag for each width of the values.
    pub const I32_TAG: u8 = 1;
    pub const U16_TAG: u8 = 2;
    pub const U8_TAG: u8 = 3;
}

pub mod operator {
    pub const CODE: usize = 0;
    pub const INPUTS: usize = 1;
    pub const OUTPUTS: usize = 2;
    pub const OPTIONS: usize = 3;
    pub const CUSTOM_OPTIONS: usize = 5;
    pub const INTERMEDIATES: usize = 8;
    pub const CUSTOM_OPTIONS_OFFSET: usize = 9;
    pub const SECOND_OPTIONS: usize = 11;
}

//! What a module keeps of its file besides the graphs.

use tenfold_ir::{Metadata, Module};

use crate::calibration::{Calibrated, Calibration};
use crate::file::{Dialect, Ranges, Signature};

const KEY: &str = "tflite.header";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Kept {
    pub dialect: Dialect,
    pub description: String,
    pub metadata: Vec<(String, Vec<u8>)>,
    pub signatures: Vec<Signature>,
    /// With offsets that count from its own start.
    pub archive: Vec<u8>,
    pub default_shapes: Vec<DefaultShape>,
    pub calibration: Calibration,
    /// The name of each entry point, and that of its subgraph.
    pub subgraph_names: Vec<(String, String)>,
}

/// The shape that an input with dynamic sizes has until it is resized.
#[derive(Clone, Debug, PartialEq)]
pub struct DefaultShape {
    pub entry: String,
    pub input: String,
    pub shape: Vec<usize>,
}

/// The shape that an input with dynamic sizes has until it is resized, if the module's file gave one.
pub fn default_shape(module: &Module, entry: &str, input: &str) -> Option<Vec<usize>> {
    Kept::load(&module.metadata)?
        .default_shape(entry, input)
        .map(Vec::from)
}

/// The signatures of a module that was read from a TFLite or Circle file. Each is the entry point of that name.
pub fn signatures(module: &Module) -> Vec<Signature> {
    Kept::load(&module.metadata)
        .map(|kept| kept.signatures)
        .unwrap_or_default()
}

fn put_number(stream: &mut Vec<u8>, number: usize) {
    stream.extend((number as u64).to_le_bytes());
}

fn put(stream: &mut Vec<u8>, bytes: impl AsRef<[u8]>) {
    put_number(stream, bytes.as_ref().len());
    stream.extend(bytes.as_ref());
}

fn put_floats(stream: &mut Vec<u8>, floats: &[f32]) {
    put(
        stream,
        Vec::from_iter(floats.iter().flat_map(|float| float.to_le_bytes())),
    );
}

fn take_floats(stream: &mut &[u8]) -> Option<Vec<f32>> {
    Some(
        take(stream)?
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(f32::from_le_bytes)
            .collect(),
    )
}

fn take_number(stream: &mut &[u8]) -> Option<usize> {
    u64::from_le_bytes(stream.split_off(..8)?.try_into().ok()?)
        .try_into()
        .ok()
}

fn take(stream: &mut &[u8]) -> Option<Vec<u8>> {
    let size = take_number(stream)?;
    Some(stream.split_off(..size)?.into())
}

fn take_text(stream: &mut &[u8]) -> Option<String> {
    String::from_utf8(take(stream)?).ok()
}

fn take_list<T>(stream: &mut &[u8], item: impl Fn(&mut &[u8]) -> Option<T>) -> Option<Vec<T>> {
    (0..take_number(stream)?).map(|_| item(stream)).collect()
}

impl Kept {
    pub fn default_shape(&self, entry: &str, input: &str) -> Option<&[usize]> {
        let found = self
            .default_shapes
            .iter()
            .find(|own| own.entry == entry && own.input == input)?;
        Some(&found.shape)
    }

    pub fn store(&self, metadata: &mut Metadata) {
        let stream = &mut Vec::new();
        put_number(stream, (self.dialect == Dialect::Circle).into());
        put(stream, &self.description);
        put_number(stream, self.metadata.len());
        for (name, bytes) in &self.metadata {
            put(stream, name);
            put(stream, bytes);
        }
        put_number(stream, self.signatures.len());
        for signature in &self.signatures {
            put(stream, &signature.key);
            for names in [&signature.inputs, &signature.outputs] {
                put_number(stream, names.len());
                for (name, position) in names {
                    put(stream, name);
                    put_number(stream, *position);
                }
            }
        }
        put(stream, &self.archive);
        put_number(stream, self.default_shapes.len());
        for DefaultShape {
            entry,
            input,
            shape,
        } in &self.default_shapes
        {
            put(stream, entry);
            put(stream, input);
            put_number(stream, shape.len());
            for &size in shape.iter() {
                put_number(stream, size);
            }
        }
        put_number(stream, self.calibration.len());
        for (
            (entry, name),
            Calibrated {
                ranges,
                fingerprint,
            },
        ) in &self.calibration
        {
            put(stream, entry);
            put(stream, name);
            put_floats(stream, &ranges.min);
            put_floats(stream, &ranges.max);
            put_number(stream, ranges.axis);
            put_number(stream, *fingerprint as usize);
        }
        put_number(stream, self.subgraph_names.len());
        for (entry, name) in &self.subgraph_names {
            put(stream, entry);
            put(stream, name);
        }
        metadata
            .format_data
            .insert(KEY.into(), std::mem::take(stream));
    }

    /// Nothing if the module came from another format.
    pub fn load(metadata: &Metadata) -> Option<Kept> {
        let stream = &mut metadata.format_data.get(KEY)?.as_slice();
        let names = |stream: &mut &[u8]| {
            take_list(stream, |stream| {
                Some((take_text(stream)?, take_number(stream)?))
            })
        };
        let default_shape = |stream: &mut &[u8]| {
            let entry = take_text(stream)?;
            let input = take_text(stream)?;
            Some(DefaultShape {
                entry,
                input,
                shape: take_list(stream, take_number)?,
            })
        };
        let two_texts = |stream: &mut &[u8]| Some((take_text(stream)?, take_text(stream)?));
        let calibrated = |stream: &mut &[u8]| {
            let key = two_texts(stream)?;
            let ranges = Ranges {
                min: take_floats(stream)?,
                max: take_floats(stream)?,
                axis: take_number(stream)?,
            };
            Some((
                key,
                Calibrated {
                    ranges,
                    fingerprint: take_number(stream)? as u32,
                },
            ))
        };
        Some(Kept {
            dialect: if take_number(stream)? == 0 {
                Dialect::Tflite
            } else {
                Dialect::Circle
            },
            description: take_text(stream)?,
            metadata: take_list(stream, |stream| Some((take_text(stream)?, take(stream)?)))?,
            signatures: take_list(stream, |stream| {
                Some(Signature {
                    key: take_text(stream)?,
                    inputs: names(stream)?,
                    outputs: names(stream)?,
                })
            })?,
            archive: take(stream)?,
            default_shapes: take_list(stream, default_shape).unwrap_or_default(),
            calibration: take_list(stream, calibrated)
                .into_iter()
                .flatten()
                .collect(),
            subgraph_names: take_list(stream, two_texts).unwrap_or_default(),
        })
    }
}

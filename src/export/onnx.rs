//! An ONNX graph under construction, and its encoding as a protocol buffer.
//!
//! The field numbers are those of `onnx.proto`, and a comment gives the name of each.

use anyhow::{Result, ensure};
use serde::Serialize;

/// Those of ONNX 1.12, from 2022, which every maintained runtime reads.
const IR_VERSION: i64 = 8;
const OPSET: i64 = 17;

/// Element types.
pub(super) const FLOAT: i64 = 1;
const INT64: i64 = 7;
/// The operators for tables, of which only `LabelEncoder` is used.
const ML_DOMAIN: (&str, i64) = ("ai.onnx.ml", 3);

/// The values are ONNX's numbers for them.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Element {
    Float = 1,
    String = 8,
    Double = 11,
}

/// An input or an output, with a row for each row of the batch.
#[derive(Serialize)]
pub struct Port {
    pub name: &'static str,
    pub columns: usize,
    #[serde(rename = "type")]
    pub element: Element,
}

pub(super) enum Attribute<'a> {
    Int(&'static str, i64),
    Ints(&'static str, &'a [i64]),
    Strings(&'static str, &'a [String]),
}

/// Its values are known by their names, which its methods take and return.
#[derive(Default)]
pub(super) struct Graph {
    /// The nodes and the initialisers so far.
    body: Message,
    values: usize,
    has_words: bool,
}

impl Graph {
    pub fn op(&mut self, kind: &str, inputs: &[&str]) -> String {
        self.op_with(kind, inputs, &[])
    }

    pub fn op_with(&mut self, kind: &str, inputs: &[&str], attributes: &[Attribute]) -> String {
        let output = self.new_name(kind);
        self.node(kind, inputs, &[&output], attributes);
        output
    }

    /// The `count` largest values of each row, in descending order.
    pub fn largest(&mut self, x: &str, count: usize) -> String {
        let count = self.ints(&[count as i64]);
        let [values, places] = ["TopK"; 2].map(|kind| self.new_name(kind));
        self.node("TopK", &[x, &count], &[&values, &places], &[]);
        values
    }

    pub fn columns(&mut self, x: &str, start: usize, end: usize) -> String {
        let [starts, ends, axes] = [start, end, 1].map(|number| self.ints(&[number as i64]));
        self.op("Slice", &[x, &starts, &ends, &axes])
    }

    /// 1 where a comparison such as `Greater` holds, and 0 elsewhere.
    pub fn indicator(&mut self, comparison: &str, left: &str, right: &str) -> String {
        let holds = self.op(comparison, &[left, right]);
        self.as_floats(&holds)
    }

    pub fn as_floats(&mut self, x: &str) -> String {
        self.op_with("Cast", &[x], &[Attribute::Int("to", FLOAT)])
    }

    /// For each text, the place that goes with it among `keys`, or -1.
    pub fn look_up(&mut self, texts: &str, keys: &[String], places: &[i64]) -> String {
        self.has_words = true;
        let table =
            [Attribute::Strings("keys_strings", keys), Attribute::Ints("values_int64s", places)];
        self.op_with("LabelEncoder", &[texts], &table)
    }

    /// A list, which spreads over the rows of whatever it meets.
    pub fn list(&mut self, values: impl IntoIterator<Item = f32>) -> String {
        let (name, values) = (self.new_name("list"), Vec::from_iter(values));
        self.floats(&name, &[values.len()], &values);
        name
    }

    pub fn doubles(&mut self, values: &[f64]) -> String {
        let name = self.new_name("list");
        self.initialiser(
            &name,
            Element::Double as i64,
            &[values.len()],
            bytemuck::cast_slice(values),
        );
        name
    }

    /// Gives a value the name by which the file's users know it.
    pub fn publish(&mut self, value: &str, name: &str) {
        self.node("Identity", &[value], &[name], &[]);
    }

    pub fn float(&mut self, value: f64) -> String {
        let name = self.new_name("number");
        self.floats(&name, &[], &[value as f32]);
        name
    }

    pub fn floats(&mut self, name: &str, shape: &[usize], values: &[f32]) {
        self.initialiser(name, FLOAT, shape, bytemuck::cast_slice(values));
    }

    pub fn ints(&mut self, values: &[i64]) -> String {
        let name = self.new_name("sizes");
        self.initialiser(&name, INT64, &[values.len()], bytemuck::cast_slice(values));
        name
    }

    pub fn into_file(
        mut self,
        name: &str,
        inputs: &[Port],
        outputs: &[Port],
        metadata: &[(&str, String)],
    ) -> Result<Vec<u8>> {
        self.body.bytes(2, name); // name
        for (field, ports) in [(11, inputs), (12, outputs)] {
            for port in ports {
                self.body.bytes(field, port.encoded()); // input or output
            }
        }
        let mut model = Message::default();
        model.int(1, IR_VERSION); // ir_version
        model.bytes(2, env!("CARGO_PKG_NAME")); // producer_name
        model.bytes(3, env!("CARGO_PKG_VERSION")); // producer_version
        model.bytes(7, self.body); // graph
        model.bytes(8, Message::default().bytes(1, "").int(2, OPSET)); // opset_import
        if self.has_words {
            model.bytes(8, Message::default().bytes(1, ML_DOMAIN.0).int(2, ML_DOMAIN.1));
        }
        for (key, value) in metadata {
            model.bytes(14, Message::default().bytes(1, key).bytes(2, value)); // metadata_props
        }
        let size = indicatif::DecimalBytes(model.0.len() as u64);
        ensure!(
            i32::try_from(model.0.len()).is_ok(),
            "the model would take {size}, and one ONNX file holds 2.14 GB"
        );
        Ok(model.0)
    }

    fn new_name(&mut self, kind: &str) -> String {
        self.values += 1;
        format!("{kind}_{}", self.values)
    }

    fn node(&mut self, kind: &str, inputs: &[&str], outputs: &[&str], attributes: &[Attribute]) {
        let mut node = Message::default();
        for (field, names) in [(1, inputs), (2, outputs)] {
            for name in names {
                node.bytes(field, name); // input or output
            }
        }
        node.bytes(3, outputs[0]).bytes(4, kind); // name, op_type
        if kind == "LabelEncoder" {
            node.bytes(7, ML_DOMAIN.0); // domain
        }
        for attribute in attributes {
            node.bytes(5, attribute.encoded()); // attribute
        }
        self.body.bytes(1, node); // node
    }

    fn initialiser(&mut self, name: &str, element: i64, shape: &[usize], values: &[u8]) {
        let mut tensor = Message::default();
        for &size in shape {
            tensor.int(1, size as i64); // dims
        }
        tensor.int(2, element).bytes(8, name).bytes(9, values); // data_type, name, raw_data
        self.body.bytes(5, tensor); // initializer
    }
}

impl Attribute<'_> {
    fn encoded(&self) -> Message {
        let mut message = Message::default();
        match *self {
            // name, type INT, i
            Self::Int(name, value) => message.bytes(1, name).int(20, 2).int(3, value),
            // name, type INTS, ints
            Self::Ints(name, values) => (values.iter())
                .fold(message.bytes(1, name).int(20, 7), |message, &value| message.int(8, value)),
            // name, type STRINGS, strings
            Self::Strings(name, values) => (values.iter())
                .fold(message.bytes(1, name).int(20, 8), |message, value| message.bytes(9, value)),
        };
        message
    }
}

impl Port {
    pub(super) fn new(name: &'static str, columns: usize) -> Self {
        Self { name, columns, element: Element::Float }
    }

    fn encoded(&self) -> Message {
        let [mut shape, mut tensor, mut port] = <[Message; 3]>::default();
        shape.bytes(1, Message::default().bytes(2, "N")); // dim, dim_param
        shape.bytes(1, Message::default().int(1, self.columns as i64)); // dim, dim_value
        tensor.int(1, self.element as i64).bytes(2, shape); // elem_type, shape
        port.bytes(1, self.name); // name
        port.bytes(2, Message::default().bytes(1, tensor)); // type, tensor_type
        port
    }
}

/// The fields of a protocol buffer. ONNX needs only two kinds: integers, and runs of bytes, which
/// also hold texts and inner messages.
#[derive(Default)]
struct Message(Vec<u8>);

impl Message {
    fn int(&mut self, field: u64, value: i64) -> &mut Self {
        self.varint(field << 3).varint(value as u64)
    }

    fn bytes(&mut self, field: u64, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.varint(field << 3 | 2).varint(bytes.as_ref().len() as u64).0.extend(bytes.as_ref());
        self
    }

    /// Seven bits to a byte, lowest first. The eighth bit says that more follow.
    fn varint(&mut self, mut value: u64) -> &mut Self {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
        self
    }
}

impl AsRef<[u8]> for Message {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

//! Python's pickle format, protocols 2 to 5. Calls are recorded and never made.
//!
//! `serde-pickle` drops the arguments of calls and has no persistent ids, and tensors are made of
//! both. The opcodes are named as in Python's `pickletools`.

use super::tree::{Id, Node, Tree};
use crate::data::Number;
use crate::pack::array::Bytes;
use anyhow::{Context, Result, bail, ensure};
use std::collections::HashMap;

pub const PROTO: u8 = 0x80;
const STOP: u8 = b'.';
const FRAME: u8 = 0x95;
const MARK: u8 = b'(';
const POP: u8 = b'0';
const NONE: u8 = b'N';
const NEWTRUE: u8 = 0x88;
const NEWFALSE: u8 = 0x89;
const BININT: u8 = b'J';
const BININT1: u8 = b'K';
const BININT2: u8 = b'M';
const LONG1: u8 = 0x8a;
const BINFLOAT: u8 = b'G';
const SHORT_BINUNICODE: u8 = 0x8c;
const BINUNICODE: u8 = b'X';
const BINUNICODE8: u8 = 0x8d;
const SHORT_BINSTRING: u8 = b'U';
const BINSTRING: u8 = b'T';
const SHORT_BINBYTES: u8 = b'C';
const BINBYTES: u8 = b'B';
const BINBYTES8: u8 = 0x8e;
const BYTEARRAY8: u8 = 0x96;
const EMPTY_TUPLE: u8 = b')';
const TUPLE: u8 = b't';
const TUPLE1: u8 = 0x85;
const TUPLE3: u8 = 0x87;
const EMPTY_LIST: u8 = b']';
const APPEND: u8 = b'a';
const APPENDS: u8 = b'e';
const EMPTY_SET: u8 = 0x8f;
const ADDITEMS: u8 = 0x90;
const FROZENSET: u8 = 0x91;
const EMPTY_DICT: u8 = b'}';
const SETITEM: u8 = b's';
const SETITEMS: u8 = b'u';
const BINPUT: u8 = b'q';
const LONG_BINPUT: u8 = b'r';
const MEMOIZE: u8 = 0x94;
const BINGET: u8 = b'h';
const LONG_BINGET: u8 = b'j';
const GLOBAL: u8 = b'c';
const STACK_GLOBAL: u8 = 0x93;
const REDUCE: u8 = b'R';
const NEWOBJ: u8 = 0x81;
const BUILD: u8 = b'b';
const BINPERSID: u8 = b'Q';

const DAMAGED: &str = "its pickle is damaged";

/// The first pickle in `bytes`, and what follows it.
pub fn read(bytes: &Bytes) -> Result<(Tree, Bytes)> {
    let mut machine = Machine {
        input: bytes,
        position: 0,
        tree: Tree::default(),
        stack: Vec::new(),
        marks: Vec::new(),
        memo: HashMap::new(),
    };
    loop {
        match machine.take(1)?[0] {
            STOP => break,
            opcode => machine.step(opcode)?,
        }
    }
    machine.tree.root = machine.pop()?;
    Ok((machine.tree, bytes.skip(machine.position)?))
}

struct Machine<'a> {
    input: &'a Bytes,
    position: usize,
    tree: Tree,
    stack: Vec<Id>,
    marks: Vec<usize>,
    memo: HashMap<usize, Id>,
}

impl Machine<'_> {
    fn step(&mut self, opcode: u8) -> Result<()> {
        match opcode {
            PROTO => ensure!(self.take(1)?[0] <= 5, "its pickle protocol is newer than 5"),
            FRAME => _ = self.take(8)?,
            MARK => self.marks.push(self.stack.len()),
            POP => _ = self.pop()?,
            // What refers to a tensor's storage is a tuple, which can stand for the storage.
            BINPERSID => {}
            BINPUT | LONG_BINPUT | MEMOIZE => {
                let key = if opcode == MEMOIZE { self.memo.len() } else { self.operand(opcode)? };
                self.memo.insert(key, self.top()?);
            }
            BINGET | LONG_BINGET => {
                let key = self.operand(opcode)?;
                self.stack.push(*self.memo.get(&key).context(DAMAGED)?);
            }
            APPEND => self.extend_top(Some(1))?,
            SETITEM => self.extend_top(Some(2))?,
            APPENDS | ADDITEMS | SETITEMS => self.extend_top(None)?,
            BUILD => {
                let (new_state, object) = (self.pop()?, self.top()?);
                if let Node::Call { state, .. } = &mut self.tree[object] {
                    *state = Some(new_state);
                }
            }
            _ => {
                let node = self.make(opcode)?;
                self.stack.push(self.tree.add(node));
            }
        }
        Ok(())
    }

    /// The opcodes that push a new object.
    fn make(&mut self, opcode: u8) -> Result<Node> {
        Ok(match opcode {
            NONE => Node::None,
            NEWTRUE | NEWFALSE => Node::Integer((opcode == NEWTRUE).into()),
            BININT1 | BININT2 => Node::Integer(self.operand(opcode)? as i64),
            BININT => Node::Integer(Number::I32.read(&self.take(4)?) as i64),
            LONG1 => long(&self.counted(opcode)?),
            BINFLOAT => Node::Float(f64::from_be_bytes(self.take(8)?[..].try_into()?)),
            SHORT_BINUNICODE | BINUNICODE | BINUNICODE8 | SHORT_BINSTRING | BINSTRING => {
                Node::Text(String::from_utf8_lossy(&self.counted(opcode)?).into())
            }
            SHORT_BINBYTES | BINBYTES | BINBYTES8 | BYTEARRAY8 => {
                Node::Bytes(self.counted(opcode)?)
            }
            EMPTY_TUPLE | EMPTY_LIST | EMPTY_SET => Node::List(Vec::new()),
            TUPLE | FROZENSET => Node::List(self.pop_many(None)?),
            TUPLE1..=TUPLE3 => Node::List(self.pop_many(Some(usize::from(opcode - TUPLE1) + 1))?),
            EMPTY_DICT => Node::Dict(Vec::new()),
            GLOBAL => Node::Global { module: self.line()?, name: self.line()? },
            STACK_GLOBAL => Node::Global { name: self.pop()?, module: self.pop()? },
            REDUCE | NEWOBJ => self.call()?,
            _ => bail!("{DAMAGED}, or holds more than data (opcode {opcode:#04x})"),
        })
    }

    fn call(&mut self) -> Result<Node> {
        let (arguments, function) = (self.pop()?, self.pop()?);
        // joblib puts each array's raw bytes between the opcodes.
        let is_joblib =
            self.tree.global(function).is_some_and(|made| made.1 == "NumpyArrayWrapper");
        ensure!(!is_joblib, super::foreign::JOBLIB);
        let first_text = self.tree.list(arguments).and_then(|list| self.tree.text(*list.first()?));
        Ok(match (self.tree.global(function), first_text) {
            (Some(("collections", "OrderedDict" | "defaultdict")), _) => Node::Dict(Vec::new()),
            // Protocol 2 has no bytes, and spells each byte as a character.
            (Some(("_codecs", "encode")), Some(text)) => {
                Node::Bytes(Bytes::new(text.chars().map(|byte| byte as u8).collect::<Vec<_>>()))
            }
            _ => Node::Call { function, arguments, state: None },
        })
    }

    fn extend_top(&mut self, count: Option<usize>) -> Result<()> {
        let (items, container) = (self.pop_many(count)?, self.top()?);
        match &mut self.tree[container] {
            Node::List(list) => list.extend(items),
            Node::Dict(pairs) => {
                pairs.extend(items.as_chunks().0.iter().map(|&[key, value]| (key, value)))
            }
            // An object of some other class, which nothing will read.
            _ => {}
        }
        Ok(())
    }

    fn take(&mut self, count: usize) -> Result<Bytes> {
        let bytes = self.input.slice(self.position, count)?;
        self.position += count;
        Ok(bytes)
    }

    /// The unsigned number that follows an opcode.
    fn operand(&mut self, opcode: u8) -> Result<usize> {
        let number = match opcode {
            BININT2 => Number::U16,
            LONG_BINPUT | LONG_BINGET | BINUNICODE | BINSTRING | BINBYTES => Number::U32,
            BINUNICODE8 | BINBYTES8 | BYTEARRAY8 => Number::U64,
            _ => Number::U8,
        };
        Ok(number.read(&self.take(number.size())?) as usize)
    }

    fn counted(&mut self, opcode: u8) -> Result<Bytes> {
        let count = self.operand(opcode)?;
        self.take(count)
    }

    fn line(&mut self) -> Result<Id> {
        let length = self.input[self.position..].iter().position(|&byte| byte == b'\n');
        let line = self.take(length.context(DAMAGED)? + 1)?;
        Ok(self.tree.add(Node::Text(String::from_utf8_lossy(line.trim_ascii_end()).into())))
    }

    fn top(&self) -> Result<Id> {
        self.stack.last().copied().context(DAMAGED)
    }

    fn pop(&mut self) -> Result<Id> {
        self.stack.pop().context(DAMAGED)
    }

    /// The last `count` objects, or those since the last mark.
    fn pop_many(&mut self, count: Option<usize>) -> Result<Vec<Id>> {
        let start =
            count.map_or_else(|| self.marks.pop(), |count| self.stack.len().checked_sub(count));
        Ok(self.stack.split_off(start.filter(|&start| start <= self.stack.len()).context(DAMAGED)?))
    }
}

/// A little-endian integer of any length. One beyond 64 bits is rounded.
fn long(bytes: &[u8]) -> Node {
    let sign = -i64::from(bytes.last().is_some_and(|&last| last >= 0x80));
    let digits = bytes.iter().rev();
    match bytes.len() {
        ..=8 => Node::Integer(digits.fold(sign, |high, &byte| high << 8 | i64::from(byte))),
        _ => Node::Float(digits.fold(sign as f64, |high, &byte| high * 256.0 + f64::from(byte))),
    }
}

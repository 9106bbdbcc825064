//! The objects of a pickle or a JSON file, as inert data.

use crate::pack::array::Bytes;
use anyhow::{Context, Result};
use std::collections::HashMap;
use std::ops::{Index, IndexMut};

/// Nodes refer to each other by number, because pickled objects can be shared and can form cycles.
pub type Id = usize;

pub enum Node {
    None,
    Integer(i64),
    Float(f64),
    Text(String),
    Bytes(Bytes),
    /// A list or a tuple.
    List(Vec<Id>),
    Dict(Vec<(Id, Id)>),
    /// The name of a Python function or class.
    Global {
        module: Id,
        name: Id,
    },
    /// A call that Python would make. It is only ever described.
    Call {
        function: Id,
        arguments: Id,
        state: Option<Id>,
    },
}

#[derive(Default)]
pub struct Tree {
    pub nodes: Vec<Node>,
    pub root: Id,
    /// The bytes of PyTorch's tensors, which lie outside the pickle, by key.
    pub storages: HashMap<String, Bytes>,
    pub big_endian: bool,
}

pub struct Call<'a> {
    pub module: &'a str,
    pub name: &'a str,
    pub arguments: &'a [Id],
    pub state: &'a [Id],
}

impl Tree {
    pub fn add(&mut self, node: Node) -> Id {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    pub fn text(&self, id: Id) -> Option<&str> {
        if let Node::Text(text) = &self[id] { Some(text) } else { None }
    }

    pub fn list(&self, id: Id) -> Option<&[Id]> {
        if let Node::List(items) = &self[id] { Some(items) } else { None }
    }

    pub fn dict(&self, id: Id) -> Option<&[(Id, Id)]> {
        if let Node::Dict(pairs) = &self[id] { Some(pairs) } else { None }
    }

    pub fn size(&self, id: Id) -> Result<usize> {
        let size = if let Node::Integer(size) = self[id] { size.try_into().ok() } else { None };
        size.context("an array's shape is damaged")
    }

    pub fn sizes(&self, id: Id) -> Result<Vec<usize>> {
        let items = self.list(id).context("an array's shape is damaged")?;
        items.iter().map(|&item| self.size(item)).collect()
    }

    /// The module and the name.
    pub fn global(&self, id: Id) -> Option<(&str, &str)> {
        let Node::Global { module, name } = self[id] else { return None };
        self.text(module).zip(self.text(name))
    }

    pub fn call(&self, id: Id) -> Option<Call<'_>> {
        let Node::Call { function, arguments, state } = self[id] else { return None };
        let (module, name) = self.global(function)?;
        let state = state.and_then(|state| self.list(state)).unwrap_or_default();
        Some(Call { module, name, arguments: self.list(arguments)?, state })
    }
}

impl Index<Id> for Tree {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.nodes[id]
    }
}

impl IndexMut<Id> for Tree {
    fn index_mut(&mut self, id: Id) -> &mut Node {
        &mut self.nodes[id]
    }
}

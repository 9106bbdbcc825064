//! Programs read these JSON keys, so every release must keep giving them.
//!
//! tests/fixtures/json-keys-v1.txt lists each command with the keys that version 1 gave
//! it, as paths in which `[]` stands for any item of a list. Add to it, and never take away.

use crate::common::multilabel_contents;
use crate::sandbox::Sandbox;
use serde_json::Value;

fn has(value: &Value, path: &[&str]) -> bool {
    match path {
        [] => true,
        ["[]", rest @ ..] => value.as_array().into_iter().flatten().any(|item| has(item, rest)),
        [key, rest @ ..] => value.get(key).is_some_and(|inner| has(inner, rest)),
    }
}

#[test]
fn every_released_key_is_still_given() {
    let sandbox = Sandbox::new();
    sandbox.save("multi.bin", &multilabel_contents(200));
    sandbox.write("grid.toml", "lr = [0.01, 0.02]");
    let lines: Vec<_> = include_str!("../fixtures/json-keys-v1.txt").lines().collect();
    assert!(lines.len() > 20);
    for pair in lines.chunks(2) {
        let printed = sandbox.ok(pair[0]);
        let mut values = serde_json::Deserializer::from_str(&printed).into_iter::<Value>();
        let value = values.next().unwrap().unwrap();
        for key in pair[1].split_whitespace() {
            let path: Vec<_> = key.split('.').collect();
            assert!(has(&value, &path), "`{}` has lost {key}", pair[0]);
        }
    }
}

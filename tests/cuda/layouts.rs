//! The tensor cores' fragment layouts, against an account of them that is not ours.

use crate::common::skipped;
use crate::toolkit::Program;
use std::path::PathBuf;

#[test]
fn the_stand_in_agrees_with_cute_unless_lanes_are_swapped() {
    let Some(headers) = std::env::var_os("CUTLASS_INCLUDE").map(PathBuf::from) else {
        return skipped("CUTLASS_INCLUDE does not name CUTLASS's headers");
    };
    let Some(program) = Program::compile("cute", Some(&headers)) else { return };
    for (arguments, verdict) in [(&[][..], " agrees"), (&[1], " differs")] {
        let report = program.run(arguments);
        assert_eq!(report.lines().filter(|line| line.ends_with(verdict)).count(), 9, "{report}");
    }
}

//! A step on the CPU leaves the heap alone.

use cbm_auc::cpu;
use cbm_auc::doctor::Case;
use cbm_auc::plan::{Options, Session, compile};
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn no_kernel_allocates() {
    // With one thread, every task runs where it is counted.
    let device = cpu::open(Some(1)).unwrap();
    let large = Case::of_model(
        "--theta-hidden 600,300 --discriminator-hidden 300",
        cbm_auc::task::Task::classes,
    );
    for case in cbm_auc::doctor::cases().into_iter().chain([large]) {
        for operands in device.operand_types() {
            let compiled = compile(std::slice::from_ref(&case.step), Options::new(operands));
            let mut session = Session::new(&*device, compiled).unwrap();
            let before = ALLOCATIONS.get();
            session.run(0).unwrap();
            assert!(before > 0 && ALLOCATIONS.get() == before, "{} in {operands:?}", case.name);
        }
    }
}

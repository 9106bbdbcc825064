//! What a product needs from a matrix unit: eight registers that each hold a square of 16 × 16
//! words, and an instruction that multiplies two squares of bf16.

/// The rows of a square, and the words in each.
pub const SIDE: usize = 16;

/// The start of some rows of words, and the words from one row to the next.
pub type Rows = (*mut f32, usize);

/// `R`, `A` and `B` number the registers. A `stride` is the words from one row to the next.
///
/// # Safety
/// The processor must have the unit, and the memory must be in bounds. Registers may be used only
/// between a thread's `claim` and its `release`.
pub trait Squares {
    /// Sets this thread's registers up as whole squares.
    unsafe fn claim();

    /// Gives them back, since another library in the process, such as PyTorch, sets them up in its
    /// own way.
    unsafe fn release();

    unsafe fn clear<const R: u8>();

    unsafe fn load<const R: u8>(start: *const f32, stride: usize);

    /// Reads a square that will not be needed again soon, so that it displaces little in the cache.
    unsafe fn load_once<const R: u8>(start: *const f32, stride: usize);

    unsafe fn store<const R: u8>(start: *mut f32, stride: usize);

    /// Adds the product of `A`'s rows and `B`'s columns, whose words are pairs of bf16, to the f32
    /// in `R`.
    unsafe fn add_product<const R: u8, const A: u8, const B: u8>();

    /// Copies a rectangle that is at most two squares wide.
    unsafe fn copy_rows(from: Rows, to: Rows, height: usize, width: usize);
}

//! Independent pieces of work, shared among threads.

use std::sync::Mutex;
use std::thread;

/// `work` of each item, in order. Up to `threads` threads take the next item as they come free.
pub fn map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    threads: usize,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let items: Vec<_> = items.into_iter().collect();
    let helpers = threads.min(items.len()).saturating_sub(1);
    let waiting = Mutex::new(items.into_iter().enumerate());
    let next = || waiting.lock().expect("taking an item does not panic").next();
    let serve = || Vec::from_iter(std::iter::from_fn(next).map(|(at, item)| (at, work(item))));
    let mut done = thread::scope(|scope| {
        let helpers: Vec<_> = (0..helpers).map(|_| scope.spawn(serve)).collect();
        let mut done = serve();
        for helper in helpers {
            done.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        done
    });
    done.sort_by_key(|(at, _)| *at);
    done.into_iter().map(|(_, result)| result).collect()
}

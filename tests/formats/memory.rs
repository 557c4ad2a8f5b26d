//! What files and batches really allocate, against what they report.

use std::{
    alloc::{self, GlobalAlloc, System},
    cell::Cell,
};

use databus_rules::Scanner;
use databus_sink::columns::Record;
use databus_sink_files::format::{Batch, OpenFile};

use crate::{event, every_layout, push, sample};

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
    static HELD: Cell<isize> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes on to the system's allocator, and counting allocates nothing.
#[expect(unsafe_code)]
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: alloc::Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        HELD.set(HELD.get() + layout.size() as isize);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: alloc::Layout) {
        HELD.set(HELD.get() - layout.size() as isize);
        // SAFETY: the caller's promises are the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[test]
fn a_warm_batch_allocates_nothing_for_events_without_escapes() {
    let (mut events, _) = sample::events(6, 1000);
    events.retain(|event| !event.contains('\\'));
    let mut scanner = Scanner::default();
    for (name, layout) in every_layout(sample::COLUMNS) {
        let mut batch = Batch::new(&layout);
        let allocations = [(); 2].map(|()| {
            let before = ALLOCATIONS.get();
            batch.truncate(0);
            for value in &events {
                let record = Record::scan(&mut scanner, event(Some(value.as_bytes())), 0);
                batch.push(&record).unwrap();
            }
            ALLOCATIONS.get() - before
        });
        assert!(
            allocations[0] > 0 && allocations[1] == 0,
            "{name}: {allocations:?}"
        );
    }
}

#[test]
fn a_file_reports_what_it_holds_and_a_flush_frees_it() {
    let (events, _) = sample::events(7, 4000);
    for (name, layout) in every_layout(sample::COLUMNS) {
        let mut batch = Batch::new(&layout);
        events
            .iter()
            .for_each(|event| push(&mut batch, event).unwrap());
        let before = HELD.get();
        let check = |file: &OpenFile, most: isize| {
            let (held, reported) = (HELD.get() - before, file.memory() as isize);
            let close = held <= reported * 5 / 4 + 256 && reported <= 2 * held + 256;
            assert!(
                close && held < most,
                "{name}: holds {held}, reports {reported}"
            );
        };
        let mut file = OpenFile::new(&layout).unwrap();
        file.append(&batch, 0).unwrap();
        check(&file, 8 << 10);
        (1..events.len()).for_each(|index| file.append(&batch, index).unwrap());
        check(&file, 3 << 20);
        file.flush().unwrap();
        file.drain();
        check(&file, 40 << 10);
    }
}

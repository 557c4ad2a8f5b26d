//! The pages that are made from the code.

use std::{fs, path::Path};

use databus_testkit::{command, succeed};

#[test]
fn the_reference_pages_are_what_the_code_makes_now() {
    let made = tempfile::tempdir().unwrap();
    succeed(command(&["reference"]).arg(made.path()), b"");

    let kept = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/reference");
    for page in ["commands.md", "configuration.md", "metrics.md"] {
        let [kept, made] =
            [&kept, made.path()].map(|it| fs::read_to_string(it.join(page)).unwrap());
        let difference = similar::TextDiff::from_lines(&kept, &made);
        assert!(
            kept == made,
            "{page} is out of date: run `cargo run -- reference docs/reference`\n{}",
            difference.unified_diff()
        );
    }
}

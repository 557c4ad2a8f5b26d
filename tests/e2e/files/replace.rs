//! `replay --replace` writes a period's files again, and then removes the old ones.

use databus_testkit::{Databus, Document, Lake, Route, eventually, wait_until};
use serde_json::json;

use super::{Archive, hourly};

/// Files of ten events each, in commits of their own, below `growth/all`.
fn filed(archive: &Archive, events: u64) -> Databus {
    let databus = archive.run(json!({"manifest": true, "roll": {"count": 10, "age": "1h"}}));
    for start in (0..events).step_by(10) {
        archive.input.send_numbered(start..start + 10);
        archive.lake.expect_once("growth", 0..start + 10);
    }
    databus
}

fn corrected(archive: &Archive) -> Document {
    archive
        .rule("all", hourly())
        .with("to.0.path", "growth/fixed")
}

#[test]
fn whole_files_are_replaced_and_kafka_targets_get_nothing_again() {
    let route = Route::new(2);
    let (input, lake) = (route.input.clone(), Lake::disk());
    let archive = Archive { input, lake };
    let databus = filed(&archive, 40);
    let rule = corrected(&archive).to("analytics", &route.output.name);
    databus.apply([route.destination(), rule]);

    // Offsets 7 to 11 of one partition lie in the second and the third file.
    let replace = ["replay", "growth/all", "--replace", "--partition", "0"];
    databus.cli(&[&replace[..], &["--from", "7", "--to", "12"]].concat());

    assert_eq!(archive.lake.numbers("growth/fixed"), Vec::from_iter(10..30));
    assert_eq!(archive.lake.numbers("growth"), Vec::from_iter(0..40));
    assert_eq!(archive.lake.paths("growth/all/_manifests").len(), 2);

    // The new files can be replaced in turn, and an open file's events are left to the rule.
    archive.input.send_numbered(40..50);
    route.output.expect_once(40..50);
    databus.cli(&["replay", "growth/all", "--replace", "--from", "earliest"]);
    assert_eq!(archive.lake.paths("growth/all"), [""; 0]);
    databus.pause("all");
    archive.lake.expect_once("growth", 0..50);
    route.output.expect_once(40..50);
}

#[test]
fn nothing_is_replaced_once_kafka_has_deleted_an_event_of_the_old_files() {
    let archive = Archive::new(Lake::disk(), 1);
    let databus = filed(&archive, 20);
    let before = archive.lake.paths("growth");
    archive.input.delete_before(3);

    let refusal = databus.refusal(&["replay", "growth/all", "--replace", "--from", "5"]);

    assert!(refusal.contains("no longer holds every event"), "{refusal}");
    assert_eq!(archive.lake.paths("growth"), before);
}

#[test]
fn a_cancelled_replacement_keeps_the_old_files_and_removes_its_own() {
    let archive = Archive::new(Lake::disk(), 1);
    let databus = filed(&archive, 50);
    let before = archive.lake.paths("growth");
    databus.apply([corrected(&archive).with("to.0.roll.count", 1)]);
    let slowly = ["--from", "earliest", "--rate", "1", "--detach"];
    databus.cli(&[&["replay", "growth/all", "--replace"], &slowly[..]].concat());
    wait_until(|| !archive.lake.paths("growth/fixed").is_empty());

    archive.input.delete_before(45);
    let listing = || databus.cli(&["replay", "list", "growth/all"]);
    eventually(listing, |it| it.contains("cancel the replay"));
    databus.cli(&["replay", "cancel", "growth/all"]);

    eventually(|| archive.lake.paths("growth"), |it| *it == before);
}

#[test]
fn a_change_of_destination_cancels_a_replacement() {
    let (archive, other) = (Archive::new(Lake::disk(), 1), Lake::disk());
    let databus = filed(&archive, 50);
    let before = archive.lake.paths("growth");
    let slowly = ["--from", "earliest", "--rate", "1", "--detach"];
    databus.cli(&[&["replay", "growth/all", "--replace"], &slowly[..]].concat());

    let moved = corrected(&archive).with("to.0.destination", "other");
    databus.apply([Document::files("other", &other.settings), moved]);

    assert!(
        databus
            .cli(&["replay", "list", "growth/all"])
            .contains("cancelled")
    );
    eventually(|| archive.lake.paths("growth"), |it| *it == before);
}

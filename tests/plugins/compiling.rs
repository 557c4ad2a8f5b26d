//! Compiling, as a running server does it.

use std::{fs, os::unix::fs::DirEntryExt, thread};

use databus_testkit::{Databus, Document, Method, Route, command, eventually, wait_until};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::{PROBE, admission::costly_module};

/// Compilers that get nowhere until they are dropped.
struct Frozen(Vec<Pid>);

impl Frozen {
    fn new(compilers: Vec<Pid>) -> Self {
        for &compiler in &compilers {
            kill_process(compiler, Signal::STOP).unwrap();
        }
        Self(compilers)
    }
}

impl Drop for Frozen {
    fn drop(&mut self) {
        for &compiler in &self.0 {
            _ = kill_process(compiler, Signal::CONT);
        }
    }
}

/// The same code with a section that changes its digest.
fn variant(wasm: &[u8], name: u8) -> Vec<u8> {
    [wasm, b"\0\x02\x01", &[name]].concat()
}

/// With an empty cache of compiled code in `folder`.
fn serve_in(folder: &tempfile::TempDir) -> Databus {
    let database = format!("sqlite://{}/databus.db", folder.path().display());
    let mut serve = command(&["serve", "--database", &database]);
    serve.env("XDG_CACHE_HOME", folder.path());
    Databus::launch(serve)
}

#[test]
fn uploads_that_never_finish_compiling_delay_no_routing_no_change_and_no_other_team() {
    let (route, folder) = (Route::new(1), tempfile::tempdir().unwrap());
    let mut databus = serve_in(&folder);
    databus.apply(route.documents());
    databus.apply([Document::team().with("name", "slow")]);
    for name in *b"abcde" {
        let upload = databus.request(Method::PUT, "/api/v1/teams/slow/plugins/costly");
        thread::spawn(move || upload.body(variant(&costly_module(), name)).send());
    }
    let compilers = eventually(|| databus.process.children(), |found| found.len() >= 2);
    let frozen = Frozen::new(compilers.clone());

    route.input.send_numbered(0..100);
    route.output.expect_once(0..100);
    databus.upload_probe("probe");
    let odd = json!({"do": "filter", "field": "$.odd", "equals": true});
    databus.apply([route.rule().step("probe", odd)]);
    route.input.send_numbered(100..200);
    route
        .output
        .expect_once((0..100).chain((101..200).step_by(2)));
    assert_eq!(databus.process.children(), compilers);

    databus.process.kill();
    drop(frozen);
    let has_ended = |compiler: &Pid| {
        let status = fs::read_to_string(format!("/proc/{}/status", compiler.as_raw_nonzero()));
        status.ok().is_none_or(|status| status.contains("(zombie)"))
    };
    wait_until(|| compilers.iter().all(has_ended));
}

#[test]
fn a_restarted_server_runs_its_plugins_without_compiling_them_again() {
    let (route, folder) = (Route::new(1), tempfile::tempdir().unwrap());
    let mut databus = serve_in(&folder);
    databus.apply(route.documents());
    databus.http(Method::PUT, "/api/v1/teams/growth/plugins/probe", PROBE);
    databus.apply([route.rule().step("probe", json!({}))]);
    let cached = || {
        let entries = fs::read_dir(folder.path().join("databus/compiled")).unwrap();
        Vec::from_iter(entries.map(|entry| entry.unwrap().ino()))
    };
    let before = cached();

    databus.terminate();
    databus.restart();
    route.input.send_numbered(0..10);

    route.output.expect_once(0..10);
    // Compiling would have put a new file in its place.
    assert_eq!((before.len(), cached()), (1, before));
}

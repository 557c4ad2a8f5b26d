//! A server's own TLS and secrets.

use std::{fs, net::TcpStream, path::Path, process::Command};

use databus_testkit::{
    Client, Databus, Method, Process, Route, TOKEN, TlsPostgres, certify, command, eventually,
    free_address, printed, run,
};
use tempfile::TempDir;

fn api(folder: &Path) -> Command {
    let mut api = command(&["api"]);
    api.current_dir(folder);
    api
}

#[test]
fn the_api_serves_https_and_follows_a_renewed_certificate() {
    let (folder, address) = (TempDir::new().unwrap(), free_address());
    certify(folder.path());
    let mut server = api(folder.path());
    server.args(["--tls-certificate", "server.pem", "--tls-key", "server.key"]);
    let mut server = Process::spawn(server.args(["--listen", &address]));
    server.await_log("listening on https://");
    let client = Client {
        url: format!("https://{address}"),
        token: TOKEN.to_owned(),
    };
    let whoami = |options: &[&str]| {
        let mut whoami = client.command(&["whoami"]);
        printed(&run(whoami.args(options).current_dir(&folder), b""))
    };
    let _silent = TcpStream::connect(&address).unwrap();

    let answer = whoami(&["--ca", "ca.pem"]);
    assert!(answer.contains("operator"), "{answer}");
    let refusal = whoami(&[]);
    assert!(refusal.contains("cannot trust"), "{refusal}");
    let refusal = whoami(&["--url", &format!("http://{address}")]);
    assert!(refusal.contains("another protocol"), "{refusal}");

    certify(folder.path());
    eventually(|| whoami(&["--ca", "ca.pem"]), |it| it.contains("operator"));
}

#[test]
fn a_key_that_does_not_fit_its_certificate_stops_the_start() {
    let folder = TempDir::new().unwrap();
    certify(folder.path());
    let mut server = api(folder.path());
    server.args(["--tls-certificate", "server.pem", "--tls-key", "client.key"]);

    let refusal = printed(&run(server.args(["--listen", "127.0.0.1:0"]), b""));

    assert!(refusal.contains("cannot use server.pem"), "{refusal}");
}

#[test]
fn the_database_is_reached_over_verified_tls() {
    let (postgres, strangers) = (TlsPostgres::start(), TempDir::new().unwrap());
    certify(strangers.path());
    let trusting = |ca: &str| format!("{}?sslmode=verify-full&sslrootcert={ca}", postgres.url());

    let mut wrong = api(strangers.path());
    wrong.args(["--listen", "127.0.0.1:0", "--database", &trusting("ca.pem")]);
    let refusal = printed(&run(&mut wrong, b""));
    assert!(refusal.contains("certificate"), "{refusal}");

    let (route, databus) = (
        Route::new(1),
        Databus::start("serve", &trusting(&postgres.ca())),
    );
    databus.apply(route.documents());
    route.input.send_numbered(0..10);
    route.output.expect_once(0..10);
}

#[test]
fn secrets_come_from_files_and_the_token_for_metrics_opens_nothing_else() {
    let folder = TempDir::new().unwrap();
    let mut server = api(folder.path());
    for (variable, text) in [
        ("DATABUS_DATABASE_FILE", "sqlite://chosen.db"),
        ("DATABUS_ADMIN_TOKEN_FILE", "from-a-file"),
        ("DATABUS_METRICS_TOKEN_FILE", "only-metrics"),
    ] {
        fs::write(folder.path().join(variable), format!("{text}\n")).unwrap();
        server.env(variable, variable);
    }
    let databus = Databus::launch(server);
    let status = |token: &str, path: &str| {
        let (url, token) = (databus.url.clone(), token.to_owned());
        let request = Client { url, token }.request(Method::GET, path);
        request.send().unwrap().status().as_u16()
    };

    assert!(folder.path().join("chosen.db").exists());
    assert_eq!(status("from-a-file", "/api/v1/sources"), 200);
    assert_eq!(status("only-metrics", "/metrics"), 200);
    assert_eq!(status("only-metric", "/metrics"), 401);
    for path in ["whoami", "status", "sources", "teams/growth/rules", "audit"] {
        assert_eq!(status("only-metrics", &format!("/api/v1/{path}")), 403);
    }
}

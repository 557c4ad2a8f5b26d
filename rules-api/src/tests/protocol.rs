use super::*;

#[tokio::test]
async fn a_token_must_be_exact_and_sent_as_a_bearer() {
    let server = Server::start().await;
    let get = |path: &str| server.http.get(format!("{}{path}", server.url));
    for path in [
        "/metrics",
        "/api/v1/status",
        "/api/v1/sources/s",
        "/api/v1/teams/t/rules/r/replays",
    ] {
        for request in [
            get(path),
            get(path).bearer_auth("sesam"),
            get(path).basic_auth(TOKEN, Some("")),
        ] {
            assert_eq!(answer(request).await.0, 401, "{path}");
        }
        assert_eq!(
            get(path).bearer_auth(TOKEN).send().await.unwrap().status(),
            200
        );
    }
    for path in ["/healthz", "/readyz"] {
        assert_eq!(get(path).send().await.unwrap().status(), 200);
    }
}

#[tokio::test]
async fn a_made_token_is_told_once_and_stored_only_as_a_hash() {
    let server = Server::start().await;
    let (_, first) = OperatorToken::stored(&server.store).await.unwrap();
    let (_, second) = OperatorToken::stored(&server.store).await.unwrap();
    let kept = server.store.operator_token_hash("").await.unwrap();
    assert_eq!(
        (kept, second),
        (Digest::of(first.unwrap().as_bytes()).to_string(), None)
    );
}

#[tokio::test]
async fn every_error_is_a_problem() {
    let server = Server::start().await;
    for (line, body, status, words) in [
        ("GET nowhere", "", 404, "nothing at this path"),
        ("PATCH sources/s", "", 405, "method"),
        (
            "GET sources/absent",
            "",
            404,
            "source absent does not exist",
        ),
        (
            "GET teams/absent/rules",
            "",
            404,
            "team absent does not exist",
        ),
        ("GET sources/Upper", "", 400, "not a valid name"),
        ("GET sources/%ff", "", 400, "UTF-8"),
        ("POST apply", "[{", 400, "not valid YAML or JSON"),
        ("POST apply", "[]", 422, "no documents"),
        ("POST apply?wait=soon", BASE, 400, "not a duration"),
        ("POST apply?wiat=1", BASE, 400, "wiat"),
        ("POST delete", "{", 422, "expected a sequence"),
        ("PUT teams/u", "{\"name\": \"v\"}", 400, "as in the path"),
        ("DELETE sources/s", "", 409, "in use by rule t/r"),
        ("DELETE teams/t/rules/r?version=1", "", 400, "version"),
        ("GET teams/t/rules/r/replays/x", "", 400, "x"),
        ("GET sources/s/dead-letters?limit=0", "", 400, "limit"),
        ("PUT teams/t/plugins/p", "not wasm", 422, "WebAssembly"),
    ] {
        server.refused(line, body, status, words).await;
    }
    let oversized = server.request("POST apply", vec![b' '; MAX_DOCUMENT_BYTES + 1]);
    assert_eq!(answer(oversized).await.0, 413);
}

#[tokio::test]
async fn the_console_is_public_under_a_strict_policy_and_is_sent_once() {
    let server = Server::start().await;
    for path in ["/", "/console.js", "/console.css", "/icon.svg"] {
        let get = || server.http.get(format!("{}{path}", server.url));
        let first = get().send().await.unwrap();
        let policy = first.headers()["content-security-policy"].to_str().unwrap();
        assert_eq!(first.status(), 200);
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"));

        let again = get().header("if-none-match", &first.headers()["etag"]);
        assert_eq!(again.send().await.unwrap().status(), 304);
    }
}

#[tokio::test]
async fn someone_without_a_token_can_send_only_a_small_body() {
    let stranger = Server::start().await.with_token("");
    let code = |code: &str| json!({"code": code, "code_verifier": "v", "redirect_uri": "r"});
    let long = code(&"x".repeat(20_000));
    (stranger.refused("POST sign-in", code("x"), 404, "no OIDC provider")).await;
    stranger.refused("POST sign-in", long, 413, "16 KiB").await;
}

//! `databus route` on sources that are not JSON.

use base64::{Engine, prelude::BASE64_STANDARD};
use databus_testkit::{Registry, printed, run, succeed};
use serde_json::{Value, json};

use crate::route::{Folder, RULE, column, routed};

const SOURCE: &str =
    "---\nkind: Source\nname: in\nkafka: {brokers: 'b:1'}\ntopics: [t]\nteams: [shop]\n";
const TO: &str = "to: [{destination: out, topic: shop.all}, {destination: out, topic: shop.json, format: json}]\n";

fn delimited() -> String {
    let options = "{columns: [{name: user_id, type: int32}, {name: city}]}";
    format!("{RULE}when: $.user_id > 1\n{TO}{SOURCE}format: delimited\ndelimited: {options}")
}

#[test]
fn a_delimited_file_as_people_save_it_routes_as_the_clean_one() {
    for file in [
        "1,a\n2,b\n",
        "\u{feff}User ID,City\r\n1,a\r\n\r\n2,b",
        ",\nuser_id,city\n1,a\n , ,\n2,b\n",
        "1\t,a \n 2,\"b\"\t\n \n",
    ] {
        let lines = routed(&delimited(), file.as_bytes());
        assert_eq!(column(&lines, "topic"), json!(["shop.all", "shop.json"]));
        assert_eq!(lines[0]["json"], false);
        assert_eq!(lines[1]["value"], json!({"user_id": 2, "city": "b"}));
    }
}

#[test]
fn a_bad_row_and_a_header_in_another_order_are_named() {
    let folder = Folder::new(&delimited());
    let counted = printed(&run(folder.route().arg("--count"), b"2,a\n3;b\n"));
    assert!(counted.contains("line 2: the row has 1 cells"), "{counted}");
    let refused = run(&mut folder.route(), b"city,user_id\n");
    assert!(!refused.status.success() && printed(&refused).contains("another order"));
}

#[test]
fn avro_is_given_in_base64_or_as_its_json() {
    let registry = Registry::start();
    let value = BASE64_STANDARD.encode([registry.register(&json!("long")), vec![14]].concat());
    let url = &registry.url;
    let documents =
        format!("{RULE}when: $ == 7\n{TO}{SOURCE}format: avro\nschema_registry: {{url: '{url}'}}");

    let output = succeed(
        Folder::new(&documents).route().arg("--base64"),
        value.as_bytes(),
    );

    let lines = serde_json::Deserializer::from_slice(&output).into_iter::<Value>();
    let lines = Vec::from_iter(lines.map(Result::unwrap));
    assert_eq!(column(&lines, "value"), json!([value, 7]));
    assert_eq!(column(&routed(&documents, b"7\n8"), "value"), json!([7, 7]));
}

#[test]
fn the_schema_bytes_has_no_length_in_confluent_s_framing() {
    let registry = Registry::start();
    let value = [registry.register(&json!("bytes")), b"abc".into()].concat();
    let format = format!("format: avro\nschema_registry: {{url: '{}'}}", registry.url);
    let folder = Folder::new(&format!("{RULE}when: $ == 'YWJj'\n{TO}{SOURCE}{format}"));

    let counts = succeed(
        folder.route().args(["--base64", "--count"]),
        BASE64_STANDARD.encode(value).as_bytes(),
    );

    assert_eq!(counts, b"{\"events\":1,\"matches\":{\"shop/r\":1}}\n");
}

#[test]
fn the_steps_of_a_raw_source_get_its_bytes() {
    let plugin = "---\nkind: Plugin\nteam: shop\nname: probe\nfile: probe.wasm\n";
    let rule = "steps: [{plugin: probe}]\nto: [{destination: out, topic: shop.all}]\n";
    let lines = routed(
        &format!("{RULE}{rule}{plugin}{SOURCE}format: raw"),
        b"GET / 200",
    );
    assert_eq!(column(&lines, "value"), json!(["GET / 200"]));
}

#[test]
fn a_cell_with_line_breaks_stays_in_its_row() {
    let file = b"2,\"High St\n\n3,Lagos\"\n4,\"open\n5,b\n";
    let counted = printed(&run(Folder::new(&delimited()).route().arg("--count"), file));
    for words in [
        "1 of 3 events",
        "line 4: column city: its quote",
        "\"shop/r\":2",
    ] {
        assert!(counted.contains(words), "{counted}");
    }
}

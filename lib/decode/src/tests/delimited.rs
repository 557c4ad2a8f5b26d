use std::sync::Arc;

use serde_json::{Value, json};

use super::{decode, random_text, source};
use crate::Decoder;

fn decoder(types: &[&str], mut options: Value) -> Arc<Decoder> {
    let column = |(name, kind)| json!({"name": name, "type": kind});
    options["columns"] = ["a", "b", "c"].iter().zip(types).map(column).collect();
    Decoder::of(&source(
        json!({"format": "delimited", "delimited": options}),
    ))
    .unwrap()
}

#[test]
fn a_cell_reads_as_its_type() {
    for (kind, cell, expected) in [
        ("string", " 007 ", r#""007""#),
        ("string", r#"" a,""b"" ""#, r#"" a,\"b\" ""#),
        ("string", r#"5" nail"#, r#""5\" nail""#),
        ("string", r#""""#, r#""""#),
        ("string", "", "null"),
        ("int32", "+007", "7"),
        ("int32", "7.0", "7"),
        ("int32", r#""""#, "null"),
        ("int64", "-9223372036854775808", "-9223372036854775808"),
        ("int64", "9007199254740993", "9007199254740993"),
        ("double", "-.5E+3", "-0.5E+3"),
        ("double", "5.", "5"),
        ("decimal", "0019.90", "19.90"),
        ("bool", "TRUE", "true"),
        ("bool", "0", "false"),
        ("date", "2027-01-31", r#""2027-01-31""#),
        ("timestamp", "1800000000000", "1800000000000"),
        (
            "timestamp",
            "2027-01-31 23:59:59.5-01:00",
            r#""2027-02-01T00:59:59.500Z""#,
        ),
        (
            "timestamp",
            "1969-12-31T23:59:59.25",
            r#""1969-12-31T23:59:59.250Z""#,
        ),
        ("json", r#""{""n"": [1]}""#, r#"{"n": [1]}"#),
        ("binary", "AAE=", r#""AAE=""#),
    ] {
        let decoded = decode(&decoder(&[kind], json!({})), cell.as_bytes());
        assert_eq!(decoded, Ok(format!(r#"{{"a":{expected}}}"#)), "{cell}");
    }
}

#[test]
fn a_row_that_does_not_fit_is_refused_with_its_cause() {
    let decoder = decoder(&["int32", "date", "double"], json!({}));
    for (row, cause) in [
        (&b"1;2027-01-31;2"[..], "1 cells between \",\""),
        (b"1;2027-01-31;2,5", "2 cells"),
        (b"1,2027-01-31", "2 cells"),
        (b"1,,2\r1,,2", "carriage return"),
        (b"1,2027-01-31,2,5", "4 cells"),
        (b"2147483648,,", "column a: \"2147483648\" is not a whole"),
        (b"1.000,,", "not a whole number"),
        (b"1,01/02/2027,", "column b: \"01/02/2027\" is not a date"),
        (b"1,2027-02-30,", "not a date"),
        (b"1,,\"1,5\"", "not a number"),
        (b"1,,NaN", "not a number"),
        (b"1,,\"2", "not closed"),
        (b"1,,\"2\"3", "closing quote"),
        (b"1,,2\n1,,2", "line break"),
        (b"A, b,\"c\"", "header line"),
    ] {
        let flaw = decode(&decoder, row).unwrap_err();
        assert!(flaw.contains(cause), "{flaw}");
    }
    let text = self::decoder(&["string"], json!({}));
    assert!(decode(&text, b"caf\xe9").unwrap_err().contains("UTF-8"));
}

#[test]
fn a_row_as_people_save_it_reads_as_the_clean_one() {
    for separator in [",", "\t", "||", " "] {
        let decoder = decoder(&["int32", "string"], json!({"separator": separator}));
        for row in ["1_x", "\u{feff}1_x\r\n", "1_x \t", "1_x__", "\"1\"_\"x\" "] {
            let row = row.replace('_', separator);
            let decoded = decode(&decoder, row.as_bytes());
            assert_eq!(decoded.as_deref(), Ok(r#"{"a":1,"b":"x"}"#), "{row:?}");
        }
    }
}

#[test]
fn a_header_in_another_order_is_not_taken_for_one() {
    let decoder = decoder(&["string", "string"], json!({}));
    assert_eq!(decoder.is_header(b"A,b"), Ok(true));
    assert_eq!(decoder.is_header(b"a,x"), Ok(false));
    assert!(decoder.is_header(b"b,a").unwrap_err().contains("order"));
    assert!(decode(&decoder, b"b,a").unwrap_err().contains("order"));
}

#[test]
fn any_text_survives_any_separator() {
    let mut random = fastrand::Rng::with_seed(9);
    for _ in 0..2000 {
        let texts = [(); 3].map(|()| random_text(&mut random));
        let (quoting, separator) = match random.bool() {
            true => ("csv", random.choice([",", "\t", "|,|", "€", " "]).unwrap()),
            false => ("hive", random.choice(["\u{1}", "|", "\t"]).unwrap()),
        };
        let cells = texts.each_ref().map(|text| match quoting {
            "csv" => format!("\"{}\"", text.replace('"', "\"\"")),
            _ => (text.replace('\\', "\\\\").replace('\n', "\\n"))
                .replace(separator, &format!("\\{separator}")),
        });
        let options = json!({"separator": separator, "quoting": quoting, "keep_spaces": true});
        let row = cells.join(separator);

        let decoded = decode(&decoder(&["string"; 3], options), row.as_bytes());

        let expected = json!({"a": texts[0], "b": texts[1], "c": texts[2]});
        assert_eq!(decoded, Ok(expected.to_string()), "{row:?}");
    }
}

#[test]
fn a_row_of_a_file_goes_on_only_through_a_quote_that_is_closed_well() {
    let decoder = decoder(&["string"; 3], json!({}));
    for (row, rest, is_open) in [
        ("\"a\nb\",1,c", "\nd", false),
        ("\u{feff}\"a\r\n\r\n\"\"b\" ,1,\"c\nd\"\r", "\n\"e\"", false),
        ("5\" nail,1,c", "\n6\",2,d", false),
        ("\"a,1,c", "\n\"b\",2,d", false),
        ("\"a,1,c", "\nb,2,d", true),
    ] {
        let found = decoder.first_row([row, rest].concat().as_bytes());
        let expected = (row.len(), row.split('\n').count(), is_open);
        assert_eq!(
            (found.length, found.lines, found.is_open),
            expected,
            "{row:?}"
        );
    }
}

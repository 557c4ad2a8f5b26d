//! Takes the operator's addresses and logins out of the reasons that teams are given.
//!
//! It goes by their form, since Kafka's errors also name addresses that no document holds.
//! `TOPIC [0]` goes too: a producer that teams share may blame another team's topic that way.

use std::sync::LazyLock;

use regex::{Captures, Regex};

static PLACES: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x)
        (?<brokers> Kafka\ at\ (?:[^\s,]+,\s*)* [^\s,]*[^\s,:] )
        | \b user\ "[^"]*"
        | \b (?:user|inode)= [^\s,]*
        | < (?:BucketName|AWSAccessKeyId|Resource|StringToSign|CanonicalRequest) > [^<]* (?:</\w+>)?
        | \S+ \ \[\d+\]
        | \S+ :// \S*[^\s:]
        | (?<line_of_code> \S+ \.(?:rs|py|js|ts|go) (?::\d+)+ )
        | \S* (?:[[:alpha:].]\S*|\]) :\d{1,5} \b (?:\S*[^\s:])?
    "#;
    Regex::new(pattern).expect("the pattern is valid")
});

pub fn hide(reason: &str) -> String {
    let replacement = |found: &Captures| match (found.name("brokers"), found.name("line_of_code")) {
        (Some(_), _) => "Kafka".to_owned(),
        (_, Some(line)) => line.as_str().to_owned(),
        _ => databus_model::REDACTED.to_owned(),
    };
    PLACES.replace_all(reason, replacement).into_owned()
}

#[cfg(test)]
mod tests {
    use super::hide;

    #[test]
    fn addresses_and_logins_go_and_the_cause_stays() {
        for (reason, shown) in [
            (
                "cannot reach Kafka at a, b:9092: b:9092/1: Connect to ipv4#10.0.0.5:9092 failed",
                "cannot reach Kafka: <redacted>: Connect to <redacted> failed",
            ),
            (
                "sasl_plaintext://[::1]:9093/bootstrap: Invalid username or password",
                "<redacted>: Invalid username or password",
            ),
            (
                "Failed to resolve 'kafka-b:9092'",
                "Failed to resolve <redacted>",
            ),
            (
                "topic t.x: 2 message(s) timed out on payments.x [0]",
                "topic t.x: 2 message(s) timed out on <redacted>",
            ),
            (
                "<Code>NoSuchBucket</Code><BucketName>lake</BucketName>",
                "<Code>NoSuchBucket</Code><redacted>",
            ),
            (
                "Permission denied: user=ada, access=WRITE, inode=\"/lake\":hdfs",
                "Permission denied: <redacted>, access=WRITE, <redacted>",
            ),
            (
                "database postgres://ada@db/x: no login for user \"ada\"",
                "database <redacted>: no login for <redacted>",
            ),
        ] {
            assert_eq!(hide(reason), shown);
        }
        let harmless = "scrub@2 at 12:30: panicked at src/lib.rs:12:5: topic t.x is missing";
        assert_eq!(hide(harmless), harmless);
    }
}

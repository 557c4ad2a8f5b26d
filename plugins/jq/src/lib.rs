//! `builtin/jq`: runs a jq program on each value. Each of its results becomes an event.

mod program;

use databus_plugin::{Event, Needs, Output, Plugin, Result, Verdict};
use jaq_core::{Ctx, Vars};
use jaq_json::{Num, Val, read, write};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Map, Value};

use crate::program::{Data, Filter};

/// The variables that describe the Kafka record.
const METADATA: [&str; 6] = [
    "$key",
    "$headers",
    "$topic",
    "$partition",
    "$offset",
    "$timestamp",
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    program: String,
    #[serde(default)]
    args: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(try_from = "Config")]
struct Jq {
    filter: Filter,
    /// Those that the program mentions. They come first among its variables, then `args`.
    metadata: Vec<&'static str>,
    args: Vec<Val>,
}

impl TryFrom<Config> for Jq {
    type Error = databus_plugin::Error;

    fn try_from(Config { program, args }: Config) -> Result<Self> {
        let metadata = METADATA.into_iter().filter(|name| program.contains(name));
        let metadata: Vec<_> = metadata.collect();
        let names: Vec<_> = args.keys().map(|name| format!("${name}")).collect();
        let variables = metadata
            .iter()
            .copied()
            .chain(names.iter().map(|name| &**name));
        let filter = program::compile(&program, &variables.collect::<Vec<_>>())?;
        let args = args.values().map(|arg| parse(arg.to_string().as_bytes()));
        Ok(Self {
            filter,
            metadata,
            args: args.collect::<Result<_>>()?,
        })
    }
}

impl Plugin for Jq {
    fn needs(&self) -> Needs {
        let declare = |needs: Needs, name: &&str| match *name {
            "$key" => needs.key(),
            "$headers" => needs.headers(),
            "$topic" => needs.topic(),
            _ => needs,
        };
        self.metadata.iter().fold(Needs::new().value(), declare)
    }

    fn process(&mut self, event: &Event) -> Result<Verdict> {
        let Some(value) = event.value() else {
            return Ok(Verdict::Keep);
        };
        let metadata = self.metadata.iter().map(|name| metadata(name, event));
        let variables = Vars::new(metadata.chain(self.args.iter().cloned()));
        let context = Ctx::<Data>::new(&self.filter.lut, variables);
        let mut outputs = Vec::new();
        for result in self.filter.id.run((context, parse(value)?)) {
            match result.map_err(|exception| exception.get_err()) {
                Ok(value) => outputs.push(Output::new().value(print(&value)?)),
                Err(Ok(error)) => return Ok(Verdict::Reject(message(error.into_val()))),
                Err(Err(halt)) => match halt.get_halt() {
                    Ok(0) => break,
                    _ => return Err("the program halted with an error".into()),
                },
            }
        }
        Ok(Verdict::Emit(outputs))
    }
}

fn metadata(name: &str, event: &Event) -> Val {
    let text = |bytes: &[u8]| Val::from(String::from_utf8_lossy(bytes).into_owned());
    let nullable = |bytes: Option<&[u8]>| bytes.map_or(Val::Null, text);
    let number = |number: i64| Val::Num(Num::from_integral(number));
    match name {
        "$key" => nullable(event.key()),
        "$headers" => {
            let headers = event.headers().iter();
            let pairs = headers.map(|h| (h.name.clone().into(), nullable(h.value.as_deref())));
            Val::obj(pairs.collect())
        }
        "$topic" => event.topic().to_owned().into(),
        "$partition" => number(event.partition().into()),
        "$offset" => number(event.offset()),
        _ => event.timestamp().map_or(Val::Null, number),
    }
}

fn parse(json: &[u8]) -> Result<Val> {
    Ok(read::parse_single(json).map_err(|error| format!("the value is not JSON: {error}"))?)
}

fn print(value: &Val) -> Result<Vec<u8>> {
    let mut json = Vec::new();
    write::write(&mut json, &write::Pp::default(), 0, value)?;
    // jaq's values go beyond JSON, and so does what it prints.
    match str::from_utf8(&json).map(serde_json::from_str::<IgnoredAny>) {
        Ok(Ok(_)) => Ok(json),
        _ => Err(
            "the result is not JSON: it holds NaN, an infinity, bytes or a key that is no string"
                .into(),
        ),
    }
}

/// So that `error("no user")` gives the reason `no user`, without quotes.
fn message(error: Val) -> String {
    match error.try_as_utf8_bytes_owned() {
        Ok(text) => String::from_utf8_lossy(&text).into_owned(),
        Err(_) => error.to_string(),
    }
}

databus_plugin::export!(Jq);

#[cfg(test)]
mod tests {
    use databus_plugin::{
        Level,
        testing::{self, Harness, Record},
    };
    use serde_json::json;

    use super::*;

    fn plugin(program: &str) -> Result<Harness<Jq>> {
        Harness::new(&json!({"program": program, "args": {"rates": {"eur": 2}}}).to_string())
    }

    fn values(program: &str, record: impl Into<Record>) -> Vec<String> {
        plugin(program).unwrap().values(record)
    }

    #[test]
    fn computed_fields_leave_the_order_and_digits_of_the_others() {
        let others = r#""z":1.10,"a":[123456789012345678901234567890,1E+400,0.0,-0.0]"#;
        let event = format!(r#"{{"n":3,{others}}}"#);
        let expected = format!(r#"{{"n":3,{others},"usd":6}}"#);
        assert_eq!(values(".usd = .n * $rates.eur", event), [expected]);
    }

    #[test]
    fn deleting_a_field_leaves_the_order_of_the_others() {
        let event = r#"{"a":1,"b":2,"c":3,"d":4}"#;
        assert_eq!(values("del(.a, .x.y)", event), [r#"{"b":2,"c":3,"d":4}"#]);
        assert_eq!(
            values("del(.[0], .[1], .[3:], .[9])", "[0,1,2,3,4]"),
            ["[2]"]
        );
    }

    #[test]
    fn each_result_is_an_event() {
        assert_eq!(values(".[] | select(. > 1)", "[1,2,3]"), ["2", "3"]);
        assert_eq!(values("1, halt, 2", "0"), ["1"]);
        assert!(values("empty", "0").is_empty());
    }

    #[test]
    fn the_program_sees_the_record_the_clock_and_the_log() {
        testing::set_now(1500);
        let program = "[$key, $headers, $topic, $partition, $offset, $timestamp, now] | debug";
        let record = Record::new("0").key("k").header("h", "v");
        let expected = r#"["k",{"h":"v"},"in",1,2,3,1.5]"#;
        assert_eq!(
            values(program, record.origin("in", 1, 2).timestamp(3)),
            [expected]
        );
        assert_eq!(testing::logs(), [(Level::Debug, expected.to_owned())]);
    }

    #[test]
    fn an_error_or_a_result_that_is_not_json_rejects_the_whole_event() {
        for (program, reason) in [
            (r#"1, error("no user")"#, "no user"),
            (".a.b", "cannot index"),
            ("nan", "not JSON"),
            ("{(1): 2}", "not JSON"),
        ] {
            let verdict = plugin(program).unwrap().process(r#"{"a":1}"#);
            assert!(
                matches!(&verdict, Verdict::Reject(why) if why.contains(reason)),
                "{verdict:?}"
            );
        }
    }

    #[test]
    fn a_wrong_program_is_refused_with_its_place() {
        for (program, advice) in [
            (".a | lenght", "undefined filter `lenght`"),
            ("$user", "undefined variable `$user`"),
            ("{a: 1", "at the end"),
            (".a + | .b", "at `| .b`"),
            ("", "at the end"),
        ] {
            let error = plugin(program).err().unwrap();
            assert!(error.to_string().contains(advice), "{error}");
        }
    }
}

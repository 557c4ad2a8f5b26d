//! Changes a field's type, where that loses nothing.

use databus_plugin::{
    Result,
    json::{Json, canonical_number, unquote},
};
use serde::Deserialize;
use serde_json::value::RawValue;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cast {
    String,
    Number,
    Integer,
    Boolean,
}

impl Cast {
    /// Null stays null.
    pub fn apply(self, field: &mut Json) -> Result<()> {
        let text = field.text();
        if text == "null" {
            return Ok(());
        }
        let contents = unquote(&text);
        let bare = match contents.as_deref().unwrap_or(&text).trim() {
            word if word.eq_ignore_ascii_case("true") => "1",
            word if word.eq_ignore_ascii_case("false") => "0",
            other => other,
        };
        let unfit = |kind| format!("{text:.100} is not {kind}");
        let number = |digits: &str| Json::new(&serde_json::from_str::<&RawValue>(digits)?);
        *field = match self {
            Self::String if text.starts_with('"') => return Ok(()),
            Self::String => Json::new(&text)?,
            Self::Number => {
                let exact = canonical_number(bare).ok_or_else(|| unfit("a number"))?;
                // JSON has no leading zeros, so "007" cannot keep its spelling.
                number(bare).or_else(|_| number(&exact))?
            }
            Self::Integer => {
                let whole = canonical_number(bare).filter(|exact| !exact.contains('e'));
                number(&whole.ok_or_else(|| unfit("an integer"))?)?
            }
            Self::Boolean => match canonical_number(bare).as_deref() {
                Some("1") => Json::new(&true)?,
                Some("0") => Json::new(&false)?,
                _ => return Err(unfit("a boolean").into()),
            },
        };
        Ok(())
    }
}

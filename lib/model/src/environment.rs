//! `${NAME}` in a source or a destination, read from each server's own environment.

use serde_json::Value;

use crate::{Connection, FilesDestination, Step};

impl Connection {
    /// With every `${NAME}` replaced. An error names the variable that is not set.
    pub fn expanded(&self) -> Result<Connection, String> {
        let mut expanded = self.clone();
        let login = expanded.sasl.iter_mut();
        let login = login.flat_map(|sasl| [&mut sasl.username, &mut sasl.password]);
        for text in login.chain([&mut expanded.brokers]) {
            *text = expand(text, |name| std::env::var(name).ok())?;
        }
        Ok(expanded)
    }
}

impl FilesDestination {
    /// With every `${NAME}` replaced. An error names the variable that is not set.
    pub fn expanded(&self) -> Result<Self, String> {
        let mut expanded = self.clone();
        let options = [
            &mut expanded.endpoint,
            &mut expanded.region,
            &mut expanded.access_key_id,
            &mut expanded.secret_access_key,
        ];
        for text in options.into_iter().flatten().chain([&mut expanded.url]) {
            *text = expand(text, |name| std::env::var(name).ok())?;
        }
        Ok(expanded)
    }
}

impl crate::SchemaRegistry {
    /// With every `${NAME}` replaced. An error names the variable that is not set.
    pub fn expanded(&self) -> Result<Self, String> {
        let mut whole = self.clone();
        let login = whole.username.iter_mut().chain(&mut whole.password);
        for text in login.chain([&mut whole.url]) {
            *text = expand(text, |name| std::env::var(name).ok())?;
        }
        Ok(whole)
    }
}

impl Step {
    /// With every `${NAME}` in its configuration's text replaced. Only for a grant's steps:
    /// a team must not read the server's environment.
    pub fn expanded(&self) -> Result<Step, String> {
        let mut expanded = self.clone();
        let mut unvisited = Vec::from_iter(&mut expanded.config);
        while let Some(value) = unvisited.pop() {
            match value {
                Value::String(text) => *text = expand(text, |name| std::env::var(name).ok())?,
                Value::Array(items) => unvisited.extend(items),
                Value::Object(fields) => unvisited.extend(fields.values_mut()),
                _ => {}
            }
        }
        Ok(expanded)
    }
}

/// Whether the text is just `${NAME}`, and so gives nothing away.
pub(crate) fn is_variable(text: &str) -> bool {
    matches!(leading_variable(text), Some((_, "")))
}

fn expand(text: &str, lookup: impl Fn(&str) -> Option<String>) -> Result<String, String> {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        if let Some((name, after)) = leading_variable(rest) {
            let unset = || format!("the environment variable {name} is not set on this server");
            expanded += &lookup(name).ok_or_else(unset)?;
            rest = after;
        } else {
            expanded.push(first);
            rest = &rest[first.len_utf8()..];
        }
    }
    Ok(expanded)
}

/// The name in a `${NAME}` at the start of `text`, and what follows it.
fn leading_variable(text: &str) -> Option<(&str, &str)> {
    let text = text.strip_prefix("${")?;
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')?;
    let (name, rest) = text.split_at(end);
    Some((name, rest.strip_prefix('}')?)).filter(|_| !name.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lookup(name: &str) -> Option<String> {
        (name == "HOST").then(|| "${kafka}".to_owned())
    }

    #[test]
    fn variables_are_replaced_once_and_other_dollars_stay() {
        let expanded = expand("${HOST}:1,é$HOST${}${a b}${HOST", lookup);
        assert_eq!(expanded.unwrap(), "${kafka}:1,é$HOST${}${a b}${HOST");
    }

    #[test]
    fn an_unset_variable_is_named() {
        assert!(expand("${PORT}", lookup).unwrap_err().contains("PORT"));
    }
}

//! `${NAME}` and `${file:PATH}` in a document, read on each server.

use std::{fs, io, path::Path};

use serde_json::Value;

use crate::{Connection, Digest, Endpoint, FilesDestination, Resource, Step};

/// Far above a bundle of every public certificate authority.
const MAX_SECRET_BYTES: u64 = 4 << 20;

/// The text with every `${NAME}` and `${file:PATH}` replaced. An error names what is missing.
pub fn expanded(text: &str) -> Result<String, String> {
    expand(text, |name| std::env::var(name).ok())
}

/// A file's text, without the marks that editors put at its ends.
pub fn read_secret(path: &Path) -> Result<String, String> {
    read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))
}

fn read(path: &Path) -> io::Result<String> {
    let about = fs::metadata(path)?;
    if !about.is_file() || about.len() > MAX_SECRET_BYTES {
        return Err(io::Error::other("it is not a plain file of at most 4 MiB"));
    }
    let text = fs::read_to_string(path)?;
    let text = text.trim_start_matches('\u{feff}');
    Ok(text.trim_end_matches(['\r', '\n']).to_owned())
}

/// What a field that holds PEM, or the path of it, stands for.
fn pem(text: &str) -> Result<String, String> {
    let is_pem = |text: &str| text.contains("-----BEGIN ");
    let given = expanded(text)?;
    if is_pem(&given) {
        return Ok(given);
    }
    // The error leaves the path out, since it may be a key in another form.
    match read(Path::new(&given)) {
        Ok(text) if is_pem(&text) => Ok(text),
        Ok(_) => Err("its file is not in PEM, which starts with -----BEGIN".to_owned()),
        Err(error) => Err(format!(
            "it is not PEM, or a file that can be read: {error}"
        )),
    }
}

impl Connection {
    /// With every variable replaced, and certificates and keys as PEM.
    pub fn expanded(&self) -> Result<Connection, String> {
        let mut whole = self.clone();
        let mut texts = Vec::from_iter(whole.properties.values_mut());
        texts.push(&mut whole.brokers);
        if let Some(sasl) = &mut whole.sasl {
            texts.extend([&mut sasl.username, &mut sasl.password]);
        }
        if let Some(tls) = &mut whole.tls {
            texts.extend(&mut tls.key_password);
            for (field, text) in [
                ("ca", &mut tls.ca),
                ("certificate", &mut tls.certificate),
                ("key", &mut tls.key),
            ] {
                let found = text.as_deref().map(pem).transpose();
                *text = found.map_err(|why| format!("tls.{field}: {why}"))?;
            }
        }
        for text in texts {
            *text = expanded(text)?;
        }
        Ok(whole)
    }
}

impl Resource {
    /// For a source or a destination: one for each field of its connections that may read a
    /// file, which changes when the file does. It is `None` while that cannot be read.
    pub fn outside_settings(&self) -> Vec<Option<Digest>> {
        let mut document = match self {
            Self::Source(_) | Self::Destination(_) => serde_json::json!(self),
            _ => return Vec::new(),
        };
        document["teams"].take();
        let digest = |text: Result<String, String>| Some(Digest::of(text.ok()?.as_bytes()));
        let (mut unvisited, mut found) = (vec![("", "", &document)], Vec::new());
        while let Some((parent, name, value)) = unvisited.pop() {
            match value {
                Value::String(text) if parent == "tls" && name != "key_password" => {
                    found.push(digest(pem(text)));
                }
                Value::String(text) if text.contains("${file:") => {
                    found.push(digest(expanded(text)));
                }
                Value::Array(items) => unvisited.extend(items.iter().map(|item| (name, "", item))),
                Value::Object(fields) => {
                    unvisited.extend(
                        fields
                            .iter()
                            .map(|(key, field)| (name, key.as_str(), field)),
                    );
                }
                _ => {}
            }
        }
        found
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
            *text = self::expanded(text)?;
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
            *text = expanded(text)?;
        }
        Ok(whole)
    }
}

impl Endpoint {
    /// With every variable replaced. An error names what is missing.
    pub fn expanded(&self) -> Result<Self, String> {
        let mut whole = self.clone();
        let options = [
            &mut whole.username,
            &mut whole.password,
            &mut whole.database,
            &mut whole.secret,
        ];
        let texts = options.into_iter().flatten().chain([&mut whole.url]);
        for text in texts.chain(whole.headers.values_mut()) {
            *text = expanded(text)?;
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
                Value::String(text) => *text = self::expanded(text)?,
                Value::Array(items) => unvisited.extend(items),
                Value::Object(fields) => unvisited.extend(fields.values_mut()),
                _ => {}
            }
        }
        Ok(expanded)
    }
}

/// Whether the text is just `${NAME}` or `${file:PATH}`, and so gives nothing away.
pub(crate) fn is_variable(text: &str) -> bool {
    matches!(leading_variable(text), Some((_, "")))
}

fn expand(text: &str, lookup: impl Fn(&str) -> Option<String>) -> Result<String, String> {
    let variable = |name: &str| {
        let unset = || format!("the environment variable {name} is not set on this server");
        lookup(name).ok_or_else(unset)
    };
    let mut expanded = String::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        if let Some((name, after)) = leading_variable(rest) {
            expanded += &match name.strip_prefix("file:") {
                Some(path) => read_secret(Path::new(&match leading_name(path) {
                    Some((folder, rest)) => variable(folder)? + rest,
                    None => path.to_owned(),
                }))?,
                None => variable(name)?,
            };
            rest = after;
        } else {
            expanded.push(first);
            rest = &rest[first.len_utf8()..];
        }
    }
    Ok(expanded)
}

/// The inside of a `${NAME}` or a `${file:PATH}` at the start of `text`, and what follows it.
/// The path may start with a `${NAME}`.
fn leading_variable(text: &str) -> Option<(&str, &str)> {
    let Some(path) = text.strip_prefix("${file:") else {
        return leading_name(text);
    };
    let plain = leading_name(path).map_or(path, |(_, rest)| rest);
    let after = plain[plain.find(['}', '$'])?..].strip_prefix('}')?;
    Some((&text[2..text.len() - after.len() - 1], after))
}

fn leading_name(text: &str) -> Option<(&str, &str)> {
    let text = text.strip_prefix("${")?;
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')?;
    let (name, rest) = text.split_at(end);
    (!name.is_empty()).then_some((name, rest.strip_prefix('}')?))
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
    fn a_file_gives_its_text_as_any_editor_saves_it() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let variable = format!("${{file:{}}}", file.path().display());
        assert!(is_variable(&variable));
        for saved in [" a${B} ", " a${B} \n", "\u{feff} a${B} \r\n\r\n"] {
            fs::write(&file, saved).unwrap();
            assert_eq!(expanded(&variable).unwrap(), " a${B} ");
        }
        let (folder, name) = file.path().to_str().unwrap().rsplit_once('/').unwrap();
        let in_folder = expand(&format!("${{file:${{DIR}}/{name}}}!"), |_| {
            Some(folder.into())
        });
        assert_eq!(in_folder.unwrap(), " a${B} !");
        drop(file);
        assert!(expanded(&variable).unwrap_err().contains("cannot read /"));
    }

    #[test]
    fn a_key_in_the_wrong_form_is_not_quoted() {
        let refusal = pem("c2VzYW1l").unwrap_err();
        assert!(refusal.contains("PEM") && !refusal.contains("c2VzYW1l"));
    }

    #[test]
    fn an_unset_variable_is_named() {
        assert!(expand("${PORT}", lookup).unwrap_err().contains("PORT"));
    }
}

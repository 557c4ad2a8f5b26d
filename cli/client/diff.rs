//! `diff`: what `apply` would change. It exits with 0 for nothing, 1 for something, 2 for an error.

use databus_api::{Comparison, Difference};
use databus_model::{Digest, Resource};
use reqwest::Method;
use similar::TextDiff;

use super::{Api, Output, count, documents::Files};
use crate::exit::{Differs, Invalid};

pub async fn diff(files: Files, api: &Api, output: Output) -> anyhow::Result<()> {
    let compared = compare(files, api).await;
    let comparison = compared.map_err(|error| Invalid(format!("{error:#}")))?;
    let text = render(&comparison)?;
    let printed = output.print(&comparison, || text);
    if comparison.differences.is_empty() {
        printed
    } else {
        Err(Differs.into())
    }
}

async fn compare(files: Files, api: &Api) -> anyhow::Result<Comparison> {
    let mut documents = files.read()?;
    for document in &mut documents {
        document
            .digest_code(async |_, code| Ok(Digest::of(&code)))
            .await?;
    }
    let request = api.request(Method::POST, "diff");
    files.send(api, request, &documents).await
}

fn render(comparison: &Comparison) -> anyhow::Result<String> {
    let differences = comparison.differences.iter().map(unified);
    let differences: String = differences.collect::<anyhow::Result<_>>()?;
    let tally = match comparison.differences.len() {
        0 => "no differences".to_owned(),
        1 => "1 difference".to_owned(),
        many => format!("{} differences", count(many)),
    };
    Ok(format!(
        "{differences}{tally} from revision {}",
        comparison.revision
    ))
}

fn unified(difference: &Difference) -> anyhow::Result<String> {
    let name = difference.key.described();
    let side = |resource: &Option<Resource>, label: &str| match resource {
        Some(resource) => {
            serde_saphyr::to_string(resource).map(|yaml| (format!("{name} ({label})"), yaml))
        }
        None => Ok(("/dev/null".to_owned(), String::new())),
    };
    let (old_name, old) = side(&difference.before, "stored")?;
    let (new_name, new) = side(&difference.after, "in the files")?;
    let lines = TextDiff::from_lines(&old, &new).unified_diff().to_string();
    let notes = difference.notes.iter().map(|note| format!("# {note}\n"));
    Ok(format!(
        "--- {old_name}\n+++ {new_name}\n{lines}{}",
        String::from_iter(notes)
    ))
}

//! What is refused when it is applied, beyond the templates and grants that the pipeline checks.

use databus_model::{FilesDestination, Rule, Target};
use databus_pipeline::Problem;
use databus_sink::columns::problem;

use crate::{
    Writing,
    storage::{Location, Storage},
};

/// `before` is the rule that it is an edit of.
pub fn check_rule(rule: &Rule, before: Option<&Rule>) -> Result<(), Problem> {
    for (place, target) in rule.to.iter().enumerate() {
        if target.path.is_some() {
            let olds = before.map_or(&[][..], |before| &before.to);
            check_target(target, olds)
                .map_err(|it| problem(format!("to[{place}].{}", it.field), it.message))?;
        }
    }
    Ok(())
}

/// Old and new files are one table if they have the same path.
fn check_target(target: &Target, olds: &[Target]) -> Result<(), Problem> {
    let layout = Writing::new(target)?.layout;
    let same_table = olds.iter().filter(|old| {
        old.destination == target.destination
            && old.place().trim_end_matches('/') == target.place().trim_end_matches('/')
    });
    let evolution = target.evolution.unwrap_or_default();
    let verdicts = same_table.flat_map(Writing::new);
    let verdicts = verdicts.map(|old| layout.check_evolution(&old.layout, evolution));
    let closest = verdicts.min_by_key(Vec::len).unwrap_or_default();
    closest.into_iter().next().map_or(Ok(()), Err)
}

pub fn check_destination(files: &FilesDestination) -> Result<(), Problem> {
    if files.access_key_id.is_some() != files.secret_access_key.is_some() {
        let message = "access_key_id and secret_access_key go together; set both or neither";
        return Err(problem("files", message));
    }
    let is_address = |it: &str| {
        ["http://", "https://", "${"]
            .iter()
            .any(|start| it.starts_with(start))
    };
    if let Some(endpoint) = files.endpoint.as_deref().filter(|it| !is_address(it)) {
        let message = format!("{endpoint:?} does not start with https:// or http://");
        return Err(problem("files.endpoint", message));
    }
    // Only a router can tell what a variable holds.
    if files.url.contains("${") {
        return Ok(());
    }
    let only_url = FilesDestination {
        url: files.url.clone(),
        ..FilesDestination::default()
    };
    match Location::parse(&files.url).map_err(|message| problem("files.url", message))? {
        (Location::Disk | Location::Hdfs { .. }, _) if *files != only_url => {
            Err(problem("files", "everything but `url` is only for s3://"))
        }
        _ => Ok(()),
    }
}

/// Writes an empty file among the staged ones, and removes it.
pub async fn inspect(files: &FilesDestination) -> Result<String, String> {
    let storage = Storage::connect(files).map_err(|error| error.to_string())?;
    let name = format!("check-{:x}", fastrand::u64(..));
    let tried = async {
        storage.stage(&name, Vec::new()).await?;
        storage.remove_staged(&name).await
    };
    match tried.await {
        Ok(()) => Ok(format!("{} takes files", storage.url)),
        Err(error) => Err(storage.with_urls(&format!("{error:#}"))),
    }
}

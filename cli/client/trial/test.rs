//! `test`: runs files of unit tests, offline or against the rules on the server.

use std::{collections::HashMap, path::PathBuf};

use anyhow::ensure;
use databus_api::trial::{Case, Suite, SuiteReport, Trial, run_tests};
use databus_model::Key;
use reqwest::Method;
use serde::{Deserialize, Deserializer, Serialize, de::Error as _};

use super::{find_rule, shown};
use crate::{
    client::{Api, Output, documents::read_each, names, one_line, read_documents},
    exit::Invalid,
    route::rules,
};

#[derive(clap::Args)]
pub struct Args {
    /// YAML files, each document of which has a `rule` and its `tests`
    #[arg(required = true)]
    tests: Vec<PathBuf>,
    /// Work offline, with the rules in this file or folder [default: the server's rules]
    #[arg(short, long, value_name = "PATH")]
    file: Vec<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    #[serde(deserialize_with = "rule")]
    rule: Key,
    tests: Vec<Case>,
}

#[derive(Serialize)]
struct Report {
    passed: usize,
    failed: usize,
    rules: Vec<SuiteReport>,
}

pub async fn run(args: Args, api: &Api, output: Output) -> anyhow::Result<()> {
    let mut suites: Vec<Written> = Vec::new();
    for path in &args.tests {
        suites.extend(read_each(path)?);
    }
    let rules = match args.file.is_empty() {
        true => on_the_server(api, suites).await?,
        false => offline(&args.file, &suites)?,
    };
    let report = Report {
        passed: rules.iter().map(|rule| rule.passed).sum(),
        failed: rules.iter().map(|rule| rule.failed).sum(),
        rules,
    };
    output.print(&report, || described(&report))?;
    let Report { passed, failed, .. } = report;
    ensure!(failed == 0, "{failed} of {} tests failed", passed + failed);
    Ok(())
}

fn offline(files: &[PathBuf], suites: &[Written]) -> anyhow::Result<Vec<SuiteReport>> {
    let documents = read_documents(files)?;
    let (mut sources, mut reports) = (HashMap::new(), Vec::new());
    for Written { rule: key, tests } in suites {
        let rule = find_rule(&documents, Some(key))?;
        if !sources.contains_key(&rule.source) {
            sources.insert(&rule.source, rules::load(&documents, Some(&rule.source))?);
        }
        let loaded = &sources[&rule.source];
        let mut trial = Trial::new(loaded.routes.clone(), key, crate::sinks::open_format);
        let report = run_tests(&mut trial, rule, &loaded.topic, tests, None);
        reports.push(report.map_err(|problem| Invalid(format!("{key}: {}", problem.detail)))?);
    }
    Ok(reports)
}

async fn on_the_server(api: &Api, suites: Vec<Written>) -> anyhow::Result<Vec<SuiteReport>> {
    let mut reports = Vec::new();
    for Written { rule, tests } in suites {
        let documents = Vec::new();
        let request = api.request(Method::POST, &format!("{}/test", names::path(&rule)));
        reports.push(api.send(request.json(&Suite { tests, documents })).await?);
    }
    Ok(reports)
}

fn described(report: &Report) -> String {
    let mut text = String::new();
    for suite in &report.rules {
        text += &format!("{}\n", suite.rule);
        for test in &suite.tests {
            let verdict = if test.failures.is_empty() {
                "ok    "
            } else {
                "FAILED"
            };
            text += &format!("  {verdict}  {}\n", one_line(&test.name, 200));
            let failures = test.failures.iter();
            text.extend(failures.map(|what| format!("          {}\n", one_line(what, 2000))));
            let delivered = test.effect.iter().filter(|effect| effect.deliveries > 0);
            text.extend(delivered.map(|effect| shown::effect(effect, "          ")));
        }
    }
    text + &format!("{} passed, {} failed", report.passed, report.failed)
}

fn rule<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Key, D::Error> {
    names::rule(&String::deserialize(deserializer)?).map_err(D::Error::custom)
}

//! The documents that `dev` runs: the user's or the examples, with every source and destination
//! replaced by a stand-in, so that a delivery gets no further than a temporary folder.

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use databus_api::Receipt;
use databus_kafka::Cluster;
use databus_model::{
    Connection, DeadLetters, Destination, FilesDestination, Format, Grant, KafkaDestination,
    KafkaSource, Name, Resource, Rule, Source, SourceGrant, Start, Team, check_topic,
    parse_documents,
};
use reqwest::Method;
use tokio::task::spawn_blocking;

use super::{Args, sample};
use crate::{
    client::{Api, Document, read_documents, upload_code},
    exit::Invalid,
};

const DEFAULT_TOPIC: &str = "events";
/// Long enough for a large plugin to compile.
const WAIT_SECONDS: u32 = 300;

pub struct Documents {
    /// What every source reads.
    pub topic: String,
    pub rules: Vec<Rule>,
    pub sources: Vec<Source>,
    /// Where files go, if any rule writes them.
    pub files: Option<PathBuf>,
    /// All that is applied, but for plugins, whose code has yet to be uploaded.
    resources: Vec<Resource>,
    /// As the user wrote them.
    written: Vec<Document>,
}

impl Documents {
    pub fn read(args: &Args, embedded: &Connection) -> anyhow::Result<Self> {
        let (written, given): (_, Vec<_>) = if args.file.is_empty() {
            let examples = parse_documents(if args.uses_sample() {
                sample::RULES
            } else {
                sample::CATCH_ALL
            })?;
            (
                Vec::new(),
                examples
                    .into_iter()
                    .map(|example| example.resource)
                    .collect(),
            )
        } else {
            let written = read_documents(&args.file)?;
            let given = written
                .iter()
                .map(|document| document.resource.clone())
                .collect();
            (written, given)
        };

        let (mut sources, mut destinations) = (BTreeMap::new(), BTreeMap::new());
        let (mut teams, mut rules, mut resources) = (BTreeSet::new(), Vec::new(), Vec::new());
        for resource in &given {
            teams.extend(resource.key().team);
            match resource {
                Resource::Team(team) => _ = teams.insert(team.name.clone()),
                Resource::Source(source) => _ = sources.insert(&source.name, Some(source)),
                Resource::Destination(it) => _ = destinations.insert(&it.name, Some(it)),
                Resource::Value(_) => resources.push(resource.clone()),
                Resource::Plugin(_) => {}
                Resource::Rule(rule) => {
                    sources.entry(&rule.source).or_default();
                    for target in &rule.to {
                        destinations.entry(&target.destination).or_default();
                    }
                    rules.push(with_quick_files(rule.clone()));
                }
            }
        }
        if rules.is_empty() {
            bail!(Invalid("the documents hold no Rule".into()));
        }

        let topics = sources.values().flatten().flat_map(|source| &source.topics);
        let mut topics = args
            .topic
            .iter()
            .chain(topics.filter(|topic| !topic.starts_with('^')));
        let topic = topics
            .next()
            .map_or(DEFAULT_TOPIC, String::as_str)
            .to_owned();
        check_topic(&topic).map_err(|error| Invalid(error.to_string()))?;
        let folder = env::temp_dir().join(format!("databus-files-{:08x}", fastrand::u32(..)));
        let stand_ins = StandIns {
            folder: &folder,
            args,
            embedded,
            topic: &topic,
            teams: &teams,
        };
        let sources = Vec::from_iter(
            sources
                .iter()
                .map(|(name, own)| stand_ins.source(name, *own)),
        );
        let destinations = destinations.iter().map(|(name, own)| {
            let mut targets = rules.iter().flat_map(|rule| &rule.to);
            let has_paths = targets.any(|to| to.destination == **name && to.path.is_some());
            let takes_files = own.map_or(has_paths, |own| own.kafka.is_none());
            stand_ins.destination(name, *own, takes_files)
        });

        resources.extend(
            teams
                .iter()
                .map(|name| Resource::Team(Team::named(name.clone()))),
        );
        resources.extend(sources.iter().cloned().map(Resource::Source));
        resources.extend(destinations.map(Resource::Destination));
        resources.extend(rules.iter().cloned().map(Resource::Rule));
        let mut targets = rules.iter().flat_map(|rule| &rule.to);
        let files = targets.any(|to| to.path.is_some()).then_some(folder);
        Ok(Self {
            files,
            topic,
            rules,
            sources,
            resources,
            written,
        })
    }

    /// A router would wait for ever for a cluster or a topic that is not there.
    pub async fn check_sources(&self) -> anyhow::Result<()> {
        for source in &self.sources {
            let (connection, topic) = (source.connection(), self.topic.clone());
            let found =
                spawn_blocking(move || Cluster::connect(&connection)?.topic(&topic)).await?;
            found.with_context(|| format!("cannot read from {}", source.kafka.brokers))?;
        }
        Ok(())
    }

    /// Returns once the router runs them.
    pub async fn apply(&mut self, api: &Api) -> anyhow::Result<()> {
        for document in &mut self.written {
            if matches!(document.resource, Resource::Plugin(_)) {
                upload_code(api, document).await?;
                self.resources.push(document.resource.clone());
            }
        }
        let request = api
            .request(Method::POST, "apply")
            .query(&[("wait", WAIT_SECONDS)]);
        let receipt = api.send_documents(request.json(&self.resources), |mistake| {
            let mut written = self.written.iter();
            let document = written.find(|document| document.resource.key() == mistake.resource)?;
            Some(document.invalid(&mistake.field, &mistake.message))
        });
        match receipt.await? {
            Receipt {
                pending: Some(cause),
                ..
            } => bail!("the rules do not run: {cause}"),
            _ => Ok(()),
        }
    }
}

/// Files stand in for endpoints too, and nobody who tries a rule wants to wait minutes for them.
fn with_quick_files(mut rule: Rule) -> Rule {
    for target in rule.to.iter_mut().filter(|target| target.topic.is_none()) {
        let place = target.table.take().or(target.index.take());
        (target.path).get_or_insert(place.unwrap_or_else(|| "requests".to_owned()));
        target.upsert.clear();
        target.roll.age = "1s".to_owned().try_into().ok();
    }
    rule
}

/// A stand-in keeps the grants of the user's own document. Without one, it allows everything.
struct StandIns<'a> {
    args: &'a Args,
    embedded: &'a Connection,
    topic: &'a str,
    teams: &'a BTreeSet<Name>,
    folder: &'a Path,
}

impl StandIns<'_> {
    fn source(&self, name: &Name, own: Option<&Source>) -> Source {
        let users_cluster = self.args.brokers.as_ref();
        let from_now = users_cluster.is_some() && !self.args.from_beginning;
        let grant = |team: &Name| match own {
            Some(own) => own.grant(team).cloned(),
            None => Some(SourceGrant::Team(team.clone())),
        };
        Source {
            name: name.clone(),
            kafka: KafkaSource {
                brokers: users_cluster.unwrap_or(&self.embedded.brokers).clone(),
                group: None,
                ..(users_cluster.and(own))
                    .map_or_else(KafkaSource::default, |own| own.kafka.clone())
            },
            topics: vec![self.topic.to_owned()],
            format: own.map_or(Format::Json, |own| own.format),
            schema_registry: own.and_then(|own| own.schema_registry.clone()),
            framing: own.and_then(|own| own.framing),
            delimited: own.and_then(|own| own.delimited.clone()),
            start: if from_now {
                Start::Latest
            } else {
                Start::Earliest
            },
            ingest: Box::new(databus_model::Ingest {
                topic: None,
                // Nothing is written to the user's own cluster.
                disabled: users_cluster.is_some(),
                ..*own.map(|own| own.ingest.clone()).unwrap_or_default()
            }),
            dead_letters: DeadLetters {
                topic: None,
                kafka: Some(self.embedded.clone()),
            },
            teams: self.teams.iter().filter_map(grant).collect(),
        }
    }

    fn destination(
        &self,
        name: &Name,
        own: Option<&Destination>,
        takes_files: bool,
    ) -> Destination {
        let grant = |team: &Name| {
            let allow = own.map_or(vec!["*".to_owned()], |own| own.allowed(team));
            (!allow.is_empty()).then(|| Grant::Listed {
                name: team.clone(),
                allow,
            })
        };
        Destination {
            name: name.clone(),
            files: takes_files.then(|| FilesDestination {
                url: format!("file://{}/{name}", self.folder.display()),
                ..FilesDestination::default()
            }),
            kafka: (!takes_files).then(|| KafkaDestination {
                brokers: self.embedded.brokers.clone(),
                create_topics: true,
                ..KafkaDestination::default()
            }),
            postgres: None,
            clickhouse: None,
            starrocks: None,
            elasticsearch: None,
            opensearch: None,
            webhook: None,
            create_topics: false,
            exactly_once: false,
            format: own.and_then(|own| own.format),
            teams: self.teams.iter().filter_map(grant).collect(),
        }
    }
}

//! Mistakes in a source or a destination that show without reaching Kafka.

use databus_model::{Connection, Destination, DestinationKind, Grant, Source, check_topic};

use super::{Finding, finding};

pub fn source(source: &Source) -> Result<(), Finding> {
    connection("kafka", &source.connection())?;
    if let Some(elsewhere) = &source.dead_letters.kafka {
        connection("dead_letters.kafka", elsewhere)?;
    }
    if source
        .kafka
        .group
        .as_ref()
        .is_some_and(|group| group.trim().is_empty())
    {
        return Err(finding(
            "kafka.group",
            "the group is empty: name one, or leave it out",
        ));
    }
    if source.topics.is_empty() {
        return Err(finding("topics", "name at least one topic"));
    }
    for (n, entry) in source.topics.iter().enumerate() {
        topic_or_pattern(entry).map_err(|message| finding(format!("topics[{n}]"), message))?;
    }
    let (field, dead) = ("dead_letters.topic", source.dead_letter_topic());
    check_topic(&dead).map_err(|error| finding(field, error))?;
    // Even on another cluster: a source's checkpoints tell topics apart by name.
    if source.topics.contains(&dead) {
        return Err(finding(
            field,
            format!("{dead} is one of its own topics: choose another for its dead letters"),
        ));
    }
    Ok(())
}

pub fn destination(destination: &Destination) -> Result<(), Finding> {
    let kind = destination.kind().map_err(|why| finding("name", why))?;
    let is_listed = |grant: &Grant| matches!(grant, Grant::Listed { .. });
    if let Some(n) = destination.teams.iter().position(is_listed)
        && destination.webhook.is_some()
    {
        let message = "a webhook has one address, and nothing to `allow`: write the team's name";
        return Err(finding(format!("teams[{n}]"), message));
    }
    let DestinationKind::Kafka(kafka) = kind else {
        return Ok(());
    };
    connection("kafka", &kafka.connection())?;
    for (n, grant) in destination.teams.iter().enumerate() {
        let Grant::Listed { allow, .. } = grant else {
            continue;
        };
        if let Some(glob) = allow
            .iter()
            .find(|glob| check_topic(&glob.replace('*', "x")).is_err())
        {
            let message = format!(
                "{glob:?} can match no topic: write a name, in which `*` stands for any text"
            );
            return Err(finding(format!("teams[{n}].allow"), message));
        }
    }
    Ok(())
}

fn topic_or_pattern(entry: &str) -> Result<(), String> {
    if entry.starts_with('^') {
        return regex::Regex::new(entry)
            .map(drop)
            .map_err(|error| error.to_string());
    }
    check_topic(entry).map_err(|error| format!("{error}. A regular expression starts with ^"))
}

fn connection(at: &str, connection: &Connection) -> Result<(), Finding> {
    brokers(&format!("{at}.brokers"), &connection.brokers)?;
    let tls = connection.tls.as_ref();
    if tls.is_some_and(|tls| tls.certificate.is_some() != tls.key.is_some()) {
        let message = "mutual TLS needs both `certificate` and `key`";
        return Err(finding(format!("{at}.tls"), message));
    }
    connection.properties.iter().try_for_each(|(name, value)| {
        let checked = databus_kafka::check_property(name, value);
        checked.map_err(|why| finding(format!("{at}.properties"), why))
    })
}

fn brokers(field: &str, brokers: &str) -> Result<(), Finding> {
    let has_valid_port = |broker: &str| match broker.trim().rsplit_once(':') {
        Some((_, port)) => port.parse::<u16>().is_ok() || port.contains(['$', '}', ']', '/']),
        None => true,
    };
    let is_blank = brokers.trim_matches([' ', ',']).is_empty();
    if is_blank
        || brokers.trim().contains(char::is_control)
        || !brokers.split(',').all(has_valid_port)
    {
        return Err(finding(
            field,
            format!("{brokers:?} is not a list of brokers: write HOST:PORT,HOST:PORT"),
        ));
    }
    Ok(())
}

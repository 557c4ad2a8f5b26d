//! `status`: what is wrong first, and short however many rules there are.

use databus_api::{GapStatus, LaneStatus, SourceStatus, State, Status};
use databus_model::{Key, Kind, Lag};
use jiff::SignedDuration;

use super::{
    Api, Output, names,
    output::{count, one_line, time},
    replay, table,
};

/// How many lanes of each state, and how many gaps, are listed without `--all`.
const LISTED: usize = 20;
/// A lane that retention overtakes sooner than this gets a warning.
const SOON: i64 = 6 * 3600;

#[derive(clap::Args)]
pub struct Show {
    /// TEAM, or TEAM/NAME for one rule [default: everything]
    #[arg(value_parser = |text: &str| names::rule_or(Kind::Team, text))]
    scope: Option<Key>,
    /// List every rule, however many
    #[arg(long)]
    all: bool,
}

pub async fn show(args: Show, api: &Api, output: Output) -> anyhow::Result<()> {
    let scope = args.scope.as_ref().map(|key| names::path(key) + "/");
    let status: Status = api.get(&(scope.unwrap_or_default() + "status")).await?;
    let most = if args.all { usize::MAX } else { LISTED };
    output.print(&status, || render(&status, most))
}

fn render(status: &Status, most: usize) -> String {
    let routers = status.routers.iter().map(|router| {
        [
            router.name.clone(),
            router.revision.to_string(),
            count(router.partitions),
        ]
    });
    let sections = [
        (true, headline(status)),
        (!status.lanes.is_empty(), lanes(&status.lanes, most)),
        (!status.replays.is_empty(), replay::listing(&status.replays)),
        (!status.sources.is_empty(), sources(&status.sources)),
        (
            !status.routers.is_empty(),
            table(["ROUTER", "REVISION", "PARTITIONS"], routers),
        ),
    ];
    let mut sections: Vec<_> = sections
        .into_iter()
        .filter_map(|(has, text)| has.then_some(text))
        .collect();
    if !status.gaps.is_empty() {
        sections.insert(1, gaps(&status.gaps, most));
    }
    sections.join("\n")
}

fn headline(status: &Status) -> String {
    let tally = by_state(&status.lanes)
        .map(|lanes| format!("{} {}", count(lanes.len()), word(lanes[0].state)));
    let tally = Some(Vec::from_iter(tally).join(", ")).filter(|tally| !tally.is_empty());
    let mut text = format!(
        "revision {}: {}\n",
        status.revision,
        tally.as_deref().unwrap_or("no rules")
    );

    let mut warnings: Vec<_> = status
        .sources
        .iter()
        .filter_map(|source| source.problem.clone())
        .collect();
    warnings.dedup();
    if status.routers.is_empty() && warnings.is_empty() {
        warnings.push("no router is running".to_owned());
    }
    let behind = status
        .lanes
        .iter()
        .filter(|lane| lane.lag.is_some_and(|lag| lag.events > 0));
    let deadlines = behind.filter_map(|lane| Some((lane.lag?.retention_seconds?, &lane.rule)));
    if let Some((seconds, rule)) = deadlines.min().filter(|(seconds, _)| *seconds < SOON) {
        warnings.push(format!(
            "in {}, Kafka may delete events that rule {rule} has not routed",
            span(seconds)
        ));
    }
    text.extend(
        warnings
            .iter()
            .map(|warning| format!("warning: {}\n", one_line(warning, 1000))),
    );
    text
}

fn lanes(lanes: &[LaneStatus], most: usize) -> String {
    let rows = by_state(lanes)
        .flat_map(|lanes| lanes.iter().take(most))
        .map(|lane| {
            let [events, age, retention] = lag(lane.lag);
            let guarantee = lane.guarantee.map(|guarantee| guarantee.to_string());
            let reason = lane.reason.as_deref().or(guarantee.as_deref());
            let reason = one_line(reason.unwrap_or_default(), 500);
            let state = word(lane.state).to_owned();
            [
                lane.rule.clone(),
                lane.destination.to_string(),
                state,
                events,
                age,
                retention,
                reason,
            ]
        });
    let mut text = table(
        [
            "RULE",
            "DESTINATION",
            "STATE",
            "LAG",
            "AGE",
            "RETENTION IN",
            "WHY",
        ],
        rows,
    );
    for lanes in by_state(lanes).filter(|lanes| lanes.len() > most) {
        let (more, state) = (count(lanes.len() - most), word(lanes[0].state));
        text += &format!("and {more} more {state}: --all lists them\n");
    }
    text
}

fn sources(sources: &[SourceStatus]) -> String {
    let rows = sources.iter().map(|source| {
        let partitions = source
            .partitions
            .map_or("-".to_owned(), |all| format!("{}/{all}", source.owned));
        let [events, age, _] = lag(source.lag);
        let totals = source
            .totals
            .map(|all| [all.read, all.delivered, all.dropped, all.dead_letters].map(count));
        let [read, delivered, dropped, dead] = totals.unwrap_or(["-"; 4].map(str::to_owned));
        [
            source.name.to_string(),
            partitions,
            events,
            age,
            read,
            delivered,
            dropped,
            dead,
        ]
    });
    table(
        [
            "SOURCE",
            "PARTITIONS",
            "LAG",
            "AGE",
            "READ",
            "DELIVERED",
            "DROPPED",
            "DEAD LETTERS",
        ],
        rows,
    )
}

fn gaps(gaps: &[GapStatus], most: usize) -> String {
    let rows = gaps.iter().take(most).map(|gap| {
        let rules = match &gap.rules {
            Some(rules) => one_line(&Vec::from_iter(rules.iter().cloned()).join(", "), 200),
            None => format!("every rule on {}", gap.source),
        };
        let place = format!("{}[{}] {}..{}", gap.topic, gap.partition, gap.from, gap.to);
        [place, count(gap.to - gap.from), time(gap.at), rules]
    });
    let table = table(["GAP", "OFFSETS", "FOUND", "MISSED BY"], rows);
    format!(
        "Gaps, where Kafka deleted events before they were routed: {}\n{table}",
        gaps.len()
    )
}

/// The API sends the worst state first.
fn by_state(lanes: &[LaneStatus]) -> impl Iterator<Item = &[LaneStatus]> {
    lanes.chunk_by(|a, b| a.state == b.state)
}

fn lag(lag: Option<Lag>) -> [String; 3] {
    let behind = lag.filter(|lag| lag.events > 0);
    let cells = [
        lag.map(|lag| count(lag.events)),
        behind.map(|lag| span(lag.seconds)),
        behind.and_then(|lag| lag.retention_seconds).map(span),
    ];
    cells.map(|cell| cell.unwrap_or_else(|| "-".to_owned()))
}

fn span(seconds: i64) -> String {
    let rounded = if seconds >= 3600 {
        seconds / 60 * 60
    } else {
        seconds.max(0)
    };
    format!("{:#}", SignedDuration::from_secs(rounded))
}

fn word(state: State) -> &'static str {
    match state {
        State::Live => "live",
        State::Loading => "loading",
        State::CatchingUp => "catching up",
        State::Paused => "paused",
        State::Held => "held",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn ten_thousand_rules_fit_on_a_screen_with_the_trouble_on_top() {
        let lane = |n| {
            let (state, events) = if n == 0 {
                ("held", 12_000)
            } else {
                ("live", 0)
            };
            json!({
                "rule": format!("t/r{n}"), "destination": "d", "source": "s", "state": state,
                "lag": {"events": events, "seconds": 90, "retention_seconds": 4000}, "plugins": []
            })
        };
        let status = json!({
            "revision": 7, "lanes": Vec::from_iter((0..10_000).map(lane)), "sources": [],
            "routers": [{"name": "a", "revision": 7, "partitions": 1}], "replays": [], "gaps": []
        });
        let text = render(&serde_json::from_value(status).unwrap(), LISTED);
        let lines: Vec<_> = text.lines().collect();
        assert!(lines.len() < 30, "{text}");
        assert_eq!(lines[0], "revision 7: 1 held, 9,999 live");
        assert!(lines[1].contains("in 1h 6m, Kafka may delete events that rule t/r0"));
        assert!(
            lines[4].starts_with("t/r0") && lines[4].contains("12,000  1m 30s"),
            "{text}"
        );
    }
}
